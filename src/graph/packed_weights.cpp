#include "graph/packed_weights.hpp"

#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"
#include "graph/emitter.hpp"
#include "ops/packed.hpp"

namespace dunnock::ir {
namespace {

/// [256, 8 / bits]: the codes in each byte, less `zero_point`.
template <typename T>
Tensor codes_of_bytes(int bits, int zero_point) {
  std::vector<T> codes;
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0; bit < 8; bit += bits) {
      codes.push_back(static_cast<T>((byte >> bit & ((1 << bits) - 1)) - zero_point));
    }
  }
  return Tensor::of({256, 8 / bits}, codes);
}

Term look_up_bytes(const Tensor& table, Term bytes) {
  return bytes.emitter().constant(table).gather(bytes.cast(DataType::Int32));
}

/// Makes one axis, of `size`, of the last few.
Term with_last_axes_joined(Term x, int axes, int64_t size) {
  if (!x.shape().has_rank()) {
    return x.reshape_to(concatenate({x.dimensions(0, -axes), x.list({size})}));
  }
  Integers shape(x.rank() - axes, 0);
  shape.push_back(size);
  return x.reshape(shape);
}

Tensor transposed_matrix(const Tensor& matrix) {
  const int64_t rows = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  const size_t size = size_of(matrix.type());
  Tensor result = uninitialized_tensor(matrix.type(), {columns, rows});
  std::byte* to = result.mutable_bytes().data();
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      to = std::copy_n(&matrix.bytes()[(row * columns + column) * size], size, to);
    }
  }
  return result;
}

}  // namespace

PackedWeights pack_weights(Emitter& emit, const BlockedMatrix& matrix) {
  const auto by_rows = [&](const Tensor& table) {
    return matrix.is_transposed ? transposed_matrix(table) : table;
  };
  const int64_t columns = matrix.integers.shape()[matrix.is_transposed ? 0 : 1];
  const int64_t block =
      matrix.block < columns ? matrix.block : round_up(columns, ops::kRoundedInputs);
  PackedWeights weights{
      emit.constant(pack_codes(matrix.integers, matrix.is_transposed, matrix.bits, block)),
      emit.constant(by_rows(matrix.scales)), emit.term(Value::None), matrix.bits, columns};
  const int middle = 1 << (matrix.bits - 1);
  const int raise = is_unsigned(matrix.integers.type()) ? 0 : middle;
  const Shape& grid = matrix.scales.shape();
  std::vector<double> zeros = matrix.zero_points ? read_reals(*matrix.zero_points)
                                                 : std::vector<double>(grid.element_count());
  for (double& zero : zeros) zero += raise;
  if (std::ranges::count(zeros, middle) != std::ssize(zeros)) {
    const bool are_codes = std::ranges::all_of(zeros, [&](double zero) {
      return zero >= 0 && zero < 2 * middle && zero == std::trunc(zero);
    });
    const Tensor table =
        uninitialized_tensor(are_codes ? DataType::UInt8 : DataType::Float32, grid);
    write_reals(zeros, table);
    weights.zero_points = emit.constant(by_rows(table));
  }
  return weights;
}

Term with_inputs(Term x, int64_t inputs) {
  if (x.shape().has_rank() && (x.rank() == 0 || !compatible({x.size(-1)}, {inputs}))) {
    invalid("weights for {} inputs can't multiply {}", inputs, to_string(x.info()));
  }
  return x.size(-1) == inputs ? x : with_last_axes_joined(x, 1, inputs);
}

Term packed_product(Term x, const PackedWeights& weights, Term bias, bool may_quantize) {
  if (!is_float(x.type()) || x.type() == DataType::Float64) {
    unsupported("packed weights don't multiply {}", to_string(x.type()));
  }
  // The operator can't tell how much of the last block is in use.
  x = with_inputs(x, weights.columns);
  if (bias && bias.type() != DataType::Float32) {
    const std::optional<Tensor> known = bias.constant();
    bias = known ? x.emitter().constant(dequantize(*known)) : bias.widened();
  }
  const op::PackedFullyConnected product{
      weights.bits, may_quantize && weights.block() % ops::kRoundedInputs == 0};
  return x.widened()
      .apply(product, {weights.codes, weights.scales, weights.zero_points, bias})
      .cast(x.type());
}

