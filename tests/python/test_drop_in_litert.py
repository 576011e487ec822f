"""dunnock.litert beside LiteRT's interpreter. Most tests run one script on both, and compare."""

import dunnock
import numpy as np
import pytest
from ai_edge_litert import interpreter as theirs
from dunnock.litert import interpreter as ours
from module_models import run_python
from test_tflite_state import accumulator, assigning, filling, once, rnn
from test_tflite_weights import sparse, with_gaps
from tflite_models import (
    Graph,
    Node,
    Numbers,
    build,
    constant,
    given,
    ints,
    options,
    pack,
    result,
    schema,
    tables,
)

numbers = Numbers(5)
X, WEIGHTS = numbers.floats(2, 4), numbers.floats(3, 4)
INPUT, MATRIX, INNER, OUTPUT = range(4)


def dense(**fields):
    inner, output = result(shape=(2, 3)), result(shape=(2, 3))
    product = Node("FULLY_CONNECTED", [given(X, **fields), constant(WEIGHTS), None], [inner])
    product.options = options("FullyConnected")
    return Graph(product, Node("TANH", [inner], [output]), outputs=[output])


def quantised():
    weights = constant(numbers.integers(np.int8, 3, 4), [0.1, 0.2, 0.3])
    bias = constant(np.int32([1, 2, 3]), [0.05, 0.1, 0.15])
    inputs = [given(numbers.integers(np.int8, 2, 4), 0.5, -3), weights, bias]
    output = result(np.int8, 16, 5, shape=(2, 3))
    return Graph(Node("FULLY_CONNECTED", inputs, [output], options("FullyConnected")))


def signed(*signatures):
    """Each signature is a name, a subgraph's number, and its aliases, for inputs and outputs."""

    def sign(*graphs):
        model = tables(*graphs)
        model.signatureDefs = []
        for name, number, *sides in signatures:
            ports = model.subgraphs[number].inputs, model.subgraphs[number].outputs
            aliases = [[*map(schema.TensorMapT, *side)] for side in zip(sides, ports)]
            model.signatureDefs.append(schema.SignatureDefT(*aliases, name, number))
        return pack(model)

    return sign


def assert_same(found, wanted):
    assert type(found) is type(wanted)
    if isinstance(wanted, dict):
        assert_same(list(found.items()), list(wanted.items()))
    elif isinstance(wanted, list | tuple):
        for one, other in zip(found, wanted, strict=True):
            assert_same(one, other)
    elif isinstance(wanted, np.ndarray):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5, strict=True)
    else:
        assert found == wanted


def made(peer, model, **keywords):
    kernels = peer.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return peer.Interpreter(model_content=model, experimental_op_resolver_type=kernels, **keywords)


def check(model, script, **keywords):
    assert_same(*(script(made(peer, model, **keywords)) for peer in (ours, theirs)))


def run(interpreter, *arrays):
    for port, array in zip(interpreter.get_input_details(), arrays):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


@pytest.mark.parametrize(
    "graph",
    [
        dense(),
        dense(shapeSignature=[-1, 4]),
        quantised(),
        Graph(Node("RFFT2D", [given(X), ints([2, 4])], [result(np.complex64)])),
        Graph(Node("REAL", [given(X.view(np.complex64))], [result()])),
        Graph(Node("LOGICAL_NOT", [given(True)], [result(bool)])),
    ],
    ids=["float", "dynamic", "int8", "to complex", "from complex", "scalar"],
)
def test_details_and_results(graph):
    def script(interpreter):
        before = interpreter.get_tensor_details(), interpreter.get_input_details()
        interpreter.allocate_tensors()
        # LiteRT adds tensors of its own.
        after = interpreter.get_tensor_details()[: len(graph.tensors)]
        return before, after, interpreter.get_output_details(), run(interpreter, *graph.feeds)

    check(build(graph), script)


@pytest.mark.parametrize(("block", "index_type"), [((2, 2), "Uint8"), ((1, 1), "Int32")])
def test_details_of_sparse_weights(block, index_type):
    weights = sparse(with_gaps(4, 8), block, index_type)
    weights.fields["sparsity"].blockMap = weights.fields["sparsity"].blockMap or None
    graph = Graph(Node("DENSIFY", [weights], [result()]))
    check(build(graph), lambda interpreter: interpreter.get_tensor_details())


def test_tensors_are_copied_in_and_out():
    def script(interpreter):
        interpreter.allocate_tensors()
        x = X.copy()
        interpreter.set_tensor(INPUT, x)
        x[...] = 0
        interpreter.get_tensor(MATRIX)[...] = 0
        (first,) = run(interpreter)
        interpreter.get_tensor(OUTPUT)[...] = 0
        kept = [interpreter.get_tensor(index) for index in (INPUT, MATRIX, np.int32(OUTPUT))]
        return first, kept, run(interpreter, -X[::-1]), first

    check(build(dense()), script)


