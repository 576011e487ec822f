# `cpack`, in the build folder, makes one .deb of all that `cmake --install` gives.
# tools/package.py overrides the architecture and the dependencies, and adds a tarball.

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME dunnock-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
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
  # Not recommended, which would install it: Debian's loader may hide a board's own library.
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS opencl-icd)
endif()
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
include(CPack)
