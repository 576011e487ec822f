// With a and w as the bytes that a kernel reads, and za and zw their zero points,
//   sum((a - za) * (w - zw)) = sum(a * w) - za * sum(w) - sum(a - za) * zw.
// A kernel for 16 bits is given the differences instead.

#include "backends/cpu/products/byte_product.hpp"

#include <algorithm>

#include "backends/cpu/families.hpp"
#include "backends/cpu/matrix_choice.hpp"
#include "ops/requantize.hpp"

namespace dunnock::cpu {
namespace {

PanelLayout byte_product_layout(int64_t depth, int64_t columns, Isa isa) {
  // Pairs of bytes could saturate, and there is no time to look for those that would.
  const MatrixKernel& kernel = fastest_matrix_kernel(isa, [](const MatrixKernel& each) {
    return each.weights == WeightFormat::Int16 ||
           (each.weights == WeightFormat::Int8 && !each.adds_pairs);
  });
  // AMX's steps must divide the depth, and cost the same up to 64 bytes.
  constexpr int64_t kTileBytes = 64;
  const bool fills_tiles = kernel.needs.has({Feature::Amx}) && depth > kTileBytes;
  return {kernel, columns, 1, fills_tiles ? round_up(depth, kTileBytes) : depth};
}

/// What is added to a stored byte to give it the signedness that a kernel wants.
int32_t sign_offset(const TensorInfo& info, bool wants_unsigned) {
  return 128 * (int{wants_unsigned} - int{info.type == DataType::UInt8});
}

ActivationEncoding operand_encoding(const TensorInfo& info, const MatrixKernel& kernel,
                                    bool wants_unsigned) {
  if (kernel.weights == WeightFormat::Int16) return {StorageType::Short};
  return {StorageType::Byte, info.quantization.zero_points[0] + sign_offset(info, wants_unsigned)};
}

}  // namespace

ByteProduct::ByteProduct(const TensorInfo& left, const TensorInfo& right, const TensorInfo& result,
                         int64_t depth, int64_t columns, Isa isa)
    : right_(right),
      left_(stored_of(left)),
      depth_(depth),
      layout_(byte_product_layout(depth, columns, isa)),
      left_encoding_(operand_encoding(left, *layout_.kernel,
                                      layout_.kernel->activations == ActivationFormat::UInt8)),
      convert_left_(left, left_encoding_, isa),
      convert_right_(right, operand_encoding(right, *layout_.kernel, false), isa),
      copies_(&kernels<CopyKernels>(isa)),
      sums_(&kernels<ByteRowKernels>(isa)) {
  columns_->scales =
      ops::product_scales(left.quantization, right.quantization, result.quantization, columns);
  columns_->scales.resize(columns + Columns::kSlack);
  const std::vector<int32_t>& zero_points = right.quantization.zero_points;
  const int32_t offset = sign_offset(right, false);
  if (left_encoding_.storage == StorageType::Short ||
      std::ranges::count(zero_points, -offset) == std::ssize(zero_points)) {
    return;
  }
  columns_->terms.resize(columns + Columns::kSlack);
  for (int64_t column = 0; column < columns; ++column) {
    columns_->terms[column] = zero_points[zero_points.size() > 1 ? column : 0] + offset;
  }
}

void ByteProduct::reserve(ScratchLayout& scratch, int64_t rows, int64_t columns) {
  const int64_t width = layout_.panel_columns();
  panels_ = scratch.add(checked_multiply(divide_up(columns, width), layout_.panel_bytes()));
  pairs_fit_ = scratch.add(1);
  bias_ = scratch.add(4 * (columns + Columns::kSlack));
  // A panel on its way to being packed, and later the rows of the left.
  staged_ = scratch.add(checked_multiply(std::max(rows, width), 4 * layout_.words));
  row_terms_ = scratch.add(4 * rows);
}

void ByteProduct::pack(const std::byte* right, MatrixStrides strides, int64_t first, int64_t count,
                       std::byte* scratch) const {
  const int64_t width = layout_.panel_columns();
  const Interleaving order = layout_.kernel->interleaving;
  const bool is_plain = order.group == order.step && (left_encoding_.storage == StorageType::Byte ||
                                                      !right_.quantization.per_axis());
  std::byte* panel = scratch + panels_;
  for (int64_t column = first; column < first + count && depth_ > 0;
       column += width, panel += layout_.panel_bytes()) {
    const std::byte* from = right + column * strides.column;
    const int64_t columns = std::min(width, first + count - column);
    if (!is_plain) {
      layout_.pack(
          {right, right_.type, strides.column, strides.row, right_.quantization.zero_points},
          column / width, panel);
    } else if (strides.row == 1) {
      pack_columns(from, strides.column, columns, scratch + staged_, panel);
    } else {
      pack_rows(from, strides.row, columns, scratch + staged_, panel);
    }
  }
  scratch[pairs_fit_] =
      std::byte{layout_.pairs_fit(scratch + panels_, panel - (scratch + panels_))};
  if (left_encoding_.zero != 0) write_bias(count, scratch);
}

/// Each column is contiguous, so its steps are transposed as wholes.
void ByteProduct::pack_columns(const std::byte* from, int64_t stride, int64_t count,
                               std::byte* staged, std::byte* panel) const {
  const int64_t size = width_of(left_encoding_.storage);
  const int64_t bytes = 4 * layout_.words;
  const int64_t width = layout_.panel_columns();
  const int64_t step = layout_.kernel->interleaving.step * size;
  if (bytes > depth_ * size) std::fill_n(staged, count * bytes, std::byte{0});
  convert_right_(from, stride, staged, bytes / size, count, depth_);
  copy_matrix(*copies_, staged, {1, bytes / step}, panel, {width, 1}, bytes / step, width, step);
}

/// Each row is contiguous, so a step's rows are interleaved.
void ByteProduct::pack_rows(const std::byte* from, int64_t stride, int64_t count, std::byte* staged,
                            std::byte* panel) const {
  const bool is_short = left_encoding_.storage == StorageType::Short;
  const int64_t padded = 4 * layout_.words / width_of(left_encoding_.storage);
  const int64_t width = layout_.panel_columns();
  const int64_t step = layout_.kernel->interleaving.step;
  const int64_t whole = depth_ / step * step;
  const CopyBlock steps{
      {whole / step, step * stride, step * width}, {count, 1, step}, {step, stride, 1}};
  copies_->choose(steps)(steps, from, staged);
  const int32_t zero = is_short ? right_.quantization.zero_points[0] : -sign_offset(right_, false);
  std::fill(staged + whole * width, staged + padded * width, static_cast<std::byte>(zero));
  copy_matrix(*copies_, from + whole * stride, {stride, 1}, staged + whole * width, {1, step},
              depth_ - whole, count, 1);
  convert_right_(staged, 0, panel, 0, 1, padded * width);
}

/// -za * sum(w), from a row of the left that is all zero points.
void ByteProduct::write_bias(int64_t count, std::byte* scratch) const {
  const int64_t columns = round_up(count, layout_.panel_columns());
  auto* bias = reinterpret_cast<uint32_t*>(scratch + bias_);
  std::fill_n(scratch + staged_, 4 * layout_.words, static_cast<std::byte>(left_encoding_.zero));
  Product product = layout_.product(scratch + panels_, 0, columns);
  product.left = scratch + staged_;
  product.rows = 1;
  product.results = {.finish = Finish::Raw, .data = bias, .stride = columns};
  layout_.kernel->multiply(product);
  std::transform(bias, bias + columns, bias, std::negate());
}

void ByteProduct::multiply(const std::byte* left, int64_t stride, bool has_room, int64_t rows,
                           int64_t count, const Results& results, std::byte* scratch) const {
  Product product = layout_.product(scratch + panels_, 0, count);
  product.left = scratch + staged_;
  product.rows = rows;
  product.row_stride = 4 * layout_.words;
  product.pairs_fit = scratch[pairs_fit_] != std::byte{0};
  product.results = results;
  if (has_room && stride >= product.row_stride &&
      left_encoding_ == ActivationEncoding{StorageType::Byte, left_.zero_point}) {
    product.left = left;
    product.row_stride = stride;
  } else {
    convert_left_(left, stride, scratch + staged_,
                  product.row_stride / width_of(left_encoding_.storage), rows, depth_);
  }
  if (left_encoding_.zero != 0) product.results.bias = scratch + bias_;
  if (!columns_->terms.empty()) {
    auto* terms = reinterpret_cast<int32_t*>(scratch + row_terms_);
    sums_->sum(left_, reinterpret_cast<const uint8_t*>(left), stride, rows, depth_, terms);
    product.results.row_terms = terms;
  }
  layout_.kernel->multiply(product);
}

}  // namespace dunnock::cpu
