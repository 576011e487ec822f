#include "backends/cpu/products/sequence.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/products/layer.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

constexpr size_t kMostInputs = 3;

struct BoundKernel {
  std::function<void(const Arguments&)> run;
  /// For each input, an index into the whole kernel's inputs, or -1 for the last kernel's output.
  std::vector<int> inputs;
  /// Where in the scratch memory the output goes, unless this kernel is the last.
  int64_t output = 0;
};

}  // namespace

Kernel sequence_kernel(std::vector<SequencedKernel> parts, const std::vector<Value>& inputs,
                       const Specialization& shapes) {
  if (parts.size() == 1) return std::move(parts.front().kernel);
  Kernel whole;
  ScratchLayout scratch;
  scratch.add(std::ranges::max(parts, {}, [](const SequencedKernel& part) {
                return part.kernel.scratch_bytes;
              }).kernel.scratch_bytes);
  std::vector<BoundKernel> kernels;
  for (SequencedKernel& part : parts) {
    whole.name += (whole.name.empty() ? "" : " + ") + part.kernel.name;
    BoundKernel& bound = kernels.emplace_back();
    bound.run = std::move(part.kernel.run);
    for (const Value input : part.inputs) {
      const auto found = std::ranges::find(inputs, input);
      bound.inputs.push_back(found == inputs.end() ? -1 : static_cast<int>(found - inputs.begin()));
    }
    if (&part != &parts.back()) bound.output = scratch.add(byte_count(shapes.info(part.output)));
  }
  whole.scratch_bytes = scratch.bytes();
  whole.run = [kernels = std::move(kernels)](const Arguments& arguments) {
    void* output = nullptr;
    for (const BoundKernel& bound : kernels) {
      std::array<const void*, kMostInputs> from{};
      for (size_t i = 0; i < bound.inputs.size(); ++i) {
        from[i] = bound.inputs[i] < 0 ? output : arguments.inputs[bound.inputs[i]];
      }
      output = &bound == &kernels.back() ? arguments.outputs[0] : arguments.scratch + bound.output;
      bound.run({from.data(), &output, arguments.scratch, arguments.team});
    }
  };
  return whole;
}

}  // namespace dunnock::cpu
