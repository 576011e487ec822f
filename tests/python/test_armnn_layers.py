"""Each of Arm NN's layers against its definition in NumPy, on `cpu` and on `ref`."""

import itertools
import math

import numpy as np
import pytest
from armnn_models import Network, Tensor, constant, one_layer, quantized, tensor

parametrize = pytest.mark.parametrize
layouts = parametrize("layout", ["NHWC", "NCHW"])


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-2, 2, shape).astype(np.float32)


def laid(x, layout):
    """From channels-last."""
    if isinstance(x, Tensor):
        return Tensor(laid(x.array, layout), x.scale, x.zero, x.axis, x.is_constant)
    return np.moveaxis(x, -1, 1) if layout.startswith("NC") else x


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.fixture
def check(run_model, tmp_path):
    """A quantised result may be `steps` away. Shapes are declared for `cpu`, and inferred for `ref`."""

    def call(kind, inputs, wanted, settings=None, steps=1, infers=True, **fields):
        wanted = [tensor(each) for each in (wanted if isinstance(wanted, tuple) else [wanted])]
        if settings is not None:
            fields["settings"] = settings
        unset = {"dimensionality": "NotSpecified"} if infers else {}
        for backends, change in (("cpu,ref", {}), ("ref", unset)):
            network = one_layer(kind, inputs, [each.info | change for each in wanted], **fields)
            results = run_model(network.save(tmp_path), network.feeds, "-b", backends)
            for found, each in zip(results, wanted, strict=True):
                assert (found.shape, found.dtype) == (each.array.shape, each.array.dtype)
                near = 2e-3 if found.dtype == np.float16 else 2e-5
                gap = near if each.scale is None else steps
                np.testing.assert_allclose(found.astype(float), each.array, atol=gap, rtol=near)

    return call


ACTIVATIONS = {
    "Sigmoid": sigmoid,
    "TanH": lambda x: 1.5 * np.tanh(-0.5 * x),
    "Linear": lambda x: 1.5 * x - 0.5,
    "ReLu": lambda x: np.maximum(x, 0),
    "BoundedReLu": lambda x: np.clip(x, -0.5, 1.5),
    "SoftReLu": lambda x: np.log1p(np.exp(x)),
    "LeakyReLu": lambda x: np.where(x > 0, x, 1.5 * x),
    "Abs": np.abs,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Elu": lambda x: np.where(x > 0, x, 1.5 * np.expm1(x)),
    "HardSwish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "Gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
}


@parametrize("name", ACTIVATIONS)
def test_activations(check, name):
    x, settings = noise(3, 7), {"function": name, "a": 1.5, "b": -0.5}
    x = np.abs(x) if name == "Sqrt" else x
    check("Activation", [x], ACTIVATIONS[name](x), settings)
    x = quantized(x, 0.02, 120, np.uint8)
    check("Activation", [x], quantized(ACTIVATIONS[name](x.real), 0.04, 90, np.uint8), settings)


@parametrize("dtype", [np.float16, np.int8, np.int16])
def test_the_other_real_types(check, dtype):
    def encode(reals):
        return (
            tensor(reals.astype(dtype)) if dtype == np.float16 else quantized(reals, 0.03, 0, dtype)
        )

    x, y = encode(noise(2, 5)), encode(noise(5))
    check("Activation", [x], encode(x.real * 0.5 + 1), {"function": "Linear", "a": 0.5, "b": 1})
    check("Subtraction", [x, y], encode(x.real - y.real))
    check("Reduce", [x], encode(x.real.mean(1)), {"axes": [1], "operation": "Mean"})


UNARY = {
    "Abs": np.abs,
    "Rsqrt": lambda x: x**-0.5,
    "Sqrt": np.sqrt,
    "Exp": np.exp,
    "Neg": np.negative,
    "Log": np.log,
    "Sin": np.sin,
    "Ceil": np.ceil,
    "Floor": np.floor,
}


@parametrize("name", UNARY)
def test_unary_operations(check, name):
    x = noise(9) + (2.5 if name in ("Rsqrt", "Sqrt", "Log") else 0)
    check("ElementwiseUnary", [x], UNARY[name](x), {"operation": name})
    if name in ("Abs", "Rsqrt", "Floor"):
        check(name, [x], UNARY[name](x))


