# Cross-compiles for 64-bit Arm with Debian's GCC, unless another compiler is named, and runs the
# tests under qemu, as the processor that QEMU_CPU names. The library's dependencies are headers, so
# the host's copies serve.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
if(NOT CMAKE_CXX_COMPILER)
  set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
endif()
# GCC asks the linker to work around two faults of the Cortex-A53, but Clang doesn't.
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -Wl,--fix-cortex-a53-835769,--fix-cortex-a53-843419)
endforeach()
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
