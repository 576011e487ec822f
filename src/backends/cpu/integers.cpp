#include "backends/cpu/integers.hpp"

#include <algorithm>

namespace dunnock::cpu {

void load_integers(DataType type, const void* from, int64_t first, int64_t count, int64_t* values) {
  with_integer_type(type, [&]<typename T>(T) {
    std::copy_n(static_cast<const T*>(from) + first, count, values);
  });
}

void store_integers(const int64_t* values, int64_t count, DataType type, void* to, int64_t first) {
  if (type == DataType::Bool) {
    std::transform(values, values + count, static_cast<uint8_t*>(to) + first,
                   [](int64_t value) { return value != 0; });
  } else {
    with_integer_type(
        type, [&]<typename T>(T) { std::copy_n(values, count, static_cast<T*>(to) + first); });
  }
}

}  // namespace dunnock::cpu
