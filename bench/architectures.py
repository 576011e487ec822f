"""Current architectures in PyTorch, and their export to ONNX with seeded random weights."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from hub_models import Inputs
from torch import Tensor, nn


def convolved(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.ReLU(),
    )


class UNetLevel(nn.Module):
    """Works at half the resolution and twice the width, and joins the result to its input."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.lower = nn.Sequential(
            nn.MaxPool2d(2),
            convolved(width, 2 * width),
            UNetLevel(2 * width, levels - 1) if levels > 1 else nn.Identity(),
            nn.ConvTranspose2d(2 * width, width, 2, stride=2),
        )
        self.join = convolved(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([x, self.lower(x)], 1))


class TemporalBlock(nn.Module):
    """Two causal dilated convolutions, and a residual."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for _ in range(2):
            self.layers.append(nn.ConstantPad1d((2 * dilation, 0), 0.0))
            self.layers.append(nn.Conv1d(width, width, 3, dilation=dilation))
            self.layers.append(nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.layers(x))


class Adapted(nn.Module):
    """A library's model, called so that it takes and gives only tensors."""

    def __init__(self, model: nn.Module, call: Callable[..., object]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Tensor) -> object:
        return self.call(self.model, *inputs)


def unet() -> nn.Module:
    return nn.Sequential(convolved(3, 16), UNetLevel(16, 4), nn.Conv2d(16, 4, 1))


def tcn() -> nn.Module:
    blocks = (TemporalBlock(64, 2**level) for level in range(8))
    return nn.Sequential(nn.Conv1d(40, 64, 1), *blocks, nn.Conv1d(64, 12, 1))


def from_timm(name: str) -> nn.Module:
    import timm

    return timm.utils.reparameterize_model(timm.create_model(name).eval())


def yolo11n() -> nn.Module:
    """The scores' logits are a second output, as the boxes would hide their errors in the first."""
    with tempfile.TemporaryDirectory() as settings:
        # Otherwise the import looks for the network, and writes to the user's home.
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=settings)
        from ultralytics.nn.tasks import DetectionModel

        detector = DetectionModel("yolo11n.yaml", verbose=False).eval().fuse(verbose=False)
    # Fusing freezes every layer, but only the weights that decode the boxes are fixed.
    detector.requires_grad_(True).model[-1].dfl.requires_grad_(False)

    def call(model: nn.Module, image: Tensor) -> tuple[Tensor, Tensor]:
        decoded, raw = model(image)
        return decoded, raw["scores"]

    return Adapted(detector, call)


def bert_base() -> nn.Module:
    from transformers import BertConfig, BertModel

    return Adapted(
        BertModel(BertConfig(attn_implementation="eager"), add_pooling_layer=False),
        lambda model, ids, mask, types: model(ids, mask, types).last_hidden_state,
    )


def whisper_tiny_encoder() -> nn.Module:
    from transformers.models.whisper.modeling_whisper import WhisperConfig, WhisperEncoder

    return Adapted(
        WhisperEncoder(WhisperConfig(attn_implementation="eager")),  # The default sizes are tiny's.
        lambda model, features: model(features).last_hidden_state,
    )


BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "mobilenet_v4_small": lambda: from_timm("mobilenetv4_conv_small"),
    "efficientnet_b0": lambda: from_timm("efficientnet_b0"),
    "convnext_t": lambda: from_timm("convnext_tiny"),
    "fastvit_t8": lambda: from_timm("fastvit_t8"),
    "vit_s": lambda: from_timm("vit_small_patch16_224"),
    "swin_t": lambda: from_timm("swin_tiny_patch4_window7_224"),
    "yolo11n": yolo11n,
    "unet": unet,
    "tcn": tcn,
    "bert_base": bert_base,
    "whisper_tiny_encoder": whisper_tiny_encoder,
}


@torch.no_grad()
def draw_weights(model: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    """Gives each layer's output a mean square of 1 on these inputs, with every branch in play.

    The libraries' own first weights are for training. Their biases are 0 and their branches' scales
    nearly so, which would hide an engine's mistakes, and activations fade from layer to layer.
    """
    for name, values in model.named_parameters():
        if name.endswith("bias"):
            values.normal_(0, 0.1)
        elif name.endswith("gamma"):
            values.uniform_(0.2, 0.4)
        elif values.dim() == 1:
            values.uniform_(0.8, 1.2)

    def rescale(layer: nn.Module, arguments: tuple[Tensor, ...], output: Tensor) -> Tensor:
        size = output.square().mean().sqrt()
        for values in layer.parameters():
            values /= size
        return output / size

    hooks = []
    for layer in model.modules():
        weighted = isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.ConvTranspose2d)
        if weighted and layer.weight.requires_grad:
            nn.init.kaiming_normal_(layer.weight)
            hooks.append(layer.register_forward_hook(rescale))
    model(*inputs)
    for hook in hooks:
        hook.remove()


def export(name: str, inputs: Inputs, path: Path) -> None:
    torch.manual_seed(0)
    model = BUILDERS[name]().eval()
    tensors = tuple(map(torch.from_numpy, inputs.values()))
    draw_weights(model, tensors)
    with torch.no_grad():
        torch.onnx.export(
            model, tensors, str(path), input_names=list(inputs), opset_version=17, dynamo=False
        )