def test_tensor_lends_the_memory_itself():
    def script(interpreter):
        interpreter.allocate_tensors()
        x, y = interpreter.tensor(INPUT), interpreter.tensor(OUTPUT)
        x()[:] = X
        interpreter.invoke()
        row = y()[1]
        for call in (interpreter.invoke, interpreter.allocate_tensors):
            with pytest.raises(RuntimeError):
                call()
        first = row.copy()
        del row
        x().fill(3)
        interpreter.invoke()
        return first, y().copy()

    check(build(dense()), script)


@pytest.mark.parametrize("fields", [{}, {"shapeSignature": [-1, 4]}])
def test_resizing(fields):
    def script(interpreter):
        seen = []
        for shape in ([5, 4], [1, 4], [1, 4], [2, 4], [7, 4], [3, 2, 4], [6, 4]):
            interpreter.resize_tensor_input(INPUT, shape)
            seen += interpreter.get_input_details()
            interpreter.allocate_tensors()
            seen += interpreter.get_tensor_details()[:4]
            seen += run(interpreter, Numbers().floats(*shape))
        return seen

    check(build(dense(**fields)), script)


def test_ever_new_sizes_stop_needing_new_models(monkeypatch):
    interpreter, loads = made(ours, build(dense())), []
    prepare = interpreter._file.prepare
    monkeypatch.setattr(interpreter._file, "prepare", lambda *all: loads.append(1) or prepare(*all))
    for rows in range(2, 12):
        interpreter.resize_tensor_input(INPUT, [rows, 4])
        interpreter.allocate_tensors()
    assert len(loads) == 3


def test_a_shape_that_only_a_run_can_tell():
    def script(interpreter):
        interpreter.allocate_tensors()
        return [(run(interpreter, x), interpreter.get_output_details()) for x in (X > 0, X > 0.5)]

    check(build(Graph(Node("WHERE", [given(X > 0)], [result(np.int64)]))), script)


def resized(interpreter, shape, strict=False):
    interpreter.resize_tensor_input(INPUT, shape, strict)
    return interpreter


@pytest.mark.parametrize(
    ("is_allocated", "call"),
    [
        (False, lambda it: it.invoke()),
        (False, lambda it: it.set_tensor(INPUT, X)),
        (False, lambda it: it.get_tensor(OUTPUT)),
        (False, lambda it: it.tensor(INPUT)()),
        (True, lambda it: it.set_tensor(INPUT, X.astype(float))),
        (True, lambda it: it.set_tensor(INPUT, X.tolist())),
        (True, lambda it: it.set_tensor(INPUT, X[0])),
        (True, lambda it: it.set_tensor(INPUT, X[:1])),
        (True, lambda it: it.set_tensor(99, X)),
        (True, lambda it: it.get_tensor(-1)),
        (True, lambda it: it.get_tensor("x")),
        (True, lambda it: it.get_tensor_details(1)),
        (True, lambda it: it.get_signature_runner()),
        (True, lambda it: it.get_signature_runner("other")),
        (True, lambda it: resized(it, [3, 4], strict=True)),
        (True, lambda it: resized(it, [3, 4]).invoke()),
        (True, lambda it: resized(it, [3, 4]).set_tensor(INPUT, np.ones((3, 4), "f"))),
    ],
)
def test_calls_that_are_refused(is_allocated, call):
    def script(interpreter):
        if is_allocated:
            interpreter.allocate_tensors()
        with pytest.raises((TypeError, ValueError, RuntimeError)) as caught:
            call(interpreter)
        return caught.type

    check(build(dense()), script)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"model_path": "/no/such/model.tflite"},
        {"model_content": b"not a model at all"},
        {"model_content": build(dense())[:200]},
        {"model_content": build(dense()), "model_path": "both.tflite"},
        {"model_content": build(dense()), "num_threads": 0},
        {"model_content": build(dense()), "experimental_op_resolver_type": 1},
    ],
    ids=range(7),
)
def test_loads_that_are_refused(keywords):
    for peer in (ours, theirs):
        with pytest.raises(ValueError):
            peer.Interpreter(**keywords)


def test_a_size_that_the_model_cannot_take():
    graph = Graph(Node("ADD", [given(X), constant(X)], [result()], options("Add")))
    for peer in (ours, theirs):
        with pytest.raises(RuntimeError):
            resized(made(peer, build(graph)), [3, 4]).allocate_tensors()


def test_an_unknown_operator_is_refused_when_tensors_are_allocated():
    for peer in (ours, theirs):
        interpreter = made(peer, build(Graph(Node("Unheard", [given(X)], [result()], b"\0"))))
        with pytest.raises(RuntimeError, match="Unheard"):
            interpreter.allocate_tensors()


def test_delegates_are_refused_in_the_way_that_scripts_catch():
    for kind in (ValueError, OSError):
        with pytest.raises(kind, match="libedgetpu"):
            ours.load_delegate("libedgetpu.so.1")
    with pytest.raises(ValueError, match="delegate"):
        made(ours, build(dense()), experimental_delegates=[object()])


