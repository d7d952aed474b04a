"""The rules for embeddings and their bags, which are scatters of rows."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor

from .rules import NotCovered, covers, reduced, widened
from .scatters import checked_index, into_rows, scatter_add

aten = torch.ops.aten


@covers("embedding_dense_backward")
def _embedding_backward(grad: Tensor, index: Tensor, count: int, padding: int, by_frequency: bool) -> Tensor:
    index = index.reshape(-1)
    base, rows = grad.new_zeros((count, grad.shape[-1])), grad.reshape(len(index), grad.shape[-1])
    made = into_rows(base, checked_index(index, count), rows, *(("mean", False) if by_frequency else ()))
    if 0 <= padding < count:
        made[padding].zero_()
    return made


@covers("embedding_renorm", composed=True)
def _embedding_renorm(weight: Tensor, index: Tensor, most: float, order: float) -> Tensor:
    rows = weight[index := index.reshape(-1)]
    norms = torch.linalg.vector_norm(widened(rows), order, dim=1, keepdim=True)
    return weight.index_put((index,), torch.where(norms > most, (rows * (most / (norms + 1e-7))).to(rows.dtype), rows))


_BAG_MEAN, _BAG_MAX = 1, 2


def _bags(index: Tensor, offsets: Tensor, count: int, padding: int) -> tuple[Tensor, Tensor]:
    """Each index's bag, where `count` stands for none; and each bag's size, but at least 1."""
    places = torch.arange(len(index), device=index.device)
    bags = (torch.searchsorted(offsets.contiguous(), places, right=True) - 1).masked_fill_(index == padding, count)
    return bags, bags.new_zeros(count + 1).index_add_(0, bags, torch.ones_like(bags)).clamp_(min=1).unsqueeze(1)


def _embedding_bag(
    op: Any,
    weight: Tensor,
    index: Tensor,
    offsets: Tensor,
    by_frequency: bool = False,
    mode: int = 0,
    is_sparse: bool = False,
    factors: Tensor | None = None,
    has_end: bool = False,
    padding: int = -1,
) -> tuple[Tensor, ...]:
    made, *of_backward = op(weight, index, offsets, by_frequency, mode, is_sparse, factors, has_end, padding)
    if mode != _BAG_MAX:
        bags, sizes = _bags(index, offsets, len(made), padding)
        rows = widened(weight[index])
        rows = rows if factors is None else rows * factors.unsqueeze(1)
        totals = into_rows(rows.new_zeros((len(sizes), weight.shape[1])), bags, rows)
        made = (totals / sizes if mode == _BAG_MEAN else totals)[:-1].to(weight.dtype)
    return made, *of_backward


for _op in ("_embedding_bag", "_embedding_bag_forward_only"):
    covers(_op)(functools.partial(_embedding_bag, getattr(aten, _op).default))


@covers("_embedding_bag_backward")
def _embedding_bag_backward(
    grad: Tensor,
    index: Tensor,
    offsets: Tensor,
    _bags_of: Tensor,
    sizes: Tensor,
    chosen: Tensor,
    count: int,
    by_frequency: bool,
    mode: int,
    is_sparse: bool,
    factors: Tensor | None,
    padding: int = -1,
) -> Tensor:
    if is_sparse:
        raise NotCovered
    if mode == _BAG_MAX:
        chosen = chosen[: len(grad)].masked_fill(sizes[: len(grad), None] == 0, -1).long() % (count + 1)
        return scatter_add(grad.new_zeros((count + 1, grad.shape[1])), 0, chosen, grad)[:-1]
    bags, sizes = _bags(index, offsets, len(grad), padding)
    of_bags = torch.nn.functional.pad(widened(grad), (0, 0, 0, 1))
    rows = (of_bags / sizes if mode == _BAG_MEAN else of_bags)[bags]
    rows = rows if factors is None else rows * factors.unsqueeze(1)
    return _embedding_backward(rows, index, count, padding, by_frequency).to(grad.dtype)


@covers("_embedding_bag_per_sample_weights_backward")
def _bag_factors_backward(
    grad: Tensor, weight: Tensor, index: Tensor, offsets: Tensor, _bags_of: Tensor, _mode: int, padding: int = -1
) -> Tensor:
    bags, _ = _bags(index, offsets, len(grad), padding)
    of_bags = torch.nn.functional.pad(widened(grad), (0, 0, 0, 1))
    return reduced("sum", of_bags[bags] * weight[index], 1).to(grad.dtype)
