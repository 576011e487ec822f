"""The delegate in a stock LiteRT interpreter, against that interpreter without it."""

import ctypes
import importlib
import json
import os
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import test_tflite_files as files
import test_tflite_operators as operators
import test_tflite_state as stateful
import test_tflite_weights as stored
from ai_edge_litert.interpreter import Interpreter, load_delegate
from test_tflite_operators import w, x
from tflite_models import (
    BUILTIN,
    XNNPACK,
    Graph,
    Node,
    Numbers,
    assert_close,
    build,
    constant,
    given,
    interpret,
    ints,
    litert,
    litert_runs,
    options,
    pack,
    result,
    schema,
    state,
    tables,
)

numbers = Numbers(5)
I32, F32 = np.int32, np.float32
WHOLE = {"disable-tflite-runtime-fallback": True}


@pytest.fixture(scope="module")
def library(programs):
    return str(programs.parent / "lib/libdunnock_delegate.so")


@pytest.fixture(scope="module")
def delegated(library):
    """delegated(model, settings, kernels, ...) gives an interpreter with a new delegate."""

    def make(model, settings=None, kernels=BUILTIN, **arguments):
        return Interpreter(
            model_content=model,
            experimental_delegates=[load_delegate(library, settings)],
            experimental_op_resolver_type=kernels,
            **arguments,
        )

    return make


def partitions(interpreter):
    """The names of each partition's outputs."""
    return [
        [interpreter._get_tensor_details(index, 0)["name"] for index in node["outputs"]]
        for node in interpreter._get_ops_details()
        if node["op_name"] == "DELEGATE"
    ]


def run(interpreter, feeds):
    return interpret(interpreter, [feeds])[0]


def test_it_exports_only_its_entry_points(library):
    listing = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert listing.split() == [
        "dunnock_delegate_create",
        "dunnock_delegate_destroy",
        "tflite_plugin_create_delegate",
        "tflite_plugin_destroy_delegate",
    ]


# Every kind of parameter struct, tensor and stored weight

SINGLE_RUNS = {
    **operators.CASES,
    **stored.QUANTIZED,
    **{f"hybrid_{name}": graph for name, graph in stored.HYBRID.items()},
    "sparse_product": stored.dense(stored.sparse(stored.with_gaps(8, 32), (1, 4), "Int32")),
    "sparse_halves": Graph(
        Node(
            "DENSIFY",
            [stored.sparse(stored.with_gaps(4, 8).astype("e"), (2, 2), "Uint8")],
            [result(np.float16)],
        )
    ),
}


@pytest.mark.parametrize("name", SINGLE_RUNS)
def test_an_operator_is_taken_with_its_options(delegated, name):
    model, feeds = build(SINGLE_RUNS[name]), SINGLE_RUNS[name].feeds
    steps = stored.STEPS.get(name, 1) if name in stored.QUANTIZED else 0
    assert_close(run(delegated(model, WHOLE), feeds), litert(model, feeds), steps)


@pytest.mark.parametrize("name", stateful.GRAPHS)
def test_a_recurrent_layer_is_taken_with_its_state(delegated, name):
    model, runs = build(stateful.GRAPHS[name]), stateful.random_runs(stateful.GRAPHS[name].feeds, 5)
    found, wanted = interpret(delegated(model, WHOLE), runs), litert_runs(model, runs)
    stateful.assert_layer_close(
        name, *([*map(np.stack, zip(*outputs))] for outputs in (found, wanted))
    )


def test_an_operator_that_litert_lacks(delegated):
    inputs = [x(1, 3, 4, 2), w(3, 2, 2, 2), w(3)]
    custom = Node("Convolution2DTransposeBias", inputs, [result()], struct.pack("3i", 1, 2, 2))
    table = options("TransposeConv", strideW=2, strideH=2)
    plain = operators.op("TRANSPOSE_CONV", [ints([1, 6, 8, 3]), inputs[1], *inputs[::2]], table)
    wanted = litert(build(plain), plain.feeds)
    assert_close(run(delegated(build(Graph(custom))), plain.feeds), wanted)


def test_the_second_version_of_an_operator_that_litert_lacks(delegated):
    points, shift = numbers.floats(1, 5, 2), np.eye(4, dtype=F32)[None]
    shift[0, :2, 3] = 3, 4
    model = tables(
        Graph(Node("TransformLandmarks", [given(points), given(shift)], [result()], b""))
    )
    model.operatorCodes[0].version = 2
    assert_close(run(delegated(pack(model)), [points, shift]), [points + F32([3, 4])])


