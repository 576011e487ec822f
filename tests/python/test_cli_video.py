"""`dunnock run` on videos."""

import json
import os
import signal
import subprocess

import numpy as np
import pytest
from cli_media import ffmpeg, pixels_of, scene, write_video
from cli_models import identity, model, node, port, save
from PIL import Image

FRAMES = np.stack([scene(phase=index) for index in range(6)])
H264 = ("-c:v", "libx264", "-crf", 8, "-pix_fmt", "yuv420p")


def frames_of(path):
    data = ffmpeg("-i", path, "-vsync", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    return np.frombuffer(data, np.uint8).reshape(-1, *FRAMES.shape[1:]).astype(float)


def test_a_raw_video_whose_levels_are_all_letters_is_no_table(dunnock, tmp_path):
    path = tmp_path / "a.y4m"
    path.write_bytes(b"YUV4MPEG2 W4 H2 F30:1 Cmono XCOLORRANGE=FULL\n" + 2 * b"FRAME\ndddddddd")
    np.testing.assert_array_equal(pixels_of(dunnock, path), np.full((2, 2, 4, 3), ord("d")))


@pytest.fixture
def segmenter(tmp_path):
    """The start of a command whose model finds class 1 where blue is over half."""
    nodes = [node("Slice", "x start end axis", "y")]
    ports = [port("x", [1, 48, 64, 3])], [port("y", [1, 48, 64, 1])]
    path = save(tmp_path / "m.onnx", model(nodes, *ports, start=[2], end=[3], axis=[3]))
    return "run", path, "--scale", "255"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", H264),
        ("a.ts", H264),
        ("a.mp4", (*H264, "-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709")),
        ("a.mp4", (*H264, "-vf", "scale=out_range=pc", "-color_range", "pc")),
        ("a.mkv", (*H264, "-pix_fmt", "yuv420p10le")),
        ("a.mov", ("-c:v", "libx265", "-x265-params", "log-level=none:crf=8", *H264[-2:])),
        ("a.webm", ("-c:v", "libvpx-vp9", "-crf", 4, *H264[-2:])),
        ("a.avi", ("-c:v", "mjpeg", "-q", 1)),
        ("a.avi", ("-c:v", "mpeg4", "-q", 1)),
        ("a.y4m", ("-pix_fmt", "yuv444p")),
        ("a.apng", ()),
    ],
)
def test_each_frame_is_as_a_player_shows_it(dunnock, tmp_path, name, options):
    found = pixels_of(dunnock, write_video(tmp_path / name, FRAMES, *options))
    assert found.shape == FRAMES.shape
    assert np.abs(found - FRAMES).mean() < 2.5


def test_a_webcams_stream_of_jpegs(dunnock, tmp_path):
    found = pixels_of(dunnock, write_video(tmp_path / "a.mjpeg", FRAMES, "-q", 1))
    assert found.shape == FRAMES.shape
    assert np.abs(found - FRAMES).mean() < 2.5


def test_white_is_white_at_ten_bits(dunnock, tmp_path):
    frames = np.full_like(FRAMES, 255)
    frames[3:] = 0
    path = write_video(tmp_path / "a.mkv", frames, *H264, "-pix_fmt", "yuv420p10le", "-qp", 0)
    np.testing.assert_array_equal(pixels_of(dunnock, path), frames)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phones_video_is_turned_upright(dunnock, tmp_path, turns):
    data = write_video(tmp_path / "a.mp4", FRAMES, *H264).read_bytes()
    cos, sin = [(0, 1), (-1, 0), (0, -1)][turns - 1]
    at = data.index(b"tkhd") + 44
    matrix = (np.array([cos, sin, 0, -sin, cos]) << 16).astype(">i4").tobytes()
    path = save(tmp_path / "b.mp4", data[:at] + matrix + data[at + len(matrix) :])
    assert np.abs(pixels_of(dunnock, path) - np.rot90(FRAMES, -turns, (1, 2))).mean() < 2.5


def test_wide_pixels_are_made_square(dunnock, tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES, *H264, "-vf", "scale=32:48,setsar=2")
    assert np.abs(pixels_of(dunnock, path) - FRAMES).mean() < 4


def test_state_carries_through_an_animated_gif(dunnock, tmp_path):
    first, *rest = [Image.new("L", (4, 4), level) for level in (10, 20, 40)]
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[100, 250, 50])
    nodes = [node("ReduceMax", "x", "s", keepdims=0), node("Add", "s sum", "new")]
    data = model(nodes, [port("x", [1, 4, 4, 3]), port("sum", [1])], [port("new", [1])])
    command = ["run", save(tmp_path / "m.onnx", data), "--tie", "new=sum", "--scale", 1]
    command += ["-i", tmp_path / "a.gif"]
    assert dunnock(*command).stdout.splitlines() == [
        "   0.000 s  new float32[1]: 10",
        "   0.100 s  new float32[1]: 30",
        "   0.350 s  new float32[1]: 70",
    ]
    lines = map(json.loads, dunnock(*command, "--json").stdout.splitlines())
    found = [(line["frame"], line["time"], line["outputs"][0]["values"]) for line in lines]
    assert found == [(0, 0, [10]), (1, 0.1, [30]), (2, 0.35, [70])]


