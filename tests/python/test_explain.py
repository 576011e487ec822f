"""What `inspect` and `profile` work out, and the files that they write."""

import json
import re
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from cli_models import DEMO, model, node, port, save
from onnx import helper
from onnx_models import build, floats

DIGITS = DEMO / "digits.onnx"
NASTY = "</script><img src=x onerror=alert(1)>\"'\\&lt;<!--{{data}}\x1b\n\u2028BAD"
SHOWN = NASTY.replace("BAD", "B\ufffdD")


@pytest.fixture
def report(dunnock):
    return lambda *arguments: json.loads(dunnock(*arguments, "--json").stdout)


@pytest.fixture
def nasty(tmp_path):
    """Its input, an inner tensor and its nodes all have the name, and one node falls back."""
    nodes = [
        helper.make_node("Softmax", [NASTY], [NASTY + "2"], name=NASTY),
        helper.make_node("Det", [NASTY + "2"], ["y"], name=NASTY),
    ]
    data = model(nodes, [port(NASTY, [2, 2])], [port("y", [])])
    return save(tmp_path / "<i>.onnx", data.replace(b"BAD", b"B\xffD"))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def count(self, tag, kind=""):
        return sum(t == tag and kind in a.get("class", "") for t, a in self.elements)


def test_inspect_adds_up_a_model(report, tmp_path):
    constants = {"w": floats(32, 64), "v": floats(64, 64)}
    nodes = "a = MatMul(x, w) b = Softmax(a) c = Det(b) y = Add(c, v)"
    made = build(nodes, {"x": floats(64, 32)}, constants)
    found = report("inspect", save(tmp_path / "m.onnx", made.SerializeToString()))
    assert [(p["backend"], p["nodes"]) for p in found["partitions"]] == [
        ("cpu", [0, 1]),
        ("ref", [2]),
        ("cpu", [3]),
    ]
    assert [(e["from"], e["to"]) for e in found["edges"]] == [
        (-1, 0),
        (0, 1),
        (1, 2),
        (2, 3),
        (3, -1),
    ]
    assert found["weight_bytes"] == 4 * (32 * 64 + 64 * 64)
    assert found["nodes"][0]["operations"] == 2 * 64 * 32 * 64
    assert found["operations"] == sum(n["operations"] for n in found["nodes"])
    assert found["working_bytes"] >= 2 * 4 * 64 * 64
    assert {"op": "Softmax", "backend": "cpu", "count": 1} in found["operators"]
    assert found["exact"]


def test_inspect_plans_what_a_run_then_does(report):
    planned, ran = report("inspect", DIGITS), report("profile", DIGITS, "--seconds", 0)
    assert planned["planned_shapes"] == [[1, 1, 8, 8]]
    assert planned["operations"] == sum(w["operations"] for w in ran["workloads"])
    assert planned["memory"] == ran["memory"]
    assert planned["working_bytes"] >= max(b["offset"] + b["bytes"] for b in ran["memory"])


def test_inspect_says_why_a_pattern_was_not_fused(dunnock, report, tmp_path):
    nodes = [node("Sigmoid", "x", "gate"), node("Mul", "x gate", "y")]
    outputs = [port("y", [2]), port("gate", [2])]
    path = save(tmp_path / "m.onnx", model(nodes, [port("x", [2])], outputs))
    reason = "the result of its Sigmoid is also used elsewhere"
    assert f"Not fused\n  node 1  Silu  {reason}\n" in dunnock("inspect", path).stdout
    assert report("inspect", path)["near_misses"] == [
        {"node": 1, "pattern": "Silu", "reason": reason}
    ]
    assert "Not fused" not in dunnock("inspect", DIGITS).stdout


def test_inspect_works_on_what_cannot_run(dunnock, report, tmp_path):
    nodes = [node("Softmax", "x", "a"), node("Frobnicate", "a", "y")]
    path = save(tmp_path / "m.onnx", model(nodes, [port("x", [2, "n"])], [port("y", None)]))
    files = ["--dot", tmp_path / "m.dot", "--html", tmp_path / "m.html"]
    assert "--shape" in dunnock("inspect", path, *files).stdout
    assert "node0 -> node1" in (tmp_path / "m.dot").read_text()
    assert "Frobnicate" in (tmp_path / "m.html").read_text()
    found = report("inspect", path, "--shape", "x=2x3")
    assert (found["runnable"], found["exact"], found["operations"]) == (False, False, 30)

    found = report("inspect", DIGITS, "-b", "opencl", "--device", "no such device")
    assert not found["runnable"]
    assert all("unavailable" in n["reason"] for n in found["nodes"] if n["backend"] != "runtime")


def test_a_fused_workload_has_all_its_layers_names(dunnock, report, tmp_path):
    nodes = [
        node("Conv", "x w", "a", name="convolution/" + "x" * 30),
        node("BatchNormalization", "a k k k k", "b", name="normalisation"),
        node("Relu", "b", "y", name="activation"),
    ]
    ports = [port("x", [1, 8, 4, 4])], [port("y", [1, 8, 4, 4])]
    data = model(nodes, *ports, w=floats(8, 8, 1, 1), k=np.full(8, 2, np.float32))
    flags = "profile", save(tmp_path / "m.onnx", data), "--seconds", 0
    name = " + ".join(n.name for n in nodes)
    assert [w["operators"] for w in report(*flags)["workloads"] if w["name"] == name] == [
        ["Transpose", "Convolution", "Clamp"]
    ]
    assert name in dunnock(*flags).stdout


