"""The ONNX container: how tensors are stored, and what is refused."""

import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import assert_match, build, floats, save

X = {"x": floats(3, 4)}
NUMBER_TYPES = """FLOAT DOUBLE FLOAT16 BFLOAT16 INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64
                  BOOL INT4 UINT4 INT2 UINT2 FLOAT4E2M1 FLOAT8E4M3FN"""


def as_float(run_model, tensor):
    model = build("y = Cast<to=11>(w)", {}, {"w": tensor})
    return run_model(model.SerializeToString(), [])[0]


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("kind", NUMBER_TYPES.split())
def test_every_number_type_in_both_storages(run_model, kind, raw):
    code = getattr(TensorProto, kind)
    values = np.array([0, 1, 3 if kind[0] == "U" else -2, 1, 0])
    values = values.astype(helper.tensor_dtype_to_np_dtype(code))
    tensor = numpy_helper.from_array(values) if raw else helper.make_tensor("", code, [5], values)
    assert as_float(run_model, tensor).tolist() == values.astype(np.float64).tolist()


@pytest.mark.parametrize(
    "kind", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"], ids="float8_{}".format
)
def test_every_8_bit_float(run_model, kind):
    values = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, f"float8_{kind}"))
    got = as_float(run_model, numpy_helper.from_array(values))
    # The least e8m0 is a denormal in float32.
    np.testing.assert_allclose(got, values.astype(np.float64), rtol=0, atol=2.0**-127)


@pytest.mark.parametrize("indices", [[1, 10], [[0, 1], [2, 2]]])
def test_sparse_initializer(run_model, indices):
    model = build("y = Add(x, w)", X)
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    places = numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [3, 4]))
    right = X["x"].copy()
    right.flat[[1, 10]] += [5, 7]
    assert_match(run_model(model.SerializeToString(), X), [right])


def test_nodes_in_any_order_and_an_input_with_a_default(run_model):
    model = build("y = Sub(b, w) b = Neg(a) a = Abs(x)", {"w": X["x"], **X}, {"w": floats(4)})
    assert_match(run_model(model.SerializeToString(), [X["x"]]), [-abs(X["x"]) - floats(4)])


@pytest.fixture
def external(tmp_path):
    """external(location, ...) saves a model whose weights lie 8 bytes into that file."""
    folder = tmp_path / "model"
    (folder / "data").mkdir(parents=True)
    for path in (folder / "data/weights", tmp_path / "outside"):
        path.write_bytes(bytes(8) + floats(4).tobytes())
    (folder / "link").symlink_to(tmp_path / "outside")

    def make(location, offset="8", length="16"):
        tensor = TensorProto(data_type=1, dims=[4], data_location=TensorProto.EXTERNAL)
        for key, value in {"location": location, "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=value)
        return save(build("y = Mul(x, w)", X, {"w": tensor}), folder)

    return make


def test_external_data(run_model, external):
    assert_match(run_model(external("data/weights"), X), [X["x"] * floats(4)])


def test_a_download_cache_links_the_model_and_its_data_to_one_folder(run_model, external, tmp_path):
    model = external("weights")
    (blobs := tmp_path / "blobs").mkdir()
    model.symlink_to(model.rename(blobs / "1"))
    (model.parent / "weights").symlink_to((model.parent / "data/weights").rename(blobs / "2"))
    assert_match(run_model(model, X), [X["x"] * floats(4)])


def test_external_data_must_be_inside_the_folder(dunnock, external, tmp_path):
    for location in ("../outside", "link", str(tmp_path / "outside")):
        message = dunnock("inspect", external(location), status=1).stderr
        assert "outside the model's folder" in message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "can't read"),
        (["data/weights", "16"], "has 24 bytes"),
        (["data/weights", "-8"], "count of bytes"),
        (["data/weights", "8", "12"], "needs 16 bytes"),
    ],
)
def test_bad_external_data(dunnock, external, arguments, message):
    assert message in dunnock("inspect", external(*arguments), status=1).stderr


def test_one_message_lists_all_that_is_unsupported(dunnock, tmp_path):
    nodes = """
        a = local.First(x)
        b = Gather(x, a)
        c = local.Second(b)
        d = Relu<novel=1>(x)
        e = If(t) <then_branch = g () => (u) { u = local.Third(x) },
                   else_branch = h () => (v) { v = Neg(x) }>
        f = Abs(x, x)
        g = If(a) <then_branch = g () => (u) { u = local.Fourth(x) },
                   else_branch = h () => (v) { v = Neg(x) }>
        y = Sum(c, d, e, f, g)
    """
    path = save(build(nodes, {**X, "t": np.array(True)}), tmp_path)
    message = dunnock("bench", path, status=1).stderr
    for part in (
        "local.First",
        "local.Second",
        "local.Third",
        "local.Fourth",
        '"novel"',
        "input 1",
    ):
        assert part in message
    assert "Gather" not in message
    assert "Sum" not in message


