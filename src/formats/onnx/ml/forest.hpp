#pragma once

// Decision trees, in a form in which every sample goes down every tree a level at a time.

#include "formats/onnx/ml/machine_learning.hpp"

namespace dunnock::onnx {

// These have TreeEnsemble's numbers.
enum class BranchMode { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member };
enum class Aggregate { Average, Sum, Min, Max };

/// The nodes of a forest are numbered with its leaves first, and then its branches.
struct Branch {
  BranchMode mode = BranchMode::LessEqual;
  int64_t feature = 0;
  double threshold = 0;
  Reals members{};
  bool missing_is_true = false;
  int64_t if_true = 0;
  int64_t if_false = 0;
};

/// What a leaf gives to one target.
struct Vote {
  int64_t leaf = 0;
  int64_t target = 0;
  double weight = 0;
};

/// Its nodes' numbers must be in range. All else is checked as it is lowered.
struct Forest {
  int64_t leaves = 0;
  std::vector<Branch> branches{};
  Integers roots{};
  std::vector<Vote> votes{};
  int64_t targets = 1;
  Aggregate aggregate = Aggregate::Sum;
};

/// The aggregated votes for each sample of the layer's input, as [samples, targets] of `type`. A
/// target that gets no vote is 0.
Term forest_scores(SourceLayer& layer, const Forest& forest, DataType type);

}  // namespace dunnock::onnx
