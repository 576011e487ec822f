"""Single TFLite operators on plain numbers, against LiteRT."""

import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_models import (
    ACTIVATION,
    SAME,
    VALID,
    XNNPACK,
    Graph,
    Node,
    Numbers,
    assert_close,
    build,
    constant,
    given,
    ints,
    litert,
    options,
    pack,
    result,
    schema,
    tables,
)

numbers = Numbers()
I32, I64, F32 = np.int32, np.int64, np.float32


def x(*shape, low=-3, high=3):
    return given(numbers.floats(*shape, low=low, high=high))


def w(*shape):
    return constant(numbers.floats(*shape))


def n(values, dtype=I32):
    return given(np.array(values, dtype))


def flags(*shape):
    return given(numbers.floats(*shape) > 0)


def op(name, inputs, table=None, gives=(F32,)):
    return Graph(Node(name, inputs, [result(dtype) for dtype in gives], table))


def pool(padding):
    return options(
        "Pool2D", padding=padding, strideW=2, strideH=1, filterWidth=3, filterHeight=2,
        fusedActivationFunction=ACTIVATION.RELU6,
    )  # fmt: skip


def spectrum(*then, lengths=(4, 8), gives=F32):
    """An RFFT2D, and then operators that each take its result, or the last one's, first."""
    value = result(np.complex64)
    nodes = [Node("RFFT2D", [x(2, 3, 10), ints(lengths)], [value])]
    for index, (name, more, *table) in enumerate(then):
        following = result(gives if index == len(then) - 1 else np.complex64)
        inputs = [value, *(value if each is None else each for each in more)]
        nodes.append(Node(name, inputs, [following], *table))
        value = following
    return Graph(*nodes)


def boxes(count):
    corners = numbers.floats(count, 2, low=0, high=1)
    return given(np.concatenate([corners, corners + numbers.floats(count, 2, low=0.3)], 1))


def suppression(most, *more):
    limits = [constant(F32(value)) for value in (0.3, 0.2, *more)]
    return [boxes(20), x(20, low=0, high=1), ints(most), *limits]


def sparse_lookup(combiner):
    places = n([[0, 0, 0], [0, 0, 2], [1, 0, 1], [1, 1, 0], [1, 1, 1]])
    inputs = [n([1, 3, 0, 2, 2]), places, n([2, 2, 3]), x(5, low=0.5), w(4, 3, 2)]
    return op(
        "EMBEDDING_LOOKUP_SPARSE", inputs, options("EmbeddingLookupSparse", combiner=combiner)
    )


def reduce_window(function):
    sizes = [constant(np.array(values, I64)) for values in ([2, 3], [2, 1], [1, 2])]
    inputs = [x(7, 9), constant(F32(0.5)), *sizes]
    return op("REDUCE_WINDOW", inputs, options("ReduceWindow", reduceFunction=function))


def detection(regular, classes_each=1):
    settings = {
        "max_detections": 5, "max_classes_per_detection": classes_each, "detections_per_class": 2,
        "use_regular_nms": regular, "nms_score_threshold": 0.1, "nms_iou_threshold": 0.4,
        "num_classes": 3, "y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0,
    }  # fmt: skip
    anchors = constant(numbers.floats(30, 4, low=0.1, high=0.9))
    inputs = [x(1, 30, 4), x(1, 30, 4, low=0, high=1), anchors]
    return op("TFLite_Detection_PostProcess", inputs, flexbuffers.Dumps(settings), [F32] * 4)


def volume(padding):
    return options(
        "Conv3D", padding=padding, strideD=2, strideW=1, strideH=3, dilationWFactor=2,
        fusedActivationFunction=ACTIVATION.RELU,
    )  # fmt: skip


def transposed(padding, shape):
    table = options(
        "TransposeConv", padding=padding, strideW=3, strideH=2,
        fusedActivationFunction=ACTIVATION.RELU_N1_TO_1,
    )  # fmt: skip
    return op("TRANSPOSE_CONV", [ints(shape), w(3, 3, 2, 2), x(1, 3, 4, 2), w(3)], table)


