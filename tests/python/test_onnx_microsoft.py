"""Operators of com.microsoft, against ONNX Runtime or, where it has no CPU kernel, a definition."""

import numpy as np
import pytest
from onnx_models import assert_as_oracle, assert_match, build, floats, integers, oracle, save

F32, I32, U8, I8 = np.float32, np.int32, np.uint8, np.int8
IMAGE = floats(2, 6, 5, 4)
BOXES = np.array([[0, 0, 1, 1], [0.9, 0.15, 0.2, 0.7], [-0.3, 0.4, 0.8, 1.4]], F32)
CROPS = {"x": IMAGE, "b": BOXES, "i": I32([1, 0, 1])}
SCALES = {"s": F32(0.05), "z": U8(120), "sw": floats(3) ** 2 / 99, "zw": np.zeros(3, U8) + 128}


def microsoft(call, inputs, constants=None, outputs="y"):
    return build(f"{outputs} = com.microsoft.{call}", inputs, constants, outputs=outputs)


WITH_KERNELS = [
    *((f'CDist<metric="{metric}">(a, b)', {"a": floats(5, 3), "b": floats(4, 3)}) for metric in ("euclidean", "sqeuclidean")),
    ("ConvTransposeWithDynamicPads<strides=[2, 3]>(x, w, p, b)", {"x": IMAGE, "w": floats(6, 2, 3, 3), "p": np.array([1, 0, 2, 1]), "b": floats(2)}),
    ("CropAndResize<extrapolation_value=7.0>(x, b, i, s)", CROPS | {"s": I32([4, 7])}),
    ('CropAndResize<mode="nearest">(x, b, i, s)', CROPS | {"s": I32([3, 3])}),
    ("CropAndResize(x, b, i, s)", CROPS | {"s": I32([1, 2])}),
    ("ExpandDims(x, a)", {"x": IMAGE, "a": np.array(-2, I32)}),
    ("GatherND(x, i)", {"x": IMAGE, "i": I32([[1, 2], [0, 5]])}),
    ("Inverse(x)", {"x": floats(2, 3, 5, 5) * (1 - np.eye(5, dtype=F32))}),
    ("Inverse(x)", {"x": F32([[0, 2], [4, 0]])}),
    ("MatMulInteger16(a, b)", {"a": integers(np.int16, 3, 2), "b": integers(np.int16, 2, 4)}),
    ("NhwcMaxPool<kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1]>(x)", {"x": integers(I8, 2, 6, 5, 4)}),
    ("Pad(x, p, v)", {"x": floats(2, 3), "p": np.array([0, 2, 1, -1]), "v": F32([4])}),
    ("Range(a, b)", {"a": I32([2]), "b": I32([6])}),
    ("Range(a, b, c)", {"a": F32([2]), "b": F32([-1]), "c": F32([-0.5])}),
    ("TransposeMatMul<transA=1, alpha=0.5>(x, x)", {"x": IMAGE}),
    ("Trilu<upper=0>(x, k)", {"x": IMAGE, "k": np.array(1)}),
    ("UnfoldTensor<dim=1, size=3, step=2>(x)", {"x": IMAGE}),
]  # fmt: skip


def name_of(value):
    return value.replace("(", "<").split("<")[0] if isinstance(value, str) else ""


@pytest.mark.parametrize(("call", "inputs"), WITH_KERNELS, ids=name_of)
def test_as_onnx_runtime(run_model, call, inputs):
    assert_as_oracle(run_model, microsoft(call, inputs), inputs)


def test_unique(run_model):
    inputs = {"x": F32([2, 1, 1, 3, 4, 3])}
    assert_as_oracle(run_model, microsoft("Unique(x)", inputs, outputs="y, i, n"), inputs)


@pytest.mark.parametrize("last", [0, 1])
def test_quantised_convolution(run_model, last):
    inputs = {"x": integers(U8, 2, 4, 5, 4)}
    constants = SCALES | {"w": integers(U8, 3, 4, 3, 2), "b": I32([900, -70, 0]), "so": F32(0.5)}
    call = f"QLinearConv<channels_last={last}, pads=[1, 0, 1, 0]>(x, s, z, w, sw, zw, so, z, b)"
    assert_as_oracle(run_model, microsoft(call, inputs, constants), inputs, steps=1)


