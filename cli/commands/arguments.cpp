#include "commands/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "commands/commands.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

/// Clocks count nanoseconds in 63 bits.
constexpr double kMostSeconds = 1e9;
/// Each level takes room on the stack.
constexpr int kDeepestNesting = 256;

/// `text` as a whole number, or -1 if it is anything else.
std::int64_t whole_number(const std::string& text) {
  std::int64_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  return parsed.ec == std::errc() && parsed.ptr == text.data() + text.size() ? number : -1;
}

std::pair<std::string, Shape> parse_shape(const std::string& text) {
  const auto wrong = [&] {
    return CLI::ValidationError(
        "--shape", fmt::format("expected NAME=1x3x224x224, with at most {} sizes, found '{}'",
                               kMaxRank, text));
  };
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos) throw wrong();
  Shape shape;
  for (std::size_t start = equals + 1; equals + 1 < text.size() && start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of("x,", start), text.size());
    const std::string size = text.substr(start, end - start);
    if ((size != "?" && whole_number(size) < 0) || shape.rank() == kMaxRank) throw wrong();
    shape.push_back(size == "?" ? kDynamic : whole_number(size));
    start = end + 1;
  }
  return {text.substr(0, equals), shape};
}

/// Adds the cores that "3" or "4-7" names.
void add_cores(const std::string& range, std::vector<int>& cores) {
  const std::size_t dash = range.find('-');
  const std::int64_t first = whole_number(range.substr(0, dash));
  const std::int64_t last =
      dash == std::string::npos ? first : whole_number(range.substr(dash + 1));
  if (first < 0 || last < first || last >= kMostThreads) {
    throw CLI::ValidationError("--cores",
                               fmt::format("expected a list like 0,4-7, found '{}'", range));
  }
  for (auto core = static_cast<int>(first); core <= last; ++core) cores.push_back(core);
}

TieNames parse_tie(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) {
    throw CLI::ValidationError(fmt::format("expected OUTPUT=INPUT, found '{}'", text));
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

/// Sets the limit that "nodes=5000" names.
void set_limit(const std::string& text, Limits& limits) {
  std::int64_t nesting = limits.nesting;
  const std::pair<std::string, std::int64_t*> fields[] = {{"tensor_bytes", &limits.tensor_bytes},
                                                          {"total_bytes", &limits.total_bytes},
                                                          {"nodes", &limits.nodes},
                                                          {"nesting", &nesting},
                                                          {"loop_trips", &limits.loop_trips},
                                                          {"operations", &limits.operations}};
  const std::size_t equals = text.find('=');
  const std::int64_t value = whole_number(text.substr(equals + 1));
  std::vector<std::string> names;
  for (const auto& [name, field] : fields) {
    names.push_back(name);
    if (text.substr(0, equals) != name || value < 0) continue;
    *field = value;
    if (nesting > kDeepestNesting) {
      throw CLI::ValidationError(fmt::format("nesting is at most {}", kDeepestNesting));
    }
    limits.nesting = static_cast<int>(nesting);
    return;
  }
  throw CLI::ValidationError(fmt::format(
      "expected NAME=N, with a whole number and one of {}; found '{}'", join(names, ", "), text));
}

/// Unlike CLI::Range, it refuses NaN.
CLI::Validator within(double least, double most) {
  const auto check = [=](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return value >= least && value <= most
               ? std::string()
               : fmt::format("expected a number from {} to {}, found '{}'", least, most, text);
  };
  return {check, ""};
}

/// An option that takes one word each time it is given, so that it never swallows the model's path.
template <typename T>
CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<T>& values,
                      const std::string& help) {
  return command.add_option(name, values, help)->allow_extra_args(false);
}

