"""A call of any algorithm with any `op`: its folds, the types of its results, and its outputs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from numpy.lib.array_utils import normalize_axis_tuple

from .._arrays.array import Shape
from .._arrays.libraries import check_labels
from .._arrays.types import (
    BY_CODE,
    Element,
    Scalar,
    Type,
    as_type,
    describe,
    elements,
    layout,
    leaves,
    nested,
    pack,
    whole_number,
)
from .call import Algorithm, Call, Output, output_into
from .folds import Reading, folds_of, init_of, is_fused, named_result, result_type
from .results import Pending, Results
from .views import Node, as_indices, mask, node_of

if TYPE_CHECKING:
    from .call import Execute

Axis = int | Sequence[int] | None
#: As an empty result: null for an input that can hold nulls, and else NaN.
MISSING = object()


def axes_of(axis: Axis, rank: int) -> Shape | None:
    if axis is None:
        return None
    axes = [whole_number(each, "an axis") for each in (axis if isinstance(axis, Sequence) else [axis])]
    if rank == 0 and not isinstance(axis, Sequence) and axes[0] in (0, -1):  # As NumPy allows.
        return ()
    return tuple(normalize_axis_tuple(axes, rank))


def reduced_shape(shape: Shape, axes: Shape | None, keepdims: bool = False) -> Shape:
    kept = [axes is not None and axis not in axes for axis in range(len(shape))]
    return tuple(extent if keep else 1 for extent, keep in zip(shape, kept, strict=True) if keep or keepdims)


def masked_by(node: Node, where: Any, stream: int | None) -> Node:
    return node if where is None or where is True else mask(node, node_of(where, stream))


def input_of(x: Any, where: Any, stream: int | None, *, in_chunks: bool = True) -> Node:
    return masked_by(node_of(x, stream, in_chunks=in_chunks), where, stream)


def segments_of(offsets: Any, stream: int | None) -> tuple[list[Node], int]:
    """The lists of offsets, and how many segments they make."""
    is_pair = (
        isinstance(offsets, tuple)
        and len(offsets) == 2
        and not any(hasattr(each, "__index__") and not getattr(each, "shape", ()) for each in offsets)
    )
    lists = [as_indices(each, stream) for each in (offsets if is_pair else [offsets])]
    check_labels([each for part in lists for each in part.labels()])
    return lists, max(math.prod(lists[0].shape) - (0 if is_pair else 1), 0)


def outputs_for(
    wanted: Sequence[Element], shape: Shape, out: Any, stream: int | None, *, strict: bool = True
) -> list[Output]:
    if out is None:
        return [Output(element, shape) for element in wanted]
    arrays = arrays_in(out)
    if len(arrays) == 1:
        return [output_into(arrays[0], tuple(wanted), shape, stream, strict=strict)]
    if len(arrays) != len(wanted):
        raise ValueError(f"warpfold: out holds {len(arrays)} arrays, but the result is {describe(tuple(wanted))}")
    return [output_into(*pair, shape, stream, strict=strict) for pair in zip(arrays, wanted, strict=True)]


class Request:
    """A call, and the types of its folds' results."""

    def __init__(
        self,
        algorithm: Algorithm,
        views: Sequence[Node],
        op: Any,
        init: Any,
        dtype: Any,
        empty: Any,
        stream: int | None,
        reading: Reading = Reading.CHECKED,
        **options: Any,
    ) -> None:
        named = None if dtype is None else as_type(dtype)
        self.fused = is_fused(op)
        self.folds = folds_of(op, views[0].item, init_of(init, stream), named, reading)
        empties = [empty] if not self.fused else [None] * len(self.folds) if empty is None else empty
        if not isinstance(empties, list | tuple) or len(empties) != len(self.folds):
            raise TypeError("warpfold: for a tuple of reducers, empty= must be a tuple with a value, or None, for each")
        options.setdefault("nullable", views[0].nullable())
        for fold, value in zip(self.folds, empties, strict=True):
            fold.empty = None if value is None else b""  # Its type is not known yet.
            fold.allow_nulls(options["nullable"])
        self.call = Call(algorithm, views, self.folds, stream, **options)
        for fold in self.folds:  # The C library wants an empty result for any groups.
            if self.call.is_full and not (self.call.may_lack_items or fold.skip_nan) and fold.name == "custom":
                fold.empty = fold.empty or bytes(layout(fold.accumulator or fold.result).itemsize)

        # The keys' come first, and the count's last.
        scalars = [BY_CODE.get(code) for code in self.call.plan().outputs()]
        if algorithm == Algorithm.REDUCE_BY_KEY:
            keys = views[1].item
            del scalars[: len(leaves(keys)) if scalars[0] else 1]
        for fold, value in zip(self.folds, empties, strict=True):
            fold.result = result_type(fold, scalars)
            if value is MISSING:
                fold.allow_missing(options["nullable"])
            elif value is not None:
                fold.empty = pack(value, fold.result, "the empty result")
            if isinstance(named, Scalar):  # A half computes in float32, and is rounded at the end.
                fold.result = nested(fold.result, lambda own: named if own is named.computed else own)
        self.results = [fold.result for fold in self.folds]

    def outputs(self, shape: Shape, out: Any, *, strict: bool = True) -> list[Output]:
        return outputs_for(elements(tuple(self.results)), shape, out, self.call.stream, strict=strict)

    def named(self, results: Sequence[Any]) -> Any:
        """The caller's result, from that of each fold."""
        parts = [named_result(fold.name, result) for fold, result in zip(self.folds, results, strict=True)]
        return tuple(parts) if self.fused else parts[0]

    @property
    def assembled(self) -> Callable[[Sequence[Any]], Any]:
        """Makes the caller's result from an array for each of its parts."""
        return functools.partial(_assembled, [fold.name for fold in self.folds], self.results, self.fused)

    def pending(self, shape: Shape, out: Any, execute: Execute | None = None, earlier: Any = False) -> Pending:
        """The last two are as for `Results`."""
        is_one_array = not self.fused and not isinstance(self.results[0], tuple)
        execution = Results(self.call, self.outputs(shape, out), execute, earlier)
        return Pending(execution, out, None if is_one_array or out is not None else self.assembled)


def _assembled(names: list[str], results: list[Type], is_fused: bool, arrays: Sequence[Any]) -> Any:
    given = iter(arrays)
    parts = [
        named_result(name, nested(result, lambda _: next(given))) for name, result in zip(names, results, strict=True)
    ]
    return tuple(parts) if is_fused else parts[0]


def arrays_in(out: Any) -> list[Any]:
    return [array for part in out for array in arrays_in(part)] if isinstance(out, tuple) else [out]
