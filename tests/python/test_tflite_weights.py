"""Quantised operators, and each stored form of weights, against LiteRT."""

import numpy as np
import pytest
from tflite_models import (
    ACTIVATION,
    SAME,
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
    result,
    schema,
)

numbers = Numbers(1)
I8, U8, I16, I32 = np.int8, np.uint8, np.int16, np.int32
# A step, in units of the 8-bit types' step, and a zero point.
ENCODINGS = {U8: (1, 120), I8: (1, -9), I16: (1 / 256, 0)}
STRIDES = {"strideW": 2, "strideH": 1, "padding": SAME}
CONV = options("Conv2D", **STRIDES, fusedActivationFunction=ACTIVATION.RELU6)
DEPTHWISE = options("DepthwiseConv2D", **STRIDES, depthMultiplier=2)
POOL = options("Pool2D", **STRIDES, filterWidth=2, filterHeight=3)


def quantized_cases(dtype):
    unit, zero = ENCODINGS[dtype]
    lowest = 0 if dtype == I16 else np.iinfo(dtype).min

    def x(*shape, scale=0.02):
        return given(numbers.integers(dtype, *shape), scale * unit, zero)

    def op(name, inputs, scale=0.02, table=None, zero=zero):
        return Graph(Node(name, inputs, [result(dtype, scale * unit, zero)], table))

    def product(*shape, axis=0):
        outputs = shape[axis]
        if dtype == U8:
            scale, weights = 0.004, constant(numbers.integers(U8, *shape), 0.004, 131)
        else:
            scale = numbers.floats(outputs, low=0.002, high=0.005)
            weights = constant(numbers.integers(I8, *shape), scale, axis=axis)
        bias = numbers.integers(np.int64 if dtype == I16 else I32, outputs, limit=int(5000 / unit))
        return [weights, constant(bias, scale * 0.02 * unit)]

    image = (1, 4, 5, 3)
    weights, bias = product(2, 3, 3, 3)
    fraction = 1 / 128 if dtype == I16 else 1 / 256
    cases = {
        "conv": op("CONV_2D", [x(*image), *product(4, 3, 3, 3)], 0.05, CONV),
        "depthwise": op(
            "DEPTHWISE_CONV_2D", [x(*image), *product(1, 3, 3, 6, axis=3)], 0.04, DEPTHWISE
        ),
        "transpose_conv": op(
            "TRANSPOSE_CONV",
            [ints([1, 4, 10, 2]), weights, x(*image), bias],
            0.05,
            options("TransposeConv", **STRIDES),
        ),
        "dense": op("FULLY_CONNECTED", [x(2, 9), *product(4, 9)], 0.04, options("FullyConnected")),
        "add": op("ADD", [x(2, 9), x(9, scale=0.013)], 0.03, options("Add", potScaleInt16=False)),
        "sub": op("SUB", [x(2, 9), x(9, scale=0.013)], 0.03, options("Sub", potScaleInt16=False)),
        "mul": op("MUL", [x(2, 9), x(9)], 0.05, options("Mul")),
        "average_pool": op("AVERAGE_POOL_2D", [x(*image)], table=POOL),
        "max_pool": op("MAX_POOL_2D", [x(*image)], table=POOL),
        "mean": op("MEAN", [x(*image), ints([1, 2])], 0.007, options("Reducer")),
        "sum": op("SUM", [x(3, 4), ints([1])], 0.06, options("Reducer")),
        "leaky_relu": op("LEAKY_RELU", [x(30)], 0.015, options("LeakyRelu", alpha=0.2)),
        "relu": op("RELU", [x(30)], 0.03),
        "logistic": op("LOGISTIC", [x(30)], fraction, zero=lowest),
        "softmax": op("SOFTMAX", [x(2, 9)], fraction, options("Softmax", beta=1), lowest),
        "pad": op("PAD", [x(2, 3), ints([[1, 0], [0, 2]])]),
        "requantize": op("QUANTIZE", [x(30)], 0.031),
        "quantize": op("QUANTIZE", [given(numbers.floats(30, low=-3, high=3))]),
        "dequantize": Graph(Node("DEQUANTIZE", [x(30)], [result()])),
        "arg_max": Graph(
            Node("ARG_MAX", [x(3, 9), ints(1)], [result(I32)], options("ArgMax", outputType=2))
        ),
    }
    if dtype != I16:
        cases["prelu"] = op("PRELU", [x(*image), x(3, scale=0.004)])
        cases["less"] = Graph(Node("LESS", [x(30), x(30, scale=0.013)], [result(bool)]))
    if dtype == I8:
        # Current LiteRT refuses zero points here.
        pair = [given(numbers.integers(I8, *shape), 0.02) for shape in ((2, 3, 9), (9, 4))]
        sums = result(I32, 0.02 * 0.02)
        cases["matmul_to_int32"] = Graph(Node("BATCH_MATMUL", pair, [sums], options("BatchMatMul")))
        cases["matmul_to_plain_int32"] = Graph(
            Node("BATCH_MATMUL", pair, [result(I32)], options("BatchMatMul"))
        )
        cases["to_int16"] = Graph(Node("QUANTIZE", [x(30)], [result(I16, 1e-4)]))
        cases["to_uint8"] = Graph(Node("QUANTIZE", [x(30)], [result(U8, 0.02, 119)]))
    if dtype == I16:
        cases["to_int32"] = Graph(Node("QUANTIZE", [x(30)], [result(I32, 1e-5)]))
        cases["matmul"] = op("BATCH_MATMUL", [x(3, 9), x(9, 4)], 0.2, options("BatchMatMul"))
        cases["from_int32"] = op("QUANTIZE", [given(numbers.integers(I32, 30, limit=9999), 1e-4)])
    if dtype == U8:
        parts = [x(2, 3), x(2, 2, scale=0.013)]
        cases["concatenation"] = op("CONCATENATION", parts, 0.03, options("Concatenation", axis=1))
    if dtype == I16:
        del cases["arg_max"]
    return {f"{dtype.__name__}_{name}": graph for name, graph in cases.items()}


