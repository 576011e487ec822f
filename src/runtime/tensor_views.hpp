#pragma once

#include "backends/backend.hpp"
#include "core/memory.hpp"

namespace dunnock::runtime {

/// A kernel's arguments in the public API's form, for one set of shapes.
struct TensorViews {
  TensorViews(std::vector<TensorInfo> of_inputs, std::vector<TensorInfo> of_outputs)
      : input_infos(std::move(of_inputs)),
        output_infos(std::move(of_outputs)),
        inputs(input_infos.size()),
        outputs(output_infos.size()) {}

  /// Points the views at a run's memory. It allocates nothing.
  void bind(const Arguments& arguments) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = view_of(input_infos[i].type, input_infos[i].shape, arguments.inputs[i]);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] =
          mutable_view_of(output_infos[i].type, output_infos[i].shape, arguments.outputs[i]);
    }
  }

  std::vector<TensorInfo> input_infos;
  std::vector<TensorInfo> output_infos;
  std::vector<TensorView> inputs;
  std::vector<MutableTensorView> outputs;
};

}  // namespace dunnock::runtime
