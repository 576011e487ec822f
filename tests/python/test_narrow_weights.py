"""Weights of a few bits, and of half precision, give the exact products and stay narrow."""

import json

import numpy as np
import pytest
from onnx_models import assert_as_oracle, assert_match, build, floats, integers, loosened, save


def packed(codes, bits):
    """Codes along the last axis in bytes, the earlier in the lower bits."""
    spare = -codes.shape[-1] % (8 // bits)
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, spare)])
    fields = codes.reshape(*codes.shape[:-1], -1, 8 // bits) << np.arange(0, 8, bits)
    return fields.sum(-1).astype(np.uint8)


def rounded_in_blocks(x):
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 32)])
    blocks = padded.reshape(*x.shape[:-1], -1, 32)
    most = np.abs(blocks).max(-1, keepdims=True)
    return (np.rint(blocks * (127 / most)) * (most / 127)).reshape(padded.shape)[..., : x.shape[-1]]


def nodes_in(dunnock, path):
    return json.loads(dunnock("inspect", path, "--json").stdout)["nodes"]


class Blocks:
    """A random matrix in blocks along its rows."""

    def __init__(self, rows, columns, block, bits=4, zero_points=None, scales=np.float32):
        grid = (rows, -(-columns // block))
        self.columns, self.block, self.bits = columns, block, bits
        self.codes = integers(np.uint8, *grid, block) >> (8 - bits)
        self.scales = (floats(*grid) / 2**bits).astype(scales)
        self.zeros = np.full(grid, 2 ** (bits - 1))
        self.constants = {"w": packed(self.codes, bits), "s": self.scales}
        if zero_points == "packed":
            self.zeros = integers(np.uint8, *grid) >> (8 - bits)
            self.constants["z"] = packed(self.zeros, bits)
        elif zero_points == "float":
            self.zeros = self.constants["z"] = (self.zeros + floats(*grid)).astype(scales)
        self.zero_input = "z" if zero_points else '""'

    def reals(self, groups=None):
        groups = np.arange(self.columns) // self.block if groups is None else groups
        codes = self.codes.reshape(len(self.codes), -1)[:, : self.columns].astype(np.float64)
        return (codes - self.zeros[:, groups]) * self.scales[:, groups]

    def product(self, more_inputs="", level=0):
        sizes = f"K={self.columns}, N={len(self.codes)}, bits={self.bits}, block_size={self.block}"
        inputs = f"x, w, s, {self.zero_input}{more_inputs}"
        return f"y = com.microsoft.MatMulNBits<{sizes}, accuracy_level={level}>({inputs})"


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", [None, "packed", "float"])
@pytest.mark.parametrize(("block", "level"), [(16, 4), (32, 0), (32, 4)])
def test_matmul_n_bits(run_model, bits, zero_points, block, level):
    weights = Blocks(5, 72, block, bits, zero_points)
    x, bias = floats(2, 3, 72), floats(5)
    model = build(weights.product(', "", b', level), {"x": x}, {**weights.constants, "b": bias})
    met = rounded_in_blocks(x) if (block, level) == (32, 4) else x
    right = (met @ weights.reals().T + bias).astype(np.float32)
    assert_match(run_model(loosened(model).SerializeToString(), [x]), [right])


@pytest.mark.parametrize("zero_points", [None, "packed"])
def test_matmul_n_bits_with_flat_tables_is_as_the_oracle(run_model, zero_points):
    weights = Blocks(5, 40, 16, 4, zero_points)
    constants = {name: a if name == "w" else a.ravel() for name, a in weights.constants.items()}
    inputs = {"x": floats(2, 3, 40)}
    assert_as_oracle(run_model, build(weights.product(), inputs, constants), inputs)


def test_matmul_n_bits_in_float16(run_model):
    weights = Blocks(5, 64, 32, 4, "float", np.float16)
    x, bias = floats(3, 64).astype(np.float16), floats(5).astype(np.float16)
    model = build(weights.product(', "", b'), {"x": x}, {**weights.constants, "b": bias})
    (y,) = run_model(model.SerializeToString(), [x])
    assert y.dtype == np.float16
    np.testing.assert_allclose(y, x @ weights.reals().T + bias, rtol=1e-3, atol=1e-4)


def test_matmul_n_bits_refuses_an_input_that_only_fills_as_many_blocks(dunnock, tmp_path):
    weights = Blocks(5, 40, 16)
    model = loosened(build(weights.product(), {"x": floats(3, 40)}, weights.constants))
    np.save(tmp_path / "x.npy", floats(3, 41))
    result = dunnock("run", save(model, tmp_path), "-i", tmp_path / "x.npy", status=None)
    assert result.returncode != 0
    assert "40" in result.stderr


@pytest.mark.parametrize("order", [np.arange(40), np.arange(40) * 7 % 40])
def test_groups_that_permute_the_inputs(run_model, order):
    weights = Blocks(5, 40, 16, 4, "packed")
    x, groups = floats(3, 40), np.int32(order // 16)
    model = build(weights.product(", g"), {"x": x}, {**weights.constants, "g": groups})
    right = (x @ weights.reals(groups).T).astype(np.float32)
    assert_match(run_model(model.SerializeToString(), [x]), [right])


def test_uneven_groups_are_refused(dunnock, tmp_path):
    weights = Blocks(5, 32, 16)
    constants = {**weights.constants, "g": np.int32(np.arange(32) > 9)}
    model = build(weights.product(", g"), {"x": floats(3, 32)}, constants)
    result = dunnock("compile", save(model, tmp_path), "-o", tmp_path / "m.dnk", status=None)
    assert "block_size inputs in each block" in result.stderr


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", [None, "packed"])
@pytest.mark.parametrize("columns", [96, 72])
def test_a_table_behind_a_reshape(run_model, dunnock, tmp_path, bits, zero_points, columns):
    table = Blocks(300, columns, 32, bits, zero_points)
    stored = table.constants["w"].reshape(300, -1)[:, : columns * bits // 8]
    constants = {**table.constants, "w": stored.ravel(), "shape": np.int64(stored.shape)}
    nodes = f"""t = Reshape(w, shape) y = com.microsoft.GatherBlockQuantized
                <bits={bits}, block_size=32>(t, x, s, {table.zero_input})"""
    x = np.int64([[5, 0, -1], [299, 7, 7]])
    path = save(loosened(build(nodes, {"x": x}, constants)), tmp_path)
    assert_match(run_model(path, [x]), [table.reals()[x].astype(np.float32)])
    assert "ref" not in {node.get("backend") for node in nodes_in(dunnock, path)}
