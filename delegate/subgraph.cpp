#include "subgraph.hpp"

#include <algorithm>
#include <limits>
#include <new>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"
#include "formats/tflite/storage.hpp"
#include "parameters.hpp"

namespace dunnock::delegate {
namespace {

using litert::elements;
using litert::Type;
using tflite::kAbsent;
using tflite::NodeEntry;
using tflite::TensorEntry;

struct Format {
  Type stored;
  DataType type;
  int packed_bits = 0;
};

constexpr Format kFormats[] = {
    {Type::Float32, DataType::Float32},    {Type::Int8, DataType::Int8},
    {Type::UInt8, DataType::UInt8},        {Type::Int16, DataType::Int16},
    {Type::UInt16, DataType::UInt16},      {Type::Int32, DataType::Int32},
    {Type::UInt32, DataType::UInt32},      {Type::Int64, DataType::Int64},
    {Type::UInt64, DataType::UInt64},      {Type::Bool, DataType::Bool},
    {Type::Float16, DataType::Float16},    {Type::BFloat16, DataType::BFloat16},
    {Type::Float64, DataType::Float64},    {Type::Complex64, DataType::Float32},
    {Type::Complex128, DataType::Float64}, {Type::Int4, DataType::Int8, 4},
    {Type::UInt4, DataType::UInt8, 4},     {Type::Int2, DataType::Int8, 2},
};

const Format& format_of(const litert::Tensor& tensor) {
  const Format* found = std::ranges::find(kFormats, tensor.type, &Format::stored);
  if (found == std::end(kFormats)) unsupported("it doesn't hold numbers of a known type");
  return *found;
}

bool is_complex(const litert::Tensor& tensor) {
  return tensor.type == Type::Complex64 || tensor.type == Type::Complex128;
}

std::string_view name_of(const litert::Tensor& tensor) {
  return tensor.name == nullptr ? "" : tensor.name;
}

Shape listed_shape(const litert::Tensor& tensor, const litert::Integers* sizes) {
  Shape shape;
  for (const int size : elements(sizes)) shape.push_back(size);
  if (is_complex(tensor)) shape.push_back(2);
  return shape;
}

template <typename To, typename From>
std::vector<To> copy_of(const litert::Array<From>* array) {
  return {elements(array).begin(), elements(array).end()};
}

/// Tensors lie in an array, so a release whose struct is another size shows in their small fields.
/// That has to be seen before any of their pointers is followed.
void require_known_layout(std::span<const litert::Tensor> tensors) {
  const auto is_small = [](auto field) { return static_cast<unsigned>(field) < 64; };
  for (const litert::Tensor& tensor : tensors) {
    if (!is_small(tensor.type) || !is_small(tensor.allocation) ||
        !is_small(tensor.quantization_kind) || tensor.is_stale > 1 || tensor.is_variable > 1 ||
        (tensor.delegate == nullptr && tensor.buffer_handle != litert::kNoBufferHandle)) {
      fail(ErrorKind::Backend, "this release of LiteRT lays out its tensors in an unknown way");
    }
  }
}

/// A model's bytes outlive its interpreter, so constants stay where they are.
Tensor share(DataType type, const Shape& shape, std::span<const std::byte> bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % size_of(type) == 0) {
    return {mutable_view_of(type, shape, const_cast<std::byte*>(bytes.data())), nullptr};
  }
  Tensor copy = uninitialized_tensor(type, shape);
  copy_bytes(copy.mutable_bytes().data(), bytes.data(), bytes.size());
  return copy;
}

tflite::Sparsity sparsity_of(const litert::Sparsity& from) {
  tflite::Sparsity sparsity{copy_of<int>(from.order), copy_of<int>(from.blocked_axes)};
  for (const litert::SparseLevel& level : std::span(from.levels, from.level_count)) {
    sparsity.levels.push_back({level.compressed != 0, level.size});
    if (level.compressed == 0) continue;
    sparsity.levels.back().offsets = copy_of<int64_t>(level.segments);
    sparsity.levels.back().indices = copy_of<int64_t>(level.indices);
  }
  return sparsity;
}

std::function<Tensor()> loader_of(const litert::Tensor& tensor) {
  if (tensor.data == nullptr) unsupported("its data isn't in the model");
  const Format& format = format_of(tensor);
  auto storage = std::make_shared<tflite::Storage>(
      tflite::Storage{format.type, listed_shape(tensor, tensor.shape), format.packed_bits});
  if (tensor.sparsity != nullptr) storage->sparsity = sparsity_of(*tensor.sparsity);
  const std::span bytes(static_cast<const std::byte*>(tensor.data), tensor.bytes);
  return [storage, bytes] { return tflite::decode(*storage, bytes, share); };
}

Quantization quantization_of(const litert::Tensor& tensor, const TensorEntry& entry) {
  if (tensor.quantization_kind == litert::QuantizationKind::None) return {};
  if (tensor.quantization_kind != litert::QuantizationKind::Affine) {
    unsupported("it is quantised in blocks, or along several axes");
  }
  const auto& affine = *static_cast<const litert::AffineQuantization*>(tensor.quantization);
  return tflite::usable_quantization(entry.info.type, entry.default_shape,
                                     copy_of<float>(affine.scales),
                                     copy_of<int64_t>(affine.zero_points), affine.axis);
}

TensorEntry describe_tensor(const litert::Tensor& tensor) {
  TensorEntry entry{.name = name_of(tensor),
                    .info = {DataType::UInt8, Shape::unranked()},
                    .is_variable = tensor.is_variable != 0};
  try {
    entry.info.shape = entry.default_shape = listed_shape(tensor, tensor.shape);
    entry.info.type = format_of(tensor).type;
    if (is_complex(tensor)) entry.contents = tflite::Contents::Complex;
    entry.info.quantization = quantization_of(tensor, entry);
    if (tensor.allocation == litert::Allocation::Constant) {
      entry.load = loader_of(tensor);
    } else if (format_of(tensor).packed_bits != 0) {
      unsupported("only constants can have elements of less than a byte");
    } else if (!elements(tensor.shape_signature).empty()) {
      entry.info.shape = either(entry.info.shape, listed_shape(tensor, tensor.shape_signature));
    }
  } catch (const Error& error) {
    entry.refusal = text("tensor \"{}\": {}", entry.name, error.what());
  }
  return entry;
}

NodeEntry describe_node(const litert::Node& node, const litert::Registration& registration,
                        size_t tensor_count) {
  NodeEntry entry{.name = tflite::builtin_name(registration.code),
                  .is_custom = registration.code == litert::kCustomOperator,
                  .version = registration.version,
                  .inputs = copy_of<int>(node.inputs),
                  .outputs = copy_of<int>(node.outputs),
                  .intermediates = copy_of<int>(node.intermediates)};
  try {
    if (std::erase(entry.outputs, kAbsent) != 0) unsupported("it leaves an output out");
    // LiteRT has checked the inputs and the outputs, but not these.
    for (const int index : entry.intermediates) {
      if (index != kAbsent && static_cast<size_t>(index) >= tensor_count) {
        invalid("it has tensor {} as an intermediate, but there are {}", index, tensor_count);
      }
    }
    if (entry.is_custom && registration.custom_name != nullptr) {
      entry.name = registration.custom_name;
      entry.custom_options = {static_cast<const std::byte*>(node.custom_options),
                              static_cast<size_t>(node.custom_options_size)};
      if (entry.name == "odml.update_kv_cache") {
        unsupported("LiteRT holds the cache, and shares it among signatures");
      }
    } else {
      entry.attributes = read_parameters(entry.name, registration.version, node.parameters);
    }
  } catch (const Error& error) {
    entry.refusal = error.what();
  }
  return entry;
}

/// LiteRT orders the parts of a split subgraph by the flow of computed tensors alone. So a variable
/// tensor can be kept right only if it is the state of a single node.
void refuse_shared_state(tflite::SubgraphView& view) {
  std::vector<int> uses(view.tensors.size());
  for (const NodeEntry& node : view.nodes) {
    for (const int index : node.inputs) {
      if (index != kAbsent) ++uses[index];
    }
    for (const int index : node.outputs) uses[index] += 2;
  }
  for (size_t index = 0; index < uses.size(); ++index) {
    TensorEntry& tensor = view.tensors[index];
    if (tensor.is_variable && uses[index] > 1) {
      tensor.refusal = text("variable \"{}\" isn't the state of just one node", tensor.name);
      tensor.is_variable = false;  // No taken node touches it, so it needs no state here.
    }
  }
}

std::vector<int> find_inputs(const tflite::SubgraphView& view) {
  std::vector<bool> is_known(view.tensors.size());
  std::vector<int> inputs;
  for (const NodeEntry& node : view.nodes) {
    for (const int index : node.inputs) {
      if (index == kAbsent || is_known[index]) continue;
      is_known[index] = true;
      if (!view.tensors[index].load && !view.tensors[index].is_variable) inputs.push_back(index);
    }
    for (const int index : node.outputs) is_known[index] = true;
  }
  return inputs;
}

/// LiteRT tells a delegate the outputs of subsets, but not those of the subgraph.
std::vector<int> find_outputs(litert::Context& context, std::span<const int> all_nodes) {
  litert::Subset* subsets = nullptr;
  int count = 0;
  require_success(
      context.preview_subsets(&context, make_integers(all_nodes).get(), &subsets, &count),
      "partition the graph");
  std::vector<int> outputs;
  for (const litert::Subset& subset : std::span(subsets, count)) {
    for (const int index : elements(subset.outputs)) outputs.push_back(index);
  }
  return outputs;
}

}  // namespace

