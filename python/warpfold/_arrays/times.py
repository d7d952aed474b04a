"""Dates and durations of NumPy, pandas, Arrow, Polars and Dask, as counts of their unit; and the way back."""

from __future__ import annotations

import datetime
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .array import Array
from .host_libraries import NULLABLE, NUMPY, PANDAS_ARROW, series_like
from .libraries import borrow, dask_array, is_from, labels_of

NAT = -(2**63)


@dataclass(frozen=True)
class Times:
    ticks: Any  # int64, of NumPy or Dask. NaT is the least.
    nulls: Any  # Bools, or None if there are no nulls.
    dtype: np.dtype[Any]
    like: Array | None  # Has the library, the labels and the name that results get. None for Dask.
    #: Makes a column of the library from ticks of one axis, and a scalar from ticks of none.
    column: Callable[[Any, bool], Any] | None = None
    is_duration: bool = False
    has_zone: bool = False

    def numbers(self, made: Any, item_for_item: bool) -> Any:
        """A result that is no time, as the input's kind."""
        return self.like.library.finish(np.asarray(made), self.like, item_for_item) if self.like else made

    def restored(self, ticks: Any, item_for_item: bool) -> Any:
        """Ticks as the input's kind. Where that has nulls, NaT is one."""
        if self.like is None:
            return ticks.astype(self.dtype)
        ticks = np.asarray(ticks)
        if self.column and ticks.ndim <= 1:
            return self.column(ticks, item_for_item)
        if self.like.library.holds_nulls:
            return NULLABLE.with_nulls(ticks.view(self.dtype), ticks == NAT, None, False)
        return ticks.view(self.dtype)[()]

    def tick_of(self, value: Any, role: str) -> int:
        """Of an init or an empty result."""
        given = value.as_py() if hasattr(value, "as_py") else value
        is_moment = isinstance(given, datetime.date | np.datetime64) and given == given
        if is_moment and self.has_zone != (getattr(given, "tzinfo", None) is not None):
            raise ValueError(f"warpfold: {role} is {value!r}; it must have a time zone just if the items have one")
        if hasattr(given, "asm8"):  # Of pandas, whose times are finer than Python's.
            given = given.asm8 if given == given else None
        elif isinstance(given, datetime.datetime) and given.tzinfo is not None:
            given = given.astimezone(datetime.UTC).replace(tzinfo=None)
        try:
            own = np.array(given, self.dtype.kind + "8") if not isinstance(given, int) else np.array(given, self.dtype)
            is_time = not isinstance(given, np.generic) or given.dtype.kind == self.dtype.kind
            if is_time and (np.isnat(own) or own.astype(self.dtype).astype(own.dtype) == own):
                return int(own.astype(self.dtype).view("i8"))
        except (TypeError, ValueError, OverflowError):
            pass
        raise ValueError(f"warpfold: {role} is {value!r}, which {self.dtype} cannot hold")


def _of_numpy(x: Any) -> Times:
    given = np.asanyarray(x.data if is_from(type(x), "xarray", "DataArray", "Variable") else x)
    dtype = given.dtype.newbyteorder("=")
    ticks = np.asarray(given).astype(dtype, copy=False).view("i8")
    is_masked = isinstance(given, np.ma.MaskedArray)
    like = replace(NUMPY.borrow(ticks, None), library=NULLABLE if is_masked else NUMPY, labels=labels_of(x))
    nulls = np.ma.getmaskarray(given) if is_masked else None
    return Times(ticks, nulls, dtype, like, is_duration=dtype.kind == "m")


