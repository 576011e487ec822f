#pragma once

// The parts of dunnock._core. _core.pyi declares it, and the package's Python files give it its
// public form. They also keep alive the callables among a load's options, so that the collector
// sees every reference, and no destructor in the engine needs the interpreter.

#include "convert.hpp"
#include "dunnock/model.hpp"

namespace dunnock::python {

void bind_builder(nb::module_& module);
void bind_explain(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_onnx(nb::module_& module);
void bind_quantize(nb::module_& module);
void bind_session(nb::module_& module);
void bind_tflite(nb::module_& module);
void bind_vision(nb::module_& module);

/// From a dunnock.op.Operator.
Operator read_operator(nb::handle source);
/// From a dunnock.CustomOperator.
std::shared_ptr<const CustomOperator> read_custom_operator(nb::handle source);

/// Copies, from pairs of a name and an array.
Tensors read_tensors(nb::handle source);
/// Views of them.
std::vector<Input> inputs_of(const Tensors& tensors);
/// Pairs of a name and an array.
nb::object to_python(const Tensors& tensors);

}  // namespace dunnock::python
