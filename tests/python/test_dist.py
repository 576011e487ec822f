"""What `./dev package` has left in dist/, installed as users would."""

import json
import platform
import re
import shlex
import shutil
import sys
import zipfile

import numpy as np
import pytest
from clean_roots import PYTHONS, make_root
from cli_models import DEMO
from debian_packages import ARCHITECTURES
from installed import ROOT, RUNTIMES, Install, call, needed
from PIL import Image

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="packages are made on x86-64"),
]

CLASSIFY = """
import ctypes
import dunnock
import numpy as np

ctypes.CDLL(dunnock.delegate_path()).tflite_plugin_create_delegate
model = dunnock.load("/demo/digits.onnx")
image, _ = dunnock.frame_input(np.load("/demo/seven.npy"), model.inputs[0])
print(dunnock.classify(model, model.run(image), labels="/demo/labels.txt")[0].label)
print(dunnock._core.__file__.rpartition("/")[2])
"""


@pytest.fixture(scope="module", params=ARCHITECTURES)
def processor(request):
    return request.param


def built(pattern):
    files = list((ROOT / "dist").glob(pattern))
    assert len(files) == 1, f"dist/ should have one {pattern}; run ./dev package"
    return files[0]


@pytest.fixture(scope="module")
def deb(processor):
    return built(f"dunnock_*_{ARCHITECTURES[processor]}.deb")


@pytest.fixture(scope="module")
def wheel(processor):
    return built(f"dunnock-*-cp311-abi3-manylinux_*_{processor}.whl")


