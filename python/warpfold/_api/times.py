"""Any algorithm over dates or durations, by one to three runs of it over their integers. NaT acts as NaN does."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numpy as np

from .. import dask
from .._arrays.host_libraries import NUMPY
from .._arrays.times import NAT, Times
from .._arrays.types import INT64
from .._core import views
from .._core.folds import FUNCTIONS, Extremes, Fold, Indexed, Reading, folds_of, is_fused
from .._core.kinds import Trait, has
from .._core.request import arrays_in
from .._tracing.elementary import where
from ..reducers import SkipNan

_SAME = {
    "minimum": "min",
    "maximum": "max",
    "plus": "sum",
    "exact_sum": "sum",
    "logical_or": "any",
    "logical_and": "all",
}
_OF_DATES = ("min", "max", "minmax", "argmin", "argmax", "first", "last", "count", "mean")
_OF_DURATIONS = (*_OF_DATES, "sum", "any", "all")


class Placing(enum.Enum):
    """How an algorithm's results belong to the items."""

    APART = enum.auto()
    ITEM_FOR_ITEM = enum.auto()
    SCAN = enum.auto()  # The same, and a null item has a null result.
    WINDOWS = enum.auto()  # Item for item, and every reducer may have too few items.


def _ticks(times: Times) -> views.View:
    """With their labels, so that those are compared as usual, but with results of NumPy."""
    assert times.like is not None
    node = views.node_of(times.ticks, None)
    assert node.array is not None
    node.array = replace(node.array, library=NUMPY, labels=times.like.labels)
    return views.View(lambda _: node)


def as_keys(times: Times) -> views.View:
    """Each tick beside a float that is NaN for NaT, and so equals nothing."""
    if times.nulls is not None:
        raise TypeError("warpfold: keys cannot be masked, or hold nulls")
    return views.transform(_ticks(times), lambda tick: (tick, where(tick == NAT, np.nan, 0.0)))


def _for_ticks(op: Any) -> Any:
    """A function of integers would not know NaT."""
    if isinstance(op, SkipNan):
        return SkipNan(_for_ticks(op.op))
    if isinstance(op, tuple):
        return tuple(map(_for_ticks, op))
    if isinstance(op, FunctionType) and id(op) not in FUNCTIONS:
        raise TypeError("warpfold: a function of your own takes no dates or durations; pass them as int64")
    return SkipNan("max") if op is np.fmax else SkipNan("min") if op is np.fmin else op


def _overflow(times: Times) -> OverflowError:
    return OverflowError(f"warpfold: a sum does not fit {times.dtype}; convert the items to a longer unit")


def _negated(ticks: Any) -> Any:
    """NaT is its own negative, and so stays the least."""
    return np.negative(ticks)


