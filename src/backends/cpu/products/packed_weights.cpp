#include "backends/cpu/products/packed_weights.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "backends/cpu/parallel.hpp"
#include "core/errors.hpp"
#include "core/halves.hpp"
#include "core/types.hpp"
#include "ops/packed.hpp"

namespace dunnock::cpu {
namespace {

using namespace ops::packed_input;

/// The parts of the packed form. The second is one float.
enum NarrowPiece : size_t { kNarrowPanels, kCommonZero };

/// Scales, zero points or weights, as the model stores them.
class NumberTable {
 public:
  explicit NumberTable(const Tensor& tensor)
      : type_(tensor.type()),
        data_(tensor.bytes().data()),
        count_(tensor.shape().element_count()) {}

  float operator[](int64_t index) const {
    switch (type_) {
      case DataType::UInt8: return stored<uint8_t>(index);
      case DataType::Float16: return from_float16(stored<uint16_t>(index));
      case DataType::BFloat16: return from_bfloat16(stored<uint16_t>(index));
      default: return stored<float>(index);
    }
  }

  [[nodiscard]] bool is_uniform() const {
    const size_t size = size_of(type_);
    return std::memcmp(data_, data_ + size, (count_ - 1) * size) == 0;
  }

  /// Exporters often widen numbers that had 16 bits.
  [[nodiscard]] FloatFormat narrowest_exact_format() const {
    if (type_ == DataType::Float16) return FloatFormat::Float16;
    if (type_ != DataType::Float32) return FloatFormat::BFloat16;
    const std::span numbers(reinterpret_cast<const float*>(data_), count_);
    const auto is_bfloat16 = [](float x) { return std::bit_cast<uint32_t>(x) % 0x10000 == 0; };
    const auto is_float16 = [](float x) { return from_float16(to_float16(x)) == x; };
    if (std::ranges::all_of(numbers, is_bfloat16)) return FloatFormat::BFloat16;
    return std::ranges::all_of(numbers, is_float16) ? FloatFormat::Float16 : FloatFormat::Float32;
  }

  /// Writes `count` numbers that are `stride` apart as a panel's row, in a format that holds them.
  void write_row(int64_t first, int64_t stride, int64_t count, FloatFormat format,
                 std::byte* to) const {
    const auto write = [&](const auto& number_at) {
      std::array<decltype(number_at(0)), kPackedColumns> row{};
      for (int64_t i = 0; i < count; ++i) row[i] = number_at(first + i * stride);
      std::memcpy(to, row.data(), sizeof row);
    };
    if (format == FloatFormat::Float32) {
      write([&](int64_t i) { return stored<float>(i); });
    } else if (size_of(type_) == 2) {
      write([&](int64_t i) { return stored<uint16_t>(i); });
    } else if (format == FloatFormat::Float16) {
      write([&](int64_t i) { return to_float16(stored<float>(i)); });
    } else {
      write([&](int64_t i) -> uint16_t { return std::bit_cast<uint32_t>((*this)[i]) >> 16; });
    }
  }

 private:
  template <typename T>
  [[nodiscard]] T stored(int64_t index) const {
    return reinterpret_cast<const T*>(data_)[index];
  }

