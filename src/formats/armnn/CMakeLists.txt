# flatc runs on the build machine and the headers suit any target, so both come from the host.
find_program(DUNNOCK_FLATC flatc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_path(DUNNOCK_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)

# The layer API and the tests write files through the same header, with its object API.
add_custom_command(OUTPUT armnn_generated.h DEPENDS armnn.fbs VERBATIM
                   COMMAND ${DUNNOCK_FLATC} --cpp --scoped-enums --gen-object-api --no-warnings
                           ${CMAKE_CURRENT_SOURCE_DIR}/armnn.fbs)
add_library(dunnock_armnn_schema INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/armnn_generated.h)
target_include_directories(dunnock_armnn_schema SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}
                           ${DUNNOCK_FLATBUFFERS_INCLUDE})

dunnock_part(dunnock_armnn_files)
target_link_libraries(dunnock_armnn_files PRIVATE dunnock_armnn_schema)
