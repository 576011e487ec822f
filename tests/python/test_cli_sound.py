"""`dunnock run` on recordings."""

import json
import struct

import numpy as np
import pytest
from cli_models import identity, model, node, port, save
from cli_tflite_models import dequantizer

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

    def call(data, shape, *flags, dtype="f4", status=0):
        files = [
            save(tmp_path / "m.onnx", identity(shape, dtype)),
            "-i",
            save(tmp_path / "x", data),
        ]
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
        (wav(SAMPLES), [6], ["--rate", 16000], "8000 Hz, but the model takes 16000 Hz"),
        (wav(SAMPLES), [6], ["--window", 3], "always takes 6"),
        (wav(SAMPLES), [1, 49, 10], [], "a recording needs"),
        (wav(np.zeros(100))[:-50], [6], [], "truncated"),
        (wav(SAMPLES).replace(b"fmt ", b"fmu "), [6], [], "damaged"),
        (b"ID3\3\0\0\0", [6], [], "found MP3"),
    ],
)
def test_a_recording_that_cannot_be_used(hear, data, shape, flags, words):
    assert words in hear(data, shape, *flags, status=1)


def test_an_input_that_holds_features_is_told_from_a_waveform(dunnock, tmp_path):
    def run(scale, zero_point, *flags, status=0):
        path = save(tmp_path / "m", dequantizer(6, scale, zero_point))
        return dunnock("run", path, "-i", save(tmp_path / "x", wav(SAMPLES)), *flags, status=status)

    assert "holds 0 to 2.55 in steps of 0.01" in run(0.01, -128, status=1).stderr
    assert "spectrogram" in run(0.4, 0, status=1).stderr
    heard = run(1 / 128, 0)
    assert heard.stdout.endswith(": 0 0.5 -1 0.25 -0.5 0.75\n")
    assert "a guess" in heard.stderr
    assert "a guess" not in run(1 / 128, 0, "--rate", 8000).stderr


def test_state_lasts_between_windows_but_not_between_files(dunnock, tmp_path):
    nodes = [node("ReduceSum", "x", "s"), node("Add", "s sum", "new"), node("Mul", "new gain", "y")]
    inputs = [port("sum", ["n"]), port("x", [2]), port("gain", [])]
    path = save(tmp_path / "m.onnx", model(nodes, inputs, [port("y", [1]), port("new", [1])]))
    (tmp_path / "in").mkdir()
    for name in "ab":
        save(tmp_path / "in" / name, wav(SAMPLES, rate=4))
    command = ["run", path, "--tie", "new=sum", "-i", "gain=12", "-i"]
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
    other = save(tmp_path / "x.wav", wav(SAMPLES, rate=44100))
    assert "takes 16000 Hz" in dunnock("run", path, "-i", other, status=1).stderr
