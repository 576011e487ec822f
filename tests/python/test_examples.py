"""Builds the C++ examples outside the checkout, against an install, and runs them."""

import re
import wave

import numpy as np
import onnxruntime
import pytest
from cli_models import DEMO, model, node, port
from installed import ROOT, call, installed  # noqa: F401

# ruff: noqa: F811

CHUNK = 512


@pytest.fixture
def classify(installed):
    return installed.build("examples/classify") / "classify"


@pytest.fixture
def stream_audio(installed):
    return installed.build("examples/stream_audio") / "stream_audio"


def test_every_example_is_listed():
    linked = re.findall(r"\]\(([\w.-]+)", (ROOT / "examples/README.md").read_text())
    assert {p.name for p in (ROOT / "examples").iterdir() if p.is_dir()} <= set(linked)


def test_classify_a_digit(classify):
    labels = DEMO / "labels.txt"
    lines = call(classify, DEMO / "digits.onnx", DEMO / "seven.png", labels).stdout.splitlines()
    assert len(lines) == 3 and lines[0].endswith(labels.read_text().splitlines()[7])
    assert "absent" in call(classify, "absent", DEMO / "seven.png", labels, status=1).stderr


@pytest.mark.parametrize(
    ("name", "normalization"),
    [("mobilenet_v2_224_uint8", []), ("mobilenet_v1_025_224_fp32", [127.5, 127.5])],
)
def test_classify_a_photo(classify, shared, name, normalization):
    files = shared / "samples/parrot.jpg", shared / "samples/imagenet_labels_1001.txt"
    best = call(classify, shared / f"models/{name}.tflite", *files, *normalization).stdout
    assert best.splitlines()[0].endswith("macaw")


def test_stream_audio_carries_the_state(stream_audio, tmp_path):
    """A model with Silero's ports, whose answer is the sum of the chunks' last samples so far."""
    nodes = [
        node("Gather", "input last", "sample", axis=1),
        node("Add", "state sample", "stateN"),
        node("ReduceMax", "stateN", "most", keepdims=0),
        node("Reshape", "most ones", "output"),
    ]
    inputs = [port("input", [1, "n"]), port("state", [2, 1, 128]), port("sr", [], np.int64)]
    outputs = [port("output", [1, 1]), port("stateN", [2, 1, 128])]
    (tmp_path / "sum.onnx").write_bytes(model(nodes, inputs, outputs, last=[-1], ones=[1, 1]))
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.repeat(np.int16([6554] * 4 + [-6554] * 4), CHUNK).tobytes())
    printed = call(stream_audio, tmp_path / "sum.onnx", tmp_path / "sound.wav").stdout
    assert printed == "0.064 s: speech\n0.192 s: silence\n"


def test_stream_audio_hears_what_onnx_runtime_does(stream_audio, shared):
    files = shared / "models/silero_vad_fp32.onnx", shared / "samples/speech.wav"
    with wave.open(str(files[1])) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16) / np.float32(32768)
    padded = np.pad(samples, (64, 0))
    oracle = onnxruntime.InferenceSession(files[0])
    state, speaking, expected = np.zeros((2, 1, 128), np.float32), False, []
    for start in range(0, len(samples) - CHUNK + 1, CHUNK):
        feeds = {"input": padded[None, start : start + CHUNK + 64], "sr": np.array(16000)}
        chance, state = oracle.run(None, {**feeds, "state": state})
        if chance < 0.35 if speaking else chance > 0.5:
            speaking = not speaking
            expected.append(f"{start / 16000:.3f} s: {'speech' if speaking else 'silence'}")
    assert expected and call(stream_audio, *files).stdout.splitlines() == expected


def test_build_graph(installed, tmp_path, run_model):
    program = installed.build("examples/build_graph") / "build_graph"
    printed = call(program, tmp_path / "xor.dnk").stdout
    assert printed == "0 xor 0 = 0\n0 xor 1 = 1\n1 xor 0 = 1\n1 xor 1 = 0\n"
    assert run_model(tmp_path / "xor.dnk", [np.float32([[1, 0], [1, 1]])])[0].tolist() == [[1], [0]]
