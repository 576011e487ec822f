"""`dunnock run` on archives, ONNX tensors, text and folders."""

import json
import os
import pty
import subprocess
import zipfile

import numpy as np
import pytest
from cli_models import DEMO, difference, identity, model, node, port, save
from cli_tflite_models import dequantizer
from onnx import helper, numpy_helper

A, B = np.float32([10, 20]), np.float32([1, 2])


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_an_archive_binds_by_name_or_in_order(dunnock, tmp_path, write):
    path = save(tmp_path / "m.onnx", difference())
    write(tmp_path / "named.npz", spare=B, b=B, a=A.astype(">f8"))
    write(tmp_path / "ordered.npz", A, B)
    write(tmp_path / "one.npz", B)
    for sources in (["named.npz"], ["ordered.npz"], ["b=one.npz", "a=named.npz"]):
        flags = [
            f"-i{s[:2]}{tmp_path / s[2:]}" if "=" in s else f"-i{tmp_path / s}" for s in sources
        ]
        assert dunnock("run", path, *flags).stdout == "y float32[2]: 9 18\n"
    assert "named 'spare'" in dunnock("run", path, "-i", tmp_path / "named.npz").stderr
    write(tmp_path / "many.npz", p=A, q=A, r=A)
    assert "'p', 'q', 'r'" in dunnock("run", path, "-i", tmp_path / "many.npz", status=1).stderr


