"""Reductions by an unsorted index, or by its plan."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.libraries import check_labels, stream_handle
from .._arrays.times import times_of
from .._arrays.types import INT64, Scalar
from .._core.cache import cached
from .._core.call import Algorithm, Call, Execution, Output, integer_from
from .._core.folds import Fold, Reading, folds_of
from .._core.grouping import Grouping, count_for, refuse_other_index
from .._core.kinds import Trait, has
from .._core.request import Request, input_of
from .._core.views import Node, as_indices, gathered, mapped, node_of, numbers, zipped
from .._tracing.elementary import where
from . import gradients
from .times import TimeFolds


def _serves(plan: Grouping, index: Node, stream: int | None) -> bool:
    """Whether it is known to be the plan of `index`, which takes a wait. One that is not raises."""
    order, offsets, last = node_of(plan.order, stream), node_of(plan.offsets, stream), plan.count
    if index.shape != order.shape:
        raise ValueError(f"warpfold: the plan is for {order.shape[0]} items, but the index has the shape {index.shape}")
    if Execution(Call(Algorithm.REDUCE, [index, order], [Fold("count")], stream), []).is_captured:
        return False

    def total(node: Node) -> int:
        return integer_from("sum", node, stream, "", check=False)

    # Each position that the plan lists must lie in its own group's stretch, and no other item may have a group.
    own = gathered(mapped(index, lambda group: group, INT64), order)
    begins, ends = (
        gathered(offsets, mapped(own, lambda g, k=k: where((g < 0) | (g >= last), last, g + k))) for k in (0, 1)
    )
    listed = total(mapped(zipped(numbers(0, index.shape), begins, ends), lambda i, a, b: (a <= i) & (i < b)))
    if not listed == total(offsets.flat_part(last, 1)) == total(mapped(index, lambda group: group >= 0)):
        refuse_other_index()
    return True


def _as_int64(array: Any, stream: int | None) -> Node:
    """One of a plan's arrays. JAX may hold them in 32 bits."""
    node = node_of(array, stream)
    if node.item is INT64:
        return node
    run = Execution(Call(Algorithm.REDUCE, [node], [Fold("sum", INT64)], stream, axes=()), [Output(INT64, node.shape)])
    return node_of(run.launch()[0], stream)


def _is_quicker_by_index(plan: Grouping, values: Node, op: Any) -> bool:
    """The CPU deals plain numbers out to their groups, in less time than it takes to gather them in a plan's order."""
    is_plain = isinstance(values.item, Scalar) and len(values.shape) == 1 and not values.has_mask
    if not (is_plain and isinstance(plan.index, np.ndarray) and values.shape == plan.index.shape):
        return False
    return not any(has(fold.name, Trait.FINDS_INDEX) for fold in folds_of(op, values.item, None, None, Reading.TRUSTED))


def reduce_by_index(
    values: Any,
    index: Any,
    groups: int | Grouping | None,
    op: Any,
    init: Any = None,
    *,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    out: Any = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """For each g below `groups`, what `reduce` gives for the items or rows whose `index` is g, in the input's order.

    An item whose index is negative or null is in no group. Arg-reducers give positions in `values`. `groups` is their
    number; or None, which waits to find it; or a plan from `wf.groups`, and then `index` should be None: one that is
    given is compared with the plan, which takes a wait. A group may be empty, so a function that is no known operator
    needs `init` or `empty`. The rest is as for `reduce`.
    """
    count = int(groups) if isinstance(groups, np.integer) else groups
    return _reduce_by_index(values, index, count, op, init, dtype, where, empty, out, stream, check)


@cached(arrays="values index where", size="groups")
def _reduce_by_index(
    values: Any,
    index: Any,
    groups: int | Grouping | None,
    op: Any,
    init: Any,
    dtype: Any,
    where: Any,
    empty: Any,
    out: Any,
    stream: Any,
    check: bool,
) -> Any:
    if times := times_of(values):
        folds = TimeFolds(
            times, lambda own, items, keep, no: reduce_by_index(items, index, groups, own, where=keep, empty=no), where
        )
        return folds.fold(op, init, dtype, empty, out)
    handle = stream_handle(stream)
    if isinstance(groups, Grouping) and index is not None and not _serves(groups, as_indices(index, handle), handle):
        groups = groups.count
    if gradients.are_wanted(values) and (
        options := gradients.options(values, op, init, dtype, where, empty, out, stream)
    ):
        count = groups if isinstance(groups, Grouping) else count_for(as_indices(index, handle), groups, handle)
        return gradients.operators().reduce_by_index(
            index=None if isinstance(groups, Grouping) else gradients.beside(values, index, -1),
            groups=count,
            check=check,
            **options,
        )
    node = input_of(gradients.detached_for(op, values), where, handle, in_chunks=False)
    if isinstance(groups, Grouping) and _is_quicker_by_index(groups, node, op):
        lists, count = [node_of(groups.index, handle)], groups.count
    elif isinstance(groups, Grouping):
        lists, count = [_as_int64(each, handle) for each in (groups.order, groups.offsets)], groups.count
    else:
        lists = [as_indices(index, handle)]
        count = count_for(lists[0], groups, handle)
    labels = list(groups.labels) if isinstance(groups, Grouping) and index is None else node_of(index, handle).labels()
    check_labels(node.labels() + labels, by_rows=True)
    request = Request(
        Algorithm.REDUCE_BY_INDEX,
        [node, *lists],
        op,
        init,
        dtype,
        empty,
        handle,
        check=check,
        groups=count,
        is_full=isinstance(groups, Grouping) and groups.keys is not None,
        borrows_scratch=True,
    )
    return request.pending((count, *node.shape[1:]), out)
