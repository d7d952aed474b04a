"""Reductions by an unsorted index, and their reusable plan."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

from . import _gradients
from ._algorithms import Request, input_of
from ._call import Algorithm, Call, Output, Run
from ._folds import Fold
from ._libraries import stream_handle
from ._types import INT64
from ._views import Node, as_indices, node_of


@dataclass(frozen=True, eq=False)
class Groups:
    """A stable grouping, from `wf.groups`, on its index's device. Its arrays must not be changed.

    Group g's positions, rising, are `order[offsets[g]:offsets[g + 1]]`.
    """

    __module__ = "warpfold"

    order: Any
    offsets: Any
    index: Any = None  #: A copy, if it was a tensor: gradients need it.

    @property
    def count(self) -> int:
        count: int = self.offsets.shape[0] - 1
        return count


def checked_count(given: Any) -> int:
    if not 0 <= operator.index(given) <= 2**46:
        raise ValueError(f"warpfold: the number of groups is {given}; it must lie between 0 and 2^46")
    return operator.index(given)


def _count_for(index: Node, given: Any, stream: int | None) -> int:
    if given is not None:
        return checked_count(given)
    run = Run(Call(Algorithm.REDUCE, [index], [Fold("max", INT64)], stream), [Output(INT64, ())])
    run.refuse_capture("with no number of groups, the size of the result depends on the data")
    return checked_count(max(run.read_integer(run.launch()[0]) + 1, 0))


def grouping(index: Any, count: int | None, stream: int | None, check: bool) -> list[Any]:
    """The order and the offsets."""
    node = as_indices(index, stream)
    count = _count_for(node, count, stream)
    call = Call(Algorithm.GROUP, [node], [Fold("count")], stream, check=check, groups=count, borrows_scratch=True)
    return Run(call, [Output(INT64, node.shape), Output(INT64, (count + 1,))]).launch()


def groups(index: Any, count: int | None = None, *, stream: Any = None, check: bool = True) -> Groups:
    """Works out which items are in which group, once, for any number of calls of `reduce_by_index`."""
    order, offsets = grouping(index, count, stream_handle(stream), check)
    return Groups(order, offsets, index.clone() if _gradients.is_tensor(index) else None)


def reduce_by_index(
    values: Any,
    index: Any,
    groups: int | Groups | None,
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
    number; or None, which waits to find it; or a plan from `wf.groups`, and then `index` may be None. A group may be
    empty, so a function that is no known operator needs `init` or `empty`. The rest is as for `reduce`.
    """
    handle = stream_handle(stream)
    if (
        isinstance(groups, Groups)
        and index is not None
        and (shape := node_of(index, handle).shape) != tuple(groups.order.shape)
    ):
        raise ValueError(
            f"warpfold: the plan is for {groups.order.shape[0]} items, but the index has the shape {shape}"
        )
    if _gradients.are_wanted(values) and (
        options := _gradients.options(values, op, init, dtype, where, empty, out, stream)
    ):
        count = groups if isinstance(groups, Groups) else _count_for(as_indices(index, handle), groups, handle)
        return _gradients.operators().reduce_by_index(
            index=None if isinstance(groups, Groups) else _gradients.beside(values, index, -1),
            groups=count,
            check=check,
            **options,
        )
    node = input_of(_gradients.detached_for(op, values), where, handle)
    if isinstance(groups, Groups):
        lists, count = [node_of(groups.order, handle), node_of(groups.offsets, handle)], groups.count
    else:
        lists = [as_indices(index, handle)]
        count = _count_for(lists[0], groups, handle)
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
        borrows_scratch=True,
    )
    return request.run((count, *node.shape[1:]), out)
