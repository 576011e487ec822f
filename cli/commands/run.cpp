#include <filesystem>
#include <set>

#include "commands/commands.hpp"
#include "commands/loading.hpp"
#include "commands/runner.hpp"
#include "io/console.hpp"
#include "io/files.hpp"
#include "io/progress.hpp"
#include "platform/process.hpp"

namespace dunnock::cli {
namespace {

namespace fs = std::filesystem;

/// With a folder of inputs, each flag that saves a file names a folder for them.
void require_output_folder(const std::string& path, const char* flag, const fs::path& inputs) {
  if (path.empty()) return;
  std::error_code ignored;
  if (fs::path(path).has_extension() && !fs::is_directory(path, ignored)) {
    fail(ErrorKind::InvalidArgument,
         "{} is a directory of inputs, so {} needs a directory too, not {}", inputs.string(), flag,
         path);
  }
  // The next run would take these for inputs, and might write over one.
  const fs::path within =
      fs::weakly_canonical(fs::absolute(path)).lexically_relative(fs::canonical(inputs));
  if (*within.begin() != "..") {
    fail(ErrorKind::InvalidArgument, "{} needs a directory outside that of the inputs, not {}",
         flag, path);
  }
}

/// The input's whole name stays, so that a.jpg and a.png don't meet.
std::string destination(const std::string& folder, const fs::path& name, const char* extension) {
  if (folder.empty()) return {};
  const fs::path path = fs::path(folder) / name;
  fs::create_directories(path.parent_path());
  return path.string() + extension;
}

/// Classes, boxes and masks pass over NaN, and would look sound. So each output that has any gets a
/// warning, once for a file.
class NanWarner {
 public:
  explicit NanWarner(const NanWatch& nans, std::string prefix = {})
      : nans_(nans), prefix_(std::move(prefix)) {}

  void see(const Result& result) {
    for (const Summary& output : result.outputs) {
      if (output.nans == 0 || !warned_.insert(output.name).second) continue;
      const std::string source = nans_.source(output.name);
      note(fmt::format("{}Warning: output '{}' has {} NaN{}{}", prefix_, output.name, output.nans,
                       source.empty() ? "" : "; the first came from ", source));
    }
  }

 private:
  const NanWatch& nans_;
  std::string prefix_;
  std::set<std::string> warned_;
};

void run_folder(ModelRunner& runner, const std::vector<Port>& ports,
                const std::vector<InputSource>& sources, InputSource& varying,
                const CommandArguments& arguments) {
  const fs::path folder = varying.file;
  require_output_folder(arguments.output, "--output", folder);
  require_output_folder(arguments.draw, "--draw", folder);
  require_output_folder(arguments.mask, "--mask", folder);
  const std::vector<fs::path> files = files_under(folder);
  if (files.empty())
    fail(ErrorKind::InvalidInput, "the directory {} has no files", folder.string());

  Progress progress(files.size());
  std::size_t failures = 0;
  // The other inputs' notes are the same each time.
  std::set<std::string> noted;
  for (std::size_t done = 0; done < files.size(); ++done) {
    progress.show(done);
    varying.file = files[done];
    const fs::path name = files[done].lexically_relative(folder);
    NanWarner warner(runner.nans(), varying.file + ": ");
    try {
      // Opening a named pipe would wait for a writer.
      if (fs::is_other(files[done])) fail(ErrorKind::File, "it isn't a regular file");
      Inputs inputs = load_inputs(ports, sources, arguments, Missing::Refuse);
      progress.hide();
      for (const std::string& line : inputs.notes) {
        if (line.starts_with(varying.file + ": ") || noted.insert(line).second) note(line);
      }
      progress.show(done);
      const OutputPaths to{destination(arguments.output, name, ".npz"),
                           destination(arguments.draw, name, inputs.video ? ".mp4" : ".png"),
                           destination(arguments.mask, name, ".png")};
      runner.run(std::move(inputs), to, [&](const Result& result) {
        progress.hide();
        warner.see(result);
        print(result_json(varying.file, result));
      });
    } catch (const std::exception& error) {
      ++failures;
      std::string_view message = error.what();
      if (message.starts_with(varying.file + ": ")) message.remove_prefix(varying.file.size() + 2);
      progress.hide();
      note(fmt::format("dunnock: {}: {}", varying.file, message));
      print(error_json(varying.file, std::string(message)));
    }
  }
  progress.show(files.size());
  if (failures != 0) fail(ErrorKind::InvalidInput, "{} of {} files failed", failures, files.size());
}

void require_extension(const std::string& path, const char* flag, bool suits,
                       const char* expected) {
  if (!suits && fs::path(path).has_extension()) {
    fail(ErrorKind::InvalidArgument, "{}: expected a {} file, found '{}'", flag, expected, path);
  }
}

void require_drawing_extension(const std::string& path, bool video) {
  if (!video) {
    return require_extension(path, "--draw", has_extension(path, {".png", ".jpg", ".jpeg"}),
                             ".png or .jpg");
  }
  if (path.empty() || has_extension(path, {".mp4", ".mov", ".mkv", ".gif"})) return;
  fail(ErrorKind::InvalidArgument,
       "--draw: for a video, expected a .mp4, .mov, .mkv or .gif file, found '{}'", path);
}

}  // namespace

void run_command(const CommandArguments& arguments) {
  const Model model = load_model(arguments, load_options(arguments));
  platform::keep_freed_memory();
  ModelRunner runner(model, arguments);
  std::vector<InputSource> sources = parse_sources(model.inputs(), arguments);
  if (InputSource* folder = find_folder(sources)) {
    return run_folder(runner, model.inputs(), sources, *folder, arguments);
  }

  const OutputPaths to{arguments.output, arguments.draw, arguments.mask};
  const bool one_array = to.output.ends_with(".npy");
  require_extension(to.output, "--output", one_array || to.output.ends_with(".npz"),
                    ".npz or .npy");
  require_extension(to.mask, "--mask", has_extension(to.mask, {".png"}), ".png");
  if (one_array && model.outputs().size() != 1) {
    fail(ErrorKind::InvalidArgument,
         "a .npy file holds one output, but the model has {}; use .npz, or choose one with --only",
         model.outputs().size());
  }
  Inputs inputs = read_inputs(model.inputs(), arguments, Missing::Refuse);
  require_drawing_extension(to.draw, inputs.video.has_value());
  NanWarner warner(runner.nans());
  runner.run(std::move(inputs), to, [&](const Result& result) {
    warner.see(result);
    print(arguments.json ? result_json(sources.empty() ? "" : sources[0].file, result)
                         : result_text(result));
  });
}

}  // namespace dunnock::cli
