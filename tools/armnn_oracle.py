"""Runs Arm NN 23.08's own end-to-end and deserializer tests on Dunnock's Arm NN library, and has
Arm NN read back and run the networks in them, as Dunnock's serializer writes them.

Arm NN comes from Debian 13, into build/armnn. tests/armnn/misses.toml explains each miss. It is an
error for another test to fail, or for one of those to pass.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from debian_packages import fetch

ROOT = Path(__file__).resolve().parent.parent
OURS = ROOT / "tests/armnn"
WORK = ROOT / "build/armnn"
SOURCE = WORK / "source/armnn-23.08"
RELEASE = WORK / "release"
EDITED = WORK / "edited"
LIBRARIES = ROOT / "build/release/lib"

# Arm NN's binaries need a newer C library than Debian 12's, so they run on their own.
PACKAGES = ("libarmnn-dev", "libarmnn33t64", "libarmnn-cpuref-backend33")
RUNTIMES = ("libc6", "libgcc-s1", "libstdc++6")
TEST_COUNT = 235 + 91
LEAST_SHARE = 0.97

END_TO_END = "src/backends/backendsCommon/test"
# Each applies to every file of the tests, and must change at least one.
EDITS = {
    # The back end is chosen, and the runs recorded, by fixtures/recording.hpp.
    r"\bOptimize\(": "oracle::optimize(",
    r"(\w+)->EnqueueWorkload\(": r"oracle::enqueue(*\1, ",
    # What needs Arm NN's private headers goes. Three tests look for layers in its private graph.
    r'#include [<"](TestUtils|Profiling|\.\./Deserializer|.*/SubgraphUtilsTest)\.hpp[>"]': "",
    r'(?s)TEST_CASE\("RefReshapeRemoval.*?\n\}': "",
    r"(?s)namespace armnn\s+\{\s+Graph& GetGraphForTesting.*": "",
    r"ProfilerManager& profilerManager = .*;": "",
    r"profilerManager\.GetProfiler\(\)": "runtime->GetProfiler(netId)",
}
ELEMENTS = {
    **{"Float16": "f2", "Float32": "f4", "Signed32": "i4", "Signed64": "i8", "Boolean": "?"},
    **{"QAsymmU8": "u1", "QAsymmS8": "i1", "QSymmS8": "i1", "QSymm16": "i2", "QSymmS16": "i2"},
}

Words = Sequence[str | Path]
Failures = dict[str, str]


def call(*command: str | Path, cwd: Path = WORK) -> None:
    subprocess.run(command, cwd=cwd, check=True, stdout=sys.stderr)


def attempt(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | variables
    return subprocess.run(
        command, env=environment, capture_output=True, errors="replace", timeout=300, check=False
    )


def edit_tests() -> list[Path]:
    """Copies the tests with the edits, and returns the units to compile."""
    deserializer = sorted(SOURCE.glob("src/armnnDeserializer/test/*.cpp"))
    # This one doesn't compile, and Arm NN's own build leaves it out.
    deserializer.remove(SOURCE / "src/armnnDeserializer/test/DeserializeElementwiseUnary.cpp")
    bodies = ("InstanceNormalization", "LogSoftmax", "QLstm", "SpaceToDepth")
    units = {
        "end_to_end": ["src/backends/reference/test/RefEndToEndTests.cpp"],
        "layers": [f"{END_TO_END}/{name}EndToEndTestImpl.cpp" for name in bodies]
        + ["src/armnn/AsyncExecutionCallback.cpp", "src/armnnTestUtils/TestUtils.cpp"],
        "deserializer": [str(path.relative_to(SOURCE)) for path in deserializer],
    }
    files = [SOURCE / name for names in units.values() for name in names]
    for pattern in (
        f"{END_TO_END}/*EndToEnd*.hpp",
        "src/armnnDeserializer/test/*.hpp",
        "src/armnn/AsyncExecutionCallback.hpp",
        "src/armnn/ResolveType.hpp",
        "include/armnnTestUtils/*.hpp",
    ):
        files += SOURCE.glob(pattern)
    unused = set(EDITS)
    for file in files:
        text = file.read_text(encoding="utf-8")
        for pattern, replacement in EDITS.items():
            text, count = re.subn(pattern, replacement, text)
            unused -= {pattern} if count else set()
        copy = EDITED / file.relative_to(SOURCE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text, encoding="utf-8")
    if unused:
        sys.exit(f"Arm NN's tests have changed, and have nothing that matches {unused}")

    schema = SOURCE / "src/armnnSerializer/ArmnnSchema.fbs"
    call("flatc", "--no-warnings", "--cpp", "-o", EDITED, schema)
    (EDITED / "main.cpp").write_text(
        "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n"
    )
    (EDITED / "schema.S").write_text(
        f'#define ARMNN_SERIALIZER_SCHEMA_PATH "{schema}"\n'
        '#include "src/armnnDeserializer/test/SchemaSerialize.s"\n'
        '.section .note.GNU-stack,"",%progbits\n'
    )
    for unit, names in units.items():
        includes = (f'#include "{name}"\n' for name in ["CommonTestUtils.hpp", *names])
        (EDITED / f"{unit}.cpp").write_text("".join(includes))
    return [EDITED / name for name in ("main.cpp", "schema.S", *(f"{u}.cpp" for u in units))]


def release_libraries() -> Path:
    return next(RELEASE.glob("usr/lib/*/libarmnn.so")).parent


def release_flags() -> tuple[Words, Words]:
    """For compiling and linking with Arm NN itself."""
    folder = release_libraries()
    linking = [folder / "libarmnn.so", folder / "libarmnnSerializer.so"]
    return [f"-I{RELEASE}/usr/include"], [
        *linking,
        "-Wl,--allow-shlib-undefined",
        f"-Wl,--dynamic-linker={next(folder.glob('ld-linux*'))}",
        f"-Wl,--disable-new-dtags,-rpath={folder}",
    ]


def build(program: Path, units: Sequence[Path], compiling: Words, linking: Words) -> Path:
    def compile_unit(unit: Path) -> Path:
        made = program.with_name(f"{program.name}_{unit.stem}.o")
        call("ccache", "clang++", "-O0", "-w", *compiling, "-c", unit, "-o", made)
        return made

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        call("clang++", *pool.map(compile_unit, units), "-o", program, "-pthread", *linking)
    return program


def build_tests() -> Path:
    folders = [
        *(ROOT / "compat/include", OURS / "fixtures"),
        *(EDITED / name for name in ("include", "src/armnn", "src/backends")),
        *(SOURCE / name for name in (".", "src/armnnUtils", "third-party")),
        EDITED,
    ]
    compiling = ["-std=c++14", "-DFMT_HEADER_ONLY", *(f"-I{folder}" for folder in folders)]
    linking = [f"-L{LIBRARIES}", f"-Wl,-rpath={LIBRARIES}", "-ldunnock_armnn", "-lflatbuffers"]
    return build(WORK / "tests", edit_tests(), compiling, linking)


def list_tests(program: Path) -> list[str]:
    """In order. Where two have one name, the second gets a suffix."""
    listing = attempt(program, "--list-test-cases").stdout
    names = re.findall(r"^\w+$", listing, re.M)
    return [f"{name}_again" if name in names[:i] else name for i, name in enumerate(names)]


def run_test(program: Path, number: int, backend: str, record: Path | None) -> str | None:
    """Why it fails, if it does. Each has a process to itself, in case it crashes."""
    variables = {"ORACLE_BACKEND": backend}
    if record:
        record.mkdir(parents=True)
        variables["ORACLE_RECORD"] = str(record)
    result = attempt(program, f"--first={number}", f"--last={number}", **variables)
    return (result.stdout + result.stderr or "it crashed") if result.returncode else None


def replay(program: Path, run: Path) -> str | None:
    """How Arm NN's outputs differ from ours by more than rounding, if they do."""
    result = attempt(program, release_libraries() / "armnn33", run)
    if result.returncode:
        return result.stderr or "Arm NN crashed"
    for binding, kind in re.findall(r"^(-?\d+) (\w+)$", result.stdout, re.M):
        ours, theirs = (
            np.fromfile(run / f"{stem}{binding}", ELEMENTS[kind]).astype(float)
            for stem in ("output", "replayed")
        )
        share = {"Float32": 1e-5, "Float16": 2e-3}.get(kind, 0)
        steps = 1 if kind.startswith("Q") else share
        if not np.allclose(ours, theirs, rtol=share, atol=steps, equal_nan=True):
            return f"output {binding} is {ours} here, and {theirs} in Arm NN"
    return None if result.stdout else "Arm NN gave no output"


