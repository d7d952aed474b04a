"""NumPy, lists, pandas and Arrow. Nulls and NumPy's masks become absent items."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from ._arrays import Array, Library, Shape, in_items
from ._types import BOOL, Element, Record, element_of, scalar_named


class NumPy(Library):
    unordered = False

    def borrow(self, array: Any, stream: int | None) -> Array:
        given, array = array, np.asarray(array)
        if array.dtype.hasobject and array.ndim == 0 and given is not array:
            raise TypeError(f"warpfold: a {type(given).__name__} is not an array, a list or a number")
        element = element_of(array.dtype)
        strides = in_items(array.strides, array.shape, array.itemsize)
        is_usable = array.dtype == element.dtype if isinstance(element, Record) else array.dtype.isnative
        address = array.ctypes.data
        read_only = not array.flags.writeable
        is_copy = strides is None or not is_usable or address % element.storage.alignment != 0
        if is_copy:
            array, strides = array.astype(element.dtype, order="C"), None
            address = array.ctypes.data
        made = Array(self, array, address, array.shape, strides, element, read_only=read_only, is_copy=is_copy)
        if isinstance(given, np.ma.MaskedArray):
            if isinstance(element, Record):
                raise TypeError("warpfold: a masked array of structs is not supported; use wf.masked")
            made.mask = self.borrow(~np.ma.getmaskarray(given), None)
        elif isinstance(given, list | tuple | range | int | float | complex | np.generic):
            made.portable = True
        return made

    def empty(self, shape: Shape, element: Element, device: int) -> tuple[Any, int]:
        made = np.empty(shape, element.dtype)
        return made, made.ctypes.data

    def signature(self, array: Any) -> Hashable:
        return (array.dtype, array.shape) if type(array) is np.ndarray else None

    def finish(self, made: Any, like: Array | None, item_for_item: bool) -> Any:
        return made if made.ndim else made[()]

    def first_rows(self, made: Any, rows: int) -> Any:
        return made[:rows].copy()

    def assign(self, out: Any, made: Any) -> None:
        out[...] = made


NUMPY = NumPy()


class Pandas(NumPy):
    def borrow(self, array: Any, stream: int | None) -> Array:
        if isinstance(array.dtype, np.dtype):
            made = NUMPY.borrow(array.to_numpy(), None)
        elif (dtype := getattr(array.dtype, "numpy_dtype", None)) is not None and dtype.kind in "biufc":
            made = NUMPY.borrow(array.to_numpy(dtype=dtype, na_value=dtype.type(0)), None)
            if (nulls := np.asarray(array.isna())).any():
                made.mask = NUMPY.borrow(~nulls, None)
        else:
            scalar_named(f"{array.dtype} of pandas")
        made.library, made.owner, made.read_only = self, (made.owner, array), True
        return made

    def finish(self, made: Any, like: Array | None, item_for_item: bool) -> Any:
        if made.ndim != 1 or made.dtype.names or like is None:
            return super().finish(made, like, item_for_item)
        source = like.owner[1]
        index = getattr(source, "index", None) if item_for_item and like.shape == made.shape else None
        return sys.modules["pandas"].Series(made, index=index, name=getattr(source, "name", None), copy=False)


class Arrow(NumPy):
    def borrow(self, array: Any, stream: int | None) -> Array:
        pyarrow = sys.modules["pyarrow"]
        if not isinstance(array, pyarrow.Array):
            chunks = pyarrow.chunked_array(array)
            array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        element = scalar_named(
            {"halffloat": "float16", "float": "float32", "double": "float64"}.get(name := str(array.type), name)
        )
        validity, values = array.buffers()
        start = 0 if values is None else values.address

        def bitmap(address: int) -> Array:
            return Array(self, array, address, (len(array),), None, BOOL, read_only=True, first_bit=array.offset)

        if element is BOOL:
            made = bitmap(start)
        else:
            made = NUMPY.borrow(
                np.frombuffer(
                    values or b"", element.dtype, len(array), array.offset * element.dtype.itemsize if values else 0
                ),
                None,
            )
            made.library, made.read_only = self, True
        if array.null_count:
            made.mask = bitmap(validity.address)
        return made

    def finish(self, made: Any, like: Array | None, item_for_item: bool) -> Any:
        if made.ndim > 1 or made.dtype.kind not in "biuf":
            return super().finish(made, like, item_for_item)
        column = sys.modules["pyarrow"].array(made.reshape(-1))
        return column if made.ndim else column[0]
