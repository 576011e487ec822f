#include "backends/cpu/products/sequence.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/products/layer.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

constexpr size_t kMostInputs = 3;

struct Stage {
  std::function<void(const Arguments&)> run;
  /// For each input, an index into the whole kernel's inputs, or -1 for the last stage's output.
  std::vector<int> inputs;
  /// Where in the scratch memory the output goes, unless this stage is the last.
  int64_t output = 0;
};

}  // namespace

Kernel sequence_kernel(std::vector<Part> parts, const std::vector<Value>& inputs,
                       const Specialization& shapes) {
  if (parts.size() == 1) return std::move(parts.front().kernel);
  Kernel whole;
  ScratchLayout scratch;
  scratch.add(std::ranges::max(parts, {}, [](const Part& part) {
                return part.kernel.scratch_bytes;
              }).kernel.scratch_bytes);
  std::vector<Stage> stages;
  for (Part& part : parts) {
    whole.name += (whole.name.empty() ? "" : " + ") + part.kernel.name;
    Stage& stage = stages.emplace_back();
    stage.run = std::move(part.kernel.run);
    for (const Value input : part.inputs) {
      const auto found = std::ranges::find(inputs, input);
      stage.inputs.push_back(found == inputs.end() ? -1 : static_cast<int>(found - inputs.begin()));
    }
    if (&part != &parts.back()) stage.output = scratch.add(byte_count(shapes.info(part.output)));
  }
  whole.scratch_bytes = scratch.bytes();
  whole.run = [stages = std::move(stages)](const Arguments& arguments) {
    void* output = nullptr;
    for (const Stage& stage : stages) {
      std::array<const void*, kMostInputs> from{};
      for (size_t i = 0; i < stage.inputs.size(); ++i) {
        from[i] = stage.inputs[i] < 0 ? output : arguments.inputs[stage.inputs[i]];
      }
      output = &stage == &stages.back() ? arguments.outputs[0] : arguments.scratch + stage.output;
      stage.run({from.data(), &output, arguments.scratch, arguments.team});
    }
  };
  return whole;
}

}  // namespace dunnock::cpu
