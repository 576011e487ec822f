"""Quantised ONNX models give ONNX Runtime's values, and run on integers."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx_models import (
    assert_as_oracle,
    assert_match,
    build,
    distance,
    floats,
    integers,
    nodes_of,
    oracle,
    save,
)
from onnxruntime import quantization

PRODUCTS = {"Convolution", "TransposedConvolution", "FullyConnected", "MatMul"}

# Scales and zero points: "a" and "b" for operands, "o" for the result, "c" for five channels.
ENCODINGS = {
    "sa": np.float32(0.021),
    "za": np.uint8(120),
    "sb": np.float32(0.013),
    "zb": np.uint8(97),
    "so": np.float32(0.037),
    "zo": np.uint8(110),
    "sc": np.float32([1, 2, 3, 4, 5]) / 2000,
    "zc": np.uint8([128] * 5),
}
IMAGES = {"a": integers(np.uint8, 2, 3, 6, 6), "b": integers(np.uint8, 2, 3, 6, 6, seed=1)}
CONSTANTS = {
    **ENCODINGS,
    "filters": integers(np.uint8, 5, 3, 3, 3),
    "spreads": integers(np.uint8, 3, 5, 2, 2),
    "matrix": integers(np.uint8, 6, 5),
    "rows": integers(np.uint8, 5, 108),
    "bias": integers(np.int32, 5, low=-9000, high=9000),
    "sbias": ENCODINGS["sa"] * ENCODINGS["sc"],
    "real_bias": floats(5),
    "gains": floats(6),
    "low": np.float32(-0.5),
    "high": np.float32(1),
    "scales": np.float32([1, 1, 2, 2]),
    "pads": [0, 0, 1, 2, 0, 0, 0, 1],
    "mask": floats(6) > 0,
}


def by_channel(name, axis):
    return f"w = DequantizeLinear<axis={axis}>({name}, sc, zc)"


def check(run_model, dunnock, tmp_path, nodes):
    model = build(nodes, IMAGES, CONSTANTS)
    assert_as_oracle(run_model, model, IMAGES, steps=1)
    assert {kind for _, kind in nodes_of(dunnock, save(model, tmp_path))} <= {"uint8", "bool"}


@pytest.mark.parametrize(
    "group",
    [
        f"{by_channel('filters', 0)} c = DequantizeLinear<axis=0>(bias, sbias) r = Conv(p, w, c)",
        f"{by_channel('filters', 0)} c = Conv(p, w, real_bias) r = Relu(c)",
        f"{by_channel('spreads', 1)} r = ConvTranspose<strides=[2, 2]>(p, w, real_bias)",
        f"{by_channel('matrix', 1)} c = MatMul(p, w) r = Clip(c, low, high)",
        f"{by_channel('rows', 0)} f = Flatten(p) r = Gemm<transB=1>(f, w, real_bias)",
        f"{by_channel('rows', 0)} f = Flatten(p) t = Transpose(w) r = MatMul(f, t)",
        "r = MatMul(p, q)",
        "s = Add(p, q) r = Relu(s)",
        "r = Sub(p, q)",
        "r = Mul(p, q)",
        "r = Sigmoid(p)",
        "r = HardSwish(p)",
        "r = Softmax(p)",
        "r = GlobalAveragePool(p)",
        "r = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(p)",
        "r = MaxPool<kernel_shape=[2, 2]>(p)",
        'r = Resize<mode="linear">(p, "", scales)',
        "r = Pad(p, pads)",
        "v = DequantizeLinear(zb, sb, zb) r = Pad(p, pads, v)",
        "r = LayerNormalization(p, gains, gains)",
        "r = SimplifiedLayerNormalization(p, gains)",
        "r = Where(mask, p, q)",
        "c = Concat<axis=1>(p, q) t = Transpose(c) r, unused = Split<num_outputs=2>(t)",
    ],
)
def test_qdq_group(run_model, dunnock, tmp_path, group):
    nodes = f"""p = DequantizeLinear(a, sa, za) q = DequantizeLinear(b, sb, zb) {group}
                y = QuantizeLinear(r, so, zo)"""
    check(run_model, dunnock, tmp_path, nodes)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = QLinearConv<pads=[1, 0, 1, 2]>(a, sa, za, filters, sc, zc, so, zo, bias)",
        "y = QLinearMatMul(a, sa, za, matrix, sc, zc, so, zo)",
        "y = QLinearMatMul(a, sa, za, b, sb, zb, so, zo)",
        "f = Flatten(a) y = com.microsoft.QGemm<transB=1>(f, sa, za, rows, sc, zc, bias, so, zo)",
        "y = com.microsoft.QLinearAdd(a, sa, za, b, sb, zb, so, zo)",
        "y = com.microsoft.QLinearMul(a, sa, za, b, sb, zb, so, zo)",
        "y = com.microsoft.QLinearSigmoid(a, sa, za, sb, zb)",
        "y = com.microsoft.QLinearLeakyRelu<alpha=0.2>(a, sa, za, so, zo)",
        "y = com.microsoft.QLinearAveragePool<kernel_shape=[2, 2]>(a, sa, za, so, zo)",
        "y = com.microsoft.QLinearGlobalAveragePool<channels_last=1>(a, sa, za, so, zo)",
        "y = com.microsoft.QLinearConcat<axis=2>(so, zo, a, sa, za, b, sb, zb)",
        "y = com.microsoft.QLinearWhere(mask, a, sa, za, b, sb, zb, so, zo)",
    ],
)
def test_operator_form(run_model, dunnock, tmp_path, nodes):
    check(run_model, dunnock, tmp_path, nodes)


@pytest.mark.parametrize("opset", [11, 13])
def test_quantized_softmax_follows_its_opset_attribute(run_model, opset):
    nodes = f"y = com.microsoft.QLinearSoftmax<axis=2, opset={opset}>(a, sa, za, s, z)"
    model = build(nodes, IMAGES, {**ENCODINGS, "s": np.float32(1 / 256), "z": np.uint8(0)})
    assert_as_oracle(run_model, model, IMAGES, steps=1)


@pytest.mark.parametrize(
    "rest",
    [
        "y = Neg(r) z = QuantizeLinear(r, so, zo)",
        "y = QuantizeLinear(r, sb, zb) z = QuantizeLinear(r, so, zo)",
        "y = Relu(r) z = QuantizeLinear(y, so, zo)",
    ],
)
def test_a_result_with_another_use_keeps_its_precision(run_model, rest):
    nodes = f"p = DequantizeLinear(a, sa, za) q = DequantizeLinear(b, sb, zb) r = Add(p, q) {rest}"
    assert_as_oracle(run_model, build(nodes, IMAGES, ENCODINGS, outputs="y, z"), IMAGES, steps=1)


def test_stored_integers_stay_integers_for_plain_operators(run_model):
    nodes = """q = QuantizeLinear(x, sa, za) p = Pad(q, pads) y = Cast<to=6>(p)
               t = Transpose(q) z = DequantizeLinear(t, sb, zb)"""
    inputs = {"x": floats(1, 2, 3, 4)}
    assert_as_oracle(run_model, build(nodes, inputs, CONSTANTS, outputs="y, z"), inputs)


@pytest.mark.parametrize(("scale", "kind"), [(1e-14, "uint8"), (1e-7, "float32")])
def test_a_saturated_bias_never_wraps(run_model, dunnock, tmp_path, scale, kind):
    """It stays on integers if it is too small to matter, as a dead channel's is."""
    scales = np.float32([scale, scale, 1e-3, 1e-3, 1e-3])
    constants = {
        **CONSTANTS,
        "sc": scales,
        "sbias": ENCODINGS["sa"] * scales,
        "bias": np.int32([-(2**31), 2**31 - 1, 5, 6, 7]),
        "so": np.float32(0.05 if kind == "uint8" else 1e-5),
    }
    nodes = f"""p = DequantizeLinear(a, sa, za) {by_channel("filters", 0)}
                c = DequantizeLinear<axis=0>(bias, sbias) r = Conv(p, w, c)
                y = QuantizeLinear(r, so, zo)"""
    model = build(nodes, IMAGES, constants)
    assert_as_oracle(run_model, model, IMAGES, steps=1)
    assert ("Convolution", kind) in nodes_of(dunnock, save(model, tmp_path))


