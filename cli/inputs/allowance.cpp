#include "inputs/allowance.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::cli {
namespace {

/// A conversion holds two float64 copies of a tensor.
constexpr std::int64_t kBytesToAnElement = 16;

}  // namespace

// A total that was lowered to suit a session's working memory would leave no room for such copies.
MemoryAllowance::MemoryAllowance(const Limits& limits)
    : tensor_bytes_(limits.tensor_bytes),
      most_elements_(std::max(limits.total_bytes, Limits{}.total_bytes) / kBytesToAnElement) {}

void MemoryAllowance::spend(std::string_view name, DataType type, const Shape& shape) {
  if (byte_count(type, shape) > tensor_bytes_) {
    fail(ErrorKind::Limit, "'{}' would be {}, which is over the limit tensor_bytes, {}", name,
         to_string(TensorInfo{type, shape}), tensor_bytes_);
  }
  if (shape.element_count() > most_elements_ - elements_) {
    fail(ErrorKind::Limit,
         "with '{}' {}, the command would hold over {} values; raise the limit total_bytes", name,
         to_string(shape), most_elements_);
  }
  elements_ += shape.element_count();
}

}  // namespace dunnock::cli