def test_inner_tensors_are_kept_only_on_request():
    def script(interpreter):
        interpreter.allocate_tensors()
        return run(interpreter, X), interpreter.get_tensor(INNER)

    check(build(dense()), script, experimental_preserve_all_tensors=True)
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
        script(made(ours, build(dense())))


def test_variable_tensors():
    graph = rnn("float", "one_step")
    x = numbers.floats(*graph.feeds[0].shape)
    (index,) = graph.indices([tensor for tensor in graph.tensors if tensor.role == "variable"])

    def script(interpreter):
        interpreter.allocate_tensors()
        seen = [run(interpreter, x), run(interpreter, x)]
        interpreter.allocate_tensors()
        seen += [run(interpreter, x), state := interpreter.get_tensor(index)]
        interpreter.reset_all_variables()
        seen += run(interpreter, x)
        interpreter.set_tensor(index, -state)
        return seen, run(interpreter, x)

    check(build(graph), script)


def test_resource_variables_outlast_a_reset_and_a_resize():
    def script(interpreter):
        interpreter.allocate_tensors()
        seen = [run(interpreter, X[0, :3]), run(interpreter, X[1, :3])]
        interpreter.reset_all_variables()
        seen += run(interpreter, X[0, :3])
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], [1])
        interpreter.allocate_tensors()
        return seen, run(interpreter, X[0, :1])

    check(build(accumulator("total", 3), filling("total", 3)), script)


def test_signatures():
    minus = Graph(Node("SUB", [given(X), given(X)], [result(shape=(2, 4))], options("Sub")))
    sign = signed(("minus", 1, ["right", "left"], ["d"]), ("dense", 0, ["x"], ["y"]))

    def script(interpreter):
        seen = [interpreter.get_signature_list(), interpreter.num_subgraphs()]
        subtract, project = map(interpreter.get_signature_runner, ["minus", "dense"])
        seen += [subtract.get_input_details(), subtract(right=X, left=X[:1]), project(x=WEIGHTS)]
        seen += [subtract(right=WEIGHTS, left=2 * WEIGHTS), subtract.get_output_details()]
        for arrays in ({"right": X}, {"right": X, "other": X}):
            with pytest.raises(ValueError):
                subtract(**arrays)
        return seen, interpreter.get_tensor(OUTPUT), interpreter.get_tensor(2, 1)

    check(sign(dense(), minus), script)


def test_signatures_share_their_variables():
    value = given(np.zeros(3, "f"))
    setter = Graph(*assigning("total", value, once(1)).nodes, Node("NEG", [value], [result()]))
    sign = signed(("add", 0, ["x"], ["sum"]), ("set", 2, ["x"], ["negated"]))

    def script(interpreter):
        add, assign = map(interpreter.get_signature_runner, ["add", "set"])
        return [each(x=X[0, :3]) for each in (add, add, assign, add, add, assign, assign, add)]

    check(sign(accumulator("total", 3), filling("total", 3), setter), script)


def test_a_compiled_file_takes_the_place_of_its_source(tmp_path):
    graph = quantised()
    model = signed(("main", 0, ["x"], ["y"]))(graph)
    dunnock.load(model).save(tmp_path / "model.dnk")

    def script(interpreter):
        interpreter.allocate_tensors()
        ports = interpreter.get_input_details() + interpreter.get_output_details()
        seen = [[{**port, "index": None} for port in ports], run(interpreter, *graph.feeds)]
        return seen, interpreter.get_signature_runner()(x=graph.feeds[0])

    assert_same(script(ours.Interpreter(tmp_path / "model.dnk")), script(made(theirs, model)))


def test_it_does_not_depend_on_its_file(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(build(dense()))
    interpreter = ours.Interpreter(path, num_threads=2)
    path.write_bytes(b"")
    interpreter.allocate_tensors()
    assert_same(run(interpreter, X), [np.tanh(X @ WEIGHTS.T)])


@pytest.mark.parametrize(
    "keywords",
    [
        {"experimental_op_resolver_type": ours.OpResolverType.BUILTIN_REF},
        {"dunnock_options": {"backends": "ref"}},
    ],
)
def test_the_back_end_may_be_chosen(keywords):
    interpreter = ours.Interpreter(model_content=build(dense()), **keywords)
    interpreter.allocate_tensors()
    assert {node.backend for node in interpreter._main._session.model.nodes} == {"ref"}


def test_it_can_stand_in_under_the_peers_names():
    script = """
import dunnock.litert
dunnock.litert.install()
import tflite_runtime.interpreter as tflite
from ai_edge_litert.interpreter import Interpreter
assert tflite.Interpreter is Interpreter is dunnock.litert.Interpreter
"""
    run_python("-c", script)
    with pytest.raises(ImportError, match="already"):
        dunnock.litert.install()


@pytest.mark.full
def test_the_details_of_public_models(shared):
    for path in sorted(shared.glob("models/*.tflite")):
        found, wanted = (peer.Interpreter(path).get_tensor_details() for peer in (ours, theirs))
        assert_same(found, wanted)
