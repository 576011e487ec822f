"""Loading and running from Python."""

import ast
import copy
import inspect
import logging
import pickle
import re
from pathlib import Path

import cli_models
import dunnock
import ml_dtypes
import numpy as np
import pytest
from cli_models import DEMO, node, port
from dunnock import _core
from module_models import X, accumulator, counter, doubler, run_python
from numpy.testing import assert_array_equal
from onnx_models import floats, oracle

DIGITS = DEMO / "digits.onnx"
DIGIT = floats(1, 1, 8, 8)


class Foreign:
    """Another library's array, which offers DLPack alone."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def test_runs_as_the_interface_says():
    model = dunnock.load(str(DIGITS), backends=["cpu", "ref"], threads=2)
    name = model.inputs[0].name
    (right,) = oracle(DIGITS).run(None, {name: DIGIT})
    for outputs in model.run({name: DIGIT}), model.run(DIGIT), model.session().run([DIGIT]):
        assert isinstance(outputs, dict)
        assert list(outputs) == [model.outputs[0].name]
        np.testing.assert_allclose(*outputs.values(), right, atol=1e-5)
    assert model.context.threads == 2
    assert "cpu" in {each.backend for each in model.nodes}


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("keep", [True, False])
def test_loads_bytes_and_binds_in_order(kind, keep):
    model = dunnock.load(kind(cli_models.difference()), keep_network=keep)
    a, b = np.float32([5, 7]), np.float32([1, 2])
    for arguments in (a, b), ([a, b],), ({"b": b, "a": a},), ([5, 7], [1.0, 2.0]):
        assert model.run(*arguments)["y"].tolist() == [4, 5]


def test_describes_ports():
    model = doubler("int8", quantization=dunnock.Quantization(0.5, 3))
    (x,) = model.inputs
    assert (x.name, x.dtype, x.shape) == ("x", np.int8, (None, 3))
    assert x.quantization == dunnock.Quantization([0.5], [3])
    assert repr(model) == "<dunnock.Model (x: int8[?, 3]) -> (y: int8[?, 3], same: int8[?, 3])>"
    stored = dunnock.quantize([[0.25, 0.75, 1000]], x, clip=True)
    assert stored.tolist() == [[3, 5, 127]]
    assert dunnock.dequantize(stored, x).tolist() == [[0, 1, 62]]


@pytest.mark.parametrize("dtype", [*"efdbBhHiIlLqQ?", ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_type_passes_through(dtype, shape):
    builder = dunnock.Builder()
    builder.output("y", builder.input("x", dtype, None))
    given = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)
    assert_array_equal(dunnock.Model(builder.build()).run(given)["y"], given, strict=True)


def misaligned(array):
    moved = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    moved[...] = array
    return moved


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


@pytest.mark.parametrize(
    "given",
    [
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        X.astype(">f4"),
        X.astype(np.float64),
        X.astype(np.float16),
        misaligned(X),
        read_only(X),
        Foreign(X),
        Foreign(np.asfortranarray(X)),
        memoryview(X),
        X.tolist(),
        X.astype(int).tolist(),
        list(X),
    ],
)
def test_takes_any_form_of_array(given):
    assert_array_equal(doubler().run(given)["y"], 2 * X, strict=True)


def test_any_byte_but_zero_is_true():
    given = np.uint8([0, 1, 2, 255]).view(bool)
    builder = dunnock.Builder()
    for name, value in ("y", builder.input("x", bool, [4])), ("constant", given):
        builder.output(name, builder.add(dunnock.op.Cast("float32"), value))
    outputs = dunnock.Model(builder.build()).run(given)
    assert_array_equal([*outputs.values()], [[0, 1, 1, 1]] * 2)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign, memoryview])
def test_reads_inputs_in_place(wrap):
    """The first workload's observer changes what the second reads."""
    builder = dunnock.Builder()
    x = builder.input("x", "float32", [2, 3])
    product = builder.add(dunnock.op.MatMul(), x, np.zeros((3, 2), np.float32))
    builder.output("y", builder.add(dunnock.op.Concatenate(1), product, x))
    session = dunnock.Model(builder.build(), backends="ref").session()
    memory = X.copy()
    frozen = memory.view()
    frozen.flags.writeable = False
    session.observe(lambda event: memory.fill(9))
    assert (session.run(wrap(frozen))["y"][:, 2:] == 9).all()


