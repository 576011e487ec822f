cmake_minimum_required(VERSION 3.22)
project(armnn_classify LANGUAGES CXX)

option(USE_ARMNN "Build against Arm NN itself" OFF)

set(CMAKE_CXX_STANDARD 14)
add_executable(armnn_classify classify.cpp)

if(USE_ARMNN)
  target_link_libraries(armnn_classify PRIVATE armnn armnnTfLiteParser)
else()
  find_package(dunnock REQUIRED)
  target_link_libraries(armnn_classify PRIVATE dunnock::armnn)
endif()
