"""`dunnock run`: arrays in, arrays and text out."""

import io
import json
import os
import subprocess

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from cli_models import DEMO, difference, identity, model, node, port, save
from onnx import TensorProto, helper

TYPES = ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"]


@pytest.mark.parametrize("dtype", TYPES)
def test_each_type_comes_back_unchanged(run_model, dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    (result,) = run_model(identity([2, 3], dtype), [array])
    np.testing.assert_array_equal(result, array, strict=True)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3), (1, 2) * 4])
def test_scalars_empty_tensors_and_rank_eight(run_model, shape):
    array = np.full(shape, 2.5, np.float32)
    (result,) = run_model(identity([None] * len(shape)), [array])
    np.testing.assert_array_equal(result, array, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_json_has_just_the_digits_that_tell_values_apart(dunnock, tmp_path, dtype):
    values = [0.1, -3, 1e-30, 1234567.5, 1e30, np.nan, np.inf]
    np.save(tmp_path / 'a "b".npy', np.array(values, dtype))
    path = save(tmp_path / "m.onnx", identity([7], dtype))
    line = json.loads(dunnock("run", path, "-i", tmp_path / 'a "b".npy', "--json").stdout)
    assert line["input"].endswith('a "b".npy')
    assert line["outputs"][0]["values"] == [*values[:5], None, None]
    assert line["outputs"][0]["nans"] == 1


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8"])
def test_npy_in_any_version_order_and_byte_order(dunnock, tmp_path, version, order, dtype):
    array = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, array.astype(dtype, order=order), version)
    path = save(tmp_path / "m.onnx", identity([2, 3, 4]))
    dunnock("run", path, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), array, strict=True)


@pytest.mark.parametrize("batch", [1, "n"])
def test_a_missing_batch_dimension_is_added(run_model, batch):
    (result,) = run_model(identity([batch, 3]), [np.float32([1, 2, 3])])
    assert result.tolist() == [[1, 2, 3]]


def test_bfloat16_is_read_and_written_as_float32(run_model):
    x, y = (helper.make_tensor_value_info(name, TensorProto.BFLOAT16, [2]) for name in "xy")
    (result,) = run_model(model([node("Identity", "x", "y")], [x], [y]), [np.float32([1.5, 257])])
    np.testing.assert_array_equal(result, np.float32([1.5, 256]), strict=True)


def test_inputs_bind_by_order_or_by_name(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", difference("a", "a=b"))
    large = save(tmp_path / "size=large.npy", np.float32([10, 20]))
    small = save(tmp_path / "small.npy", np.float32([1, 2]))
    for first, second in [(large, small), (f"a=b={small}", f"a={large}"), (small, f"a={large}")]:
        assert dunnock("run", "-i", first, "-i", second, path).stdout == "y float32[2]: 9 18\n"


def test_outputs_keep_their_order_whatever_their_names(dunnock, tmp_path):
    names = ["z/y:0", "z/y:0", '<b>"é"</b>', "a", "a.npy", "line\nbreak", "nul\0", "BAD"]
    nodes = [helper.make_node("Add", ["x", f"c{i}"], [n]) for i, n in enumerate(names) if i]
    constants = {f"c{i}": np.float32(i) for i in range(1, len(names))}
    data = model(nodes, [port("x", [])], [port(name, []) for name in names], **constants)
    path = save(tmp_path / "m.onnx", data.replace(b"BAD", b"B\xffD"))
    zero = save(tmp_path / "x.npy", np.zeros((), np.float32))
    result = dunnock("run", path, "-i", zero, "-o", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as outputs:
        assert [(name, outputs[name]) for name in outputs.files] == [
            ("z/y:0", 1),
            ("z/y:0_2", 1),
            ('<b>"é"</b>', 2),
            ("a", 3),
            ("a.npy_2", 4),
            ("line\\x0abreak", 5),
            ("nul\\x00", 6),
            ("B\ufffdD", 7),
        ]
    assert len(result.stdout.splitlines()) == len(names)


def test_a_large_output_is_summarised(dunnock, tmp_path):
    array = np.float32([[*range(-1, 10), np.nan]] * 2)
    path = save(tmp_path / "m.onnx", identity([2, 12]))
    result = dunnock("run", path, "-i", save(tmp_path / "x.npy", array))
    assert result.stdout == "y float32[2, 12]: min -1, max 9, mean 4, and 2 NaN\n"


def test_top_ranks_each_row_with_nan_last(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", identity([2, 3]))
    scores = save(tmp_path / "x.npy", np.float32([[np.nan, 1, 2], [5, 5, -1]]))
    lines = dunnock("run", path, "-i", scores, "--top", 2).stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "class 2 2.0000 row 0",
        "class 1 1.0000 row 0",
        "class 0 5.0000 row 1",
        "class 1 5.0000 row 1",
    ]


def test_floats_are_quantised_and_outputs_dequantised(run_model, shared):
    path = shared / "models/ad01_int8.tflite"
    oracle = Interpreter(str(path))
    scale, zero = oracle.get_input_details()[0]["quantization"]
    stored = np.random.default_rng(0).integers(-128, 128, (1, 640), np.int8)
    (expected,) = run_model(path, [stored])
    (result,) = run_model(path, [scale * (stored - np.float64(zero) + 0.3)])
    np.testing.assert_array_equal(result, expected, strict=True)
    scale, zero = oracle.get_output_details()[0]["quantization"]
    (real,) = run_model(path, [stored], "--dequantize")
    np.testing.assert_array_equal(real, scale * (expected.astype(np.float32) - zero), strict=True)


def test_an_output_replaces_the_target_of_a_link_and_keeps_its_mode(dunnock, tmp_path):
    target = save(tmp_path / "target.npz", b"old")
    target.chmod(0o600)
    (tmp_path / "link.npz").symlink_to(target)
    dunnock("run", DEMO / "digits.onnx", "-i", DEMO / "seven.png", "-o", tmp_path / "link.npz")
    assert np.load(target)["probabilities"].argmax() == 7
    assert target.stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(tmp_path)) == ["link.npz", "target.npz"]


def test_an_input_may_be_a_pipe(programs, tmp_path):
    data = io.BytesIO()
    np.save(data, np.float32([3]))
    path = save(tmp_path / "m.onnx", identity([1]))
    command = [programs / "dunnock", "run", path, "-i", "/dev/stdin"]
    assert subprocess.check_output(command, input=data.getvalue()) == b"y float32[1]: 3\n"


@pytest.mark.parametrize("backends", ["cpu", "ref", "CpuAcc,CpuRef"])
def test_the_demo_reads_a_seven(dunnock, backends):
    files = ["-i", DEMO / "seven.png", "--labels", DEMO / "labels.txt"]
    name, score = dunnock("run", DEMO / "digits.onnx", *files, "-b", backends).stdout.split()[:2]
    assert name == "seven"
    assert float(score) > 0.9


def test_the_parrot_is_a_macaw_on_the_vector_kernels(dunnock, shared):
    result = dunnock(
        *("run", shared / "models/mobilenet_v2_224_int8.tflite", "-b", "cpu"),
        *("-i", shared / "samples/parrot.jpg"),
        *("--labels", shared / "samples/imagenet_labels_1001.txt"),
    )
    name, score = result.stdout.split()[:2]
    assert name == "macaw"
    assert float(score) == pytest.approx(0.92, abs=0.06)
