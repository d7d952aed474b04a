"""Rolling windows, and the filling of gaps."""

from __future__ import annotations

from typing import Any

from .. import dask
from .._arrays.array import Shape
from .._arrays.libraries import dask_array, stream_handle
from .._arrays.times import times_of
from .._arrays.types import Scalar, leaves, whole_number
from .._core.cache import cached
from .._core.call import Algorithm, Window
from .._core.folds import is_fused, parts_of
from .._core.request import MISSING, Request, axes_of, input_of
from .._core.results import Pending
from .._core.views import Node
from ..reducers import SkipNan
from .times import Placing, TimeFolds


def _along(axis: int | None, node: Node) -> tuple[Shape | None, Shape]:
    """The axes of the call, and the shape of its result."""
    axes = None if axis is None else axes_of((whole_number(axis, "the axis"),), len(node.shape))
    return axes, node.shape if axes else (node.size,)


def rolling(
    x: Any,
    window: int,
    op: Any,
    *,
    axis: int | None = -1,
    min_count: int | None = None,
    center: bool = False,
    init: Any = None,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    out: Any = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """For each item, what `reduce` gives for the `window` items that end there, or with `center` lie around it.

    Each result has the bits of its own window's items alone. With fewer than `min_count` items present, by default a
    whole window, it is `empty`; or else null if `x` can hold nulls, and NaN if not. A NaN item is present unless `op`
    skips it. Arg-reducers count from the window's start. The rest is as for `reduce`.
    """
    return _rolling(x, window, op, axis, min_count, center, init, dtype, where, empty, out, stream, check)


def _window(length: Any, min_count: Any, center: bool) -> Window:
    length = whole_number(length, "the window")
    if length < 1:
        raise ValueError(f"warpfold: the window is {length} items long; it must be 1 or more")
    least = length if min_count is None else whole_number(min_count, "min_count")
    if not 0 <= least <= length:
        raise ValueError(f"warpfold: min_count is {least}; it must lie between 0 and the window's length, {length}")
    return Window(min(length, 2**62), min(least, 2**62), bool(center))  # No input is that long.


@cached(arrays="x where")
def _rolling(
    x: Any,
    length: int,
    op: Any,
    axis: int | None,
    min_count: int | None,
    center: bool,
    init: Any,
    dtype: Any,
    where: Any,
    empty: Any,
    out: Any,
    stream: Any,
    check: bool,
) -> Any:
    window = _window(length, min_count, center)

    def again(own: Any, items: Any, keep: Any, value: Any, named: Any = None, into: Any = None) -> Any:
        return _rolling(items, length, own, axis, min_count, center, None, named, keep, value, into, stream, check)

    if times := times_of(x):
        placing = Placing.WINDOWS if window.min_count else Placing.ITEM_FOR_ITEM
        return TimeFolds(times, again, where, placing).fold(op, init, dtype, empty, out)
    handle = stream_handle(stream)
    node = input_of(x, where, handle)
    parts = parts_of(op) if is_fused(op) else [op]
    given = ([None] * len(parts) if empty is None else empty) if is_fused(op) else [empty]
    if not isinstance(given, list | tuple) or len(given) != len(parts):
        raise TypeError("warpfold: for a tuple of reducers, empty= must be a tuple with a value, or None, for each")
    has_nans = any(each.kind in "fc" for each in leaves(node.item))
    skips = [has_nans and isinstance(part, SkipNan) for part in parts]
    if window.min_count > 1 and len(set(skips)) > 1 and init is None:  # One pass counts only one set of items.
        if out is not None and not (isinstance(out, tuple) and len(out) == len(parts)):
            raise ValueError("warpfold: where only some reducers skip NaN, out must be a tuple with an entry for each")
        calls = zip(parts, given, out or [None] * len(parts), strict=True)
        return tuple(again(part, x, where, value, dtype, into) for part, value, into in calls)

    empties = [
        MISSING if value is None and window.min_count > (0 if skip or node.has_mask else 1) else value
        for value, skip in zip(given, skips, strict=True)
    ]
    axes, shape = _along(axis, node)
    request = Request(
        Algorithm.ROLLING,
        [node],
        op,
        init,
        dtype,
        empties if is_fused(op) else empties[0],
        handle,
        axes=axes,
        window=window,
        check=check,
        borrows_scratch=True,
    )
    return request.pending(shape, out)


def ffill(x: Any, axis: int | None = -1, *, out: Any = None, stream: Any = None) -> Any:
    """`x`, with each NaN, NaT or null replaced by the last value before it along `axis`, if there is one."""
    return _ffill(x, axis, out, stream)


@cached(arrays="x")
def _ffill(x: Any, axis: int | None, out: Any, stream: Any) -> Any:
    if dask_array(x) is not None:
        dask.refuse_options(out, stream)
        return dask.scan_lines(dask_array(x), None, axis, ffill)
    if times := times_of(x):
        folds = TimeFolds(
            times,
            lambda own, items, _, no: _filled(items, own, axis, no, None, None).run(),
            None,
            Placing.ITEM_FOR_ITEM,
        )
        return folds.fold(SkipNan("last"), None, None, None, out)
    return _filled(x, SkipNan("last"), axis, None, out, stream_handle(stream))


def _filled(x: Any, op: Any, axis: int | None, empty: Any, out: Any, stream: int | None) -> Pending:
    node = input_of(x, None, stream)
    axes, shape = _along(axis, node)
    dtype = node.item if isinstance(node.item, Scalar) else None  # Halves stay halves.
    return Request(Algorithm.SCAN, [node], op, None, dtype, empty, stream, axes=axes, fills_nulls=True).pending(
        shape, out
    )
