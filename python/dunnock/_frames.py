"""Turns a camera frame or a decoded photo into a model's input."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike

from . import _core
from ._arrays import view
from ._errors import InvalidInputError
from ._types import Array, Port, describe

PixelFormat = Literal["rgb", "bgr", "rgba", "bgra", "grey", "nv12", "nv21"]
Head = Literal["yolox", "yolov5", "yolov8"]

# The first format with a count is the default for it.
_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "grey": 1, "nv12": 1, "nv21": 1}


@dataclass(frozen=True)
class FrameMapping:
    """Takes positions in the input back to the frame. Both are in pixels, and may be arrays."""

    input_width: int
    input_height: int
    scale_x: float
    scale_y: float
    offset_x: float
    offset_y: float
    frame_width: int
    frame_height: int
    channels_first: bool  # The input's layout.

    def frame_x(self, input_x: Any) -> Any:
        return input_x * self.scale_x + self.offset_x

    def frame_y(self, input_y: Any) -> Any:
        return input_y * self.scale_y + self.offset_y


def _as_seen(image: Any) -> Array:
    """A Pillow image as a viewer shows it: upright, and on white where it is transparent."""
    from PIL import ImageOps

    if image.mode in ("I", "F"):
        raise InvalidInputError(
            f"the image's mode is {image.mode}, whose white isn't known; give uint8 or uint16 levels"
        )
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return np.asarray(image).astype(np.uint16)
    # A palette may hold alpha of its own.
    if {"A", "P"}.isdisjoint(image.getbands()) and "transparency" not in image.info:
        return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    colours, alpha = np.split(np.asarray(image.convert("RGBA"), np.uint16), [3], axis=2)
    return (255 - ((255 - colours) * alpha + 127) // 255).astype(np.uint8)


def _rows(image: Array) -> tuple[Array, int]:
    """The bytes from the first pixel to the last, and the stride. A crop isn't copied."""
    if image.dtype == np.uint16:
        image = np.ascontiguousarray(image).view(np.uint8)
    length = image.size // len(image)
    if image.flags.c_contiguous or not image[0].flags.c_contiguous or image.strides[0] < length:
        return np.ascontiguousarray(image).ravel(), length
    stride = image.strides[0]
    return as_strided(image, ((len(image) - 1) * stride + length,), (1,)), stride


def frame_input(
    image: Any,
    port: Port,
    *,
    pixels: Literal["0..1", "-1..1", "0..255", "imagenet"] | None = None,
    head: Head | None = None,
    format: PixelFormat | None = None,
    fit: Literal["stretch", "crop", "letterbox"] | None = None,
    bgr: bool | None = None,
    mean: ArrayLike = (),
    deviation: ArrayLike = (),
    padding: int | None = None,
    channels_first: bool | None = None,
    encoding: Literal["bt601", "bt601_full", "bt709", "bt709_full"] = "bt601",
) -> tuple[Array, FrameMapping]:
    """Resizes, lays out and normalises an image for one of a model's inputs.

    image: A Pillow image, which is turned upright; or uint8, as [height, width] or [height, width,
        1, 3 or 4]; or uint16, in grey or RGB. NV12 and NV21 have their chroma rows below their
        luma, as [height * 3 / 2, width].
    pixels: What the model wants black and white to be. A float input needs this, or a mean and a
        deviation, unless the model's metadata or `head` says.
    head: The family of a detector, whose training sets the defaults of `pixels`, `fit` and `bgr`.
    format: The array's. The default is "grey", "rgb" or "rgba", by its channels.
    fit: The default is "stretch".
    bgr: Whether the model wants blue, green and red, in that order. The default is the port's.
    mean, deviation: A level becomes (level - mean) / deviation, which is quantised if the input is.
        Levels are as `pixels` says, or else 0 to 255; but 0 to 1 for the likes of 0.485 and 0.229.
    padding: The level of a letterbox's bars. The default is 114.
    channels_first: The default is channels last, if the input's last dimension is 1 or 3.
    encoding: How NV12's and NV21's luma and chroma give colours.
    """
    array = _as_seen(image) if hasattr(image, "getbands") else view(image)
    channels = array.shape[2] if array.ndim == 3 else 1
    suited = [name for name, count in _CHANNELS.items() if count == channels]
    deep = array.dtype == np.uint16 and channels != 4
    if deep and format == "bgr" and channels == 3:
        array, format = array[..., ::-1], "rgb"
    if (
        (array.dtype != np.uint8 and not deep)
        or array.ndim not in (2, 3)
        or array.size == 0
        or not suited
    ):
        raise InvalidInputError(
            f"the image must be uint8[height, width, 1, 3 or 4] or uint16[height, width, 1 or 3], "
            f"but is {describe(array)}"
        )
    if format in _CHANNELS and format not in suited:
        raise InvalidInputError(
            f"{format} has {_CHANNELS[format]} channels, but the image is {describe(array)}"
        )
    has_chroma = format in ("nv12", "nv21")
    if has_chroma and len(array) % 3 == 1:
        raise InvalidInputError(
            f"{format} has a row of chroma for each two of luma, but the image is {describe(array)}"
        )
    levels, stride = _rows(array)
    settings = {
        "pixels": pixels,
        "head": head,
        "format": (format or suited[0]) + ("16" if deep else ""),
        "width": array.shape[1],
        "height": len(array) * 2 // 3 if has_chroma else len(array),
        "stride": stride,
        "encoding": encoding,
        "fit": fit,
        "bgr": bgr,
        "mean": np.ravel(mean),
        "deviation": np.ravel(deviation),
        "padding": padding,
        "channels_first": channels_first,
    }
    return _core.convert_frame(levels, port, settings)
