"""OpenCL is found under the names that boards give it, with or without symbol versions."""

import re
from pathlib import Path

import pytest
from installed import ROOT, RUNTIMES, call, needed
from test_opencl_faults import POCL, RUN, plugin  # noqa: F401

NAMES = ("libOpenCL.so.1", "libOpenCL.so", "libmali.so.1", "libmali.so", "libMali.so")


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """Vendors' libraries: `cpu` and `gpu` work, through PoCL, and the others don't."""
    folder = tmp_path_factory.mktemp("vendors")
    loader = Path(call("cc", "-print-file-name=libOpenCL.so").stdout.strip()).resolve()
    functions = set(re.findall(r" T (cl\w+)", call("nm", "--dynamic", loader).stdout))
    (folder / "functions.inc").write_text("".join(f"FUNCTION({f})\n" for f in functions))
    (folder / "idle.c").write_text("".join(f"int {f}() {{ return -1001; }}\n" for f in functions))
    (folder / "old.c").write_text("int clGetPlatformIDs() { return 0; }\n")
    vendor = ROOT / "tests/opencl/vendor_driver.c", "-I.", f'-DLOADER="{loader}"'
    for name, source in {
        "cpu": (*vendor, "-DAS_GPU=0"),
        "gpu": (*vendor, "-DAS_GPU=1"),
        "idle": ("idle.c",),
        "old": ("old.c",),
    }.items():
        call("cc", "-shared", "-fPIC", *source, "-o", name, cwd=folder)
    dynamic = call("readelf", "--dynamic", folder / "cpu").stdout
    assert "VERDEF" not in dynamic and "SONAME" not in dynamic
    (folder / "damaged").write_text("Not a library")
    return folder


@pytest.fixture
def board(libraries, tmp_path):
    """board({name: library}) is an environment in which those hide this machine's."""

    def make(files):
        for name, library in files.items():
            (tmp_path / name).symlink_to(libraries / library)
        return {**POCL, "LD_LIBRARY_PATH": str(tmp_path)}

    return make


def test_the_plug_in_links_to_no_opencl(programs):
    (file,) = programs.parent.glob("lib/dunnock/opencl-*.so")
    assert [name for name in needed(file) if not re.fullmatch(RUNTIMES, name)] == []
    assert not re.search(r" U cl[A-Z]", call("nm", "--dynamic", file).stdout)


@pytest.mark.parametrize("name", NAMES)
def test_each_name_is_tried(dunnock, board, name):
    env = board(dict.fromkeys(NAMES, "idle") | {name: "cpu"})
    assert "(used)" in dunnock("backends", env=env).stdout


def test_a_model_runs_on_a_bare_library(dunnock, board):
    env = board({"libOpenCL.so.1": "damaged", "libOpenCL.so": "old", "libmali.so": "cpu"})
    assert dunnock(*RUN, "-b", "opencl", env=env).stdout == dunnock(*RUN).stdout


def test_a_later_library_s_gpu_comes_before_an_earlier_one_s_cpu(dunnock, board):
    assert "Vendor (used)" in dunnock("backends", env=board({"libmali.so": "gpu"})).stdout


def test_each_library_s_fault_is_named(dunnock, board):
    env = board({"libOpenCL.so.1": "idle", "libOpenCL.so": "old", "libmali.so": "damaged"})
    said = dunnock(*RUN, "-b", "opencl", env=env, status=1).stderr
    assert "libOpenCL.so.1 (no device), libOpenCL.so (no cl" in said
    assert re.search(r"libmali.so \(\S+libmali.so: file too short\), libMali.so \(absent\)", said)
