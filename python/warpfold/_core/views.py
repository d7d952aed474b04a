"""Lazy inputs. A view holds the caller's objects; a call that is prepared turns it into a tree over their memory."""

from __future__ import annotations

import builtins
import dataclasses
import enum
import inspect
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays.array import Array, Labels, Shape, packed_strides
from .._arrays.libraries import borrow, borrow_in_chunks, check_labels
from .._arrays.types import BOOL, INT64, MOST_FIELDS, Scalar, Type, as_type, describe, leaves, spec_of
from .._tracing.elementary import where
from .._tracing.program import Flagged, Program
from .._tracing.trace import Trace, settled

if TYPE_CHECKING:
    from .._native import ViewSpec


MOST_ARRAYS = 256


class Kind(enum.IntEnum):
    """wf_view_kind."""

    ARRAY = 0
    BITMAP = enum.auto()
    IOTA = enum.auto()
    ZIP = enum.auto()
    TRANSFORM = enum.auto()
    GATHER = enum.auto()
    MASKED = enum.auto()
    CHUNKS = enum.auto()
    BITMAP_CHUNKS = enum.auto()
    GATHER_ROWS = enum.auto()


@dataclasses.dataclass(slots=True)
class Node:
    kind: Kind
    item: Type
    shape: Shape
    parts: tuple[Node, ...] = ()
    program: Program | None = None
    # Of the kinds that have no parts.
    array: Array | None = None
    strides: Shape | None = None
    offset: int = 0
    masks_nulls: bool = False  # It is an array under its own mask.

    def __post_init__(self) -> None:
        # A view that is used twice counts twice, so the work on nested ones could double with each.
        if self.parts and (len(self.terminals()) > MOST_ARRAYS or len(leaves(self.item)) > MOST_FIELDS):
            raise ValueError(
                f"warpfold: the views hold more than {MOST_ARRAYS} arrays, or an item more than {MOST_FIELDS} numbers, "
                "if each use of a view is counted; use one transform in place of several"
            )

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def has_mask(self) -> bool:
        return self.kind == Kind.MASKED or any(part.has_mask for part in self.parts)

    def nullable(self) -> Array | None:
        """The first array behind the items, and not their masks, that can hold nulls; at best one whose sums can."""
        if not self.parts:
            return self.array if self.array is not None and self.array.library.holds_nulls else None
        found = (part.nullable() for part in (self.parts[:1] if self.kind == Kind.MASKED else self.parts))
        return max(filter(None, found), key=lambda array: array.library.sums_to_null, default=None)

    def unmasked(self) -> Node:
        """With only nulls absent."""
        if self.kind == Kind.MASKED and not self.masks_nulls:
            return self.parts[0].unmasked()
        return dataclasses.replace(self, parts=tuple(part.unmasked() for part in self.parts))

    def labels(self) -> list[Labels]:
        """Of each array whose items are paired by position with this one's."""
        if not self.parts:
            return [self.array.labels] if self.array is not None and self.array.labels else []
        return [each for part in self.parts[self.kind in (Kind.GATHER, Kind.GATHER_ROWS) :] for each in part.labels()]

    def terminals(self) -> list[Node]:
        return [each for part in self.parts for each in part.terminals()] if self.parts else [self]

    def spec(self, constants: list[int]) -> ViewSpec:
        parts = tuple([part.spec(constants) for part in self.parts])
        element = spec_of(self.item) if self.kind in (Kind.ARRAY, Kind.CHUNKS) else 0
        return self.kind, element, parts, self.program.spec(constants) if self.program else None

    def relaid(self, shape: Shape, strides: Callable[[Shape], Shape], first_row: int = 0) -> Node:
        """The same memory in another shape. `strides` gives each array's new ones from its old."""
        if self.kind == Kind.GATHER_ROWS:
            return _gathered_by_item(*self.parts).relaid(shape, strides, first_row)
        if self.parts:
            fixed = self.parts[:1] if self.kind == Kind.GATHER else ()
            moved = (part.relaid(shape, strides, first_row) for part in self.parts[len(fixed) :])
            return dataclasses.replace(self, shape=shape, parts=(*fixed, *moved))
        old = self.strides or packed_strides(self.shape)
        return dataclasses.replace(
            self, shape=shape, strides=strides(old), offset=self.offset + (first_row and first_row * old[0])
        )

    def broadcast_to(self, shape: Shape, role: str) -> Node:
        if shape == self.shape:
            return self
        added = len(shape) - len(self.shape)
        if added < 0 or any(
            own not in (1, wanted) for own, wanted in builtins.zip(self.shape, shape[added:], strict=True)
        ):
            raise ValueError(f"warpfold: {role} has the shape {self.shape}, which does not broadcast to {shape}")
        return self.relaid(
            shape,
            lambda old: (
                (0,) * added
                + tuple(0 if own == 1 else step for own, step in builtins.zip(self.shape, old, strict=True))
            ),
        )

    def flat_part(self, first: int, count: int) -> Node:
        """`count` items in row-major order, from number `first`."""
        if first < 0 or first + count > self.size:
            raise ValueError(
                f"warpfold: items {first} to {first + count} are wanted of an input that holds {self.size}"
            )
        if len(self.shape) == 1:
            return self.relaid((count,), lambda old: old, first)
        if self.kind == Kind.ARRAY and self.array is not None and self.array.is_packed:
            return dataclasses.replace(self, shape=(count,), strides=None, offset=self.offset + first)
        return Node(Kind.GATHER, self.item, (count,), (self, numbers(first, (count,))))


