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


def test_an_archive_of_strings_or_objects_fails_only_where_they_are_needed(dunnock, tmp_path):
    path = save(tmp_path / "m.onnx", difference())
    words, objects = np.array(["p", "q"]), np.array([{}, []], object)
    x = tmp_path / "x.npz"
    for arrays in (
        {"notes": words, "meta": objects, "b": B, "a": A},
        {"notes": words, "p": A, "q": B, "meta": objects},
    ):
        np.savez(x, **arrays)
        assert dunnock("run", path, "-i", x).stdout == "y float32[2]: 9 18\n"
    for arrays, cause in [
        ({"a": words, "p": A, "b": B}, "entry 'a': expected an array of real numbers"),
        ({"a": A, "b": objects}, "found Python objects"),
        ({"ragged": objects, "p": A, "q": B}, "entry 'ragged'"),
        ({"notes": words}, "found strings"),
    ]:
        np.savez(x, **arrays)
        assert cause in dunnock("run", path, "-i", x, status=1).stderr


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


@pytest.mark.parametrize(
    ("array", "dtype", "fits"),
    [
        (np.int64([3, -(2**40)]), "f4", True),
        (np.uint8([0, 255]), "f2", True),
        (np.float64([0.5, np.inf]), "f4", True),
        (np.int32([1, 2**24 + 1]), "f4", False),
        (np.int32([1, 2**31 - 1]), "f4", False),
        (np.int64([1, 2**53 + 1]), "f8", False),
        (np.uint16([1, 65535]), "f2", False),
        (np.float64([1, 1e39]), "f4", False),
    ],
)
def test_numbers_for_a_float_input_are_taken_if_they_fit(dunnock, tmp_path, array, dtype, fits):
    path = save(tmp_path / "m.onnx", identity([2], dtype))
    x, y = save(tmp_path / "x.npy", array), tmp_path / "y.npy"
    result = dunnock("run", path, "-i", x, "-o", y, status=0 if fits else 1)
    assert np.load(y).tolist() == array.tolist() if fits else "don't fit" in result.stderr


def test_names_in_an_archive_stay_inside_its_folder(dunnock, tmp_path):
    names = {
        "../../up": "__/__/up",
        "/abs": "_abs",
        "_abs": "_abs_2",
        "a/../../b": "a/__/__/b",
        "..\\up": "__\\up",
        "C:/abs": "C_/abs",
        "model/dense/BiasAdd:0": "model/dense/BiasAdd:0",
        "x:0": "x:0",
        "a..b": "a..b",
    }
    nodes = [helper.make_node("Neg", ["x"], [name]) for name in names]
    data = model(nodes, [port("x", [1])], [port(name, [1]) for name in names])
    dunnock("run", save(tmp_path / "m.onnx", data), "-i", "x=1", "-o", tmp_path / "y.npz")
    assert np.load(tmp_path / "y.npz").files == list(names.values())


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
    german = save(tmp_path / "x.csv", numbers.replace(",", ";").replace(".", ",").encode())
    assert dunnock("run", tmp_path / "m", "-i", german).stdout == result.stdout


def test_values_that_a_quantised_input_clips_are_counted(dunnock, tmp_path):
    path = save(tmp_path / "m", dequantizer(4, 1 / 128, 0))
    x = save(tmp_path / "x.npy", np.float32([-1, 1, 255, -np.inf]))
    assert "2 of 4 values are outside" in dunnock("run", path, "-i", x).stderr
    assert "1 of 4 values are outside" in dunnock("run", path, "-i", "x=0.5,0,0,-2").stderr
    assert dunnock("run", path, "-i", save(x, np.float32([-1, 1, 0.3, 0]))).stderr == ""


def test_nan_for_an_input_of_integers_stops(dunnock, tmp_path):
    quantised = save(tmp_path / "m", dequantizer(2, 0.5, 1))
    plain = save(tmp_path / "m.onnx", identity([2], np.int32))
    array = save(tmp_path / "x.npy", np.float32([1, np.nan]))
    text = save(tmp_path / "x.txt", b"1 nan")
    for path, x, words in [
        (quantised, array, "NaN"),
        (quantised, text, "NaN"),
        (plain, array, "wrong type"),
        (plain, text, "found 'nan'"),
    ]:
        assert words in dunnock("run", path, "-i", x, status=1).stderr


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