  DataType type_;
  const std::byte* data_;
  int64_t count_;
};

/// Swaps the bits of `mask` with those that are `distance` above them.
uint32_t swap_bits(uint32_t word, uint32_t mask, int distance) {
  const uint32_t difference = (word ^ word >> distance) & mask;
  return word ^ difference ^ difference << distance;
}

/// Writes a line from the next codes of `count` columns, which are `stride` bytes apart.
void write_line(const std::byte* from, int64_t stride, int64_t count, int bits, std::byte* to) {
  std::array<uint32_t, kPackedColumns> words{};
  if (bits == 2) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(&words[i], from + i * stride, 2);
    for (uint32_t& word : words) {
      word = swap_bits(swap_bits(swap_bits(word, 0xFF00, 8), 0x00F000F0, 4), 0x0C0C0C0C, 2);
    }
  } else {
    for (int64_t i = 0; i < count; ++i) std::memcpy(&words[i], from + i * stride, 4);
  }
  if (bits < 8) {
    for (uint32_t& word : words) word = swap_bits(swap_bits(word, 0xFF00, 8), 0x00F000F0, 4);
  }
  std::memcpy(to, words.data(), sizeof words);
}

class NarrowPacker {
 public:
  NarrowPacker(const ir::Graph& graph, const ir::Node& node)
      : op_(*node.as<op::PackedFullyConnected>()),
        sizes_(ops::sizes_of(op_, graph.operands(node))),
        weights_(*graph.constant(node.inputs[kWeights])),
        scales_(graph.constant(node.input(kScales))),
        zeros_(graph.constant(node.input(kZeroPoints))) {}

  [[nodiscard]] const ops::PackedSizes& sizes() const { return sizes_; }

  /// All but the data and the depth, for formats that are chosen or come from a file.
  [[nodiscard]] PackedPanels layout(FloatFormat format, FloatFormat zero_format, float zero) const {
    PackedPanels layout{.format = format, .zero_format = zero_format, .zero = zero};
    if (scales_ == nullptr) {
      layout.panel_bytes = checked_multiply(sizes_.inputs, row_bytes(format));
      return layout;
    }
    layout.bits = std::max(op_.bits, 4);
    layout.block_depth = sizes_.block;
    layout.block_bytes = row_bytes(format) + row_bytes(zero_format) +
                         sizes_.block * layout.bits / 8 * kPackedColumns;
    layout.panel_bytes = checked_multiply(sizes_.blocks, layout.block_bytes);
    return layout;
  }

  [[nodiscard]] PackedPanels best_layout() const {
    const FloatFormat format =
        NumberTable(scales_ != nullptr ? *scales_ : weights_).narrowest_exact_format();
    if (scales_ == nullptr) return layout(format, FloatFormat::Absent, 0);
    if (zeros_ == nullptr) {
      return layout(format, FloatFormat::Absent, static_cast<float>(1 << (op_.bits - 1)));
    }
    const NumberTable zeros(*zeros_);
    return layout(format, zeros.is_uniform() ? FloatFormat::Absent : zeros.narrowest_exact_format(),
                  zeros[0]);
  }

  /// Writes the panel of `count` columns, from the weights' row `first` on.
  void pack(const PackedPanels& layout, int64_t first, int64_t count, std::byte* to) const {
    if (scales_ == nullptr) {
      const NumberTable table(weights_);
      for (int64_t k = 0; k < sizes_.inputs; ++k, to += row_bytes(layout.format)) {
        table.write_row(first * sizes_.inputs + k, sizes_.inputs, count, layout.format, to);
      }
      return;
    }
    const NumberTable scales(*scales_);
    const NumberTable zeros(zeros_ != nullptr ? *zeros_ : *scales_);
    const int64_t blocks = sizes_.blocks;
    const int64_t block_bytes = weights_.shape()[2];
    const std::byte* codes = weights_.bytes().data() + first * blocks * block_bytes;
    for (int64_t block = 0; block < blocks; ++block, codes += block_bytes) {
      scales.write_row(first * blocks + block, blocks, count, layout.format, to);
      to += row_bytes(layout.format);
      if (layout.zero_format != FloatFormat::Absent) {
        zeros.write_row(first * blocks + block, blocks, count, layout.zero_format, to);
        to += row_bytes(layout.zero_format);
      }
      for (int64_t done = 0; done < block_bytes; done += op_.bits == 2 ? 2 : 4, to += kLineBytes) {
        write_line(codes + done, blocks * block_bytes, count, op_.bits, to);
      }
    }
  }

