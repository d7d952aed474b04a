"""Iterators, by the names of cuda.compute: flat views that can be read, and some of them written."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._arrays.libraries import borrow
from .._arrays.types import Element, Type, as_type, flattened, leaves
from .._core.views import Node, View, gathered, mapped, node_of, numbers, zipped
from .._tracing.operators import function_for
from .._tracing.structs import Struct, built, struct_parameters

ENDLESS = 2**59


def items_of(source: Any, first: int, count: int | None, stream: int | None) -> Node:
    """`count` items of an iterator or an array, from number `first`; or with None all the rest."""
    if isinstance(source, Iterator):
        return source._items(first, count, stream)
    node = node_of(source, stream)
    return node.flat_part(first, node.size - first if count is None else count)


def arrays_of(source: Any) -> list[Any]:
    return [each for part in source._parts for each in arrays_of(part)] if isinstance(source, Iterator) else [source]


def itself(x: Any) -> Any:
    return x


@dataclass
class Writing:
    """How a call's results reach an output iterator. The call fills arrays. Where those are not the caller's own,
    copies from them follow, the last one listed first."""

    count: int
    stream: int | None
    like: Any  # Temporary arrays are of its kind, on its device.
    avoids_own: bool  # Whether the call may read the caller's arrays, and so must not fill them itself.
    copies: list[tuple[Any, Any]] = field(default_factory=list)

    def temporary(self, element: Element) -> Any:
        like = borrow(self.like, self.stream)
        return like.library.empty((self.count,), element, like.device)[0]

    def temporary_like(self, array: Any) -> Any:
        return self.temporary(borrow(array, self.stream).element)

    def arrays_for(self, output: Any, first: int) -> list[Any]:
        """The arrays to fill, so that `output` gets the results from its item `first` on."""
        if isinstance(output, Iterator):
            return output._arrays_for(self, first)
        own = part_of(output, first, self.count)
        if not self.avoids_own:
            return [own]
        self.copies.append((spare := self.temporary_like(own), own))
        return [spare]


def part_of(array: Any, first: int, count: int) -> Any:
    """Of an output."""
    shape = getattr(array, "shape", None)
    if shape is None or (first == 0 and math.prod(shape) == count):
        return array
    if first < 0 or first + count > math.prod(shape):
        raise ValueError(
            f"warpfold: items {first} to {first + count} are wanted of d_out, which holds {math.prod(shape)}"
        )
    if len(shape) > 1 and (first, count) != (0, 1):
        raise ValueError(f"warpfold: d_out has several axes, so it must hold just the {count} results; pass a flat one")
    return array[(slice(first, first + count),) * len(shape)]


class Iterator(View):
    """A flat view, which may have no end. `iterator + n` starts n items on."""

    def __init__(self, parts: tuple[Any, ...], *options: Any) -> None:
        """`parts` are the arrays and iterators behind it, and `options` all else that it depends on."""
        self._parts, self._options = parts, options
        self._key_parts = (*parts, *options)

    def _items(self, first: int, count: int | None, stream: int | None) -> Node:
        raise TypeError(f"warpfold: a {type(self).__name__} can be written, but not read")

    def _arrays_for(self, writing: Writing, first: int) -> list[Any]:
        raise TypeError(f"warpfold: a {type(self).__name__} can be read, but not written")

    def _resolve(self, stream: int | None) -> Node:
        node = self._items(0, None, stream)
        if node.shape == (ENDLESS,):
            raise ValueError("warpfold: this iterator has no end; pass it to reduce_into, with num_items")
        return node

    def __repr__(self) -> str:
        return f"<warpfold.{type(self).__name__}>"

    def __add__(self, offset: int) -> Iterator:
        return AdvancedIterator((self,), operator.index(offset))


class AdvancedIterator(Iterator):
    def _items(self, first: int, count: int | None, stream: int | None) -> Node:
        return items_of(self._parts[0], first + self._options[0], count, stream)

    def _arrays_for(self, writing: Writing, first: int) -> list[Any]:
        return writing.arrays_for(self._parts[0], first + self._options[0])


def _value_of(given: Any) -> Any:
    """A number or a struct, with its own type."""
    if isinstance(given, Struct):
        return given
    value = np.asarray(given).reshape(())[()]
    return built(value.dtype, iter(flattened(value))) if isinstance(value, np.void) else value


class CountingIterator(Iterator):
    """`start`, `start + 1`, and so on, in the type of `start`."""

    def __init__(self, start: Any) -> None:
        super().__init__((), _value_of(start))

    def _items(self, first: int, count: int | None, stream: int | None) -> Node:
        (start,) = self._options
        places = numbers(first, (ENDLESS if count is None else count,))
        return mapped(places, lambda i: start + i.astype(start.dtype), as_type(start.dtype))


class ConstantIterator(Iterator):
    """`value`, over and over."""

    def __init__(self, value: Any) -> None:
        super().__init__((), _value_of(value))

    def _items(self, first: int, count: int | None, stream: int | None) -> Node:
        (value,) = self._options
        return mapped(numbers(0, (ENDLESS if count is None else count,)), lambda _: value)


class CacheModifiedInputIterator(Iterator):
    """The items of `array`. The library chooses how to load them, whatever `modifier` says."""

    def __init__(self, array: Any, modifier: str = "stream") -> None:
        if modifier not in ("stream", "global", "volatile"):
            raise ValueError(f"warpfold: the modifier is {modifier!r}; it must be 'stream', 'global' or 'volatile'")
        super().__init__((array,))

    def _items(self, first: int, count: int | None, stream: int | None) -> Node:
        return items_of(self._parts[0], first, count, stream)


def applied(function: Any, nodes: list[Node], item: Type | None = None) -> Node:
    """`function` of an item of each node. A zip's item arrives as the struct that its parameter's annotation names."""
    function = function_for(function, len(nodes))
    for place, struct in struct_parameters(function):
        if place < len(nodes) and isinstance(nodes[place].item, tuple):
            nodes[place] = mapped(nodes[place], itself, as_type(struct))
    return mapped(nodes[0], function, item) if len(nodes) == 1 else mapped(zipped(*nodes), function, item, spread=True)


class TransformIterator(Iterator):
    """`transform_op` of each item, converted to `value_type` if that is given."""

    def __init__(self, underlying: Any, transform_op: Any, value_type: Any = None) -> None:
        super().__init__((underlying,), transform_op, None if value_type is None else as_type(value_type))

    def _items(self, first: int, count: int | None, stream: int | None) -> Node:
        function, item = self._options
        return applied(function, [items_of(self._parts[0], first, count, stream)], item)


def _parameter_type(function: Callable[..., Any]) -> Any:
    parameters = list(inspect.signature(function, eval_str=True).parameters.values()) if callable(function) else []
    if len(parameters) != 1 or parameters[0].annotation is inspect.Parameter.empty:
        raise ValueError(
            "warpfold: a TransformOutputIterator needs the type of its results; pass output_value_type, or a function "
            "of exactly one argument with a type annotation"
        )
    return parameters[0].annotation


class TransformOutputIterator(Iterator):
    """Writes `transform_op` of each result to `underlying`.

    The result is first converted to `output_value_type`, by default the annotation of the function's parameter.
    """

    def __init__(self, underlying: Any, transform_op: Any, output_value_type: Any = None) -> None:
        given = _parameter_type(transform_op) if output_value_type is None else output_value_type
        super().__init__((underlying,), transform_op, as_type(given))

    def _arrays_for(self, writing: Writing, first: int) -> list[Any]:
        function, item = self._options
        spares = [writing.temporary(scalar) for scalar in leaves(item)]
        results = TransformIterator(ZipIterator(*spares), itself, item)
        targets = tuple(writing.arrays_for(self._parts[0], first))
        writing.copies.append((TransformIterator(results, function), targets))
        return spares


class DiscardIterator(Iterator):
    """Drops what is written to it. In a zip it stands for an item of `reference_iterator`, or else for one number."""

    def __init__(self, reference_iterator: Any = None) -> None:
        is_plain = reference_iterator is None or isinstance(reference_iterator, DiscardIterator)
        if not (is_plain or isinstance(reference_iterator, View) or hasattr(reference_iterator, "shape")):
            raise TypeError("warpfold: reference_iterator must be an array or an iterator")
        super().__init__((), as_type(np.int8) if is_plain else items_of(reference_iterator, 0, 0, None).item)

    def _arrays_for(self, writing: Writing, first: int) -> list[Any]:
        return [writing.temporary(scalar) for scalar in leaves(self._options[0])]


class ReverseIterator(Iterator):
    """An array from its last item to its first; or an iterator backwards from where it stands."""

    def __init__(self, underlying: Any) -> None:
        super().__init__((underlying,))

    def _start(self, stream: int | None) -> int:
        return 0 if isinstance(self._parts[0], Iterator) else node_of(self._parts[0], stream).size - 1

    def _items(self, first: int, count: int | None, stream: int | None) -> Node:
        last = self._start(stream) - first
        if count is None and isinstance(self._parts[0], Iterator):
            if self._parts[0]._items(0, None, stream).size != ENDLESS:
                raise ValueError("warpfold: the length of a reversed iterator is not known; reverse its arrays instead")
            count = ENDLESS
        count = last + 1 if count is None else count
        forward = items_of(self._parts[0], last + 1 - count, count, stream)
        return forward.relaid((count,), lambda old: (-old[0],), max(count - 1, 0))

    def _arrays_for(self, writing: Writing, first: int) -> list[Any]:
        owns = writing.arrays_for(self._parts[0], self._start(writing.stream) - first + 1 - writing.count)
        spares = list(map(writing.temporary_like, owns))
        writing.copies += zip(map(ReverseIterator, spares), owns, strict=True)
        return spares


class ZipIterator(Iterator):
    """A tuple of the inputs' items at each place, until the shortest ends. It can be written if they can."""

    def __init__(self, *args: Any) -> None:
        super().__init__(tuple(args[0]) if len(args) == 1 and isinstance(args[0], list | tuple) else args)
        if not self._parts:
            raise ValueError("warpfold: ZipIterator needs an input")

    def _items(self, first: int, count: int | None, stream: int | None) -> Node:
        if count is None:
            count = min(items_of(part, first, None, stream).size for part in self._parts)
        return zipped(*(items_of(part, first, count, stream) for part in self._parts))

    def _arrays_for(self, writing: Writing, first: int) -> list[Any]:
        return [each for part in self._parts for each in writing.arrays_for(part, first)]


class PermutationIterator(Iterator):
    """`values[i]` for each `i` of `indices`."""

    def __init__(self, values: Any, indices: Any) -> None:
        super().__init__((values, indices))

    def _items(self, first: int, count: int | None, stream: int | None) -> Node:
        values, indices = self._parts
        return gathered(items_of(values, 0, None, stream), items_of(indices, first, count, stream))
