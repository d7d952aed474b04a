"""The operators over axes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._api.algorithms import Request, input_of, reduced_shape
from .._api.reductions import accumulation, reduction
from .._core.call import Algorithm
from ._formulas import DIFFERENTIABLE, REDUCERS, Pieces, checked, gradient, result_dtype

_ARGUMENTS = (
    "Tensor x, int[] dim, bool keepdim=False, ScalarType? dtype=None, Tensor? where=None, bool exact=False, "
    "int correction=0"
)


def _forward(
    op: str,
    x: Tensor,
    dim: list[int],
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
    where: Tensor | None = None,
    exact: bool = False,
    correction: int = 0,
) -> Any:
    if op == "count":
        request = Request(
            Algorithm.REDUCE,
            [input_of(x, where, None)],
            op,
            None,
            None,
            None,
            None,
            axes=tuple(dim),
            borrows_scratch=True,
        )
        return request.run(reduced_shape(x.shape, tuple(dim), keepdim), None)
    named = dtype or (torch.int64 if op == "sum" and not x.dtype.is_signed else None)
    return reduction(
        REDUCERS.get(op, op), x, dim, named, keepdim, None, where, None, None, exact, correction, borrows_scratch=True
    )


def _fake(
    op: str, x: Tensor, dim: list[int], keepdim: bool = False, dtype: torch.dtype | None = None, *_: object
) -> Tensor:
    return x.new_empty(reduced_shape(x.shape, tuple(dim), keepdim), dtype=dtype or result_dtype(op, x.dtype))


def _save(op: str, ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.dim, _, _, where, _, ctx.correction = inputs
    ctx.shape, ctx.dtype = x.shape, x.dtype
    ctx.save_for_backward(None if op in ("sum", "mean") else x, output if op == "logsumexp" else None, where)


def _backward(op: str, ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, result, where = ctx.saved_tensors
    shape, dim = ctx.shape, ctx.dim
    kept = reduced_shape(shape, tuple(dim), True)
    own = [extent if axis in dim else 1 for axis, extent in enumerate(shape)]

    def reduce_again(items: Tensor, name: str) -> Tensor:
        if name == "count" and where is None:
            return grad.new_full((), math.prod(own), dtype=torch.int64)
        return along_axes(name, items, dim, True, None, where)

    pieces = Pieces(
        reduce_again,
        lambda results: broadcast(results.reshape(kept), shape),
        lambda: torch.arange(math.prod(own), device=grad.device).reshape(own),
        lambda: where,
    )
    items = grad.new_zeros((), dtype=ctx.dtype).expand(shape) if x is None else x
    return gradient(op, pieces, items, result, grad.reshape(kept), ctx.correction, where), *[None] * 6


def _define(op: str) -> Any:
    name = op if op in DIFFERENTIABLE else f"_{op}"
    made = torch.library.custom_op(
        f"warpfold::{name}", functools.partial(_forward, op), mutates_args=(), schema=f"({_ARGUMENTS}) -> Tensor"
    )
    made.register_fake(functools.partial(_fake, op))
    if op in DIFFERENTIABLE:
        made.register_autograd(
            functools.partial(_backward, op), setup_context=lambda ctx, inputs, output: _save(op, ctx, inputs, output)
        )
    return made


_OPERATORS = {op: _define(op) for op in (*DIFFERENTIABLE, "argmax", "argmin", "count")}


def along_axes(op: str, x: Tensor, *arguments: Any) -> Tensor:
    made: Tensor = _OPERATORS[op](checked(x), *arguments)
    return made


class _Broadcast(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, shape: Sequence[int]) -> Tensor:
        ctx.shape = x.shape
        return x.expand(shape)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        own = (1,) * (grad.ndim - len(ctx.shape)) + tuple(ctx.shape)
        return along_axes("sum", grad, [axis for axis, extent in enumerate(own) if extent == 1], True).reshape(
            ctx.shape
        ), None


def broadcast(x: Tensor, shape: Sequence[int]) -> Tensor:
    made: Tensor = _Broadcast.apply(x, shape)
    return made


@torch.library.custom_op("warpfold::cumsum", mutates_args=())
def cumsum(x: Tensor, dim: int, dtype: torch.dtype | None = None, exact: bool = False) -> Tensor:
    named = dtype or (None if x.dtype.is_signed else torch.int64)
    made: Tensor = accumulation("sum", x, dim, named, None, None, None, None, exact, borrows_scratch=True)
    return made


@cumsum.register_fake
def _(x: Tensor, dim: int, dtype: torch.dtype | None = None, exact: bool = False) -> Tensor:
    return x.new_empty(x.shape, dtype=dtype or result_dtype("sum", x.dtype))


def _save_scan(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.dim, _, ctx.exact = inputs
    ctx.dtype = x.dtype


def _scan_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return cumsum(grad.flip(ctx.dim), ctx.dim, None, ctx.exact).flip(ctx.dim).to(ctx.dtype), None, None, None


cumsum.register_autograd(_scan_backward, setup_context=_save_scan)
