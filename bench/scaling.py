"""Shows how time and memory grow at batch 10, and at ten times the pixels, beside the work."""

import json
import math
from pathlib import Path

import hub_models
import numpy as np
from cases import SHARED, dunnock, inspect

# Models that take any batch and any image size, with the first of their two spatial axes.
MODELS = {
    "mobilenet_v1_025_128_int8.tflite": 1,
    "hand_landmark_lite_fp16.tflite": 1,
    "resnet50_fp32": 2,
    "resnet50_int8": 2,
}
TURNS = 7


def measure(model: Path, port: str, shape: list[int]) -> tuple[float, float, float]:
    """The arithmetic, the time and the memory, on one thread."""
    flags = [model, "-t", 1, "--shape", f"{port}={'x'.join(map(str, shape))}", "--json"]
    workloads = json.loads(dunnock("profile", *flags, "--seconds", 0.01))["workloads"]
    bench = json.loads(dunnock("bench", *flags, "--seconds", 0.3))
    memory = bench["peak_memory_bytes"] - bench["idle_memory_bytes"]
    return sum(each["operations"] for each in workloads), bench["median_ms"], memory


def main() -> None:
    print("| Model | Input | Work | Time | Memory |\n|---|---|--:|--:|--:|")
    for name, height in MODELS.items():
        model = hub_models.model(name) if name in hub_models.MAKERS else SHARED / "models" / name
        port = inspect(model)["inputs"][0]
        shape = [1, *port["shape"][1:]]
        larger = list(shape)
        larger[height : height + 2] = [round(shape[height] * math.sqrt(10))] * 2
        for grown in ([10, *shape[1:]], larger):
            turns = [
                np.divide(measure(model, port["name"], grown), measure(model, port["name"], shape))
                for _ in range(TURNS)
            ]
            ratios = [f"{ratio:.1f}" for ratio in np.median(turns, axis=0)]
            print(f"| {model.stem} | {' x '.join(map(str, grown))} | {' | '.join(ratios)} |")


if __name__ == "__main__":
    main()
