"""Arrays on their way in and out: NumPy's, and those of any library that speaks DLPack."""

from __future__ import annotations

import json
import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InputError

# The Rust names of the types that cross unchanged, and NumPy's codes for them.
_CODES = {"u8": "u1", "u16": "u2", "i32": "i4", "u32": "u4", "i64": "i8", "u64": "u8", "f32": "f4", "f64": "f8"}
_ELEMENTS = {code: name for name, code in _CODES.items()} | {"b1": "bool"}
# Narrower numbers are copied into these.
_WIDER = {"i1": "i4", "i2": "i4", "f2": "f4"}
_CUDA_KINDS = (2, 13)


class Loan(NamedTuple):
    """A row-major array, as the compiled part borrows it."""

    address: int
    shape: tuple[int, ...]
    element: str
    gpu: int | None
    owner: object


class Axis(NamedTuple):
    """What one index of an `Array` means. If it counts bins, it has their `edges` in its `unit`."""

    name: str
    unit: str
    edges: NDArray[np.float64] | None

    @property
    def centers(self) -> NDArray[np.float64] | None:
        """The middle of each bin."""
        return None if self.edges is None else (self.edges[1:] + self.edges[:-1]) / 2


class Array(np.ndarray[Any, Any]):
    """A NumPy array with its `unit`, its `axes`, and where they were asked for the standard errors as `error`.

    What is sliced or computed from it has none of these.
    """

    unit = ""
    axes: tuple[Axis, ...] = ()
    error: NDArray[Any] | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if array.ndim == 0 else array.view(np.ndarray)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _labelled, (np.asarray(self), vars(self))


def _labelled(values: NDArray[Any], labels: dict[str, Any]) -> Array:
    array = values.view(Array)
    vars(array).update(labels)
    return array


class DeviceArray:
    """An array on a GPU. PyTorch, CuPy and JAX take it without a copy by their `from_dlpack`, and Numba as it is."""

    def __init__(self, tensor: _native.Tensor) -> None:
        self._tensor, self._is_shared = tensor, False
        self.shape, self.dtype = tuple(tensor.shape), np.dtype(_CODES[tensor.element])

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        copy = np.empty(self.shape, self.dtype)
        _native.copy(lend(self), lend(copy))
        return copy

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a GPU has to be copied")
        return self.numpy().astype(dtype or self.dtype, copy=False)

    def __len__(self) -> int:
        return self.shape[0]

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0) if self._tensor.gpu is None else (2, self._tensor.gpu)

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("the array is lent only where it lies; numpy() copies it to the host")
        if self._tensor.gpu is not None:
            # Another library may have changed the array, on a stream of its own.
            if self._is_shared:
                _native.synchronize(self._tensor.gpu)
            self._is_shared |= stream != _native.stream_of(self._tensor.gpu)
        return self._tensor.capsule(max_version is not None and max_version[0] >= 1)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._is_shared = True
        return {"shape": self.shape, "typestr": self.dtype.str, "data": (self._tensor.address, False), "version": 3}

    def __reduce__(self) -> Any:
        return np.asarray, (self.numpy(),)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device='cuda:{self._tensor.gpu}')"


def _at(
    address: int, shape: Any, code: str, owner: object, strides: Any = None, is_writable: bool = True
) -> NDArray[Any]:
    """NumPy's view of memory on the host."""
    dtype = np.dtype(code)
    if 0 in shape:
        return np.empty(shape, dtype)
    steps = strides and tuple(stride * dtype.itemsize for stride in strides)
    interface = {
        "data": (address, not is_writable),
        "shape": tuple(shape),
        "typestr": dtype.str,
        "strides": steps or None,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface | {"version": 3}, owner=owner))


def adopt(tensor: _native.Tensor) -> Any:
    """One of our arrays as NumPy's, or as a `DeviceArray` if it lies on a GPU."""
    return (
        _at(tensor.address, tensor.shape, _CODES[tensor.element], tensor) if tensor.gpu is None else DeviceArray(tensor)
    )


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or hasattr(type(value), "__dlpack__")


def _code(dtype: np.dtype[Any]) -> str:
    code = dtype.str[1:]
    if code not in _ELEMENTS and code not in _WIDER:
        raise InputError(f"an array must hold real numbers of at most 64 bits, not {dtype}")
    return code


