"""StableHLO's operators in TFLite files, and LiteRT's hashes and sound features, against LiteRT."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_models import (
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
    result,
)

numbers = Numbers()
F32, I32, I64, U32, U64 = np.float32, np.int32, np.int64, np.uint32, np.uint64


def x(*shape):
    return given(numbers.floats(*shape))


def op(name, inputs, table=None, rank=0):
    """LiteRT takes some outputs' ranks from the file."""
    return Graph(Node(name, inputs, [result(inputs[0].array.dtype, shape=[1] * rank)], table))


def body(name, dtype=F32):
    first, second = given(np.zeros((), dtype)), given(np.zeros((), dtype))
    if name is None:
        return Graph(inputs=[first, second], outputs=[second])
    return op(name, [first, second])


@pytest.fixture
def check(run_model):
    def compare(*graphs):
        model, feeds = build(*graphs), graphs[0].feeds
        found, wanted = run_model(model, feeds), litert(model, feeds)
        assert_close(found, wanted)
        for ours, theirs in zip(found, wanted):
            assert theirs.dtype.kind == "f" or np.array_equal(ours, theirs)

    return compare


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        (name, dtype)
        for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")
        for dtype in (F32, np.int8)
    ]
    + [("AND", I32), ("AND", bool), ("SHIFT_LEFT", np.int16)],
)
def test_elementwise(check, name, dtype):
    left = numbers.floats(2, 9, low=-99, high=99).astype(dtype)
    right = (np.arange(18).reshape(2, 9) % 12).astype(dtype)
    check(op(f"STABLEHLO_{name}", [given(left), given(right)], rank=2))


def gather(starts, kept, collapsed, indexed, axis, sizes):
    table = options(
        "StablehloGather", offsetDims=kept, collapsedSliceDims=collapsed, startIndexMap=indexed,
        indexVectorDim=axis, sliceSizes=sizes,
    )  # fmt: skip
    rank = len(kept) + starts.ndim - (axis < starts.ndim)
    return op("STABLEHLO_GATHER", [x(3, 4, 5), given(starts)], table, rank)


def starts(*shape, dtype=I32):
    """Some lie outside the operand."""
    return numbers.integers(dtype, *shape, limit=3) + dtype(2)


@pytest.mark.parametrize(
    "graph",
    [
        gather(starts(2, 3, 2, dtype=I64), [2, 3], [0], [1, 0], 2, [1, 2, 2]),
        gather(starts(2, 6), [0, 2], [1], [2, 1], 0, [3, 1, 2]),
        gather(starts(7, 3), [], [0, 1, 2], [0, 1, 2], 1, [1, 1, 1]),
        gather(starts(3), [0, 1, 2], [], [0, 1, 2], 0, [2, 2, 3]),
        gather(starts(2, 3, 1), [2, 3], [0], [0], 2, [1, 4, 5]),
    ],
)
def test_gather(check, graph):
    check(graph)


def test_gather_with_starts_of_one_coordinate(run_model):
    graph = gather(starts(2, 3), [2, 3], [0], [0], 2, [1, 4, 5])
    operand, rows = graph.feeds
    assert_close(run_model(build(graph), graph.feeds), [operand[rows.clip(0, 2)]])


def scatter(places, updates, kept, collapsed, indexed, axis):
    table = options(
        "StablehloScatter", updateWindowDims=kept, insertedWindowDims=collapsed,
        scatterDimsToOperandDims=indexed, indexVectorDim=axis, updateComputationSubgraphIndex=1,
    )  # fmt: skip
    return op("STABLEHLO_SCATTER", [x(3, 4, 5), given(places), x(*updates)], table)


@pytest.mark.parametrize("name", [None, "ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"])
def test_scatter_with_overlaps_and_overhang(check, name):
    function = body(name and f"STABLEHLO_{name}")
    check(scatter(starts(4, 3, 2), (4, 3, 2, 2), [2, 3], [0], [1, 0], 2), function)
    check(scatter(starts(2, 9, dtype=I64), (3, 9, 2), [0, 2], [1], [2, 1], 0), function)


def pad(low, high, gaps):
    table = options("StablehloPad", edgePaddingLow=low, edgePaddingHigh=high, interiorPadding=gaps)
    return op("STABLEHLO_PAD", [x(3, 4), x(1)], table)


@pytest.mark.parametrize(
    "graph",
    [pad([1, 0], [2, 3], [0, 0]), pad([2, -2], [-1, 1], [1, 2]), pad([0, -1], [0, -3], [0, 1])],
)
def test_pad(check, graph):
    check(graph)


def reduce_window(operand, first, **more):
    table = options(
        "StablehloReduceWindow", windowDimensions=[1, 3, 2], bodySubgraphIndex=1, **more
    )
    return op("STABLEHLO_REDUCE_WINDOW", [given(operand), constant(first)], table)