class View:
    """An input whose items are computed as they are needed. Every function takes one in place of an array."""

    __module__ = "warpfold"
    _key_parts: tuple[Any, ...] | None = None  # All that `_resolve` reads, for the key of a cached call.

    def __init__(self, resolve: Callable[[int | None], Node], key_parts: tuple[Any, ...] | None = None) -> None:
        self._resolve = resolve
        self._key_parts = key_parts

    @property
    def shape(self) -> Shape:
        return self._resolve(None).shape

    def __repr__(self) -> str:
        node = self._resolve(None)
        return f"<warpfold.View {node.shape} of {describe(node.item)}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        raise TypeError("warpfold: a view has no memory; pass it to one of warpfold's functions")


def node_of(given: Any, stream: int | None, *, in_chunks: bool = False) -> Node:
    if isinstance(given, View):
        return given._resolve(stream)
    return _array_node((borrow_in_chunks if in_chunks else borrow)(given, stream))


def _array_node(array: Array) -> Node:
    of_items, of_bits = (Kind.CHUNKS, Kind.BITMAP_CHUNKS) if array.is_chunked else (Kind.ARRAY, Kind.BITMAP)
    kind = of_items if array.first_bit is None else of_bits
    node = Node(kind, array.element, array.shape, (), None, array, array.strides, array.first_bit or 0)
    if array.mask is not None:
        node = mask(node, _array_node(array.mask))
        node.masks_nulls = True
    return node


def numbers(first: int, shape: Shape, strides: Shape | None = None) -> Node:
    return Node(Kind.IOTA, INT64, shape, strides=strides, offset=first)


def mask(node: Node, flags: Node) -> Node:
    if not isinstance(flags.item, Scalar) or flags.item.kind not in "biu":
        raise TypeError(f"warpfold: a mask must hold bools, not {describe(flags.item)}")
    check_labels(node.labels() + flags.labels())
    return Node(Kind.MASKED, node.item, node.shape, (node, flags.broadcast_to(node.shape, "the mask")))


def zipped(*nodes: Node) -> Node:
    check_labels([each for node in nodes for each in node.labels()])
    shape = (
        np.broadcast_shapes(*(node.shape for node in nodes))
        if len({node.shape for node in nodes}) > 1
        else nodes[0].shape
    )
    parts = tuple(node.broadcast_to(shape, "an input") for node in nodes)
    return Node(Kind.ZIP, tuple(node.item for node in nodes), shape, parts)


def _takes_fields(function: Callable[..., Any], item: Type) -> bool:
    """Whether it wants a zip's fields as separate arguments."""
    if not isinstance(item, tuple):
        return False
    if isinstance(function, np.ufunc):
        return function.nin == len(item)
    try:
        inspect.signature(function).bind(item)
    except TypeError:
        return True
    except ValueError:  # Builtins such as min have no signature.
        pass
    return False


def mapped(node: Node, function: Callable[..., Any], item: Type | None = None, *, spread: bool = False) -> Node:
    """With `spread` a zip's fields are separate arguments, even if `function` could take them as one."""
    spread = spread or _takes_fields(function, node.item)
    trace = Trace(function, node.item if isinstance(node.item, tuple) and spread else [node.item])
    item = item or settled(trace.type)
    return Node(Kind.TRANSFORM, item, node.shape, (node,), trace.program(item))


