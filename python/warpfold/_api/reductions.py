"""Sends each call that is named after NumPy's to the cache, to `warpfold.torch` for a gradient, or to Dask."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import dask
from .._arrays.array import Shape
from .._arrays.libraries import dask_array
from .._arrays.times import Times, times_of
from .._arrays.types import Scalar, is_number, whole_number
from .._core.cache import cached
from .._core.folds import Fold, Settled
from .._core.kinds import takes_pairs
from .._core.named import (
    EXTREMES,
    check_named,
    check_pair,
    fold_for,
    line_length,
    named_type,
    no_item_present,
    prepare_accumulation,
    prepare_reduction,
    refuse_no_result,
)
from .._core.request import Axis, axes_of
from .._core.views import Node, node_of, zipped
from ..reducers import Reducer, SkipNan
from . import gradients
from .algorithms import reduce, scan
from .passes import Passes, is_complex
from .times import Placing, TimeFolds


@cached(arrays="x where")
def reduction(
    name: str,
    x: Any,
    axis: Axis,
    dtype: Any,
    keepdims: bool,
    initial: Any,
    where: Any,
    out: Any,
    stream: Any,
    exact: bool,
    ddof: float,
    skip_nan: bool,
) -> Any:
    """For a reducer of pairs, `x` is the two arrays."""
    if ddof is None or isinstance(ddof, str):
        raise TypeError(f"warpfold: ddof is {ddof!r}, but must be a number")
    if times := times_of(x):
        return _of_times(name, times, axis, dtype, keepdims, initial, where, out, skip_nan)
    if name in ("var", "std") and (ddof % 1 != 0 or is_complex(x)):
        return Passes(reduction, axis, dtype, keepdims, where, out, stream).spread(name, x, ddof, None, skip_nan)
    ddof = Reducer("var")(ddof).ddof
    if gradients.are_wanted(x):
        if name in gradients.NAMES and not skip_nan and initial is None and out is None and stream is None:
            return gradients.named(name, x, axes_of(axis, x.ndim), keepdims, dtype, where, exact, ddof)
        x = x.detach() if name in ("argmin", "argmax", "any", "all") else x

    arrays = x if takes_pairs(name) else (x,)
    if all(dask_array(each) is None for each in arrays):
        return prepare_reduction(name, x, axis, dtype, keepdims, initial, where, out, stream, exact, ddof, skip_nan)
    dask.refuse_options(out, stream)
    lazy = dask.as_arrays(arrays, where)
    if takes_pairs(name):
        check_pair(name, lazy[0].shape, lazy[1].shape, axis)
    return _lazily(name, lazy, axis, named_type(dtype), keepdims, initial, where, exact, ddof, skip_nan)


def spread(
    name: str,
    x: Any,
    axis: Axis,
    dtype: Any,
    out: Any,
    ddof: float,
    keepdims: bool,
    where: Any,
    mean: Any,
    correction: float | None,
    stream: Any,
    skip_nan: bool,
) -> Any:
    """`var` or `std`."""
    if correction is not None:
        if ddof != 0:
            raise ValueError(f"warpfold: {name} was given both ddof and correction, which mean the same")
        ddof = correction
    if mean is not None:
        return Passes(reduction, axis, dtype, keepdims, where, out, stream).spread(name, x, ddof, mean, skip_nan)
    return reduction(name, x, axis, dtype, keepdims, None, where, out, stream, False, ddof, skip_nan)


@cached(arrays="x where")
def accumulation(
    name: str,
    x: Any,
    axis: int | None,
    dtype: Any,
    initial: Any,
    where: Any,
    out: Any,
    stream: Any,
    exact: bool,
    skip_nan: bool,
    reverse: bool,
) -> Any:
    axis = None if axis is None else whole_number(axis, "the axis")
    if times := times_of(x):

        def run(own: str, items: Any, keep: Any, no: Any) -> Any:
            if own == "min":
                return scan(items, own, axis=axis, reverse=reverse, where=keep, empty=no)
            is_exact = own == "exact_sum"
            return accumulation(
                own.removeprefix("exact_"), items, axis, None, None, keep, None, None, is_exact, False, reverse
            )

        return TimeFolds(times, run, where, Placing.SCAN).fold(
            SkipNan(name) if skip_nan else name, initial, dtype, None, out
        )
    if dask_array(x) is not None:
        dask.refuse_options(out, stream)
        of_block = functools.partial(
            _scan_block, name=name, dtype=dtype, initial=initial, exact=exact, skip_nan=skip_nan, reverse=reverse
        )
        return dask.scan_lines(dask.as_arrays([x], where)[0], where, axis, of_block)
    is_plain = name in gradients.SCANS and not skip_nan and all(each is None for each in (initial, where, out, stream))
    if is_plain and gradients.are_wanted(x):
        return gradients.scanned(
            name, x.reshape(-1) if axis is None else x, axis or 0, dtype, bool(exact), bool(reverse)
        )
    return prepare_accumulation(name, x, axis, dtype, initial, where, out, stream, exact, skip_nan, reverse)


def _of_times(
    name: str, times: Times, axis: Axis, dtype: Any, keepdims: bool, initial: Any, where: Any, out: Any, skip_nan: bool
) -> Any:
    """`reduction` of dates or durations."""
    shape = times.ticks.shape
    axes = axes_of(axis, len(shape))

    def run(own: str, items: Any, keep: Any, empty: Any) -> Any:
        return _with_axes(reduce(items, own, axis=axis, where=keep, empty=empty), len(shape), axes, keepdims)

    folds = TimeFolds(times, run, where)
    if name.startswith("arg"):
        items, keep = folds.ranked(name, skip_nan)
        found = reduction("argmin", items, axis, None, keepdims, None, keep, out, None, False, 0, False)
        return found if out is not None else times.numbers(found, False)
    if name in EXTREMES and initial is None and times.nulls is None:
        refuse_no_result(name, line_length(shape, axes), where is not None and where is not True)
    return folds.fold(SkipNan(name) if skip_nan else name, initial, dtype, None, out)


def _with_axes(made: Any, rank: int, axes: Shape | None, keepdims: bool) -> Any:
    """With `keepdims`, the reduced axes are put back."""
    return made[tuple(None if axes is None or k in axes else slice(None) for k in range(rank))] if keepdims else made


def _scan_block(
    block: Any,
    where: Any = None,
    *,
    axis: int,
    name: str,
    dtype: Any,
    initial: Any,
    exact: bool,
    skip_nan: bool,
    reverse: bool,
) -> Any:
    return accumulation(name, block, axis, dtype, initial, where, None, None, exact, skip_nan, reverse)


def _found_indices(indices: Any, name: str, skip_nan: bool) -> Any:
    if np.ma.filled(indices < 0, False).any():
        raise no_item_present(name, skip_nan)
    return indices


def _lazily(
    name: str,
    arrays: tuple[Any, ...],
    axis: Axis,
    named: Scalar | None,
    keepdims: bool,
    initial: Any,
    where: Any,
    exact: bool,
    ddof: int,
    skip_nan: bool,
) -> Any:
    """`reduction` of Dask arrays."""

    def prepared(*blocks: Any) -> tuple[Node, Fold, Scalar]:
        node = zipped(*(node_of(each, None) for each in blocks)) if takes_pairs(name) else node_of(blocks[0], None)
        check_named(name, node, named, skip_nan)
        return fold_for(name, node, named, exact, None)

    shape = np.broadcast_shapes(*(each.shape for each in arrays)) if takes_pairs(name) else arrays[0].shape
    axes = axes_of(axis, len(shape))
    _, fold, result = prepared(*(np.empty(0, each.dtype) for each in arrays))
    fold.skip_nan, fold.ddof = skip_nan, ddof
    if name in EXTREMES and initial is None and not dask.holds_nulls(arrays):
        refuse_no_result(name, line_length(shape, axes), where is not None and where is not True)
    is_skipped = skip_nan and name in EXTREMES and is_number(initial) and initial != initial
    op = Settled((fold,), fused=False, converts_init=True)
    *_, made = dask.fold_blocks(
        arrays, lambda *blocks: prepared(*blocks)[0], op, axis, None if is_skipped else initial, where=where
    )[1]
    if name.startswith("arg"):
        made = made.map_blocks(functools.partial(_found_indices, name=name, skip_nan=skip_nan), meta=made._meta)
    return _with_axes(made.astype(result.dtype), len(shape), axes, keepdims)
