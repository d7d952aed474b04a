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
from . import _axes, _pieces
from ._axes import Dim, along_axes, dims_of
from ._formulas import checked

__all__ = [
    "amax",
    "amin",
    "broadcast_to",
    "cumsum",
    "gather",
    "groups",
    "logsumexp",
    "mean",
    "reduce_by_index",
    "segmented_reduce",
    "sum",
    "var",
]


_HALVES = (torch.float16, torch.bfloat16)


def _autocast_dtype(x: Tensor) -> torch.dtype | None:
    """For the operators whose twins in PyTorch give float32 under autocast. That is only on a GPU."""
    return torch.float32 if x.dtype in _HALVES and x.is_cuda and torch.is_autocast_enabled("cuda") else None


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
    return along_axes("sum", x, dim, keepdim, dtype or _autocast_dtype(x), where, exact)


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
    if isinstance(dim, bool) and unbiased is None and not flags:
        dim, unbiased = None, dim
    if len(flags) == 2 and unbiased is None:
        unbiased, keepdim = flags
    elif flags:
        raise TypeError("warpfold: var's third argument could mean unbiased or keepdim; pass it by keyword")
    if unbiased is not None and correction is not None:
        raise TypeError("warpfold: var takes unbiased or correction, not both")
    if correction is None:
        correction = 1 if unbiased is None or unbiased else 0
    return along_axes("var", x, dim, keepdim, None, where, False, correction)


def amax(x: Tensor, dim: Dim = None, keepdim: bool = False) -> Tensor:
    """The gradient goes to the first of tied maxima."""
    return along_axes("amax", x, dim, keepdim)


def amin(x: Tensor, dim: Dim = None, keepdim: bool = False) -> Tensor:
    """The gradient goes to the first of tied minima."""
    return along_axes("amin", x, dim, keepdim)


def logsumexp(x: Tensor, dim: Dim = None, keepdim: bool = False, *, where: Tensor | None = None) -> Tensor:
    return along_axes("logsumexp", x, dim, keepdim, _autocast_dtype(x), where)


def cumsum(x: Tensor, dim: int, *, dtype: torch.dtype | None = None, exact: bool = False) -> Tensor:
    """Each result has the bits of `sum` of the items up to it."""
    if x.ndim == 0:
        return cumsum(checked(x).reshape(1), 0, dtype=dtype, exact=exact).reshape(())
    return _axes.along_axis(x, dims_of(x, dim)[0], dtype or _autocast_dtype(x), exact)


def broadcast_to(x: Tensor, shape: Sequence[int]) -> Tensor:
    """As PyTorch's, but its gradient is summed in the fixed order. Use it wherever a result would be broadcast."""
    return _axes.broadcast(x, shape)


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

    `op` is "sum", "mean", "var", "amax", "amin" or "logsumexp". `empty` replaces the result of a segment with no item.
    On a GPU, `check=False` skips the wait that finds bad offsets.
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
