"""What the NumPy-shaped functions share: NumPy's result types, errors and warnings, and a short way for plain calls."""

from __future__ import annotations

import functools
import math
import warnings
from typing import Any

import numpy as np

from .. import _native, dask
from .._arrays.array import HOST, Shape, Shortcut
from .._arrays.libraries import dask_array, library_for, stream_handle
from .._arrays.recording import is_compiled, uncompiled
from .._arrays.types import BOOL, INT64, Scalar, as_type, describe, is_number, pack, whole_number
from .._core.call import Algorithm, Call, Execution, Output, Settings, integer_from, output_into
from .._core.folds import Fold, Settled, init_of, packed_init
from .._core.results import Results
from .._core.views import Node, mapped, node_of, zipped
from ..reducers import Reducer
from . import gradients as _gradients
from .algorithms import Axis, axes_of, input_of, masked_by, reduced_shape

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


def _check_factors(left: Shape, right: Shape, axis: Axis) -> None:
    if axis is None and (left != right or len(left) > 1):
        raise ValueError(
            f"warpfold: dot of the shapes {left} and {right} is no matrix product; "
            "to sum over some axes, or to broadcast, pass axis="
        )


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
            return mapped(node, lambda a, b: a.astype(bool) & b.astype(bool)), Fold("any", result=BOOL), BOOL
        if exact:
            return node, Fold("exact_dot", result, result=result), result
        if named and named.computed is not named:
            node = zipped(*(_converted(part, named) for part in node.parts))
        return node, Fold("dot", result.computed, result=result), result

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
        return node, Fold("exact_sum", result, result=result), result
    if named and named.computed is not named:  # NumPy converts the items first.
        node = _converted(node, named)
    fold = Fold(name, result.computed, init=packed_init(name, initial, result.computed))
    gives = INT64 if name.startswith("arg") else result.real if name == "norm" else result
    fold.result = (node.item, gives) if name.startswith("arg") else gives
    return node, fold, gives


