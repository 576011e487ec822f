"""Detections and segmentations, in the photo's own coordinates."""

import json

import numpy as np
import pytest
import tflite_models as tfl
from cli_models import identity, model, node, port, save
from flatbuffers import flexbuffers
from PIL import Image

CELLS = 8 * 8 + 4 * 4 + 2 * 2  # Of a 64x64 input.


@pytest.fixture
def look(dunnock, tmp_path):
    """The JSON for a black 256x128 photo, or the message if `status` is 1."""
    Image.new("RGB", (256, 128)).save(tmp_path / "photo.png")

    def call(data, *flags, labels="cat\ndog\n", status=0):
        if labels:
            flags += ("--labels", save(tmp_path / "labels.txt", labels.encode()))
        path = save(tmp_path / "model", data)
        result = dunnock("run", path, "-i", tmp_path / "photo.png", "--json", *flags, status=status)
        return result.stderr if status else json.loads(result.stdout)

    return call


def giving(array, dtype=np.uint8):
    ports = [port("x", [1, 3, 64, 64], dtype)], [port("y", array.shape, array.dtype)]
    return model([node("Identity", "c", "y")], *ports, c=array)


def found(result):
    return [
        (d["label"], round(d["score"], 3), np.round(d["box"]).tolist())
        for d in result["detections"]
    ]


def head(kind, anchors=4):
    """A dog, a worse box on it, a cat in the same place, and a faint cat."""
    table = np.zeros((1, anchors, 7), np.float32)
    table[0, :4] = [
        [24, 32, 16, 8, 1, 0.1, 0.9],
        [25, 32, 16, 8, 1, 0.1, 0.8],
        [24, 32, 16, 8, 0.5, 1, 0],
        [50, 32, 8, 8, 0.5, 0.6, 0],
    ]
    if kind == "yolov5":
        return table
    return np.concatenate([table[..., :4], table[..., 4:5] * table[..., 5:]], -1).swapaxes(1, 2)


@pytest.mark.parametrize(
    ("kind", "table"),
    [
        ("yolov5", head("yolov5")),
        ("yolov5", head("yolov5") / np.float32([64] * 4 + [1] * 3)),
        ("yolov8", head("yolov8")),
        ("yolov8", head("yolov8", CELLS).swapaxes(1, 2)),
    ],
)
def test_yolo_heads(look, kind, table):
    box = [64, 48, 128, 80]  # In a letterbox.
    assert found(look(giving(table), "--head", kind)) == [("dog", 0.9, box), ("cat", 0.5, box)]
    assert len(found(look(giving(table), "--head", kind, "--threshold", 0.2, "--overlap", 1))) == 4


@pytest.mark.parametrize(
    ("fit", "box"),
    [("stretch", [96, 32, 224, 64]), ("crop", [112, 32, 176, 64]), ("letterbox", [96, 0, 224, 64])],
)
def test_a_yolox_cell_under_each_fit(look, fit, box):
    table = np.zeros((1, CELLS, 7), np.float32)
    table[0, 64 + 1 * 4 + 2] = [0.5, 0.5, np.log(2), 0, 0.8, 0, 1]
    assert found(look(giving(table), "--head", "yolox", "--fit", fit)) == [("dog", 0.8, box)]


def test_what_does_not_suit_a_head_is_refused(look, tmp_path):
    data = giving(head("yolov5"))
    assert "[1, 84, 5 + classes]" in look(data, "--head", "yolox", status=1)
    assert "detects 2 classes" in look(data, "--head", "yolov5", labels="a\nb\nc", status=1)
    assert "--head" in look(data, "--draw", tmp_path / "a.png", labels="", status=1)
    assert "--mask needs" in look(data, "--mask", tmp_path / "a.png", labels="", status=1)
    assert found(look(data, "--head", "yolov5", labels="cat\nn/a\ndog\nn/a"))[0][0] == "dog"


