"""pip builds Dunnock from its source. test_dist.py has the ready wheels."""

import sys

import numpy as np
import pytest
from cli_models import DEMO
from installed import ROOT, call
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


def test_from_git(checkout, tmp_path):
    programs = tmp_path / "venv/bin"
    call(sys.executable, "-m", "venv", programs.parent)
    call(programs / "pip", "install", *SETTINGS, f"git+file://{checkout}", cwd=tmp_path)
    seven = Image.open(DEMO / "seven.png").convert("L").resize((8, 8), Image.Resampling.BOX)
    np.save(tmp_path / "seven.npy", np.asarray(seven, np.float32)[None, None] / 255)
    files = DEMO / "digits.onnx", tmp_path / "seven.npy"
    result = call(programs / "python", "-I", "-c", CLASSIFY, *files, cwd=tmp_path)
    assert result.stdout == "7 True\n7 True\n"
    command = programs / "dunnock", "run", files[0], "-i", files[1], "-b", "opencl,ref", "--top", 1
    result = call(*command, "--labels", DEMO / "labels.txt", cwd=tmp_path)
    assert (DEMO / "labels.txt").read_text().splitlines()[7] in result.stdout
    assert "unavailable" not in result.stderr


def test_missing_system_packages_are_named(checkout):
    hidden = "-Ccmake.define.CMAKE_IGNORE_PATH=/usr/include;/include"
    result = call(sys.executable, "-m", "build", "--wheel", hidden, checkout, status=1)
    assert "apt-get install libflatbuffers-dev libfmt-dev" in result.stdout + result.stderr