CLI::Option* add_each(CLI::App& command, const std::string& name,
                      const std::function<void(std::string)>& take, const std::string& help) {
  return command.add_option(name, CLI::callback_t{}, help)
      ->each(take)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_count(CLI::App& command, const std::string& name, std::optional<int>& count,
               const std::string& help) {
  command.add_option(name, count, help)
      ->check(within(1, std::numeric_limits<int>::max()))
      ->type_name("N");
}

template <typename T, typename Chosen>
void add_choice(CLI::App& command, const std::string& name, Chosen& chosen,
                const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
  std::vector<std::string> words(choices.size());
  std::ranges::transform(choices, words.begin(), &std::pair<std::string, T>::first);
  const auto take = [=, &chosen](const std::string& word) {
    const auto found = std::ranges::find(words, word);
    if (found == words.end()) {
      throw CLI::ValidationError(
          fmt::format("expected one of {}, found '{}'", join(words, ", "), word));
    }
    chosen = choices[found - words.begin()].second;
  };
  add_each(command, name, take, help)->type_name(join(words, "|"));
}

void add_listed_options(CLI::App& command, Options& options) {
#define DUNNOCK_FLAG(name, flag, help) command.add_flag(flag, options.name, help);
#define DUNNOCK_NUMBER(name, flag, most, help)                                                     \
  command.add_option(flag, options.name, help)                                                     \
      ->check(CLI::Range(decltype(options.name){0}, decltype(options.name){most}).description("")) \
      ->type_name("N");
#define DUNNOCK_TEXT(name, flag, help) \
  command.add_option(flag, options.name, help)->type_name("NAME");
  DUNNOCK_DETAIL_OPTIONS(DUNNOCK_FLAG, DUNNOCK_NUMBER, DUNNOCK_TEXT)
#undef DUNNOCK_TEXT
#undef DUNNOCK_NUMBER
#undef DUNNOCK_FLAG
}

void add_model_options(CLI::App& command, CommandArguments& arguments) {
  Options& options = arguments.options;
  command.add_option("MODEL", arguments.model, "A .tflite, .onnx, .armnn or .dnk file")
      ->required()
      ->type_name("");
  add_list(command, "-b,--backends", options.backends, "In order of preference (default: cpu,ref)")
      ->delimiter(',')
      ->type_name("LIST");
  add_listed_options(command, options);
  add_each(
      command, "--cores", [&](const std::string& range) { add_cores(range, arguments.cores); },
      "The cores for the worker threads, such as 0,4-7")
      ->delimiter(',')
      ->type_name("LIST");
  add_each(
      command, "--shape",
      [&](const std::string& shape) { options.input_shapes.push_back(parse_shape(shape)); },
      "An input's shape, or a named dimension's size")
      ->type_name("NAME=1x3x224x224");
  add_each(
      command, "--limit", [&](const std::string& limit) { set_limit(limit, options.limits); },
      "Bound tensor_bytes, total_bytes, nodes, nesting, loop_trips or operations")
      ->type_name("NAME=N");
}

void add_report_options(CLI::App& profile, CLI::App& inspect, CLI::App& compare, Reports& reports) {
  profile.add_option("--trace", reports.trace, "Save a trace that Perfetto opens")
      ->type_name("FILE");
  for (CLI::App* command : {&profile, &inspect}) {
    command->add_option("--html", reports.html, "Save a report as one web page")->type_name("FILE");
  }
  inspect.add_option("--dot", reports.dot, "Save the graph for Graphviz")->type_name("FILE");
  add_list(compare, "--against", reports.against, "The back ends to trust (default: ref)")
      ->delimiter(',')
      ->type_name("LIST");
  compare.add_option("--expect", reports.expect, "Outputs from another engine, to check against")
      ->type_name("FILE.npz");
  compare.add_option("--dump", reports.dump, "Save every inner tensor")->type_name("FILE.npz");
  compare.add_option("--tolerance", reports.tolerance, "The relative error that floats may have")
      ->check(within(0, 1e30))
      ->type_name("E");
}

void add_input_options(CLI::App& command, CommandArguments& arguments) {
  add_list(command, "-i,--input", arguments.inputs,
           "A photo, a video, a recording, or arrays as .npy, .npz, .pb or text")
      ->type_name("[NAME=]FILE");
  add_choice<Fit>(command, "--fit", arguments.photo.fit,
                  {{"stretch", Fit::Stretch}, {"crop", Fit::Crop}, {"letterbox", Fit::Letterbox}},
                  "How a photo takes the input's size (default: stretch, but see --head)");
  CLI::Option* bgr = command.add_flag("--bgr", arguments.photo.bgr, "The model takes blue first");
  command
      .add_flag("--rgb", arguments.rgb, "The model takes red first (the default, but see --head)")
      ->excludes(bgr);
  add_choice<Pixels>(command, "--pixels", arguments.photo.pixels,
                     {{"0..1", Pixels::ZeroToOne},
                      {"-1..1", Pixels::MinusOneToOne},
                      {"0..255", Pixels::ZeroTo255},
                      {"imagenet", Pixels::ImageNet}},
                     "How the model wants a photo's levels, if it doesn't say");
  add_list(command, "--mean", arguments.photo.mean,
           "A pixel (0 to 255, or as --pixels says) becomes (pixel - mean) / scale")
      ->delimiter(',')
      ->type_name("M|R,G,B");
  add_list(command, "--scale", arguments.photo.deviation, "See --mean")
      ->delimiter(',')
      ->type_name("S|R,G,B");
  add_count(command, "--rate", arguments.sound.rate, "The model's sample rate, if it doesn't say");
  add_count(command, "--window", arguments.sound.window,
            "The samples in a window, if the model leaves that open");
}

void add_result_options(CLI::App& command, CommandArguments& arguments) {
  command.add_option("-o,--output", arguments.output, "Save the outputs as .npz, or one as .npy")
      ->type_name("FILE");
  command.add_flag("--dequantize", arguments.dequantize, "Save quantised outputs as floats");
  command
      .add_option("--labels", arguments.labels, "The classes' names, as lines, CSV, JSON or YAML")
      ->type_name("FILE");
  add_count(command, "--top", arguments.top, "Print the N best classes (default: 5)");
  add_choice<Head>(command, "--head", arguments.photo.head,
                   {{"yolox", Head::Yolox}, {"yolov5", Head::Yolov5}, {"yolov8", Head::Yolov8}},
                   "Read detections from this raw output, and prepare photos as it expects");
  command
      .add_option("--threshold", arguments.threshold,
                  "The least score of a detection (default: 0.4), or in a mask (0.5)")
      ->check(within(0, 1))
      ->type_name("P");
  command
      .add_option("--overlap", arguments.overlap,
                  "The most that two of a head's boxes may overlap (default: 0.45)")
      ->check(within(0, 1))
      ->type_name("IOU");
  command
      .add_option("--draw", arguments.draw,
                  "Save the photo or video with what was found drawn on it")
      ->type_name("FILE.png");
  command.add_option("--mask", arguments.mask, "Save a segmentation, with a class for each pixel")
      ->type_name("FILE.png");
}

void add_sequence_options(CLI::App& command, CommandArguments& arguments) {
  add_count(command, "--hop", arguments.sound.hop, "The samples from one window to the next");
  add_each(
      command, "--tie", [&](const std::string& tie) { arguments.ties.push_back(parse_tie(tie)); },
      "Feed an output to an input in the next window or frame")
      ->type_name("OUTPUT=INPUT");
}

void add_quantize_options(CLI::App& command, CommandArguments& arguments) {
  command
      .add_option("--calibrate", arguments.calibrate, "Samples like those that the model will meet")
      ->type_name("[NAME=]FOLDER");
  add_choice<WeightType>(command, "--weights", arguments.weights,
                         {{"int8", WeightType::Int8}, {"int4", WeightType::Int4}},
                         "int4 is for language models (default: int8)");
  command
      .add_option("--max-error", arguments.max_error,
                  "Leave the fewest layers in float that meets this error")
      ->check(within(1e-30, 1e30))
      ->type_name("E");
  add_sequence_options(command, arguments);
}

void add_run_options(CLI::App& command, CommandArguments& arguments) {
  add_sequence_options(command, arguments);
  command.add_option("--timeout", arguments.timeout, "Stop a run of the model that takes longer")
      ->check(within(0, kMostSeconds))
      ->type_name("S");
}

void add_commands(CLI::App& program, std::span<const char* const> words,
                  CommandArguments& arguments) {
  const auto add = [&](const char* name, void (*function)(const CommandArguments&),
                       const char* help) {
    return program.add_subcommand(name, help)->callback([&arguments, function] {
      arguments.command = function;
    });
  };
  CLI::App* run = add("run", run_command, "Run a model on a file, or on a folder of them");
  CLI::App* inspect =
      add("inspect", inspect_command, "List a model's ports, and where each node runs");
  CLI::App* bench = add("bench", bench_command, "Time a model");
  CLI::App* profile = add("profile", profile_command, "Time each workload of a model");
  CLI::App* compare = add("compare", compare_command, "Find where a model's numbers go wrong");
  CLI::App* compile = add("compile", compile_command, "Save a model as .dnk, which loads faster");
  CLI::App* quantize =
      add("quantize", quantize_command, "Make a float model int8 or int4, as .dnk");
  CLI::App* backends = add("backends", backends_command, "List the back ends");
  program.add_subcommand("execute-network",
                         "Run a model with the flags of Arm NN's ExecuteNetwork");

  // Defining every command's options would take longer than loading a small model.
  const auto needed = [&](std::vector<CLI::App*> commands) {
    std::erase_if(commands, [&](const CLI::App* command) {
      return command != run &&
             std::find(words.begin(), words.end(), command->get_name()) == words.end();
    });
    return commands;
  };
  for (CLI::App* command : needed({run, inspect, bench, profile, compare, compile, quantize}))
    add_model_options(*command, arguments);
  for (CLI::App* command :
       needed({run, inspect, bench, profile, compare, compile, quantize, backends})) {
    add_list(*command, "--plugins", arguments.options.plugin_folders, "A folder of back ends")
        ->check(CLI::Validator(CLI::ExistingDirectory).description(""))
        ->type_name("FOLDER");
  }
  for (CLI::App* command : needed({run, bench, profile, compare, quantize}))
    add_input_options(*command, arguments);
  add_report_options(*profile, *inspect, *compare, arguments.reports);
  for (CLI::App* command : {compile, quantize}) {
    command->add_option("-o,--output", arguments.compiled, "The file to write")
        ->required()
        ->type_name("FILE.dnk");
  }
  for (CLI::App* command : needed({quantize})) add_quantize_options(*command, arguments);
  add_run_options(*run, arguments);
  add_result_options(*run, arguments);
  for (CLI::App* command : needed({run, bench, profile})) {
    add_list(*command, "--only", arguments.only, "An output to compute, skipping those not named")
        ->type_name("OUTPUT");
  }
  for (CLI::App* command : {bench, profile}) {
    command->add_option("--seconds", arguments.seconds, "How long to measure (default: 2)")
        ->check(within(0, kMostSeconds))
        ->type_name("S");
  }
  profile->add_flag("--in-order", arguments.in_order, "List all workloads as they run");
  add_count(*profile, "--top", arguments.top, "List the N slowest workloads (default: 20)");
  for (CLI::App* command : {run, inspect, bench, profile, compare, quantize, backends}) {
    command->add_flag("--json", arguments.json, "Print JSON");
  }
}

void validate(const CommandArguments& arguments, const CLI::App& program) {
  if (arguments.command == nullptr) {
    throw CLI::ValidationError(program.remaining().empty()
                                   ? "expected a command, such as 'dunnock run MODEL -i FILE'"
                                   : fmt::format("'{}' isn't a command", program.remaining()[0]));
  }
  if (!program.remaining().empty()) throw CLI::ExtrasError(program.remaining());
  if (!arguments.mask.empty() && arguments.mask == arguments.draw) {
    throw CLI::ValidationError("--mask", "it would write over --draw; give them different paths");
  }
  for (const float mean : arguments.photo.mean) {
    if (!std::isfinite(mean)) throw CLI::ValidationError("--mean", "expected finite numbers");
  }
  for (const float scale : arguments.photo.deviation) {
    if (!std::isnormal(scale))
      throw CLI::ValidationError("--scale", "expected numbers other than 0");
  }
  if (arguments.overlap && arguments.photo.head == Head::None) {
    throw CLI::ValidationError("--overlap", "it applies only with --head");
  }
}

/// Detectors miss much in a photo that isn't prepared as in their training.
void follow_head(const CLI::App& run, CommandArguments& arguments) {
  FrameOptions& photo = arguments.photo;
  if (photo.head == Head::None) return;
  const FrameOptions usual = frame_options_for(photo.head);
  if (run.count("--fit") == 0) photo.fit = usual.fit;
  if (!photo.bgr && !arguments.rgb) photo.bgr = usual.bgr;
}

}  // namespace

