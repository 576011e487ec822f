"""ONNX's element types, and tensors as objects."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import bfloat16
from .._types import Array

# ONNX's number for each of NumPy's types, and its name there.
_TYPES = {
    "float32": (1, "float"),
    "uint8": (2, "uint8"),
    "int8": (3, "int8"),
    "uint16": (4, "uint16"),
    "int16": (5, "int16"),
    "int32": (6, "int32"),
    "int64": (7, "int64"),
    "bool": (9, "bool"),
    "float16": (10, "float16"),
    "float64": (11, "double"),
    "uint32": (12, "uint32"),
    "uint64": (13, "uint64"),
    "bfloat16": (16, "bfloat16"),
}
_DLPACK_CPU = 1


def type_name(dtype: np.dtype[Any]) -> str:
    return f"tensor({_TYPES[dtype.name][1]})"


def dtype_of(element_type: Any) -> np.dtype[Any]:
    """From ONNX's number for a type, or from one of NumPy's."""
    is_number = isinstance(element_type, int)
    wanted = element_type if is_number else np.dtype(element_type).name
    for name, (number, _) in _TYPES.items():
        if wanted in (name, number):
            return bfloat16() if name == "bfloat16" else np.dtype(name)
    raise RuntimeError(f"Dunnock's tensors can't hold the type {wanted}")


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise RuntimeError(f'tensors must be on the device "cpu", not "{device_type}"')


def array_at(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    """On the caller's own memory."""
    dtype = dtype_of(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size > 0 and not address:
        raise RuntimeError("the buffer's address is null")
    return np.ndarray(tuple(shape), dtype, memoryview((ctypes.c_byte * size).from_address(address)))


class _Capsule:
    """A DLPack capsule, as NumPy takes one."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: Any) -> Any:
        return self._capsule


class OrtValue:
    """A tensor in host memory."""

    def __init__(self, array: Array) -> None:
        if not isinstance(array, np.ndarray):
            raise RuntimeError(f"expected a NumPy array, but got {type(array).__name__}")
        self._array = np.require(array, dtype_of(array.dtype), ["C", "A", "E"])

    @classmethod
    def ortvalue_from_numpy(
        cls, array: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        """On the array's own memory, if that is contiguous."""
        require_cpu(device_type)
        return cls(array)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, array: Array, /, onnx_element_type: int
    ) -> "OrtValue":
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != array.itemsize:
            raise RuntimeError(f"{array.dtype} and {dtype} differ in size")
        return cls(array.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        require_cpu(device_type)
        return cls(np.zeros(shape, dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        array = np.from_dlpack(data if hasattr(data, "__dlpack__") else _Capsule(data))
        if not array.flags.c_contiguous:
            raise RuntimeError("a DLPack tensor must be contiguous")
        return cls(array)

    def numpy(self) -> Array:
        """On the same memory."""
        return self._array.view()

    def update_inplace(self, data: "Array | OrtValue") -> None:
        array = data.numpy() if isinstance(data, OrtValue) else data
        if not isinstance(array, np.ndarray):
            raise TypeError(f"expected an array or an OrtValue, but got {type(data).__name__}")
        if (array.dtype, array.size) != (self._array.dtype, self._array.size):
            raise RuntimeError(
                f"expected {self._array.size} of {self._array.dtype}, "
                f"but got {array.size} of {array.dtype}"
            )
        self._array[...] = array.reshape(self._array.shape)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_name(self._array.dtype)

    def element_type(self) -> int:
        return _TYPES[self._array.dtype.name][0]

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0