@pytest.mark.parametrize("name", ["strided_slice_offset", "transpose_conv_same"])
def test_an_option_from_after_its_version_is_left_to_litert(delegated, name):
    model, feeds = tables(operators.CASES[name]), operators.CASES[name].feeds
    model.operatorCodes[0].version = 1
    interpreter = delegated(pack(model))
    assert partitions(interpreter) == []
    assert_close(run(interpreter, feeds), litert(pack(model), feeds))


# Graphs that are shared with LiteRT


def dense(source, weights):
    return Node("FULLY_CONNECTED", [source, weights, None], [result()], options("FullyConnected"))


def with_foreign_node():
    """Two products that share float16 weights, with a StableHLO operator between them."""
    weights = result(shape=(4, 4))
    widen = Node("DEQUANTIZE", [constant(numbers.floats(4, 4).astype("e"))], [weights])
    first = dense(x(2, 4), weights)
    foreign = Node("STABLEHLO_MAXIMUM", first.outputs * 2, [result(shape=(2, 4))])
    return Graph(widen, first, foreign, dense(foreign.outputs[0], weights))


@pytest.mark.parametrize("kernels", [BUILTIN, XNNPACK])
def test_other_nodes_are_left_to_litert(delegated, capfd, kernels):
    model = build(with_foreign_node())
    interpreter = delegated(model, {"logging-severity": "info"}, kernels)
    log = capfd.readouterr().err
    assert "took 3 of 4 nodes, in 2 partitions" in log
    assert "1 x STABLEHLO_MAXIMUM: LiteRT runs StableHLO's operators itself" in log
    for batch in (2, 5, 1, 5):
        feeds = [numbers.floats(batch, 4)]
        assert_close(run(interpreter, feeds), litert(model, feeds))


def test_derived_weights_reach_whoever_else_reads_them(delegated):
    graph = with_foreign_node()
    weights = graph.nodes[0].outputs
    other = Node("STABLEHLO_MAXIMUM", weights * 2, [result()])
    for more, output in (([], weights), ([other], other.outputs)):
        model = build(Graph(*graph.nodes, *more, outputs=graph.outputs + output))
        assert_close(run(delegated(model), graph.feeds), litert(model, graph.feeds))


def test_fallback_can_be_disabled(delegated):
    with pytest.raises(RuntimeError, match=r"fallback is disabled.*\s+1 x STABLEHLO_MAXIMUM"):
        delegated(build(with_foreign_node()), WHOLE)


def test_a_node_that_no_back_end_takes_is_left_to_litert(delegated, capfd):
    graph = operators.CASES["local_response"]
    model = build(graph)
    interpreter = delegated(model, {"backends": "CpuAcc", "logging-severity": "info"})
    assert "1 x LOCAL_RESPONSE_NORMALIZATION: cpu: " in capfd.readouterr().err
    assert_close(run(interpreter, graph.feeds), litert(model, graph.feeds))


def test_a_faulty_node_is_left_for_litert_to_report(delegated):
    first = Node("NEG", [x(2, 3)], [result()])
    graph = Graph(first, Node("ADD", [first.outputs[0], w(4)], [result()], options("Add")))
    interpreter = delegated(build(graph))
    assert partitions(interpreter) == [["t0_1"]]
    with pytest.raises(RuntimeError, match="ADD"):
        interpreter.allocate_tensors()


@pytest.mark.parametrize("index", [2, 10**8, -7])
def test_an_intermediate_that_is_no_tensor_is_left_to_litert(delegated, index):
    graph = operators.op("NEG", [x(3)])
    model = tables(graph)
    model.subgraphs[0].operators[0].intermediates = [index]
    interpreter = delegated(pack(model))
    assert partitions(interpreter) == []
    assert_close(run(interpreter, graph.feeds), [-graph.feeds[0]])


def test_inner_tensors_can_be_preserved(delegated):
    first = Node("NEG", [x(3)], [result()])
    graph = Graph(first, Node("ABS", first.outputs, [result()]))
    interpreter = delegated(build(graph), WHOLE, experimental_preserve_all_tensors=True)
    run(interpreter, graph.feeds)
    assert interpreter.get_tensor(1).tolist() == (-graph.feeds[0]).tolist()


# Shapes


