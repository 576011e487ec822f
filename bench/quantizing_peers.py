"""The trained float models that the quantisers are given, and what ONNX Runtime's makes of them."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import hub_models
from hub_models import Inputs


def export(model: Any, path: Path) -> None:
    import torch

    image = torch.zeros(1, 3, 224, 224)
    with torch.no_grad():
        torch.onnx.export(
            model.eval(), (image,), str(path), input_names=["image"], opset_version=17, dynamo=False
        )


def export_mobilenet(path: Path) -> None:
    import timm

    export(timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True), path)


def export_dinov2(path: Path) -> None:
    from architectures import Adapted
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small", attn_implementation="eager")
    export(Adapted(model, lambda model, image: model(image).last_hidden_state), path)


FLOAT_MODELS: dict[str, Callable[[], Path]] = {
    "resnet50": partial(hub_models.model, "resnet50_fp32"),
    "mobilenet_v2": partial(hub_models.cached, "mobilenet_v2_fp32.onnx", export_mobilenet),
    "dinov2_small": partial(hub_models.cached, "dinov2_small_fp32.onnx", export_dinov2),
    "minilm": partial(hub_models.model, "minilm_fp32"),
}

# Each is a method of calibration and its percentile.
STATIC = {
    "min-max": ("MinMax", None),
    "entropy": ("Entropy", None),
    "percentile 99.999": ("Percentile", 99.999),
    "percentile 99.99": ("Percentile", 99.99),
}
TRANSFORMERS = ("dinov2_small", "minilm")


def setups_of(name: str) -> list[str]:
    return ["dynamic", "min-max", "percentile 99.999"] if name in TRANSFORMERS else list(STATIC)


def only_weighted_products(model: Any) -> dict[str, Any]:
    """Quantising a transformer's other operators, or its products' results, adds to the error."""
    weights = {tensor.name for tensor in model.graph.initializer}
    products = [node for node in model.graph.node if node.op_type in ("MatMul", "Gemm")]
    return {
        "op_types_to_quantize": ["MatMul", "Gemm"],
        "nodes_to_exclude": [node.name for node in products if node.input[1] not in weights],
    }


def quantize(name: str, setup: str, samples: list[Inputs], path: Path) -> None:
    import onnx
    from onnx import version_converter
    from onnxruntime import quantization
    from onnxruntime.quantization import QuantType

    class Samples(quantization.CalibrationDataReader):
        """It is read one at a time, as histograms are made only of samples of one shape."""

        def __len__(self) -> int:
            return len(samples)

        def set_range(self, start_index: int, end_index: int) -> None:
            self.left = iter(samples[start_index:end_index])

        def get_next(self) -> Inputs | None:
            return next(self.left, None)

    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch, "prepared.onnx")
        # Scales for each channel need opset 13.
        onnx.save(version_converter.convert_version(onnx.load(FLOAT_MODELS[name]()), 17), prepared)
        quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
        settings = {"per_channel": True, "weight_type": QuantType.QInt8}
        extras: dict[str, Any] = {"CalibStridedMinMax": 1}
        if name in TRANSFORMERS:
            settings |= only_weighted_products(onnx.load(prepared))
            extras["OpTypesToExcludeOutputQuantization"] = settings["op_types_to_quantize"]
        if setup == "dynamic":
            quantization.quantize_dynamic(prepared, path, **settings)
            return
        method, percentile = STATIC[setup]
        quantization.quantize_static(
            prepared,
            path,
            Samples(),
            activation_type=QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod[method],
            extra_options=extras | ({"CalibPercentile": percentile} if percentile else {}),
            **settings,
        )


def quantized(name: str, samples: list[Inputs]) -> dict[str, Path]:
    """By each of its set-ups."""
    return {
        setup: hub_models.cached(
            f"{name}_ort_{setup.replace(' ', '_')}.onnx", partial(quantize, name, setup, samples)
        )
        for setup in setups_of(name)
    }
