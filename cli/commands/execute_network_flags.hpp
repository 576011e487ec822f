#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dunnock/options.hpp"

namespace dunnock::cli {

/// What the flags of Arm NN's ExecuteNetwork ask for.
struct ExecuteRequest {
  std::string model{};
  std::vector<std::string> compute{};
  std::vector<std::string> input_names{};
  std::vector<std::string> output_names{};
  std::vector<std::string> input_files{};
  std::vector<std::string> output_files{};
  std::vector<Shape> shapes{};
  std::int64_t iterations = 1;
  int threads = 0;
  bool fp16 = false;
  bool profile = false;
  bool quantize = false;
  bool dequantize = false;
  bool quiet = false;
};

/// Nothing, once the help has been printed. Wrong usage throws ErrorKind::InvalidArgument, and so
/// does a flag that can't be honoured, with the name of its equivalent.
std::optional<ExecuteRequest> parse_execute_request(int count, const char* const* words);

}  // namespace dunnock::cli
