// A real run is recorded, and the trusted back ends run beside it in up to three ways:
//
// - The optimised graph, following the real run, gives the error that each workload makes.
// - The original graph, left alone, gives each tensor's total error.
// - The original graph, following the real run, adds the error that the passes make.
//
// Only made error is judged, since a model can turn rounding into any amount of total error.

#include "explain/compare.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/internals.hpp"
#include "core/types.hpp"
#include "explain/findings.hpp"
#include "explain/source_tensors.hpp"
#include "runtime/guarded.hpp"
#include "runtime/loader.hpp"
#include "runtime/session_state.hpp"

namespace dunnock {
namespace explain {
namespace {

// Winograd and long sums leave some 1e-6 in float32, and a fault hardly ever less than 1e-3.
constexpr double kFloatTolerance = 1e-4;
constexpr double kHalfTolerance = 1e-2;
constexpr double kBFloatTolerance = 5e-2;
// Another engine's outputs have the rounding of the whole model.
constexpr double kExpectedTolerance = 1e-3;
// Shares of the tolerance: the jitter that stands for rounding, and the absolute error of functions
// such as tanh, which is all that there is of a result near zero.
constexpr double kNoiseShare = 0.1;
constexpr double kAbsoluteShare = 2e-3;
// An error is put down to rounding if jitter makes this share of it.
constexpr double kExplainedShare = 0.25;

struct Verdict {
  std::optional<Difference> difference{};
  bool departs = false;
};
/// One for each sample.
using Verdicts = std::vector<Verdict>;

size_t first_departure(const Verdicts& verdicts) {
  return std::ranges::find_if(verdicts, &Verdict::departs) - verdicts.begin();
}

double usual_tolerance(const TaggedGraph& graph, const Notes& notes, bool fp16) {
  double tolerance = fp16 ? kHalfTolerance : kFloatTolerance;
  for (const TaggedGraph::NodeTags& node : graph.nodes()) {
    for (const int tag : node.outputs) {
      const DataType type = notes[tag].info.type;
      if (type == DataType::Float16) tolerance = std::max(tolerance, kHalfTolerance);
      if (type == DataType::BFloat16) tolerance = kBFloatTolerance;
    }
  }
  return tolerance;
}

class Comparer {
 public:
  Comparer(const TaggedGraph& original, TaggedGraph& optimized, const Notes& notes,
           std::span<const Input> inputs, const Options& options, const CompareOptions& checks)
      : original_(original),
        optimized_(optimized),
        notes_(notes),
        checks_(checks),
        trusted_(options),
        fp16_(options.fp16),
        trial_{inputs, original.module().variables.empty() ? 1 : 2, checks.run},
        usual_tolerance_(usual_tolerance(original, notes, options.fp16)),
        tolerance_(checks.tolerance.value_or(usual_tolerance_)),
        recording_(record(optimized, notes, options, trial_)),
        samples_(recording_.samples),
        largest_(optimized.nodes().size()) {
    trusted_.backends = checks.against;
    if (std::ranges::count(checks.against, "ref") == 0) trusted_.backends.emplace_back("ref");
    trusted_.fp16 = false;
    trusted_.tune = false;
  }

  Comparison compare() && {
    find_sources();
    const Verdicts made = judge(replayer(optimized_), true);
    // The original graph's runs transpose the weights for themselves.
    optimized_.free_weights();
    total_.resize(samples_.size());
    replayer(original_).run(trial_, {},
                            [&](size_t index, const TensorView& real, const TensorView& trusted) {
                              total_[index] = distance(index, real, trusted);
                            });
    follow_errors();
    tabulate(made);

    // A pass can only be at fault where the total error is large, before any workload departs.
    const size_t first = first_departure(made);
    bool is_suspect = false;
    for (size_t index = 0; index < first; ++index) {
      is_suspect |= total_[index] && !is_close(index, *total_[index]);
    }
    const Verdicts rewritten =
        is_suspect ? judge(replayer(original_), false) : Verdicts(samples_.size());
    if (const size_t earlier = first_departure(rewritten); earlier < first) {
      report_departure(earlier, *rewritten[earlier].difference, FindingKind::Optimization);
    }
    if (first < made.size())
      report_departure(first, *made[first].difference, FindingKind::Workload);
    report_unrepeated();
    if (result_.findings.empty()) report_drift();

    const ir::Module& module = original_.module();
    find_non_finite(recording_, makers_, module.inputs, trial_.inputs, result_);
    find_half_overflow();
    check_expected(recording_, module.outputs, checks_.expected,
                   checks_.tolerance.value_or(std::max(usual_tolerance_, kExpectedTolerance)),
                   result_);
    if (checks_.keep_tensors) {
      result_.tensors = source_tensors(original_, optimized_, notes_, recording_, trusted_, trial_);
    }
    result_.agrees = std::ranges::none_of(result_.findings, &Finding::is_difference);
    return std::move(result_);
  }

