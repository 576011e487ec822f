# Installs the terms of the libraries that are compiled in. Further arguments go to install().
function(dunnock_install_licences folder)
  # These are as Debian's packages give them.
  foreach(package libcli11 libflatbuffers libfmt libhwy libprotozero libstb libxxhash nlohmann-json3)
    install(FILES /usr/share/doc/${package}-dev/copyright DESTINATION ${folder} RENAME ${package}
            OPTIONAL ${ARGN})
  endforeach()
  if(DUNNOCK_CODECS)
    install(DIRECTORY ${DUNNOCK_CODECS}/licences/ DESTINATION ${folder} ${ARGN})
  endif()
endfunction()
