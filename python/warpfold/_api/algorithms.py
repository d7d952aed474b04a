"""The general algorithms, for any reducer or operator."""

from __future__ import annotations

import importlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.lib.array_utils import normalize_axis_tuple

from .._arrays.array import Shape
from .._arrays.libraries import check_labels, dask_array, stream_handle
from .._arrays.recording import breaks_graph
from .._arrays.types import (
    BY_CODE,
    INT64,
    Scalar,
    Type,
    as_type,
    describe,
    elements,
    leaves,
    nested,
    pack,
    whole_number,
)
from .._core.call import Algorithm, Call, Output, first_array, output_into
from .._core.folds import Fold, Reading, folds_of, init_of, is_fused, named_result, result_type
from .._core.results import Results
from .._core.views import Node, as_indices, mask, node_of
from . import gradients as _gradients

if TYPE_CHECKING:
    from .._core.call import Execute

Axis = int | Sequence[int] | None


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


def input_of(x: Any, where: Any, stream: int | None) -> Node:
    return masked_by(node_of(x, stream), where, stream)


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

        # The keys' come first, and the count's last.
        scalars = [BY_CODE.get(code) for code in self.call.plan().outputs()]
        if algorithm == Algorithm.REDUCE_BY_KEY:
            keys = views[1].item
            del scalars[: len(leaves(keys)) if scalars[0] else 1]
        for fold, value in zip(self.folds, empties, strict=True):
            fold.result = result_type(fold, scalars)
            if value is not None:
                fold.empty = pack(value, fold.result, "the empty result")
            if isinstance(named, Scalar):  # A half computes in float32, and is rounded at the end.
                fold.result = nested(fold.result, lambda own: named if own is named.computed else own)
        self.results = [fold.result for fold in self.folds]

    def outputs(self, shape: Shape, out: Any, *, strict: bool = True) -> list[Output]:
        wanted = elements(tuple(self.results))
        if out is None:
            return [Output(element, shape) for element in wanted]
        arrays = arrays_in(out)
        if len(arrays) == 1:
            return [output_into(arrays[0], tuple(wanted), shape, self.call.stream, strict=strict)]
        if len(arrays) != len(wanted):
            raise ValueError(f"warpfold: out holds {len(arrays)} arrays, but the result is {describe(tuple(wanted))}")
        return [output_into(*pair, shape, self.call.stream, strict=strict) for pair in zip(arrays, wanted, strict=True)]

    def assembled(self, arrays: Sequence[Any]) -> Any:
        given = iter(arrays)
        parts = [
            named_result(fold, nested(result, lambda _: next(given)))
            for fold, result in zip(self.folds, self.results, strict=True)
        ]
        return tuple(parts) if self.fused else parts[0]

    def run(self, shape: Shape, out: Any, execute: Execute | None = None, earlier: Any = False) -> Any:
        """The last two are as for `Results`."""
        outputs = self.outputs(shape, out)
        run = Results(self.call, outputs, execute, earlier)
        made = run.produce()
        if out is not None:
            return out
        return self.assembled(
            [run.finish(*pair, item_for_item=self.call.is_scan) for pair in zip(outputs, made, strict=True)]
        )


def arrays_in(out: Any) -> list[Any]:
    return [array for part in out for array in arrays_in(part)] if isinstance(out, tuple) else [out]


def _segments(offsets: Any, stream: int | None) -> tuple[list[Node], int]:
    """The lists of offsets, and how many segments they make."""
    is_pair = (
        isinstance(offsets, tuple)
        and len(offsets) == 2
        and not any(hasattr(each, "__index__") and not getattr(each, "shape", ()) for each in offsets)
    )
    lists = [as_indices(each, stream) for each in (offsets if is_pair else [offsets])]
    check_labels([each for part in lists for each in part.labels()])
    return lists, max(math.prod(lists[0].shape) - (0 if is_pair else 1), 0)


@breaks_graph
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
    if dask_array(x) is not None:
        dask = importlib.import_module("warpfold.dask")
        dask.refuse_options(out, stream)
        return dask.reduce(x, op, axis, init=init, dtype=dtype, where=where, empty=empty)
    handle = stream_handle(stream)
    node = input_of(x, where, handle)
    axes = axes_of(axis, len(node.shape))
    request = Request(Algorithm.REDUCE, [node], op, init, dtype, empty, handle, axes=axes, check=check)
    return request.run(reduced_shape(node.shape, axes), out)


@breaks_graph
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
    """
    handle = stream_handle(stream)
    lists, count = _segments(offsets, handle)
    if (
        _gradients.are_wanted(x)
        and len(lists) == 1
        and (options := _gradients.options(x, op, init, dtype, where, empty, out, stream))
    ):
        return _gradients.operators().segmented_reduce(
            offsets=_gradients.beside(x, offsets, -1), check=check, **options
        )
    node = input_of(_gradients.detached_for(op, x), where, handle)
    request = Request(Algorithm.SEGMENTED_REDUCE, [node, *lists], op, init, dtype, empty, handle, check=check)
    return request.run((count, *node.shape[1:]), out)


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


@breaks_graph
def scan(
    x: Any,
    op: Any,
    init: Any = None,
    *,
    exclusive: bool = False,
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
    The rest is as for `reduce`.
    """
    handle = stream_handle(stream)
    node = input_of(x, where, handle)
    axes = None if axis is None else axes_of(whole_number(axis, "the axis"), len(node.shape)) or None
    algorithm, views, shape = Algorithm.SCAN, [node], node.shape if axes else (node.size,)
    if offsets is not None:
        if axes not in (None, (0,)):
            raise ValueError(f"warpfold: offsets cut the first axis, but axis is {axis}; move that axis to the front")
        algorithm, views, shape = Algorithm.SEGMENTED_SCAN, [node, *_segments(offsets, handle)[0]], node.shape
    request = Request(
        algorithm, views, op, init, dtype, empty, handle, axes=axes, exclusive=bool(exclusive), check=check
    )
    return request.run(shape, out)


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
    node = input_of(x, where, None)
    axes = axes_of(axis, len(node.shape))
    request = Request(Algorithm.REDUCE, [node], op, init, dtype, empty, None, Reading.TRUSTED, axes=axes)
    plan = request.call.plan()

    def facts(number: int, fold: Fold) -> tuple[str, Any, str | None]:
        accumulator: Type = fold.accumulator or BY_CODE[plan.accumulator(number)]
        return fold.name, nested(accumulator, lambda each: each.dtype), str(fold.program) if fold.program else None

    rows = [facts(*pair) for pair in enumerate(request.folds)]
    name, accumulator, steps = zip(*rows, strict=True) if request.fused else rows[0]
    return Explanation(name, accumulator, steps, request, reduced_shape(node.shape, axes))