def test_a_cancelled_layer_keeps_its_name_and_tables_keep_the_ends_of_paths(dunnock, tmp_path):
    nodes = [
        node("Add", "x three", "a", name="shift"),
        node("Clip", "a zero six", "b", name="clip"),
        node("Mul", "x b", "c", name="gate"),
        node("Div", "c six", "y", name="network/" * 9 + "block7/divide;more"),
    ]
    numbers = {"zero": np.float32(0), "three": np.float32(3), "six": np.float32(6)}
    path = save(tmp_path / "m.onnx", model(nodes, [port("x", [4])], [port("y", [4])], **numbers))
    names = r"shift \+ clip \+ gate \+ \.\.\.(/network)+/block7/divide\n"
    assert re.search(names, dunnock("inspect", path).stdout)


def test_a_loops_workloads_know_their_nodes_and_count_every_trip(report, tmp_path):
    constants = {"w": floats(1, 8, 4), "r": floats(1, 8, 8)}
    made = build("y = RNN<hidden_size = 8>(x, w, r)", {"x": floats(5, 1, 4)}, constants)
    path = save(tmp_path / "m.onnx", made.SerializeToString())
    planned, workloads = (
        report("inspect", path),
        report("profile", path, "--seconds", 0)["workloads"],
    )
    inner = [w for w in workloads if w["calls"] == 5]
    assert {planned["nodes"][index]["depth"] for w in inner for index in w["nodes"]} == {1}
    assert planned["operations"] == sum(w["operations"] for w in workloads)


def test_the_trace_has_the_load_and_a_track_for_each_thread(report, tmp_path):
    made = build("y = MatMul(x, w)", {"x": floats(512, 256)}, {"w": floats(256, 256)})
    path = save(tmp_path / "m.onnx", made.SerializeToString())
    found = report("profile", path, "-t", 2, "--seconds", 0.05, "--trace", tmp_path / "t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert {"thread 0", "thread 1"} < set(tracks.values())
    slices = [e for e in events if e["ph"] == "X"]
    phases = [phase["name"] for phase in found["load_phases"]]
    assert [e["name"] for e in slices if e["cat"] == "load"] == phases
    assert {"import", "optimise", "prepare"} < set(phases)
    assert {e["args"]["id"] for e in slices if e["cat"] == "cpu"} == {0}
    for track in tracks:
        own = [e for e in slices if e["tid"] == track]
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-3 for a, b in zip(own, own[1:]))


def test_names_stay_text_in_every_report(dunnock, report, nasty, tmp_path):
    trace, page, dot = (tmp_path / name for name in ("t.json", "p.html", "g.dot"))
    for command in (
        ["inspect", "--dot", dot],
        ["profile", "--seconds", 0, "--trace", trace],
        ["compare"],
    ):
        printed = dunnock(command[0], nasty, *command[1:]).stdout
        assert NASTY[:36] in printed
        assert not {"\x1b", "\ufffd"} & set(printed)
    assert {w["name"] for w in report("compare", nasty)["workloads"]} == {SHOWN}
    assert SHOWN in [event["name"] for event in json.loads(trace.read_text())["traceEvents"]]

    quoted = r'"(?:[^"\\\x00-\x1f]|\\["\\n])*"'
    graph = dot.read_text(encoding="utf-8")
    assert "onerror" not in re.sub(quoted, "", graph)
    assert r"\"'\\&amp;lt;<!--{{data}}\\x1b\\x0a" in graph

    dunnock("inspect", nasty, "--html", page)
    parsed = Page(page.read_text(encoding="utf-8"))
    assert (parsed.count("script"), parsed.count("img")) == (2, 0)
    assert not [a for _, a in parsed.elements if {"src", "href"} & set(a)]
    (data,) = (json.loads(text) for text in parsed.texts if text.startswith('{"'))
    assert (data["title"], data["model"]["inputs"][0]["name"]) == ("<i>.onnx", SHOWN)


@pytest.fixture
def browse(tmp_path):
    """The page after its own script, and then `actions`, have run in Chromium."""

    def call(path, actions=""):
        path.write_text(path.read_text().replace("</body>", f"<script>{actions}</script></body>"))
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        flags += [
            "--enable-logging=stderr",
            f"--user-data-dir={tmp_path / 'browser'}",
            "--dump-dom",
        ]
        result = subprocess.run(
            ["chromium", *flags, path.as_uri()],
            capture_output=True,
            text=True,
            check=True,
            timeout=300,
        )
        assert "CONSOLE" not in result.stderr
        return Page(result.stdout)

    return call


@pytest.mark.full
def test_the_page_shows_a_profile_and_keeps_names_as_text(report, browse, nasty, tmp_path):
    found = report("profile", nasty, "--seconds", 0.01, "--html", tmp_path / "p.html")
    page = browse(tmp_path / "p.html")
    assert (page.count("img"), page.count("g", "node"), page.count("circle")) == (0, 4, 2)
    assert page.count("path", "roof") == len(found["roofs"]) == 4
    assert page.count("rect", "mark") == len(found["memory"]) > 0
    assert {SHOWN, "<i>.onnx", found["workloads"][1]["reason"]} < set(page.texts)


@pytest.mark.full
def test_a_thousand_nodes_can_be_searched(dunnock, browse, tmp_path):
    nodes = [node("Softmax", f"t{i}", f"t{i + 1}", name=f"layer{i}") for i in range(1000)]
    path = save(tmp_path / "m.onnx", model(nodes, [port("t0", [8])], [port("t1000", [8])]))
    dunnock("inspect", path, "--html", tmp_path / "p.html")
    actions = """search.value = "LAYER77"; search.oninput(); search.onkeydown({key: "Enter"});"""
    page = browse(tmp_path / "p.html", actions)
    assert (page.count("g", "node"), page.count("g", "match")) == (1002, 11)
    assert "2 of 11" in page.texts
    assert page.texts.count("layer770") == 2  # In its box, and in the details.
