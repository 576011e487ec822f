cmake_minimum_required(VERSION 3.22)
project(classify LANGUAGES CXX)

find_package(dunnock REQUIRED)
find_path(STB_INCLUDE stb_image.h PATH_SUFFIXES stb REQUIRED)

add_executable(classify classify.cpp)
target_include_directories(classify SYSTEM PRIVATE ${STB_INCLUDE})
target_link_libraries(classify PRIVATE dunnock::dunnock)
