"""`dunnock run` on recordings."""

import json
import struct

import numpy as np
import pytest
from cli_media import ffmpeg, scene
from cli_models import identity, model, node, port, save
from cli_tflite_models import dequantizer
from PIL import Image

SAMPLES = np.float32([0, 0.5, -1, 0.25, -0.5, 0.75])


def wav(samples, dtype="<i2", rate=8000, width=None):
    """Samples are [time] or [time, channels]. `width` keeps only each one's top bytes."""
    kind = np.dtype(dtype)
    full = 1 if kind.kind == "f" else 2.0 ** (8 * kind.itemsize - 1)
    stored = ((samples + (kind.kind == "u")) * full).astype(kind)
    width = width or kind.itemsize
    data = stored.reshape(-1, 1).view(np.uint8)[:, -width:].tobytes()
    channels = samples[0].size
    fields = (3 if kind.kind == "f" else 1, channels, rate, rate * channels * width)
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, *fields, channels * width, 8 * width)
    body += b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


@pytest.fixture
def hear(dunnock, tmp_path):
    """The tensor that the command makes of a file, or its message if `status` is 1."""

    def call(data, shape, *flags, dtype="f4", rate=8000, status=0):
        files = [
            save(tmp_path / "m.onnx", identity(shape, dtype)),
            "-i",
            save(tmp_path / "x", data),
        ]
        flags += ("--rate", rate) if rate else ()
        result = dunnock("run", *files, "-o", tmp_path / "y.npy", *flags, status=status)
        return result.stderr if status else np.load(tmp_path / "y.npy").tolist()

    return call


@pytest.mark.parametrize(
    ("dtype", "width"), [("u1", 1), ("i2", 2), ("i4", 3), ("i4", 4), ("f4", 4), ("f8", 8)]
)
def test_each_sample_format_spans_one(hear, dtype, width):
    assert hear(wav(SAMPLES, dtype, width=width), ["n", "t"]) == [SAMPLES.tolist()]


def test_channels_are_mixed_or_kept(hear):
    stereo = SAMPLES.reshape(3, 2)
    assert hear(wav(stereo), [3]) == stereo.mean(1).tolist()
    assert hear(wav(stereo), [1, "t", 2]) == [stereo.tolist()]
    assert hear(wav(stereo), [1, 2, "t"]) == [stereo.T.tolist()]
    assert hear(wav(SAMPLES), [2, 6]) == [SAMPLES.tolist()] * 2
    assert hear(wav(SAMPLES), [6], dtype="i2") == (SAMPLES * 32768).tolist()


def test_windows_cover_the_recording(hear):
    assert hear(wav(SAMPLES), [4]) == [[0, 0.5, -1, 0.25], [-0.5, 0.75, 0, 0]]
    windows = hear(wav(SAMPLES), ["t"], "--window", 4, "--hop", 2)
    assert windows == [SAMPLES[:4].tolist(), SAMPLES[2:].tolist()]
    streamed = b"RIFF\xff\xff\xff\xff" + wav(SAMPLES)[8:40] + b"\xff" * 4 + wav(SAMPLES)[44:]
    assert hear(streamed, ["t"]) == SAMPLES.tolist()


@pytest.mark.parametrize(
    ("data", "shape", "flags", "words"),
    [
        (wav(SAMPLES), [6], ["--window", 3], "always takes 6"),
        (wav(SAMPLES), [1, 49, 10], [], "a recording needs"),
        (wav(np.zeros(100))[:-50], [6], [], "truncated"),
        (wav(SAMPLES).replace(b"fmt ", b"fmu "), [6], [], "damaged"),
        (wav(SAMPLES), [1, 80, "t"], [], "80 values for each step"),
        (wav(SAMPLES), ["n", "t", 80], [], "80 values for each step"),
    ],
)
def test_a_recording_that_cannot_be_used(hear, data, shape, flags, words):
    assert words in hear(data, shape, *flags, status=1)


def tones(rate, *frequencies):
    return sum(0.4 * np.sin(2 * np.pi * f * np.arange(rate) / rate) for f in frequencies)


