#include "runtime/plan.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::runtime {

bool Plan::Room::resize(int64_t size) {
  if (size == bytes) return true;
  wanted = room_to_grow(bytes, size);
  bytes = size;
  // Small tensors that are left far apart would share few pages, and the same cache sets.
  constexpr int64_t kMostIdle = 16384;
  return given == kNotInArena || (bytes <= given && (given - kMostIdle) / 4 <= bytes);
}

Plan::Plan(const Program& of_program, const Wiring& of_wiring, const Segment& of_segment,
           int threads)
    : program(of_program),
      graph(*program.graph),
      wiring(of_wiring),
      segment(of_segment),
      most_threads(threads),
      entries(whole_entries()),
      steps(wiring.workloads_before(segment.end_node) -
            wiring.workloads_before(segment.first_node)),
      node_operations(segment.end_node - segment.first_node),
      stale_nodes(node_operations.size(), 1),
      stale_steps(steps.size()) {
  for (size_t index = 0; index < segment.inputs.size(); ++index) {
    const TensorInfo& declared = graph[segment.inputs[index]].info;
    entries[index].info = {declared.type, Shape::unranked(), declared.quantization};
  }
  for (int node = segment.first_node; node < segment.end_node; ++node) {
    if (!program.nodes[node].workload.nodes.empty()) steps[step_of(node)].node = node;
  }
}

const TensorInfo& Plan::info(Value value) const {
  const int entry = entry_of(value);
  return entry < 0 ? graph[value].info : entries[entry].info;
}

const TensorView* Plan::values(Value value) const {
  const int entry = entry_of(value);
  return entry < 0 ? graph.constant(value) : entries[entry].elements.get();
}

int64_t Plan::capacity(Value value) const {
  const int entry = entry_of(value);
  return entry < 0 ? 0 : entries[entry].capacity;
}

bool Plan::makes(Value value) const {
  const int producer = wiring.producer(value);
  return producer >= segment.first_node && producer < segment.end_node;
}

int Plan::entry_of(Value value, bool within_cut) const {
  if (within_cut) {
    const auto found = std::ranges::lower_bound(cut.values, value);
    if (found != cut.values.end() && *found == value) {
      return whole_entries() + static_cast<int>(found - cut.values.begin());
    }
  }
  if (makes(value)) {
    return static_cast<int>(segment.inputs.size()) + wiring.number(value) -
           wiring.values_before(segment.first_node);
  }
  if (wiring.is_constant(value)) return -1;
  const auto found = std::ranges::lower_bound(segment.inputs, value);
  const bool is_input = found != segment.inputs.end() && *found == value;
  return is_input ? static_cast<int>(found - segment.inputs.begin()) : -1;
}

bool Plan::is_cut(int node) const {
  return std::ranges::binary_search(cut.nodes, wiring.owner(node));
}

bool Plan::fills(const Export& exported) const {
  return byte_count(entries[exported.entry].info) == entries[exported.whole].room.bytes;
}

int Plan::step_of(int node) const {
  return wiring.workloads_before(wiring.owner(node)) - wiring.workloads_before(segment.first_node);
}

int Plan::whole_entries() const {
  return static_cast<int>(segment.inputs.size()) + wiring.values_before(segment.end_node) -
         wiring.values_before(segment.first_node);
}

void check_size(const TensorInfo& info, const Limits& limits) {
  if (byte_count(info) > limits.tensor_bytes) {
    fail(ErrorKind::Limit, "a tensor of {} is over the limit of {} bytes", to_string(info),
         limits.tensor_bytes);
  }
}

void rethrow_from_run(const ir::Node& node, const Error& error) {
  const bool from_shapes = error.kind() == ErrorKind::InvalidModel;
  rethrow_within(ir::describe(node),
                 Error(from_shapes ? ErrorKind::InvalidInput : error.kind(), error.what()));
}

void blame_backend(const NodeProgram& prepared, const Error& error) {
  if (error.kind() == ErrorKind::Backend && prepared.workload.may_fail) {
    throw BackendFailure(*prepared.backend, error);
  }
}

}  // namespace dunnock::runtime
