"""The operators that scan along a dimension, and the products whose gradients are scans."""

import functools
from typing import Any

import torch
from torch import Tensor

from .._core.cache import cached
from .._core.named import prepare_accumulation, prepare_reduction
from .._core.recurrence import prepare_recurrence
from .._core.request import reduced_shape
from .._core.results import Pending
from . import _derivatives as formulas
from ._evaluate import summed, wide_type
from ._formulas import result_dtype
from ._operator import Operator, broadcast, if_bound, summed_to

_REDUCERS = {"cumsum": "sum", "cumprod": "prod", "logcumsumexp": "logsumexp"}


def shifted(x: Tensor, dim: int, backwards: bool, first: Tensor | float) -> Tensor:
    """Each item moves one place on along `dim`, or one place back. `first` takes the place that this frees."""
    if (length := x.shape[dim]) == 0:
        return x
    edge = x.narrow(dim, 0, 1)
    edge = first.to(x.dtype).expand(edge.shape) if isinstance(first, Tensor) else torch.full_like(edge, first)
    kept = x.narrow(dim, int(backwards), length - 1)
    return torch.cat([kept, edge] if backwards else [edge, kept], dim)


def _adjoint(a: Tensor, grad: Tensor, dim: int, reverse: bool) -> Tensor:
    """The gradient of each state of a recurrence: its own, and what it passes on to the later ones."""
    made: Tensor = recurrence(shifted(a, dim, not reverse, 0), grad, None, dim, not reverse, wide_type(a, grad))
    return made


@cached(arrays="x")
def _scan(op: str, x: Tensor, dim: int, dtype: torch.dtype | None, exact: bool, reverse: bool) -> Pending:
    named = dtype or (None if x.dtype.is_signed or op == "logcumsumexp" else torch.int64)
    return prepare_accumulation(
        _REDUCERS[op], x, dim, named, None, None, None, None, exact, False, reverse, borrows_scratch=True
    )


def _scan_forward(
    op: str, x: Tensor, dim: int, dtype: torch.dtype | None = None, exact: bool = False, reverse: bool = False
) -> Any:
    return _scan(op, x, dim, dtype, exact, reverse)


def _fake_scan(op: str, x: Tensor, dim: int, dtype: torch.dtype | None = None, *_: object) -> Tensor:
    return x.new_empty(x.shape, dtype=dtype or result_dtype(_REDUCERS[op], x.dtype))


