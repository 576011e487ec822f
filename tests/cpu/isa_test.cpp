// The choice of targets and of matrix kernels, which can be made for any processor on this one.

#include "backends/cpu/isa.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "backends/cpu/kernels/depthwise.hpp"
#include "backends/cpu/matrix_choice.hpp"

namespace dunnock::cpu {
namespace {

TEST(InstructionSets, NeitherOfTwoNeedHaveTheOther) {
  const Isa client{Feature::Avx2, Feature::AvxVnni};
  const Isa server{Feature::Avx2, Feature::Avx512};
  EXPECT_FALSE(client.has(server));
  EXPECT_FALSE(server.has(client));
  EXPECT_EQ(client.within(server), Isa{Feature::Avx2});
  EXPECT_EQ(client.with(server).without({Feature::Avx512}), client);
}

TEST(InstructionSets, ATargetPrefersItsOwnMatrixKernels) {
  for (const IsaTarget* target : targets::kAll) {
    const Isa isa = target->needs.with(target->extras);
    EXPECT_EQ(cpu::to_string(isa), target->name);
    const auto listed = matrix_kernels(isa);
    const auto is_own = [&](const MatrixKernel* kernel) {
      return kernel->needs.has(target->needs);
    };
    EXPECT_TRUE(std::ranges::any_of(listed, is_own)) << target->name;
    for (const MatrixKernel* kernel : listed) {
      if (!is_own(kernel)) continue;
      EXPECT_TRUE(is_own(&fastest_matrix_kernel(isa, kernel->weights))) << kernel->name;
    }
  }
}

#if defined(__x86_64__)
TEST(InstructionSets, AFeatureWithoutTheRestOfItsTargetChangesNothing) {
  const Isa avx2 = targets::kAvx2.needs;
  const Isa more = avx2.with({Feature::Avx512Vnni});
  EXPECT_EQ(cpu::to_string(more), "avx2");
  EXPECT_EQ(matrix_kernels(more), matrix_kernels(avx2));
  EXPECT_EQ(&kernels<DepthwiseKernels>(more), &kernels<DepthwiseKernels>(avx2));
  EXPECT_NE(&kernels<DepthwiseKernels>(more), &kernels<DepthwiseKernels>(targets::kSse4.needs));
}
#else
TEST(InstructionSets, HalfPrecisionNeedsItsOwnFeature) {
  EXPECT_FALSE(has_half_arithmetic({Feature::DotProduct}));
  EXPECT_TRUE(has_half_arithmetic({Feature::DotProduct, Feature::Fp16}));
}
#endif

}  // namespace
}  // namespace dunnock::cpu
