cmake_minimum_required(VERSION 3.22)
project(dense_backend LANGUAGES CXX)

find_package(dunnock REQUIRED)

# The plug-in, libdense.so. It keeps a private copy of the little that it uses of the library, so
# that any program can load it: the command, Python, or one that links Dunnock in either way.
add_library(dense MODULE dense.cpp)
target_link_libraries(dense PRIVATE dunnock::dunnock_static)
target_link_options(dense PRIVATE LINKER:--exclude-libs,ALL)

add_executable(use_backend main.cpp)
target_link_libraries(use_backend PRIVATE dunnock::dunnock)
