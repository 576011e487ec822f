"""Photos in and results out, from Python, and the same from the command."""

import json

import dunnock as dk
import numpy as np
import onnx
import pytest
from cli_models import DEMO, identity, model, node, port, save
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

LEVELS = np.random.default_rng(0).integers(0, 256, (6, 10, 4), np.uint8)
RGB = LEVELS[..., :3]
IMAGENET = (RGB / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def described(data, **properties):
    proto = onnx.load_from_string(data)
    onnx.helper.set_model_props(proto, properties)
    return proto.SerializeToString()


@pytest.fixture
def both(dunnock, tmp_path):
    """A model's output for a photo, which must be the same from Python and from the command."""

    def call(data, image=None, pixels=None, **saving):
        photo, path = tmp_path / "photo.png", save(tmp_path / "model", data)
        (image or Image.fromarray(RGB)).save(photo, **saving)
        flags = [f"--pixels={pixels}"] if pixels else []
        dunnock("run", path, "-i", photo, "-o", tmp_path / "y.npy", *flags)
        loaded = dk.load(path)
        (output,) = loaded.run(
            dk.frame_input(Image.open(photo), loaded.inputs[0], pixels=pixels)[0]
        ).values()
        assert_array_equal(output, np.load(tmp_path / "y.npy"))
        return output

    return call


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "I;16"])
def test_a_photo_is_seen_alike(both, mode):
    deep = Image.fromarray(LEVELS.view(np.uint16)[..., 0].copy())
    image = deep if mode == "I;16" else Image.fromarray(LEVELS).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = 6
    output = both(identity([1, 3, "height", "width"]), image, "-1..1", exif=exif)
    assert output.shape == (1, 3, 10, 6)


def test_a_palette_with_alpha_lies_on_white(tmp_path):
    image = Image.frombytes("P", (3, 1), bytes([0, 1, 2]))
    image.putpalette([10, 20, 30, 255, 10, 20, 30, 0, 0, 0, 0, 51], "RGBA")
    loaded = dk.load(save(tmp_path / "model", identity([1, 1, 3, 3])))
    levels, _ = dk.frame_input(image, loaded.inputs[0], pixels="0..255", channels_first=False)
    assert levels.tolist() == [[[[10, 20, 30], [255, 255, 255], [204, 204, 204]]]]


def test_scaling_is_never_guessed(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", identity([1, 3, 8, 8]))
    flags = [path, "-i", DEMO / "seven.png"]
    for command in "run", "compare":
        assert "--pixels 0..1|-1..1|0..255|imagenet" in dunnock(command, *flags, status=1).stderr
    for command in "bench", "profile":
        dunnock(command, *flags, "--seconds", 0)
    with pytest.raises(dk.InvalidInputError, match="pixels="):
        dk.frame_input(RGB, dk.load(path).inputs[0])


@pytest.mark.parametrize(
    ("dtype", "options", "words"),
    [
        ("f4", {"deviation": 1 / 255}, "The scale divides"),
        ("f4", {"mean": 127.5, "deviation": 0.0078}, "The scale divides"),
        ("f4", {"mean": 0.485, "deviation": 255}, "neither"),
        ("f4", {"mean": 0.5, "deviation": 0.5, "pixels": "0..255"}, "meant for pixels of 0..1"),
        ("f4", {"deviation": 255, "pixels": "0..1"}, "meant for pixels of 0..255"),
        ("f4", {"mean": 1, "pixels": "imagenet"}, "one or the other"),
        ("u1", {"pixels": "0..1"}, "plain integers"),
    ],
)
def test_scalings_that_make_no_sense_are_refused(dtype, options, words):
    with pytest.raises(dk.InvalidArgumentError, match=words):
        dk.frame_input(RGB, dk.load(identity([6, 10, 3], dtype)).inputs[0], **options)


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ({"Image.NominalPixelRange": "Normalized_0_1"}, RGB / 255),
        ({"image.nominalpixelrange": "NORMALIZED_1_1"}, RGB / 127.5 - 1),
        ({"Image.NominalPixelRange": "NominalRange_16_235"}, 16 + RGB / 255 * 219),
        (
            {"Image.NominalPixelRange": "NominalRange_0_255", "Image.BitmapPixelFormat": "Bgr8"},
            RGB[..., ::-1],
        ),
        ({"author": "Ultralytics"}, RGB / 255),
        ({"mean": "[0.485, 0.456, 0.406]", "std": "[0.229, 0.224, 0.225]"}, IMAGENET),
        ({"image_mean": "127.5", "image_std": "127.5"}, RGB / 127.5 - 1),
    ],
)
def test_onnx_metadata_says_how(both, properties, expected):
    data = described(identity([6, 10, 3]), **properties)
    for file in data, dk.Network.load(data).to_bytes():
        assert_allclose(both(file), expected, atol=1e-4)
    assert_allclose(both(data, pixels="0..1").sum(-1), RGB.sum(-1) / 255, atol=1e-5)


