"""Tiny ONNX models for the tests of the command line."""

from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

DEMO = Path(__file__).resolve().parents[2] / "demo"


def port(name, shape, dtype=np.float32):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def node(op, inputs, outputs, **attributes):
    return helper.make_node(op, inputs.split(), outputs.split(), **attributes)


def model(nodes, inputs, outputs, **constants):
    initializers = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()


def identity(shape, dtype=np.float32):
    """Gives back what the command made of its input."""
    return model([node("Identity", "x", "y")], [port("x", shape, dtype)], [port("y", shape, dtype)])


def difference(left="a", right="b"):
    nodes = [helper.make_node("Sub", [left, right], ["y"], name="minus")]
    return model(nodes, [port(left, [2]), port(right, [2])], [port("y", [2])])


def save(path, content):
    if isinstance(content, np.ndarray):
        np.save(path, content)
    else:
        path.write_bytes(content)
    return path
