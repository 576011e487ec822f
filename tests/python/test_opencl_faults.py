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
        ((), {**POCL, "POCL_EXTRA_BUILD_FLAGS": "-Dquotient=+"}, "failed to build"),
    ],
)
def test_fault(dunnock, flags, env, cause):
    result = dunnock(*RUN, *flags, "-b", "opencl,cpu,ref", env=env)
    assert cause in result.stderr
    assert result.stdout == dunnock(*RUN).stdout
    assert cause in dunnock(*RUN, *flags, "-b", "opencl", env=env, status=1).stderr


def preloadable(name, folder):
    source = DEMO.parent / f"tests/opencl/{name}.c"
    flags = ("-shared", "-fPIC", "-Wl,--no-as-needed", "-lOpenCL")
    subprocess.run(["cc", source, "-o", folder / "driver.so", *flags], check=True)
    return {**POCL, "LD_PRELOAD": str(folder / "driver.so")}


@pytest.fixture(scope="module")
def driver_with(tmp_path_factory):
    """driver_with(fault) is an environment in which PoCL has that fault."""
    env = preloadable("faulty_driver", tmp_path_factory.mktemp("driver"))
    return lambda fault: {**env, "DRIVER_FAULT": fault}


def passes(programs, tests, env):
    """Runs some of test_opencl's tests, and gives what they say on standard error."""
    command = [programs / "test_opencl", f"--gtest_filter={tests}"]
    result = subprocess.run(
        command, env={**os.environ, **env}, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0 and "[       OK ]" in result.stdout, result.stdout + result.stderr
    return result.stderr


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


@pytest.mark.parametrize("rows", [4, "rows"])
def test_a_failed_build_falls_back(run_model, run_softmax, dunnock, tmp_path, driver_with, rows):
    env = driver_with("no_layers")
    assert "failed to build" in run_softmax(rows, env=env, status=0)
    (found,) = run_model(softmax(rows), [X], "-b", "opencl,cpu", env=env)
    np.testing.assert_allclose(found, np.exp(X) / np.exp(X).sum(1, keepdims=True), rtol=1e-5)
    alone = "run", tmp_path / "m.onnx", "-i", tmp_path / "x.npy", "-b", "opencl"
    assert "failed to build" in dunnock(*alone, env=env, status=1).stderr


def test_a_cache_outlives_its_device(programs, driver_with):
    said = passes(programs, "DeviceCache.IsNotSentAgain", driver_with("late"))
    assert said.count("opencl failed") == 1


def test_an_oversized_kernel_leaves_the_others_as_they_are(dunnock, driver_with):
    def kernels(env):
        flags = "-b", "opencl", "--json", "--seconds", 0
        report = json.loads(dunnock("profile", DEMO / "digits.onnx", *flags, env=env).stdout)
        return [each["kernel"] for each in report["workloads"] if "product" in each["kernel"]]

    usual, limited = kernels(POCL), kernels(driver_with("heavy_windows"))
    assert usual[0] != limited[0] and usual[-1] == limited[-1]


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
    slow = "*Large*:*Deep*:*Wide*:*ExtremeOperands*:*Int16*:*Dynamic*:*ThroughThePasses:HalfCasts.*"
    result = simulate(limits, programs / "test_differential", f"--gtest_filter=-{slow}")
    assert not [line for line in result.stderr.splitlines() if "generated." not in line]


@needs_oclgrind
def test_staged_kernels_and_caches_keep_to_it_too(programs):
    tests = "--gtest_filter=Layers.*:DeviceCache.Follows*:Opencl.LargeInputs*"
    result = simulate(("--local-mem-size", "49152"), programs / "test_opencl", tests)
    assert not [line for line in result.stderr.splitlines() if "generated." not in line]


@needs_oclgrind
def test_tensors_too_large_for_the_device_go_to_the_next_back_end(programs, tmp_path):
    files = save(tmp_path / "m.onnx", softmax()), "-i", save(tmp_path / "x.npy", X)
    limits = ("--global-mem-size", str(X.nbytes))
    result = simulate(limits, programs / "dunnock", "run", *files, "-b", "opencl,cpu")
    assert "bytes of device memory" in result.stderr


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
