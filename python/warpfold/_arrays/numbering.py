"""Numbers the distinct values of a column of keys, in sorted order. The column's own library does the work."""

from __future__ import annotations

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from .libraries import is_from
from .times import as_chunks


class Numbered(NamedTuple):
    numbers: Any  # Of each item's key, or -1 for a null or NaN. NumPy's, unless the column is PyTorch's or CuPy's.
    keys: Any  # The distinct ones, of the column's own kind.


def _ranked(codes: Any, order: Any, count: int) -> Any:
    """`codes` of `count` keys in any order, renumbered so that those in `order` come in that order. Others get -1."""
    ranks = np.full(count + 1, -1)
    ranks[order] = np.arange(len(order))
    return ranks.take(codes)


def _of_close_integers(values: Any) -> Numbered | None:
    """Integers that span a range not much longer than they are many need no sort."""
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iu" or len(values) == 0:
        return None
    least = values.min()
    if (span := int(values.max()) - int(least) + 1) > 4 * len(values):
        return None
    codes = (values.astype("i8", copy=False) - least.astype("i8")) if least else values
    seen = np.zeros(span, bool)
    seen[codes] = True
    found = np.flatnonzero(seen)
    return Numbered(_ranked(codes, found, span), (found + least.astype("i8")).astype(values.dtype))


def of_array(values: Any, valid: Any) -> Numbered:
    """For NumPy, PyTorch or CuPy. Items that are not `valid` have no key."""
    library = sys.modules[type(values).__module__.partition(".")[0]]
    is_whole = bool(valid.all())
    own = values if is_whole else values[valid]
    numbers, keys = _of_close_integers(own) or library.unique(own, return_inverse=True)[::-1]
    if is_whole:
        return Numbered(numbers, keys)
    spread = library.full_like(valid, -1, dtype=numbers.dtype)
    spread[valid] = numbers
    return Numbered(spread, keys)


def _is_null(key: Any) -> bool:
    return key is None or key is np.ma.masked or type(key).__name__ == "NAType" or bool(key != key)


def _of_objects(values: list[Any]) -> tuple[Any, list[Any]]:
    codes: dict[Any, int] = {}
    numbers = np.array([codes.setdefault(key, len(codes)) for key in values], np.int64)
    keys = sorted(key for key in codes if not _is_null(key))
    return _ranked(numbers, np.array([codes[key] for key in keys], np.int64), len(codes)), keys


def _of_numpy(column: Any) -> Numbered:
    values, valid = np.asarray(column), ~np.ma.getmaskarray(column)
    if values.dtype.hasobject:  # Objects, or strings that may be missing.
        numbers, keys = _of_objects(np.where(valid, values.astype(object), np.array(None)).tolist())
        return Numbered(numbers, np.fromiter(keys, object, len(keys)).astype(values.dtype))
    if values.dtype.names:
        raise TypeError("its items are structs; pass each field as a key of its own")
    return of_array(values.astype(values.dtype.newbyteorder("="), copy=False), valid & (values == values))


def _of_list(column: Any) -> Numbered:
    """NumPy would turn a mix of numbers and strings into strings."""
    if column and hasattr(column[0], "__len__") and not isinstance(column[0], str | bytes | tuple):
        raise TypeError("its items are columns; pass each as a key of its own")
    numbers, keys = _of_objects(list(column))
    is_plain = all(isinstance(key, str | bytes | int | float | np.generic) for key in keys)
    held = np.array(keys) if is_plain else None
    is_exact = held is not None and (held.dtype.kind in "Mm" or held.tolist() == keys)
    return Numbered(numbers, held if is_exact else np.fromiter(keys, object, len(keys)))


def _of_pandas(column: Any, threads: int) -> Numbered:
    pandas, is_float = sys.modules["pandas"], column.dtype.kind == "f"
    name = getattr(column, "name", None)
    if isinstance(column, pandas.MultiIndex):
        raise TypeError("it has several levels; pass each get_level_values() as a key of its own")
    if isinstance(column.dtype, np.dtype) and not column.dtype.isnative:
        column = column.astype(column.dtype.newbyteorder("="))
    if isinstance(getattr(column, "array", column), pandas.arrays.ArrowExtensionArray):
        numbers, keys = _of_arrow(as_chunks(sys.modules["pyarrow"].array(getattr(column, "array", column))), threads)
        return Numbered(numbers, pandas.Index(column.dtype.__from_arrow__(keys), name=name))
    codes, found = pandas.factorize(column.astype("f4") if column.dtype == np.float16 else column)  # As an index needs.
    found = pandas.Index(found, name=name, copy=False)
    order = found.argsort()
    order = order[~np.isnan(found.to_numpy("f8")[order])] if is_float else order
    return Numbered(_ranked(codes, order, len(found)), found.take(order))


