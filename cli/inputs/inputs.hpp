#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "commands/arguments.hpp"
#include "dunnock/network.hpp"
#include "dunnock/session.hpp"
#include "inputs/photo_input.hpp"
#include "inputs/sound_input.hpp"
#include "io/files.hpp"
#include "media/media.hpp"

namespace dunnock::cli {

/// What to do for an input that has no file.
enum class Missing { Refuse, MakeUp };

/// What one `-i` says.
struct InputSource {
  /// The input that it names, if any.
  std::optional<std::size_t> port{};
  /// A path, or after a name, the numbers themselves.
  std::string file{};
};

struct OpenRecording {
  std::size_t port = 0;
  SoundInput sound;
};

/// A video whose first frame has been read.
struct OpenVideo {
  std::size_t port = 0;
  std::string path{};
  std::unique_ptr<InputFile> file{};
  /// It reads from `file`.
  std::unique_ptr<MediaFile> media{};
};

/// A tensor for each of a model's inputs, in its order. For a recording it is the first window, and
/// for a video the first frame.
struct Inputs {
  std::vector<Tensor> tensors{};
  /// Views of `tensors`, as a session takes them.
  std::vector<Input> bindings{};
  /// The video's frame or else the first photo, to which results' coordinates refer.
  std::optional<PhotoInput> photo{};
  std::vector<OpenRecording> recordings{};
  std::optional<OpenVideo> video{};
  /// A line for each choice that was made on the user's behalf.
  std::vector<std::string> notes{};
};

/// The index of the port with this name, or else with this alias.
std::optional<std::size_t> find_port(const std::vector<Port>& ports, std::string_view name);

/// Its type and shape, such as "int64[1, length, ?, 3]".
std::string with_dimension_names(const Port& port);

/// The ports' names, types and shapes, for a message.
std::string describe(const std::vector<Port>& ports);

std::vector<InputSource> parse_sources(const std::vector<Port>& ports,
                                       const CommandArguments& arguments);

/// The source that is a folder, if any.
InputSource* find_folder(std::vector<InputSource>& sources);

/// Throws if a flag is for a kind of input that isn't among these.
void require_flags_apply(const CommandArguments& arguments, const Inputs& inputs);

/// A tied input that has no source is zeros.
Inputs load_inputs(const std::vector<Port>& ports, const std::vector<InputSource>& sources,
                   const CommandArguments& arguments, Missing missing);

/// Moves on to the video's next frame, and gives its time, if there is one.
std::optional<double> next_frame(Inputs& inputs, const std::vector<Port>& ports,
                                 const CommandArguments& arguments);

/// Parses and loads them, and writes the notes to standard error.
Inputs read_inputs(const std::vector<Port>& ports, const CommandArguments& arguments,
                   Missing missing);

}  // namespace dunnock::cli
