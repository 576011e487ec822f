"""Recurrent layers, variables and control flow over consecutive runs, against LiteRT."""

import json
import subprocess

import numpy as np
import pytest
from tflite_models import (
    ACTIVATION,
    Graph,
    Node,
    Numbers,
    assert_close,
    build,
    constant,
    given,
    ints,
    litert,
    litert_runs,
    options,
    result,
    schema,
    state,
)

numbers = Numbers(2)
I8, U8, I16, I32, F32 = np.int8, np.uint8, np.int16, np.int32, np.float32
BATCH, TIME, FEATURES, CELLS, PROJECTED = 2, 3, 5, 8, 4


@pytest.fixture(params=["cpu", "ref"])
def run_both(request, programs, tmp_path):
    """run_both(model, runs) gives our outputs and LiteRT's, each stacked over the runs."""

    def call(model, runs):
        wanted = litert_runs(model, runs)
        paths = [tmp_path / name for name in ("model", "inputs", "outputs")]
        paths[0].write_bytes(model)
        paths[1].write_bytes(b"".join(array.tobytes() for feeds in runs for array in feeds))
        command = [programs / "run_sequence", paths[0], request.param, *paths[1:]]
        subprocess.run(command, check=True)
        record = np.dtype([("", array.dtype, array.shape) for array in wanted[0]])
        found = np.frombuffer(paths[2].read_bytes(), record)
        return [found[name] for name in record.names], [*map(np.stack, zip(*wanted, strict=True))]

    return call


def random_runs(feeds, count):
    source = Numbers(3)

    def like(array):
        if array.dtype == F32:
            return source.floats(*array.shape)
        return source.integers(array.dtype, *array.shape)

    return [[like(array) for array in feeds] for _ in range(count)]


def weights(form, *shape):
    if form == "float":
        return constant(numbers.floats(*shape) / 2)
    return constant(numbers.integers(I8, *shape), numbers.floats(low=0.003, high=0.005))


def lstm_parts(form, features, inputs=FEATURES):
    """The weights and biases, the two states, and the normalisation's weights."""
    integer = form == "integer"
    size = PROJECTED if "projection" in features else CELLS

    def gates(make, first=0):
        return [None if gate == 0 and "cifg" in features else make() for gate in range(first, 4)]

    def bias(count):
        if not integer:
            return weights("float", count)
        return constant(numbers.integers(I32, count, limit=9000), 1e-4)

    def vector(form):
        return constant(numbers.integers(I16, CELLS), 2**-15) if integer else weights(form, CELLS)

    parts = gates(lambda: weights(form, CELLS, inputs)) + gates(lambda: weights(form, CELLS, size))
    parts += gates(lambda: vector(form))[:3] if "peephole" in features else [None] * 3
    parts += gates(lambda: bias(CELLS))
    parts += [weights(form, size, CELLS), bias(size)] if "projection" in features else [None] * 2
    states = [state((BATCH, size)), state((BATCH, CELLS))]
    if integer:
        states = [state((BATCH, size), I8, 1 / 100, 3), state((BATCH, CELLS), I16, 2**-12)]
    norms = gates(lambda: vector("float")) if "normalization" in features else [None] * 4
    return parts, states, norms


def cell_options(name, form, features, **more):
    activation = ACTIVATION.RELU6 if "relu" in features else ACTIVATION.TANH
    if "linear" in features:
        activation = ACTIVATION.NONE
    if "clip" in features:
        more |= {"cellClip": 0.4, "projClip": 0.0 if form == "integer" else 0.1}
    asymmetric = form == "asymmetric"
    return options(
        name, fusedActivationFunction=activation, asymmetricQuantizeInputs=asymmetric, **more
    )


def sequence(features, width=FEATURES):
    return (TIME, BATCH, width) if "time_major" in features else (BATCH, TIME, width)


def lstm(form, *features):
    parts, states, norms = lstm_parts(form, features)
    if "one_step" in features:
        name, shape, table = "LSTM", (BATCH, FEATURES), cell_options("LSTM", form, features)
    else:
        name, shape = "UNIDIRECTIONAL_SEQUENCE_LSTM", sequence(features)
        more = {"timeMajor": "time_major" in features}
        if "diagonal" in features:
            parts[4:8] = [weights(form, CELLS) for _ in range(4)]
            more["diagonalRecurrentTensors"] = True
        table = cell_options("UnidirectionalSequenceLSTM", form, features, **more)
    x, output, intermediates = given(np.zeros(shape, F32)), result(), []
    if form == "integer":
        x, output = given(np.zeros(shape, I8), 1 / 128, -5), result(I8, 1 / 100, 3)
        intermediates = [result(I16, 2**-12 * (1 + gate / 8)) for gate in range(4)]
        intermediates.append(result(I8, *((1 / 128, 0) if "projection" in features else (0.01, 3))))
    inputs = [x, *parts, *states, *([] if "twenty_inputs" in features else norms)]
    return Graph(Node(name, inputs, [output], table, intermediates))


