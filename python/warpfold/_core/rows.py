"""Prepares the calls that give a result for each item of a line, from what they first learn about the whole line."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._arrays.array import Shape
from .._arrays.libraries import stream_handle
from .._arrays.types import FLOAT32, Scalar, Type, describe, elements, whole_number
from .call import Algorithm, Call, Output
from .named import named_type, number_type
from .request import axes_of, input_of, outputs_for, segments_of
from .results import Pending, Results
from .views import Node, mapped, node_of, numbers, zipped


class LineResults(Results):
    """The folds' own results are not what the caller gets. Only a null item has a null result."""

    _may_lack_result = False

    def _aim_exact_sums(self) -> None:
        if any(map(self._can_overflow, self.call.folds)):
            raise TypeError("warpfold: an exact total of these integers could overflow unseen; pass a float dtype=")

    def _find_nulls(self) -> None:
        if np.any(nulls := self._null_items()):
            for output in self.outputs:
                output.nulls = nulls


def along(node: Node, axis: Any, offsets: Any, stream: int | None) -> tuple[list[Node], Shape | None]:
    """The views and the axes of a call. With neither an axis nor offsets, all items make one line."""
    axes = None if axis is None else axes_of(whole_number(axis, "the axis"), len(node.shape)) or None
    if offsets is None:
        return [node], axes
    if axes not in (None, (0,)) and axis != -1:  # That is the default.
        raise ValueError(f"warpfold: offsets cut the first axis, but axis is {axis}; move that axis to the front")
    return [node, *segments_of(offsets, stream)[0]], None


def for_each_item(
    call: Call,
    result: Type,
    out: Any,
    assemble: Callable[[list[Any]], Any] | None = None,
    summaries: Sequence[Output] = (),
) -> Pending:
    outputs = outputs_for(elements(result), call.views[0].shape, out, call.stream)
    return Pending(LineResults(call, [*outputs, *summaries]), out, assemble)


def _real_type(name: str, node: Node) -> Scalar:
    if (scalar := number_type(name, node)).kind == "c":
        raise TypeError(f"warpfold: {name} takes real numbers, not {describe(scalar)}")
    return scalar


def prepare_softmax(
    name: str, x: Any, axis: Any, where: Any, dtype: Any, offsets: Any, out: Any, stream: Any, check: bool
) -> Pending:
    handle = stream_handle(stream)
    node = input_of(x, where, handle)
    item = _real_type(name, node)
    result = named_type(dtype) or item.inexact
    if result.kind != "f":
        raise TypeError(f"warpfold: {name} has fractions, so dtype={result} does not serve; name a float type")
    if result not in (item.inexact, item.inexact.computed):
        node = mapped(node, lambda each: each, result)
    views, axes = along(node, axis, offsets, handle)
    call = Call(Algorithm[name.upper()], views, [], handle, axes, check=check, nullable=node.nullable())
    return for_each_item(call, result, out)


def prepare_norm(name: str, x: Any, weight: Any, bias: Any, eps: float, result: Any, out: Any, stream: Any) -> Pending:
    """`weight` and `bias` are broadcast to `x`. `result` is the results' type, if that is not the items' own."""
    handle = stream_handle(stream)
    node = node_of(x, handle, in_chunks=True)
    item = _real_type(name, node)
    if not node.shape:
        raise ValueError(f"warpfold: {name} needs an array with an axis")
    parts = [node_of(each, handle) for each in (weight, bias) if each is not None]
    if weight is None and bias is not None:
        parts.insert(0, mapped(numbers(0, ()), lambda _: 1, FLOAT32))
    for part in parts:
        _real_type(name, part)
    items = zipped(node, *parts) if parts else node
    call = Call(Algorithm[name.upper()], [items], [], handle, (-1,), epsilon=float(eps), nullable=node.nullable())
    return for_each_item(call, named_type(result) or item.inexact, out)
