"""`inspect`, `bench`, `profile` and `backends`."""

import json

import numpy as np
import pytest
from cli_models import DEMO, difference, identity, model, node, port, save

DIGITS = DEMO / "digits.onnx"


@pytest.fixture
def report(dunnock):
    return lambda *arguments: json.loads(dunnock(*arguments, "--json").stdout)


def test_help_and_version(dunnock):
    assert "profile" in dunnock("--help").stdout
    assert "--labels" in dunnock("run", "--help").stdout
    assert dunnock("--version").stdout.startswith("dunnock 0.")


def test_backends(dunnock, report):
    assert {"cpu", "ref"} <= {b["name"] for b in report("backends") if b["available"]}
    assert {"cpu", "ref"} <= {line.split()[0] for line in dunnock("backends").stdout.splitlines()}


def test_inspect_lists_ports_and_nodes(dunnock, report):
    found = report("inspect", DIGITS, "-b", "ref")
    assert [(p["name"], p["type"], p["shape"]) for p in found["inputs"] + found["outputs"]] == [
        ("image", "float32", [-1, 1, 8, 8]),
        ("probabilities", "float32", [-1, 10]),
    ]
    assert [(n["name"], n["backend"]) for n in found["nodes"] if n["op"] == "Convolution"] == [
        ("strokes", "ref")
    ]
    assert not any("reason" in n for n in found["nodes"])
    assert (
        "image  float32[5, 1, 8, 8]"
        in dunnock("inspect", DIGITS, "--shape", "image=5x1x8x8").stdout
    )


def test_inspect_explains_a_fallback_and_a_model_that_cannot_run(dunnock, tmp_path):
    nodes = [node("Det", "x", "a"), node("Frobnicate", "a", "y")]
    path = save(tmp_path / "m.onnx", model(nodes, [port("x", [2, 2])], [port("y", [])]))
    result = dunnock("inspect", path, "--json")
    fallback, unsupported = json.loads(result.stdout)["nodes"]
    assert (fallback["backend"], unsupported["backend"]) == ("ref", None)
    assert "cpu" in fallback["reason"]
    assert "Frobnicate" in unsupported["op"]
    assert unsupported["reason"]
    assert "can't run" in result.stderr
    assert fallback["reason"] in dunnock("inspect", path).stdout


def test_names_stay_text(dunnock, report, tmp_path):
    data = difference('"\\<b>\x1b[0m', "BAD").replace(b"BAD", b"B\xffD")
    path = save(tmp_path / "m.onnx", data)
    assert [p["name"] for p in report("inspect", path)["inputs"]] == ['"\\<b>\x1b[0m', "B\ufffdD"]
    assert '"\\<b>\\x1b[0m' in dunnock("inspect", path).stdout


def test_bench_reports_its_figures(dunnock, report):
    found = report("bench", DIGITS, "--seconds", 0.02, "-t", 3)
    assert 0 < found["min_ms"] <= found["median_ms"] <= found["p99_ms"]
    assert min(found["load_ms"], found["first_run_ms"], found["runs"]) > 0
    assert 0 < found["idle_memory_bytes"] < found["peak_memory_bytes"]
    assert found["threads"] == 3
    assert "median" in dunnock("bench", DIGITS, "-i", DEMO / "seven.png", "--seconds", 0).stdout


def test_peak_memory_covers_the_tensors(report, tmp_path):
    path = save(tmp_path / "m.onnx", identity(["n"], np.uint8))
    small, large = (
        report("bench", path, "--shape", f"x={size}", "--seconds", 0)["peak_memory_bytes"]
        for size in (1, 2**25)
    )
    assert large - small > 2**24


def test_bench_asks_for_sizes_that_it_cannot_guess(dunnock, report, tmp_path):
    path = save(tmp_path / "m.onnx", identity(["batch", "length"]))
    assert "--shape 'x=" in dunnock("bench", path, status=1).stderr
    assert report("bench", path, "--shape", "x=2x5", "--seconds", 0)["runs"] == 1


