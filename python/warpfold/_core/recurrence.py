"""Prepares a linear recurrence."""

from __future__ import annotations

from typing import Any

from .._arrays.libraries import stream_handle
from .._arrays.types import Scalar, is_number, promote
from .._tracing.elementary import where
from .call import Algorithm, Call
from .folds import Fold
from .named import named_type, number_type
from .request import outputs_for
from .results import Pending, Results
from .rows import along
from .views import Node, mapped, node_of, numbers, zipped


def _after(a: Any, b: Any, state: Any, scalar: Scalar) -> tuple[Any, Any]:
    """A step that has taken in the state before it."""
    a, b, state = (each.astype(scalar) for each in (a, b, state))
    return a, where(state == 0, b, a * state + b)


def prepare_recurrence(
    a: Any, b: Any, axis: int, init: Any, reverse: bool, offsets: Any, dtype: Any, out: Any, stream: Any, check: bool
) -> Pending:
    """`init` is broadcast to the items. With `offsets` it must be zero but at the first step of each segment.

    Python numbers do not widen the result, which is of `dtype` if that is given.
    """
    handle = stream_handle(stream)
    arrays = [each for each in (a, b) if not is_number(each)] or [a, b]
    first, *rest = (number_type("linear_recurrence", node_of(each, handle)).inexact for each in arrays)
    result = promote(first, rest[0]) if rest and rest[0] is not first else first
    if (own := result.computed).kind == "c" or any(isinstance(each, complex) for each in (a, b, init)):
        raise TypeError("warpfold: linear_recurrence takes real numbers, not complex ones")

    def operand(given: Any) -> Node:
        """A number goes into the code, so that no call has to copy it to a GPU."""
        return mapped(numbers(0, ()), lambda _: given, own) if is_number(given) else node_of(given, handle)

    parts = [operand(a), operand(b)]
    steps = zipped(*parts)
    if not steps.shape:
        raise ValueError("warpfold: linear_recurrence needs an array with an axis")
    views, axes = along(steps, axis, offsets, handle)
    if init is not None:
        state = operand(init).broadcast_to(steps.shape, "the init")
        if number_type("linear_recurrence", state).kind == "c" or state.has_mask:
            raise TypeError("warpfold: the init of linear_recurrence must be real, and hold no nulls")
        if axes:
            start = steps.shape[axes[0]] - 1 if reverse else 0
            places = numbers(0, steps.shape, tuple(int((k,) == axes) for k in range(len(steps.shape))))
            state = mapped(zipped(state, places), lambda h, k: where(k == start, h, 0))
        views[0] = mapped(zipped(*parts, state), lambda x, y, h: _after(x, y, h, own))

    fold = Fold("reverse_" * reverse + "linear_recurrence", own, result=own)
    algorithm = Algorithm.SCAN if offsets is None else Algorithm.SEGMENTED_SCAN
    call = Call(algorithm, views, [fold], handle, axes, check=check, reverse=reverse, nullable=steps.nullable())
    fold.allow_nulls(call.nullable)
    return Pending(Results(call, outputs_for([named_type(dtype) or result], steps.shape, out, handle)), out)
