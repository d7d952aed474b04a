"""A reduction and then a pass over the same line: in general, and as softmax and the norms."""

from __future__ import annotations

import functools
from typing import Any

from .. import dask
from .._arrays.libraries import dask_array, stream_handle
from .._arrays.types import INT64, Scalar, nested
from .._core.cache import cached
from .._core.call import Algorithm, Call, LineFunctions
from .._core.request import Request, input_of
from .._core.rows import along, for_each_item, prepare_norm, prepare_softmax
from .._tracing.trace import Trace, settled
from . import gradients
from .passes import shape_of


def reduce_then_transform(
    x: Any,
    op: Any,
    function: Any,
    init: Any = None,
    *,
    axis: int | None = -1,
    offsets: Any = None,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    out: Any = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """`function(item, total)` of each item, where `total` is what `reduce` gives for the item's line.

        >>> reduce_then_transform([[1.0, 3.0], [2.0, 2.0]], "sum", lambda item, total: item / total).tolist()
        [[0.25, 0.75], [0.5, 0.5]]

    Lines run along `axis`, or are the segments of the first axis that `offsets` mark. An absent item gives zero, and so
    does a place in no segment. Halves compute in float32 and come back as halves. `out` may be `x` itself. The rest
    is as for `reduce`.
    """
    return _reduce_then_transform(x, op, function, init, axis, offsets, dtype, where, empty, out, stream, check)


@cached(arrays="x offsets where")
def _reduce_then_transform(
    x: Any,
    op: Any,
    function: Any,
    init: Any,
    axis: int | None,
    offsets: Any,
    dtype: Any,
    where: Any,
    empty: Any,
    out: Any,
    stream: Any,
    check: bool,
) -> Any:
    if not callable(function):
        raise TypeError(f"warpfold: function is {function!r}; pass a function of an item and its line's total")
    handle = stream_handle(stream)
    node = input_of(x, where, handle)
    request = Request(Algorithm.REDUCE, [node], op, init, dtype, empty, handle)
    for fold in request.folds:  # The function gets what the C library computes, which is never a half.
        fold.result = nested(fold.result, lambda each: each.computed if isinstance(each, Scalar) else each)

    def given(item: Any, _length: Any, totals: tuple[Any, ...]) -> tuple[Any, Any]:
        return item, request.named(totals)

    trace = Trace(function, [node.item, INT64, tuple(fold.result for fold in request.folds)], given=given)
    computed = settled(trace.type)
    result = node.item if isinstance(node.item, Scalar) and computed is node.item.computed else computed
    views, axes = along(node, axis, offsets, handle)
    functions = LineFunctions(trace.program(computed))
    call = Call(
        Algorithm.REDUCE_THEN_TRANSFORM,
        views,
        request.folds,
        handle,
        axes,
        check=check,
        functions=functions,
        nullable=node.nullable(),
    )
    is_tuple = isinstance(result, tuple) and out is None
    return for_each_item(call, result, out, functools.partial(_in_tuples, result) if is_tuple else None)


def _in_tuples(result: Any, arrays: list[Any]) -> Any:
    given = iter(arrays)
    return nested(result, lambda _: next(given))


def softmax(
    x: Any,
    axis: int | None = -1,
    *,
    where: Any = None,
    dtype: Any = None,
    offsets: Any = None,
    out: Any = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """`exp(x - max)` over the sum of those, along `axis`, or within the segments of the first axis that `offsets` mark.

    Items give 0 unless `where` is true. Neither they nor -inf at the end of a line change any other result. The items
    are first converted to `dtype`. Halves compute in float32 and round once, and integers become float64.
    """
    return _softmax("softmax", x, axis, where, dtype, offsets, out, stream, check)


def log_softmax(
    x: Any,
    axis: int | None = -1,
    *,
    where: Any = None,
    dtype: Any = None,
    offsets: Any = None,
    out: Any = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """`(x - max) - log(sum)`, with the sum of `softmax`. Items give -inf unless `where` is true."""
    return _softmax("log_softmax", x, axis, where, dtype, offsets, out, stream, check)


def _softmax_block(block: Any, where: Any = None, *, axis: int, name: str, dtype: Any) -> Any:
    return _softmax(name, block, axis, where, dtype, None, None, None, True)


@cached(arrays="x where offsets")
def _softmax(
    name: str, x: Any, axis: int | None, where: Any, dtype: Any, offsets: Any, out: Any, stream: Any, check: bool
) -> Any:
    if dask_array(x) is not None and offsets is None:
        dask.refuse_options(out, stream)
        of_block = functools.partial(_softmax_block, name=name, dtype=dtype)
        return dask.scan_lines(dask.as_arrays([x], where)[0], where, axis, of_block).reshape(x.shape)
    if gradients.are_wanted(x) and all(each is None for each in (offsets, out, stream)):
        operator, keep = getattr(gradients.operators(), name), gradients.beside(x, where, 0)
        if axis is not None:
            return operator(x, axis, dtype=gradients.torch_dtype(dtype), where=keep)
        keep = None if keep is None else keep.expand(x.shape).reshape(-1)
        return operator(x.reshape(-1), 0, dtype=gradients.torch_dtype(dtype), where=keep).reshape(x.shape)
    return prepare_softmax(name, x, axis, where, dtype, offsets, out, stream, check)


def rms_norm(x: Any, *, weight: Any = None, eps: float = 1e-6, out: Any = None, stream: Any = None) -> Any:
    """`x / sqrt(mean(x * x) + eps) * weight`, over the last axis. The result has the type of `x`, or float64."""
    return _norm("rms_norm", x, weight, None, eps, out, stream)


def layer_norm(
    x: Any, *, weight: Any = None, bias: Any = None, eps: float = 1e-5, out: Any = None, stream: Any = None
) -> Any:
    """`(x - mean) / sqrt(var + eps) * weight + bias`, over the last axis. Types are as for `rms_norm`."""
    return _norm("layer_norm", x, weight, bias, eps, out, stream)


def _norm_block(block: Any, *, axis: int, name: str, weight: Any, bias: Any, eps: float) -> Any:
    """Dask learns the type from a block with no items."""
    return _norm(name, block, *((weight, bias) if block.size else (None, None)), eps, None, None)


@cached(arrays="x weight bias")
def _norm(name: str, x: Any, weight: Any, bias: Any, eps: float, out: Any, stream: Any) -> Any:
    if eps is None:
        raise TypeError(f"warpfold: {name}'s eps is None, but must be a number")
    last = shape_of(x)[-1:]
    for role, given in (("weight", weight), ("bias", bias)):
        if given is not None and shape_of(given) != last:
            raise ValueError(
                f"warpfold: {name}'s {role} has the shape {shape_of(given)}, but must have {last}, the last axis"
            )
    if dask_array(x) is not None:
        dask.refuse_options(out, stream)
        of_block = functools.partial(_norm_block, name=name, weight=weight, bias=bias, eps=eps)
        return dask.scan_lines(dask_array(x), None, -1, of_block)
    if any(map(gradients.are_wanted, (x, weight, bias))) and out is None and stream is None:
        return gradients.operators().over_last_axis(name, x, weight, bias, eps, None)
    return prepare_norm(name, x, weight, bias, eps, None, out, stream)
