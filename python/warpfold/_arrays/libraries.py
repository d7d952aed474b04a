"""Which library an object belongs to."""

from __future__ import annotations

import collections
import functools
import importlib
import itertools
import sys
from typing import Any

import numpy as np

from .array import BUFFERS, LEGACY_STREAM, Array, Buffer, Labels, Library, Outline
from .device_libraries import CudaArrayInterface, CuPy, DLPack, Jax, Torch
from .host_libraries import NUMPY, Arrow, Pandas, Polars


def is_from(kind: type, module: str, *names: str) -> bool:
    return module in sys.modules and issubclass(kind, tuple(getattr(sys.modules[module], name) for name in names))


@functools.cache
def _only(library: type[Library]) -> Library:
    return library()


def _are_equal(index: Any, other: Any) -> bool:
    """To pandas, the same labels in a nullable type are others."""
    return bool(
        index.equals(other) or (index.dtype != other.dtype and index.astype(object).equals(other.astype(object)))
    )


def check_labels(all_labels: list[Labels], by_rows: bool = False) -> None:
    """Items are paired by position, which is wrong if their labels differ. Axes pair from the last, or `by_rows`."""
    for first, second in itertools.combinations(all_labels, 2):
        axes = zip(*(each if by_rows else reversed(each) for each in (first, second)), strict=False)
        for (name, index), (other_name, other) in axes:
            if (name is not None and other_name is not None and name != other_name) or (
                index is not None and other is not None and not _are_equal(index, other)
            ):
                raise ValueError(
                    "warpfold: two arguments have different labels, or the same in another order; align them first, "
                    "or to pair their items by position, pass their to_numpy()"
                )


def labels_of(x: Any) -> Labels:
    """Without reading any item."""
    if is_from(type(x), "xarray", "DataArray", "Variable"):
        return tuple((name, getattr(x, "indexes", {}).get(name)) for name in x.dims)
    return ((None, x.index),) if is_from(type(x), "pandas", "Series") else ()


class Xarray(Library):
    """It holds an array of some other library, whose kind the results are."""

    def is_cheap_to_borrow(self, array: Any) -> bool:
        held = getattr(array, "variable", array)._data  # Its `data` would read a file.
        return type(held) is np.ndarray and NUMPY.is_cheap_to_borrow(held)

    def borrow(self, array: Any, stream: int | None) -> Array:
        made = borrow(array.data, stream)
        made.labels = labels_of(array)
        return made


def dask_array(x: Any) -> Any:
    """The Dask array that `x` is or holds; and else None."""
    if "dask.array" not in sys.modules:
        return None
    if is_from(type(x), "xarray", "DataArray", "Variable") and x.chunks is not None:
        x = x.data
    return x if is_from(type(x), "dask.array", "Array") else None


@functools.lru_cache(maxsize=256)
def library_for(kind: type) -> Library | None:
    """None if only the object itself can tell."""
    if issubclass(kind, np.ndarray | np.generic):
        return NUMPY
    if kind is Buffer:
        return BUFFERS
    if is_from(kind, "torch", "Tensor"):
        return _only(Torch)
    if is_from(kind, "cupy", "ndarray"):
        return _only(CuPy)
    if kind.__module__.partition(".")[0] in ("jax", "jaxlib"):
        return _only(Jax)
    if is_from(kind, "pandas", "Series", "Index") or is_from(kind, "pandas.api.extensions", "ExtensionArray"):
        return _only(Pandas)
    if is_from(kind, "xarray", "DataArray", "Variable"):
        return _only(Xarray)
    tables = {
        "pandas": ["DataFrame"],
        "pyarrow": ["Table", "RecordBatch"],
        "polars": ["DataFrame"],
        "xarray": ["Dataset"],
    }
    if any(is_from(kind, module, *names) for module, names in tables.items()):
        raise TypeError(f"warpfold: a {kind.__name__} has several columns; pass one, or wf.zip of some")
    is_arrow = hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")
    if is_arrow and not hasattr(kind, "__cuda_array_interface__"):
        importlib.import_module("pyarrow")  # Any other way in would turn nulls into NaN.
        return _only(Polars if is_from(kind, "polars", "Series") else Arrow)
    return None


_LISTS = (list, tuple, collections.deque)
_HELD_BY_NUMPY = (int, float, complex, np.generic, np.ndarray, range, str, type(None))


def _stacked(given: Any) -> Any:
    """A list as a masked array if it holds one at any depth, whose mask NumPy would drop; and else as it is.

    NumPy would also drop what other kinds of array have beside their items, so those are refused if they have any.
    """
    kinds = set(map(type, given)) if isinstance(given, _LISTS) else set()
    if all(issubclass(kind, _HELD_BY_NUMPY) and not issubclass(kind, np.ma.MaskedArray) for kind in kinds):
        return given
    others = [borrow(part) for part in given if not isinstance(part, _HELD_BY_NUMPY + _LISTS)]
    if any(each.mask is not None for each in others):
        raise TypeError("warpfold: a list of arrays with nulls would lose them; use wf.zip, or a list of np.ma arrays")
    check_labels([each.labels for each in others])
    parts = list(map(_stacked, given))
    if not any(isinstance(part, np.ma.MaskedArray) for part in parts):
        return given
    # The masked constant is a float, which must not make integers floats.
    return np.ma.stack([np.ma.array(False, mask=True) if part is np.ma.masked else part for part in parts])


def _library_of(array: Any) -> Library:
    library = library_for(type(array))  # type: ignore[arg-type]
    if library is not None:
        return library
    if hasattr(type(array), "__dask_graph__"):
        raise TypeError(
            f"warpfold: this call cannot keep a Dask {type(array).__name__} lazy; use wf.reduce, a function in "
            "NumPy's shape or wf.dask.reduce on a Dask array, or pass its compute()"
        )
    # The interface comes first, since it names the producer's stream and can describe structs.
    is_cuda = hasattr(array, "__cuda_array_interface__")
    return _only(CudaArrayInterface) if is_cuda else _only(DLPack) if hasattr(array, "__dlpack__") else NUMPY


def borrow(array: Any, stream: int | None = None) -> Array:
    made = _library_of(array).borrow(_stacked(array) if isinstance(array, _LISTS) else array, stream)
    made.source = array
    return made


def borrow_in_chunks(array: Any, stream: int | None) -> Array:
    """As `borrow`, but the result may be chunked, which only a call on the CPU can read."""
    return _library_of(array).borrow_chunks(array) or borrow(array, stream)


def outline_of(array: Any) -> Outline | None:
    return _library_of(array).outline(array)


def stream_handle(stream: Any) -> int | None:
    if stream is None:
        return None
    if hasattr(stream, "__cuda_stream__"):
        given = stream.__cuda_stream__()
        if not (isinstance(given, tuple | list) and len(given) >= 2 and given[0] == 0 and isinstance(given[1], int)):
            raise TypeError(f"warpfold: __cuda_stream__ gave {given!r}, but must give the version 0 and a handle")
        stream = given[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or isinstance(handle, bool) or handle < 0:
        raise TypeError(
            f"warpfold: the stream is {stream!r}; pass PyTorch's or CuPy's, one with __cuda_stream__, or a handle"
        )
    return handle or LEGACY_STREAM
