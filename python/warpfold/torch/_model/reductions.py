"""The rules for reductions and scans."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _scans
from .._axes import along_axes, dims_of
from .rules import DType, NotCovered, covers, is_inexact, reduced, require, widened

Dims = Sequence[int] | None


def _as_pytorch_computes(x: Tensor) -> Tensor:
    """Scans and variances take doubles on the CPU, and so have their range."""
    return x.to(torch.promote_types(x.dtype, torch.float64 if x.is_cpu else torch.float32))


@covers("sum")
def _sum(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None) -> Tensor:
    if dtype is not None and not is_inexact(dtype):
        return torch.sum(x, dim, keepdim, dtype=dtype)
    return reduced("sum", x, dim, keepdim, dtype)


@covers("nansum")
def _nansum(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None) -> Tensor:
    return _sum(x.masked_fill(x.isnan(), 0), dim, keepdim, dtype=dtype)


@covers("mean")
def _mean(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None) -> Tensor:
    require(is_inexact(dtype or x.dtype))
    return reduced("mean", x, dim, keepdim, dtype)


@covers("prod")
def _prod(x: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: DType = None) -> Tensor:
    x = x.to(dtype or x.dtype)
    if dim is None or not dims_of(x, dim):
        x, dim, keepdim = x.reshape(-1), 0, False
    made: Tensor = _scans.prod(x, dims_of(x, dim)[0], keepdim, None)
    return made.to(x.dtype)


@covers("trace")
def _trace(x: Tensor) -> Tensor:
    require(x.ndim == 2)
    return reduced("sum", x.diagonal())


@covers("mvlgamma", composed=True)
def _mvlgamma(x: Tensor, dimension: int) -> Any:
    return torch.ops.aten.mvlgamma.default._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, x, dimension)


def _spread(op: str, x: Tensor, dim: Dims = None, *, correction: float | None = None, keepdim: bool = False) -> Tensor:
    require(is_inexact(x.dtype))
    dims, items = dims_of(x, dim or None), _as_pytorch_computes(x)
    count, less = math.prod(x.shape[each] for each in dims), 1 if correction is None else correction
    if not x.is_complex() and less == int(less) and 0 <= less < count:
        return along_axes(op, items, dims, keepdim, correction=int(less)).to(x.dtype)
    parts = (items.real, items.resolve_conj().imag) if x.is_complex() else (items,)
    variance = functools.reduce(torch.add, (along_axes("var", each, dims, keepdim) for each in parts))
    variance = variance * (count / (count - less) if count > less else math.inf)
    return (variance.sqrt() if op == "std" else variance).to(x.dtype.to_real())


def _spread_and_mean(
    op: str, x: Tensor, dim: Dims = None, *, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    return _spread(op, x, dim, correction=correction, keepdim=keepdim), reduced("mean", x, dim, keepdim)


for _op in ("var", "std"):
    covers(_op)(functools.partial(_spread, _op))
    covers(f"{_op}_mean")(functools.partial(_spread_and_mean, _op))


def _norm_items(x: Tensor, order: float, dtype: DType) -> Tensor:
    require(is_inexact(x.dtype) and not isinstance(order, complex))
    require(dtype is None or (dtype.is_complex == x.is_complex() and torch.promote_types(x.dtype, dtype) == dtype))
    return x.to(dtype or x.dtype)


@covers("linalg__powsum", composed=True)
def _sum_of_powers(
    x: Tensor, order: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    x = _norm_items(x, order, dtype)
    return widened(x).abs().pow(order).sum(dim, keepdim).to(x.dtype.to_real())


@covers("linalg_vector_norm", composed=True)
def _vector_norm(
    x: Tensor, order: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    x = _norm_items(x, order, dtype)
    if order == 2:
        return reduced("norm", x, dim, keepdim)
    if math.isinf(order):
        return (torch.amax if order > 0 else torch.amin)(x.abs(), dims_of(x, dim or None), keepdim)
    if order == 0:
        return (x != 0).sum(dim, keepdim).to(x.dtype.to_real())
    require(order > 0 or all(x.shape[each] for each in dims_of(x, dim or None)))
    return _sum_of_powers(widened(x), order, dim, keepdim).pow(1 / order).to(x.dtype.to_real())


@covers("norm", composed=True)
def _norm(
    x: Tensor, order: float | None = 2, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    return _vector_norm(x.to(dtype or x.dtype), 2 if order is None else order, dim, keepdim)


def _for_each(
    rule: Callable[..., Tensor], tensors: Sequence[Tensor], order: float = 2, dtype: DType = None
) -> list[Tensor]:
    return [rule(each, order, dtype=dtype) for each in tensors]


covers("_foreach_norm", composed=True)(functools.partial(_for_each, _vector_norm))
covers("_foreach_powsum", composed=True)(functools.partial(_for_each, _sum_of_powers))


def _scan(op: str, x: Tensor, dim: int, *, dtype: DType = None) -> Tensor:
    x = x.to(dtype or x.dtype)
    items = torch.atleast_1d(_as_pytorch_computes(x) if is_inexact(x.dtype) else x)
    return _scans.along_axis(op, items, dims_of(items, dim)[0], None, False, False).to(x.dtype).reshape(x.shape)


for _op in ("cumsum", "cumprod"):
    covers(_op)(functools.partial(_scan, _op))


@covers("logcumsumexp", "_logcumsumexp")
def _logcumsumexp(x: Tensor, dim: int) -> Tensor:
    if x.is_complex():
        raise NotCovered
    return _scan("logcumsumexp", x, dim)


# These two are element-wise, but for the gradients of the biases.


@covers("_thnn_fused_lstm_cell_backward_impl")
def _lstm_cell_backward(*operands: Any) -> tuple[Tensor | None, ...]:
    of_gates, of_cell, _ = torch.ops.aten._thnn_fused_lstm_cell_backward_impl(*operands[:-1], False)
    return of_gates, of_cell, reduced("sum", of_gates, 0) if operands[-1] and of_gates is not None else None


@covers("_thnn_fused_gru_cell_backward")
def _gru_cell_backward(grad: Tensor, saved: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    *of_gates, of_state, _, _ = torch.ops.aten._thnn_fused_gru_cell_backward(grad, saved, False)
    return *of_gates, of_state, *(reduced("sum", each, 0) if has_bias else None for each in of_gates)
