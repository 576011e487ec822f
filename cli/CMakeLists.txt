# All but main() is a library, so that fuzzers can link the readers.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(dunnock_commands STATIC ${sources})
target_include_directories(dunnock_commands PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET GLOBAL fmt libexif libzip sndfile)
target_link_libraries(dunnock_commands PUBLIC dunnock_static dunnock_internals PkgConfig::libraries)
target_link_libraries(dunnock_commands PRIVATE dunnock_armnn_headers)

add_executable(dunnock_cli main.cpp)
set_target_properties(dunnock_cli PROPERTIES OUTPUT_NAME dunnock)
target_link_libraries(dunnock_cli PRIVATE dunnock_commands)
if(DUNNOCK_BUILD_OPENCL)
  add_dependencies(dunnock_cli dunnock_opencl)
endif()

# Optimising these two libraries' templates is slow, and gains nothing.
set_source_files_properties(commands/arguments.cpp results/result_json.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
