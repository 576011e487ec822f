"""The group `current`: today's architectures with random weights, and two speech synthesisers.

They are cached beside the hub's models. Making a float one needs PyTorch and its library.
"""

from functools import partial
from pathlib import Path

import hub_models
import numpy as np
from hub_models import Inputs

CALIBRATION_SAMPLES = 2


def pink_noise(*shape: int, seed: int) -> Inputs:
    """A batch of one with most of its power at low frequencies, as pictures and sounds have.

    Pooling averages white noise away, so that every input would get the same answer.
    """
    axes = range(1, len(shape))
    frequency = np.sqrt(
        sum(f**2 for f in np.meshgrid(*map(np.fft.fftfreq, shape[1:]), indexing="ij"))
    )
    white = np.fft.fftn(np.random.default_rng(seed).standard_normal(shape), axes=axes)
    pink = np.fft.ifftn(white / (frequency + 1 / shape[-1]) ** (len(axes) / 2), axes=axes).real
    return {"input": (pink / pink.std()).astype(np.float32)[None]}


picture = partial(pink_noise, 3, 224, 224)

# What gives each one's inputs, from a seed.
ARCHITECTURES = {
    "mobilenet_v4_small": picture,
    "efficientnet_b0": picture,
    "convnext_t": picture,
    "fastvit_t8": partial(pink_noise, 3, 256, 256),
    "vit_s": picture,
    "swin_t": picture,
    "yolo11n": partial(pink_noise, 3, 640, 640),
    "unet": partial(pink_noise, 3, 256, 256),
    "tcn": partial(pink_noise, 40, 1000),
    "bert_base": partial(hub_models.sentences, 1, 128),
    "whisper_tiny_encoder": partial(pink_noise, 80, 3000),
}


def piper_inputs(seed: int) -> Inputs:
    """Both scales of its noise are 0, so it draws the noise but has one right answer."""
    phonemes = np.random.default_rng(seed).integers(14, 39, (1, 65))
    phonemes[:, 1::2] = 0  # It takes a pad after each.
    return {
        "input": phonemes,
        "input_lengths": np.array([phonemes.size]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def kokoro_inputs(seed: int) -> Inputs:
    random = np.random.default_rng(seed)
    return {
        "input_ids": np.pad(random.integers(43, 69, (1, 12)), [(0, 0), (1, 1)]),
        "style": random.normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }


def make_piper(path: Path) -> None:
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    hub_models.download("rhasspy/piper-voices", file, path)


def make_kokoro(path: Path) -> None:
    """Multiplies the phase of its harmonic source's spectrum by 0, so that it has a right answer.

    That phase is of bins that hold only rounding errors. With it, a change in the last bit of the
    style moves ONNX Runtime's own waveform by a quarter of its size. All the work is still done.
    """
    import onnx

    hub_models.download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", path)
    voice = onnx.load(path)
    nodes = voice.graph.node
    join = [node.name for node in nodes].index("/decoder/decoder/generator/Concat_3")
    phase, nodes[join].input[1] = nodes[join].input[1], "no_phase"
    nodes.insert(join, onnx.helper.make_node("Mul", [phase, "zero"], ["no_phase"]))
    voice.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((), np.float32), "zero"))
    onnx.save(voice, path)


# What makes each one, and what gives its inputs.
VOICES = {"piper": (make_piper, piper_inputs), "kokoro": (make_kokoro, kokoro_inputs)}

NAMES = [
    *(f"{family}_fp32" for family in [*ARCHITECTURES, *VOICES]),
    *(f"{family}_int8" for family in ARCHITECTURES),
]


def sample_inputs(name: str, seed: int = 0) -> Inputs:
    family = name.rpartition("_")[0]
    return VOICES[family][1](seed) if family in VOICES else ARCHITECTURES[family](seed=seed)


def make(name: str, path: Path) -> None:
    family, _, kind = name.rpartition("_")
    if family in VOICES:
        VOICES[family][0](path)
    elif kind == "int8":
        samples = (sample_inputs(name, seed) for seed in range(CALIBRATION_SAMPLES))
        hub_models.quantize(model(f"{family}_fp32"), samples, path)
    else:
        import architectures

        architectures.export(family, sample_inputs(name), path)


def model(name: str) -> Path:
    """The file of one of NAMES, which is made if it isn't in the cache."""
    return hub_models.cached(f"{name}.onnx", partial(make, name))