def test_onnx_metadata_gives_a_sample_rate():
    assert dk.load(described(identity([1, 8]), sample_rate="8000")).inputs[0].sample_rate == 8000


def test_a_range_that_is_imagenets_gets_its_statistics():
    builder = dk.Builder()
    steps = dk.Quantization(0.018658448, -14)
    builder.output("y", builder.input("x", "int8", [6, 10, 3], steps))
    (wanted,) = builder.build().inputs
    assert_allclose(dk.dequantize(dk.frame_input(RGB, wanted)[0], wanted), IMAGENET, atol=0.02)


@pytest.mark.parametrize(("channels", "last"), [(3, False), (1, False), (3, True), (1, True)])
def test_an_open_shape_gets_the_channels_that_the_model_reads(both, channels, last):
    nodes = [
        node("Transpose", "x", "a", perm=[0, 3, 1, 2] if last else [0, 1, 2, 3]),
        node("Mul", "two a", "b"),
        node("Conv", "b w", "y"),
    ]
    weights = np.eye(channels, dtype="f4")[..., None, None]
    data = model(nodes, [port("x", [None] * 4)], [port("y", None)], w=weights, two=np.float32(2))
    expected = RGB if channels == 3 else np.rint(RGB @ [0.299, 0.587, 0.114])[..., None]
    for file in data, dk.Network.load(data).to_bytes():
        assert_array_equal(both(file, pixels="0..255")[0], 2.0 * expected.transpose(2, 0, 1))


def test_an_open_shape_that_shows_nothing_is_asked_about():
    (wanted,) = dk.load(identity([None] * 4, "u1")).inputs
    with pytest.raises(dk.InvalidInputError, match="--shape"):
        dk.frame_input(RGB, wanted)
    assert dk.frame_input(RGB, wanted, channels_first=True)[0].shape == (1, 3, 6, 10)


def test_the_demo_needs_no_options():
    digits = dk.load(DEMO / "digits.onnx")
    outputs = digits.run(dk.frame_input(Image.open(DEMO / "seven.png"), digits.inputs[0])[0])
    best = dk.classify(digits, outputs, top=2)
    assert (len(best), best[0].index, best[0].label) == (2, 7, "seven") and best[0].score > 0.99
    assert dk.classify(digits, outputs["probabilities"], labels=list("abcdefghij"))[0].label == "h"
    assert dk.classify(digits, outputs, labels=DEMO / "labels.txt", top=2) == best
    with pytest.raises(dk.InvalidInputError, match="11 labels, but the model scores 10"):
        dk.classify(digits, outputs, labels=list("abcdefghijk"))
    with pytest.raises(dk.InvalidInputError, match="expected the model's outputs"):
        dk.classify(digits, {})
    with pytest.raises(dk.MissingFileError):
        dk.read_labels(DEMO / "absent")


def test_one_of_several_outputs_is_chosen_by_name_or_labels():
    builder = dk.Builder()
    builder.output("age", [[0.0, 1.0, 0.0]])
    builder.output("kind", [[1.0, 0.0], [0.0, 2.0]])
    two = dk.Model(builder.build())
    with pytest.raises(dk.InvalidInputError, match="among several"):
        dk.classify(two, two.run())
    assert dk.classify(two, two.run(), output="age")[0].index == 1
    rows = dk.classify(two, two.run(), labels=["cat", "dog"], top=1)
    assert rows == (dk.Class(0, "cat", 1, 0), dk.Class(1, "dog", 2, 1))


