"""The rules for scatters, and so for the gradients of indexing.

The items that go to one place are joined by the tree, in the order in which they lie in the source. What the place
held is joined on their left.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._axes import dims_of
from .._pieces import reduce_by_index
from .rules import covers, require, widened

aten = torch.ops.aten
_OPERATORS = {"add": "sum", "sum": "sum", "mean": "sum", "multiply": "prod", "prod": "prod"}
_INDEX_TYPES = (torch.int64, torch.int32)


def checked_index(index: Tensor, extent: int, *, wraps: bool = False) -> Tensor:
    """As in PyTorch, a GPU does not wait for the answer, and fails later."""
    require(index.dtype in _INDEX_TYPES)
    if index.numel():
        least, greatest = index.aminmax()
        torch._assert_async((least >= -extent * wraps) & (greatest < extent), "warpfold: an index is out of range")
    return index.long() % max(extent, 1) if wraps else index


def _joined(base: Tensor, index: Tensor, rows: Tensor, reduce: str, include_self: bool) -> Tensor:
    op, count = _OPERATORS[reduce], len(base)
    totals: Tensor = reduce_by_index(
        widened(rows),
        index,
        count,
        None,
        None,
        op,
        None,
        -0.0 if op == "sum" and not rows.is_complex() else None,
        0,
        False,
    )
    if include_self:
        totals = totals.add_(base) if op == "sum" else totals.mul_(base)
    if reduce == "mean" or not include_self:
        items = index.new_zeros(count).index_add_(0, index, torch.ones_like(index)).view(-1, *[1] * (base.ndim - 1))
        totals = totals / (items + include_self) if reduce == "mean" else totals
        totals = torch.where(items > 0, totals, base)
    return totals.to(base.dtype)


def into_rows(base: Tensor, index: Tensor, rows: Tensor, reduce: str = "sum", include_self: bool = True) -> Tensor:
    """`base`, with row k of `rows` joined to its row `index[k]`. The index is in range."""
    require(rows.dtype == base.dtype and rows.shape == (len(index), *base.shape[1:]))
    if rows.numel() == 0 or len(base) == 0:
        return base.clone()
    if len(base) <= 4 * len(index):
        return _joined(base, index, rows, reduce, include_self)
    # Few rows are reached. Each is numbered by where it first comes in the sorted index, which takes no wait.
    reached = index.sort().values
    groups = torch.searchsorted(reached, index.contiguous())
    totals = _joined(base[reached], groups, rows, reduce, include_self)
    return base.index_put((index,), totals[groups])


def _like(base: Tensor, made: Tensor) -> Tensor:
    """PyTorch's `put` and `index_put` keep the strides of their base."""
    return made if made.stride() == base.stride() else torch.empty_like(base).copy_(made)


def _along(x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool) -> Tensor:
    base, rows = (torch.atleast_1d(each).movedim(dim, 0) for each in (x, source))
    made = into_rows(base, checked_index(index, len(base)), rows, reduce, include_self)
    return made.movedim(0, dim).reshape(x.shape).contiguous()


@covers("index_reduce")
def _index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    if reduce not in ("prod", "mean"):
        return x.index_reduce(dim, index, source, reduce, include_self=include_self)
    require(index.ndim <= 1)
    return _along(x, dim, index.reshape(-1), source, reduce, include_self)


@covers("index_add")
def _index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    require(index.ndim <= 1 and source.ndim == x.ndim)
    return _along(x, dim, index.reshape(-1), source if alpha == 1 else source * alpha, "sum", True)


def _scatter(x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool) -> Tensor:
    require(source.dtype == x.dtype)
    base, index, source = torch.atleast_1d(x, index, source)
    (dim,) = dims_of(base, dim)
    if index.numel() == 0:
        return x.clone(memory_format=torch.contiguous_format)
    others = [axis for axis in range(base.ndim) if axis != dim]
    require(index.ndim == base.ndim == source.ndim and all(index.shape[axis] <= base.shape[axis] for axis in others))
    for axis, extent in enumerate(index.shape):
        source = source.narrow(axis, 0, extent)
    # Graph networks expand one index over all features, and then whole rows go together.
    if all(
        index.shape[axis] == base.shape[axis] and (index.stride(axis) == 0 or base.shape[axis] == 1) for axis in others
    ):
        line = index.as_strided((index.shape[dim],), (index.stride(dim),))
        return _along(x, dim, line, source, reduce, include_self)
    if index.shape[dim] == 1 and reduce == "sum" and include_self:  # No two items meet.
        return base.scatter_add(dim, index, source)
    places = checked_index(index, base.shape[dim]).long() * math.prod(base.shape[dim + 1 :])
    for axis in others:
        steps = torch.arange(index.shape[axis], device=index.device) * math.prod(base.shape[axis + 1 :])
        places += steps.view(-1, *[1] * (base.ndim - 1 - axis))
    return into_rows(x.reshape(-1), places.reshape(-1), source.reshape(-1), reduce, include_self).view(x.shape)


