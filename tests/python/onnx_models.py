"""Builds small ONNX models from text, and runs them on ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(dtype, *shape, low=None, high=None, seed=0):
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return np.random.default_rng([seed, *shape]).integers(low, high, shape, dtype, endpoint=True)


def build(nodes, inputs, constants=None, opset=21, outputs="y", functions=""):
    """A model of nodes in ONNX's text form, with inputs like the given arrays."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>'
        f"model () => ({outputs}) {{ {nodes} }} {functions}"
    )
    for name, array in inputs.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, array.shape))
    for name, value in (constants or {}).items():
        if not isinstance(value, onnx.TensorProto):
            value = numpy_helper.from_array(np.asarray(value))
        model.graph.initializer.append(value)
        model.graph.initializer[-1].name = name
    return model


def loosened(model, fixed_axis=None):
    """A copy in which the dimensions of the first input are unknown at load."""
    loose = onnx.ModelProto()
    loose.CopyFrom(model)
    for axis, dimension in enumerate(loose.graph.input[0].type.tensor_type.shape.dim):
        if axis != fixed_axis:
            dimension.dim_param = f"axis{axis}"
    return loose


def with_unknown_lengths(model):
    """A copy in which, as in an export, only the widths of inputs are known at load."""
    loose = onnx.ModelProto()
    loose.CopyFrom(model)
    for port in loose.graph.input:
        dimensions = port.type.tensor_type.shape.dim
        for axis in range(len(dimensions) - (len(dimensions) > 2)):
            dimensions[axis].dim_param = f"{port.name}{axis}"
    return loose


def oracle(model, optimize=False):
    """An ONNX Runtime session whose integer products don't saturate."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    if optimize:
        options.add_session_config_entry("session.x64quantprecision", "1")
    else:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options)


def distance(got, right):
    """Relative L2."""
    right = right.astype(np.float64)
    return np.linalg.norm(got - right) / max(np.linalg.norm(right), 1e-30)


def assert_match(got, right, tolerance=1e-5, steps=0):
    """Floats are within a relative L2 `tolerance`, and integers within `steps`."""
    assert [(g.dtype, g.shape) for g in got] == [(r.dtype, r.shape) for r in right]
    for one, other in zip(got, right):
        if other.dtype.kind == "f":
            assert distance(one, other) <= tolerance
        else:
            assert np.abs(one.astype(np.int64) - other).max(initial=0) <= steps


def assert_as_oracle(run_model, model, inputs, **tolerances):
    got = run_model(model.SerializeToString(), inputs)
    assert_match(got, oracle(model).run(None, inputs), **tolerances)


def save(model, folder):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def nodes_of(dunnock, path):
    """Each node of the optimised graph, as its operator and the type of its first input."""
    nodes = json.loads(dunnock("inspect", path, "--json").stdout)["nodes"]
    return [(node["op"], node["inputs"][0]["type"]) for node in nodes]