def _open(array: Any) -> tuple[Any, str, bool]:
    """An array as NumPy's or as a loan on a GPU, NumPy's code for its type, and whether a change reaches the array."""
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        raise InputError("an array has masked entries; fill them or leave them out")
    if isinstance(array, np.ndarray) or not is_array(array):
        opened = np.asarray(array)
        return opened, _code(opened.dtype), isinstance(array, np.ndarray) and opened.flags.writeable
    kind, number = array.__dlpack_device__()
    gpu = int(number) if kind in _CUDA_KINDS else None
    if gpu is None and kind not in (1, 3):
        raise InputError("an array must lie on the CPU or on an NVIDIA GPU")
    # The values of a tensor that takes part in differentiation can be read all the same.
    plain = array.detach() if getattr(array, "requires_grad", False) else array
    stream = {} if gpu is None else {"stream": _native.stream_of(gpu)}
    try:
        capsule = plain.__dlpack__(max_version=(1, 0), **stream)
    except TypeError:
        capsule = plain.__dlpack__(**stream)
    address, shape, strides, (family, bits), is_writable = _native.describe_capsule(capsule)
    is_writable = is_writable and plain is array and not type(array).__module__.startswith("jax")
    if family not in (0, 1, 2, 6) or bits not in (8, 16, 32, 64):
        raise InputError(f"an array must hold real numbers of NumPy's types, not {getattr(array, 'dtype', 'others')}")
    code = _code(np.dtype(f"{'iuf___b'[family]}{bits // 8}"))
    if gpu is None:
        return _at(address, shape, code, capsule, strides, is_writable), code, is_writable
    row_major = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    steps = list(zip(shape, strides or row_major, row_major, strict=True))
    if code not in _WIDER and all(length < 2 or step == usual for length, step, usual in steps):
        return Loan(address, tuple(shape), _ELEMENTS[code].replace("bool", "u8"), gpu, capsule), code, is_writable
    # Any other layout or type is put right on the host.
    low, high = (sum(end(0, (length - 1) * step) for length, step, _ in steps) * bits // 8 for end in (min, max))
    span = np.empty(0 if 0 in shape else high - low + bits // 8, np.uint8)
    _native.copy(Loan(address + low, span.shape, "u8", gpu, capsule), lend(span))
    return _at(span.ctypes.data - low, shape, code, span, strides), code, False


def element_of(array: Any) -> str:
    """The Rust name of the type in which an array is lent, or `bool`."""
    code = _code(array.dtype) if isinstance(array, np.ndarray) else _open(array)[1]
    return _ELEMENTS[_WIDER.get(code, code)]


def lend(array: Any, *, to_change: str = "") -> Loan:
    """An array without a copy, where its layout and type allow. With the name `to_change`, they have to."""
    opened, code, is_writable = _open(array)
    if not isinstance(opened, Loan):
        usual = np.require(opened, _WIDER.get(code, code), ["C", "A"])
        is_writable = is_writable and usual is opened
        element = _ELEMENTS[_WIDER.get(code, code)].replace("bool", "u8")
        opened = Loan(usual.__array_interface__["data"][0], usual.shape, element, None, usual)
    if to_change and not is_writable:
        raise InputError(f"{to_change} is changed in place, so it must be writable, row-major, and of 32 or 64 bits")
    return opened


def on_host(array: Any) -> NDArray[Any]:
    """Any array or nested list as NumPy's."""
    opened, code, _ = _open(array)
    if not isinstance(opened, Loan):
        return opened  # type: ignore[no-any-return]
    copy = np.empty(opened.shape, code)
    _native.copy(opened, lend(copy))
    return copy


def gpu_of(device: str | None) -> int | None:
    """The number of the first GPU that a setting `device` asks for, or None for the CPU."""
    return _native.first_gpu(json.dumps({"device": device}))


def to_device(array: Any, device: str = "auto") -> Any:
    """A copy of an array: a `DeviceArray` on a GPU, and NumPy's on the CPU. A kernel can use it again and again
    there.
    """
    source = lend(array)
    copy = adopt(_native.zeros(source.shape, source.element, gpu_of(device)))
    _native.copy(source, lend(copy))
    return copy


def labelled(tensors: list[_native.Tensor], unit: str, axes: list[dict[str, Any]]) -> Any:
    """An output of a solver, from its values and any errors."""
    values, *errors = map(adopt, tensors)
    if isinstance(values, DeviceArray):
        return values

    def axis(about: dict[str, Any], length: int) -> Axis:
        bins = about["bins"]
        return Axis(about["name"], about["unit"], bins and bins[0] + bins[1] * np.arange(length + 1.0))

    return _labelled(
        values, {"unit": unit, "axes": tuple(map(axis, axes, values.shape)), "error": next(iter(errors), None)}
    )
