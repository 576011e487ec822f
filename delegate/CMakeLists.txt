# Shared and not a module, so that a C++ program can link to it as well as load it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(dunnock_delegate SHARED ${sources})
dunnock_unify(dunnock_delegate)
target_link_libraries(dunnock_delegate PRIVATE dunnock_internals dunnock_static)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(dunnock_delegate PRIVATE LINKER:--version-script=${exports})
set_target_properties(dunnock_delegate PROPERTIES LINK_DEPENDS ${exports})
install(TARGETS dunnock_delegate LIBRARY)
