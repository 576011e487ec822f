"""Without a working OpenCL, a model runs on the next back end, and the user is told why."""

import json
import shutil
import subprocess

import pytest
from cli_models import DEMO

RUN = ("run", DEMO / "digits.onnx", "-i", DEMO / "seven.png", "--top", "1")
POCL = {"OCL_ICD_VENDORS": "pocl.icd", "DUNNOCK_CACHE": ""}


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


def test_plugin_comes_only_from_the_install(programs, tmp_path):
    (tmp_path / "bin").mkdir()
    command = [shutil.copy(programs / "dunnock", tmp_path / "bin"), *RUN, "-b", "opencl,cpu,ref"]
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
