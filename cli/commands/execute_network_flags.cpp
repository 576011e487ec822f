#include "commands/execute_network_flags.hpp"

#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <string_view>

#include "commands/arguments.hpp"
#include "core/unicode.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

enum class Handling {
  Taken,
  /// The run does what the flag's user wants without it, so it gets a note.
  Needless,
  Refused,
};
using enum Handling;

struct Flag {
  /// 0 if it has no short form.
  char letter;
  const char* name;
  /// Empty for a switch.
  std::string_view value;
  Handling handling;
  /// The help, or else the equivalent.
  std::string_view text;
  /// The value that asks for nothing.
  std::string_view off = "0";
};

constexpr std::string_view kTypes = "the types come from the model; see -q and -l";
constexpr std::string_view kInferred = "shapes are always inferred";
constexpr std::string_view kInPlace = "inputs and outputs are always used in place";
constexpr std::string_view kThreads =
    "the command has no equivalent; a program runs a session on each thread";
constexpr std::string_view kDump = "use 'dunnock compare MODEL --dump FILE.npz'";
constexpr std::string_view kDelegate = "load libdunnock_delegate.so in a LiteRT interpreter";
constexpr std::string_view kCache =
    "OpenCL programs are always cached, and 'dunnock compile' saves a prepared model";
constexpr std::string_view kTune = "use 'dunnock run MODEL --tune' once; the results are cached";
constexpr std::string_view kExternal =
    "there is no equivalent to external profiling; 'dunnock profile MODEL --trace FILE' saves a "
    "timeline";
constexpr std::string_view kDetails = "use 'dunnock inspect MODEL --json'";

constexpr Flag kFlags[]{
    {'m', "model-path", "FILE", Taken, "A .tflite, .onnx, .armnn or .dnk file"},
    {'c', "compute", "LIST", Taken, "GpuAcc, CpuAcc or CpuRef, by preference"},
    {'i', "input-name", "LIST", Taken, "The order of the inputs, for -d and -s"},
    {'o', "output-name", "LIST", Taken, "The outputs to print and write, in order"},
    {'d', "input-tensor-data", "LIST", Taken, "Text or .npy files for the inputs (default: zeros)"},
    {'s', "input-tensor-shape", "SHAPES", Taken, "The inputs' shapes, such as 1,224,224,3:1,8"},
    {'w', "write-outputs-to-file", "LIST", Taken, "Text or .npy files for the outputs"},
    {'I', "iterations", "N", Taken, "Run N times, taking the files of -d and -w in turn"},
    {'e', "event-based-profiling", "", Taken, "Print each workload's times as JSON"},
    {'l', "dequantize-output", "", Taken, "Give quantised outputs as floats"},
    {'q', "quantize-input", "", Taken, "Read floats for quantised inputs"},
    {'N', "do-not-print-output", "", Taken, "Leave out the outputs' values"},
    {0, "number-of-threads", "N", Taken, "Default: one for each fast core"},
    {0, "fp16-turbo-mode", "", Taken, "Allow half-precision arithmetic"},
    {'h', "help", "", Taken, "Print this help"},

    {'f', "model-format", "NAME", Needless, "the format comes from the file's contents"},
    {'y', "input-type", "LIST", Needless, kTypes},
    {'z', "output-type", "LIST", Needless, kTypes},
    {0, "infer-output-shape", "", Needless, kInferred},
    {0, "allow-expanded-dims", "", Needless, kInferred},
    {0, "enable-fast-math", "", Needless, "Winograd is always used where it is faster"},
    {'R', "reuse-buffers", "", Needless, kInPlace},
    {0, "import-inputs-if-aligned", "", Needless, kInPlace},

    {'b', "dynamic-backends-path", "FOLDER", Refused, "use 'dunnock run MODEL --plugins FOLDER'"},
    {'P', "thread-pool-size", "N", Refused, kThreads},
    {'n', "concurrent", "", Refused, kThreads},
    {0, "simultaneous-iterations", "N", Refused, kThreads, "1"},
    {'p', "print-intermediate-layers", "", Refused, kDump},
    {'F', "print-intermediate-layers-to-file", "", Refused, kDump},
    {0, "parse-unsupported", "", Refused, "'dunnock inspect MODEL' lists unsupported operators"},
    {'r', "threshold-time", "MS", Refused, "test median_ms from 'dunnock bench MODEL --json'"},
    {'v', "visualize-optimized-model", "", Refused, "use 'dunnock inspect MODEL --dot FILE'"},
    {'x', "subgraph-number", "N", Refused, "use 'dunnock run MODEL --signature NAME'"},
    {'T', "tflite-executor", "NAME", Refused, kDelegate, "parser"},
    {'D', "armnn-tflite-delegate", "", Refused, kDelegate},
    {'C', "compare-output", "FILE", Refused, "use 'dunnock compare MODEL --expect FILE.npz'"},
    {'B', "compare-output-with-backend", "LIST", Refused,
     "use 'dunnock compare MODEL --against LIST'"},
    {'A', "compare-with-tflite", "", Refused,
     "save LiteRT's outputs, and use 'dunnock compare MODEL --expect FILE.npz'"},
    {'t', "test-cases", "FILE", Refused, "there is no equivalent; run the command for each case"},
    {0, "serialize-to-armnn", "", Refused,
     ".armnn files are only read here; use 'dunnock compile MODEL -o FILE.dnk'"},
    {0, "bf16-turbo-mode", "", Refused, "there is no equivalent; see --fp16-turbo-mode"},
    {0, "save-cached-network", "", Refused, kCache},
    {0, "cached-network-filepath", "FILE", Refused, kCache},
    {0, "tuning-level", "N", Refused, kTune},
    {0, "tuning-path", "FILE", Refused, kTune},
    {0, "MLGOTuningFilePath", "FILE", Refused, kTune},
    {'a', "enable-external-profiling", "", Refused, kExternal},
    {'g', "file-only-external-profiling", "", Refused, kExternal},
    {0, "file-format", "NAME", Refused, kExternal},
    {'j', "outgoing-capture-file", "FILE", Refused, kExternal},
    {'k', "incoming-capture-file", "FILE", Refused, kExternal},
    {0, "timeline-profiling", "", Refused, kExternal},
    {'u', "counter-capture-period", "N", Refused, kExternal},
    {0, "output-network-details", "", Refused, kDetails},
    {0, "output-network-details-only", "", Refused, kDetails},
};