def test_damaged_archives_and_bombs(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", identity([2]))
    np.savez(tmp_path / "x.npz", x=A)
    good = (tmp_path / "x.npz").read_bytes()
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("x.npy", b"\x93NUMPY" + bytes(3_000_000))
    np.savez(tmp_path / "two.npz", x=A, z=B)
    for data, words in [
        ((tmp_path / "two.npz").read_bytes().replace(b"z.npy", b"x.npy"), "'x' twice"),
        (good[:-30], "truncated"),
        (good.replace(A.tobytes(), B.tobytes()), "entry 'x': it is damaged"),
        ((tmp_path / "bomb.npz").read_bytes(), "times its size"),
    ]:
        assert words in dunnock("run", path, "-i", save(tmp_path / "in", data), status=1).stderr


def test_onnx_tensors(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", difference())
    raw = save(tmp_path / "raw", numpy_helper.from_array(B, "b").SerializeToString())
    listed = save(tmp_path / "0.pb", helper.make_tensor("", 11, [2], A).SerializeToString())
    assert dunnock("run", path, "-i", raw, "-i", listed).stdout == "y float32[2]: 9 18\n"
    vast = numpy_helper.from_array(A)
    vast.dims[0] = 2**29
    for data, words in [
        (raw.read_bytes()[:-1], "cut short"),
        (vast.SerializeToString(), "truncated"),
    ]:
        assert words in dunnock("run", path, "-i", save(tmp_path / "x.pb", data), status=1).stderr


def test_integers_of_another_width_are_taken_if_they_fit(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", identity([2], np.int32))
    tokens = save(tmp_path / "x.npy", np.int64([5, -7]))
    assert dunnock("run", path, "-i", tokens).stdout == "y int32[2]: 5 -7\n"
    save(tokens, np.int64([5, 2**31]))
    assert "wrong type" in dunnock("run", path, "-i", tokens, status=1).stderr


@pytest.fixture
def read_text(dunnock, tmp_path):
    """The tensor that the command makes of some text, or its message if `status` is 1."""

    def call(text, shape, dtype="f4", status=0):
        path = save(tmp_path / "m.onnx", identity(shape, dtype))
        data = save(tmp_path / "x.txt", text.encode() if isinstance(text, str) else text)
        result = dunnock("run", path, "-i", data, "-o", tmp_path / "y.npy", status=status)
        return result.stderr if status else np.load(tmp_path / "y.npy").tolist()

    return call


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2 3\n4 0.25 600\n",
        "\ufeff1.5,-2,3,\r\n4,.25,6e2,\r\n,,,\r\n",
        "1.5\t-2\t+3\r4\t0.25\t6E+2".encode("utf-16"),
        b"\xfe\xff" + "1.5; -2; 3; 4; 0.25; 600".encode("utf-16-be"),
        '# saved\nwidth,x1,"the depth"\n"1.5","-2","3"\n\n4,0.25,600 # last\n',
        "[[1.5, -2, 3],\n [4, 0.25, 600]]",
        "1,5;-2;3\n4;0,25;600\n",
        "1,5\n-2\n3\n4\n0,25\n600\n",
    ],
)
def test_numbers_in_text(read_text, text):
    assert read_text(text, [1, 2, 3]) == [[[1.5, -2, 3], [4, 0.25, 600]]]


def test_text_sets_dynamic_sizes_and_keeps_every_digit(read_text):
    assert read_text("1 2 3\n4 5 6", ["n", "m"]) == [[1, 2, 3], [4, 5, 6]]
    assert read_text("1,2\n3,4", ["n", 2]) == [[1, 2], [3, 4]]
    for text in ("1 2 3 4", "1\n2\n3\n4"):
        assert read_text(text, ["n", 2]) == [[1, 2], [3, 4]]
    assert read_text("1 2 3 4\n5 6 7 8", ["n", 2, 2]) == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
    assert read_text("1 2\n3", [1, "n"]) == [[1, 2, 3]]
    assert read_text("1,2", ["n", "m"]) == [[1, 2]]
    assert read_text(f"{2**63 - 1} -3.0", [2], "i8") == [2**63 - 1, -3]


def test_numbered_columns_are_a_heading_only_where_the_shape_says_so(read_text):
    text = "0,1\n0.5,2.0\n"
    assert read_text(text, [1, 2]) == [[0.5, 2]]
    assert read_text(text, [2, 2]) == [[0, 1], [0.5, 2]]
    assert "line 1 is ambiguous" in read_text(text, ["n", 2], status=1)
    assert read_text("0.0,1\n0.5,2.0\n", ["n", 2]) == [[0, 1], [0.5, 2]]


@pytest.mark.parametrize(
    ("text", "shape", "dtype", "words"),
    [
        ("1 2\n3 4x", [4], "f4", "line 2: expected a number that float32 can hold, found '4x'"),
        ("1 2 3", [4], "f4", "expected 4 numbers"),
        ("1 2 3", ["n", 2], "f4", "a multiple of 2"),
        ("1,,2", [2], "f4", "line 1 has an empty field"),
        ("1,234 5,678", [2], "f4", "'1,234' is ambiguous"),
        ("0,5\n0,25", ["n"], "f4", "'0,5' is ambiguous"),
        ("1 2\n3 4\n5 6", [2, 3], "f4", "transpose"),
        ("1 2 9\n" * 2, ["n", 2], "f4", "line 1: expected 2 numbers for a row of [?, 2], found 3"),
        ("1\t2\t3\n4\t\t6\n7\t\t\n", ["n", 3], "f4", "line 2: expected 3 numbers"),
        ("1 2 3\n4 5", ["n", "m"], "i4", "line 2: expected 3 numbers"),
        ("\u22121\n2\n3", ["n"], "f4", "line 1: expected a number"),
        ("256", [1], "u1", "uint8 can hold"),
        ("1.5", [1], "i4", "int32 can hold"),
        ("1e39", [1], "f4", "float32 can hold"),
        ("1 (2)", [2], "f4", "found '(2)'"),
        ("1\n#N/A\n2", ["n"], "f4", "found '#N/A'"),
        ("hello", [1], "f4", "has none"),
        (b"1\n\xe9", [1], "f4", "line 2 isn't text in UTF-8"),
    ],
)
def test_text_that_is_wrong_or_ambiguous(read_text, text, shape, dtype, words):
    assert words in read_text(text, shape, dtype, status=1)


def test_numbers_on_the_command_line(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", difference())
    assert dunnock("run", path, "-i", "a=10,20", "-i", "b=-1").stdout == "y float32[2]: 11 21\n"


@pytest.mark.parametrize(("numbers", "real"), [("4,6", "1.5 2.5"), ("4.0,6", "4 6")])
def test_text_for_a_quantised_input(dunnock, tmp_path, numbers, real):
    result = dunnock("run", save(tmp_path / "m", dequantizer(2, 0.5, 1)), "-i", f"x={numbers}")
    assert result.stdout.endswith(f": {real}\n")
    assert ("stored integers" in result.stderr) == ("." not in numbers)
    commented = save(tmp_path / "x.txt", f"# From x.py.\n{numbers}".encode())
    assert dunnock("run", tmp_path / "m", "-i", commented).stdout == result.stdout


def test_values_that_a_quantised_input_clips_are_counted(dunnock, tmp_path):
    path = save(tmp_path / "m", dequantizer(4, 1 / 128, 0))
    x = save(tmp_path / "x.npy", np.float32([-1, 1, 255, np.nan]))
    assert "2 of 4 values are outside" in dunnock("run", path, "-i", x).stderr
    assert "1 of 4 values are outside" in dunnock("run", path, "-i", "x=0.5,0,0,-2").stderr
    assert dunnock("run", path, "-i", save(x, np.float32([-1, 1, 0.3, 0]))).stderr == ""


def test_json_keeps_names_as_text(dunnock, tmp_path):
    name = '<b>"\\\n'
    nodes = [helper.make_node("Identity", ["x"], [name])]
    path = save(tmp_path / "m.onnx", model(nodes, [port("x", [3])], [port(name, [3])]))
    x = save(tmp_path / "x.npy", np.float32([0.1, np.nan, 3]))
    (output,) = json.loads(dunnock("run", path, "-i", x, "--json").stdout)["outputs"]
    assert (output["name"], output["shape"], output["nans"]) == (name, [3], 1)
    assert output["values"] == [0.1, None, 3]


@pytest.fixture
def folder(tmp_path):
    """Two photos, with a damaged one and a pipe between them, and a hidden file."""
    root = tmp_path / "photos"
    (root / "more").mkdir(parents=True)
    photo = (DEMO / "seven.png").read_bytes()
    for name, data in [("a.png", photo), ("b.png", photo[:99]), ("more/d", photo), (".x", b"")]:
        save(root / name, data)
    os.mkfifo(root / "c")
    return root


def test_a_folder_goes_on_past_bad_files(dunnock, tmp_path, folder):
    flags = ["-i", folder, "--labels", DEMO / "labels.txt", "-o", tmp_path / "out"]
    result = dunnock("run", DEMO / "digits.onnx", *flags, status=1)
    a, b, c, d = map(json.loads, result.stdout.splitlines())
    assert (a["input"], d["input"]) == (str(folder / "a.png"), str(folder / "more/d"))
    assert a["outputs"] == d["outputs"]
    assert a["outputs"][0]["classes"][0]["label"] == "seven"
    assert "truncated" in b["error"]
    assert "regular file" in c["error"]
    assert "#] 4/4" in result.stderr
    assert result.stderr.endswith("2 of 4 files failed\n")
    assert np.load(tmp_path / "out/more/d.npz")["probabilities"].argmax() == 7
    inside = dunnock("run", DEMO / "digits.onnx", "-i", folder, "-o", folder / "out", status=2)
    assert "outside" in inside.stderr


def test_a_terminal_has_its_bar_redrawn(programs, folder):
    screen, terminal = pty.openpty()
    command = [programs / "dunnock", "run", DEMO / "digits.onnx", "-i", folder / "more"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"0/1 files, 0%\r\x1b[K" in os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)


def test_limits_and_a_timeout(dunnock, tmp_path):
    body = helper.make_graph(
        [node("Identity", "go", "again"), node("Neg", "v", "w")],
        "body",
        [port("trip", [], np.int64), port("go", [], bool), port("v", [2])],
        [port("again", [], bool), port("w", [2])],
    )
    loop = node("Loop", "trips on x", "y", body=body)
    data = model([loop], [port("x", [2])], [port("y", [2])], trips=np.int64(2**60), on=True)
    command = ["run", save(tmp_path / "m.onnx", data), "-i", "x=1"]
    assert "77" in dunnock(*command, "--limit", "loop_trips=77", status=1).stderr
    endless = ["--limit", f"loop_trips={2**60}", "--timeout", 0.02]
    assert "deadline" in dunnock(*command, *endless, status=1).stderr
