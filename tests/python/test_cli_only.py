"""--only chooses the outputs of `run`, `bench` and `profile`."""

import json

import numpy as np
import pytest
from cli_models import save
from onnx_models import build

X = np.float32([[1, -4]])


@pytest.fixture
def flags(tmp_path):
    nodes = "a = Neg(x) root = Sqrt(x) b = Softmax(x) next = Add(state, x)"
    made = build(nodes, {"x": X, "state": X}, outputs="a, root, b, next")
    path = save(tmp_path / "m.onnx", made.SerializeToString())
    return path, "-i", save(tmp_path / "x.npy", X), "-i", "state=1"


def test_run_gives_those_in_order_and_then_the_tied(dunnock, flags, tmp_path):
    dunnock("run", *flags, "--only", "a", "-o", tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), -X)
    chosen = "--only", "root", "--only", "a", "--only", "root", "--tie", "next=state"
    said = dunnock("run", *flags, *chosen, "-o", tmp_path / "some.npz").stderr
    assert "output 'root' has 1 NaN; the first came from Sqrt" in said
    with np.load(tmp_path / "some.npz") as saved:
        assert saved.files == ["root", "a", "next"]
        np.testing.assert_array_equal(saved["next"], X + 1)
    assert "no output named 'c'" in dunnock("run", *flags, "--only", "c", status=2).stderr


def test_the_others_work_is_skipped(dunnock, flags):
    found = json.loads(dunnock("profile", *flags, "--only", "b", "--seconds", 0, "--json").stdout)
    assert [each["operators"] for each in found["workloads"]] == [["Softmax"]]