template <typename... CommandArguments>
[[noreturn]] void wrong_usage(fmt::format_string<const CommandArguments&...> pattern,
                              const CommandArguments&... arguments) {
  fail(ErrorKind::InvalidArgument, pattern, arguments...);
}

std::string help() {
  std::vector<ConsoleRow> rows;
  for (const Flag& flag : kFlags) {
    if (flag.handling != Taken) continue;
    const std::string letter = flag.letter == 0 ? "" : fmt::format("-{},", flag.letter);
    rows.push_back(
        {fmt::format("{}--{} {}", letter, flag.name, flag.value), std::string(flag.text)});
  }
  return "Run a model with the flags of Arm NN's ExecuteNetwork\n"
         "Usage: dunnock execute-network [OPTIONS] -m FILE\n\nOptions:\n" +
         table("<<", rows, "  ") +
         "\nFor that tool's other flags, the command names the equivalent, if there is one.\n";
}

/// The parts that aren't blank.
std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    const std::string_view part = trim(text.substr(start, end - start));
    if (!part.empty()) parts.emplace_back(part);
    start = end + 1;
  }
  return parts;
}

int number(const Flag& flag, const std::string& text, int least,
           int most = std::numeric_limits<int>::max()) {
  int value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec != std::errc() || *parsed.ptr != '\0' || value < least || value > most) {
    wrong_usage("--{}: expected a whole number from {} to {}, found '{}'", flag.name, least, most,
                text);
  }
  return value;
}

Shape parse_shape(const Flag& flag, const std::string& text) {
  Shape shape;
  for (const std::string& size : split(text, ", ")) {
    if (shape.rank() == kMaxRank) {
      wrong_usage("--{}: expected at most {} sizes, found '{}'", flag.name, kMaxRank, text);
    }
    shape.push_back(number(flag, size, 0));
  }
  return shape;
}

bool is_on(const Flag& flag, const std::string& value) {
  if (!flag.value.empty()) return !value.empty() && value != flag.off;
  if (value == "true" || value == "True" || value == "1") return true;
  if (value == "false" || value == "False" || value == "0") return false;
  wrong_usage("--{}: expected true or false, found '{}'", flag.name, value);
}

