"""One subgraph's tensors, and the session that computes them."""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._errors import Error, UnsupportedError
from .._model import Session
from .._types import Array, Shape, describe
from ._files import File, Shapes, Sizes, Tensor, TfliteFile, details


@contextlib.contextmanager
def raising(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise kind(*error.args) from None


def _fits(shape: Sizes, pattern: Shape) -> bool:
    if pattern is None:
        return True
    return len(shape) == len(pattern) and all(n in (None, m) for n, m in zip(pattern, shape))


def _either(shape: Sizes, pattern: Shape) -> Shape:
    if pattern is None or len(pattern) != len(shape):
        return shape
    return tuple(size if size == other else None for size, other in zip(shape, pattern))


class Variables:
    """The variables that a file's subgraphs share. The session that ran last has the latest values,
    and hands them on when another is to run."""

    def __init__(self) -> None:
        self._values: dict[str, Array] = {}
        self._holder: Session | None = None

    def give(self, session: Session, names: Sequence[str] | None) -> None:
        if self._holder is session:
            return
        if self._holder is not None:
            self._values.update(self._holder.state())
        session.restore({name: self._values[name] for name in names or () if name in self._values})
        self._holder = session


class Subgraph:
    """The engine holds complex numbers as floats, with an innermost axis of 2."""

    def __init__(self, file: File, number: int, variables: Variables, keeps_all: bool) -> None:
        self._file = file
        self._number = number
        self._variables = variables
        self.outline = outline = file.outlines[number]
        self._tensors: dict[int, Tensor] = {}
        self._fed = [index for index in outline.inputs if not self.tensor(index).is_constant]
        # The model's outputs.
        self._results = list(outline.outputs)
        if keeps_all:
            self._results += sorted(set(outline.computed) - set(outline.outputs))
        # Those that are read just as a run gives them.
        self._plain = {i for i in outline.outputs if self.tensor(i).dtype.kind != "c"} - {
            *self._fed
        }
        self._shapes = {index: self.tensor(index).shape for index in self._fed}
        # The model's own, where they aren't the file's.
        self._loaded_shapes: Shapes = {}
        self._session: Session | None = None
        self._variable_names: Sequence[str] | None = ()
        self._first_state: dict[str, Array] = {}
        self._is_ready = False
        self._allocated_shapes: dict[int, Sizes] | None = None
        self._inferred_shapes: dict[int, Shape] = {}
        self._inputs: dict[int, Array] = {}
        self._feed: dict[str, Array] = {}
        self._outputs: dict[int, Array] = {}

    def tensor(self, index: int) -> Tensor:
        if index not in self._tensors:
            index = operator.index(index)
            if index not in self.outline.tensors:
                count = len(self.outline.tensors)
                raise ValueError(f"there is no tensor {index}; the subgraph has {count} tensors")
            self._tensors[index] = self._file.tensor(self._number, index)
        return self._tensors[index]

    def details(self, index: int) -> dict[str, Any]:
        return details(self.tensor(index), index, self._shape(index))

    def resize(self, index: int, shape: Sizes, strict: bool) -> None:
        tensor = self.tensor(index)
        if index not in self._shapes:
            raise ValueError(f"{self._label(index)} isn't an input, so it can't be resized")
        if min(shape, default=0) < 0:
            raise RuntimeError(f"{self._label(index)} can't have the shape {list(shape)}")
        allowed = tuple(None if n == -1 else n for n in tensor.signature or self._shapes[index])
        if strict and not _fits(shape, allowed):
            raise RuntimeError(
                f"{self._label(index)} can't be resized to {list(shape)}, as a strict resize may "
                "change only the sizes that are -1 in its shape_signature"
            )
        if shape != self._shapes[index]:
            self._shapes[index] = shape
            self._inputs.pop(index, None)
            self._is_ready = False

    def allocate(self) -> None:
        if self._is_ready:
            return
        with raising(RuntimeError):
            session = self._session = self._suitable_session()
        for index, shape in self._shapes.items():
            if index not in self._inputs:
                self._inputs[index] = np.zeros(shape, self.tensor(index).dtype)
        self._feed = {
            port.name: self._as_reals(self._inputs[index])
            for port, index in zip(session.model.inputs, self._fed)
        }
        self._outputs = {}
        self._allocated_shapes = dict(self._shapes)
        self._inferred_shapes = {
            index: port.shape
            for index, port in zip(self._results, session.model.outputs)
            if port.shape is not None and None not in port.shape
        }
        self._is_ready = True
        self.reset_variable_tensors()

    def invoke(self) -> None:
        if not self._is_ready or self._session is None:
            raise RuntimeError("the model isn't ready; call allocate_tensors() first")
        try:
            if self._variable_names:
                self._variables.give(self._session, self._variable_names)
            # The arrays are our own, so the extension takes them as they are.
            results: Any = self._session._core.run((self._feed,), None, None, None, None)
        except Error as error:
            raise RuntimeError(*error.args) from None
        self._outputs = dict(zip(self._results, results.values()))

    def reset_variable_tensors(self) -> None:
        """As in LiteRT, resource variables keep their values."""
        if self._session is not None and self._variable_names is None:
            self._session.reset()
        elif self._first_state:
            self._holder().restore(self._first_state)

    def buffer(self, index: int) -> Array:
        """The memory of an input or of a result."""
        if (array := self._inputs.get(index)) is not None:
            return array
        if (array := self._outputs.get(index)) is not None:
            dtype = self.tensor(index).dtype
            return array.view(dtype)[..., 0] if dtype.kind == "c" else array
        tensor = self.tensor(index)
        if tensor.is_constant or tensor.variable:
            raise ValueError(f"{self._label(index)} is held by the model; get_tensor gives a copy")
        if not self._is_ready:
            raise ValueError(f"{self._label(index)} has no memory; call allocate_tensors() first")
        if index not in self._results:
            raise ValueError(
                f"{self._label(index)} isn't kept, as it is neither an input nor an output; "
                "pass experimental_preserve_all_tensors=True to read it"
            )
        array = np.zeros(self._shape(index), tensor.dtype)
        self._outputs[index] = self._as_reals(array)
        return array

    def read(self, index: int) -> Array:
        if index in self._plain and index in self._outputs:
            return self._outputs[index].copy()
        tensor = self.tensor(index)
        if tensor.variable:
            return self._holder().state()[tensor.variable]
        if not tensor.is_constant or not isinstance(self._file, TfliteFile):
            return self.buffer(index).copy()
        with raising(ValueError):
            array = self._file.constant(self._number, index)
        if tensor.dtype.kind == "c":
            return array.view(tensor.dtype)[..., 0]
        if array.dtype != tensor.dtype:
            raise ValueError(f"{self._label(index)} is quantised in blocks, which can't be read")
        return array

    def write(self, index: int, value: Any) -> None:
        array = np.asarray(value)
        buffer, variable = self._inputs.get(index), ""
        if buffer is None:
            variable = self.tensor(index).variable
            buffer = self.read(index) if variable else self.buffer(index)
        if array.shape != buffer.shape or array.dtype.type is not buffer.dtype.type:
            raise ValueError(
                f"{self._label(index)} is {describe(buffer)}, but is given {describe(array)}"
            )
        buffer[...] = array
        if variable:
            self._holder().restore({variable: buffer})

    def _holder(self) -> Session:
        """The session, with the variables' latest values."""
        if self._session is None:
            raise ValueError("the variables have no memory; call allocate_tensors() first")
        with raising(RuntimeError):
            self._variables.give(self._session, self._variable_names)
        return self._session

    def _suitable_session(self) -> Session:
        """A model takes any size where the file allows one. Other sizes need a model of their own,
        in which those that have been changed before are dynamic, so that it is the last."""
        if self._session is not None:
            ports = zip(self._fed, self._session.model.inputs)
            if all(_fits(self._stored_shape(index), port.shape) for index, port in ports):
                return self._session
        exact: dict[int, Shape] = {}
        for index in self._fed:
            tensor, shape = self.tensor(index), self._shapes[index]
            declared = tuple(None if n == -1 else n for n in tensor.signature or tensor.shape)
            if not _fits(shape, declared):
                exact[index] = self._stored_shape(index)
        loose = {
            index: _either(self._stored_shape(index), self._loaded_shapes.get(index))
            for index in exact.keys() | self._loaded_shapes.keys()
        }
        if loose != exact:
            # A few operators need a size at load.
            with contextlib.suppress(UnsupportedError):
                return self._load(loose)
        return self._load(exact)

    def _load(self, shapes: Shapes) -> Session:
        model, names = self._file.prepare(self._number, shapes, self._results)
        session = model.session()
        self._loaded_shapes = shapes
        self._variable_names = names
        if names:
            own = {self.tensor(index).variable for index in self.outline.tensors}
            self._first_state = {k: v for k, v in session.state().items() if k in own}
        return session

    def _shape(self, index: int) -> Sizes:
        tensor = self.tensor(index)
        if index in self._shapes:
            return self._shapes[index]
        if index in self._outputs:
            return self.buffer(index).shape
        if self._allocated_shapes is None or index not in self.outline.computed:
            return tensor.shape
        if index not in self._inferred_shapes:
            wanted = self._results if index in self._results else self.outline.computed
            shapes = {i: self._stored_shape(i, s) for i, s in self._allocated_shapes.items()}
            with raising(RuntimeError):
                ports = self._file.infer(self._number, shapes, wanted)
            self._inferred_shapes.update((i, port.shape) for i, port in zip(wanted, ports))
        shape = self._inferred_shapes[index]
        # LiteRT, too, keeps the file's shape where only a run can tell.
        if shape is None or None in shape:
            return tensor.shape
        sizes = tuple(size or 0 for size in shape)
        return sizes[:-1] if tensor.dtype.kind == "c" else sizes

    def _stored_shape(self, index: int, shape: Sizes | None = None) -> Sizes:
        shape = self._shapes[index] if shape is None else shape
        return (*shape, 2) if self.tensor(index).dtype.kind == "c" else shape

    @staticmethod
    def _as_reals(array: Array) -> Array:
        return array[..., None].view(array.real.dtype) if array.dtype.kind == "c" else array

    def _label(self, index: int) -> str:
        return f'tensor {index}, "{self.tensor(index).name}",'
