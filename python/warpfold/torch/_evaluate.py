"""The operator that runs a formula of `_derivatives` on tensors.

So a first derivative takes none of PyTorch's arithmetic, which differs between devices and under its compiler. Only for
a second derivative does PyTorch evaluate the same formula, in order to differentiate it.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._arrays.types import as_type
from .._core.cache import cached
from .._core.formulas import Formula, prepare_formula
from .._core.request import reduced_shape
from .._core.results import Pending
from ._operator import Operator, broadcast, if_bound, spread_dims, summed_to

# The operator gives a fixed number of tensors, since PyTorch cannot batch the gradients of one that gives a list.
_SLOTS, _OUTPUTS = 8, 4
_FORMULAS: dict[str, Formula] = {}


def wide_type(*tensors: Tensor | None) -> torch.dtype:
    """What they compute in."""
    dtypes = [each.dtype for each in tensors if each is not None and (each.is_floating_point() or each.is_complex())]
    return functools.reduce(torch.promote_types, dtypes, torch.float32)


def formula(
    results: int = 1, kept: int = 0, takes_index: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes a function of items into one of tensors. Its keyword-only parameters take numbers.

    That takes `dim`, along which lines run; `over`, the dimensions to sum the result over; and `dtype`, the results'
    type. It gives a tensor, or if there are several a sequence.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        name, keywords = function.__name__, inspect.getfullargspec(function).kwonlyargs
        arrays = function.__code__.co_argcount - 1
        unused = (None,) * (_SLOTS - arrays)

        def by_position(row: Any, *operands: Any) -> Any:
            return function(row, *operands[:arrays], **dict(zip(keywords, operands[_SLOTS:], strict=True)))

        _FORMULAS[name] = Formula(by_position, results, kept, takes_index)

        def run(
            *tensors: Tensor | None, dim: int = -1, over: Sequence[int] = (), dtype: Any = None, **numbers: float
        ) -> Any:
            constants = [float(numbers[each]) for each in keywords]
            slots, options = tensors + unused, (name, constants, dim, list(over), dtype or wide_type(*tensors))
            if (made := if_bound(_run, (slots, *options))) is NotImplemented:
                made = _operator(*slots, *options)
            return made[: results + kept] if results + kept > 1 else made[0]

        return run

    return decorate


def summed(run: Callable[..., Tensor], like: Tensor, *tensors: Tensor | None) -> Tensor:
    """A formula as the gradient of `like`, which was broadcast to the shape of `tensors`."""
    shape, rank = like.shape, max(each.ndim for each in tensors if each is not None)
    return run(*tensors, over=spread_dims(shape, rank), dtype=like.dtype).view(shape)


@cached(arrays="tensors")
def _run(
    tensors: tuple[Tensor | None, ...], name: str, constants: list[float], dim: int, over: list[int], dtype: torch.dtype
) -> Pending:
    result: Any = as_type(dtype)
    return prepare_formula(_FORMULAS[name], tensors, constants, dim, tuple(over), result)


def _padded(made: list[Tensor]) -> tuple[Tensor, ...]:
    return (*made, *(made[0].new_empty(0) for _ in range(_OUTPUTS - len(made))))


def _forward(*inputs: Any) -> tuple[Tensor, ...]:
    return _padded(_run(inputs[:_SLOTS], *inputs[_SLOTS:]))


def _shape_of(tensors: Sequence[Tensor | None]) -> tuple[int, ...]:
    return tuple(torch.broadcast_tensors(*(each for each in tensors if each is not None))[0].shape)


def _fake(*inputs: Any) -> tuple[Tensor, ...]:
    *tensors, name, _, dim, over, dtype = inputs
    own, shape = _FORMULAS[name], _shape_of(tensors)
    results = [tensors[0].new_empty(reduced_shape(shape, tuple(over), True), dtype=dtype) for _ in range(own.results)]
    of_lines = reduced_shape(shape, (dim % max(len(shape), 1),), True)
    return _padded(results + [tensors[0].new_empty(of_lines, dtype=wide_type(*tensors)) for _ in range(own.kept)])


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs[:_SLOTS])
    ctx.options = inputs[_SLOTS:]


class _TensorRow:
    """As `Row`, for whole tensors. Each total is spread back over its line."""

    exp, log, sqrt = torch.exp, torch.log, torch.sqrt

    def __init__(self, shape: tuple[int, ...], dim: int, like: Tensor) -> None:
        self._shape, self._like = shape, like
        self.dims = [dim % len(shape)] if shape else []
        self.length = shape[dim] if shape else 1
        self.kept: tuple[Tensor, ...] = ()

    @property
    def index(self) -> Tensor:
        return torch.arange(self.length, device=self._like.device).reshape(
            -1, *[1] * (len(self._shape) - 1 - self.dims[0])
        )

    def real(self, value: Tensor) -> Tensor:
        return value.to(self._like.real.dtype)

    @staticmethod
    def narrow(value: Tensor) -> Tensor:
        return value

    def where(self, condition: Tensor, a: Any, b: Any) -> Tensor:
        return torch.where(condition, a, b)

    def _total(self, name: str, term: Tensor) -> Tensor:
        return broadcast(Operator.named[name](term, self.dims, True, None, None, False, 0), self._shape)

    def sum(self, term: Tensor) -> Tensor:
        return self._total("sum", term)

    def max(self, term: Tensor) -> Tensor:
        return self._total("amax", term.detach())

    def keep(self, *values: Tensor) -> None:
        self.kept = tuple(each.narrow(self.dims[0], 0, 1) for each in values)


def _backward(ctx: Any, grads: Sequence[Tensor]) -> tuple[Tensor | None, ...]:
    tensors, (name, constants, dim, *_) = ctx.saved_tensors, ctx.options
    shape, wide, is_higher = _shape_of(tensors), wide_type(*tensors), torch.is_grad_enabled()
    with torch.enable_grad():
        # Each gets a view of its own, at which its gradient stops.
        spread = [None if each is None else each.expand(shape) for each in tensors]
        items = [
            each.to(wide) if each is not None and each.is_floating_point() and not wide.is_complex else each
            for each in spread
        ]
        row = _TensorRow(shape, dim, tensors[0].new_empty((), dtype=wide))
        made = _FORMULAS[name].function(row, *items, *constants)
        outputs = [*(() if made is None else made if isinstance(made, tuple) else [made]), *row.kept]
        pairs = [
            (each, grad.to(each.dtype).expand(each.shape))
            for each, grad in zip(outputs, grads, strict=False)
            if each.requires_grad
        ]
        wanted = [k for k, each in enumerate(spread) if each is not None and each.requires_grad]
        found = (
            torch.autograd.grad(
                [each for each, _ in pairs],
                [spread[k] for k in wanted],
                [grad for _, grad in pairs],
                create_graph=is_higher,
                allow_unused=True,
            )
            if pairs
            else [None] * len(wanted)
        )
    by_slot = {k: summed_to(grad, tensors[k].shape) for k, grad in zip(wanted, found, strict=True) if grad is not None}
    return tuple(by_slot.get(k) for k in range(_SLOTS))


_operator = Operator(
    "_formula",
    "Tensor a, "
    + "".join(f"Tensor? {slot}, " for slot in "bcdefgh")
    + "str name, float[] constants, int dim, int[] over, ScalarType dtype",
    _forward,
    _fake,
    _save,
    _backward,
    differentiable=_SLOTS,
    outputs=_OUTPUTS,
)
