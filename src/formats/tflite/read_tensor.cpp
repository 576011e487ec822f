// Describes a tensor, and finds a constant's bytes.

#include <algorithm>

#include "core/elements.hpp"
#include "core/types.hpp"
#include "formats/external.hpp"
#include "formats/tflite/source.hpp"
#include "formats/tflite/storage.hpp"

namespace dunnock::tflite {
namespace {

using schema::Type;

std::optional<DataType> data_type(Type type) {
  switch (type) {
    case Type::Complex64:
    case Type::Float32: return DataType::Float32;
    case Type::Float16: return DataType::Float16;
    case Type::BFloat16: return DataType::BFloat16;
    case Type::Complex128:
    case Type::Float64: return DataType::Float64;
    case Type::Int2:
    case Type::Int4:
    case Type::Int8: return DataType::Int8;
    case Type::UInt4:
    case Type::UInt8: return DataType::UInt8;
    case Type::Int16: return DataType::Int16;
    case Type::UInt16: return DataType::UInt16;
    case Type::Resource:
    case Type::Int32: return DataType::Int32;
    case Type::UInt32: return DataType::UInt32;
    case Type::Int64: return DataType::Int64;
    case Type::UInt64: return DataType::UInt64;
    case Type::Bool: return DataType::Bool;
    default: return std::nullopt;
  }
}

bool is_complex(Type type) { return type == Type::Complex64 || type == Type::Complex128; }

/// 0 unless several elements share a byte.
int packed_bits(Type type) {
  if (type == Type::Int2) return 2;
  return type == Type::Int4 || type == Type::UInt4 ? 4 : 0;
}

Shape shape_of(const flatbuffers::Vector<int32_t>* dimensions, Type type) {
  if (length_of(dimensions) > kMaxRank) {
    unsupported("its rank is {}, and the most is {}", dimensions->size(), kMaxRank);
  }
  Shape shape;
  for (const int64_t size : copy_of<int64_t>(dimensions)) {
    if (size < kDynamic) invalid("it has a dimension of {}", size);
    shape.push_back(size);
  }
  if (is_complex(type)) shape.push_back(2);
  return shape;
}

/// `most` is the size of the tensor, so that no more is read than could be used.
FileBytes read_external(const ModelFile& source, uint32_t id, int64_t most) {
  const auto found = source.external_buffers->find(id);
  if (found == source.external_buffers->end()) invalid("there is no external buffer {}", id);
  const schema::ExternalBuffer& buffer = *found->second;
  if (const auto packing = text_of(buffer.packing()); !packing.empty() && packing != "unpacked") {
    unsupported("its external data is packed as \"{}\"", packing);
  }
  const auto& file = entry_of(source.model.external_files(), buffer.file(), "external file");
  if (buffer.offset() > uint64_t{INT64_MAX}) invalid("no file has a byte {}", buffer.offset());
  return FileBytes(formats::external_path(source.model_path, text_of(file.name())),
                   static_cast<int64_t>(buffer.offset()),
                   static_cast<int64_t>(std::min<uint64_t>(buffer.size(), most)));
}

/// Calls `use` with the values of a list of any type, which may be null.
template <typename Use>
auto visit_list(schema::IndexList type, const void* list, const Use& use) {
  if (list != nullptr && type == schema::IndexList::UInt16List) {
    return use(static_cast<const schema::UInt16List*>(list)->values());
  }
  if (list != nullptr && type == schema::IndexList::UInt8List) {
    return use(static_cast<const schema::UInt8List*>(list)->values());
  }
  const bool is_int32 = list != nullptr && type == schema::IndexList::Int32List;
  return use(is_int32 ? static_cast<const schema::Int32List*>(list)->values() : nullptr);
}

Tensor load_stored(const ModelFile& source, const schema::Tensor& tensor) {
  const std::optional<DataType> type = data_type(tensor.type());
  if (!type) invalid("it must hold numbers");
  const Shape shape = shape_of(tensor.shape(), tensor.type());
  if (!shape.is_static()) invalid("a constant can't have the shape {}", to_string(shape));
  if (byte_count(*type, shape) > source.limits.tensor_bytes) {
    fail(ErrorKind::Limit, "{}{} is over the limit of {} bytes", to_string(*type), to_string(shape),
         source.limits.tensor_bytes);
  }
  Storage storage{*type, shape, packed_bits(tensor.type())};
  if (tensor.sparsity() != nullptr) storage.sparsity = read_sparsity(*tensor.sparsity());
  const auto decode_from = [&](const FileBytes& file, std::span<const std::byte> bytes) {
    return decode(storage, bytes, std::bind_front(&FileBytes::tensor, &file));
  };
  if (tensor.external_buffer() == 0) {
    return decode_from(source.file, buffer_bytes(source, tensor.buffer()));
  }
  const FileBytes file = read_external(source, tensor.external_buffer(), byte_count(*type, shape));
  return decode_from(file, file.bytes());
}

/// The sides of the blocks that share a scale.
Shape block_of(const schema::Quantization& quantization, const Shape& shape) {
  if (shape.rank() == 0) invalid("a scalar can't be quantised in blocks");
  const schema::Blockwise& details = *quantization.details_as_Blockwise();
  Shape block = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) block[axis] = 1;
  block[-1] = details.block_size();
  if (length_of(details.block_shape()) > 0) block = shape_of(details.block_shape(), Type::Int32);
  if (block.rank() != shape.rank() || *std::ranges::min_element(block) < 1) {
    invalid("blocks of {} don't suit the shape {}", to_string(block), to_string(shape));
  }
  return block;
}

/// Scales or zero points, one for each block of `grid`.
Tensor load_table(const ModelFile& source, const schema::Subgraph& subgraph, int index,
                  const Shape& grid) {
  const schema::Tensor& list = entry_of(subgraph.tensors(), index, "tensor");
  const int64_t count = shape_of(list.shape(), list.type()).element_count();
  if (count != grid.element_count() || list.sparsity() != nullptr) {
    invalid("{} blocks need as many dense scales and zero points, not {}", grid.element_count(),
            count);
  }
  return load_stored(source, list).reshaped(grid);
}

/// For the operators that have no packed form.
Tensor load_blockwise(const ModelFile& source, const schema::Subgraph& subgraph,
                      const schema::Tensor& tensor) {
  const schema::Blockwise& details = *tensor.quantization()->details_as_Blockwise();
  const Tensor stored = load_stored(source, tensor);
  const Shape& shape = stored.shape();
  const Shape block = block_of(*tensor.quantization(), shape);
  Shape grid = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) grid[axis] = divide_up(shape[axis], block[axis]);
  const auto table = [&](int index) {
    return read_reals(load_table(source, subgraph, index, grid));
  };
  const std::vector<double> scales = table(details.scales());
  const std::vector<double> zero_points =
      details.zero_points() < 0 ? std::vector<double>(scales.size()) : table(details.zero_points());
  Tensor reals = dequantize(stored);
  const std::span<float> values = reals.mutable_values<float>();
  for (int64_t start = 0; start < std::ssize(values); start += shape[-1]) {
    int64_t first = 0;
    for (int64_t axis = shape.rank() - 2, rest = start / shape[-1], stride = grid[-1]; axis >= 0;
         rest /= shape[axis], stride *= grid[axis], --axis) {
      first += rest % shape[axis] / block[axis] * stride;
    }
    for (int64_t i = 0; i < shape[-1]; ++i) {
      const int64_t at = first + i / block[-1];
      values[start + i] = static_cast<float>((values[start + i] - zero_points[at]) * scales[at]);
    }
  }
  return reals;
}

