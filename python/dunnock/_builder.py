"""Builds a network by hand."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import dense, is_literal
from ._errors import InvalidArgumentError
from ._network import Network
from ._types import Array, Quantization, Shape, ShapeLike, TensorInfo
from .op import Custom, DynamicQuantization, Operator, Unary

# A Value; an array, a list or a number, which becomes a constant; or None, for one left out.
Operand = Any


@dataclass(frozen=True, repr=False)
class Value:
    """A tensor in a graph under construction."""

    _owner: _core.Builder
    _number: int

    @property
    def info(self) -> TensorInfo:
        """What is known so far of its type and shape."""
        return self._owner.info(self._number)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.info.dtype

    @property
    def shape(self) -> Shape:
        return self.info.shape

    def __repr__(self) -> str:
        return f"<dunnock.Value {self.info}>"


@dataclass(frozen=True)
class Variable:
    """State that each session keeps between runs."""

    name: str
    _owner: _core.Builder = field(repr=False)
    _number: int = field(repr=False)


@dataclass(frozen=True)
class Trip:
    """What a loop's body is given on each trip."""

    index: Value  # An int64 scalar.
    carried: tuple[Value, ...]
    slices: tuple[Value, ...]  # One of each scanned input.


@dataclass(frozen=True)
class TripResult:
    """What a loop's body gives back."""

    carried: Sequence[Operand] = ()
    collected: Sequence[Operand] = ()
    go_on: Operand = None  # A bool. The default is true.


@dataclass(frozen=True)
class Gate:
    """activation(input_weights * x + recurrent_weights * hidden + bias), with weights of
    [outputs, inputs]."""

    input_weights: Operand
    recurrent_weights: Operand
    bias: Operand = None
    peephole: Operand = None  # LSTM: multiplies the cell state, and adds to the sum.
    # LSTM: if given, the sum is normalised and scaled by this before the bias is added.
    normalization: Operand = None
    sum_scale: float = 0  # Quantised LSTM with normalisation: the scale of the int16 sum.


@dataclass(frozen=True)
class _Recurrent:
    """What every recurrent layer takes."""

    _: KW_ONLY
    hidden: Operand = None  # The first hidden state, [batch, size]. The default is zero.
    lengths: Operand = None  # [batch]. Past its length, a state stays and the output is 0.
    reverse: bool = False
    clip: float = 0  # If positive, what goes into each gate's activation is clamped to within this.
    dynamic_quantization: DynamicQuantization = "none"


@dataclass(frozen=True, kw_only=True)
class Lstm(_Recurrent):
    """With a quantised input it runs in integers, and needs both first states."""

    input_gate: Gate | None = None  # Without one, it is 1 minus the forget gate.
    forget_gate: Gate
    cell_gate: Gate
    output_gate: Gate
    cell: Operand = None  # The first cell state.
    projection_weights: Operand = None
    projection_bias: Operand = None
    gate_activation: Unary = Unary("sigmoid")
    cell_activation: Unary = Unary("tanh")
    output_activation: Unary = Unary("tanh")
    cell_clip: float = 0  # 0 for none.
    projection_clip: float = 0
    # Quantised LSTM with projection: the quantisation of the int8 values that are projected.
    unprojected: Quantization | None = None


@dataclass(frozen=True, kw_only=True)
class Gru(_Recurrent):
    update_gate: Gate
    reset_gate: Gate
    candidate_gate: Gate
    candidate_recurrent_bias: Operand = None
    # Whether the reset gate scales the candidate's recurrent product and bias, or its operand.
    reset_after_product: bool = False
    gate_activation: Unary = Unary("sigmoid")
    candidate_activation: Unary = Unary("tanh")


@dataclass(frozen=True, kw_only=True)
class Rnn(_Recurrent):
    gate: Gate
    activation: Unary = Unary("tanh")


def _constant_array(value: Any) -> Array:
    array = dense(value)
    return array.astype(np.float32) if is_literal(value) and array.dtype.kind == "f" else array


