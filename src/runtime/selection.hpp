#pragma once

// Runs that need only some of a model's outputs.

#include <list>
#include <utility>

#include "runtime/executor.hpp"

namespace dunnock::runtime {

/// The part of a program that the wanted outputs and the variables need. It has the same nodes,
/// workload ids and weights as `whole`, which must outlive it.
Program select_outputs(const Program& whole, const std::vector<bool>& wanted);

/// A session's executors: one for the whole program, and one for each of its latest choices of
/// outputs. They share one arena.
class Executors {
 public:
  explicit Executors(const Program& program) : program_(program), whole_(program) {}

  Executor& whole() { return use(whole_); }
  /// It may end the life of an earlier choice's executor.
  Executor& for_outputs(const std::vector<bool>& wanted);

 private:
  struct Choice {
    Choice(const Program& whole, const std::vector<bool>& outputs)
        : wanted(outputs), program(select_outputs(whole, outputs)), executor(program) {}

    std::vector<bool> wanted;
    Program program;
    Executor executor;
  };

  Executor& use(Executor& executor) {
    if (&executor != latest_) executor.swap_arenas(*std::exchange(latest_, &executor));
    return executor;
  }

  const Program& program_;
  Executor whole_;
  std::list<Choice> choices_;  ///< The latest first.
  Executor* latest_ = &whole_;
};

}  // namespace dunnock::runtime