@pytest.mark.parametrize("product", ["Conv(p, w, c)", "Gemm(f, w, c)"])
def test_a_huge_bias_needs_room_only_for_its_own_weights(run_model, dunnock, tmp_path, product):
    """A quantiser widens a dead channel's scale until its bias just fits, leaving tiny weights."""
    axis = int(product.startswith("Gemm"))
    weights = integers(np.uint8, *((108, 5) if axis else (5, 3, 6, 6)))
    np.moveaxis(weights, axis, 0)[3] = 129
    scales = np.float32([1e-3, 1e-3, 1e-3, 1e-7, 1e-3])
    constants = {
        **ENCODINGS,
        "weights": weights,
        "sc": scales,
        "sbias": ENCODINGS["sa"] * scales,
        "bias": np.int32([1, 2, 3, 2**31 - 20000, 4]),
    }
    nodes = f"""p = DequantizeLinear(a, sa, za) f = Flatten(p) {by_channel("weights", axis)}
                c = DequantizeLinear<axis=0>(bias, sbias) r = {product}
                y = QuantizeLinear(r, so, zo)"""
    model = build(nodes, IMAGES, constants)
    assert_as_oracle(run_model, model, IMAGES, steps=1)
    assert {kind for _, kind in nodes_of(dunnock, save(model, tmp_path))} == {"uint8"}


