#include "backends/cpu/broadcaster.hpp"
#include "backends/cpu/families.hpp"

namespace dunnock::cpu {
namespace {

/// "HardSwish" as "hard_swish".
std::string lower_case(const std::string& name) {
  std::string result;
  for (const char letter : name) {
    const bool capital = letter >= 'A' && letter <= 'Z';
    if (capital && !result.empty()) result += '_';
    result += capital ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return result;
}

Stage node_stage(const Job& job, Broadcaster::Function function) {
  std::vector<TensorInfo> operands;
  operands.reserve(job.node.inputs.size());
  for (const Value input : job.node.inputs) operands.push_back(job.known.info(input));
  return broadcasting_stage(job, lower_case(ops::name_of(job.node.op)), operands, job.output(),
                            std::move(function), elementwise_cycles(job.node));
}

template <typename Bits>
void select(const void* const* operands, void* output, int64_t count) {
  const auto* conditions = static_cast<const uint8_t*>(operands[0]);
  const auto* if_true = static_cast<const Bits*>(operands[1]);
  const auto* if_false = static_cast<const Bits*>(operands[2]);
  for (int64_t index = 0; index < count; ++index) {
    const Bits first = if_true[index];
    const Bits second = if_false[index];
    static_cast<Bits*>(output)[index] = conditions[index] != 0 ? first : second;
  }
}

}  // namespace

// Estimates: most functions go at the speed of the cache, but a Unary is often transcendental.
double elementwise_cycles(const ir::Node& node) { return node.as<op::Unary>() ? 0.6 : 0.4; }

Stage elementwise_stage(const Job& job, const SpanFunction& function) {
  const size_t right = job.node.inputs.size() - 1;
  return node_stage(job, [function, right](const void* const* spans, void* to, int64_t count) {
    function(spans[0], spans[right], to, count);
  });
}

Stage select_stage(const Job& job) {
  switch (element_size(job.output())) {
    case 1: return node_stage(job, select<uint8_t>);
    case 2: return node_stage(job, select<uint16_t>);
    case 4: return node_stage(job, select<uint32_t>);
    default: return node_stage(job, select<uint64_t>);
  }
}

}  // namespace dunnock::cpu
