#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "dunnock/frame.hpp"
#include "dunnock/options.hpp"
#include "dunnock/quantize.hpp"

namespace dunnock::cli {

/// How a recording is cut up. Each is left to the model if it wasn't given.
struct Windowing {
  /// The samples a second that the model takes.
  std::optional<int> rate{};
  /// The samples in a window, and from the start of one to the start of the next.
  std::optional<int> window{};
  std::optional<int> hop{};
};

/// An output that feeds an input in the next run.
struct TieNames {
  std::string output{};
  std::string input{};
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
struct CommandArguments {
  void (*command)(const CommandArguments&) = nullptr;
  std::string model{};
  /// All but the context, which is made from the threads and `cores` when the model is loaded.
  Options options{};
  std::vector<int> cores{};
  /// Each is FILE or NAME=FILE.
  std::vector<std::string> inputs{};
  FrameOptions photo{};
  /// Red comes first, whatever the model's metadata says.
  bool rgb = false;
  /// Only times are reported, so how a photo is scaled doesn't matter.
  bool only_timed = false;
  Windowing sound{};
  std::vector<TieNames> ties{};
  /// The outputs to compute, or none for all.
  std::vector<std::string> only{};
  /// In seconds, for each run of the model.
  std::optional<double> timeout{};
  std::string output{};
  bool dequantize = false;
  std::string labels{};
  std::optional<int> top{};
  std::optional<float> threshold{};
  std::optional<float> overlap{};
  std::string draw{};
  std::string mask{};
  double seconds = 2;
  bool json = false;
  bool in_order = false;
  Reports reports{};
  /// Where `compile` and `quantize` write.
  std::string compiled{};
  /// FOLDER or NAME=FOLDER.
  std::optional<std::string> calibrate{};
  WeightType weights = WeightType::Int8;
  std::optional<double> max_error{};
};

inline constexpr int kMostThreads = 1024;

inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;

/// The arguments; or an exit status, once the help or a usage message has been written.
std::variant<CommandArguments, int> parse_arguments(int count, const char* const* words);

/// The options to load the model with. This starts the worker threads.
Options load_options(const CommandArguments& arguments);

}  // namespace dunnock::cli
