"""The algorithms of cuda.compute, by its names and keywords."""

from __future__ import annotations

import enum
import functools
import operator
import types
from collections.abc import Callable
from typing import Any

from .._arrays.array import Shape
from .._arrays.libraries import library_for, stream_handle
from .._arrays.recording import breaks_graph
from .._arrays.types import describe, leaves
from .._core.cache import cached
from .._core.call import Algorithm, integer_from, output_into
from .._core.folds import Reading
from .._core.request import Request
from .._core.results import Pending, Results
from .._core.views import node_of
from .._tracing.operators import OpKind
from . import algorithms
from .iterators import ENDLESS, Iterator, Writing, ZipIterator, applied, arrays_of, items_of, part_of


class Determinism(enum.Enum):
    """Accepted, and ignored: every result is the same on every GPU and CPU."""

    NOT_GUARANTEED = 0
    RUN_TO_RUN = 1
    GPU_TO_GPU = 2


def _count(given: Any, name: str = "num_items") -> int:
    if (count := operator.index(given)) < 0:
        raise ValueError(f"warpfold: {name} is {count}; it must not be negative")
    return count


def _trimmed(source: Any, count: int) -> Any:
    """An input that is read whole is cached for every length, so a longer array is sliced if that is free."""
    kind: type = type(source)
    shape: Shape = () if isinstance(source, Iterator) else getattr(source, "shape", ())
    if len(shape) == 1 and shape[0] > count and (library := library_for(kind)) and not library.unordered:
        return source[:count]
    return source


def _write(d_out: Any, count: int, stream: Any, call: Callable[[Any], Any]) -> None:
    """`call` takes the array, or the tuple of them, that it must fill."""
    try:
        if isinstance(d_out, Iterator):
            _write_through(d_out, count, stream, call, avoids_own=False)
        else:
            call(part_of(d_out, 0, count))
        return
    except ValueError:
        pass  # The C library refuses an output that overlaps an input, before it writes. Any other refusal comes again.
    _write_through(d_out, count, stream, call, avoids_own=True)


def _write_through(d_out: Any, count: int, stream: Any, call: Callable[[Any], Any], *, avoids_own: bool) -> None:
    if not (own := arrays_of(d_out)):
        Writing(0, None, [], False).arrays_for(d_out, 0)  # It refuses an iterator that cannot be written.
        return
    writing = Writing(count, stream_handle(stream), own[0], avoids_own)
    arrays = tuple(writing.arrays_for(d_out, 0))
    for source, _ in writing.copies if len(own) > 1 else ():
        items_of(source, 0, 0, writing.stream)  # A function that cannot be traced is refused before any write.
    call(arrays)
    for source, targets in reversed(writing.copies):
        _transform((source,), targets, OpKind.IDENTITY, count, stream)


def _pending(request: Request, shape: Shape, out: Any) -> Pending:
    """Results are converted to the arrays' types, number by number."""
    result, stream = tuple(request.results), request.call.stream
    arrays = out if isinstance(out, tuple) else (out,)
    outputs = [output_into(each, result, shape, stream, strict=False) for each in arrays]
    held = tuple(each.element for each in outputs)
    if len(leaves(held)) != len(leaves(result)):
        raise TypeError(f"warpfold: d_out holds {describe(held)}, but a result is {describe(result)}")
    return Pending(Results(request.call, outputs), out)


def reduce_into(
    d_in: Any,
    d_out: Any,
    op: Any,
    h_init: Any = None,
    *earlier_form: Any,
    num_items: int | None = None,
    stream: Any = None,
    determinism: Determinism | None = None,
    check: bool = True,
) -> None:
    """Folds the first `num_items` of `d_in` into the first item of `d_out`. Each is an array or an iterator.

    `op` and `h_init` are as for `reduce`, and the result is converted to `d_out`'s type. The arrays may be on a GPU or
    on the host. The earlier order of cuda.compute, `(d_in, d_out, op, num_items, h_init, stream)`, works too.
    """
    if earlier_form:
        if len(earlier_form) > 2 or num_items is not None:
            raise TypeError("warpfold: reduce_into takes (d_in, d_out, op, h_init), and the rest by keyword")
        num_items, (h_init, stream) = h_init, (*earlier_form, stream)[:2]
    _reduce_into(d_in, d_out, op, h_init, num_items, stream, check)


