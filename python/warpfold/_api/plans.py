"""Plans of groups, from an index or from real keys, and what can be done with one."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays.array import HOST, Array, Buffer, Labels, Shape, place_name
from .._arrays.libraries import borrow, check_labels, is_from, labels_of, stream_handle
from .._arrays.numbering import numbered, of_array, taken
from .._arrays.recording import breaks_graph
from .._arrays.times import times_of
from .._arrays.types import INT64, Scalar, whole_number
from .._core import views
from .._core.call import Settings, copy_beside, first_array, integer_from
from .._core.folds import Extremes, Indexed
from .._core.grouping import Grouping, grouping
from .._core.request import axes_of, input_of
from .._core.results import NoItemError
from .._tracing.elementary import where as choose
from .algorithms import reduce, scan
from .gradients import is_tensor
from .groups import reduce_by_index
from .passes import shape_of
from .times import Placing, TimeFolds


def _is_series(x: Any) -> bool:
    return is_from(type(x), "pandas", "Series")


def _each_array(made: Any, change: Callable[[Any], Any]) -> Any:
    """`change` of each array in a result, in its own tuples."""
    if not isinstance(made, tuple):
        return change(made)
    parts = [_each_array(part, change) for part in made]
    return type(made)(*parts) if isinstance(made, Indexed | Extremes) else tuple(parts)


def _labelled(made: Any, index: Callable[[], Any]) -> Any:
    return _each_array(made, lambda array: array.set_axis(index()) if _is_series(array) else array)


def _like_items(made: Any, all_labels: list[Labels]) -> Any:
    """Results for each item, with the items' index if they have one."""
    indexes = [labels[0][1] for labels in all_labels if labels[0][1] is not None]
    return _labelled(made, lambda: indexes[0]) if indexes else made


@dataclasses.dataclass(frozen=True)
class _Turn:
    """The way to bring an axis to the front, and back."""

    axes: Shape

    @staticmethod
    def of(values: Any, axis: int) -> _Turn:
        if type(axis) is int and axis == 0:
            return _Turn(())
        rank = len(shape_of(values))
        (along,) = axes_of((whole_number(axis, "the axis"),), rank) or ()
        return _Turn((along, *(other for other in range(rank) if other != along)) if along else ())

    def input(self, values: Any, where: Any) -> tuple[Any, Any]:
        """The values, and `where`."""
        if not self.axes or (where is None and is_tensor(values)):
            return self.array(values), where

        def resolve(stream: int | None) -> views.Node:
            node = input_of(values, where, stream, in_chunks=False)
            return _without_labels(node.relaid(self._turned(node.shape), self._turned))

        return views.View(resolve), None

    def _turned(self, extents: Shape) -> Shape:
        return tuple(extents[axis] for axis in self.axes)

    def array(self, given: Any, back: bool = False) -> Any:
        if not self.axes or given is None:
            return given
        axes = tuple(np.argsort(self.axes).tolist()) if back else self.axes

        def turned(array: Any) -> Any:
            if isinstance(array, Buffer):
                raise TypeError("warpfold: arrays of this kind can be grouped only along their first axis")
            return array.permute(axes) if is_tensor(array) else array.transpose(axes)

        return _each_array(given, turned)


