#pragma once

// How the reports of `inspect`, `profile` and `compare` write things.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "commands/arguments.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock::cli {

/// Such as "3.4 MiB".
std::string byte_size(std::int64_t bytes);
/// Such as "602 M".
std::string large_count(std::int64_t count);

/// The first few of the layers that a name joins with " + ", each shortened.
std::string layer_names(std::string_view joined);

std::string tensor_list(const std::vector<TensorInfo>& tensors);

/// What a web page calls the model.
std::string page_title(const CommandArguments& arguments);

}  // namespace dunnock::cli
