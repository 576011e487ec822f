"""Programs written for Arm NN, built against an installed Dunnock."""

import shutil

import numpy as np
import pytest
import tflite_models as tflite
from installed import ROOT, WARNINGS, call, installed  # noqa: F401
from PIL import Image

HEADERS = ROOT / "compat/include"


def classes(build, model, photo):
    lines = call(build / "armnn_classify", model, photo).stdout.splitlines()
    return [int(line.split()[1].rstrip(":")) for line in lines]


@pytest.mark.full
def test_example_fixes_a_dynamic_batch(installed, tmp_path):  # noqa: F811
    """The model's scores are the photo's mean red, green and blue."""
    pixels = tflite.given(np.zeros((1, 4, 4, 3), np.uint8), 1.0, shapeSignature=[-1, 4, 4, 3])
    mean = tflite.Node(
        "MEAN",
        [pixels, tflite.ints([1, 2])],
        [tflite.result(np.uint8, 1.0)],
        tflite.options("Reducer"),
    )
    (tmp_path / "mean.tflite").write_bytes(tflite.build(tflite.Graph(mean)))
    Image.new("RGB", (9, 7), (90, 10, 200)).save(tmp_path / "violet.png")
    build = installed.build("examples/armnn")
    assert classes(build, tmp_path / "mean.tflite", tmp_path / "violet.png") == [2, 0, 1]


@pytest.mark.full
def test_example_agrees_with_arm_nn(installed, shared, tmp_path):  # noqa: F811
    """Needs libarmnn-dev, libarmnntfliteparser-dev and libarmnn-cpuref-backend22."""
    copy = shutil.copytree(ROOT / "examples/armnn", tmp_path / "with_armnn")
    builds = [installed.build("examples/armnn"), installed.build(copy, "-DUSE_ARMNN=ON")]
    libraries = [call("ldd", build / "armnn_classify").stdout for build in builds]
    assert ["libarmnn.so" in text for text in libraries] == [False, True]
    assert ["libdunnock_armnn.so" in text for text in libraries] == [True, False]
    model = shared / "models/mobilenet_v1_025_224_uint8.tflite"
    ours, theirs = (classes(build, model, shared / "samples/parrot.jpg") for build in builds)
    assert ours == theirs
    assert ours[0] == 89


@pytest.mark.full
@pytest.mark.parametrize(
    "header", sorted(str(path.relative_to(HEADERS)) for path in HEADERS.rglob("*.hpp"))
)
def test_header_compiles_alone(header, tmp_path):
    """As C++14, but for the one that would then need another library. One needs Mapbox's variant."""
    (tmp_path / "alone.cpp").write_text(f"#include <{header}>\n")
    standard = 17 if header == "armnnUtils/Filesystem.hpp" else 14
    call(
        "c++",
        f"-std=c++{standard}",
        "-fsyntax-only",
        *WARNINGS,
        f"-I{HEADERS}",
        tmp_path / "alone.cpp",
    )