BINARY = [
    ("Add", "Addition", np.add),
    ("Sub", "Subtraction", np.subtract),
    ("Mul", "Multiplication", np.multiply),
    ("Div", "Division", np.divide),
    ("Maximum", "Maximum", np.maximum),
    ("Minimum", "Minimum", np.minimum),
    ("SqDiff", None, lambda x, y: (x - y) ** 2),
    ("Power", None, np.power),
    ("FloorDiv", None, np.floor_divide),
]


@parametrize(("name", "older", "function"), BINARY)
def test_binary_operations_broadcast(check, name, older, function):
    x, y = noise(2, 1, 3) + 2.5, noise(4, 1)
    check("ElementwiseBinary", [x, y], function(x, y), {"operation": name})
    if older:
        check(older, [x, constant(y)], function(x, y))


def test_integers_truncate(check):
    check("Division", [[7, -7], [2, 2]], [3, -3])
    check("ElementwiseUnary", [[8, 9]], [2, 3], {"operation": "Sqrt"})


def test_prelu(check):
    x, slopes = noise(2, 3), noise(1, 3)
    check("Prelu", [x, slopes], np.where(x < 0, x * slopes, x))


def test_comparisons_and_logic(check):
    x, y = np.array([1.0, 2, 3]), np.array([2.0])
    names = ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "NotEqual"]
    for name, wanted in zip(names, [x == y, x > y, x >= y, x < y, x <= y, x != y], strict=True):
        check("Comparison", [x, y], wanted, {"operation": name})
    check("Equal", [quantized(x, 0.5, 3), quantized(y, 0.25)], x == y)
    check("Greater", [x, y], x > y)
    p, q = np.array([True, True, False, False]), np.array([True, False, True, False])
    check("LogicalBinary", [p, q], p & q, {"operation": "LogicalAnd"})
    check("LogicalBinary", [p, q], p | q, {"operation": "LogicalOr"})
    check("ElementwiseUnary", [p], ~p, {"operation": "LogicalNot"})


def test_conversions(check):
    x = [0.25, -0.25, 0.6, 1000]
    check("Quantize", [x], Tensor(np.int8([4, 2, 4, 127]), 0.5, 3), steps=0)
    check("Quantize", [quantized([1, -2], 0.5)], quantized([1, -2], 0.25, 99, np.uint8), steps=0)
    check("Dequantize", [quantized([1, -2], 0.5, 7)], [1.0, -2.0])
    check("Dequantize", [np.float16([1.5])], [1.5])
    # A cast takes no notice of scales.
    check("Cast", [[2.5, -2.5, 300]], Tensor(np.int8([3, -3, 127]), 0.1, 5), steps=0)
    check("Cast", [Tensor(np.uint8([3, 200]), 0.1, 5)], [3.0, 200.0])
    check("Cast", [[2.7, -2.7]], [2, -2])
    check("Cast", [[-1, 256]], Tensor(np.uint8([0, 255]), 1), steps=0)


def test_fill_shape_and_rank(check):
    check("Fill", [[2, 3]], np.full((2, 3), 1.5), {"value": 1.5})
    check("Fill", [constant([2])], [7, 7], {"value": 7})
    check("Shape", [noise(2, 1, 3)], [2, 1, 3])
    check("Rank", [noise(2, 1, 3)], 3)


def patches(x, sizes, strides, pads, dilations=None, fill=0.0):
    """[batch, positions..., window..., channels], from channels-last."""
    axes, dilations = len(sizes), dilations or [1] * len(sizes)
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, dilations, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, spans, range(1, axes + 1))
    steps = (1, *strides, 1, *dilations)
    return np.moveaxis(view[tuple(slice(None, None, step) for step in steps)], axes + 1, -1)


WINDOW = {
    "pad_top": 1,
    "pad_bottom": 0,
    "pad_left": 0,
    "pad_right": 2,
    "stride_y": 2,
    "stride_x": 1,
}
PADS, STRIDES = [(1, 0), (0, 2)], [2, 1]


def convolved(x, weights):
    return np.einsum(
        "nyxhwc,ohwc->nyxo", patches(x, weights.shape[1:3], STRIDES, PADS, [1, 2]), weights
    )


@layouts
def test_convolution(check, layout):
    x, weights, bias = noise(2, 6, 5, 3), noise(4, 3, 2, 3), noise(4)
    settings = {**WINDOW, "dilation_x": 2, "has_bias": True, "layout": layout}
    wanted = laid(convolved(x, weights) + bias, layout)
    for form in (constant, tensor):
        inputs = [laid(x, layout), form(laid(weights, layout)), form(bias)]
        check("Convolution2d", inputs, wanted, settings)


