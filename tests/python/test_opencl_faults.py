"""Missing, small and faulty OpenCL devices give the right answer, or an error that says why."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from cli_models import DEMO, model, node, port, save

RUN = ("run", DEMO / "digits.onnx", "-i", DEMO / "seven.png", "--top", "1")
POCL = {"OCL_ICD_VENDORS": "pocl.icd", "DUNNOCK_CACHE": ""}
X = np.linspace(-1, 1, 1024, dtype=np.float32).reshape(4, 256)


@pytest.fixture(autouse=True)
def plugin(programs):
    if not list(programs.parent.glob("lib/dunnock/opencl-*.so")):
        pytest.skip("this build has no OpenCL plug-in")


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        ((), {"OCL_ICD_VENDORS": str(DEMO)}, "no OpenCL driver"),
        (("--device", "abacus"), POCL, 'no device "abacus"'),
        ((), {**POCL, "POCL_EXTRA_BUILD_FLAGS": "-Dload1_float=+"}, "failed to build"),
    ],
)
def test_fault(dunnock, flags, env, cause):
    result = dunnock(*RUN, *flags, "-b", "opencl,cpu,ref", env=env)
    assert cause in result.stderr
    assert result.stdout == dunnock(*RUN).stdout
    assert cause in dunnock(*RUN, *flags, "-b", "opencl", env=env, status=1).stderr


@pytest.fixture(scope="module")
def driver_with(tmp_path_factory):
    """driver_with(fault) is an environment in which PoCL has that fault."""
    library = tmp_path_factory.mktemp("driver") / "faulty.so"
    source = DEMO.parent / "tests/opencl/faulty_driver.c"
    flags = ("-shared", "-fPIC", "-Wl,--no-as-needed", "-lOpenCL")
    subprocess.run(["cc", source, "-o", library, *flags], check=True)
    return lambda fault: {**POCL, "LD_PRELOAD": str(library), "DRIVER_FAULT": fault}


def softmax(rows=4):
    return model([node("Softmax", "x", "y")], [port("x", [rows, 256])], [port("y", [rows, 256])])


@pytest.fixture
def run_softmax(dunnock, tmp_path):
    def call(rows, *flags, env, status):
        files = save(tmp_path / "m.onnx", softmax(rows)), "-i", save(tmp_path / "x.npy", X)
        return dunnock("run", *files, "-b", "opencl,cpu", *flags, env=env, status=status).stderr

    return call


@pytest.mark.parametrize(("fault", "flags"), [("small_groups", ()), ("one_tile", ("--tune",))])
def test_a_small_device_still_runs_the_model(run_model, driver_with, fault, flags):
    (found,) = run_model(softmax(), [X], "-b", "opencl", *flags, env=driver_with(fault))
    np.testing.assert_allclose(found, np.exp(X) / np.exp(X).sum(1, keepdims=True), rtol=1e-5)


def test_a_kernel_that_is_cut_short_fails_the_run(run_softmax, driver_with):
    said = run_softmax(4, env=driver_with("cut_short"), status=1)
    assert "running the kernels failed with OpenCL error -5" in said


@pytest.mark.parametrize(("rows", "status"), [(4, 0), ("rows", 1)])
def test_a_failed_build_falls_back_only_with_static_shapes(run_softmax, driver_with, rows, status):
    assert "failed to build" in run_softmax(rows, env=driver_with("no_layers"), status=status)


needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="no Oclgrind")


def simulate(limits, *command):
    """Oclgrind has memory of its own, and reports races, stray accesses and misused calls."""
    env = {**os.environ, "DUNNOCK_TEST_OPENCL": "1", "DUNNOCK_TEST_SCALE": "0", "DUNNOCK_CACHE": ""}
    command = ["oclgrind", "--check-api", "--data-races", *limits, *command]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@needs_oclgrind
def test_kernels_keep_to_the_specification(programs):
    limits = ("--max-wgsize", "96", "--local-mem-size", "4096", "--compute-units", "2")
    slow = "*Large*:*Deep*:*Wide*:*ExtremeOperands*:*Int16*:*Dynamic*:*ThroughThePasses"
    result = simulate(limits, programs / "test_differential", f"--gtest_filter=-{slow}")
    assert not [line for line in result.stderr.splitlines() if "generated." not in line]


@needs_oclgrind
def test_transfers_too_large_to_stage_go_to_the_next_back_end(programs, tmp_path):
    files = save(tmp_path / "m.onnx", softmax()), "-i", save(tmp_path / "x.npy", X)
    limits = ("--global-mem-size", str(X.nbytes))
    result = simulate(limits, programs / "dunnock", "run", *files, "-b", "opencl,cpu")
    assert f"needs {2 * X.nbytes} bytes of device memory" in result.stderr


def test_plugin_comes_only_from_the_install(programs, tmp_path):
    (tmp_path / "bin").mkdir()
    copy = shutil.copy(programs / "dunnock", tmp_path / "bin")
    command = [copy, "inspect", DEMO / "digits.onnx", "-b", "opencl,cpu,ref"]
    folder = programs.parent / "lib/dunnock"
    result = subprocess.run(
        command, cwd=folder, env={"LD_LIBRARY_PATH": folder}, capture_output=True, check=True
    )
    assert b"plug-in can't be loaded" in result.stderr


def test_devices_are_listed_and_chosen(dunnock):
    assert "(used)" in dunnock("backends", env=POCL).stdout
    flags = ("-b", "GpuAcc", "--device", "0", "--json")
    nodes = json.loads(dunnock("inspect", DEMO / "digits.onnx", *flags, env=POCL).stdout)["nodes"]
    assert "opencl" in {node["backend"] for node in nodes}


@pytest.mark.parametrize("flags", [("--device", "0"), ("--tune",)])
def test_a_device_flag_without_a_device_is_warned_of(dunnock, flags):
    assert f"{flags[0]} has no effect" in dunnock(*RUN, *flags).stderr
    absent = {"OCL_ICD_VENDORS": str(DEMO)}
    assert "no effect" not in dunnock(*RUN, *flags, "-b", "opencl,cpu", env=absent).stderr
