""".armnn files: their ports, versions and validation, and files that are damaged."""

import json
import subprocess

import numpy as np
import pytest
from armnn_models import Network, Tensor, constant, one_layer, quantized, tensor
from test_armnn_layers import noise, origins

parametrize = pytest.mark.parametrize
X = noise(2, 3)
IMAGE = noise(1, 4, 4, 2)
STEPS = {"stride_x": 1, "stride_y": 1, "layout": "NHWC"}


def info(*shape, dtype=np.float32):
    return Tensor(np.zeros(shape, dtype)).info


def difference():
    return one_layer("Subtraction", [[5.0, 7.0], [1.0, 2.0]], [info(2)])


@pytest.fixture
def inspect(dunnock, tmp_path):
    def call(network, *flags):
        return json.loads(dunnock("inspect", network.save(tmp_path), "--json", *flags).stdout)

    return call


@pytest.fixture
def refusal(dunnock, tmp_path):
    return lambda network: dunnock("bench", network.save(tmp_path), status=1).stderr


def test_ports_are_in_the_order_of_the_ids_and_layers_in_any(run_model, inspect, tmp_path):
    network = difference()
    network.file["layers"].reverse()
    network.file["inputs"].reverse()
    assert [port["name"] for port in inspect(network)["inputs"]] == ["x1", "x0"]
    assert run_model(network.save(tmp_path), network.feeds)[0].tolist() == [-4, -5]


def test_ports_without_names_get_some(inspect):
    network = difference()
    for layer in (0, 1):
        network.base((layer, 0))["name"] = ""
    assert [port["name"] for port in inspect(network)["inputs"]] == ["input", "input_1"]


def test_the_stray_slots_of_ports_are_not_read(run_model, tmp_path):
    network = difference()
    network.base((0, 0))["inputs"] = [{"source": {"layer": 0, "slot": 0}}]
    network.base((3, 0))["outputs"] = [{"info": info(9)}]
    assert run_model(network.save(tmp_path), network.feeds)[0].tolist() == [4, 5]


def test_an_offset_must_be_a_value_of_its_type(refusal):
    assert "offset -43" in refusal(one_layer("Abs", [Tensor(np.uint8([1]), 0.5, -43)], [None]))


def test_a_file_needs_no_identifier(run_model, tmp_path):
    network = difference()
    contents = network.save(tmp_path).read_bytes()
    assert contents[4:8] == b"ARMN"
    assert run_model(contents[:4] + bytes(4) + contents[8:], network.feeds)[0].tolist() == [4, 5]


def test_every_command_takes_a_file(dunnock, run_model, tmp_path):
    network = difference()
    path, compiled, written = network.save(tmp_path), tmp_path / "net.dnk", tmp_path / "y.txt"
    dunnock("compile", path, "-o", compiled)
    assert run_model(compiled, network.feeds)[0].tolist() == [4, 5]
    (tmp_path / "x.txt").write_text("3 1")
    dunnock(
        "execute-network", "-m", path, "-d", f"{tmp_path}/x.txt,{tmp_path}/x.txt", "-w", written
    )
    assert written.read_text() == "y0, Float32 : 0 0 "
    result = dunnock("execute-network", "-m", path, "-d", f"{written},{tmp_path}/x.txt")
    assert result.stdout == "y0: -3.000000 -1.000000 \n"


def test_old_files_list_indices_and_a_listed_constant_is_not_fed(run_model, tmp_path):
    network = one_layer("Subtraction", [constant([5.0, 7.0]), [1.0, 2.0]], [info(2)])
    network.file |= {"inputs": [0, 1], "outputs": [3], "versions": {}}
    assert run_model(network.save(tmp_path), network.feeds)[0].tolist() == [4, 5]


def test_old_files_hold_depthwise_weights_in_the_layer_and_in_another_order(run_model, tmp_path):
    weights = noise(3, 2, 1, 1)
    network = one_layer(
        "DepthwiseConvolution2d", [IMAGE], [None], settings=STEPS, weights=tensor(weights)
    )
    network.file["versions"] = {"lists_binding_ids": 1}
    wanted = np.repeat(IMAGE, 3, -1) * weights[..., 0, 0].T.ravel()
    np.testing.assert_allclose(
        run_model(network.save(tmp_path), network.feeds)[0], wanted, rtol=1e-6
    )


def test_an_input_slot_may_have_an_info_of_its_own(run_model, tmp_path):
    network = one_layer("Dequantize", [Tensor(np.int8([1, 2]), 1)], [info(2, 1)])
    own = Tensor(np.int8([[0], [0]]), 0.5).info
    network.base((1, 0))["inputs"][0] |= {"has_own_info": True, "info": own}
    assert run_model(network.save(tmp_path), network.feeds)[0].tolist() == [[0.5], [1]]


