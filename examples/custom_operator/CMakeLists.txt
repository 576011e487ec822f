cmake_minimum_required(VERSION 3.22)
project(custom_operator LANGUAGES CXX)

find_package(dunnock REQUIRED)

add_executable(custom_operator main.cpp)
target_link_libraries(custom_operator PRIVATE dunnock::dunnock)
