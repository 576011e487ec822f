#include "backends/cpu/matrix_choice.hpp"

#include <algorithm>
#include <utility>

#include "backends/cpu/isa.hpp"
#include "core/errors.hpp"

namespace dunnock::cpu {
namespace {

using ListFunction = const MatrixKernelList& (*)();

template <const IsaTarget* Target>
constexpr ListFunction list_function() {
  if constexpr (Target->code == TargetCode::None) {
    return nullptr;
  } else {
    return compiled_kernels<MatrixKernelList, Target>;
  }
}

template <size_t... Index>
constexpr auto list_functions(std::index_sequence<Index...>) {
  return std::array{list_function<targets::kAll[Index]>()...};
}

}  // namespace

std::vector<const MatrixKernel*> matrix_kernels(Isa isa) {
  constexpr auto kLists = list_functions(std::make_index_sequence<targets::kAll.size()>());
  std::vector<const MatrixKernel*> found;
  for (size_t target = 0; target < kLists.size(); ++target) {
    if (kLists[target] == nullptr || !isa.has(targets::kAll[target]->needs)) continue;
    for (const MatrixKernel& kernel : kLists[target]()) {
      if (kernel.multiply == nullptr || !isa.has(kernel.needs)) continue;
      const auto place =
          std::ranges::lower_bound(found, kernel.rate, std::greater(), &MatrixKernel::rate);
      found.insert(place, &kernel);
    }
  }
  return found;
}

const MatrixKernel& fastest_matrix_kernel(Isa isa,
                                          const std::function<bool(const MatrixKernel&)>& suits) {
  for (const MatrixKernel* kernel : matrix_kernels(isa)) {
    if (suits(*kernel)) return *kernel;
  }
  fail(ErrorKind::Backend, "no matrix kernel for {} suits this product", to_string(isa));
}

const MatrixKernel& fastest_matrix_kernel(Isa isa, WeightFormat weights) {
  return fastest_matrix_kernel(
      isa, [&](const MatrixKernel& kernel) { return kernel.weights == weights; });
}

bool has_half_weights(Isa isa) {
  const auto is_for_floats = [](const MatrixKernel& kernel) {
    return kernel.weights == WeightFormat::Float32 || kernel.weights == WeightFormat::Float16;
  };
  return fastest_matrix_kernel(isa, is_for_floats).weights == WeightFormat::Float16;
}

}  // namespace dunnock::cpu
