#include <algorithm>
#include <type_traits>
#include <unordered_map>

#include "core/types.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

// Constants up to this size are compared by their contents: importers make one for each use.
constexpr size_t kSmallBytes = 128;

template <typename T>
void append(std::string& key, const T& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// False for the operators that aren't worth comparing: no model repeats a whole convolution.
bool append_attributes(std::string& key, const Operator& op) {
  append(key, op.index());
  return std::visit(
      [&]<typename Op>(const Op& attributes) {
        if constexpr (std::is_same_v<Op, op::Reduce>) {
          append(key, attributes.kind);
          append(key, attributes.keep_dimensions);
          append(key, attributes.empty_axes_mean_all);
        } else if constexpr (std::is_same_v<Op, op::LayerNormalization>) {
          append(key, attributes.axis);
          append(key, attributes.epsilon);
          append(key, attributes.subtract_mean);
        } else if constexpr (std::is_same_v<Op, op::Unary> ||
                             std::has_unique_object_representations_v<Op>) {
          append(key, attributes);
        } else {
          return std::is_empty_v<Op>;
        }
        return true;
      },
      op);
}

void append_input(std::string& key, const Rewriter& graph, Value input) {
  const Tensor* tensor = graph.tensor(input);
  if (tensor == nullptr || tensor->bytes().size() > kSmallBytes ||
      is_quantized(graph.graph()[input].info)) {
    key += 'v';
    append(key, input);
    return;
  }
  key += 'c';
  append(key, tensor->type());
  append(key, tensor->shape().rank());
  for (const int64_t size : tensor->shape()) append(key, size);
  for (const std::byte byte : tensor->bytes()) key += static_cast<char>(byte);
}

class Subexpressions {
 public:
  Replacement operator()(Rewriter& graph, const Node& node) {
    std::string key;
    if (ops::is_control(node.op) || !append_attributes(key, node.op)) return {};
    for (const Value input : node.inputs) append_input(key, graph, input);
    Value& first_output = seen_.try_emplace(std::move(key), Value::None).first->second;
    const Node* earlier = graph.producer(first_output);
    if (earlier != nullptr &&
        same_encoding(graph.graph()[first_output].info, graph.graph()[node.outputs[0]].info)) {
      return earlier->outputs;
    }
    first_output = node.outputs[0];
    return {};
  }

 private:
  std::unordered_map<std::string, Value> seen_;
};

}  // namespace

Rule merge_common_subexpressions() { return Subexpressions(); }

}  // namespace dunnock::passes