@layouts
@parametrize("bias_factor", [1, 8])
def test_a_quantised_convolution_reads_its_bias_by_its_own_scale(check, layout, bias_factor):
    scales = np.array([0.02, 0.03, 0.04, 0.05])
    x, weights = quantized(noise(1, 6, 5, 3), 0.02, -9), quantized(noise(4, 3, 2, 3), scales)
    bias = quantized(noise(4), 0.02 * scales * bias_factor, dtype=np.int32)
    wanted = quantized(convolved(x.real, weights.real) + bias.real, 0.15, 4)
    inputs = [laid(x, layout), constant(laid(weights, layout)), constant(bias)]
    settings = {**WINDOW, "dilation_x": 2, "has_bias": True, "layout": layout}
    check("Convolution2d", inputs, laid(wanted, layout), settings)


@layouts
def test_depthwise_convolution(check, layout):
    x, weights = noise(1, 6, 5, 3), noise(1, 3, 2, 6)
    taps = patches(np.repeat(x, 2, -1), [3, 2], STRIDES, PADS)
    wanted = laid((taps * weights[0]).sum((3, 4)), layout)
    settings = {**WINDOW, "layout": layout}
    check("DepthwiseConvolution2d", [laid(x, layout), constant(weights)], wanted, settings)


WINDOW_3D = {**WINDOW, "pad_front": 1, "pad_back": 1, "stride_z": 3}


@parametrize("layout", ["NDHWC", "NCDHW"])
def test_three_dimensions(check, layout):
    x, weights = noise(1, 5, 6, 4, 2), noise(2, 2, 3, 2, 3)
    window = ([2, 2, 3], [3, *STRIDES], [(1, 1), *PADS])
    wanted = np.einsum("nzyxdhwc,dhwco->nzyxo", patches(x, *window), weights)
    settings = {**WINDOW_3D, "layout": layout}
    check("Convolution3d", [laid(x, layout), constant(weights)], laid(wanted, layout), settings)
    wanted = patches(x, *window, fill=-np.inf).max((4, 5, 6))
    settings |= {"depth": 2, "height": 2, "width": 3}
    check("Pooling3d", [laid(x, layout)], laid(wanted, layout), settings)


@layouts
def test_transposed_convolution(check, layout):
    x, weights, bias = noise(1, 3, 4, 2), noise(3, 3, 3, 2), noise(3)
    full = np.zeros((1, 8, 6, 3)) + bias
    for y, z in itertools.product(range(3), range(4)):
        full[0, 2 * y : 2 * y + 3, z : z + 3] += np.einsum("ohwc,c->hwo", weights, x[0, y, z])
    settings = {**WINDOW, "has_bias": True, "layout": layout}
    fields = {"weights": tensor(laid(weights, layout)), "bias": tensor(bias)}
    check(
        "TransposeConvolution2d",
        [laid(x, layout)],
        laid(full[:, 1:7, :4], layout),
        settings,
        **fields,
    )
    longer = laid(full[:, 1:, :4], layout)
    settings["output_shape"] = list(longer.shape)
    check("TransposeConvolution2d", [laid(x, layout)], longer, settings, **fields)


def test_fully_connected(check):
    x, weights, bias = noise(2, 1, 2, 3), noise(6, 4), noise(4)
    wanted = x.reshape(2, 6) @ weights
    check(
        "FullyConnected", [x, constant(weights), constant(bias)], wanted + bias, {"has_bias": True}
    )
    check("FullyConnected", [x.reshape(2, 6), weights.T], wanted, {"transposed": True})
    x, weights = quantized(x, 0.02, 128, np.uint8), quantized(weights, 0.02, 110, np.uint8)
    wanted = quantized(x.real.reshape(2, 6) @ weights.real, 0.1, 120, np.uint8)
    check("FullyConnected", [x, constant(weights)], wanted, {})


def test_batch_matmul(check):
    x, y = noise(2, 3, 4), noise(5, 4)
    check("BatchMatMul", [x, y], x @ y.T, {"transpose_y": True})
    x, y = noise(1, 4, 3, 2), noise(1, 4, 5, 2)
    settings = {"transpose_x": True, "layout_x": "NHWC", "layout_y": "NHWC"}
    check("BatchMatMul", [x, y], np.einsum("nkic,nkjc->nijc", x, y), settings)
    x, y = noise(2, 4, 4), noise(2, 4, 2)
    adjugates = np.linalg.inv(x.astype(float)) * np.linalg.det(x)[:, None, None]
    check("BatchMatMul", [x, y], adjugates @ y, {"adjoint_x": True})


