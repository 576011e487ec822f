# A linker keeps one copy of each inline function, so a program with another release of FlatBuffers,
# say, would get a mixture of its own and the static library's. This moves the installed library's
# copies to namespaces of their own, such as dunnock_flatbuffers.
function(rename_dependencies archive nm objcopy)
  cmake_path(ABSOLUTE_PATH archive BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
  set(archive "$ENV{DESTDIR}${archive}")
  execute_process(COMMAND "${nm}" --format=posix "${archive}" OUTPUT_VARIABLE listing ERROR_QUIET
                  COMMAND_ERROR_IS_FATAL ANY)
  # A mangled name follows its length.
  set(spaces 11flatbuffers 11flexbuffers 3fmt 3hwy 8nlohmann 9protozero)
  set(new_spaces 19dunnock_flatbuffers 19dunnock_flexbuffers 11dunnock_fmt 11dunnock_hwy
      16dunnock_nlohmann 17dunnock_protozero)
  list(JOIN spaces "|" any_space)
  string(REGEX MATCHALL "\n_Z[^ ]*(${any_space})[^ ]*" symbols "${listing}")
  list(TRANSFORM symbols STRIP)
  list(REMOVE_DUPLICATES symbols)

  set(renamed "${symbols}")
  foreach(space new_space IN ZIP_LISTS spaces new_spaces)
    string(REPLACE ${space} ${new_space} renamed "${renamed}")
  endforeach()
  set(pairs "")
  foreach(symbol new_symbol IN ZIP_LISTS symbols renamed)
    string(APPEND pairs "${symbol} ${new_symbol}\n")
  endforeach()
  file(WRITE "${archive}.names" "${pairs}")
  # A failure isn't fatal: objects built for link-time optimisation can't be edited.
  execute_process(COMMAND "${objcopy}" "--redefine-syms=${archive}.names" "${archive}")
  file(REMOVE "${archive}.names")
endfunction()
