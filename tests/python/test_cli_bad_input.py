"""Bad input gets exit status 1, wrong usage 2, and neither harms an existing output."""

import io
import os
import resource
import subprocess

import numpy as np
import onnx
import pytest
from cli_models import DEMO, difference, identity, model, node, port, save
from PIL import Image

DIGITS = DEMO / "digits.onnx"
SEVEN = DEMO / "seven.png"


def npy(array):
    data = io.BytesIO()
    np.save(data, array)
    return data.getvalue()


def photo(kind):
    data = io.BytesIO()
    Image.effect_noise((64, 64), 50).convert("RGB").save(data, kind)
    return data.getvalue()


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9000\n"
GOOD = npy(np.zeros((1, 1, 8, 8), np.float32))


@pytest.fixture
def refusal(dunnock, tmp_path):
    """The message of a run that must fail, and leave the folder of its output as it was."""
    folder = tmp_path / "results"
    folder.mkdir()
    output = save(folder / "out.npz", b"earlier results")

    def call(*arguments, status=1):
        result = dunnock("run", *arguments, "-o", output, status=status)
        assert result.stdout == ""
        assert os.listdir(folder) == ["out.npz"]
        assert output.read_bytes() == b"earlier results"
        return result.stderr

    return call


BAD_INPUTS = {
    "shape": (npy(np.zeros((1, 1, 8, 9), np.float32)), ["image", "8, 8]", "[1, 1, 8, 9]"]),
    "rank": (npy(np.zeros(64, np.float32)), ["image", "8, 8]", "[64]"]),
    "type": (npy(np.full((1, 1, 8, 8), 2**24 + 1, np.int32)), ["image", "float32", "int32"]),
    "complex": (npy(np.zeros(2, np.complex64)), ["real numbers", "c8"]),
    "text": (npy(np.array(["a"])), ["real numbers", "strings"]),
    "records": (npy(np.zeros(2, "f4,f4")), ["records"]),
    "short data": (GOOD[:-1], ["truncated", "256", "255"]),
    "short header": (GOOD[:20], ["truncated"]),
    "long data": (GOOD + b"1234", ["too long"]),
    "version": (GOOD[:6] + b"\x09" + GOOD[7:], ["version", "9"]),
    "negative size": (GOOD.replace(b"8, 8)", b"8,-8)"), ["damaged", "shape"]),
    "no shape": (GOOD.replace(b"shape", b"shame"), ["damaged", "shape"]),
    "vast size": (GOOD.replace(b"8), }" + b" " * 14, b"8" * 15 + b"), }"), ["truncated"]),
    "empty": (b"", ["empty"]),
    "other format": (photo("PCX"), ["format"]),
    "no format": (bytes(range(256)), [".npy", "another format"]),
    "pointer": (POINTER, ["Git LFS pointer", "git lfs pull"]),
    "large photo": (photo("BMP")[:18] + b"\0\x20\0\0" * 2 + photo("BMP")[26:], ["truncated"]),
    "vast photo": (photo("BMP")[:18] + b"\0\x50\0\0" * 2 + photo("BMP")[26:], ["20480x20480"]),
    "scans": (photo("JPEG")[:-2] + b"\xff\xda\0\x08\1\1\0\0\x3f\0" * 300, ["256 scans"]),
    **{kind: (photo(kind)[:900], ["truncated"]) for kind in ("PNG", "JPEG", "BMP")},
}


@pytest.mark.parametrize("case", BAD_INPUTS)
def test_a_bad_input_file(refusal, tmp_path, case):
    data, words = BAD_INPUTS[case]
    message = refusal(DIGITS, "-i", save(tmp_path / "input", data))
    assert all(word in message for word in words), message


def test_missing_files_are_named(refusal, tmp_path):
    absent = tmp_path / "absent"
    for arguments in (
        [absent, "-i", SEVEN],
        [DIGITS, "-i", absent],
        [DIGITS, "-i", SEVEN, "--labels", absent],
    ):
        message = refusal(*arguments)
        assert str(absent) in message
        assert "No such file" in message
    assert "directory" in refusal(DIGITS, "-i", SEVEN, "--labels", tmp_path)