void apply(const Flag& flag, const std::string& value, ExecuteRequest& request) {
  if (flag.handling != Taken) {
    if (!is_on(flag, value)) return;
    if (flag.handling == Refused) wrong_usage("--{} isn't taken: {}", flag.name, flag.text);
    note(fmt::format("--{} isn't needed: {}", flag.name, flag.text));
    return;
  }
  const auto append = [&](std::vector<std::string>& list) {
    for (const std::string& part : split(value, ",")) list.push_back(part);
  };
  switch (flag.letter) {
    case 'm': request.model = value; break;
    case 'c': append(request.compute); break;
    case 'i': append(request.input_names); break;
    case 'o': append(request.output_names); break;
    case 'd': append(request.input_files); break;
    case 'w': append(request.output_files); break;
    case 's':
      for (const std::string& shape : split(value, ":;")) {
        request.shapes.push_back(parse_shape(flag, shape));
      }
      break;
    case 'I': request.iterations = number(flag, value, 1); break;
    case 'e': request.profile = is_on(flag, value); break;
    case 'l': request.dequantize = is_on(flag, value); break;
    case 'q': request.quantize = is_on(flag, value); break;
    case 'N': request.quiet = is_on(flag, value); break;
    default:
      if (std::string_view(flag.name) == "fp16-turbo-mode") {
        request.fp16 = is_on(flag, value);
      } else {
        request.threads = number(flag, value, 0, kMostThreads);
      }
  }
}

struct GivenFlag {
  const Flag* flag;
  std::string value;
};

/// What getopt_long returns for the flag.
int code_of(const Flag& flag) {
  return flag.letter != 0 ? flag.letter : 256 + static_cast<int>(&flag - kFlags);
}

/// A word on its own is a further back end, as in 20.08, or the last switch's value.
void add_word(const std::string& word, std::vector<GivenFlag>& given) {
  if (!given.empty() && given.back().flag->letter == 'c') {
    given.back().value += ',' + word;
  } else if (!given.empty() && given.back().flag->value.empty() &&
             (word == "true" || word == "false")) {
    given.back().value = word;
  } else {
    wrong_usage("expected a flag, such as -m for the model, found '{}'", word);
  }
}

std::vector<GivenFlag> scan(int count, const char* const* words) {
  std::string letters = "-:";  // Other words come in order, and the messages are ours.
  std::vector<option> names;
  for (const Flag& flag : kFlags) {
    const bool is_switch = flag.value.empty();
    if (flag.letter != 0) letters += fmt::format("{}{}", flag.letter, is_switch ? "" : ":");
    names.push_back(
        {flag.name, is_switch ? optional_argument : required_argument, nullptr, code_of(flag)});
  }
  names.push_back({});

  std::vector<GivenFlag> given;
  optind = 0;
  for (int word = 1;; word = optind) {
    const int code =
        getopt_long(count, const_cast<char* const*>(words), letters.c_str(), names.data(), nullptr);
    if (code == -1) break;
    const auto* flag = std::ranges::find(kFlags, code, code_of);
    if (flag != std::end(kFlags)) {
      given.push_back({flag, optarg == nullptr ? "true" : optarg});
    } else if (code == 1) {
      add_word(optarg, given);
    } else if (code == ':') {
      wrong_usage("{} needs a value", words[word]);
    } else {
      wrong_usage("'{}' isn't a flag of ExecuteNetwork; add --help to see the usage", words[word]);
    }
  }
  for (int word = optind; word < count; ++word) add_word(words[word], given);
  return given;
}

}  // namespace

std::optional<ExecuteRequest> parse_execute_request(int count, const char* const* words) {
  const std::vector<GivenFlag> given = scan(count, words);
  if (std::ranges::any_of(given, [](const GivenFlag& one) { return one.flag->letter == 'h'; })) {
    print(help());
    return std::nullopt;
  }
  ExecuteRequest request;
  for (const GivenFlag& one : given) apply(*one.flag, one.value, request);
  if (request.model.empty()) wrong_usage("expected a model, with -m; add --help to see the usage");
  if (request.compute.empty()) request.compute = {"CpuAcc", "CpuRef"};
  return request;
}

}  // namespace dunnock::cli
