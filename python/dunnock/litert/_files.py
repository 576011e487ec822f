"""A model's tensors by their indices, and the models that are made of its subgraphs."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays import bfloat16
from .._model import Model, load
from .._network import Network, Source, opened
from .._options import Options
from .._types import Array, Port, Shape

Sizes = tuple[int, ...]
Shapes = Mapping[int, Shape]

# By the format's numbers, as LiteRT gives them. Narrow integers are bytes, and handles are objects.
_TYPES = (
    *("float32", "float16", "int32", "uint8", "int64", "bytes", "bool", "int16", "complex64"),
    *("int8", "float64", "complex128", "uint64", "object", "object", "uint32", "uint16", "int8"),
    *("bfloat16", "int8", "uint8"),
)


class Tensor(NamedTuple):
    """What the file states."""

    name: str
    dtype: np.dtype[Any]
    shape: Sizes
    signature: Sizes  # With -1 for a size that may vary, or empty.
    scales: Sequence[float]
    zero_points: Sequence[int]
    axis: int
    block_size: int = 0
    sparsity: Any = None
    is_constant: bool = False
    variable: str = ""  # Its name in a session's state, if it is a variable tensor.


class Outline(NamedTuple):
    tensors: Sequence[int]
    inputs: Sequence[int]
    outputs: Sequence[int]
    # What its nodes write.
    computed: Sequence[int]


class Signature(NamedTuple):
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class TfliteFile:
    def __init__(self, core: _core.TfliteFile, options: Options) -> None:
        self._core = core
        self._options = options
        self.outlines = [Outline(range(count), *rest) for count, *rest in core.subgraphs()]
        self.signatures = {
            name: Signature(subgraph, dict(sorted(inputs)), dict(sorted(outputs)))
            for name, subgraph, inputs, outputs in core.signatures()
        }

    def tensor(self, subgraph: int, index: int) -> Tensor:
        name, number, *rest = self._core.tensor(subgraph, index)
        kind = _TYPES[number] if 0 <= number < len(_TYPES) else "void"
        return Tensor(name, bfloat16() if kind == "bfloat16" else np.dtype(kind), *rest)

    def constant(self, subgraph: int, index: int) -> Array:
        return self._core.constant(subgraph, index)

    def infer(self, subgraph: int, shapes: Shapes, outputs: Sequence[int]) -> Sequence[Port]:
        return self._core.network(subgraph, shapes.items(), outputs, {})[0].outputs()

    def prepare(
        self, subgraph: int, shapes: Shapes, outputs: Sequence[int]
    ) -> tuple[Model, Sequence[str] | None]:
        """A model that gives these tensors, and the names of its variables."""
        reading = {name: self._options.get(name) for name in ("custom_operators", "limits")}
        core, variables = self._core.network(subgraph, shapes.items(), outputs, reading)
        return Model(Network(core, {}), keep_network=False, **self._options), variables


class OtherFile:
    """A .dnk file, or any other that dunnock.load reads. Its tensors are its inputs and then its
    outputs."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source = source
        self._options = options
        self._model = model = load(source, keep_network=False, **options)
        self._ports = [*model.inputs, *model.outputs]
        indices = range(len(self._ports))
        inputs, outputs = indices[: len(model.inputs)], indices[len(model.inputs) :]
        self.outlines = [Outline(indices, inputs, outputs, outputs)]

    @functools.cached_property
    def signatures(self) -> dict[str, Signature]:
        """That of the TFLite file that it was made from, if there was just one."""
        has_aliases = all(port.alias for port in self._ports)
        names = Network.load(self._source, **self._options).signatures if has_aliases else ()
        sides = (self.outlines[0].inputs, self.outlines[0].outputs)
        aliases = [dict(sorted((self._ports[i].alias, i) for i in side)) for side in sides]
        return {names[0]: Signature(0, *aliases)} if len(names) == 1 else {}

    def tensor(self, subgraph: int, index: int) -> Tensor:
        port = self._ports[index]
        signature = tuple(-1 if size is None else size for size in port.shape or ())
        shape = tuple(abs(size or 0) for size in port.default_shape or signature)
        encoding = port.quantization
        return Tensor(
            port.name,
            port.dtype,
            shape,
            signature if -1 in signature else (),
            *((encoding.scales, encoding.zero_points, encoding.axis) if encoding else ((), (), 0)),
        )

    def infer(self, subgraph: int, shapes: Shapes, outputs: Sequence[int]) -> Sequence[Port]:
        network = Network.load(self._source, **self._with(shapes))
        ports = dict(zip(self.outlines[0].outputs, network.outputs))
        return [ports[index] for index in outputs]

    def prepare(
        self, subgraph: int, shapes: Shapes, outputs: Sequence[int]
    ) -> tuple[Model, Sequence[str] | None]:
        """The model gives the file's outputs. Its variables have no indices, so none is named."""
        if not shapes:
            return self._model, None
        return load(self._source, keep_network=False, **self._with(shapes)), None

    def _with(self, shapes: Shapes) -> Options:
        named = {self._ports[index].name: shape for index, shape in shapes.items()}
        return {**self._options, "input_shapes": named}


File = TfliteFile | OtherFile


def open_file(source: Source, options: Options) -> File:
    with opened(source) as contents:
        core = _core.TfliteFile.open(contents)
    return TfliteFile(core, options) if core else OtherFile(source, options)


def details(tensor: Tensor, index: int, shape: Sizes) -> dict[str, Any]:
    """In LiteRT's form. `shape` is the tensor's at present."""
    scales = np.array(tensor.scales, np.float32)
    zero_points = np.resize(np.array(tensor.zero_points or [0]).astype(np.int32), len(scales))
    return {
        "name": tensor.name,
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(tensor.signature or shape, np.int32),
        "dtype": tensor.dtype.type,
        "quantization": (scales.item(), zero_points.item()) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": scales,
            "zero_points": zero_points,
            "quantized_dimension": tensor.axis if len(scales) else 0,
            "block_size": tensor.block_size,
        },
        "sparsity_parameters": _sparsity_details(*tensor.sparsity) if tensor.sparsity else {},
    }


def _sparsity_details(order: Sizes, blocked_axes: Sizes, levels: Sequence[Any]) -> dict[str, Any]:
    return {
        "traversal_order": np.array(order, np.int32),
        **({"block_map": np.array(blocked_axes, np.int32)} if blocked_axes else {}),
        "dim_metadata": [
            {
                "format": 1,
                "array_segments": np.array(offsets, np.int32),
                "array_indices": np.array(indices, np.int32),
            }
            if is_compressed
            else {"format": 0, "dense_size": size}
            for is_compressed, size, offsets, indices in levels
        ],
    }
