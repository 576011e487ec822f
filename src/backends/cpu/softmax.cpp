#include "backends/cpu/byte_softmax.hpp"
#include "backends/cpu/copier.hpp"
#include "backends/cpu/families.hpp"
#include "backends/cpu/kernels/copy.hpp"
#include "backends/cpu/kernels/rows.hpp"
#include "backends/cpu/parallel.hpp"
#include "ops/quantized_reduction.hpp"

namespace dunnock::cpu {
namespace {

/// Rows up to this long would leave lanes idle, so blocks of them are turned into columns. It is
/// a vector and a half of AVX-512's floats, and follows from no sum.
constexpr int64_t kShortRow = 24;
/// The columns in a block, which then has at most 24 * 128 * 4 bytes: 12 KiB, within half of L1.
constexpr int64_t kBlockColumns = 128;
/// An estimate, which only divides the work.
constexpr double kCyclesPerElement = 2;

Kernel long_rows(const Job& job, const op::Softmax& op, AxisView view) {
  const auto& rows = kernels<RowKernels>(job.isa);
  const Split split(view.outer, kCyclesPerElement * static_cast<double>(view.length),
                    job.threads());
  return {job.name("softmax"), [=, &rows](const Arguments& arguments) {
            split.run(arguments.team, [&](int64_t first, int64_t end, int) {
              rows.softmax_rows(op, arguments.input<float>(0) + first * view.length,
                                arguments.output<float>(0) + first * view.length, end - first,
                                view.length);
            });
          }};
}

Kernel columns(const Job& job, const op::Softmax& op, AxisView view) {
  const auto& rows = kernels<RowKernels>(job.isa);
  const int64_t blocks = divide_up(view.inner, kBlockColumns);
  const Split split(view.outer * blocks,
                    kCyclesPerElement * static_cast<double>(view.length * view.inner) /
                        static_cast<double>(blocks),
                    job.threads());
  return {job.name("softmax_columns"), [=, &rows](const Arguments& arguments) {
            split.run(arguments.team, [&](int64_t first, int64_t end, int) {
              for (int64_t item = first; item < end; ++item) {
                const int64_t column = item % blocks * kBlockColumns;
                const int64_t start = item / blocks * view.length * view.inner + column;
                rows.softmax_columns(
                    op, arguments.input<float>(0) + start, arguments.output<float>(0) + start,
                    std::min(kBlockColumns, view.inner - column), view.length, view.inner);
              }
            });
          }};
}

Kernel short_rows(const Job& job, const op::Softmax& op, AxisView view) {
  const auto& rows = kernels<RowKernels>(job.isa);
  const auto& copies = kernels<CopyKernels>(job.isa);
  constexpr int64_t kSize = sizeof(float);
  constexpr int64_t kColumn = kBlockColumns * kSize;
  const int64_t length = view.length;
  const Split split(divide_up(view.outer, kBlockColumns),
                    kCyclesPerElement * static_cast<double>(length * kBlockColumns), job.threads());
  const auto run = [=, &rows, &copies](const Arguments& arguments) {
    split.run(arguments.team, [&](int64_t first, int64_t end, int thread) {
      std::byte* block = arguments.scratch + thread * length * kColumn;
      auto* floats = reinterpret_cast<float*>(block);
      for (int64_t row = first * kBlockColumns; row < end * kBlockColumns; row += kBlockColumns) {
        const int64_t count = std::min(kBlockColumns, view.outer - row);
        const int64_t offset = row * length * kSize;
        const CopyBlock in{{}, {length, kSize, kColumn}, {count, length * kSize, kSize}, kSize};
        const CopyBlock out{{}, {count, kSize, length * kSize}, {length, kColumn, kSize}, kSize};
        copies.choose(in)(in, arguments.input<std::byte>(0) + offset, block);
        rows.softmax_columns(op, floats, floats, count, length, kBlockColumns);
        copies.choose(out)(out, block, arguments.output<std::byte>(0) + offset);
      }
    });
  };
  return {job.name("softmax_short"), run, job.threads() * length * kColumn};
}

/// Each power times its row's scale, for one [length, inner] group, ready to be rounded.
template <typename T>
void scaled_powers(const void* input, const int32_t* table, const ops::Encoding& output,
                   AxisView view, float* to) {
  const T* from = static_cast<const T*>(input);
  const int64_t end = view.length * view.inner;
  for (int64_t column = 0; column < view.inner; ++column) {
    T largest = from[column];
    for (int64_t at = column; at < end; at += view.inner) largest = std::max(largest, from[at]);
    int64_t sum = 0;
    for (int64_t at = column; at < end; at += view.inner) sum += table[largest - from[at]];
    const float scale = ops::softmax_scale(sum, output);
    for (int64_t at = column; at < end; at += view.inner) {
      to[at] = static_cast<float>(table[largest - from[at]]) * scale;
    }
  }
}

/// For 16 bits on either side.
Kernel quantized(const Job& job, const op::Softmax& op, AxisView view) {
  const TensorInfo& input = job.input();
  const ops::Encoding output = ops::encoding_of(job.output());
  auto* powers = scaled_powers<int16_t>;
  if (input.type == DataType::Int8) powers = scaled_powers<int8_t>;
  if (input.type == DataType::UInt8) powers = scaled_powers<uint8_t>;
  const int64_t group = view.length * view.inner;
  // Short rows are rounded together.
  const int64_t together = std::min(divide_up(1024, group), view.outer);
  const int64_t bytes = round_up(checked_multiply(together * group, sizeof(float)), kAlignment);
  const Split split(view.outer, 30 + 4 * static_cast<double>(group), job.threads());
  const auto run = [=, table = ops::softmax_table(op.beta, ops::encoding_of(input), output),
                    round = kernels<QuantizedKernels>(job.isa).quantize,
                    result = stored_of(job.output()), from_size = element_size(input),
                    to_size = element_size(job.output())](const Arguments& arguments) {
    split.run(arguments.team, [&](int64_t first, int64_t end, int thread) {
      auto* floats = reinterpret_cast<float*>(arguments.scratch + thread * bytes);
      for (; first < end; first += together) {
        const int64_t count = std::min(together, end - first);
        for (int64_t index = 0; index < count; ++index) {
          powers(arguments.input<std::byte>(0) + (first + index) * group * from_size, table.data(),
                 output, view, floats + index * group);
        }
        round(floats, 1, op::Rounding::TiesToEven, result,
              arguments.output<std::byte>(0) + first * group * to_size, count * group);
      }
    });
  };
  return {job.name("softmax"), run, checked_multiply(bytes, job.threads())};
}

/// Blocks of lines are copied to rows with room after them, unless they lie so already.
Kernel of_bytes(const Job& job, const op::Softmax& op, AxisView view) {
  const ByteSoftmax softmax(op, job.input(), job.output(), view.length, job.isa);
  const int64_t stride = round_up(view.length, softmax.unit());
  const bool are_rows = view.inner == 1;
  const MatrixStrides strides =
      are_rows ? MatrixStrides{view.length, 1} : MatrixStrides{1, view.inner};
  const int64_t lines = are_rows ? view.outer : view.inner;
  const int64_t together = std::min(std::max<int64_t>(4096 / stride, are_rows ? 1 : 32), lines);
  const int64_t blocks = divide_up(lines, together);
  const int64_t staged = round_up(checked_multiply(together, stride), kAlignment);
  const int64_t bytes = round_up(staged + softmax.scratch_bytes(stride), kAlignment);
  const Split split(blocks * (are_rows ? 1 : view.outer),
                    static_cast<double>(together) * softmax.cycles_per_row(), job.threads());
  const auto run = [=, &copies = kernels<CopyKernels>(job.isa)](const Arguments& arguments) {
    split.run(arguments.team, [&](int64_t first, int64_t end, int thread) {
      std::byte* block = arguments.scratch + thread * bytes;
      for (int64_t item = first; item < end; ++item) {
        const int64_t line = item % blocks * together;
        const int64_t count = std::min(together, lines - line);
        const int64_t offset = item / blocks * lines * view.length + line * strides.row;
        const std::byte* from = arguments.input<std::byte>(0) + offset;
        std::byte* to = arguments.output<std::byte>(0) + offset;
        if (are_rows && stride == view.length) {
          softmax.run(from, to, count, stride, block + staged);
          continue;
        }
        copy_matrix(copies, from, strides, block, {stride, 1}, count, view.length, 1);
        softmax.run(block, block, count, stride, block + staged);
        copy_matrix(copies, block, {stride, 1}, to, strides, count, view.length, 1);
      }
    });
  };
  return {job.name("softmax"), run, checked_multiply(bytes, job.threads())};
}

}  // namespace

Kernel softmax_kernel(const Job& job, const op::Softmax& op) {
  const AxisView view = view_around(job.input().shape, op.axis);
  if (is_8_bit(job.input().type) && is_8_bit(job.output().type)) return of_bytes(job, op, view);
  if (is_quantized(job.input())) return quantized(job, op, view);
  if (view.inner > 1) return columns(job, op, view);
  return view.length <= kShortRow && view.outer >= 4 ? short_rows(job, op, view)
                                                     : long_rows(job, op, view);
}

}  // namespace dunnock::cpu