def two_way(kind, form, *features):
    width = 3 if "auxiliary" in features else FEATURES
    linked = "auxiliary" in features or "stacked" in features
    auxiliary = given(np.zeros(sequence(features, width), F32)) if linked else None
    if kind == "LSTM":
        forward, backward = lstm_parts(form, features), lstm_parts(form, features)
        inputs, count = [*forward[0], *backward[0], *forward[1], *backward[1]], 8
    else:
        inputs, count = [*rnn_parts(form), *rnn_parts(form)], 2
    more = [weights(form, CELLS, width) if "auxiliary" in features else None for _ in range(count)]
    merged, time_major = "merged" in features, "time_major" in features
    table = cell_options(
        f"BidirectionalSequence{kind}", form, features, mergeOutputs=merged, timeMajor=time_major
    )
    inputs = [given(np.zeros(sequence(features), F32)), *inputs, auxiliary, *more]
    outputs = [result() for _ in range(1 if merged else 2)]
    return Graph(Node(f"BIDIRECTIONAL_SEQUENCE_{kind}", inputs, outputs, table))


def rnn_parts(form):
    matrices = [weights(form, CELLS, FEATURES), weights(form, CELLS, CELLS)]
    return [*matrices, weights("float", CELLS), state((BATCH, CELLS))]


def rnn(form, *features):
    if "one_step" in features:
        name, shape, table = "RNN", (BATCH, FEATURES), cell_options("RNN", form, features)
    else:
        name, shape = "UNIDIRECTIONAL_SEQUENCE_RNN", sequence(features)
        table = cell_options("SequenceRNN", form, features, timeMajor="time_major" in features)
    return Graph(Node(name, [given(np.zeros(shape, F32)), *rnn_parts(form)], [result()], table))


def svdf(form):
    filters, ages = 6, 4
    table = cell_options("SVDF", form, ["relu"], rank=2)
    table.fusedActivationFunction = ACTIVATION.RELU
    x, output = given(np.zeros((BATCH, FEATURES), F32)), result()
    rest = [weights(form, filters, ages), weights("float", 3), state((BATCH, filters * ages))]
    if form == "integer":
        x, output = given(np.zeros((BATCH, FEATURES), I8), 1 / 128, 4), result(I8, 0.02, -20)
        rest = [
            constant(numbers.integers(I16, filters, ages, limit=4000), 2**-12),
            constant(numbers.integers(I32, 3, limit=2**22), 2**-23),
            state((BATCH, filters * ages), I16, 2**-11),
        ]
    return Graph(Node("SVDF", [x, weights(form, filters, FEATURES), *rest], [output], table))


def basic_lstm(form):
    shapes = [(BATCH, FEATURES), (BATCH, CELLS), (4 * CELLS, FEATURES + CELLS), (4 * CELLS,)]
    inputs = [given(np.zeros(shapes[0], F32)), state(shapes[1])]
    inputs += [weights("float", *shapes[2]), weights("float", *shapes[3]), state(shapes[1])]
    outputs = [result() for _ in range(4)]
    if form == "integer":
        unit = (1 / 128, 128)
        inputs = [
            given(np.zeros(shapes[0], U8), *unit),
            given(np.zeros(shapes[1], U8), *unit),
            constant(numbers.integers(U8, *shapes[2]), 1 / 256, 128),
            constant(numbers.integers(I32, *shapes[3], limit=9000), 2**-15),
            given(np.zeros(shapes[1], I16), 2**-11),
        ]
        outputs = [result(U8, *unit), result(I16, 2**-11), result(U8, *unit), result(I16, 2**-12)]
    table = cell_options("LSTM", form, [], kernelType=schema.LSTMKernelType.BASIC)
    return Graph(Node("LSTM", inputs, outputs, table), outputs=outputs[:1])


