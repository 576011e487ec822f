# Dunnock, as find_package(Armnn) finds it. This file is in LIBDIR/dunnock/armnn/lib/cmake/Armnn.

get_filename_component(_armnn_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_armnn_prefix "${_armnn_prefix}/../../.." ABSOLUTE)
include("${_armnn_prefix}/../../cmake/dunnock/dunnock-config.cmake")

# Arm NN has no targets for its parsers, so builds name them bare, and the linker needs the folder.
foreach(_armnn_target Armnn::Armnn Armnn::armnnUtils)
  if(NOT TARGET ${_armnn_target})
    add_library(${_armnn_target} INTERFACE IMPORTED)
    set_target_properties(${_armnn_target} PROPERTIES
                          INTERFACE_COMPILE_FEATURES cxx_std_14
                          INTERFACE_INCLUDE_DIRECTORIES "${_armnn_prefix}/include"
                          INTERFACE_LINK_DIRECTORIES "${_armnn_prefix}/lib"
                          INTERFACE_LINK_LIBRARIES "$<LINK_ONLY:dunnock::armnn>")
  endif()
endforeach()
unset(_armnn_prefix)

set(ARMNN_LIBRARIES Armnn::Armnn)
