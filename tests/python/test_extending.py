"""Plug-in back ends and custom operators in files, through the examples and an install."""

import json
import shutil

import numpy as np
import onnx
import pytest
from installed import ROOT, call, installed  # noqa: F401
from onnx_models import floats

DIGITS = ROOT / "demo/digits.onnx"


@pytest.fixture(scope="module")
def plugins(installed):  # noqa: F811
    return installed.build("examples/backend")


@pytest.fixture(scope="module")
def emphasize(installed):  # noqa: F811
    return installed.build("examples/custom_operator") / "custom_operator"


def onnx_file(folder, graph):
    path = folder / "model.onnx"
    header = '<ir_version: 10, opset_import: ["": 21, "com.example": 1]>'
    onnx.save(onnx.parser.parse_model(f"{header} model {graph}"), path)
    return path


def c_library(path, source):
    path.with_suffix(".c").write_text(source)
    call("cc", "-shared", "-fPIC", "-o", path, path.with_suffix(".c"))


def test_the_command_runs_a_plugin(dunnock, run_model, plugins, tmp_path):
    model = onnx_file(
        tmp_path,
        "(float[n,2] x) => (float[n,3] y) <float[3,2] w = {1,2,3,4,5,6}, float[3] b = {7,8,9}>"
        "{ y = Gemm<transB=1>(x, w, b) }",
    )
    x = floats(4, 2)
    [y] = run_model(model, [x], "-b", "dense", "--plugins", plugins)
    np.testing.assert_allclose(y, x @ np.arange(1, 7).reshape(3, 2).T + [7, 8, 9], atol=1e-5)
    assert "as dot products" in dunnock("backends", "--plugins", plugins).stdout
    assert "nowhere" in dunnock("backends", "--plugins", tmp_path / "nowhere", status=2).stderr
    report = dunnock("inspect", DIGITS, "--json", "-b", "dense,cpu", "--plugins", plugins)
    placed = {(node["backend"], node.get("reason")) for node in json.loads(report.stdout)["nodes"]}
    assert placed >= {("dense", None), ("cpu", "dense: it runs only fully connected layers")}


def test_a_program_with_the_shared_library_loads_a_plugin(plugins):
    assert "FullyConnected runs on dense" in call(plugins / "use_backend", plugins, DIGITS).stdout


def test_plugins_come_only_from_the_install_and_named_folders(installed, plugins, tmp_path):  # noqa: F811
    prefix = shutil.copytree(installed.prefix / "bin", tmp_path / "bin").parent
    inspect = (prefix / "bin/dunnock", "inspect", DIGITS, "-b")
    for name in ("dense", "./libdense.so", str(plugins / "libdense.so")):
        result = call(*inspect, name, status=2, cwd=plugins, env={"LD_LIBRARY_PATH": plugins})
        assert f'there is no back end "{name}"' in result.stderr
    (prefix / "lib/dunnock").mkdir(parents=True)
    shutil.copy(plugins / "libdense.so", prefix / "lib/dunnock")
    assert "dense" in call(*inspect, "dense,cpu").stdout


def test_a_library_of_another_release_is_never_called(dunnock, tmp_path):
    c_library(
        tmp_path / "old.so",
        'const char* dunnock_plugin_version(void) { return "0.0 with libstdc++"; }'
        "void dunnock_plugin_backend(void) { __builtin_trap(); }",
    )
    c_library(tmp_path / "libplain.so", "int unrelated;")
    (tmp_path / "text.so").write_text("not a library")
    for name, words in {
        "old": "was built for Dunnock 0.0 with libstdc++, but this is",
        "plain": "isn't a Dunnock plug-in",
        "text": "can't be loaded",
    }.items():
        flags = ("bench", DIGITS, "--seconds", 0, "--plugins", tmp_path, "-b")
        assert words in dunnock(*flags, name, status=1).stderr
        assert words in dunnock(*flags, f"{name},cpu").stderr


def test_a_custom_operator_runs_in_a_built_graph(emphasize):
    assert call(emphasize).stdout.split() == ["2", "3", "4", "1", "0"]


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("t = com.example.PreEmphasis<coefficient=1.0>(x) y = Neg(t)", [-2, -2, -2, 2, 2]),
        (
            """m = ReduceMax<keepdims=0>(x) c = Cast<to=9>(m) y = If(c) <
            then_branch = yes () => (a) { a = com.example.PreEmphasis<coefficient=2.0>(x) },
            else_branch = no () => (b) { b = Identity(x) }>""",
            [2, 0, -2, -8, -6],
        ),
    ],
)
def test_a_custom_operator_runs_in_an_onnx_file(emphasize, tmp_path, nodes, expected):
    model = onnx_file(tmp_path, f"(float[n] x) => (float[n] y) {{ {nodes} }}")
    assert [float(word) for word in call(emphasize, model).stdout.split()] == expected


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float[n] x) => (int32[n] y) { y = com.example.PreEmphasis(x) }", "model has int32[?]"),
        ("(int32[n] x) => (y) { y = com.example.PreEmphasis(x) }", "it takes one float32 tensor"),
        ("(float[n] x) => (y) { y = com.example.PreEmphasis<coefficient=1>(x) }", "wrong type"),
        ("(float[n] x) => (y) { t = com.example.Other(x) y = Neg(t) }", "Network::load"),
        ("(float[n] x) => (float[n] y) { y = com.example.Other(x) }", "Options::custom_operators"),
    ],
)
def test_a_custom_operator_that_does_not_fit_is_explained(emphasize, tmp_path, graph, words):
    message = call(emphasize, onnx_file(tmp_path, graph), status=1).stderr
    assert words in message
    assert "com.example." in message
    assert "Neg" not in message
