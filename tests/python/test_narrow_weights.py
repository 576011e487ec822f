"""Weights of a few bits, and of half precision, give the exact products and stay narrow."""

import json

import ml_dtypes
import numpy as np
import pytest
import tflite_models as tflite
from dunnock import Network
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
    assert "ref" not in {node["backend"] for node in nodes_in(dunnock, path)}


def assert_narrow(dunnock, path, operator="PackedFullyConnected"):
    """It runs on cpu with this operator, and a .dnk file holds its weights twice at most."""
    nodes = nodes_in(dunnock, path)
    assert operator in {node["op"] for node in nodes}
    assert not {"FullyConnected", "MatMul"} & {node["op"] for node in nodes}
    assert "ref" not in {node["backend"] for node in nodes}
    compiled = path.with_suffix(".dnk")
    dunnock("compile", path, "-o", compiled)
    assert len(Network.load(path).to_bytes()) < 1.1 * path.stat().st_size + 4096
    assert compiled.stat().st_size < 2.3 * path.stat().st_size + 8192
    return compiled


def dequantized(kind, block, zero_points, by_rows=True, scale_type=np.float32):
    """The node that makes `d` of 256 outputs by 1016 inputs, its constants and its values."""
    limits = ml_dtypes.iinfo(kind)
    grid = (256, -(-1016 // (block or 1016)))
    w, z = (integers(np.int16, *s, low=limits.min, high=limits.max) for s in [(256, 1016), grid])
    s = (np.abs(floats(*grid)) / limits.max + 0.01).astype(scale_type)
    z = z * zero_points
    reals = (w - z.repeat(block or 1016, 1)[:, :1016]) * np.float32(
        s.repeat(block or 1016, 1)[:, :1016]
    )
    arrays = {"w": w.astype(kind), "s": s, "z": z.astype(kind)}
    if not block:
        arrays.update(s=s.ravel(), z=arrays["z"].ravel())
    axis = int(by_rows == bool(block))
    node = f"d = DequantizeLinear<axis={axis}, block_size={block}>(w, s{', z' * zero_points})"
    return node, {name: a if by_rows else a.T for name, a in arrays.items()}, reals


QDQ_FORMS = [
    (ml_dtypes.int4, 32, False),
    (ml_dtypes.int4, 0, True),
    (ml_dtypes.uint4, 64, True),
    (ml_dtypes.uint4, 32, False),
    (np.int8, 32, True),
    (np.uint8, 16, True),
]
PRODUCTS = {
    "p = MatMul(x, d) y = Add(p, b)": False,
    "y = Gemm<transB=1>(x, d, b)": True,
    "t = Transpose(d) y = Gemm(x, t, b)": True,
}


@pytest.mark.parametrize(("kind", "block", "zero_points"), QDQ_FORMS)
@pytest.mark.parametrize("product", PRODUCTS)
def test_dequantized_weights(run_model, dunnock, tmp_path, kind, block, zero_points, product):
    node, constants, reals = dequantized(kind, block, zero_points, PRODUCTS[product])
    x, bias = floats(3, 1016), floats(256)
    path = save(build(f"{node} {product}", {"x": x}, {**constants, "b": bias}), tmp_path)
    assert_match(run_model(assert_narrow(dunnock, path), [x]), [x @ reals.T + bias])
    assert len(nodes_in(dunnock, path)) == 1


@pytest.mark.parametrize(("kind", "block", "zero_points"), QDQ_FORMS)
@pytest.mark.parametrize("scale_type", [np.float32, np.float16])
def test_dequantized_tables(run_model, dunnock, tmp_path, kind, block, zero_points, scale_type):
    node, constants, reals = dequantized(kind, block, zero_points, True, scale_type)
    x = np.int64([[255, 0, 9]])
    path = save(build(f"{node} y = Gather(d, x)", {"x": x}, constants), tmp_path)
    compiled = assert_narrow(dunnock, path, "Gather")
    assert_match(run_model(compiled, [x]), [reals[x].astype(scale_type)])


@pytest.mark.parametrize("block", [0, 32])
def test_dequantized_weights_that_cannot_be_packed_or_have_other_readers(run_model, block):
    node, constants, reals = dequantized(ml_dtypes.int4, block, True)
    inputs = {"x": floats(3, 1016), "i": np.int64([7, 200])}
    readers = "y = Gemm<transB=1>(x, d) u = MatMul(y, d) v = Gather<axis=1>(d, i)"
    model = build(f"{node} {readers}", inputs, constants, outputs="u, v, d")
    right = [inputs["x"] @ reals.T @ reals, reals[:, inputs["i"]], reals]
    assert_match(run_model(model.SerializeToString(), inputs), right)


def test_a_table_of_4_bit_elements(run_model, dunnock, tmp_path):
    _, constants, reals = dequantized(ml_dtypes.int4, 32, True)
    x = np.int64([255, 0, 9])
    nodes = "y = com.microsoft.GatherBlockQuantized<block_size=32>(w, x, s, z)"
    path = save(build(nodes, {"x": x}, constants), tmp_path)
    assert_match(run_model(assert_narrow(dunnock, path, "Gather"), [x]), [reals[x]])


@pytest.mark.parametrize("kind", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    "nodes",
    [
        "c = Cast<to=1>(w) p = MatMul(x, c) y = Add(p, b)",
        "c = Cast<to=1>(w) t = Transpose(c) y = Gemm<transB=1>(x, t, b)",
        "h = CastLike(x, w) a = CastLike(b, w) p = Gemm(h, w, a) y = Cast<to=1>(p)",
    ],
)
def test_half_precision_weights(run_model, dunnock, tmp_path, kind, nodes):
    w, x, bias = (floats(*shape).astype(kind) for shape in [(1016, 256), (3, 1016), (256,)])
    x, bias = np.float32(x), np.float32(bias)
    path = save(build(nodes, {"x": x}, {"w": w, "b": bias}), tmp_path)
    right = x @ np.float32(w) + bias
    tolerance = float(ml_dtypes.finfo(kind).eps) if "CastLike" in nodes else 1e-5
    assert_match(run_model(assert_narrow(dunnock, path), [x]), [right], tolerance)
    assert "Binary" not in {node["op"] for node in nodes_in(dunnock, path)}


def lite_weights(form):
    """A tensor of 256 outputs by 256 inputs, any tensors that it refers to, and its values."""
    values = integers(np.int8, 256, 256, low=-8, high=7)
    scales = np.abs(floats(256, 8 if form == "blockwise" else 1)).astype(np.float16) / 8 + 0.01
    reals = values * np.float32(scales).repeat(256 // scales.shape[1], 1)
    scale = np.float32(scales[:, 0])
    weights = tflite.constant(values, scale, type=tflite.schema.TensorType.INT4)
    weights.stored = packed(values.view(np.uint8) & 15, 4).tobytes()
    return weights, tflite.constant(scales), reals


def lite_model(tmp_path, form, node, weights, scales):
    graph = tflite.Graph(node)
    if form == "blockwise":
        graph.tensors.append(scales)
        weights.fields["quantization"] = tflite.schema.QuantizationParametersT(
            detailsType=tflite.schema.QuantizationDetails.BlockwiseQuantization,
            details=tflite.schema.BlockwiseQuantizationT(len(graph.tensors) - 1, -1, 32),
        )
    (tmp_path / "model.tflite").write_bytes(tflite.build(graph))
    return tmp_path / "model.tflite"


@pytest.mark.parametrize("form", ["blockwise", "by channel"])
def test_tflite_fully_connected(run_model, dunnock, tmp_path, form):
    weights, scales, reals = lite_weights(form)
    x, bias = floats(2, 3, 256), floats(256)
    inputs = [tflite.given(x), weights, tflite.constant(bias)]
    outputs = [tflite.result(shape=(6, 256))]
    node = tflite.Node("FULLY_CONNECTED", inputs, outputs, tflite.options("FullyConnected"))
    path = lite_model(tmp_path, form, node, weights, scales)
    found = run_model(assert_narrow(dunnock, path), [x])
    assert_match(found, [rounded_in_blocks(x).reshape(6, 256) @ reals.T + bias])
    assert_match(found, tflite.litert(path.read_bytes(), [x], tflite.XNNPACK), 1e-2)


@pytest.mark.parametrize("form", ["blockwise", "by channel"])
def test_tflite_embedding_lookup(run_model, dunnock, tmp_path, form):
    weights, scales, reals = lite_weights(form)
    x = np.int32([255, 0, 9])
    node = tflite.Node("EMBEDDING_LOOKUP", [tflite.given(x), weights], [tflite.result()])
    path = lite_model(tmp_path, form, node, weights, scales)
    assert_match(run_model(assert_narrow(dunnock, path, "Gather"), [x]), [reals[x]])


def test_tflite_float16_weights(run_model, dunnock, tmp_path):
    w, bias, x = (
        floats(256, 1016).astype(np.float16),
        floats(256).astype(np.float16),
        floats(3, 1016),
    )
    wide = [tflite.result(shape=w.shape), tflite.result(shape=bias.shape)]
    nodes = [tflite.Node("DEQUANTIZE", [tflite.constant(a)], [b]) for a, b in zip([w, bias], wide)]
    inputs, table = [tflite.given(x), *wide], tflite.options("FullyConnected")
    graph = tflite.Graph(*nodes, tflite.Node("FULLY_CONNECTED", inputs, [tflite.result()], table))
    path = tmp_path / "model.tflite"
    path.write_bytes(tflite.build(graph))
    assert_match(run_model(assert_narrow(dunnock, path), [x]), [x @ np.float32(w).T + bias])
