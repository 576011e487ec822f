"""`compare`. Faults are planted in tests/explain."""

import json

import numpy as np
import pytest
from cli_models import DEMO, model, node, port, save
from onnx_models import build, floats, oracle

DIGITS = DEMO / "digits.onnx"


@pytest.fixture
def compare(dunnock, tmp_path):
    def call(made, inputs, *flags, status=0):
        path = save(
            tmp_path / "m.onnx", made if isinstance(made, bytes) else made.SerializeToString()
        )
        for name, array in inputs.items():
            flags += ("-i", f"{name}={save(tmp_path / f'{name}.npy', array)}")
        return json.loads(dunnock("compare", path, "--json", *flags, status=status).stdout)

    return call


def findings(report):
    return [(f["kind"], f["name"], f["is_difference"]) for f in report["findings"]]


def chain(*operators):
    """Nodes in a row, each named after its operator."""
    names = ["x", *(f"t{i}" for i in range(1, len(operators))), "y"]
    nodes = [node(op, a, b, name=op) for op, a, b in zip(operators, names, names[1:])]
    return model(nodes, [port("x", [2, 2])], [port("y", [2, 2])])


def test_a_right_model_agrees(dunnock):
    report = json.loads(dunnock("compare", DIGITS, "-i", DEMO / "seven.png", "--json").stdout)
    assert report["agrees"]
    assert not report["findings"]
    assert all(w["made"]["relative"] < 1e-5 for w in report["workloads"])
    assert [output["name"] for output in report["outputs"]] == ["probabilities"]
    assert "agrees with cpu" in dunnock("compare", DIGITS, "-b", "ref", "--against", "cpu").stdout


def test_a_tolerance_that_rounding_breaks_is_a_difference(dunnock):
    result = dunnock("compare", DIGITS, "--tolerance", 0, status=1)
    assert "The first to depart is workload" in result.stdout


def test_the_first_nan_and_infinity_are_flagged(compare):
    data = chain("Neg", "Log", "Softmax")
    report = compare(data, {"x": np.float32([[0, -1], [-2, 3]])}, "-b", "ref")
    assert findings(report) == [("nan", "Log", False), ("infinity", "Log", False)]
    report = compare(data, {"x": np.float32([[np.nan, -1], [-2, -3]])})
    assert findings(report) == [("nan", "x", False)]


@pytest.mark.parametrize("flags", [[], ["--fp16"]])
def test_values_beyond_float16_are_flagged_even_within_a_fusion(compare, flags):
    report = compare(chain("Exp", "Sqrt"), {"x": np.float32([[1, 2], [3, 12]])}, *flags)
    ((kind, name, is_difference),) = findings(report)
    assert (kind, is_difference) == ("half_overflow", False)
    assert "Exp" in name
    assert "1.63e+05" in report["findings"][0]["message"]


def test_a_sum_that_cancels_is_no_alarm(compare):
    half = floats(8, 512) * 1000
    inputs = {"x": np.concatenate([half, -half[:, ::-1]], axis=1)}
    made = build("y = MatMul(x, w)", inputs, {"w": np.full((1024, 16), 0.3, np.float32)})
    report = compare(made, inputs)
    assert report["workloads"][0]["made"]["relative"] > 0.01
    assert report["agrees"]


def test_a_step_that_rounding_flips_is_no_alarm(compare):
    """Folding the scale into the weights rounds anew, and many results lie on a step's edge."""
    inputs = {"x": np.arange(4096, dtype=np.float32).reshape(-1, 1) / 2}
    constants = {"w": np.float32([[0.1] * 4]), "k": np.float32(10), "s": np.float32(1)}
    constants["z"] = np.int16(0)
    nodes = "a = MatMul(x, w) b = Mul(a, k) y = QuantizeLinear(b, s, z)"
    report = compare(build(nodes, inputs, constants), inputs)
    assert report["outputs"][0]["total"]["largest"] == 1
    assert report["agrees"]


def test_outputs_are_checked_against_another_engines(compare, dunnock, tmp_path):
    inputs = {"x": floats(3, 4)}
    made = build("y = Tanh(x) i = ArgMax(x)", inputs, outputs="y, i")
    y, i = oracle(made).run(None, inputs)
    path = tmp_path / "expected.npz"

    def check(*arrays, status, flags=(), **named):
        np.savez(path, *arrays, **named)
        return findings(compare(made, inputs, "--expect", path, *flags, status=status))

    assert check(y, i, status=0) == check(i=i, y=y, status=0) == check(i=i, status=0) == []
    assert check(y * 1.01, i, status=1) == [("expected", "y", True)]
    assert check(y * 1.01, i, status=0, flags=("--tolerance", 0.02)) == []
    assert check(y, i + 1, status=1) == check(i=i[:, 1:], status=1) == [("expected", "i", True)]
    np.savez(path, other=y)
    assert '"other"' in dunnock("compare", tmp_path / "m.onnx", "--expect", path, status=1).stderr


def test_the_dump_has_the_source_models_tensors_in_their_own_layout(compare, tmp_path):
    inputs = {"x": floats(1, 3, 6, 5)}
    constants = {"w": floats(4, 3, 3, 3), "v": floats(2, 4, 1, 1)}
    nodes = "a = Conv(x, w) b = Relu(a) c = Conv(b, v) d = Flatten(c) y = Tanh(d)"
    compare(build(nodes, inputs, constants), inputs, "--dump", tmp_path / "all.npz")
    right = oracle(build(nodes, inputs, constants, outputs="a, b, c, d, y")).run(None, inputs)
    with np.load(tmp_path / "all.npz") as dumped:
        assert dumped.files == list("abcdy")
        for name, array in zip(dumped.files, right, strict=True):
            np.testing.assert_allclose(dumped[name], array, atol=1e-4, strict=True)


@pytest.mark.full
def test_each_layer_on_a_device_is_checked(dunnock):
    report = json.loads(dunnock("compare", DIGITS, "-b", "opencl", "--json").stdout)
    checked = [w for w in report["workloads"] if "made" in w and w["backend"] == "opencl"]
    assert len(checked) > 2
    assert any("strokes" in workload["name"] for workload in checked)
    assert report["agrees"]


@pytest.mark.full
def test_no_public_model_raises_an_alarm(dunnock, shared):
    for name, case in json.loads((shared / "models/cases.json").read_text()).items():
        path = shared / "models" / name
        ports = json.loads(dunnock("inspect", path, "--json").stdout)["inputs"]
        shapes = [
            f"--shape={port['name']}={'x'.join(map(str, recipe['shape']))}"
            for port, recipe in zip(ports, case["inputs"], strict=True)
        ]
        # A made-up sample rate is none that the model takes.
        if "silero" not in name:
            assert json.loads(dunnock("compare", path, *shapes, "--json").stdout)["agrees"]
