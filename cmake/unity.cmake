# Most of a source's time goes on headers, and on the templates that they bring, which are the same
# for its neighbours. So each folder of a target is compiled as one, and its names must not clash.
option(DUNNOCK_UNITY "Compile each folder's sources together" ON)

function(dunnock_unify target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${DUNNOCK_UNITY} UNITY_BUILD_MODE GROUP)
  # GCC takes the sources for headers, and warns of fields whose types are local to them.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()
