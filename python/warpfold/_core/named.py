"""Prepares the calls that are named after NumPy's, with its result types, errors and warnings."""

from __future__ import annotations

import itertools
import math
import sys
import traceback
import warnings
from typing import Any

import numpy as np

from .._arrays.array import Shape
from .._arrays.libraries import stream_handle
from .._arrays.types import BOOL, INT64, Scalar, as_type, describe, is_number, pack, promote
from .._tracing.paths import NOT_THE_CALLERS
from ..reducers import Reducer
from .call import Algorithm, Call, Execution, Output, integer_from, output_into
from .folds import Fold, init_of, packed_init
from .kinds import Trait, has, takes_pairs
from .request import Axis, axes_of, input_of, masked_by, reduced_shape
from .results import Pending, Results
from .views import Node, mapped, node_of, zipped

EXTREMES = ("min", "max", "argmin", "argmax")
_WITH_FRACTIONS = ("var", "std", "norm", "logsumexp", "weighted_mean", "covariance", "correlation", "skew", "kurtosis")


def number_type(name: str, node: Node) -> Scalar:
    if not isinstance(node.item, Scalar):
        raise TypeError(
            f"warpfold: {name} takes numbers, not {describe(node.item)}; use wf.transform, or wf.reduce with a function"
        )
    return node.item


def _converted(node: Node, scalar: Scalar) -> Node:
    return node if node.item is scalar else mapped(node, lambda x: x, scalar)


def named_type(dtype: Any) -> Scalar | None:
    named = None if dtype is None else as_type(dtype)
    if named is not None and not isinstance(named, Scalar):
        raise TypeError(f"warpfold: dtype must be a number type, not {describe(named)}")
    return named


def check_pair(name: str, left: Shape, right: Shape, axis: Axis) -> None:
    if axis is None and name != "dot" and left != right:
        raise ValueError(f"warpfold: {name} pairs the items of arrays of one shape, but got {left} and {right}")
    if axis is None and name == "dot" and (left != right or len(left) > 1):
        raise ValueError(
            f"warpfold: dot of the shapes {left} and {right} is no matrix product; "
            "to sum over some axes, or to broadcast, pass axis="
        )


def fold_for(name: str, node: Node, named: Scalar | None, exact: bool, initial: Any) -> tuple[Node, Fold, Scalar]:
    """The input as it is folded, the fold, and the type of the result."""
    if name == "dot":
        left, right = (number_type(name, part) for part in node.parts)
        if left is right or named:
            result = named or left
        else:
            result = as_type(
                np.result_type(*(np.float32 if each.name == "bfloat16" else each.dtype for each in (left, right)))
            )  # type: ignore[assignment]
        if result is BOOL:
            return mapped(node, lambda a, b: a.astype(bool) & b.astype(bool)), Fold("any", result=BOOL), BOOL
        if exact:
            return node, Fold("exact_dot", result, result=result), result
        if named and named.computed is not named:
            node = zipped(*(_converted(part, named) for part in node.parts))
        return node, Fold("dot", result.computed, result=result), result

    if takes_pairs(name):
        left, right = (number_type(name, part).inexact for part in node.parts)
        result = named or (left if left is right else promote(left, right))
        return node, Fold(name, result.computed, result=result), result

    item = number_type(name, node)
    if name in ("any", "all"):
        result = BOOL
    elif name in ("sum", "prod"):
        result = named or item.widened
    else:
        result = named or (item if name in EXTREMES else item.inexact)
    if exact:
        if initial is not None:
            raise TypeError("warpfold: an exact sum takes no initial value")
        return node, Fold("exact_sum", result, result=result), result
    if named and named.computed is not named:  # NumPy converts the items first.
        node = _converted(node, named)
    fold = Fold(name, result.computed, init=packed_init(name, initial, result.computed))
    gives = INT64 if name.startswith("arg") else result.real if name == "norm" else result
    fold.result = (node.item, gives) if name.startswith("arg") else gives
    return node, fold, gives


def check_named(name: str, node: Node, named: Scalar | None, skip_nan: bool) -> None:
    """NumPy's `mean` truncates to an integer dtype as ours does. The others refuse one there, or give nonsense."""
    needs_floats = name in _WITH_FRACTIONS or (
        name == "mean" and (named is BOOL or (skip_nan and number_type(name, node).kind in "fc"))
    )
    if needs_floats and named is not None and named.kind in "biu":
        raise TypeError(
            f"warpfold: {'nan' * skip_nan}{name} has fractions, which dtype={named} would drop; name a float type"
        )


def _output_for(fold: Fold, result: Scalar, shape: Shape, out: Any, stream: int | None) -> Output:
    """An exact sum is then rounded straight to its type."""
    output = Output(result, shape) if out is None else output_into(out, result, shape, stream)
    if fold.is_exact and isinstance(output.element, Scalar) and output.element.kind == "f":
        fold.accumulator = fold.result = output.element
    return output


def _refuse_absent(name: str, node: Node, axes: Shape | None, skip_nan: bool, stream: int | None) -> None:
    """An index, or an extreme integer, has no value that could stand for no item. On a GPU this waits."""
    waits_to = f"{name} must wait to learn whether any item is present"
    counts = [Output(INT64, reduced_shape(node.shape, axes))]
    run = Execution(Call(Algorithm.REDUCE, [node], [Fold("count", skip_nan=skip_nan)], stream, axes), counts)
    run.refuse_capture(waits_to)
    if integer_from("min", node_of(run.launch()[0], stream), stream, waits_to) == 0:
        raise no_item_present(name, skip_nan)


