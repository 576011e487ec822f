cmake_minimum_required(VERSION 3.22)
project(dunnock VERSION 0.1.0 DESCRIPTION "A neural-network inference engine for edge devices"
        LANGUAGES CXX)

option(DUNNOCK_BUILD_CLI "Build the dunnock command" ON)
option(DUNNOCK_BUILD_OPENCL "Build the OpenCL plug-in" ON)
option(DUNNOCK_BUILD_TESTS "Build the tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The integer rules depend on no multiply being fused with an add unless the source says so.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno)

add_subdirectory(src)
if(DUNNOCK_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(DUNNOCK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
