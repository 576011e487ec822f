#include "formats/onnx/blocked_weights.hpp"

#include <algorithm>

namespace dunnock::onnx {
namespace {

std::optional<ir::BlockedMatrix> blocked_matrix(SourceLayer& layer, const ScaleAndZero& encoding) {
  const Symbol symbol = layer.symbol(0);
  const std::optional<Tensor> stored = layer.term(symbol.value).constant();
  std::optional<Tensor> scales = encoding.scale.constant();
  std::optional<Tensor> zeros = encoding.zero_point.constant();
  if (!stored || !scales || stored->shape().rank() != 2 || stored->bytes().empty() ||
      !is_8_bit(stored->type()) || !is_float(scales->type()) || size_of(scales->type()) > 4 ||
      encoding.axis < -2 || encoding.axis > 1) {
    return std::nullopt;
  }
  if (encoding.zero_point && (!zeros || zeros->shape() != scales->shape())) {
    return std::nullopt;
  }
  const int bits =
      symbol.narrow_type == proto::ElementType::Undefined ? 8 : bits_of(symbol.narrow_type);
  const int axis = ops::normalize_axis(encoding.axis, 2);
  // With a scale for each index of an axis, the other axis is one block.
  const int block_axis = encoding.block > 0 ? axis : 1 - axis;
  const int64_t block = encoding.block > 0 ? encoding.block : stored->shape()[block_axis];
  Shape grid = stored->shape();
  grid[block_axis] = divide_up(grid[block_axis], std::min(block, grid[block_axis]));
  const bool suits = encoding.block > 0 ? scales->shape() == grid && block % 8 == 0
                                        : scales->shape() == Shape{grid[axis]} && bits < 8;
  if (!suits) return std::nullopt;
  if (zeros) zeros = zeros->reshaped(grid);
  return ir::BlockedMatrix{*stored, scales->reshaped(grid), zeros, bits, block, block_axis == 0};
}

/// An input's packed form, if it has one whose rows run along this axis of it.
std::optional<ir::PackedWeights> noted_weights(SourceLayer& layer, size_t input, int row_axis) {
  auto& noted = layer.scope().importer().blocked_weights;
  if (noted.empty()) return std::nullopt;
  // A Transpose may lie between, a few nodes back.
  constexpr size_t kRecentNodes = 64;
  const ir::Graph& graph = layer.emitter().graph();
  const Symbol symbol = layer.symbol(input);
  Value value = symbol.value;
  if (symbol.items || is_quantized(graph[value].info) != symbol.is_dequantized) return std::nullopt;
  for (size_t back = 1; back <= std::min(kRecentNodes, graph.nodes.size()); ++back) {
    const ir::Node& node = graph.nodes[graph.nodes.size() - back];
    if (noted.contains(value) || node.outputs.empty() || node.outputs[0] != value) continue;
    if (node.as<op::Transpose>() != nullptr) {
      const bool swaps =
          node.input(1) == Value::None || graph.integers(node.inputs[1]) == Integers{1, 0};
      if (!swaps) break;
      row_axis = 1 - row_axis;
    } else if (node.as<op::Dequantize>() == nullptr) {
      break;
    }
    value = node.inputs[0];
  }
  const auto found = noted.find(value);
  if (found == noted.end()) return std::nullopt;
  auto& [matrix, packed] = found->second;
  if (matrix.is_transposed != (row_axis == 1)) return std::nullopt;
  if (!packed) packed = ir::pack_weights(layer.emitter(), matrix);
  return packed;
}

void drop_unread_constants(ir::Graph& graph) {
  std::vector<bool> is_fixed(graph.values.size());
  for (size_t i = 0; i < is_fixed.size(); ++i) is_fixed[i] = graph.values[i].constant.has_value();
  const auto follows_from_constants = [&](const ir::Node& node) {
    return !ops::is_control(node.op) && node.as<op::Custom>() == nullptr &&
           std::ranges::all_of(node.inputs, [&](Value input) {
             return input == Value::None || is_fixed[ir::index_of(input)];
           });
  };
  for (ir::Node& node : graph.nodes) {
    std::ranges::for_each(node.bodies, drop_unread_constants);
    for (const Value output : node.outputs) {
      is_fixed[ir::index_of(output)] = follows_from_constants(node);
    }
  }
  std::vector<bool> is_read(graph.values.size());
  const auto read = [&](Value value) {
    if (value != Value::None) is_read[ir::index_of(value)] = true;
  };
  std::ranges::for_each(graph.outputs, read);
  std::vector<ir::Node> kept;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    ir::Node& node = graph.nodes[index];
    const auto is_wanted = [&](Value output) { return is_read[ir::index_of(output)]; };
    if (follows_from_constants(node) && std::ranges::none_of(node.outputs, is_wanted)) continue;
    std::ranges::for_each(node.inputs, read);
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  for (size_t i = 0; i < is_read.size(); ++i) {
    if (!is_read[i]) graph.values[i].constant.reset();
  }
}

}  // namespace

void note_blocked_weights(SourceLayer& layer, const ScaleAndZero& encoding, Value real) {
  if (std::optional<ir::BlockedMatrix> matrix = blocked_matrix(layer, encoding)) {
    layer.scope().importer().blocked_weights.emplace(real, Importer::Blocked{*std::move(matrix)});
  }
}

std::optional<ir::PackedWeights> packed_table(SourceLayer& layer, const ScaleAndZero& encoding) {
  std::optional<ir::BlockedMatrix> matrix = blocked_matrix(layer, encoding);
  if (!matrix || matrix->is_transposed) return std::nullopt;
  const ir::PackedWeights packed = ir::pack_weights(layer.emitter(), *matrix);
  layer.scope().importer().blocked_weights.emplace(packed.codes,
                                                   Importer::Blocked{*std::move(matrix), packed});
  return packed;
}

Term blocked_product(SourceLayer& layer, bool transposes, Value x) {
  const std::optional<ir::PackedWeights> weights = noted_weights(layer, 1, transposes ? 0 : 1);
  if (!weights) return layer.none();
  return packed_product(x == Value::None ? layer.input(0) : layer.term(x), *weights, layer.none(),
                        false);
}

Term blocked_rows(SourceLayer& layer) {
  const std::optional<ir::PackedWeights> weights = noted_weights(layer, 0, 0);
  if (!weights) return layer.none();
  return unpacked_rows(*weights, layer.input(1)).cast(layer.input(0).type());
}

void drop_wide_weights(const Importer& importer) {
  if (!importer.blocked_weights.empty()) drop_unread_constants(importer.module.graph);
}

}  // namespace dunnock::onnx