def test_a_git_lfs_pointer_is_named(refusal, tmp_path):
    pointer = save(tmp_path / "pointer", POINTER)
    assert "pointer is a Git LFS pointer" in refusal(pointer, "-i", SEVEN)
    assert "pointer is a Git LFS pointer" in refusal(DIGITS, "-i", SEVEN, "--labels", pointer)
    # The pointer has bytes enough to pass for these weights.
    data = model([node("Add", "x w", "y")], [port("x", [2])], [port("y", [2])], w=np.ones(2, "f4"))
    external = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(onnx.load_from_string(data), tmp_path / "m.onnx", **external)
    save(tmp_path / "weights", POINTER)
    assert "weights is a Git LFS pointer" in refusal(tmp_path / "m.onnx", "-i", "x=1")


@pytest.mark.parametrize("head", [GOOD, b"1\n" * 40000, b"\0", photo("PNG")], ids=len)
def test_an_oversized_file_is_refused_unread(refusal, tmp_path, head):
    """To read a terabyte would take hours, or all the memory."""
    path = save(tmp_path / "large", head)
    os.truncate(path, 2**40)
    assert "larger than" in refusal(DIGITS, "-i", path)
    assert "neither a TFLite nor an ONNX model" in refusal(path, "-i", SEVEN)
    os.truncate(save(path, DIGITS.read_bytes()), 2**40)
    assert "too large to read" in refusal(path, "-i", SEVEN)
    path.unlink()


def test_dequantize_says_when_it_cannot_act(dunnock, tmp_path):
    def warning(data, *flags):
        path = save(tmp_path / "m", data)
        return dunnock("run", path, "-i", "x=1", "--dequantize", *flags).stderr

    output = "-o", tmp_path / "y.npy"
    assert "only what -o saves" in warning(identity([2]))
    assert "no output is quantised" in warning(identity([2]), *output)
    assert np.load(output[1]).tolist() == [1, 1]


def test_inputs_that_are_missing_extra_or_misnamed(refusal, tmp_path):
    path = save(tmp_path / "m.onnx", difference())
    x = save(tmp_path / "x.npy", np.float32([1, 2]))
    assert "'b' is missing" in refusal(path, "-i", x)
    assert "expected 2, found 3" in refusal(path, *["-i", x] * 3)
    assert "no input named 'c'" in refusal(path, "-i", x, "-i", f"c={x}")
    assert "'a' is given twice" in refusal(path, *["-i", f"a={x}"] * 2)
    assert "a picture needs" in refusal(path, "-i", SEVEN, "-i", x)
    assert "has 3 values" in refusal(DIGITS, "-i", SEVEN, "--mean", "1,2,3")


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"a\nb\n", "2 labels"), (b"\n", "no labels"), (b"a\n\xe9", "line 2 isn't text")],
)
def test_labels_that_do_not_fit(refusal, tmp_path, data, words):
    assert words in refusal(DIGITS, "-i", SEVEN, "--labels", save(tmp_path / "labels.txt", data))


@pytest.mark.parametrize("length", [0, 1, 7, 300, 9000])
def test_a_truncated_model(refusal, tmp_path, length):
    path = save(tmp_path / "cut.onnx", DIGITS.read_bytes()[:length])
    message = refusal(path, "-i", SEVEN)
    assert any(word in message for word in ("truncated", "damaged", "empty", "neither")), message