@covers("scatter_add")
def scatter_add(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _scatter(x, dim, index, source, "sum", True)


@covers("scatter_reduce")
def _scatter_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    if reduce not in ("sum", "prod", "mean"):
        return x.scatter_reduce(dim, index, source, reduce, include_self=include_self)
    return _scatter(x, dim, index, source, reduce, include_self)


@covers("scatter")
def _scatter_with(x: Tensor, dim: int, index: Tensor, source: Any, *, reduce: str) -> Tensor:
    require(reduce in ("add", "multiply"))
    items = source if isinstance(source, Tensor) else x.new_full((), source).expand(index.shape)
    return _scatter(x, dim, index, items, reduce, True)


@covers("index_put", "_index_put_impl", "_unsafe_index_put")
def _index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, *_flags: bool) -> Tensor:
    """With `accumulate`."""
    listed: list[Tensor | None] = []
    for each in indices:
        if each is None or each.dtype in _INDEX_TYPES:
            listed.append(each)
        else:
            require(each.dtype in (torch.bool, torch.uint8) and each.shape == x.shape[len(listed) :][: each.ndim])
            listed += each.nonzero().unbind(1)
    given = {axis: each.to(x.device) for axis, each in enumerate(listed) if each is not None}
    require(given and len(listed) <= x.ndim)
    axes = list(given)
    places = functools.reduce(
        lambda outer, axis: outer * x.shape[axis] + checked_index(given[axis], x.shape[axis], wraps=True),
        axes,
        x.new_zeros((), dtype=torch.int64),
    )
    base = x.movedim(axes, list(range(len(axes))))
    row = base.shape[len(axes) :]
    # The indices' own axes stand where the indexed ones did, if those are neighbours, and else in front.
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    shape = (*row[:first], *places.shape, *row[first:])
    rows = values.to(x.device).reshape(values.shape[-len(shape) :] if shape else ()).expand(shape)
    rows = rows.movedim(list(range(first, first + places.ndim)), list(range(places.ndim)))
    made = into_rows(base.flatten(0, len(axes) - 1), places.reshape(-1), rows.reshape(places.numel(), *row))
    return _like(x, made.reshape(base.shape).movedim(list(range(len(axes))), axes))


@covers("put")
def _put(x: Tensor, index: Tensor, source: Tensor, _accumulate: bool) -> Tensor:
    places = checked_index(index, x.numel(), wraps=True).reshape(-1)
    return _like(x, into_rows(x.reshape(-1), places, source.reshape(-1)).view(x.shape))


@covers("bincount")
def _bincount(index: Tensor, weights: Tensor, least: int = 0) -> Tensor:
    weights = weights if weights.dtype == torch.float32 else weights.double()
    return into_rows(torch.zeros_like(index.bincount(minlength=least), dtype=weights.dtype), index.long(), weights)


@covers("segment_reduce")
def _segment_reduce(x: Tensor, reduce: str, *, axis: int = 0, initial: float | None = None, **given: Any) -> Tensor:
    made: Tensor = aten.segment_reduce(
        x, reduce, axis=axis, initial=initial, **given
    )  # It checks, and gives the shape.
    if reduce not in _OPERATORS:
        return made
    (axis,), offsets = dims_of(x, axis), given.get("offsets")
    if offsets is None:
        offsets = torch.nn.functional.pad(given["lengths"].cumsum(-1), (1, 0))
    count, places = made.shape[axis], torch.arange(x.shape[axis], device=x.device).expand(x.shape[: axis + 1])
    # Items in no segment go to one more.
    index = (torch.searchsorted(offsets.contiguous(), places.contiguous(), right=True) - 1) % (count + 1)
    trailing = (..., *[None] * (x.ndim - 1 - axis))
    start = float(reduce == "prod") if initial is None else initial
    base = widened(x.new_full((*x.shape[:axis], count + 1, *x.shape[axis + 1 :]), start))
    totals = _scatter(base, axis, index[trailing].expand(x.shape), widened(x), _OPERATORS[reduce], True)
    totals, lengths = totals.narrow(axis, 0, count), offsets.diff()[trailing]
    return torch.where(lengths > 0, (totals / lengths if reduce == "mean" else totals).to(x.dtype), made)