Subgraph describe_subgraph(litert::Context& context) {
  const std::span<const litert::Tensor> tensors(context.tensors, context.tensor_count);
  require_known_layout(tensors);
  Subgraph subgraph{.node_indices = planned_nodes(context)};
  tflite::SubgraphView& view = subgraph.view;
  for (const litert::Tensor& tensor : tensors) view.tensors.push_back(describe_tensor(tensor));
  for (const int index : subgraph.node_indices) {
    const auto [node, registration] = node_at(context, index);
    view.nodes.push_back(describe_node(*node, *registration, tensors.size()));
  }
  refuse_shared_state(view);
  view.inputs = find_inputs(view);
  view.outputs = find_outputs(context, subgraph.node_indices);
  return subgraph;
}

std::vector<int> planned_nodes(litert::Context& context) {
  litert::Integers* plan = nullptr;
  require_success(context.get_plan(&context, &plan), "list the nodes");
  return copy_of<int>(plan);
}

std::pair<litert::Node*, const litert::Registration*> node_at(litert::Context& context, int index) {
  litert::Node* node = nullptr;
  litert::Registration* registration = nullptr;
  require_success(context.get_node(&context, index, &node, &registration), "find a node");
  return {node, registration};
}

OwnedIntegers make_integers(std::span<const int> values) {
  OwnedIntegers array(
      static_cast<litert::Integers*>(std::malloc(sizeof(litert::Integers) + values.size_bytes())));
  if (array == nullptr) throw std::bad_alloc();
  array->size = static_cast<int>(values.size());
  copy_bytes(array.get() + 1, values.data(), values.size_bytes());
  return array;
}

