#include "formats/onnx/ml/forest.hpp"

#include <algorithm>
#include <cmath>

namespace dunnock::onnx {
namespace {

using op::CompareKind;
using op::ReduceKind;

/// Every kind of branch becomes one or more tests of `reading <= bound`. A reading is a feature,
/// which these bits of its form may change.
constexpr int kNegated = 1;
/// NaN, which would fail every test, is read as -infinity, which passes every one.
constexpr int kMissingPasses = 2;
constexpr int kForms = 4;

struct Test {
  int64_t feature = 0;
  int form = 0;
  double bound = 0;
  int64_t passed = 0;
  int64_t failed = 0;
};

/// A test for each node, under the forest's numbers, and then those that some branches need more.
/// A leaf's test leads back to that leaf.
class Tests {
 public:
  explicit Tests(const Forest& forest) : all_(forest.leaves + forest.branches.size()) {
    int64_t node = 0;
    for (; node < forest.leaves; ++node) all_[node] = {.passed = node, .failed = node};
    for (const Branch& branch : forest.branches) {
      const Test test = first_test(branch);
      all_[node++] = test;
    }
  }

  [[nodiscard]] const std::vector<Test>& all() const { return all_; }

 private:
  static Test at_most(const Branch& branch) {
    return {branch.feature, branch.missing_is_true ? kMissingPasses : 0, branch.threshold,
            branch.if_true, branch.if_false};
  }

  /// The test of the other side of the same bound.
  static Test reversed(Test test) {
    test.form ^= kNegated;
    test.bound = -test.bound;
    return test;
  }

  /// The same ends for the same features, by the opposite comparison.
  static Test inverted(Test test) {
    test.form ^= kMissingPasses;
    std::swap(test.passed, test.failed);
    return test;
  }

  int64_t add(const Test& test) {
    all_.push_back(test);
    return std::ssize(all_) - 1;
  }

  /// A binary search that ends as `outcome` does for a feature that is one of `members`.
  Test search(Test outcome, std::span<const double> members) {
    if (members.size() == 1) {
      outcome.bound = members[0];
      outcome.passed = add(reversed(outcome));
      return outcome;
    }
    const size_t half = members.size() / 2;
    const int64_t lower = add(search(outcome, members.first(half)));
    const int64_t upper = add(search(outcome, members.subspan(half)));
    return {outcome.feature, outcome.form, members[half - 1], lower, upper};
  }

  Test first_test(const Branch& branch) {
    Test test = at_most(branch);
    if (branch.mode == BranchMode::Member) {
      if (branch.members.empty()) invalid("a branch's set has no members");
      Reals members = branch.members;
      std::ranges::sort(members);
      return search(test, members);
    }
    if (std::isnan(branch.threshold)) unsupported("a branch's threshold is NaN");
    switch (branch.mode) {
      case BranchMode::Less: return reversed(inverted(test));
      case BranchMode::GreaterEqual: return reversed(test);
      case BranchMode::Greater: return inverted(test);
      case BranchMode::Equal: return search(test, {&branch.threshold, 1});
      case BranchMode::NotEqual:
        test.form = kMissingPasses;  // NaN differs from everything.
        return search(inverted(test), {&branch.threshold, 1});
      default: return test;
    }
  }

