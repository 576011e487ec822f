#include "runtime/selection.hpp"

#include <algorithm>

namespace dunnock::runtime {
namespace {

constexpr size_t kChoicesKept = 8;

/// Goes back from the wanted outputs, one segment at a time.
class Selector {
 public:
  /// Outputs past the end of `wanted` aren't wanted.
  Selector(const Program& whole, const std::vector<bool>& wanted)
      : whole_(whole),
        graph_(*whole.graph),
        wiring_(whole),
        part_{&graph_, std::vector<NodeProgram>(whole.nodes.size()), whole.segments},
        needed_(graph_.values.size()),
        read_in_(graph_.values.size()) {
    for (NodeProgram& node : part_.nodes) node.is_skipped = true;
    for (size_t output = 0; output < wanted.size(); ++output) {
      if (wanted[output]) need(graph_.outputs[output]);
    }
    for (auto segment = part_.segments.rbegin(); segment != part_.segments.rend(); ++segment) {
      segment->has_barrier = segment->has_barrier && select_barrier(segment->end_node);
      select_nodes(*segment);
    }
  }

  Program take() { return std::move(part_); }

 private:
  [[nodiscard]] bool is_needed(Value value) const { return needed_[ir::index_of(value)]; }

  void need(Value value) {
    if (value != Value::None) needed_[ir::index_of(value)] = true;
  }

  NodeProgram& keep(int index) {
    const NodeProgram& whole = whole_.nodes[index];
    NodeProgram& kept = part_.nodes[index];
    kept = {whole.role, whole.backend, whole.covered, whole.workload, whole.identity, {}};
    // The function holds the packed weights.
    kept.workload.specialize = std::cref(whole.workload.specialize);
    return kept;
  }

  /// Returns whether it is needed.
  bool select_barrier(int index) {
    const ir::Node& node = graph_.nodes[index];
    std::vector<bool> wanted;
    for (const Value output : node.outputs) wanted.push_back(is_needed(output));
    const bool may_write = ir::touches_state(node) && node.as<op::ReadVariable>() == nullptr;
    if (!may_write && std::ranges::find(wanted, true) == wanted.end()) return false;

    const bool is_if = node.as<op::If>() != nullptr;
    for (const Value input : std::span(node.inputs).first(is_if ? 1 : node.inputs.size())) {
      need(input);
    }
    // A loop reads its body's condition, and all its results.
    if (!is_if) wanted.assign(1 + node.outputs.size(), true);
    NodeProgram& kept = keep(index);
    for (const Program& body : whole_.nodes[index].bodies) {
      Selector inner(body, wanted);
      for (size_t i = 1; is_if && i < node.inputs.size(); ++i) {
        if (inner.is_needed(body.graph->inputs[i - 1])) need(node.inputs[i]);
      }
      kept.bodies.push_back(inner.take());
    }
    return true;
  }

  void select_nodes(Segment& segment) {
    std::erase_if(segment.outputs, [&](Value output) { return !is_needed(output); });
    // A workload runs whole, so it may need a later node than the one that it is kept for.
    std::vector<Value> pending = segment.outputs;
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (value == Value::None) continue;
      need(value);
      read_in_[ir::index_of(value)] = &segment;
      const int producer = wiring_.producer(value);
      if (producer < segment.first_node || !part_.nodes[producer].is_skipped) continue;
      const std::span<const int> nodes = whole_.nodes[producer].covered
                                             ? whole_.nodes[wiring_.owner(producer)].workload.nodes
                                             : std::span<const int>(&producer, 1);
      for (const int index : nodes) {
        keep(index);
        const std::vector<Value>& inputs = graph_.nodes[index].inputs;
        pending.insert(pending.end(), inputs.begin(), inputs.end());
      }
    }
    for (std::vector<Value>* values : {&segment.inputs, &segment.keys}) {
      std::erase_if(*values,
                    [&](Value value) { return read_in_[ir::index_of(value)] != &segment; });
    }
    if (segment.outputs.empty()) segment.first_node = segment.end_node;
  }

  const Program& whole_;
  const ir::Graph& graph_;
  Wiring wiring_;
  Program part_;
  std::vector<bool> needed_;
  /// For each value, the segment that was last found to read it.
  std::vector<const Segment*> read_in_;
};

}  // namespace

Program select_outputs(const Program& whole, const std::vector<bool>& wanted) {
  return Selector(whole, wanted).take();
}

Executor& Executors::for_outputs(const std::vector<bool>& wanted) {
  if (std::ranges::find(wanted, false) == wanted.end()) return whole();
  const auto found = std::ranges::find(choices_, wanted, &Choice::wanted);
  if (found != choices_.end()) {
    choices_.splice(choices_.begin(), choices_, found);
  } else {
    choices_.emplace_front(program_, wanted);
  }
  use(choices_.front().executor);
  if (choices_.size() > kChoicesKept) choices_.pop_back();
  return *latest_;
}

}  // namespace dunnock::runtime
