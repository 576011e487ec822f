#include "inputs/inputs.hpp"

#include <algorithm>
#include <filesystem>

#include "arrays/numbers.hpp"
#include "arrays/numpy.hpp"
#include "arrays/onnx_tensor.hpp"
#include "core/clipping.hpp"
#include "core/made_up.hpp"
#include "core/types.hpp"
#include "core/unicode.hpp"
#include "inputs/allowance.hpp"
#include "inputs/array_input.hpp"
#include "io/console.hpp"
#include "io/files.hpp"

namespace dunnock::cli {
namespace {

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

/// Both a name and a file may hold '=', so the ports' names decide.
InputSource parse_source(const std::string& argument, const std::vector<Port>& ports) {
  for (std::size_t equals = argument.rfind('='); equals != std::string::npos && equals > 0;
       equals = argument.rfind('=', equals - 1)) {
    if (const auto port = find_port(ports, argument.substr(0, equals))) {
      return {port, argument.substr(equals + 1)};
    }
  }
  if (argument.find('=') != std::string::npos && !exists(argument)) {
    fail(ErrorKind::InvalidInput,
         "there is no file '{}', and no input named '{}'. The model's inputs: {}", argument,
         argument.substr(0, argument.find('=')), describe(ports));
  }
  return {std::nullopt, argument};
}

/// As in `-i sr=16000`.
bool is_literal(const InputSource& source) {
  return source.port && source.file.find_first_of("0123456789") != std::string::npos &&
         source.file.find_first_not_of("0123456789+-.eE, ") == std::string::npos &&
         !exists(source.file);
}

/// Enough of a file to tell text from media.
constexpr std::int64_t kHeadBytes = 1 << 16;

/// Text isn't offered to the codecs, so that no table can pass for media. A Netpbm picture or a
/// Y4M video may be plain text too, and then only its name tells it from a table with a heading.
bool may_be_media(std::string_view head, const std::string& path) {
  const bool utf16 = head.find('\0') != std::string_view::npos;
  return !is_text(head) || (!utf16 && valid_utf8(head) != head) ||
         has_extension(path, {".pam", ".pbm", ".pgm", ".pnm", ".ppm", ".y4m"});
}

/// Whether the port is for a video's sound, and not for its frames.
bool takes_sound(const Port& port, const Windowing& asked) {
  const Shape& shape = port.info.shape;
  if (port.sample_rate != 0) return true;
  if (asked.rate && shape.rank() < 4) return true;
  return shape.has_rank() && (shape.rank() < 3 || std::ranges::count(shape, 1) >= shape.rank() - 1);
}

/// Empty if the axis has none.
std::string_view dimension_name(const Port& port, int axis) {
  const bool has_names = std::ssize(port.dimension_names) == port.info.shape.rank();
  return has_names ? port.dimension_names[axis] : std::string_view();
}

/// The flags that would give the sizes that `shape` lacks.
std::string shape_flags(const Port& port, const Shape& shape) {
  std::vector<std::string> flags;
  bool all_named = shape.has_rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != kDynamic) continue;
    all_named = all_named && !dimension_name(port, axis).empty();
    const std::string flag = fmt::format("--shape '{}=N'", dimension_name(port, axis));
    if (std::ranges::find(flags, flag) == flags.end()) flags.push_back(flag);
  }
  return fmt::format("{}--shape '{}=AxBx...'", all_named ? join(flags, " ") + " or " : "",
                     port.name);
}

/// Fills a model's inputs, one source at a time.
class InputLoader {
 public:
  InputLoader(const std::vector<Port>& ports, const CommandArguments& arguments)
      : ports_(ports),
        arguments_(arguments),
        given_(ports.size()),
        tied_(ports.size()),
        allowance_(arguments.options.limits) {
    inputs_.tensors.resize(ports.size());
    for (const TieNames& tie : arguments.ties) {
      if (const auto port = find_port(ports, tie.input)) tied_[*port] = true;
    }
  }