EVERYTHING = ("cifg", "peephole", "projection", "normalization")
LAYERS = [
    *[
        (lstm, form, *features)
        for form in ("float", "symmetric", "asymmetric", "integer")
        for features in [(), *((one,) for one in EVERYTHING), EVERYTHING, ("one_step", "clip")]
    ],
    (lstm, "float", "time_major", "projection", "clip"),
    (lstm, "float", "relu", "twenty_inputs"),
    (lstm, "float", "diagonal"),
    (basic_lstm, "float"),
    (basic_lstm, "integer"),
    *[
        (two_way, kind, *rest)
        for kind in ("LSTM", "RNN")
        for rest in [
            ("float", "peephole", "projection"),
            ("float", "merged", "time_major", "cifg"),
            ("float", "auxiliary"),
            ("float", "stacked", "time_major"),
            # With time first, LiteRT's hybrid RNN goes through the sequence several times.
            ("asymmetric",),
        ]
    ],
    (rnn, "float"),
    (rnn, "float", "linear"),
    (rnn, "float", "one_step", "relu"),
    (rnn, "symmetric", "time_major"),
    (rnn, "asymmetric", "one_step"),
    *[(svdf, form) for form in ("float", "symmetric", "asymmetric", "integer")],
]
GRAPHS = {"-".join([make.__name__, *arguments]): make(*arguments) for make, *arguments in LAYERS}


def assert_layer_close(name, found, wanted):
    assert wanted[0].std() > (3 if "integer" in name else 0.01)
    # A hybrid layer's state may land on the other side of a rounding boundary.
    # An integer projection adds up the single steps by which its operands differ.
    steps = 4 if "projection" in name else 1
    assert_close(found, wanted, steps, error=3e-3 if "symmetric" in name else 2e-5)


@pytest.mark.parametrize("name", GRAPHS)
def test_recurrent_layer(run_both, name):
    runs = random_runs(GRAPHS[name].feeds, 5)
    assert_layer_close(name, *run_both(build(GRAPHS[name]), runs))


def test_a_variable_tensor_keeps_what_an_operator_writes(run_both):
    total, output = state((3,)), result()
    graph = Graph(
        Node("ADD", [total, given(np.zeros(3, F32))], [output], options("Add")),
        Node("NEG", [output], [total]),
        outputs=[output],
    )
    found, _ = run_both(build(graph), [[np.array([1, 2, 3], F32)]] * 3)
    assert found[0].tolist() == [[1, 2, 3], [0, 0, 0], [1, 2, 3]]


@pytest.mark.parametrize("dtype", [I8, U8])
def test_a_quantized_variable_starts_as_in_litert(run_model, dtype):
    model = build(Graph(Node("DEQUANTIZE", [state((3,), dtype, 0.5, 10)], [result()])))
    assert_close(run_model(model, []), litert(model, []))


def handle(name):
    tensor = result(I32, type=schema.TensorType.RESOURCE)
    return tensor, Node("VAR_HANDLE", [], [tensor], options("VarHandle", sharedName=name))


def assigning(name, value, *before):
    variable, node = handle(name)
    return Graph(*before, node, Node("ASSIGN_VARIABLE", [variable, value], []))


