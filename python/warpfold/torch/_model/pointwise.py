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
    # The compiler fuses the steps of complex64 in several ways even then.
    wide = torch.complex128 if dtype == torch.complex64 else dtype
    rank = max(each.ndim for each in tensors)
    operands = [
        _apart(each.expand(2, *[1] * (rank - 1)) if is_doubled else each, wide)
        if isinstance(each, Tensor) and each.ndim
        else each
        for each in args
    ]
    if wide != dtype and has_out:
        outs = {
            name: out.to(torch.promote_types(out.dtype, torch.float64))
            for name, out in kwargs.items()
            if isinstance(out, Tensor)
        }
        op(*operands, **kwargs | outs)
        return next(kwargs[name].resize_(out.shape).copy_(out) for name, out in outs.items())
    made = op(*operands, **kwargs)
    if wide != dtype and is_inexact(made.dtype):
        made = made.to(dtype if made.is_complex() else dtype.to_real())
    if is_doubled:
        made = made[:1].clone() if isinstance(made, Tensor) else tuple(each[:1].clone() for each in made)
    return args[0].copy_(made) if is_in_place else made


def arange(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
    """A vector of floats counts on from its first, which is rounded. Here each is found from the start."""
    made: Tensor = op(*args, **kwargs)
    if not (made.is_cpu and made.is_floating_point()):
        return made
    start, step = args[0] if len(args) > 1 else 0, args[2] if len(args) > 2 else 1
    return made.copy_(torch.arange(made.numel(), device="cpu").double().mul_(step).add_(start).view(made.shape))
