"""Profiles, comparisons and frames from Python, and its examples."""

import json
import re

import cli_models
import dunnock
import numpy as np
import pytest
from cli_models import DEMO, node, port
from installed import ROOT
from module_models import X, doubler, run_python
from numpy.testing import assert_array_equal
from onnx_models import floats
from PIL import Image

EXAMPLES = ROOT / "examples/python"


def test_profiles():
    model = doubler()
    session, profiler = model.session(), dunnock.Profiler(model)
    session.observe(profiler)
    session.run(X)
    for profile in model.profile(X, seconds=0), profiler.profile():
        first = profile.workloads[0]
        assert (first.name, first.backend, first.outputs[0].shape) == ("twice", "cpu", (2, 3))
        assert json.loads(profile.to_json())["workloads"][0]["kernel"] == first.kernel
        assert all(
            "twice" in text for text in (str(profile), profile.to_trace(), profile.to_html())
        )
    timing = model.benchmark(seconds=0)
    assert timing.runs >= 1
    assert 0 < timing.min_ms <= timing.median_ms <= timing.p99_ms


def test_inspects_a_network_that_cannot_run():
    nodes = [node("Mystery", "x", "y", name="odd")]
    network = dunnock.Network.load(cli_models.model(nodes, [port("x", [1])], [port("y", [1])]))
    inspection = network.inspect(backends="ref")
    assert not inspection.runnable
    assert [(each.name, each.backend) for each in inspection.nodes] == [("odd", "")]
    assert all(
        "odd" in t for t in (inspection.to_json(), inspection.to_dot(), inspection.to_html())
    )
    assert doubler().inspect().runnable


def test_lists_near_misses():
    nodes = [node("Sigmoid", "x", "gate"), node("Mul", "x gate", "y")]
    data = cli_models.model(nodes, [port("x", [2])], [port("y", [2]), port("gate", [2])])
    miss = dunnock.NearMiss(1, "Silu", "the result of its Sigmoid is also used elsewhere")
    assert dunnock.Network.load(data).inspect().near_misses == (miss,)
    assert dunnock.load(data).inspect().near_misses == (miss,)
    assert doubler().inspect().near_misses == ()


def test_compares():
    model = doubler()
    right = model.compare(X, keep_tensors=True)
    assert right.agrees
    assert right.outputs[0].total.largest == 0
    assert any(np.array_equal(tensor, 2 * X) for tensor in right.tensors.values())
    wrong = model.compare(X, expected={"y": 2 * X + 1})
    assert not wrong.agrees
    assert [(each.kind, each.name) for each in wrong.findings] == [("expected", "y")]
    assert wrong.outputs[0].expected.largest == 1
    assert json.loads(wrong.to_json())["agrees"] is False
    assert model.compare(X, expected={"first": 2 * X, "second": X}).agrees
    with pytest.raises(dunnock.InvalidInputError, match='"typo" isn.t one of'):
        model.compare(X, expected={"same": X, "typo": X})


def test_kept_tensors_that_share_a_name_are_kept_apart():
    builder = dunnock.Builder()
    x = builder.input("x", "float32", [2, 3])
    for name in "sum", "sum_1", "sum", "sum":
        x = builder.add(dunnock.op.Binary("add"), x, x, name=name)
    builder.output("y", builder.add(dunnock.op.Unary("negate"), x))
    tensors = dunnock.Model(builder.build()).compare(X, keep_tensors=True).tensors
    firsts = [(name, array[0, 0]) for name, array in tensors.items()]
    assert firsts[:4] == [("sum", 2), ("sum_1", 4), ("sum_1_1", 8), ("sum_2", 16)]


