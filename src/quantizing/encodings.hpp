#pragma once

// Chooses how each integer tensor of the main graph is stored, in two passes over the samples: one
// for the channels' factors, and one for the ranges of what those leave.

#include "quantizing/probes.hpp"
#include "quantizing/regions.hpp"

namespace dunnock::quantizing {

struct Encoding {
  /// The type and the quantisation of the tensor, once it is divided by the factors.
  TensorInfo info{};
  /// For each channel, or empty.
  Floats factors{};
  /// For a layer's result that only floats are made of. It has no factors.
  TensorInfo wide{};
};

/// The values that make a difference to whatever reads this one, such as those that ReLU keeps.
Interval live_interval(const ir::Graph& graph, const ir::Links& links, Value value);

class Encodings {
 public:
  /// Both must outlive it.
  Encodings(const ir::Graph& graph, const std::vector<Layer>& layers);

  /// The first pass, which may have nothing to watch.
  void watch_channels(Probes& probes);
  void choose_factors();
  /// The second.
  void watch_values(Probes& probes);
  void choose_ranges();

  /// For any operand or result of a node in the regions.
  [[nodiscard]] Encoding of(Value value) const;
  /// As for find_regions.
  [[nodiscard]] const std::vector<bool>& in_floats() const { return in_floats_; }

 private:
  /// Sets of values, each known by one of them.
  class Sets {
   public:
    explicit Sets(size_t values = 0);
    void join(Value one, Value other) { parents_[find(one)] = find(other); }
    [[nodiscard]] size_t find(Value value) const;

   private:
    mutable std::vector<size_t> parents_;
  };

  /// A tensor whose values are rounded, rather than only moved.
  struct Source {
    Value value = Value::None;
    Interval live{};
  };

  /// Tensors that have the same factors. They have none if it is pinned.
  struct Family {
    bool is_pinned = false;
    std::vector<Value> sources{};
    std::vector<Reader> readers{};
    Floats factors{};
    /// The bound of a clamp that saturation has to stand in for, or 0.
    float ceiling = 0;
  };

  /// Tensors that have the same scale and zero point.
  struct Group {
    Histogram histogram{};
    TensorInfo info{};
  };

  /// Finds the regions, and the sources, families and groups within them.
  void arrange();
  [[nodiscard]] TensorFactors factors_for(const Family& own) const;
  void link(const ir::Node& node, std::vector<Value>& pinned);
  [[nodiscard]] bool passes_factors(const ir::Node& node) const;
  [[nodiscard]] bool is_raw_input(Value value) const;
  Family& family(Value value) { return families_[family_sets_.find(value)]; }

  const ir::Graph& graph_;
  const std::vector<Layer>& layers_;
  ir::Links links_;
  std::vector<bool> in_floats_;
  /// By value.
  std::vector<std::optional<ChannelRanges>> channels_;
  Regions regions_;
  Sets family_sets_;
  Sets group_sets_;
  std::vector<Source> sources_;
  /// By the values that stand for their sets.
  std::vector<Family> families_;
  std::vector<Group> groups_;
};

}  // namespace dunnock::quantizing
