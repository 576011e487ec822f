"""Times the corpus's `cnn` models in LiteRT with the delegate, in turns with `dunnock bench`."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

import flatbuffers
from ai_edge_litert.interpreter import Interpreter, load_delegate
from ai_edge_litert.schema_py_generated import BufferT, ModelT, SubGraphT
from cases import DUNNOCK, Case, case_for, corpus_cases, dunnock, input_flags

LIBRARY = DUNNOCK.parent.parent / "lib/libdunnock_delegate.so"


def time_invoke(interpreter: Interpreter, seconds: float) -> float:
    """The median, in milliseconds."""
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < seconds:
        interpreter.invoke()
        marks.append(time.perf_counter())
    return 1000 * median(end - start for start, end in zip(marks, marks[1:]))


def empty_invoke(seconds: float) -> float:
    """What Python and LiteRT take for a model of no nodes, with no delegate."""
    model = ModelT(3, [], [SubGraphT([], [], [], [])], buffers=[BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    interpreter = Interpreter(model_content=bytes(builder.Output()))
    interpreter.allocate_tensors()
    return time_invoke(interpreter, seconds)


def through_delegate(case: Case, threads: int, seconds: float) -> float:
    """The median milliseconds of an `invoke`, in a new interpreter that delegates every node."""
    delegate = load_delegate(str(LIBRARY), {"disable-tflite-runtime-fallback": True})
    interpreter = Interpreter(
        str(case.model), experimental_delegates=[delegate], num_threads=threads
    )
    indices = [port["index"] for port in interpreter.get_input_details()]
    for index, value in zip(indices, case.inputs, strict=True):
        interpreter.resize_tensor_input(index, value.shape)
    interpreter.allocate_tensors()
    for index, value in zip(indices, case.inputs, strict=True):
        interpreter.set_tensor(index, value)
    interpreter.invoke()
    outputs = [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
    if not case.is_right(outputs):
        raise SystemExit(f"{case.model.name} gives wrong outputs through the delegate.")
    return time_invoke(interpreter, seconds)


def take_turns(case: Case, args: argparse.Namespace) -> tuple[float, float]:
    """The command's and the delegate's times, from the round with the median ratio.

    A shared machine changes speed within a second, so the turns are short and are judged in pairs.
    """
    direct, delegated = [], []
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["-t", args.threads, "--seconds", args.seconds, "--json"]
        flags += input_flags(case.inputs, Path(scratch))
        for _ in range(args.rounds):
            direct.append(json.loads(dunnock("bench", case.model, *flags))["median_ms"])
            delegated.append(through_delegate(case, args.threads, args.seconds))
    return sorted(zip(direct, delegated), key=lambda pair: pair[1] / pair[0])[args.rounds // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="TFLite files, or names in the corpus")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=41)
    parser.add_argument("--seconds", type=float, default=0.02, help="for each turn")
    args = parser.parse_args()
    # Virtual cores differ in speed, so both take their turns on the same ones.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    names = args.models or [
        name
        for name, case in corpus_cases().items()
        if case["group"] == "cnn" and name.endswith(".tflite")
    ]
    empty = min(empty_invoke(args.seconds) for _ in range(args.rounds))
    print(f"An empty invoke takes {empty:.4f} ms, which the net ratio leaves out.\n")
    print("| Model | `dunnock bench`, ms | Delegate, ms | Ratio | Net ratio |")
    print("|---|--:|--:|--:|--:|")
    ratios = []
    for name in names:
        direct, delegated = take_turns(case_for(name, []), args)
        ratios.append((delegated - empty) / direct)
        figures = f"{direct:.4f} | {delegated:.4f} | {delegated / direct:.3f} | {ratios[-1]:.3f}"
        print(f"| {Path(name).stem} | {figures} |", flush=True)
    print(f"\nNet ratios: geometric mean {geometric_mean(ratios):.3f}, worst {max(ratios):.3f}.")


if __name__ == "__main__":
    main()
