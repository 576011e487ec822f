# All but main() is a library, so that fuzzers can link the readers.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(dunnock_commands STATIC ${sources})
dunnock_unify(dunnock_commands)
target_include_directories(dunnock_commands PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

set(DUNNOCK_CODECS "" CACHE PATH "What tools/build-codecs made, to link in place of the system's")
find_package(PkgConfig REQUIRED)
if(DUNNOCK_CODECS)
  list(PREPEND CMAKE_PREFIX_PATH ${DUNNOCK_CODECS})
  set(PKG_CONFIG_ARGN --static)
  target_compile_definitions(dunnock_commands PUBLIC FMT_HEADER_ONLY)
  pkg_check_modules(libraries REQUIRED IMPORTED_TARGET GLOBAL libzip)
else()
  pkg_check_modules(libraries REQUIRED IMPORTED_TARGET GLOBAL fmt libzip)
endif()
target_link_libraries(dunnock_commands PUBLIC dunnock_static dunnock_internals PkgConfig::libraries)
target_link_libraries(dunnock_commands PRIVATE dunnock_armnn_headers)

# The command loads this when it first meets a photo, a recording or a video.
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libavformat>=59.27 libavcodec libswscale
                  libswresample libavutil libheif>=1.12)
file(GLOB sources CONFIGURE_DEPENDS media/codecs/*.cpp)
add_library(dunnock_codecs MODULE ${sources})
dunnock_unify(dunnock_codecs)
target_include_directories(dunnock_codecs PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(dunnock_codecs PRIVATE dunnock_internals dunnock_static PkgConfig::codecs)
target_link_options(dunnock_codecs PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(dunnock_codecs PROPERTIES PREFIX "" OUTPUT_NAME codecs-${PROJECT_VERSION}
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dunnock)

add_executable(dunnock_cli main.cpp)
set_target_properties(dunnock_cli PROPERTIES OUTPUT_NAME dunnock)
target_link_libraries(dunnock_cli PRIVATE dunnock_commands)
add_dependencies(dunnock_cli dunnock_codecs)
if(DUNNOCK_BUILD_OPENCL)
  add_dependencies(dunnock_cli dunnock_opencl)
endif()

# Optimising CLI11's templates is slow, and gains nothing.
set_source_files_properties(commands/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
