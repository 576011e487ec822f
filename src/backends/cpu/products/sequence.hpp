#pragma once

// Runs the parts of a fused workload one after another, for shapes that don't suit the fusion.

#include "backends/backend.hpp"

namespace dunnock::cpu {

struct SequencedKernel {
  Kernel kernel;
  std::vector<Value> inputs;
  Value output = Value::None;
};

/// A kernel that takes `inputs`, and gives the last part's output. The tensors between the parts
/// are in its scratch memory.
Kernel sequence_kernel(std::vector<SequencedKernel> parts, const std::vector<Value>& inputs,
                       const Specialization& shapes);

}  // namespace dunnock::cpu
