# The headers have a folder of their own, so that they and a real Arm NN can share a prefix.
set(installed_headers ${CMAKE_INSTALL_INCLUDEDIR}/dunnock/compat)

# What the command and the delegate share with this library. It isn't installed.
add_library(dunnock_armnn_headers INTERFACE)
target_include_directories(dunnock_armnn_headers INTERFACE include shared)

# The tests link these with the static engine.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(dunnock_armnn_objects OBJECT ${sources})
dunnock_unify(dunnock_armnn_objects)
set_target_properties(dunnock_armnn_objects PROPERTIES CXX_VISIBILITY_PRESET default)
target_include_directories(dunnock_armnn_objects PUBLIC src PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(dunnock_armnn_objects PUBLIC dunnock_armnn_headers
                      PRIVATE dunnock_armnn_schema)
target_compile_options(dunnock_armnn_objects PRIVATE $<$<CONFIG:Release>:-Os>)

find_package(Threads REQUIRED)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(dunnock_armnn SHARED $<TARGET_OBJECTS:dunnock_armnn_objects>)
add_library(dunnock::armnn ALIAS dunnock_armnn)
set_target_properties(dunnock_armnn PROPERTIES EXPORT_NAME armnn VERSION ${PROJECT_VERSION}
                      SOVERSION 0 INSTALL_RPATH $ORIGIN LINK_DEPENDS ${exports})
target_link_options(dunnock_armnn PRIVATE LINKER:--version-script=${exports})
# A program may use Dunnock's own API beside this one, as INetwork::FromDunnock does. That needs
# C++20, which only a program that names no standard of its own is given.
target_link_libraries(dunnock_armnn PRIVATE dunnock Threads::Threads INTERFACE $<LINK_ONLY:dunnock>)
target_compile_features(dunnock_armnn INTERFACE
                        $<IF:$<BOOL:$<TARGET_PROPERTY:CXX_STANDARD>>,cxx_std_14,cxx_std_20>)
target_include_directories(dunnock_armnn INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${installed_headers}>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

install(TARGETS dunnock_armnn EXPORT dunnock-targets)
install(DIRECTORY include/ DESTINATION ${installed_headers})
