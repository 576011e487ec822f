"""The formats of photo that are read, and that a media file leads to nothing but itself."""

import os
import subprocess

import numpy as np
import pytest
from cli_media import ffmpeg, pixels_of, scene
from cli_models import DEMO, identity, save
from PIL import Image, ImageOps

NOISE = np.random.default_rng(0).integers(0, 256, (23, 37, 4), np.uint8)


def viewed(path):
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]


def run(*command):
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *[("a.webp", mode, {"lossless": True}) for mode in ("RGB", "RGBA")],
        *[("a.tiff", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1", "CMYK")],
        *[("a.tiff", "RGB", {"compression": c}) for c in ("tiff_lzw", "tiff_deflate", "packbits")],
        ("a.tiff", "RGB", {"dpi": (300, 300), "software": "scanner"}),
        *[("a.png", mode, {}) for mode in ("RGBA", "LA")],
        *[("a.ppm", mode, {}) for mode in ("RGB", "L", "1")],
        ("a.png", "P", {"transparency": 40}),
        ("a.gif", "P", {}),
        ("a.gif", "P", {"transparency": 40}),
    ],
)
def test_lossless_formats(dunnock, tmp_path, name, mode, options):
    has_alpha = (name, mode) != ("a.tiff", "P")  # TIFF's palettes hold none.
    Image.fromarray(NOISE if has_alpha else NOISE[..., :3]).convert(mode).save(
        tmp_path / name, **options
    )
    path = (tmp_path / name).rename(tmp_path / "nameless")
    np.testing.assert_allclose(pixels_of(dunnock, path), viewed(path), atol=mode != "RGB")


@pytest.mark.parametrize("size", [(64, 48), (37, 23)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[("a.jpg", {"subsampling": kind}) for kind in (0, 1, 2)],
        ("a.jpg", {"progressive": True}),
        ("a.webp", {}),
    ],
)
def test_chroma_is_placed_as_in_a_viewer(dunnock, tmp_path, name, options, size):
    """Noise shows a shift of a fraction of a pixel."""
    noise = np.random.default_rng(1).integers(60, 196, (size[1], size[0], 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / name, quality=95, **options)
    error = np.abs(pixels_of(dunnock, tmp_path / name) - viewed(tmp_path / name))
    assert error.mean() < 0.8 and error.max() <= 4


@pytest.mark.parametrize("code", range(2, 9))
@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tiff", "a.avif"])
def test_every_format_is_turned_upright(dunnock, tmp_path, name, code):
    image = Image.fromarray(scene())
    image.getexif()[0x0112] = code
    image.save(tmp_path / name, exif=image.getexif().tobytes(), quality=95)
    expected = np.asarray(ImageOps.exif_transpose(image))
    assert np.abs(pixels_of(dunnock, tmp_path / name) - expected).mean() < 3


@pytest.mark.parametrize("name", ["a.webp", "a.avif"])
def test_lossy_formats_with_alpha(dunnock, tmp_path, name):
    Image.fromarray(np.dstack([scene(), scene()[::-1, :, 2]])).save(tmp_path / name, quality=95)
    assert np.abs(pixels_of(dunnock, tmp_path / name) - viewed(tmp_path / name)).mean() < 1.5


@pytest.mark.parametrize(
    "command",
    [
        "heif-enc -q 90 --thumb 64 -o OUT IN",
        "avifenc -s 10 --min 0 --max 8 --grid 2x2 IN OUT",
        "avifenc -s 10 --min 0 --max 8 --depth 10 IN OUT",
        "avifenc -s 10 --min 0 --max 8 --range limited --cicp 1/13/1 IN OUT",
    ],
)
def test_heif_gives_the_whole_main_picture(dunnock, tmp_path, command):
    paths = {"IN": tmp_path / "a.png", "OUT": tmp_path / "a.out"}
    Image.fromarray(scene(160, 128)).save(paths["IN"])
    run(*(paths.get(word, word) for word in command.split()))
    assert np.abs(pixels_of(dunnock, paths["OUT"]) - scene(160, 128)).mean() < 2
    cut = save(tmp_path / "cut", paths["OUT"].read_bytes()[:600])
    assert "truncated" in pixels_of(dunnock, cut, status=1)


def test_a_tiff_in_ycbcr_has_the_full_range(dunnock, tmp_path):
    Image.fromarray(scene()).convert("YCbCr").save(tmp_path / "a.tiff")
    np.testing.assert_allclose(pixels_of(dunnock, tmp_path / "a.tiff"), scene(), atol=4)


def test_a_webcams_jpeg_has_no_huffman_tables(dunnock, tmp_path):
    Image.fromarray(scene()).save(tmp_path / "a.jpg")
    data = (tmp_path / "a.jpg").read_bytes()
    bare = data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xda") :]
    found = pixels_of(dunnock, save(tmp_path / "b.jpg", bare))
    np.testing.assert_allclose(found, viewed(tmp_path / "a.jpg"), atol=4)


def test_what_a_phone_appends_to_a_jpeg_is_left(dunnock, tmp_path):
    first, second = Image.fromarray(scene()), Image.fromarray(scene(16, 12))
    first.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[second, second])
    expected = viewed(tmp_path / "a.jpg")
    clip = save(tmp_path / "b.jpg", (tmp_path / "a.jpg").read_bytes() + NOISE.tobytes())
    for path in tmp_path / "a.jpg", clip:
        np.testing.assert_allclose(pixels_of(dunnock, path), expected, atol=4)