def test_frames():
    photo = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
    (wanted,) = doubler(shape=[1, 3, 4, 4]).inputs
    for crop in photo[1:5, 2:6], photo[4:0:-1, :8:2]:
        array, _ = dunnock.frame_input(crop, wanted, format="bgr", mean=1, deviation=[1, 2, 4])
        assert_array_equal(array[0].transpose(1, 2, 0), (crop[..., ::-1] - 1.0) / [1, 2, 4])
    array, mapping = dunnock.frame_input(
        photo[:2, :4, 0], wanted, fit="letterbox", padding=7, pixels="0..255"
    )
    assert array[0, 0, :, 0].tolist() == [7, *photo[:2, 0, 0], 7]
    assert (mapping.frame_x(2), mapping.frame_y(1)) == (2, 0)
    nv12 = np.full((6, 4), 128, np.uint8)
    nv12[:4] = 235
    assert (dunnock.frame_input(nv12, wanted, format="nv12", pixels="0..1")[0] == 1).all()
    with pytest.raises(dunnock.InvalidInputError, match="a row of chroma for each two"):
        dunnock.frame_input(nv12[:4], wanted, format="nv12")
    with pytest.raises(dunnock.InvalidInputError, match="mode is F"):
        dunnock.frame_input(Image.fromarray(photo).convert("F"), wanted)
    with pytest.raises(dunnock.InvalidInputError, match="rgba has 4 channels"):
        dunnock.frame_input(photo, wanted, format="rgba")
    with pytest.raises(dunnock.InvalidInputError, match="must be uint8"):
        dunnock.frame_input(X, wanted)


def test_detect_objects_maps_boxes_to_the_photo(tmp_path):
    builder = dunnock.Builder()
    builder.input("image", "uint8", [1, 8, 8, 3])
    table = np.zeros((1, 14, 2), np.float32)
    table[0, :4], table[0, 4 + 7] = [[6], [4], [4], [2]], [0.75, 0.25]
    builder.output("head", table)
    builder.build().save(tmp_path / "model.dnk")
    Image.new("RGB", (200, 100)).save(tmp_path / "photo.png")
    files = tmp_path / "model.dnk", tmp_path / "photo.png", DEMO / "labels.txt"
    flags = "--head", "yolov8", "-o", tmp_path / "boxes.png"
    result = run_python(EXAMPLES / "detect_objects.py", *files, *flags)
    assert result.stdout == "seven 0.75 (100, 25) to (200, 75)\n"
    assert Image.open(tmp_path / "boxes.png").getpixel((100, 50)) == (255, 0, 0)


def test_detect_objects_finds_a_cat(shared):
    model = shared / "models/ssd_mobilenet_v1_coco_uint8.tflite"
    files = shared / "samples/chelsea_cat.png", shared / "samples/coco_labels.txt"
    assert re.match(
        r"cat 0\.[6-9]", run_python(EXAMPLES / "detect_objects.py", model, *files).stdout
    )


# Every process of the cluster imports this as it starts.
LOOPBACK_ONLY = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        address = arguments[1]
        if isinstance(address, tuple) and address[0] != "127.0.0.1":
            print("beyond loopback:", event, address, flush=True)
            os._exit(3)

sys.addaudithook(refuse)
"""


def test_score_on_dask(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    rows = floats(50, 1, 8, 8)
    files = DEMO / "digits.onnx", cli_models.save(tmp_path / "rows.npy", rows), tmp_path / "out.npy"
    flags = "--workers", 2, "--chunk", 8
    result = run_python(EXAMPLES / "score_on_dask.py", *files, *flags, folders=[tmp_path])
    assert result.stdout == "scored 50 rows in 7 tasks\n"
    model = dunnock.load(files[0])
    right = [next(iter(model.run(row[None]).values()))[0] for row in rows]
    assert_array_equal(np.load(files[2]), right)


def test_rare_parts_are_imported_when_they_are_wanted():
    script = """
import sys, dunnock
assert not {"dunnock.op", "dunnock._explain"} & sys.modules.keys()
for name in dunnock.__all__:
    assert name == "op" or getattr(dunnock, name).__module__ == "dunnock", name
assert dunnock.op.Unary and not hasattr(dunnock, "unheard")
"""
    run_python("-c", script)
