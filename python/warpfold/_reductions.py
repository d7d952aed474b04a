"""What the NumPy-shaped functions share: NumPy's result types, errors and warnings, and a short way for plain calls."""

from __future__ import annotations

import math
import operator
import warnings
from typing import Any

import numpy as np

from . import _gradients, _native
from ._algorithms import Axis, axes_of, input_of, masked_by, reduced_shape
from ._arrays import HOST, Shape, Shortcut
from ._call import Algorithm, Call, Output, Run, Settings, output_into
from ._folds import Fold, init_of, packed_init
from ._libraries import library_for, stream_handle
from ._types import BOOL, INT64, Scalar, as_type, describe, is_number, pack
from ._views import Node, mapped, node_of, zipped
from .reducers import Reducer

_EXTREMES = ("min", "max", "argmin", "argmax")


def _number_type(name: str, node: Node) -> Scalar:
    if not isinstance(node.item, Scalar):
        raise TypeError(
            f"warpfold: {name} takes numbers, not {describe(node.item)}; use wf.transform, or wf.reduce with a function"
        )
    return node.item


def _converted(node: Node, scalar: Scalar) -> Node:
    return node if node.item is scalar else mapped(node, lambda x: x, scalar)


def _named_type(dtype: Any) -> Scalar | None:
    named = None if dtype is None else as_type(dtype)
    if named is not None and not isinstance(named, Scalar):
        raise TypeError(f"warpfold: dtype must be a number type, not {describe(named)}")
    return named


def _fold_for(name: str, node: Node, named: Scalar | None, exact: bool, initial: Any) -> tuple[Node, Fold, Scalar]:
    """The input as it is folded, the fold, and the type of the result."""
    if name == "dot":
        left, right = (_number_type(name, part) for part in node.parts)
        if left is right or named:
            result = named or left
        else:
            result = as_type(
                np.result_type(*(np.float32 if each.name == "bfloat16" else each.dtype for each in (left, right)))
            )  # type: ignore[assignment]
        if result is BOOL:
            return mapped(node, lambda a, b: a.astype(bool) & b.astype(bool)), Fold("any"), BOOL
        if exact:
            return node, Fold("exact_dot", result), result
        if named and named.computed is not named:
            node = zipped(*(_converted(part, named) for part in node.parts))
        return node, Fold("dot", result.computed), result

    item = _number_type(name, node)
    if name in ("any", "all"):
        result = BOOL
    elif name in ("sum", "prod"):
        result = named or item.widened
    else:
        result = named or (item if name in _EXTREMES else item.inexact)
    if exact:
        if initial is not None:
            raise TypeError("warpfold: an exact sum takes no initial value")
        return node, Fold("exact_sum", result), result
    if named and named.computed is not named:  # NumPy converts the items first.
        node = _converted(node, named)
    fold = Fold(name, result.computed, init=packed_init(initial, result.computed))
    return node, fold, INT64 if name.startswith("arg") else result.real if name == "norm" else result


def _output_for(fold: Fold, result: Scalar, shape: Shape, out: Any, stream: int | None) -> Output:
    """An exact sum is then rounded straight to its type."""
    output = Output(result, shape) if out is None else output_into(out, result, shape, stream)
    if fold.name.startswith("exact") and isinstance(output.element, Scalar) and output.element.kind == "f":
        fold.accumulator = output.element
    return output


def _refuse_absent(name: str, node: Node, axes: Shape | None, skip_nan: bool, stream: int | None) -> None:
    """An index, or an extreme integer, has no value that could stand for no item. On a GPU this waits."""
    counts = [Output(INT64, reduced_shape(node.shape, axes))]
    run = Run(Call(Algorithm.REDUCE, [node], [Fold("count", skip_nan=skip_nan)], stream, axes), counts)
    run.refuse_capture(f"{name} must wait to learn whether any item is present")
    each = node_of(run.launch()[0], stream)
    run = Run(Call(Algorithm.REDUCE, [each], [Fold("min")], stream), [Output(INT64, ())])
    if run.read_integer(run.launch()[0]) == 0:
        raise ValueError(
            f"warpfold: {name}: " + ("All-NaN slice encountered" if skip_nan else "a slice has no item that is present")
        )


def _warn(name: str, length: int, ddof: int) -> None:
    if name == "mean" and length == 0:
        warnings.warn("Mean of empty slice", RuntimeWarning, stacklevel=4)
    if name in ("var", "std") and length <= ddof:
        warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, stacklevel=4)


_shortcuts: dict[tuple[Any, ...], Shortcut] = {}
# These check for themselves that an array is for them, which is quicker than its signature.
_latest: dict[object, Shortcut] = {}


