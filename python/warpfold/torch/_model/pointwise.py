"""Makes PyTorch's element-wise operators give each item the same bits wherever it lies.

On the CPU they take most items in vectors and the last few of each thread one by one, and the two ways round
differently. Items that are not neighbours in memory all go one by one, so this copies the operands to such places.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor

from .rules import is_inexact


def _apart(x: Tensor, dtype: torch.dtype) -> Tensor:
    strides = [2 * each for each in torch.empty_like(x, device="meta").stride()]
    return x.new_empty_strided(x.shape, strides, dtype=dtype).copy_(x)


def one_by_one(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    tensors = [each for each in args if isinstance(each, Tensor) and each.ndim]
    if not tensors or not all(each.is_cpu and each.layout is torch.strided and not each.is_nested for each in tensors):
        return op(*args, **kwargs)
    has_out = any(each.is_out for each in op._schema.arguments)
    is_in_place = op._schema.is_mutable and not has_out
    # PyTorch would convert operands of another type to packed copies.
    dtype = functools.reduce(torch.promote_types, (each.dtype for each in tensors))
    if is_in_place and not (torch.can_cast(dtype, args[0].dtype) and is_inexact(dtype) and args[0].ndim):
        return op(*args, **kwargs)
    if not is_inexact(dtype):
        made = op(*args, **kwargs)
        if not (isinstance(made, Tensor) and is_inexact(dtype := made.dtype)):
            return made

    # One item counts as packed, so it is taken twice.
    is_doubled = all(each.numel() == 1 for each in tensors) and torch.Tag.pointwise in op.tags and not has_out
    rank = max(each.ndim for each in tensors)
    operands = [
        _apart(each.expand(2, *[1] * (rank - 1)) if is_doubled else each, dtype) if isinstance(each, Tensor) and each.ndim else each
        for each in args
    ]
    made = op(*operands, **kwargs)
    if is_doubled:
        made = made[:1].clone() if isinstance(made, Tensor) else tuple(each[:1].clone() for each in made)
    return args[0].copy_(made) if is_in_place else made
