"""`reduce_into` and iterators, by the names and keywords of cuda.compute."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays.libraries import stream_handle
from .._arrays.recording import breaks_graph
from .._arrays.types import as_type, flattened
from .._core.cache import cached
from .._core.call import Algorithm
from .._core.request import Request
from .._core.results import Pending, Results
from .._core.views import Node, View, gathered, mapped, node_of, numbers, zipped
from .._tracing.structs import Struct, built

ENDLESS = 2**59


class Determinism(enum.Enum):
    """Accepted, and ignored: every result is the same on every GPU and CPU."""

    NOT_GUARANTEED = 0
    RUN_TO_RUN = 1
    GPU_TO_GPU = 2


def _items(source: Any, first: int, count: int | None, stream: int | None) -> Node:
    """`count` items of an iterator or an array, from number `first`; or with None all the rest."""
    if isinstance(source, Iterator):
        return source._items(first, count, stream)
    node = node_of(source, stream)
    size = math.prod(node.shape)
    return node.flat_part(first, size - first if count is None else count)


class Iterator(View):
    """A flat view, which may have no end. `iterator + n` starts n items on."""

    def __init__(self, items: Callable[[int, int | None, int | None], Node], key_parts: tuple[Any, ...]) -> None:
        self._items = items
        super().__init__(self._whole, key_parts)

    def _whole(self, stream: int | None) -> Node:
        node = self._items(0, None, stream)
        if node.shape == (ENDLESS,):
            raise ValueError("warpfold: this iterator has no end; pass it to reduce_into, with num_items")
        return node

    def __add__(self, offset: int) -> Iterator:
        offset = operator.index(offset)
        return Iterator(lambda first, count, stream: self._items(first + offset, count, stream), (self, offset))


def _value_of(given: Any) -> Any:
    """A number or a struct, with its own type."""
    if isinstance(given, Struct):
        return given
    value = np.asarray(given).reshape(())[()]
    return built(value.dtype, iter(flattened(value))) if isinstance(value, np.void) else value


class CountingIterator(Iterator):
    """`start`, `start + 1`, and so on, in the type of `start`."""

    def __init__(self, start: Any) -> None:
        start = _value_of(start)

        def items(first: int, count: int | None, _: int | None) -> Node:
            places = numbers(first, (ENDLESS if count is None else count,))
            return mapped(places, lambda i: start + i.astype(start.dtype), as_type(start.dtype))

        super().__init__(items, (start,))


class ConstantIterator(Iterator):
    """`value`, over and over."""

    def __init__(self, value: Any) -> None:
        value = _value_of(value)
        super().__init__(
            lambda _first, count, _stream: mapped(numbers(0, (ENDLESS if count is None else count,)), lambda _: value),
            (value,),
        )


class TransformIterator(Iterator):
    """`transform_op` of each item."""

    def __init__(self, underlying: Any, transform_op: Callable[..., Any]) -> None:
        super().__init__(lambda *part: mapped(_items(underlying, *part), transform_op), (underlying, transform_op))


class ZipIterator(Iterator):
    """A tuple of the inputs' items at each place, until the shortest ends. Of arrays, it can be `d_out` too."""

    def __init__(self, *args: Any) -> None:
        self._parts = tuple(args[0]) if len(args) == 1 and isinstance(args[0], list | tuple) else args
        if not self._parts:
            raise ValueError("warpfold: ZipIterator needs an input")

        def items(first: int, count: int | None, stream: int | None) -> Node:
            if count is None:
                count = min(_items(part, first, None, stream).shape[0] for part in self._parts)
            return zipped(*(_items(part, first, count, stream) for part in self._parts))

        super().__init__(items, self._parts)


class PermutationIterator(Iterator):
    """`values[i]` for each `i` of `indices`."""

    def __init__(self, values: Any, indices: Any) -> None:
        super().__init__(
            lambda first, count, stream: gathered(
                _items(values, 0, None, stream), _items(indices, first, count, stream)
            ),
            (values, indices),
        )


def _arrays(d_out: Any) -> Any:
    return tuple(map(_arrays, d_out._parts)) if isinstance(d_out, ZipIterator) else d_out


def _first_item(array: Any) -> Any:
    """A longer `d_out` gets the result in its first item."""
    if isinstance(array, tuple):
        return tuple(map(_first_item, array))
    shape = getattr(array, "shape", ())
    return array[(slice(1),) * len(shape)] if math.prod(shape) > 1 else array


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
    """Folds the first `num_items` of `d_in`, an array or an iterator, into the first item of `d_out`.

    `op` and `h_init` are as for `reduce`, and the result is converted to `d_out`'s type. The arrays may be on a GPU or
    on the host. The earlier order of cuda.compute, `(d_in, d_out, op, num_items, h_init, stream)`, works too.
    """
    if len(earlier_form) > 2 or (earlier_form and num_items is not None):
        raise TypeError("warpfold: reduce_into takes (d_in, d_out, op, h_init), and the rest by keyword")
    if earlier_form:
        num_items, (h_init, stream) = h_init, (*earlier_form, stream)[:2]
    _reduce_into(d_in, d_out, op, h_init, None if num_items is None else operator.index(num_items), stream, check)


@cached(arrays="d_in", size="num_items")
def _reduce_into(d_in: Any, out: Any, op: Any, h_init: Any, num_items: int | None, stream: Any, check: bool) -> Pending:
    if num_items is not None and num_items < 0:
        raise ValueError(f"warpfold: num_items is {num_items}; it must not be negative")
    handle = stream_handle(stream)
    node = node_of(d_in, handle) if num_items is None else _items(d_in, 0, num_items, handle)
    request = Request(Algorithm.REDUCE, [node], op, h_init, None, None, handle, check=check)
    return Pending(Results(request.call, request.outputs((), _first_item(_arrays(out)), strict=False)), out)


@breaks_graph
def make_reduce_into(
    d_in: Any, d_out: Any, op: Any, h_init: Any = None, *, determinism: Determinism | None = None
) -> Callable[..., int]:
    """Checks the arguments' types, and gives a `reduce_into` that can be called again and again.

    That takes `reduce_into`'s arguments, by default these. It also takes cuda.compute's two phases: with
    `temp_storage=None` it only gives a size, which is 1, since scratch comes from the library's pool.
    """
    request = Request(Algorithm.REDUCE, [_items(d_in, 0, 0, None)], op, h_init, None, None, None)
    request.call.plan(request.outputs((), _first_item(_arrays(d_out)), strict=False))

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
            _reduce_into(
                d_in, d_out, op, h_init, None if num_items is None else operator.index(num_items), stream, check
            )
        return 1

    return run
