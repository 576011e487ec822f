# Only the loops over every element are built for speed, as the library's size counts.
file(GLOB sources CONFIGURE_DEPENDS numerics/*.cpp)
dunnock_part(dunnock_numerics ${sources})
target_compile_options(dunnock_numerics PRIVATE $<$<CONFIG:Release>:-O2 -ftree-vectorize
                       -fno-unroll-loops>)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
dunnock_part(dunnock_quantizing ${sources})
target_compile_options(dunnock_quantizing PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
