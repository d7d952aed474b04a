"""The rules for matrix products."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import torch
from torch import Tensor

from .._evaluate import wide_type
from .._matmul import product_of
from .rules import DType, covers, require


def _product(ranks: tuple[int, int]) -> Callable[..., Tensor]:
    def rule(a: Tensor, b: Tensor, dtype: DType = None) -> Tensor:
        require((a.ndim, b.ndim) == ranks and a.dtype == b.dtype and a.shape[:-2] == b.shape[:-2])
        require(dtype in (None, a.dtype, wide_type(a)))
        return product_of(a, b, dtype)

    return rule


_dot = covers("dot")(_product((1, 1)))
_mv = covers("mv")(_product((2, 1)))
_mm = covers("mm")(_product((2, 2)))
_bmm = covers("bmm")(_product((3, 3)))


@covers("vdot")
def _vdot(a: Tensor, b: Tensor) -> Tensor:
    return _dot(a.conj(), b)


def _over_batches(a: Tensor, b: Tensor, dtype: DType = None) -> Tensor:
    require(a.ndim == b.ndim == 3 and len(a) == len(b) and a.shape[2] == b.shape[1])
    return _mm(a.transpose(0, 1).flatten(1), b.flatten(0, 1), dtype)


def _with_addend(multiply: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def rule(addend: Tensor, a: Tensor, b: Tensor, dtype: DType = None, *, beta: float = 1, alpha: float = 1) -> Tensor:
        require(addend.dtype in (a.dtype, dtype))
        # PyTorch's `linear` adds its bias apart for some strides, which change with the batch. So a product of
        # halves is rounded before a plain addition here too.
        wide = dtype if alpha == 1 and beta in (0, 1) else wide_type(a)
        made = multiply(a, b, wide)
        addend = addend.expand(made.shape)
        if alpha != 1:
            made = made.mul_(alpha) if alpha != 0 else made.zero_()
        if beta != 0:
            made.add_(addend if beta == 1 else addend.to(made.dtype) * beta)
        return made if wide is dtype else made.to(dtype or a.dtype)

    return rule


_addmm = covers("addmm")(_with_addend(_mm))
covers("addmv")(_with_addend(_mv))
covers("baddbmm")(_with_addend(_bmm))
covers("addbmm")(_with_addend(_over_batches))


@covers("_addmm_activation", composed=True)
def _addmm_activation(addend: Tensor, a: Tensor, b: Tensor, *, use_gelu: bool = False, **factors: float) -> Tensor:
    made = _addmm(addend, a, b, **factors)
    return torch.nn.functional.gelu(made, approximate="tanh" if a.is_cuda else "none") if use_gelu else made.relu_()


@covers("_grouped_mm")
def _grouped_mm(
    a: Tensor, b: Tensor, ends: Tensor | None = None, bias: Tensor | None = None, dtype: DType = None
) -> Tensor:
    """A product for each expert. `ends` cut the operands that have two dimensions. On a GPU, reading them waits."""
    require(bias is None and (ends is None) == (a.ndim == b.ndim == 3))
    if ends is None:
        return _bmm(a, b, dtype)
    parts = [slice(*pair) for pair in itertools.pairwise([0, *ends.tolist()])]
    if a.ndim == b.ndim:
        return torch.stack([_mm(a[:, part], b[part], dtype) for part in parts])
    made = a.new_zeros((a.shape[-2], b.shape[-1]), dtype=dtype)
    for part, own in zip(parts, b if a.ndim == 2 else a, strict=True):
        if a.ndim == 2:
            made[part] = _mm(a[part], own, dtype)
        else:
            made[:, part] = _mm(own, b[:, part], dtype)
    return made
