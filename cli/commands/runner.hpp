#pragma once

#include <functional>

#include "commands/nan_watch.hpp"
#include "inputs/allowance.hpp"
#include "results/output_decoder.hpp"

namespace dunnock::cli {

/// Where to save what is made of one set of inputs. A path that is empty isn't wanted.
struct OutputPaths {
  std::string output{};
  std::string draw{};
  std::string mask{};
};

/// Runs a model on one set of inputs after another, each from a fresh state.
class ModelRunner {
 public:
  /// Both must outlive it.
  ModelRunner(const Model& model, const CommandArguments& arguments);

  using Report = std::function<void(const Result&)>;

  /// Reports each frame of a video as it is done. Any other inputs have one result, which comes
  /// once the files are saved.
  void run(Inputs inputs, const OutputPaths& to, const Report& report);

  /// Of the latest set of inputs.
  [[nodiscard]] const NanWatch& nans() const { return nans_; }

 private:
  /// Resets the state, and gives the tied inputs their first values.
  void start(const Inputs& inputs);
  Tensors run_once(const Inputs& inputs);
  /// The latest run's outputs as float64, whose NaNs it traces.
  std::vector<Tensor> reals_of(const Tensors& outputs, const Inputs& inputs,
                               MemoryAllowance& allowance);
  /// What the outputs say, of the photo if there is one, on which it draws if `to` asks for that.
  /// `mask` gets any segmentation.
  Result interpret(const Tensors& outputs, Inputs& inputs, int top, MemoryAllowance& allowance,
                   const OutputPaths& to, std::vector<std::uint8_t>& mask);
  Result run_single(Inputs& inputs, const OutputPaths& to);
  Result run_windows(Inputs& inputs, const OutputPaths& to);
  void run_frames(Inputs& inputs, const OutputPaths& to, const Report& report);
  /// The outputs of several runs are stacked.
  void save(const std::vector<Tensors>& runs, const std::string& path) const;

  const Model& model_;
  const CommandArguments& arguments_;
  OutputDecoder decoder_;
  Session session_;
  NanWatch nans_;
  std::vector<bool> tied_inputs_;
  std::vector<bool> tied_outputs_;
};

}  // namespace dunnock::cli
