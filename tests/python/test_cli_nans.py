"""The warning of `run` says where an output's NaN came from."""

import numpy as np
import pytest
from cli_models import save
from onnx_models import build

X = np.float32([[1, -2, 3, -4]])


@pytest.fixture
def warnings(dunnock, tmp_path):
    def call(nodes, *flags, x=X, outputs="y", **inputs):
        constants = {"w": np.eye(4, dtype=np.float32), "zero": np.float32(0)}
        made = build(nodes, {"x": x, **inputs}, constants, outputs=outputs)
        path = save(tmp_path / "m.onnx", made.SerializeToString())
        return dunnock("run", path, "-i", save(tmp_path / "x.npy", x), *flags).stderr.splitlines()

    return call


def test_the_node_is_named_even_within_a_fusion(warnings):
    assert warnings("a = MatMul(x, w) b = Sqrt(a) y = Neg(b)") == [
        "Warning: output 'y' has 2 NaN; the first came from Sqrt \"b\""
    ]


def test_a_nan_that_never_reaches_the_output_is_not_blamed(warnings):
    nodes = "a = Sqrt(x) b = IsNaN(a) c = Where(b, x, a) y = Log(c) z = Neg(a)"
    first, second = warnings(nodes, outputs="y, z")
    assert first.endswith('Log "y"')
    assert second.endswith('Sqrt "a"')


def test_an_input_that_had_one_is_named(warnings):
    (warning,) = warnings("y = Log(x)", x=np.float32([[np.nan, 1]]))
    assert warning.endswith('input "x"')


def test_a_node_within_a_branch_is_named(warnings):
    branch = "= branch () => (b) { a = Log(x) b = Neg(a) }"
    nodes = f"""m = ReduceMax(x) c = Greater(m, zero)
        r = If(c) <then_branch {branch}, else_branch {branch}> y = Abs(r)"""
    (warning,) = warnings(nodes)
    assert warning.endswith('Log "a"')


def test_a_tied_state_is_as_the_run_had_it(warnings):
    nodes = "next = Add(state, x) y = Sqrt(state)"
    flags = "--tie", "next=state", "-i", "state=-1"
    (warning,) = warnings(nodes, *flags, x=abs(X), outputs="y, next", state=X)
    assert warning.endswith('Sqrt "y"')
