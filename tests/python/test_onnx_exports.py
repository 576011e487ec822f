"""What exporters write besides today's inference operators: dropped ones, ATen and training."""

import numpy as np
import pytest
from onnx import helper
from onnx_models import assert_match, build, floats, integers, loosened, oracle, save

IMAGE = floats(2, 4, 5, 7)
X = {"x": IMAGE}
CHANNELS = {name: floats(4, seed=seed) ** 2 for seed, name in enumerate("sbmv")}


def case(nodes, inputs=X, constants=None, opset=9, outputs="y"):
    model = build(nodes, inputs, constants, opset=opset, outputs=outputs)
    return pytest.param(model, inputs, id=f"{opset}-{nodes.split('= ')[1][:70]}")


def recurrent(op, gates, attributes):
    constants = {"w": floats(1, gates * 5, 4), "r": floats(1, gates * 5, 5) / 2}
    return case(
        f"y = {op}<hidden_size=5, {attributes}>(x, w, r)", {"x": floats(3, 2, 4)}, constants
    )


def small_pool(op, opset, more=""):
    window = "kernel_shape=[7, 2], strides=[3, 2], pads=[1, 0, 0, 0]"
    return case(f"y = {op}<{window}{more}>(x)", opset=opset)


REGIONS = np.float32([[0, 0, 0, 13, 9], [1, 3, 1, 4, 7.4], [1, -5, 5, 30, 3], [0, 40, 0, 50, 2]])
CLASSES = {"t": integers(np.int64, 2, 5, 7, low=0, high=3), "w": CHANNELS["s"]}
TOKENS = {"x": integers(np.int32, 3, 20, low=0, high=2)}
CASES = [
    case("y = Affine<alpha=2.0, beta=-0.5>(x)"),
    case("y = Scale<scale=3.0>(x)"),
    case("y = ScaledTanh<alpha=2.0, beta=0.5>(x)"),
    case("y = ParametricSoftplus<alpha=2.0, beta=0.5>(x)"),
    case("y = ImageScaler<scale=0.5, bias=[1.0, 2.0, 3.0, 4.0]>(x)"),
    case("y = Crop<border=[1, 2, 3, 0]>(x)"),
    case("y = Crop<border=[2, 1, 0, 0], scale=[3, 4]>(x)"),
    case("y = DynamicSlice(x, s, e, a)", X, {"s": [1, -3], "e": [3, 99], "a": [1, 3]}),
    case("y = MeanVarianceNormalization<across_channels=1>(x)", opset=7),
    case("y = MeanVarianceNormalization<normalize_variance=0>(x)", opset=7),
    case("y = MaxRoiPool<pooled_shape=[2, 3], spatial_scale=0.5>(x, r)", {**X, "r": REGIONS}),
    recurrent("RNN", 1, 'activations=["Affine"], activation_alpha=[0.5], activation_beta=[0.1]'),
    recurrent("GRU", 3, 'activations=["Softsign", "ThresholdedRelu"], activation_alpha=[0.2]'),
    recurrent(
        "LSTM",
        4,
        'activations=["HardSigmoid", "ScaledTanh", "Softsign"], activation_alpha=[0.3, 2.0],'
        "activation_beta=[0.4, 0.6]",
    ),
    case(
        'y = com.microsoft.FusedGemm<activation="ScaledTanh", activation_alpha=2.0,'
        "activation_beta=0.5>(x, w)",
        {"x": floats(2, 3)},
        {"w": floats(3, 4)},
    ),
    case("y = com.microsoft.FusedMatMul<transBatchA=1, transBatchB=1, transB=1>(x, x)"),
    *(
        case(
            f'y = TfIdfVectorizer<mode="{mode}", min_gram_length=1, max_gram_length=3,'
            "max_skip_count=2, pool_int64s=[2, 0, 1, 2, 2, 0, 0, 1], ngram_counts=[0, 1, 5],"
            "ngram_indexes=[3, 0, 2, 1], weights=[1.0, 2.0, 3.0, 4.0]>(x)",
            TOKENS,
        )
        for mode in ("IDF", "TFIDF")
    ),
    # A window that is larger than the padded input
    small_pool("MaxPool", 12),
    small_pool("AveragePool", 11),
    small_pool("AveragePool", 11, ", count_include_pad=1"),
    small_pool("AveragePool", 19, ", count_include_pad=1"),
    small_pool("LpPool", 18),
    small_pool("LpPool", 18, ", ceil_mode=1"),
    # Training
    case(
        "y, a, c = BatchNormalization<training_mode=1, momentum=0.8>(x, s, b, m, v)",
        X,
        CHANNELS,
        opset=15,
        outputs="y, a, c",
    ),
    case("y, a, c, d, e = BatchNormalization(x, s, b, m, v)", X, CHANNELS, outputs="y, a, c, d"),
    case("y, k = Dropout(x, r, t)", X, {"r": np.float32(0), "t": True}, 13, "y, k"),
    case("y = Dropout(x, r, t)", {**X, "t": np.array(False)}, {"r": np.float32(0.5)}, 13),
    case("y = NegativeLogLikelihoodLoss<ignore_index=2>(x, t, w)", X, CLASSES, 13),
    case('y = NegativeLogLikelihoodLoss<reduction="none">(x, t)', X, CLASSES, 13),
    case('y, p = SoftmaxCrossEntropyLoss<reduction="sum">(x, t, w)', X, CLASSES, 13, "y, p"),
    case("y = SoftmaxCrossEntropyLoss(x, t)", X, CLASSES, 13),
]