void require_success(litert::Status status, std::string_view action) {
  if (status != litert::Status::Ok) fail(ErrorKind::Backend, "LiteRT failed to {}", action);
}

Shape shape_of(const litert::Tensor& tensor) { return listed_shape(tensor, tensor.shape); }

void resize(litert::Context& context, litert::Tensor& tensor, const Shape& shape) {
  if (std::ranges::any_of(shape,
                          [](int64_t size) { return size > std::numeric_limits<int>::max(); })) {
    fail(ErrorKind::Limit, "tensor \"{}\" would be {}, which LiteRT can't hold", name_of(tensor),
         to_string(shape));
  }
  std::vector<int> sizes(shape.begin(), shape.end());
  if (is_complex(tensor) && !sizes.empty()) sizes.pop_back();
  require_success(context.resize(&context, &tensor, make_integers(sizes).release()),
                  "resize a tensor");
}

MutableTensorView memory_of(const litert::Tensor& tensor) {
  const DataType type = format_of(tensor).type;
  const Shape shape = shape_of(tensor);
  const size_t found = tensor.data == nullptr ? 0 : tensor.bytes;
  if (!shape.is_static() || static_cast<size_t>(byte_count(type, shape)) > found) {
    fail(ErrorKind::InvalidInput, "tensor \"{}\" is {}{}, but has {} bytes of memory",
         name_of(tensor), to_string(type), to_string(shape), found);
  }
  return mutable_view_of(type, shape, tensor.data);
}

}  // namespace dunnock::delegate
