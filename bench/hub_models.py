"""Makes full-size ONNX models, in float and int8, from weights on the Hugging Face hub.

They are cached under build/models/, each with sample inputs as MODEL.INPUT.npy.
"""

import argparse
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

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


def build_resnet(path: Path) -> None:
    """The graph that PyTorch would export, with each batch norm folded into its convolution."""
    import onnx
    from huggingface_hub import hf_hub_download
    from onnx import helper, numpy_helper
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def add(kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        name = f"{kind}_{len(nodes)}"
        names = [x if isinstance(x, str) else f"{name}.{index}" for index, x in enumerate(inputs)]
        constants.extend(
            numpy_helper.from_array(x, own)
            for x, own in zip(inputs, names)
            if not isinstance(x, str)
        )
        nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def convolve(x: str, layer: str, norm: str, stride: int = 1) -> str:
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
        kernel = weights[f"{layer}.weight"] * scale[:, None, None, None]
        size = kernel.shape[-1]
        window = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "strides": [stride] * 2}
        return add("Conv", x, kernel, bias, **window)

    x = add("Relu", convolve("image", "conv1", "bn1", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for level, blocks in enumerate((3, 4, 6, 3), 1):
        for block in range(blocks):
            at, stride = f"layer{level}.{block}", 2 if level > 1 and block == 0 else 1
            y = add("Relu", convolve(x, f"{at}.conv1", f"{at}.bn1"))
            y = add("Relu", convolve(y, f"{at}.conv2", f"{at}.bn2", stride))
            y = convolve(y, f"{at}.conv3", f"{at}.bn3")
            if block == 0:
                x = convolve(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
            x = add("Relu", add("Add", y, x))
    x = add("Flatten", add("GlobalAveragePool", x))
    add("Gemm", x, weights["fc.weight"], weights["fc.bias"], transB=1)
    nodes[-1].output[0] = "logits"
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])
    logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", 1000])
    graph = helper.make_graph(nodes, "resnet50", [image], [logits], constants)
    versions = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=versions), path)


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
    "resnet50_fp32": build_resnet,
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
