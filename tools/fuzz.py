"""Runs the fuzzers of the `sanitize` preset, on seeds from the files that the tests make and read.

What each has learnt stays in build/fuzz/NAME/, and its findings in build/fuzz/findings/. Once one
is fixed, move it to tests/fuzz/PROGRAM/, where the tests run it.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/fuzz"
MOST_BYTES = 1 << 14
# The program of each fuzzer.
FUZZERS = {
    "tflite": "model",
    "onnx": "model",
    "armnn": "model",
    "dnk": "compiled",
    "inputs": "inputs",
}
INPUT_SUFFIXES = (".npy", ".npz", ".pb", ".txt", ".csv")


def fuzzer_for(path: Path, contents: bytes) -> str | None:
    if contents[4:8] == b"TFL3":
        return "tflite"
    if path.suffix == ".armnn":
        return "armnn"
    if path.suffix in INPUT_SUFFIXES:
        return "inputs"
    return "onnx" if contents.startswith(b"\x08") else None


def seeds(scratch: Path) -> Iterator[tuple[str, bytes]]:
    made, compiled = scratch / "made", scratch / "model.dnk"
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", f"--basetemp={made}"], cwd=ROOT, check=True
    )
    examples = Path(onnx.__file__).parent / "backend/test/data/node"
    shared = [
        path for name in ("operators", "armnn") for path in ROOT.parent.glob(f"shared/{name}/*")
    ]
    for path in (*made.rglob("*"), *examples.glob("*/model.onnx"), *shared):
        if not path.is_file() or path.stat().st_size > MOST_BYTES:
            continue
        if name := fuzzer_for(path, contents := path.read_bytes()):
            yield name, contents
        if name in ("tflite", "onnx"):
            command = (ROOT / "build/release/bin/dunnock", "compile", path, "-o", compiled)
            if subprocess.run(command, capture_output=True, check=False).returncode == 0:
                yield "dnk", compiled.read_bytes()


def gather_seeds() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name, contents in seeds(Path(scratch)):
            (WORK / name).mkdir(parents=True, exist_ok=True)
            (WORK / name / hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def fuzz(name: str, seconds: int) -> bool:
    (WORK / "findings").mkdir(exist_ok=True)
    command = [
        str(ROOT / "build/sanitize/bin" / f"fuzz_{FUZZERS[name]}"),
        str(WORK / name),
        *map(str, (ROOT / "tests/fuzz").glob(FUZZERS[name])),
        f"-artifact_prefix={WORK}/findings/{name}-",
        f"-max_total_time={seconds}",
        f"-max_len={MOST_BYTES}",
        "-entropic=0",  # Its accounts would take three quarters of the time.
        "-len_control=0",
        "-timeout=10",
        "-rss_limit_mb=2048",
    ]
    log = WORK / f"{name}.log"
    with log.open("w") as stream:
        status = subprocess.run(command, stderr=stream, check=False).returncode
    ending = log.read_text(errors="replace").splitlines()[-40 if status else -1 :]
    print(f"{name}:", "\n".join(ending), flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FUZZERS, default=list(FUZZERS))
    parser.add_argument("--seconds", type=int, default=1200, help="for each fuzzer")
    args = parser.parse_args()
    if not all((WORK / name).is_dir() for name in args.only):
        gather_seeds()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return int(not all(list(pool.map(lambda name: fuzz(name, args.seconds), args.only))))


if __name__ == "__main__":
    sys.exit(main())