QUANTIZED = {name: graph for dtype in ENCODINGS for name, graph in quantized_cases(dtype).items()}
# LiteRT interpolates these in coarse tables.
STEPS = {"int16_logistic": 4, "int16_softmax": 8}


@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_operator(run_model, name):
    model, feeds = build(QUANTIZED[name]), QUANTIZED[name].feeds
    assert_close(run_model(model, feeds), litert(model, feeds), STEPS.get(name, 1))


@pytest.mark.parametrize("sums", [result(I32), result(I32, 0.02 * 0.02)])
def test_int32_sums_are_of_the_stored_bytes(run_model, sums):
    """As in those versions of LiteRT that take zero points here."""
    left, right = Numbers(2).integers(I8, 2, 3, 9), Numbers(3).integers(I8, 9, 4)
    pair = [given(left, 0.02, -7), given(right, 0.02, 5)]
    graph = Graph(Node("BATCH_MATMUL", pair, [sums], options("BatchMatMul")))
    wanted = left.astype(I32) @ right.astype(I32)
    assert run_model(build(graph), graph.feeds)[0].tolist() == wanted.tolist()


@pytest.mark.parametrize("scale", [0.0, 1e-40])
def test_weights_whose_one_scale_is_zero(run_model, scale):
    inputs = [given(numbers.integers(I8, 1, 2, 2, 2), 0.1, 3)]
    inputs += [constant(np.ones((2, 1, 1, 2), I8), scale), constant(np.zeros(2, I32), scale)]
    graph = Graph(Node("CONV_2D", inputs, [result(I8, 0.1, 4)], CONV))
    assert_close(run_model(build(graph), graph.feeds), litert(build(graph), graph.feeds))


def test_quantize_rounds_ties_away_from_zero(run_model):
    halves = given(np.array([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5], np.float32))
    graph = Graph(Node("QUANTIZE", [halves], [result(I8, 1.0)]))
    assert run_model(build(graph), graph.feeds)[0].tolist() == [-3, -2, -1, 1, 2, 3]


def test_a_movement_is_requantized_if_its_output_differs(run_model):
    inputs = [given(np.array([-8, 6], I8), 0.5), ints([2, 1])]
    graph = Graph(Node("RESHAPE", inputs, [result(I8, 1.0, 10)]))
    assert run_model(build(graph), graph.feeds)[0].tolist() == [[6], [13]]


def reals(*shape):
    return given(numbers.floats(*shape, low=-0.3))


def narrow(*shape, axis=None, limit=127, **fields):
    scale = 0.01 if axis is None else numbers.floats(shape[axis], low=0.005, high=0.01)
    return constant(numbers.integers(I8, *shape, limit=limit), scale, axis=axis or 0, **fields)


def nibbles(*shape, axis=None):
    tensor = narrow(*shape, axis=axis, limit=7, type=schema.TensorType.INT4)
    flat = np.append(tensor.array.ravel(), I8(0)).view(U8) & 15
    tensor.stored = (flat[:-1:2] | flat[1::2] << 4).tobytes()
    return tensor


