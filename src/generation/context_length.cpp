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
  /// How far that element or size is beyond the last position, at the least, in a run on one id.
  int64_t excess = 0;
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
    int64_t excess = 0;
    if (const auto* gather = node.as<op::Gather>(); gather && of(node.inputs[1]).kind == Linear) {
      axis = gather->axis;
      excess = of(node.inputs[1]).excess;
    } else if (node.as<op::Slice>() != nullptr && of(node.inputs[2]).kind == Linear) {
      axis = node.input(3) == Value::None ? 0 : single(node.inputs[3]);
      excess = of(node.inputs[2]).excess - 1;
    }
    if (!axis || !is_constant_[ir::index_of(node.inputs[0])]) return;
    const Shape& table = graph_[node.inputs[0]].info.shape;
    if (table.rank() < 2 || *axis < -table.rank() || *axis >= table.rank()) return;
    const int64_t positions = table[static_cast<int>(*axis)] - std::max<int64_t>(excess, 0);
    if (positions > 1) bound_ = std::min(bound_, positions);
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
      return first.axis >= 0 && first.kind != Sizes ? Dependence{Sizes, first.axis, first.excess}
                                                    : Dependence{};
    }
    if (std::ranges::all_of(node.inputs, [&](Value input) { return of(input).kind == None; })) {
      return {};
    }
    if (node.as<op::Cast>() != nullptr) return first;
    if (first.kind == Sizes) return {size_picked(node, first.axis), -1, first.excess};
    const std::optional<int64_t> excess = linear_excess(node);
    return excess ? Dependence{Linear, -1, *excess} : Dependence{Other};
  }

  [[nodiscard]] Dependence::Kind size_picked(const ir::Node& node, int axis) const {
    const bool picks_one = graph_[node.outputs[0]].info.shape.element_count() == 1 &&
                           (node.as<op::Gather>() != nullptr || node.as<op::Slice>() != nullptr);
    const std::optional<int64_t> index = picks_one ? single(node.inputs[1]) : std::nullopt;
    if (!index) return Other;
    const int64_t rank = graph_[node.inputs[0]].info.shape.element_count();
    return *index == axis || *index == axis - rank ? Linear : None;
  }

  /// Set if the node's result is Linear.
  [[nodiscard]] std::optional<int64_t> linear_excess(const ir::Node& node) const {
    const Dependence first = of(node.inputs[0]);
    if (const auto* binary = node.as<op::Binary>()) {
      const bool swaps = first.kind != Linear && binary->kind != op::BinaryKind::Subtract;
      return shifted(binary->kind, of(node.inputs[swaps ? 1 : 0]), node.inputs[swaps ? 0 : 1]);
    }
    if (node.as<op::Range>() != nullptr) {
      const Dependence end = of(node.inputs[1]);
      if (end.kind != Linear || single(node.inputs[2]) != 1) return std::nullopt;
      return first.kind == Linear ? first.excess : end.excess - 1;
    }
    const auto* reduce = node.as<op::Reduce>();
    const auto* running = node.as<op::CumulativeSum>();
    const bool sums = (running != nullptr && !running->exclusive) ||
                      (reduce != nullptr && reduce->kind == op::ReduceKind::Sum);
    const bool moves = ops::is_view(node.op) || node.as<op::Broadcast>() != nullptr ||
                       node.as<op::Tile>() != nullptr || node.as<op::Slice>() != nullptr;
    if ((sums && first.kind == Ones) || (moves && first.kind == Linear)) return first.excess;
    return std::nullopt;
  }

  [[nodiscard]] std::optional<int64_t> shifted(op::BinaryKind kind, const Dependence& left,
                                               Value right) const {
    using enum op::BinaryKind;
    if (left.kind != Linear) return std::nullopt;
    if (of(right).kind == Ones && kind == Multiply) return left.excess;
    if (of(right).kind != None) return std::nullopt;
    if (kind == Maximum) return left.excess;
    if (kind != Add && kind != Subtract) return std::nullopt;
    // What isn't a constant follows from the number of new ids, and at worst takes that away.
    const int64_t shift = single(right).value_or(kind == Add ? -1 : 1);
    constexpr int64_t kMostShift = 1024;
    if (shift < -kMostShift || shift > kMostShift) return std::nullopt;
    return left.excess + (kind == Add ? shift : -shift);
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
    if (port.kind == FedPort::Mask) inputs[port.input] = {Dependence::Ones, 1, 1};
  }
  for (const StatePort& state : ports.states) inputs[state.input].axis = state.length_axis;
  if (ports.states.empty()) {
    inputs[ports.ids] = {Dependence::None, decoder.inputs()[ports.ids].info.shape.rank() - 1, 1};
  }
  return TableFinder(Internals::compiled(decoder)->module.graph, inputs).find();
}

}  // namespace dunnock::generation
