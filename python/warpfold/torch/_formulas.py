"""Each reducer's result type and gradient, whether it runs over axes, segments or groups."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .._arrays.device_libraries import refuse_tangent

DIFFERENTIABLE = ("sum", "mean", "var", "amax", "amin", "logsumexp")
#: What the rest of the library calls them.
REDUCERS = {"amax": "max", "amin": "min"}


def checked(x: Tensor) -> Tensor:
    """PyTorch would hand an operator a dual tensor without its tangent, and take the result's to be zero."""
    if not torch.compiler.is_compiling():
        refuse_tangent(x)
    return x


def result_dtype(op: str, items: torch.dtype) -> torch.dtype:
    if op in ("argmax", "argmin", "count"):
        return torch.int64
    if items.is_floating_point or items.is_complex or op in REDUCERS:
        return items
    return torch.int64 if op == "sum" else torch.float64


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
    wide = torch.promote_types(grad.dtype, torch.float32)
    tolerance = 64 * torch.finfo(wide).eps  # A larger error in a rounded total or mean is made good.

    def only(keep: Tensor | None, values: Tensor) -> Tensor:
        return values if keep is None else torch.where(keep.bool(), values, 0)

    def per_item(less: int) -> Tensor:
        count = pieces.reduce(x.detach(), "count")
        return pieces.spread(grad.to(wide) / (count - less).clamp(min=1))

    def distances(centres: Tensor) -> Tensor:
        return only(pieces.present(), x.to(wide) - pieces.spread(centres.to(wide)))

    if op == "sum":
        made = pieces.spread(grad.to(x.dtype))
    elif op == "mean":
        made = per_item(0)
    elif op == "var":
        apart = distances(pieces.reduce(x.to(wide), "mean"))
        drift = pieces.reduce(apart.detach(), "mean")  # What rounding took from the mean.
        matters = drift.abs() > tolerance * pieces.reduce(apart.detach(), "var").sqrt()
        made = 2 * per_item(correction) * only(pieces.present(), apart - pieces.spread(only(matters, drift)))
    elif op == "logsumexp":
        total = result if result.dtype == wide else pieces.reduce(x.to(wide), op)
        weights = distances(torch.where(total == -torch.inf, 0, total)).exp()
        whole = pieces.reduce(weights.detach(), "sum")  # It is 1, but for the rounding of the total.
        matters = ((whole - 1).abs() > tolerance) & (whole > 0)
        made = pieces.spread(grad.to(wide) / torch.where(matters, whole, 1)) * weights
    else:
        first = pieces.reduce(x.detach(), "arg" + REDUCERS[op])
        made = only(pieces.spread(first) == pieces.indices(), pieces.spread(grad))
    return only(where, made).to(x.dtype)
