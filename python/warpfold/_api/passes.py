"""The forms of NumPy's and SciPy's functions that no one reducer gives. docs/statistics.md has their formulas.

Each takes a few reductions, which keep their axes, and then one step for each result.
"""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import dask
from .._arrays.array import Shape
from .._arrays.libraries import dask_array, labels_of
from .._arrays.types import COMPLEX64, FLOAT64, Scalar, as_type
from .._core import views
from .._core.named import line_length, named_type, number_type, warn_of_few_items
from .._core.request import Axis, axes_of
from .._tracing.elementary import exp, log, log1p, sqrt, where
from .algorithms import reduce
from .gradients import is_tensor


def sample_of(x: Any) -> views.Node:
    """A node with the item type of `x`, and whether it can hold nulls."""
    return views.node_of(x if (lazy := dask_array(x)) is None else lazy._meta, None, in_chunks=True)


def shape_of(x: Any) -> Shape:
    return tuple(x.shape) if hasattr(x, "shape") else sample_of(x).shape


def is_complex(x: Any) -> bool:
    if is_tensor(x):  # It may require grad, and then has no node.
        return bool(x.is_complex())
    return isinstance(item := sample_of(x).item, Scalar) and item.kind == "c"


def _common_type(name: str, *operands: Any) -> Scalar:
    """By NumPy's rules, in which a Python number takes the others' type."""
    arrays = [each for each in operands if type(each) not in (bool, int, float)] or operands
    scalars = {COMPLEX64 if type(each) is complex else number_type(name, sample_of(each)) for each in arrays}
    if len(scalars) == 1:
        return scalars.pop().inexact
    common = as_type(np.result_type(*(each.computed.dtype for each in scalars)))
    assert isinstance(common, Scalar)
    return common.inexact


def _block(*blocks: Any, step: Callable[..., Any], item: Scalar) -> Any:
    return reduce(each_item(step, item, *blocks), "mean", axis=(), dtype=item)


def each_item(step: Callable[..., Any], item: Scalar, *arrays: Any) -> Any:
    """`step` of the arrays' items, as a view, or as a Dask array if one of them is that."""
    if all(dask_array(each) is None for each in arrays):
        return views.transform(views.zip(*arrays) if len(arrays) > 1 else arrays[0], step, dtype=item)
    da = importlib.import_module("dask.array")
    lazy = dask.as_arrays(arrays)
    meta = np.ma.array([], item.dtype) if dask.holds_nulls(lazy) else np.array([], item.dtype)
    places = list(range(max(each.ndim for each in lazy)))
    pairs = [part for each in lazy for part in (each, places[len(places) - each.ndim :])]
    return da.blockwise(functools.partial(_block, step=step, item=item), places, *pairs, meta=meta)


def _real_part(z: Any) -> Any:
    return where(z == z, z.real, math.nan)


def _imaginary_part(z: Any) -> Any:
    return where(z == z, z.imag, math.nan)


def _square_of_gap(a: Any, b: Any, scalar: Scalar) -> Any:
    """Integers are subtracted first, since large ones that differ can round to one float."""
    are_whole = a.dtype.kind in "biu" and b.dtype.kind in "biu"
    gap = (a.astype("i8") - b.astype("i8")).astype(scalar) if are_whole else a.astype(scalar) - b.astype(scalar)
    return gap.real * gap.real + gap.imag * gap.imag


def _itself(x: Any) -> Any:
    return x


def _sign_of_log(value: Any) -> Any:
    return where(value == value, value > -math.inf, value)


def _log_size(peak: Any, top: Any, rest: Any) -> Any:
    return where(abs(rest) < abs(top), log1p(rest / top) + log(abs(top)), log(abs(top + rest))) + peak


def _sign(peak: Any, top: Any, rest: Any) -> Any:
    sign = _sign_of_log(_log_size(peak, top, rest))
    return where((top + rest < 0) & (sign > 0), -1, sign)


def _log_if_positive(peak: Any, top: Any, rest: Any) -> Any:
    return where((top + rest < 0) & (peak > -math.inf), math.nan, _log_size(peak, top, rest))


