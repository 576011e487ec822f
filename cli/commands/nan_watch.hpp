#pragma once

#include <memory>

#include "explain/nan_tracer.hpp"
#include "inputs/inputs.hpp"

namespace dunnock::cli {

/// Finds the sources of the first NaNs that a series of runs gives.
class NanWatch {
 public:
  /// Both must outlive it.
  NanWatch(const Model& model, const CommandArguments& arguments)
      : model_(model), arguments_(arguments) {}

  /// Begins another series.
  void restart() { sources_.reset(); }
  void before_run(const Session& session);
  /// `reals` are the outputs as float64. The inputs that are `tied` had the session's values.
  void after_run(const Inputs& inputs, const std::vector<bool>& tied,
                 const std::vector<Tensor>& reals);

  /// Such as `Log "log"`, or empty if it isn't known.
  [[nodiscard]] std::string source(std::string_view output) const;

 private:
  std::vector<std::string> trace(const Inputs& inputs, const std::vector<bool>& tied);

  const Model& model_;
  const CommandArguments& arguments_;
  std::unique_ptr<explain::NanTracer> tracer_;
  /// From before the latest run.
  Tensors state_;
  /// For each output, once a run has given NaN. It is empty if they couldn't be found.
  std::optional<std::vector<std::string>> sources_;
};

}  // namespace dunnock::cli