std::variant<CommandArguments, int> parse_arguments(int count, const char* const* words) {
  CommandArguments arguments;
  CLI::App program("Runs TFLite, ONNX and Arm NN models.", "dunnock");
  program.set_version_flag("--version", fmt::format("dunnock {}", version()));
  program.require_subcommand(0, 1);
  program.get_formatter()->column_width(32);
  add_commands(program, std::span(words, count), arguments);
  program.allow_extras();  // For validate() to report. Set last, or the commands would inherit it.
  try {
    program.parse(count, words);
    validate(arguments, program);
    arguments.only_timed =
        arguments.command == bench_command || arguments.command == profile_command;
    follow_head(*program.get_subcommand("run"), arguments);
  } catch (const CLI::Success& request) {
    std::ostringstream answer;
    program.exit(request, answer);
    print(answer.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    note(fmt::format("dunnock: {}\nAdd --help to see the usage.", error.what()));
    return kWrongUsage;
  }
  return arguments;
}

Options load_options(const CommandArguments& arguments) {
  Options options = arguments.options;
  options.context = Context({.threads = options.threads, .cores = arguments.cores});
  options.tuning_progress = [](int done, int total) {
    fmt::print(stderr, "\rTuning [{:#<{}}{:<{}}] {} of {}{}", "", 2 * done, "", 2 * (total - done),
               done, total, done == total ? "\n" : "");
  };
  return options;
}

}  // namespace dunnock::cli
