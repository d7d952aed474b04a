"""The operators over segments and groups of rows, and `gather`, which is the transpose of their sum."""

from typing import Any

import torch
from torch import Tensor
from torch.types import Number

from .._core import grouping as _groups
from .._core.cache import cached
from .._core.call import Algorithm
from .._core.request import Request, input_of
from .._core.results import Pending
from .._core.views import node_of
from ..reducers import Reducer
from ._formulas import DIFFERENTIABLE, REDUCERS, Pieces, gradient, result_dtype
from ._operator import Operator

_OPTIONS = "str op, Tensor? where=None, Scalar? empty=None, SymInt correction=0, bool check=True"


def known(op: str) -> str:
    name = {"max": "amax", "min": "amin"}.get(op, op)
    if name not in DIFFERENTIABLE:
        raise ValueError(f"warpfold: {op!r} has no gradient; these have: {', '.join(DIFFERENTIABLE)}")
    return name


def can_wait(x: Tensor) -> bool:
    """Whether the host may read it now."""
    return not (x.is_cuda and torch.cuda.is_current_stream_capturing())


@cached(arrays="values lists where", size="groups")
def _fold(
    values: Tensor,
    lists: tuple[Tensor, ...],
    groups: int | None,
    op: str,
    where: Tensor | None,
    empty: Number | None,
    correction: int,
    check: bool,
) -> Pending:
    """With no `groups`, `lists` holds offsets; with them, an index or a grouping's two arrays."""
    algorithm = Algorithm.SEGMENTED_REDUCE if groups is None else Algorithm.REDUCE_BY_INDEX
    count = max(lists[0].numel() - 1, 0) if groups is None else _groups.checked_count(groups)
    reducer = Reducer(REDUCERS.get(op, op), correction if op in ("var", "std") else 0)
    views = [input_of(values, where, None), *(node_of(each, None) for each in lists)]
    request = Request(
        algorithm, views, reducer, None, None, empty, None, check=check, groups=count, borrows_scratch=True
    )
    return request.pending((count, *values.shape[1:]), None)


def _results(made: Any, op: str, values: Tensor) -> Tensor:
    results: Tensor = made.index if op.startswith("arg") else made
    return results.to(result_dtype(op, values.dtype))


def _like_rows(numbers: Tensor, values: Tensor) -> Tensor:
    return numbers.reshape(numbers.shape[0], *[1] * (values.ndim - 1))


def _save(ctx: Any, op: str, values: Tensor, output: Tensor, *others: Tensor | None) -> None:
    ctx.op, ctx.shape, ctx.dtype = op, values.shape, values.dtype
    ctx.save_for_backward(
        None if op in ("sum", "mean") else values, output if op in ("logsumexp", "norm") else None, *others
    )


def _gradient(
    ctx: Any, saved: list[Any], grad: Tensor, reduce: Any, index: Tensor, plan: list[Tensor | None], first: Tensor | int
) -> Tensor:
    """`reduce(items, op, where)` runs the operator again. Its indices count from row `first`.

    The caller passes on the `saved` tensors, since a checkpoint lets them be read only once.
    """
    values, result, where = saved
    items = grad.new_zeros((), dtype=ctx.dtype).expand(ctx.shape) if values is None else values

    def reduce_again(given: Tensor, op: str) -> Tensor:
        is_same_in_each_column = op == "count" and where is None
        made: Tensor = reduce(_like_rows(index, items) if is_same_in_each_column else given, op, where)
        return made

    def present() -> Tensor:
        grouped = _like_rows((index >= 0) & (index < grad.shape[0]), items)
        return grouped if where is None else grouped & where.bool()

    pieces = Pieces(
        reduce_again,
        lambda results: gather(results, index, *plan, False),
        lambda: _like_rows(torch.arange(index.shape[0], device=index.device) - first, items),
        present,
    )
    return gradient(ctx.op, pieces, items, result, grad, ctx.correction, where)


def _segments_forward(
    values: Tensor,
    offsets: Tensor,
    op: str,
    where: Tensor | None = None,
    empty: Number | None = None,
    correction: int = 0,
    check: bool = True,
) -> Tensor:
    return _results(_fold(values, (offsets,), None, op, where, empty, correction, check), op, values)


def _fake_segments(values: Tensor, offsets: Tensor, op: str, *_: object) -> Tensor:
    return values.new_empty((offsets.shape[0] - 1, *values.shape[1:]), dtype=result_dtype(op, values.dtype))


