#pragma once

// Runs a form of the model on samples, whether it is a language model or not.

#include "dunnock/quantize.hpp"
#include "generation/decoder.hpp"
#include "graph/module.hpp"

namespace dunnock::quantizing {

/// What all the steps of one quantisation share.
struct Job {
  const QuantizeOptions& settings;
  /// They have a context.
  Options options;
  /// The optimised float module.
  ir::Module& module;
  bool is_language_model = false;

  void tell(std::string_view stage, size_t done, size_t total) const {
    if (settings.progress) settings.progress(stage, done, total);
  }
  /// As a user's load would.
  [[nodiscard]] Model load(ir::Module made) const;
};

class Runner {
 public:
  /// The job must outlive it.
  Runner(const Job& job, const Model& model);

  /// Gives the outputs, of which a language model has only its logits. Those are valid until the
  /// next run, and without `all_logits` may be only the last. `is_first` resets the state.
  std::vector<Tensor> run(std::span<const Input> inputs, bool is_first, bool all_logits = true);
  /// For the same run again, or a language model's next step.
  double milliseconds_after(std::span<const Input> inputs);

 private:
  const Job& job_;
  std::optional<Session> session_;
  std::optional<generation::Decoder> decoder_;
};

/// So many of the samples, where `original` gives the index that each has among them all.
Samples part_of(const Samples& samples, size_t count, std::function<size_t(size_t)> original);

/// Calls function(inputs, whether they start a sample), and tells of its progress, if there is a
/// stage.
void for_each_run(const Job& job, std::string_view stage, const Samples& samples,
                  const std::function<void(std::span<const Input>, bool)>& function);

}  // namespace dunnock::quantizing
