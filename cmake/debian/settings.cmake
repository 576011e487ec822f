# Read by CPack as it runs. OpenCL's loader is only recommended, since only its plug-in needs it.
set(SHLIBDEPS_EXECUTABLE dpkg-shlibdeps -xocl-icd-libopencl1 -xlibopencl1)