def _save_segments(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    values, offsets, op, where, _, ctx.correction, _ = inputs
    _save(ctx, op, values, output, where, offsets)


def _segments_backward(ctx: Any, grad: Tensor) -> Tensor:
    *saved, offsets = ctx.saved_tensors
    offsets = offsets.long().contiguous()
    index = torch.searchsorted(offsets, torch.arange(ctx.shape[0], device=offsets.device), right=True) - 1
    index = torch.where(index < grad.shape[0], index, -1)

    def reduce(items: Tensor, op: str, where: Tensor | None) -> Any:
        return segmented_reduce(items, offsets, op, where, None, 0, False)

    return _gradient(ctx, saved, grad, reduce, index, [None, None], offsets[index.clamp(min=0)])


segmented_reduce = Operator(
    "segmented_reduce",
    f"Tensor values, Tensor offsets, {_OPTIONS}",
    _segments_forward,
    _fake_segments,
    _save_segments,
    _segments_backward,
    broadcasts=False,
)


@torch.library.custom_op("warpfold::groups", mutates_args=())
def grouping(index: Tensor, count: int, check: bool = True) -> tuple[Tensor, Tensor]:
    order, offsets = _groups.grouping(node_of(index, None), count, None, check)
    return order, offsets


@grouping.register_fake
def _(index: Tensor, count: int, check: bool = True) -> tuple[Tensor, Tensor]:
    return index.new_empty(index.shape, dtype=torch.int64), index.new_empty(count + 1, dtype=torch.int64)


@torch.library.custom_op("warpfold::planned_index", mutates_args=())
def planned_index(index: Tensor, planned: Tensor) -> Tensor:
    """A copy of `index`, which must give the groups that `planned` does."""
    if can_wait(index) and not torch.equal(index.long().clamp(min=-1), planned.long().clamp(min=-1)):
        _groups.refuse_other_index()
    return index.clone()


@planned_index.register_fake
def _(index: Tensor, planned: Tensor) -> Tensor:
    return index.clone()


def _groups_forward(
    values: Tensor,
    index: Tensor,
    groups: int,
    order: Tensor | None,
    offsets: Tensor | None,
    op: str,
    where: Tensor | None = None,
    empty: Number | None = None,
    correction: int = 0,
    check: bool = True,
) -> Tensor:
    lists = (index,) if order is None or offsets is None else (order, offsets)
    return _results(_fold(values, lists, groups, op, where, empty, correction, check), op, values)


def _fake_groups(
    values: Tensor, index: Tensor, groups: int, order: Tensor | None, offsets: Tensor | None, op: str, *_: object
) -> Tensor:
    return values.new_empty((groups, *values.shape[1:]), dtype=result_dtype(op, values.dtype))


def _save_groups(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    values, index, _, order, offsets, op, where, _, ctx.correction, _ = inputs
    _save(ctx, op, values, output, where, index, order, offsets)


def _groups_backward(ctx: Any, grad: Tensor) -> Tensor:
    *saved, index, order, offsets = ctx.saved_tensors

    def reduce(items: Tensor, op: str, where: Tensor | None) -> Any:
        return reduce_by_index(items, index, grad.shape[0], order, offsets, op, where, None, 0, False)

    return _gradient(ctx, saved, grad, reduce, index.long(), [order, offsets], 0)


reduce_by_index = Operator(
    "reduce_by_index",
    f"Tensor values, Tensor index, SymInt groups, Tensor? order, Tensor? offsets, {_OPTIONS}",
    _groups_forward,
    _fake_groups,
    _save_groups,
    _groups_backward,
    broadcasts=False,
)


def _gather_forward(
    values: Tensor, index: Tensor, order: Tensor | None = None, offsets: Tensor | None = None, check: bool = True
) -> Tensor:
    if index.is_floating_point() or index.is_complex() or index.dtype in (torch.bool, torch.uint64):
        raise TypeError(f"warpfold: gather's index must hold integers that fit int64, not {index.dtype}")
    if values.ndim == 0 or index.device != values.device:
        raise ValueError(f"warpfold: gather's values must have an axis, and lie with the index, on {index.device}")
    rows, index = len(values), index.long()
    is_past = index >= rows
    if (check or index.is_cpu) and can_wait(index) and is_past.any():
        place = int(is_past.nonzero()[0])
        raise ValueError(
            f"warpfold: gather: index {int(index[place])} at position {place} is outside the {rows} values"
        )
    is_absent = is_past | (index < 0)
    if len(index) >= rows:  # Then a row of zeros costs less than another pass over the results.
        return (
            torch.cat([values, values.new_zeros((1, *values.shape[1:]))])
            .contiguous()
            .index_select(0, index.masked_fill(is_absent, rows))
        )
    return (
        values.index_select(0, index.masked_fill(is_absent, 0))
        .contiguous()
        .masked_fill_(_like_rows(is_absent, values), 0)
    )


def _fake_gather(values: Tensor, index: Tensor, *_: object) -> Tensor:
    return values.new_empty((index.shape[0], *values.shape[1:]))


def _save_gather(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    values, index, order, offsets, _ = inputs
    ctx.rows = values.shape[0]
    ctx.save_for_backward(index, order, offsets)


def _gather_backward(ctx: Any, grad: Tensor) -> Tensor:
    index, order, offsets = ctx.saved_tensors
    return reduce_by_index(grad, index, ctx.rows, order, offsets, "sum", None, None, 0, False)


gather = Operator(
    "gather",
    "Tensor values, Tensor index, Tensor? order=None, Tensor? offsets=None, bool check=True",
    _gather_forward,
    _fake_gather,
    _save_gather,
    _gather_backward,
    broadcasts=False,
)