def test_sizes_may_be_unknown_or_replaced(run_model, tmp_path):
    network = one_layer("Concat", [X, X], [info(4, 3)], settings=origins((0, 0), (2, 0)))
    taller = noise(5, 3)
    found = run_model(network.save(tmp_path), [taller, X], "--shape", "x0=5x3")[0]
    np.testing.assert_array_equal(found, np.vstack([taller, X]))
    network = one_layer("Abs", [X], [None])
    network.base((0, 0))["outputs"][0]["info"]["known"] = [False, True]
    np.testing.assert_array_equal(run_model(network.save(tmp_path), [taller])[0], np.abs(taller))


def test_a_declared_shape_may_differ_by_ones_unless_the_file_is_strict(inspect, refusal):
    network = one_layer("Abs", [X], [info(1, 2, 3)])
    assert inspect(network)["outputs"][0]["shape"] == [1, 2, 3]
    network.file["allows_expanded_dimensions"] = False
    assert "isn't the inferred shape" in refusal(network)


def test_a_reversal_by_fed_axes_keeps_its_shape(inspect):
    assert inspect(one_layer("ReverseV2", [X, [1]], [None]))["outputs"][0]["shape"] == [2, 3]


def test_layers_fuse_as_those_of_other_formats_do(dunnock, tmp_path):
    network = Network()
    sources = [network.given(noise(1, 2, 4, 4)), network.given(constant(noise(3, 2, 1, 1)))]
    x = network.add("Convolution2d", sources, [None], "c", settings=STEPS | {"layout": "NCHW"})
    fields = {name: tensor(noise(3) + 3) for name in ("mean", "variance", "beta", "gamma")}
    x = network.add("BatchNormalization", x, [None], "n", settings={"layout": "NCHW"}, **fields)
    network.output(*network.add("Activation", x, [None], "r", settings={"function": "ReLu"}))
    profile = json.loads(
        dunnock("profile", network.save(tmp_path), "--json", "--seconds", 0).stdout
    )
    assert any({"c", "n", "r"} <= set(row["name"].split(" + ")) for row in profile["workloads"])


@parametrize("backend", ["CpuRef", "CpuAcc", pytest.param("GpuAcc", marks=pytest.mark.full)])
@parametrize(
    ("kind", "inputs", "settings"),
    [
        ("Reshape", [X], {"values": [6]}),
        ("StridedSlice", [X], {"begin": [1, 0], "end": [2, 3], "strides": [1, 1]}),
        ("Reduce", [X], {"axes": [1]}),
        ("SpaceToBatchNd", [IMAGE], {"block": [2, 2], "margins": [0] * 4}),
        ("Merge", [X, X], None),
    ],
)
def test_a_layer_is_a_named_workload(dunnock, tmp_path, kind, inputs, settings, backend):
    path = one_layer(kind, inputs, [None], **({"settings": settings} if settings else {})).save(
        tmp_path
    )
    profile = json.loads(dunnock("profile", path, "-b", backend, "--json", "--seconds", 0).stdout)
    assert "it" in [row["name"] for row in profile["workloads"]]


BYTES = quantized(X, 0.1)
WHOLE = {"begin": [0, 0], "end": [2, 3], "strides": [1, 1]}
INVALID = [
    ("Reshape", [X, X], info(6), {"values": [6]}, "needs 1 inputs, but has 2"),
    ("Reshape", [X], info(3, 2), {"values": [6]}, "isn't the inferred shape"),
    ("Merge", [X], None, None, "needs 2 inputs"),
    ("Merge", [X, X.T], None, None, "must have one shape"),
    ("Merge", [X, X], info(6), None, "isn't the inferred shape"),
    ("Addition", [X, X.T], None, None, "broadcast"),
    ("Reduce", [X], None, {"axes": [2]}, "axis 2"),
    ("StridedSlice", [X], None, WHOLE | {"shrink_axis_mask": 2}, "one step forwards"),
    ("Concat", [X, X], None, origins((0, 0), (3, 0)), "no gaps"),
    ("Concat", [X, X], None, origins((0, 0), (1, 1)), "no overlaps"),
    ("Resize", [IMAGE], None, {"align_corners": True, "half_pixel": True}, "can't both"),
    ("BroadcastTo", [X], None, {"values": [1, 3]}, "can't be broadcast"),
    ("Convolution2d", [IMAGE], None, STEPS, "needs 2 inputs"),
    ("BatchNormalization", [IMAGE], None, {}, "constant that it needs is missing"),
    ("Cast", [X], None, None, "type isn't set"),
]
REFUSED = [
    ("Reshape", [X], info(5), {"values": [5]}, "has 6 elements"),
    ("Reshape", [X], info(6, dtype=np.int32), {"values": [6]}, "must have the type"),
    ("Merge", [X, BYTES], None, None, "must have the type"),
    ("Addition", [X, BYTES], None, None, "must have the type"),
    ("Activation", [[1, 2]], None, {}, "must be float or quantised"),
    ("Activation", [Tensor(np.int8([1]), 0)], None, {}, "with a scale of 0"),
    ("Activation", [X], None, {"function": 77}, "choice 77"),
    ("StridedSlice", [X], None, WHOLE | {"strides": [1, 0]}, "stride can't be 0"),
    ("StridedSlice", [X], None, WHOLE | {"end": [2]}, "must have 2 entries"),
    ("StridedSlice", [BYTES], quantized(X, 0.2).info, WHOLE, "same quantisation"),
    ("SpaceToBatchNd", [IMAGE], None, {"block": [3, 2], "margins": [0] * 4}, "doesn't divide"),
    ("SpaceToBatchNd", [X], None, {"block": [1, 1], "margins": [0] * 4}, "4 dimensions"),
    ("Slice", [X], None, {"begin": [1, 0], "size": [2, 3]}, "reads up to 3"),
    ("Permute", [X], None, {"values": [1, 1]}, "each axis once"),
    ("Convolution2d", [IMAGE, IMAGE], None, {}, "at least 1"),
    ("FullyConnected", [X, BYTES], None, {}, "its weights must have the type"),
    ("Normalization", [IMAGE], None, {"method": "LocalContrast"}, "LocalBrightness"),
    ("Gather", [X, X], None, {}, "its indices must be int32"),
]


