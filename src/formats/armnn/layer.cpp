#include "formats/armnn/layer.hpp"

#include <algorithm>
#include <array>

namespace dunnock::armnn_file {
namespace {

const Mapping& mapping_of(Kind kind) {
  for (const std::span<const Mapping> family :
       {elementwise_mappings(), product_mappings(), window_mappings(), axis_mappings(),
        movement_mappings(), joining_mappings(), recurrent_mappings()}) {
    const auto found = std::ranges::find(family, kind, &Mapping::kind);
    if (found != family.end()) return *found;
  }
  unsupported("this layer isn't implemented");
}

unsigned types_of(const TensorInfo& info) {
  if (is_float(info.type)) return kFloats;
  if (info.type == DataType::Bool) return kBools;
  if (info.type == DataType::Int32) return kInt32;
  if (info.type == DataType::Int64) return kInt64;
  return is_quantized(info) ? kQuantized : kUnscaled;
}

Integers without_ones(const Shape& shape) {
  Integers sizes(shape.begin(), shape.end());
  std::erase(sizes, 1);
  return sizes;
}

/// Whether a tensor of one shape may stand for one of the other, once it is reshaped.
bool differs_by_ones(const SourceLayer& layer, const Shape& declared, const Shape& inferred) {
  if (!declared.is_static() || !inferred.is_static()) return false;
  const bool are_single = declared.rank() + inferred.rank() == 1;
  return (are_single || layer.file.allows_expanded_dimensions()) &&
         without_ones(declared) == without_ones(inferred);
}

Term as_declared(const SourceLayer& layer, size_t index, Term value, Result result) {
  const std::optional<TensorInfo>& declared = layer.outputs[index].declared;
  if (!declared) return result == Result::Own ? value : convert(value, layer.x().info());
  layer.require_shape(index, value.shape());
  value = result == Result::Copied ? relabel(value, *declared) : convert(value, *declared);
  if (!differs_by_ones(layer, declared->shape, value.shape())) return value;
  return value.reshape({declared->shape.begin(), declared->shape.end()});
}

}  // namespace

Terms lower(Kind kind, const SourceLayer& layer) {
  const Mapping& mapping = mapping_of(kind);
  layer.require_slots(mapping.inputs == kAsSettingsSay ? layer.inputs.size() : mapping.inputs,
                      mapping.outputs == kAsSettingsSay ? layer.outputs.size() : mapping.outputs);
  if (mapping.inputs != 0) {
    if (layer.inputs.empty()) invalid("it has no inputs");
    require_types(layer.x().info(), mapping.types, "its input");
  }
  for (const SourceLayer::Output& output : layer.outputs) {
    if (!output.declared || mapping.result == Result::Own) continue;
    require_same_type(*output.declared, layer.x(), "its output");
    require_types(*output.declared, mapping.types, "its output");
  }
  Terms results = mapping.lower(layer);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]) results[i] = as_declared(layer, i, results[i], mapping.result);
  }
  return results;
}

void require_types(const TensorInfo& info, unsigned types, std::string_view what) {
  if ((types_of(info) & types) != 0) return;
  constexpr std::array<const char*, 6> kNames{"float", "quantised", nullptr,
                                              "int32", "int64",     "bool"};
  std::string allowed;
  for (size_t bit = 0; bit < kNames.size(); ++bit) {
    if ((types >> bit & 1) == 0 || kNames[bit] == nullptr) continue;
    allowed += text("{}{}", allowed.empty() ? "" : " or ", kNames[bit]);
  }
  unsupported("{} must be {}, but is {}{}", what, allowed, to_string(info),
              types_of(info) == kUnscaled ? " with a scale of 0" : "");
}

void require_same_type(const TensorInfo& info, Term first, std::string_view what) {
  if (info.type == first.type()) return;
  unsupported("{} must have the type of its first input, {}, but is {}", what,
              to_string(first.type()), to_string(info));
}

const void* empty_table() {
  // A vtable of 4 bytes for a table of 4, and that table's distance from it.
  alignas(4) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return kBytes + 4;
}

void SourceLayer::require_slots(size_t input_count, size_t output_count) const {
  if (inputs.size() != input_count) {
    invalid("it needs {} inputs, but has {}", input_count, inputs.size());
  }
  if (outputs.size() != output_count) {
    invalid("it needs {} outputs, but has {}", output_count, outputs.size());
  }
}

void SourceLayer::require_shape(size_t output, const Shape& inferred) const {
  const std::optional<TensorInfo>& declared = outputs[output].declared;
  if (!declared || !has_own_shapes || compatible(declared->shape, inferred) ||
      differs_by_ones(*this, declared->shape, inferred)) {
    return;
  }
  invalid("the shape set on output {}, {}, isn't the inferred shape, {}", output,
          to_string(declared->shape), to_string(inferred));
}

Term SourceLayer::add(const Operator& op, const Terms& operands) const {
  const TensorInfo wanted = result();
  return operands.front().apply(op, {operands.begin() + 1, operands.end()}, &wanted);
}

Term SourceLayer::given_shape(size_t input) const {
  require_types(inputs[input].info(), kInt32, "its shape");
  const Term sizes = of_rank(inputs[input], 1, "its shape");
  const std::optional<TensorInfo>& declared = outputs[0].declared;
  if (sizes.constant() || !declared || !declared->shape.is_static() || !has_own_shapes)
    return sizes;
  if (!compatible(sizes.shape(), {declared->shape.rank()})) {
    invalid("it is given {} sizes, but its output is {}", sizes.size(0), to_string(*declared));
  }
  return emit.integers({declared->shape.begin(), declared->shape.end()});
}

Term SourceLayer::constant(const schema::Data* data) const {
  const Tensor elements = reader.elements(data);
  return emit.constant(elements,
                       formats::without_idle_scale(reader.info(data->info())).quantization);
}

Term SourceLayer::real_constant(const schema::Data* data) const {
  const Tensor elements = reader.elements(data);
  const TensorInfo info = reader.info(data->info());
  require_types(info, kNumbers, "each of its constants");
  return as_floats(emit.constant(elements, info.quantization));
}

void refuse_choice(int value) {
  unsupported("one of its settings is choice {}, which isn't implemented", value);
}

Term of_rank(Term x, int rank, std::string_view what) {
  if (x.shape().has_rank() && x.rank() != rank) {
    unsupported("{} must have {} dimensions, but is {}", what, rank, to_string(x.info()));
  }
  return x.with_rank(rank);
}

bool is_channels_first(schema::Layout layout) { return choose(layout, {false, true, false, true}); }

Term from_layout(Term x, schema::Layout layout) {
  return is_channels_first(layout) ? x.channels_last() : x;
}

Term to_layout(Term x, schema::Layout layout) {
  return is_channels_first(layout) ? x.channels_first() : x;
}

Term as_floats(Term x) { return real(x).cast(DataType::Float32); }

Term at_least_vector(Term x) { return x.shape() == Shape{} ? x.reshape({1}) : x; }

Term box_of(Term x, const Integers& starts, const Integers& sizes) {
  Integers ends = sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    ends[axis] += starts[axis];
    if (ends[axis] > x.fixed_size(axis)) {
      unsupported("it reads up to {} along axis {} of {}", ends[axis], axis, to_string(x.shape()));
    }
  }
  return x.apply(op::Slice{}, {x.list(starts), x.list(ends)});
}

Term copied(Term x) { return x.unsqueeze({0}).gather(x.emitter().scalar(DataType::Int32, 0)); }

}  // namespace dunnock::armnn_file