def test_inspect_counts_only_the_nodes_that_are_unsupported(dunnock, tmp_path):
    nodes = "a = Abs(x) b = local.First(a) c = Neg(b) d = Exp(c) e = local.Second(d) y = Neg(e)"
    result = dunnock("inspect", save(build(nodes, X), tmp_path), "--json")
    assert "no back end takes 2 of its 6 nodes" in result.stderr
    backends = [node["backend"] for node in json.loads(result.stdout)["nodes"]]
    assert backends == ["cpu", None, "unknown", "unknown", None, "unknown"]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Neg(a) a = Abs(y)", "cycle"),
        ("y = Neg(nowhere)", '"nowhere" is used, but never defined'),
        ("y = Neg(x) y = Abs(x)", "defined twice"),
        ("y = Add(x)", "input 1 is missing"),
        ("y = Concat(x, x)", '"axis" is missing'),
        ("y = Softmax<axis=1.0>(x)", "must be an integer"),
        ("y = Softmax<axis=4294967296>(x)", "4294967296"),
        ("y = MaxPool<kernel_shape=[2], strides=[0]>(x)", "strides"),
        ('y = Einsum<equation="ij->k">(x)', "'k'"),
        ("y = MatMul(x, x)", 'MatMul "y"'),
    ],
)
def test_a_contradictory_graph_names_its_fault(dunnock, tmp_path, nodes, message):
    assert message in dunnock("inspect", save(build(nodes, X), tmp_path), status=1).stderr


@pytest.mark.parametrize(
    ("nodes", "shape", "message"),
    [
        ('y = DeformConv<auto_pad="SAME_UPPER">(x, x, x)', [1, 2, 1, 1], "auto_pad"),
        ("y = LSTM(x, x, x)", [1, "rows", 2**62], "hidden size"),
        ("y = Attention<q_num_heads=2, kv_num_heads=2>(x, x, x)", [1, 2, 3], "among 2 heads"),
    ],
)
def test_a_node_that_cannot_run_says_why(dunnock, tmp_path, nodes, shape, message):
    model = build(nodes, {}, opset=23)
    model.graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, shape))
    assert message in dunnock("bench", save(model, tmp_path), status=1).stderr


def test_copies_of_a_long_sequence_count_towards_the_limit_on_nodes(dunnock, tmp_path):
    copies = " ".join(f"s{i + 1} = Identity(s{i})" for i in range(20))
    nodes = f"s0 = SequenceConstruct({', '.join('x' * 640)}) {copies} y = SequenceLength(s20)"
    path = save(build(nodes, X), tmp_path)
    assert "200 nodes" in dunnock("inspect", path, "--limit", "nodes=200", status=1).stderr


@pytest.mark.parametrize("inner", ["Neg", "Identity"])
def test_copies_of_a_long_name_count_towards_the_limit_on_nodes(dunnock, tmp_path, inner):
    body = " ".join(f"v{i + 1} = {inner}(v{i})" for i in range(20))
    function = f'<domain: "local", opset_import: ["": 21]> F (v0) => (v20) {{ {body} }}'
    model = build("y = local.F(x)", X, functions=function)
    dunnock("inspect", save(model, tmp_path), "--limit", "nodes=200")
    model.graph.node[0].name = "n" * 20_000
    refusal = dunnock("inspect", save(model, tmp_path), "--limit", "nodes=200", status=1)
    assert "200 nodes" in refusal.stderr


def test_an_onnx_model_has_no_signature_to_choose(dunnock, tmp_path):
    path = save(build("y = Neg(x)", X), tmp_path)
    assert '"encode"' in dunnock("inspect", path, "--signature", "encode", status=2).stderr


@pytest.mark.parametrize(
    ("dims", "message"), [([5], "16 bytes"), ([-4], "-4"), ([2**40, 2**40], "")]
)
def test_a_tensor_must_suit_its_dimensions(dunnock, tmp_path, dims, message):
    tensor = TensorProto(data_type=1, dims=dims, raw_data=bytes(16))
    path = save(build("y = Mul(x, w)", X, {"w": tensor}), tmp_path)
    error = dunnock("inspect", path, status=1).stderr
    assert 'tensor "w"' in error
    assert message in error


def small_network():
    nodes = """c = Conv<pads=[1, 1, 1, 1]>(x, w) p = MaxPool<kernel_shape=[2, 2]>(c)
               r = Reshape(p, s) y = Softmax<axis=1>(r)"""
    model = build(nodes, {"x": floats(1, 1, 4, 4)}, {"w": floats(1, 1, 2, 2), "s": [0, -1]})
    del model.opset_import[1:]
    return model.SerializeToString()


def test_a_truncated_file_is_refused(dunnock, tmp_path):
    whole = small_network()
    assert onnx.load_from_string(whole).graph.node
    for size in range(1, len(whole), 7):
        (tmp_path / "cut.onnx").write_bytes(whole[:size])
        assert "ONNX file" in dunnock("inspect", tmp_path / "cut.onnx", status=1).stderr
