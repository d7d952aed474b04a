"""One reduce, from any number of chunks, devices and machines."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import operator
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _native
from .._arrays.array import HOST, LEGACY_STREAM, Array, Shape
from .._arrays.host_libraries import MASKED, NULLABLE
from .._arrays.libraries import borrow, stream_handle
from .._arrays.recording import breaks_graph
from .._arrays.types import BY_NAME, FLOAT32, FLOAT64, INT64, Scalar, Type, as_type, whole_number
from .call import Algorithm, Execution, Output, Settings, first_array
from .folds import Reading
from .recipe import Recipe
from .request import Request, axes_of, input_of
from .views import Node

if TYPE_CHECKING:
    from .._native import Arguments

Progress = bool | Callable[[int, int], object]
PICKLE_VERSION = 1
NO_CHUNK = -2  # The axis that a native partial reports before its first chunk.


class Partial:
    """The fold of a range of items within a longer input.

    However the input is cut, and in whatever order the partials are merged, the result has the bits of `reduce`.

        >>> right = Partial("sum", start=2).add([3.0, 4.0])
        >>> float(Partial("sum").add([1.0, 2.0]).merge(right).result())
        10.0

    `start` is the index of the first item to be added, by default 0. Exact sums that are given no start may hold items
    from anywhere, and merge in any order. With `axis`, the chunks are cut along that axis, and there is a result for
    each position in the other axes. `op` and `dtype` are as for `reduce`; a function is traced once, at the first
    chunk. A call that raises leaves the partial as it was.
    """

    __module__ = "warpfold"

    def __init__(self, op: Any, start: int | None = None, *, axis: int | None = None, dtype: Any = None) -> None:
        self._start = None if start is None else whole_number(start, "the start")
        if not 0 <= (self._start or 0) <= 2**62:
            raise ValueError(f"warpfold: the start is {start}; it must lie between 0 and 2^62")
        if axis is not None and not hasattr(axis, "__index__"):
            raise TypeError(f"warpfold: axis is {axis!r}, but a partial runs along one axis, or with None over all")
        self._op, self._dtype, self._axis = op, dtype, None if axis is None else whole_number(axis, "the axis")
        self._held: tuple[Recipe, _native.Partial] | None = None  # None until the items' type is known.
        self._model: Any = None  # A small array of the first chunk's kind and device.
        self._nullable: Array | None = None  # Replaces `_model` once a chunk could hold nulls. It holds no memory.

    @classmethod
    def _of(cls, recipe: Recipe, start_or_bytes: int | bytes | None, axis: int | None = None) -> Self:
        made = cls(None, axis=axis)
        made._held = recipe, recipe.opened(start_or_bytes)
        return made

    @property
    def start(self) -> int:
        """The partial holds the items from `start` up to `end`."""
        return self._held[1].facts()[0] if self._held else self._start or 0

    @property
    def end(self) -> int:
        return self._held[1].facts()[1] if self._held else self._start or 0

    @property
    def shape(self) -> Shape:
        """The shape of the results."""
        return tuple(self._held[1].facts()[3]) if self._held else ()

    def __repr__(self) -> str:
        of = f" of {self._held[1].facts()[4]}" if self._held else ""
        return f"<warpfold.Partial{of} over [{self.start}, {self.end})>"

    def _for(self, item: Type, init: Any = None) -> tuple[Recipe, _native.Partial]:
        if self._held:
            return self._held
        recipe = Recipe.of(self._op, item, self._dtype, init)
        return recipe, recipe.opened(self._start)

    def _axes(self, node: Node) -> Shape | None:
        return None if self._axis is None else axes_of((self._axis,), len(node.shape))

    def _keep(self, recipe: Recipe, state: _native.Partial, node: Node | None = None) -> Self:
        like = first_array(node) if node else None
        if self._model is None and like is not None and not like.library.holds_nulls:
            element = like.element if isinstance(like.element, Scalar) else FLOAT32
            self._model = like.library.finish(like.library.empty((1,), element, like.device)[0], like, False)
        self._note_nulls(node.nullable() if node else None)
        self._held, self._op = (recipe, state), None
        return self

    def _note_nulls(self, source: Array | None) -> None:
        if source and (self._nullable is None or source.library.sums_to_null > self._nullable.library.sums_to_null):
            self._nullable = replace(
                source, owner=None, source=None, address=0, shape=(0,), mask=None, labels=(), is_copy=False
            )

    def _take_kind(self, other: Partial) -> None:
        self._model = other._model if self._model is None else self._model
        self._note_nulls(other._nullable)

    def _set_nulls(self, sums_to_null: bool | None) -> None:
        """Makes the results NumPy arrays, which are masked unless `sums_to_null` is None."""
        self._model = None
        library = MASKED if sums_to_null else NULLABLE
        self._nullable = None if sums_to_null is None else Array(library, None, 0, (0,), None, FLOAT32)

    @property
    def _sums_to_null(self) -> bool | None:
        return self._nullable.library.sums_to_null if self._nullable else None

    def _presence(self, state: _native.Partial) -> Any:
        """For each result, whether any item is present."""
        present = np.empty(self.shape, bool)
        state.presence(present.ctypes.data, present.size)
        return present

    @breaks_graph
    def add(self, chunk: Any, *, where: Any = None, stream: Any = None, check: bool = True) -> Self:
        """Folds the next items on the device that holds them, and waits. The options are those of `reduce`."""
        handle = stream_handle(stream)
        return self._add(input_of(chunk, where, handle), handle, check)

    def _add(self, node: Node, stream: int | None, check: bool, init: Any = None) -> Self:
        recipe, state = self._for(node.item, init)
        made = []

        def execute(run: Execution, plan: _native.Plan, arguments: Arguments) -> None:
            made.append(state.added(plan, arguments, run.device, run.stream, Settings.threads, bool(check)))

        Execution(recipe.states(node, stream, self._axes(node), check).call, []).launch(execute)
        return self._keep(recipe, made[0], node)

    @breaks_graph
    def add_streamed(
        self,
        items: Any,
        *,
        where: Any = None,
        device: int | None = None,
        stream: Any = None,
        chunk_bytes: int = 32 << 20,
        progress: Progress = False,
    ) -> Self:
        """As `add`, but host memory of any size goes through a GPU, which holds two chunks at a time.

        `progress` is True for a line on stderr, or a function that takes the number of items done and the total.
        """
        return self._stream(input_of(items, where, None, in_chunks=False), None, device, stream, chunk_bytes, progress)

    def _stream(
        self, node: Node, init: Any, device: int | None, stream: Any, chunk_bytes: int, progress: Progress
    ) -> Self:
        if not 0 < operator.index(chunk_bytes) < 2**63:
            raise ValueError(f"warpfold: chunk_bytes is {chunk_bytes}; it must lie above 0 and below 2^63")
        if device is not None and not 0 <= operator.index(device) < 2**31:
            raise ValueError(f"warpfold: device is {device}; pass a GPU's number")
        if any(each.array and each.array.device != HOST for each in node.terminals()):
            raise ValueError("warpfold: the input is on a GPU, so it needs no streaming; add or reduce it as it is")
        recipe, state = self._for(node.item, init)
        call = recipe.states(node, None, self._axes(node), False).call
        call.load_compilers()
        place = _native.current_device() if device is None else device, stream_handle(stream) or LEGACY_STREAM
        line = _ProgressLine(shows=progress is True)
        try:
            report = progress if callable(progress) else line.show
            made = state.streamed(call.plan(), call.arguments((), {}), *place, Settings.threads, chunk_bytes, report)
        finally:
            line.close()
        return self._keep(recipe, made, node)

    @breaks_graph
    def scan(
        self,
        chunk: Any,
        init: Any = None,
        *,
        exclusive: bool = False,
        where: Any = None,
        empty: Any = None,
        out: Any = None,
        stream: Any = None,
        check: bool = True,
    ) -> Any:
        """Adds `chunk`, and gives its part of `wf.scan` of the whole input. The partial must start at 0."""
        if self._axis is not None:
            raise ValueError("warpfold: a partial that runs along an axis cannot scan")
        handle = stream_handle(stream)
        node = input_of(chunk, where, handle)
        recipe, state = self._for(node.item)
        made: list[_native.Partial] = []
        written: list[_native.Partial] = []
        nullable = node.nullable()
        request = recipe.request(
            Algorithm.SCAN, node, init, empty, handle, exclusive=bool(exclusive), check=check, nullable=nullable
        )

        def execute(run: Execution, plan: _native.Plan, arguments: Arguments) -> None:
            # No Python code runs between the scan and the append, so Ctrl-C cannot separate them.
            given = [(plan, arguments, run.device, run.stream, Settings.threads, bool(check))]
            (written if any(each.target for each in run.outputs) else made).extend(
                itertools.starmap(state.scanned, given)
            )

        try:
            results = request.pending((node.size,), out, execute, self._presence(state)).run()
        finally:
            if written:  # Ctrl-C is raised only after a scan in place has finished, so the chunk counts as added.
                self._keep(recipe, written[0], node)
        self._keep(recipe, (written or made)[0], node)
        return results

    @breaks_graph
    def merge(self, other: Partial) -> Self:
        """Merges in the partial that comes just before or just after this one.

        A gap, an overlap, or another type or `op` raises ValueError.
        """
        if not isinstance(other, Partial):
            raise TypeError(f"warpfold: merge takes a Partial, not a {type(other).__name__}; for a chunk, use add")
        if (known := self._held or other._held) is None:
            # Neither partial has an item type yet. Any type that both accept reveals a gap or a different reducer.
            with contextlib.suppress(TypeError):
                self._for(INT64)[1].merged(other._for(INT64)[1])
            return self
        (recipe, state), (theirs, more) = self._for(known[0].item), other._for(known[0].item)
        both = state.merged(more)
        if recipe.dtype != theirs.dtype and recipe.states().results != theirs.states().results:
            raise ValueError(
                f"warpfold: one partial has dtype={recipe.dtype}, and the other {theirs.dtype}; they must be the same"
            )
        _, _, axis, shape, _ = both.facts()
        for given in (self._axis, other._axis):
            if axis != NO_CHUNK and given not in ((None,) if axis < 0 else (axis, axis - len(shape) - 1)):
                raise ValueError(
                    f"warpfold: one partial has axis={self._axis}, and the other {other._axis}; they must be the same"
                )
        self._keep(recipe, both)._take_kind(other)
        return self

    def _results(self, init: Any, empty: Any, out: Any, stream: Any) -> tuple[Request, _native.Partial, list[Output]]:
        """Checks the arguments of `result`."""
        handle = stream_handle(stream)
        recipe, state = self._for(FLOAT64 if self._dtype is None else as_type(self._dtype), init)
        like = None if self._model is None or out is not None else borrow(self._model, handle)
        request = recipe.results(init, empty, handle, self._nullable or like)
        if isinstance(request.folds[0].init, Array):
            raise TypeError("warpfold: a partial's result is made on the host, so the init must be there")
        return request, state, request.outputs(self.shape, out)

    @breaks_graph
    def result(
        self, init: Any = None, *, empty: Any = None, out: Any = None, stream: Any = None, shard_only: bool = False
    ) -> Any:
        """Gives what `reduce` would, as an array of the first chunk's kind and device, or in `out`, on any device.

        The partial must start at 0, unless `shard_only` asks for the result of its own items, as if earlier items were
        absent. A partial that has been unpickled or loaded gives NumPy arrays.
        """
        if self.start != 0 and not shard_only:
            raise ValueError(
                f"warpfold: a result needs all earlier items, but those from 0 up to {self.start} are missing; merge "
                "them first, or pass shard_only=True"
            )
        request, state, _ = self._results(init, empty, out, stream)

        def execute(run: Execution, plan: _native.Plan, arguments: Arguments) -> None:
            if run.device == HOST:
                return state.result(plan, arguments)
            sizes = [each.element.storage.itemsize * each.keep for each in run.outputs]
            outputs = arguments[1]
            copies = [
                ctypes.create_string_buffer(count * size) for (_, count), size in zip(outputs, sizes, strict=True)
            ]
            on_host = tuple(
                (address and ctypes.addressof(copy), count)
                for copy, (address, count) in zip(copies, outputs, strict=True)
            )
            state.result(plan, (arguments[0], on_host, *arguments[2:]))
            for copy, (address, _count) in zip(copies, outputs, strict=True):
                _native.copy(run.device, run.stream, address, ctypes.addressof(copy), len(copy))

        return request.pending(self.shape, out, execute, self._presence(state)).run()

    def to_bytes(self) -> bytes:
        """Serialises the partial in the format of docs/format.md, which C and C++ read too."""
        if self._held is None:
            raise ValueError("warpfold: the partial has seen no chunk, so its items have no type; add an empty one")
        return self._held[1].save()

    @classmethod
    def from_bytes(cls, data: Any, op: Any, *, dtype: Any = None, items: Any = None) -> Self:
        """Reads what `to_bytes` gave. `op` and `dtype` must be the original's. Structs need their dtype as `items`."""
        stored = bytes(memoryview(data))
        _, _, axis, _, signature = _native.inspect(stored)
        names = signature.partition(":")[0].split(",")
        if items is None and not all(name in BY_NAME for name in names):
            raise ValueError(f"warpfold: the stored partial is of {signature}, whose items Python cannot hold")
        item = as_type((names[0] if len(names) == 1 else tuple(names)) if items is None else items)
        along = None if axis < 0 else axis
        try:
            return cls._of(Recipe.of(op, item, dtype, None, Reading.TRUSTED), stored, along)
        except ValueError:
            with contextlib.suppress(ValueError):
                return cls._of(Recipe.of(op, item, dtype, None, Reading.VERSION_1), stored, along)
            raise

    def __copy__(self) -> Self:
        made = object.__new__(type(self))
        made.__dict__.update(self.__dict__)
        return made

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        state = {"version": PICKLE_VERSION, "axis": self._axis}
        if self._held is None:
            return state | {
                "op": self._op,
                "start": self.start,
                "has_start": self._start is not None,
                "dtype": self._dtype,
            }
        return state | {
            "recipe": self._held[0].to_plain(),
            "bytes": self.to_bytes(),
            "sums_to_null": self._sums_to_null,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > PICKLE_VERSION:
            raise ValueError(
                f"warpfold: the pickled partial is of version {state['version']}, which is newer than this library's "
                f"{PICKLE_VERSION}; upgrade warpfold"
            )
        if "recipe" in state:
            made = Partial._of(Recipe.from_plain(state["recipe"]), state["bytes"], state["axis"])
            made._set_nulls(state.get("sums_to_null"))
        else:
            # Version 1 also wrote 0 for a partial with no start.
            start = state["start"] or (0 if state.get("has_start") else None)
            made = Partial(state["op"], start, axis=state["axis"], dtype=state["dtype"])
        self.__dict__.update(made.__dict__)


class _ProgressLine:
    def __init__(self, shows: bool) -> None:
        self.shows, self.began, self.shown = shows, time.monotonic(), 0.0

    def show(self, done: int, count: int) -> None:
        now = time.monotonic()
        if self.shows and (now - self.shown > 0.2 or done == count):
            self.shown = now
            share = done * 100 // count if count else 100
            sys.stderr.write(f"\rwarpfold: {share:3}% of {count:,} items in {now - self.began:.1f} s")
            sys.stderr.flush()

    def close(self) -> None:
        if self.shown:
            sys.stderr.write("\n")


@breaks_graph
def reduce_streamed(
    x: Any,
    op: Any,
    init: Any = None,
    *,
    axis: int | None = None,
    dtype: Any = None,
    where: Any = None,
    empty: Any = None,
    out: Any = None,
    device: int | None = None,
    stream: Any = None,
    chunk_bytes: int = 32 << 20,
    progress: Progress = False,
) -> Any:
    """Runs `reduce` on a GPU for host memory or a memory-mapped file of any size. See `Partial.add_streamed`."""
    partial = Partial(op, axis=axis, dtype=dtype)
    return partial._stream(
        input_of(x, where, None, in_chunks=False), init, device, stream, chunk_bytes, progress
    ).result(init, empty=empty, out=out)
