// Reads the two ways in which ai.onnx.ml describes a forest.

#include <algorithm>
#include <cmath>

#include "formats/onnx/ml/forest.hpp"

namespace dunnock::onnx {
namespace {

using List = std::span<const int64_t>;

List list_of(SourceLayer& layer, std::string_view name, size_t length) {
  const List list = layer.integer_view(name);
  require_length(name, list.size(), static_cast<int64_t>(length));
  return list;
}

/// What both ways list for each node.
class NodeLists {
 public:
  NodeLists(SourceLayer& layer, Reals thresholds)
      : thresholds_(std::move(thresholds)),
        features_(list_of(layer, "nodes_featureids", size())),
        if_true_(list_of(layer, "nodes_truenodeids", size())),
        if_false_(list_of(layer, "nodes_falsenodeids", size())),
        missing_(layer.integer_view("nodes_missing_value_tracks_true")) {
    if (!missing_.empty()) list_of(layer, "nodes_missing_value_tracks_true", size());
    // They are hints for laying the trees out.
    for (const char* name : {"nodes_hitrates", "nodes_hitrates_as_tensor"}) layer.accept(name);
  }

  [[nodiscard]] size_t size() const { return thresholds_.size(); }
  /// Its children are as the file names them.
  [[nodiscard]] Branch branch(size_t node, BranchMode mode) const {
    return {.mode = mode,
            .feature = features_[node],
            .threshold = thresholds_[node],
            .missing_is_true = !missing_.empty() && missing_[node] != 0,
            .if_true = if_true_[node],
            .if_false = if_false_[node]};
  }

 private:
  Reals thresholds_;
  List features_;
  List if_true_;
  List if_false_;
  List missing_;
};

BranchMode mode_named(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                   "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) unsupported("the mode \"{}\" isn't implemented", name);
  return static_cast<BranchMode>(found - kNames.begin());
}

/// The forest's number for each node that the file names by its tree's id and its own.
class NodeNumbers {
 public:
  NodeNumbers(List trees, List ids, const Integers& numbers) {
    for (size_t i = 0; i < ids.size(); ++i) entries_.push_back({{trees[i], ids[i]}, numbers[i]});
    if (!std::ranges::is_sorted(entries_)) std::ranges::sort(entries_);
    const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::first);
    if (twice != entries_.end()) {
      invalid("tree {} has node {} twice", twice->first.first, twice->first.second);
    }
  }

  [[nodiscard]] int64_t of(int64_t tree, int64_t id) const {
    const auto found = std::ranges::lower_bound(entries_, std::pair(tree, id), {}, &Entry::first);
    if (found == entries_.end() || found->first != std::pair(tree, id)) {
      invalid("tree {} has no node {}", tree, id);
    }
    return found->second;
  }

 private:
  using Entry = std::pair<std::pair<int64_t, int64_t>, int64_t>;
  std::vector<Entry> entries_;
};

/// The older way, in which the votes' attributes start with "class" or "target".
Forest forest_by_ids(SourceLayer& layer, std::string_view prefix) {
  const NodeLists lists(layer, real_list(layer, "nodes_values"));
  const List trees = list_of(layer, "nodes_treeids", lists.size());
  const std::vector<std::string_view> modes = layer.strings("nodes_modes");
  require_length("nodes_modes", modes.size(), std::ssize(trees));
  Forest forest{.leaves = std::ranges::count(modes, "LEAF")};
  Integers in_order;
  for (int64_t leaf = 0, branch = forest.leaves; const std::string_view mode : modes) {
    in_order.push_back(mode == "LEAF" ? leaf++ : branch++);
  }
  const NodeNumbers numbers(trees, list_of(layer, "nodes_nodeids", lists.size()), in_order);
  std::set<int64_t> seen;
  forest.branches.reserve(lists.size() - forest.leaves);
  for (size_t node = 0; node < lists.size(); ++node) {
    // A tree's first node is its root.
    if (seen.insert(trees[node]).second) forest.roots.push_back(in_order[node]);
    if (in_order[node] < forest.leaves) continue;
    Branch& branch = forest.branches.emplace_back(lists.branch(node, mode_named(modes[node])));
    branch.if_true = numbers.of(trees[node], branch.if_true);
    branch.if_false = numbers.of(trees[node], branch.if_false);
  }
  const Reals weights = real_list(layer, text("{}_weights", prefix));
  const List voting_trees = list_of(layer, text("{}_treeids", prefix), weights.size());
  const List voters = list_of(layer, text("{}_nodeids", prefix), weights.size());
  const List targets = list_of(layer, text("{}_ids", prefix), weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    // Old converters give weights to branches too, where no sample ends.
    const int64_t node = numbers.of(voting_trees[i], voters[i]);
    if (node < forest.leaves) forest.votes.push_back({node, targets[i], weights[i]});
  }
  return forest;
}

