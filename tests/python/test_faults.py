"""Failed allocations, and the files on which the fuzzers once found faults."""

import subprocess

import numpy as np
import onnx_models
import pytest
import tflite_models as tflite
from conftest import ROOT
from onnx_models import floats

FINDINGS = ROOT / "tests/fuzz"


def onnx_with_a_loop():
    nodes = """
        c = Conv <pads = [1, 1, 1, 1]> (x, w)
        r = Relu (c)
        n = NonZero (r)
        y = Loop (trips, , r) <body = body (int64 i, bool go, float[1, 8, 6, 6] v) => (on, next) {
            on = Identity (go)
            next = Softmax (v)
        }>
    """.replace(", ,", ', "",')
    constants = {"w": floats(8, 3, 3, 3), "trips": np.int64(2)}
    model = onnx_models.build(nodes, {"x": floats(1, 3, 6, 6)}, constants, outputs="y, n")
    return model.SerializeToString()


def tflite_with_state():
    numbers = tflite.Numbers()
    x = tflite.given(numbers.integers(np.int8, 2, 4), 0.1)
    product, real = tflite.result(np.int8, 0.2), tflite.result()
    weights = tflite.constant(numbers.integers(np.int8, 4, 4), 0.01)
    recurrent = [tflite.constant(numbers.floats(*shape)) for shape in ((3, 4), (3, 3), (3,))]
    graph = tflite.Graph(
        tflite.Node("FULLY_CONNECTED", [x, weights, None], [product]),
        tflite.Node("DEQUANTIZE", [product], [real]),
        tflite.Node("RNN", [real, *recurrent, tflite.state((2, 3))], [tflite.result()]),
    )
    return tflite.build(graph)


@pytest.mark.parametrize("step", [7, pytest.param(1, marks=pytest.mark.full)])
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("make", [onnx_with_a_loop, tflite_with_state])
def test_any_allocation_may_fail(programs, dunnock, tmp_path, make, compiled, step):
    model = tmp_path / "model"
    model.write_bytes(make())
    if compiled:
        dunnock("compile", model, "-o", model := tmp_path / "model.dnk")
    done = subprocess.run([programs / "starve", model, str(step)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) * step > 500


@pytest.mark.parametrize(
    "finding", sorted(FINDINGS.glob("*/*")), ids=lambda path: str(path.relative_to(FINDINGS))
)
def test_what_a_fuzzer_found_is_harmless(programs, finding):
    program = programs / f"fuzz_{finding.parent.name}"
    done = subprocess.run([program, finding], capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