@pytest.mark.parametrize("kernels", [BUILTIN, XNNPACK])
def test_resized_inputs(delegated, kernels):
    table = options("Conv2D", strideW=2, strideH=1)
    model = build(operators.op("CONV_2D", [x(1, 4, 4, 2), w(3, 3, 3, 2), w(3)], table))
    interpreter = delegated(model, WHOLE, kernels)
    for shape in 2 * [(1, 4, 4, 2), (3, 4, 4, 2), (2, 7, 5, 2)]:
        feeds = [numbers.floats(*shape)]
        assert_close(run(interpreter, feeds), litert(model, feeds))


def test_an_input_may_change_its_rank(delegated):
    interpreter = delegated(build(operators.op("NEG", [x(2)])), WHOLE)
    for shape in [(2,), (2, 3), (0, 3), (4,)]:
        feeds = [numbers.floats(*shape)]
        assert_close(run(interpreter, feeds), [-feeds[0]])


def test_a_shape_that_does_not_fit_is_an_error_that_passes(delegated):
    graph = operators.op("ADD", [x(3), w(3)], options("Add"))
    model = build(graph)
    interpreter = delegated(model)
    with pytest.raises(RuntimeError, match=r"dunnock: .*\[4\].*\[3\]"):
        run(interpreter, [numbers.floats(4)])
    assert_close(run(interpreter, graph.feeds), litert(model, graph.feeds))


def test_a_run_that_fails_is_an_error_that_passes(delegated):
    interpreter = delegated(
        build(operators.op("GATHER", [ints([7, 8]), given(I32([0]))], gives=[I32]))
    )
    with pytest.raises(RuntimeError, match="dunnock: .*5"):
        run(interpreter, [I32([5])])
    assert run(interpreter, [I32([1])])[0].tolist() == [8]


@pytest.mark.parametrize("kernels", [BUILTIN, XNNPACK])
def test_outputs_that_the_data_sizes(delegated, kernels):
    mask, places, reals = given(np.zeros(6, bool)), result(np.int64), result()
    both, negated, inverse = result(), result(), result(bool)
    graph = Graph(
        Node("LOGICAL_NOT", [mask], [inverse]),
        Node("WHERE", [mask], [places]),
        Node("CAST", [places], [reals]),
        Node("STABLEHLO_MAXIMUM", [reals, reals], [both]),
        Node("NEG", [both], [negated]),
        outputs=[negated, inverse],
    )
    masks = [np.arange(6) % step == 1 for step in (2, 6, 3, 3)]
    interpreter = delegated(build(graph), kernels=kernels)
    assert len(partitions(interpreter)) == 2
    for found, mask in zip(interpret(interpreter, [[mask] for mask in masks]), masks):
        assert_close(found, [-np.argwhere(mask).astype(F32), ~mask])


# State, subgraphs and signatures


def test_the_interpreter_owns_variable_tensors(delegated):
    graph = stateful.GRAPHS["rnn-float"]
    runs = stateful.random_runs(graph.feeds, 1)
    interpreter = delegated(build(graph), WHOLE)
    first, second = interpret(interpreter, runs * 2)
    assert not np.allclose(first[0], second[0])
    hidden = graph.indices(graph.nodes[0].inputs)[-1]
    assert np.array_equal(interpreter.get_tensor(hidden), second[0][:, -1])
    interpreter.reset_all_variables()
    assert np.array_equal(run(interpreter, runs[0])[0], first[0])
    interpreter.set_tensor(hidden, np.ascontiguousarray(first[0][:, -1]))
    assert np.array_equal(run(interpreter, runs[0])[0], second[0])


def test_a_variable_tensor_of_two_nodes_is_left_to_litert(delegated):
    first = stateful.GRAPHS["rnn-float-one_step-relu"].nodes[0]
    second = Node("RNN", first.inputs, [result()], first.options)
    graph = Graph(first, second, Node("NEG", second.outputs, [result()]))
    model, runs = build(graph), stateful.random_runs(graph.feeds, 3)
    interpreter = delegated(model)
    assert partitions(interpreter) == [["t0_7"]]
    assert_close(interpret(interpreter, runs)[-1], litert_runs(model, runs)[-1])