/// TreeEnsemble's way, in which branches and leaves are each known by their positions.
Forest forest_by_positions(SourceLayer& layer) {
  const NodeLists lists(layer, real_tensor(layer, "nodes_splits"));
  const Reals modes = real_tensor(layer, "nodes_modes");
  require_length("nodes_modes", modes.size(), static_cast<int64_t>(lists.size()));
  const List true_is_leaf = list_of(layer, "nodes_trueleafs", lists.size());
  const List false_is_leaf = list_of(layer, "nodes_falseleafs", lists.size());
  const Reals weights = real_tensor(layer, "leaf_weights");
  const List targets = list_of(layer, "leaf_targetids", weights.size());
  Forest forest{.leaves = std::ssize(weights)};
  for (int64_t leaf = 0; leaf < forest.leaves; ++leaf) {
    forest.votes.push_back({leaf, targets[leaf], weights[leaf]});
  }
  const auto number_of = [&](int64_t position, bool is_leaf) {
    if (position < 0 || position >= (is_leaf ? forest.leaves : std::ssize(modes))) {
      invalid("it has no {} {}", is_leaf ? "leaf" : "branch", position);
    }
    return is_leaf ? position : forest.leaves + position;
  };
  // The sets follow each other in the branches' order, and a NaN ends each.
  const Reals members =
      layer.has("membership_values") ? real_tensor(layer, "membership_values") : Reals{};
  auto next = members.begin();
  for (size_t node = 0; node < lists.size(); ++node) {
    if (!(modes[node] >= 0 && modes[node] <= static_cast<int>(BranchMode::Member))) {
      unsupported("mode {} isn't implemented", modes[node]);
    }
    Branch& branch = forest.branches.emplace_back(
        lists.branch(node, static_cast<BranchMode>(static_cast<int>(modes[node]))));
    branch.if_true = number_of(branch.if_true, true_is_leaf[node] != 0);
    branch.if_false = number_of(branch.if_false, false_is_leaf[node] != 0);
    if (branch.mode != BranchMode::Member) continue;
    const auto end = std::find_if(next, members.end(), [](double x) { return std::isnan(x); });
    branch.members.assign(next, end);
    next = end == members.end() ? end : end + 1;
  }
  if (next != members.end()) invalid("membership_values has more sets than its branches take");
  for (const int64_t root : layer.integer_view("tree_roots")) {
    forest.roots.push_back(number_of(root, false));
  }
  return forest;
}

/// The scores, and the base values if there are any.
Term based_scores(SourceLayer& layer, const Forest& forest, DataType type) {
  const Term scores = forest_scores(layer, forest, type);
  const Reals bases = real_list(layer, "base_values");
  if (bases.empty()) return scores;
  require_length("base_values", bases.size(), forest.targets);
  return scores + constant_of(layer, type, {forest.targets}, bases);
}

DataType sum_type(SourceLayer& layer) {
  return layer.input(0).type() == DataType::Float64 ? DataType::Float64 : DataType::Float32;
}

}  // namespace

void tree_ensemble(SourceLayer& layer) {
  Forest forest = forest_by_positions(layer);
  forest.targets = layer.positive("n_targets");
  forest.aggregate = static_cast<Aggregate>(layer.bounded("aggregate_function", 1, 0, 3));
  const auto transform = static_cast<PostTransform>(layer.bounded("post_transform", 0, 0, 4));
  layer.output(transformed(forest_scores(layer, forest, sum_type(layer)), transform)
                   .cast(layer.input(0).type()));
}

void tree_ensemble_regressor(SourceLayer& layer) {
  constexpr std::array kAggregates{Aggregate::Sum, Aggregate::Average, Aggregate::Min,
                                   Aggregate::Max};
  Forest forest = forest_by_ids(layer, "target");
  forest.targets = layer.positive("n_targets");
  forest.aggregate =
      kAggregates[layer.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  layer.output(transformed(based_scores(layer, forest, sum_type(layer)), read_post_transform(layer))
                   .cast(DataType::Float32));
}

void tree_ensemble_classifier(SourceLayer& layer) {
  const Classes classes(layer, "classlabels_int64s");
  if (classes.count() < 2) unsupported("a classifier of one class isn't implemented");
  const PostTransform transform = read_post_transform(layer);
  Forest forest = forest_by_ids(layer, "class");
  // Two classes may have one score, which is the second's although it is filed under the first.
  const bool has_one_score =
      classes.count() == 2 &&
      std::ranges::all_of(forest.votes, [](const Vote& vote) { return vote.target == 0; });
  if (has_one_score && real_list(layer, "base_values").size() == 2) {
    unsupported("runtimes disagree on two base values for one score; give it just one");
  }
  forest.targets = has_one_score ? 1 : classes.count();
  // Rounded just once, so that equal votes tie whatever their order.
  const Term scores = based_scores(layer, forest, DataType::Float64).cast(sum_type(layer));
  if (!has_one_score) return classes.output(highest(scores), transformed(scores, transform));
  const bool is_probability =
      transform == PostTransform::None &&
      std::ranges::all_of(forest.votes, [](const Vote& vote) { return vote.weight >= 0; });
  const double total = is_probability ? 1 : 0;
  classes.output(scores.at(0, 1).compare(op::CompareKind::Greater, total / 2),
                 scores_of_both(scores, transform, total));
}

}  // namespace dunnock::onnx