def _of_pandas(x: Any) -> Times:
    pandas, held = sys.modules["pandas"], getattr(x, "array", x)
    zone, dtype = getattr(held, "tz", None), np.dtype(f"{held.dtype.kind}8[{held.unit}]")
    like = borrow(pandas.Series(held.asi8, getattr(x, "index", None), name=getattr(x, "name", None), copy=False))
    like.labels = labels_of(x)

    def column(ticks: Any, item_for_item: bool) -> Any:
        made = pandas.array(ticks.reshape(-1).view(dtype), copy=False)
        made = made if zone is None else made.tz_localize("UTC").tz_convert(zone)
        return series_like(made, like, item_for_item) if ticks.ndim else made[0]

    return Times(held.asi8, None, dtype, like, column, dtype.kind == "m", zone is not None)


def _of_arrow(x: Any, held: Any) -> Times | None:
    pyarrow = sys.modules["pyarrow"]
    kind, types = held.type, pyarrow.types
    if not types.is_temporal(kind) or types.is_interval(kind):
        return None
    unit = getattr(kind, "unit", "D" if types.is_date32(kind) else "ms")
    dtype = np.dtype(f"{'M' if types.is_timestamp(kind) or types.is_date(kind) else 'm'}8[{unit}]")
    storage = pyarrow.int32() if kind.bit_width == 32 else pyarrow.int64()
    ticks = held.cast(storage).fill_null(0).to_numpy().astype("i8", copy=False)
    nulls = held.is_null().to_numpy() if held.null_count else None
    is_polars, is_pandas = is_from(type(x), "polars", "Series"), hasattr(x, "isna")
    library = (
        PANDAS_ARROW if is_pandas else borrow(x[:0].to_physical() if is_polars else held[:0].cast(storage)).library
    )
    like = replace(NUMPY.borrow(ticks, None), library=library, labels=labels_of(x), name=getattr(x, "name", None))

    def column(results: Any, item_for_item: bool) -> Any:
        flat = results.reshape(-1)
        whole = flat - flat % 86_400_000 if types.is_date64(kind) else flat  # It counts milliseconds, in whole days.
        made = pyarrow.array(whole, mask=flat == NAT).cast(storage).view(kind)
        if is_pandas:
            made = sys.modules["pandas"].arrays.ArrowExtensionArray(made)
            return series_like(made, like, item_for_item) if results.ndim else made[0]
        made = sys.modules["polars"].Series(like.name, made) if is_polars else made
        return made if results.ndim else made[0]

    return Times(ticks, nulls, dtype, like, column, types.is_duration(kind), getattr(kind, "tz", None) is not None)


def times_of(x: Any) -> Times | None:
    """None unless `x` is an array of dates or durations."""
    if isinstance(x, list | tuple) and x and isinstance(x[0], np.datetime64 | np.timedelta64):
        x = np.asarray(x)
    dtype = getattr(x, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):
        return _of_arrow(x, as_chunks(sys.modules["pyarrow"].array(x)))
    if is_from(type(x), "polars", "Series"):
        return _of_arrow(x, as_chunks(x)) if x.dtype.is_temporal() else None
    if is_from(type(x), "pyarrow", "Array", "ChunkedArray"):
        return _of_arrow(x, as_chunks(x))
    if getattr(dtype, "kind", None) not in ("M", "m"):
        return None
    if (lazy := dask_array(x)) is not None:
        if isinstance(lazy._meta, np.ma.MaskedArray):
            raise TypeError("warpfold: a Dask array of times cannot be masked; fill it with NaT")
        return Times(lazy.astype("i8"), None, lazy.dtype.newbyteorder("="), None, is_duration=lazy.dtype.kind == "m")
    if is_from(type(x), "pandas", "Series", "Index") or is_from(type(x), "pandas.api.extensions", "ExtensionArray"):
        return _of_pandas(x)
    is_numpys = isinstance(x, np.ndarray | np.generic) or is_from(type(x), "xarray", "DataArray", "Variable")
    return _of_numpy(x) if is_numpys else None


def as_chunks(column: Any) -> Any:
    """Any column that offers Arrow's interface."""
    pyarrow = importlib.import_module("pyarrow")
    return pyarrow.chunked_array([column] if isinstance(column, pyarrow.Array) else column)