def test_a_float_bias_is_not_rounded_to_steps_that_are_coarser_than_the_outputs(run_model):
    nodes = """p = DequantizeLinear(a, one, za) q = DequantizeLinear(w, one, za)
               r = Gemm(p, q, c) y = QuantizeLinear(r, so, zo)"""
    inputs = {"a": np.uint8([[120, 121]])}
    constants = {
        **ENCODINGS,
        "one": np.float32(1),
        "w": np.uint8([[121, 119], [120, 121]]),
        "c": np.float32([0.4, -0.3]),
    }
    assert_as_oracle(run_model, build(nodes, inputs, constants), inputs)


def test_a_zero_scale_falls_back_on_arithmetic(run_model):
    nodes = f"p = DequantizeLinear(a, sa, za) {by_channel('filters', 0)} y = Conv(p, w)"
    constants = {**CONSTANTS, "sc": np.float32([0, 1, 2, 3, 4])}
    assert_as_oracle(run_model, build(nodes, IMAGES, constants), IMAGES)


def test_4_bit_weights_in_blocks_and_4_bit_activations(run_model):
    constants = {
        "w": integers(np.int8, 7, 5, low=-8, high=7).astype(ml_dtypes.int4),
        "s": floats(2, 5) ** 2,
        "z": integers(np.int8, 2, 5, low=-2, high=2).astype(ml_dtypes.int4),
        "sx": np.float32(0.1),
        "zx": np.array(6, ml_dtypes.uint4),
    }
    nodes = """q = QuantizeLinear(x, sx, zx) p = DequantizeLinear(q, sx, zx)
               d = DequantizeLinear<axis=0, block_size=4>(w, s, z) y = MatMul(p, d)"""
    inputs = {"x": floats(3, 7)}
    assert_as_oracle(run_model, build(nodes, inputs, constants), inputs)


@pytest.mark.parametrize("kind", [0, 1])
def test_matmul_bnb4(run_model, kind):
    nodes = f"y = com.microsoft.MatMulBnb4<K=21, N=5, block_size=16, quant_type={kind}>(x, w, s)"
    inputs = {"x": floats(3, 21)}
    model = build(nodes, inputs, {"w": integers(np.uint8, 53), "s": floats(7)})
    assert_as_oracle(run_model, model, inputs)


