cmake_minimum_required(VERSION 3.22)
project(build_graph LANGUAGES CXX)

find_package(dunnock REQUIRED)

add_executable(build_graph build_graph.cpp)
# The static library, so that the program needs no libdunnock.so. dunnock::dunnock is the shared one.
target_link_libraries(build_graph PRIVATE dunnock::dunnock_static)
