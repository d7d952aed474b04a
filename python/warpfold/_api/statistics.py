"""Weighted means, statistics of pairs, and the shape of a distribution."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import dask, reducers
from .._arrays.array import Shape
from .._arrays.libraries import dask_array, stream_handle
from .._arrays.recording import breaks_graph
from .._arrays.types import FLOAT64, Scalar, pack, promote
from .._core import views
from .._core.call import Algorithm, Call, Execution, Output, integer_from
from .._core.folds import FUNCTIONS, Fold
from .._core.named import number_type
from .._core.request import Axis, axes_of, reduced_shape
from .passes import each_item, sample_of, shape_of
from .reductions import reduction


def _spread_over(weights: Any, shape: Shape, axes: Shape | None) -> Any:
    """Weights that have only the reduced axes, with the others added."""
    own = shape_of(weights)
    if own == shape:
        return weights
    if axes is None or own != tuple(shape[axis] for axis in axes):
        raise (TypeError if axes is None else ValueError)(
            f"warpfold: the weights have the shape {own}, but must have the items' shape, {shape}, or with axis= that "
            "of the reduced axes"
        )
    if (lazy := dask_array(weights)) is not None:
        return np.expand_dims(lazy.transpose(np.argsort(axes)), tuple(set(range(len(shape))) - set(axes)))

    def strides(old: Shape) -> Shape:
        return tuple(old[axes.index(axis)] if axis in axes else 0 for axis in range(len(shape)))

    return views.View(lambda stream: views.node_of(weights, stream).relaid(shape, strides))


def _refuse_no_weight(a: Any, weights: Any, axes: Shape | None, scalar: Scalar, stream: int | None) -> None:
    """A slice of nothing but nulls is not refused, since its result is null."""
    pairs = views.zipped(views.node_of(a, stream), views.node_of(weights, stream))
    fold = Fold("sum", scalar, empty=pack(1, scalar, "1") if pairs.nullable() else None)
    call = Call(Algorithm.REDUCE, [views.mapped(pairs, lambda _, weight: weight)], [fold], stream, axes)
    run = Execution(call, [Output(scalar, reduced_shape(pairs.shape, axes))])
    if not run.is_captured and not integer_from("all", views.node_of(run.launch()[0], stream), stream, ""):
        raise ZeroDivisionError("warpfold: the weights sum to zero, so there is no average")


@breaks_graph
def average(
    a: Any,
    axis: Axis = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """`dot(a, weights) / sum(weights)`, or with no weights the mean. With `returned` it gives that divisor too.

    Weights that sum to zero raise ZeroDivisionError. On a GPU that check waits; without it, as under `check=False`, in
    a graph or for Dask, the result is not finite.
    """
    shape = shape_of(a)
    axes = axes_of(axis, len(shape))

    def over(name: str, x: Any, dtype: Any) -> Any:
        return reduction(name, x, axis, dtype, keepdims, None, None, None, stream, False, 0, False)

    if weights is None:
        made = over("mean", a, None)
        if not returned:
            return made
        scalar = number_type("average", sample_of(a)).inexact
        return made, over("sum", each_item(lambda _: 1, scalar, a), scalar)

    if dask_array(a) is not None:
        (weights,) = dask.as_arrays([weights])
    weights = _spread_over(weights, shape, axes)
    item, weight = (number_type("average", sample_of(each)) for each in (a, weights))
    scalar = FLOAT64 if item.kind in "biu" else item if item is weight else promote(item, weight)
    made = over("weighted_mean", (a, weights), scalar)
    is_surely_right = type(made) is np.ndarray or isinstance(made, np.generic)
    if check and dask_array(made) is None and not (is_surely_right and np.isfinite(made).all()):
        _refuse_no_weight(a, weights, axes, scalar.computed, stream_handle(stream))
    return (made, over("sum", each_item(lambda _, weight: weight, scalar, a, weights), scalar)) if returned else made


def covariance(
    x: Any,
    y: Any,
    axis: Axis = None,
    *,
    ddof: int = 1,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The covariance of the pairs of items at each place: one number for each slice, and no matrix.

    With `axis`, `x` and `y` are broadcast together. A pair with a null in it is absent. The rest is as for `sum`.
    """
    return reduction("covariance", (x, y), axis, dtype, keepdims, None, where, out, stream, False, ddof, False)


def correlation(
    x: Any,
    y: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Pearson's correlation, in [-1, 1], or NaN if either input is constant. The rest is as for `covariance`."""
    return reduction("correlation", (x, y), axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def skew(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The skewness, with no correction for bias, as SciPy's. Unlike that, it is over all axes by default."""
    return reduction("skew", a, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


def kurtosis(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The excess kurtosis, which is 0 for a normal distribution. The rest is as for `skew`."""
    return reduction("kurtosis", a, axis, dtype, keepdims, None, where, out, stream, False, 0, False)


# As an `op`, each of these means its reducer.
FUNCTIONS |= {id(each): getattr(reducers, each.__name__) for each in (covariance, correlation, skew, kurtosis)}