@pytest.mark.parametrize("kind", [ml_dtypes.int4, ml_dtypes.uint4, np.uint8])
@pytest.mark.parametrize("zero_points", ["", ", z"])
def test_gather_block_quantized(run_model, kind, zero_points):
    per_byte = 2 if kind is np.uint8 else 1
    constants = {
        "w": integers(np.uint8, 6, 32 // per_byte).astype(kind),
        "s": floats(6, 2),
        "z": integers(np.uint8, 6, 2 // per_byte).astype(kind),
    }
    nodes = f"y = com.microsoft.GatherBlockQuantized<block_size=16>(w, x, s{zero_points})"
    inputs = {"x": np.int64([[5, 0, 2]])}
    assert_as_oracle(run_model, build(nodes, inputs, constants), inputs)


@pytest.mark.parametrize("kind", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"])
@pytest.mark.parametrize("saturate", [0, 1])
def test_8_bit_float_activations(run_model, kind, saturate):
    dtype = getattr(ml_dtypes, f"float8_{kind}")
    levels = np.arange(127, dtype=np.uint8).view(dtype).astype(np.float32)
    levels = levels[np.isfinite(levels)]
    ties = (levels[1:] + levels[:-1]) / 2
    x = np.concatenate([levels, ties, -ties, ties * 1.01, np.float32([1e6, -1e6, np.nan])])
    nodes = f"q = QuantizeLinear<saturate={saturate}>(x, s, z) y = DequantizeLinear(q, s, z)"
    model = build(nodes, {"x": x}, {"s": np.float32(0.5), "z": np.zeros((), dtype)})
    most = float(ml_dtypes.finfo(dtype).max) if saturate else np.inf
    right = np.clip(x * 2, -most, most).astype(dtype).astype(np.float32) / 2
    np.testing.assert_array_equal(run_model(model.SerializeToString(), [x])[0], right)


@pytest.mark.parametrize("kind", [onnx.TensorProto.INT4, onnx.TensorProto.UINT4])
def test_a_cast_to_4_bits_wraps(run_model, kind):
    x = np.arange(-20, 20, dtype=np.int32)
    model = build(f"n = Cast<to={kind}>(x) y = Cast<to=6>(n)", {"x": x})
    right = x.astype(onnx.helper.tensor_dtype_to_np_dtype(kind)).astype(np.int32)
    assert_match(run_model(model.SerializeToString(), [x]), [right])


def test_dynamic_convolution_with_its_bias_in_the_sums(run_model, dunnock, tmp_path):
    nodes = """q, s, z = DynamicQuantizeLinear(x) m = Mul(s, sb) i = ConvInteger(q, filters, z, zb)
               d = Div(shift, m) f = Floor(d) b = Cast<to=6>(f) a = Add(i, b)
               c = Cast<to=1>(a) y = Mul(c, m)"""
    inputs = {"x": floats(2, 3, 6, 6)}
    model = build(nodes, inputs, {**CONSTANTS, "shift": floats(5, 1, 1)})
    assert_as_oracle(run_model, model, inputs)
    assert ("Convolution", "float32") in nodes_of(dunnock, save(model, tmp_path))


SCALED = "c = Cast<to=1>(i) m = Mul(s, {}) y = Mul(c, m)"


@pytest.mark.parametrize(
    "product",
    [
        f"i = MatMulInteger(q, matrix, z, zc) {SCALED.format('sc')}",
        f"i = ConvInteger<pads=[1, 1, 1, 1]>(q, filters, z, zb) {SCALED.format('sb')}",
        "y = com.microsoft.MatMulIntegerToFloat(q, matrix, s, sb, z, zb, real_bias)",
        "y = com.microsoft.DynamicQuantizeMatMul(x, matrix, sc, zc, real_bias)",
    ],
)
@pytest.mark.parametrize("given_at_run_time", [False, True])
def test_dynamic_product(run_model, dunnock, tmp_path, product, given_at_run_time):
    inputs, constants = {"x": floats(2, 3, 6, 6)}, dict(CONSTANTS)
    if given_at_run_time:
        inputs |= {name: constants.pop(name) for name in ("matrix", "filters")}
    model = build(f"q, s, z = DynamicQuantizeLinear(x) {product}", inputs, constants)
    assert_as_oracle(run_model, model, inputs)
    if not given_at_run_time:
        ops = [op for op, _ in nodes_of(dunnock, save(model, tmp_path)) if op != "Transpose"]
        assert ops in (["FullyConnected"], ["Convolution"])


@pytest.mark.parametrize("dynamic", [False, True])
def test_quantized_attention(run_model, dynamic):
    first = "q, s, z = DynamicQuantizeLinear(x)"
    if not dynamic:
        first = "q = QuantizeLinear(x, sa, za) s = Identity(sa) z = Identity(za)"
    nodes = f"{first} y = com.microsoft.QAttention<num_heads=2>(q, w, c, s, sb, n, z, zb)"
    inputs = {"x": floats(2, 5, 8), "n": np.int32([5, 3])}
    constants = {**ENCODINGS, "w": integers(np.uint8, 8, 24), "c": floats(24)}
    assert_as_oracle(run_model, build(nodes, inputs, constants), inputs)


def test_quantized_embedding(run_model):
    nodes = """y, n = com.microsoft.QEmbedLayerNormalization(
                   x, m, w, w, w, g, g, m, sa, sb, so, sa, sb, za, zb, zo, za, zb)"""
    inputs = {"x": np.int32([[3, 8, 0]]), "m": np.int32([[1, 1, 0]])}
    constants = {**ENCODINGS, "w": integers(np.uint8, 9, 8), "g": integers(np.uint8, 8)}
    assert_as_oracle(run_model, build(nodes, inputs, constants, outputs="y, n"), inputs)


def float_model(folder, nodes, inputs, constants):
    return save(onnx.shape_inference.infer_shapes(build(nodes, inputs, constants)), folder)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamically_quantized_lstm(run_model, tmp_path, per_channel):
    inputs = {"x": floats(5, 2, 6)}
    constants = {"w": floats(2, 32, 6) / 3, "r": floats(2, 32, 8) / 3, "b": floats(2, 64)}
    nodes = 'y = LSTM<hidden_size=8, direction="bidirectional">(x, w, r, b)'
    path = tmp_path / "int8.onnx"
    source = float_model(tmp_path, nodes, inputs, constants)
    quantization.quantize_dynamic(source, path, per_channel=per_channel, reduce_range=True)
    assert onnx.load(path).graph.node[0].op_type == "DynamicQuantizeLSTM"
    assert_match(run_model(path, inputs), oracle(path).run(None, inputs), 2e-3)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
def test_what_onnx_runtimes_quantizer_writes(run_model, dunnock, tmp_path, form, activations):
    nodes = """
        c = Conv<pads=[1, 1, 1, 1]>(x, w, b) r = Relu(c) d = Conv<group=4>(r, depthwise)
        s = Sigmoid(d) m = Mul(d, s) a = Add(m, r) j = Concat<axis=1>(a, r)
        p = MaxPool<kernel_shape=[2, 2]>(j) g = GlobalAveragePool(p) f = Flatten(g)
        y = Gemm<transB=1>(f, dense, b)
    """
    inputs = {"x": floats(2, 3, 8, 8)}
    constants = {
        "w": floats(4, 3, 3, 3),
        "b": floats(4),
        "depthwise": floats(4, 1, 1, 1),
        "dense": floats(4, 8),
    }
    batches = iter([inputs])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(batches, None)

    path = tmp_path / "int8.onnx"
    quantization.quantize_static(
        float_model(tmp_path, nodes, inputs, constants),
        path,
        Reader(),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        per_channel=True,
        reduce_range=True,
    )
    assert distance(run_model(path, inputs)[0], oracle(path).run(None, inputs)[0]) < 0.01
    nodes = nodes_of(dunnock, path)
    assert [kind[-4:] for op, kind in nodes if op in PRODUCTS] == ["int8"] * 3
    if form == "QDQ":
        assert [op for op, _ in nodes].count("Dequantize") == 1
