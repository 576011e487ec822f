find_package(Threads REQUIRED)

add_library(dunnock_internals INTERFACE)
target_include_directories(dunnock_internals INTERFACE ${PROJECT_SOURCE_DIR}/include
                           ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(dunnock_internals INTERFACE Threads::Threads)

# Compiles every source under the calling folder, or those given, as a part of the library.
function(dunnock_part name)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(${name} OBJECT ${sources})
  dunnock_unify(${name})
  target_link_libraries(${name} PRIVATE dunnock_internals)
  set_property(GLOBAL APPEND PROPERTY dunnock_objects $<TARGET_OBJECTS:${name}>)
endfunction()

# What runs a graph that is already built. The kernels' tests link no more than this.
file(GLOB sources CONFIGURE_DEPENDS platform/*.cpp core/*.cpp ops/*.cpp graph/*.cpp backends/*.cpp
     backends/ref/*.cpp backends/cpu/*.cpp backends/cpu/products/*.cpp backends/cpu/stages/*.cpp
     passes/*.cpp runtime/*.cpp
     frames/*.cpp)
# Of those, these are seldom called, so they are built for size.
file(GLOB seldom CONFIGURE_DEPENDS runtime/custom_backend.cpp runtime/network.cpp runtime/plugin_*.cpp
     runtime/run_queue.cpp runtime/selection.cpp)
list(REMOVE_ITEM sources ${seldom})
dunnock_part(dunnock_seldom ${seldom})
dunnock_part(dunnock_engine ${sources})
set_source_files_properties(runtime/context.cpp PROPERTIES
                            COMPILE_DEFINITIONS DUNNOCK_VERSION="${PROJECT_VERSION}")
add_subdirectory(backends/cpu/kernels)
get_property(objects GLOBAL PROPERTY dunnock_objects)
add_library(dunnock_without_formats STATIC EXCLUDE_FROM_ALL ${objects})
target_link_libraries(dunnock_without_formats INTERFACE ${CMAKE_DL_LIBS})

add_subdirectory(explain)
add_subdirectory(quantizing)
add_subdirectory(formats/armnn)
add_subdirectory(formats/compiled)
add_subdirectory(formats/tflite)

file(GLOB sources CONFIGURE_DEPENDS decoding/*.cpp generation/*.cpp)
dunnock_part(dunnock_interfaces ${sources})
file(GLOB sources CONFIGURE_DEPENDS c/*.cpp)
dunnock_part(dunnock_c ${sources})
file(GLOB sources CONFIGURE_DEPENDS formats/*.cpp)
dunnock_part(dunnock_formats ${sources})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS formats/onnx/*.cpp)
dunnock_part(dunnock_onnx ${sources})
# These are a quarter of the library, and little of a load's time.
foreach(part dunnock_formats dunnock_armnn_files dunnock_onnx dunnock_tflite dunnock_explain
             dunnock_c dunnock_seldom)
  target_compile_options(${part} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()

get_property(objects GLOBAL PROPERTY dunnock_objects)
add_library(dunnock SHARED ${objects})
add_library(dunnock_static STATIC ${objects})
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(dunnock PRIVATE LINKER:--version-script=${exports})
set_target_properties(dunnock PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${exports})
set_target_properties(dunnock_static PROPERTIES OUTPUT_NAME dunnock)
foreach(library dunnock dunnock_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_library(dunnock::${library} ALIAS ${library})
endforeach()
install(TARGETS dunnock dunnock_static EXPORT dunnock-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/dunnock TYPE INCLUDE)

if(DUNNOCK_BUILD_OPENCL)
  add_subdirectory(backends/opencl)
endif()
