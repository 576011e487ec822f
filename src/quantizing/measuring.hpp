#pragma once

// Compares quantised forms of a module with the float one.

#include "quantizing/encodings.hpp"
#include "quantizing/runner.hpp"

namespace dunnock::quantizing {

/// Lists the outputs, with no errors yet. Where some are picked by comparing scores, it makes
/// those scores further outputs of the module, after its own.
std::vector<OutputError> add_judged_outputs(ir::Module& module, bool is_language_model);

struct Measurement {
  std::vector<OutputError> outputs{};
  std::optional<double> divergence{};

  /// Of those that are judged.
  [[nodiscard]] const OutputError& worst() const;
};

class Meter {
 public:
  /// The job must outlive it. `outputs` are from `add_judged_outputs`.
  Meter(const Job& job, const Model& right, std::vector<OutputError> outputs)
      : job_(job), right_(job, right), outputs_(std::move(outputs)) {}

  Measurement measure(const Model& found, const Samples& samples, std::string_view stage = {});
  /// Sets the report's times, by turns, from the first sample.
  void time(const Model& found, const Samples& samples, QuantizeReport& report);

 private:
  const Job& job_;
  Runner right_;
  std::vector<OutputError> outputs_;
};

/// That of each layer's own result, when it is given the float model's input.
std::vector<double> layer_errors(const Job& job, const std::vector<Layer>& layers,
                                 const Encodings& encodings, const Samples& samples);

}  // namespace dunnock::quantizing
