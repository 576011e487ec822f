"""The build, installed into a temporary prefix, and ways to build programs against it there.

A test module takes the fixture with `from installed import installed  # noqa: F401`.
"""

import functools
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/release"
WARNINGS = ("-Wall", "-Wextra", "-Werror")
RUNTIMES = r"libstdc\+\+|libgcc_s|libm|libc|libdl|libpthread|ld-linux[\w-]*"


def call(*command, status=0, env=None, cwd=None):
    """Runs a command, checks its exit status, and returns the finished process."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        cwd=cwd,
        timeout=3600,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def needed(file):
    """The shared libraries that a file links to."""
    return re.findall(r"\(NEEDED\).*\[(.*)\.so", call("readelf", "--dynamic", file).stdout)


@dataclass(frozen=True)
class Install:
    prefix: Path
    scratch: Path

    def build(self, project, *options):
        """Copies a CMake project out of the checkout, builds it, and returns its build folder.

        `project` is a path from the project's root, such as "examples/classify", or an absolute one.
        """
        return build_once(self, ROOT / project, options)

    def pkg_config(self, *options):
        """The flags that pkg-config gives for Dunnock."""
        env = {"PKG_CONFIG_LIBDIR": self.prefix / "lib/pkgconfig"}
        return shlex.split(call("pkg-config", *options, "dunnock", env=env).stdout)


@functools.cache
def build_once(install, project, options):
    source = install.scratch / project.name
    shutil.copytree(project, source, ignore=shutil.ignore_patterns("build"))
    call(
        *("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", *options),
        f"-DCMAKE_PREFIX_PATH={install.prefix}",
        env={"CFLAGS": " ".join(WARNINGS), "CXXFLAGS": " ".join(WARNINGS)},
    )
    call("cmake", "--build", source / "build")
    return source / "build"


@functools.cache
def install_build(build, scratch):
    """Installs, and then moves the result, so that nothing can depend on where it was put."""
    call("cmake", "--install", build, "--prefix", scratch / "first")
    return Install((scratch / "first").rename(scratch / "prefix"), scratch)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return install_build(BUILD, tmp_path_factory.getbasetemp() / "installed")