def test_made_up_integers_are_valid_indices(report, tmp_path):
    inputs = [port("i", [99], np.int64)]
    data = model([node("Gather", "t i", "y")], inputs, [port("y", [99])], t=np.float32([1]))
    assert report("bench", save(tmp_path / "m.onnx", data), "--seconds", 0)["runs"] == 1


def test_bench_takes_outputs_whose_size_varies(report, tmp_path):
    nodes = [
        node("RandomUniformLike", "x", "noise"),
        node("Less", "noise x", "below"),
        node("NonZero", "below", "y"),
    ]
    data = model(nodes, [port("x", [999])], [port("y", [1, None], np.int64)])
    assert report("bench", save(tmp_path / "m.onnx", data), "--seconds", 0.01)["runs"] > 0


def test_profile_describes_each_workload(dunnock, report):
    workloads = report("profile", DIGITS, "--seconds", 0.02, "-b", "ref")["workloads"]
    assert len({w["id"] for w in workloads}) == len(workloads)
    (convolution,) = (w for w in workloads if w["operations"] >= 2 * 64 * 24 * 9)
    assert "strokes" in convolution["name"]
    assert (convolution["backend"], convolution["calls"]) == ("ref", 1)
    assert convolution["outputs"] == ["float32[1, 8, 8, 24]"]
    assert convolution["kernel"]
    rate = convolution["operations"] / convolution["median_ms"] / 1e6
    assert convolution["gflop_per_s"] == pytest.approx(rate)

    table = dunnock("profile", DIGITS, "--seconds", 0.02, "-b", "ref").stdout.split("\n\n")[1]
    times = [float(line.split()[1]) for line in table.splitlines()[1:]]
    assert len(times) == len(workloads)
    assert times == sorted(times, reverse=True)


def test_profile_leads_with_totals_and_lists_the_slowest(dunnock, report, tmp_path):
    nodes = []
    for i in range(30):
        nodes += [node("MatMul", f"t{i} w", f"a{i}"), node("Relu", f"a{i}", f"b{i}")]
        nodes.append(node("Softmax", f"b{i}", f"t{i + 1}"))
    data = model(nodes, [port("t0", [2, 8])], [port("t30", [2, 8])], w=np.eye(8, dtype=np.float32))
    flags = "profile", save(tmp_path / "m.onnx", data), "--seconds", 0
    found = report(*flags)
    totals = {each["op"]: each for each in found["operators"]}
    assert {op: each["workloads"] for op, each in totals.items()} == {
        "FullyConnected": 30,
        "Softmax": 30,
    }
    times = [w["median_ms"] for w in found["workloads"] if w["operators"] == ["Softmax"]]
    assert totals["Softmax"]["ms"] == pytest.approx(sum(times))
    assert found["planning_ms"] == 0 < found["first_planning_ms"] < found["first_run_ms"]

    def tables(*more):
        return [part.splitlines() for part in dunnock(*flags, *more).stdout.split("\n\n")]

    operators, workloads, timing = tables()
    assert [line.split()[0] for line in operators[-2:]] == ["planning", "all"]
    assert (len(operators), len(workloads)) == (5, 22)
    assert "20 of 60" in workloads[-1]
    assert any(line.startswith("  planning") for line in timing)
    assert len(tables("--top", 3)[1]) == 5
    assert [int(line.split()[0]) for line in tables("--in-order")[1][1:]] == list(range(60))


def test_tables_cut_long_names_between_characters(dunnock, report, tmp_path):
    nodes = [node("Neg", "x", "y", name="é" * 99)]
    path = save(tmp_path / "m.onnx", model(nodes, [port("x", [2])], [port("y", [2])]))
    assert f" {'é' * 22}...\n" in dunnock("inspect", path).stdout
    assert report("inspect", path)["nodes"][0]["name"] == "é" * 99