Term unpacked_rows(const PackedWeights& weights, Term indices) {
  if (weights.codes.type() != DataType::UInt8) {
    invalid("packed weights must be uint8, but are {}", to_string(weights.codes.info()));
  }
  const auto rows = [&](Term all) { return indices ? all.gather(indices) : all; };
  const auto of_blocks = [&](Term table) {
    return rows(reshaped_in_place(table, {table.size(0), table.size(1), 1, 1}))
        .cast(DataType::Float32);
  };
  const int middle = weights.zero_points ? 0 : 1 << (weights.bits - 1);
  Term values = look_up_bytes(codes_of_bytes<float>(weights.bits, middle), rows(weights.codes));
  if (weights.zero_points) values = values - of_blocks(weights.zero_points);
  const int64_t stored = weights.codes.size(1) * weights.block();
  values = with_last_axes_joined(values * of_blocks(weights.scales), 3, stored);
  return stored == weights.columns ? values : values.slice(-1, 0, weights.columns);
}

Term unpacked_codes(Term bytes, int bits, int64_t count) {
  const int64_t size = checked_multiply(bytes.fixed_size(-1), 8 / bits);
  if (bytes.type() != DataType::UInt8 || count > size) {
    invalid("{} doesn't hold {} codes of {} bits", to_string(bytes.info()), count, bits);
  }
  if (bits == 8 && count == size) return bytes;
  const std::optional<Tensor> known = bytes.constant();
  if (!known) {
    const Term all =
        with_last_axes_joined(look_up_bytes(codes_of_bytes<uint8_t>(bits, 0), bytes), 2, size);
    return count == size ? all : all.slice(-1, 0, count);
  }
  Shape shape = known->shape();
  shape[-1] = count;
  const Tensor codes(DataType::UInt8, shape);
  const std::span<const uint8_t> from = known->values<uint8_t>();
  uint8_t* to = codes.mutable_values<uint8_t>().data();
  for (int64_t row = 0; row < std::ssize(from); row += size * bits / 8) {
    for (int64_t bit = 0; bit < count * bits; bit += bits) {
      *to++ = from[row + (bit >> 3)] >> (bit & 7) & ((1 << bits) - 1);
    }
  }
  return bytes.emitter().constant(codes);
}

Tensor pack_codes(const TensorView& integers, bool transposed, int bits, int64_t block) {
  // So many rows at a time use the whole of each cache line of a transposed matrix.
  constexpr int64_t kRows = 64;
  const int64_t rows = integers.shape()[transposed ? 1 : 0];
  const int64_t columns = integers.shape()[transposed ? 0 : 1];
  Tensor codes(DataType::UInt8, {rows, divide_up(columns, block), block * bits / 8});
  const int64_t row_bytes = codes.shape()[1] * codes.shape()[2];
  const int64_t row_step = transposed ? 1 : columns;
  const int64_t column_step = transposed ? rows : 1;
  const int64_t together = transposed ? kRows : 1;
  const unsigned raise = is_unsigned(integers.type()) ? 0 : 1U << (bits - 1);
  const unsigned mask = (1U << bits) - 1;
  const auto* from = reinterpret_cast<const uint8_t*>(integers.bytes().data());
  uint8_t* to = codes.mutable_values<uint8_t>().data();
  for (int64_t first = 0; first < rows; first += together) {
    const int64_t end = std::min(rows, first + together);
    for (int64_t column = 0, bit = 0; column < columns; ++column, bit += bits) {
      for (int64_t row = first; row < end; ++row) {
        const unsigned code = (from[row * row_step + column * column_step] + raise) & mask;
        to[row * row_bytes + (bit >> 3)] |= code << (bit & 7);
      }
    }
  }
  return codes;
}

Term reshaped_in_place(Term x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::optional<Tensor> known = x.constant();
  if (!known || known->shape().element_count() != shape.element_count()) {
    return x.reshape_to(Integers(shape.begin(), shape.end()));
  }
  return x.emitter().constant(known->reshaped(shape));
}

}  // namespace dunnock::ir
