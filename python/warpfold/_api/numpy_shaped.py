"""Functions in the shape of NumPy's, with its arguments, result types, shapes and errors."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.folds import FUNCTIONS
from .._core.request import Axis
from ..reducers import Reducer
from .passes import Passes, shape_of
from .reductions import accumulation, reduction, spread


def sum(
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
    """The sum over `axis`, or of all items, in the fixed order. Integers and bools widen to 64 bits.

    Items are converted to `dtype` first, and are absent unless `where` is true. `initial` joins on the left. With
    `exact` the true sum is rounded once, straight to the result's type. Work on a GPU goes on `stream`, or else on the
    array's current one. The result is the kind of array that `a` is.
    """
    return reduction("sum", a, axis, dtype, keepdims, initial, where, out, stream, exact, 0, False)


def prod(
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
    """The product. The arguments are as for `sum`."""
    return reduction("prod", a, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def min(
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
    """The least item. NaN propagates, and -0 is less than +0. With no items, or with `where`, it needs `initial`."""
    return reduction("min", a, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def max(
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
    """The greatest item, under the rules of `min`."""
    return reduction("max", a, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def argmin(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    stream: Any = None,
) -> Any:
    """The index of the first least item, or of the first NaN, counted in row-major order over the reduced axes."""
    return reduction("argmin", a, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def argmax(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    stream: Any = None,
) -> Any:
    """As `argmin`, for the greatest item."""
    return reduction("argmax", a, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def any(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    dtype: Any = None,
    initial: Any = None,
    where: Any = None,
    stream: Any = None,
) -> Any:
    """Whether some item is not zero."""
    return reduction("any", a, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def all(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    dtype: Any = None,
    initial: Any = None,
    where: Any = None,
    stream: Any = None,
) -> Any:
    """Whether no item is zero."""
    return reduction("all", a, axis, dtype, keepdims, initial, where, out, stream, False, 0, False)


def mean(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = None,
    stream: Any = None,
) -> Any:
    """The sum over the number of items present. Integers give float64."""
    return reduction("mean", a, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def var(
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
    """The sum of the items' squared distances from their mean, or from `mean`, over their number less `ddof`.

    `correction` is another name for `ddof`. Complex items give a real result.
    """
    return spread("var", a, axis, dtype, out, ddof, keepdims, where, mean, correction, stream, False)


def std(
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
    """The square root of `var`."""
    return spread("std", a, axis, dtype, out, ddof, keepdims, where, mean, correction, stream, False)


def norm(
    x: Any,
    ord: Any = None,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The Euclidean norm. It overflows or underflows only if the result does.

    `ord` may name it, as for NumPy: 2 over one axis, or "fro" over two. Other norms are refused.
    """
    if ord is not None:
        axes = len(axis) if isinstance(axis, Sequence) else len(shape_of(x)) if axis is None else 1
        if (ord, axes) not in ((2, 1), ("fro", 2)):
            raise ValueError(
                f"warpfold: norm has no ord={ord!r} over {axes} {'axis' if axes == 1 else 'axes'}; it has only the "
                "Euclidean norm. Its second argument is ord, so pass an axis as axis="
            )
    return reduction("norm", x, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def logsumexp(
    a: Any,
    axis: Axis = None,
    b: Any = None,
    keepdims: bool = False,
    return_sign: bool = False,
    *,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`log(sum(b * exp(a)))`, which cannot overflow. With no items it is -inf.

    A negative sum gives NaN. With `return_sign` the result is a pair: the logarithm of the sum's size, and its sign.
    """
    if b is not None or return_sign:
        return Passes(reduction, axis, dtype, keepdims, where, out, stream).log_sum(a, b, return_sign)
    return reduction("logsumexp", a, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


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
    a: Any,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    initial: Any = None,
    where: Any = None,
    exact: bool = False,
    reverse: bool = False,
    stream: Any = None,
) -> Any:
    """The running sum along `axis`, or of all items in a flat array. Each has the bits of `sum` of its prefix.

    With `reverse` it runs from the end, and each has the bits of `sum` with the earlier items absent.
    """
    return accumulation("sum", a, axis, dtype, initial, where, out, stream, exact, False, reverse)


def cumprod(
    a: Any,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    initial: Any = None,
    where: Any = None,
    reverse: bool = False,
    stream: Any = None,
) -> Any:
    """As `cumsum`, for the product."""
    return accumulation("prod", a, axis, dtype, initial, where, out, stream, False, False, reverse)


# As an `op`, one of these or its NumPy twin means its reducer.
for _function in (sum, prod, min, max, any, all, argmin, argmax, mean, var, std, norm, logsumexp):
    _name = _function.__name__
    for _twin in (_function, getattr(np, _name, _function)):
        FUNCTIONS[id(_twin)] = Reducer(_name)
for _twin, _name in ((np.amin, "min"), (np.amax, "max"), (builtins.any, "any"), (builtins.all, "all")):
    FUNCTIONS[id(_twin)] = Reducer(_name)
