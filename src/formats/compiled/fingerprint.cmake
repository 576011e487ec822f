# Writes fingerprint.cpp, which holds a hash of the contents of `sources`.
foreach(source ${sources})
  file(SHA256 ${source} hash)
  string(SHA256 fingerprint "${fingerprint}${hash}")
endforeach()
string(SUBSTRING ${fingerprint} 0 16 fingerprint)
file(WRITE fingerprint.cpp
     "namespace dunnock::compiled { const char* fingerprint() { return \"${fingerprint}\"; } }\n")
