#include "backends/cpu/byte_table.hpp"

#include <algorithm>
#include <numeric>

#include "backends/cpu/families.hpp"
#include "core/elements.hpp"
#include "ops/broadcasting.hpp"
#include "ops/real_functions.hpp"

namespace dunnock::cpu {
namespace {

/// Several times what an activation needs. It keeps the search linear in the graph's size.
constexpr size_t kMostTableNodes = 32;

/// A value's float or stored integer, for each stored value of the table's input.
using TableColumn = std::array<double, 256>;

TableColumn evaluate_column(const ir::Graph& graph, const ir::Node& node, const TableColumn& left,
                            const TableColumn& right) {
  const auto encoding = [&](Value value) {
    return is_quantized(graph[value].info) ? ops::encoding_of(graph[value].info) : ops::Encoding{};
  };
  const ops::Encoding from = encoding(node.inputs.front());
  const ops::Encoding to = encoding(node.outputs[0]);
  const bool is_stored = is_quantized(graph[node.inputs[0]].info);
  const auto* binary = node.as<op::Binary>();
  std::optional<ops::QuantizedBinary> rule;
  if (binary && is_stored) rule.emplace(binary->kind, from, encoding(node.inputs[1]), to);
  const auto entry = [&](double x, double y) -> double {
    const int64_t stored = is_stored ? static_cast<int64_t>(x) : 0;
    if (rule) return (*rule)(stored, static_cast<int64_t>(y));
    if (binary) return static_cast<float>(ops::real_binary(binary->kind, x, y));
    if (const auto* unary = node.as<op::Unary>()) {
      if (is_stored) return ops::from_real(ops::real_unary(*unary, ops::to_real(stored, from)), to);
      return static_cast<float>(ops::real_unary(*unary, x));
    }
    if (const auto* quantize = node.as<op::Quantize>()) {
      return is_stored ? ops::rescale(stored, from, to, quantize->rounding)
                       : ops::quantize_value(static_cast<float>(x), to, quantize->rounding);
    }
    return ops::dequantize_value(stored, from);
  };
  TableColumn results;
  std::ranges::transform(left, right, results.begin(), entry);
  return results;
}

class TableSearch {
 public:
  TableSearch(const ir::Graph& graph, const OpenNodes& open, Value input)
      : graph_(graph), open_(open), values_{input} {}

  /// `waiting` has a node once for each use that the table must take in.
  std::optional<ByteTable> find(std::vector<int> waiting, Isa isa) {
    if (!is_quantized_bytes(graph_[values_[0]].info)) return {};
    size_t closed = 0;
    while (!waiting.empty() && nodes_.size() < kMostTableNodes) {
      const int index = std::ranges::min(waiting);
      if (!open_.is_open(index) || !can_take(graph_.nodes[index])) break;
      const Value output = graph_.nodes[index].outputs[0];
      nodes_.push_back(index);
      values_.push_back(output);
      std::erase(waiting, index);
      if (waiting.empty() && is_quantized_bytes(graph_[output].info)) closed = nodes_.size();
      const std::span<const int> readers = open_.readers(output);
      if (readers.empty() || readers.size() > kMostTableNodes) break;
      waiting.insert(waiting.end(), readers.begin(), readers.end());
    }
    if (closed == 0 || (closed == 1 && graph_.nodes[nodes_[0]].as<op::Binary>() == nullptr)) {
      return {};
    }
    nodes_.resize(closed);
    return table(isa);
  }

 private:
  [[nodiscard]] size_t place_of(Value value) const {
    return std::ranges::find(values_, value) - values_.begin();
  }

  [[nodiscard]] bool can_take(const ir::Node& node) const {
    const auto is_number = [&](Value value) {
      const TensorInfo& info = graph_[value].info;
      return info.type == DataType::Float32 || is_quantized_bytes(info);
    };
    const auto is_known = [&](Value value) {
      const Shape& shape = graph_[value].info.shape;
      return is_number(value) && (place_of(value) < values_.size() ||
                                  (graph_.constant(value) && shape.element_count() == 1 &&
                                   ops::broadcasts_into(shape, graph_[values_[0]].info.shape)));
    };
    return (node.as<op::Unary>() || node.as<op::Binary>() || node.as<op::Quantize>() ||
            node.as<op::Dequantize>()) &&
           is_number(node.outputs[0]) && std::ranges::all_of(node.inputs, is_known);
  }

  [[nodiscard]] ByteTable table(Isa isa) const {
    const DataType type = graph_[values_[0]].info.type;
    std::vector<TableColumn> columns(1);
    std::iota(columns[0].begin(), columns[0].end(), range_of(type).low);
    const auto column_of = [&](Value value) {
      if (place_of(value) < values_.size()) return columns[place_of(value)];
      TableColumn repeated;
      repeated.fill(read_reals(*graph_.constant(value))[0]);
      return repeated;
    };
    for (const int index : nodes_) {
      const ir::Node& node = graph_.nodes[index];
      columns.push_back(evaluate_column(graph_, node, column_of(node.inputs.front()),
                                        column_of(node.inputs.back())));
    }
    const Value output = values_[nodes_.size()];
    return {nodes_, values_[0], output,
            table_function({columns.back().begin(), columns.back().end()}, type,
                           graph_[output].info.type, isa),
            columns.back() == columns.front()};
  }

  const ir::Graph& graph_;
  const OpenNodes& open_;
  std::vector<int> nodes_;
  /// The table's input, and then each node's result.
  std::vector<Value> values_;
};

}  // namespace

bool is_quantized_bytes(const TensorInfo& info) {
  return is_quantized(info) && is_8_bit(info.type) && !info.quantization.per_axis();
}

std::optional<ByteTable> table_after(const ir::Graph& graph, const OpenNodes& open, Value value,
                                     Isa isa) {
  const std::span<const int> readers = open.readers(value);
  if (readers.size() > kMostTableNodes) return {};
  return TableSearch(graph, open, value).find({readers.begin(), readers.end()}, isa);
}

std::optional<ByteTable> table_from(const ir::Graph& graph, const OpenNodes& open, int head,
                                    Isa isa) {
  const ir::Node& node = graph.nodes[head];
  if (!ops::is_elementwise(node.op)) return {};
  const Value input = graph.constant(node.inputs[0]) ? node.inputs.back() : node.inputs[0];
  std::optional<ByteTable> whole = table_after(graph, open, input, isa);
  if (whole && whole->nodes.front() == head) return whole;
  return TableSearch(graph, open, input).find({head}, isa);
}

}  // namespace dunnock::cpu
