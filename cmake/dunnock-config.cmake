include(CMakeFindDependencyMacro)
find_dependency(Threads)

# Where /lib is a link to /usr/lib, only the real path leads to the headers.
get_filename_component(_dunnock_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_dunnock_folder}/dunnock-targets.cmake")
unset(_dunnock_folder)
