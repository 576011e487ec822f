"""Builds that ask for Arm NN by its own names, and the delegate's C++ API, in an installed Dunnock."""

import numpy as np
import pytest
import tflite_models as tflite
from ai_edge_litert.interpreter import Interpreter, load_delegate
from installed import ROOT, WARNINGS, call, installed  # noqa: F401

# ruff: noqa: F811

SOURCES = ROOT / "tests/armnn"
COMPILE = ("c++", "-std=c++14", *WARNINGS)
LIBRARIES = ("", "Deserializer", "OnnxParser", "Serializer", "TfLiteParser", "Utils")


@pytest.fixture(scope="module")
def prefix(installed):
    return installed.prefix / "lib/dunnock/armnn"


@pytest.fixture(scope="module")
def flags(prefix):
    return f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"


@pytest.fixture(scope="module")
def parse_object(flags, tmp_path_factory):
    made = tmp_path_factory.mktemp("parse") / "parse.o"
    call(*COMPILE, "-c", SOURCES / "parse.cpp", "-o", made, flags[0])
    return made


def assert_parses(program, env=None):
    assert call(program, ROOT / "demo/digits.onnx", env=env).stdout == "[1,1,10]\n"


def test_linking_by_arm_nn_s_names(parse_object, flags, tmp_path):
    names = [f"-larmnn{name}" for name in LIBRARIES]
    call("c++", parse_object, "-o", tmp_path / "parse", *flags, *names)
    assert_parses(tmp_path / "parse")


@pytest.mark.parametrize("static", [False, True])
def test_linking_with_pkg_config(installed, parse_object, tmp_path, static):
    libraries = installed.pkg_config("--libs", *["--static"] * static)
    call("c++", parse_object, "-o", tmp_path / "parse", *libraries, *["-static"] * static)
    assert_parses(tmp_path / "parse", {"LD_LIBRARY_PATH": installed.prefix / "lib"})


def test_find_package_finds_it_only_when_asked(installed, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(parse LANGUAGES CXX)
        find_package(Armnn QUIET NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
        if(Armnn_FOUND)
          message(FATAL_ERROR "the install's own prefix offers Arm NN")
        endif()
        list(APPEND CMAKE_PREFIX_PATH "{prefix}")
        find_package(Armnn REQUIRED)
        find_package(ArmnnDelegate REQUIRED)
        string(APPEND CMAKE_CXX_FLAGS " -std=c++14")
        add_executable(parse "{SOURCES}/parse.cpp")
        target_link_libraries(parse ${{ARMNN_LIBRARIES}} armnnOnnxParser ArmnnDelegate::ArmnnDelegate)
    """)
    assert_parses(installed.build(tmp_path) / "parse")
    assert not [*installed.prefix.glob("lib/libarmnn*"), *installed.prefix.glob("include/armnn*")]


@pytest.fixture(scope="module")
def delegates(flags, tmp_path_factory):
    """A library that makes delegates through the C++ API."""
    made = tmp_path_factory.mktemp("delegate") / "options.so"
    source = SOURCES / "delegate_options.cpp"
    call(*COMPILE, "-shared", "-fPIC", source, "-o", made, *flags, "-larmnnDelegate", "-larmnn")
    return str(made)


def run_abs(library, options):
    values = np.float32([-1, 2])
    node = tflite.Node("ABS", [tflite.given(values)], [tflite.result()])
    model = tflite.build(tflite.Graph(node))
    delegate = load_delegate(library, options)
    interpreter = Interpreter(model_content=model, experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], values)
    interpreter.invoke()
    assert interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "messages"),
    [
        ({"way": "default"}, []),
        ({"way": "constructor"}, ['"Device" has no', '"enable-fast-math" has no', "took 1 of 1"]),
        ({"way": "setters"}, ['there is no back end "EthosNAcc"', "took 1 of 1"]),
        ({"backends": "CpuAcc", "logging-severity": "info"}, ["took 1 of 1"]),
        ({"memory-import": 1}, ['"memory-import" has no']),
    ],
)
def test_delegate_options_reach_the_delegate(delegates, capfd, options, messages):
    run_abs(delegates, options)
    lines = [line for line in capfd.readouterr().err.splitlines() if line.startswith("dunnock")]
    assert len(lines) == len(messages) and all(m in line for m, line in zip(messages, lines))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"way": "threads"}, 'from 0 to 1024, but is "5000"'),
        ({"backends": "EthosNAcc"}, 'there is no back end "EthosNAcc"'),
        ({"threads": 1}, 'there is no option "threads"'),
    ],
)
def test_wrong_delegate_options_throw(delegates, options, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(delegates, options)


def test_the_delegate_loads_by_arm_nn_s_name(prefix):
    run_abs(str(prefix / "lib/libarmnnDelegate.so"), {"disable-tflite-runtime-fallback": True})
