"""Functions in the shape of NumPy's, with its result types, shapes and errors."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from .._core.folds import FUNCTIONS
from .._core.request import Axis
from ..reducers import Reducer, SkipNan
from .reductions import accumulation, reduction


def sum(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    exact: bool = False,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The sum over `axis`, or of all items, in the fixed order. Integers and bools widen to 64 bits.

    Items are converted to `dtype` first, and are absent unless `where` is true. `initial` joins on the left. With
    `exact` the true sum is rounded once, straight to the result's type. Work on a GPU goes on `stream`, or else on the
    array's current one. The result is the kind of array that `x` is.
    """
    return reduction("sum", x, axis, dtype, keepdims, initial, where, out, stream, exact, 0, False)


def prod(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The product. The arguments are as for `sum`."""
    return reduction("prod", x, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def min(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The least item. NaN propagates, and -0 is less than +0. With no items, or with `where`, it needs `initial`."""
    return reduction("min", x, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def max(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The greatest item, under the rules of `min`."""
    return reduction("max", x, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def argmin(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The index of the first least item, or of the first NaN, counted in row-major order over the reduced axes."""
    return reduction("argmin", x, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def argmax(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """As `argmin`, for the greatest item."""
    return reduction("argmax", x, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def any(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Whether some item is not zero."""
    return reduction("any", x, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def all(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Whether no item is zero."""
    return reduction("all", x, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def mean(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The sum over the number of items present. Integers give float64."""
    return reduction("mean", x, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def var(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    ddof: int = 0,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The sum of real items' squared distances from their mean, over their number less `ddof`."""
    return reduction("var", x, axis, dtype, keepdims, None, where, out, stream, False, ddof, False)


def std(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    ddof: int = 0,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The square root of `var`."""
    return reduction("std", x, axis, dtype, keepdims, None, where, out, stream, False, ddof, False)


def norm(
    x: Any,
    *,
    axis: Axis = None,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The Euclidean norm. It overflows or underflows only if the result does.

    `axis` goes by keyword, since NumPy's second argument is `ord`.
    """
    return reduction("norm", x, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def logsumexp(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`log(sum(exp(x)))`, which cannot overflow. With no items it is -inf."""
    return reduction("logsumexp", x, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def nansum(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    exact: bool = False,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`sum`, with NaN items absent."""
    return reduction("sum", x, axis, dtype, keepdims, initial, where, out, stream, exact, 0, True)


def nanprod(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`prod`, with NaN items absent."""
    return reduction("prod", x, axis, dtype, keepdims, initial, where, out, stream, False, 0, True)


def nanmin(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`min`, with NaN items absent. If all are, it is NaN."""
    return reduction("min", x, axis, dtype, keepdims, initial, where, out, stream, False, 0, True)


def nanmax(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`max`, with NaN items absent. If all are, it is NaN."""
    return reduction("max", x, axis, dtype, keepdims, initial, where, out, stream, False, 0, True)


def nanargmin(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`argmin`, with NaN items absent. If all are, it raises ValueError, for which on a GPU it waits."""
    return reduction("argmin", x, axis, dtype, keepdims, None, where, out, stream, False, 0, True)


def nanargmax(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """As `nanargmin`, for the greatest item."""
    return reduction("argmax", x, axis, dtype, keepdims, None, where, out, stream, False, 0, True)


def nanmean(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`mean`, with NaN items absent."""
    return reduction("mean", x, axis, dtype, keepdims, None, where, out, stream, False, 0, True)


def nanvar(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    ddof: int = 0,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`var`, with NaN items absent. With no more items than `ddof` it is NaN."""
    return reduction("var", x, axis, dtype, keepdims, None, where, out, stream, False, ddof, True)


def nanstd(
    x: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    ddof: int = 0,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`std`, with NaN items absent."""
    return reduction("std", x, axis, dtype, keepdims, None, where, out, stream, False, ddof, True)


def dot(
    a: Any,
    b: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    exact: bool = False,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The sum of `a * b`, which are never conjugated. With `exact` no product is rounded.

    It is no matrix product, so arrays of several axes need `axis`. With that they are broadcast together.
    """
    if isinstance(axis, np.ndarray):
        raise TypeError("warpfold: dot's third argument is the axis, where NumPy's is out; pass out= by keyword")
    return reduction("dot", (a, b), axis, dtype, keepdims, None, where, out, stream, exact, 0, False)


def cumsum(
    x: Any,
    axis: int | None = None,
    *,
    dtype: Any = None,
    initial: Any = None,
    where: Any = None,
    exact: bool = False,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The running sum along `axis`, or of all items in a flat array. Each has the bits of `sum` of its prefix."""
    return accumulation("sum", x, axis, dtype, initial, where, out, stream, exact, False)


def cumprod(
    x: Any,
    axis: int | None = None,
    *,
    dtype: Any = None,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """As `cumsum`, for the product."""
    return accumulation("prod", x, axis, dtype, initial, where, out, stream, False, False)


def nancumsum(
    x: Any,
    axis: int | None = None,
    *,
    dtype: Any = None,
    initial: Any = None,
    where: Any = None,
    exact: bool = False,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`cumsum`, with NaN items absent."""
    return accumulation("sum", x, axis, dtype, initial, where, out, stream, exact, True)


def nancumprod(
    x: Any,
    axis: int | None = None,
    *,
    dtype: Any = None,
    initial: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`cumprod`, with NaN items absent."""
    return accumulation("prod", x, axis, dtype, initial, where, out, stream, False, True)


# As an `op`, one of these or its NumPy twin means its reducer.
for _function in (sum, prod, min, max, any, all, argmin, argmax, mean, var, std, norm, logsumexp):
    _name = _function.__name__
    for _twin in (_function, getattr(np, _name, _function)):
        FUNCTIONS[id(_twin)] = Reducer(_name)
for _twin, _name in ((np.amin, "min"), (np.amax, "max"), (builtins.any, "any"), (builtins.all, "all")):
    FUNCTIONS[id(_twin)] = Reducer(_name)
for _function in (nansum, nanprod, nanmin, nanmax, nanargmin, nanargmax, nanmean, nanvar, nanstd):
    _name = _function.__name__
    for _twin in (_function, getattr(np, _name)):
        FUNCTIONS[id(_twin)] = SkipNan(Reducer(_name.removeprefix("nan")))