def no_item_present(name: str, skip_nan: bool) -> ValueError:
    cause = "All-NaN slice encountered" if skip_nan else "a slice has no item that is present"
    return ValueError(f"warpfold: {name}: {cause}")


def refuse_no_result(name: str, length: float, has_where: bool) -> None:
    """For an extreme with no initial value."""
    if length == 0 or (has_where and name in ("min", "max")):
        cause = "of no items" if length == 0 else "under where="
        raise ValueError(
            f"warpfold: {name} {cause} has no result" + ("" if name.startswith("arg") else "; pass initial=")
        )


def line_length(shape: Shape, axes: Shape | None) -> int:
    return math.prod(extent for number, extent in enumerate(shape) if axes is None or number in axes)


def _warn_caller(text: str) -> None:
    """At the first frame outside this package."""
    frames = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    own = sum(1 for _ in itertools.takewhile(lambda file: file.startswith(NOT_THE_CALLERS), frames))
    warnings.warn(text, RuntimeWarning, stacklevel=own + 1)


def warn_of_few_items(name: str, length: int, ddof: float) -> None:
    if name == "mean" and length == 0:
        _warn_caller("Mean of empty slice")
    if has(name, Trait.TAKES_DDOF) and length <= ddof:
        _warn_caller("Degrees of freedom <= 0 for slice")


def _warning_of_nans(arrays: list[Any]) -> Any:
    (made,) = arrays
    if isinstance(made, np.ndarray | np.generic) and np.isnan(made).any():
        _warn_caller("All-NaN slice encountered")
    return made


def prepare_reduction(
    name: str,
    x: Any,
    axis: Axis,
    dtype: Any,
    keepdims: bool,
    initial: Any,
    where: Any,
    out: Any,
    stream: Any,
    exact: bool,
    ddof: int,
    skip_nan: bool,
    borrows_scratch: bool = False,
) -> Pending:
    """For a reducer of pairs, `x` is the two arrays."""
    arrays, named, ddof = x if takes_pairs(name) else (x,), named_type(dtype), Reducer("var")(ddof).ddof
    handle = stream_handle(stream)
    given, *factor = (node_of(each, handle, in_chunks=True) for each in arrays)
    if factor:
        check_pair(name, given.shape, factor[0].shape, axis)
        given = zipped(given, *factor)
    check_named(name, given, named, skip_nan)
    initial = init_of(initial, handle)
    # NumPy's nanmin and nanmax skip this NaN too.
    is_skipped = skip_nan and name in EXTREMES and is_number(initial) and initial != initial
    is_skipped = is_skipped and number_type(name, given).kind == "f"
    unmasked, fold, result = fold_for(name, given, named, exact, None if is_skipped else initial)
    node = masked_by(unmasked, where, handle)
    fold.skip_nan, fold.ddof = skip_nan, ddof
    axes = axes_of(axis, len(node.shape))
    shape, length = reduced_shape(node.shape, axes, keepdims), line_length(node.shape, axes)
    outputs = [_output_for(fold, result, shape, out, handle)]
    call = Call(
        Algorithm.REDUCE, [node], [fold], handle, axes, borrows_scratch=borrows_scratch, nullable=node.nullable()
    )

    may_be_nan = False
    if is_skipped and result.kind == "f":
        fold.empty = pack(math.nan, result.computed, "NaN")
    fold.allow_nulls(call.nullable)
    if name in EXTREMES and fold.init is None and not fold.gives_null:
        has_nans = skip_nan and number_type(name, given).kind == "f"
        if initial is None:
            refuse_no_result(name, length, node is not unmasked)
        may_be_nan = has_nans and name in ("min", "max") and result.kind == "f"
        if not may_be_nan and (has_nans or node.has_mask):
            _refuse_absent(name, node, axes, has_nans, handle)
    if name.startswith("arg"):
        outputs.insert(0, Output(number_type(name, node), shape, keep=False))
    if not fold.gives_null:
        warn_of_few_items(name, length, fold.ddof)

    return Pending(Results(call, outputs), out, _warning_of_nans if may_be_nan else None, fold.ddof)


def prepare_accumulation(
    name: str,
    x: Any,
    axis: int | None,
    dtype: Any,
    initial: Any,
    where: Any,
    out: Any,
    stream: Any,
    exact: bool,
    skip_nan: bool,
    reverse: bool,
    borrows_scratch: bool = False,
) -> Pending:
    handle = stream_handle(stream)
    given = input_of(x, where, handle)
    check_named(name, given, named_type(dtype), skip_nan)
    node, fold, result = fold_for(name, given, named_type(dtype), exact, init_of(initial, handle))
    fold.skip_nan = skip_nan
    axes = None if axis is None else axes_of(axis, len(node.shape)) or None
    shape = node.shape if axes else (node.size,)
    output = _output_for(fold, result, shape, out, handle)
    call = Call(
        Algorithm.SCAN,
        [node],
        [fold],
        handle,
        axes,
        reverse=bool(reverse),
        borrows_scratch=borrows_scratch,
        nullable=node.nullable(),
    )
    fold.allow_nulls(call.nullable)
    return Pending(Results(call, [output]), out)