def report(title: str, total: int, failures: Failures, explained: Failures) -> bool:
    """Prints the outcome, and says whether it is the expected one."""
    print(f"{title}: {total - len(failures)} of {total}")
    for name, why in failures.items():
        known = f"  miss {name}: {explained.get(name)}"
        print(known if name in explained else f"  FAILED {name}\n{why[:1500]}")
    for name in explained.keys() - failures.keys():
        print(f"  {name} is listed as a miss, but isn't one")
    return failures.keys() == explained.keys() and len(failures) <= (1 - LEAST_SHARE) * total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", default=["CpuRef", "CpuAcc"])
    backends = parser.parse_args().backends
    misses = tomllib.loads((OURS / "misses.toml").read_text())
    fetch(SOURCE.parent, "source", "--only-source", "armnn")
    fetch(RELEASE, "download", *PACKAGES, *RUNTIMES)
    tests = build_tests()
    names = list_tests(tests)
    if len(names) != TEST_COUNT:
        sys.exit(f"Arm NN has {TEST_COUNT} tests, but {len(names)} were found")

    records = WORK / "records"
    shutil.rmtree(records, ignore_errors=True)
    expected = True
    for backend in backends:
        failures = {}
        for number, name in enumerate(names, 1):
            record = records / name if backend == backends[0] else None
            if why := run_test(tests, number, backend, record):
                failures[name] = why
        expected &= report(f"Arm NN's tests on {backend}", len(names), failures, misses["tests"])

    compiling, linking = release_flags()
    reader = build(WORK / "replay", [OURS / "replay.cpp"], ["-std=c++17", *compiling], linking)
    runs = sorted(records.glob("*/*"))
    failures = {run.parent.name: why for run in runs if (why := replay(reader, run))}
    total = len({run.parent for run in runs})
    expected &= report("Networks that Arm NN reads back", total, failures, misses["read-back"])
    return 0 if expected and runs else 1


if __name__ == "__main__":
    sys.exit(main())
