"""Turns a model's outputs into classes, boxes and masks."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _core
from ._arrays import dense, keyed
from ._errors import InvalidInputError, naming_missing
from ._frames import FrameMapping, Head
from ._model import Model
from ._options import PathLike
from ._types import Array

# As a run gives them, by name or in order; or one array, for a model with one output.
Outputs = Mapping[str, Any] | Sequence[Any] | Array
# The classes' names, or a file of them.
Labels = Sequence[str] | PathLike


@dataclass(frozen=True)
class Class:
    index: int
    label: str  # Empty if there are no labels.
    score: float  # In a segmentation, its share of the frame.
    row: int  # Of a batch of scores.


@dataclass(frozen=True)
class Detection:
    index: int
    label: str
    score: float
    box: tuple[float, float, float, float]  # Left, top, right and bottom, in the frame's pixels.


@dataclass(frozen=True, eq=False)
class Segmentation:
    # The class of each of the frame's pixels, as uint8[height, width]. What a crop left out is 255.
    mask: Array = field(repr=False)
    classes: tuple[Class, ...]  # Those that are there, largest first.


def read_labels(path: PathLike) -> tuple[str, ...]:
    """The names in a file with one on each line, perhaps after its index; or in CSV, JSON or YAML."""
    with naming_missing(path):
        return _core.read_labels(path)


def _tensors(model: Model, outputs: Outputs) -> list[tuple[str, Array]]:
    named = keyed((port.name, port) for port in model.outputs)
    if not isinstance(outputs, Mapping):
        arrays = outputs if isinstance(outputs, list | tuple) else [outputs]
        outputs = dict(zip(named, arrays)) if len(arrays) == len(named) else {}
    if not outputs.keys() >= named.keys():
        raise InvalidInputError(f"expected the model's outputs, {', '.join(named)}")
    return [(name, dense(outputs[name])) for name in named]


def _settings(labels: Labels | None, **others: Any) -> dict[str, Any]:
    return {
        "labels": read_labels(labels) if isinstance(labels, str | os.PathLike) else labels,
        **others,
    }


def classify(
    model: Model,
    outputs: Outputs,
    *,
    labels: Labels | None = None,
    top: int = 5,
    output: str | None = None,
) -> tuple[Class, ...]:
    """The best classes of each row of scores, best first.

    labels: The default is the output's own. Their count must be the model's, apart from
        placeholders such as a first "background".
    output: The one to read, where several might be meant.
    """
    return _core.classify(
        model._core, _tensors(model, outputs), _settings(labels, top=top, output=output)
    )


def detect(
    model: Model,
    outputs: Outputs,
    mapping: FrameMapping,
    *,
    labels: Labels | None = None,
    head: Head | None = None,
    threshold: float | None = None,
    overlap: float | None = None,
    top: int | None = None,
    output: str | None = None,
) -> tuple[Detection, ...]:
    """The objects in the frame that `mapping` came from, best first.

    head: The layout of a raw YOLO output. A model that ends in SSD's post-processing needs none.
    threshold: The least score. The default is 0.4.
    overlap: Of a head's boxes of one class that overlap by more, the best is kept. The default is 0.45.
    """
    settings = _settings(
        labels, head=head, threshold=threshold, overlap=overlap, top=top, output=output
    )
    return _core.detect(model._core, _tensors(model, outputs), mapping, settings)


def segment(
    model: Model,
    outputs: Outputs,
    mapping: FrameMapping,
    *,
    labels: Labels | None = None,
    threshold: float | None = None,
    output: str | None = None,
) -> Segmentation:
    """The class of each pixel of the frame that `mapping` came from.

    threshold: For an output of one probability or logit, where class 1 begins. The default is 0.5.
    """
    settings = _settings(labels, threshold=threshold, output=output)
    return _core.segment(model._core, _tensors(model, outputs), mapping, settings)
