#include "commands/runner.hpp"

#include <algorithm>
#include <chrono>

#include "arrays/numpy.hpp"
#include "inputs/waveform.hpp"
#include "io/console.hpp"
#include "io/files.hpp"
#include "results/drawing.hpp"

namespace dunnock::cli {
namespace {

constexpr int kTop = 5;
/// For each window of a recording, and each frame of a video.
constexpr int kTopOfPart = 1;

std::size_t tied_port(const std::vector<Port>& ports, const std::string& name, const char* side) {
  const std::optional<std::size_t> port = find_port(ports, name);
  if (!port) {
    fail(ErrorKind::InvalidArgument,
         "--tie takes OUTPUT=INPUT, but there is no {0} named '{1}'. The model's {0}s: {2}", side,
         name, describe(ports));
  }
  return *port;
}

/// Adds `part` of `count` to a mean.
void accumulate(const Tensor& mean, const Tensor& part, std::int64_t count, const Port& port) {
  if (part.shape() != mean.shape()) {
    fail(ErrorKind::InvalidInput,
         "output '{}' is {} in one window and {} in another, so has no mean", port.name,
         to_string(mean.shape()), to_string(part.shape()));
  }
  const std::span<double> sums = mean.mutable_values<double>();
  const std::span<const double> values = part.values<double>();
  for (std::size_t at = 0; at < sums.size(); ++at)
    sums[at] += values[at] / static_cast<double>(count);
}

/// Each output of all the runs, along a new first axis.
Tensors stack(const std::vector<Tensors>& runs) {
  std::vector<NamedTensor> stacked;
  for (const NamedTensor& first : runs[0]) {
    Shape shape{std::ssize(runs)};
    for (const std::int64_t size : first.tensor.shape()) shape.push_back(size);
    const Tensor all(first.tensor.type(), shape);
    auto to = all.mutable_bytes().begin();
    for (const Tensors& run : runs) to = std::ranges::copy(run[stacked.size()].bytes(), to).out;
    stacked.push_back({first.name, all});
  }
  return Tensors(std::move(stacked));
}

/// It is checked at each frame, so that a long video doesn't fail only at its end.
void require_stackable(const Tensors& first, const Tensors& later) {
  for (std::size_t index = 0; const NamedTensor& output : first) {
    const Shape& shape = later[index++].shape();
    if (shape == output.tensor.shape()) continue;
    fail(ErrorKind::InvalidInput,
         "output '{}' is {} in one frame and {} in another, so -o can't stack them; use --json",
         output.name, to_string(output.tensor.shape()), to_string(shape));
  }
}

}  // namespace

ModelRunner::ModelRunner(const Model& model, const CommandArguments& arguments)
    : model_(model),
      arguments_(arguments),
      decoder_(model, arguments),
      session_(model.session()),
      nans_(model, arguments),
      tied_inputs_(model.inputs().size()),
      tied_outputs_(model.outputs().size()) {
  for (const TieNames& tie : arguments.ties) {
    tied_outputs_[tied_port(model.outputs(), tie.output, "output")] = true;
    tied_inputs_[tied_port(model.inputs(), tie.input, "input")] = true;
  }
  const auto quantized = [](const Port& output) { return !output.info.quantization.empty(); };
  if (arguments.dequantize && arguments.output.empty()) {
    note("Warning: --dequantize has no effect, as it changes only what -o saves");
  } else if (arguments.dequantize && std::ranges::none_of(model.outputs(), quantized)) {
    note("Warning: --dequantize has no effect, as no output is quantised");
  }
  // State isn't reported, unless it is all that there is.
  if (std::count(tied_outputs_.begin(), tied_outputs_.end(), false) == 0) tied_outputs_.flip();
}

void ModelRunner::start(const Inputs& inputs) {
  session_.reset();
  nans_.restart();
  for (const TieNames& tie : arguments_.ties) {
    session_.tie(tie.output, tie.input,
                 inputs.tensors[tied_port(model_.inputs(), tie.input, "input")]);
  }
}

Tensors ModelRunner::run_once(const Inputs& inputs) {
  std::vector<Input> bindings;
  for (std::size_t index = 0; index < inputs.tensors.size(); ++index) {
    if (tied_inputs_[index]) continue;
    bindings.emplace_back(
        arguments_.ties.empty() ? std::string_view() : model_.inputs()[index].name,
        inputs.tensors[index]);
  }
  nans_.before_run(session_);
  RunOptions options;
  if (arguments_.timeout) {
    options.deadline =
        std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(
                                               std::chrono::duration<double>(*arguments_.timeout));
  }
  return session_.run(bindings, options);
}

std::vector<Tensor> ModelRunner::reals_of(const Tensors& outputs, const Inputs& inputs,
                                          MemoryAllowance& allowance) {
  for (const NamedTensor& output : outputs) {
    allowance.spend(output.name, output.tensor.type(), output.tensor.shape());
  }
  std::vector<Tensor> reals(outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    reals[index] = real_values(outputs[index], model_.outputs()[index].info.quantization);
  }
  nans_.after_run(inputs, tied_inputs_, reals);
  return reals;
}

Result ModelRunner::interpret(const Tensors& outputs, Inputs& inputs, int top,
                              MemoryAllowance& allowance, const OutputPaths& to,
                              std::vector<std::uint8_t>& mask) {
  const std::vector<Tensor> reals = reals_of(outputs, inputs, allowance);
  Result result;
  result.outputs = decoder_.summarize(reals, tied_outputs_, inputs.photo.has_value(), top);
  if (inputs.photo) mask = decoder_.locate(reals, *inputs.photo, result);
  decoder_.require_flags_used(result);
  if (to.draw.empty()) return result;
  if (result.detections) {
    draw_detections(inputs.photo->photo, *result.detections);
  } else {
    draw_mask(inputs.photo->photo, mask);
  }
  return result;
}

Result ModelRunner::run_single(Inputs& inputs, const OutputPaths& to) {
  const Tensors outputs = run_once(inputs);
  MemoryAllowance allowance(arguments_.options.limits);
  std::vector<std::uint8_t> mask;
  Result result = interpret(outputs, inputs, kTop, allowance, to, mask);
  if (!to.mask.empty()) {
    const Photo& photo = inputs.photo->photo;
    write_file(to.mask,
               codecs().encode_indexed_png(photo.width, photo.height, mask, mask_palette()));
  }
  if (!to.draw.empty()) {
    const bool jpeg = has_extension(to.draw, {".jpg", ".jpeg"});
    write_file(to.draw, (jpeg ? codecs().encode_jpeg : codecs().encode_png)(inputs.photo->photo));
  }
  if (!to.output.empty()) save({outputs}, to.output);
  return result;
}

void ModelRunner::run_frames(Inputs& inputs, const OutputPaths& to, const Report& report) {
  if (!inputs.recordings.empty()) {
    fail(ErrorKind::InvalidInput, "a video's frames and a recording's windows can't run together");
  }
  if (!to.mask.empty()) {
    fail(ErrorKind::InvalidArgument,
         "--mask saves one photo's classes; for a video, use -o or --draw");
  }
  const OpenVideo& video = *inputs.video;
  const std::unique_ptr<VideoWriter> drawn =
      to.draw.empty() ? nullptr
                      : codecs().create_video(to.draw, video.media->contents().frame_rate);
  std::vector<Tensors> runs;
  MemoryAllowance allowance(arguments_.options.limits);
  for (FramePlace place;; ++place.index) {
    if (to.output.empty()) allowance = MemoryAllowance(arguments_.options.limits);
    Tensors outputs = run_once(inputs);
    std::vector<std::uint8_t> mask;
    Result result = interpret(outputs, inputs, kTopOfPart, allowance, to, mask);
    result.frame = place;
    report(result);
    if (drawn) drawn->add(inputs.photo->photo, place.time);
    if (!runs.empty()) require_stackable(runs[0], outputs);
    if (!to.output.empty()) runs.push_back(std::move(outputs));

    try {
      const std::optional<double> time = next_frame(inputs, model_.inputs(), arguments_);
      if (!time) break;
      place.time = *time;
    } catch (const Error& error) {
      fail(ErrorKind::InvalidInput, "{}: after {:.3f} s: {}", video.path, place.time, error.what());
    }
  }
  if (drawn) drawn->finish();
  if (!runs.empty()) save(runs, to.output);
}

Result ModelRunner::run_windows(Inputs& inputs, const OutputPaths& to) {
  for (const OpenRecording& recording : inputs.recordings) {
    require_waveform(model_, recording.port);
    require_rate(model_.inputs()[recording.port], arguments_.sound);
  }
  const bool kept = !to.output.empty();
  Result result;
  const SoundInput& longest =
      std::ranges::max_element(inputs.recordings, {}, [](const OpenRecording& recording) {
        return recording.sound.windows();
      })->sound;
  const std::int64_t count = longest.windows();
  std::vector<Tensors> runs;
  std::vector<Tensor> means;
  MemoryAllowance allowance(arguments_.options.limits);
  for (std::int64_t window = 0; window < count; ++window) {
    if (!kept) allowance = MemoryAllowance(arguments_.options.limits);
    for (const OpenRecording& recording : inputs.recordings) {
      inputs.tensors[recording.port] = recording.sound.window(window);
    }
    Tensors outputs = run_once(inputs);
    const std::vector<Tensor> reals = reals_of(outputs, inputs, allowance);
    for (std::size_t index = 0; index < reals.size(); ++index) {
      if (window == 0) means.emplace_back(DataType::Float64, reals[index].shape());
      // A state may grow, as a cache does.
      if (tied_outputs_[index] && !kept) continue;
      accumulate(means[index], reals[index], count, model_.outputs()[index]);
    }
    result.windows.push_back({longest.start(window), longest.end(window),
                              decoder_.summarize(reals, tied_outputs_, false, kTopOfPart)});
    if (kept) runs.push_back(std::move(outputs));
  }
  result.outputs = decoder_.summarize(means, tied_outputs_, false, kTop);
  decoder_.require_flags_used(result);
  if (kept) save(runs, to.output);
  return result;
}

void ModelRunner::save(const std::vector<Tensors>& runs, const std::string& path) const {
  const bool stacked = runs.size() > 1;
  const Tensors outputs = stacked ? stack(runs) : runs[0];
  std::vector<NamedTensor> saved(outputs.begin(), outputs.end());
  for (std::size_t index = 0; arguments_.dequantize && index < saved.size(); ++index) {
    Quantization quantization = model_.outputs()[index].info.quantization;
    if (stacked && quantization.per_axis()) ++quantization.axis;
    if (!quantization.empty()) saved[index].tensor = dequantize(outputs[index], quantization);
  }
  write_file(path,
             path.ends_with(".npy") ? encode_npy(saved[0].tensor) : encode_npz(Tensors(saved)));
}

void ModelRunner::run(Inputs inputs, const OutputPaths& to, const Report& report) {
  start(inputs);
  if (inputs.video) return run_frames(inputs, to, report);
  report(inputs.recordings.empty() ? run_single(inputs, to) : run_windows(inputs, to));
}

}  // namespace dunnock::cli