def _save_scan(op: str, ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.dim, _, ctx.exact, ctx.reverse = inputs
    ctx.dtype = x.dtype
    if op != "cumsum":
        ctx.save_for_backward(x, output)


def _scan_backward(op: str, ctx: Any, grad: Tensor) -> Any:
    dim, reverse = ctx.dim, ctx.reverse
    if op == "cumsum":
        return SCANS[op](grad, dim, None, ctx.exact, not reverse).to(ctx.dtype)
    x, result = ctx.saved_tensors
    # An adjoint of products may be far larger than any gradient.
    wide = torch.promote_types(wide_type(x, result), torch.float64 if op == "cumprod" else torch.float32)
    if result.dtype != wide:
        result = SCANS[op](x, dim, wide, False, reverse)
    if op == "cumprod":  # Nothing is divided, so zeros are no special case.
        return formulas.product(
            _adjoint(x.to(wide), grad, dim, reverse), shifted(result, dim, reverse, 1), dtype=ctx.dtype
        )
    decays = formulas.relative_weight(shifted(result, dim, reverse, -torch.inf), result, None)
    return formulas.product(
        _adjoint(decays, grad, dim, reverse), formulas.relative_weight(x, result, None), dtype=ctx.dtype
    )


SCANS = {
    op: Operator(
        op,
        "Tensor x, SymInt dim, ScalarType? dtype=None, bool exact=False, bool reverse=False",
        *(functools.partial(each, op) for each in (_scan_forward, _fake_scan, _save_scan, _scan_backward)),
    )
    for op in _REDUCERS
}


def along_axis(op: str, x: Tensor, dim: int, dtype: torch.dtype | None, exact: bool, reverse: bool) -> Tensor:
    operands = (op, x, dim, dtype, exact, reverse)
    made: Tensor = if_bound(_scan, operands)
    if made is NotImplemented:
        made = SCANS[op](*operands[1:])
    return made


@cached(arrays="a b init")
def _recur(a: Tensor, b: Tensor, init: Tensor | None, dim: int, reverse: bool, dtype: torch.dtype) -> Pending:
    return prepare_recurrence(a, b, dim, init, reverse, None, dtype, None, None, True)


def _fake_recurrence(a: Tensor, b: Tensor, init: Tensor | None, dim: int, reverse: bool, dtype: torch.dtype) -> Tensor:
    return b.new_empty(torch.broadcast_shapes(a.shape, b.shape), dtype=dtype)


def _save_recurrence(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, init, ctx.dim, ctx.reverse, _ = inputs
    ctx.save_for_backward(a, init, output)
    ctx.shape, ctx.dtype = b.shape, b.dtype


def _recurrence_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (a, init, states), dim, reverse = ctx.saved_tensors, ctx.dim, ctx.reverse
    # Only `dim` is expanded, so that a decay which all lines share stays small.
    own = a[(None,) * (grad.ndim - a.ndim)]
    own = broadcast(own, [grad.shape[k] if k == dim % grad.ndim else extent for k, extent in enumerate(own.shape)])
    adjoint = _adjoint(own, grad, dim, reverse)
    of_a = of_init = None
    if ctx.needs_input_grad[0]:
        of_a = summed(formulas.product, a, adjoint, shifted(states, dim, reverse, 0 if init is None else init))
    if init is not None and ctx.needs_input_grad[2]:
        first = [each.narrow(dim, -1 if reverse else 0, 1) if grad.shape[dim] else each for each in (adjoint, own)]
        of_init = summed(formulas.product, init, *first)
    return of_a, summed_to(adjoint, ctx.shape, ctx.dtype), of_init


recurrence = Operator(
    "linear_recurrence",
    "Tensor a, Tensor b, Tensor? init, int dim, bool reverse, ScalarType dtype",
    lambda *inputs: _recur(*inputs),
    _fake_recurrence,
    _save_recurrence,
    _recurrence_backward,
    differentiable=3,
)


@cached(arrays="x")
def _multiply(x: Tensor, dim: int, keepdim: bool, dtype: torch.dtype | None) -> Pending:
    named = dtype or (None if x.dtype.is_signed else torch.int64)
    return prepare_reduction(
        "prod", x, dim, named, keepdim, None, None, None, None, False, 0, False, borrows_scratch=True
    )


def _fake_prod(x: Tensor, dim: int, keepdim: bool, dtype: torch.dtype | None) -> Tensor:
    return x.new_empty(reduced_shape(x.shape, (dim,), keepdim), dtype=dtype or result_dtype("prod", x.dtype))


def _save_prod(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.dim, ctx.keepdim, _ = inputs
    ctx.save_for_backward(x)


def _prod_backward(ctx: Any, grad: Tensor) -> Any:
    """The product of the items before each, times that of those after it. In double, neither soon overflows."""
    (x,), dim = ctx.saved_tensors, ctx.dim
    wide = torch.promote_types(x.dtype, torch.float64)
    before, after = (shifted(SCANS["cumprod"](x, dim, wide, False, way), dim, way, 1) for way in (False, True))
    others = formulas.product(before, after.conj())
    return formulas.product(grad if ctx.keepdim else grad.unsqueeze(dim), others, dtype=x.dtype)


prod = Operator(
    "prod",
    "Tensor x, int dim, bool keepdim, ScalarType? dtype",
    lambda *inputs: _multiply(*inputs),
    _fake_prod,
    _save_prod,
    _prod_backward,
)


@cached(arrays="x y")
def _dot(x: Tensor, y: Tensor) -> Pending:
    return prepare_reduction(
        "dot", (x, y), -1, None, False, None, None, None, None, False, 0, False, borrows_scratch=True
    )


def _fake_dot(x: Tensor, y: Tensor) -> Tensor:
    return x.new_empty(torch.broadcast_shapes(x.shape, y.shape)[:-1])


def _dot_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, y = ctx.saved_tensors
    pairs = zip(ctx.needs_input_grad, (x, y), (y, x), strict=False)
    return tuple(
        summed(formulas.product, own, grad.unsqueeze(-1), other) if is_wanted else None
        for is_wanted, own, other in pairs
    )


dot = Operator(
    "dot",
    "Tensor x, Tensor y",
    lambda x, y: _dot(x, y),
    _fake_dot,
    lambda ctx, inputs, _: ctx.save_for_backward(*inputs),
    _dot_backward,
    differentiable=2,
)
