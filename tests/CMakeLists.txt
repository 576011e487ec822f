if(CMAKE_CROSSCOMPILING)
  set(BUILD_GMOCK OFF CACHE BOOL "")
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  target_compile_options(gtest PRIVATE -O0 -w)
else()
  find_package(GTest REQUIRED)
endif()

# Tests take longer to compile than to run.
add_compile_options(-O0)

add_library(test_base INTERFACE)
target_include_directories(test_base INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_base INTERFACE dunnock_static dunnock_internals GTest::gtest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC test_base)

# Each folder of *_test.cpp files is one program, test_FOLDER.
file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM tests REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
if(NOT DUNNOCK_BUILD_OPENCL)
  list(REMOVE_ITEM folders opencl)
endif()
foreach(folder ${folders})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE test_support GTest::gtest_main)
  add_test(NAME test_${folder} COMMAND test_${folder})
endforeach()
target_link_libraries(test_compat PRIVATE dunnock_armnn_headers)

if(DUNNOCK_BUILD_OPENCL)
  add_dependencies(test_opencl dunnock_opencl)
  # One case of each test. Those left out have nothing for OpenCL to do.
  add_test(NAME differential_opencl
           COMMAND test_differential --gtest_filter=-*Int16*:*Dynamic*:*ThroughThePasses)
  set_tests_properties(differential_opencl PROPERTIES
                       ENVIRONMENT "DUNNOCK_TEST_OPENCL=1;DUNNOCK_TEST_SCALE=0")
endif()

# Each tools/NAME.cpp is a program, bin/NAME.
file(GLOB tools CONFIGURE_DEPENDS tools/*.cpp)
foreach(source ${tools})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
endforeach()
target_sources(starve PRIVATE runtime/allocations.cpp)
target_compile_definitions(test_concurrency PRIVATE DUNNOCK_SOURCE="${PROJECT_SOURCE_DIR}")

# bin/fuzz_NAME. Without libFuzzer, it only runs the files that it is given.
function(dunnock_fuzzer name)
  add_executable(fuzz_${name} fuzz/${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE test_support ${ARGN})
  if(DUNNOCK_BUILD_FUZZERS)
    target_compile_options(fuzz_${name} PRIVATE -O1)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE fuzz/replay.cpp)
  endif()
endfunction()
dunnock_fuzzer(model)
dunnock_fuzzer(compiled)
if(DUNNOCK_BUILD_CLI)
  dunnock_fuzzer(inputs dunnock_commands)
  add_executable(bench_sessions ${PROJECT_SOURCE_DIR}/bench/sessions.cpp)
  target_compile_options(bench_sessions PRIVATE -O1)
  target_link_libraries(bench_sessions PRIVATE dunnock_commands)
endif()