@layouts
@parametrize("padding", ["IgnoreValue", "Exclude"])
@parametrize("algorithm", ["Max", "Average", "L2"])
def test_pooling(check, algorithm, padding, layout):
    x = noise(1, 6, 5, 2)
    taps = patches(x, [2, 3], STRIDES, PADS, fill=np.nan)
    if padding == "IgnoreValue" and algorithm != "Max":
        taps = np.nan_to_num(taps)
    wanted = {
        "Max": np.nanmax(taps, (3, 4)),
        "Average": np.nanmean(taps, (3, 4)),
        "L2": np.sqrt(np.nanmean(taps**2, (3, 4))),
    }[algorithm]
    settings = {**WINDOW, "height": 2, "width": 3, "layout": layout}
    settings |= {"algorithm": algorithm, "padding": padding}
    check("Pooling2d", [laid(x, layout)], laid(wanted, layout), settings)


@parametrize(
    ("settings", "wanted"),
    [
        ({"width": 2, "stride_x": 2, "rounding": "Ceiling"}, [-1.5, -3.5, -5]),
        ({"width": 5, "stride_x": 0, "stride_y": 0}, [-3]),
        # Windows of padding alone give 0, and the last of those is dropped.
        ({"width": 2, "stride_x": 2, "pad_left": 2, "algorithm": "Max"}, [0, -1, -3]),
        ({"width": 2, "stride_x": 2, "pad_right": 5, "padding": "Exclude"}, [-1.5, -3.5, -5, 0]),
    ],
)
def test_the_edges_of_pooling(check, settings, wanted):
    settings = {"algorithm": "Average", "height": 1, "stride_y": 1, **settings}
    x = -np.arange(1.0, 6).reshape(1, 1, 5, 1)
    check("Pooling2d", [x], np.reshape(wanted, (1, 1, -1, 1)) * 1.0, settings)


def test_a_quantised_pool_may_change_the_scale(check):
    x = quantized(noise(1, 2, 2, 3), 0.02, 5)
    settings = {"algorithm": "Average", "height": 2, "width": 2, "stride_y": 1, "stride_x": 1}
    check("Pooling2d", [x], quantized(x.real.mean((1, 2), keepdims=True), 0.01, -7), settings)


@layouts
@parametrize("flag", [None, "align_corners", "half_pixel"])
def test_resize(check, flag, layout):
    x = noise(1, 3, 4, 2)
    settings = {"height": 3, "width": 7, "layout": layout} | ({flag: True} if flag else {})
    steps = np.arange(7)
    places = {None: steps * 4 / 7, "align_corners": steps / 2, "half_pixel": (steps + 0.5) * 4 / 7}[
        flag
    ]
    nearest = x[:, :, (places + (0.5 if flag == "align_corners" else 0)).astype(int)]
    check("Resize", [laid(x, layout)], laid(nearest, layout), settings)
    places = places - (0.5 if flag == "half_pixel" else 0)
    linear = laid(np.apply_along_axis(lambda row: np.interp(places, range(4), row), 2, x), layout)
    check("Resize", [laid(x, layout)], linear, settings | {"method": "Bilinear"})
    check("ResizeBilinear", [laid(x, layout)], linear, settings)


@layouts
def test_normalisations(check, layout):
    x = noise(2, 4, 3, 5)

    def expect(kind, wanted, settings, **fields):
        check(
            kind, [laid(x, layout)], laid(wanted, layout), settings | {"layout": layout}, **fields
        )

    mean, variance, beta, gamma = (noise(5, seed=seed) for seed in range(4))
    fields = {"mean": mean, "variance": variance + 2, "beta": beta, "gamma": gamma}
    wanted = (x - mean) / np.sqrt(variance + 2.1) * gamma + beta
    expect(
        "BatchNormalization", wanted, {"epsilon": 0.1}, **{k: tensor(v) for k, v in fields.items()}
    )
    centred = x - x.mean((1, 2), keepdims=True)
    wanted = centred / np.sqrt(x.var((1, 2), keepdims=True) + 0.1) * 2 - 1
    expect("InstanceNormalization", wanted, {"gamma": 2, "beta": -1, "epsilon": 0.1})
    sums = (x**2).sum(-1, keepdims=True)
    expect("L2Normalization", x / np.sqrt(np.maximum(sums, 6)), {"epsilon": 6})
    settings = {"size": 3, "alpha": 0.3, "beta": 0.75, "k": 2}
    sums = np.apply_along_axis(np.convolve, -1, x**2, np.ones(3), "same")
    expect("Normalization", x / (2 + 0.3 * sums) ** 0.75, settings)
    sums = patches(x**2, [3, 3], [1, 1], [(1, 1), (1, 1)]).sum((3, 4))
    expect("Normalization", x / (2 + 0.3 * sums) ** 0.75, settings | {"channel": "Within"})


