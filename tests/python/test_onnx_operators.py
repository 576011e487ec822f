"""Forms of ONNX operators that the ONNX project's own tests leave out."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_models import assert_as_oracle, assert_match, build, floats, integers, loosened, oracle

IMAGE = floats(2, 4, 5, 7)
X = {"x": IMAGE}
MATRIX = {"x": floats(3, 6)}


def f32(*values):
    return np.array(values, np.float32)


def case(name, nodes, inputs, constants=None, **more):
    return pytest.param(build(nodes, inputs, constants, **more), inputs, id=name)


def recurrent(name, op, gates, attributes, directions=1):
    constants = {
        "w": floats(directions, gates * 5, 4),
        "r": floats(directions, gates * 5, 5) / 2,
        "b": floats(directions, gates * 10),
        "p": floats(directions, 15),
    }
    inputs = {"x": floats(6, 3, 4), "n": np.int32([6, 2, 4]), "h": floats(directions, 3, 5)}
    outputs, more = ("y, y_h, y_c", ", h, p") if op == "LSTM" else ("y, y_h", "")
    nodes = f"{outputs} = {op}<hidden_size=5, {attributes}>(x, w, r, b, n, h{more})"
    return case(name, nodes, inputs, constants, outputs=outputs)


def einsum(equation, *shapes):
    inputs = {f"x{i}": floats(*shape, seed=i) for i, shape in enumerate(shapes)}
    return case(equation, f'y = Einsum<equation="{equation}">({", ".join(inputs)})', inputs)


BOTH = 'direction="bidirectional"'
TOKENS = {"x": floats(2, 5, 8), "m": np.int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])}
PROJECTION = {"w": floats(8, 24), "b": floats(24), "n": np.int32([5, 2])}
CHANNELS = {name: floats(4, seed=seed) ** 2 for seed, name in enumerate("sbmv")}
KEYS = {
    "k": floats(2, 2, 5, 4),
    "v": floats(2, 2, 5, 4, seed=1),
    "bias": floats(3, 5),
    "shown": np.tri(3, 5, -1, dtype=bool),
    "n": [4, 5],
}

CASES = [
    # Older opsets
    case("clip-7", "y = Clip<min=-0.5>(x)", X, opset=7),
    case("slice-9", "y = Slice<starts=[1, -4], ends=[99, -1], axes=[1, 3]>(x)", X, opset=9),
    case("pad-10", "y = Pad<pads=[0, 0, 1, -1, 0, 1, 2, 0], value=1.5>(x)", X, opset=10),
    case("top-k-9", "y, i = TopK<k=2, axis=1>(x)", X, opset=9, outputs="y, i"),
    case("split-11", "y, z = Split<axis=2, split=[1, 4]>(x)", X, opset=11, outputs="y, z"),
    case("squeeze-11", "u = Unsqueeze<axes=[0, -1]>(x) y = Squeeze<axes=[0]>(u)", X, opset=11),
    case("reduce-11", "y = ReduceLogSumExp<axes=[-1, 1], keepdims=0>(x)", X, opset=11),
    case("log-softmax-11", "y = LogSoftmax(x)", X, opset=11),
    case("hardmax-11", "y = Hardmax<axis=2>(x)", X, opset=11),
    case("upsample-7", "y = Upsample<scales=[1.0, 1.0, 2.0, 1.5]>(x)", X, opset=7),
    case("upsample-9", 'y = Upsample<mode="linear">(x, s)', X, {"s": f32(1, 1, 2, 3)}, opset=9),
    case("resize-10", "y = Resize(x, s)", X, {"s": f32(1, 1, 0.6, 1.7)}, opset=10),
    case(
        "resize-11-empty-scales",
        'y = Resize<mode="linear">(x, e, e, n)',
        X,
        {"e": f32(), "n": [2, 4, 9, 3]},
        opset=11,
    ),
    case(
        "roi-align-10",
        "y = RoiAlign<output_height=2, output_width=3>(x, r, i)",
        X,
        {"r": f32([0.5, 1, 5, 4], [1, 0, 3, 2]), "i": [1, 0]},
        opset=10,
    ),
    case(
        "batch-norm-7-not-spatial",
        "y = BatchNormalization<spatial=0>(x, s, b, m, v)",
        X,
        {name: floats(4, 5, 7, seed=seed) ** 2 for seed, name in enumerate("sbmv")},
        opset=7,
    ),
    # Windows
    case(
        "conv-1d-same-lower",
        'y = Conv<auto_pad="SAME_LOWER", strides=[2], group=2>(x, w, b)',
        {"x": floats(2, 4, 9)},
        {"w": floats(6, 2, 4), "b": floats(6)},
    ),
    case(
        "conv-transpose-groups",
        "y = ConvTranspose<group=2, strides=[2, 3], pads=[1, 0, 0, 2], output_padding=[1, 2]>(x, w)",
        X,
        {"w": floats(4, 3, 3, 2)},
    ),
    *(
        case(
            f"conv-transpose-{attribute}",
            f"y = ConvTranspose<strides=[2, 2], {attribute}>(x, w)",
            X,
            {"w": floats(4, 3, 3, 5)},
        )
        for attribute in (
            'auto_pad="SAME_UPPER"',
            'auto_pad="SAME_LOWER"',
            "output_shape=[10, 14]",
            'auto_pad="SAME_UPPER", output_shape=[10, 14]',
            "output_padding=[1, 1], output_shape=[11, 14]",
        )
    ),
    *(
        case(
            f"max-pool-indices-order-{order}",
            f"y, i = MaxPool<kernel_shape=[2, 3], strides=[2, 1], storage_order={order}>(x)",
            X,
            outputs="y, i",
        )
        for order in (0, 1)
    ),
    case(
        "max-unpool",
        "p, i = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(x) s = Shape(x)"
        "y = MaxUnpool<kernel_shape=[2, 2], strides=[2, 2]>(p, i, s)",
        X,
    ),
    case("lp-pool-ceil", "y = LpPool<kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, p=3>(x)", X),
    case("global-lp-pool", "y = GlobalLpPool<p=3>(x)", X),
    case("resize-channels-last", 'y = Resize(x, "", s)', X, {"s": f32(1, 2, 3, 1)}),
    case(
        "resize-computed-sizes",
        'y = Resize<mode="linear">(x, "", "", n)',
        {**X, "n": np.int64([2, 4, 8, 9])},
    ),
    *(
        case(
            f"slice-backwards-{start}-to-{end}",
            "y = Slice(x, start, end, axis, step)",
            X,
            {"start": [start], "end": [end], "axis": [3], "step": [-2]},
        )
        for start, end in [(-99, -999), (-1, 2**63 - 1), (5, 2**31 - 1), (5, -(2**63))]
    ),
    # Arithmetic
    case("clip-crossed", "y = Clip(x, a, b)", X, {"a": np.float32(1), "b": np.float32(-1)}),
    case("relu-int", "y = Relu(x)", {"x": integers(np.int32, 9)}),
    case("pow-int", "y = Pow(x, e)", {"x": np.int32([1, 4, 9])}, {"e": np.float32(1.5)}),
    case("gemm", "y = Gemm<transB=1, alpha=0.5, beta=2.0>(x, x, c)", MATRIX, {"c": floats(3, 1)}),
    case(
        "batch-norm-rank-2", "y = BatchNormalization(x, s, b, m, v)", {"x": floats(3, 4)}, CHANNELS
    ),
    case(
        "one-hot",
        "y = OneHot<axis=0>(x, d, v)",
        {"x": np.int64([[-1, 7], [2, 0]])},
        {"d": 4, "v": f32(1, 3)},
    ),
    case(
        "sequences",
        "s = SplitToSequence<axis=1, keepdims=0>(x) a = SequenceAt(s, last) t = SequenceErase(s, one)"
        "u = SequenceInsert(t, a, one) y = ConcatFromSequence<axis=-1, new_axis=1>(u)"
        "n = SequenceLength(t)",
        X,
        {"last": -1, "one": 1},
        outputs="y, n",
    ),
    case(
        "sequence-position-at-run-time",
        "s = SplitToSequence<axis=1>(x) y = SequenceAt(s, n)",
        {**X, "n": np.array(-2)},
    ),
    # A Squeeze of dynamic dimensions leaves the rank unknown.
    *(
        case(f"unranked-{node}", f"q = Squeeze(x) y = {node}", X, CHANNELS)
        for node in (
            "BatchNormalization(q, s, b, m, v)",
            "InstanceNormalization(q, s, b)",
            "GlobalAveragePool(q)",
        )
    ),
    case(
        "unranked-batch-norm-rank-2",
        "q = Squeeze(x) y = BatchNormalization(q, s, b, m, v)",
        {"x": floats(3, 4, 1, 1)},
        CHANNELS,
    ),
    *(
        case(f"attention-{name}", f"y = Attention{rest}", {"x": floats(2, 2, 3, 4)}, KEYS, opset=24)
        for name, rest in {
            "softcap-causal": "<softcap=2.0, is_causal=1>(x, k, v)",
            "softcap-bias": "<softcap=2.0>(x, k, v, bias)",
            "no-key-to-see": "(x, k, v, shown)",
            "causal-padded-cache": '<is_causal=1>(x, k, v, "", "", "", n)',
        }.items()
    ),
    einsum("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    einsum("...ij,...jk", (2, 1, 3, 4), (1, 5, 4, 2)),
    einsum("ij,jk,kl->li", (2, 3), (3, 4), (4, 5)),
    einsum("iji,k->kj", (3, 2, 3), (4,)),
    einsum("abcd,cdef,b->fae", (2, 3, 4, 5), (4, 5, 2, 3), (3,)),
    einsum("iab,abk->ik", (2, 1, 3), (3, 1, 2)),
    einsum("ij,jk->ik", (2, 3), (1, 2)),
    # Recurrent layers
    recurrent("lstm-bidirectional", "LSTM", 4, BOTH, 2),
    recurrent("lstm-coupled", "LSTM", 4, "input_forget=1"),
    recurrent(
        "lstm-activations",
        "LSTM",
        4,
        'activations=["HardSigmoid", "LeakyRelu", "Tanh"], activation_alpha=[0.3, 0.1],'
        "activation_beta=[0.4]",
    ),
    recurrent("gru-bidirectional", "GRU", 3, f"{BOTH}, linear_before_reset=1", 2),
    recurrent("gru-clipped", "GRU", 3, 'direction="reverse", clip=0.7'),
    recurrent("rnn", "RNN", 1, f'{BOTH}, activations=["Relu", "Tanh"]', 2),
    recurrent(
        "gru-lower-case", "GRU", 3, 'activations=["sigmoid", "leakyrelu"], activation_alpha=[0.3]'
    ),
    # ONNX Runtime's own operators
    *(
        case(
            f"fused-conv-sum{attributes}",
            f"y = com.microsoft.FusedConv{attributes}(x, w, b, x)",
            X,
            {"w": floats(4, 4, 1, 1), "b": floats(4)},
        )
        for attributes in ("", '<activation="HardSwish">')
    ),
    case(
        "multi-head-attention-one-causal-query",
        "y = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(x, k, k)",
        {"x": floats(2, 1, 4)},
        {"k": floats(2, 3, 4)},
    ),
    case(
        "fused-conv",
        'y = com.microsoft.FusedConv<activation="Clip", activation_params=[0.0, 1.0]>(x, w, b)',
        X,
        {"w": floats(3, 4, 2, 2), "b": floats(3)},
    ),
    case(
        "fused-gemm",
        'y = com.microsoft.FusedGemm<transB=1, activation="LeakyRelu", activation_alpha=0.1>(x, x, c)',
        MATRIX,
        {"c": floats(3)},
    ),
    case("fused-matmul", "y = com.microsoft.FusedMatMul<transA=1, alpha=0.5>(x, x)", MATRIX),
    *(
        case(op, f"y = com.microsoft.{op}({arguments})", MATRIX, {"b": floats(6)})
        for op, arguments in [
            ("Gelu", "x"),
            ("QuickGelu", "x"),
            ("BiasGelu", "x, b"),
            ("FastGelu", "x, b"),
            ("SkipLayerNormalization", "x, x, b, b, b"),
            ("SkipSimplifiedLayerNormalization", "x, x, b, b"),
        ]
    ),
    case("attention", "y = com.microsoft.Attention<num_heads=2>(x, w, b, m)", TOKENS, PROJECTION),
    case(
        "attention-causal",
        "y = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, w, b, n)",
        TOKENS,
        PROJECTION,
    ),
    case(
        "multi-head-attention",
        "y = com.microsoft.MultiHeadAttention<num_heads=4, scale=0.3>(x, x, x, b, m)",
        TOKENS,
        PROJECTION,
    ),
    case(
        "embed-layer-norm",
        "y, n = com.microsoft.EmbedLayerNormalization(x, m, w, p, s, g, g, m)",
        {"x": integers(np.int32, 2, 5, low=0, high=8), "m": TOKENS["m"]},
        {"w": floats(9, 8), "p": floats(7, 8), "s": floats(2, 8), "g": floats(8)},
        outputs="y, n",
    ),
]


@pytest.mark.parametrize(("model", "inputs"), CASES)
def test_matches_onnx_runtime(run_model, model, inputs):
    assert_as_oracle(run_model, model, inputs)


@pytest.mark.parametrize(("model", "inputs"), CASES)
def test_matches_with_dimensions_unknown_at_load(run_model, model, inputs):
    right = oracle(model).run(None, inputs)
    is_attention = model.graph.node[0].op_type == "MultiHeadAttention"
    loose = loosened(model, fixed_axis=2 if is_attention else None)
    assert_match(run_model(loose.SerializeToString(), inputs), right)


def test_clip_7_bounds_integers_too(run_model):
    inputs = {"x": np.int64([-1, 1, 5])}
    model = build("y = Clip<min=0.0, max=2.0>(x)", inputs, opset=7)
    assert_match(run_model(model.SerializeToString(), inputs), [np.int64([0, 1, 2])])


def test_group_normalization_18_has_a_scale_for_each_group(run_model):
    scale, bias = f32(2, 3), f32(-1, 1)
    nodes = "y = GroupNormalization<num_groups=2>(x, s, b)"
    groups = IMAGE.reshape(2, 2, -1)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    right = (normal * scale[:, None] + bias[:, None]).reshape(IMAGE.shape)
    model = build(nodes, X, {"s": scale, "b": bias}, opset=18)
    assert_match(run_model(model.SerializeToString(), X), [right])


def test_deform_conv_with_groups_strides_and_a_mask(run_model):
    inputs = {"x": IMAGE, "o": floats(2, 24, 3, 6), "m": floats(2, 12, 3, 6)}
    nodes = (
        "y = DeformConv<group=2, offset_group=2, strides=[2, 1], dilations=[1, 2],"
        "pads=[1, 1, 1, 0]>(x, w, o, b, m)"
    )
    model = build(nodes, inputs, {"w": floats(6, 2, 3, 2), "b": floats(6)})
    right = ReferenceEvaluator(model).run(None, inputs)
    assert_match(run_model(model.SerializeToString(), inputs), right)


def test_random_operators_have_the_asked_distribution(run_model):
    nodes = """
        y = RandomNormal<shape=[20000], mean=3.0, scale=2.0>()
        u = RandomUniformLike<low=-1.0, high=5.0>(y)
        b = Bernoulli(x)
        m = Multinomial<sample_size=20000>(logits)
    """
    inputs = {"x": np.full(20000, 0.25, np.float32)}
    model = build(nodes, inputs, {"logits": np.log(f32([1, 6, 3]))}, outputs="y, u, b, m")
    normal, uniform, coins, classes = run_model(model.SerializeToString(), inputs)
    assert (normal.mean(), normal.std()) == pytest.approx((3, 2), abs=0.06)
    assert (uniform.min(), uniform.mean(), uniform.max()) == pytest.approx((-1, 2, 5), abs=0.06)
    assert coins.mean() == pytest.approx(0.25, abs=0.02)
    assert np.bincount(classes[0]) / 20000 == pytest.approx([0.1, 0.6, 0.3], abs=0.02)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("places", ["align_corners", "tf_crop_and_resize"])
def test_corners_stay_aligned_when_the_scaled_size_is_not_whole(run_model, mode, places):
    attributes = f'mode = "{mode}", coordinate_transformation_mode = "{places}"'
    region = np.float32([0, 0, 0.1, 0.2, 1, 1, 0.9, 0.7])
    constants = {"region": region, "scales": np.float32([1, 1, 1.5, 0.5])}
    model = build(f"y = Resize <{attributes}> (x, region, scales)", X, constants)
    assert_as_oracle(run_model, model, X)
