"""Operators that are written in Python."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._arrays import conform
from ._errors import InvalidArgumentError
from ._types import Array, TensorInfo, describe


@dataclass(frozen=True)
class CustomNode:
    """One use of a custom operator."""

    options: bytes  # TFLite's custom options, as the file has them.
    attributes: Mapping[str, Any]  # ONNX's attributes.
    inputs: tuple[TensorInfo, ...]  # One that is left out reads as float32[0].
    # In `infer`, what the model says of each output. In `run`, what `infer` gave.
    outputs: tuple[TensorInfo, ...]


class CustomOperator(abc.ABC):
    """A function of its inputs and attributes alone, which any threads may call at once.

    `name` is a TFLite custom code, or an ONNX operator type in `domain`.
    """

    name: str
    domain: str = ""

    def infer(self, node: CustomNode) -> TensorInfo | Sequence[TensorInfo]:
        """Each output's type and shape. The default is the first input's.

        At load, dimensions and ranks may be unknown. It is called again for each new set of
        shapes, when all must be known.
        """
        if not node.inputs:
            raise InvalidArgumentError(f'"{self.name}" has no inputs, so it needs its own infer')
        return [node.inputs[0]] * len(node.outputs)

    @abc.abstractmethod
    def run(self, node: CustomNode, inputs: Sequence[Array]) -> Any:
        """The output, or a tuple of them if the node has several."""


def infer_outputs(operator: CustomOperator, node: CustomNode) -> Sequence[TensorInfo]:
    infos = operator.infer(node)
    return [infos] if isinstance(infos, TensorInfo) else infos


def compute_outputs(
    operator: CustomOperator, node: CustomNode, inputs: Sequence[Array]
) -> list[Array]:
    results = operator.run(node, inputs)
    if not isinstance(results, tuple | list):
        results = [results]
    if len(results) != len(node.outputs):
        raise InvalidArgumentError(
            f"run must return {len(node.outputs)} arrays, but returned {len(results)}"
        )
    arrays = []
    for index, (result, info) in enumerate(zip(results, node.outputs)):
        what = f'output {index} of the custom operator "{operator.name}"'
        arrays.append(conform(result, info, what))
        if arrays[-1].shape != info.shape:
            raise InvalidArgumentError(f"{what} must be {info}, but is {describe(arrays[-1])}")
    return arrays