 private:
  [[nodiscard]] Replayer replayer(const TaggedGraph& graph) {
    return {graph, optimized_, recording_, trusted_, std::vector<bool>(notes_.size())};
  }

  [[nodiscard]] Difference distance(size_t index, const TensorView& found,
                                    const TensorView& trusted) const {
    const Quantization& steps = samples_[index].quantization;
    return difference_of(found, steps, trusted, steps);
  }

  [[nodiscard]] bool is_close(size_t index, const Difference& difference) const {
    if (!is_float(samples_[index].type)) return difference.largest == 0;
    const double floor = kAbsoluteShare * std::min(tolerance_, usual_tolerance_);
    return difference.relative <= tolerance_ || difference.largest <= floor * input_scales_[index];
  }

  /// Finds what each sample's workload read, and how large that was.
  void find_sources() {
    carried_.resize(samples_.size());
    input_scales_.assign(samples_.size(), 1);
    std::vector<std::optional<size_t>> latest(notes_.size());
    for (size_t index = 0; index < recording_.first_output; ++index) {
      const int step = samples_[index].step;
      std::optional<double> scale;
      for (const int node : recording_.steps[step].nodes) {
        for (int tag : optimized_.nodes()[node].inputs) {
          while (!latest[tag] && optimized_.origin(tag).moved_from != kNoTag) {
            tag = optimized_.origin(tag).moved_from;
          }
          const std::optional<size_t> source = latest[tag];
          if (source && samples_[*source].step != step) {
            reads_.emplace_back(index, *source);
            scale = std::max(scale.value_or(0), samples_[*source].extremes.largest);
          } else if (optimized_.origin(tag).is_input) {
            keep_worst(carried_[index], Difference{});
          }
        }
      }
      input_scales_[index] = std::min(scale.value_or(1), 1.0);
      latest[samples_[index].tag] = index;
    }
  }

  /// Finds how wrong that already was.
  void follow_errors() {
    for (const auto& [index, source] : reads_) {
      keep_worst(carried_[index], total_[source] ? total_[source] : carried_[source]);
    }
  }

  /// Integers from one node on the same inputs have no rounding to blame.
  [[nodiscard]] bool must_be_exact(const Sample& sample) const {
    return !fp16_ && !is_float(sample.type) && sample.step >= 0 &&
           recording_.steps[sample.step].nodes.size() == 1;
  }

