"""The ways that pip installs Dunnock. Each builds the whole engine."""

import re
import sys
import zipfile

import numpy as np
import pytest
from cli_models import DEMO
from installed import ROOT, RUNTIMES, call, needed
from PIL import Image

pytestmark = pytest.mark.full

CLASSIFY = """
import ctypes, sys
import dunnock
import numpy as np

assert dunnock.__file__.startswith(sys.prefix)
ctypes.CDLL(dunnock.delegate_path()).tflite_plugin_create_delegate
for backend in "cpu", "opencl":
    model = dunnock.load(sys.argv[1], backends=[backend, "ref"])
    (scores,) = model.run(np.load(sys.argv[2])).values()
    print(scores.argmax(), backend in {node.backend for node in model.nodes})
"""

# With the release preset's flags and layout, a compiler cache can serve the build.
SETTINGS = ("-Cbuild-dir=build/release", "-Ccmake.define.CMAKE_CXX_FLAGS=-Werror")


@pytest.fixture
def checkout(tmp_path):
    """A repository with the working tree's files in one commit."""
    folder = tmp_path / "checkout"
    call("git", "init", "-q", folder)
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    call(*git, f"--work-tree={ROOT}", "add", "-A")
    call(*git, "commit", "-q", "-m", "All")
    call(*git, "reset", "-q", "--hard")
    return folder


def install_and_run(requirement, folder, *settings):
    programs = folder / "venv/bin"
    call(sys.executable, "-m", "venv", programs.parent)
    call(programs / "pip", "install", *settings, requirement, cwd=folder)
    seven = Image.open(DEMO / "seven.png").convert("L").resize((8, 8), Image.Resampling.BOX)
    np.save(folder / "seven.npy", np.asarray(seven, np.float32)[None, None] / 255)
    files = DEMO / "digits.onnx", folder / "seven.npy"
    result = call(programs / "python", "-I", "-c", CLASSIFY, *files, cwd=folder)
    assert result.stdout == "7 True\n7 True\n"
    command = programs / "dunnock", "run", files[0], "-i", files[1], "-b", "opencl,ref", "--top", 1
    result = call(*command, "--labels", DEMO / "labels.txt", cwd=folder)
    assert (DEMO / "labels.txt").read_text().splitlines()[7] in result.stdout
    assert "unavailable" not in result.stderr


def test_a_wheel(checkout, tmp_path):
    codecs = ROOT / "build/codecs"
    call(ROOT / "tools/build-codecs", codecs)
    settings = *SETTINGS, f"-Ccmake.define.DUNNOCK_CODECS={codecs}"
    call(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, *settings, checkout)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {"dunnock/py.typed", "dunnock/_core.pyi"} <= set(names)
    assert all(name.startswith("dunnock") for name in names)
    checkout.rename(tmp_path / "moved")
    install_and_run(wheel, tmp_path)
    assert wheel.stat().st_size < 30_000_000
    (package,) = tmp_path.glob("venv/lib/*/site-packages/dunnock")
    check_own_codecs(package)


def check_own_codecs(package):
    """It needs only what every Linux has, holds no GPL code, and reads all that the tests give."""
    for file in package / "bin/dunnock", *package.rglob("*.so"):
        allowed = f"{RUNTIMES}|libz" + ("|libOpenCL" if file.name.startswith("opencl") else "")
        assert [name for name in needed(file) if not re.fullmatch(allowed, name)] == [], file
    (module,) = package.glob("lib/dunnock/codecs-*.so")
    code = module.read_bytes()
    assert set(re.findall(rb"lib\w+ license: ([^\0]+)", code)) == {b"LGPL version 2.1 or later"}
    assert b"x264 - core %d%s" not in code and b"x265 HEVC encoder" not in code
    licensed = {path.parent.name for path in package.glob("licences/*/[CL]*")}
    assert licensed == {"dav1d", "ffmpeg", "libde265", "libheif", "libzip"}
    tests = [f"tests/python/test_cli_{name}.py" for name in ("media", "sound", "video")]
    call(sys.executable, "-m", "pytest", *tests, env={"DUNNOCK_BIN": package / "bin"}, cwd=ROOT)


def test_from_git(checkout, tmp_path):
    install_and_run(f"git+file://{checkout}", tmp_path, *SETTINGS)


def test_missing_system_packages_are_named(checkout):
    hidden = "-Ccmake.define.CMAKE_IGNORE_PATH=/usr/include;/include"
    result = call(sys.executable, "-m", "build", "--wheel", hidden, checkout, status=1)
    assert "apt-get install libflatbuffers-dev libfmt-dev" in result.stdout + result.stderr
