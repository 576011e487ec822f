"""Photos, as people and their tools save them."""

import numpy as np
import pytest
from cli_models import identity, save
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
ANY_SIZE = [1, "height", "width", 3]


@pytest.fixture
def prepare(dunnock, tmp_path):
    """The tensor that the command makes of an image, and what it says of that."""

    def call(image, shape=ANY_SIZE, dtype=np.uint8, flags=(), name="photo.png", **options):
        image.save(tmp_path / name, **options)
        path = save(tmp_path / "m.onnx", identity(shape, dtype))
        result = dunnock("run", path, "-i", tmp_path / name, "-o", tmp_path / "y.npy", *flags)
        return np.load(tmp_path / "y.npy"), result.stderr

    return call


@pytest.mark.parametrize(
    ("mode", "name"),
    [(mode, "photo.png") for mode in ("RGB", "RGBA", "L", "LA", "P", "1")]
    + [(mode, "photo.bmp") for mode in ("RGB", "RGBA", "L", "P", "1")],
)
def test_lossless_forms_give_their_own_pixels(prepare, mode, name):
    image = Image.fromarray(PIXELS).convert(mode)
    np.testing.assert_array_equal(prepare(image, name=name)[0][0], image.convert("RGB"))


def test_sixteen_bits_keep_their_depth(prepare):
    deep = np.random.default_rng(1).integers(0, 65536, (6, 10), np.uint16)
    image, shape = Image.fromarray(deep), [6, 10, 1]
    real, _ = prepare(image, shape, "f4", ["--pixels", "0..1"])
    np.testing.assert_allclose(real[..., 0], deep / 65535, atol=1e-6)
    np.testing.assert_array_equal(prepare(image, shape, "u2")[0][..., 0], deep)
    np.testing.assert_array_equal(prepare(image, shape)[0][..., 0], np.rint(deep / 257))


def test_transparent_parts_are_white(prepare):
    image = Image.fromarray(np.uint8([[[9, 9, 9, 0], [0, 100, 255, 51], [1, 2, 3, 255]]]))
    assert prepare(image)[0].tolist() == [[[[255, 255, 255], [204, 224, 255], [1, 2, 3]]]]


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {}), ("RGB", {"progressive": True}), ("L", {}), ("CMYK", {})]
    + [("RGB", {"orientation": code}) for code in range(1, 9)],
)
def test_jpeg_forms_look_as_in_a_viewer(prepare, tmp_path, mode, options):
    exif = Image.Exif()
    if "orientation" in options:
        exif[0x0112] = options["orientation"]
    image = Image.fromarray(PIXELS).convert(mode)
    result, _ = prepare(image, name="PHOTO.JPG", exif=exif, subsampling=0, **options)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "PHOTO.JPG")).convert("RGB")
    np.testing.assert_allclose(result[0].astype(int), expected, atol=3)


def test_a_png_is_turned_upright_too(prepare):
    exif = Image.Exif()
    exif[0x0112] = 6
    result, _ = prepare(Image.fromarray(PIXELS), exif=exif)
    np.testing.assert_array_equal(result[0], np.rot90(PIXELS, -1))


@pytest.mark.parametrize("size", [(5, 3), (7, 4), (23, 17), (1, 1)])
def test_resizing_is_bilinear(prepare, size):
    # An even border, since libraries differ on what lies beyond the edge.
    image = ImageOps.expand(Image.fromarray(PIXELS), 8, (128, 128, 128))
    result, said = prepare(image, [1, size[1], size[0], 3])
    expected = image.resize(size, Image.Resampling.BILINEAR)
    np.testing.assert_allclose(result[0].astype(int), expected, atol=3)
    assert f"26x22 resized to {size[0]}x{size[1]}" in said


IMAGENET = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
UNIT_STATISTICS = ["--mean", "0.485,0.456,0.406", "--scale", "0.229,0.224,0.225"]
BARRED = np.pad(PIXELS, [(2, 2), (0, 0), (0, 0)], constant_values=114)
GREY = np.rint(PIXELS @ [0.299, 0.587, 0.114])


@pytest.mark.parametrize(
    ("dtype", "flags", "expected", "words"),
    [
        ("f4", ["--pixels", "-1..1"], PIXELS[None] / 127.5 - 1, "last, (pixel - 127.5) / 127.5"),
        ("f4", ["--pixels", "imagenet"], IMAGENET.transpose(2, 0, 1)[None], "RGB, channels first"),
        ("f4", ["--pixels=imagenet", "--bgr"], IMAGENET[..., ::-1], "BGR"),
        (
            "f4",
            ["--pixels", "0..1"],
            GREY[None, None] / 255,
            "grey, channels first, (pixel - 0) / 255",
        ),
        ("f4", ["--pixels", "0..255", "--rgb"], GREY[..., None], "--rgb has no effect"),
        ("f4", UNIT_STATISTICS, IMAGENET, "123.675"),
        ("f4", ["--pixels", "0..1", *UNIT_STATISTICS], IMAGENET, "123.675"),
        ("f4", ["--pixels", "0..1", "--scale", "0.5"], PIXELS / 127.5, "127.5"),
        ("i1", [], PIXELS[None] - 128.0, "(pixel - 128) / 1"),
        ("i4", [], PIXELS, "(pixel - 0) / 1"),
        ("u1", [], np.stack([PIXELS, PIXELS]), "kept at 10x6"),
        ("u1", ["--bgr"], PIXELS[..., ::-1], "BGR"),
        ("u1", ["--fit", "crop"], PIXELS[:, 2:8], "cropped to 6x6"),
        ("u1", ["--fit", "letterbox"], BARRED, "letterboxed to 10x10"),
        ("f4", ["--scale", "255"], PIXELS[None] / 255, "as given"),
        ("f4", ["--mean", "1,2,3", "--scale", "2"], (PIXELS - [1, 2, 3]) / 2, "1,2,3) / 2"),
    ],
)
def test_layout_and_normalisation(prepare, dtype, flags, expected, words):
    result, said = prepare(Image.fromarray(PIXELS), expected.shape, dtype, flags)
    np.testing.assert_allclose(result, expected, atol=1e-5)
    assert words in said


def test_a_models_metadata_gives_its_normalisation_and_labels(dunnock, shared):
    path = shared / "models/mobilenet_v1_025_224_fp32.tflite"
    result = dunnock("run", path, "-i", shared / "samples/burger.jpg")
    assert "from the model's metadata" in result.stderr
    assert result.stdout.startswith("cheeseburger")