def _reduce_into(d_in: Any, d_out: Any, op: Any, h_init: Any, num_items: Any, stream: Any, check: bool) -> None:
    d_out = ZipIterator(d_out) if isinstance(d_out, tuple) else d_out
    count = None if num_items is None else _count(num_items)
    if count == 0 and h_init is None and isinstance(op, OpKind | types.FunctionType):  # cuda.compute writes nothing.
        return
    _write(d_out, 1, stream, lambda out: _reduce(d_in, out, op, h_init, count, stream, check))


@cached(arrays="d_in", size="count")
def _reduce(d_in: Any, out: Any, op: Any, h_init: Any, count: int | None, stream: Any, check: bool) -> Pending:
    handle = stream_handle(stream)
    node = node_of(d_in, handle) if count is None else items_of(d_in, 0, count, handle)
    return _pending(Request(Algorithm.REDUCE, [node], op, h_init, None, None, handle, check=check), (), out)


def _scan_into(d_in: Any, d_out: Any, op: Any, init: Any, count: int, stream: Any, exclusive: bool) -> None:
    source = _trimmed(d_in, count)
    _write(d_out, count, stream, lambda out: _scan(source, out, op, init, count, stream, exclusive))


@cached(arrays="d_in", size="count")
def _scan(d_in: Any, out: Any, op: Any, init: Any, count: int, stream: Any, exclusive: bool) -> Pending:
    handle = stream_handle(stream)
    node = items_of(d_in, 0, count, handle)
    return _pending(Request(Algorithm.SCAN, [node], op, init, None, None, handle, exclusive=exclusive), (count,), out)


def inclusive_scan(
    *, d_in: Any, d_out: Any, op: Any, init_value: Any = None, num_items: int, stream: Any = None
) -> None:
    """Writes to item i of `d_out` what `reduce_into` gives for the items up to i. `d_out` may be `d_in`."""
    _scan_into(d_in, d_out, op, init_value, _count(num_items), stream, False)


def exclusive_scan(*, d_in: Any, d_out: Any, op: Any, init_value: Any, num_items: int, stream: Any = None) -> None:
    """As `inclusive_scan`, for the items before i."""
    if init_value is None:
        raise ValueError("warpfold: an exclusive scan needs an init_value, which is its first result")
    _scan_into(d_in, d_out, op, init_value, _count(num_items), stream, True)


def _segmented_reduce_into(
    *,
    d_in: Any,
    d_out: Any,
    num_segments: int,
    start_offsets_in: Any,
    end_offsets_in: Any,
    op: Any,
    h_init: Any,
    max_segment_size: int | None = None,
    stream: Any = None,
    check: bool = True,
) -> None:
    count = _count(num_segments, "num_segments")
    begins, ends = _trimmed(start_offsets_in, count), _trimmed(end_offsets_in, count)
    _write(d_out, count, stream, lambda out: _segments(d_in, begins, ends, out, op, h_init, count, stream, check))


@cached(arrays="d_in begins ends", size="count")
def _segments(
    d_in: Any, begins: Any, ends: Any, out: Any, op: Any, init: Any, count: int, stream: Any, check: bool
) -> Pending:
    handle = stream_handle(stream)
    offsets = [items_of(each, 0, count, handle) for each in (begins, ends)]
    if (node := items_of(d_in, 0, None, handle)).size == ENDLESS:
        length = count and integer_from("max", offsets[1], handle, "an iterator with no end needs the greatest offset")
        node = items_of(d_in, 0, max(length, 0), handle)
    request = Request(Algorithm.SEGMENTED_REDUCE, [node, *offsets], op, init, None, None, handle, check=check)
    return _pending(request, (count,), out)


_segmented_reduce_into.__qualname__ = "segmented_reduce"  # For Python's own messages about keywords.


@functools.wraps(algorithms.segmented_reduce, assigned=("__doc__",))
def segmented_reduce(*operands: Any, **options: Any) -> Any:
    return (_segmented_reduce_into if "d_in" in options else algorithms.segmented_reduce)(*operands, **options)


def _transform_into(sources: tuple[Any, ...], d_out: Any, op: Any, count: int, stream: Any) -> None:
    trimmed = tuple([_trimmed(each, count) for each in sources])
    _write(d_out, count, stream, lambda out: _transform(trimmed, out, op, count, stream))


