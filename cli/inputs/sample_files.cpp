#include "inputs/sample_files.hpp"

#include <algorithm>
#include <set>

#include "core/types.hpp"
#include "inputs/waveform.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

class SampleFiles {
 public:
  SampleFiles(std::vector<Port> ports, std::vector<InputSource> sources,
              const CommandArguments& arguments)
      : ports_(std::move(ports)),
        sources_(std::move(sources)),
        arguments_(arguments),
        varying_(find_folder(sources_)) {
    std::vector<Stretch> files;
    if (varying_ != nullptr) {
      files = usable_files();
    } else {
      varying_ = sources_.data();
      files.push_back(whole(varying_->file, true));
    }
    // Enough to hold some out, though there be only one recording.
    constexpr std::int64_t kEnough = 40;
    for (const auto& [file, _, windows] : files) {
      const std::int64_t pieces = std::min(windows, divide_up(kEnough, std::ssize(files)));
      for (std::int64_t piece = 0; piece < pieces; ++piece) {
        samples_.push_back({file, piece * windows / pieces, (piece + 1) * windows / pieces});
      }
    }
  }

  [[nodiscard]] std::size_t count() const { return samples_.size(); }
  /// Those that are given recordings.
  [[nodiscard]] const std::set<std::size_t>& sound_ports() const { return sound_ports_; }

  void read(std::size_t index, const Samples::Run& run) {
    const auto& [file, first, end] = samples_[index];
    Inputs inputs = load(file);
    try {
      for (std::int64_t window = first; window < end; ++window) {
        for (const OpenRecording& recording : inputs.recordings) {
          inputs.tensors[recording.port] = recording.sound.window(window);
        }
        run(bindings(inputs, window == first));
      }
      while (inputs.video && next_frame(inputs, ports_, arguments_)) run(bindings(inputs, false));
    } catch (const Error& error) {
      rethrow_within(file, error);
    }
  }

 private:
  /// Some of a recording's windows. Any other file has just one.
  struct Stretch {
    std::string file;
    std::int64_t first = 0;
    std::int64_t end = 1;
  };

  Inputs load(const std::string& file) {
    varying_->file = file;
    return load_inputs(ports_, sources_, arguments_, Missing::Refuse);
  }

  Stretch whole(std::string file, bool shows_notes) {
    const Inputs inputs = load(file);
    for (std::size_t index = 0; index < ports_.size(); ++index) {
      const Shape& shape = inputs.tensors[index].shape();
      if (compatible(shape, ports_[index].info.shape)) continue;
      fail(ErrorKind::InvalidInput, "{}: expected {}, found {}", file, describe({ports_[index]}),
           to_string(shape));
    }
    for (const std::string& line : inputs.notes) {
      if (shows_notes) note(line);
    }
    Stretch all{std::move(file)};
    for (const OpenRecording& recording : inputs.recordings) {
      sound_ports_.insert(recording.port);
      all.end = std::max(all.end, recording.sound.windows());
    }
    return all;
  }

  std::vector<Stretch> usable_files() {
    constexpr std::size_t kMostNoted = 5;
    const std::string folder = varying_->file;
    std::vector<Stretch> files;
    std::vector<Error> faults;
    for (const std::filesystem::path& file : files_under(folder)) {
      try {
        // Opening a named pipe would wait for a writer.
        if (is_other(file)) fail(ErrorKind::File, "{}: it isn't a regular file", file.string());
        files.push_back(whole(file, files.empty()));
      } catch (const Error& error) {
        const std::string_view message = error.what();
        faults.emplace_back(error.kind(), message.find(file.string()) != std::string_view::npos
                                              ? std::string(message)
                                              : fmt::format("{}: {}", file.string(), message));
      }
    }
    for (const Error& fault : std::span(faults).first(std::min(faults.size(), kMostNoted))) {
      note(fmt::format("Warning: passed over {}", fault.what()));
    }
    if (faults.size() > kMostNoted) {
      note(fmt::format("Warning: passed over {} more files", faults.size() - kMostNoted));
    }
    if (files.empty()) {
      fail(ErrorKind::InvalidInput, "the directory {} has no files{}", folder,
           faults.empty() ? "" : " that suit the model");
    }
    return files;
  }

  /// A tied input is given only at first.
  [[nodiscard]] std::vector<Input> bindings(const Inputs& inputs, bool is_first) const {
    std::vector<Input> given;
    for (std::size_t index = 0; index < ports_.size(); ++index) {
      const auto tie = std::ranges::find_if(arguments_.ties, [&](const TieNames& each) {
        return find_port(ports_, each.input) == index;
      });
      const bool is_tied = tie != arguments_.ties.end();
      if (is_first || !is_tied) {
        given.emplace_back(is_tied ? tie->input : ports_[index].name, inputs.tensors[index]);
      }
    }
    return given;
  }

  std::vector<Port> ports_;
  std::vector<InputSource> sources_;
  const CommandArguments& arguments_;
  InputSource* varying_;
  std::vector<Stretch> samples_;
  std::set<std::size_t> sound_ports_;
};

}  // namespace

Samples read_samples(const Network& network, const std::vector<Port>& ports,
                     std::vector<InputSource> sources, const CommandArguments& arguments) {
  const auto files = std::make_shared<SampleFiles>(ports, std::move(sources), arguments);
  for (const std::size_t port : files->sound_ports()) {
    require_waveform(Model(network, arguments.options), port);
    require_rate(ports[port], arguments.sound);
  }
  return {files->count(),
          [files](std::size_t index, const Samples::Run& run) { files->read(index, run); }};
}

}  // namespace dunnock::cli