def test_softmax(check):
    x = noise(2, 3, 4)
    wanted = np.exp(2 * x) / np.exp(2 * x).sum(1, keepdims=True)
    check("Softmax", [x], wanted, {"beta": 2, "axis": 1})
    check("LogSoftmax", [x], np.log(wanted), {"beta": 2, "axis": -2})


@parametrize("name", ["Sum", "Max", "Mean", "Min", "Prod"])
def test_reduce(check, name):
    x, function = noise(2, 3, 2), getattr(np, name.lower())
    check("Reduce", [x], function(x, (0, 2)), {"operation": name, "axes": [2, 0]})
    check("Reduce", [x], [function(x)], {"operation": name, "axes": []})
    settings = {"operation": name, "axes": [1], "keep_dimensions": True}
    check("Reduce", [x], function(x, 1, keepdims=True), settings)


def test_mean_and_arguments(check):
    x = noise(2, 3, 4)
    check("Mean", [x], x.mean(1), {"axes": [1]})
    check("ArgMinMax", [x], x.argmin(1), {"function": "Min", "axis": -2})
    check("ArgMinMax", [x[0, 0]], Tensor(np.int64([x[0, 0].argmax()])), {"function": "Max"})


def test_moves(check):
    x = noise(2, 3, 4)
    check("Reshape", [x], x.reshape(6, 4), {"values": [2**32 - 1, 4]})
    check("Transpose", [x], x.transpose(1, 2, 0), {"values": [1, 2, 0]})
    check("Permute", [x], x.transpose(2, 0, 1), {"values": [1, 2, 0]})
    check("Tile", [x], np.tile(x, (1, 2, 3)), {"values": [1, 2, 3]})
    check("Slice", [x], x[1:, :2, 1:3], {"begin": [1, 0, 1], "size": [1, 2, 2]})
    check("ReverseV2", [x, [0, -1]], x[::-1, :, ::-1])
    check("ReverseV2", [x, constant([1, -2])], x[:, ::-1])
    check("ChannelShuffle", [x], x[..., [0, 2, 1, 3]], {"axis": 2, "groups": 2})
    x = noise(1, 6, 2)
    check("ChannelShuffle", [x], x[:, [0, 3, 1, 4, 2, 5]], {"axis": 1, "groups": 2})


def test_broadcast_to(check):
    x = noise(3, 1)
    check("BroadcastTo", [x], np.broadcast_to(x, (2, 3, 4)), {"values": [2, 3, 4]})


def test_a_copy_keeps_stored_values_and_other_moves_keep_real_ones(check):
    x = Tensor(np.int8([[2, 4]]), 1)
    check("Transpose", [x], Tensor(np.int8([[2], [4]]), 2), {"values": [1, 0]}, steps=0)
    check("Tile", [x], Tensor(np.int8([[1, 2]]), 2), {"values": [1, 1]}, steps=0)


@parametrize(
    ("index", "begin", "end", "strides", "masks"),
    [
        (np.s_[1:3, ::-2], [1, 0], [9, 0], [1, -2], {"begin_mask": 2, "end_mask": 2}),
        (np.s_[-1, 1:4:2], [-1, 1], [0, 4], [1, 2], {"shrink_axis_mask": 1}),
        (np.s_[1, 2:3], [1, 2], [2, 3], [1, 1], {"shrink_axis_mask": 3}),
        (np.s_[2:, :1], [7, 0], [9, 1], [1, 1], {}),  # Arm NN starts at the last element.
        (
            np.s_[..., None, 1:3],
            [0, 0, 1],
            [0, 0, 3],
            [1, 1, 1],
            {"ellipsis_mask": 1, "new_axis_mask": 2},
        ),
    ],
)
def test_strided_slice(check, index, begin, end, strides, masks):
    x = noise(3, 5)
    check("StridedSlice", [x], x[index], {"begin": begin, "end": end, "strides": strides, **masks})


