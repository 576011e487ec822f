#include "formats/onnx/arrange.hpp"

#include <algorithm>
#include <limits>

#include "core/errors.hpp"

namespace dunnock::onnx {
namespace {

using proto::Graph;
using proto::Node;

/// The index of the node that makes each name.
using Producers = std::unordered_map<std::string_view, size_t>;
constexpr size_t kGiven = std::numeric_limits<size_t>::max();

Producers find_producers(const Graph& graph) {
  Producers producers;
  for (const proto::ValueInfo& input : graph.inputs) {
    if (!producers.emplace(input.name, kGiven).second) {
      invalid("there are two inputs named \"{}\"", input.name);
    }
  }
  for (const proto::Tensor& tensor : graph.initializers) producers[tensor.name] = kGiven;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string_view name : graph.nodes[index].outputs) {
      if (!name.empty() && !producers.emplace(name, index).second) {
        invalid("\"{}\" is defined twice", name);
      }
    }
  }
  return producers;
}

/// Finds DynamicQuantizeLinear, an integer product, a Cast to float and a Mul by both scales.
class DynamicProducts {
 public:
  DynamicProducts(const Graph& graph, const Producers& producers)
      : graph_(graph), producers_(producers) {}

  /// The one node that can take the place of `last`, if that ends such a product.
  [[nodiscard]] std::optional<Node> join(const Node& last) const {
    if (last.op == "com.microsoft.MatMulIntegerToFloat") {
      const Node* quantizer = quantizer_of(last.input(0), last.input(4));
      if (quantizer == nullptr || quantizer->output(1) != last.input(2)) return std::nullopt;
      return joined(
          last, last,
          {quantizer->input(0), last.input(1), last.input(3), last.input(5), last.input(6)});
    }
    if (last.op == "com.microsoft.QAttention") {
      const Node* quantizer = quantizer_of(last.input(0), last.input(6));
      if (quantizer == nullptr || quantizer->output(1) != last.input(3)) return std::nullopt;
      return joined(last, last,
                    {quantizer->input(0), last.input(1), last.input(4), last.input(7),
                     last.input(2), last.input(5), last.input(8)});
    }
    if (last.op != "Mul" || last.inputs.size() != 2 || !last.attributes.empty())
      return std::nullopt;
    for (const int side : {0, 1}) {
      const Node* cast = producer(last.inputs[side], "Cast");
      const Node* scales = producer(last.inputs[1 - side], "Mul");
      if (cast == nullptr || scales == nullptr) continue;
      const Node* product = producer(cast->input(0), "MatMulInteger");
      // Older quantisers add a convolution's bias to the integer sums.
      const Node* biased = producer(cast->input(0), "Add");
      if (product == nullptr) product = producer((biased ? biased : cast)->input(0), "ConvInteger");
      if (product == nullptr) continue;
      const Node* quantizer = quantizer_of(product->input(0), product->input(2));
      if (quantizer == nullptr) continue;
      for (const int scale : {0, 1}) {
        if (scales->input(scale) != quantizer->output(1)) continue;
        std::vector inputs{quantizer->input(0), product->input(1), scales->input(1 - scale),
                           product->input(3)};
        if (biased != nullptr) inputs.insert(inputs.end(), {biased->input(1), scales->output(0)});
        return joined(*product, last, std::move(inputs));
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] const Node* producer(std::string_view name, std::string_view op) const {
    const auto found = producers_.find(name);
    if (found == producers_.end() || found->second == kGiven) return nullptr;
    const Node& node = graph_.nodes[found->second];
    return node.op == op ? &node : nullptr;
  }

  [[nodiscard]] const Node* quantizer_of(std::string_view stored,
                                         std::string_view zero_point) const {
    const Node* node = producer(stored, "DynamicQuantizeLinear");
    const bool matches = node != nullptr && node->output(0) == stored && !zero_point.empty() &&
                         node->output(2) == zero_point;
    return matches ? node : nullptr;
  }

  static Node joined(const Node& product, const Node& last, std::vector<std::string_view> inputs) {
    Node node = product;
    node.domain = {};
    node.op = "com.microsoft.DynamicQuantizeMatMul";
    if (product.op == "ConvInteger") node.op = kDynamicConvolution;
    if (product.op == "com.microsoft.QAttention") node.op = kDynamicAttention;
    node.inputs = std::move(inputs);
    node.outputs = last.outputs;
    return node;
  }

  const Graph& graph_;
  const Producers& producers_;
};

std::vector<std::string_view> captured_names(const Node& node) {
  std::vector<std::string_view> names;
  for (const proto::Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    const std::vector<std::string_view>& outer = attribute.graph->outer_names;
    names.insert(names.end(), outer.begin(), outer.end());
  }
  return names;
}

/// A depth-first walk, on a stack of its own since a chain of nodes may be of any length.
class Walk {
 public:
  Walk(const Graph& graph, const Producers& producers)
      : graph_(graph), producers_(producers), states_(graph.nodes.size(), State::Unseen) {}

  /// Adds a node to the order, after all that it needs.
  void reach(size_t node) {
    enter(node);
    while (!stack_.empty()) {
      OpenNode& step = stack_.back();
      if (step.needed.empty()) {
        states_[step.node] = State::Done;
        order_.push_back(step.node);
        stack_.pop_back();
        continue;
      }
      const auto found = producers_.find(step.needed.back());
      step.needed.pop_back();
      if (found != producers_.end()) enter(found->second);
    }
  }

  [[nodiscard]] bool has_reached(size_t node) const { return states_[node] == State::Done; }
  [[nodiscard]] const std::vector<size_t>& order() const { return order_; }

 private:
  enum class State { Unseen, Open, Done };
  struct OpenNode {
    size_t node = 0;
    std::vector<std::string_view> needed{};
  };

  void enter(size_t index) {
    if (index == kGiven || states_[index] == State::Done) return;
    const Node& node = graph_.nodes[index];
    if (states_[index] == State::Open) {
      invalid("the graph has a cycle through {} \"{}\"", node.op, node.name);
    }
    states_[index] = State::Open;
    std::vector<std::string_view> needed = captured_names(node);
    needed.insert(needed.end(), node.inputs.rbegin(), node.inputs.rend());
    stack_.push_back({index, std::move(needed)});
  }

  const Graph& graph_;
  const Producers& producers_;
  std::vector<State> states_;
  std::vector<OpenNode> stack_;
  std::vector<size_t> order_;
};

/// The nodes that the outputs need, as near to the file's order as can be.
std::vector<size_t> running_order(const Graph& graph, const Producers& producers) {
  Walk live(graph, producers);
  for (const proto::ValueInfo& output : graph.outputs) {
    if (const auto found = producers.find(output.name); found != producers.end()) {
      live.reach(found->second);
    }
  }
  Walk walk(graph, producers);
  for (const bool constants : {true, false}) {
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      const bool is_constant = graph.nodes[index].op == "Constant";
      if (live.has_reached(index) && is_constant == constants) walk.reach(index);
    }
  }
  return walk.order();
}

void note_readers(Graph& graph, const Producers& producers) {
  const auto note = [&](std::string_view name, const Node* reader) {
    std::vector<const Node*>& readers = graph.readers[name];
    if (readers.empty() && !producers.contains(name)) graph.outer_names.push_back(name);
    readers.push_back(reader);
  };
  for (const Node& node : graph.nodes) {
    for (const std::string_view name : node.inputs) {
      if (!name.empty()) note(name, &node);
    }
    for (const std::string_view name : captured_names(node)) note(name, nullptr);
  }
  for (const proto::ValueInfo& output : graph.outputs) note(output.name, nullptr);
}

}  // namespace

void arrange(Graph& graph) {
  for (Node& node : graph.nodes) {
    for (const proto::Attribute& attribute : node.attributes) {
      if (attribute.graph) arrange(*attribute.graph);
    }
  }
  const Producers producers = find_producers(graph);
  const DynamicProducts products(graph, producers);
  for (Node& node : graph.nodes) {
    if (std::optional<Node> joined = products.join(node)) node = *std::move(joined);
  }
  std::vector<Node> nodes;
  for (const size_t index : running_order(graph, producers)) {
    nodes.push_back(std::move(graph.nodes[index]));
  }
  graph.nodes = std::move(nodes);
  note_readers(graph, producers);
}

}  // namespace dunnock::onnx