  void load(const InputSource& source, std::size_t count) {
    if (source.port) require_vacant(*source.port);
    if (!source.port && vacancies().empty()) {
      fail(ErrorKind::InvalidInput,
           "too many inputs: expected {}, found {}. The model's inputs: {}", ports_.size(), count,
           describe(ports_));
    }
    const bool literal = is_literal(source);
    std::unique_ptr<InputFile> file = literal ? nullptr : std::make_unique<InputFile>(source.file);
    name_ = literal ? fmt::format("{}={}", ports_[*source.port].name, source.file) : source.file;
    try {
      if (literal) {
        set(*source.port, from_literal(source.file, ports_[*source.port]));
      } else {
        decode(std::move(file), source);
      }
    } catch (const Error& error) {
      fail(ErrorKind::InvalidInput, "{}: {}", name_, error.what());
    }
  }

  Inputs finish(Missing missing) {
    std::mt19937 generator;
    for (const std::size_t index : vacancies()) {
      const Port& port = ports_[index];
      if (tied_[index]) {
        const Tensor zeros(DataType::Float32, shape_for(port, true));
        set(index, quantize(zeros, port.info.type, port.info.quantization));
      } else if (missing == Missing::MakeUp) {
        set(index, made_up_input(port, shape_for(port, false), generator));
      } else {
        fail(ErrorKind::InvalidInput,
             "input '{}' is missing; give it with -i, or if it is a state, feed it with --tie. The "
             "model's inputs: {}",
             port.name, describe(ports_));
      }
    }
    inputs_.bindings.assign(inputs_.tensors.begin(), inputs_.tensors.end());
    return std::move(inputs_);
  }

 private:
  /// The inputs that have no tensor yet, in order, with the tied ones last.
  [[nodiscard]] std::vector<std::size_t> vacancies() const {
    std::vector<std::size_t> vacant;
    for (const bool tied : {false, true}) {
      for (std::size_t index = 0; index < ports_.size(); ++index) {
        if (!given_[index] && tied_[index] == tied) vacant.push_back(index);
      }
    }
    return vacant;
  }

  /// The shape of an input that has no file.
  Shape shape_for(const Port& port, bool any_axis) {
    const Shape shape = made_up_shape(port, any_axis);
    if (!shape.is_static()) {
      fail(ErrorKind::InvalidInput, "input '{}' is {}; give a file with -i, or its sizes with {}",
           port.name, with_dimension_names(port), shape_flags(port, shape));
    }
    allowance_.spend(port.name, port.info.type, shape);
    return shape;
  }

  void require_vacant(std::size_t index) const {
    if (given_[index])
      fail(ErrorKind::InvalidInput, "input '{}' is given twice", ports_[index].name);
  }

  void set(std::size_t index, const Tensor& tensor) {
    given_[index] = true;
    inputs_.tensors[index] = tensor;
  }

  void set_array(std::size_t index, const Tensor& array) {
    set(index, converted(array, ports_[index]));
  }

  Tensor converted(const Tensor& array, const Port& port) {
    Tensor tensor = array_input(array, port);
    if (!is_float(array.type()) || !is_quantized(port.info)) return tensor;
    if (const std::int64_t count = count_clipped(array, tensor, port.info.quantization)) {
      remark(fmt::format("{} of {} values are outside the range of input '{}', and are clipped",
                         count, array.shape().element_count(), port.name));
    }
    return tensor;
  }

  void remark(std::string_view text) {
    inputs_.notes.push_back(fmt::format("{}: {}", name_, text));
  }

  void decode(std::unique_ptr<InputFile> file, const InputSource& source) {
    const std::size_t index = source.port ? *source.port : vacancies()[0];
    const Port& port = ports_[index];
    if (file->size() == 0) fail(ErrorKind::InvalidInput, "it is an empty file");
    const std::string head = file->head(kHeadBytes);
    if (is_npy(head)) return set_array(index, decode_npy(file->all()));
    if (is_npz(head)) {
      const auto is_wanted = [&](const std::string& name) {
        const auto named = find_port(ports_, name);
        return named && !given_[*named] && *named == source.port.value_or(*named);
      };
      return unpack(decode_npz(file->all(), is_wanted), source.port);
    }
    if (is_onnx_tensor(head) || source.file.ends_with(".pb")) {
      return unpack(Tensors({decode_onnx_tensor(file->all())}), source.port);
    }
    if (may_be_media(head, source.file)) {
      if (std::unique_ptr<MediaFile> media =
              codecs().open(file->descriptor(), file->size(), source.file.c_str())) {
        return set_media({index, source.file, std::move(file), std::move(media)});
      }
    }
    if (is_text(head)) return set(index, from_text(file->all(), port, port.info.shape));
    file->require_small();
    fail(ErrorKind::InvalidInput,
         "expected a .npy, .npz, .pb or text file, a photo, a recording or a video, found another "
         "format, or a damaged file");
  }