class Builder:
    """Builds a network by hand, on one thread. Each node is checked as it is added.

    Wherever a Value is wanted, an array, a list or a number becomes a constant. Python's floats
    become float32, and its integers int64.
    """

    def __init__(self) -> None:
        self._core = _core.Builder()

    def input(
        self,
        name: str,
        dtype: DTypeLike,
        shape: ShapeLike,
        quantization: Quantization | None = None,
    ) -> Value:
        """A dimension of None is known only at run time."""
        return Value(self._core, self._core.input(name, TensorInfo(dtype, shape, quantization)))

    def output(self, name: str, value: Operand) -> None:
        self._core.output(name, self._number(value))

    def constant(self, array: Any, quantization: Quantization | None = None) -> Value:
        """Holds a copy of the array."""
        return Value(self._core, self._core.constant(_constant_array(array), quantization))

    def add(
        self, op: Operator, *inputs: Operand, name: str = "", result: TensorInfo | None = None
    ) -> Value:
        """Adds a node, and returns its first output.

        result: The type and quantisation of a quantised result, whose default is the first input's;
            or a custom operator's type and shape.
        """
        return self.add_all(op, *inputs, name=name, result=result)[0]

    def add_all(
        self,
        op: Operator,
        *inputs: Operand,
        name: str = "",
        result: TensorInfo | Sequence[TensorInfo] | None = None,
    ) -> tuple[Value, ...]:
        """Adds a node, and returns all its outputs. A custom one has a `result` for each."""
        several = isinstance(op, Custom) and isinstance(result, Sequence)
        settings = {"name": name, "results" if several else "result": result}
        return self._values(self._core.add(op, self._numbers(inputs), settings))

    def add_recurrent(self, layer: Lstm | Gru | Rnn, sequence: Operand) -> tuple[Value, ...]:
        """Runs a layer over [time, batch, features]. Returns the outputs as [time, batch, size],
        the last hidden state, and for an LSTM the last cell state."""
        core = self._core
        for kind, add in (Lstm, core.add_lstm), (Gru, core.add_gru), (Rnn, core.add_rnn):
            if isinstance(layer, kind):
                return self._values(add({**self._numbered(layer), "input": self._number(sequence)}))
        raise TypeError(f"expected an Lstm, a Gru or an Rnn, but got {type(layer).__name__}")

    def add_if(
        self,
        condition: Operand,
        if_true: Callable[[], Value | Sequence[Operand]],
        if_false: Callable[[], Value | Sequence[Operand]],
    ) -> tuple[Value, ...]:
        """Each function adds a branch's nodes to this builder, and returns its results. A branch
        may use any earlier value, but its own values end with it."""
        return self._values(
            self._core.add_if(
                self._number(condition),
                lambda: self._numbers(if_true()),
                lambda: self._numbers(if_false()),
            )
        )

    def add_loop(
        self,
        body: Callable[[Trip], TripResult],
        *,
        most_trips: Operand = None,
        condition: Operand = None,
        carried: Sequence[Operand] = (),
        scanned: Sequence[Operand] = (),
        reverse: bool = False,
    ) -> tuple[Value, ...]:
        """`body` adds one trip's nodes in the same way. The loop ends at the first of: its most
        trips, a false condition, and the end of what it scans. Returns the last carried values,
        and then the collected ones, each stacked along a new first axis."""

        def trip(index: int, carried: Sequence[int], slices: Sequence[int]) -> dict[str, Any]:
            given = Trip(Value(self._core, index), self._values(carried), self._values(slices))
            result = body(given)
            if not isinstance(result, TripResult):
                raise TypeError(f"the body must return a TripResult, not {type(result).__name__}")
            return {
                "carried": self._numbers(result.carried),
                "collected": self._numbers(result.collected),
                "go_on": self._number(result.go_on),
            }

        settings = {
            "most_trips": self._number(most_trips),
            "condition": self._number(condition),
            "carried": self._numbers(carried),
            "scanned": self._numbers(scanned),
            "reverse": reverse,
        }
        return self._values(self._core.add_loop(settings, trip))

    def add_switch(self, value: Operand, predicate: Operand) -> tuple[Value, Value]:
        """Sends `value` down one of two branches, which it returns as (if_false, if_true). Nodes
        that depend on the other don't run."""
        if_false, if_true = self._core.add_switch(self._number(value), self._number(predicate))
        return Value(self._core, if_false), Value(self._core, if_true)

    def add_merge(self, first: Value, second: Value) -> Value:
        """Gives whichever was computed, of two values from opposite branches of one predicate."""
        return Value(self._core, self._core.add_merge(self._number(first), self._number(second)))

    def variable(
        self, name: str, initial: Any, quantization: Quantization | None = None
    ) -> Variable:
        """Declares state that each session keeps between runs."""
        number = self._core.variable(name, _constant_array(initial), quantization)
        return Variable(name, self._core, number)

    def read(self, variable: Variable) -> Value:
        return Value(self._core, self._core.read(self._own(variable, Variable)))

    def write(self, variable: Variable, value: Operand) -> None:
        self._core.write(self._own(variable, Variable), self._number(value))

    def build(self) -> Network:
        return Network(self._core.build(), {})

    def _own(self, handle: Value | Variable, kind: type) -> int:
        if not isinstance(handle, kind):
            raise TypeError(f"expected a {kind.__name__}, but got {type(handle).__name__}")
        assert isinstance(handle, Value | Variable)
        if handle._owner is not self._core:
            raise InvalidArgumentError(f"{handle!r} belongs to another builder")
        return handle._number

    def _number(self, operand: Operand) -> int:
        if operand is None:
            return -1
        is_handle = isinstance(operand, Value | Variable)
        return self._own(operand if is_handle else self.constant(operand), Value)

    def _numbers(self, operands: Value | Iterable[Operand]) -> list[int]:
        if isinstance(operands, Value | np.ndarray):
            operands = [operands]
        return [self._number(operand) for operand in operands]

    def _values(self, numbers: Iterable[int]) -> tuple[Value, ...]:
        return tuple(Value(self._core, number) for number in numbers)

    def _numbered(self, layer: Gate | _Recurrent) -> dict[str, Any]:
        """The layer's fields, with numbers for its operands."""
        entries = dict(vars(layer))
        for name, value in entries.items():
            if layer.__dataclass_fields__[name].type is Operand:
                entries[name] = self._number(value)
            elif isinstance(value, Gate):
                entries[name] = self._numbered(value)
        return entries