ENCODINGS = {
    "a.mp3": (),
    "a.ogg": ("-c:a", "libvorbis"),
    "a.opus": (),
    "a.m4a": ("-movflags", "faststart"),
    "a.aiff": (),
    "a.flac": (),
    "a.caf": ("-c:a", "alac"),
    "a.au": (),
    "a.w64": (),
    "a.wav": ("-rf64", "always"),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_each_format_is_read_whole_or_not_at_all(hear, tmp_path, name):
    samples = np.tile(tones(48000, 440), 3)
    source = "-i", save(tmp_path / "in.wav", wav(samples, rate=48000))
    ffmpeg(*source, "-metadata", "title=A", *ENCODINGS[name], tmp_path / name)
    data = (tmp_path / name).read_bytes()
    heard = np.array(hear(data, ["t"]))
    # AAC's last block is padded.
    assert 24000 <= len(heard) <= 24000 + (171 if name == "a.m4a" else 0)
    assert np.abs(heard[:24000] - samples[::6])[200:-200].mean() < 0.02
    assert "truncated" in hear(data[: len(data) * 9 // 10], ["t"], status=1)


def test_tags_and_a_cover_are_passed_over(hear, tmp_path):
    Image.fromarray(scene()).save(tmp_path / "cover.png")
    samples = np.tile(SAMPLES, 100)
    sources = "-i", save(tmp_path / "in.wav", wav(samples)), "-i", tmp_path / "cover.png"
    ffmpeg(*sources, "-c:v", "copy", "-disposition:v", "attached_pic", tmp_path / "a.flac")
    tagged = b"ID3\3\0\0\0\0\0\x20" + bytes(32) + (tmp_path / "a.flac").read_bytes()
    assert hear(tagged + b"TAG" + bytes(125), ["n", "t", 1]) == [samples[:, None].tolist()]


@pytest.mark.parametrize("recorded", [8000, 22050, 44100, 48000])
def test_resampling_keeps_what_fits_and_folds_nothing_back(hear, recorded):
    kept = (440, 3500) if recorded < 16000 else (440, 7000)
    lost = () if recorded < 16000 else (8400,)
    heard = hear(wav(tones(recorded, *kept, *lost), "f4", recorded), ["t"], rate=16000)
    assert len(heard) == 16000
    np.testing.assert_allclose(heard[200:-200], tones(16000, *kept)[200:-200], atol=2e-4)


def test_the_rate_is_never_guessed(hear, dunnock, tmp_path):
    assert "--rate 16000" in hear(wav(SAMPLES), [6], rate=None, status=1)
    for command in "bench", "profile":
        dunnock(command, tmp_path / "m.onnx", "-i", tmp_path / "x", "--seconds", 0.01)


@pytest.mark.parametrize(("window", "status"), [((3, 3), 1), ((3, 1), 0)])
def test_a_flattened_spectrogram_is_told_by_its_convolution(dunnock, tmp_path, window, status):
    nodes = [node("Reshape", "x shape", "image"), node("Conv", "image w", "y")]
    constants = {"shape": [1, 1, 49, 40], "w": np.ones((2, 1, *window), np.float32)}
    data = model(nodes, [port("x", [1, 1960])], [port("y", None)], **constants)
    files = save(tmp_path / "m.onnx", data), "-i", save(tmp_path / "x", wav(SAMPLES))
    said = dunnock("run", *files, "--rate", 8000, status=status).stderr
    assert ("takes features" in said) == bool(status)


def test_an_input_that_holds_features_is_told_from_a_waveform(dunnock, tmp_path):
    def run(scale, zero_point, *flags, status=0):
        path = save(tmp_path / "m", dequantizer(6, scale, zero_point))
        return dunnock("run", path, "-i", save(tmp_path / "x", wav(SAMPLES)), *flags, status=status)

    assert "holds 0 to 2.55 in steps of 0.01" in run(0.01, -128, status=1).stderr
    assert "spectrogram" in run(0.4, 0, status=1).stderr
    heard = run(1 / 128, 0, "--rate", 8000)
    assert heard.stdout.endswith(": 0 0.5 -1 0.25 -0.5 0.75\n")


def test_state_lasts_between_windows_but_not_between_files(dunnock, tmp_path):
    nodes = [node("ReduceSum", "x", "s"), node("Add", "s sum", "new"), node("Mul", "new gain", "y")]
    inputs = [port("sum", ["n"]), port("x", [2]), port("gain", [])]
    path = save(tmp_path / "m.onnx", model(nodes, inputs, [port("y", [1]), port("new", [1])]))
    (tmp_path / "in").mkdir()
    for name in "ab":
        save(tmp_path / "in" / name, wav(SAMPLES, rate=4))
    command = ["run", path, "--tie", "new=sum", "--rate", 4, "-i", "gain=12", "-i"]
    assert dunnock(*command, tmp_path / "in/a").stdout.splitlines() == [
        "0.000  to  0.500 s  6",
        "0.500  to  1.000 s  -3",
        "1.000  to  1.500 s  0",
        "",
        "mean of 3 windows:",
        "y float32[1]: 1",
    ]
    lines = dunnock(*command, tmp_path / "in", "-i", "sum=1").stdout.splitlines()
    values = [[w["outputs"][0]["values"] for w in json.loads(line)["windows"]] for line in lines]
    assert values == [[[18], [9], [12]]] * 2


def test_speech_is_heard_with_no_flags(dunnock, shared, tmp_path):
    path = shared / "models/yamnet_int8.tflite"
    heard = dunnock("run", path, "-i", shared / "samples/speech.wav").stdout
    assert "mean of 5 windows:\nSpeech" in heard
    ffmpeg("-i", shared / "samples/speech.wav", "-ar", 44100, tmp_path / "x.mp3")
    assert "mean of 5 windows:\nSpeech" in dunnock("run", path, "-i", tmp_path / "x.mp3").stdout


def test_speech_is_found_at_any_rate(dunnock, shared, tmp_path):
    def speech(path):
        flags = [
            "-i",
            "sr=16000",
            "--rate",
            "16000",
            "--tie",
            "stateN=state",
            "--window",
            "576",
            "--hop",
            "512",
            "--json",
        ]
        result = dunnock("run", shared / "models/silero_vad_fp32.onnx", "-i", path, *flags)
        return [w["outputs"][0]["values"][0] > 0.5 for w in json.loads(result.stdout)["windows"]]

    ffmpeg("-i", shared / "samples/speech.wav", "-ar", 48000, tmp_path / "x.wav")
    found = speech(tmp_path / "x.wav")
    assert found == speech(shared / "samples/speech.wav") and sum(found) > 90


@pytest.mark.parametrize("name", ["fp32", "int8qdq", "int8qop"])
def test_a_keyword_spotter_of_features_scores_no_waveform(dunnock, shared, name):
    files = shared / f"models/micro_kws_m_{name}.onnx", "-i", shared / "samples/speech.wav"
    for flags in (), ("--rate", 16000):
        assert "takes features" in dunnock("run", *files, *flags, status=1).stderr