def test_a_truncated_tflite_model(refusal, shared, tmp_path):
    data = (shared / "models/resnet8_int8.tflite").read_bytes()
    for length in (8, 100, len(data) // 2, len(data) - 64):
        assert "truncated" in refusal(save(tmp_path / "cut.tflite", data[:length]), "-i", SEVEN)


def test_corrupt_models_never_end_in_a_signal(dunnock, tmp_path):
    random = np.random.default_rng(0)
    statuses = set()
    for _ in range(40):
        data = np.fromfile(DIGITS, np.uint8)
        data[random.integers(0, 700, 2)] = random.integers(0, 256, 2)
        path = save(tmp_path / "m.onnx", data.tobytes())
        statuses.add(dunnock("run", path, "-i", SEVEN, status=None).returncode)
    assert statuses - {0} == {1}


def test_every_unsupported_operator_is_listed(refusal, tmp_path):
    nodes = [node("Frobnicate", "x", "a"), node("Relu", "a", "b"), node("Twiddle", "b", "y")]
    path = save(tmp_path / "m.onnx", model(nodes, [port("x", [2])], [port("y", [2])]))
    message = refusal(path, "-i", save(tmp_path / "x.npy", np.float32([1, 2])))
    assert "Frobnicate" in message
    assert "Twiddle" in message


def test_a_failure_during_the_run(refusal, tmp_path):
    inputs = [port("i", [1], np.int64)]
    data = model([node("Gather", "t i", "y")], inputs, [port("y", [1])], t=np.float32([1, 2]))
    index = save(tmp_path / "i.npy", np.int64([77]))
    assert "77" in refusal(save(tmp_path / "m.onnx", data), "-i", index)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "expected a command"),
        (["walk"], "'walk' isn't a command"),
        (["run"], "MODEL"),
        (["run", DIGITS, "--colour"], "--colour"),
        (["run", DIGITS, DIGITS], "digits.onnx"),
        (["run", DIGITS, "-t", "-1"], "--threads"),
        (["run", DIGITS, "-t", "many"], "--threads"),
        (["run", DIGITS, "--top", "0"], "--top"),
        (["run", DIGITS, "--scale", "0"], "--scale"),
        (["run", DIGITS, "--cores", "3-1"], "--cores"),
        (["run", DIGITS, "-o", "out.txt"], ".npz"),
        (["run", DIGITS, "-i", SEVEN, "-b", "abacus"], "abacus"),
        (["run", DIGITS, "--fit", "squash"], "stretch, crop, letterbox"),
        (["run", DIGITS, "--threshold", "nan"], "--threshold"),
        (["run", DIGITS, "--limit", "size=1"], "tensor_bytes"),
        (["run", DIGITS, "--limit", "nodes"], "NAME=N"),
        (["run", DIGITS, "--tie", "image=image"], "no output named 'image'"),
        (["run", DIGITS, "-i", SEVEN, "--hop", "1"], "recordings"),
        (["run", DIGITS, "-i", SEVEN, "--draw", "a.gif"], ".png or .jpg"),
        (["run", DIGITS, "-i", SEVEN, "--draw", "a.png", "--mask", "a.png"], "different paths"),
        (["bench", DIGITS, "--seconds", "1e300"], "--seconds"),
        (["bench", DIGITS, "--mean", "1"], "photos"),
        (["bench", DIGITS, "--seconds", "nan"], "--seconds"),
        (["bench", DIGITS, "--shape", "1x2"], "NAME="),
        (["bench", DIGITS, "--shape", "image=1xx2"], "NAME="),
    ],
)
def test_wrong_usage(dunnock, arguments, words):
    result = dunnock(*arguments, status=2)
    assert words in result.stderr
    assert result.stdout == ""


def test_an_output_that_cannot_be_written(dunnock, tmp_path):
    output = tmp_path / "absent/out.npz"
    assert str(output) in dunnock("run", DIGITS, "-i", SEVEN, "-o", output, status=1).stderr


def test_a_write_that_fails_part_way_leaves_the_old_file(programs, tmp_path):
    path = save(tmp_path / "m.onnx", identity([10000]))
    x = save(tmp_path / "x.npy", np.zeros(10000, np.float32))
    output = save(tmp_path / "out.npz", b"earlier results")
    result = subprocess.run(
        [programs / "dunnock", "run", path, "-i", x, "-o", output],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert result.returncode == 1
    assert b"too large" in result.stderr
    assert output.read_bytes() == b"earlier results"
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "out.npz", "x.npy"]


def test_results_that_cannot_be_printed_are_a_failure(programs):
    reader, closed = os.pipe()
    os.close(reader)
    command = [programs / "dunnock", "inspect", DIGITS]
    for output, words in [(closed, b"Broken pipe"), (os.open("/dev/full", os.O_WRONLY), b"space")]:
        result = subprocess.run(command, stdout=output, stderr=subprocess.PIPE)
        os.close(output)
        assert result.returncode == 1
        assert words in result.stderr


@pytest.mark.parametrize(
    ("size", "words"), [(2**33, "limit tensor_bytes"), (2**31, "limit total_bytes")]
)
@pytest.mark.parametrize("command", ["bench", "run -i x=1", "run --tie y=x", "execute-network -m"])
def test_a_model_cannot_ask_for_a_vast_input(dunnock, tmp_path, command, size, words):
    path = save(tmp_path / "m.onnx", identity(["n", size], np.uint8))
    assert words in dunnock(*command.split(), path, status=1).stderr


def test_a_tensor_too_large_for_memory(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", identity(["n"]))
    message = dunnock("bench", path, "--shape", f"x={2**55}", status=1).stderr
    assert "memory" in message or "limit" in message
