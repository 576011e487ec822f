#pragma once

#include <stdexcept>
#include <string>

#include "dunnock/export.hpp"

namespace dunnock {

/// Later releases may add kinds.
enum class ErrorKind {
  InvalidModel,     ///< The file or the built graph is damaged, or contradicts itself.
  Unsupported,      ///< The model is valid, but needs something that isn't implemented.
  InvalidInput,     ///< A tensor given to a run doesn't suit the model.
  InvalidArgument,  ///< An option or a call is wrong.
  File,             ///< A file can't be read or written.
  Limit,            ///< A limit would be passed, or memory ran out.
  Backend,          ///< A back end is unavailable or has failed.
  Cancelled,        ///< The caller stopped the run.
  Deadline,         ///< The run passed its deadline.
};

/// What Dunnock throws. The message names the node, what was expected and what was found.
class DUNNOCK_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace dunnock
