file(GLOB common CONFIGURE_DEPENDS *.cpp)
file(GLOB dot CONFIGURE_DEPENDS dot/*.cpp)

# Compiles the sources for one cpu::IsaTarget: Avx2 is targets::kAvx2. Its TargetCode says
# which.
function(dunnock_isa isa sources)
  dunnock_part(dunnock_kernels_${isa} ${sources})
  target_compile_options(dunnock_kernels_${isa} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3> ${ARGN})
  if(DUNNOCK_BUILD_FUZZERS)
    # Counting a kernel's branches would guide nothing. The other checks are of pointers, which
    # AddressSanitizer watches anyway, and in unrolled loops they take minutes to compile. So would its
    # own checks, unless they are calls.
    target_compile_options(dunnock_kernels_${isa} PRIVATE -fno-sanitize-address-use-after-scope
                           -fsanitize-address-outline-instrumentation
                           -fno-sanitize=fuzzer-no-link,null,alignment,object-size,pointer-overflow,bounds)
  endif()
  target_compile_definitions(dunnock_kernels_${isa} PRIVATE DUNNOCK_ISA=${isa} HWY_DISABLE_PCLMUL_AES
                             HWY_IS_DEBUG_BUILD=0 # Its assertions need its library.
                             HWY_COMPILE_ONLY_$<IF:$<STREQUAL:${isa},Portable>,EMU128,STATIC>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  dunnock_isa(Neon "${common};${dot}")
  dunnock_isa(NeonDot "${dot}" -march=armv8.2-a+fp16+dotprod)
  dunnock_isa(NeonI8mm "${dot}" -march=armv8.2-a+fp16+dotprod+i8mm)
else()
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw)
  dunnock_isa(Portable "${common};${dot}" $<IF:$<CONFIG:Debug>,-O0,-O2>
              -DHWY_BROKEN_EMU128=0 -fno-strict-aliasing)
  dunnock_isa(Sse4 "${common};${dot}" -msse4.2)
  dunnock_isa(Avx2  "${common};${dot}" ${avx2})
  dunnock_isa(AvxVnni "${dot}" ${avx2} -mavxvnni)
  dunnock_isa(Avx512 "${common};${dot}" ${avx512})
  dunnock_isa(Avx512Vnni "${dot}" ${avx512} -mavx512vnni)
endif()
