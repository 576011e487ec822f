find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(dunnock_python NB_DOMAIN dunnock NB_SUPPRESS_WARNINGS ${sources})
dunnock_unify(dunnock_python)
target_link_libraries(dunnock_python PRIVATE dunnock_static dunnock_internals Python::NumPy)
# The process may hold another copy of the engine, such as the delegate's.
target_link_options(dunnock_python PRIVATE LINKER:--exclude-libs,ALL)

# The package is laid out as an install is, so that each part of it finds the plug-in.
# In the build tree, links make python/ a folder to import it from.
set(package ${CMAKE_CURRENT_BINARY_DIR}/dunnock)
set_target_properties(dunnock_python PROPERTIES OUTPUT_NAME _core
                      LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS dunnock/*.py dunnock/*.pyi dunnock/py.typed)
foreach(file ${files} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

install(FILES ${files} DESTINATION dunnock COMPONENT python EXCLUDE_FROM_ALL)
function(dunnock_in_wheel target folder)
  if(TARGET ${target})
    install(TARGETS ${target} DESTINATION ${folder} COMPONENT python EXCLUDE_FROM_ALL)
    add_dependencies(dunnock_wheel ${target})
  endif()
endfunction()
add_custom_target(dunnock_wheel)
dunnock_in_wheel(dunnock_python dunnock)
dunnock_in_wheel(dunnock_cli dunnock/bin)
dunnock_in_wheel(dunnock_codecs dunnock/lib/dunnock)
dunnock_in_wheel(dunnock_delegate dunnock/lib)
dunnock_in_wheel(dunnock_opencl dunnock/lib/dunnock)
if(DUNNOCK_CODECS)
  install(DIRECTORY ${DUNNOCK_CODECS}/licences DESTINATION dunnock COMPONENT python EXCLUDE_FROM_ALL)
endif()