def _check_named(name: str, node: Node, named: Scalar | None, skip_nan: bool) -> None:
    """NumPy's `mean` truncates to an integer dtype as ours does. The others refuse one there, or give nonsense."""
    needs_floats = name in ("var", "std", "norm", "logsumexp") or (
        name == "mean" and (named is BOOL or (skip_nan and _number_type(name, node).kind in "fc"))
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
        raise _absent(name, skip_nan)


def _absent(name: str, skip_nan: bool) -> ValueError:
    cause = "All-NaN slice encountered" if skip_nan else "a slice has no item that is present"
    return ValueError(f"warpfold: {name}: {cause}")


def _refuse_no_result(name: str, length: float, has_where: bool) -> None:
    """For an extreme with no initial value."""
    if length == 0 or (has_where and name in ("min", "max")):
        cause = "of no items" if length == 0 else "under where="
        raise ValueError(
            f"warpfold: {name} {cause} has no result" + ("" if name.startswith("arg") else "; pass initial=")
        )


def _found_indices(indices: Any, name: str, skip_nan: bool) -> Any:
    if np.ma.filled(indices < 0, False).any():
        raise _absent(name, skip_nan)
    return indices


def _lazily(
    name: str,
    arrays: tuple[Any, ...],
    axis: Axis,
    named: Scalar | None,
    keepdims: bool,
    initial: Any,
    where: Any,
    exact: bool,
    ddof: int,
    skip_nan: bool,
) -> Any:
    """`reduction` of Dask arrays."""

    def prepared(*blocks: Any) -> tuple[Node, Fold, Scalar]:
        node = zipped(*(node_of(each, None) for each in blocks)) if name == "dot" else node_of(blocks[0], None)
        _check_named(name, node, named, skip_nan)
        return _fold_for(name, node, named, exact, None)

    shape = np.broadcast_shapes(*(each.shape for each in arrays)) if name == "dot" else arrays[0].shape
    axes = axes_of(axis, len(shape))
    _, fold, result = prepared(*(np.empty(0, each.dtype) for each in arrays))
    fold.skip_nan, fold.ddof = skip_nan, ddof
    if name in _EXTREMES and initial is None and not dask.holds_nulls(arrays):
        _refuse_no_result(name, _length(shape, axes), where is not None and where is not True)
    is_skipped = skip_nan and name in _EXTREMES and is_number(initial) and initial != initial
    op = Settled((fold,), fused=False, converts_init=True)
    *_, made = dask.fold_blocks(
        arrays, lambda *blocks: prepared(*blocks)[0], op, axis, None if is_skipped else initial, where=where
    )[1]
    if name.startswith("arg"):
        made = made.map_blocks(functools.partial(_found_indices, name=name, skip_nan=skip_nan), meta=made._meta)
    made = made.astype(result.dtype)
    return (
        made[tuple(None if axes is None or k in axes else slice(None) for k in range(len(shape)))] if keepdims else made
    )


def _length(shape: Shape, axes: Shape | None) -> int:
    return math.prod(extent for number, extent in enumerate(shape) if axes is None or number in axes)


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
    """For "dot", `x` is the pair of arrays."""
    if is_compiled():
        return uncompiled(reduction)(
            name,
            x,
            axis,
            dtype,
            keepdims,
            initial,
            where,
            out,
            stream,
            exact,
            ddof,
            skip_nan,
            borrows_scratch=borrows_scratch,
        )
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
    arrays, named, ddof = x if name == "dot" else (x,), _named_type(dtype), Reducer("var")(ddof).ddof
    if any(dask_array(each) is not None for each in arrays):
        dask.refuse_options(out, stream)
        lazy = dask.as_arrays(arrays, where)
        if name == "dot":
            _check_factors(lazy[0].shape, lazy[1].shape, axis)
        return _lazily(name, lazy, axis, named, keepdims, initial, where, exact, ddof, skip_nan)
    handle = stream_handle(stream)
    given, *factor = (node_of(each, handle) for each in arrays)
    if factor:
        _check_factors(given.shape, factor[0].shape, axis)
        given = zipped(given, *factor)
    _check_named(name, given, named, skip_nan)
    initial = init_of(initial, handle)
    # NumPy's nanmin and nanmax skip this NaN too.
    is_skipped = skip_nan and name in _EXTREMES and is_number(initial) and initial != initial
    is_skipped = is_skipped and _number_type(name, given).kind == "f"
    unmasked, fold, result = _fold_for(name, given, named, exact, None if is_skipped else initial)
    node = masked_by(unmasked, where, handle)
    fold.skip_nan, fold.ddof = skip_nan, ddof
    axes = axes_of(axis, len(node.shape))
    shape, length = reduced_shape(node.shape, axes, keepdims), _length(node.shape, axes)
    outputs = [_output_for(fold, result, shape, out, handle)]
    call = Call(
        Algorithm.REDUCE, [node], [fold], handle, axes, borrows_scratch=borrows_scratch, nullable=node.nullable()
    )

    may_be_nan = False
    if is_skipped and result.kind == "f":
        fold.empty = pack(math.nan, result.computed, "NaN")
    fold.allow_nulls(call.nullable)
    if name in _EXTREMES and fold.init is None and not fold.gives_null:
        has_nans = skip_nan and _number_type(name, given).kind == "f"
        if initial is None:
            _refuse_no_result(name, length, node is not unmasked)
        may_be_nan = has_nans and name in ("min", "max") and result.kind == "f"
        if not may_be_nan and (has_nans or node.has_mask):
            _refuse_absent(name, node, axes, has_nans, handle)
            key = None
    if name.startswith("arg"):
        outputs.insert(0, Output(_number_type(name, node), shape, keep=False))
    if not fold.gives_null:
        _warn(name, length, fold.ddof)

    run = Results(call, outputs)
    made = run.finish(outputs[-1], run.produce()[-1])
    if may_be_nan and run.device == HOST and isinstance(made, np.ndarray | np.generic) and np.isnan(made).any():
        warnings.warn("All-NaN slice encountered", RuntimeWarning, stacklevel=3)
    if key and node.array and len(outputs) == 1 and not (may_be_nan or run.may_overflow) and length > max(fold.ddof, 0):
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
    if is_compiled():
        return uncompiled(accumulation)(
            name, x, axis, dtype, initial, where, out, stream, exact, skip_nan, borrows_scratch=borrows_scratch
        )
    axis = None if axis is None else whole_number(axis, "the axis")
    if dask_array(x) is not None:
        dask.refuse_options(out, stream)
        scan = functools.partial(_scan_block, name=name, dtype=dtype, initial=initial, exact=exact, skip_nan=skip_nan)
        return dask.scan_lines(dask.as_arrays([x], where)[0], where, axis, scan)
    is_plain = name == "sum" and not skip_nan and all(each is None for each in (initial, where, out, stream))
    if is_plain and _gradients.are_wanted(x):
        items = x.reshape(-1) if axis is None or x.ndim == 0 else x
        return _gradients.operators().cumsum(items, axis or 0, dtype=_gradients.torch_dtype(dtype), exact=bool(exact))
    handle = stream_handle(stream)
    node, fold, result = _fold_for(
        name, input_of(x, where, handle), _named_type(dtype), exact, init_of(initial, handle)
    )
    fold.skip_nan = skip_nan
    axes = None if axis is None else axes_of(axis, len(node.shape)) or None
    shape = node.shape if axes else (node.size,)
    output = _output_for(fold, result, shape, out, handle)
    call = Call(Algorithm.SCAN, [node], [fold], handle, axes, borrows_scratch=borrows_scratch, nullable=node.nullable())
    fold.allow_nulls(call.nullable)
    run = Results(call, [output])
    return run.finish(output, run.produce()[0], item_for_item=True)


def _scan_block(
    block: Any, where: Any = None, *, axis: int, name: str, dtype: Any, initial: Any, exact: bool, skip_nan: bool
) -> Any:
    return accumulation(name, block, axis, dtype, initial, where, None, None, exact, skip_nan)
