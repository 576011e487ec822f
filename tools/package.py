"""Leaves a .deb, a tarball and a wheel for each processor in dist/, all from one build of it.

It runs on Debian for x86-64, with what `./dev package` installs.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from sysconfig import get_path

from debian_packages import ARCHITECTURES, fetch

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
# The Debian release that has each Python's headers.
PYTHONS = {"3.11": "bookworm", "3.13": "trixie"}
TARGETS = ("dunnock", "dunnock_armnn", "dunnock_armnn_static", "dunnock_manual", "dunnock_wheel")


def call(*command: str | Path, cwd: Path = ROOT) -> None:
    subprocess.run(command, cwd=cwd, check=True, stdout=sys.stderr)


def build(processor: str) -> Path:
    preset = f"{processor}-package"
    needs = ROOT / f"build/{preset}-needs"
    call(ROOT / "tools/build-codecs", processor, needs / "codecs")
    for version, release in PYTHONS.items():
        request = "download", f"libpython{version}-dev"
        folder = needs / "python" / version
        fetch(folder, *request, release=release, architecture=ARCHITECTURES[processor])
    # These lead CMake to nanobind and NumPy. In a cross build, it doesn't find them by itself.
    python = f"-DPython_EXECUTABLE={sys.executable}", f"-DPython_INCLUDE_DIR={get_path('include')}"
    call("cmake", "--preset", preset, "--log-level=WARNING", *python)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    call("cmake", "--build", "--preset", preset, "--parallel", jobs, "--target", *TARGETS)
    return ROOT / "build" / preset


def make_wheel(built: Path, processor: str, work: Path) -> Path:
    """auditwheel gives it the oldest tag that it deserves, and fails if it needs another library."""
    call("cmake", "--install", built, "--strip", "--component", "python", "--prefix", work)
    settings = {
        "wheel.cmake": "false",
        "wheel.platlib": "true",
        "wheel.packages": work / "dunnock",
        "wheel.tags": f"cp311-abi3-linux_{processor}",
    }
    flags = [f"-C{name}={value}" for name, value in settings.items()]
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", work / "plain", *flags)
    (plain,) = work.glob("plain/*.whl")
    call(sys.executable, "-m", "auditwheel", "repair", "--patcher=none", "-w", work, plain)
    (wheel,) = work.glob("*.whl")
    return wheel


def dependencies(wheel: Path) -> str:
    """dpkg-shlibdeps can't be asked of another processor, but the wheel holds the same code."""
    (minor,) = re.findall(r"manylinux_2_(\d+)", wheel.name)
    query = "dpkg-query", "--show", "--showformat=${Version}", "libstdc++6"
    gcc = subprocess.check_output(query, text=True).partition(".")[0]
    return f"libc6 (>= 2.{minor}), libgcc-s1, libstdc++6 (>= {gcc})"


def make_deb_and_tarball(built: Path, processor: str, depends: str, work: Path) -> list[Path]:
    settings = {"ARCHITECTURE": ARCHITECTURES[processor], "DEPENDS": depends, "SHLIBDEPS": "OFF"}
    flags = [w for k, v in settings.items() for w in ("-D", f"CPACK_DEBIAN_PACKAGE_{k}={v}")]
    call("cpack", "-G", "DEB;TGZ", "-B", work, *flags, cwd=built)
    return [*work.glob("*.deb"), *work.glob("*.tar.gz")]


def package(processor: str) -> None:
    built = build(processor)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        wheel = make_wheel(built, processor, work)
        for file in wheel, *make_deb_and_tarball(built, processor, dependencies(wheel), work):
            print(shutil.copy(file, DIST))
    # The LGPL asks that these be offered with the packages.
    with tarfile.open(DIST / f"codec-sources-{processor}.tar", "w") as sources:
        sources.add(f"{built}-needs/codecs/sources", "codec-sources")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("processors", nargs="*", help="x86_64 or aarch64; both by default")
    processors = parser.parse_args().processors or list(ARCHITECTURES)
    if unknown := set(processors) - set(ARCHITECTURES):
        parser.error(f"{min(unknown)} is neither x86_64 nor aarch64")
    if platform.machine() != "x86_64":
        parser.error("it needs an x86-64 machine; here, run ./dev build and then cpack")
    DIST.mkdir(exist_ok=True)
    for processor in processors:
        for name in processor, ARCHITECTURES[processor]:
            for stale in DIST.glob(f"dunnock*{name}.*"):
                stale.unlink()
        package(processor)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.exit(f"{' '.join(map(str, failure.cmd))} failed")