def _hashed(column: Any, threads: int) -> Numbered:
    """Threads take a slice each of an Arrow column, and the slices' distinct keys are then numbered together."""
    pyarrow, compute = sys.modules["pyarrow"], importlib.import_module("pyarrow.compute")
    shares = min(threads or pyarrow.cpu_count(), len(column) >> 16)
    if shares <= 1:
        coded = column.dictionary_encode().combine_chunks()
        order = compute.sort_indices(coded.dictionary)
        numbers = _ranked(coded.indices.fill_null(-1).to_numpy(), order.to_numpy(), len(order))
        return Numbered(numbers, coded.dictionary.take(order))

    cuts = [len(column) * share // shares for share in range(shares + 1)]
    with ThreadPoolExecutor(shares) as pool:
        slices = list(pool.map(lambda a, b: column[a:b].dictionary_encode().combine_chunks(), cuts, cuts[1:]))
    ranks, keys = _hashed(pyarrow.chunked_array([each.dictionary for each in slices]), 1)
    numbers = np.empty(len(column), np.int64)
    for each, begin, end in zip(slices, cuts, cuts[1:], strict=False):
        own, ranks = np.split(ranks, [len(each.dictionary)])
        np.append(own, -1).take(each.indices.fill_null(-1).to_numpy(), out=numbers[begin:end], mode="wrap")
    return Numbered(numbers, keys)


def _of_arrow(column: Any, threads: int) -> Numbered:
    pyarrow = sys.modules["pyarrow"]
    kind, types = column.type, pyarrow.types
    if types.is_dictionary(kind):
        whole = column.unify_dictionaries().combine_chunks()
        ranks = _of_arrow(as_chunks(whole.dictionary), 1).numbers
        if kind.ordered:  # An entry may be null, or repeat another.
            _, firsts, inverse = np.unique(ranks, return_index=True, return_inverse=True)
            ranks = np.where(ranks < 0, -1, firsts[inverse])
        codes = whole.indices.cast(pyarrow.int64()).fill_null(-1).to_numpy()
        own = np.append(ranks, -1)[codes]
        numbers, used = of_array(own, own >= 0)
        entries = np.empty(len(ranks) + 1, np.int64)
        entries[ranks] = np.arange(len(ranks))
        indices = pyarrow.array(entries[used]).cast(kind.index_type)
        return Numbered(numbers, pyarrow.DictionaryArray.from_arrays(indices, whole.dictionary, ordered=kind.ordered))
    if types.is_null(kind):
        return Numbered(np.full(len(column), -1), pyarrow.nulls(0))
    if types.is_floating(kind):
        numbers, keys = _of_numpy(column.to_numpy())
        return Numbered(numbers, pyarrow.array(keys, kind))
    if types.is_string_view(kind) or types.is_binary_view(kind):
        column = column.cast(pyarrow.large_string() if types.is_string_view(kind) else pyarrow.large_binary())
    numbers, keys = _hashed(column, threads)
    return Numbered(numbers, keys.cast(kind))


def _numbered(column: Any, threads: int) -> Numbered:
    kind = type(column)
    if is_from(kind, "pandas", "Series", "Index") or is_from(kind, "pandas.api.extensions", "ExtensionArray"):
        return _of_pandas(column, threads)
    if is_from(kind, "torch", "Tensor"):
        return of_array(column.detach(), column == column)
    if is_from(kind, "cupy", "ndarray"):
        with column.device:
            return of_array(column, column == column)
    if is_from(kind, "polars", "Series"):
        polars = sys.modules["polars"]
        if str(column.dtype).endswith("Int128"):  # Arrow has no such type.
            numbers, wide = _of_objects(column.to_list())
            return Numbered(numbers, polars.Series(column.name, wide, column.dtype))
        numbers, keys = _of_arrow(as_chunks(column), threads)
        return Numbered(numbers, polars.Series(column.name, keys).cast(column.dtype))
    if hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__"):
        return _of_arrow(as_chunks(column), threads)
    if isinstance(column, list | tuple | range):
        return _of_list(column)
    if hasattr(kind, "__dask_graph__") and column.__dask_graph__() is not None:
        raise TypeError("it is lazy; pass its compute()")
    numbers, keys = _of_numpy(np.asanyarray(column))
    return Numbered(
        numbers, sys.modules["jax"].device_put(keys, column.device) if is_from(kind, "jax", "Array") else keys
    )


def numbered(column: Any, threads: int) -> Numbered:
    """`threads` is the most to use, or 0 for the library's default."""
    shape = getattr(column, "shape", None if hasattr(column, "__len__") and not isinstance(column, str | bytes) else ())
    if shape is not None and len(shape) != 1:
        raise ValueError(
            f"warpfold: a key must be one column, with one axis, but a {type(column).__name__} has the shape "
            f"{tuple(shape)}; pass each column as an argument of its own"
        )
    try:
        return _numbered(column, threads)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(f"warpfold: the keys in a {type(column).__name__} cannot be sorted: {error}") from None


def taken(keys: Any, positions: Any) -> Any:
    """Some of the keys that `numbered` gave."""
    if is_from(type(keys), "pyarrow", "Array"):
        return keys.take(positions)
    return keys[positions]