def gathered(values: Node, indices: Node) -> Node:
    if not isinstance(indices.item, Scalar) or indices.item.kind not in "iu":
        raise TypeError(f"warpfold: gather's indices must be integers, not {describe(indices.item)}")
    if not values.shape:
        raise ValueError("warpfold: gather's values have no axis")
    row = values.shape[1:]
    kind = Kind.GATHER_ROWS if row else Kind.GATHER
    return Node(kind, values.item, (*indices.shape, *row), (values, without_nans(indices)))


def _gathered_by_item(values: Node, indices: Node) -> Node:
    """A gather of rows with an index for each item, so that it can be given any strides."""
    rows, *row = values.shape
    shape, width = (*indices.shape, *row), math.prod(row)
    each_row = indices.relaid(shape, lambda old: old + (0,) * len(row))
    within = numbers(0, shape, (0,) * len(indices.shape) + packed_strides(tuple(row)))
    places = mapped(zipped(each_row, within), lambda i, k: where((i >= 0) & (i < rows), i.astype("i8") * width + k, -1))
    return Node(Kind.GATHER, values.item, shape, (values, places))


def transform(x: Any, function: Callable[..., Any], *, dtype: Any = None) -> View:
    """`function` of each item. Over a zip it may take the fields as separate arguments.

    The function sees its globals and its closure as they are at each call.
    """
    return View(
        lambda stream: mapped(node_of(x, stream), function, None if dtype is None else as_type(dtype)),
        ("transform", x, function, dtype),
    )


def zip(first: Any, *rest: Any) -> View:
    """A tuple of the inputs' items at each place. They are broadcast together."""
    return View(lambda stream: zipped(*(node_of(each, stream) for each in (first, *rest))), ("zip", first, rest))


def gather(values: Any, indices: Any) -> View:
    """`values[indices]`: items, or rows. A negative index is an error, like one past the end."""
    return View(
        lambda stream: gathered(node_of(values, stream), as_indices(indices, stream)), ("gather", values, indices)
    )


def masked(x: Any, keep: Any) -> View:
    """`x`, with each item absent where `keep` is false. It keeps its place in the order, and its index."""
    return View(lambda stream: mask(node_of(x, stream), node_of(keep, stream)), ("masked", x, keep))


def iota(start: int, stop: int | None = None) -> View:
    """The int64 numbers of `range(start, stop)`, or of `range(start)`."""
    first, last = (0, operator.index(start)) if stop is None else (operator.index(start), operator.index(stop))
    if not -(2**63) <= first < 2**63 or last > 2**63 or last - first >= 2**60:
        raise ValueError(f"warpfold: iota from {first} to {last} does not fit int64, or has 2^60 items or more")
    return View(lambda _: numbers(first, (max(last - first, 0),)), ("iota", first, last))


def as_indices(given: Any, stream: int | None) -> Node:
    """NumPy would make an empty list floats."""
    node = node_of(given, stream)
    return numbers(0, node.shape) if isinstance(given, list | tuple) and 0 in node.shape else without_nans(node)


def _flagged(node: Node) -> tuple[Node, list[Flagged]]:
    """With a bool added for each field that may come from a NaN that became an integer; and where each field now is."""
    if not node.parts:
        return node, [(place, None) for place in range(len(leaves(node.item)))]
    if node.kind == Kind.ZIP:
        parts: list[Node] = []
        fields: list[Flagged] = []
        for part, own in map(_flagged, node.parts):
            before = sum(len(leaves(each.item)) for each in parts)
            fields += [(before + place, None if flag is None else before + flag) for place, flag in own]
            parts.append(part)
        return dataclasses.replace(node, item=tuple(part.item for part in parts), parts=tuple(parts)), fields
    source, fields = _flagged(node.parts[0])
    if node.program is None:
        return dataclasses.replace(node, item=source.item, parts=(source, *node.parts[1:])), fields
    program, fields = node.program.flagging_nans(fields)
    item = (node.item, *[BOOL] * (len(program.results) - len(fields)))
    return dataclasses.replace(node, item=item, parts=(source,), program=program), fields


def without_nans(indices: Node) -> Node:
    """A NaN converts to the integer 0, which is a good index. This makes every index that comes from one -1."""
    if not indices.parts or not isinstance(indices.item, Scalar) or indices.item.kind not in "iu":
        return indices
    node, [(_, flag)] = _flagged(indices)
    if flag is None:
        return indices
    node.item = tuple(leaves(node.item))
    return mapped(node, lambda index, is_nan: where(is_nan, -1, index.astype("i8")))
