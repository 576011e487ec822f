#include "quantizing/encodings.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/term.hpp"

namespace dunnock::quantizing {
namespace {

TensorInfo in_8_bits(Interval range) {
  // A tensor that was always 0 may have any scale.
  const double width = double{range.high} - range.low;
  const auto scale = static_cast<float>(width > 1e-12 ? width / 255 : 1.0 / 255);
  const auto zero = static_cast<int32_t>(std::clamp(std::round(-range.low / scale), 0.0F, 255.0F));
  return {DataType::UInt8, {}, {{scale}, {zero}}};
}

TensorInfo in_16_bits(Interval range) {
  // There are steps to spare for values well beyond any that were seen.
  constexpr float kSteps = 8192;
  const float size = std::max(-range.low, range.high);
  return {DataType::Int16, {}, {{size > 1e-12F ? size / kSteps : 1 / kSteps}, {0}}};
}

int64_t channels_of(const ir::Graph& graph, Value value) {
  const Shape& shape = graph[value].info.shape;
  return shape.rank() > 0 ? shape[-1] : kDynamic;
}

}  // namespace

Interval live_interval(const ir::Graph& graph, const ir::Links& links, Value value) {
  const int reader = links.sole_consumer(value);
  const op::Unary* op = reader == ir::kNoNode ? nullptr : graph.nodes[reader].as<op::Unary>();
  if (op == nullptr) return {};
  using enum op::UnaryKind;
  // Beyond these, the smooth functions are within a quarter of a step of their limits.
  switch (op->kind) {
    case Clamp: return op->alpha <= op->beta ? Interval{op->alpha, op->beta} : Interval{};
    case HardSigmoid:
      return op->alpha > 0 ? Interval{-op->beta / op->alpha, (1 - op->beta) / op->alpha}
                           : Interval{};
    case HardSwish: return {.low = -3};
    case Gelu:
    case GeluTanh: return {.low = -3.5F};
    case Silu: return {.low = -8};
    default: return {};
  }
}

Encodings::Sets::Sets(size_t values) : parents_(values) {
  std::iota(parents_.begin(), parents_.end(), size_t{0});
}

size_t Encodings::Sets::find(Value value) const {
  size_t index = ir::index_of(value);
  while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
  return index;
}

Encodings::Encodings(const ir::Graph& graph, const std::vector<Layer>& layers)
    : graph_(graph),
      layers_(layers),
      links_(graph),
      in_floats_(graph.nodes.size()),
      channels_(graph.values.size()) {
  // Factors don't pass through a curve such as SiLU, so the tensor after one can have them only if
  // the curve is done in floats. Each is taken to be, until the first pass shows that it needn't
  // be.
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const ir::Node& node = graph.nodes[index];
    in_floats_[index] = node.as<op::Unary>() != nullptr && !keeps_encoding(node) &&
                        !passes_factors(node) && !is_gate(graph, links_, node.outputs[0]);
  }
  arrange();
}

void Encodings::arrange() {
  const ir::Graph& graph = graph_;
  regions_ = find_regions(graph, layers_, std::vector<bool>(layers_.size(), true), in_floats_);
  family_sets_ = group_sets_ = Sets(graph.values.size());
  families_ = std::vector<Family>(graph.values.size());
  groups_ = std::vector<Group>(graph.values.size());
  sources_.clear();
  std::vector<Value> pinned;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (regions_.is_integer[index]) link(graph.nodes[index], pinned);
  }
  for (size_t index = 0; index < graph.values.size(); ++index) {
    const auto value = static_cast<Value>(index);
    const int maker = links_.producer(value);
    const bool is_made = maker != ir::kNoNode && regions_.is_integer[maker];
    if (is_made ? keeps_encoding(graph.nodes[maker]) : !regions_.is_wanted[index]) continue;
    sources_.push_back({value, live_interval(graph, links_, value)});
    family(value).sources.push_back(value);
    if (channels_of(graph, value) < 2 || is_raw_input(value)) pinned.push_back(value);
  }
  for (const Value value : pinned) family(value).is_pinned = true;
  for (const Layer& layer : layers_) {
    if (layer.form != Form::Static) continue;
    family(graph.nodes[layer.node].inputs[0]).readers.push_back(layer.reader);
  }
  // Divided channels would each need a bound of their own. Saturation gives them that, if the
  // clamp is all that decides the range.
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const ir::Node& node = graph.nodes[index];
    const auto* clamp = regions_.is_integer[index] ? node.as<op::Unary>() : nullptr;
    if (clamp == nullptr || clamp->kind != op::UnaryKind::Clamp || std::isinf(clamp->beta))
      continue;
    Family& bounded = family(node.inputs[0]);
    bounded.ceiling = clamp->beta;
    bounded.is_pinned = bounded.is_pinned || bounded.sources.size() != 1 ||
                        bounded.sources[0] != node.inputs[0] ||
                        links_.sole_consumer(node.inputs[0]) == ir::kNoNode;
  }
}

