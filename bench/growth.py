"""Shows how the start (load and first run) and its memory grow from 1,000 to 100,000 nodes."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from cases import ROOT, dunnock
from onnx import helper, numpy_helper

sys.path.append(str(ROOT / "tests/python"))
import tflite_models as tflite  # noqa: E402

SIZES = (1_000, 10_000, 100_000)
SHAPE = (1, 4, 4, 4)
WEIGHTS = np.full((4, 4, 1, 1), 0.25, np.float32)

Step = tuple[str, list[str], str]  # An ONNX operator, its inputs and its output.


def layers(count: int) -> Iterator[Step]:
    """Residual blocks, which every pass and fusion works on."""
    x = "x"
    for block in range(count // 4):
        yield "Conv", [x, "weights"], f"a{block}"
        yield "Relu", [f"a{block}"], f"b{block}"
        yield "Add", [f"b{block}", x], f"c{block}"
        yield "Tanh", [f"c{block}"], (x := f"d{block}")


def fan(count: int) -> Iterator[Step]:
    """One node reads them all, so all are in memory at once."""
    names = ["x", *(f"v{index}" for index in range(count))]
    for before, after in zip(names, names[1:]):
        yield "Sin", [before], after
    yield "Concat", names, "y"


def views(count: int) -> Iterator[Step]:
    """The passes merge them all into one."""
    for index in range(count):
        yield (
            ("Transpose", "Identity", "Relu")[index % 3],
            [f"v{index}" if index else "x"],
            f"v{index + 1}",
        )


def as_onnx(steps: Iterator[Step]) -> bytes:
    nodes = [
        helper.make_node(op, inputs, [output], axis=0 if op == "Concat" else None)
        for op, inputs, output in steps
    ]
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, SHAPE)]
    outputs = [helper.make_empty_tensor_value_info(nodes[-1].output[0])]
    weights = [numpy_helper.from_array(WEIGHTS, "weights")]
    graph = helper.make_graph(nodes, "growth", inputs, outputs, weights)
    return bytes(helper.make_model(graph).SerializeToString())


def tflite_layers(count: int) -> bytes:
    x = tflite.given(np.zeros(SHAPE, np.float32))
    weights = tflite.constant(WEIGHTS.reshape(4, 4))
    nodes = []
    for _ in range(count // 2):
        product, total = tflite.result(), tflite.result()
        options = tflite.options("FullyConnected", keepNumDims=True)
        nodes.append(tflite.Node("FULLY_CONNECTED", [x, weights, None], [product], options))
        nodes.append(tflite.Node("SUB", [product, x], [x := total], tflite.options("Sub")))
    return bytes(tflite.build(tflite.Graph(*nodes)))


GRAPHS: dict[str, Callable[[int], bytes]] = {
    "ONNX layers": lambda count: as_onnx(layers(count)),
    "ONNX fan": lambda count: as_onnx(fan(count)),
    "ONNX views": lambda count: as_onnx(views(count)),
    "TFLite layers": tflite_layers,
}


def start(model: Path) -> tuple[float, float]:
    """The least of three: milliseconds, and bytes."""
    runs = [
        json.loads(dunnock("bench", model, "-t", 1, "--seconds", 0, "--json")) for _ in range(3)
    ]
    return (
        min(run["load_ms"] + run["first_run_ms"] for run in runs),
        min(run["peak_memory_bytes"] - run["idle_memory_bytes"] for run in runs),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    sizes = parser.parse_args().sizes
    print("For each node: microseconds, and KiB.\n")
    print("| Graph |", " | ".join(f"{size:,} nodes" for size in sizes), "|")
    print("|---|" + "--:|" * len(sizes))
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        for name, make in GRAPHS.items():
            cells = []
            for size in sizes:
                model.write_bytes(make(size))
                milliseconds, memory = start(model)
                cells.append(f"{1000 * milliseconds / size:.0f}, {memory / size / 1024:.1f}")
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
