"""An array as the C library needs it, and the interface behind which each array library stands."""

from __future__ import annotations

import math
import sys
import types
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _native
from .types import BFLOAT16, BY_NAME, Element, Scalar

HOST = -1  # As a device.
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
Shape = tuple[int, ...]
#: An array's address, shape, strides in bytes, item size, device and stream; whether it can be written; all else that a
#: call's preparation depends on; and the `Array`, if `finish` needs it.
Outline = tuple[int, Shape, Shape, int, int, int, bool, Any, Any]
#: For each axis, its name and its pandas index. Either may be None.
Labels = tuple[tuple[Any, Any], ...]

DLPACK_TYPES = {
    (
        4 if scalar is BFLOAT16 else {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[scalar.kind],
        8 * scalar.storage.itemsize,
        1,
    ): scalar
    for scalar in BY_NAME.values()
}


@dataclass(slots=True)
class Array:
    library: Library
    owner: Any  # Keeps the memory alive.
    address: int
    shape: Shape
    strides: Shape | None  # In items. None is row-major with no gaps.
    element: Element
    device: int = HOST
    stream: int = LEGACY_STREAM  # On which it is ready.
    read_only: bool = False
    is_copy: bool = False  # Of what the caller gave.
    portable: bool = False  # It was a list or a number, and goes wherever the call does.
    mask: Array | None = None  # False where an item is absent.
    first_bit: int | None = None  # If it is a bitmap.
    is_chunked: bool = False  # `address` is that of its wf_chunks.
    labels: Labels = ()
    name: Any = None  # Of a column.
    source: Any = None  # The caller's own object.

    @property
    def is_packed(self) -> bool:
        strides = self.strides or packed_strides(self.shape)
        pairs = zip(self.shape, strides, packed_strides(self.shape), strict=True)
        return 0 in self.shape or all(extent == 1 or stride == packed for extent, stride, packed in pairs)

    @property
    def may_repeat_items(self) -> bool:
        """It does not if each axis steps over all that the faster ones reach."""
        reach = 0
        axes = zip(self.strides or packed_strides(self.shape), self.shape, strict=True)
        for step, extent in sorted((abs(step), extent) for step, extent in axes if extent > 1):
            if step <= reach:
                return 0 not in self.shape
            reach += step * (extent - 1)
        return False


def shares_memory(first: Array, second: Array) -> bool:
    """On any device, since no item is read."""

    def outline(array: Array) -> np.ndarray[Any, Any]:
        size = array.element.storage.itemsize
        strides = array.strides and tuple(step * size for step in array.strides)
        layout = {
            "shape": array.shape,
            "strides": strides or None,
            "typestr": f"|V{size}",
            "data": (array.address, True),
        }
        return np.asarray(types.SimpleNamespace(__array_interface__={"version": 3, **layout}))

    return 0 not in first.shape and 0 not in second.shape and np.shares_memory(outline(first), outline(second))


def packed_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def in_items(strides: Shape, shape: Shape, size: int) -> Shape | None:
    """Strides in bytes as strides in items, or None if they are no whole numbers of those."""
    if any(stride % size for stride, extent in zip(strides, shape, strict=True) if extent > 1):
        return None
    return tuple([stride // size for stride in strides])


def place_name(device: int) -> str:
    return "the host" if device == HOST else f"GPU {device}"


class Library:
    """How to read and make the arrays of one library. By default results are our own `Buffer`s."""

    #: Whether its arrays may be freed, and read, without regard to our stream. If so, a call waits for its work.
    unordered = True
    #: Whether its arrays can hold nulls. Results from them then can too.
    holds_nulls = False
    #: Whether even a sum of only nulls is null.
    sums_to_null = False

    def borrow(self, array: Any, stream: int | None) -> Array:
        raise NotImplementedError

    def borrow_chunks(self, array: Any) -> Array | None:
        """An array that lies in several long chunks, which `borrow` would copy into one. None for any other."""
        return None

    def empty(self, shape: Shape, element: Element, device: int) -> tuple[Any, int]:
        """An array that is packed, and its address."""
        made = Buffer(shape, element, device)
        return made, made.memory.address

    def is_cheap_to_borrow(self, array: Any) -> bool:
        """Whether `borrow` reads no item."""
        return True

    def outline(self, array: Any) -> Outline | None:
        """What a cached call needs to know of `array`; or None if it cannot be read just as it lies."""
        if not self.is_cheap_to_borrow(array):
            return None
        own = self.borrow(array, None)
        if own.mask is not None or own.is_copy or own.portable or own.first_bit is not None:
            return None
        size = own.element.storage.itemsize
        strides = tuple([step * size for step in own.strides or packed_strides(own.shape)])
        facts = (own.library, own.element, bool(own.labels))
        return own.address, own.shape, strides, size, own.device, own.stream, not own.read_only, facts, own

    def finish(self, made: Any, like: Array | None, item_for_item: bool) -> Any:
        """What the caller gets for an array from `empty`."""
        return made

    def with_nulls(self, made: Any, nulls: Any, like: Array | None, item_for_item: bool) -> Any:
        """As `finish`, where `holds_nulls`. `nulls` is an array of bools, or None."""
        raise NotImplementedError

    def first_rows(self, made: Any, rows: int) -> Any:
        made.shape = (rows, *made.shape[1:])
        return made

    def assign(self, out: Any, made: Any) -> None:
        raise NotImplementedError

    def written(self, out: Any) -> None:
        """`out` has changed behind the library's back."""


class Buffer:
    """A result for an array whose library cannot make one. Take it with `from_dlpack` or the CUDA array interface."""

    __module__ = "warpfold"

    def __init__(self, shape: Shape, element: Element, device: int) -> None:
        self.shape, self.element, self.device = shape, element, device
        self.memory = _native.Memory(device, math.prod(shape) * element.storage.itemsize)

    def __repr__(self) -> str:
        return f"<warpfold.Buffer {self.shape} of {self.element} on {place_name(self.device)}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0) if self.device == HOST else (2, self.device)

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> object:
        """Its work has ended, so no stream needs to wait. It is freed only after the work on `stream`."""
        if not isinstance(self.element, Scalar) or copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("warpfold: DLPack can give only numbers, and only where they are, with no copy")
        self._lend(None if stream == -1 else stream or LEGACY_STREAM)
        code, bits, _ = next(key for key, scalar in DLPACK_TYPES.items() if scalar is self.element)
        return self.memory.capsule(self.shape, code, bits, max_version is not None and max_version[0] >= 1)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.device == HOST or self.element is BFLOAT16:
            raise AttributeError("__cuda_array_interface__")
        self._lend(None)
        dtype = self.element.storage
        address = 0 if 0 in self.shape else self.memory.address
        return {"version": 3, "shape": self.shape, "typestr": dtype.str, "descr": dtype.descr, "data": (address, False)}

    def _lend(self, stream: int | None) -> None:
        """To a consumer that works on `stream`; or if it has not said, on its library's current one."""
        if self.device == HOST:
            return
        current: dict[int, Any] = {LEGACY_STREAM: None}
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            current[torch.cuda.current_stream(self.device).cuda_stream] = None
        if cupy := sys.modules.get("cupy"):
            own = cupy.cuda.get_current_stream(self.device)
            current[own.ptr] = own  # CuPy destroys a stream with its object.
        for each in current if stream is None else [stream]:
            # Another thread may free it, and the legacy stream follows every thread's own.
            self.memory.use_on(LEGACY_STREAM if each in (0, PER_THREAD_STREAM) else each, current.get(each))


class Buffers(Library):
    def borrow(self, array: Any, stream: int | None) -> Array:
        ready = stream or LEGACY_STREAM
        return Array(self, array, array.memory.address, array.shape, None, array.element, array.device, ready)


BUFFERS = Buffers()  # Also for results on a GPU that no array asked for.
