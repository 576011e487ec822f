#pragma once

#include "inputs/allowance.hpp"
#include "results/interpreter.hpp"

namespace dunnock::cli {

/// Where to save what is made of one set of inputs. A path that is empty isn't wanted.
struct Destinations {
  std::string output{};
  std::string draw{};
  std::string mask{};
};

/// Runs a model on one set of inputs after another, each from a fresh state.
class Runner {
 public:
  /// Both must outlive it.
  Runner(const Model& model, const Arguments& arguments);

  Result run(Inputs inputs, const Destinations& to);

 private:
  /// Resets the state, and gives the tied inputs their first values.
  void start(const Inputs& inputs);
  Tensors run_once(const Inputs& inputs);
  [[nodiscard]] std::vector<Tensor> reals_of(const Tensors& outputs, Allowance& allowance) const;
  /// Returns the outputs to save, if they are to be `kept`.
  Tensors run_windows(Inputs& inputs, bool kept, Result& result);
  void save(const Tensors& outputs, const std::string& path, bool stacked) const;

  const Model& model_;
  const Arguments& arguments_;
  Interpreter interpreter_;
  Session session_;
  std::vector<bool> tied_inputs_;
  std::vector<bool> tied_outputs_;
};

}  // namespace dunnock::cli
