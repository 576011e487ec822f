cmake_minimum_required(VERSION 3.22)
project(stream_audio LANGUAGES CXX)

find_package(dunnock REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sndfile REQUIRED IMPORTED_TARGET sndfile)

add_executable(stream_audio stream_audio.cpp)
target_link_libraries(stream_audio PRIVATE dunnock::dunnock PkgConfig::sndfile)
