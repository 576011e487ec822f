"""Builds tests/c/api.c against an install, and runs each of its cases."""

import ctypes
import re

import cli_models
import numpy as np
import pytest
from cli_models import model, node, port
from installed import ROOT, WARNINGS, call, installed  # noqa: F401
from onnx import helper, parser
from tflite_models import Graph, Node, build, given, result

SOURCE = ROOT / "tests/c/api.c"
HEADER = ROOT / "include/dunnock/dunnock.h"


def counter():
    body = helper.make_graph(
        [node("Identity", "going", "go_on"), node("Add", "before one", "after")],
        "body",
        [port("trip", [], np.int64), port("going", [], bool), port("before", [])],
        [port("go_on", [], bool), port("after", [])],
    )
    loop = helper.make_node("Loop", ["trips", "", "zero"], ["count"], body=body)
    ports = [port("trips", [], np.int64)], [port("count", [])]
    return model([loop], *ports, zero=np.float32(0), one=np.float32(1))


@pytest.fixture(scope="module")
def folder(installed, tmp_path_factory):  # noqa: F811
    """Holds the program and the models that it loads."""
    folder = tmp_path_factory.mktemp("c_api")
    quantized = given(np.zeros((2, 3), np.int8), 0.5, -3)
    models = {
        "sums.onnx": model(
            [node("Mul", "x two", "twice"), node("Add", "total x", "sum")],
            [port("x", ["n"]), port("total", [2])],
            [port("twice", ["n"]), port("sum", [2])],
            two=np.float32(2),
        ),
        "described.onnx": parser.parse_model(
            '<ir_version: 10, opset_import: ["": 21], producer_name: "maker", model_version: 7, '
            'metadata_props: ["letters": "abc"]> described (float[n] x) => (y) { y = Neg(x) }'
        ).SerializeToString(),
        "count.onnx": counter(),
        "next.onnx": model(
            [node("Gather", "table text", "logits")],
            [port("text", [1, "n"], np.int64)],
            [port("logits", [1, "n", 5])],
            table=np.eye(5, k=1, dtype=np.float32),
        ),
        "picture.onnx": cli_models.identity([1, 3, 2, 3]),
        "unknown.onnx": model([node("Unheard", "x", "y")], [port("x", [1])], [port("y", [1])]),
        "quantized.tflite": build(Graph(Node("DEQUANTIZE", [quantized], [result()]))),
    }
    for name, content in models.items():
        (folder / name).write_bytes(content)
    call(
        *("cc", "-std=c99", "-pedantic", *WARNINGS, SOURCE, "-o", folder / "api", "-pthread"),
        *installed.pkg_config("--cflags", "--libs"),
        f"-Wl,-rpath,{installed.prefix}/lib",
    )
    return folder


@pytest.mark.parametrize("case", re.findall(r"^static void test_(\w+)", SOURCE.read_text(), re.M))
def test_from_c(folder, case):
    warnings = call(folder / "api", case, cwd=folder).stderr.splitlines()
    assert [line for line in warnings if "has no effect" not in line] == []


def test_every_function_takes_nulls(installed):  # noqa: F811
    library = ctypes.CDLL(installed.prefix / "lib/libdunnock.so")
    library.dunnock_last_error.restype = ctypes.c_char_p
    declared = re.findall(r"DUNNOCK_API (dunnock_status|void) (\w+)\(([^)]*)\)", HEADER.read_text())
    assert len(declared) > 40
    for returned, name, parameters in declared:
        status = getattr(library, name)(*[None] * len(parameters.split(",")))
        if returned == "dunnock_status":
            assert status == 4 and library.dunnock_last_error().endswith(b"is null"), name