 private:
  const op::PackedFullyConnected& op_;
  ops::PackedSizes sizes_;
  const Tensor& weights_;
  const Tensor* scales_;
  const Tensor* zeros_;
};

constexpr int64_t kFloatFormats = static_cast<int64_t>(FloatFormat::Float32) + 1;

PackedPanels stored_layout(const NarrowPacker& packer, const PackedWeights& packed) {
  if (packed.form < kFloatFormats || packed.form >= kFloatFormats * kFloatFormats) {
    invalid("packed weights have the unknown form {}", packed.form);
  }
  return packer.layout(static_cast<FloatFormat>(packed.form / kFloatFormats),
                       static_cast<FloatFormat>(packed.form % kFloatFormats),
                       *packed.part(kCommonZero, sizeof(float)).as<float>());
}

}  // namespace

std::optional<std::string> narrow_refusal(const ir::Graph& graph, const ir::Node& node) {
  for (const size_t input : {kWeights, kScales, kZeroPoints, kBias}) {
    if (node.input(input) != Value::None && graph.constant(node.inputs[input]) == nullptr) {
      return "its weights, scales, zero points and bias must be constants";
    }
  }
  if (graph[node.inputs[kWeights]].info.shape.element_count() == 0) return "its weights are empty";
  return std::nullopt;
}

std::shared_ptr<const NarrowWeights> pack_narrow(const ir::Graph& graph, const ir::Node& node,
                                                 Team& team, const PackedWeights* packed) {
  const NarrowPacker packer(graph, node);
  const int64_t experts = node.as<op::PackedFullyConnected>()->experts;
  auto weights = std::make_shared<NarrowWeights>();
  weights->outputs = packer.sizes().outputs;
  if (const Tensor* bias = graph.constant(node.input(kBias))) {
    weights->columns.bias.resize(experts * weights->outputs + Columns::kSlack);
    copy_bytes(weights->columns.bias.data(), bias->bytes().data(), bias->bytes().size());
  }
  PackedPanels& layout = weights->layout;
  layout = packed != nullptr ? stored_layout(packer, *packed) : packer.best_layout();
  const int64_t each = weights->expert_panels();
  const int64_t bytes = checked_multiply(experts * each, layout.panel_bytes);
  weights->panels = packed != nullptr ? packed->part(kNarrowPanels, bytes) : Buffer(bytes);
  layout.data = weights->panels.data();
  if (packed != nullptr) return weights;

  // Packing is taken to write 2 bytes a cycle, which is an estimate.
  const Split split(experts * each, static_cast<double>(layout.panel_bytes) / 2, team.threads());
  split.run(team, [&](int64_t first, int64_t end, int) {
    for (int64_t panel = first; panel < end; ++panel) {
      const int64_t column = panel % each * kPackedColumns;
      packer.pack(layout, panel / each * weights->outputs + column,
                  std::min(kPackedColumns, weights->outputs - column),
                  weights->panels.data() + panel * layout.panel_bytes);
    }
  });
  return weights;
}

ProductOperands widened_operands(const ir::Graph& graph, const ir::Node& node) {
  const Tensor& halves = *graph.constant(node.inputs[kWeights]);
  ProductOperands operands;
  operands.input = graph[node.inputs[kX]].info;
  operands.output = graph[node.outputs[0]].info;
  operands.weights = uninitialized_tensor(DataType::Float32, halves.shape());
  const std::span<float> floats = operands.weights.mutable_values<float>();
  widen_float16({reinterpret_cast<const uint16_t*>(halves.bytes().data()), floats.size()},
                floats.data());
  if (const Tensor* bias = graph.constant(node.input(kBias))) operands.bias = *bias;
  return operands;
}

PackedWeights packed_form(const NarrowWeights& weights) {
  const PackedPanels& layout = weights.layout;
  PackedWeights packed{static_cast<int64_t>(layout.format) * kFloatFormats +
                       static_cast<int64_t>(layout.zero_format)};
  packed.parts.push_back(shared(weights.panels));
  packed.parts.push_back(buffer_of(std::vector{layout.zero}));
  return packed;
}

}  // namespace dunnock::cpu
