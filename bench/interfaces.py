"""Times each feature through each interface, on one thread. docs/interfaces-speed.md explains it."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate
from ai_edge_litert.schema_py_generated import BufferT, ModelT, SubGraphT
from cases import DUNNOCK, ROOT, SHARED, corpus_cases, dunnock, inspect
from numpy.typing import NDArray
from PIL import Image
from report import figure

sys.path.append(str(ROOT / "build/release/python"))
import dunnock as module  # noqa: E402

DELEGATE = DUNNOCK.parent.parent / "lib/libdunnock_delegate.so"
BATCHES = 12  # As in calls.cpp.
TINY, LARGE = "ad01_int8.tflite", "mobilenet_v2_224_int8.tflite"


class Row(NamedTuple):
    feature: str
    model: str
    picture: tuple[int, int] = (0, 0)
    # How many files or frames the command is given, so that its start can be taken out.
    items: int = 0


ROWS = [
    Row("run", TINY),
    Row("run", LARGE),
    Row("new outputs", TINY),
    Row("new outputs", LARGE),
    Row("load", TINY),
    Row("load", LARGE),
    Row("new shapes", TINY, items=20),
    Row("new shapes", "mobilenet_v1_025_128_int8.tflite", items=2),
    Row("frame", "vww_int8.tflite", (160, 120), 200),
    Row("frame", LARGE, (1920, 1080), 8),
    Row("array file", TINY, items=400),
    Row("array file", LARGE, items=8),
    Row("photo file", "vww_int8.tflite", (160, 120), 100),
    Row("photo file", LARGE, (1920, 1080), 6),
    Row("compile", TINY),
    Row("compile", LARGE),
    Row("profile", TINY),
    Row("profile", LARGE),
]


class Subject:
    """A row's model, its inputs, and a folder for their files."""

    def __init__(self, row: Row, folder: Path, seconds: float) -> None:
        self.row, self.folder, self.seconds = row, folder, seconds
        self.model = Path(row.model) if Path(row.model).is_file() else SHARED / "models" / row.model
        ports = inspect(self.model)["inputs"]
        if len(ports) != 1 or self.model.suffix != ".tflite":
            sys.exit(f"{row.model} isn't a TFLite model of one input.")
        self.batches = [
            np.zeros([size, *ports[0]["shape"][1:]], ports[0]["type"])
            for size in range(1, BATCHES + 1)
        ]
        self.input = self.batches[0]
        self.array, self.photo, self.saved = (folder / f"x.{end}" for end in ("npy", "jpg", "dnk"))
        np.save(self.array, self.input)
        width, height = row.picture
        self.nv12 = np.full((height * 3 // 2, width), 128, np.uint8)
        if row.feature == "photo file":
            detail = np.random.default_rng(0).integers(0, 256, (height // 8, width // 8, 3))
            Image.fromarray(detail.astype(np.uint8)).resize(row.picture).save(self.photo)

    def many(self, count: int) -> Path:
        """A video or a folder, with so many of the row's items."""
        path = self.folder / (f"{count}.y4m" if self.row.feature == "frame" else str(count))
        if path.exists():
            return path
        if self.row.feature == "frame":
            head = "YUV4MPEG2 W{} H{} F30:1 C420\n".format(*self.row.picture)
            path.write_bytes(head.encode() + count * (b"FRAME\n" + self.nv12.tobytes()))
            return path
        path.mkdir()
        for index in range(count):
            if self.row.feature == "photo file":
                (path / f"{index}.jpg").hardlink_to(self.photo)
                continue
            for batch in self.batches if self.row.feature == "new shapes" else [self.input]:
                np.save(path / f"{index}_{len(batch):02}.npy", batch)
        return path


def microseconds(call: Callable[[], object], count: int = 1) -> float:
    start = time.perf_counter()
    for _ in itertools.repeat(None, count):
        call()
    return 1e6 * (time.perf_counter() - start) / count


def least_time(call: Callable[[], object] | None, seconds: float) -> float | None:
    """As Subject::time in calls.cpp."""
    if call is None:
        return None
    call()
    least = microseconds(call)
    count, end = 1 + int(200 / least), time.perf_counter() + seconds
    while time.perf_counter() < end:
        least = min(least, microseconds(call, count))
    return least


def native(interface: str) -> Callable[[Subject], float | None]:
    def measure(subject: Subject) -> float | None:
        words = [DUNNOCK.with_name("bench_calls"), interface, subject.row.feature, subject.model]
        words += [subject.seconds, subject.saved, *subject.row.picture]
        printed = subprocess.check_output(list(map(str, words)))
        return float(printed) if printed else None

    return measure


def python(subject: Subject) -> float | None:
    def load() -> module.Model:
        return module.load(subject.model, threads=1)

    def run_picture(picture: Any, form: Any = None) -> None:
        session.run(module.frame_input(picture, model.inputs[0], pixels="0..1", format=form)[0])

    model, x = load(), subject.input
    session = model.session()
    outputs = session.run(x)
    calls: dict[str, Callable[[], object]] = {
        "run": lambda: session.run_into(x, outputs),
        "new outputs": lambda: model.run(x),
        "load": lambda: load().run(x),
        "new shapes": lambda: [session.run(batch) for batch in subject.batches],
        "frame": lambda: run_picture(subject.nv12, "nv12"),
        "array file": lambda: session.run(np.load(subject.array)),
        "photo file": lambda: run_picture(Image.open(subject.photo)),
        "compile": lambda: module.Network.load(subject.model).save(subject.saved, threads=1),
        "profile": lambda: load().profile(x, seconds=0).to_json(),
    }
    return least_time(calls.get(subject.row.feature), subject.seconds)


def command(subject: Subject) -> float | None:
    def whole(verb: str, *flags: object) -> float:
        return microseconds(lambda: dunnock(verb, subject.model, "-t", 1, *flags))

    row, given = subject.row, ["-i", subject.array, "--json"]
    if row.feature == "run":
        printed = dunnock("bench", subject.model, "-t", 1, *given, "--seconds", subject.seconds)
        return 1000 * float(json.loads(printed)["min_ms"])
    if row.items:
        flags = ["--json", *(["--pixels", "0..1"] if any(row.picture) else [])]
        few, more = (
            min(whole("run", "-i", subject.many(count), *flags) for _ in range(3))
            for count in (2, 2 + row.items)
        )
        return (more - few) / row.items
    words: list[Any] | None = {
        "load": ["run", *given],
        "compile": ["compile", "-o", subject.saved],
        "profile": ["profile", *given, "--seconds", 0],
    }.get(row.feature)
    return whole(*words) if words else None


@cache
def empty_invoke() -> float:
    """What Python and LiteRT take for a model of no nodes, with no delegate."""
    model = ModelT(3, [], [SubGraphT([], [], [], [])], buffers=[BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    interpreter = Interpreter(model_content=bytes(builder.Output()))
    interpreter.allocate_tensors()
    return least_time(interpreter.invoke, 0.2) or 0


def delegate(subject: Subject) -> float | None:
    def run(interpreter: Interpreter, batch: NDArray[Any]) -> Interpreter:
        interpreter.resize_tensor_input(index, batch.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(index, batch)
        interpreter.invoke()
        return interpreter

    def load() -> Interpreter:
        library = load_delegate(str(DELEGATE), {"disable-tflite-runtime-fallback": True})
        return Interpreter(str(subject.model), experimental_delegates=[library], num_threads=1)

    loaded = load()
    index = loaded.get_input_details()[0]["index"]
    calls: dict[str, Callable[[], object]] = {
        "run": run(loaded, subject.input).invoke,
        "load": lambda: run(load(), subject.input),
        "new shapes": lambda: [run(loaded, batch) for batch in subject.batches],
    }
    least = least_time(calls.get(subject.row.feature), subject.seconds)
    return least and least - empty_invoke()


INTERFACES = {
    "C++": native("C++"),
    "C": native("C"),
    "Python": python,
    "Command": command,
    "Delegate": delegate,
    "Arm NN": native("Arm NN"),
}


def measure(row: Row, args: argparse.Namespace) -> dict[str, float]:
    """Each interface's least time. A shared machine changes speed, so they take short turns."""
    least: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        subject = Subject(row, Path(scratch), args.seconds)
        for turn in range(args.rounds):
            for name, interface in INTERFACES.items():
                if (turn == 0 or name in least) and (found := interface(subject)):
                    least[name] = min(least.get(name, found), found)
    return least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="time only runs, of these TFLite models")
    parser.add_argument("--group", help="the same, for a group of the corpus such as cnn")
    parser.add_argument("--features", nargs="+", choices=sorted({row.feature for row in ROWS}))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.04, help="for each turn")
    args = parser.parse_args()
    names = args.models
    if args.group:
        names += [name for name, case in corpus_cases().items() if case["group"] == args.group]
    rows = [Row("run", name) for name in names] or ROWS
    # Virtual cores differ in speed, so all take their turns on the same one.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    print(f"Microseconds. An empty `invoke` takes {empty_invoke():.2f}, which is left out.\n")
    print("| Feature | Model |", " | ".join(INTERFACES), "|")
    print("|---|---|" + "--:|" * len(INTERFACES))
    for row in rows:
        if args.features and row.feature not in args.features:
            continue
        least = measure(row, args)
        size = ", {} x {}".format(*row.picture) if any(row.picture) else ""
        cells = " | ".join(figure(least[name]) if name in least else "-" for name in INTERFACES)
        print(f"| {row.feature} | {Path(row.model).stem}{size} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