  /// Follows the real run. Where a result is too far off, it asks whether rounding could do that,
  /// by jittering the trusted run: a sum may cancel, or a value lie on the edge of a quantised
  /// step.
  Verdicts judge(const Replayer& replayer, bool is_same_graph) {
    Verdicts verdicts(samples_.size());
    std::map<size_t, Sketch> doubted;
    std::set<std::tuple<int, bool, bool>> made;
    const auto note_size = [&](int tag, const TensorView& tensor) {
      const int node = optimized_.origin(tag).node;
      double& largest = largest_[node];
      const Extremes extremes = extremes_of(tensor);
      if ((extremes.has_nan || extremes.has_infinity) &&
          made.emplace(node, extremes.has_nan, extremes.has_infinity).second) {
        makers_.push_back({node, optimized_.nodes()[node].description, extremes});
      }
      // A tensor that fp16 has narrowed can't show how far it has overflowed.
      const bool overflows = extremes.has_infinity && tensor.type() != notes_[tag].info.type;
      largest = overflows ? INFINITY : std::max(largest, extremes.largest);
    };
    ReplayOptions follow{.follow = true};
    if (is_same_graph) follow.see = note_size;
    replayer.run(trial_, follow,
                 [&](size_t index, const TensorView& real, const TensorView& trusted) {
                   const Sample& sample = samples_[index];
                   if (is_same_graph && sample.step >= 0) note_size(sample.tag, trusted);
                   const Difference difference = distance(index, real, trusted);
                   verdicts[index] = {difference, !is_close(index, difference)};
                   if (verdicts[index].departs && !(is_same_graph && must_be_exact(sample))) {
                     doubted.emplace(index, Sketch(trusted, sample.quantization));
                   }
                 });

    const Match excuse = [&](size_t index, const TensorView&, const TensorView& jittered) {
      const auto found = doubted.find(index);
      if (found == doubted.end()) return;
      const double error = verdicts[index].difference->relative;
      const double moved =
          Sketch(jittered, samples_[index].quantization).distance_from(found->second);
      if (!(moved >= kExplainedShare * error) || std::isinf(moved) != std::isinf(error)) return;
      verdicts[index].departs = false;
      doubted.erase(found);
    };
    const double noise = kNoiseShare * std::min(tolerance_, usual_tolerance_);
    for (const double sign : {1, -1}) {
      if (doubted.empty() || noise == 0) break;
      try {
        replayer.run(trial_, {.follow = true, .noise = sign * noise}, excuse);
      } catch (const Error& error) {
        // Jitter can spoil a size or an index, and then explains nothing more.
        if (error.kind() != ErrorKind::InvalidInput) throw;
      }
    }
    return verdicts;
  }

  void tabulate(const Verdicts& made) {
    for (const RecordedWorkload& step : recording_.steps) {
      result_.workloads.push_back({step.id, step.name, step.backend, step.kernel});
    }
    for (const Port& port : original_.module().outputs) result_.outputs.push_back({port.name});
    for (size_t index = 0; index < samples_.size(); ++index) {
      const Sample& sample = samples_[index];
      if (sample.step < 0) {
        Difference& total = result_.outputs[sample.tag].total;
        if (total_[index]->relative > total.relative) total = *total_[index];
        continue;
      }
      WorkloadComparison& workload = result_.workloads[sample.step];
      keep_worst(workload.made, made[index].difference);
      keep_worst(workload.carried, carried_[index]);
      keep_worst(workload.total, total_[index]);
      workload.departs |= made[index].departs;
    }
  }

  void report_departure(size_t index, const Difference& made, FindingKind kind) {
    const Sample& sample = samples_[index];
    const bool by_pass = kind == FindingKind::Optimization;
    const std::string_view cause =
        !by_pass ? "The workloads are right, so it went wrong between them."
        : fp16_  ? "The back ends are right, so float16 tensors or a wrong rewrite are the cause."
                 : "The back ends are right, so the graph was optimised wrongly.";
    if (sample.step < 0) {
      const std::string& name = result_.outputs[sample.tag].name;
      result_.findings.push_back(
          {by_pass ? kind : FindingKind::Output, true, -1, name,
           text("Output \"{}\" departs, with {}. {}", name, describe(made), cause)});
      return;
    }
    const RecordedWorkload& step = recording_.steps[sample.step];
    result_.workloads[sample.step].departs = true;
    std::string message =
        text("The {} to depart is {}. It makes {}", result_.findings.empty() ? "first" : "next",
             describe(step), describe(made));
    if (const std::optional<Difference>& carried = carried_[index]) {
      message += carried->relative == 0
                     ? "; no error was carried in"
                     : text("; the error carried in was {:.2g}", carried->relative);
    }
    result_.findings.push_back(
        {kind, true, step.id, step.name, by_pass ? text("{}. {}", message, cause) : message + "."});
  }

  /// Each of the trusted runs had a real one of its own, so they count on those being the same.
  void report_unrepeated() {
    if (!recording_.first_unrepeated) return;
    const int index = samples_[*recording_.first_unrepeated].step;
    const RecordedWorkload& step = recording_.steps[index];
    result_.workloads[index].departs = true;
    result_.findings.push_back(
        {FindingKind::Workload, true, step.id, step.name,
         text("Two runs on the same inputs differ, first in {}.", describe(step))});
  }

