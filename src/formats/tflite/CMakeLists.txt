# flatc runs on the build machine and the headers suit any target, so both come from the host.
find_program(DUNNOCK_FLATC flatc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_path(DUNNOCK_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)

dunnock_part(dunnock_tflite)
file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  add_custom_command(OUTPUT ${name}_generated.h DEPENDS ${schema}
                     COMMAND ${DUNNOCK_FLATC} --cpp --scoped-enums --no-warnings ${schema} VERBATIM)
  target_sources(dunnock_tflite PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}_generated.h)
endforeach()
target_include_directories(dunnock_tflite SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
                           ${DUNNOCK_FLATBUFFERS_INCLUDE})
# Otherwise FlexBuffers needs one symbol from the compiled library.
target_compile_definitions(dunnock_tflite PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
