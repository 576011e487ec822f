file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(dunnock_cli ${sources})
set_target_properties(dunnock_cli PROPERTIES OUTPUT_NAME dunnock)

find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET fmt libexif libzip)
target_link_libraries(dunnock_cli PRIVATE dunnock_static PkgConfig::libraries)
if(DUNNOCK_BUILD_OPENCL)
  add_dependencies(dunnock_cli dunnock_opencl)
endif()

# Optimising these two libraries' templates is slow, and gains nothing.
set_source_files_properties(arguments.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O0)
