// Follows the positions through the graph. A table that is indexed by what has been clamped,
// bucketed or made relative bounds nothing, so only shifts and rearrangements are followed.

#include "generation/context_length.hpp"

#include <algorithm>

#include "core/internals.hpp"
#include "runtime/compiled_model.hpp"

namespace dunnock::generation {
namespace {

/// How a value depends on the number of ids so far.
struct Dependence {
  enum Kind {
    None,
    Linear,  ///< Its largest element is that number, give or take what doesn't depend on it.
    Ones,    ///< It has a one for each.
    Sizes,   ///< It is a shape, whose element `axis` is Linear.
    Other,
  };

  Kind kind = None;
  /// Unless it is Sizes, the axis whose size is Linear, or -1.
  int axis = -1;
};

class TableFinder {
 public:
  TableFinder(const ir::Graph& graph, std::span<const Dependence> inputs)
      : graph_(graph), known_(graph.values.size()), is_constant_(graph.values.size(), true) {
    for (size_t index = 0; index < inputs.size(); ++index) set(graph.inputs[index], inputs[index]);
  }

  int64_t find() && {
    for (const ir::Node& node : graph_.nodes) {
      bound_by(node);
      const Dependence result = result_of(node);
      for (const Value output : node.outputs) set(output, result);
    }
    return bound_;
  }

 private:
  using enum Dependence::Kind;

  void set(Value value, const Dependence& dependence) {
    known_[ir::index_of(value)] = dependence;
    is_constant_[ir::index_of(value)] = false;
  }
  [[nodiscard]] Dependence of(Value value) const {
    return value == Value::None ? Dependence{} : known_[ir::index_of(value)];
  }

  /// The one element of a constant.
  [[nodiscard]] std::optional<int64_t> single(Value value) const {
    const auto integers = value == Value::None ? std::nullopt : graph_.integers(value);
    return integers && integers->size() == 1 ? std::optional(integers->front()) : std::nullopt;
  }

  void bound_by(const ir::Node& node) {
    if (node.as<op::If>() != nullptr) return bound_by_branches(node);
    std::optional<int64_t> axis;
    if (const auto* gather = node.as<op::Gather>(); gather && of(node.inputs[1]).kind == Linear) {
      axis = gather->axis;
    } else if (node.as<op::Slice>() != nullptr && of(node.inputs[2]).kind == Linear) {
      axis = node.input(3) == Value::None ? 0 : single(node.inputs[3]);
    }
    if (!axis || !is_constant_[ir::index_of(node.inputs[0])]) return;
    const Shape& table = graph_[node.inputs[0]].info.shape;
    if (table.rank() < 2 || *axis < -table.rank() || *axis >= table.rank()) return;
    if (const int64_t rows = table[static_cast<int>(*axis)]; rows > 1) {
      bound_ = std::min(bound_, rows);
    }
  }

  /// Where the length picks the branch, the smaller table may be just for short lengths.
  void bound_by_branches(const ir::Node& node) {
    std::vector<Dependence> arguments;
    for (const Value input : std::span(node.inputs).subspan(1)) arguments.push_back(of(input));
    const int64_t first = TableFinder(node.bodies[0], arguments).find();
    const int64_t second = TableFinder(node.bodies[1], arguments).find();
    const bool by_length = of(node.inputs[0]).kind != None;
    bound_ = std::min(bound_, by_length ? std::max(first, second) : std::min(first, second));
  }

  [[nodiscard]] Dependence result_of(const ir::Node& node) const {
    const Dependence first = of(node.input(0));
    if (node.as<op::ShapeOf>() != nullptr) {
      return first.axis >= 0 && first.kind != Sizes ? Dependence{Sizes, first.axis} : Dependence{};
    }
    if (std::ranges::all_of(node.inputs, [&](Value input) { return of(input).kind == None; })) {
      return {};
    }
    if (node.as<op::Cast>() != nullptr) return first;
    if (first.kind == Sizes) return {size_picked(node, first.axis)};
    const bool is_linear = first.kind == Linear ? keeps_linear(node) : makes_linear(node);
    return {is_linear ? Linear : Other};
  }

  [[nodiscard]] Dependence::Kind size_picked(const ir::Node& node, int axis) const {
    const bool picks_one = graph_[node.outputs[0]].info.shape.element_count() == 1 &&
                           (node.as<op::Gather>() != nullptr || node.as<op::Slice>() != nullptr);
    const std::optional<int64_t> index = picks_one ? single(node.inputs[1]) : std::nullopt;
    if (!index) return Other;
    const int64_t rank = graph_[node.inputs[0]].info.shape.element_count();
    return *index == axis || *index == axis - rank ? Linear : None;
  }

  /// For a node whose first input is Linear.
  [[nodiscard]] bool keeps_linear(const ir::Node& node) const {
    if (const auto* binary = node.as<op::Binary>()) {
      using enum op::BinaryKind;
      const Dependence::Kind other = of(node.inputs[1]).kind;
      const bool shifts =
          binary->kind == Add || binary->kind == Subtract || binary->kind == Maximum;
      return (shifts && other == None) || (binary->kind == Multiply && other == Ones);
    }
    if (node.as<op::Range>() != nullptr) return makes_linear(node);
    return ops::is_view(node.op) || node.as<op::Broadcast>() != nullptr ||
           node.as<op::Tile>() != nullptr || node.as<op::Slice>() != nullptr;
  }

  [[nodiscard]] bool makes_linear(const ir::Node& node) const {
    if (node.as<op::Range>() != nullptr) {
      return of(node.inputs[1]).kind == Linear && single(node.inputs[2]) == 1;
    }
    if (const auto* binary = node.as<op::Binary>()) {
      return binary->kind == op::BinaryKind::Add && of(node.inputs[0]).kind == None &&
             of(node.inputs[1]).kind == Linear;
    }
    const auto* reduce = node.as<op::Reduce>();
    const bool sums = node.as<op::CumulativeSum>() != nullptr ||
                      (reduce != nullptr && reduce->kind == op::ReduceKind::Sum);
    return sums && of(node.inputs[0]).kind == Ones;
  }

  const ir::Graph& graph_;
  std::vector<Dependence> known_;
  /// A constant's elements may have been freed.
  std::vector<bool> is_constant_;
  int64_t bound_ = kNoBound;
};

}  // namespace

int64_t rows_of_position_tables(const Model& decoder, const DecoderPorts& ports) {
  std::vector<Dependence> inputs(decoder.inputs().size());
  for (const FedPort& port : ports.fed) {
    if (port.kind == FedPort::Positions) inputs[port.input] = {Dependence::Linear};
    if (port.kind == FedPort::Mask) inputs[port.input] = {Dependence::Ones, 1};
  }
  for (const StatePort& state : ports.states) inputs[state.input].axis = state.length_axis;
  if (ports.states.empty())
    inputs[ports.ids].axis = decoder.inputs()[ports.ids].info.shape.rank() - 1;
  return TableFinder(Internals::compiled(decoder)->module.graph, inputs).find();
}

}  // namespace dunnock::generation
