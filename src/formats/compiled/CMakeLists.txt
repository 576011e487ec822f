# flatc runs on the build machine and the headers suit any target, so all come from the host.
find_program(DUNNOCK_FLATC flatc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_path(DUNNOCK_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_path(DUNNOCK_XXHASH_INCLUDE xxhash.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)

add_custom_command(OUTPUT network_generated.h DEPENDS network.fbs VERBATIM
                   COMMAND ${DUNNOCK_FLATC} --cpp ${CMAKE_CURRENT_SOURCE_DIR}/network.fbs)

# A cache is good only for the code that made it, and that changes between releases too.
set(makers core ops graph passes backends/ref backends/cpu formats/compiled)
list(TRANSFORM makers REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0/*.?pp")
file(GLOB_RECURSE makers CONFIGURE_DEPENDS ${makers} ${PROJECT_SOURCE_DIR}/src/*.inc)
add_custom_command(OUTPUT fingerprint.cpp DEPENDS fingerprint.cmake ${makers} VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-Dsources=${makers}"
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/fingerprint.cmake)

dunnock_part(dunnock_compiled)
# No load waits for it, and the library's size counts.
set_source_files_properties(writer.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
target_sources(dunnock_compiled PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/network_generated.h
               ${CMAKE_CURRENT_BINARY_DIR}/fingerprint.cpp)
target_include_directories(dunnock_compiled SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
                           ${DUNNOCK_FLATBUFFERS_INCLUDE} ${DUNNOCK_XXHASH_INCLUDE})
