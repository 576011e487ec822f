#pragma once

#include <cstdint>
#include <string_view>

#include "dunnock/options.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock::cli {

/// Bounds the tensors that the command itself makes in sizes that a model chooses, which the
/// engine's limits don't see: inputs that have no file, and copies of outputs.
class MemoryAllowance {
 public:
  explicit MemoryAllowance(const Limits& limits);

  /// Throws ErrorKind::Limit unless there is room for one more tensor, whose shape is static.
  void spend(std::string_view name, DataType type, const Shape& shape);

 private:
  std::int64_t tensor_bytes_;
  std::int64_t most_elements_;
  std::int64_t elements_ = 0;
};

}  // namespace dunnock::cli
