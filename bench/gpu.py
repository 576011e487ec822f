"""Races the `opencl` back end against PyTorch with cuDNN, replayed as a CUDA graph.

They take turns, from host memory to host memory, with TF32 off and random weights. It needs an NVIDIA
GPU, PyTorch, torchvision, timm, transformers and onnx.
"""

import argparse
import copy
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import architectures
import numpy as np
import torch
import torchvision
from current_models import ARCHITECTURES, picture
from hub_models import Inputs, sentences
from torch import Tensor, nn

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 3


def pictures(batch: int, seed: int) -> Inputs:
    return {"input": np.concatenate([picture(seed=seed + i)["input"] for i in range(batch)])}


# What builds each one, and what gives its inputs.
MODELS: dict[str, tuple[Callable[[], nn.Module], Callable[..., Inputs]]] = {
    "mobilenet_v2": (torchvision.models.mobilenet_v2, picture),
    "resnet50": (torchvision.models.resnet50, picture),
    **{
        name: (architectures.BUILDERS[name], ARCHITECTURES[name])
        for name in (
            *("mobilenet_v4_small", "efficientnet_b0", "convnext_t", "fastvit_t8"),
            *("vit_s", "swin_t", "whisper_tiny_encoder"),
        )
    },
    "bert_base": (architectures.bert_base, partial(sentences, 1, 384)),
    "resnet50_batch_32": (torchvision.models.resnet50, partial(pictures, 32)),
}


@torch.no_grad()
def export(folder: Path, name: str) -> None:
    """Saves the model for both engines, its inputs, and its output on the processor."""
    torch.manual_seed(0)
    torch.set_num_threads(2)
    network, inputs = MODELS[name][0]().eval(), MODELS[name][1](seed=0)
    tensors = tuple(map(torch.from_numpy, inputs.values()))
    architectures.draw_weights(network, tuple(tensor[:1] for tensor in tensors))
    torch.save(network.state_dict(), folder / f"{name}.pt")
    np.savez(folder / f"{name}.npz", allow_pickle=False, **inputs)
    np.save(folder / f"{name}.npy", network(*tensors).numpy())
    torch.onnx.export(
        network,
        tensors,
        str(folder / f"{name}.onnx"),
        input_names=list(inputs),
        opset_version=17,
        dynamo=False,
    )


def fold_norms(network: nn.Module, inputs: list[Tensor]) -> nn.Module:
    """A copy in which each batch normalisation is part of the convolution before it."""
    network = copy.deepcopy(network)
    latest: list[tuple[nn.Conv2d, Tensor]] = []

    def fold(norm: nn.BatchNorm2d, given: tuple[Tensor, ...], _: Tensor) -> None:
        if latest and latest[-1][1] is given[0]:
            convolution = latest[-1][0]
            folded = nn.utils.fuse_conv_bn_eval(convolution, norm)
            convolution.weight, convolution.bias = folded.weight, folded.bias
            # timm's normalisations hold their activations.
            vars(norm)["forward"] = getattr(norm, "act", nn.Identity()).forward

    hooks = []
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            hooks.append(layer.register_forward_hook(lambda c, _, y: latest.append((c, y))))
        elif isinstance(layer, nn.BatchNorm2d):
            hooks.append(layer.register_forward_hook(fold))
    network(*inputs)
    for hook in hooks:
        hook.remove()
    return network


def replayer(network: nn.Module, inputs: list[Tensor], layout: object) -> Callable[[], Tensor]:
    def laid_out(tensor: Tensor) -> Tensor:
        return tensor.contiguous(memory_format=layout) if tensor.dim() == 4 else tensor

    network = copy.deepcopy(network).to(memory_format=layout)
    staged = [tensor.cuda() for tensor in inputs]
    for _ in range(3):
        network(*map(laid_out, staged))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = network(*map(laid_out, staged))

    def replay(_weights: nn.Module = network) -> Tensor:
        for on_device, on_host in zip(staged, inputs, strict=True):
            on_device.copy_(on_host)
        graph.replay()
        return result.cpu()

    return replay


def replayers(network: nn.Module, inputs: list[Tensor]) -> list[Callable[[], Tensor]]:
    """One for each memory layout, or for each of the library's forms of attention."""
    made = [replayer(network, inputs, torch.contiguous_format)]
    if isinstance(network, architectures.Adapted):
        network = copy.deepcopy(network)
        network.model.set_attn_implementation("sdpa")
    return [*made, replayer(network, inputs, torch.channels_last)]


