"""The general algorithms, for any reducer or operator."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import dask
from .._arrays.array import Shape
from .._arrays.libraries import check_labels, dask_array, stream_handle
from .._arrays.recording import breaks_graph
from .._arrays.times import times_of
from .._arrays.types import (
    BY_CODE,
    INT64,
    Type,
    elements,
    nested,
    whole_number,
)
from .._core.cache import cached
from .._core.call import Algorithm, Output, first_array
from .._core.folds import Fold, Reading
from .._core.request import Axis, Request, axes_of, input_of, reduced_shape, segments_of
from .._core.results import Results
from .._core.views import node_of
from . import gradients
from .times import Placing, TimeFolds, as_keys


def reduce(
    x: Any,
    op: Any,
    init: Any = None,
    *,
    axis: Axis = None,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    out: Any = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """Folds `x` over `axis`, or over all its items, in the fixed order.

    `op` is a reducer or its name, a known operator, any plain function of two values of one type, or a tuple of those,
    which run in one pass. It need not commute, but must be associative up to rounding: a function that is not is
    refused. `init` joins on the left.

    `dtype` is the accumulator; by default the type of `op(init, item)`. Items are absent unless `where` is true.
    `empty` is the result where none is present. `out` is an array, or for tuples a tuple of arrays. Work on a GPU goes
    on `stream`, or else the array's current one; there `check=False` skips the wait that finds bad offsets and indices.
    """
    return _reduce(x, op, init, axis, dtype, where, empty, out, stream, check)


@cached(arrays="x where")
def _reduce(
    x: Any, op: Any, init: Any, axis: Axis, dtype: Any, where: Any, empty: Any, out: Any, stream: Any, check: bool
) -> Any:
    if times := times_of(x):
        folds = TimeFolds(
            times, lambda own, items, keep, no: reduce(items, own, axis=axis, where=keep, empty=no), where
        )
        return folds.fold(op, init, dtype, empty, out)
    if dask_array(x) is not None:
        dask.refuse_options(out, stream)
        return dask.reduce(x, op, axis, init=init, dtype=dtype, where=where, empty=empty)
    handle = stream_handle(stream)
    node = input_of(x, where, handle)
    axes = axes_of(axis, len(node.shape))
    request = Request(Algorithm.REDUCE, [node], op, init, dtype, empty, handle, axes=axes, check=check)
    return request.pending(reduced_shape(node.shape, axes), out)


def segmented_reduce(
    x: Any,
    offsets: Any,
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
    """What `reduce` gives for each segment of the first axis of `x`.

    `offsets` is n + 1 integers, or a tuple of n begins and n ends. A segment may be empty, so a function that is no
    known operator needs `init` or `empty`. The rest is as for `reduce`.

    In place of these arguments it takes cuda.compute's keywords: `d_in`, `d_out`, `num_segments`, `start_offsets_in`,
    `end_offsets_in`, `op`, `h_init`, `max_segment_size` and `stream`.
    """
    return _segmented_reduce(x, offsets, op, init, dtype, where, empty, out, stream, check)


@cached(arrays="x offsets where")
def _segmented_reduce(
    x: Any, offsets: Any, op: Any, init: Any, dtype: Any, where: Any, empty: Any, out: Any, stream: Any, check: bool
) -> Any:
    if times := times_of(x):
        folds = TimeFolds(
            times, lambda own, items, keep, no: segmented_reduce(items, offsets, own, where=keep, empty=no), where
        )
        return folds.fold(op, init, dtype, empty, out)
    handle = stream_handle(stream)
    lists, count = segments_of(offsets, handle)
    if (
        gradients.are_wanted(x)
        and len(lists) == 1
        and (options := gradients.options(x, op, init, dtype, where, empty, out, stream))
    ):
        return gradients.operators().segmented_reduce(offsets=gradients.beside(x, offsets, -1), check=check, **options)
    node = input_of(gradients.detached_for(op, x), where, handle)
    request = Request(
        Algorithm.SEGMENTED_REDUCE, [node, *lists], op, init, dtype, empty, handle, check=check, borrows_scratch=True
    )
    return request.pending((count, *node.shape[1:]), out)


@breaks_graph
def reduce_by_key(
    keys: Any,
    values: Any,
    op: Any,
    init: Any = None,
    *,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    out: Any = None,
    stream: Any = None,
    check: bool = True,
) -> tuple[Any, Any]:
    """The first key of each run of adjacent equal `keys`, and what `reduce` gives for its `values`.

    It waits, to learn the number of runs. `out` must have a row for each key, and its first rows are returned. The
    rest is as for `reduce`.
    """
    if dates := times_of(keys):
        (ticks, _), results = reduce_by_key(
            as_keys(dates), values, op, init, dtype=dtype, where=where, empty=empty, out=out
        )
        return dates.restored(ticks, False), results
    if times := times_of(values):
        folds = TimeFolds(
            times, lambda own, items, keep, no: reduce_by_key(keys, items, own, where=keep, empty=no)[1], where
        )
        return reduce_by_key(keys, keys, "count")[0], folds.fold(op, init, dtype, empty, out)
    handle = stream_handle(stream)
    node, guide = input_of(values, where, handle), node_of(keys, handle)
    check_labels(node.labels() + guide.labels(), by_rows=True)
    request = Request(Algorithm.REDUCE_BY_KEY, [node, guide], op, init, dtype, empty, handle, check=check)
    firsts = [Output(element, guide.shape) for element in elements(guide.item)]
    results = request.outputs(node.shape, out)
    if any(
        each.target and (each.target.library.unordered or each.target.is_copy or not each.target.is_packed)
        for each in results
    ):
        raise ValueError("warpfold: reduce_by_key's out must be contiguous, and of NumPy, PyTorch or CuPy")
    run = Results(request.call, [*firsts, *results, Output(INT64, ())])
    run.refuse_capture("the size of reduce_by_key's result depends on the data")
    *made, count = run.produce()
    runs = run.read_integer(count)
    trimmed = [
        run.library.first_rows(array, runs) if each.out is None else array[:runs]
        for each, array in zip(run.outputs, made, strict=False)
    ]
    like = first_array(guide)
    of_keys = like if like and like.library is run.library else run.like
    key_arrays = iter([run.library.finish(array, of_keys, False) for array in trimmed[: len(firsts)]])
    finished = [run.finish(*pair) for pair in zip(results, trimmed[len(firsts) :], strict=True)]
    is_one_out = out is not None and len(finished) == 1
    return nested(guide.item, lambda _: next(key_arrays)), finished[0] if is_one_out else request.assembled(finished)


def scan(
    x: Any,
    op: Any,
    init: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    offsets: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    out: Any = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """For each item, what `reduce` gives for those up to it, or if `exclusive` for those before it: the same bits.

    It runs along `axis`; or afresh in each segment of the first axis that n + 1 `offsets` mark; or else over all items,
    which gives a flat result. Places in no segment are zero, or left as they are in `out`, which may be `x` itself.
    With `reverse`, each result is what `reduce` gives with the earlier items absent, and `init` joins on the right.
    The rest is as for `reduce`.
    """
    return _scan(x, op, init, exclusive, reverse, offsets, axis, dtype, where, empty, out, stream, check)


@cached(arrays="x offsets where")
def _scan(
    x: Any,
    op: Any,
    init: Any,
    exclusive: bool,
    reverse: bool,
    offsets: Any,
    axis: int | None,
    dtype: Any,
    where: Any,
    empty: Any,
    out: Any,
    stream: Any,
    check: bool,
) -> Any:
    if times := times_of(x):

        def run(own: str, items: Any, keep: Any, no: Any) -> Any:
            return scan(
                items, own, exclusive=exclusive, reverse=reverse, offsets=offsets, axis=axis, where=keep, empty=no
            )

        return TimeFolds(times, run, where, Placing.SCAN).fold(op, init, dtype, empty, out)
    handle = stream_handle(stream)
    node = input_of(x, where, handle)
    axes = None if axis is None else axes_of(whole_number(axis, "the axis"), len(node.shape)) or None
    algorithm, views, shape = Algorithm.SCAN, [node], node.shape if axes else (node.size,)
    if offsets is not None:
        if axes not in (None, (0,)):
            raise ValueError(f"warpfold: offsets cut the first axis, but axis is {axis}; move that axis to the front")
        algorithm, views, shape = Algorithm.SEGMENTED_SCAN, [node, *segments_of(offsets, handle)[0]], node.shape
    request = Request(
        algorithm,
        views,
        op,
        init,
        dtype,
        empty,
        handle,
        axes=axes,
        exclusive=bool(exclusive),
        reverse=bool(reverse),
        check=check,
    )
    return request.pending(shape, out)


@dataclass(frozen=True)
class Explanation:
    """How `reduce` would run. For a tuple of reducers the first three are tuples."""

    operator: Any  #: The known operator or reducer that runs, such as "plus"; or else "custom".
    accumulator: Any  #: A NumPy dtype, or a tuple of them.
    steps: Any  #: A traced function that is no known operator, as text; or else None.
    _request: Request = field(repr=False, compare=False)
    _shape: Shape = field(repr=False, compare=False)

    def ptx(self, arch: int | str = 90) -> str:
        """The kernels for a GPU of that architecture, such as 90 or "sm_90". It needs NVRTC, but no GPU."""
        return self._compile(arch, as_ptx=True)

    def compile(self, arch: int | str = 90) -> None:
        """Puts those kernels in the caches, ahead of the first call."""
        self._compile(arch, as_ptx=False)

    def _compile(self, arch: int | str, as_ptx: bool) -> str:
        number = int(arch.removeprefix("sm_").removeprefix("compute_")) if isinstance(arch, str) else arch
        call, outputs = self._request.call, self._request.outputs(self._shape, None)
        plan = call.plan(outputs)
        call.load_compilers()
        return plan.compile(call.arguments(((0, 0),) * len(outputs), {}), number, as_ptx)


@breaks_graph
def explain(
    x: Any, op: Any, init: Any = None, *, axis: Axis = None, dtype: Any = None, where: Any = None, empty: Any = None
) -> Explanation:
    """What `reduce` would choose for these arguments. Nothing is read from `x`, and no function is refused."""
    node = input_of(x, where, None, in_chunks=False)
    axes = axes_of(axis, len(node.shape))
    request = Request(Algorithm.REDUCE, [node], op, init, dtype, empty, None, Reading.TRUSTED, axes=axes)
    plan = request.call.plan()

    def facts(number: int, fold: Fold) -> tuple[str, Any, str | None]:
        accumulator: Type = fold.accumulator or BY_CODE[plan.accumulator(number)]
        return fold.name, nested(accumulator, lambda each: each.dtype), str(fold.program) if fold.program else None

    rows = [facts(*pair) for pair in enumerate(request.folds)]
    name, accumulator, steps = zip(*rows, strict=True) if request.fused else rows[0]
    return Explanation(name, accumulator, steps, request, reduced_shape(node.shape, axes))
