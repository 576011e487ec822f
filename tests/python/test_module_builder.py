"""Building networks, and custom operators, from Python."""

import pickle
import typing

import dunnock
import mirror_operators
import numpy as np
import onnx_models
import pytest
from dunnock import Gate, TensorInfo, op
from module_models import X
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import floats


def run(builder, results, *inputs, **options):
    for index, value in enumerate(results):
        builder.output(f"y{index}", value)
    return list(dunnock.Model(builder.build(), **options).run(*inputs).values())


def test_mirrors_of_the_operators_are_current():
    for path, contents in mirror_operators.mirrors().items():
        assert path.read_text("utf-8") == contents, "run tools/mirror_operators.py"


def test_operators_have_the_headers_defaults():
    assert op.LayerNormalization() == op.LayerNormalization(-1, 1e-5, True)
    assert op.Convolution() == op.Convolution(op.Window((), (), "explicit", (), ()), 1, "none")
    assert op.Cast().type == "float32"
    assert typing.get_args(op.Padding) == ("explicit", "same", "same_lower")
    assert op.Reshape.__doc__.startswith("(x, shape). One dimension")


def test_the_mirror_refuses_what_it_cannot_read():
    header = "namespace op {\nstruct New {\n  int axis;\n};\nusing Operator = op::New"
    with pytest.raises(SystemExit, match="New has more than .*: int axis;"):
        mirror_operators.read_header(header)


def test_attributes_reach_the_engine():
    builder = dunnock.Builder()
    x = builder.input("x", "float32", [1, 4, 4, 1])
    window = op.Window(strides=[2, 2], padding="same")
    sums = builder.add(op.Convolution(window), x, np.ones((1, 2, 2, 1), np.float32), [0.5])
    assert (sums.dtype, sums.shape) == (np.float32, (1, 2, 2, 1))
    flat = builder.add(op.Reshape(), builder.add(op.Unary("clamp", 12, 45), sums), [-1])
    values, indices = builder.add_all(op.TopK(largest=False), flat, 3)
    results = values, builder.add(op.Cast(np.uint8), indices)
    got = run(builder, results, np.arange(16.0).reshape(1, 4, 4, 1))
    assert got[0].tolist() == [12, 18.5, 42.5]
    assert_array_equal(got[1], np.uint8([0, 1, 2]), strict=True)


def test_a_quantised_result():
    builder = dunnock.Builder()
    result = TensorInfo("int8", quantization=dunnock.Quantization(0.5, -1))
    stored = builder.add(op.Quantize(), builder.input("x", "float32", [2]), result=result)
    assert run(builder, [stored], [1, 2])[0].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("operator", "error", "message"),
    [
        (op.Unary("relu"), dunnock.InvalidArgumentError, 'kind must be one of "abs", "negate"'),
        (op.Softmax(axis="last"), TypeError, "axis: expected an integer, but got str"),
        (op.Softmax(axis=2**40), dunnock.InvalidArgumentError, "axis must be from"),
        (op.Softmax(axis=5), dunnock.InvalidModelError, "axis"),
        (op.Pool(window=(1, 1)), TypeError, "window: expected Window"),
        (op.Cast("complex64"), dunnock.UnsupportedError, "complex64"),
        (op.Softmax, TypeError, "an instance of a class in dunnock.op"),
    ],
)
def test_wrong_operators_are_refused(operator, error, message):
    with pytest.raises(error, match=message):
        dunnock.Builder().add(operator, X)


def test_a_value_belongs_to_its_builder():
    with pytest.raises(dunnock.InvalidArgumentError, match="another builder"):
        dunnock.Builder().output("y", dunnock.Builder().constant(1))


@pytest.mark.parametrize("flag", [True, False])
def test_branches(flag):
    builder = dunnock.Builder()
    x, condition = builder.input("x", "float32", [2, 3]), builder.input("flag", bool, [])
    with pytest.raises(ZeroDivisionError):
        builder.add_if(condition, lambda: [builder.add(op.Unary(), x), 1 / 0], lambda: x)
    chosen = builder.add_if(condition, lambda: builder.add(op.Unary("negate"), x), lambda: [x])
    if_false, if_true = builder.add_switch(x, condition)
    merged = builder.add_merge(if_false, builder.add(op.Unary("negate"), if_true))
    assert_array_equal(run(builder, [*chosen, merged], X, flag), [-X if flag else X] * 2)


