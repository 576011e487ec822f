# kernels.inc lists the name and the text of each kernels/NAME.cl.
file(GLOB kernels CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} kernels/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernels})
set(embedded "")
foreach(kernel ${kernels})
  cmake_path(GET kernel STEM name)
  file(READ ${kernel} text)
  string(APPEND embedded "{\"${name}\", R\"cl(${text})cl\"},\n")
endforeach()
file(CONFIGURE OUTPUT kernels.inc CONTENT "@embedded@" @ONLY)

# The plug-in has its own copy of the internals that it uses, so its name holds the exact release.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(dunnock_opencl MODULE ${sources})
dunnock_unify(dunnock_opencl)
find_path(DUNNOCK_OPENCL_INCLUDE CL/cl.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
target_include_directories(dunnock_opencl SYSTEM PRIVATE ${DUNNOCK_OPENCL_INCLUDE})
target_include_directories(dunnock_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(dunnock_opencl PRIVATE dunnock_internals dunnock_static)
target_link_options(dunnock_opencl PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(dunnock_opencl PROPERTIES PREFIX "" OUTPUT_NAME opencl-${PROJECT_VERSION}
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dunnock)
