# Dunnock's delegate, as find_package(ArmnnDelegate) finds it.

include("${CMAKE_CURRENT_LIST_DIR}/../Armnn/ArmnnConfig.cmake")

if(NOT TARGET ArmnnDelegate::ArmnnDelegate)
  add_library(ArmnnDelegate::ArmnnDelegate INTERFACE IMPORTED)
  set_target_properties(ArmnnDelegate::ArmnnDelegate PROPERTIES
                        INTERFACE_LINK_LIBRARIES "dunnock::delegate;Armnn::Armnn")
endif()

set(ARMNN_DELEGATE_LIBRARIES ArmnnDelegate::ArmnnDelegate)
