"""The rules for softmax, the norms and the losses."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _derivatives as formulas
from .._axes import dims_of
from .._evaluate import formula, summed, wide_type
from .._rows import NORMS, SOFTMAXES
from .pointwise import one_by_one
from .rules import NotCovered, covers, reduced, require, widened

aten = torch.ops.aten
_NONE, _MEAN = 0, 1  # A loss's `reduction`.


def _softmax(op: str, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    require(x.is_floating_point())
    if x.ndim == 0:
        return _softmax(op, x.reshape(1), dim, half_to_float).reshape(())
    made: Tensor = SOFTMAXES[op](x, dims_of(x, dim)[0], torch.float32 if half_to_float else None, None)
    return made


def _softmax_backward(op: str, grad: Tensor, result: Tensor, dim: int, dtype: torch.dtype) -> Any:
    require(grad.shape == result.shape)
    return getattr(formulas, op)(result, grad, None, dim=(dims_of(result, dim) or [0])[0], dtype=dtype)


for _op in SOFTMAXES:
    covers(f"_{_op}")(functools.partial(_softmax, _op))
    covers(f"_{_op}_backward_data")(functools.partial(_softmax_backward, _op))


@covers("_safe_softmax")
def _safe_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """A line of -inf gives zeros."""
    made = _softmax("softmax", x.to(dtype or x.dtype), dim, False)
    return made.masked_fill_(reduced("amax", x, dim, True) == -math.inf, 0)


# aten hands each line's mean and scale from a norm to its backward pass, and not epsilon.


@formula(results=0, kept=2)
def layer_norm_totals(row: Any, x: Any, *, eps: float) -> None:
    centre = row.sum(x * (1 / row.length))
    drift, squares = (row.sum(each) / row.length for each in (x - centre, (x - centre) * (x - centre)))
    variance = formulas.variance_of(row, squares, drift)
    row.keep(centre + drift, 1 / row.sqrt(variance + eps))


@formula(results=0, kept=1)
def rms_norm_totals(row: Any, x: Any, *, eps: float) -> None:
    row.keep(1 / row.sqrt(row.sum(x * x) / row.length + eps))


@formula()
def norm_from_totals(row: Any, x: Any, g: Any, weight: Any, centre: Any, scale: Any) -> Any:
    g = g if weight is None else g * weight
    unit = (x if centre is None else x - centre) * scale
    along = row.sum(g * unit) / row.length
    return ((g if centre is None else g - row.sum(g) / row.length) - unit * along) * scale


@formula()
def weight_from_totals(row: Any, x: Any, g: Any, centre: Any, scale: Any) -> Any:
    return g * ((x if centre is None else x - centre) * scale)


def _lines(x: Tensor | None, shape: Sequence[int]) -> Any:
    return x if x is None or len(shape) == 1 else x.flatten(-len(shape))


def _norm(op: str, x: Tensor, shape: Sequence[int], factors: tuple[Tensor | None, ...], eps: float) -> list[Tensor]:
    require(x.is_floating_point() and shape and list(x.shape[-len(shape) :]) == shape)
    require(all(each is None or list(each.shape) == shape for each in factors))
    if eps < 0:
        raise NotCovered
    lines, kept = _lines(x, shape), (*x.shape[: -len(shape)], *[1] * len(shape))
    made = NORMS[op](lines, *(_lines(each, shape) for each in factors), float(eps), None).view(x.shape)
    totals = layer_norm_totals(lines, eps=eps) if op == "layer_norm" else [rms_norm_totals(lines, eps=eps)]
    return [made, *(each.view(kept) for each in totals)]


@covers("native_layer_norm")
def _layer_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float) -> Any:
    return tuple(_norm("layer_norm", x, shape, (weight, bias), eps))


@covers("_fused_rms_norm")
def _rms_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, eps: float | None) -> Any:
    return tuple(_norm("rms_norm", x, shape, (weight, None), torch.finfo(wide_type(x)).eps if eps is None else eps))


@covers("native_layer_norm_backward")
def _layer_norm_backward(
    grad: Tensor,
    x: Tensor,
    shape: Sequence[int],
    centre: Tensor | None,
    scale: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    grad, lines, centre, scale, weight, bias = (_lines(each, shape) for each in (grad, x, centre, scale, weight, bias))
    made: list[Tensor | None] = [None] * 3
    if wanted[0]:
        made[0] = norm_from_totals(lines, grad, weight, centre, scale, dtype=x.dtype).view(x.shape)
    if wanted[1] and weight is not None:
        made[1] = summed(weight_from_totals, weight, lines, grad, centre, scale).view(shape)
    if wanted[2] and bias is not None:
        made[2] = summed(formulas.itself, bias, grad).view(shape)
    return tuple(made)


@covers("_fused_rms_norm_backward")
def _rms_norm_backward(
    grad: Tensor, x: Tensor, shape: Sequence[int], scale: Tensor, weight: Tensor | None, wanted: Sequence[bool]
) -> tuple[Tensor | None, ...]:
    return _layer_norm_backward(grad, x, shape, None, scale, weight, None, [*wanted, False])[:2]


@covers("_weight_norm_interface_backward", composed=True)
def _weight_norm_backward(grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    along = (widened(grad) * v).sum([each for each in range(v.ndim) if each != dim], keepdim=True)
    return (g / norms * (grad - v * (along / (norms * norms)))).to(v.dtype), (along / norms).to(g.dtype)


@covers("nll_loss_forward", "nll_loss2d_forward")
def _nll_loss(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> tuple[Tensor, Tensor]:
    dim = min(x.ndim - 1, 1)
    require(x.is_floating_point() and target.dtype in (torch.int64, torch.uint8) and x.ndim in (1, 2, 4))
    require(target.shape == (x.shape[0], *x.shape[2:]) if dim else target.numel() == 1)
    require(weight is None or (weight.shape == (x.shape[dim],) and weight.dtype == x.dtype))
    is_ignored = (target := target.long() if dim else target.long().reshape(())) == ignore_index
    target = target.masked_fill(is_ignored, 0)
    each = widened(x.gather(dim, target.unsqueeze(dim)).squeeze(dim)).neg()
    own = torch.ones_like(each) if weight is None else widened(weight[target])
    each = (each * own).masked_fill_(is_ignored, 0)
    if reduction == _NONE and dim:
        return each.to(x.dtype), x.new_zeros(())
    total, whole = reduced("sum", each), reduced("sum", own.masked_fill(is_ignored, 0))
    return (total / whole if reduction == _MEAN else total).to(x.dtype), whole.to(x.dtype)


def _loss(op: Any, place: int, *operands: Any) -> Tensor:
    """`place` is that of the reduction among the operands."""
    before = (*operands, None)[:place]
    each: Tensor = one_by_one(op, (*before, _NONE, *operands[place + 1 :]), {})
    reduction = operands[place] if len(operands) > place else _MEAN
    return each if reduction == _NONE else reduced("mean" if reduction == _MEAN else "sum", each)


for _op, _place in {"mse_loss": 2, "smooth_l1_loss": 2, "huber_loss": 2, "binary_cross_entropy": 3}.items():
    covers(_op)(functools.partial(_loss, getattr(aten, _op).default, _place))