  std::vector<Test> all_;
};

constexpr int64_t kNoTarget = -1;
constexpr int64_t kSeveralTargets = -2;

int64_t common_target(int64_t one, int64_t other) {
  if (one == kNoTarget || one == other) return other;
  return other == kNoTarget ? one : kSeveralTargets;
}

/// What lies below a node.
struct Subtree {
  static constexpr int64_t kUnseen = -1;
  static constexpr int64_t kOpen = -2;
  int64_t depth = kUnseen;
  int64_t target = kNoTarget;
};

/// A depth-first walk, on a stack of its own. Branches may share their subtrees.
std::vector<Subtree> survey(const Forest& forest, const std::vector<Test>& tests) {
  std::vector<Subtree> below(tests.size());
  std::fill_n(below.begin(), forest.leaves, Subtree{0});
  for (const Vote& vote : forest.votes) {
    if (vote.target < 0 || vote.target >= forest.targets) {
      invalid("a leaf votes for target {}, but there are {}", vote.target, forest.targets);
    }
    below[vote.leaf].target = common_target(below[vote.leaf].target, vote.target);
  }
  Integers stack = forest.roots;
  while (!stack.empty()) {
    const Test& test = tests[stack.back()];
    Subtree& own = below[stack.back()];
    if (own.depth == Subtree::kUnseen) {
      own.depth = Subtree::kOpen;
      for (const int64_t child : {test.passed, test.failed}) {
        if (below[child].depth == Subtree::kOpen) invalid("a tree has a cycle");
        stack.push_back(child);
      }
      continue;
    }
    if (own.depth == Subtree::kOpen) {
      own = {1 + std::max(below[test.passed].depth, below[test.failed].depth),
             common_target(below[test.passed].target, below[test.failed].target)};
    }
    stack.pop_back();
  }
  return below;
}

Term indices(const SourceLayer& layer, const Integers& values) {
  return constant_of(layer, DataType::Int32, {std::ssize(values)}, {values.begin(), values.end()});
}

/// The leaf of each tree that each sample reaches, as [samples, trees].
Term descend(SourceLayer& layer, const std::vector<Test>& tests, const Integers& roots,
             int64_t depth) {
  Term x = samples(layer);
  Term nodes = indices(layer, roots).broadcast_to(concatenate({x.dimension(0), layer.list({1})}));
  if (depth == 0) return nodes;

  int64_t features = 0;
  std::vector<int> forms;
  bool is_wide = x.type() == DataType::Float64;
  for (const Test& test : tests) {
    if (test.feature < 0 || test.feature >= std::numeric_limits<int32_t>::max() / kForms) {
      invalid("a branch can't read feature {}", test.feature);
    }
    features = std::max(features, test.feature + 1);
    if (std::ranges::count(forms, test.form) == 0) forms.push_back(test.form);
    is_wide |= static_cast<float>(test.bound) != test.bound;
  }
  if (x.size(1) != kDynamic && x.size(1) < features) {
    invalid("its trees read {} features, but its input is {}", features, to_string(x.info()));
  }
  x = x.cast(is_wide ? DataType::Float64 : DataType::Float32);
  // Side by side for each feature, so that a feature that the input lacks is out of range.
  std::vector<Term> variants;
  for (const int form : forms) {
    const Term reading = (form & kNegated) != 0 ? x.unary(op::UnaryKind::Negate) : x;
    variants.push_back((form & kMissingPasses) != 0
                           ? x.compare(CompareKind::Equal, x).select(reading, x.scalar(-kInfinity))
                           : reading);
  }
  const Term readings = stack(variants, 2).flatten(1);

  const auto table = [&](DataType type, auto entry_of) {
    Reals entries;
    for (const Test& test : tests) entries.push_back(static_cast<double>(entry_of(test)));
    return constant_of(layer, type, {std::ssize(entries)}, entries);
  };
  const Term columns = table(DataType::Int32, [&](const Test& test) {
    return test.feature * std::ssize(forms) + (std::ranges::find(forms, test.form) - forms.begin());
  });
  const Term bounds = table(x.type(), [](const Test& test) { return test.bound; });
  const Term passed = table(DataType::Int32, [](const Test& test) { return test.passed; });
  const Term failed = table(DataType::Int32, [](const Test& test) { return test.failed; });
  for (int64_t level = 0; level < depth; ++level) {
    nodes = readings.apply(op::Gather{1, 1}, {columns.gather(nodes)})
                .compare(CompareKind::LessEqual, bounds.gather(nodes))
                .select(passed.gather(nodes), failed.gather(nodes));
  }
  return nodes;
}

/// The vote that changes no aggregate.
double neutral_vote(Aggregate aggregate) {
  if (aggregate == Aggregate::Min) return kInfinity;
  return aggregate == Aggregate::Max ? -kInfinity : 0;
}

/// The votes of each leaf as [leaves + 1, width], where the width is the number of targets or 1.
/// The last row is neutral.
Term vote_table(const SourceLayer& layer, const Forest& forest, int64_t width, DataType type) {
  Reals table = blank_matrix(layer, forest.leaves + 1, width, neutral_vote(forest.aggregate));
  for (const Vote& vote : forest.votes) {
    double& entry = table[vote.leaf * width + vote.target % width];
    entry = forest.aggregate == Aggregate::Min   ? std::min(entry, vote.weight)
            : forest.aggregate == Aggregate::Max ? std::max(entry, vote.weight)
                                                 : entry + vote.weight;
  }
  return constant_of(layer, type, {forest.leaves + 1, width}, table);
}

/// Where each tree votes for one target, as boosted ones do: the leaves that were reached, as
/// [samples, turns, targets]. A target with fewer trees than the others is filled up with neutrals.
Term by_target(const SourceLayer& layer, const Forest& forest, Term reached,
               const Integers& targets) {
  Reals counts = blank_matrix(layer, 1, forest.targets);
  Integers turns;
  for (const int64_t target : targets) turns.push_back(static_cast<int64_t>(counts[target]++));
  const int64_t most = std::ranges::max(turns) + 1;
  Reals trees = blank_matrix(layer, most, forest.targets, static_cast<double>(targets.size()));
  for (size_t tree = 0; tree < targets.size(); ++tree) {
    trees[turns[tree] * forest.targets + targets[tree]] = static_cast<double>(tree);
  }
  return reached
      .apply(op::Pad{}, {layer.list({0, 0, 0, 1}).reshape({2, 2}),
                         reached.scalar(static_cast<double>(forest.leaves))})
      .gather(constant_of(layer, DataType::Int32, {most, forest.targets}, trees), 1);
}

}  // namespace

Term forest_scores(SourceLayer& layer, const Forest& forest, DataType type) {
  if (forest.roots.empty()) invalid("it has no trees");
  const Tests tests(forest);
  const std::vector<Subtree> below = survey(forest, tests.all());
  int64_t depth = 0;
  Integers targets;
  for (const int64_t root : forest.roots) {
    depth = std::max(depth, below[root].depth);
    targets.push_back(below[root].target == kNoTarget ? 0 : below[root].target);
  }
  const Term reached = descend(layer, tests.all(), forest.roots, depth);
  const bool is_dense = forest.targets == 1 || std::ranges::count(targets, kSeveralTargets) > 0;
  const Term votes = is_dense ? vote_table(layer, forest, forest.targets, type).gather(reached)
                              : vote_table(layer, forest, 1, type)
                                    .squeeze({1})
                                    .gather(by_target(layer, forest, reached, targets));
  if (forest.aggregate == Aggregate::Sum) return votes.reduce(ReduceKind::Sum, {1}, false);
  if (forest.aggregate == Aggregate::Average) {
    return votes.reduce(ReduceKind::Sum, {1}, false) / static_cast<double>(forest.roots.size());
  }
  const Term extreme = votes.reduce(
      forest.aggregate == Aggregate::Min ? ReduceKind::Min : ReduceKind::Max, {1}, false);
  return extreme.compare(CompareKind::Equal, neutral_vote(forest.aggregate))
      .select(extreme.scalar(0), extreme);
}

}  // namespace dunnock::onnx
