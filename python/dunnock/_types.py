"""Plain descriptions. The extension makes them from their fields in order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
# A dimension is None if it is known only at run time, and the whole is if the rank is.
Shape = tuple[int | None, ...] | None
ShapeLike = Sequence[int | None] | None


@dataclass(frozen=True, init=False)
class Quantization:
    """real = scale * (stored - zero_point), with one pair, or one for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int

    def __init__(self, scales: ArrayLike, zero_points: ArrayLike = 0, axis: int = 0) -> None:
        floats = tuple(np.ravel(scales).astype(np.float32).tolist())
        points = tuple(np.ravel(zero_points).tolist())
        if len(points) == 1:
            points *= len(floats)
        vars(self).update(scales=floats, zero_points=points, axis=axis)


@dataclass(frozen=True, init=False)
class TensorInfo:
    """All that a graph knows of a tensor, short of its values."""

    dtype: np.dtype[Any]
    shape: Shape
    quantization: Quantization | None

    def __init__(
        self, dtype: DTypeLike, shape: ShapeLike = None, quantization: Quantization | None = None
    ) -> None:
        sizes = None if shape is None else tuple(None if size == -1 else size for size in shape)
        vars(self).update(dtype=np.dtype(dtype), shape=sizes, quantization=quantization)

    def __str__(self) -> str:
        return describe(self)


@dataclass(frozen=True)
class Port:
    """One of a model's inputs or outputs."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape
    quantization: Quantization | None
    # Its name in the TFLite signature, which serves for an input wherever `name` does.
    alias: str = field(repr=False)
    # For an input with dynamic dimensions, what the file suggests of its shape.
    default_shape: Shape = field(repr=False)
    # The rest are from the file's metadata. An input wants (value - mean) / deviation.
    mean: tuple[float, ...] = field(repr=False)
    deviation: tuple[float, ...] = field(repr=False)
    sample_rate: int = field(repr=False)
    labels: tuple[str, ...] = field(repr=False)
    bgr: bool = field(repr=False)
    # As the file has it, whatever `input_shapes` gives or the graph makes.
    declared_shape: Shape = field(repr=False)
    # None at all, or one for each axis of `declared_shape`, which is "" if that axis has no name.
    dimension_names: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        return f"{self.name}: {describe(self)}"


@dataclass(frozen=True)
class Metadata:
    """What a file says of the model as a whole. A text that it lacks is empty."""

    producer: str
    producer_version: str
    domain: str
    version: int | None
    description: str
    graph_name: str
    graph_description: str
    properties: dict[str, str]  # ONNX's keys and their texts.
    buffers: dict[str, bytes] = field(repr=False)  # TFLite's entries.
    # ONNX inputs that have a default value. Each is a constant, unless `input_shapes` names it: it
    # is then among the model's inputs instead.
    optional_inputs: tuple[Port, ...] = field(repr=False)


class Outputs(dict[str, Array]):
    """A run's arrays, by name."""

    __slots__ = ()

    def __missing__(self, key: object) -> NoReturn:
        names = list(self)
        if isinstance(key, str):
            raise KeyError(f"there is no output {key!r} among {names}")
        advice = f"list(outputs.values())[{key}]" if isinstance(key, int) else "one of them"
        if isinstance(key, int) and -len(names) <= key < len(names):
            advice = f"outputs[{names[key]!r}], or {advice}"
        raise KeyError(f"outputs are a dict by name, with {names}, so write {advice}")

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # Reading the pickle then needs only NumPy.


@dataclass(frozen=True)
class Node:
    """A node of the optimised graph, and where it runs."""

    name: str
    op: str
    backend: str  # Empty if no back end takes it, and "unknown" if it only follows such a node.
    reason: str  # Why it isn't on the first choice of back end.
    inputs: tuple[Port, ...] = field(repr=False)
    outputs: tuple[Port, ...] = field(repr=False)
    depth: int = field(repr=False)  # The number of subgraphs that it lies within.


@dataclass(frozen=True)
class Backend:
    name: str
    available: bool
    description: str  # What it runs on, or why it is unavailable.


@dataclass(frozen=True)
class WorkloadEvent:
    """One run of one workload, with copies of what it read and wrote, each beside its name."""

    id: int
    name: str
    backend: str
    kernel: str
    seconds: float
    operations: int
    bytes: int
    inputs: tuple[tuple[str, Array], ...] = field(repr=False)
    outputs: tuple[tuple[str, Array], ...] = field(repr=False)


def describe(tensor: TensorInfo | Port | Array) -> str:
    """Such as "float32[1, ?, 3]", as in the engine's own messages."""
    if tensor.shape is None:
        return f"{tensor.dtype}[...]"
    return f"{tensor.dtype}[{', '.join('?' if n is None else str(n) for n in tensor.shape)}]"
