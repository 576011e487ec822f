"""Races Dunnock against its peers, each in its own process, in turns."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from statistics import median

import current_models
import report
from cases import (
    Case,
    case_for,
    corpus_cases,
    dunnock,
    input_flags,
    inspect,
    missing_exports,
    operations,
    read_outputs,
    suite,
)
from conversions import model_for
from peers import PACKAGES, PEERS, Arrays
from report import OURS, Entry, Result

HERE = Path(__file__).resolve().parent
IS_X86 = platform.machine() == "x86_64"


def measure(name: str, *arguments: int) -> float:
    """Builds one of the programs here that measure the machine, and gives what it prints."""
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, name)
        flags = ["-std=c++20", "-O2", "-ffp-contract=fast"]
        if IS_X86:  # On Arm, Clang 14 refuses this flag, and every core has NEON.
            flags.append("-march=native")
        subprocess.run(["clang++", *flags, HERE / f"{name}.cpp", "-o", program], check=True)
        return float(subprocess.check_output([program, *map(str, arguments)]))


def machine() -> str:
    """Its kinds of core, and the kernels that Dunnock takes there."""
    listing = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
    cores = " and ".join(re.findall(r"^ *Model name: +(.*)", listing, re.MULTILINE))
    kernels = re.findall(r"^cpu +available +(.*)", dunnock("backends"), re.MULTILINE)
    return f"{cores or platform.machine()}, with {kernels[0]}"


def peers_for(case: Case, wanted: list[str]) -> list[str]:
    peers = ["LiteRT" if case.model.suffix == ".tflite" else "ONNX Runtime", "OpenVINO", "MNN"]
    if case.quantized and "ONNX Runtime" in peers and IS_X86:  # Only there do its sums saturate.
        peers.append("ONNX Runtime (exact)")
    if not case.quantized and "ONNX Runtime" in peers:  # pnnx reads only ONNX, and only floats.
        peers.append("ncnn")
    if any(node["op"] == "Gelu" for node in inspect(case.model)["nodes"]):
        peers.append("MNN (exact)")
    return [peer for peer in peers if any(peer.startswith(name) for name in wanted)]


def take_turn(engine: str, flags: list[object], seconds: float, output: Path) -> dict | None:
    """One engine's figures from a new process, or None if a peer can't run the model."""
    if engine == OURS:
        dunnock("run", *flags, "-o", output)
        return json.loads(dunnock("bench", *flags, "--seconds", seconds, "--json"))
    command = [
        sys.executable,
        HERE / "peers.py",
        engine,
        *flags,
        "--seconds",
        seconds,
        "-o",
        output,
    ]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        reason = (done.stderr.strip().splitlines() or ["it crashed"])[-1]
        print(f"  {engine} can't run it: {reason[:200]}", file=sys.stderr)
        return None
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith('{"')))


def shaped_like(outputs: Arrays, ours: Arrays) -> Arrays:
    """Restores the axes of size 1 that a converter has dropped or added."""
    if [each.squeeze().shape for each in outputs] != [each.squeeze().shape for each in ours]:
        return outputs
    return [each.reshape(like.shape) for each, like in zip(outputs, ours, strict=True)]


def race(case: Case, threads: int, args: argparse.Namespace) -> Result:
    models = {name: model_for(name, case) for name in [OURS, *peers_for(case, args.peers)]}
    rounds: dict[str, list[dict]] = {name: [] for name, model in models.items() if model}
    right = dict.fromkeys(rounds, True)
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.npz")
        flags: list[object] = ["-t", threads, *input_flags(case.inputs, Path(scratch))]
        for _ in range(args.rounds):
            for engine in list(rounds):
                if figures := take_turn(engine, [models[engine], *flags], args.seconds, output):
                    rounds[engine].append(figures)
                    outputs = read_outputs(output)
                    if engine == OURS:  # Which goes first.
                        ours = outputs
                    right[engine] &= case.is_right(shaped_like(outputs, ours))
                else:
                    del rounds[engine]
    entries = [
        Entry(
            engine,
            right[engine],
            median(turn["median_ms"] for turn in turns),
            median(turn["load_ms"] + turn["first_run_ms"] for turn in turns),
            median(turn["peak_memory_bytes"] - turn["idle_memory_bytes"] for turn in turns) / 2**20,
        )
        for engine, turns in rounds.items()
    ]
    return Result(case.model.name, threads, operations(case), entries)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", help="files, or names in the corpus (default: the suite)"
    )
    parser.add_argument("--group", help="race current, or a group of the corpus such as cnn")
    parser.add_argument("-i", "--input", type=Path, action="append", default=[], help="a .npy file")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    threads = sorted({1, min(len(os.sched_getaffinity(0)), 4)})
    parser.add_argument("--threads", nargs="+", type=int, default=threads)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each engine in each round")
    parser.add_argument("--chart", type=Path, help="write an SVG chart of the leads here")
    parser.add_argument(
        "--list-exports",
        action="store_true",
        help="only name the models that PyTorch has yet to make",
    )
    return parser.parse_args()


def main() -> int:
    args = arguments()
    names = args.models or suite()
    if args.group == "current":
        names = current_models.NAMES
    elif args.group:
        names = [name for name, case in corpus_cases().items() if case["group"] == args.group]
    if args.list_exports:
        print(*missing_exports(names))
        return 0
    peak = measure("peak")
    results = []
    for name in names:
        case = case_for(name, args.input)
        for threads in args.threads:
            results.append(race(case, threads, args))
            print(f"{threads} {report.row(results[-1], peak)}", file=sys.stderr)

    print(machine(), end=". ")
    print(", ".join(f"{name} {version(package)}" for name, package in PACKAGES.items()), end=". ")
    print(f"One core's float32 peak is {peak:.0f} GFLOP/s.\n")
    print(report.tables(results, peak), end="")
    if args.chart:
        args.chart.write_text(report.chart(results))
    return int(not all(result.ours.right for result in results))


if __name__ == "__main__":
    sys.exit(main())
