find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The package is laid out as an install is, so that each part of it finds the plug-in.
set(package ${CMAKE_CURRENT_BINARY_DIR}/dunnock)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
function(dunnock_module target)
  nanobind_add_module(${target} NB_DOMAIN dunnock NB_SUPPRESS_WARNINGS ${ARGN} ${sources})
  dunnock_unify(${target})
  target_link_libraries(${target} PRIVATE dunnock_static dunnock_internals)
  target_include_directories(${target} SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
  # For the TFLite schema.
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/src/formats/tflite
                             ${DUNNOCK_FLATBUFFERS_INCLUDE})
  # The process may hold another copy of the engine, such as the delegate's.
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
endfunction()

# For a Python that isn't this machine's. nanobind reads the two variables.
function(dunnock_module_for Python_VERSION suffix target)
  set(headers ${DUNNOCK_PYTHON_HEADERS}/${Python_VERSION}/usr/include)
  set(Python_INCLUDE_DIRS ${headers}/python${Python_VERSION} ${headers})
  dunnock_module(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES SUFFIX ${suffix})
endfunction()

set(DUNNOCK_PYTHON_HEADERS "" CACHE PATH "Where tools/package.py has unpacked Python's headers")
if(DUNNOCK_PYTHON_HEADERS)
  # nanobind's stable ABI begins at 3.12. Python 3.11 prefers the file that has its own suffix.
  add_library(Python::SABIModule INTERFACE IMPORTED)
  dunnock_module_for(3.11 .cpython-311-${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.so dunnock_python)
  dunnock_module_for(3.13 .abi3.so dunnock_python_stable STABLE_ABI)
else()
  dunnock_module(dunnock_python)
endif()

# In the build tree, links make python/ a folder to import it from.
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS dunnock/*.py dunnock/*.pyi dunnock/py.typed)
set(folders ${CMAKE_CURRENT_SOURCE_DIR}/dunnock/litert ${CMAKE_CURRENT_SOURCE_DIR}/dunnock/onnxruntime)
foreach(file ${files} ${folders} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

install(FILES ${files} DESTINATION dunnock COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${folders} DESTINATION dunnock COMPONENT python EXCLUDE_FROM_ALL
        PATTERN __pycache__ EXCLUDE)
function(dunnock_in_wheel target folder)
  if(TARGET ${target})
    install(TARGETS ${target} DESTINATION ${folder} COMPONENT python EXCLUDE_FROM_ALL)
    add_dependencies(dunnock_wheel ${target})
  endif()
endfunction()
add_custom_target(dunnock_wheel)
dunnock_in_wheel(dunnock_python dunnock)
dunnock_in_wheel(dunnock_python_stable dunnock)
dunnock_in_wheel(dunnock_cli dunnock/bin)
dunnock_in_wheel(dunnock_codecs dunnock/lib/dunnock)
dunnock_in_wheel(dunnock_delegate dunnock/lib)
dunnock_in_wheel(dunnock_opencl dunnock/lib/dunnock)
dunnock_install_licences(dunnock/licences COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${NB_DIR}-${nanobind_VERSION}.dist-info/licenses/LICENSE DESTINATION dunnock/licences
        RENAME nanobind OPTIONAL COMPONENT python EXCLUDE_FROM_ALL)