@pytest.mark.parametrize(("model", "inputs"), CASES)
def test_matches_onnx_runtime(run_model, model, inputs):
    right = oracle(model).run(None, inputs)
    assert_match(run_model(model.SerializeToString(), inputs, "-b", "ref"), right)
    assert_match(run_model(loosened(model).SerializeToString(), inputs), right)


def test_dropout_never_drops_in_silence(run_model):
    training = {"t": np.array(True)}
    for inputs, constants in [(X, training), ({**X, **training}, {})]:
        model = build('y = Dropout(x, "", t)', inputs, constants)
        with pytest.raises(AssertionError, match="export the model in evaluation mode"):
            run_model(model.SerializeToString(), inputs)


def test_constant_fill(run_model):
    nodes = "y = ConstantFill<input_as_shape=1, extra_shape=[2], value=1.5>(x)"
    model = build(nodes, {"x": np.int64([3])}, opset=7)
    assert_match(run_model(model.SerializeToString(), [np.int64([3])]), [np.full((3, 2), 1.5, "f")])


@pytest.mark.parametrize("domain", ["", "org.pytorch.aten."])
@pytest.mark.parametrize(
    ("wrapped", "standard"),
    [
        (
            '"layer_norm", normalized_shape=[5, 7], eps=0.1, cudnn_enable=1>(x, w, w)',
            "LayerNormalization<axis=2, epsilon=0.1>(x, w, w)",
        ),
        (
            '"group_norm", num_groups=2, eps=0.1, cudnn_enabled=1>(x, s, b)',
            "GroupNormalization<num_groups=2, epsilon=0.1>(x, s, b)",
        ),
        (
            '"grid_sampler">(x, g, zero, one, one)',
            'GridSample<padding_mode="border", align_corners=1>(x, g)',
        ),
        ('"cumsum", dim=1>(x)', "CumSum(x, one)"),
        ('"triu", overload_name="">(x, one)', "Trilu(x, one)"),
        ('"tril">(x)', "Trilu<upper=0>(x)"),
        ('"type_as">(one, x)', "CastLike(one, x)"),
    ],
    ids=lambda text: text[:12],
)
def test_aten_is_the_standard_operator(run_model, domain, wrapped, standard):
    constants = {**CHANNELS, "w": floats(5, 7), "g": floats(2, 3, 3, 2), "zero": 0, "one": 1}
    right = oracle(build(f"y = {standard}", X, constants)).run(None, X)
    model = build(f"y = {domain}ATen<operator={wrapped}", X, constants)
    model.opset_import.append(helper.make_opsetid("org.pytorch.aten", 1))
    assert_match(run_model(model.SerializeToString(), X), right)


@pytest.mark.parametrize("has_end", [0, 1])
@pytest.mark.parametrize(("mode", "reduce"), list(enumerate([np.sum, np.mean, np.max])))
def test_aten_embedding_bag(run_model, mode, reduce, has_end):
    table = floats(6, 3)
    inputs = {"i": np.int64([5, 0, 2, 2, 4]), "o": np.int64([0, 2, 2, 5][: 3 + has_end])}
    nodes = (
        f'y = ATen<operator="embedding_bag", mode={mode}, include_last_offset={has_end}>(w, i, o)'
    )
    right = np.float32([reduce(table[[5, 0]], 0), [0, 0, 0], reduce(table[[2, 2, 4]], 0)])
    assert_match(run_model(build(nodes, inputs, {"w": table}).SerializeToString(), inputs), [right])


def test_another_aten_operator_is_refused_by_name(dunnock, tmp_path):
    path = save(build('y = ATen<operator="lgamma">(x)', X), tmp_path)
    assert '"lgamma"' in dunnock("bench", path, status=1).stderr
