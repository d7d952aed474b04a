"""The rules for sorts, in which PyTorch orders equal items by the length and the number of the lines."""

from __future__ import annotations

from torch import Tensor

from .rules import covers, require


@covers("sort", integers=True)
def _sort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> tuple[Tensor, Tensor]:
    values, indices = x.sort(stable=True, dim=dim, descending=descending)
    return values, indices


@covers("topk", integers=True)
def _topk(x: Tensor, count: int, dim: int = -1, largest: bool = True, _sorted: bool = True) -> tuple[Tensor, ...]:
    require(0 <= count <= (x.shape[dim] if x.ndim else 1))
    return tuple(each.narrow(dim, 0, count).contiguous() if x.ndim else each for each in _sort(x, dim, largest))