void Encodings::link(const ir::Node& node, std::vector<Value>& pinned) {
  if (ops::has_weights(node.op)) return;
  const auto* binary = node.as<op::Binary>();
  const std::span<const Value> operands = operands_of(node);
  // Of a product of two tensors, only the one that isn't a gate or a slope can have factors.
  size_t plain = operands.size();
  if (binary != nullptr && binary->kind == op::BinaryKind::Prelu) plain = 1;
  if (binary != nullptr && binary->kind == op::BinaryKind::Multiply) {
    plain = is_gate(graph_, links_, operands[0]) ? 0 : 1;
  }
  const bool passes = passes_factors(node);
  for (const Value output : node.outputs) {
    if (!passes) pinned.push_back(output);
    if (keeps_encoding(node)) group_sets_.join(output, operands[0]);
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (keeps_encoding(node)) group_sets_.join(operands[i], operands[0]);
    if (passes && i != plain) family_sets_.join(operands[i], node.outputs[0]);
    if (!passes || i == plain ||
        channels_of(graph_, operands[i]) != channels_of(graph_, node.outputs[0])) {
      pinned.push_back(operands[i]);
    }
  }
}

bool Encodings::passes_factors(const ir::Node& node) const {
  if (const auto* unary = node.as<op::Unary>()) {
    return unary->kind == op::UnaryKind::LeakyRelu ||
           (unary->kind == op::UnaryKind::Clamp && unary->alpha == 0 && unary->beta > 0);
  }
  if (node.as<op::Pad>() != nullptr) {
    const ir::Integers pads = graph_.integers(node.inputs[1]).value_or(ir::Integers());
    return pads.size() >= 2 && pads.back() == 0 && pads[pads.size() - 2] == 0;
  }
  if (node.as<op::Reduce>() != nullptr) {
    const ir::Integers axes = graph_.integers(node.input(1)).value_or(ir::Integers());
    const int last = graph_[node.inputs[0]].info.shape.rank() - 1;
    return !axes.empty() && std::ranges::count(axes, -1) + std::ranges::count(axes, last) == 0;
  }
  if (const auto* resize = node.as<op::Resize>()) {
    return resize->coordinates != op::Coordinates::HalfPixelUnshifted;
  }
  return node.as<op::Binary>() != nullptr || node.as<op::Pool>() != nullptr ||
         ops::is_view(node.op);
}

/// A picture has 8 bits already, and sound has more, so rounding either to other steps adds noise
/// that the first layer magnifies. That layer is little work, and takes 16 bits instead.
bool Encodings::is_raw_input(Value value) const {
  const int maker = links_.producer(value);
  if (maker != ir::kNoNode && regions_.is_integer[maker]) return false;
  return std::ranges::all_of(links_.consumers(value), [&](int index) {
    const ir::Node& node = graph_.nodes[index];
    const auto* convolution = node.as<op::Convolution>();
    return !regions_.is_integer[index] ||
           (convolution != nullptr &&
            is_thin({*graph_.constant(node.inputs[1]), convolution->groups}));
  });
}

void Encodings::watch_channels(Probes& probes) {
  for (const Source& source : sources_) {
    const Family& own = family(source.value);
    if (own.is_pinned || own.readers.empty()) continue;
    ChannelRanges& ranges =
        channels_[ir::index_of(source.value)].emplace(channels_of(graph_, source.value));
    probes.watch(0, source.value, [&ranges, live = source.live](std::span<const TensorView> seen) {
      ranges.add(seen[0].values<float>(), live);
    });
  }
}

TensorFactors Encodings::factors_for(const Family& own) const {
  if (own.is_pinned || own.readers.empty()) return {};
  std::vector<const ChannelRanges*> tensors;
  for (const Value source : own.sources) {
    const std::optional<ChannelRanges>& ranges = channels_[ir::index_of(source)];
    if (!ranges) return {};
    tensors.push_back(&*ranges);
  }
  return equalize_tensors(tensors, own.readers);
}

void Encodings::choose_factors() {
  // A curve takes several times as long in floats as in a table. That is worth an error of 4%.
  constexpr double kWorthFloats = 0.04 * 0.04;
  for (size_t index = 0; index < in_floats_.size(); ++index) {
    if (!in_floats_[index]) continue;
    in_floats_[index] = factors_for(family(graph_.nodes[index].outputs[0])).gain > kWorthFloats;
  }
  arrange();
  for (Family& own : families_) own.factors = factors_for(own).factors;
}

void Encodings::watch_values(Probes& probes) {
  for (const Source& source : sources_) {
    probes.watch(
        0, source.value,
        [&source, &factors = family(source.value).factors,
         &group = groups_[group_sets_.find(source.value)]](std::span<const TensorView> seen) {
          group.histogram.add(seen[0].values<float>(), source.live, factors);
        });
  }
}

void Encodings::choose_ranges() {
  for (const Source& source : sources_) {
    Group& group = groups_[group_sets_.find(source.value)];
    if (!group.info.quantization.empty()) continue;
    if (is_raw_input(source.value)) {
      group.info = in_16_bits(group.histogram.extremes());
      continue;
    }
    group.info = in_8_bits(group.histogram.best_range());
    Family& own = family(source.value);
    const float top = 255 * group.info.quantization.scales[0];
    for (float& factor : own.factors) {
      if (own.ceiling > 0) factor = std::min(factor, own.ceiling / top);
    }
  }
}

Encoding Encodings::of(Value value) const {
  const Group& group = groups_[group_sets_.find(value)];
  // No factor is over 1, so the extremes bound the undivided tensor too.
  return {group.info, families_[family_sets_.find(value)].factors,
          in_16_bits(group.histogram.extremes())};
}

}  // namespace dunnock::quantizing