bool is_packable_matrix(const schema::Tensor& tensor, const Shape& shape) {
  return shape.rank() == 2 && shape[0] > 0 && shape[1] > 0 && tensor.sparsity() == nullptr &&
         (packed_bits(tensor.type()) != 0 || tensor.type() == Type::Int8);
}

/// Empty unless its blocks are runs of whole bytes along its rows.
std::function<ir::BlockedMatrix()> blockwise_loader(const ModelFile& source,
                                                    const schema::Subgraph& subgraph,
                                                    const schema::Tensor& tensor,
                                                    const Shape& shape) {
  const schema::Blockwise& details = *tensor.quantization()->details_as_Blockwise();
  if (!is_packable_matrix(tensor, shape)) return {};
  const Shape block = block_of(*tensor.quantization(), shape);
  if (block[0] != 1 || block[1] % 8 != 0) return {};
  return [=, &subgraph, &tensor, &details] {
    const Shape grid{shape[0], divide_up(shape[1], block[1])};
    const int bits = tensor.type() == Type::Int8 ? 8 : packed_bits(tensor.type());
    ir::BlockedMatrix matrix{load_stored(source, tensor),
                             load_table(source, subgraph, details.scales(), grid), std::nullopt,
                             bits, block[1]};
    if (!is_float(matrix.scales.type()) || matrix.scales.type() == DataType::Float64) {
      matrix.scales = dequantize(matrix.scales);
    }
    if (details.zero_points() >= 0) {
      matrix.zero_points = load_table(source, subgraph, details.zero_points(), grid);
    }
    return matrix;
  };
}

