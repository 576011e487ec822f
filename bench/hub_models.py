"""Makes full-size ONNX models, in float and int8, from weights on the Hugging Face hub.

They are cached under build/models/, each with sample inputs as MODEL.INPUT.npy. Making the float
ResNet-50 needs PyTorch and timm; nothing else does.
"""

import argparse
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CACHE = Path(__file__).resolve().parent.parent / "build" / "models"

Inputs = dict[str, NDArray[np.generic]]


def sentences(batch: int, length: int, seed: int = 0) -> Inputs:
    """BERT tokens. Every row but the first ends in padding."""
    first_word, last_word, start, separator = 1996, 12000, 101, 102
    random = np.random.default_rng(seed)
    lengths = random.integers(max(length // 2, 2), length + 1, batch)
    lengths[0] = length
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    tokens = random.integers(first_word, last_word, (batch, length)) * mask
    tokens[:, 0] = start
    tokens[np.arange(batch), lengths - 1] = separator
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def photos(batch: int, seed: int = 0) -> Inputs:
    """Crops of scikit-learn's two sample photos, normalised as for ImageNet."""
    from sklearn.datasets import load_sample_images

    side = 224
    random = np.random.default_rng(seed)
    images = load_sample_images().images
    crops = []
    for index in range(batch):
        image = images[(seed + index) % len(images)]
        top, left = (random.integers(size - side) for size in image.shape[:2])
        crops.append(image[top : top + side, left : left + side])
    normal = (np.stack(crops) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"image": np.ascontiguousarray(normal.transpose(0, 3, 1, 2), np.float32)}


def download(repository: str, file: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


def quantize_minilm(path: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(model("minilm_fp32"), path, weight_type=QuantType.QInt8)


def export_resnet(path: Path) -> None:
    import timm
    import torch

    torch.onnx.export(
        timm.create_model("resnet50.a1_in1k", pretrained=True).eval(),
        (torch.zeros(1, 3, 224, 224),),
        str(path),
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


def quantize(source: Path, batches: Iterator[Inputs], path: Path) -> None:
    import onnx
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    class Batches(CalibrationDataReader):
        def get_next(self) -> Inputs | None:
            return next(batches, None)

    # A quantised Softmax is given steps of 1/255, in which a long row rounds to zeros. When it is
    # left out, its result is quantised for the next product, with the range that was seen.
    softmaxes = [node.name for node in onnx.load(source).graph.node if node.op_type == "Softmax"]
    quantize_static(
        source,
        path,
        Batches(),
        per_channel=True,
        nodes_to_exclude=softmaxes,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
    )


def quantize_resnet(path: Path) -> None:
    quantize(model("resnet50_fp32"), (photos(1, seed) for seed in range(100, 108)), path)


MAKERS: dict[str, Callable[[Path], None]] = {
    "minilm_fp32": partial(download, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_int8": quantize_minilm,
    "resnet50_fp32": export_resnet,
    "resnet50_int8": quantize_resnet,
}


def sample_inputs(name: str, seed: int = 0) -> Inputs:
    return sentences(1, 128, seed) if name.startswith("minilm") else photos(1, seed)


def cached(file: str, make: Callable[[Path], None]) -> Path:
    """The path of a file in the cache, which is made if it isn't there."""
    path = CACHE / file
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".part{path.suffix}")
        make(unfinished)
        unfinished.rename(path)
    return path


def model(name: str) -> Path:
    return cached(f"{name}.onnx", MAKERS[name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(MAKERS)}; the default is all")
    for name in parser.parse_args().names or MAKERS:
        if name not in MAKERS:
            parser.error(f"there is no model named {name}")
        print(model(name))
        for input_name, values in sample_inputs(name).items():
            np.save(CACHE / f"{name}.{input_name}.npy", values)


if __name__ == "__main__":
    main()