def once(subgraph):
    return Node("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=subgraph))


def accumulator(name, size, combine="ADD", table=None, before=()):
    variable, node = handle(name)
    old, new, output = result(shape=(size,)), result(), result()
    return Graph(
        *before,
        once(1),
        node,
        Node("READ_VARIABLE", [variable], [old]),
        Node(combine, [old, given(np.zeros(size, F32))], [new], table or options("Add")),
        Node("ASSIGN_VARIABLE", [variable, new], []),
        Node("SUM", [new, ints([0])], [output], options("Reducer", keepDims=True)),
    )


def filling(name, size):
    value = result(shape=(size,))
    return assigning(name, value, Node("FILL", [ints([size]), constant(F32(2))], [value]))


def operators_of(dunnock, tmp_path, model):
    (tmp_path / "inspected").write_bytes(model)
    report = json.loads(dunnock("inspect", tmp_path / "inspected", "--json").stdout)
    return [node["op"] for node in report["nodes"]]


def test_a_first_value_is_computed_at_import(run_both, dunnock, tmp_path):
    main = accumulator("total", 300)
    model = build(main, filling("total", 300))
    assert_close(*run_both(model, random_runs(main.feeds, 4)))
    assert "If" not in operators_of(dunnock, tmp_path, model)


def test_a_costly_first_value_is_left_to_the_first_run(dunnock, tmp_path):
    square, product, total = result(), result(), result(shape=(400,))
    costly = assigning(
        "total",
        total,
        Node("FILL", [ints([400, 400]), constant(F32(1))], [square]),
        Node("BATCH_MATMUL", [square, square], [product], options("BatchMatMul")),
        Node("SUM", [product, ints([0])], [total], options("Reducer")),
    )
    assert "If" in operators_of(dunnock, tmp_path, build(accumulator("total", 400), costly))


def test_call_once_after_a_write_runs_in_its_turn(run_both):
    main = accumulator("total", 3, before=assigning("total", constant(np.ones(3, F32))).nodes)
    assert_close(*run_both(build(main, filling("total", 3)), random_runs(main.feeds, 4)))


def test_a_variable_may_grow(run_both):
    main = accumulator("history", 3, "CONCATENATION", options("Concatenation"))
    found, _ = run_both(build(main, filling("history", 3)), [[np.ones(3, F32)]] * 4)
    assert found[0].ravel().tolist() == [9, 12, 15, 18]


def looping(start, count, step):
    """A WHILE over (trip, count, value, more...) whose body changes the value by `step`."""

    def parameters():
        return [
            result(t.array.dtype, shape=t.array.shape, **t.fields) for t in [count, count, *start]
        ]

    asked, taken, trip = parameters(), parameters(), result(I32)
    condition = Graph(Node("LESS", asked[:2], [result(bool)]), inputs=asked)
    nodes = [Node("ADD", [taken[0], ints(1)], [trip], options("Add")), *step(*taken[2:])]
    body = Graph(*nodes, inputs=taken, outputs=[trip, taken[1], nodes[-1].outputs[0], *taken[3:]])
    table = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    return Node("WHILE", [ints(0), count, *start], parameters(), table), condition, body


@pytest.mark.parametrize("trips", [0, 3])
def test_a_loop_may_grow_its_values(run_model, trips):
    def double(value):
        return [Node("CONCATENATION", [value, value], [result()], options("Concatenation"))]

    loop, *subgraphs = looping([given(numbers.floats(2))], given(I32(trips)), double)
    main = Graph(loop)
    model = build(main, *subgraphs)
    assert_close(run_model(model, main.feeds), litert(model, main.feeds))


def test_a_handle_passes_into_a_loop(run_model):
    def step(value, variable):
        old, new = result(shape=(2,)), result(shape=(2,))
        return [
            Node("READ_VARIABLE", [variable], [old]),
            Node("ASSIGN_VARIABLE", [variable, value], []),
            Node("ADD", [old, value], [new], options("Add")),
        ]

    variable, node = handle("last")
    loop, *subgraphs = looping([given(np.array([1, 3], F32)), variable], ints(4), step)
    main = Graph(once(3), node, loop, outputs=[loop.outputs[2]])
    found = run_model(build(main, *subgraphs, filling("last", 2)), main.feeds)
    assert found[0].tolist() == [11, 21]


@pytest.mark.parametrize("condition", [False, True])
def test_branches_may_differ_in_shape(run_model, condition):
    inputs = [given(np.array([condition])), given(numbers.floats(4))]
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    main = Graph(Node("IF", inputs, [result()], table))
    first = Graph(Node("NEG", [given(np.zeros(4, F32))], [result()]))
    second = Graph(Node("TILE", [given(np.zeros(4, F32)), ints([2])], [result()]))
    model = build(main, first, second)
    assert_close(run_model(model, main.feeds), litert(model, main.feeds))


def test_a_composite_runs_its_decomposition(run_model):
    table = options("StableHLOComposite", name="example.negate", decompositionSubgraphIndex=1)
    main = Graph(Node("STABLEHLO_COMPOSITE", [given(numbers.floats(4))], [result()], table))
    inner = Graph(Node("NEG", [given(np.zeros(4, F32))], [result()]))
    assert_close(run_model(build(main, inner), main.feeds), [-main.feeds[0]])


@pytest.mark.parametrize(
    ("name", "output", "steps"),
    [
        ("mnist_lstm_fp32", 0, 0),
        ("mnist_lstm_int8", 0, 8),
        ("recommendation_rnn_fp32", 1, 0),  # The scores: near ties reorder the other output.
        ("wakeword_okay_nabu_int8", 0, 2),
    ],
)
def test_a_public_model_over_fifty_runs(run_both, shared, name, output, steps):
    cases = json.loads((shared / "models/cases.json").read_text())
    source = np.random.default_rng(4)
    recipes = cases[f"{name}.tflite"]["inputs"]
    runs = [
        [source.uniform(*each["range"], each["shape"]).astype(each["dtype"]) for each in recipes]
        for _ in range(50)
    ]
    found, wanted = run_both((shared / f"models/{name}.tflite").read_bytes(), runs)
    assert len(np.unique(wanted[output], axis=0)) > 1
    assert_close([found[output]], [wanted[output]], steps, 2e-4)
