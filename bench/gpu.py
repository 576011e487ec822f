"""Races the `opencl` back end against PyTorch with cuDNN, replayed as a CUDA graph.

Both are timed from host memory to host memory, with TF32 off, on torchvision's MobileNetV2 and
ResNet-50 with random weights. It needs an NVIDIA GPU, PyTorch, torchvision and onnx.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision

ROOT = Path(__file__).resolve().parent.parent

# What any OpenCL program pays before it can do anything.
OPEN_CONTEXT = """
import ctypes as c, time
start = time.perf_counter()
cl = c.CDLL("libOpenCL.so.1")
platforms, count, device = (c.c_void_p * 16)(), c.c_uint(), c.c_void_p()
cl.clGetPlatformIDs(16, platforms, c.byref(count))
for platform in platforms[: count.value]:
    if cl.clGetDeviceIDs(c.c_void_p(platform), c.c_ulong(4), 1, c.byref(device), None) == 0:
        break
assert cl.clCreateContext(None, 1, c.byref(device), None, None, None)
print(1000 * (time.perf_counter() - start))
"""


def output_of(*command: object, cache: Path | None = None) -> str:
    environment = {**os.environ, "DUNNOCK_CACHE": str(cache or "")}
    words = [str(word) for word in command]
    return subprocess.check_output(words, env=environment, text=True)


def make_network(name: str) -> Any:
    """Batch normalisation is fitted to noise, so that activations keep their size."""
    torch.manual_seed(0)
    network = getattr(torchvision.models, name)()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network(torch.randn(4, 3, 224, 224))
    return network.eval()


@torch.no_grad()
def time_torch(network: Any, images: Any, half: bool) -> float:
    """The median, in milliseconds, with the better of the two memory layouts."""
    medians = []
    for layout in (torch.contiguous_format, torch.channels_last):
        kind = torch.float16 if half else torch.float32
        network = network.to("cuda", kind, memory_format=layout)
        staged = images.cuda()
        for _ in range(3):
            network(staged.to(kind, memory_format=layout))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            scores = network(staged.to(kind, memory_format=layout)).float()
        times = []
        for _ in range(100):
            start = time.perf_counter()
            staged.copy_(images)
            graph.replay()
            scores.cpu()
            times.append(1000 * (time.perf_counter() - start))
        medians.append(statistics.median(times))
    return min(medians)


def race(name: str, batch: int, arguments: argparse.Namespace, folder: Path) -> None:
    network = make_network(name)
    images = torch.randn(batch, 3, 224, 224)
    model, given, results = (folder / f"{name}_{batch}.{end}" for end in ("onnx", "npy", "out.npy"))
    torch.onnx.export(network, (images,), str(model), opset_version=17, dynamo=False)
    np.save(given, images.numpy())
    with torch.no_grad():
        expected = network(images).numpy()

    def dunnock(command: str, *flags: object) -> str:
        words = (arguments.dunnock, command, model, "-b", "opencl", "-i", given, *flags)
        return output_of(*words, cache=folder / "cache")

    for half in (False, True):
        flags = ["--fp16"] * half + ["--tune"] * arguments.tune
        dunnock("run", "-o", results, *flags)
        error = np.linalg.norm(np.load(results) - expected) / np.linalg.norm(expected)
        ours = json.loads(dunnock("bench", "--json", "--seconds", 1, *flags))
        print(
            f"| {name} | {batch} | float{16 if half else 32} | {ours['median_ms']:.2f} "
            f"| {time_torch(network, images, half):.2f} | {error:.1e} "
            f"| {ours['load_ms'] + ours['first_run_ms']:.0f} "
            f"| {float(output_of(sys.executable, '-c', OPEN_CONTEXT)):.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dunnock", default=ROOT / "build/release/bin/dunnock")
    parser.add_argument("--models", nargs="+", default=["mobilenet_v2", "resnet50"])
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder for the models and the cache")
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; times in ms\n")
    print("| Model | Batch | Type | Dunnock | PyTorch | Error | Warm start | Context alone |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for batch in arguments.batches:
            for name in arguments.models:
                race(name, batch, arguments, arguments.keep or Path(folder))


if __name__ == "__main__":
    main()
