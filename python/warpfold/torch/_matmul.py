"""The operator for matrix products."""

import math
from typing import Any

import torch
from torch import Tensor

from .._core.cache import cached
from .._core.products import prepare_matmul
from ._evaluate import wide_type
from ._operator import Operator, if_bound, summed_to


@cached(arrays="a b")
def _multiply(a: Tensor, b: Tensor, dtype: torch.dtype | None) -> Any:
    return prepare_matmul(a, b, dtype, None, None)


def _fake(a: Tensor, b: Tensor, dtype: torch.dtype | None) -> Tensor:
    made = torch.matmul(a, b)
    return made.new_empty(made.shape, dtype=dtype)


def _gradient(like: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """A gradient that is summed over batches is rounded to a half only after that."""
    is_summed = torch.broadcast_shapes(left.shape[:-2], right.shape[:-2]) != like.shape[:-2]
    return summed_to(product_of(left, right, wide_type(like) if is_summed else None), like.shape, like.dtype)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b = ctx.saved_tensors
    grad = grad.to(a.dtype)
    of_a = _gradient(a, grad, b.mH) if ctx.needs_input_grad[0] else None
    if not ctx.needs_input_grad[1]:
        return of_a, None
    if b.ndim == 2:  # All batches' rows make one line.
        a, grad = (each.reshape(math.prod(each.shape[:-1]), each.shape[-1]) for each in (a, grad))
    return of_a, _gradient(b, a.mH, grad)


_operator = Operator(
    "matmul",
    "Tensor a, Tensor b, ScalarType? dtype",
    lambda *inputs: _multiply(*inputs),
    _fake,
    lambda ctx, inputs, _: ctx.save_for_backward(*inputs[:2]),
    _backward,
    differentiable=2,
)


def product_of(a: Tensor, b: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Of two tensors of one type. For halves, `dtype` may be float32."""
    made: Tensor = if_bound(_multiply, (a, b, dtype))
    if made is not NotImplemented:
        return made
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("warpfold: each of matmul's operands needs an axis")
    made = _operator(a.unsqueeze(0) if a.ndim == 1 else a, b.unsqueeze(1) if b.ndim == 1 else b, dtype)
    made = made.squeeze(-2) if a.ndim == 1 else made
    return made.squeeze(-1) if b.ndim == 1 else made


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """As PyTorch's. Each result has the bits of `dot` of its row and its column, whatever the shapes."""
    if not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        raise TypeError("warpfold: this matmul takes two tensors; for other arrays, call wf.matmul")
    if not input.is_meta and torch.is_autocast_enabled(device := input.device.type):
        input, other = (
            each.to(torch.get_autocast_dtype(device)) if each.is_floating_point() and each.itemsize < 8 else each
            for each in (input, other)
        )
    if input.dtype != other.dtype:
        raise TypeError(f"warpfold: matmul takes two tensors of one type, not {input.dtype} and {other.dtype}")
    return product_of(input, other)