  /// `opened` is kept only if it does run as a video.
  void set_media(OpenVideo opened) {
    const Port& port = ports_[opened.port];
    const MediaFile::MediaContents contents = opened.media->contents();
    const bool moving = contents.frame_rate > 0;
    if (!contents.pictures || (moving && takes_sound(port, arguments_.sound))) {
      if (!contents.sound) {
        fail(ErrorKind::InvalidInput, "the video has no sound, and input '{}' {} takes no picture",
             port.name, to_string(port.info));
      }
      Sound sound = opened.media->read_sound(rate_of(port, arguments_.sound));
      inputs_.recordings.push_back({opened.port, {std::move(sound), port, arguments_.sound}});
      set(opened.port, inputs_.recordings.back().sound.window(0));
      return remark(inputs_.recordings.back().sound.choices());
    }
    if (moving && inputs_.video) {
      fail(ErrorKind::InvalidInput, "only one input may be a video, and {} is",
           inputs_.video->path);
    }
    PhotoInput photo = photo_input(opened.media->next_frame().value().photo, port, arguments_);
    set(opened.port, photo.tensor);
    remark(moving ? fmt::format("a video, {:.4g} frames a second, {}", contents.frame_rate,
                                photo.choices)
                  : photo.choices);
    if (moving || !inputs_.photo) inputs_.photo = std::move(photo);
    if (moving) inputs_.video = std::move(opened);
  }

  /// A single number fills the input.
  Tensor from_literal(const std::string& numbers, const Port& port) {
    if (numbers.find_first_of(", ") != std::string::npos) {
      return from_text(numbers, port, port.info.shape);
    }
    const Tensor element = from_text(numbers, port, {});
    return port.info.shape.has_rank() ? filled_input(element, shape_for(port, true)) : element;
  }

  /// Text has no type, so for a quantised input its spelling says what it holds.
  Tensor from_text(std::string_view bytes, const Port& port, const Shape& shape) {
    const TensorInfo& info = port.info;
    if (!is_quantized(info)) return decode_numbers(bytes, info.type, shape);
    const Tensor real = decode_numbers(bytes, DataType::Float64, shape);
    Tensor stored = quantize(real, info.type);
    if (!has_decimal_point(bytes) &&
        std::ranges::equal(quantize(stored, DataType::Float64).values<double>(),
                           real.values<double>())) {
      remark("whole numbers, taken as the stored integers; write 1.0 for a real value");
      return stored;
    }
    remark("real values, which are quantised");
    return converted(real, port);
  }

  /// Arrays go to the inputs of their names, or if none has such a name, to the inputs in order.
  void unpack(const Tensors& arrays, const std::optional<std::size_t>& only) {
    if (only && arrays.size() == 1) return set_array(*only, arrays[0]);
    std::vector<std::string> names;
    std::vector<std::string> spare;
    bool matched = false;
    for (const NamedTensor& array : arrays) {
      names.push_back(fmt::format("'{}'", array.name));
      const auto port = find_port(ports_, array.name);
      if (!port && !only) spare.push_back(names.back());
      if (!port || *port != only.value_or(*port)) continue;
      matched = true;
      // An input that has a file of its own overrides the archive's.
      if (arrays.size() == 1) require_vacant(*port);
      if (!given_[*port]) set_array(*port, array.tensor);
    }
    if (matched && !spare.empty()) {
      remark(fmt::format("no input is named {}, so that isn't used", join(spare, " or ")));
    }
    if (matched) return;
    const std::vector<std::size_t> vacant = vacancies();
    if (only || arrays.size() == 0 || arrays.size() > vacant.size()) {
      fail(ErrorKind::InvalidInput, "it holds {}, and no input has such a name. Expected {}",
           names.empty() ? "no arrays" : join(names, ", "),
           describe(only ? std::vector{ports_[*only]} : ports_));
    }
    for (std::size_t at = 0; at < arrays.size(); ++at) {
      set_array(vacant[at], arrays[at]);
      names[at] += fmt::format(" as '{}'", ports_[vacant[at]].name);
    }
    if (arrays.size() > 1) remark(fmt::format("taken in order, {}", join(names, ", ")));
  }