def test_pad(check):
    x, pads = noise(3, 4), [(1, 0), (2, 1)]
    settings = {"pads": [1, 0, 2, 1]}
    check("Pad", [x], np.pad(x, pads, constant_values=7), settings | {"value": 7})
    for mode in ("Reflect", "Symmetric"):
        check("Pad", [x], np.pad(x, pads, mode.lower()), settings | {"mode": mode})
    x = quantized(x, 0.02, 9)
    for stored in (0, 9):
        wanted = Tensor(np.pad(x.array, pads, constant_values=stored), 0.02, 9)
        check("Pad", [x], wanted, settings | {"value": stored}, steps=0)


@layouts
def test_blocks(check, layout):
    def both_ways(there, back, x, moved, settings):
        settings["layout"] = layout
        check(there, [laid(x, layout)], laid(moved, layout), settings)
        check(back, [laid(moved, layout)], laid(x, layout), settings)

    x = noise(2, 3, 4, 2)
    padded = np.pad(x, [(0, 0), (1, 0), (0, 2), (0, 0)])
    moved = padded.reshape(2, 2, 2, 2, 3, 2).transpose(2, 4, 0, 1, 3, 5).reshape(12, 2, 2, 2)
    both_ways(
        "SpaceToBatchNd", "BatchToSpaceNd", x, moved, {"block": [2, 3], "margins": [1, 0, 0, 2]}
    )
    x = noise(1, 4, 6, 3)
    moved = x.reshape(1, 2, 2, 3, 2, 3).transpose(0, 1, 3, 2, 4, 5).reshape(1, 2, 3, 12)
    both_ways("SpaceToDepth", "DepthToSpace", x, moved, {"block": 2})


def test_blocks_along_one_axis(check):
    x = noise(1, 4, 3)
    moved = x.reshape(2, 2, 3).transpose(1, 0, 2)
    check("SpaceToBatchNd", [x], moved, {"block": [2], "margins": [0, 0]})


def test_gathers(check):
    x = noise(3, 4, 2)
    check("Gather", [x, [[3, -1, 0]]], x[:, [[3, -1, 0]]], {"axis": 1})
    check("GatherNd", [x, [[2, 1], [0, 3]]], x[[2, 0], [1, 3]])


@parametrize(
    ("name", "function"),
    [
        ("Update", lambda _, update: update),
        ("Add", np.add),
        ("Sub", np.subtract),
        ("Max", np.maximum),
        ("Min", np.minimum),
        ("Mul", np.multiply),
    ],
)
def test_scatter_nd(check, name, function):
    x, updates = noise(4, 3), noise(2, 3)
    for first, start in ((x, x), ([4, 3], np.zeros_like(x))):
        wanted = start.copy()
        wanted[[3, 1]] = function(start[[3, 1]], updates)
        settings = {"function": name, "has_input": first is x}
        check("ScatterNd", [first, [[3], [1]], updates], wanted, settings)


def origins(*points):
    lists = [{"values": list(point)} for point in points]
    return {"count": len(points), "rank": len(points[0]), "origins": lists}


def test_concat_goes_by_its_views(check):
    a, b, c = noise(2, 3), noise(2, 1), noise(1, 4)
    check("Concat", [a, b], np.hstack([a, b]), origins((0, 0), (0, 3)))
    check("Merger", [a, b], np.hstack([b, a]), origins((0, 1), (0, 0)))
    check("Concat", [a, b, c], np.block([[c], [a, b]]), origins((1, 0), (1, 3), (0, 0)))
    a, b = quantized(a, 0.02, 3), quantized(b, 0.05)
    wanted = quantized(np.hstack([a.real, b.real]), 0.03)
    check("Concat", [a, b], wanted, origins((0, 0), (0, 3)))


def test_splitter_and_stack(check):
    x, y = noise(3, 4), noise(3, 4, seed=1)
    views = {"origins": origins((0, 0), (1, 1)), "sizes": [{"values": [2, 4]}, {"values": [2, 2]}]}
    check("Splitter", [x], (x[:2], x[1:, 1:3]), views)
    check("Stack", [x, y], np.stack([x, y], 2), {"axis": 2, "count": 2, "input_shape": [3, 4]})