def reduction(
    name: str,
    x: Any,
    axis: Axis,
    dtype: Any,
    keepdims: bool,
    initial: Any,
    where: Any,
    out: Any,
    stream: Any,
    exact: bool = False,
    ddof: int = 0,
    skip_nan: bool = False,
    borrows_scratch: bool = False,
) -> Any:
    key = None
    if (
        dtype is None
        and initial is None
        and where is None
        and out is None
        and stream is None
        and not borrows_scratch
        and (axis is None or type(axis) is int)
    ):
        is_plain = axis is None and not (keepdims or exact or ddof or skip_nan)
        options = name if is_plain else (name, axis, keepdims, exact, ddof, skip_nan)
        if (latest := _latest.get(options)) and (made := latest(x, Settings.threads)) is not None:
            return made
        library = library_for(type(x))  # type: ignore[arg-type]
        if library is not None and (signature := library.signature(x)):
            key = (options, type(x), signature)
            if known := _shortcuts.get(key):
                if isinstance(getattr(known, "__self__", None), _native.TensorCall):
                    _latest[options] = known
                if (made := known(x, Settings.threads)) is not None:
                    return made

    if _gradients.are_wanted(x):
        if name in _gradients.NAMES and not skip_nan and initial is None and out is None and stream is None:
            return _gradients.named(
                name, x, axes_of(axis, x.ndim), keepdims, dtype, where, exact, Reducer("var")(ddof).ddof
            )
        x = x.detach() if name in ("argmin", "argmax", "any", "all") else x
    handle = stream_handle(stream)
    given = node_of(x, handle)
    initial = init_of(initial, handle)
    # NumPy's nanmin and nanmax skip this NaN too.
    is_skipped = skip_nan and name in _EXTREMES and is_number(initial) and initial != initial
    is_skipped = is_skipped and _number_type(name, given).kind == "f"
    unmasked, fold, result = _fold_for(name, given, _named_type(dtype), exact, None if is_skipped else initial)
    node = masked_by(unmasked, where, handle)
    has_where = node is not unmasked
    fold.skip_nan, fold.ddof = skip_nan, Reducer("var")(ddof).ddof
    axes = axes_of(axis, len(node.shape))
    shape = reduced_shape(node.shape, axes, keepdims)
    length = math.prod(extent for number, extent in enumerate(node.shape) if axes is None or number in axes)
    outputs = [_output_for(fold, result, shape, out, handle)]
    call = Call(Algorithm.REDUCE, [node], [fold], handle, axes, borrows_scratch=borrows_scratch)

    if name in _EXTREMES and fold.init is None:
        has_nans = skip_nan and _number_type(name, given).kind == "f"
        if initial is None and (length == 0 or (has_where and name in ("min", "max"))):
            cause = "of no items" if length == 0 else "under where="
            raise ValueError(
                f"warpfold: {name} {cause} has no result" + ("" if name.startswith("arg") else "; pass initial=")
            )
        if has_nans and name in ("min", "max") and result.kind == "f":
            fold.has_empty, call.empties = True, (pack(math.nan, result.computed, "NaN"),)
        elif has_nans or node.has_mask:
            _refuse_absent(name, node, axes, has_nans, handle)
            key = None
    if name.startswith("arg"):
        outputs.insert(0, Output(_number_type(name, node), shape, keep=False))
    _warn(name, length, fold.ddof)

    run = Run(call, outputs)
    made = run.finish(outputs[-1], run.launch()[-1])
    if fold.has_empty and run.device == HOST and isinstance(made, np.ndarray | np.generic) and np.isnan(made).any():
        warnings.warn("All-NaN slice encountered", RuntimeWarning, stacklevel=3)
    if key and node.array and len(outputs) == 1 and not fold.has_empty and length > max(fold.ddof, 0):
        if len(_shortcuts) >= 4096:
            _shortcuts.clear()
            _latest.clear()
        _shortcuts[key] = run.library.shortcut(call.plan(outputs), node.array, result, shape, axes)
    return made


def accumulation(
    name: str,
    x: Any,
    axis: int | None,
    dtype: Any,
    initial: Any,
    where: Any,
    out: Any,
    stream: Any,
    exact: bool = False,
    skip_nan: bool = False,
    borrows_scratch: bool = False,
) -> Any:
    is_plain = name == "sum" and not skip_nan and all(each is None for each in (initial, where, out, stream))
    if is_plain and _gradients.are_wanted(x):
        items = x.reshape(-1) if axis is None or x.ndim == 0 else x
        return _gradients.operators().cumsum(
            items, operator.index(axis or 0), dtype=_gradients.torch_dtype(dtype), exact=bool(exact)
        )
    handle = stream_handle(stream)
    node, fold, result = _fold_for(
        name, input_of(x, where, handle), _named_type(dtype), exact, init_of(initial, handle)
    )
    fold.skip_nan = skip_nan
    axes = None if axis is None else axes_of(operator.index(axis), len(node.shape)) or None
    shape = node.shape if axes else (node.size,)
    output = _output_for(fold, result, shape, out, handle)
    run = Run(Call(Algorithm.SCAN, [node], [fold], handle, axes, borrows_scratch=borrows_scratch), [output])
    return run.finish(output, run.launch()[0], item_for_item=True)
