# `cpack`, in the build folder, makes one .deb of all that `cmake --install` gives.

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/debian/settings.cmake)
set(CPACK_PACKAGE_CONTACT "The Dunnock project" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "Dunnock runs TFLite and ONNX models. This package has its shared and
static libraries, with headers for C++ and C, and their documentation.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/triggers)
if(DUNNOCK_BUILD_CLI)
  string(APPEND CPACK_PACKAGE_DESCRIPTION "\nThe dunnock command runs, inspects and times models.")
endif()
if(DUNNOCK_BUILD_OPENCL)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ocl-icd-libopencl1 | libopencl1")
endif()
if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  # The target's packages aren't installed here, so dpkg-shlibdeps can't be asked.
  execute_process(COMMAND dpkg-query --show "--showformat=\${source:Upstream-Version}"
                          libc6 OUTPUT_VARIABLE libc_version)
  string(REGEX MATCH "^[0-9]+" gcc_version ${CMAKE_CXX_COMPILER_VERSION})
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
      "libc6 (>= ${libc_version}), libgcc-s1, libstdc++6 (>= ${gcc_version})")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()
include(CPack)