def test_a_merge_of_two_computed_inputs_gives_the_first(check):
    check("Merge", [[1.0, 2.0], [3.0, 4.0]], [1.0, 2.0])


@parametrize(("predicate", "wanted"), [([False], [-2, 3]), ([True], [2, 3]), ([0.5], [2, 3])])
def test_switch_and_merge(run_model, tmp_path, predicate, wanted):
    network = Network()
    sources = [network.given([2.0, -3.0]), network.given(predicate)]
    branches = [
        network.add("ElementwiseUnary", [slot], [None], settings={"operation": name})[0]
        for slot, name in zip(
            network.add("Switch", sources, [None, None]), ["Neg", "Abs"], strict=True
        )
    ]
    network.output(*network.add("Merge", branches, [None]))
    assert run_model(network.save(tmp_path), network.feeds)[0].tolist() == wanted


@parametrize("per_class", [False, True])
def test_detection(check, per_class):
    anchors = [[0.5, 0.5, 1, 1], [0.5, 0.6, 1, 1], [0.5, 9.5, 1, 1]]
    codes = np.zeros((1, 3, 4))
    codes[0, 2] = [10, 0, 0, 4 * np.log(3)]
    scores = [[[0, 0.9, 0.1], [0, 0.8, 0.1], [0, 0.1, 0.7]]]
    settings = {"max_detections": 3, "max_classes_per_detection": 1, "detections_per_class": 2}
    settings |= {"score_threshold": 0.3, "overlap_threshold": 0.5, "classes": 2}
    settings |= {"y_scale": 10, "x_scale": 9, "height_scale": 5, "width_scale": 4}
    settings["per_class_suppression"] = per_class
    wanted = ([[[0.0, 0, 1, 1], [1, 8, 2, 11], [0] * 4]], [[0.0, 1, 0]], [[0.9, 0.7, 0]], [2.0])
    check("DetectionPostProcess", [codes, scores], wanted, settings, anchors=tensor(anchors))


GATES = ["input", "forget", "cell", "output"]


def lstm_weights(settings, hidden):
    """For 3 features and 4 cells."""
    shapes = {}
    for gate in GATES[settings["coupled"] :]:
        shapes |= {
            f"input_to_{gate}": (4, 3),
            f"recurrent_to_{gate}": (4, hidden),
            f"{gate}_bias": (4,),
        }
        if settings.get("has_peephole") and gate != "cell":
            shapes[f"cell_to_{gate}"] = (4,)
        if settings.get("has_norm"):
            shapes[f"{gate}_norm"] = (4,)
    if settings.get("has_projection"):
        shapes |= {"projection": (hidden, 4), "projection_bias": (hidden,)}
    return {
        name: tensor(noise(*shape, seed=seed) / 3)
        for seed, (name, shape) in enumerate(shapes.items())
    }


def lstm_step(weights, settings, x, hidden, cell):
    w = {name: each.real for name, each in weights.items()}
    activate = {1: lambda v: np.maximum(v, 0), 4: np.tanh, 6: sigmoid}[
        settings.get("activation", 4)
    ]

    def total(gate, seen):
        value = x @ w[f"input_to_{gate}"].T + hidden @ w[f"recurrent_to_{gate}"].T
        value = value + seen * w.get(f"cell_to_{gate}", 0)
        if f"{gate}_norm" in w:
            value = (value - value.mean(1, keepdims=True)) / value.std(1, keepdims=True)
        return value * w.get(f"{gate}_norm", 1) + w[f"{gate}_bias"]

    def clip(value, name):
        return np.clip(value, -settings[name], settings[name]) if name in settings else value

    forget = sigmoid(total("forget", cell))
    keep = 1 - forget if settings["coupled"] else sigmoid(total("input", cell))
    cell = clip(forget * cell + keep * activate(total("cell", cell)), "cell_clip")
    output = sigmoid(total("output", cell)) * activate(cell)
    if "projection" in w:
        output = clip(output @ w["projection"].T + w["projection_bias"], "projection_clip")
    return output, cell


EVERYTHING = {"coupled": False, "has_peephole": True, "has_projection": True, "has_norm": True}
EVERYTHING |= {"cell_clip": 0.75, "projection_clip": 0.5}
LSTMS = [
    {"coupled": True, "activation": 6},
    {"coupled": False, "activation": 1},
    {**EVERYTHING, "activation": 4},
]