@dataclass(frozen=True)
class Passes:
    """The arguments that the passes of one call share."""

    reduction: Callable[..., Any]
    axis: Axis
    dtype: Any
    keepdims: bool
    where: Any
    out: Any
    stream: Any

    def _over(self, name: str, x: Any, scalar: Scalar, initial: Any = None, skip_nan: bool = False) -> Any:
        return self.reduction(
            name, x, self.axis, scalar, True, initial, self.where, None, self.stream, False, 0, skip_nan
        )

    def _result(self, step: Callable[..., Any], item: Scalar, parts: list[Any], out: Any) -> Any:
        """The mean of one item is that item, or null if it is null."""
        axis = () if self.keepdims else self.axis
        return self.reduction(
            "mean", each_item(step, item, *parts), axis, None, False, None, None, out, self.stream, False, 0, False
        )

    def _result_type(self, name: str, default: Scalar) -> Scalar:
        named = named_type(self.dtype)
        if named is not None and named.kind not in ("c" if default.kind == "c" else "f"):
            raise TypeError(f"warpfold: {name} of these items computes in {default}, so dtype={named} does not serve")
        return named or default

    def spread(self, name: str, x: Any, ddof: float, mean: Any, skip_nan: bool) -> Any:
        """`var` or `std`."""
        if not math.isfinite(ddof := float(ddof)):
            raise ValueError(f"warpfold: ddof is {ddof}, but must be finite")
        mean = mean.as_py() if hasattr(mean, "as_py") else mean  # An Arrow scalar.
        item = self._result_type(name, _common_type(name, x, *([] if mean is None else [mean])))
        own, real, shape = item.computed, item.computed.real, shape_of(x)
        if mean is not None:
            if np.broadcast_shapes(shape, shape_of(mean)) != shape:
                raise ValueError(f"warpfold: mean has the shape {shape_of(mean)}, which does not broadcast to {shape}")
            x = each_item(lambda a, m: _square_of_gap(a, m, own), real, x, _unlabelled(mean))
            parts = [self._over("mean", x, real, skip_nan=skip_nan)]
        else:
            inputs = [each_item(part, real, x) for part in (_real_part, _imaginary_part)] if item.kind == "c" else [x]
            parts = [self._over("var", each, real, skip_nan=skip_nan) for each in inputs]
        if (length := line_length(shape, axes_of(self.axis, len(shape)))) > 0:
            warn_of_few_items(name, length, ddof)

        def step(fields: tuple[Any, ...]) -> Any:
            count, first, *rest = fields
            total = first.astype("f8") + rest[0] if rest else first
            variance = total * (count / where(count > ddof, count - ddof, math.nan if skip_nan else 0))
            return sqrt(variance) if name == "std" else variance

        count = self._over("count", x, FLOAT64, skip_nan=skip_nan)
        return self._result(step, item.real if self.dtype is None else item, [count, *parts], self.out)

    def log_sum(self, x: Any, weights: Any, return_sign: bool) -> Any:
        """`logsumexp`, with weights, a sign, or both."""
        item = self._result_type("logsumexp", _common_type("logsumexp", x, *([] if weights is None else [weights])))
        if item.kind == "c":
            raise TypeError("warpfold: logsumexp takes real numbers, not complex ones")
        own = item.computed
        if weights is None:
            parts = [self._over("logsumexp", x, own)]
            return self._result(_itself, item, parts, self.out), self._result(_sign_of_log, item, parts, None)
        parts = self._weighted(x, weights, own)
        made = self._result(_log_size if return_sign else _log_if_positive, item, parts, self.out)
        return (made, self._result(_sign, item, parts, None)) if return_sign else made

    def _weighted(self, x: Any, weights: Any, own: Scalar) -> list[Any]:
        """The greatest item that has weight, the sum of its weights, and the others' sum on that scale."""
        can_be_null = any(sample_of(each).nullable() for each in (x, weights))
        weighed = each_item(lambda a, b: where(b == 0, -math.inf, a.astype(own)), own, x, weights)
        peak = self._over("max", weighed, own, None if can_be_null else -math.inf)

        def top(a: Any, b: Any, peak: Any) -> Any:
            return where(a.astype(own) == peak, b.astype(own), 0)

        def rest(a: Any, b: Any, peak: Any) -> Any:
            return where((a.astype(own) == peak) | (b == 0), 0, b.astype(own) * exp(a.astype(own) - peak))

        return [peak, *(self._over("sum", each_item(f, own, x, weights, _unlabelled(peak)), own) for f in (top, rest))]


def _unlabelled(kept: Any) -> Any:
    """A result that kept its axis has labels of its own, which must not be compared with the input's."""
    return kept.values if labels_of(kept) and shape_of(kept) == (1,) else kept