  /// Tells of the first output that is far off, though nothing is at fault.
  void report_drift() {
    const double allowed = checks_.tolerance.value_or(std::max(tolerance_, kExpectedTolerance));
    for (size_t index = recording_.first_output; index < samples_.size(); ++index) {
      if (total_[index]->relative <= allowed || is_close(index, *total_[index])) continue;
      const std::string& name = result_.outputs[samples_[index].tag].name;
      result_.findings.push_back(
          {FindingKind::Output, checks_.tolerance.has_value(), -1, name,
           text("Output \"{}\" has {}, though no workload departs: the model magnifies rounding.",
                name, describe(*total_[index]))});
      return;
    }
  }

  void find_half_overflow() {
    const auto report = [&](double largest, const std::string& where, Finding finding) {
      finding.kind = FindingKind::HalfOverflow;
      finding.message = text("Values reach {:.3g} in {}, and float16 overflows past {}.{}", largest,
                             where, kLargestHalf, fp16_ ? "" : " Half precision isn't safe here.");
      result_.findings.push_back(std::move(finding));
    };
    for (size_t index = 0; index < recording_.steps.size(); ++index) {
      const RecordedWorkload& step = recording_.steps[index];
      double largest = 0;
      for (const int node : step.nodes) largest = std::max(largest, largest_[node]);
      if (largest <= kLargestHalf) continue;
      return report(largest, describe(step),
                    {.is_difference = fp16_ && result_.workloads[index].departs,
                     .workload = step.id,
                     .name = step.name});
    }
    for (const Input& input : trial_.inputs) {
      const double largest = extremes_of(input.tensor).largest;
      if (largest > kLargestHalf)
        return report(largest, "an input", {.name = std::string(input.name)});
    }
  }

  const TaggedGraph& original_;
  TaggedGraph& optimized_;
  const Notes& notes_;
  const CompareOptions& checks_;
  Options trusted_;
  bool fp16_;
  Trial trial_;
  double usual_tolerance_;
  double tolerance_;
  Recording recording_;
  const std::vector<Sample>& samples_;

  /// In order, each sample with each earlier one that its workload read.
  std::vector<std::pair<size_t, size_t>> reads_;

  // For each sample.
  std::vector<std::optional<Difference>> total_;
  std::vector<std::optional<Difference>> carried_;
  /// The largest value that its workload read, if that is under 1.
  std::vector<double> input_scales_;
  /// For each node of the optimised graph, the largest value that it truly makes.
  std::vector<double> largest_;
  std::vector<Maker> makers_;
  Comparison result_;
};

}  // namespace

Comparison compare(const ir::Module& module, const std::function<void(ir::Module&)>& optimize,
                   std::span<const Input> inputs, const Options& options,
                   const CompareOptions& checks) {
  if (checks.tolerance && !(*checks.tolerance >= 0)) {
    fail(ErrorKind::InvalidArgument, "the tolerance must be 0 or more, not {}", *checks.tolerance);
  }
  runtime::require_no_chosen_outputs(checks.run, "a comparison");
  Notes notes;
  ir::Module tagged = module;
  tag_all(tagged.graph, notes);
  ir::Module rewritten = tagged;
  optimize(rewritten);
  tag_new(rewritten.graph, notes);
  const TaggedGraph original(std::move(tagged), notes);
  TaggedGraph optimized(std::move(rewritten), notes);
  return Comparer(original, optimized, notes, inputs, options, checks).compare();
}

}  // namespace explain

Comparison compare(const Network& network, std::span<const Input> inputs, const Options& options,
                   const CompareOptions& checks) {
  return runtime::guarded([&] {
    Options shared = options;
    shared.backends.insert(shared.backends.end(), checks.against.begin(), checks.against.end());
    runtime::warn_of_idle_options(shared);
    shared.backends = options.backends;
    if (!shared.context) shared.context = Context({.threads = options.threads});
    const auto optimize = [&](ir::Module& module) {
      // What the passes make depends on what the back ends take.
      module = std::move(runtime::Loader(shared).optimize_and_place(std::move(module))->module);
    };
    return explain::compare(Internals::module(network), optimize, inputs, shared, checks);
  });
}

}  // namespace dunnock
