"""Writes small TFLite files, and runs them in LiteRT."""

from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
ACTIVATION = schema.ActivationFunctionType
# LiteRT's own kernels, with none handed to XNNPACK.
BUILTIN = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
XNNPACK = OpResolverType.AUTO
# The first BROADCAST_TO was withdrawn, and the others gained an option in these versions.
VERSIONS: dict[str | int, int] = {
    "BROADCAST_TO": 2,
    "STRIDED_SLICE": 8,
    "TRANSPOSE_CONV": 4,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": 4,
}

Array = np.ndarray[Any, Any]


@dataclass(eq=False)
class Tensor:
    """`role` is input, constant, variable or computed. `fields` are set on the schema's table."""

    role: str
    array: Array
    scale: Any = None
    zero: int = 0
    axis: int = 0
    fields: dict[str, Any] = field(default_factory=dict)
    stored: bytes | None = None


def given(array: Any, scale: Any = None, zero: int = 0, **fields: Any) -> Tensor:
    return Tensor("input", np.asarray(array), scale, zero, fields=fields)


def constant(array: Any, scale: Any = None, zero: int = 0, axis: int = 0, **fields: Any) -> Tensor:
    return Tensor("constant", np.asarray(array), scale, zero, axis, fields)


def ints(values: Any) -> Tensor:
    return constant(np.array(values, np.int32))


def state(shape: Any, dtype: Any = np.float32, scale: Any = None, zero: int = 0) -> Tensor:
    return Tensor("variable", np.zeros(shape, dtype), scale, zero)


def result(
    dtype: Any = np.float32, scale: Any = None, zero: int = 0, shape: Any = (), **fields: Any
) -> Tensor:
    """The shape is only a hint, and is usually left wrong."""
    return Tensor("computed", np.zeros(shape, dtype), scale, zero, fields=fields)


def options(name: str, /, **fields: Any) -> Any:
    return getattr(schema, f"{name}OptionsT")(**fields)


@dataclass
class Node:
    """`options` is a table of options, or the bytes of a custom operator's."""

    name: str | int
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: Any = None
    intermediates: list[Tensor] = field(default_factory=list)


class Graph:
    """By default its inputs are those that its nodes read, and its outputs the last node's."""

    def __init__(
        self, *nodes: Node, inputs: list[Tensor] | None = None, outputs: list[Tensor] | None = None
    ) -> None:
        self.nodes = nodes
        used = [t for n in nodes for t in [*n.inputs, *n.outputs, *n.intermediates] if t]
        self.tensors = list(dict.fromkeys([*used, *(inputs or []), *(outputs or [])]))
        self.numbers = {tensor: index for index, tensor in enumerate(self.tensors)}
        self.inputs = [t for t in self.tensors if t.role == "input"] if inputs is None else inputs
        self.outputs = nodes[-1].outputs if outputs is None else outputs

    @property
    def feeds(self) -> list[Array]:
        return [tensor.array for tensor in self.inputs]

    def indices(self, tensors: list[Any]) -> list[int]:
        return [self.numbers[tensor] if tensor else -1 for tensor in tensors]


def _tensor_table(tensor: Tensor, name: str, model: Any) -> Any:
    table = schema.TensorT(name=name, shape=list(tensor.array.shape), hasRank=True)
    table.type = getattr(schema.TensorType, tensor.array.dtype.name.upper())
    table.isVariable = tensor.role == "variable"
    if tensor.role == "constant":
        table.buffer = len(model.buffers)
        data = tensor.array.tobytes() if tensor.stored is None else tensor.stored
        model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
    if tensor.scale is not None:
        scales = np.atleast_1d(tensor.scale).tolist()
        table.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=[tensor.zero] * len(scales), quantizedDimension=tensor.axis
        )
    vars(table).update(tensor.fields)
    return table


