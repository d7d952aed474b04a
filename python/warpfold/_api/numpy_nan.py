"""NumPy's functions that skip NaNs."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.folds import FUNCTIONS
from .._core.request import Axis
from ..reducers import Reducer, SkipNan
from .reductions import accumulation, reduction, spread


def nansum(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    *,
    exact: bool = False,
    stream: Any = None,
) -> Any:
    """`sum`, with NaN items absent."""
    return reduction("sum", a, axis, dtype, keepdims, initial, where, out, stream, exact, 0, True)


def nanprod(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    *,
    stream: Any = None,
) -> Any:
    """`prod`, with NaN items absent."""
    return reduction("prod", a, axis, dtype, keepdims, initial, where, out, stream, False, 0, True)


def nanmin(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    *,
    dtype: Any = None,
    stream: Any = None,
) -> Any:
    """`min`, with NaN items absent. If all are, it is NaN."""
    return reduction("min", a, axis, dtype, keepdims, initial, where, out, stream, False, 0, True)


def nanmax(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    *,
    dtype: Any = None,
    stream: Any = None,
) -> Any:
    """`max`, with NaN items absent. If all are, it is NaN."""
    return reduction("max", a, axis, dtype, keepdims, initial, where, out, stream, False, 0, True)


def nanargmin(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    stream: Any = None,
) -> Any:
    """`argmin`, with NaN items absent. If all are, it raises ValueError, for which on a GPU it waits."""
    return reduction("argmin", a, axis, dtype, keepdims, None, where, out, stream, False, 0, True)


def nanargmax(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    stream: Any = None,
) -> Any:
    """As `nanargmin`, for the greatest item."""
    return reduction("argmax", a, axis, dtype, keepdims, None, where, out, stream, False, 0, True)


def nanmean(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = None,
    stream: Any = None,
) -> Any:
    """`mean`, with NaN items absent."""
    return reduction("mean", a, axis, dtype, keepdims, None, where, out, stream, False, 0, True)


def nanvar(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = None,
    mean: Any = None,
    correction: float | None = None,
    stream: Any = None,
) -> Any:
    """`var`, with NaN items absent. With no more items than `ddof` it is NaN."""
    return spread("var", a, axis, dtype, out, ddof, keepdims, where, mean, correction, stream, True)


def nanstd(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = None,
    mean: Any = None,
    correction: float | None = None,
    stream: Any = None,
) -> Any:
    """`std`, with NaN items absent."""
    return spread("std", a, axis, dtype, out, ddof, keepdims, where, mean, correction, stream, True)


def nancumsum(
    a: Any,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    initial: Any = None,
    where: Any = None,
    exact: bool = False,
    stream: Any = None,
) -> Any:
    """`cumsum`, with NaN items absent."""
    return accumulation("sum", a, axis, dtype, initial, where, out, stream, exact, True, False)


def nancumprod(
    a: Any,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    initial: Any = None,
    where: Any = None,
    stream: Any = None,
) -> Any:
    """`cumprod`, with NaN items absent."""
    return accumulation("prod", a, axis, dtype, initial, where, out, stream, False, True, False)


# As an `op`, one of these or its NumPy twin means its reducer.
for _function in (nansum, nanprod, nanmin, nanmax, nanargmin, nanargmax, nanmean, nanvar, nanstd):
    _name = _function.__name__
    for _twin in (_function, getattr(np, _name)):
        FUNCTIONS[id(_twin)] = SkipNan(Reducer(_name.removeprefix("nan")))
