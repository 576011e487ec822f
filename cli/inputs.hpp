#pragma once

#include <vector>

#include "arguments.hpp"
#include "dunnock/network.hpp"
#include "dunnock/session.hpp"

namespace dunnock::cli {

/// What to do for an input that has no file.
enum class Missing { Refuse, MakeUp };

/// A tensor for each of a model's inputs, in its order.
struct Inputs {
  std::vector<Tensor> tensors{};
  /// Views of `tensors`, as a session takes them.
  std::vector<Input> bindings{};
  bool has_photo = false;
};

/// Reads the files of `-i`, and says on standard error how it prepared each photo.
Inputs read_inputs(const std::vector<Port>& ports, const Arguments& arguments, Missing missing);

bool is_float(DataType type);

}  // namespace dunnock::cli
