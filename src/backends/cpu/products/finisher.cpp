#include "backends/cpu/products/finisher.hpp"

#include <algorithm>

#include "ops/requantize.hpp"

namespace dunnock::cpu {
namespace {

// Steps take this many results at a time, so that all but the first find them in the nearest cache:
// 4,096 floats are half of 32 KiB, and an operand may take the other half.
constexpr int64_t kStepSpan = 4096;

template <typename T>
const T* data_or_null(const std::vector<T>& values) {
  return values.empty() ? nullptr : values.data();
}

int64_t element_size_of(Finish finish) {
  return finish == Finish::ToByte ? 1 : finish == Finish::ToShort || finish == Finish::Half ? 2 : 4;
}

void shift_columns(Results& results, int64_t columns) {
  const auto shift = [columns](auto*& array) {
    if (array != nullptr) array += columns;
  };
  const auto* bias = static_cast<const int32_t*>(results.bias);
  shift(bias);
  results.bias = bias;
  shift(results.half_bias);
  shift(results.scales);
  shift(results.real_bias);
  shift(results.column_terms);
}

}  // namespace

ActivationEncoding activation_encoding(const TensorInfo& info) {
  if (is_half_tensor(info)) return {StorageType::Short};
  if (!is_quantized(info)) return {};
  return {is_8_bit(info.type) ? StorageType::Byte : StorageType::Short,
          info.quantization.zero_points[0]};
}

ByteConverter::ByteConverter(const TensorInfo& from, ActivationEncoding to, Isa isa)
    : convert_(kernels<StagingKernels>(isa).convert[static_cast<int>(to.storage)]),
      flip_(from.type == DataType::Int8 ? 128 : 0),
      offset_(to.zero - from.quantization.zero_points[0] - flip_) {}

Finisher::Finisher(const ir::Graph& graph, Value product, const Columns& columns,
                   const Epilogue& epilogue, ActivationEncoding encoding, Isa isa)
    : epilogue_(epilogue),
      encoding_(encoding),
      results_{.finish = columns.scales.empty() ? Finish::Real : Finish::Rescaled,
               .bias = data_or_null(columns.bias),
               .scales = data_or_null(columns.scales),
               .low = epilogue.low,
               .high = epilogue.high,
               .column_terms = data_or_null(columns.terms),
               .real_bias = data_or_null(columns.real_bias)} {
  const TensorInfo& info = graph[product].info;
  const TensorInfo& last = graph[epilogue.output].info;
  if (is_half_tensor(last)) {
    results_.finish = Finish::Half;
    results_.half_bias = columns.half_bias.data();
  }
  if (!is_quantized(info)) return;
  if (has_steps() && encoding != activation_encoding(last))
    by_way_of_bytes_.emplace(last, encoding, isa);
  const ActivationEncoding first = has_steps() ? activation_encoding(info) : encoding;
  const IntegerRange range = ops::clamp_range(info, epilogue.low, epilogue.high);
  results_.finish = first.storage == StorageType::Byte    ? Finish::ToByte
                    : first.storage == StorageType::Short ? Finish::ToShort
                                                          : Finish::ToFloat;
  results_.low = static_cast<float>(range.low - info.quantization.zero_points[0]);
  results_.high = static_cast<float>(range.high - info.quantization.zero_points[0]);
  results_.zero_point = first.zero;
}

OutputRegion Finisher::region(const Arguments& arguments, int64_t channels, int64_t first_pixel,
                              int64_t pixels, int64_t first_column, int64_t columns) const {
  const int64_t offset = (first_pixel * channels + first_column) * element_size();
  return {arguments.output<std::byte>(0) + offset,
          epilogue_.operand == Value::None ? nullptr : arguments.input<std::byte>(1) + offset,
          channels,
          pixels,
          first_column,
          columns};
}

OutputRegion Finisher::region(const Tile& tile) const {
  const int64_t offset =
      (tile.first_pixel * tile.output_stride + tile.first_column) * element_size();
  return {tile.output + offset,
          epilogue_.operand == Value::None ? nullptr
                                           : static_cast<const std::byte*>(tile.inputs[1]) + offset,
          tile.output_stride,
          tile.pixels,
          tile.first_column,
          tile.columns};
}

Results Finisher::results_for(const OutputRegion& region, std::byte* scratch) const {
  Results results = results_;
  shift_columns(results, region.first_column);
  results.data = by_way_of_bytes_ ? scratch : region.data;
  results.stride = by_way_of_bytes_ ? region.columns : region.stride;
  if (!epilogue_.adds_residual) return results;
  if (results.finish == Finish::Half) {
    results.half_residual = reinterpret_cast<const uint16_t*>(region.operand);
  } else {
    results.residual = reinterpret_cast<const float*>(region.operand);
  }
  return results;
}

void Finisher::apply_steps(const OutputRegion& region, const Results& results) const {
  const int64_t size = element_size_of(results.finish);
  const int64_t channels = epilogue_.row_channels;
  const bool contiguous =
      results.stride == region.columns && (channels == 0 || channels == region.columns);
  const int64_t span = channels == 0 ? kStepSpan : channels * epilogue_.row_pixels;
  const int64_t length = contiguous ? region.pixels * region.columns : region.columns;
  auto* data = static_cast<std::byte*>(results.data);
  for (int64_t row = 0; row < (contiguous ? 1 : region.pixels); ++row) {
    for (int64_t first = 0; first < length; first += span) {
      const int64_t count = std::min(span, length - first);
      const int64_t offset = (row * results.stride + first) * size;
      std::byte* values = data + offset;
      for (const Epilogue::Operation& step : epilogue_.steps) {
        const std::byte* other = step.operand == Epilogue::OperandSide::None ? values
                                 : step.row.empty() ? region.operand + offset
                                                    : step.row.data() + region.first_column;
        const bool is_left = step.operand == Epilogue::OperandSide::Left;
        step.function(is_left ? other : values, is_left ? values : other, values, count);
      }
    }
  }
  if (by_way_of_bytes_) {
    (*by_way_of_bytes_)(data, region.columns, region.data, region.stride, region.pixels,
                        region.columns);
  }
}

Results shifted(Results results, int64_t columns) {
  shift_columns(results, columns);
  results.data = static_cast<std::byte*>(results.data) + columns * element_size_of(results.finish);
  if (results.residual != nullptr) results.residual += columns;
  if (results.half_residual != nullptr) results.half_residual += columns;
  return results;
}

}  // namespace dunnock::cpu
