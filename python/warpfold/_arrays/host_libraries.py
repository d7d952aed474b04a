"""NumPy, lists, pandas, Arrow and Polars. Nulls and NumPy's masks become absent items, and results get nulls back."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .array import Array, Library, Shape, in_items
from .types import BOOL, Element, Record, element_of, scalar_named


def _nulls_in(array: np.ndarray[Any, Any]) -> Any:
    """The mask of a masked array, NumPy's or one modelled on it; and else None."""
    mask = None if type(array) is np.ndarray else getattr(array, "mask", None)
    return mask if isinstance(mask, np.ndarray) and mask.shape == array.shape else None


class NumPy(Library):
    unordered = False

    def borrow(self, array: Any, stream: int | None) -> Array:
        given, subclassed = array, np.asanyarray(array)
        array = np.asarray(subclassed)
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
        if (nulls := None if isinstance(subclassed, np.recarray) else _nulls_in(subclassed)) is not None:
            if isinstance(element, Record):
                raise TypeError("warpfold: a masked array of structs is not supported; use wf.masked")
            made.library, made.mask = MASKED, self.borrow(np.asarray(nulls == 0), None)
        elif isinstance(subclassed, np.ma.MaskedArray):
            made.library = NULLABLE
        elif isinstance(given, list | tuple | range | int | float | complex | np.generic):
            made.portable = True
        return made

    def empty(self, shape: Shape, element: Element, device: int) -> tuple[Any, int]:
        made = np.empty(shape, element.dtype)
        return made, made.ctypes.data

    def is_cheap_to_borrow(self, array: Any) -> bool:
        return (
            isinstance(array, np.ndarray) and array.flags.aligned and array.dtype.isnative and _nulls_in(array) is None
        )

    def finish(self, made: Any, like: Array | None, item_for_item: bool) -> Any:
        return made if made.ndim else made[()]

    def first_rows(self, made: Any, rows: int) -> Any:
        return made[:rows].copy()

    def assign(self, out: Any, made: Any) -> None:
        out[...] = made


class Nullable(NumPy):
    """Its results are NumPy's masked arrays. Those of its subclasses are too, where their own kind cannot hold them."""

    holds_nulls = True

    def finish(self, made: Any, like: Array | None, item_for_item: bool) -> Any:
        return self.with_nulls(made, None, like, item_for_item)

    def with_nulls(self, made: Any, nulls: Any, like: Array | None, item_for_item: bool) -> Any:
        return np.ma.MaskedArray(made, np.ma.nomask if nulls is None else nulls)[()]


class Masked(Nullable):
    sums_to_null = True


NUMPY, NULLABLE, MASKED = NumPy(), Nullable(), Masked()


def series_like(values: Any, like: Array | None, item_for_item: bool) -> Any:
    index = like.labels[0][1] if like and like.labels and item_for_item and like.shape == values.shape else None
    return sys.modules["pandas"].Series(values, index=index, name=like and like.name, copy=False)


class Pandas(NumPy):
    def is_cheap_to_borrow(self, array: Any) -> bool:
        return isinstance(array.dtype, np.dtype) and array.dtype.isnative

    def borrow(self, array: Any, stream: int | None) -> Array:
        library: Library = self
        # `Series.array` only wraps a NumPy array, whose NaNs are no nulls.
        if isinstance(array.dtype, np.dtype) or type(array) is sys.modules["pandas"].arrays.NumpyExtensionArray:
            made = NUMPY.borrow(array.to_numpy(), None)
        elif (dtype := getattr(array.dtype, "numpy_dtype", None)) is not None and dtype.kind in "biufc":
            made = NUMPY.borrow(array.to_numpy(dtype=dtype, na_value=dtype.type(0)), None)
            library = PANDAS_ARROW if hasattr(array.dtype, "pyarrow_dtype") else PANDAS_MASKED
            if (nulls := np.asarray(array.isna())).any():
                made.mask = NUMPY.borrow(~nulls, None)
        else:
            scalar_named(f"{array.dtype} of pandas")
        made.library, made.read_only, made.name = library, True, getattr(array, "name", None)
        made.labels = ((None, array.index),) if hasattr(array, "index") else ()
        return made

    def finish(self, made: Any, like: Array | None, item_for_item: bool) -> Any:
        if made.ndim != 1 or made.dtype.names:
            return super().finish(made, like, item_for_item)
        return series_like(made, like, item_for_item)


