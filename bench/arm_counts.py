"""Counts the instructions in one steady run of each model on emulated Arm cores, at one thread,
beside those of the format's own engine. It also checks every result, and that a quantised model
gives the same bits as on this machine. Counts are kept in build/counts/ until their program changes.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from statistics import geometric_mean

import emulation
import numpy as np
from cases import ROOT, Case, case_for, dunnock, input_flags, operations, read_outputs, suite
from emulation import CORES, FOLDER, HERE, Block
from peers import PACKAGES, Arrays
from report import figure

PROGRAM = ROOT / "build/aarch64-clang/bin/bench_counted"
HOME_PEERS = {".tflite": "LiteRT", ".onnx": "ONNX Runtime"}
PYTHON = "3.11"  # Debian 12's
PEER_ROOT = FOLDER / "debian"
WHEELS = FOLDER / "wheels"
# The emulator takes seconds over so many, and a first run's own work is then lost among them.
MOST_OPERATIONS_TO_WARM = 2e9


@dataclass
class Count:
    functions: dict[str, int]
    right: bool
    # Whether our results are those of this machine's build.
    same_bits: bool = False

    @property
    def total(self) -> int:
        return sum(self.functions.values())


def install_peers() -> None:
    """Unpacks Debian's Python for AArch64, and the peers' wheels."""
    sys.path.append(str(ROOT / "tools"))
    from debian_packages import fetch

    fetch(PEER_ROOT, "install", "python3", "libstdc++6", release="bookworm", architecture="arm64")
    if WHEELS.exists():
        return
    unfinished = WHEELS.with_suffix(".part")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--only-binary=:all:"]
    where = ["--target", str(unfinished), "--upgrade", "--python-version", PYTHON]
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 37)]
    wheels = [PACKAGES[peer] for peer in HOME_PEERS.values()]
    subprocess.run([*pip, *where, *platforms, *wheels], stdout=sys.stderr, check=True)
    unfinished.rename(WHEELS)


def peer_version(peer: str) -> str:
    return next(iter(distributions(name=PACKAGES[peer], path=[str(WHEELS)]))).version


def runs_once(case: Case) -> bool:
    return operations(case) > MOST_OPERATIONS_TO_WARM


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def kept(
    engine: str, core: str, cases: list[Case], measure: Callable[[list[Case]], Iterator[Count]]
) -> list[Count]:
    """Measures just the cases whose counts aren't kept already."""

    def path(case: Case) -> Path:
        key = hashlib.sha256(repr([engine, CORES[core], digest(case.model)]).encode())
        for value in case.inputs:
            key.update(value.tobytes())
        return FOLDER / f"{case.model.stem}-{key.hexdigest()[:16]}.json"

    paths = list(map(path, cases))
    missing = {file: case for file, case in zip(paths, cases) if not file.exists()}
    FOLDER.mkdir(parents=True, exist_ok=True)
    for file, count in zip(missing, measure(list(missing.values()))):
        file.write_text(json.dumps(asdict(count)))
    return [Count(**json.loads(file.read_text())) for file in paths]


def run_ours(
    program: Path, core: str, model: Path, inputs: Arrays, like: Arrays, *flags: str
) -> tuple[list[Block], Arrays]:
    """What ran, and the outputs, which have the types and shapes of `like`."""
    with tempfile.TemporaryDirectory() as scratch:
        given, made = Path(scratch, "inputs"), Path(scratch, "outputs")
        parts = [part for x in inputs for part in (np.array([x.ndim, *x.shape], np.int64), x)]
        given.write_bytes(b"".join(part.tobytes() for part in parts))
        [blocks] = emulation.count([program, *flags, model, given, made], core)
        with made.open("rb") as file:
            return blocks, [np.fromfile(file, x.dtype, x.size).reshape(x.shape) for x in like]


def count_ours(program: Path, core: str, cases: list[Case]) -> Iterator[Count]:
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            result = Path(scratch, "out.npz")
            dunnock("run", case.model, "-o", result, *input_flags(case.inputs, Path(scratch)))
            native = read_outputs(result)
        flags = ["--once"] if runs_once(case) else []
        blocks, outputs = run_ours(program, core, case.model, case.inputs, native, *flags)
        same_bits = all(a.tobytes() == b.tobytes() for a, b in zip(outputs, native, strict=True))
        yield Count(dict(emulation.by_function(blocks)), bool(case.is_right(outputs)), same_bits)


