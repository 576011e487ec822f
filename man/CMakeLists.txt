# The page is made from what the command's --help prints, so the command must be able to run here.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()

set(command ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:dunnock_cli>)
add_custom_command(OUTPUT dunnock.1 DEPENDS dunnock_cli dunnock.1.in generate.cmake
                   COMMAND ${CMAKE_COMMAND} "-Dcommand=${command}" -Dversion=${PROJECT_VERSION}
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/generate.cmake VERBATIM)
add_custom_target(dunnock_manual ALL DEPENDS dunnock.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/dunnock.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