@dataclass(frozen=True)
class TimeFolds:
    times: Times
    run: Callable[[str, Any, Any, Any], Any]  # Takes a reducer's name, the items, `where` and `empty`.
    where: Any
    placing: Placing = Placing.APART
    outside: Any = None  # Bools for the results of items that are in no group.

    def _input(self, skips_nat: bool, step: Callable[[Any], Any] | None = None) -> tuple[Any, Any]:
        """The items, or `step` of each; and `where`."""
        times, keep = self.times, None if self.where is True else self.where
        if times.like is None:
            keep = None if keep is None else dask.as_arrays([keep])[0]
            if skips_nat:
                keep = times.ticks != NAT if keep is None else (times.ticks != NAT) & keep
            return (times.ticks.map_blocks(step) if step else times.ticks), keep
        items = views.transform(_ticks(times), step) if step else _ticks(times)
        if times.nulls is not None:
            items = views.masked(items, ~times.nulls)
        return (views.masked(items, times.ticks != NAT) if skips_nat and self._has_nat else items), keep

    @property
    def _has_nat(self) -> bool:
        ticks = self.times.ticks
        return self.times.like is None or (ticks.size > 0 and ticks.min() == NAT)

    def _run(self, name: str, skips_nat: bool, empty: Any, step: Callable[[Any], Any] | None = None) -> Any:
        return self.run(name, *self._input(skips_nat, step), empty)

    def ranked(self, name: str, skips_nat: bool) -> tuple[Any, Any]:
        """An input whose least item is the extreme that `name` wants, or a NaT."""
        return self._input(skips_nat, _negated if name.endswith("max") else None)

    def _extreme(self, name: str, skips_nat: bool, empty: int) -> Any:
        is_max, finds_index = name.endswith("max"), name.startswith("arg")
        if self.times.like is None and finds_index:
            raise TypeError(f"warpfold: for a Dask array of times, use wf.{name}")
        stand_in = int(_negated(empty)) if is_max else empty
        items = self.ranked(name, skips_nat)
        least, *index = (
            self.run("argmin", *items, (stand_in, -1)) if finds_index else [self.run("min", *items, stand_in)]
        )
        value = _negated(least) if is_max else least
        return Indexed(value, *index) if finds_index else value

    def _unless_nat(self, made: Any, skips_nat: bool) -> Any:
        """`made` has counted each NaT as 0, if it did not skip them."""
        if skips_nat or not self._has_nat:
            return made
        return np.where(self._run("any", False, False, lambda tick: tick == NAT), NAT, made)

    def _sum(self, skips_nat: bool, empty: int) -> Any:
        step = (lambda tick: where(tick == NAT, 0, tick)) if self._has_nat else None
        try:
            made = self._run("exact_sum", skips_nat, empty, step)
        except OverflowError:
            raise _overflow(self.times) from None
        if self.times.like and np.any(made == NAT) and np.any(self._run("exact_sum", skips_nat, 0, step) == NAT):
            raise _overflow(self.times)
        return self._unless_nat(made, skips_nat)

    def _after(self, start: int, name: str, made: Any, skips_nat: bool) -> Any:
        """With an init on the left of each result that there is."""
        if self.times.like and name == "sum" and np.any((made != NAT) & (made * np.sign(start) >= 2**63 - abs(start))):
            raise _overflow(self.times)
        join = {"min": np.minimum, "max": np.maximum, "sum": np.add}[name]
        made = join(made.astype("m8"), np.int64(start).astype("m8")).astype("i8")
        if self.placing == Placing.WINDOWS:
            return np.where(self._run("any", skips_nat, False, lambda _: True), made, NAT)
        return made

    def _mean(self, skips_nat: bool, empty: int) -> Any:
        """The halves of the ticks are summed apart, so nothing overflows. It rounds towards 0, as NumPy's does."""
        count = self._run("count", skips_nat, 0)
        if self.times.like is not None and np.size(count) and np.max(count) > 2**31:
            raise ValueError("warpfold: a mean of times takes up to 2^31 items")
        high = self._run("sum", skips_nat, 0, lambda tick: tick >> 32)
        low = self._run("sum", skips_nat, 0, lambda tick: tick & 0xFFFFFFFF)
        divisor = np.maximum(count, 1)
        high, low = high + (low >> 32), low & 0xFFFFFFFF
        rest = ((high % divisor) << 32) + low
        floor = ((high // divisor) << 32) + rest // divisor
        mean = np.where((floor < 0) & (rest % divisor != 0) & self.times.is_duration, np.add(floor, 1), floor)
        return self._unless_nat(np.where(count == 0, empty, mean), skips_nat)

    def _restored(self, ticks: Any) -> Any:
        nulls = self.times.nulls
        if self.placing == Placing.SCAN and nulls is not None:
            ticks = np.where(nulls.reshape(ticks.shape), NAT, ticks)
        return self.times.restored(ticks, self.placing != Placing.APART)

    def _numbers(self, made: Any) -> Any:
        return self.times.numbers(made, self.placing != Placing.APART)

    def _one(self, fold: Fold, init: Any, empty: Any) -> Any:
        times, skips_nat = self.times, fold.skip_nan
        name, allowed = _SAME.get(fold.name, fold.name), _OF_DURATIONS if times.is_duration else _OF_DATES
        if name not in allowed:
            raise TypeError(
                f"warpfold: {'this operator' if name == 'custom' else name} is not for {times.dtype}; "
                f"{'durations' if times.is_duration else 'dates'} take only {', '.join(allowed)}"
            )
        if name in ("count", "any", "all"):
            return self._numbers(self._run(name, skips_nat, empty))
        if init is not None and not has(name, Trait.TAKES_INIT):
            raise TypeError(f"warpfold: {name} takes no init; for the result of no items, pass empty=")
        start = None if init is None else times.tick_of(init, "the init")
        given = None if empty is None else times.tick_of(empty, "the empty result")
        if start is not None and given is not None:
            raise TypeError("warpfold: dates and durations take an init or empty=, but not both")
        is_total = name == "sum" and (self.placing != Placing.WINDOWS)
        fallback = given if given is not None else 0 if is_total else NAT

        if name == "minmax":
            return Extremes(*(self._restored(self._extreme(each, skips_nat, fallback)) for each in ("min", "max")))
        if name.startswith("arg"):
            value, index = self._extreme(name, skips_nat, fallback)
            return Indexed(self._restored(value), self._numbers(index))
        if name in ("min", "max"):
            made = self._extreme(name, skips_nat, fallback if start is None else start)
        elif name in ("sum", "mean"):
            made = self._sum(skips_nat, fallback) if name == "sum" else self._mean(skips_nat, fallback)
        else:
            made = self._run(name, skips_nat, fallback)
        if start is not None:
            made = self._after(start, name, made, skips_nat)
        if self.outside is not None and given is None:
            made = np.where(self.outside, NAT, made)
        return self._restored(made)

    def fold(self, op: Any, init: Any, dtype: Any, empty: Any, out: Any) -> Any:
        """What the algorithm gives for these of its arguments."""
        if dtype is not None and not (np.dtype(dtype).kind in "Mm" and np.dtype(dtype) == self.times.dtype):
            raise TypeError(f"warpfold: the results of {self.times.dtype} keep that type; convert the items first")
        folds = folds_of(_for_ticks(op), INT64, None, None, Reading.TRUSTED)
        if not is_fused(op):
            return _into(out, self._one(folds[0], init, empty))
        empties = [None] * len(folds) if empty is None else empty
        if init is not None or not isinstance(empties, list | tuple) or len(empties) != len(folds):
            raise TypeError("warpfold: a tuple of reducers takes no init, and as empty= a value, or None, for each")
        return _into(out, tuple(self._one(fold, None, value) for fold, value in zip(folds, empties, strict=True)))


def _into(out: Any, made: Any) -> Any:
    if out is None:
        return made
    targets, parts = arrays_in(out), arrays_in(made)
    fits = len(targets) == len(parts) and all(
        type(target) is np.ndarray
        and isinstance(part, np.ndarray | np.generic)
        and not np.ma.is_masked(part)
        and (target.shape, target.dtype) == (part.shape, part.dtype)
        for target, part in zip(targets, parts, strict=True)
    )
    if not fits:
        raise TypeError("warpfold: for dates and durations, out must be NumPy's, with the result's shape and dtype")
    for target, part in zip(targets, parts, strict=True):
        target[...] = part
    return out