def test_outputs_are_the_callers():
    model = doubler()
    first = model.run(X)
    model.run(-X)
    del model
    first["same"] += 1
    assert_array_equal(first["y"], 2 * X)
    assert X[0, 0] == 1


@pytest.mark.parametrize(
    ("dtype", "given", "message"),
    [
        ("float32", X[:, :2], r'"x" must be float32\[\?, 3\], but is float32\[2, 2\]'),
        ("float32", X.astype(np.uint8), r"must be float32\[\?, 3\], but is uint8\[2, 3\]"),
        ("float32", X.astype(np.complex64), "but is complex64"),
        ("float32", np.full((1, 3), 1e300), "too large"),
        ("float32", np.zeros([1] * 9, np.float32), r"but is float32\[1, 1"),
        ("float32", "photo.jpg", "but is of type str"),
        ("float32", None, "but is of type NoneType"),
        ("float32", [[1, 2, 3], [4]], "can't be read as an array"),
        ("float32", {"z": X}, 'no input "z"; it has "x"'),
        ("float32", {0: X}, 'no input "0"'),
        ("float32", {}, r'"x", float32\[\?, 3\], is missing'),
        ("int32", X, r"must be int32\[\?, 3\], but is float32"),
        ("int32", [[1, 2, 2**40]], "don't fit"),
        ("uint64", np.array([[1, 2, -1]]), "don't fit"),
    ],
)
def test_says_what_was_expected(dtype, given, message):
    with pytest.raises(dunnock.InvalidInputError, match=message):
        doubler(dtype).run(given)


def test_converts_integers_unless_they_are_quantised():
    assert doubler("int32").run(np.array([[1, 2, 3]]))["y"].tolist() == [[2, 4, 6]]
    quantised = doubler("int8", quantization=dunnock.Quantization(0.5))
    assert quantised.run([[1, 2, 3]])["y"].tolist() == [[2, 4, 6]]
    for given in X, X.astype(np.uint8):
        with pytest.raises(dunnock.InvalidInputError, match="dunnock.quantize"):
            quantised.run(given)


def test_names_keep_their_bytes():
    model = dunnock.load(cli_models.difference("a", "bZZ").replace(b"bZZ", b"b\xff\xfe"))
    name = model.inputs[1].name
    assert name.encode(errors="surrogateescape") == b"b\xff\xfe"
    assert model.run({name: [1, 2], "a": [4, 4]})["y"].tolist() == [3, 2]
    with pytest.raises(dunnock.InvalidInputError, match=r"b\\xff\\xfe"):
        model.run({"a": [4, 4]})


UNKNOWN = cli_models.model([node("Mystery", "x", "y")], [port("x", [1])], [port("y", [1])])