def test_a_variable_tensor_that_is_written_is_left_to_litert(delegated):
    total, first = state((3,)), Node("ABS", [x(3)], [result()])
    graph = Graph(first, Node("NEG", first.outputs, [total]))
    interpreter = delegated(build(graph))
    assert partitions(interpreter) == [["t0_1"]]
    assert_close(run(interpreter, graph.feeds), [-abs(graph.feeds[0])])


def test_a_variable_that_is_only_read_keeps_its_value(delegated):
    interpreter = delegated(build(operators.op("NEG", [state((2,))])), WHOLE)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, F32([1, 2]))
    assert [each[0].tolist() for each in interpret(interpreter, [[], []])] == [[-1, -2]] * 2


def test_resource_variables_stay_with_litert(delegated):
    main = stateful.accumulator("total", 3)
    model = build(main, stateful.filling("total", 3))
    runs = stateful.random_runs(main.feeds, 4)
    interpreter = delegated(model)
    assert partitions(interpreter)
    assert_close(interpret(interpreter, runs)[-1], litert_runs(model, runs)[-1])


def test_the_subgraphs_of_a_loop_are_delegated(delegated, capfd):
    def double(value):
        return [Node("CONCATENATION", [value, value], [result()], options("Concatenation"))]

    loop, *subgraphs = stateful.looping([x(2)], given(I32(0)), double)
    model = build(Graph(loop), *subgraphs)
    runs = [[np.array(trips, I32), numbers.floats(2)] for trips in (3, 0, 5)]
    found = interpret(delegated(model, {"logging-severity": "INFO"}), runs)
    log = capfd.readouterr().err
    assert "took 1 of 1 nodes" in log
    assert "took 2 of 2 nodes" in log
    for ours, theirs in zip(found, litert_runs(model, runs)):
        assert_close(ours, theirs)


def test_signatures(delegated):
    model = pack(files.with_signatures())
    ours, theirs = delegated(model, WHOLE), Interpreter(model_content=model)
    assert len(theirs.get_signature_list()) == 2
    for name, ports in theirs.get_signature_list().items():
        for size in (400, 1):
            feeds = {port: numbers.floats(size) for port in ports["inputs"]}
            found, wanted = (each.get_signature_runner(name)(**feeds) for each in (ours, theirs))
            assert_close([*found.values()], [*wanted.values()])


def test_interpreters_on_several_threads_share_a_delegate(library):
    delegate = load_delegate(library, {"number-of-threads": 2, **WHOLE})
    graphs = [Graph(dense(x(64, 128), w(rows, 128))) for rows in (32, 48, 64, 80)]

    def many_runs(graph):
        interpreter = Interpreter(model_content=build(graph), experimental_delegates=[delegate])
        return interpret(interpreter, [graph.feeds] * 20)

    with ThreadPoolExecutor(len(graphs)) as pool:
        for graph, runs in zip(graphs, pool.map(many_runs, graphs)):
            for found in runs:
                assert_close(found, [graph.feeds[0] @ graph.nodes[0].inputs[1].array.T])


# Options


@pytest.mark.parametrize(
    ("settings", "asked", "workers"),
    [({}, 1, 0), ({}, 3, 2), ({"number-of-threads": 0}, 3, 2), ({"number-of-threads": 4}, 3, 3)],
)
def test_the_number_of_threads(delegated, settings, asked, workers):
    graph = Graph(dense(x(256, 256), w(256, 256)))
    before = set(os.listdir("/proc/self/task"))
    interpreter = delegated(build(graph), settings, num_threads=asked)
    run(interpreter, graph.feeds)
    assert len(set(os.listdir("/proc/self/task")) - before) == workers


IDLE_FLAGS = """enable-fast-math reduce-fp32-to-bf16 memory-import infer-output-shape debug-data
allow-expanded-dims save-cached-network gpu-enable-profiling gpu-kernel-profiling-enabled
enable-internal-profiling internal-profiling-detail enable-external-profiling timeline-profiling
file-only-external-profiling counter-capture-period gpu-tuning-file gpu-mlgo-tuning-file
cached-network-filepath serialize-to-dot outgoing-capture-file incoming-capture-file
profiling-file-format"""