def _is_column(made: Any) -> bool:
    return bool(made.ndim <= 1 and made.dtype.kind in "biuf")


def _arrow_column(made: Any, nulls: Any) -> Any:
    return sys.modules["pyarrow"].array(made.reshape(-1), mask=None if nulls is None else nulls.reshape(-1))


class NullablePandas(Nullable):
    def __init__(self, is_arrow: bool) -> None:
        self.is_arrow = is_arrow

    def with_nulls(self, made: Any, nulls: Any, like: Array | None, item_for_item: bool) -> Any:
        pandas = sys.modules["pandas"]
        if made.ndim == 0:
            return pandas.NA if nulls is not None and nulls else made[()]
        if not _is_column(made) or (made.dtype == np.float16 and not self.is_arrow):
            return super().with_nulls(made, nulls, like, item_for_item)
        if self.is_arrow:
            return series_like(pandas.arrays.ArrowExtensionArray(_arrow_column(made, nulls)), like, item_for_item)
        kind = {"b": "BooleanArray", "f": "FloatingArray"}.get(made.dtype.kind, "IntegerArray")
        values = getattr(pandas.arrays, kind)(made, np.zeros(made.shape, bool) if nulls is None else nulls)
        return series_like(values, like, item_for_item)


PANDAS_MASKED, PANDAS_ARROW = NullablePandas(is_arrow=False), NullablePandas(is_arrow=True)


#: Chunks that are shorter on average are quicker to copy than to list.
LEAST_CHUNK = 8192


class Arrow(Nullable):
    def is_cheap_to_borrow(self, array: Any) -> bool:
        pyarrow = sys.modules["pyarrow"]
        return isinstance(array, pyarrow.Array) or (isinstance(array, pyarrow.ChunkedArray) and array.num_chunks == 1)

    def borrow(self, array: Any, stream: int | None) -> Array:
        pyarrow = sys.modules["pyarrow"]
        if not isinstance(array, pyarrow.Array):
            chunks = pyarrow.chunked_array(array)
            chunks = pyarrow.chunked_array(list(filter(len, chunks.chunks)), chunks.type)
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

    def borrow_chunks(self, array: Any) -> Array | None:
        if self.is_cheap_to_borrow(array):
            return None
        column = sys.modules["pyarrow"].chunked_array(array)
        if len(column) < LEAST_CHUNK * max(column.num_chunks, 1):
            return None
        chunks = list(filter(len, column.chunks))
        element = Arrow.borrow(self, chunks[0], None).element
        # Each row is a chunk's two buffers, its offset and its length.
        rows = np.array(
            [
                (*(each.address if each else 0 for each in chunk.buffers()), chunk.offset, len(chunk))
                for chunk in chunks
            ],
            np.int64,
        )

        def joined(buffer: int, element: Element) -> Array:
            table = np.ascontiguousarray(rows[:, [buffer, 2, 3]])
            made = Array(self, (table, column), table.ctypes.data, (len(column),), None, element, read_only=True)
            made.first_bit, made.is_chunked, made.name = (
                0 if element is BOOL else None,
                True,
                getattr(array, "name", None),
            )
            return made

        if (rows[:, 1] % element.storage.alignment).any():
            return None
        made = joined(1, element)
        made.mask = joined(0, BOOL) if column.null_count else None
        return made

    def with_nulls(self, made: Any, nulls: Any, like: Array | None, item_for_item: bool) -> Any:
        if not _is_column(made):
            return super().with_nulls(made, nulls, like, item_for_item)
        column = _arrow_column(made, nulls)
        return column if made.ndim else column[0]


def _is_wide(series: Any) -> bool:
    """Arrow has no such type."""
    return str(series.dtype).endswith("Int128")


class Polars(Arrow):
    def is_cheap_to_borrow(self, array: Any) -> bool:
        return bool(array.n_chunks() == 1)

    def borrow_chunks(self, array: Any) -> Array | None:
        return None if _is_wide(array) else super().borrow_chunks(array)

    def borrow(self, array: Any, stream: int | None) -> Array:
        if _is_wide(array):
            scalar_named(f"{array.dtype} of Polars")
        made = super().borrow(array, stream)
        made.name = array.name
        return made

    def with_nulls(self, made: Any, nulls: Any, like: Array | None, item_for_item: bool) -> Any:
        column = super().with_nulls(made, nulls, like, item_for_item)
        if not _is_column(made):
            return column
        return sys.modules["polars"].Series(like.name if like else "", column) if made.ndim else column.as_py()
