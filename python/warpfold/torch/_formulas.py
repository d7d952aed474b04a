"""Each reducer's result type and gradient, whether it runs over axes, segments or groups."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from . import _derivatives as formulas

DIFFERENTIABLE = ("sum", "mean", "var", "std", "norm", "amax", "amin", "logsumexp")
#: What the rest of the library calls them.
REDUCERS = {"amax": "max", "amin": "min"}


def result_dtype(op: str, items: torch.dtype) -> torch.dtype:
    if op in ("argmax", "argmin", "count"):
        return torch.int64
    if items.is_floating_point or items.is_complex or op in REDUCERS:
        return items.to_real() if op == "norm" else items
    return torch.int64 if op in ("sum", "prod") else torch.float64


@dataclass
class Pieces:
    """How an input is cut into the pieces that each give a result. All that these call is in the fixed order."""

    reduce: Callable[[Tensor, str], Tensor]
    spread: Callable[[Tensor], Tensor]  # Gives each item its piece's result, or zero.
    indices: Callable[[], Tensor]  # Each item's own, as arg-reducers count them.
    present: Callable[[], Tensor | None]  # False for the items that play no part; or None.


def gradient(
    op: str, pieces: Pieces, x: Tensor, result: Tensor, grad: Tensor, correction: int, where: Tensor | None
) -> Tensor:
    """Halves compute in float32. It is differentiable, and finite for a piece with too few items for a result."""
    wide = torch.promote_types(torch.promote_types(grad.dtype, x.dtype), torch.float32)
    made: Tensor
    if op in ("sum", "mean", "amax", "amin"):
        if op == "mean":
            grad = formulas.share(grad, pieces.reduce(x.detach(), "count"), less=0)
        made = pieces.spread(grad.to(x.dtype))
        if op in REDUCERS:
            first = pieces.reduce(x.detach(), "arg" + REDUCERS[op])
            made = torch.where(pieces.spread(first) == pieces.indices(), made, 0)
        return made if where is None else torch.where(where.bool(), made, 0)

    keep = pieces.present()
    keep = None if keep is None else keep.bool()
    if op in ("var", "std"):
        count = pieces.reduce(x.detach(), "count")
        apart = formulas.distance(x, pieces.spread(pieces.reduce(x.to(wide), "mean")), keep)
        drift = pieces.spread(pieces.reduce(apart.detach(), "mean"))  # What rounding took from the mean.
        each = formulas.share(grad.to(wide), count, less=correction)
        if op == "std":
            each = formulas.over_deviation(each, pieces.reduce(apart, "var"), count, less=correction)
        made = formulas.scaled_distance(
            apart, drift, pieces.spread(each), keep, times=2 if op == "var" else 1, dtype=x.dtype
        )
        return made

    total = pieces.spread(result if result.dtype == wide.to_real() else pieces.reduce(x.to(wide), op))
    if op == "norm":
        made = formulas.direction(x, total, pieces.spread(grad), keep, dtype=x.dtype)
        return made
    weights = formulas.relative_weight(x, total, keep)
    whole = pieces.reduce(weights.detach(), "sum")  # It is 1, but for the rounding of the total.
    made = formulas.product(pieces.spread(formulas.over_whole(grad, whole)), weights, dtype=x.dtype)
    return made if keep is None else torch.where(keep, made, 0)