FIRST, LAST = "Transpose<perm=[0, 3, 1, 2]>", "Transpose<perm=[0, 2, 3, 1]>"
NORM = "GroupNormalization<num_groups=2>"
PARAMETERS = {"x": IMAGE, "g": floats(4), "b": floats(4, seed=1)}
SPELT_OUT = [
    ("BiasAdd(x, b, x)", "t = Add(x, b) y = Add(t, x)", {}),
    ("BiasSplitGelu(x, b)", "t = Add(x, b) l, r = Split<axis=-1, num_outputs=2>(t) e = Gelu(r) y = Mul(l, e)", {}),
    ("BiasSoftmax<axis=3, is_inner_broadcast=1>(x, m)", "t = Add(x, m) y = Softmax(t)", {"m": floats(2, 1, 1, 4)}),
    ("BiasSoftmax<axis=3, is_inner_broadcast=0>(x, m)", "t = Add(x, m) y = Softmax(t)", {"m": floats(1, 1, 5, 4)}),
    ("GemmFastGelu(x, w, b)", 'p = MatMul(x, w) t = Add(p, b) y = Gelu<approximate="tanh">(t)', {"w": floats(4, 4)}),
    ('FusedMatMulActivation<activation="Softmax", activation_axis=2>(x, w)', "p = MatMul(x, w) y = Softmax<axis=2>(p)", {"w": floats(4, 4)}),
    ('FusedMatMulActivation<activation="Elu", activation_alpha=0.5>(x, w)', "p = MatMul(x, w) y = Elu<alpha=0.5>(p)", {"w": floats(4, 4)}),
    ("GroupNorm<groups=2, activation=1>(x, g, b)", f"t = {FIRST}(x) n = {NORM}(t, g, b) s = Sigmoid(n) m = Mul(n, s) y = {LAST}(m)", {}),
    ("GroupNorm<groups=2, activation=0, channels_last=0>(v, g, b)", f"y = {NORM}(v, g, b)", {"v": floats(2, 4, 3, 5)}),
    ("SkipGroupNorm<groups=2, activation=0>(x, g, b, k, g)", f"a = Add(x, k) s = Add(a, g) t = {FIRST}(s) n = {NORM}(t, g, b) y = {LAST}(n)", {"k": floats(2, 1, 1, 4)}),
    ("NhwcConv<strides=[2, 1]>(x, w, b)", f"t = {FIRST}(x) v = {FIRST}(w) c = Conv<strides=[2, 1]>(t, v, b) y = {LAST}(c)", {"w": floats(4, 3, 2, 4)}),
    ('NhwcFusedConv<activation="Relu", pads=[1, 1, 1, 1]>(x, w, b, x)', f"t = {FIRST}(x) c = Conv<pads=[1, 1, 1, 1]>(t, w, b) s = Add(c, t) r = Relu(s) y = {LAST}(r)", {"w": floats(4, 4, 3, 3)}),
    ("TorchEmbedding(w, i, p)", "y = Gather(w, i)", {"w": floats(5, 3), "i": np.array([[4, 1]]), "p": np.array(1)}),
]  # fmt: skip


@pytest.mark.parametrize(("call", "nodes", "more"), SPELT_OUT, ids=name_of)
def test_as_the_operators_that_it_fuses(run_model, call, nodes, more):
    inputs = PARAMETERS | more
    got = run_model(microsoft(call, inputs).SerializeToString(), inputs)
    assert_match(got, oracle(build(nodes, inputs)).run(None, inputs))


def test_skip_group_norm_gives_its_sum(run_model):
    inputs = PARAMETERS | {"k": floats(2, 4)}
    model = microsoft("SkipGroupNorm<groups=2, activation=0>(x, g, b, k)", inputs, outputs="y, s")
    got = run_model(model.SerializeToString(), inputs)
    assert_match(got[1:], [IMAGE + inputs["k"][:, None, None]])


def parts(z):
    return np.stack([z.real, z.imag], -1).astype(F32)


Z, W = (floats(3, 4, 5, seed=n) + 1j * floats(3, 4, 5, seed=n + 1) for n in (0, 2))
BYTES = integers(U8, 3, 4)
IN_NUMPY = [
    ("ComplexMul(a, b)", {"a": parts(Z), "b": parts(W[0])}, parts(Z * W[0])),
    ("ComplexMulConj(a, b)", {"a": parts(Z), "b": parts(W)}, parts(Z * W.conj())),
    ("Rfft(x)", {"x": IMAGE}, parts(np.fft.rfft(IMAGE))),
    ("Rfft<signal_ndim=2>(x)", {"x": IMAGE}, parts(np.fft.rfft2(IMAGE))),
    ("Irfft<signal_ndim=1>(x)", {"x": parts(Z)}, np.fft.irfft(Z).astype(F32)),
    ("Irfft<signal_ndim=3>(x)", {"x": parts(Z)}, np.fft.irfftn(Z).astype(F32)),
    ("MulInteger(a, z, a)", {"a": BYTES, "z": np.array(9, U8)}, (BYTES.astype(I32) - 9) * BYTES),
    ("ReduceSumInteger<axes=[1], keepdims=0>(a)", {"a": BYTES}, BYTES.sum(1, np.uint32)),
]


@pytest.mark.parametrize(("call", "inputs", "right"), IN_NUMPY, ids=name_of)
def test_as_numpy(run_model, call, inputs, right):
    assert_match(run_model(microsoft(call, inputs).SerializeToString(), inputs), [right])


def test_a_layout_for_one_processor_is_refused_with_the_way_out(dunnock, tmp_path):
    path = save(microsoft("nchwc.ReorderInput(x)", {"x": IMAGE}), tmp_path)
    assert "ORT_ENABLE_EXTENDED" in dunnock("bench", path, status=1).stderr