def _left(a: Any, _: Any) -> Any:
    return a


@cached(arrays="sources", size="count")
def _transform(sources: tuple[Any, ...], out: Any, op: Any, count: int, stream: Any) -> Pending:
    """A reduction over no axis, whose operator is never applied."""
    handle = stream_handle(stream)
    node = applied(op, [items_of(each, 0, count, handle) for each in sources])
    request = Request(Algorithm.REDUCE, [node], _left, None, None, None, handle, Reading.TRUSTED, axes=())
    return _pending(request, (count,), out)


def unary_transform(*, d_in: Any, d_out: Any, op: Any, num_items: int, stream: Any = None) -> None:
    """Writes `op` of each of the first `num_items` of `d_in` to `d_out`, which may be `d_in`."""
    _transform_into((d_in,), d_out, op, _count(num_items), stream)


def binary_transform(*, d_in1: Any, d_in2: Any, d_out: Any, op: Any, num_items: int, stream: Any = None) -> None:
    """As `unary_transform`, for an item of each input."""
    _transform_into((d_in1, d_in2), d_out, op, _count(num_items), stream)


@breaks_graph
def make_reduce_into(
    d_in: Any,
    d_out: Any,
    op: Any,
    h_init: Any = None,
    *,
    determinism: Determinism | None = None,
    compute_capability: Any = None,
) -> Callable[..., int]:
    """Checks the arguments' types, and gives a `reduce_into` that can be called again and again.

    That takes `reduce_into`'s arguments, by default these. It also takes cuda.compute's two phases: with
    `temp_storage=None` it only gives a size, which is 1, since scratch comes from the library's pool.
    """
    Request(Algorithm.REDUCE, [items_of(d_in, 0, 0, None)], op, h_init, None, None, None)

    def run(
        d_in: Any = d_in,
        d_out: Any = d_out,
        op: Any = op,
        h_init: Any = h_init,
        *,
        num_items: int | None = None,
        stream: Any = None,
        check: bool = True,
        temp_storage: Any = True,
    ) -> int:
        if temp_storage is not None:
            _reduce_into(d_in, d_out, op, h_init, num_items, stream, check)
        return 1

    return run


def _reusable(algorithm: Callable[..., None], **defaults: Any) -> Callable[..., int]:
    def run(*, temp_storage: Any = True, **given: Any) -> int:
        if temp_storage is not None:
            algorithm(**defaults | given)
        return 1

    return run


def make_inclusive_scan(
    *, d_in: Any, d_out: Any, op: Any, init_value: Any = None, compute_capability: Any = None
) -> Callable[..., int]:
    """As `make_reduce_into`, for `inclusive_scan`. The types are checked at the first call."""
    return _reusable(inclusive_scan, d_in=d_in, d_out=d_out, op=op, init_value=init_value)


def make_exclusive_scan(
    *, d_in: Any, d_out: Any, op: Any, init_value: Any, compute_capability: Any = None
) -> Callable[..., int]:
    """As `make_inclusive_scan`, for `exclusive_scan`."""
    return _reusable(exclusive_scan, d_in=d_in, d_out=d_out, op=op, init_value=init_value)


def make_segmented_reduce(
    *,
    d_in: Any,
    d_out: Any,
    start_offsets_in: Any,
    end_offsets_in: Any,
    op: Any,
    h_init: Any,
    compute_capability: Any = None,
) -> Callable[..., int]:
    """As `make_inclusive_scan`, for `segmented_reduce` by cuda.compute's keywords."""
    offsets = {"start_offsets_in": start_offsets_in, "end_offsets_in": end_offsets_in}
    return _reusable(_segmented_reduce_into, d_in=d_in, d_out=d_out, op=op, h_init=h_init, **offsets)


def make_unary_transform(*, d_in: Any, d_out: Any, op: Any, compute_capability: Any = None) -> Callable[..., int]:
    """As `make_inclusive_scan`, for `unary_transform`."""
    return _reusable(unary_transform, d_in=d_in, d_out=d_out, op=op)


def make_binary_transform(
    *, d_in1: Any, d_in2: Any, d_out: Any, op: Any, compute_capability: Any = None
) -> Callable[..., int]:
    """As `make_inclusive_scan`, for `binary_transform`."""
    return _reusable(binary_transform, d_in1=d_in1, d_in2=d_in2, d_out=d_out, op=op)