def test_each_option_without_meaning_gets_a_warning(library, capfd):
    idle = dict.fromkeys(IDLE_FLAGS.split(), 1)
    useful = {"backends": "CpuAcc, CpuRef", "reduce-fp32-to-fp16": "False", "gpu-tuning-level": 0}
    load_delegate(library, idle | useful)
    lines = capfd.readouterr().err.splitlines()
    assert [line.split('"')[1] for line in lines] == list(idle)
    assert all(line.startswith("dunnock: warning: the option") for line in lines)
    load_delegate(library, idle | {"logging-severity": "error"})
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("threads", 2, 'there is no option "threads"; there are backends, number-of-threads'),
        ("backends", "EthosNAcc", 'there is no back end "EthosNAcc"'),
        ("backends", ",", "must be a list of names"),
        ("number-of-threads", "2x", 'a whole number from 0 to 1024, but is "2x"'),
        ("number-of-threads", "", "a whole number"),
        ("number-of-threads", -1, "a whole number"),
        ("gpu-tuning-level", 4, "from 0 to 3"),
        ("reduce-fp32-to-fp16", "yes", "one of false, true, 0, 1"),
        ("enable-fast-math", "%s", 'but is "%s"'),
        ("logging-severity", "loud", "one of trace, debug, info, warning, error, fatal"),
    ],
)
def test_a_wrong_option_is_named(library, key, value, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(library, {key: value})


def test_an_unavailable_back_end_gets_one_warning(delegated, capfd):
    graph, settings = operators.CASES["ABS"], {"device": "no such device", "backends": "GpuAcc"}
    with pytest.raises(ValueError, match="GpuAcc is unavailable"):
        delegated(build(graph), settings)
    interpreter = delegated(build(graph), settings | WHOLE | {"backends": "GpuAcc,CpuAcc"})
    assert_close(run(interpreter, graph.feeds), [abs(graph.feeds[0])])
    assert capfd.readouterr().err.count("GpuAcc is unavailable") == 1


def test_an_unknown_back_end_is_passed_over(delegated, capfd, monkeypatch):
    graph = operators.CASES["ABS"]
    interpreter = delegated(build(graph), WHOLE | {"backends": "EthosNAcc,CpuAcc"})
    assert_close(run(interpreter, graph.feeds), [abs(graph.feeds[0])])
    assert capfd.readouterr().err.count('warning: there is no back end "EthosNAcc"') == 1
    monkeypatch.setenv("DUNNOCK_ISA", "abacus")
    with pytest.raises(ValueError, match="abacus"):
        delegated(build(graph), {"backends": "CpuAcc,CpuRef"})


def test_tensors_of_an_unknown_layout_are_refused(library):
    """A stand-in for a release whose tensors are 8 bytes longer."""
    pointer, messages = ctypes.c_void_p, []
    tensor = struct.pack("i28xi36xi44x", schema.TensorType.FLOAT16, 2, -1)
    tensors = ctypes.create_string_buffer(tensor * 2)
    report = ctypes.CFUNCTYPE(None, pointer, ctypes.c_char_p, ctypes.c_char_p)(
        lambda _, pattern, message: messages.append(pattern % message)
    )
    context = (pointer * 6)(2, 0, ctypes.addressof(tensors), 0, 0, ctypes.cast(report, pointer))
    delegate = load_delegate(library)
    handle = delegate._get_native_delegate_pointer()
    apply = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer)((pointer * 2).from_address(handle)[1])
    assert apply(context, handle) == 1
    assert messages == [b"dunnock: this release of LiteRT lays out its tensors in an unknown way\n"]


# Public models


@pytest.mark.parametrize("folder", ["models", "operators"])
def test_the_public_corpus(delegated, shared, monkeypatch, folder):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.syspath_prepend(shared / "tools")
    corpus = importlib.import_module("corpus")
    cases = json.loads((shared / folder / "cases.json").read_text())
    expected = np.load(shared / folder / "expected.npz")
    names, faults = [name for name in cases if name.endswith(".tflite")], []
    assert names
    for name in names:
        case = cases[name]
        model = (shared / folder / name).read_bytes()
        interpreter = delegated(model, WHOLE if case["group"] == "cnn" else {}, XNNPACK)
        feeds = [corpus.make_input(recipe, case["variant"]) for recipe in case["inputs"]]
        outputs = run(interpreter, feeds)
        for index, (output, rule) in enumerate(zip(outputs, case["outputs"], strict=True)):
            assert (output.dtype, list(output.shape)) == (rule["dtype"], rule["shape"]), name
            if rule["tolerance"] is not None and not any(
                corpus.distance(corpus.sample(output), answer, rule) <= rule["tolerance"]
                for answer in expected[f"{name}:{index}"]
            ):
                faults.append((name, index))
    assert faults == []
