# Installs a prefix, lib/dunnock/armnn, in which a build finds Dunnock under Arm NN's names. No
# search reaches it by default, so it doesn't hide a real Arm NN.

set(armnn_prefix ${CMAKE_INSTALL_LIBDIR}/dunnock/armnn)
set(armnn_links ${PROJECT_BINARY_DIR}/links/armnn)
file(REMOVE_RECURSE ${armnn_links})
file(MAKE_DIRECTORY ${armnn_links}/lib)

file(RELATIVE_PATH armnn_headers ${CMAKE_INSTALL_FULL_LIBDIR}/dunnock/armnn
     ${CMAKE_INSTALL_FULL_INCLUDEDIR}/dunnock/compat)
file(CREATE_LINK ${armnn_headers} ${armnn_links}/include SYMBOLIC)

# The library keeps its own name there too, since that is the one that a linked program asks for.
function(dunnock_link_names library)
  foreach(name ${library} ${ARGN})
    file(CREATE_LINK ../../../${library} ${armnn_links}/lib/${name} SYMBOLIC)
  endforeach()
endfunction()
dunnock_link_names(libdunnock.so.0)
dunnock_link_names(libdunnock_armnn.so.0 libarmnn.so libarmnnDeserializer.so libarmnnOnnxParser.so
                   libarmnnSerializer.so libarmnnTfLiteParser.so libarmnnUtils.so)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/armnn/ArmnnConfig.cmake
        DESTINATION ${armnn_prefix}/lib/cmake/Armnn)
if(DUNNOCK_BUILD_DELEGATE)
  dunnock_link_names(libdunnock_delegate.so libarmnnDelegate.so libarmnnOpaqueDelegate.so)
  install(FILES ${CMAKE_CURRENT_LIST_DIR}/armnn/ArmnnDelegateConfig.cmake
          DESTINATION ${armnn_prefix}/lib/cmake/ArmnnDelegate)
endif()
install(DIRECTORY ${armnn_links}/ DESTINATION ${armnn_prefix})

# pkg-config's flags name this library, and they serve static links too.
add_library(dunnock_armnn_static STATIC $<TARGET_OBJECTS:dunnock_armnn_objects>)
set_target_properties(dunnock_armnn_static PROPERTIES OUTPUT_NAME dunnock_armnn LINKER_LANGUAGE CXX)
install(TARGETS dunnock_armnn_static)
