# What makes an install a package. Every path within it is relative, so it can be moved.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/dunnock)
write_basic_package_version_file(dunnock-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT dunnock-targets NAMESPACE dunnock:: DESTINATION ${package_folder})
install(FILES cmake/dunnock-config.cmake ${PROJECT_BINARY_DIR}/dunnock-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/dunnock.pc.in dunnock.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/dunnock.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(${CMAKE_CURRENT_LIST_DIR}/armnn.cmake)

foreach(archive dunnock_static dunnock_armnn_static)
  install(CODE "
    include([[${CMAKE_CURRENT_LIST_DIR}/rename-dependencies.cmake]])
    rename_dependencies([[${CMAKE_INSTALL_LIBDIR}/$<TARGET_FILE_NAME:${archive}>]]
                        [[${CMAKE_NM}]] [[${CMAKE_OBJCOPY}]])")
endforeach()

if(DUNNOCK_BUILD_CLI)
  install(TARGETS dunnock_cli)
  install(TARGETS dunnock_codecs DESTINATION ${CMAKE_INSTALL_LIBDIR}/dunnock)
endif()
if(DUNNOCK_BUILD_OPENCL)
  install(TARGETS dunnock_opencl DESTINATION ${CMAKE_INSTALL_LIBDIR}/dunnock)
endif()
# The command looks for plug-ins in ../lib/dunnock, even where libraries go in lib64 or the like.
file(RELATIVE_PATH plugins ${CMAKE_INSTALL_PREFIX}/lib ${CMAKE_INSTALL_FULL_LIBDIR}/dunnock)
if(DUNNOCK_BUILD_CLI AND NOT plugins STREQUAL "dunnock")
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
  file(CREATE_LINK ${plugins} ${PROJECT_BINARY_DIR}/links/dunnock SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/links/dunnock DESTINATION lib)
endif()

set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/dunnock)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${doc_folder})
install(DIRECTORY demo docs examples DESTINATION ${doc_folder}
        PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE)
dunnock_install_licences(${doc_folder}/licences)