@pytest.mark.parametrize("name", ["b.mp4", "b.MOV", "b.mkv", "b.gif"])
def test_drawing_gives_a_video(dunnock, tmp_path, segmenter, name):
    source = write_video(tmp_path / "a.apng", FRAMES, rate=25)
    dunnock(*segmenter, "-i", source, "--draw", tmp_path / name)
    Image.fromarray(FRAMES[4]).save(tmp_path / "frame.png")
    dunnock(*segmenter, "-i", tmp_path / "frame.png", "--draw", tmp_path / "drawn.png")
    expected = np.asarray(Image.open(tmp_path / "drawn.png"))
    drawn = frames_of(tmp_path / name)
    assert len(drawn) == len(FRAMES)
    assert np.abs(drawn[4] - expected).mean() < np.abs(drawn[4] - FRAMES[4]).mean() * 0.7
    lines = dunnock(*segmenter, "-i", tmp_path / name, "--json").stdout.splitlines()
    assert [json.loads(line)["time"] for line in lines] == [0, 0.04, 0.08, 0.12, 0.16, 0.2]


def test_flags_that_do_not_suit_a_video(dunnock, tmp_path, segmenter):
    command = *segmenter, "-i", write_video(tmp_path / "a.mp4", FRAMES, *H264)
    assert ".mp4" in dunnock(*command, "--draw", tmp_path / "b.png", status=2).stderr
    assert "one photo" in dunnock(*command, "--mask", tmp_path / "b.png", status=2).stderr


def test_a_folder_with_a_video(dunnock, tmp_path, segmenter):
    (tmp_path / "in").mkdir()
    write_video(tmp_path / "in/a.mkv", FRAMES[:2], *H264)
    Image.fromarray(FRAMES[0]).save(tmp_path / "in/b.png")
    result = dunnock(*segmenter, "-i", tmp_path / "in", "--draw", tmp_path / "out")
    assert [json.loads(line).get("frame") for line in result.stdout.splitlines()] == [0, 1, None]
    assert sorted(os.listdir(tmp_path / "out")) == ["a.mkv.mp4", "b.png.png"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", H264),
        ("a.mp4", (*H264, "-movflags", "faststart")),
        ("a.mkv", H264),
        ("a.avi", ("-c:v", "mjpeg")),
        ("a.gif", ()),
        ("a.apng", ()),
    ],
)
def test_a_truncated_video_saves_nothing(dunnock, tmp_path, segmenter, name, options):
    frames = np.random.default_rng(0).integers(0, 256, FRAMES.shape, np.uint8)
    data = write_video(tmp_path / name, frames, *options).read_bytes()
    cut = save(tmp_path / name, data[: len(data) * 7 // 10])
    flags = "-o", tmp_path / "b.npz", "--draw", tmp_path / "b.mp4"
    assert "truncated" in dunnock(*segmenter, "-i", cut, *flags, status=1).stderr
    assert sorted(os.listdir(tmp_path)) == [name, "m.onnx"]


def test_hdr_is_refused(dunnock, tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES, *H264, "-color_trc", "smpte2084")
    assert "HDR" in pixels_of(dunnock, path, status=1)


def test_the_sound_track_serves_a_model_of_sound(dunnock, tmp_path):
    silent = write_video(tmp_path / "a.mkv", FRAMES, *H264)
    track = "-f", "lavfi", "-i", "aevalsrc=0.25:s=8000:d=0.5", "-c:v", "copy", "-c:a", "flac"
    ffmpeg("-i", silent, *track, tmp_path / "b.mkv")
    command = "run", save(tmp_path / "m.onnx", identity([1, "time"])), "--rate", 8000, "-i"
    assert "[1, 4000]: min 0.25, max 0.25" in dunnock(*command, tmp_path / "b.mkv").stdout
    assert "no sound" in dunnock(*command, silent, status=1).stderr
    assert pixels_of(dunnock, tmp_path / "b.mkv").shape == FRAMES.shape


def long_video(path, count):
    ffmpeg("-f", "lavfi", "-i", "testsrc=s=160x120", "-frames:v", count, "-c:v", "mpeg4", path)
    return path


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(programs, tmp_path, segmenter, number):
    """It has more to print than a pipe holds, so it can't end by itself."""
    (tmp_path / "out").mkdir()
    flags = "-i", long_video(tmp_path / "a.avi", 100), "--draw", tmp_path / "out/b.mp4", "--json"
    with subprocess.Popen(
        [programs / "dunnock", *segmenter, *flags],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        assert [path.suffix for path in (tmp_path / "out").iterdir()] == [".part"]
        process.send_signal(number)
        assert process.wait() == -number
    assert os.listdir(tmp_path / "out") == []


def test_memory_does_not_grow_with_length(programs, tmp_path):
    def peak(count):
        """The last frames' results don't fit the pipe, so the process is there to be measured."""
        command = [programs / "dunnock", "run", path, "-i", long_video(tmp_path / "a.avi", count)]
        env = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"}
        with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, env=env) as process:
            for _ in range(count - 20):
                process.stdout.readline()
            with open(f"/proc/{process.pid}/status") as status:
                kibibytes = next(int(line.split()[1]) for line in status if "VmHWM" in line)
            process.stdout.read()
        return kibibytes

    path = save(tmp_path / "m.onnx", identity([1, 32, 32, 3], np.uint8))
    assert peak(400) < peak(40) + 4096