SEGMENTS = [[2, 0, -1], [2, 4, 0]]
UNARY = (
    "ABS NEG SIGN FLOOR CEIL ROUND SQUARE EXP SIN COS TANH HARD_SWISH RELU6 ELU GELU LOG_SOFTMAX"
)
BLOCKS = [ints([2, 1]), ints([[1, 0], [0, 1]])]
CASES = {
    **{name: op(name, [x(2, 9, high=7)]) for name in UNARY.split()},
    **{name: op(name, [x(9, low=0.1)]) for name in ("SQRT", "RSQRT", "LOG")},
    **{name: op(name, [x(2, 9), x(9)]) for name in ("MINIMUM", "MAXIMUM", "SQUARED_DIFFERENCE")},
    **{name: op(name, [n([1, 2, 3]), n([2])], None, [bool]) for name in ("GREATER", "LESS_EQUAL")},
    **{
        name: op(name, [flags(9), flags(9)], None, [bool]) for name in ("LOGICAL_AND", "LOGICAL_OR")
    },
    **{
        name: op(name, [x(3, 4), ints(0)], options("Reducer"))
        for name in ("REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    },
    "reduce_any": op("REDUCE_ANY", [flags(9, 2), ints(1)], options("Reducer"), [bool]),
    "gelu_tanh": op("GELU", [x(9)], options("Gelu", approximate=True)),
    "select_broadcasts": op("SELECT_V2", [flags(3), x(2, 1), x()]),
    "local_response": op(
        "LOCAL_RESPONSE_NORMALIZATION",
        [x(1, 2, 2, 6)],
        options("LocalResponseNormalization", radius=2, bias=2, alpha=0.3, beta=0.5),
    ),
    "broadcast_to": op("BROADCAST_TO", [x(3, 1), ints([2, 3, 2])]),
    "unpack": op("UNPACK", [x(3, 2)], options("Unpack", num=2, axis=-1), [F32] * 2),
    "pad_value": op("PADV2", [x(2, 3), BLOCKS[1], x()]),
    "mirror_reflect": op("MIRROR_PAD", [x(2, 3), BLOCKS[1]], options("MirrorPad")),
    "mirror_symmetric": op("MIRROR_PAD", [x(2, 3), BLOCKS[1]], options("MirrorPad", mode=1)),
    "space_to_batch": op("SPACE_TO_BATCH_ND", [x(1, 3, 2, 2), *BLOCKS]),
    "batch_to_space": op("BATCH_TO_SPACE_ND", [x(2, 3, 2, 2), *BLOCKS]),
    "space_to_depth": op("SPACE_TO_DEPTH", [x(1, 4, 2, 2)], options("SpaceToDepth", blockSize=2)),
    "depth_to_space": op("DEPTH_TO_SPACE", [x(1, 1, 2, 8)], options("DepthToSpace", blockSize=2)),
    "gather_nd": op("GATHER_ND", [x(3, 2, 2), n([[2, 0], [0, 1]])]),
    "relu_n1_to_1": op("RELU_N1_TO_1", [x(9)]),
    "relu_0_to_1": op("RELU_0_TO_1", [x(9)]),
    "prelu": op("PRELU", [x(1, 2, 3, 4), w(1, 1, 4)]),
    "atan2": op("ATAN2", [x(9), x(9)]),
    "add_n": op("ADD_N", [x(2, 3), x(2, 3), x(2, 3)]),
    "add_int32_relu": op(
        "ADD", [n([-7, 9, 2]), n([1])], options("Add", fusedActivationFunction=1), [I32]
    ),
    "div_int32": op("DIV", [n([-7, 9, 7]), n([2, -4, 2])], options("Div"), [I32]),
    "floor_div_int32": op("FLOOR_DIV", [n([-7, 9, 7]), n([2, -4, 2])], None, [I32]),
    "floor_mod_int64": op("FLOOR_MOD", [n([-7, 9], I64), n([2, -4], I64)], None, [I64]),
    "pow_int32": op("POW", [n([-3, 2]), n([3, 10])], None, [I32]),
    "xor": op("BITWISE_XOR", [n([-7, 9]), n([5])], None, [I32]),
    "right_shift": op("RIGHT_SHIFT", [n([-70, 90]), n([2, 3])], None, [I32]),
    "logical_not": op("LOGICAL_NOT", [flags(7)], None, [bool]),
    "equal": op("EQUAL", [n([1, 2, 3]), n([[2], [3]])], None, [bool]),
    "not_equal": op("NOT_EQUAL", [n([1, 2, 3]), n([2])], None, [bool]),
    "greater_equal": op("GREATER_EQUAL", [n([1, 2, 3]), n([2])], None, [bool]),
    "select_rows": op("SELECT", [n([True, False, True], bool), x(3, 3), x(3, 3)]),
    "select": op("SELECT", [flags(2, 3), x(2, 3), x(2, 3)]),
    "cast_to_bool": op("CAST", [n([0, 0.5, -2], F32)], None, [bool]),
    "cast_to_complex": op("CAST", [x(2, 3)], None, [np.complex64]),
    "bitcast_narrower": op("BITCAST", [x(3)], None, [np.uint8]),
    "bitcast_wider": op("BITCAST", [n([[1, -2], [3, 4]], np.int16)], None, [np.uint32]),
    "fake_quant": op("FAKE_QUANT", [x(50)], options("FakeQuant", min=-0.9, max=2.3, numBits=4)),
    "bucketize": op(
        "BUCKETIZE", [n([-1, 0, 0.5, 2, 9], F32)], options("Bucketize", boundaries=[0, 1, 2]), [I32]
    ),
    "spectrum": spectrum(),
    "spectrum_of_one_row": spectrum(lengths=(1, 16)),
    "real": spectrum(("REAL", [])),
    "imag": spectrum(("IMAG", [])),
    "complex_abs": spectrum(("RESHAPE", [ints([-1, 5])]), ("COMPLEX_ABS", [])),
    "complex_product": spectrum(("MUL", [None], options("Mul")), gives=np.complex64),
    "complex_axes": spectrum(("EXPAND_DIMS", [ints(-1)]), ("CAST", [])),
    "complex_shape": spectrum(("SHAPE", [], options("Shape", outType=2)), gives=I32),
    "l2_pool": op("L2_POOL_2D", [x(1, 5, 6, 2)], pool(SAME)),
    "max_pool": op("MAX_POOL_2D", [x(1, 5, 6, 2, high=9)], pool(VALID)),
    "conv_3d": op("CONV_3D", [x(1, 5, 6, 7, 2), w(2, 3, 2, 2, 3), w(3)], volume(SAME)),
    "conv_3d_transpose": op(
        "CONV_3D_TRANSPOSE",
        [ints([1, 5, 9, 4, 3]), w(2, 3, 2, 3, 2), x(1, 3, 3, 4, 2), w(3)],
        volume(SAME),
    ),
    "transpose_conv_same": transposed(SAME, [1, 5, 11, 3]),
    "transpose_conv_valid": transposed(VALID, [1, 8, 12, 3]),
    "sum_of_a_scalar": op("SUM", [x(), ints([0])], options("Reducer")),
    "softmax_without_options": op("SOFTMAX", [x(2, 5)]),
    "mul_int16": op("MUL", [n([-7, 9], np.int16), n([300], np.int16)], options("Mul"), [np.int16]),
    "concatenate_an_empty_part": op("CONCATENATION", [x(0, 2), x(3, 2)], options("Concatenation")),
    "pad_int64": op("PAD", [x(2, 3), n([[1, 0], [0, 2]], I64)]),
    "cumsum_int32": op("CUMSUM", [n([[1, 2, 3]]), n(-1)], options("Cumsum", reverse=True), [I32]),
    "top_k_by_input": op("TOPK_V2", [x(2, 6), n(3)], None, [F32, I32]),
    "resize_by_input": op("RESIZE_BILINEAR", [x(1, 2, 3, 2), n([5, 4])], options("ResizeBilinear")),
    "nearest_plain": op(
        "RESIZE_NEAREST_NEIGHBOR", [x(1, 7, 3, 2), ints([5, 10])], options("ResizeNearestNeighbor")
    ),
    "fully_connected_flattens": op(
        "FULLY_CONNECTED", [x(2, 3, 4), w(5, 6), None], options("FullyConnected")
    ),
    "matmul_adjoints": op(
        "BATCH_MATMUL", [x(2, 4, 3), x(5, 4)], options("BatchMatMul", adjX=True, adjY=True)
    ),
    "softmax_beta": op("SOFTMAX", [x(2, 5)], options("Softmax", beta=0.3)),
    "l2_of_zeros": op("L2_NORMALIZATION", [n([[0, 0], [3, 4]], F32)], options("L2Norm")),
    "reduce_all": op("REDUCE_ALL", [flags(9, 2), ints(-1)], options("Reducer"), [bool]),
    "mean_repeated_axes": op("MEAN", [x(2, 3, 4), ints([1, -2, 0])], options("Reducer")),
    "mean_int32": op("MEAN", [n([[1, 2], [-3, -4]]), ints([1])], options("Reducer"), [I32]),
    "arg_min_int64": op("ARG_MIN", [x(3, 4), ints([0])], options("ArgMin", outputType=4), [I64]),
    "rank": op("RANK", [x(2, 3)], None, [I32]),
    "reshape_by_options": op("RESHAPE", [x(2, 3)], options("Reshape", newShape=[3, -1])),
    "reshape_to_scalar": op("RESHAPE", [x(1, 1)], options("Reshape", newShape=[0])),
    "reshape_an_empty_batch": op("RESHAPE", [x(0, 4, 3), ints([0, -1, 2])]),
    "reshape_by_input": op("RESHAPE", [x(2, 3), n([3, 2])]),
    "squeeze_all": op("SQUEEZE", [x(1, 3, 1)], options("Squeeze")),
    "squeeze_repeats": op("SQUEEZE", [x(1, 3, 1)], options("Squeeze", squeezeDims=[0, 0, -3])),
    "reshape_by_options_over_int64": op(
        "RESHAPE", [x(2, 3), n([3, 2], I64)], options("Reshape", newShape=[6])
    ),
    "squeeze_one": op("SQUEEZE", [x(1, 3, 1)], options("Squeeze", squeezeDims=[-1])),
    "transpose_negative": op("TRANSPOSE", [x(2, 3, 4), ints([-1, 0, 1])]),
    "fill": op("FILL", [n([2, 3]), x()]),
    "zeros_like": op("ZEROS_LIKE", [x(2, 3)]),
    "range": op("RANGE", [n(9), n(-2), n(-3)], None, [I32]),
    "broadcast_args": op("BROADCAST_ARGS", [n([3, 1, 1]), n([0, 5])], None, [I32]),
    "slice_by_inputs": op("SLICE", [x(4, 5), n([1, 2]), n([-1, 2])]),
    "strided_slice_offset": op(
        "STRIDED_SLICE",
        [x(6, 7), ints([1, 2]), ints([3, 4]), ints([1, 2])],
        options("StridedSlice", offset=True),
    ),
    "reverse": op("REVERSE_V2", [x(2, 3, 4), ints([1, 2])]),
    "split": op("SPLIT", [ints(-1), x(2, 6)], options("Split", numSplits=3), [F32] * 3),
    "split_v": op(
        "SPLIT_V", [x(5, 2), ints([1, -1]), ints(0)], options("SplitV", numSplits=2), [F32] * 2
    ),
    **{
        f"{name}_along_input_{axis}": op(*arguments)
        for axis in (0, 1, -1)
        for name, arguments in {
            "arg_max": ("ARG_MAX", [x(2, 3, 4), n(axis)], options("ArgMax", outputType=2), [I32]),
            "split": ("SPLIT", [n(axis), x(2, 6, 4)], options("Split", numSplits=2), [F32] * 2),
            "split_v": (
                "SPLIT_V",
                [x(2, 3, 4), ints([-1, 1]), n([axis])],
                options("SplitV", numSplits=2),
                [F32] * 2,
            ),
        }.items()
    },
    "arg_min_of_a_vector": op(
        "ARG_MIN", [x(5), n([0], I64)], options("ArgMin", outputType=4), [I64]
    ),
    "options_of_another_operator": op(
        "MUL", [x(9), x(9)], options("Add", fusedActivationFunction=ACTIVATION.RELU)
    ),
    "pack_last": op("PACK", [x(2, 3), x(2, 3)], options("Pack", valuesCount=2, axis=-1)),
    "gather_batched": op(
        "GATHER", [x(2, 3, 4), n([[3, 0], [1, 1]])], options("Gather", axis=2, batchDims=-1)
    ),
    "gather_int16": op("GATHER", [x(4, 2), n([3, 0], np.int16)], options("Gather")),
    "embedding_lookup": op("EMBEDDING_LOOKUP", [n([2, 0, 2]), w(3, 2, 2)]),
    "sparse_lookup_sum": sparse_lookup(0),
    "sparse_lookup_mean": sparse_lookup(1),
    "sparse_lookup_root": sparse_lookup(2),
    "scatter_repeats": op("SCATTER_ND", [n([[1], [3], [1]]), x(3, 2), ints([4, 2])]),
    "sparse_to_dense": op("SPARSE_TO_DENSE", [n([[0, 1], [2, 0]]), ints([3, 2]), x(2), x()]),
    "sparse_to_dense_flat": op("SPARSE_TO_DENSE", [n([1, 3]), ints([5]), x(), x()]),
    "segment_sum": op("SEGMENT_SUM", [x(4, 2), n([0, 0, 1, 2])]),
    **{
        f"segments_{kind}": op(f"UNSORTED_SEGMENT_{kind}", [x(2, 3, 2), n(SEGMENTS), ints(5)])
        for kind in ("SUM", "PROD", "MAX", "MIN")
    },
    "segments_int32": op("UNSORTED_SEGMENT_MAX", [n([4, 5]), n([0, 0]), ints(2)], None, [I32]),
    "update_slice": op("DYNAMIC_UPDATE_SLICE", [x(2, 5, 3), x(2, 2, 3), n([0, 1, 0])]),
    "update_slice_clamps": op("DYNAMIC_UPDATE_SLICE", [x(4, 5), x(2, 3), n([9, -1])]),
    "one_hot_first": op("ONE_HOT", [n([[0, 2, -1]]), ints(3), x(), x()], options("OneHot", axis=0)),
    "matrix_diag": op("MATRIX_DIAG", [x(2, 3)]),
    "set_diag_tall": op("MATRIX_SET_DIAG", [x(2, 4, 3), x(2, 3)]),
    "set_diag_wide": op("MATRIX_SET_DIAG", [x(2, 4), x(2)]),
    "reverse_sequence": op(
        "REVERSE_SEQUENCE", [x(4, 2, 3), n([3, 0, 4])], options("ReverseSequence", batchDim=2)
    ),
    "dilate": op("DILATE", [x(2, 3), ints([3, 2]), constant(F32(7))]),
    **{f"reduce_window_{function}": reduce_window(function) for function in (1, 2, 3, 4)},
    "where": op("WHERE", [flags(3, 4)], None, [I64]),
    "unique": op("UNIQUE", [n([5, 1, 5, 2, 1])], options("Unique"), [I32, I32]),
    "suppression": op("NON_MAX_SUPPRESSION_V4", suppression(18), None, [I32, I32]),
    "soft_suppression": op("NON_MAX_SUPPRESSION_V5", suppression(18, 0.5), None, [I32, F32, I32]),
    "detection_fast": detection(False),
    "detection_by_class": detection(True),
}


@pytest.mark.parametrize("shapes", ["static", "dynamic"])
@pytest.mark.parametrize("name", CASES)
def test_matches_litert(run_model, name, shapes):
    model, feeds = tables(CASES[name]), CASES[name].feeds
    wanted = litert(pack(model), feeds)
    if shapes == "dynamic":
        for index in model.subgraphs[0].inputs:
            tensor = model.subgraphs[0].tensors[index]
            tensor.shapeSignature = [-1] * len(tensor.shape)
    assert_close(run_model(pack(model), feeds), wanted)


@pytest.mark.parametrize(("axis", "message"), [(2, "out of range"), (1, "Split")])
def test_an_axis_from_an_input_is_checked(run_model, axis, message):
    graph = op("SPLIT", [n(axis), x(2, 3)], options("Split", numSplits=2), [F32] * 2)
    with pytest.raises(AssertionError, match=message):
        run_model(build(graph), graph.feeds)


@pytest.mark.parametrize("name", ["SELECT", "SELECT_V2"])
def test_a_selection_among_single_elements_has_its_declared_shape(run_model, name):
    graph = op(name, [flags(1), x(), x()])
    assert_close(run_model(build(graph), graph.feeds), litert(build(graph), graph.feeds))


def test_mediapipe_transposed_convolution(run_model):
    inputs = [x(1, 3, 4, 2), w(3, 2, 2, 2), w(3)]
    output = result(shape=(1, 6, 8, 3))
    custom = Graph(Node("Convolution2DTransposeBias", inputs, [output], struct.pack("3i", 1, 2, 2)))
    table = options("TransposeConv", padding=SAME, strideW=2, strideH=2)
    builtin = op("TRANSPOSE_CONV", [ints([1, 6, 8, 3]), inputs[1], inputs[0], inputs[2]], table)
    wanted = litert(build(builtin), builtin.feeds, XNNPACK)
    assert_close(run_model(build(custom), custom.feeds), wanted)


@pytest.mark.parametrize(("name", "reduce"), [("MaxPool3D", np.max), ("AveragePool3D", np.mean)])
def test_pools_of_volumes(run_model, name, reduce):
    sizes = [1, 2, 1, 3, 1]
    settings = {"data_format": "NDHWC", "padding": "VALID", "ksize": sizes, "strides": sizes}
    graph = op(name, [x(1, 4, 2, 6, 2)], flexbuffers.Dumps(settings))
    wanted = reduce(graph.feeds[0].reshape(1, 2, 2, 2, 2, 3, 2), axis=(2, 5))
    assert_close(run_model(build(graph), graph.feeds), [wanted])


def test_an_old_file_has_only_the_short_operator_code(run_model):
    graph = op("MUL", [n([2, 3], F32), n([4, 5], F32)])
    model = tables(graph)
    model.operatorCodes[0].builtinCode = schema.BuiltinOperator.ADD
    assert run_model(pack(model), graph.feeds)[0].tolist() == [8, 15]


@pytest.mark.parametrize("shape", [(1, 4, 4, 2), (3, 7, 5, 2)])
def test_dynamic_dimensions_flow_through(run_model, shape):
    image = given(numbers.floats(1, 4, 4, 2), shapeSignature=[-1, -1, -1, 2])
    features, sizes, batch, flat = result(), result(I32), result(I32), result(I32)
    first = [sizes, ints([0]), ints([1]), ints([1])]
    graph = Graph(
        Node("CONV_2D", [image, w(3, 3, 3, 2), w(3)], [features], options("Conv2D", strideW=2, strideH=1)),
        Node("SHAPE", [features], [sizes], options("Shape", outType=schema.TensorType.INT32)),
        Node("STRIDED_SLICE", first, [batch], options("StridedSlice", shrinkAxisMask=1)),
        Node("PACK", [batch, ints(-1)], [flat], options("Pack", valuesCount=2)),
        Node("RESHAPE", [features, flat], [result()]),
    )  # fmt: skip
    model, feeds = build(graph), [numbers.floats(*shape)]
    assert_close(run_model(model, feeds), litert(model, feeds))


def test_random_numbers_have_their_distributions(run_model):
    uniform, other, normal, classes = result(), result(), result(), result(I64)
    logits = given(np.log(np.array([[0.1, 0.6, 0.3]], F32)))
    graph = Graph(
        Node("RANDOM_UNIFORM", [ints([4000])], [uniform], options("Random")),
        Node("RANDOM_UNIFORM", [ints([4000])], [other], options("Random")),
        Node("RANDOM_STANDARD_NORMAL", [ints([4000])], [normal], options("Random", seed=3)),
        Node("MULTINOMIAL", [logits, ints(4000)], [classes], options("Random", seed=4)),
        outputs=[uniform, other, normal, classes],
    )
    first, second, bell, drawn = run_model(build(graph), graph.feeds)
    assert 0 <= first.min() < first.max() < 1
    assert (first.mean(), np.corrcoef(first, second)[0, 1]) == pytest.approx((0.5, 0), abs=0.06)
    assert (bell.mean(), bell.std()) == pytest.approx((0, 1), abs=0.06)
    assert np.bincount(drawn[0]) / 4000 == pytest.approx([0.1, 0.6, 0.3], abs=0.04)
