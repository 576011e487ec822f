#include "commands/runner.hpp"

#include <algorithm>
#include <chrono>

#include "arrays/numpy.hpp"
#include "io/console.hpp"
#include "io/files.hpp"
#include "results/drawing.hpp"

namespace dunnock::cli {
namespace {

constexpr int kTop = 5;
constexpr int kTopOfWindow = 1;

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

void save_pictures(Photo& photo, const Result& result, const std::vector<std::uint8_t>& mask,
                   const Destinations& to) {
  if (!to.mask.empty()) {
    write_file(to.mask, encode_indexed_png(photo.width, photo.height, mask, mask_palette()));
  }
  if (to.draw.empty()) return;
  if (result.detections) {
    draw_detections(photo, *result.detections);
  } else {
    draw_mask(photo, mask);
  }
  write_file(to.draw, is_jpeg_path(to.draw) ? encode_jpeg(photo) : encode_png(photo));
}

}  // namespace

Runner::Runner(const Model& model, const Arguments& arguments)
    : model_(model),
      arguments_(arguments),
      interpreter_(model, arguments),
      session_(model.session()),
      tied_inputs_(model.inputs().size()),
      tied_outputs_(model.outputs().size()) {
  for (const Tie& tie : arguments.ties) {
    tied_outputs_[tied_port(model.outputs(), tie.output, "output")] = true;
    tied_inputs_[tied_port(model.inputs(), tie.input, "input")] = true;
  }
  // State isn't reported, unless it is all that there is.
  if (std::count(tied_outputs_.begin(), tied_outputs_.end(), false) == 0) tied_outputs_.flip();
}

void Runner::start(const Inputs& inputs) {
  session_.reset();
  for (const Tie& tie : arguments_.ties) {
    session_.tie(tie.output, tie.input,
                 inputs.tensors[tied_port(model_.inputs(), tie.input, "input")]);
  }
}

Tensors Runner::run_once(const Inputs& inputs) {
  std::vector<Input> bindings;
  for (std::size_t index = 0; index < inputs.tensors.size(); ++index) {
    if (tied_inputs_[index]) continue;
    bindings.emplace_back(
        arguments_.ties.empty() ? std::string_view() : model_.inputs()[index].name,
        inputs.tensors[index]);
  }
  RunOptions options;
  if (arguments_.timeout) {
    options.deadline =
        std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(
                                               std::chrono::duration<double>(*arguments_.timeout));
  }
  return session_.run(bindings, options);
}

std::vector<Tensor> Runner::reals_of(const Tensors& outputs, Allowance& allowance) const {
  for (const NamedTensor& output : outputs) {
    allowance.spend(output.name, output.tensor.type(), output.tensor.shape());
  }
  std::vector<Tensor> reals(outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    reals[index] = real_values(outputs[index], model_.outputs()[index].info.quantization);
  }
  return reals;
}

Tensors Runner::run_windows(Inputs& inputs, bool kept, Result& result) {
  const SoundInput& longest =
      std::ranges::max_element(inputs.recordings, {}, [](const Recording& recording) {
        return recording.sound.windows();
      })->sound;
  const std::int64_t count = longest.windows();
  std::vector<Tensors> runs;
  std::vector<Tensor> means;
  Allowance allowance(arguments_.options.limits);
  for (std::int64_t window = 0; window < count; ++window) {
    if (!kept) allowance = Allowance(arguments_.options.limits);
    for (const Recording& recording : inputs.recordings) {
      inputs.tensors[recording.port] = recording.sound.window(window);
    }
    Tensors outputs = run_once(inputs);
    const std::vector<Tensor> reals = reals_of(outputs, allowance);
    for (std::size_t index = 0; index < reals.size(); ++index) {
      if (window == 0) means.emplace_back(DataType::Float64, reals[index].shape());
      // A state may grow, as a cache does.
      if (tied_outputs_[index] && !kept) continue;
      accumulate(means[index], reals[index], count, model_.outputs()[index]);
    }
    result.windows.push_back({longest.start(window), longest.end(window),
                              interpreter_.summarize(reals, tied_outputs_, false, kTopOfWindow)});
    if (kept) runs.push_back(std::move(outputs));
  }
  result.outputs = interpreter_.summarize(means, tied_outputs_, false, kTop);
  return runs.empty() ? Tensors() : count == 1 ? runs[0] : stack(runs);
}

void Runner::save(const Tensors& outputs, const std::string& path, bool stacked) const {
  std::vector<NamedTensor> saved(outputs.begin(), outputs.end());
  for (std::size_t index = 0; arguments_.dequantize && index < saved.size(); ++index) {
    Quantization quantization = model_.outputs()[index].info.quantization;
    if (stacked && quantization.per_axis()) ++quantization.axis;
    if (!quantization.empty()) saved[index].tensor = dequantize(outputs[index], quantization);
  }
  write_file(path,
             path.ends_with(".npy") ? encode_npy(saved[0].tensor) : encode_npz(Tensors(saved)));
}

Result Runner::run(Inputs inputs, const Destinations& to) {
  start(inputs);
  Result result;
  Tensors outputs;
  std::vector<std::uint8_t> mask;
  if (inputs.recordings.empty()) {
    outputs = run_once(inputs);
    Allowance allowance(arguments_.options.limits);
    const std::vector<Tensor> reals = reals_of(outputs, allowance);
    result.outputs = interpreter_.summarize(reals, tied_outputs_, inputs.photo.has_value(), kTop);
    if (inputs.photo) mask = interpreter_.locate(reals, *inputs.photo, result);
  } else {
    outputs = run_windows(inputs, !to.output.empty(), result);
  }
  interpreter_.require_flags_used(result);
  if (inputs.photo) save_pictures(inputs.photo->photo, result, mask, to);
  if (!to.output.empty()) save(outputs, to.output, result.windows.size() > 1);
  return result;
}

}  // namespace dunnock::cli
