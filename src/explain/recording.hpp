#pragma once

// What a real run wrote, and runs of trusted back ends beside it. Its tensors are too many to keep,
// so it runs again in step with each of those.

#include "explain/difference.hpp"
#include "explain/tagged_graph.hpp"

namespace dunnock::explain {

/// A tensor that the real run wrote. In a loop there is one for each trip.
struct Sample {
  /// An index into the steps, or -1 for one of the model's outputs.
  int step = -1;
  /// For an output, its place among the model's.
  int tag = kNoTag;
  DataType type{};
  Quantization quantization{};
  Extremes extremes{};
  size_t hash = 0;
};

/// Of a tensor's bytes.
size_t hash_of(const TensorView& tensor);

struct Recording {
  /// What wrote the samples, but for the outputs.
  Model model;
  std::vector<RecordedWorkload> steps{};
  /// In the order that they were written, and then the outputs of each run.
  std::vector<Sample> samples{};
  size_t first_output = 0;
  /// The tensors of the samples from `first_output` on.
  std::vector<Tensor> outputs{};
  /// The first sample that a later run of the model was found not to repeat.
  std::optional<size_t> first_unrepeated{};
};

/// Runs the optimised graph as the options say. If a device takes part, it does so a second time,
/// with what each of the device's kernels writes brought back to the host.
Recording record(const TaggedGraph& graph, const Notes& notes, const Options& options,
                 const Trial& trial);

/// Is given a sample's index and tensor, and the one that a trusted back end has in its place.
using Match = std::function<void(size_t sample, const TensorView& real, const TensorView& trusted)>;

struct ReplayOptions {
  /// Replaces each tensor that has a sample with that sample, once it has been matched. What
  /// follows then starts from what the real run started from, so no error is carried.
  bool follow = false;
  /// Jitters the inputs, and every float tensor once it is written.
  double noise = 0;
  /// Sees each tensor as the next node will.
  std::function<void(int tag, const TensorView&)> see{};
};

/// The optimised or the original graph on the trusted back ends, ready to run beside a recording.
class Replayer {
 public:
  /// All but the options must outlive it. `exposed` is as for TaggedGraph::load, and has an entry
  /// for each tag.
  Replayer(const TaggedGraph& graph, const TaggedGraph& recorded, Recording& recording,
           const Options& options, std::vector<bool> exposed);

  Outcome run(Trial trial, const ReplayOptions& options, const Match& match) const;

 private:
  const TaggedGraph& graph_;
  const TaggedGraph& recorded_;
  Recording& recording_;
  /// For each of this graph's tags, the samples of that tensor, in order.
  std::vector<std::vector<size_t>> samples_;
  std::optional<Model> model_;
};

}  // namespace dunnock::explain
