"""Inputs and outputs that are bound before a run."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from .._errors import Error
from .._types import Array, describe
from ._options import RunOptions
from ._ports import NodeArg
from ._values import OrtValue, array_at, require_cpu


class _Session(Protocol):
    def get_inputs(self) -> list[NodeArg]: ...
    def get_overridable_initializers(self) -> list[NodeArg]: ...
    def run_with_ort_values(
        self, names: list[str], values: dict[str, OrtValue], options: RunOptions | None, /
    ) -> list[OrtValue]: ...


class IOBinding:
    """Bound inputs are read in place when a run starts, and bound outputs are filled when it ends,
    so the two may share memory."""

    def __init__(self, session: _Session) -> None:
        self._session = session
        self._inputs: dict[str, OrtValue] = {}
        # An output that is bound without memory has none until a run.
        self._outputs: dict[str, OrtValue | None] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        listings = self._session.get_inputs, self._session.get_overridable_initializers
        if not any(port.name == name for listing in listings for port in listing()):
            raise RuntimeError(f'the model has no input "{name}"')
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise ValueError("a buffer_ptr needs an element_type and a shape")
        else:
            self._outputs[name] = OrtValue(array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """In the order of their binding. Later runs write to the same memory."""
        values = [value for value in self._outputs.values() if value is not None]
        if len(values) != len(self._outputs):
            raise RuntimeError("the outputs have no values until run_with_iobinding is called")
        return values

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Host memory is always up to date."""

    def synchronize_outputs(self) -> None:
        """Host memory is always up to date."""

    def _run(self, options: RunOptions | None) -> None:
        if not self._outputs:
            raise RuntimeError("no output is bound")
        try:
            results = self._session.run_with_ort_values([*self._outputs], self._inputs, options)
        except (Error, ValueError) as error:
            raise RuntimeError(*error.args) from None
        for (name, bound), result in zip(self._outputs.items(), results):
            if bound is None:
                self._outputs[name] = result
                continue
            buffer, array = bound.numpy(), result.numpy()
            if (buffer.dtype, buffer.shape) != (array.dtype, array.shape):
                raise RuntimeError(
                    f'output "{name}" is {describe(array)}, but is bound to {describe(buffer)}; '
                    "bind it again"
                )
            np.copyto(buffer, array)