@pytest.fixture(scope="module")
def unpacked(deb, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    call("dpkg-deb", "--extract", deb, folder)
    return Install(folder / "usr", folder)


def emulator(processor):
    return ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu") if processor == "aarch64" else ()


@pytest.fixture(params=PYTHONS)
def root(request, processor, tmp_path):
    root = make_root(tmp_path / "root", processor, request.param)
    assert not list(root.folder.glob("usr/bin/*cc")) + list(root.folder.glob("usr/bin/clang*"))
    shutil.copytree(DEMO, root.folder / "demo")
    photo = Image.open(DEMO / "seven.png").convert("RGB")
    photo.save(root.folder / "demo/seven.jpg")
    np.save(root.folder / "demo/seven.npy", np.asarray(photo))
    yield root
    shutil.rmtree(root.folder)


def check_command(root, command):
    arguments = "run", "/demo/digits.onnx", "-i", "/demo/seven.jpg", "--labels", "/demo/labels.txt"
    result = root.call(command, *arguments, "--top", 1, "-b", "opencl,cpu,ref")
    assert "seven" in result.stdout
    # The plug-in loads and looks for a driver, though the system has nothing of OpenCL.
    assert "no OpenCL driver was found in libOpenCL.so.1 (absent)" in result.stderr


def test_the_deb_in_a_clean_root(root, deb):
    shutil.copy(deb, root.folder / "tmp")
    root.call("dpkg", "--install", f"/tmp/{deb.name}")
    check_command(root, "dunnock")
    load = "import ctypes, sys; [ctypes.CDLL(name) for name in sys.argv[1:]]"
    root.call("python3", "-c", load, "libdunnock_armnn.so.0", "libdunnock_delegate.so")
    root.call("dpkg", "--purge", "dunnock")
    assert not list(root.folder.glob("usr/**/*dunnock*"))


def test_the_tarball_in_a_clean_root(root):
    tarball = built(f"dunnock-*-linux-{root.processor}.tar.gz")
    call("tar", "-xf", tarball, "-C", root.folder / "home")
    check_command(root, f"/home/{tarball.name.removesuffix('.tar.gz')}/bin/dunnock")


def test_the_wheel_in_a_clean_root(root, wheel):
    wheels = root.folder / "tmp"
    shutil.copy(wheel, wheels)
    target = "--python-version", PYTHONS[root.release], "--only-binary=:all:"
    target += "--platform", f"manylinux_2_28_{root.processor}"
    call(sys.executable, "-m", "pip", "download", *target, "--dest", wheels, "numpy")
    (pip,) = root.folder.glob("usr/share/python-wheels/pip-*.whl")
    root.call("python3", "-m", "venv", "--without-pip", "/venv")
    install = "install", "--no-compile", "--no-index", "--find-links", "/tmp", "dunnock"
    root.call("/venv/bin/python", f"/{pip.relative_to(root.folder)}/pip", *install)
    check_command(root, "/venv/bin/dunnock")
    label, module = root.call("/venv/bin/python", "-c", CLASSIFY).stdout.split()
    assert label == "seven"
    assert (module == "_core.abi3.so") == (root.release == "trixie")


def test_the_wheel_suits_ubuntu_22_04(wheel, processor):
    report = json.loads(call(sys.executable, "-m", "auditwheel", "show", "--json", wheel).stdout)
    assert report["overall_tag"] == f"manylinux_2_35_{processor}"
    assert wheel.name.endswith(f"-{report['overall_tag']}.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {"dunnock/py.typed", "dunnock/_core.pyi", "dunnock/licences/nanobind"} <= set(names)
    assert "dunnock/licences/ffmpeg/COPYING.LGPLv2.1" in names
    assert all(name.startswith("dunnock") for name in names)
    assert wheel.stat().st_size < 30_000_000


def test_the_deb_needs_only_what_it_says(deb, unpacked):
    depends = call("dpkg-deb", "--field", deb, "Depends").stdout
    assert depends == "libc6 (>= 2.35), libgcc-s1, libstdc++6 (>= 12)\n"
    files = [unpacked.prefix / "bin/dunnock", *unpacked.prefix.glob("lib/**/*.so")]
    assert len(files) > 5
    for file in files:
        assert [n for n in needed(file) if not re.fullmatch(f"{RUNTIMES}|libdunnock", n)] == []
        versions = re.findall(r"GLIBC_2\.(\d+)", call("readelf", "--version-info", file).stdout)
        assert max(map(int, versions)) <= 35, file
    assert (unpacked.prefix / "share/man/man1/dunnock.1").is_file()


def test_programs_build_against_the_deb(unpacked, processor, tmp_path):
    run = *emulator(processor), tmp_path / "program", DEMO / "digits.onnx", tmp_path / "seven.pgm"
    Image.open(DEMO / "seven.png").save(run[-1])
    compiling = f"{processor}-linux-gnu-gcc", ROOT / "examples/c/best_class.c", "-o", run[-3]
    call(*compiling, "-static", *unpacked.pkg_config("--cflags", "--libs", "--static"))
    assert call(*run).stdout.startswith("class 7, ")

    compiler = f"-DCMAKE_CXX_COMPILER={processor}-linux-gnu-g++"
    program = unpacked.build("examples/build_graph", compiler) / "build_graph"
    assert "1 xor 0 = 1" in call(*emulator(processor), program).stdout


def test_the_codecs_hold_no_gpl_code(unpacked):
    (module,) = unpacked.prefix.glob("lib/dunnock/codecs-*.so")
    code = module.read_bytes()
    assert set(re.findall(rb"lib\w+ license: ([^\0]+)", code)) == {b"LGPL version 2.1 or later"}
    assert b"x264 - core %d%s" not in code and b"x265 HEVC encoder" not in code
    licensed = {p.parent.name for p in unpacked.prefix.glob("share/doc/dunnock/licences/*/[CL]*")}
    assert licensed == {"dav1d", "ffmpeg", "libde265", "libheif", "libzip", "zlib"}


def test_the_codecs_read_all_that_the_tests_give(unpacked, processor, tmp_path):
    command = shlex.join([*emulator(processor), str(unpacked.prefix / "bin/dunnock")])
    (tmp_path / "dunnock").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (tmp_path / "dunnock").chmod(0o755)
    tests = [f"tests/python/test_cli_{name}.py" for name in ("media", "sound", "video")]
    call(sys.executable, "-m", "pytest", *tests, env={"DUNNOCK_BIN": tmp_path}, cwd=ROOT)