@pytest.mark.parametrize(
    ("name", "stored"),
    [("a.png", "rgb48le"), ("a.png", "gray16le"), ("a.tiff", "rgb48le"), ("a.pgm", "gray16le")],
)
def test_sixteen_bits_reach_a_float_input(dunnock, tmp_path, name, stored):
    shape = (5, 7, 3 if stored == "rgb48le" else 1)
    levels = np.random.default_rng(0).integers(0, 65536, shape).astype("<u2")
    source = ["-f", "rawvideo", "-pix_fmt", stored, "-s", "7x5", "-i", "-"]
    ffmpeg(*source, tmp_path / name, data=levels.tobytes())
    expected = np.broadcast_to(levels / 257, (5, 7, 3))
    np.testing.assert_array_equal(pixels_of(dunnock, tmp_path / name), np.rint(expected))
    found = pixels_of(dunnock, tmp_path / name, "--scale", 1, dtype=np.float32)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(("meaning", "expected"), [(0, [10, 20, 30]), (1, [165, 175, 185])])
def test_a_tiffs_fourth_channel_may_be_spare_or_premultiplied(dunnock, tmp_path, meaning, expected):
    Image.new("RGBA", (1, 1), (10, 20, 30, 100)).save(tmp_path / "a.tiff")
    entry = b"\x52\1\3\0\1\0\0\0"
    data = (tmp_path / "a.tiff").read_bytes().replace(entry + b"\2", entry + bytes([meaning]))
    assert pixels_of(dunnock, save(tmp_path / "b.tiff", data)).tolist() == [[expected]]


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate"])
def test_a_tiff_with_a_damaged_strip(dunnock, tmp_path, compression):
    Image.fromarray(NOISE).save(tmp_path / "a.tiff", compression=compression)
    data = (tmp_path / "a.tiff").read_bytes()
    path = save(tmp_path / "b.tiff", data[:500] + b"\xff" * 100 + data[600:])
    assert "damaged" in pixels_of(dunnock, path, status=1)


def test_a_photo_through_a_pipe(programs):
    command = [programs / "dunnock", "run", DEMO / "digits.onnx", "-i", "/dev/stdin", "--scale=255"]
    photo = (DEMO / "seven.png").read_bytes()
    result = subprocess.run(command, input=photo, capture_output=True, check=True)
    assert b"class 7" in result.stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("name", "options"),
    [(f"a.{kind}", {}) for kind in ("jpg", "png", "bmp", "webp", "tiff", "gif", "ppm", "avif")]
    + [("a.jpg", {"progressive": True})],
)
@pytest.mark.parametrize("share", [0.6, 0.95])
def test_a_truncated_photo(dunnock, tmp_path, name, options, share):
    Image.fromarray(NOISE[..., :3]).resize((111, 69)).save(tmp_path / name, **options)
    data = (tmp_path / name).read_bytes()
    cut = save(tmp_path / name, data[: int(share * len(data))])
    assert "truncated" in pixels_of(dunnock, cut, status=1)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("a.webp", {"save_all": True, "append_images": [Image.new("RGB", (64, 48))]}, "animated"),
        ("a.tiff", {"tiffinfo": {254: 1}}, "thumbnail"),
        ("a.tiff", {"compression": "jpeg"}, "holds a JPEG"),
        ("a.tiff", {"compression": "zstd"}, "can't read this kind of TIFF"),
        ("a.tiff", {"tiffinfo": {339: (2, 2, 2)}}, "signed"),
    ],
)
def test_what_would_be_misread_is_refused(dunnock, tmp_path, name, options, words):
    Image.fromarray(scene()).save(tmp_path / name, **options)
    assert words in pixels_of(dunnock, tmp_path / name, status=1)


@pytest.mark.parametrize("tail", [b"", b"#\0\xff\n"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ffconcat", "ffconcat version 1.0\nfile other.png\n"),
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.png\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_no_other_file(programs, tmp_path, name, text, tail):
    """To open the pipe would be to wait for ever."""
    os.mkfifo(tmp_path / "other.png")
    save(tmp_path / name, text.encode() + tail)
    command = [programs / "dunnock", "run", DEMO / "digits.onnx", "-i", name]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
    assert (result.returncode, result.stdout) == (1, b"")


@pytest.mark.parametrize("heading", ["P2", "BM", "GIF89a", "ID3", "RIFF", "fLaC"])
def test_a_table_is_never_taken_for_media(dunnock, tmp_path, heading):
    table = save(tmp_path / "x.csv", f"{heading}\n1\n1\n255\n7\n".encode())
    result = dunnock("run", save(tmp_path / "m.onnx", identity([4])), "-i", table)
    assert result.stdout.endswith(": 1 1 255 7\n")


def test_a_plain_text_picture_goes_by_its_name(dunnock, tmp_path):
    path = save(tmp_path / "a.pgm", b"P2\n2 1\n255\n7 9\n")
    assert pixels_of(dunnock, path).tolist() == [[[7] * 3, [9] * 3]]


def test_the_codecs_are_loaded_only_for_media(dunnock, tmp_path):
    def loads_codecs(*arguments):
        return "codecs-" in dunnock(*arguments, env={"LD_DEBUG": "files"}).stderr

    digits = DEMO / "digits.onnx"
    assert loads_codecs("run", digits, "-i", DEMO / "seven.png", "--scale", 255)
    assert not loads_codecs("run", digits, "-i", save(tmp_path / "x.npy", np.zeros((1, 8, 8))))
    assert not loads_codecs("run", digits, "-i", save(tmp_path / "x.txt", b"0\n" * 64))
    assert not loads_codecs("bench", digits, "--seconds", 0.01)
    assert not loads_codecs("inspect", digits)
    assert "codecs" not in dunnock("backends").stdout
