"""What the newest opsets add or change, and the opsets that are newer still."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import assert_match, build, floats, integers, loosened, save

X = {"x": floats(2, 3, 4)}
IMAGE = {"x": floats(2, 3, 4, 6)}


@pytest.mark.parametrize(
    ("nodes", "domain", "newest"),
    [
        ("y = Neg(x)", "", 29),
        ("y = com.microsoft.Gelu(x)", "com.microsoft", 1),
        ("y = ai.onnx.ml.Binarizer(x)", "ai.onnx.ml", 5),
    ],
)
def test_a_newer_opset_is_refused_only_if_it_is_used(dunnock, tmp_path, nodes, domain, newest):
    model = build(nodes, X)
    for version, status in [(newest, 0), (newest + 1, 1)]:
        versions = {"": 21, "com.microsoft": 99, "ai.onnx.ml": 99, domain: version}
        del model.opset_import[:]
        model.opset_import.extend(helper.make_opsetid(*pair) for pair in versions.items())
        message = dunnock("bench", save(model, tmp_path), "--seconds", 0.01, status=status).stderr
    assert f"opset {newest + 1} of {domain or 'ONNX'}" in message


@pytest.mark.parametrize(("domain", "op"), [("", "Neg"), ("com.microsoft", "com.microsoft.Gelu")])
def test_a_function_cannot_import_a_newer_opset(dunnock, tmp_path, domain, op):
    function = f'<domain: "local", opset_import: ["{domain}": 30]> F (a) => (b) {{ b = {op}(a) }}'
    path = save(build("y = local.F(x)", X, functions=function), tmp_path)
    assert "opset 30" in dunnock("bench", path, status=1).stderr


@pytest.mark.parametrize(
    ("opset", "attributes", "alpha", "beta"),
    [(28, "", 25 / 46, 21 / 46), (29, "", 0.54, 0.46), (29, "<alpha=0.6, beta=0.3>", 0.6, 0.3)],
)
def test_hamming_window_by_opset(run_model, opset, attributes, alpha, beta):
    model = build(f"y = HammingWindow{attributes}(n)", {}, {"n": 9}, opset=opset)
    right = np.float32(alpha - beta * np.cos(2 * np.pi * np.arange(9) / 9))
    assert_match(run_model(model.SerializeToString(), []), [right])


def case(nodes, inputs, constants=None):
    return pytest.param(build(nodes, inputs, constants, opset=29), inputs, id=nodes[4:60])


def packing(attributes, radix):
    codes = {"x": integers(np.uint8, 2, 23, 3, high=radix - 1)}
    word = ", output_type=12" if "axis=-2" in attributes else ""
    nodes = f"p = Pack<{attributes}{word}>(x) y = Unpack<{attributes}>(p, n)"
    return [case(f"y = Pack<{attributes}{word}>(x)", codes), case(nodes, codes, {"n": 23})]


PLACES = {"i": np.int32([[1], [-1], [1]])}
CASES = [
    case("y = Gemm<transA=1, alpha=2.0>(x, w, c)", X, {"w": floats(3, 5), "c": floats(4, 1)}),
    case("y = Gemm<transA=1, transB=1>(x, w)", {"x": floats(3)}, {"w": floats(5, 3)}),
    case("y = MeanVarianceNormalization<epsilon=0.5>(x)", IMAGE),
    case('y = SpaceToDepth<blocksize=2, mode="CRD">(x)', IMAGE),
    case("y = CumProd<exclusive=1, reverse=1>(x, a)", X, {"a": -2}),
    case("y = CumProd(x, a)", {"x": integers(np.int64, 3, 4, low=-5, high=5), "a": np.array(1)}),
    case("y = LogCumSumExp<axis=-1>(x)", {"x": X["x"] * 100}),
    case("y = SwiGLU<alpha=0.5>(x, x)", X),
    case('y = GeGLU<approximate="tanh">(x, x)', X),
    case('y = ScatterND<reduction="mean">(x, i, u)', X, {**PLACES, "u": floats(3, 3, 4)}),
    case(
        'y = ScatterElements<reduction="mean">(x, i, u)',
        {"x": integers(np.int8, 3, 1)},
        {**PLACES, "u": np.int8([[-128], [127], [-127]])},
    ),
    case(
        "y = GroupedMatMul<transB=1>(x, w, g, b)",
        {"x": floats(2, 4)},
        {"w": floats(3, 5, 4), "g": [[2, 0], [1, 1]], "b": floats(3, 5)},
    ),
    case("y = DFT<inverse=1, onesided=1>(x)", {"x": floats(2, 5, 2)}),
    case("y = DFT<inverse=1, onesided=1>(x, n)", {"x": floats(2, 5, 2)}, {"n": 5}),
    case("y = DFT<inverse=1, onesided=1>(x, n)", {"x": floats(2, 5, 2)}, {"n": 13}),
    *packing("bits=3, axis=1", 8),
    *packing("bits=7, axis=-2", 128),
    *packing("radix=3, group_size=5, axis=1", 3),
    *packing("radix=5, group_size=27, axis=1", 5),
    *packing("radix=11, group_size=17, axis=-2", 11),
]


@pytest.mark.parametrize(("model", "inputs"), CASES)
def test_matches_the_reference(run_model, model, inputs):
    right = ReferenceEvaluator(model).run(None, inputs)
    for form in (model, loosened(model)):
        assert_match(run_model(form.SerializeToString(), inputs), right)


@pytest.mark.parametrize("backend", ["cpu", "ref"])
@pytest.mark.parametrize("op", ["Expm1", "Log1p"])
def test_small_inputs_keep_their_precision(run_model, op, backend):
    sizes = np.geomspace(1e-30, 80, 500)
    x = np.float32([*sizes, *-sizes, 0, -0.0, -1, np.inf, -np.inf, np.nan])
    model = build(f"y = {op}(x)", {"x": x}, opset=29)
    (got,) = run_model(model.SerializeToString(), [x], "-b", backend)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(got, getattr(np, op.lower())(np.float64(x)), rtol=2e-6)


def test_a_float_modulo_has_the_divisors_sign(run_model):
    inputs = {"x": np.float32([4, -4, -0.0, 5]), "d": np.float32([-2, 2, 3, -np.inf])}
    (got,) = run_model(build("y = Mod(x, d)", inputs, opset=28).SerializeToString(), inputs)
    assert got.tobytes() == np.float32([-0.0, 0, 0, -np.inf]).tobytes()


BLOCKS = """q1_0:128:18 q2_0:64:18 q4_0:32:18 q4_1:32:20 q5_0:32:22 q5_1:32:24 q8_0:32:34 q8_1:32:36
            q2_k:256:84 q3_k:256:110 q4_k:256:144 q5_k:256:176 q6_k:256:210 q8_k:256:292
            iq4_nl:32:18 iq4_xs:256:136 tq1_0:256:54 tq2_0:256:66 mxfp4:32:17 nvfp4:64:36"""


@pytest.mark.parametrize("block", BLOCKS.split())
def test_dequantize_packed(run_model, block):
    name, elements, size = block.split(":")
    stored = integers(np.uint8, 60 * int(size))
    shape = [20, 3 * int(elements)]
    nodes = f'y = DequantizePacked<format="gguf:{name}", shape={shape}>(x)'
    model = build(nodes, {"x": stored}, opset=29)
    with np.errstate(all="ignore"):
        (right,) = ReferenceEvaluator(model).run(None, {"x": stored})
    (got,) = run_model(model.SerializeToString(), [stored])
    np.testing.assert_allclose(got, right, rtol=1e-5, atol=1e-35)


@pytest.mark.parametrize("kind", ["e2m3", "e3m2"])
def test_6_bit_floats(run_model, kind):
    dtype, code = (
        getattr(ml_dtypes, f"float6_{kind}fn"),
        getattr(TensorProto, f"FLOAT6{kind.upper()}"),
    )
    values = np.arange(63, dtype=np.uint8).view(dtype)
    typed = TensorProto(data_type=code, dims=[63], int32_data=range(63))
    x = np.arange(-40, 40, 1 / 32, dtype=np.float32)
    nodes = f"y = Cast<to=1>(raw) z = Cast<to=1>(typed) n = Cast<to={code}>(x) w = Cast<to=1>(n)"
    constants = {"raw": numpy_helper.from_array(values), "typed": typed}
    model = build(nodes, {"x": x}, constants, opset=28, outputs="y, z, w")
    right = [np.float32(values), np.float32(values), np.float32(x.astype(dtype))]
    assert_match(run_model(model.SerializeToString(), [x]), right, tolerance=0)


def test_bytes_as_8_bit_floats(run_model):
    x = np.arange(256, dtype=np.uint8)
    model = build("n = BitCast<to=17>(x) y = Cast<to=1>(n)", {"x": x}, opset=26)
    (got,) = run_model(model.SerializeToString(), [x])
    np.testing.assert_array_equal(got, np.float32(x.view(ml_dtypes.float8_e4m3fn)))


@pytest.mark.parametrize(
    "passage",
    [
        "z = Pad(w, pads)",
        "z = If(c) <then_branch = a () => (t) { t = Identity(w) },"
        "           else_branch = b () => (e) { e = Identity(w) }>",
        'z = Loop(n, "", w) <body = b (i, go, v) => (on, u) { on = Identity(go) u = Identity(v) }>',
        "z = Scan(w) <num_scan_inputs=1, body = b (v) => (u) { u = Identity(v) }>",
    ],
    ids=["Pad", "If", "Loop", "Scan"],
)
def test_a_2_bit_zero_point_keeps_its_range(run_model, passage):
    inputs = {"x": np.float32([-9, -1, 9]), "c": np.array(True)}
    constants = {"w": np.zeros(1, ml_dtypes.int2), "s": np.float32([1]), "pads": [0, 0], "n": 2}
    nodes = f"{passage} q = QuantizeLinear(x, s, z) y = Cast<to=1>(q)"
    model = build(nodes, inputs, constants, opset=25)
    assert_match(run_model(model.SerializeToString(), inputs), [np.float32([-2, -1, 1])])