  const std::vector<Port>& ports_;
  const CommandArguments& arguments_;
  std::vector<bool> given_;
  std::vector<bool> tied_;
  MemoryAllowance allowance_;
  /// What messages call the source in hand.
  std::string name_;
  Inputs inputs_;
};

}  // namespace

std::optional<std::size_t> find_port(const std::vector<Port>& ports, std::string_view name) {
  auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end()) port = std::ranges::find(ports, name, &Port::alias);
  if (port == ports.end() || name.empty()) return std::nullopt;
  return port - ports.begin();
}

std::string with_dimension_names(const Port& port) {
  const Shape& shape = port.info.shape;
  if (!shape.has_rank()) return to_string(port.info);
  std::vector<std::string> sizes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::string name(dimension_name(port, axis));
    const std::string unknown = name.empty() ? "?" : name;
    sizes.push_back(shape[axis] == kDynamic ? unknown : std::to_string(shape[axis]));
  }
  return fmt::format("{}[{}]", to_string(port.info.type), join(sizes, ", "));
}

std::string describe(const std::vector<Port>& ports) {
  std::vector<std::string> words(ports.size());
  std::transform(ports.begin(), ports.end(), words.begin(), [](const Port& port) {
    return fmt::format("'{}' {}", port.name, to_string(port.info));
  });
  return words.empty() ? "it has none" : join(words, ", ");
}

std::vector<InputSource> parse_sources(const std::vector<Port>& ports,
                                       const CommandArguments& arguments) {
  std::vector<InputSource> sources(arguments.inputs.size());
  std::ranges::transform(arguments.inputs, sources.begin(),
                         [&](const std::string& input) { return parse_source(input, ports); });
  return sources;
}

InputSource* find_folder(std::vector<InputSource>& sources) {
  InputSource* folder = nullptr;
  for (InputSource& source : sources) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(source.file, ignored)) continue;
    if (folder != nullptr) {
      fail(ErrorKind::InvalidArgument, "only one input may be a folder, but {} and {} both are",
           folder->file, source.file);
    }
    folder = &source;
  }
  return folder;
}

void require_flags_apply(const CommandArguments& arguments, const Inputs& inputs) {
  const FrameOptions& photo = arguments.photo;
  if (!inputs.photo && (!photo.mean.empty() || !photo.deviation.empty() || photo.bgr ||
                        photo.fit != Fit::Stretch || photo.head != Head::None || photo.pixels)) {
    fail(ErrorKind::InvalidArgument,
         "--pixels, --mean, --scale, --fit, --bgr and --head apply to photos, and no input is one");
  }
  if (!inputs.photo && arguments.rgb) note("Warning: --rgb has no effect, as no input is a photo");
  const Windowing& sound = arguments.sound;
  if (inputs.recordings.empty() && (sound.rate || sound.window || sound.hop)) {
    fail(ErrorKind::InvalidArgument,
         "--rate, --window and --hop apply to recordings, and no input is one");
  }
}

Inputs load_inputs(const std::vector<Port>& ports, const std::vector<InputSource>& sources,
                   const CommandArguments& arguments, Missing missing) {
  InputLoader loader(ports, arguments);
  for (const bool named : {true, false}) {
    for (const InputSource& source : sources) {
      if (source.port.has_value() == named) loader.load(source, sources.size());
    }
  }
  Inputs inputs = loader.finish(missing);
  require_flags_apply(arguments, inputs);
  return inputs;
}

std::optional<double> next_frame(Inputs& inputs, const std::vector<Port>& ports,
                                 const CommandArguments& arguments) {
  const OpenVideo& video = *inputs.video;
  std::optional<VideoFrame> next = video.media->next_frame();
  if (!next) return std::nullopt;
  inputs.photo = photo_input(std::move(next->photo), ports[video.port], arguments);
  inputs.tensors[video.port] = inputs.photo->tensor;
  return next->time;
}

Inputs read_inputs(const std::vector<Port>& ports, const CommandArguments& arguments,
                   Missing missing) {
  Inputs inputs = load_inputs(ports, parse_sources(ports, arguments), arguments, missing);
  for (const std::string& line : inputs.notes) note(line);
  return inputs;
}

}  // namespace dunnock::cli
