// Which tied inputs may grow in place, and what keeps their committed rows safe.

#include <algorithm>

#include "ops/attention.hpp"
#include "runtime/executor.hpp"

namespace dunnock::runtime {
namespace {

constexpr int kManyReaders = -2;

/// Whether a run can tell, before the workload starts, which committed rows it will overwrite.
bool shows_offsets(const Workload& workload, const ir::Node& node) {
  const Value offsets = node.input(ops::attention_input::kOffsets);
  const auto makes = [&](const Growth& growth) {
    return std::ranges::count(node.outputs, growth.to) == 1;
  };
  return node.as<op::Attention>() != nullptr && std::ranges::all_of(workload.growths, makes) &&
         (offsets == Value::None || std::ranges::count(workload.inputs, offsets) > 0);
}

}  // namespace

int Executor::element_reader(Value value) const {
  int found = ir::kNoNode;
  for (const int reader : wiring_.readers(value)) {
    if (graph_.nodes[reader].as<op::ShapeOf>() != nullptr) continue;
    if (found != ir::kNoNode) return kManyReaders;
    found = reader;
  }
  return found;
}

bool Executor::can_grow(size_t input, size_t output) const {
  const Value from = graph_.inputs[input];
  const Value to = graph_.outputs[output];
  const int reader = element_reader(from);
  if (std::ranges::count(graph_.outputs, from) > 0) return false;
  const bool is_branch = node_numbers_.front() > 0;
  if (reader == ir::kNoNode) return is_branch;
  if (reader != wiring_.producer(to) || element_reader(to) != ir::kNoNode) return false;
  // The outer graph might read the elements of a second output.
  if (is_branch && std::ranges::count(graph_.outputs, to) > 1) return false;

  const ir::Node& node = graph_.nodes[reader];
  if (node.as<op::If>() == nullptr) {
    const Workload& workload = program_.nodes[wiring_.owner(reader)].workload;
    const auto joins = [&](const Growth& growth) { return growth.from == from && growth.to == to; };
    return std::ranges::any_of(workload.growths, joins) &&
           (workload.copies_growths || shows_offsets(workload, node));
  }
  if (node.inputs[0] == from) return false;
  const size_t argument = std::ranges::find(node.inputs, from) - node.inputs.begin() - 1;
  const size_t result = std::ranges::find(node.outputs, to) - node.outputs.begin();
  const auto segment = std::ranges::find(program_.segments, reader, &Segment::end_node);
  return std::ranges::all_of(segments_[segment - program_.segments.begin()].barrier.bodies,
                             [&](const auto& body) { return body->can_grow(argument, result); });
}

void Executor::save_overwritten(const Plan& plan, const Plan::Step& step) {
  const Plan::Offsets& offsets = step.offsets;
  const void* data = plan.pointers[step.first_input + offsets.input];
  int64_t first = offsets.past;
  int64_t last = 0;
  for (int64_t sequence = 0; sequence < offsets.count; ++sequence) {
    const int64_t offset = offsets.is_wide ? static_cast<const int64_t*>(data)[sequence]
                                           : static_cast<const int32_t*>(data)[sequence];
    if (offset < 0 || offset >= offsets.past) continue;
    first = std::min(first, offset);
    last = std::max(last, offset);
  }
  if (first == offsets.past) return;
  for (const Growth& growth : plan.workload(step).growths) {
    TiedTensor* tied = growing(plan, plan.entries[plan.entry_of(growth.to)]);
    if (tied == nullptr) continue;
    const ir::Node& node = graph_.nodes[wiring_.producer(growth.to)];
    const int64_t rows = ops::sizes_of(*node.as<op::Attention>(), plan.operands(node)).new_keys;
    tied->save_rows(first, std::min(offsets.past, last + rows));
  }
}

}  // namespace dunnock::runtime