def unsigned(*shape):
    return narrow(*shape, type=schema.TensorType.UINT8)


def hybrid(name, inputs, table=None, bias=None):
    more = [constant(numbers.floats(bias))] if bias else []
    return Graph(Node(name, [*inputs, *more], [result()], table))


def dense(weights, asymmetric=False):
    table = options("FullyConnected", asymmetricQuantizeInputs=asymmetric)
    return hybrid("FULLY_CONNECTED", [reals(3, 32), weights], table, 8)


def lookup(table):
    return hybrid("EMBEDDING_LOOKUP", [given(np.array([4, 0, 4], I32)), table])


HYBRID = {
    "dense_symmetric": dense(narrow(8, 32)),
    "dense_asymmetric": dense(narrow(8, 32), True),
    "dense_per_channel": dense(narrow(8, 32, axis=0), True),
    "dense_called_uint8": dense(unsigned(8, 32)),
    "dense_int4": dense(nibbles(8, 32, axis=0)),
    "conv": hybrid("CONV_2D", [reals(2, 4, 5, 4), narrow(4, 3, 3, 4)], CONV, 4),
    "conv_per_channel": hybrid("CONV_2D", [reals(2, 4, 5, 4), narrow(4, 3, 3, 4, axis=0)], CONV, 4),
    "depthwise": hybrid(
        "DEPTHWISE_CONV_2D", [reals(2, 4, 5, 3), narrow(1, 3, 3, 6, axis=3)], DEPTHWISE, 6
    ),
    "matmul": hybrid(
        "BATCH_MATMUL",
        [reals(2, 3, 32), narrow(32, 8)],
        options("BatchMatMul", asymmetricQuantizeInputs=True),
    ),
    "matmul_batches": hybrid(
        "BATCH_MATMUL", [reals(2, 3, 32), narrow(2, 32, 8)], options("BatchMatMul")
    ),
    "matmul_adjoints": hybrid(
        "BATCH_MATMUL",
        [reals(2, 32, 3), narrow(8, 32)],
        options("BatchMatMul", adjX=True, adjY=True, asymmetricQuantizeInputs=True),
    ),
    "transpose_conv": hybrid(
        "TRANSPOSE_CONV",
        [ints([2, 4, 10, 2]), narrow(2, 3, 3, 4, axis=0), reals(2, 4, 5, 4)],
        options("TransposeConv", **STRIDES),
        2,
    ),
    "lookup": lookup(narrow(5, 4)),
    "lookup_per_row": lookup(narrow(5, 4, axis=0)),
    "lookup_int4": lookup(nibbles(5, 4, axis=0)),
    "dequantize_per_channel": hybrid("DEQUANTIZE", [narrow(3, 4, axis=1)]),
}


@pytest.mark.parametrize("name", HYBRID)
def test_float_inputs_with_quantized_weights(run_model, name):
    """Weights that were only dequantised would be some 3e-3 off."""
    model, feeds = build(HYBRID[name]), HYBRID[name].feeds
    assert_close(run_model(model, feeds), litert(model, feeds))


def test_int4_weights_with_int8_inputs_and_an_odd_count(run_model):
    weights = nibbles(3, 3, 3, 3, axis=0)
    inputs = [given(numbers.integers(I8, 1, 4, 4, 3), 0.1, 5), weights]
    inputs.append(constant(np.zeros(3, I32), weights.scale * 0.1))
    graph = Graph(Node("CONV_2D", inputs, [result(I8, 0.03, -100)], CONV))
    model = build(graph)
    assert_close(run_model(model, graph.feeds), litert(model, graph.feeds), 1)


def test_blockwise_weights(run_model):
    weights = nibbles(8, 64)
    scales = constant(numbers.floats(8, 2, low=0.05).astype(np.float16))
    x = reals(3, 64)
    output = result(shape=(3, 8))
    graph = Graph(Node("FULLY_CONNECTED", [x, weights, None], [output], options("FullyConnected")))
    graph.tensors.append(scales)
    details = schema.BlockwiseQuantizationT(graph.tensors.index(scales), -1, 32)
    weights.fields["quantization"] = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=details
    )
    found = run_model(build(graph), graph.feeds)
    real_weights = weights.array * scales.array.astype("f").repeat(32, 1)
    blocks = x.array.reshape(3, 2, 32)
    most = np.abs(blocks).max(-1, keepdims=True)
    rounded = np.rint(blocks * (127 / most)) * (most / 127)
    assert_close(found, [rounded.reshape(3, 64) @ real_weights.T])
    # Each quantises the inputs, in its own way.
    assert_close(found, litert(build(graph), graph.feeds, XNNPACK), error=1e-2)