def _without_labels(node: views.Node) -> views.Node:
    array = node.array and dataclasses.replace(node.array, labels=())
    return dataclasses.replace(node, array=array, parts=tuple(map(_without_labels, node.parts)))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Groups(Grouping):
    """Which items are in which group, from `wf.group_by` or `wf.groups`. Its arrays must not be changed.

    Group g's positions, rising, are `order[offsets[g]:offsets[g + 1]]`. Those in no group come last. From `group_by`,
    `keys` holds each group's key.
    """

    __module__ = "warpfold"

    def __repr__(self) -> str:
        return f"<warpfold.Groups: {self.order.shape[0]} items in {self.count} groups>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Groups, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    @breaks_graph
    def reduce(
        self,
        values: Any,
        op: Any,
        axis: int = 0,
        *,
        init: Any = None,
        dtype: Any = None,
        where: Any = None,
        empty: Any = None,
        out: Any = None,
        stream: Any = None,
        check: bool = True,
    ) -> Any:
        """What `wf.reduce` gives for each group's items along `axis`, in their order. A Series is indexed by key.

        Arg-reducers give positions in `values`.
        """
        if times := times_of(values):
            folds = TimeFolds(
                times, lambda own, items, keep, no: self.reduce(items, own, axis, where=keep, empty=no), where
            )
            made = folds.fold(op, init, dtype, empty, out)
        else:
            turn = _Turn.of(values, axis)
            items, keep = turn.input(values, where)
            options = {"dtype": dtype, "where": keep, "empty": empty, "stream": stream, "check": check}
            made = reduce_by_index(items, None, self._beside(values), op, init, out=turn.array(out), **options)
            made = turn.array(made, back=True) if out is None else out
        return made if self.keys is None else _labelled(made, lambda: self._key_index)

    @breaks_graph
    def scan(
        self,
        values: Any,
        op: Any,
        axis: int = 0,
        *,
        init: Any = None,
        exclusive: bool = False,
        dtype: Any = None,
        where: Any = None,
        empty: Any = None,
        stream: Any = None,
    ) -> Any:
        """For each item, what `wf.reduce` gives for its group's items up to it, or if `exclusive` for those before it.

        Each result is at its item's place. For an item in no group it is `empty`, or else null or NaN.
        """
        if times := times_of(values):

            def run(own: str, items: Any, keep: Any, no: Any) -> Any:
                return self.scan(items, own, axis, exclusive=exclusive, where=keep, empty=no)

            later_axes = (1,) * (times.ticks.ndim - 1 - (_Turn.of(values, axis).axes or (0,))[0])
            outside = np.asarray(self._numbers).reshape(-1, *later_axes) < 0
            return TimeFolds(times, run, where, Placing.SCAN, outside).fold(op, init, dtype, empty, None)
        plan, turn = self._beside(values), _Turn.of(values, axis)
        node = input_of(*turn.input(values, where), stream_handle(stream), in_chunks=False)
        _check_rows(node.shape, plan.order.shape[0], "items")
        check_labels([*node.labels(), *self.labels], by_rows=True)
        in_order = views.gather(views.View(lambda _: node), plan.order)
        options = {"exclusive": exclusive, "dtype": dtype, "empty": empty, "stream": stream}
        made = plan._unsorted(scan(in_order, op, init, offsets=plan.offsets, check=False, **options), empty, stream)
        return _like_items(turn.array(made, back=True), [*node.labels(), *self.labels])

    @breaks_graph
    def spread(self, results: Any, axis: int = 0, *, empty: Any = None, stream: Any = None) -> Any:
        """For each item, its group's entry of `results` along `axis`; for one in no group, `empty`, or null or NaN."""
        if isinstance(results, tuple):
            return _by_part(results, empty, lambda part, value: self.spread(part, axis, empty=value, stream=stream))
        if _is_series(results):
            plain = sys.modules["pandas"].RangeIndex(len(results))
            if not (type(results.index) is type(plain) and results.index.equals(plain)):
                check_labels([labels_of(results), ((None, plain if self.keys is None else self._key_index),)])
        if times := times_of(results):
            folds = TimeFolds(times, lambda _, items, __, no: self.spread(items, axis, empty=no), None)
            made = folds.fold("first", None, None, empty, None)
        else:
            plan, turn = self._beside(results), _Turn.of(results, axis)
            rows = turn.input(results, None)[0]
            _check_rows(
                shape_of(rows) if hasattr(rows, "shape") else views.node_of(rows, None).shape, self.count, "groups"
            )
            made = turn.array(_copied(views.gather(rows, plan._if_grouped(plan._numbers)), empty, stream), back=True)
        return _like_items(made, list(self.labels))

    @property
    def _is_numpys(self) -> bool:
        return isinstance(self.order if self.index is None else self.index, np.ndarray)

    def _beside(self, values: Any) -> Groups:
        """A plan of NumPy's arrays is copied, once, to tensors and to GPUs. So strings can group those."""
        if isinstance(values, np.ndarray) or _is_series(values) or not self._is_numpys:
            return self
        like = first_array(views.node_of(values.detach() if is_tensor(values) else values, None, in_chunks=True))
        if like is None or (like.device == HOST and not is_tensor(values)):
            return self
        copies = vars(self).setdefault("_copies", {})
        if (place := (like.library, like.device)) not in copies:
            order, offsets = (copy_beside(each, like) for each in (self.order, self.offsets))
            index = copy_beside(self._numbers, like) if is_tensor(order) else None
            copies[place] = Groups(order, offsets, index, self.labels, self.keys)
        made: Groups = copies[place]
        return made

    @functools.cached_property
    def _key_index(self) -> Any:
        """The keys as pandas' labels."""
        pandas = sys.modules["pandas"]

        def index(keys: Any) -> Any:
            if isinstance(keys, pandas.Index | np.ndarray):
                return pandas.Index(keys)
            return pandas.Index(keys.to_pandas() if hasattr(keys, "to_pandas") else keys.tolist())

        return (
            pandas.MultiIndex.from_arrays(list(map(index, self.keys)))
            if isinstance(self.keys, tuple)
            else index(self.keys)
        )

    @functools.cached_property
    def _grouped(self) -> int:
        """How many items are in some group. On a GPU this waits."""
        if isinstance(self.index, np.ndarray):
            return int(np.count_nonzero(self.index >= 0))
        offsets = views.mapped(views.node_of(self.offsets, None), lambda k: k, INT64)
        return integer_from("max", offsets, None, "a plan's first scan or spread waits")

    @functools.cached_property
    def _places(self) -> Any:
        """Where each item is in `order`."""
        _ = self._grouped  # It refuses a capture, in which nothing would be computed to keep.
        return grouping(views.node_of(self.order, None), self.order.shape[0], None, False)[0]

    @functools.cached_property
    def _numbers(self) -> Any:
        """Each item's group, or -1."""
        if self.index is not None:
            return self.index
        count, places = self.count, self._places
        ends = views.View(lambda _: views.node_of(self.offsets, None).flat_part(1, count))
        passed = scan(reduce_by_index(ends, ends, places.shape[0] + 1, "count"), "sum")
        return _copied(views.transform(views.gather(passed, places), lambda g: choose(g < count, g, -1)), None, None)

    def _if_grouped(self, of_each_item: Any) -> Any:
        """Absent for the items in no group."""
        if self._grouped == of_each_item.shape[0]:
            return of_each_item
        return views.masked(of_each_item, views.transform(self._numbers, lambda group: group >= 0))

    def _unsorted(self, made: Any, empty: Any, stream: Any) -> Any:
        """Results that lie in the plan's order, at their items' places."""
        if isinstance(made, Indexed):
            value, index = (None, -1) if empty is None else empty
            return Indexed(self._unsorted(made.value, value, stream), self._positions(made.index, index, stream))
        if isinstance(made, tuple):
            return _by_part(made, empty, lambda part, value: self._unsorted(part, value, stream))
        return _copied(views.gather(made, self._if_grouped(self._places)), empty, stream)

    def _positions(self, within: Any, empty: int, stream: Any) -> Any:
        """The same for an arg-reducer's indices, which count within their groups, and must count in the input."""
        handle = stream_handle(stream)
        own = views.node_of(views.gather(within, self._if_grouped(self._places)), handle)
        starts = views.node_of(views.gather(self.offsets, self._if_grouped(self._numbers)), handle)
        starts = starts.relaid(own.shape, lambda old: old + (0,) * (len(own.shape) - 1))
        places = views.mapped(views.zipped(own, starts), lambda k, start: choose(k < 0, 0, k + start))
        both = views.zipped(own, views.gathered(views.node_of(self.order, handle), places))
        positions = views.mapped(both, lambda k, position: choose(k < 0, k, position))
        return _copied(views.View(lambda _: positions), None if own.nullable() else empty, stream)