def faulty(kind, inputs, output, settings):
    return one_layer(kind, inputs, [output], **({} if settings is None else {"settings": settings}))


@parametrize(("kind", "inputs", "output", "settings", "words"), INVALID)
def test_an_invalid_layer_fails_the_import(
    dunnock, tmp_path, kind, inputs, output, settings, words
):
    message = dunnock(
        "inspect", faulty(kind, inputs, output, settings).save(tmp_path), status=1
    ).stderr
    assert f'{kind} layer "it": ' in message
    assert words in message


@parametrize(("kind", "inputs", "output", "settings", "words"), REFUSED)
def test_a_refused_layer_can_be_inspected(inspect, refusal, kind, inputs, output, settings, words):
    network = faulty(kind, inputs, output, settings)
    [node] = inspect(network)["nodes"]
    assert (node["name"], node["op"]) == ("it", f"{kind} layer")
    assert words in node["reason"]
    assert words in refusal(network)


def test_a_stand_in_is_a_custom_operator(inspect, refusal):
    network = one_layer("StandIn", [X], [info(7)], settings={"inputs": 1, "outputs": 1})
    assert inspect(network)["outputs"][0]["shape"] == [7]
    assert "custom" in refusal(network)


def test_a_branch_needs_a_merge(refusal):
    assert "needs a Merge" in refusal(one_layer("Switch", [X, [True]], [None, None]))


@parametrize(
    ("damage", "words"),
    [
        (lambda file, it: it["inputs"][0].pop("source"), "input 0 isn't connected"),
        (lambda file, it: it["inputs"][0]["source"].update(layer=9), "doesn't exist"),
        (lambda file, it: it["inputs"][0]["source"].update(slot=1), "doesn't exist"),
        (lambda file, it: it["inputs"][0]["source"].update(layer=2), "depends on itself"),
        (lambda file, it: it["inputs"][0].update(index=1), "once each"),
        (lambda file, it: it.update(index=0), "two layers have the index 0"),
        (lambda file, it: it["outputs"][0]["info"].update(type=50), "no data type"),
        (lambda file, it: it["outputs"][0]["info"].update(dimensions=[1] * 99), "too long"),
        (lambda file, it: file["layers"].append({}), "layer 4 is empty"),
        (lambda file, it: file["inputs"].pop(), "isn't in the file's list"),
        (lambda file, it: file["outputs"].append(5), "id 5"),
        (lambda file, it: file["layers"][1]["kind"]["binding"].update(id=100), "binding id, 100"),
        (lambda file, it: file["versions"].update(weights_are_inputs=2), "feature versions"),
    ],
)
def test_damaged_wiring(refusal, damage, words):
    network = difference()
    damage(network.file, network.base((2, 0)))
    assert words in refusal(network)


def test_a_constant_must_fill_its_shape(refusal):
    network = one_layer("Abs", [constant(X)], [None])
    network.file["layers"][0]["kind"]["data"]["elements"]["values"].pop()
    assert "20 bytes of data don't make" in refusal(network)


def test_a_truncated_file_is_refused(dunnock, tmp_path):
    path = difference().save(tmp_path)
    path.write_bytes(path.read_bytes()[:200])
    assert "the .armnn file is damaged" in dunnock("inspect", path, status=1).stderr


def test_no_changed_byte_does_harm(programs, tmp_path):
    inputs = [IMAGE, constant(noise(1, 1, 1, 2))]
    contents = (
        one_layer("Convolution2d", inputs, [info(1, 4, 4, 1)], settings=STEPS)
        .save(tmp_path)
        .read_bytes()
    )
    paths = []
    for place, old in enumerate(contents):
        for new in (old + 1, 255):
            paths.append(tmp_path / f"{place}_{new}")
            paths[-1].write_bytes(contents[:place] + bytes([new % 256]) + contents[place + 1 :])
    subprocess.run([programs / "fuzz_model", *paths], check=True, capture_output=True)