def test_a_mask_is_of_the_frames_size():
    builder = dk.Builder()
    builder.input("x", "uint8", [1, 8, 8, 3])
    builder.output("y", np.tile(np.float32(np.arange(8) >= 6), (1, 8, 1)))
    segmenter = dk.Model(builder.build())
    image, mapping = dk.frame_input(np.zeros((4, 16), np.uint8), segmenter.inputs[0])
    found = dk.segment(segmenter, segmenter.run(image), mapping, labels=["sky", "sea"])
    assert_array_equal(found.mask, np.tile(np.arange(16) >= 12, (4, 1)))
    assert [(each.label, each.score) for each in found.classes] == [("sky", 0.75), ("sea", 0.25)]
    with pytest.raises(dk.InvalidInputError, match="head must be named"):
        dk.detect(segmenter, segmenter.run(image), mapping)


@pytest.mark.parametrize(
    ("name", "photo", "pixels", "best"),
    [
        ("resnet8_fp32.tflite", "chelsea_cat.png", "0..255", 3),
        ("vww_fp32.tflite", "cats_and_dogs.jpg", "0..1", 0),
        ("shufflenet_v2_int8qop.onnx", "parrot.jpg", "imagenet", 88),
    ],
)
def test_public_classifiers_are_right_once_told(dunnock, shared, name, photo, pixels, best):
    path, photo = shared / "models" / name, shared / "samples" / photo
    assert "--pixels" in dunnock("run", path, "-i", photo, status=1).stderr
    said = json.loads(dunnock("run", path, "-i", photo, "--pixels", pixels, "--json").stdout)
    loaded = dk.load(path)
    image, _ = dk.frame_input(Image.open(photo), loaded.inputs[0], pixels=pixels)
    assert (
        dk.classify(loaded, loaded.run(image))[0].index
        == best
        == said["outputs"][0]["classes"][0]["class"]
    )


def test_masks_of_arrays_are_not_dropped():
    same = dk.load(identity([2]))
    masked = np.ma.array(np.float32([1, 2]), mask=[False, True])
    for call in same.run, same.session().run, lambda rows: dk.quantize([rows], same.inputs[0]):
        with pytest.raises(dk.InvalidInputError, match="masked elements"):
            call(masked)
    assert same.run(np.ma.array(masked.data))["y"].tolist() == [1, 2]


def test_quantize_hides_nothing():
    info = dk.TensorInfo("int8", None, dk.Quantization(1 / 128))
    assert dk.quantize([-1, 1], info).tolist() == [-128, 127]
    for value in 3, -np.inf:
        with pytest.raises(dk.InvalidInputError, match="1 of 2 values are outside"):
            dk.quantize([0, value], info)
    assert dk.quantize([3, -np.inf], info, clip=True).tolist() == [127, -128]
    with pytest.raises(dk.InvalidInputError, match="NaN"):
        dk.quantize([np.nan], info, clip=True)


@pytest.mark.parametrize(
    ("option", "flags"),
    [
        ("device", ["--device", "0"]),
        ("tune", ["--tune"]),
        ("fp16", ["--fp16"]),
        ("map_file", ["--map"]),
    ],
)
def test_an_option_that_cannot_act_is_spoken_of(dunnock, caplog, option, flags):
    path = DEMO / "digits.onnx"
    for command in ["run", path, "-i", DEMO / "seven.png"], ["compare", path], ["inspect", path]:
        assert dunnock(*command, "-b", "ref", *flags).stderr.count(f"{flags[0]} has no effect") == 1
    dk.load(path, backends="ref")
    assert not caplog.text
    dk.load(path, backends="ref", **{option: "0" if option == "device" else True})
    assert caplog.text.count(f"the option {option} ") == 1


def test_rgb_needs_a_photo(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", identity([1]))
    assert "--rgb has no effect" in dunnock("run", path, "-i", "x=1", "--rgb").stderr