def count_peer(peer: str, core: str, cases: list[Case]) -> Iterator[Count]:
    """In one process, as Python is slow to start. The interpreter's own instructions are left out."""
    python = PEER_ROOT / f"usr/bin/python{PYTHON}"
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(index)) for index in range(len(cases))]
        for folder, case in zip(folders, cases):
            folder.mkdir()
            (folder / "model").symlink_to(case.model.resolve())
            np.savez(folder / "inputs.npz", *case.inputs)
            if runs_once(case):
                (folder / "once").touch()
        settings = ["-E", "OPENBLAS_NUM_THREADS=1", "-E", f"PYTHONPATH={WHEELS}"]
        command = [*settings, python, HERE / "counted_peer.py", peer, *folders]
        runs = emulation.count(command, core, PEER_ROOT)
        for folder, case, blocks in zip(folders, cases, runs, strict=True):
            own = [block for block in blocks if Path(block.file).name != python.name]
            right = case.is_right(read_outputs(folder / "outputs.npz"))
            yield Count(dict(emulation.by_function(own)), bool(right))


def compare(program: Path, core: str, cases: list[Case]) -> list[tuple[Count, Count]]:
    """Ours and the peer's, for each case."""
    ours = kept(digest(program), core, cases, partial(count_ours, program, core))
    theirs = {}
    for suffix, peer in HOME_PEERS.items():
        own = [case for case in cases if case.model.suffix == suffix]
        counts = kept(peer + peer_version(peer), core, own, partial(count_peer, peer, core))
        theirs.update({case.model: count for case, count in zip(own, counts)})
    return [(count, theirs[case.model]) for case, count in zip(cases, ours)]


def cell(count: Count) -> str:
    millions = figure(count.total / 1e6)
    return millions if count.right else f"({millions} wrong)"


def table(cases: list[Case], results: dict[str, list[tuple[Count, Count]]]) -> str:
    header = [f"{core}: Dunnock | Peer | Ratio" for core in results]
    lines = [f"| Model | {' | '.join(header)} | Same bits |"]
    lines.append("|---|" + "--:|" * 3 * len(results) + "---|")
    for case, pairs in zip(cases, zip(*results.values())):
        cells = [f"{cell(a)} | {cell(b)} | **{a.total / b.total:.2f}**" for a, b in pairs]
        same = "yes" if all(ours.same_bits for ours, _ in pairs) else "no"
        lines.append(f"| {case.model.stem} | {' | '.join(cells)} | {same * case.quantized} |")
    for name, summarise in (("Geometric mean", geometric_mean), ("Most", max)):
        ratios = [summarise([a.total / b.total for a, b in pairs]) for pairs in results.values()]
        lines.append(f"| {name} | {' | '.join(f'| | **{each:.2f}**' for each in ratios)} | |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", help="files, or names in the corpus (default: the suite)"
    )
    parser.add_argument(
        "--cores", nargs="+", choices=CORES, default=["cortex-a72", "cortex-a76", "max"]
    )
    parser.add_argument("--program", type=Path, default=PROGRAM, help="a build of bench_counted")
    parser.add_argument("--profile", type=int, metavar="ROWS", help="also show our top functions")
    args = parser.parse_args()
    cases = [case_for(name, []) for name in args.models or suite()]
    for case in cases:
        if case.model.suffix not in HOME_PEERS:
            sys.exit(f"{case.model} has no peer, as it is neither a .tflite nor an .onnx file.")
    install_peers()
    results = {}
    for core in args.cores:
        print(f"Counting on {core}", file=sys.stderr)
        results[core] = compare(args.program, core, cases)
        for case, (ours, _) in zip(cases, results[core] if args.profile else []):
            print(f"{case.model.stem} on {core}")
            print(emulation.profile(Counter(ours.functions), args.profile), end="\n\n")
    print(", ".join(f"{peer} {peer_version(peer)}" for peer in HOME_PEERS.values()), end=". ")
    print(f"Millions of instructions.\n\n{table(cases, results)}")
    return int(not all(ours.right for pairs in results.values() for ours, _ in pairs))


if __name__ == "__main__":
    sys.exit(main())
