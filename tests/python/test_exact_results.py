"""Models whose results turn on the last bit of a float, or on an exact zero."""

import numpy as np
import pytest
from cli_models import model, node, port, save
from onnx import TensorProto, helper


@pytest.fixture
def run(dunnock, tmp_path):
    def call(data, x):
        path, given = save(tmp_path / "m.onnx", data), save(tmp_path / "x.npy", x)
        dunnock("run", path, "-i", given, "-o", tmp_path / "y.npy")
        return np.load(tmp_path / "y.npy")

    return call


def test_a_scaled_length_is_whole(run):
    nodes = [
        node("Cast", "x", "real", to=TensorProto.FLOAT),
        node("Mul", "real up", "longer"),
        node("Div", "longer down", "scaled"),
        node("Ceil", "scaled", "y"),
    ]
    rates = {"up": np.float32(160), "down": np.float32(441)}
    data = model(nodes, [port("x", [200], np.int64)], [port("y", [200])], **rates)
    assert run(data, 441 * np.arange(200)).tolist() == (160 * np.arange(200)).tolist()


@pytest.mark.parametrize(("level", "phase"), [(-0.3, np.pi), (0.3, 0), (0, 0)])
def test_the_phase_of_a_steady_signal(run, level, phase):
    nodes = [
        helper.make_node("STFT", ["x", "hop", "", "frame"], ["spectrum"]),
        node("Gather", "spectrum first", "re", axis=3),
        node("Gather", "spectrum second", "im", axis=3),
        node("Div", "im re", "ratio"),
        node("Atan", "ratio", "angle"),
        node("Add", "angle pi", "up"),
        node("Sub", "angle pi", "down"),
        node("Greater", "im zero", "above"),
        node("Less", "re zero", "left"),
        node("Where", "above up down", "turned"),
        node("Where", "left turned angle", "y"),
    ]
    constants = {"hop": 4, "frame": 8, "first": 0, "second": 1}
    constants |= {"pi": np.float32(np.pi), "zero": np.float32(0)}
    data = model(nodes, [port("x", [1, 16, 1])], [port("y", [1, 3, 5])], **constants)
    y = run(data, np.full((1, 16, 1), level, np.float32))
    np.testing.assert_allclose(y, np.broadcast_to([phase, 0, 0, 0, 0], y.shape), atol=1e-6)