@pytest.mark.parametrize(
    ("action", "kinds", "message"),
    [
        (lambda: dunnock.load("no.onnx"), (dunnock.FileError, FileNotFoundError), "no.onnx"),
        (lambda: dunnock.load(DEMO), (dunnock.FileError, OSError), "demo"),
        (lambda: dunnock.load(b"rubbish"), (dunnock.InvalidModelError, ValueError), "."),
        (lambda: dunnock.load(UNKNOWN), (dunnock.UnsupportedError,), "Mystery"),
        (lambda: dunnock.Network(DIGITS), (TypeError,), "Network.load"),
        (lambda: dunnock.load(7), (TypeError,), "a path or a model's bytes, but got int"),
        (lambda: doubler(backends=["npu"]), (dunnock.InvalidArgumentError, ValueError), "npu"),
        (lambda: doubler(thread=1), (TypeError,), 'no option "thread"'),
        (lambda: doubler(threads="2"), (TypeError,), "threads: expected an integer, but got str"),
        (lambda: doubler(threads=2**40), (dunnock.InvalidArgumentError,), "threads must be"),
        (lambda: doubler(limits={"trips": 1}), (TypeError,), 'no limit "trips"'),
        (lambda: doubler(signature="serve"), (TypeError,), "Network.load"),
        (lambda: doubler(threads=2, context=dunnock.Context(1)), (dunnock.Error,), "either"),
        (lambda: doubler().run(X, X), (dunnock.InvalidInputError,), "2 inputs are given"),
        (lambda: doubler().run(X, timeout=-1), (dunnock.InvalidArgumentError,), "timeout"),
        (lambda: counter(limits={"loop_trips": 3}).run(9), (dunnock.LimitError, MemoryError), "3"),
        (lambda: pickle.dumps(doubler(keep_network=False)), (dunnock.Error,), "keep_network"),
        (lambda: pickle.dumps(doubler().session()), (TypeError,), "state"),
    ],
)
def test_errors_have_kinds_and_pickle(action, kinds, message):
    with pytest.raises(kinds[0], match=message) as caught:
        action()
    again = pickle.loads(pickle.dumps(caught.value))
    assert all(isinstance(again, kind) for kind in kinds)
    assert str(again) == str(caught.value)


def test_input_shapes_replace_the_files():
    model = dunnock.load(cli_models.identity([1, 3]), input_shapes={"x": [None, 3]})
    assert_array_equal(model.run(X)["y"], X)


def test_saves_and_pickles_without_the_file(tmp_path):
    path = cli_models.save(tmp_path / "model.onnx", DIGITS.read_bytes())
    model = dunnock.load(path, backends="ref", context=dunnock.Context(2, spin=0))
    path.write_bytes(b"gone")
    right = model.run(DIGIT)
    model.save(tmp_path / "model.dnk")
    saved = dunnock.load(tmp_path / "model.dnk", backends="ref", map_file=True)
    again = pickle.loads(pickle.dumps(model))
    for other in saved, again, copy.deepcopy(saved), dunnock.Model(model.network, backends="ref"):
        np.testing.assert_equal(other.run(DIGIT), right)
        assert other.nodes == model.nodes
    assert again.context.threads == 2


def test_a_pickled_model_has_its_first_state():
    model = accumulator()
    model.run([5])
    assert pickle.loads(pickle.dumps(model)).run([1])["y"] == 1


def test_warnings_are_logged(caplog):
    doubler(backends=["opencl", "cpu"], device="no such device").run(X)
    ((name, level, message),) = caplog.record_tuples
    assert (name, level) == ("dunnock", logging.WARNING)
    assert "opencl is unavailable" in message


def test_the_package_finds_its_parts():
    assert {"opencl", "cpu", "ref"} <= {each.name for each in dunnock.backends() if each.available}
    assert Path(dunnock.delegate_path()).is_file()
    assert dunnock.__version__ in run_python("-m", "dunnock", "--version").stdout


def test_every_listed_option_is_a_keyword():
    header = (DEMO.parent / "include/dunnock/options.hpp").read_text()
    listed = re.findall(r"^  (FLAG|NUMBER|TEXT)\((\w+),", header, re.M)
    assert ("FLAG", "fp16") in listed
    for kind, name in listed:
        wanted = {"FLAG": bool, "NUMBER": int, "TEXT": str}[kind]
        assert wanted in dunnock.Options.__annotations__[name].__args__


def test_the_stub_matches_the_extension():
    def declared(body):
        return {
            item.name: declared(item.body)
            if isinstance(item, ast.ClassDef)
            else len(item.args.posonlyargs + item.args.args)
            for item in body
            if isinstance(item, ast.ClassDef | ast.FunctionDef)
        }

    def bound(scope):
        found = {}
        for name, item in vars(scope).items():
            if inspect.isclass(item):
                found[name] = bound(item)
            elif hasattr(item, "__nb_signature__"):
                signature = item.__nb_signature__[0][0]
                found[name] = signature.count(": ") + ("(self" in signature)
        return found

    stub = ast.parse(Path(dunnock.__file__).with_name("_core.pyi").read_text())
    assert declared(stub.body) == bound(_core)
