"""Compares Dunnock's quantiser with ONNX Runtime's, and its 4-bit weights with onnxruntime-genai's."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import dunnock
import hub_models
import language_models
import numpy as np
import quantizing_peers
import quantizing_samples
from cases import FLOAT_TOLERANCE, Case, distance
from conversions import model_for
from hub_models import Inputs
from peers import PEERS, Arrays, milliseconds
from race import peers_for, shaped_like

LANGUAGE_MODEL = "smollm2_135m"


def by_onnx_runtime(model: Path, samples: list[Inputs]) -> Arrays:
    """The first output for each sample, with sums that don't saturate."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(str(model), options)
    return [session.run(None, sample)[0] for sample in samples]


def by_dunnock(model: Path, samples: list[Inputs]) -> Arrays:
    loaded = dunnock.load(model, threads=1)
    return [loaded.run(sample)[loaded.outputs[0].name] for sample in samples]


def quantize(source: Path, file: str, **settings: object) -> tuple[Path, float]:
    """Gives the file, and the processor's seconds that one thread took to make it."""
    start = time.process_time()
    dunnock.quantize_model(source, hub_models.CACHE / file, threads=1, **settings)  # type: ignore[arg-type]
    return hub_models.CACHE / file, time.process_time() - start


def least_times(ours: Path, model: Path, sample: Inputs, seconds: float) -> dict[str, float]:
    """Of our file, and of the float model in each peer that gets it right, taking turns."""
    case = Case(model, list(sample.values()), False, lambda _: True)
    right = by_onnx_runtime(model, [sample])
    session = dunnock.load(ours, threads=1).session()
    runs: dict[str, Callable[[], object]] = {"Dunnock": partial(session.run, sample)}
    for peer in peers_for(case, list(PEERS)):
        if converted := model_for(peer, case):
            loaded = PEERS[peer]()(converted, case.inputs, 1)
            loaded.run()
            if distance(shaped_like(loaded.outputs(), right), right) <= FLOAT_TOLERANCE:
                runs[peer] = loaded.run
    least = dict.fromkeys(runs, np.inf)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for name, run in runs.items():
            # The first run of a turn finds another engine's weights in the caches.
            least[name] = min(least[name], milliseconds(run), milliseconds(run))
    return least


def compare_int8(name: str, seconds: float) -> tuple[float, list[str]]:
    """The ratio of the errors, and a row of the table."""
    read = quantizing_samples.sentences if name == "minilm" else quantizing_samples.photos
    calibration, tests = read(test=False), read(test=True)
    model = quantizing_peers.FLOAT_MODELS[name]()
    right = np.concatenate(by_onnx_runtime(model, tests), axis=None)

    def error(found: Arrays) -> float:
        return distance([np.concatenate(found, axis=None)], [right])

    theirs, setup = min(
        (error(by_onnx_runtime(path, tests)), setup)
        for setup, path in quantizing_peers.quantized(name, calibration).items()
    )
    path, spent = quantize(model, f"{name}_int8.dnk", calibrate=calibration)
    ours = error(by_dunnock(path, tests))
    longest = max(tests, key=lambda sample: next(iter(sample.values())).size)
    times = least_times(path, model, longest, seconds)
    own = times.pop("Dunnock")
    peer = min(times, key=times.__getitem__)
    errors = [f"{ours:.4f}", f"{theirs:.4f} ({setup})", f"**{ours / theirs:.2f}**"]
    speeds = [f"{own:.3g}", f"{times[peer]:.3g} ({peer})", f"**{times[peer] / own:.2f}**"]
    return ours / theirs, [name, *errors, *speeds, f"{spent:.0f}"]


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def compare_int4() -> list[list[str]]:
    floats, theirs = (
        hub_models.cached(f"{LANGUAGE_MODEL}_{kind}", partial(language_models.export_smol, kind))
        / "model.onnx"
        for kind in ("fp32", "int4")
    )
    empty = {
        port.name: np.zeros((1, 3, 0, 64), np.float32)
        for port in dunnock.Network.load(theirs).inputs[2:]
    }
    texts = partial(quantizing_samples.token_ids, language_models.SMOL)
    tests = [{"input_ids": ids, "attention_mask": ids * 0 + 1, **empty} for ids in texts(test=True)]
    right = [log_softmax(logits[0]) for logits in by_onnx_runtime(floats, tests)]

    def row(title: str, files: list[Path], found: Arrays, spent: str) -> list[str]:
        pairs = [(log_softmax(logits[0]), wanted) for logits, wanted in zip(found, right)]
        divergence = np.concatenate([(np.exp(b) * (b - a)).sum(-1) for a, b in pairs]).mean()
        same = np.concatenate([a.argmax(-1) == b.argmax(-1) for a, b in pairs]).mean()
        size = sum(file.stat().st_size for file in files) / 1e6
        return [title, f"{size:.1f}", f"{divergence:.3f}", f"{same:.1%}", spent]

    files = list(theirs.parent.glob("model.onnx*"))
    rows = [row("onnxruntime-genai", files, by_onnx_runtime(theirs, tests), "")]
    for title, samples in (("on its own text", None), ("on other passages", texts(test=False))):
        path, spent = quantize(floats, f"{LANGUAGE_MODEL}.dnk", weights="int4", calibrate=samples)
        rows.append(row(f"Dunnock, {title}", [path], by_dunnock(path, tests), f"{spent:.0f}"))
    return rows


def print_table(heads: list[str], rows: list[list[str]]) -> None:
    for row in (heads, ["---", *["--:"] * (len(heads) - 1)], *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def main() -> None:
    names = [*quantizing_peers.FLOAT_MODELS, LANGUAGE_MODEL]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--seconds", type=float, default=20, help="to time each model for")
    args = parser.parse_args()
    if results := [compare_int8(n, args.seconds) for n in args.models if n != LANGUAGE_MODEL]:
        heads = ["Model", "Error", "ONNX Runtime's", "Ratio", "ms", "Fastest peer in float", "Lead"]
        print_table([*heads, "Seconds to make"], [row for _, row in results])
        print(f"The ratios' geometric mean is {geometric_mean(r for r, _ in results):.2f}.\n")
    if LANGUAGE_MODEL in args.models:
        heads = ["4-bit SmolLM2-135M", "MB", "Divergence", "Same first choice", "Seconds to make"]
        print_table(heads, compare_int4())


if __name__ == "__main__":
    main()