def median_ms(replay: Callable[[], Tensor]) -> float:
    times = []
    for _ in range(40):
        start = time.perf_counter()
        replay()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


@torch.no_grad()
def race(name: str, arguments: argparse.Namespace, folder: Path) -> tuple[float, float]:
    """Gives the lead over PyTorch, and over PyTorch with its normalisations folded."""
    given, results = folder / f"{name}.npz", folder / "results.npy"
    flags = ["--fp16"] * arguments.fp16 + ["--tune"] * arguments.tune

    def dunnock(command: str, *more: object, **variables: str) -> str:
        words = (arguments.dunnock, command, folder / f"{name}.onnx", "-b", "opencl", "-i", given)
        environment = {**os.environ, "DUNNOCK_CACHE": str(folder / "cache"), **variables}
        return subprocess.check_output([*map(str, (*words, *more))], env=environment, text=True)

    def start_ms(**variables: str) -> float:
        report = json.loads(dunnock("bench", "--json", "--seconds", 0, **variables))
        return float(report["load_ms"] + report["first_run_ms"])

    def error_of(found: np.ndarray) -> float:
        expected = np.load(folder / f"{name}.npy")
        return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))

    network = MODELS[name][0]().eval()
    network.load_state_dict(torch.load(folder / f"{name}.pt"))
    network.cuda()
    if name == "bert_base":  # The library's own code for the mask can't be captured.
        network.call = lambda model, ids, mask, types: (
            model(ids, (mask[:, None, None, :] - 1) * 1e30, types).last_hidden_state
        )
    inputs = [torch.from_numpy(array) for array in np.load(given).values()]
    rivals = [replayers(network, inputs)]
    has_norms = any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
    if has_norms:
        rivals.append(replayers(fold_norms(network, [each.cuda() for each in inputs]), inputs))
    if (worst := max(error_of(r().numpy()) for each in rivals for r in each)) > 1e-3:
        raise SystemExit(f"PyTorch's own {name} is off by {worst}")

    # The driver has a cache too. It holds only what the driver builds for itself.
    driver_cache = shutil.copytree(folder / "driver", folder / f"driver_{name}", dirs_exist_ok=True)
    cold = start_ms(DUNNOCK_CACHE="", CUDA_CACHE_PATH=str(driver_cache))
    shutil.rmtree(driver_cache)
    dunnock("run", "-o", results, *flags)
    rounds = [
        (
            json.loads(dunnock("bench", "--json", "--seconds", 0.3, *flags))["median_ms"],
            *(min(map(median_ms, each)) for each in rivals),
        )
        for _ in range(ROUNDS)
    ]
    ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"| {name} | {ours:.2f} | {theirs[0]:.2f} | {theirs[0] / ours:.2f} "
        f"| {theirs[-1]:.2f} | {theirs[-1] / ours:.2f} | {error_of(np.load(results)):.0e} "
        f"| {cold:.0f} | {start_ms():.0f} |",
        flush=True,
    )
    return theirs[0] / ours, theirs[-1] / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dunnock", default=ROOT / "build/release/bin/dunnock")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--fp16", action="store_true", help="for Dunnock alone")
    parser.add_argument("--keep", type=Path, help="a folder for the models and the cache")
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        missing = [name for name in arguments.models if not (folder / f"{name}.onnx").exists()]
        with multiprocessing.get_context("fork").Pool() as pool:
            pool.map(partial(export, folder), missing, 1)
        variables = {**os.environ, "CUDA_CACHE_PATH": str(folder / "driver")}
        subprocess.run(
            [arguments.dunnock, "backends"], env=variables, capture_output=True, check=True
        )
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; times in ms\n")
        print(
            "| Model | Dunnock | PyTorch | Lead | Folded | Lead | Error | Cold start | Warm start |"
        )
        print("|---" * 9 + "|")
        leads = {name: race(name, arguments, folder) for name in arguments.models}
    if single := [lead for name, lead in leads.items() if "batch" not in name]:
        means = [statistics.geometric_mean(column) for column in zip(*single, strict=True)]
        print(f"\nThe geometric mean at batch 1 is {means[0]:.2f}, or {means[1]:.2f} when folded")


if __name__ == "__main__":
    main()
