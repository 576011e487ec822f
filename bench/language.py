"""Races Dunnock against onnxruntime-genai and llama.cpp on 4-bit language models, in turns."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from language_engines import ENGINES
from language_models import SOURCES, folder_of
from race import measure
from report import OURS

HERE = Path(__file__).resolve().parent
# How each figure is headed and shown. The first two are speeds, and the others are costs.
FIGURES = {
    "prompt": ("Prompt, tokens/s", ".0f"),
    "decoding": ("Decoding, tokens/s", ".1f"),
    "start": ("First token, s", ".2f"),
    "memory": ("Memory, MiB", ".0f"),
}


def take_turn(*words: object) -> dict[str, float]:
    command = [sys.executable, HERE / "language_engines.py", *words]
    # NumPy's own workers would spin for a while after it is imported.
    settings = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output(list(map(str, command)), env=settings)
    return json.loads(printed.splitlines()[-1])


def race(folder: Path, prompt: int, threads: int, args: argparse.Namespace) -> str:
    engines = [OURS, *args.peers]
    turns: dict[str, list[dict[str, float]]] = {engine: [] for engine in engines}
    for _ in range(args.rounds):
        for engine in engines:
            turns[engine].append(take_turn(engine, folder, threads, prompt, args.tokens))
    medians = {
        engine: {key: median(turn[key] for turn in turns[engine]) for key in FIGURES}
        for engine in engines
    }
    rows = [["", *(head for head, _ in FIGURES.values())], ["---", *["--:"] * len(FIGURES)]]
    for engine in engines:
        rows.append([engine, *(format(medians[engine][key], FIGURES[key][1]) for key in FIGURES)])
    if args.peers:
        leads = [
            medians[OURS][key] / max(medians[peer][key] for peer in args.peers)
            for key in ("prompt", "decoding")
        ]
        rows.append(["Lead over the fastest", *(f"{lead:.2f}" for lead in leads), "", ""])
    weights = sum(file.stat().st_size for file in folder.glob("model.onnx*"))
    rate = measure("bandwidth", weights, threads)
    head = (
        f"{folder.name}: a prompt of {prompt}, then {args.tokens} tokens. Threads: {threads}, "
        f"which read memory of its size at {rate:.1f} GB/s."
    )
    return "\n".join([head, "", *(f"| {' | '.join(row)} |" for row in rows), ""])


def setting(text: str) -> tuple[int, int]:
    prompt, threads = text.split(":")
    return int(prompt), int(threads)


def main() -> None:
    peers = [engine for engine in ENGINES if engine != OURS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=SOURCES, default=list(SOURCES)[:1])
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument(
        "--settings",
        nargs="+",
        type=setting,
        default=[(128, 1), (2000, 2)],
        metavar="PROMPT:THREADS",
    )
    parser.add_argument("--tokens", type=int, default=64, help="to decode after the prompt")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for name in args.models:
        for prompt, threads in args.settings:
            print(race(folder_of(name), prompt, threads, args), flush=True)


if __name__ == "__main__":
    main()