@pytest.mark.parametrize(
    "name", ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "MINIMUM", "LOGICAL_OR"]
)
def test_reduce_window(check, name):
    operand, first = numbers.floats(2, 7, 6), F32([0.25])
    if name == "LOGICAL_OR":
        operand, first = operand > 0.5, np.array([False])
    function = body(name, operand.dtype)
    check(reduce_window(operand, first), function)
    spread = reduce_window(
        operand, first, windowStrides=[1, 2, 3], baseDilations=[1, 1, 2], windowDilations=[1, 2, 1],
        padding=[0, 1, 2, 1, -1, 2],
    )  # fmt: skip
    check(spread, function)


@pytest.mark.parametrize(("dtype", "shape"), [(U32, (3, 3)), (I64, (5,)), (U64, ())])
@pytest.mark.parametrize(("algorithm", "length"), [(0, 2), (1, 3), (2, 2)])
def test_random_bits_are_the_same(check, algorithm, length, dtype, shape):
    state = np.array([0xFEDCBA9876543210, 2**32 - 2, 0x0123456789ABCDEF][:length], U64)
    outputs = [result(U64, shape=[length]), result(dtype, shape=shape)]
    table = options("StablehloRngBitGenerator", algorithm=algorithm)
    check(Graph(Node("STABLEHLO_RNG_BIT_GENERATOR", [given(state)], outputs, table)))


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 3])
def test_case(check, index):
    table = options("StablehloCase", branchSubgraphIndices=[1, 2, 3])
    main = Graph(Node("STABLEHLO_CASE", [given(I32(index)), x(5)], [result(shape=[5])], table))
    check(main, *(op(name, [x(5)], rank=1) for name in ("NEG", "ABS", "EXP")))


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        ([gather(starts(2, 1), [1, 2], [0], [3], 1, [1, 4, 5])], "indexed axes"),
        ([gather(starts(2, 1), [2, 1], [0], [0], 1, [1, 4, 5])], "window axes"),
        ([gather(starts(2, 1), [1, 2], [0], [0], 1, [1, 5, 5])], "slices of 5"),
        ([gather(starts(2, 2), [1, 2], [0], [0], 1, [1, 4, 5])], "don't fit"),
        ([scatter(starts(2, 1), (2, 4, 5), [1, 2], [0], [0], 1), body("SUB")], "must be one sum"),
        ([pad([1], [1], [0, 0])], "pads for 2 axes"),
        ([op("STABLEHLO_PAD", [x(2), x(1)])], "options are missing"),
    ],
)
def test_faults_are_named(dunnock, tmp_path, graphs, message):
    (tmp_path / "model").write_bytes(build(*graphs))
    assert message in dunnock("bench", tmp_path / "model", status=1).stderr


def test_hashtable_lookup(check):
    inputs = [given(I32([40, -11, 0, 7, 99, -50])), ints([-11, 0, 40]), x(3, 2)]
    check(Graph(Node("HASHTABLE_LOOKUP", inputs, [result(), result(np.uint8)])))


@pytest.mark.parametrize(("kind", "weighted"), [(1, False), (2, True)])
@pytest.mark.parametrize(
    ("dtype", "shape"), [(np.int8, (5, 3)), (I32, (5,)), (I32, (5, 3)), (np.int16, (5, 7, 2))]
)
def test_lsh_projection(check, dtype, shape, kind, weighted):
    inputs = [constant(numbers.floats(4, 9)), given(numbers.integers(dtype, *shape))]
    table = options("LSHProjection", type=kind)
    check(Graph(Node("LSH_PROJECTION", inputs + [x(5)] * weighted, [result(I32)], table)))


def spectrogram(samples, size, stride, squared):
    settings = {"window_size": size, "stride": stride, "magnitude_squared": squared}
    return Node("AudioSpectrogram", [samples], [result()], flexbuffers.Dumps(settings))


@pytest.mark.parametrize(("size", "stride", "squared"), [(30, 7, True), (16, 20, False)])
def test_spectrogram(check, size, stride, squared):
    check(Graph(spectrogram(x(100, 2), size, stride, squared)))


@pytest.mark.parametrize(("rate", "high"), [(16000, 4000), (22050, 7600)])
def test_mfcc(check, rate, high):
    first = spectrogram(x(1600, 1), 480, 160, True)
    settings = {
        "upper_frequency_limit": high,
        "lower_frequency_limit": 20,
        "filterbank_channel_count": 40,
        "dct_coefficient_count": 13,
    }
    inputs = [*first.outputs, given(I32([rate]))]
    check(Graph(first, Node("Mfcc", inputs, [result()], flexbuffers.Dumps(settings))))


@pytest.mark.parametrize("size", [(7, 1), (2, 9)])
def test_nearest_resize_with_corners_and_centres(check, size):
    table = options("ResizeNearestNeighbor", alignCorners=True, halfPixelCenters=True)
    check(op("RESIZE_NEAREST_NEIGHBOR", [x(2, 4, 5, 3), ints(size)], table))
