#pragma once

// Where a model's numbers go wrong. Later releases may add kinds, and fields at the end of each
// struct.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dunnock/model.hpp"

namespace dunnock {

struct CompareOptions {
  /// The back ends to trust, in order of preference.
  std::vector<std::string> against{"ref"};
  /// The relative error that floats may have. By default one workload may make 1e-4, or 1e-2 in
  /// half precision. If it is set, the outputs must keep within it too.
  std::optional<double> tolerance{};
  /// Outputs from elsewhere, by name, or else in the model's order.
  Tensors expected{};
  /// Fills Comparison::tensors.
  bool keep_tensors = false;
  /// For each run, so that the whole can be stopped.
  RunOptions run{};
};

/// How far a tensor is from the one that it should be, in real values.
struct Difference {
  /// The norm of the difference over that of the trusted tensor. It is infinite if the sizes
  /// differ, or if only one of them has a NaN or an infinity somewhere.
  double relative = 0;
  /// The largest difference in one element.
  double largest = 0;
};

/// Of a workload's outputs and calls, the worst.
struct WorkloadComparison {
  /// These are as in WorkloadEvent.
  int id = 0;
  std::string name{};
  std::string backend{};
  std::string kernel{};
  /// What it adds: its results beside those that the trusted back ends get from the same inputs.
  std::optional<Difference> made{};
  /// The error that its inputs already had.
  std::optional<Difference> carried{};
  /// Its results beside the unoptimised graph's, if that has the same tensors.
  std::optional<Difference> total{};
  /// Whether it makes more error than rounding explains.
  bool departs = false;
};

struct OutputComparison {
  std::string name{};
  /// Beside the unoptimised graph's.
  Difference total{};
  /// Beside CompareOptions::expected, if that has it.
  std::optional<Difference> expected{};
};

enum class FindingKind {
  Workload,      ///< A back end's result is wrong for the inputs that it had.
  Optimization,  ///< The optimised graph doesn't compute what the model does.
  Output,        ///< An output is far from the unoptimised graph's.
  Expected,      ///< An output isn't the expected one.
  NotANumber,    ///< The first NaN.
  Infinity,      ///< The first infinity.
  HalfOverflow,  ///< The first value beyond float16's range.
};

struct Finding {
  FindingKind kind = FindingKind::Workload;
  /// Otherwise it is a warning, such as of a NaN that the trusted run has too.
  bool is_difference = false;
  /// The workload's id, or -1 for an input or an output.
  int workload = -1;
  /// That of the workload, the input or the output.
  std::string name{};
  std::string message{};
};

struct Comparison {
  /// Whether no finding is a difference.
  bool agrees = true;
  /// The first workload that departs comes first.
  std::vector<Finding> findings{};
  /// In the order that they first ran.
  std::vector<WorkloadComparison> workloads{};
  std::vector<OutputComparison> outputs{};
  /// Every tensor of the source model, under its own name and in its own layout. Those that fusion
  /// never writes out are worked out by the trusted back ends from the real run's.
  Tensors tensors{};
};

/// Runs the network as a Model with `options` would, beside its unoptimised graph on trusted back
/// ends. Integers must match exactly. A model that has state runs twice, so that this is used.
DUNNOCK_API Comparison compare(const Network& network, std::span<const Input> inputs,
                               const Options& options = {}, const CompareOptions& checks = {});

/// Such as "half_overflow".
DUNNOCK_API std::string_view to_string(FindingKind kind);

}  // namespace dunnock
