#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "dunnock/options.hpp"

namespace dunnock::cli {

/// A photo's pixel, 0 to 255, becomes (pixel - mean) / scale. Each has one value, one for each
/// channel, or none if it wasn't given.
struct Normalization {
  std::vector<float> mean{};
  std::vector<float> scale{};
};

/// What `profile`, `inspect` and `compare` are asked for. Paths are empty if they weren't given.
struct Reports {
  std::string trace{};
  std::string html{};
  std::string dot{};
  std::vector<std::string> against{"ref"};
  std::string expect{};
  std::string dump{};
  std::optional<double> tolerance{};
};

/// What the command line asks for.
struct Arguments {
  void (*command)(const Arguments&) = nullptr;
  std::string model{};
  /// All but the context, which is made from `context` when the model is loaded.
  Options options{};
  ContextOptions context{};
  /// Each is FILE or NAME=FILE.
  std::vector<std::string> inputs{};
  Normalization normalization{};
  std::string output{};
  bool dequantize = false;
  std::string labels{};
  std::optional<int> top{};
  double seconds = 2;
  bool json = false;
  bool in_order = false;
  Reports reports{};
  /// Where `compile` writes.
  std::string compiled{};
};

inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;

/// The arguments; or an exit status, once the help or a usage message has been written.
std::variant<Arguments, int> parse_arguments(int count, const char* const* words);

/// The options to load the model with. This starts the worker threads.
Options load_options(const Arguments& arguments);

}  // namespace dunnock::cli
