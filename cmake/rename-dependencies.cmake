# A linker keeps one copy of each inline function, so a program with another release of FlatBuffers,
# say, would get a mixture of its own and the static library's. This moves the installed library's
# copies to namespaces of their own, such as dunnock_flatbuffers.
function(rename_dependencies archive nm objcopy)
  cmake_path(ABSOLUTE_PATH archive BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
  set(archive "$ENV{DESTDIR}${archive}")
  execute_process(COMMAND "${nm}" --format=posix "${archive}" OUTPUT_VARIABLE listing ERROR_QUIET
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "_Z[^ \n]*(11flatbuffers|11flexbuffers|9protozero|3fmt|3hwy)[^ \n]*"
         symbols "${listing}")
  list(REMOVE_DUPLICATES symbols)

  set(pairs "")
  foreach(symbol IN LISTS symbols)
    string(REGEX REPLACE "11(flatbuffers|flexbuffers)" "19dunnock_\\1" renamed "${symbol}")
    string(REGEX REPLACE "9protozero" "17dunnock_protozero" renamed "${renamed}")
    string(REGEX REPLACE "3(fmt|hwy)" "11dunnock_\\1" renamed "${renamed}")
    string(APPEND pairs "${symbol} ${renamed}\n")
  endforeach()
  file(WRITE "${archive}.names" "${pairs}")
  # A failure isn't fatal: objects built for link-time optimisation can't be edited.
  execute_process(COMMAND "${objcopy}" "--redefine-syms=${archive}.names" "${archive}")
  file(REMOVE "${archive}.names")
endfunction()
