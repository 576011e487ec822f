"""Measures what a host program meets: many sessions, and compiled models."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import race
from cases import DUNNOCK, Case, case_for, corpus_cases, dunnock, input_flags

ROUNDS = 7
DEFAULT_SPIN = 500
# Silero takes 512 samples at 16 kHz.
VOICE_PERIOD = 32_000
# Twenty models that see five frames a second.
FRAME_PERIOD = 200_000
SMALL_MODEL_MS = 10


def sessions(
    folder: Path,
    cases: list[Case],
    seconds: float,
    period: int = 0,
    copies: int = 1,
    threads: int = 1,
    spin: int = DEFAULT_SPIN,
) -> dict[str, float]:
    words: list[object] = [
        DUNNOCK.with_name("bench_sessions"),
        seconds,
        period,
        copies,
        threads,
        spin,
    ]
    for index, case in enumerate(cases):
        np.savez(folder / f"{index}.npz", *case.inputs)
        words += [case.model, folder / f"{index}.npz"]
    return dict(json.loads(subprocess.check_output(list(map(str, words)))))


def throughput(folder: Path) -> None:
    print("| Model | Two one-thread sessions over one |\n|---|--:|")
    for name in ("mobilenet_v2_224_int8.tflite", "yolox_nano_fp32.onnx", "kws_dscnn_int8.tflite"):
        case = case_for(name, [])
        rates = [
            [sessions(folder, [case], 0.5, copies=copies)["runs_per_second"] for copies in (1, 2)]
            for _ in range(ROUNDS)
        ]
        print(f"| {case.model.stem} | {median(two / one for one, two in rates):.2f} |")


def paced(folder: Path) -> None:
    voice = case_for("silero_vad_fp32.onnx", [])
    every = (case_for(name, []) for name in corpus_cases())
    small = [case for case in every if sessions(folder, [case], 0.01)["median_ms"] < SMALL_MODEL_MS]
    print("| Load | Context | Median, ms | p99, ms | Cores busy |\n|---|---|--:|--:|--:|")
    loads = {
        "50 voice sessions, each every 32 ms": ([voice], VOICE_PERIOD, 50),
        f"{len(small[:20])} models, each every 200 ms": (small[:20], FRAME_PERIOD, 1),
    }
    for name, (cases, period, copies) in loads.items():
        for threads, spin in ((1, 0), (2, 0), (2, DEFAULT_SPIN)):
            found = sessions(folder, cases, 5, period, copies, threads, spin)
            context = f"{threads} threads, spin {spin} µs" if threads > 1 else "1 thread"
            figures = (f"{found[key]:.2f}" for key in ("median_ms", "p99_ms", "cores"))
            print(f"| {name} | {context} |", " | ".join(figures), "|")


def compiled(folder: Path) -> None:
    print("| Model | ONNX Runtime, ms | From .onnx | From .dnk | Mapped | Lead of .dnk |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in ("resnet50_fp32", "resnet50_int8", "minilm_fp32"):
        case, saved, output = case_for(name, []), folder / "model.dnk", folder / "out.npz"
        dunnock("compile", case.model, "-o", saved)
        flags: list[object] = ["-t", 2, *input_flags(case.inputs, folder)]
        turns: list[tuple[str, list[object]]] = [
            ("ONNX Runtime", [case.model]),
            (race.OURS, [case.model]),
            (race.OURS, [saved]),
            (race.OURS, [saved, "--map"]),
        ]
        times: list[list[float]] = [[] for _ in turns]
        for _ in range(ROUNDS):
            for (engine, words), own in zip(turns, times):
                figures = race.take_turn(engine, words + flags, 0, output)
                if figures is None or (
                    engine == race.OURS and not case.is_right(race.read_outputs(output))
                ):
                    sys.exit(f"{engine} fails on {words[0]}")
                own.append(figures["load_ms"])
        loads = [median(own) for own in times]
        cells = " | ".join(f"{load:.0f}" for load in loads)
        print(f"| {name} | {cells} | {loads[0] / loads[2]:.1f} |")


PARTS = {part.__name__: part for part in (throughput, paced, compiled)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    with tempfile.TemporaryDirectory() as scratch:
        for name in parser.parse_args().parts:
            PARTS[name](Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main()