Grouping.public = Groups


class _UnsortedGroups(Groups):
    """Sorts its index only when that is needed. On the CPU, most reductions are quicker by the index itself."""

    def __init__(self, **known: Any) -> None:
        vars(self).update(known)

    @property
    def count(self) -> int:
        count: int = vars(self)["count"]
        return count

    @functools.cached_property
    def _sorted(self) -> list[Any]:
        return grouping(views.node_of(self.index, None), self.count, None, False)

    order = property(lambda self: self._sorted[0])
    offsets = property(lambda self: self._sorted[1])


def _by_part(parts: tuple[Any, ...], empty: Any, change: Callable[[Any, Any], Any]) -> Any:
    """`change` of each part of a result and its own empty result."""
    empties = empty or ((None, -1) if isinstance(parts, Indexed) else [None] * len(parts))
    if not isinstance(empties, list | tuple) or len(empties) != len(parts):
        raise TypeError("warpfold: for a tuple of results, empty= must be a tuple with a value, or None, for each")
    made = list(map(change, parts, empties))
    return type(parts)(*made) if isinstance(parts, Indexed | Extremes) else tuple(made)


def _check_rows(shape: Shape, wanted: int, things: str) -> None:
    if shape[:1] != (wanted,):
        raise ValueError(
            f"warpfold: the plan has {wanted} {things}, but the axis has {shape[0] if shape else 'no'} items"
        )