/// Empty unless it is a large matrix of under 8 bits, with a scale for each row or one for all. A
/// small one is widened, since only a FullyConnected rounds its inputs just as LiteRT does.
std::function<ir::BlockedMatrix()> channelwise_loader(const TensorEntry& entry,
                                                      const schema::Tensor& tensor) {
  constexpr int64_t kLargeMatrix = int64_t{1} << 16;
  const Shape shape = entry.default_shape;
  const Quantization& encoding = entry.info.quantization;
  const int bits = packed_bits(tensor.type());
  if (bits == 0 || !is_packable_matrix(tensor, shape) || shape.element_count() < kLargeMatrix ||
      encoding.empty() || (encoding.per_axis() && encoding.axis != 0)) {
    return {};
  }
  return [=, load = entry.load] {
    ir::BlockedMatrix matrix{load(), {}, std::nullopt, bits, shape[1]};
    const auto of_rows = [&](auto list) {
      list.resize(shape[0], +list.front());
      return Tensor::of({shape[0], 1}, list);
    };
    matrix.scales = of_rows(encoding.scales);
    matrix.zero_points = of_rows(encoding.zero_points);
    return matrix;
  };
}

void describe(const ModelFile& source, const schema::Subgraph& subgraph,
              const schema::Tensor& tensor, TensorEntry& entry) {
  entry.default_shape = shape_of(tensor.shape(), tensor.type());
  const std::optional<DataType> type = data_type(tensor.type());
  if (!type) {
    const std::string_view name = schema::EnumNameType(tensor.type());
    entry.info.shape = entry.default_shape;
    unsupported("its type is {}", name.empty() ? "unknown" : name);
  }
  if (is_complex(tensor.type())) entry.contents = Contents::Complex;
  if (tensor.type() == Type::Resource) entry.contents = Contents::Resource;

  const bool has_data = !buffer_bytes(source, tensor.buffer()).empty();
  const bool is_constant =
      has_data || tensor.external_buffer() != 0 || tensor.sparsity() != nullptr;
  if (is_constant && entry.is_variable) invalid("a variable can't have constant data");
  entry.info = {*type, entry.default_shape};
  if (!is_constant && length_of(tensor.shape_signature()) > 0) {
    entry.info.shape = shape_of(tensor.shape_signature(), tensor.type());
  }
  if (is_constant) entry.load = [source, &tensor] { return load_stored(source, tensor); };
  if (!is_constant && packed_bits(tensor.type()) != 0) {
    unsupported("only constants can be {}", schema::EnumNameType(tensor.type()));
  }

  const schema::Quantization* quantization = tensor.quantization();
  if (quantization == nullptr || entry.contents != Contents::Numbers) return;
  if (is_constant && quantization->details_as_Blockwise() != nullptr) {
    entry.info.type = DataType::Float32;
    entry.load = [source, &subgraph, &tensor] { return load_blockwise(source, subgraph, tensor); };
    entry.load_blocks = blockwise_loader(source, subgraph, tensor, entry.default_shape);
  } else if (quantization->details_type() != schema::Details::NONE) {
    unsupported("its form of quantisation isn't implemented");
  } else {
    entry.info.quantization =
        usable_quantization(*type, entry.default_shape, copy_of<float>(quantization->scales()),
                            copy_of<int64_t>(quantization->zero_points()), quantization->axis());
    if (is_constant) entry.load_blocks = channelwise_loader(entry, tensor);
  }
}

}  // namespace

Sparsity read_sparsity(const schema::Sparsity& table) {
  const auto copy = [](const auto* values) { return copy_of<int64_t>(values); };
  Sparsity sparsity{copy_of<int>(table.order()), copy_of<int>(table.blocked_axes())};
  for (size_t i = 0; i < length_of(table.levels()); ++i) {
    const schema::Level& level = *table.levels()->Get(i);
    sparsity.levels.push_back({numbered(level.compressed(), true, "sparse format"), level.size(),
                               visit_list(level.offsets_type(), level.offsets(), copy),
                               visit_list(level.indices_type(), level.indices(), copy)});
  }
  return sparsity;
}

size_t size_of_lists(const schema::Tensor& tensor) {
  const auto length = [](const auto* values) { return length_of(values); };
  size_t size = 0;
  if (const schema::Quantization* quantization = tensor.quantization()) {
    size += length(quantization->scales()) + length(quantization->zero_points());
  }
  if (const schema::Sparsity* sparsity = tensor.sparsity()) {
    size += length(sparsity->order()) + length(sparsity->blocked_axes());
    for (size_t i = 0; i < length(sparsity->levels()); ++i) {
      const schema::Level& level = *sparsity->levels()->Get(i);
      size += visit_list(level.offsets_type(), level.offsets(), length) +
              visit_list(level.indices_type(), level.indices(), length);
    }
  }
  return size;
}

TensorEntry read_tensor(const ModelFile& source, const schema::Subgraph& subgraph,
                        const schema::Tensor& tensor) {
  TensorEntry entry{.name = text_of(tensor.name()),
                    .info = {DataType::UInt8, Shape::unranked()},
                    .is_variable = tensor.is_variable()};
  try {
    describe(source, subgraph, tensor, entry);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    entry.refusal = text("tensor \"{}\": {}", entry.name, error.what());
  }
  return entry;
}

}  // namespace dunnock::tflite
