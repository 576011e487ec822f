#pragma once

// Finds the same tensor in a graph before and after the passes. Each value's name is replaced by a
// number, its tag, since a pass gives a value's name to whatever replaces it.

#include <functional>
#include <string>
#include <vector>

#include "dunnock/model.hpp"
#include "graph/module.hpp"

namespace dunnock::explain {

inline constexpr int kNoTag = -1;

/// By tag.
struct TensorNote {
  /// The name that the tag has replaced.
  std::string name{};
  TensorInfo info{};
};
using Notes = std::vector<TensorNote>;

/// Gives every value a new tag.
void tag_all(ir::Graph& graph, Notes& notes);
/// Gives new tags to the values that the passes have added.
void tag_new(ir::Graph& graph, Notes& notes);

/// A workload, or a device's part of one.
struct RecordedWorkload {
  int id = 0;
  std::string name{};
  std::string backend{};
  std::string kernel{};
  std::vector<int> nodes{};
  bool on_device = false;
};

/// What all the runs of a comparison are given.
struct Trial {
  std::span<const Input> inputs{};
  int runs = 1;
  RunOptions options{};
  /// The variables that the first run starts from, if not the model's first.
  Tensors variables{};
  /// Whether the outputs include the exposed tensors, which then all take memory at once.
  bool gives_exposed = false;
};

struct Outcome {
  /// In the order that they first ran.
  std::vector<RecordedWorkload> steps{};
  /// Of each run.
  std::vector<Tensors> outputs{};
};

/// Is told of each tensor that a step has written, which it may change. `step` is an index into
/// Outcome::steps, and the tag is never a view's.
using Visit = std::function<void(int step, int tag, const MutableTensorView& tensor)>;

/// A module whose values all have tags.
class TaggedGraph {
 public:
  struct NodeTags {
    std::string name{};
    std::vector<int> inputs{};
    std::vector<int> outputs{};
    /// Such as `Convolution "conv1"`.
    std::string description{};
  };

  struct Origin {
    /// The value that this one is a reshaped view of, or itself; kNoTag if the graph lacks it.
    int root = kNoTag;
    /// The node that makes it, or -1.
    int node = -1;
    /// The value whose elements that node only moves, or kNoTag.
    int moved_from = kNoTag;
    /// Whether it is one of the model's inputs.
    bool is_input = false;
    /// Whether it is in the model's own graph, and not a subgraph.
    bool is_outer = false;
  };

  /// The notes must outlive it.
  TaggedGraph(ir::Module module, const Notes& notes);

  [[nodiscard]] const ir::Module& module() const { return module_; }
  /// In the order of Model::nodes().
  [[nodiscard]] const std::vector<NodeTags>& nodes() const { return nodes_; }
  [[nodiscard]] const Origin& origin(int tag) const { return origins_[tag]; }

  /// Loads the graph as it is, but with its own names. The values that `exposed` marks, by tag, are
  /// never fused away; those of the outer graph become further outputs, named by their tags.
  [[nodiscard]] Model load(Options options, const std::vector<bool>& exposed = {}) const;
  /// After this it can't be loaded, but the models that it has given still run.
  void free_weights();
  /// Runs a new session of a model from `load`.
  Outcome run(const Model& model, const Trial& trial, const Visit& visit) const;

 private:
  void index(const ir::Graph& graph, bool is_outer);

  ir::Module module_;
  const Notes& notes_;
  std::vector<NodeTags> nodes_;
  std::vector<Origin> origins_;
};

/// The tag that a name holds.
int tag_of(std::string_view name);

}  // namespace dunnock::explain
