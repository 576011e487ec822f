"""The models that are raced: each with its inputs, and a judge of an engine's outputs."""

import importlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import current_models
import hub_models
import numpy as np
from peers import Arrays, onnx_runtime

ROOT = Path(__file__).resolve().parent.parent
DUNNOCK = ROOT / "build/release/bin/dunnock"
SHARED = ROOT.parent / "shared"
FLOAT_TOLERANCE = 2e-4
# Kokoro sums its pitch into the angle of a sine, which magnifies errors some hundreds of times.
WIDER_TOLERANCES = {"kokoro_fp32": 1e-2}
QUANTIZED_TOLERANCE = 0.06
# An int8 model from the hub may be this much further from its float model than ONNX Runtime is.
HUB_MARGIN = 1.2
# With random weights, ONNX Runtime's own errors with and without its optimiser differ by a quarter.
CURRENT_MARGIN = 1.5

SUITE = [
    "mobilenet_v2_224_int8.tflite",
    "mobilenet_v2_224_uint8.tflite",
    "mobilenet_v1_025_224_fp32.tflite",
    "deeplabv3_257_fp32.tflite",
    "hand_landmark_lite_fp16.tflite",
    "face_detection_short_fp16.tflite",
    "selfie_segmentation_fp16.tflite",
    "movenet_lightning_int8.tflite",
    "ssd_mobilenet_v3_int8.tflite",
    "resnet8_int8.tflite",
    "vww_int8.tflite",
    "kws_dscnn_int8.tflite",
    "yolox_nano_fp32.onnx",
    "ultraface_rfb320_fp32.onnx",
    "shufflenet_v2_int8qop.onnx",
    "super_resolution_fp32.onnx",
    "vittrack_fp32.onnx",
    "silero_vad_fp32.onnx",
    *hub_models.MAKERS,
]


@dataclass
class Case:
    model: Path
    inputs: Arrays
    quantized: bool
    is_right: Callable[[Arrays], bool]


def corpus_cases() -> dict[str, dict]:
    listing = SHARED / "models/cases.json"
    if not listing.exists():
        sys.exit(f"The suite's models aren't in {listing.parent}. Name a model file instead.")
    return json.loads(listing.read_text())


def suite() -> list[str]:
    """As much of it as can be had: all but the hub's models are in ../shared."""
    if (SHARED / "models").exists():
        return SUITE
    print(f"There is no {SHARED}, so the suite has only the hub's models.", file=sys.stderr)
    return list(hub_models.MAKERS)


def distance(found: Arrays, right: Arrays) -> float:
    """The largest relative L2 error among the outputs."""
    if [each.shape for each in found] != [each.shape for each in right]:
        return np.inf
    errors = [
        np.linalg.norm(a.astype(float) - b) / max(float(np.linalg.norm(b.astype(float))), 1e-30)
        for a, b in zip(found, right, strict=True)
    ]
    return float(np.max(errors))


def corpus_case(name: str) -> Case:
    case = corpus_cases()[name]
    sys.path.append(str(SHARED / "tools"))
    corpus = importlib.import_module("corpus")
    expected = np.load(SHARED / "models/expected.npz")

    def is_right(outputs: Arrays) -> bool:
        if [list(each.shape) for each in outputs] != [rule["shape"] for rule in case["outputs"]]:
            return False
        return all(
            rule["tolerance"] is None
            or any(
                corpus.distance(corpus.sample(outputs[index]), answer, rule) <= rule["tolerance"]
                for answer in expected[f"{name}:{index}"]
            )
            for index, rule in enumerate(case["outputs"])
        )

    # The race is at batch 1, and a case with a larger batch is judged as a user's model is.
    inputs = [corpus.make_input(recipe, case["variant"]) for recipe in case["inputs"]]
    model = SHARED / "models" / name
    single = at_batch_one(model, inputs)
    if any(a.shape != b.shape for a, b in zip(single, inputs, strict=True)):
        return judged_by_reference(model, single)
    return Case(model, inputs, "int8" in name, is_right)


def at_batch_one(model: Path, inputs: Arrays) -> Arrays:
    """Cuts down to 1 the first dynamic axis of each input, if that is among its first two."""
    cut = []
    for port, value in zip(inspect(model)["inputs"], inputs, strict=True):
        dynamic = [axis for axis, size in enumerate((port["shape"] or [])[:2]) if size < 0]
        cut.append(value.take([0], dynamic[0]) if dynamic else value)
    return cut


