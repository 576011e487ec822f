"""Trains the demo's digit classifier, and writes digits.onnx, labels.txt and seven.png.

The data is scikit-learn's copy of 1,797 images from "Optical Recognition of Handwritten Digits",
by E. Alpaydin and C. Kaynak (1998), UCI Machine Learning Repository, CC BY 4.0.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_digits

FOLDER = Path(__file__).resolve().parent
NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
METADATA = {
    "Image.BitmapPixelFormat": "Gray8",
    "Image.NominalPixelRange": "Normalized_0_1",
    "labels": json.dumps(NAMES),
}
FILTERS = 24
HELD_OUT = 360
EPOCHS = 40
BATCH = 32

Weights = dict[str, np.ndarray]


def forward(weights: Weights, images: np.ndarray) -> tuple[np.ndarray, Weights]:
    """Class probabilities for images of [batch, 8, 8], and the values that `backward` needs."""
    ink = np.pad(1 - images, ((0, 0), (1, 1), (1, 1)))
    patches = sliding_window_view(ink, (3, 3), axis=(1, 2)).reshape(-1, 9)
    features = np.maximum(patches @ weights["filters"] + weights["filter_bias"], 0)
    windows = features.reshape(-1, 4, 2, 4, 2, FILTERS)
    pooled = windows.max(axis=(2, 4), keepdims=True)
    flat = pooled.reshape(len(images), -1)
    logits = flat @ weights["dense"] + weights["dense_bias"]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    kept = {"patches": patches, "winners": (windows == pooled) & (windows > 0), "flat": flat}
    return odds / odds.sum(axis=1, keepdims=True), kept


def backward(weights: Weights, images: np.ndarray, digits: np.ndarray) -> Weights:
    """The gradient of the mean cross-entropy."""
    probabilities, kept = forward(weights, images)
    logits = (probabilities - np.eye(10)[digits]) / len(digits)
    pooled = (logits @ weights["dense"].T).reshape(-1, 4, 1, 4, 1, FILTERS)
    features = (pooled * kept["winners"]).reshape(-1, FILTERS)
    return {
        "filters": kept["patches"].T @ features,
        "filter_bias": features.sum(axis=0),
        "dense": kept["flat"].T @ logits,
        "dense_bias": logits.sum(axis=0),
    }


def train(images: np.ndarray, digits: np.ndarray) -> Weights:
    """Gradient descent with momentum, and a rate that falls to zero."""
    random = np.random.default_rng(0)
    weights = {
        "filters": random.normal(0, 0.4, (9, FILTERS)),
        "filter_bias": np.zeros(FILTERS),
        "dense": random.normal(0, 0.05, (16 * FILTERS, 10)),
        "dense_bias": np.zeros(10),
    }
    velocity = {name: np.zeros_like(value) for name, value in weights.items()}
    for epoch in range(EPOCHS):
        for batch in np.array_split(random.permutation(len(digits)), len(digits) // BATCH):
            for name, gradient in backward(weights, images[batch], digits[batch]).items():
                velocity[name] = 0.9 * velocity[name] + gradient + 1e-4 * weights[name]
                weights[name] -= 0.05 * (1 - epoch / EPOCHS) * velocity[name]
    return weights


def to_onnx(weights: Weights) -> onnx.ModelProto:
    """The same network, channels first."""
    constants = {
        **weights,
        "white": np.ones(()),
        "filters": weights["filters"].T.reshape(FILTERS, 1, 3, 3),
        "dense": weights["dense"].reshape(16, FILTERS, 10).transpose(1, 0, 2).reshape(-1, 10),
    }

    def node(op: str, inputs: list[str], name: str, **attributes: list[int]) -> onnx.NodeProto:
        return helper.make_node(op, inputs, [name], name, None, None, None, **attributes)

    graph = helper.make_graph(
        [
            node("Sub", ["white", "image"], "ink"),
            node("Conv", ["ink", "filters", "filter_bias"], "strokes", pads=[1, 1, 1, 1]),
            node("Relu", ["strokes"], "features"),
            node("MaxPool", ["features"], "pooled", kernel_shape=[2, 2], strides=[2, 2]),
            node("Flatten", ["pooled"], "flat"),
            node("Gemm", ["flat", "dense", "dense_bias"], "logits"),
            node("Softmax", ["logits"], "probabilities"),
        ],
        "digits",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 1, 8, 8])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["batch", 10])],
        [numpy_helper.from_array(v.astype(np.float32), name) for name, v in constants.items()],
    )
    opsets = [helper.make_opsetid("", 13)]
    model = helper.make_model(graph, ir_version=8, opset_imports=opsets, doc_string=__doc__)
    helper.set_model_props(model, METADATA)
    return model


def main() -> None:
    data = load_digits()
    images, digits = 1 - data.images / 16, data.target  # Dark ink on white, from 0 to 1.
    weights = train(images[:-HELD_OUT], digits[:-HELD_OUT])
    images, digits = images[-HELD_OUT:], digits[-HELD_OUT:]
    right = np.sum(forward(weights, images)[0].argmax(axis=1) == digits)
    print(f"{right} of {HELD_OUT} held-out digits are right")

    onnx.save(to_onnx(weights), FOLDER / "digits.onnx")
    (FOLDER / "labels.txt").write_text("\n".join(NAMES) + "\n")
    sample = Image.fromarray(np.rint(255 * images[digits == 7][0]).astype(np.uint8))
    sample.resize((64, 64), Image.Resampling.NEAREST).save(FOLDER / "seven.png")


if __name__ == "__main__":
    main()
