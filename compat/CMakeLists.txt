# The headers have a folder of their own, so that they and a real Arm NN can share a prefix.
set(installed_headers ${CMAKE_INSTALL_INCLUDEDIR}/dunnock/compat)

add_library(dunnock_armnn INTERFACE)
add_library(dunnock::armnn ALIAS dunnock_armnn)
set_target_properties(dunnock_armnn PROPERTIES EXPORT_NAME armnn)
target_include_directories(dunnock_armnn INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${installed_headers}>)
target_link_libraries(dunnock_armnn INTERFACE dunnock)

# For the project's own programs, which link the static library.
add_library(dunnock_armnn_headers INTERFACE)
target_include_directories(dunnock_armnn_headers INTERFACE include)

install(TARGETS dunnock_armnn EXPORT dunnock-targets)
install(DIRECTORY include/ DESTINATION ${installed_headers})
