"""dunnock.onnxruntime beside ONNX Runtime. Most tests run one script on both, and compare."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import dunnock
import dunnock.onnxruntime as ours
import numpy as np
import onnx
import onnxruntime as theirs
import pytest
from module_models import run_python
from onnx_models import floats

X = floats(3, 2)
FORK = """(float[n, 2] x, float[2] b) => (float[n, 2] y, float[n, 2] z, int64[n] best)
    <float[2] b = {1, 2}> { y = Add(x, b)  z = Relu(y)  best = ArgMax<axis = 1, keepdims = 0>(y) }"""
ENDLESS = """(int64 trips, float x) => (float y) {
    y = Loop<body = body (int64 i, bool on, float a) => (bool still, float b) {
        still = Identity(on)  b = Sin(a) }>(trips, "", x) }"""
EXCEPTIONS = [
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "NoSuchFile",
    "NotImplemented",
]


def model_of(text, version=9):
    imports = '["": 18, "ai.onnx.ml": 3]' if version > 3 else '["": 8]'
    return onnx.parser.parse_model(f"<ir_version: {version}, opset_import: {imports}> main {text}")


def session_of(ort, text=FORK, options=None, **keywords):
    options = options or ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 2
    model = model_of(text) if isinstance(text, str) else text
    return ort.InferenceSession(model.SerializeToString(), options, **keywords)


def assert_same(found, wanted):
    assert type(found) is type(wanted)
    if isinstance(wanted, list | tuple):
        for one, other in zip(found, wanted, strict=True):
            assert_same(one, other)
    elif isinstance(wanted, np.ndarray):
        np.testing.assert_allclose(found, wanted, rtol=1e-6, strict=True)
    else:
        assert found == wanted


def check(script):
    assert_same(script(ours), script(theirs))


def check_failure(script):
    """Ours is caught by the name of whatever ONNX Runtime raises."""
    with pytest.raises(Exception) as caught:  # noqa: B017
        script(theirs)
    name = caught.type.__name__
    state = ours.capi.onnxruntime_pybind11_state
    assert name in EXCEPTIONS or caught.type in (TypeError, ValueError, RuntimeError)
    with pytest.raises(getattr(state, name, caught.type)):
        script(ours)


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


@pytest.mark.parametrize("names", [None, [], ["best"], ("z", "y"), ["y", "best", "y"]])
def test_outputs_come_in_the_order_asked(names):
    check(lambda ort: session_of(ort).run(names, {"x": X}))
    check(lambda ort: session_of(ort).run(output_names=names, input_feed={"x": X.tolist()}))


@pytest.mark.parametrize(
    "form", [str, os.fspath, lambda path: path, lambda path: path.read_bytes()]
)
def test_sources(tmp_path, form):
    onnx.save(model_of(FORK), tmp_path / "m.onnx")
    check(lambda ort: ort.InferenceSession(form(tmp_path / "m.onnx")).run(None, {"x": X}))


def test_a_compiled_file_takes_the_place_of_its_source(tmp_path):
    dunnock.load(model_of(FORK).SerializeToString()).save(tmp_path / "m.dnk")
    compiled, source = ours.InferenceSession(tmp_path / "m.dnk"), session_of(theirs)
    assert described(compiled.get_outputs()) == described(source.get_outputs())
    assert_same(compiled.run(None, {"x": X}), source.run(None, {"x": X}))


@pytest.mark.parametrize(
    "text",
    [
        FORK,
        "(float[?, 2] x, bool c) => (float[q, r] y, bool d) { y = Neg(x)  d = Not(c) }",
        "(int32[2, 3] x) => (int32[] y, int64[2, count] z) { y = Neg(x)  z = NonZero(x) }",
        "(float16[] x, int64[] s) => (float16[] y, float16[4, 5] z) { y = Neg(x) z = Reshape(x, s) }",
        model_of(
            "(float[2] x, float[2] b) => (float[2] y) <float[2] b = {1, 2}> {y = Add(x, b)}", 3
        ),
    ],
)
def test_descriptions(text):
    for listing in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        found, wanted = (getattr(session_of(ort, text), listing)() for ort in (ours, theirs))
        assert described(found) == described(wanted)
        assert [*map(str, found)] == [*map(str, wanted)]


@pytest.mark.parametrize("is_filled", [False, True])
def test_metadata(is_filled):
    model = model_of(FORK)
    if is_filled:
        model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
        model.doc_string, model.graph.doc_string = "the model", "the graph"
        onnx.helper.set_model_props(model, {"character": "a\n字\n", "empty": ""})
    found, wanted = (session_of(ort, model).get_modelmeta() for ort in (ours, theirs))
    assert vars(found) == {name: getattr(wanted, name) for name in dir(wanted) if name[0] != "_"}


@pytest.mark.parametrize(
    "value",
    [X[::2], np.asfortranarray(X), X[:0], [[1, 2]], [X[0].astype(float)], X.view(np.matrix)],
)
def test_inputs_that_are_taken(value):
    check(lambda ort: session_of(ort).run(["y"], {"x": value}))


@pytest.mark.parametrize(
    ("names", "feed"),
    [
        (None, {}),
        (None, {"x": X, "other": X}),
        (None, {"x": X.astype(float)}),
        (None, {"x": X[0]}),
        (None, {"x": X.T}),
        (None, {"x": X, "b": X}),
        (None, {"x": ((1, 2),)}),
        (None, {"x": 1.0}),
        (None, {"x": [[1, 2], [3]]}),
        (["other"], {"x": X}),
        ("y", {"x": X}),
    ],
)
def test_runs_that_are_refused(names, feed):
    check_failure(lambda ort: session_of(ort).run(names, feed))


@pytest.mark.parametrize("node", ["Add(x, z)", "Gather(x, i)"])
def test_a_node_that_fails(node):
    text = f"(float[a] x, float[b] z, int64[1] i) => (float[c] y) {{ y = {node} }}"
    feed = {"x": floats(2), "z": floats(3), "i": np.array([5])}
    check_failure(lambda ort: session_of(ort, text).run(None, feed))


@pytest.mark.parametrize(
    "source",
    [
        "/no/such/model.onnx",
        b"",
        b"not a model",
        model_of(FORK).SerializeToString()[:-9],
        model_of("(float[2] x) => (float[2] y) { y = Unheard(x) }").SerializeToString(),
        model_of("(float[2] x, float[3] z) => (float[2] y) { y = Add(x, z) }").SerializeToString(),
        5,
    ],
    ids=range(7),
)
def test_loads_that_are_refused(source):
    check_failure(lambda ort: ort.InferenceSession(source))


def test_an_initializer_may_be_overridden_for_one_run():
    def script(ort):
        session = session_of(ort)
        return [session.run(None, {"x": X, **more}) for more in ({"b": X[0]}, {}, {"b": X[1]})]

    check(script)


def test_a_file_that_has_changed_is_not_read_again(tmp_path):
    onnx.save(model_of(FORK), tmp_path / "m.onnx")
    session = ours.InferenceSession(tmp_path / "m.onnx")
    onnx.save(model_of(FORK.replace("Add(x, b)", "Sum(x, x, b)")), tmp_path / "m.onnx")
    assert_same(session.run(["y"], {"x": X}), [X + np.float32([1, 2])])
    with pytest.raises(ours.capi.onnxruntime_pybind11_state.Fail, match="has changed"):
        session.run(None, {"x": X, "b": X[0]})


@pytest.mark.parametrize("scale", [np.array(2, "f"), np.array([2], "f"), [2], np.array([[2]], "f")])
def test_a_scalar_takes_any_rank(scale):
    text = "(float[2] x, float s) => (float[] y) { y = Mul(x, s) }"
    check(lambda ort: session_of(ort, text).run(None, {"x": X[0], "s": scale}))


@pytest.mark.parametrize("labels", ["int64s = [9, 2]", 'strings = ["cat", "dog"]'])
def test_a_zip_map_gives_dicts(labels):
    key = "int64" if "9" in labels else "string"
    text = f"""(float[n, 2] x) => (float[n, 2] y, seq(map({key}, float[])) maps)
        {{ y = Neg(x)  maps = ai.onnx.ml.ZipMap<classlabels_{labels}>(y) }}"""
    check(lambda ort: described(session_of(ort, text).get_outputs()))
    check(lambda ort: session_of(ort, text).run(None, {"x": X}))


def test_results_are_the_callers_own():
    text = """(float[3, 2] x) => (float[3, 2] same, float[2] fixed)
        { same = Identity(x)  fixed = Constant<value = float[2] {1, 2}>() }"""
    session, x = session_of(ours, text), X.copy()
    for array in session.run(None, {"x": x}):
        array[...] = 0
    assert_same(session.run(None, {"x": x}), [X, np.float32([1, 2])])


def test_random_numbers_differ_from_run_to_run():
    session = session_of(ours, "(float[3, 2] x) => (float[3, 2] y) { y = RandomNormalLike(x) }")
    assert not np.array_equal(session.run(None, {"x": X}), session.run(None, {"x": X}))


def test_threads_share_a_session():
    feeds = [{"x": floats(rows, 2)} for rows in range(1, 2000, 10)]

    def script(ort):
        session = session_of(ort)
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda feed: session.run(["z"], feed), feeds))

    check(script)


@pytest.mark.parametrize("x", [X, X.T])
def test_run_async(x):
    def script(ort):
        told, done = [], threading.Event()
        session, feed = session_of(ort), {"x": np.ascontiguousarray(x)}
        session.run_async(["y"], feed, lambda *all: (told.extend(all), done.set()), "mine")
        assert done.wait(60)
        return told[0], told[1], bool(told[2])

    check(script)


def test_terminate_ends_a_run_and_can_be_taken_back():
    session, options = session_of(ours, ENDLESS), ours.RunOptions()
    feed = {"trips": np.array(2**40), "x": np.array(1, "f")}
    threading.Timer(0.02, setattr, (options, "terminate", True)).start()
    for _ in range(2):
        with pytest.raises(ours.capi.onnxruntime_pybind11_state.Fail, match="terminate"):
            session.run(None, feed, options)
    options.terminate = False
    assert session.run(None, {**feed, "trips": np.array(0)}, options) == [1]


@pytest.mark.parametrize("kind", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_defaults(kind):
    found, wanted = getattr(ours, kind)(), getattr(theirs, kind)()
    for name in dir(wanted):
        if name[0] != "_" and not callable(default := getattr(wanted, name)):
            assert getattr(found, name) == (int(default) if hasattr(default, "value") else default)
    with pytest.raises(AttributeError):
        found.log_severity = 3
    check_failure(lambda ort: setattr(getattr(ort, kind)(), "log_severity_level", "3"))


@pytest.mark.parametrize("kind", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enums(kind):
    check(lambda ort: {name: int(each) for name, each in getattr(ort, kind).__members__.items()})


def test_options_that_are_honoured():
    def script(ort):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("n", 3)
        options.add_free_dimension_override_by_name("unused", 9)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = session_of(ort, options=options)
        return described(session.get_inputs() + session.get_outputs()), session.run(None, {"x": X})

    check(script)
    options = ours.SessionOptions()
    options.graph_optimization_level = ours.GraphOptimizationLevel.ORT_DISABLE_ALL
    twice = "(float[3, 2] x) => (float[3, 2] y) { t = Transpose(x)  y = Transpose(t) }"
    plain, optimised = session_of(ours, twice, options)._model, session_of(ours, twice)._model
    assert len(plain.nodes) == 2 > len(optimised.nodes)
    assert plain.context.threads == 2


@pytest.mark.parametrize(
    "setting",
    [
        lambda options: setattr(options, "optimized_model_filepath", "saved.onnx"),
        lambda options: options.add_session_config_entry("session.disable_quant_qdq", "1"),
        lambda options: options.add_session_config_entry("unheard.of", "1"),
        lambda options: options.add_initializer("b", ours.OrtValue.ortvalue_from_numpy(X[0])),
        lambda options: options.register_custom_ops_library("libcustom.so"),
    ],
)
def test_options_that_are_refused(setting):
    with pytest.raises(ours.capi.onnxruntime_pybind11_state.NotImplemented, match="Dunnock"):
        setting(options := ours.SessionOptions())
        session_of(ours, options=options)


def test_a_provider_that_is_missing_is_passed_over():
    def script(ort):
        with pytest.warns(UserWarning, match="CUDA"):
            providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
            session = session_of(ort, providers=providers)
        return session.get_providers(), session.get_provider_options(), ort.get_device()

    check(script)


def test_dunnocks_own_options():
    own = {"backends": "ref", "input_shapes": {"x": [3, 2]}}
    session = session_of(ours, dunnock_options=own)
    assert {node.backend for node in session._model.nodes} == {"ref"}
    assert session.get_outputs()[0].shape == [3, 2]


def test_profiling_writes_a_trace(tmp_path):
    options = ours.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "run")
    session = session_of(ours, options=options)
    session.run(None, {"x": X})
    with open(session.end_profiling()) as file:
        assert any("dur" in event for event in json.load(file)["traceEvents"])
    check(lambda ort: session_of(ort).end_profiling())


def test_ort_values():
    def script(ort):
        x = X.copy()
        value = ort.OrtValue.ortvalue_from_numpy(x)
        value.update_inplace(2 * X)
        empty = ort.OrtValue.ortvalue_from_shape_and_type([2, 5], onnx.TensorProto.INT8)
        lent = ort.OrtValue.from_dlpack(x)
        session = session_of(ort)
        values = [value, empty, lent, *session.run_with_ort_values(["best"], {"x": value})]
        facts = [
            "shape",
            "data_type",
            "element_type",
            "device_name",
            "is_tensor",
            "tensor_size_in_bytes",
        ]
        return (
            [[getattr(each, fact)() for fact in facts] for each in values],
            [x, np.asarray(values[-1]), *session.run(["y"], {"x": lent})],
            value.data_ptr() == lent.data_ptr() == x.ctypes.data,
        )

    check(script)
    check_failure(lambda ort: ort.OrtValue.ortvalue_from_numpy(X, "cuda"))
    check_failure(lambda ort: ort.OrtValue.ortvalue_from_numpy(X.copy()).update_inplace(X[0]))


def test_io_binding_reads_and_writes_the_callers_memory():
    def script(ort):
        session = session_of(ort)
        binding, x, z, best = session.io_binding(), X.copy(), np.empty_like(X), np.empty(3, int)
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output("z", "cpu", 0, onnx.TensorProto.FLOAT, z.shape, z.ctypes.data)
        binding.bind_output("y")
        binding.bind_ortvalue_output("best", ort.OrtValue.ortvalue_from_numpy(best))
        session.run_with_iobinding(binding)
        first, values = binding.copy_outputs_to_cpu(), binding.get_outputs()
        x *= -3
        session.run_with_iobinding(binding)
        second = [value.numpy().copy() for value in values]
        binding.clear_binding_outputs()
        binding.bind_cpu_input("x", X[:1])
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        return first, second, z, best, binding.copy_outputs_to_cpu()

    check(script)


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [("other", X, X), ("x", X.astype(float), X), ("x", X, X[:1]), ("x", X, None)],
)
def test_bindings_that_are_refused(name, x, y):
    def script(ort):
        session = session_of(ort)
        binding = session.io_binding()
        binding.bind_cpu_input(name, x)
        if y is not None:
            binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y.copy()))
        session.run_with_iobinding(binding)

    check_failure(script)


@pytest.mark.parametrize("step", ["ours.install()", "sys.modules['onnxruntime'] = ours"])
def test_it_can_stand_in_under_the_peers_name(step):
    script = f"""
import sys, dunnock.onnxruntime as ours
{step}
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
try:
    onnxruntime.InferenceSession("/no/such/model.onnx")
except NoSuchFile:
    sys.exit("Dunnock" not in onnxruntime.get_build_info())
sys.exit(1)
"""
    run_python("-c", script)


def test_the_peers_tools_outlast_installing():
    script = """
import dunnock.onnxruntime as ours
ours.install()
from onnxruntime.datasets import get_example
assert ours.InferenceSession(get_example("sigmoid.onnx")).get_inputs()[0].shape == [3, 4, 5]
"""
    run_python("-c", script)


def test_installing_is_refused_once_the_peer_is_imported():
    with pytest.raises(ImportError, match="already"):
        ours.install()
