"""Runs real packages on their own engines and on Dunnock's drop-in modules, checks that the results
are the same, and times both. Each turn is a new process, and the engines take turns."""

import argparse
import importlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeVar

import numpy as np
from drop_in_packages import CACHE, PACKAGES, QUIET, Package

T = TypeVar("T")


@dataclass
class Turn:
    results: list[list[Any]]
    first_seconds: float
    all_seconds: float


def in_child(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def named(name: str) -> Package:
    return next(package for package in PACKAGES if package.name == name)


def prepare(name: str) -> None:
    named(name).prepare()


def use_engine(is_litert: bool, is_ours: bool, threads: int | None) -> None:
    """Imports the engine. `threads` takes the place of what the package asks it for."""
    if is_ours:
        importlib.import_module("dunnock.litert" if is_litert else "dunnock.onnxruntime").install()
    engine = importlib.import_module("ai_edge_litert.interpreter" if is_litert else "onnxruntime")
    if threads is None:
        return
    made = engine.Interpreter if is_litert else engine.InferenceSession
    construct = made.__init__

    def interpreter(self: object, *arguments: Any, **keywords: Any) -> None:
        construct(self, *arguments, **{**keywords, "num_threads": threads})

    def session(self: object, model: Any, sess_options: Any = None, **keywords: Any) -> None:
        options = sess_options or engine.SessionOptions()
        options.intra_op_num_threads = threads
        construct(self, model, options, **keywords)

    made.__init__ = interpreter if is_litert else session


def take_turn(name: str, is_ours: bool, threads: int | None) -> Turn:
    # With one thread, processor time is the same as the clock's, but other programs don't add to it.
    clock = time.process_time if threads == 1 else time.perf_counter
    start = clock()
    use_engine(name.endswith("litert"), is_ours, threads)
    work = named(name).work()
    results = [next(work)]
    first = clock()
    results += work
    turn = Turn(results, first - start, clock() - start)
    peers = ("onnxruntime.capi._pybind_state", "ai_edge_litert._pywrap_litert_interpreter_wrapper")
    assert any(peer in sys.modules for peer in peers) != is_ours, "the wrong engine ran"
    return turn


def difference(ours: list[list[Any]], theirs: list[list[Any]]) -> float:
    """The largest error, as a share of its array's largest value. All else must be equal."""
    if [*map(len, ours)] != [*map(len, theirs)]:
        return np.inf
    errors = [0.0]
    for found, wanted in zip(sum(ours, []), sum(theirs, [])):
        if not isinstance(wanted, np.ndarray):
            errors.append(0 if found == wanted else np.inf)
        elif (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
            errors.append(np.inf)
        else:
            errors.append(np.abs(found - wanted).max() / np.abs(wanted).max())
    return float(np.max(errors))


def race(name: str, rounds: int, threads: int | None) -> bool:
    """Prints the package's row, and gives whether the results are the same."""
    package = named(name)
    for library in package.libraries:
        importlib.import_module(library)
    pairs = [
        [in_child(take_turn, name, is_ours, threads) for is_ours in (False, True)]
        for _ in range(rounds)
    ]
    error = float(np.max([difference(ours.results, theirs.results) for theirs, ours in pairs]))
    cells = [name, f"{error:.0e}"]
    for part in ("first_seconds", "all_seconds"):
        theirs, ours = (median(getattr(turn, part) for turn in turns) for turns in zip(*pairs))
        cells += [f"{theirs * 1e3:,.0f}", f"{ours * 1e3:,.0f}", f"{theirs / ours:.2f}"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return error <= package.tolerance


def main() -> None:
    names = [package.name for package in PACKAGES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help=f"of {', '.join(names)}; the default is all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, help="the default is what each package asks for")
    arguments = parser.parse_args()
    if unknown := set(arguments.packages) - set(names):
        parser.error(f"there is no package {', '.join(unknown)}")
    os.environ.update(QUIET)
    CACHE.mkdir(parents=True, exist_ok=True)
    print("| Package | Difference | First, own | Dunnock | Ratio | All, own | Dunnock | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|", flush=True)
    wrong = []
    for name in arguments.packages or names:
        in_child(prepare, name)
        if not in_child(race, name, arguments.rounds, arguments.threads):
            wrong.append(name)
    if wrong:
        sys.exit(f"The results differ for {', '.join(wrong)}")


if __name__ == "__main__":
    main()
