"""The operators over axes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._core.cache import cached
from .._core.call import Algorithm, Settings
from .._core.named import prepare_reduction
from .._core.request import Request, input_of, reduced_shape
from .._core.results import Pending
from ._formulas import DIFFERENTIABLE, REDUCERS, Pieces, gradient, result_dtype
from ._operator import Operator, broadcast

_ARGUMENTS = (
    "Tensor x, int[] dim, bool keepdim=False, ScalarType? dtype=None, Tensor? where=None, bool exact=False, "
    "int correction=0"
)


Dim = int | Sequence[int] | None


def dims_of(x: Tensor, dim: Dim) -> list[int]:
    if dim is None:
        return list(range(x.ndim))
    if type(dim) is int and -x.ndim <= dim < x.ndim:
        return [dim % x.ndim]
    given, rank = list(dim) if isinstance(dim, Sequence) else [dim], max(x.ndim, 1)
    if any(isinstance(each, bool | float) for each in given):
        raise TypeError(f"warpfold: dim is {dim}, but must be an integer or several; pass other options by keyword")
    if not all(-rank <= each < rank for each in given):
        raise IndexError(f"warpfold: dim is {dim}, but the tensor has {x.ndim} dimensions")
    return [int(each) % rank for each in given] if x.ndim else []


@cached(arrays="x where")
def _reduce(
    op: str,
    x: Tensor,
    dim: Dim,
    keepdim: bool,
    dtype: torch.dtype | None,
    where: Tensor | None,
    exact: bool,
    correction: int,
) -> Pending:
    axes = tuple(dims_of(x, dim))
    if op == "count":
        views = [input_of(x, where, None)]
        request = Request(Algorithm.REDUCE, views, op, None, None, None, None, axes=axes, borrows_scratch=True)
        return request.pending(reduced_shape(x.shape, axes, keepdim), None)
    named = dtype or (torch.int64 if op == "sum" and not x.dtype.is_signed else None)
    return prepare_reduction(
        REDUCERS.get(op, op),
        x,
        axes,
        named,
        keepdim,
        None,
        where,
        None,
        None,
        exact,
        correction,
        False,
        borrows_scratch=True,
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
    return _reduce(op, x, dim, keepdim, dtype, where, exact, correction)


def _fake(
    op: str, x: Tensor, dim: list[int], keepdim: bool = False, dtype: torch.dtype | None = None, *_: object
) -> Tensor:
    return x.new_empty(
        reduced_shape(x.shape, tuple(dim), keepdim),
        dtype=result_dtype(op, dtype) if dtype and op == "norm" else dtype or result_dtype(op, x.dtype),
    )


def _save(op: str, ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.dim, ctx.keepdim, _, where, _, ctx.correction = inputs
    ctx.shape, ctx.dtype, ctx.only_spreads = x.shape, x.dtype, op == "sum" and where is None
    if not ctx.only_spreads:
        ctx.save_for_backward(
            None if op in ("sum", "mean") else x, output if op in ("logsumexp", "norm") else None, where
        )


def _backward(op: str, ctx: Any, grad: Tensor) -> Tensor:
    shape, dim = ctx.shape, ctx.dim
    if ctx.only_spreads and not torch.is_grad_enabled() and _native.are_plain_tensors(grad):
        # The commonest case is only a view, which autograd converts to the input's type.
        strides = list(grad.stride())
        for axis in sorted(dim):
            strides[axis : axis + ctx.keepdim] = (0,)
        return grad.as_strided(shape, strides)
    kept = [1 if axis in dim else extent for axis, extent in enumerate(shape)]
    if ctx.only_spreads:
        return broadcast(grad.to(ctx.dtype).reshape(kept), shape)
    x, result, where = ctx.saved_tensors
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
    items = torch.zeros((), dtype=ctx.dtype, device=grad.device).expand(shape) if x is None else x
    return gradient(op, pieces, items, result, grad.reshape(kept), ctx.correction, where)


def _define(op: str) -> Operator:
    forward, fake = functools.partial(_forward, op), functools.partial(_fake, op)
    if op in DIFFERENTIABLE:
        return Operator(op, _ARGUMENTS, forward, fake, functools.partial(_save, op), functools.partial(_backward, op))
    return Operator(f"_{op}", _ARGUMENTS, forward, fake)


_OPERATORS = {op: _define(op) for op in (*DIFFERENTIABLE, "argmax", "argmin", "count")}


def along_axes(
    op: str,
    x: Tensor,
    dim: Dim,
    keepdim: bool,
    dtype: torch.dtype | None = None,
    where: Tensor | None = None,
    exact: bool = False,
    correction: int = 0,
) -> Tensor:
    if torch.compiler.is_compiling():
        return _OPERATORS[op](x, dims_of(x, dim), keepdim, dtype, where, exact, correction)
    # The cache serves only plain tensors that need no gradient, so a call that it has bound needs no operator.
    operands = (op, x, dim, keepdim, dtype, where, exact, correction)
    made: Tensor = _reduce.native.run(operands, Settings.threads)
    if made is not NotImplemented:
        return made
    operator, inputs = _OPERATORS[op], (x, dims_of(x, dim), keepdim, dtype, where, exact, correction)
    if not operator.can_skip_dispatcher(inputs):
        made = operator.dispatched(*inputs)
    elif x.requires_grad and torch.is_grad_enabled():
        made = operator.with_gradient(x, inputs)
    else:
        made = _reduce(*operands)
    return made