def _operator_table(node: Node, graph: Graph, model: Any) -> Any:
    table = schema.OperatorT(
        opcodeIndex=len(model.operatorCodes),
        inputs=graph.indices(node.inputs),
        outputs=graph.indices(node.outputs),
        intermediates=graph.indices(node.intermediates) or None,
    )
    if isinstance(node.options, bytes | bytearray):
        code, custom = schema.BuiltinOperator.CUSTOM, node.name
        table.customOptions = list(node.options)
    else:
        known = vars(schema.BuiltinOperator)
        code, custom = known[node.name] if isinstance(node.name, str) else node.name, None
        kind = type(node.options).__name__.removesuffix("T")
        if hasattr(schema.BuiltinOptions, kind):
            table.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            table.builtinOptions = node.options
        elif node.options:
            table.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            table.builtinOptions2 = node.options
    version = VERSIONS.get(node.name, 1)
    model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), custom, version, code))
    return table


def tables(*graphs: Graph) -> Any:
    """The model as objects, which a test may change before it calls `pack`."""
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
    for number, graph in enumerate(graphs):
        names = (f"t{number}_{index}" for index in range(len(graph.tensors)))
        model.subgraphs.append(
            schema.SubGraphT(
                tensors=[_tensor_table(t, next(names), model) for t in graph.tensors],
                inputs=graph.indices(graph.inputs),
                outputs=graph.indices(graph.outputs),
                operators=[_operator_table(node, graph, model) for node in graph.nodes],
            )
        )
    return model


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def build(*graphs: Graph) -> bytes:
    return pack(tables(*graphs))


def litert_runs(model: bytes, runs: list[list[Array]], kernels: Any = BUILTIN) -> list[list[Array]]:
    interpreter = Interpreter(
        model_content=model, experimental_op_resolver_type=kernels, num_threads=1
    )
    return interpret(interpreter, runs)


def interpret(interpreter: Any, runs: list[list[Array]]) -> list[list[Array]]:
    """The outputs of consecutive runs, with the inputs resized for the first."""
    ports = interpreter.get_input_details()
    for port, array in zip(ports, runs[0], strict=True):
        if list(port["shape"]) != list(array.shape):
            interpreter.resize_tensor_input(port["index"], array.shape)
    interpreter.allocate_tensors()
    outputs = []
    for feeds in runs:
        for port, array in zip(ports, feeds, strict=True):
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        results = interpreter.get_output_details()
        outputs.append([interpreter.get_tensor(port["index"]) for port in results])
    return outputs


def litert(model: bytes, feeds: list[Array], kernels: Any = BUILTIN) -> list[Array]:
    return litert_runs(model, [feeds], kernels)[0]


def assert_close(
    found: list[Array], wanted: list[Array], steps: int = 0, error: float = 2e-5
) -> None:
    """Integers may differ by `steps`, and floats by `error` of the largest value."""
    assert len(found) == len(wanted)
    for ours, theirs in zip(found, wanted, strict=True):
        ours, theirs = (
            np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x for x in (ours, theirs)
        )
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        reals = theirs.astype(np.float64)
        largest = np.abs(reals[np.abs(reals) < 1e30]).max(initial=0)
        allowed = error * largest if theirs.dtype.kind == "f" else steps
        np.testing.assert_allclose(ours.astype(np.float64), reals, rtol=0, atol=allowed)


class Numbers:
    """Seeded random arrays."""

    def __init__(self, seed: int = 0) -> None:
        self.generator = np.random.default_rng(seed)

    def floats(self, *shape: int, low: float = -1, high: float = 1) -> Array:
        return np.asarray(self.generator.uniform(low, high, shape), np.float32)

    def integers(self, dtype: Any, *shape: int, limit: int | None = None) -> Array:
        """From -limit to limit, or over the type's range less a signed type's least value."""
        top = limit or np.iinfo(dtype).max
        low = 0 if np.iinfo(dtype).min == 0 else -top
        return np.asarray(self.generator.integers(low, top, shape, endpoint=True), dtype)
