#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "dunnock/session.hpp"

namespace dunnock::cli {

bool is_npy(std::string_view bytes);

/// The array in a .npy file of any version, order and byte order.
Tensor decode_npy(std::string_view bytes);

bool is_npz(std::string_view bytes);

/// The arrays in a .npz file, compressed or not, in order and named without ".npy".
Tensors decode_npz(std::string_view bytes);

/// The same, less the arrays of strings, objects and the like that aren't needed. One is needed if
/// `is_wanted` by its name. Where no array is, they go by order, and then so is one that might hold
/// numbers and comes before an array that does.
Tensors decode_npz(std::string_view bytes,
                   const std::function<bool(const std::string&)>& is_wanted);

/// NumPy has no bfloat16, so that is written as float32.
std::string encode_npy(const TensorView& tensor);

/// The tensors in order, each under its name. A name that an archive can't hold (not UTF-8, empty,
/// too long or taken), or that as a path would lead out of a folder, is changed just enough.
std::string encode_npz(const Tensors& tensors);

}  // namespace dunnock::cli