def test_raw_maps_and_logits_are_no_head(look):
    maps = np.zeros((1, 3, 8, 8, 7), np.float32)
    assert "[1, 3, 8, 8, 7]" in look(giving(maps), "--head", "yolov5", status=1)
    assert "scores from 0 to 1" in look(giving(head("yolov8") * 4), "--head", "yolov8", status=1)


def test_boxes_that_are_not_finite_are_dropped_with_a_warning(dunnock, tmp_path):
    table = head("yolov5")
    table[0, :3, 0] = [np.nan, np.inf, 3e38]
    Image.new("RGB", (9, 5)).save(tmp_path / "a.png")
    flags = ["-i", tmp_path / "a.png", "--head", "yolov5", "--draw", tmp_path / "b.png"]
    result = dunnock("run", save(tmp_path / "m.onnx", giving(table)), *flags)
    assert result.stdout == "no detections\n"
    assert "output 'y' has 1 NaN" in result.stderr


def test_boxes_and_labels_are_drawn(look, tmp_path):
    flags = ["--fit", "stretch", "--draw", tmp_path / "a.png"]
    look(giving(head("yolov5")), "--head", "yolov5", "--top", 1, *flags)
    drawn = np.asarray(Image.open(tmp_path / "a.png")).any(-1)
    outline = np.zeros((72, 256), bool)
    outline[:16, 64:128] = True
    outline[2:14, 66:126] = False
    np.testing.assert_array_equal(drawn[56:], outline)
    assert 0.1 < 1 - drawn[44:56, 64:100].mean() < 0.4  # Black letters on a tag above it.
    look(giving(head("yolov5")), "--head", "yolov5", "--draw", tmp_path / "a.JPG", labels="é\n猫")
    assert Image.open(tmp_path / "a.JPG").format == "JPEG"


@pytest.mark.parametrize(
    ("background", "labels"),
    [(1, "???\ncat\ndog"), (1, "unlabeled\ncat\ndog"), (1, "cat\ndog"), (0, "???\ndog")],
)
def test_ssd_outputs_are_found_in_any_order_and_type(look, background, labels):
    settings = {"num_classes": 2, "max_detections": 3, "max_classes_per_detection": 1}
    settings |= {f"{side}_scale": 1.0 for side in "xywh"} | {"nms_iou_threshold": 0.5}
    anchors = tfl.constant(np.float32([[0.5, 0.25, 0.5, 0.25], [0.5, 0.8, 0.1, 0.1]]))
    scored = tfl.constant(np.float32([[[0, 0, 0.75], [0, 0.3, 0]]])[..., 1 - background :])
    offsets = tfl.result()
    boxes, classes, scores, count = (tfl.result() for _ in range(4))
    stored = tfl.result(np.uint8, 1 / 256)
    graph = tfl.Graph(
        tfl.Node(
            "RESHAPE", [tfl.given(np.zeros((1, 2, 4, 1), "f4")), tfl.ints([1, 2, 4])], [offsets]
        ),
        tfl.Node(
            "TFLite_Detection_PostProcess",
            [offsets, scored, anchors],
            [boxes, classes, scores, count],
            flexbuffers.Dumps(settings),
        ),
        tfl.Node("QUANTIZE", [scores], [stored]),
        outputs=[stored, boxes, count, classes],
    )
    data = tfl.pack(tfl.tables(graph))
    result = look(data, "--pixels", "0..1", labels=labels)
    assert found(result) == [("dog", 0.75, [32, 32, 96, 96])]
    # The spare name might be at either end.
    said = look(data, "--pixels", "0..1", labels="cat\ndog\nbrush", status=1)
    assert "3 labels, but the model detects 2 classes" in said and "'brush'" in said


RIGHT = np.arange(8)[None, None] * np.ones((1, 8, 1)) >= 6