def test_shuffled_weights(run_model):
    values = numbers.integers(U8, 8, 32) | 1
    weights = constant(values, 1 / 256, 128)
    weights.stored = (values.reshape(2, 4, 2, 16).transpose(0, 2, 1, 3) ^ 128).tobytes()
    x = given(numbers.integers(U8, 1, 32), 1 / 128, 128)
    inputs = [x, weights, constant(np.zeros(8, I32), 1 / 32768)]
    outputs = [result(I16, 1 / 4096), result(U8, shape=(1, 32))]
    table = options("FullyConnected", weightsFormat=1)
    graph = Graph(Node("FULLY_CONNECTED", inputs, outputs, table), outputs=outputs[:1])
    model = build(graph)
    assert_close(run_model(model, graph.feeds), litert(model, graph.feeds), 1)


def sparse(array, block, index_type):
    """Blocks of `block` in the last two axes, with the last axis of blocks compressed."""
    *outer, rows, columns = array.shape
    grid = (*outer, rows // block[0], columns // block[1])
    blocks = array.reshape(-1, block[0], grid[-1], block[1]).transpose(0, 2, 1, 3)
    kept = blocks.any((2, 3))
    vector = getattr(schema, f"{index_type}VectorT")
    kind = getattr(schema.SparseIndexVector, f"{index_type}Vector")
    segments = vector([0, *kept.sum(1).cumsum().tolist()])
    compressed = schema.DimensionMetadataT(
        1, 0, kind, segments, kind, vector(kept.nonzero()[1].tolist())
    )
    blocked = [axis for axis in (0, 1) if block[axis] > 1]
    levels = [schema.DimensionMetadataT(denseSize=size) for size in grid[:-1]]
    levels += [compressed, *(schema.DimensionMetadataT(denseSize=block[axis]) for axis in blocked)]
    axes = [len(outer) + axis for axis in blocked]
    tensor = constant(
        array, sparsity=schema.SparsityParametersT([*range(len(levels))], axes, levels)
    )
    tensor.stored = blocks[kept].tobytes()
    return tensor


def with_gaps(*shape):
    return numbers.floats(*shape) * (numbers.floats(*shape) > 0.6)


@pytest.mark.parametrize(
    ("shape", "block", "index_type", "dtype"),
    [
        ((4, 8), (1, 1), "Int32", np.float32),
        ((4, 8), (1, 4), "Uint16", np.float32),
        ((4, 8), (2, 2), "Uint8", np.float16),
        ((3, 2, 2, 8), (1, 2), "Uint8", np.float32),
    ],
)
def test_sparse_weights(run_model, shape, block, index_type, dtype):
    array = with_gaps(*shape).astype(dtype)
    model = build(Graph(Node("DENSIFY", [sparse(array, block, index_type)], [result(dtype)])))
    assert_close(litert(model, []), [array])
    assert_close(run_model(model, []), [array])


def test_a_product_takes_sparse_weights_directly(run_model):
    graph = dense(sparse(with_gaps(8, 32), (1, 4), "Int32"))
    model = build(graph)
    assert_close(run_model(model, graph.feeds), litert(model, graph.feeds))


def test_sparse_indices_are_checked(dunnock, tmp_path):
    weights = sparse(np.eye(4, dtype=np.float32), (1, 1), "Int32")
    weights.fields["sparsity"].dimMetadata[1].arrayIndices.values[3] = 4
    (tmp_path / "m").write_bytes(build(Graph(Node("DENSIFY", [weights], [result()]))))
    assert "sparse indices are out of range" in dunnock("run", tmp_path / "m", status=1).stderr


def test_odd_quantization_tables_are_tolerated(run_model):
    """A dead channel's scale of 0, a bias with its weights' axis, and a scale on floats."""
    scales = np.array([0.5, 0, 0.25], np.float32)
    weights = constant(np.array([[[[2, 0, 4]]]], I8), scales, axis=3)
    bias = constant(np.array([2, 0, 8], I32), scales, axis=3)
    x, stored, output = given(np.full((1, 1, 1, 3), 5, "f"), 0.3), result(I8, 1.0), result(I8, 1.0)
    table = options("DepthwiseConv2D", strideW=1, strideH=1)
    graph = Graph(
        Node("QUANTIZE", [x], [stored]),
        Node("DEPTHWISE_CONV_2D", [stored, weights, bias], [output], table),
    )
    assert run_model(build(graph), graph.feeds)[0].ravel().tolist() == [6, 0, 7]