def made_case(name: str, maker: ModuleType, margin: float) -> Case:
    """A model of hub_models or current_models, judged by ONNX Runtime's run of the float one."""
    inputs = list(maker.sample_inputs(name).values())

    def by_onnx_runtime(model: str, given: Arrays) -> Arrays:
        loaded = onnx_runtime(exact=model.endswith("int8"))(maker.model(model), given, 1)
        loaded.run()
        return loaded.outputs()

    real, quantized = name.replace("int8", "fp32"), name.endswith("int8")
    right, allowed = by_onnx_runtime(real, inputs), WIDER_TOLERANCES.get(name, FLOAT_TOLERANCE)
    if quantized:
        allowed = margin * distance(by_onnx_runtime(name, inputs), right)
        other = by_onnx_runtime(real, list(maker.sample_inputs(name, seed=1).values()))
        if min(distance(other, right), 1) <= allowed:
            sys.exit(f"{name} can't be judged, as zeros or another input's answer would pass.")
    return Case(maker.model(name), inputs, quantized, lambda x: distance(x, right) <= allowed)


def missing_exports(names: list[str]) -> list[str]:
    """The float models that these need PyTorch to make, and that aren't in the cache."""
    exported = {f"{family}_fp32" for family in current_models.ARCHITECTURES}
    needed = exported & {name.replace("int8", "fp32") for name in names}
    return [name for name in sorted(needed) if not (hub_models.CACHE / f"{name}.onnx").exists()]


def inspect(model: Path) -> dict:
    return json.loads(dunnock("inspect", model, "--json"))


def dunnock(*arguments: object) -> str:
    done = subprocess.run(
        [DUNNOCK, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr.strip())
    return done.stdout


def input_flags(inputs: Arrays, folder: Path) -> list[str]:
    """Saves the inputs, and gives the flags that name their files."""
    flags = []
    for index, value in enumerate(inputs):
        np.save(folder / f"{index}.npy", value)
        flags += ["-i", str(folder / f"{index}.npy")]
    return flags


def operations(case: Case) -> int:
    """The arithmetic in one run, by its operators' definitions."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = input_flags(case.inputs, Path(scratch))
        profile = json.loads(dunnock("profile", case.model, *flags, "--seconds", 0.01, "--json"))
    return sum(workload["operations"] for workload in profile["workloads"])


def read_outputs(path: Path) -> Arrays:
    with np.load(path) as archive:
        return [archive[name] for name in archive.files]


def judged_by_reference(model: Path, inputs: Arrays) -> Case:
    """With no published answer, an engine is right if it is close to the `ref` back end."""
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "out.npz")
        dunnock("run", model, "-b", "ref", "-o", result, *input_flags(inputs, Path(scratch)))
        right = read_outputs(result)
    quantized = any(
        "int8" in port["type"] for node in inspect(model)["nodes"] for port in node["inputs"]
    )
    allowed = QUANTIZED_TOLERANCE if quantized else FLOAT_TOLERANCE
    return Case(model, inputs, quantized, lambda outputs: distance(outputs, right) <= allowed)


def user_case(model: Path, files: list[Path]) -> Case:
    """Without files, floats and bytes are noise, other inputs zeros, and dynamic sizes 1."""
    inputs = [np.load(path) for path in files]
    random = np.random.default_rng(0)
    for port in inspect(model)["inputs"][len(inputs) :]:
        shape, dtype = [max(size, 1) for size in port["shape"] or []], np.dtype(port["type"])
        if dtype.kind == "f":
            inputs.append(np.asarray(random.uniform(-1, 1, shape), dtype))
        elif dtype.kind != "b" and dtype.itemsize == 1:
            inputs.append(np.asarray(random.integers(0, 256, shape)).astype(dtype))
        else:
            inputs.append(np.zeros(shape, dtype))
    return judged_by_reference(model, inputs)


def case_for(name: str, files: list[Path]) -> Case:
    if Path(name).is_file():
        return user_case(Path(name), files)
    if name in hub_models.MAKERS:
        return made_case(name, hub_models, HUB_MARGIN)
    if name in current_models.NAMES:
        return made_case(name, current_models, CURRENT_MARGIN)
    if name not in corpus_cases():
        sys.exit(f"{name} is neither a file nor a model of the corpus.")
    return corpus_case(name)
