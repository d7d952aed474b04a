"""Prepares matrix products."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.array import Shape
from .._arrays.libraries import stream_handle
from .._arrays.types import BOOL, INT64, Scalar, promote
from .call import Algorithm, Call
from .named import named_type, number_type, prepare_reduction
from .request import Request, outputs_for
from .results import Pending, Results
from .views import Kind, Node, node_of, zipped


def product_shape(left: Shape, right: Shape) -> Shape:
    def refuse(reason: str) -> ValueError:
        return ValueError(f"warpfold: matmul's operands have the shapes {left} and {right}, but {reason}")

    if not left or not right:
        raise refuse("each needs an axis")
    if left[-1] != right[-2:][0]:
        raise refuse("the left's rows must be as long as the right's columns")
    try:
        batches = np.broadcast_shapes(left[:-2], right[:-2])
    except ValueError:
        raise refuse("the axes before the last two must broadcast together") from None
    return (*batches, *left[-2:-1], *right[1:][-1:])


def _rows_beside_columns(left: Node, right: Node) -> Node:
    """With the shape of the results, and then an axis along the lines."""
    if len(right.shape) == 1:
        return zipped(left, right)
    added = len(left.shape) > 1

    def as_rows(own: Shape, new: int) -> Shape:
        return (*own[:-1], new, own[-1])

    def as_columns(own: Shape, new: int) -> Shape:
        return (*own[:-2], *[new] * added, own[-1], own[-2])

    return zipped(
        left.relaid(as_rows(left.shape, 1), lambda old: as_rows(old, 0)),
        right.relaid(as_columns(right.shape, 1), lambda old: as_columns(old, 0)),
    )


def prepare_matmul(a: Any, b: Any, dtype: Any, out: Any, stream: Any) -> Any:
    """Gives a `Pending` for what the kernels for matrices take. The rest runs at once, as `dot` along an axis."""
    handle = stream_handle(stream)
    left, right = node_of(a, handle), node_of(b, handle)
    item, other = number_type("matmul", left), number_type("matmul", right)
    if left.labels() or right.labels():
        raise TypeError("warpfold: matmul neither aligns nor keeps labels; pass the values, as from to_numpy()")
    shape, result = (
        product_shape(left.shape, right.shape),
        named_type(dtype) or (item if item is other else promote(item, other)),
    )
    outputs = outputs_for([result], shape, out, handle)
    written = outputs[0].element
    is_plain = left.kind == right.kind == Kind.ARRAY and item is other and item.kind == "f"
    if is_plain and not shape and result is written is item:  # The flat reduce is quicker.
        return prepare_reduction("dot", (a, b), -1, result, False, None, None, out, stream, False, 0, False)
    if is_plain and isinstance(written, Scalar) and {result, written} <= {item, item.computed}:
        return Pending(Results(Call(Algorithm.MATMUL, [left, right], [], handle, borrows_scratch=True), outputs), out)
    pairs = _rows_beside_columns(left, right)
    counted = INT64 if result is BOOL else result
    request = Request(Algorithm.REDUCE, [pairs], "dot", None, counted, None, handle, axes=(len(shape),))
    return Pending(Results(request.call, outputs), out).run()
