#include "arrays/numbers.hpp"

#include <cmath>
#include <cstring>
#include <optional>

#include "arrays/table_layout.hpp"
#include "core/types.hpp"
#include "core/unicode.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

/// The bits of `word` as an integer of `type`, or as a double if that is a float type.
std::optional<std::uint64_t> bits_of(std::string_view word, DataType type) {
  const std::optional<double> real = parse_number<double>(word);
  if (!real) return std::nullopt;
  if (is_float(type)) {
    // The least magnitudes that round to infinity.
    const double largest = type == DataType::Float16    ? 65520
                           : type == DataType::BFloat16 ? 0x1.ffp127
                           : type == DataType::Float32  ? 0x1.ffffffp127
                                                        : HUGE_VAL;
    if (std::isfinite(*real) && std::abs(*real) >= largest) return std::nullopt;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &*real, sizeof bits);
    return bits;
  }
  if (const auto large = parse_number<std::uint64_t>(word); large && type == DataType::UInt64)
    return large;
  std::optional<std::int64_t> whole = parse_number<std::int64_t>(word);
  if (!whole && std::abs(*real) < 0x1p53 && *real == std::floor(*real)) {
    whole = static_cast<std::int64_t>(*real);
  }
  if (!whole || *whole < range_of(type).low || *whole > range_of(type).high) return std::nullopt;
  return *whole;
}

/// The cells, in order, as a vector.
Tensor values_of(const TextTable& table, DataType type) {
  const Tensor tensor(is_float(type) ? DataType::Float64 : type, {table.cell_count()});
  const std::size_t size = size_of(tensor.type());
  std::byte* to = tensor.mutable_bytes().data();
  for (const TableRow& row : table.rows) {
    for (const std::string_view cell : row.cells) {
      const std::optional<std::uint64_t> bits = bits_of(pointed(cell), type);
      if (!bits) {
        fail(ErrorKind::InvalidInput, "line {}: expected a number that {} can hold, found '{}'",
             row.line, to_string(type), shortened(cell));
      }
      std::memcpy(to, &*bits, size);
      to += size;
    }
  }
  return is_float(type) ? quantize(tensor, type) : tensor;
}

}  // namespace

Tensor decode_numbers(std::string_view bytes, DataType type) {
  const std::string text = decode_text(bytes);
  TextTable table = find_rows(text);
  split_cells(table, type, {kDynamic});
  return values_of(table, type);
}

Tensor decode_numbers(std::string_view bytes, DataType type, const Shape& shape) {
  const std::string text = decode_text(bytes);
  TextTable table = find_rows(text);
  split_cells(table, type, shape);
  drop_column_numbers(table, shape);
  const Tensor values = values_of(table, type);
  return values.reshaped(shape_for(table, shape));
}

bool has_decimal_point(std::string_view bytes) {
  return has_decimals(find_rows(decode_text(bytes)));
}

}  // namespace dunnock::cli
