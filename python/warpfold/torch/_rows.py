"""The operators for softmax, the norms and cross entropy."""

import functools
from typing import Any

import torch
from torch import Tensor

from .._core.cache import cached
from .._core.results import Pending
from .._core.rows import prepare_norm, prepare_softmax
from . import _derivatives as formulas
from ._evaluate import summed, wide_type
from ._operator import Operator
from ._pieces import can_wait


@cached(arrays="x where")
def _softmax(op: str, x: Tensor, dim: int, dtype: torch.dtype | None, where: Tensor | None) -> Pending:
    return prepare_softmax(op, x, dim, where, dtype, None, None, None, True)


def _softmax_forward(
    op: str, x: Tensor, dim: int, dtype: torch.dtype | None = None, where: Tensor | None = None
) -> Any:
    return _softmax(op, x, dim, dtype, where)


def _fake_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None, *_: object) -> Tensor:
    return x.new_empty(x.shape, dtype=dtype or (x.dtype if x.is_floating_point() else torch.float64))


def _save_softmax(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.dim, _, where = inputs
    ctx.dtype = x.dtype
    ctx.save_for_backward(output, where)


def _softmax_backward(op: str, ctx: Any, grad: Tensor) -> Any:
    result, where = ctx.saved_tensors
    return getattr(formulas, op)(result, grad, None if where is None else where.bool(), dim=ctx.dim, dtype=ctx.dtype)


SOFTMAXES = {
    op: Operator(
        op,
        "Tensor x, int dim, ScalarType? dtype=None, Tensor? where=None",
        functools.partial(_softmax_forward, op),
        _fake_softmax,
        _save_softmax,
        functools.partial(_softmax_backward, op),
    )
    for op in ("softmax", "log_softmax")
}


@cached(arrays="x weight bias")
def _norm(
    op: str, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, dtype: torch.dtype | None
) -> Pending:
    return prepare_norm(op, x, weight, bias, eps, dtype, None, None)


def _fake_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, dtype: torch.dtype | None) -> Tensor:
    return _fake_softmax(x, -1, dtype)


def _save_norm(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, bias, ctx.eps, _ = inputs
    ctx.save_for_backward(x, weight, bias)


def _norm_backward(op: str, ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """It finds each line's totals again, since it must read the line anyway."""
    x, weight, bias = ctx.saved_tensors
    of_x, *of_lines = getattr(formulas, op)(x, grad, weight, eps=ctx.eps, dtype=x.dtype)
    has_weight, has_bias = ctx.needs_input_grad[1:3]
    return (
        of_x,
        summed(getattr(formulas, f"{op}_weight"), weight, x, grad, *of_lines) if has_weight else None,
        summed(formulas.itself, bias, grad) if has_bias else None,
    )


NORMS = {
    op: Operator(
        op,
        "Tensor x, Tensor? weight, Tensor? bias, float eps, ScalarType? dtype",
        functools.partial(_norm, op),
        _fake_norm,
        _save_norm,
        functools.partial(_norm_backward, op),
        differentiable=3,
    )
    for op in ("rms_norm", "layer_norm")
}


# Cross entropy. The classes run along `dim`, where `target` has an extent of 1. The losses are summed `over` some
# dimensions. Beside the loss it gives what the backward pass needs, all of which is small.


def _per_line(x: Tensor, dim: int) -> list[int]:
    return [1 if axis == dim else extent for axis, extent in enumerate(x.shape)]


def _checked_target(target: Tensor, classes: int, ignore_index: int, check: bool) -> Tensor:
    """With -1 for one that is ignored; and -2, which gives NaN, for one that is out of range and cannot be refused."""
    is_ignored = target == ignore_index
    made = target.masked_fill((target < 0) | (target >= classes), -2).masked_fill_(is_ignored, -1)
    if (check or target.is_cpu) and can_wait(target) and made.numel() and int(made.min()) == -2:
        place = int((made == -2).reshape(-1).nonzero()[0])
        raise IndexError(
            f"warpfold: cross_entropy: target {int(target.reshape(-1)[place])} at position {place} is outside the "
            f"{classes} classes, and is not ignore_index"
        )
    return made


def _at_target(values: Tensor | None, x: Tensor, target: Tensor, dim: int) -> Tensor | None:
    return None if values is None else values.expand(x.shape).gather(dim, target.clamp(min=0))


def _loss_forward(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    dim: int,
    over: list[int],
    takes_mean: bool,
    ignore_index: int,
    smoothing: float,
    dtype: torch.dtype,
    check: bool,
) -> tuple[Tensor, ...]:
    x, classes, wide = x.detach(), x.shape[dim], wide_type(x)
    target = _checked_target(target.expand(_per_line(x, dim)), classes, ignore_index, check).contiguous()
    most, total = formulas.softmax_totals(x, dim=dim)
    weight = None if weight is None else weight.to(wide)
    own = _at_target(weight, x, target, dim)
    smooth = formulas.surprises(x, most, total, weight, dim=dim) if smoothing else None
    made = formulas.loss(
        _at_target(x, x, target, dim), most, total, target, own, smooth,
        smoothing=smoothing, classes=classes, over=over, dtype=wide if takes_mean else dtype,
    )  # fmt: skip
    if not takes_mean:
        return made, target, most, total, x.new_ones(made.shape, dtype=wide)
    divisor = formulas.target_weight(target, own, total, over=over)
    return formulas.quotient(made, divisor, dtype=dtype), target, most, total, divisor


def _fake_loss(
    x: Tensor, target: Tensor, weight: Tensor | None, dim: int, over: list[int], *rest: Any
) -> tuple[Tensor, ...]:
    of_lines, wide = _per_line(x, dim), wide_type(x)
    shape = [1 if axis in over else extent for axis, extent in enumerate(of_lines)]
    kinds = ((shape, rest[3]), (of_lines, target.dtype), (of_lines, wide), (of_lines, wide), (shape, wide))
    return tuple(x.new_empty(extents, dtype=dtype) for extents, dtype in kinds)


def _save_loss(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, _, weight, ctx.dim, _, _, _, ctx.smoothing, _, _ = inputs
    ctx.mark_non_differentiable(*output[1:])
    ctx.save_for_backward(x, weight, *output[1:])


def _loss_backward(ctx: Any, grads: tuple[Tensor, ...]) -> Any:
    (x, weight, target, most, total, divisor), dim, smoothing = ctx.saved_tensors, ctx.dim, ctx.smoothing
    if torch.is_grad_enabled():  # A second derivative must see how these depend on the input.
        most, total = formulas.softmax_totals(x, dim=dim)
        most = most.detach()
    weight = None if weight is None else weight.to(total.dtype)
    weights = (
        None
        if weight is None or not smoothing
        else Operator.named["sum"](weight, [dim - x.ndim + weight.ndim], True, None, None, False, 0)
    )
    of_exp, at_target, at_each = formulas.loss_factors(
        grads[0], divisor, total, _at_target(weight, x, target, dim), weights, smoothing=smoothing, classes=x.shape[dim]
    )
    smoothed = (at_each, weight) if smoothing else (None, None)
    return formulas.cross_entropy(x, most, target, of_exp, at_target, *smoothed, dim=dim, dtype=x.dtype)


cross_entropy = Operator(
    "cross_entropy",
    "Tensor x, Tensor target, Tensor? weight, int dim, int[] over, bool takes_mean, int ignore_index, float smoothing, "
    "ScalarType dtype, bool check",
    _loss_forward,
    _fake_loss,
    _save_loss,
    _loss_backward,
    outputs=5,
)
