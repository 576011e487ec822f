#include "backends/opencl/likeness.hpp"

#include <algorithm>

#include "ops/fields.hpp"

namespace dunnock::opencl {
namespace {

/// The place of the first that has the same memory, or else their number.
size_t place_of_array(const std::vector<Array>& arrays, const Array& array) {
  const auto is_same = [&](const Array& each) {
    return each.block == array.block && each.constant == array.constant;
  };
  return std::ranges::find_if(arrays, is_same) - arrays.begin();
}

class LikenessWriter {
 public:
  explicit LikenessWriter(const Subgraph& subgraph) : subgraph_(subgraph) {}

  Likeness write(const Dispatch& dispatch) && {
    for (const int index : dispatch.nodes) {
      add(index == dispatch.head);
      add_node(subgraph_.graph.nodes[index]);
      const auto found = subgraph_.weights.find(index);
      add(found != subgraph_.weights.end());
      if (found != subgraph_.weights.end()) add_weights(found->second);
    }
    // Each has scales of its own, so it is like no other.
    add(is_quantized_ ? dispatch.head : ir::kNoNode);
    return std::move(likeness_);
  }

 private:
  template <typename T>
  void add(const T& field) {
    if constexpr (std::is_scalar_v<T>) {
      append_bytes(likeness_.traits, std::span(&field, 1));
    } else if constexpr (std::ranges::range<T>) {
      add(std::ranges::distance(field));
      for (const auto& element : field) add(element);
    } else {
      ops::for_each_field<T>([&](const auto& each) { this->add(field.*each.member); });
    }
  }

  void add_node(const ir::Node& node) {
    add(node.op.index());
    std::visit(
        [&]<typename Op>(const Op& attributes) {
          if constexpr (!std::is_same_v<Op, op::Custom>) add(attributes);  // It has no kernel.
        },
        node.op);
    for (const std::vector<Value>* values : {&node.inputs, &node.outputs}) {
      add(values->size());
      for (const Value value : *values) add_value(value);
    }
  }

  void add_value(Value value) {
    add(value == Value::None ? -1 : std::ranges::find(values_, value) - values_.begin());
    if (value == Value::None) return;
    values_.push_back(value);
    const TensorInfo& declared = subgraph_.graph[value].info;
    is_quantized_ |= is_quantized(declared);
    add(declared.type);
    add(declared.shape.rank());
    add(declared.shape);
    const auto found = subgraph_.arrays.find(value);
    add_array(found == subgraph_.arrays.end() ? Array{} : found->second);
  }

  void add_weights(const Weights& weights) {
    add(weights.format);
    add(weights.block);
    for (const Array& array :
         {weights.matrix, weights.zeros, weights.totals, weights.scales, weights.biases}) {
      add_array(array);
    }
  }

  void add_array(const Array& array) {
    add(array.element);
    add(array.constant != nullptr);
    add(place_of_array(likeness_.arrays, array));
    likeness_.arrays.push_back(array);
  }

  const Subgraph& subgraph_;
  /// The first stands for all that are absent.
  Likeness likeness_{{}, {Array{}}};
  std::vector<Value> values_;
  bool is_quantized_ = false;
};

}  // namespace

Likeness likeness_of(const Subgraph& subgraph, const Dispatch& dispatch) {
  return LikenessWriter(subgraph).write(dispatch);
}

bool repeat(const Dispatch& first, Dispatch& dispatch) {
  if (first.names_its_head) return false;
  dispatch.launches = first.launches;
  for (Launch& launch : dispatch.launches) {
    for (auto& [array, offset] : launch.arrays) {
      if (array.block <= Array::kFirstScratch) continue;
      const size_t place = place_of_array(first.likeness->arrays, array);
      if (place == first.likeness->arrays.size()) return false;  // A table or an image
      array.constant = dispatch.likeness->arrays[place].constant;
      array.block = dispatch.likeness->arrays[place].block;
    }
  }
  dispatch.scratch = first.scratch;
  dispatch.extension = first.extension;
  dispatch.operations = first.operations;
  dispatch.bytes = first.bytes;
  return true;
}

}  // namespace dunnock::opencl