@parametrize("settings", LSTMS)
def test_lstm(run_model, tmp_path, settings):
    size = 2 if "has_projection" in settings else 4
    weights, inputs = (
        lstm_weights(settings, size),
        [noise(2, 3), noise(2, size, seed=1), noise(2, 4)],
    )
    hidden, cell = lstm_step(weights, settings, *inputs)
    wanted = [np.zeros((2, 12 if settings["coupled"] else 16)), hidden, cell, hidden]
    infos = [tensor(each).info for each in wanted]
    network = one_layer("Lstm", inputs, infos, settings=settings, weights=weights)
    found = run_model(network.save(tmp_path), network.feeds)
    assert found[0].shape == wanted[0].shape
    np.testing.assert_allclose(np.hstack(found[1:]), np.hstack(wanted[1:]), atol=2e-5)


@parametrize("time_major", [False, True])
@parametrize("settings", LSTMS[1:])
def test_sequence_lstm(check, settings, time_major):
    size = 2 if "has_projection" in settings else 4
    weights, x, states = (
        lstm_weights(settings, size),
        noise(5, 2, 3),
        [noise(2, size, seed=1), noise(2, 4)],
    )
    if time_major:  # Quantised weights are only dequantised.
        weights = {
            n: quantized(w.real, 0.01) if w.array.ndim == 2 else w for n, w in weights.items()
        }
    steps = [states]
    for row in x:
        steps.append(lstm_step(weights, settings, row, *steps[-1]))
    order = (0, 1, 2) if time_major else (1, 0, 2)
    wanted = (*steps[-1], np.stack([step[0] for step in steps[1:]]).transpose(order))
    settings = settings | {"time_major": time_major}
    check(
        "UnidirectionalSequenceLstm",
        [x.transpose(order), *states],
        wanted,
        settings,
        weights=weights,
    )


def integer_weights(weights, settings):
    def encode(name, reals):
        if name == "projection_bias":
            return quantized(reals, settings["hidden_scale"] * 0.006, dtype=np.int32)
        if name.endswith("bias"):
            scale = 2**-15 / 1024 if settings.get("has_norm") else 0.006 / 64
            return quantized(reals, scale, dtype=np.int32)
        return (
            quantized(reals, 0.006) if reals.ndim == 2 else quantized(reals, 2**-15, dtype=np.int16)
        )

    return {name: encode(name, each.real) for name, each in weights.items()}


@parametrize("settings", [{"coupled": True}, EVERYTHING])
def test_integer_lstms(check, settings):
    size = 2 if "has_projection" in settings else 4
    settings = settings | {f"{gate}_scale": 2**-12 for gate in GATES} | {"hidden_scale": 2**-7}
    weights = integer_weights(lstm_weights(settings, size), settings)
    x, hidden = quantized(noise(2, 3), 1 / 64), quantized(noise(2, size, seed=1) / 2, 2**-7)
    cell = quantized(noise(2, 4), 2**-11, dtype=np.int16)
    reals = lstm_step(weights, settings, x.real, hidden.real, cell.real)
    output, state = quantized(reals[0], 2**-7), quantized(reals[1], 2**-11, dtype=np.int16)
    check("QLstm", [x, hidden, cell], (output, state, output), settings, steps=2, weights=weights)
    x, outputs = (Tensor(each.array[:, None], each.scale) for each in (x, output))
    wanted, settings = (output, state, outputs), settings | {"activation": 4}
    check(
        "UnidirectionalSequenceLstm", [x, hidden, cell], wanted, settings, steps=2, weights=weights
    )


def test_quantized_lstm(check):
    weights = {
        name: quantized(
            each.real, *((0.006, 120, np.uint8) if "_to_" in name else (0.006 / 128, 0, np.int32))
        )
        for name, each in lstm_weights({"coupled": False}, 4).items()
    }
    x, hidden = (quantized(noise(2, size) / 2, 2**-7, 128, np.uint8) for size in (3, 4))
    cell = quantized(noise(2, 4, seed=1), 2**-11, dtype=np.int16)
    reals = lstm_step(weights, {"coupled": False}, x.real, hidden.real, cell.real)
    wanted = quantized(reals[1], 2**-11, dtype=np.int16), quantized(reals[0], 2**-7, 128, np.uint8)
    check("QuantizedLstm", [x, cell, hidden], wanted, weights=weights)