@pytest.mark.parametrize(
    "output",
    [
        np.stack([~RIGHT, RIGHT], 1).astype("f4"),
        np.stack([~RIGHT, RIGHT], 3).astype("f4"),
        RIGHT[..., None].astype("f4"),
        (RIGHT[None] * 8 - 4).astype("f4"),
        RIGHT.astype("i8"),
    ],
)
def test_each_form_of_a_segmentation(look, tmp_path, output):
    result = look(giving(output), "--mask", tmp_path / "mask.png", "--draw", tmp_path / "tint.png")
    assert [(s["label"], s["share"]) for s in result["segments"]] == [("cat", 0.75), ("dog", 0.25)]
    expected = np.tile(np.arange(256) >= 192, (128, 1))
    mask = Image.open(tmp_path / "mask.png")
    assert mask.mode == "P"
    np.testing.assert_array_equal(mask, expected)
    np.testing.assert_array_equal(np.asarray(Image.open(tmp_path / "tint.png")).any(-1), expected)


def test_what_does_not_suit_a_mask_is_refused(look):
    assert "one probability" in look(giving(RIGHT.astype("i8")), "--threshold", 0.9, status=1)
    assert "classes 0 to 255" in look(giving(RIGHT * np.int64(2**62)), status=1)


def test_a_mask_marks_what_a_crop_left_out(look, tmp_path):
    look(giving(RIGHT.astype("i8")), "--fit", "crop", "--mask", tmp_path / "mask.png")
    row = np.asarray(Image.open(tmp_path / "mask.png"))[0]
    assert row.tolist() == [255] * 64 + [0] * 96 + [1] * 32 + [255] * 64


@pytest.mark.parametrize(("flags", "order"), [([], "BGR"), (["--rgb"], "RGB")])
def test_a_head_sets_how_photos_are_prepared(dunnock, tmp_path, flags, order):
    path = save(tmp_path / "m.onnx", giving(np.zeros((1, CELLS, 7), "f4"), "f4"))
    Image.new("RGB", (9, 5)).save(tmp_path / "a.png")
    result = dunnock("run", path, "-i", tmp_path / "a.png", "--head", "yolox", *flags)
    assert f"letterboxed to 64x64, {order}, channels first, (pixel - 0) / 1 " in result.stderr
    assert result.stdout == "no detections\n"


def test_a_head_needs_a_photo(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", identity([1]))
    assert "photo" in dunnock("run", path, "-i", "x=1", "--head", "yolox", status=2).stderr


def test_ssd_finds_the_cats_and_a_dog_with_no_flags(dunnock, shared):
    path = shared / "models/ssd_mobilenet_v1_coco_uint8.tflite"
    lines = dunnock("run", path, "-i", shared / "samples/cats_and_dogs.jpg").stdout.splitlines()
    assert {line.split()[0] for line in lines} == {"cat", "dog"}


def test_a_spare_label_is_placed_by_the_models_own(dunnock, shared, tmp_path):
    path = shared / "models/ssd_mobilenet_v1_coco_uint8.tflite"
    names = (shared / "samples/coco_labels.txt").read_text().replace("n/a", "hat")
    for text in names + "hair brush", "fondo\n" + names:
        flags = ["--labels", save(tmp_path / "labels.txt", text.encode()), "--top", 2]
        result = dunnock("run", path, "-i", shared / "samples/cats_and_dogs.jpg", *flags)
        assert [line.split()[0] for line in result.stdout.splitlines()] == ["cat", "cat"]


def test_yolox_puts_a_box_on_each_cat(dunnock, shared):
    result = dunnock(
        *("run", shared / "models/yolox_nano_fp32.onnx", "--head", "yolox", "--json", "--top", 2),
        *("-i", shared / "samples/cats_and_dogs.jpg"),
        *("--labels", shared / "samples/coco_labels.txt"),
    )
    labels, _, boxes = zip(*found(json.loads(result.stdout)), strict=True)
    assert labels == ("cat", "cat")
    np.testing.assert_allclose(sorted(boxes), [[85, 402, 420, 600], [880, 405, 1082, 600]], atol=15)
