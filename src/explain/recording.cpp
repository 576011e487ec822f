#include "explain/recording.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/memory.hpp"
#include "explain/rerun.hpp"

namespace dunnock::explain {
namespace {

/// Under fp16, a tensor of the original graph may be float16 in the recorded one.
void take_elements(const Tensor& real, const MutableTensorView& tensor) {
  if (real.bytes().size() == tensor.bytes().size()) {
    copy_bytes(tensor.mutable_bytes().data(), real.bytes().data(), real.bytes().size());
  } else if (real.shape().element_count() == tensor.shape().element_count()) {
    write_reals(read_reals(real), tensor);
  }
}

}  // namespace

size_t hash_of(const TensorView& tensor) {
  const std::span<const std::byte> bytes = tensor.bytes();
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

Recording record(const TaggedGraph& graph, const Notes& notes, const Options& options,
                 const Trial& trial) {
  Recording recording{graph.load(options)};
  const Visit keep = [&](int step, int tag, const MutableTensorView& tensor) {
    recording.samples.push_back({step, tag, tensor.type(), notes[tag].info.quantization,
                                 extremes_of(tensor), hash_of(tensor)});
  };
  const Outcome real = graph.run(recording.model, trial, keep);
  recording.steps = real.steps;

  if (std::ranges::any_of(real.steps, &RecordedWorkload::on_device)) {
    // Only the ends of fused kernels are exposed, so that those stay fused.
    std::vector<bool> exposed(notes.size());
    for (const RecordedWorkload& step : real.steps) {
      if (!step.on_device || step.nodes.empty()) continue;
      for (const int tag : graph.nodes()[step.nodes.back()].outputs) exposed[tag] = true;
    }
    recording.samples.clear();
    recording.model = graph.load(options, exposed);
    recording.steps = graph.run(recording.model, trial, keep).steps;
  }

  recording.first_output = recording.samples.size();
  const std::vector<Port>& ports = graph.module().outputs;
  for (const Tensors& outputs : real.outputs) {
    for (int port = 0; port < std::ssize(ports); ++port) {
      const Tensor& tensor = recording.outputs.emplace_back(outputs[port]);
      recording.samples.push_back(
          {-1, port, tensor.type(), ports[port].info.quantization, extremes_of(tensor)});
    }
  }
  return recording;
}

Replayer::Replayer(const TaggedGraph& graph, const TaggedGraph& recorded, Recording& recording,
                   const Options& options, std::vector<bool> exposed)
    : graph_(graph), recorded_(recorded), recording_(recording), samples_(exposed.size()) {
  std::vector<std::vector<size_t>> written(exposed.size());
  for (size_t index = 0; index < recording.first_output; ++index) {
    written[recording.samples[index].tag].push_back(index);
  }
  // A tag that both graphs have says that its roots in the two hold the same elements.
  for (int tag = 0; tag < std::ssize(exposed); ++tag) {
    const int own = graph.origin(tag).root;
    const int theirs = recorded.origin(tag).root;
    if (own == kNoTag || theirs == kNoTag || written[theirs].empty()) continue;
    if (samples_[own].empty()) samples_[own] = written[theirs];
    exposed[own] = true;
  }
  model_ = graph.load(options, exposed);
}

Outcome Replayer::run(Trial trial, const ReplayOptions& options, const Match& match) const {
  std::vector<int> uses(recording_.first_output);
  for (const std::vector<size_t>& samples : samples_) {
    for (const size_t index : samples) ++uses[index];
  }
  Rerun real(recorded_, recording_, trial, std::move(uses));

  uint32_t seed = 0;
  std::vector<Tensor> copies;
  std::vector<Input> inputs;
  for (const Input& input : trial.inputs) {
    jitter(copies.emplace_back(input.tensor), options.noise, ++seed);
    inputs.emplace_back(input.name, copies.back());
  }
  trial.inputs = inputs;

  std::vector<size_t> seen(samples_.size());
  Outcome outcome = graph_.run(*model_, trial, [&](int, int tag, const MutableTensorView& tensor) {
    if (seen[tag] < samples_[tag].size()) {
      const size_t index = samples_[tag][seen[tag]++];
      if (const std::optional<Tensor> sample = real.take(index)) {
        match(index, *sample, tensor);
        if (options.follow) take_elements(*sample, tensor);
      }
    }
    jitter(tensor, options.noise, ++seed);
    if (options.see) options.see(tag, tensor);
  });

  const size_t ports = graph_.module().outputs.size();
  for (size_t index = 0; index < outcome.outputs.size() * ports; ++index) {
    match(recording_.first_output + index, recording_.outputs[index],
          outcome.outputs[index / ports][index % ports]);
  }
  return outcome;
}

}  // namespace dunnock::explain
