"""PyTorch operators whose forward and backward passes follow the fixed order. docs/torch.md is the manual.

They work under `torch.compile(fullgraph=True)` and in CUDA graphs, and take large scratch from PyTorch's allocator.
`where` is a mask that broadcasts to the input: items are absent where it is false, and get no gradient.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from .._arrays.recording import is_recorded
from .._core.grouping import Grouping
from . import _pieces, _scans
from ._axes import Dim, along_axes, dims_of
from ._functional import autocast_dtype, cross_entropy, layer_norm, log_softmax, over_last_axis, rms_norm, softmax  # noqa: F401
from ._matmul import matmul, product_of  # noqa: F401
from ._model import UncoveredError, fixed_order
from ._operator import broadcast, checked

__all__ = [
    "UncoveredError",
    "amax",
    "amin",
    "argmax",
    "argmin",
    "broadcast_to",
    "cross_entropy",
    "cumprod",
    "cumsum",
    "dot",
    "fixed_order",
    "gather",
    "groups",
    "layer_norm",
    "linear_recurrence",
    "log_softmax",
    "logcumsumexp",
    "logsumexp",
    "matmul",
    "mean",
    "norm",
    "prod",
    "reduce_by_index",
    "rms_norm",
    "segmented_reduce",
    "softmax",
    "std",
    "sum",
    "var",
]


def sum(
    x: Tensor,
    dim: Dim = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    where: Tensor | None = None,
    exact: bool = False,
) -> Tensor:
    """With `exact`, the true sum, rounded once."""
    return along_axes("sum", x, dim, keepdim, dtype or autocast_dtype(x), where, exact)


def mean(
    x: Tensor, dim: Dim = None, keepdim: bool = False, *, dtype: torch.dtype | None = None, where: Tensor | None = None
) -> Tensor:
    return along_axes("mean", x, dim, keepdim, dtype, where)


def var(
    x: Tensor,
    dim: Dim = None,
    *flags: bool,
    unbiased: bool | None = None,
    keepdim: bool = False,
    correction: int | None = None,
    where: Tensor | None = None,
) -> Tensor:
    """It divides by the count less `correction`, whose default is PyTorch's 1. `unbiased=False` means 0.

    As in PyTorch, `var(x, unbiased)` and `var(x, dim, unbiased, keepdim)` work too.
    """
    return _spread("var", x, dim, flags, unbiased, keepdim, correction, where)


def std(
    x: Tensor,
    dim: Dim = None,
    *flags: bool,
    unbiased: bool | None = None,
    keepdim: bool = False,
    correction: int | None = None,
    where: Tensor | None = None,
) -> Tensor:
    """The square root of `var`. Where that is 0, so is the gradient."""
    return _spread("std", x, dim, flags, unbiased, keepdim, correction, where)


def _spread(
    op: str,
    x: Tensor,
    dim: Dim,
    flags: tuple[bool, ...],
    unbiased: bool | None,
    keepdim: bool,
    correction: int | None,
    where: Tensor | None,
) -> Tensor:
    if isinstance(dim, bool) and unbiased is None and not flags:
        dim, unbiased = None, dim
    if len(flags) == 2 and unbiased is None:
        unbiased, keepdim = flags
    elif flags:
        raise TypeError(f"warpfold: {op}'s third argument could mean unbiased or keepdim; pass it by keyword")
    if unbiased is not None and correction is not None:
        raise TypeError(f"warpfold: {op} takes unbiased or correction, not both")
    if correction is None:
        correction = 1 if unbiased is None or unbiased else 0
    if correction != int(correction):
        raise ValueError(f"warpfold: {op}'s correction is {correction}, but must be a whole number")
    return along_axes(op, x, dim, keepdim, None, where, False, int(correction))


def norm(
    x: Tensor,
    p: float | str | None = "fro",
    dim: Dim = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """The Euclidean norm, which overflows only if the result does. Where it is 0, so is the gradient."""
    if p not in ("fro", 2, None):
        raise ValueError(f"warpfold: norm takes p=2 or 'fro', not {p!r}; its dimension goes by keyword, as in PyTorch")
    return along_axes("norm", x, dim, keepdim, dtype or autocast_dtype(x))


def _one_dim(x: Tensor, dim: int) -> int:
    if dim is None or isinstance(dim, Sequence):
        raise TypeError(f"warpfold: dim is {dim}, but must be one integer")
    return (dims_of(x, dim) or [0])[0]


def prod(x: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: torch.dtype | None = None) -> Tensor:
    """It overflows or underflows only if the result does."""
    along = 0 if dim is None else _one_dim(x, dim)
    is_whole = dim is None or x.ndim == 0
    made: Tensor = _scans.prod(
        x.reshape(-1) if is_whole else x, along, keepdim, dtype or autocast_dtype(x, on_cpu_too=True)
    )
    return made.reshape([1] * x.ndim * keepdim) if is_whole else made


def dot(x: Tensor, y: Tensor) -> Tensor:
    """The `sum` of the rounded products of two vectors."""
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(
            f"warpfold: dot takes two vectors of one length, not the shapes {tuple(x.shape)} and {tuple(y.shape)}"
        )
    if x.dtype != y.dtype:
        if not (autocast_dtype(x) or autocast_dtype(y)) or torch.promote_types(x.dtype, y.dtype) != torch.float32:
            raise TypeError(f"warpfold: dot takes two vectors of one type, not {x.dtype} and {y.dtype}")
        x, y = x.float(), y.float()
    made: Tensor = _scans.dot(x, y)
    return made


def argmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The first of tied maxima, or the first NaN."""
    return along_axes("argmax", x.detach(), None if dim is None else _one_dim(x, dim), keepdim)


