"""Descriptions of a model, as ONNX Runtime gives them."""

import types
from collections.abc import Mapping

from .._types import Port
from ._values import type_name


class NodeArg:
    """An input or an output. A dimension is its size, or else its name, or else None."""

    def __init__(self, name: str, type: str, shape: list[int | str | None]) -> None:
        self.name = name
        self.type = type
        self._shape = shape

    @property
    def shape(self) -> list[int | str | None]:
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self._shape})"


class ModelMetadata(types.SimpleNamespace):
    custom_metadata_map: dict[str, str]
    description: str
    domain: str
    graph_description: str
    graph_name: str
    producer_name: str
    version: int


def node_arg(port: Port, sizes: Mapping[str, int]) -> NodeArg:
    """Merges what the file declares with what is inferred. `sizes` are for named dimensions."""
    declared, inferred = port.declared_shape, port.shape
    if declared is None or (inferred is not None and len(inferred) != len(declared)):
        return NodeArg(port.name, type_name(port.dtype), list(inferred or ()))
    shape: list[int | str | None] = []
    for axis, stated in enumerate(declared):
        size = None if inferred is None else inferred[axis]
        name = port.dimension_names[axis] if port.dimension_names else ""
        known = [each for each in (size, stated, sizes.get(name)) if each is not None]
        shape.append(known[0] if known else name or None)
    return NodeArg(port.name, type_name(port.dtype), shape)
