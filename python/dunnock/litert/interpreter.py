"""The Interpreter, in the module where LiteRT has it.

Its imports are absolute, as it may be loaded under LiteRT's own name.
"""

import enum
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from dunnock._options import Context, Options, PathLike
from dunnock._types import Array
from dunnock.litert._files import open_file
from dunnock.litert._subgraph import Subgraph, Variables, raising

Details = dict[str, Any]


class OpResolverType(enum.Enum):
    """BUILTIN_REF means the back end `ref`. The rest are all one here."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class DelegateError(ValueError, OSError):
    """LiteRT raises either, and programs that catch one go on without the delegate."""


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> NoReturn:
    raise DelegateError(
        f"the delegate {library} can't be used, as Dunnock runs the whole model itself; for a GPU, "
        'give the Interpreter dunnock_options={"backends": "opencl,cpu,ref"}'
    )


def _unwrapped(array: Array) -> Any:
    return array if array.ndim else array[()]


class _Loan:
    """The base of the arrays that Interpreter.tensor gives, so it lives as long as any of them."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__


class Interpreter:
    """A .tflite file's tensors and subgraphs, or a .dnk file's inputs and outputs. One thread may use
    it at a time, and `invoke` releases the GIL.

    dunnock_options: Keywords of dunnock.load, such as `backends`.
    """

    def __init__(
        self,
        model_path: PathLike | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        dunnock_options: Options | None = None,
    ) -> None:
        if bool(model_path) == bool(model_content):
            raise ValueError("give either model_path or model_content")
        if isinstance(model_content, str):
            raise TypeError("model_content must be bytes; a path is model_path")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be an int of 1 or more, but is {num_threads!r}")
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise ValueError(f"{experimental_op_resolver_type!r} isn't an OpResolverType")
        for delegate in experimental_delegates or ():
            load_delegate(repr(delegate))
        options: Options = {}
        if experimental_op_resolver_type == OpResolverType.BUILTIN_REF:
            options["backends"] = "ref"
        with raising(ValueError):
            options = {"context": Context(num_threads or 1), **options, **(dunnock_options or {})}
            source = model_content or os.path.join(os.getcwd(), model_path or "")
            self._file = open_file(source, options)
        self._keeps_all = experimental_preserve_all_tensors
        self._variables = Variables()
        self._subgraphs: dict[int, Subgraph] = {}
        self._main = self._subgraph(0)
        self._loans: weakref.WeakSet[_Loan] | None = None

    def allocate_tensors(self) -> None:
        self._require_no_loans()
        self._main.allocate()

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        """`strict` allows only the sizes that are -1 in the shape_signature to change."""
        self._require_no_loans()
        sizes = np.array(tensor_size, np.int32)
        if sizes.ndim != 1:
            raise ValueError(f"tensor_size must be a list of sizes, but is {tensor_size!r}")
        self._main.resize(input_index, tuple(sizes.tolist()), strict)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies the value, which must have the tensor's type and shape."""
        self._main.write(tensor_index, value)

    def invoke(self) -> None:
        self._require_no_loans()
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy. A tensor without axes is a NumPy scalar."""
        subgraph = self._subgraph(subgraph_index) if subgraph_index else self._main
        return _unwrapped(subgraph.read(tensor_index))

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor's own memory. Keep the function, but not the arrays."""

        def lend() -> Array:
            buffer = self._main.buffer(tensor_index)
            loan = _Loan(buffer)
            if self._loans is None:
                self._loans = weakref.WeakSet()
            self._loans.add(loan)
            return np.asarray(loan).view(buffer.dtype)

        return lend

    def reset_all_variables(self) -> None:
        self._main.reset_variable_tensors()

    def get_input_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.outline.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.outline.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        subgraph = self._subgraph(subgraph_index)
        return [subgraph.details(index) for index in subgraph.outline.tensors]

    def num_subgraphs(self) -> int:
        return len(self._file.outlines)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            name: {"inputs": list(signature.inputs), "outputs": list(signature.outputs)}
            for name, signature in self._file.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """The key may be left out if the file has just one signature."""
        if signature_key is None and len(self._file.signatures) == 1:
            (signature_key,) = self._file.signatures
        return SignatureRunner(self, signature_key)

    def _subgraph(self, number: int) -> Subgraph:
        if number not in self._subgraphs:
            if number not in range(self.num_subgraphs()):
                raise ValueError(f"there is no subgraph {number}, of {self.num_subgraphs()}")
            self._subgraphs[number] = Subgraph(self._file, number, self._variables, self._keeps_all)
        return self._subgraphs[number]

    def _require_no_loans(self) -> None:
        if self._loans:
            raise RuntimeError(
                "an array from tensor() is still alive, and would no longer be the tensor's memory; "
                "keep only the function that tensor() gives"
            )


class SignatureRunner:
    """Runs a signature on arrays of any shapes that suit it. All of them share the file's variables."""

    def __init__(self, interpreter: Interpreter, signature_key: str | None) -> None:
        signatures = interpreter._file.signatures
        if signature_key is None or signature_key not in signatures:
            raise ValueError(f"there is no signature {signature_key!r}; there are {[*signatures]}")
        self._signature = signatures[signature_key]
        self._subgraph = interpreter._subgraph(self._signature.subgraph)

    def __call__(self, /, **arrays: Any) -> dict[str, Array]:
        subgraph, inputs = self._subgraph, self._signature.inputs
        if arrays.keys() != inputs.keys():
            raise ValueError(f"the signature takes {[*inputs]}, but is given {[*arrays]}")
        for name, array in arrays.items():
            subgraph.resize(inputs[name], tuple(array.shape), strict=False)
        subgraph.allocate()
        for name, array in arrays.items():
            subgraph.write(inputs[name], array)
        subgraph.invoke()
        return {
            name: _unwrapped(subgraph.read(index))
            for name, index in self._signature.outputs.items()
        }

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(i) for name, i in self._signature.inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(i) for name, i in self._signature.outputs.items()}