def argmin(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return along_axes("argmin", x.detach(), None if dim is None else _one_dim(x, dim), keepdim)


def amax(x: Tensor, dim: Dim = None, keepdim: bool = False) -> Tensor:
    """The gradient goes to the first of tied maxima."""
    return along_axes("amax", x, dim, keepdim)


def amin(x: Tensor, dim: Dim = None, keepdim: bool = False) -> Tensor:
    """The gradient goes to the first of tied minima."""
    return along_axes("amin", x, dim, keepdim)


def logsumexp(x: Tensor, dim: Dim = None, keepdim: bool = False, *, where: Tensor | None = None) -> Tensor:
    return along_axes("logsumexp", x, dim, keepdim, autocast_dtype(x), where)


def _scan(op: str, x: Tensor, dim: int, dtype: torch.dtype | None, exact: bool, reverse: bool) -> Tensor:
    if x.ndim == 0:
        return _scan(op, checked(x).reshape(1), dim, dtype, exact, reverse).reshape(())
    return _scans.along_axis(op, x, dims_of(x, dim)[0], dtype, exact, reverse)


def cumsum(
    x: Tensor, dim: int, *, dtype: torch.dtype | None = None, exact: bool = False, reverse: bool = False
) -> Tensor:
    """Each result has the bits of `sum` of the items up to it. With `reverse`, the earlier items are absent."""
    return _scan("cumsum", x, dim, dtype or autocast_dtype(x), exact, reverse)


def cumprod(x: Tensor, dim: int, *, dtype: torch.dtype | None = None, reverse: bool = False) -> Tensor:
    return _scan("cumprod", x, dim, dtype or autocast_dtype(x), False, reverse)


def logcumsumexp(x: Tensor, dim: int, *, reverse: bool = False) -> Tensor:
    return _scan("logcumsumexp", x, dim, None, False, reverse)


def linear_recurrence(
    a: Tensor | float, b: Tensor | float, dim: int, init: Tensor | float | None = None, reverse: bool = False
) -> Tensor:
    """As `wf.linear_recurrence`, with gradients for `a`, `b` and `init`."""
    tensors = [each for each in (a, b) if isinstance(each, Tensor)]
    if not tensors or not all(each.is_floating_point() for each in tensors):
        raise TypeError("warpfold: linear_recurrence takes tensors of real floats, of which one may be a number")
    dtype = torch.promote_types(tensors[0].dtype, tensors[-1].dtype)

    def as_tensor(given: Tensor | float) -> Tensor:
        wide = torch.promote_types(dtype, torch.float32)
        return given if isinstance(given, Tensor) else tensors[0].new_full((), given, dtype=wide)

    a, b = as_tensor(a), as_tensor(b)
    steps = torch.broadcast_tensors(a, b)[0]
    along = _one_dim(steps, dim)
    if init is not None:
        state, lines = as_tensor(init), tuple(steps.shape[:along] + steps.shape[along + 1 :])
        extents = zip(state.shape[::-1], lines[::-1], strict=False)
        if state.ndim > len(lines) or any(own not in (1, wanted) for own, wanted in extents):
            raise ValueError(f"warpfold: the init's shape is {tuple(state.shape)}, which does not broadcast to {lines}")
        init = state[(None,) * (len(lines) - state.ndim)].unsqueeze(along)
    made: Tensor = _scans.recurrence(a, b, init, along, bool(reverse), dtype)
    return made


def broadcast_to(x: Tensor, shape: Sequence[int]) -> Tensor:
    """As PyTorch's, but its gradient is summed in the fixed order. Use it wherever a result would be broadcast."""
    return broadcast(x, shape)


def _number(empty: float | None) -> float | None:
    if isinstance(empty, Tensor | complex):
        raise TypeError("warpfold: empty must be a real number, and has no gradient; to learn one, use torch.where")
    return empty


def segmented_reduce(
    values: Tensor,
    offsets: Tensor,
    op: str = "sum",
    *,
    where: Tensor | None = None,
    empty: float | None = None,
    correction: int = 1,
    check: bool = True,
) -> Tensor:
    """`op` of each segment of the first axis that n + 1 `offsets` mark.

    `op` is "sum", "mean", "var", "std", "norm", "amax", "amin" or "logsumexp". `empty` replaces the result of a
    segment with no item. On a GPU, `check=False` skips the wait that finds bad offsets.
    """
    made: Tensor = _pieces.segmented_reduce(
        checked(values), offsets, _pieces.known(op), where, _number(empty), correction, check
    )
    return made


def groups(index: Tensor, count: int, *, check: bool = True) -> Grouping:
    """As `wf.groups`."""
    order, offsets = _pieces.grouping(index, count, check)
    return Grouping.public(order, offsets, index.clone())


def _plan(index: Tensor | None, plan: Grouping | None) -> tuple[Tensor, Tensor | None, Tensor | None]:
    if plan is None:
        if index is None:
            raise TypeError("warpfold: the index may be None only beside a plan")
        return index, None, None
    if not isinstance(plan.index, Tensor):
        raise TypeError("warpfold: the plan is not of a tensor; make one from the index as a tensor")
    if index is None:
        return plan.index, plan.order, plan.offsets
    if index.shape != plan.index.shape:
        raise ValueError(
            f"warpfold: the plan is for {len(plan.index)} items, but the index has the shape {tuple(index.shape)}"
        )
    index = _pieces.planned_index(index, plan.index)
    # A graph may be replayed on another index, with no chance to compare the two.
    is_replayed = torch.compiler.is_compiling() or is_recorded() or not _pieces.can_wait(index)
    return (index, None, None) if is_replayed else (index, plan.order, plan.offsets)


def reduce_by_index(
    values: Tensor,
    index: Tensor | None,
    groups: int | Grouping,
    op: str = "sum",
    *,
    where: Tensor | None = None,
    empty: float | None = None,
    correction: int = 1,
    check: bool = True,
) -> Tensor:
    """For each g below `groups`, `op` of the rows whose `index` is g. Negative ones are in no group.

    `groups` may be a plan, and then `index` should be None: one that is given is compared with the plan's, which
    takes a wait. The rest is as for `segmented_reduce`.
    """
    index, order, offsets = _plan(index, groups if isinstance(groups, Grouping) else None)
    count = groups.count if isinstance(groups, Grouping) else groups
    made: Tensor = _pieces.reduce_by_index(
        checked(values), index, count, order, offsets, _pieces.known(op), where, _number(empty), correction, check
    )
    return made


def gather(values: Tensor, index: Tensor | Grouping, *, check: bool = True) -> Tensor:
    """`values[index]`, whose gradient is `reduce_by_index`. As there, a negative index means no row: it gives zeros.

    A plan in place of the index spares the backward pass its sort.
    """
    if isinstance(index, Grouping) and index.count != values.shape[0]:
        raise ValueError(f"warpfold: the plan is for {index.count} groups, but the values hold {values.shape[0]} rows")
    rows, order, offsets = _plan(None, index) if isinstance(index, Grouping) else _plan(index, None)
    made: Tensor = _pieces.gather(checked(values), rows.reshape(-1), order, offsets, check and order is None)
    return made.reshape((*rows.shape, *values.shape[1:]))