def _copied(items: views.View, empty: Any, stream: Any) -> Any:
    """A view as an array of its own type. An absent item is `empty`, or else null or NaN."""
    item = views.node_of(items, stream_handle(stream)).item
    dtype = item if isinstance(item, Scalar) else None
    try:
        return reduce(items, "first", axis=(), dtype=dtype, empty=empty, stream=stream)
    except NoItemError:
        raise ValueError(
            f"warpfold: an item is in no group, as with a null key, and a result of {item} cannot be NaN; "
            "pass empty= for its value"
        ) from None


@breaks_graph
def groups(index: Any, count: int | None = None, *, stream: Any = None, check: bool = True) -> Groups:
    """Works out which items are in which group, once, from their groups' numbers. A negative one is in no group."""
    handle = stream_handle(stream)
    node = views.as_indices(index, handle)
    order, offsets = grouping(node, count, handle, check)
    return Groups(order, offsets, index.clone() if is_tensor(index) else None, tuple(node.labels()))


def _together(all_numbers: list[Any]) -> list[Any]:
    """On one device, and of one library."""
    others: list[Array] = [borrow(each) for each in all_numbers if not isinstance(each, np.ndarray)]
    if len({(each.library, each.device) for each in others}) > 1:
        places = " and ".join(sorted({place_name(each.device) for each in others}))
        raise ValueError(f"warpfold: the keys are of several libraries or devices, on {places}; move them to one")
    return [copy_beside(each, others[0]) if others and isinstance(each, np.ndarray) else each for each in all_numbers]


@breaks_graph
def group_by(keys: Any, *more_keys: Any) -> Groups:
    """Groups items by one or more columns of keys: strings, categoricals, dates, floats, bools or integers.

    The groups are in the order of their sorted keys, and none is empty. An item with a null or NaN key is in no group.

        >>> plan = group_by(["b", "a", "b"])
        >>> plan.keys.tolist(), plan.reduce([1.0, 2.0, 4.0], "sum").tolist()
        (['a', 'b'], [2.0, 5.0])
    """
    columns = [numbered(column, Settings.threads) for column in (keys, *more_keys)]
    if len(set(lengths := [len(column.numbers) for column in columns])) > 1:
        raise ValueError(f"warpfold: the keys have the lengths {lengths}, but must have one length")
    labels = [each for each in map(labels_of, (keys, *more_keys)) if each]
    check_labels(labels)

    numbers, *rest = _together([column.numbers for column in columns])
    found, count = [columns[0].keys], len(columns[0].keys)
    for column, own in zip(columns[1:], rest, strict=True):
        width = max(len(column.keys), 1)
        numbers, pairs = of_array(numbers * width + own, (numbers >= 0) & (own >= 0))
        found = [*(_taken(each, pairs // width) for each in found), _taken(column.keys, pairs % width)]
        count = len(pairs)

    for each in found:
        if isinstance(each, np.ndarray):
            each.flags.writeable = False
    known = {"index": numbers, "labels": tuple(labels[:1]), "keys": tuple(found) if more_keys else found[0]}
    if isinstance(numbers, np.ndarray):
        return _UnsortedGroups(count=count, **known)
    return Groups(*grouping(views.node_of(numbers, None), count, None, False), **known)


def _taken(keys: Any, positions: Any) -> Any:
    """`positions` are where the numbers are, which is not so for the keys of a column on the host."""
    is_beside = isinstance(positions, np.ndarray) or type(keys) is type(positions)
    return taken(keys, positions if is_beside else np.array(positions.tolist(), np.int64))
