#pragma once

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

/// NumPy has no bfloat16, so that is written as float32.
std::string encode_npy(const TensorView& tensor);

/// The tensors in order, each under its name. A name that an archive can't hold (not UTF-8, empty,
/// too long or taken) is changed just enough.
std::string encode_npz(const Tensors& tensors);

}  // namespace dunnock::cli