def test_a_loop_scans_and_collects():
    builder = dunnock.Builder()

    def body(trip):
        total = builder.add(op.Binary("add"), trip.carried[0], trip.slices[0])
        return dunnock.TripResult([total], [total])

    x = builder.input("x", "float32", [None, 3])
    results = builder.add_loop(body, carried=[[0.0] * 3], scanned=[x], reverse=True)
    last, stacked = run(builder, results, X)
    assert last.tolist() == [5, 7, 9]
    assert stacked.tolist() == [[5, 7, 9], [4, 5, 6]]


@pytest.mark.parametrize(
    ("name", "layer", "gates"),
    [
        ("RNN", dunnock.Rnn, ["gate"]),
        ("GRU", dunnock.Gru, ["update_gate", "reset_gate", "candidate_gate"]),
        ("LSTM", dunnock.Lstm, ["input_gate", "output_gate", "forget_gate", "cell_gate"]),
    ],
)
def test_recurrent_layers_match_onnx_runtime(name, layer, gates):
    x, first = floats(5, 2, 3), floats(2, 4)
    w, r, b = floats(len(gates), 4, 3), floats(len(gates), 4, 4), floats(len(gates), 4)
    constants = {
        "w": w.reshape(1, -1, 3),
        "r": r.reshape(1, -1, 4),
        "b": np.concatenate([b, 0 * b]).reshape(1, -1),
        "h": first[None],
    }
    text = f'y = {name}<hidden_size=4, direction="reverse">(x, w, r, b, , h)'
    (right,) = onnx_models.oracle(onnx_models.build(text, {"x": x}, constants)).run(None, {"x": x})
    builder = dunnock.Builder()
    made = layer(hidden=first, reverse=True, **dict(zip(gates, map(Gate, w, r, b))))
    got = run(builder, builder.add_recurrent(made, builder.input("x", "float32", x.shape)), x)
    assert_allclose(got[0], right[:, 0], atol=1e-5)
    assert_array_equal(got[1], got[0][0])
    assert len(got) == 2 + (name == "LSTM")


class Scale(dunnock.CustomOperator):
    name = "Scale"
    domain = "local"

    def run(self, node, inputs):
        return inputs[0] * node.attributes["factor"]


def test_a_custom_operator_in_a_file_pickles():
    source = onnx_models.build("y = local.Scale<factor=3.0>(x)", {"x": X}).SerializeToString()
    model = dunnock.load(source, custom_operators=[Scale()])
    assert_array_equal(model.run(X)["y"], 3 * X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).run(X)["y"], 3 * X)


class Halves(dunnock.CustomOperator):
    name = "Halves"

    def __init__(self, compute):
        self.compute = compute

    def infer(self, node):
        return [TensorInfo("float32", node.inputs[0].shape[1:])] * 2

    def run(self, node, inputs):
        self.node = node
        return self.compute(inputs[0])


def run_halves(operator, attributes):
    builder = dunnock.Builder()
    x = builder.input("x", "float32", [2, None])
    custom = op.Custom("Halves", b"\0\1", attributes=attributes)
    results = builder.add_all(custom, x, result=[TensorInfo("float32", [None])] * 2)
    return run(builder, results, X, custom_operators=[operator])


def test_a_custom_operator_has_attributes_and_several_outputs():
    attributes = {"a": 1, "b": 0.5, "c": "text", "d": (1, 2), "e": (1, 2.5), "f": ("x",), "g": X.T}
    operator = Halves(tuple)
    assert_array_equal(run_halves(operator, attributes), X)
    np.testing.assert_equal(operator.node.attributes, attributes)
    assert operator.node.options == b"\0\1"


def test_bytes_are_not_taken_for_numbers():
    with pytest.raises(TypeError, match="mode: expected a number, a str"):
        run_halves(Halves(tuple), {"mode": b"edge"})


def test_a_custom_operator_without_inputs_needs_to_infer():
    builder = dunnock.Builder()
    made = builder.add(op.Custom("Scale", domain="local"), result=TensorInfo("float32", [1]))
    with pytest.raises(dunnock.InvalidArgumentError, match="its own infer"):
        run(builder, [made], custom_operators=[Scale()])


@pytest.mark.parametrize(
    ("compute", "error", "message"),
    [
        (lambda x: x, dunnock.InvalidArgumentError, "must return 2 arrays, but returned 1"),
        (lambda x: (x, x), dunnock.InvalidArgumentError, r"must be float32\[3\], but is"),
        (lambda x: {}["key"], KeyError, "key"),
    ],
)
def test_a_custom_operators_faults_reach_the_caller(compute, error, message):
    with pytest.raises(error, match=message):
        run_halves(Halves(compute), {})
