"""One call of the C library: where it runs, its plan, its outputs, and the ordering of its streams."""

from __future__ import annotations

import ctypes
import enum
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _native
from .._arrays.array import BUFFERS, HOST, LEGACY_STREAM, Array, Buffer, Library, Shape, place_name, shares_memory
from .._arrays.host_libraries import NUMPY, NumPy
from .._arrays.libraries import borrow, library_for
from .._arrays.types import INT8, INT64, Element, Scalar, Type, element_of, leaves, spec_of
from .._tracing.program import Program
from .folds import Fold
from .toolkit import preload
from .views import Node

if TYPE_CHECKING:
    from .._native import Arguments, ArraySpec

    #: What a run does in place of `Plan.run`.
    Execute = Callable[["Execution", _native.Plan, Arguments], None]

make_plan = functools.lru_cache(maxsize=1024)(_native.Plan)


class Algorithm(enum.IntEnum):
    """wf_algorithm."""

    REDUCE = 0
    SEGMENTED_REDUCE = enum.auto()
    REDUCE_BY_KEY = enum.auto()
    SCAN = enum.auto()
    SEGMENTED_SCAN = enum.auto()
    SCAN_BY_KEY = enum.auto()
    REDUCE_BY_INDEX = enum.auto()
    GROUP = enum.auto()
    ROLLING = enum.auto()
    REDUCE_THEN_TRANSFORM = enum.auto()
    SOFTMAX = enum.auto()
    LOG_SOFTMAX = enum.auto()
    RMS_NORM = enum.auto()
    LAYER_NORM = enum.auto()
    MATMUL = enum.auto()


_KEEPING_NULLS = {
    Algorithm.SCAN,
    Algorithm.SEGMENTED_SCAN,
    *list(Algorithm)[Algorithm.REDUCE_THEN_TRANSFORM : Algorithm.MATMUL],
}


class Window(NamedTuple):
    """wf_window."""

    length: int = 0
    min_count: int = 0
    center: bool = False


class LineFunctions(NamedTuple):
    """As in wf_spec."""

    transform: Program | None = None
    terms: tuple[Program, ...] = ()
    summary: Program | None = None


class Settings:
    threads = 0


def set_num_threads(count: int | None) -> None:
    """Sets the most threads that a call on the CPU uses. None means OpenMP's default. No result depends on it."""
    if count is not None and operator.index(count) < 1:
        raise ValueError(f"warpfold: asked for {count} threads; pass 1 or more, or None for the default")
    Settings.threads = min(count or 0, 2**31 - 1)


@dataclass(slots=True)
class Output:
    """An array that a call fills: `out`, or else a new one. With neither `keep` nor `out` its results are dropped."""

    element: Element
    shape: Shape
    out: Any = None
    keep: bool = True
    target: Array | None = None  # `out`, borrowed.
    nulls: Any = None  # Bools, once it is known that some results are null.


def _gave_a_copy(out: Any, target: Array, stream: int | None) -> bool:
    """A library that we know takes a copy back. Of others, not all say that they copy, but two copies lie apart."""
    if library_for(type(out)) is not None and not target.labels:  # type: ignore[arg-type]
        return False
    return target.is_copy or (0 not in target.shape and borrow(out, stream).address != target.address)


def output_into(out: Any, result: Type, shape: Shape, stream: int | None, *, strict: bool = True) -> Output:
    """Unless `strict`, any number type serves, and any shape with as many items."""
    if isinstance(out, list | tuple | range | int | float | complex | np.generic):
        raise TypeError(f"warpfold: out must be an array, not a {type(out).__name__}")
    target = borrow(out, stream)
    if target.read_only or target.mask is not None:
        raise ValueError("warpfold: out is read-only, or masked; pass an array that can be written")
    if _gave_a_copy(out, target, stream):
        raise ValueError(
            f"warpfold: out is a {type(out).__name__} that gives a copy of its memory, so the results would be lost; "
            "pass an array that can be written, and copy from that"
        )
    if not target.is_packed and (target.library.unordered or target.may_repeat_items):
        raise ValueError(
            "warpfold: out repeats its items, or is strided and of a library that cannot copy; pass a contiguous one"
        )
    if target.shape != shape and (strict or math.prod(target.shape) != math.prod(shape)):
        raise ValueError(f"warpfold: out has the shape {target.shape}, but the result has {shape}")
    ranks = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
    for given, wanted in zip(leaves(result), leaves(target.element), strict=False):
        if strict and ranks[given.kind] > ranks[wanted.kind]:
            raise TypeError(f"warpfold: out holds {wanted}, which would lose part of each {given} result")
    return Output(target.element, target.shape, out, target=target)


@dataclass(slots=True)
class Call:
    algorithm: Algorithm
    views: Sequence[Node]  # The input, and then the keys or the offsets.
    folds: Sequence[Fold]
    stream: int | None = None
    axes: Shape | None = None
    exclusive: bool = False
    check: bool = True
    groups: int = 0
    is_full: bool = False  # No group is empty.
    window: Window = field(default_factory=Window)
    reverse: bool = False
    functions: LineFunctions = field(default_factory=LineFunctions)
    epsilon: float = 0.0
    fills_nulls: bool = False  # A scan gives the result so far at a null's place, and not a null.
    borrows_scratch: bool = False  # From its arrays' allocator, which keeps large blocks that the C library's does not.
    nullable: Array | None = None  # An array that can hold nulls, whose kind the results then are.
    constants: list[int] = field(default_factory=list)

    @property
    def leaves_gaps(self) -> bool:
        return self.keeps_nulls and len(self.views) > 1

    @property
    def init(self) -> bytes | Array | None:
        return self.folds[0].init if self.folds else None

    @property
    def keeps_nulls(self) -> bool:
        """Whether each item has a result, which is null if the item is."""
        return self.algorithm in _KEEPING_NULLS

    @property
    def is_item_for_item(self) -> bool:
        return self.keeps_nulls or self.algorithm == Algorithm.ROLLING

    @property
    def may_lack_items(self) -> bool:
        """Whether a result may have no item, or too few, for any cause but NaN."""
        has_pieces = self.algorithm in (Algorithm.SEGMENTED_REDUCE, Algorithm.REDUCE_BY_INDEX) and not self.is_full
        items = self.views[0]
        return has_pieces or self.exclusive or self.window.min_count > 1 or items.has_mask or items.size == 0

    def plan(self, outputs: Sequence[Output] = ()) -> _native.Plan:
        self.constants = []
        views = tuple([view.spec(self.constants) for view in self.views])
        folds = tuple([fold.spec(self.constants) for fold in self.folds])
        transform, terms, summary = self.functions
        functions = (
            transform.spec(self.constants) if transform else None,
            tuple([term.spec(self.constants) for term in terms]),
            summary.spec(self.constants) if summary else None,
        )
        types = tuple([spec_of(each.element) for each in outputs])
        return make_plan(self.algorithm, self.exclusive, self.reverse, views, folds, types, functions)

    def arguments(self, outputs: tuple[tuple[int, int], ...], moved: dict[int, Any]) -> Arguments:
        """`moved` has the copies of some arrays, by identity."""
        inputs: list[ArraySpec] = []
        for view in self.views:
            for node in view.terminals():
                array = node.array
                address = 0 if array is None else moved[id(array)].address if id(array) in moved else array.address
                inputs.append((address, node.shape, node.strides, node.offset))
        start = self.init.address if isinstance(self.init, Array) else self.init
        empties = tuple([fold.empty for fold in self.folds])
        return (
            tuple(inputs),
            outputs,
            self.axes,
            tuple(self.constants),
            start,
            empties,
            self.groups,
            self.window,
            self.epsilon,
        )

    def load_compilers(self) -> None:
        preload("nvrtc")
        if any(fold.code and fold.code.ltoir for fold in self.folds):
            preload("nvJitLink")


def first_array(view: Node) -> Array | None:
    return next((node.array for node in view.terminals() if node.array is not None and not node.array.portable), None)


class Execution:
    """A call in its place.

    Its stream follows those of its arrays, and they then follow it. So each library may go on allocating, freeing and
    reading on its own stream, as if the work had run there.
    """

    def __init__(self, call: Call, outputs: Sequence[Output]) -> None:
        self.call, self.outputs = call, outputs
        self.scratch: Any = None  # It is freed only once its library's stream follows ours.
        arrays = [node.array for view in call.views for node in view.terminals() if node.array is not None]
        arrays += [each for each in (call.init, *(output.target for output in outputs)) if isinstance(each, Array)]
        self.portable = [array for array in arrays if array.portable]
        self.arrays = [array for array in arrays if not array.portable]

        devices = {array.device for array in self.arrays}
        if len(devices) > 1:
            raise ValueError(
                f"warpfold: the arrays are on {' and '.join(map(place_name, sorted(devices)))}; move them to one"
            )
        if devices == {HOST} and call.stream is not None:
            raise ValueError("warpfold: a stream was given, but the arrays are on the host")
        self.device = devices.pop() if devices else HOST if call.stream is None else _native.current_device()
        self.like = call.nullable or (self.arrays[0] if self.arrays else None)
        self.library: Library = self.like.library if self.like else NUMPY if self.device == HOST else BUFFERS
        self.stream = call.stream or (self.like.stream if self.like else LEGACY_STREAM)
        streams = {self.stream, *(array.stream for array in self.arrays)}
        #: Of several streams, those that are being captured. The work must be in that graph too.
        self.captured = (
            {each for each in streams if _native.is_capturing(self.device, each)} if len(streams) > 1 else set()
        )
        if self.captured and call.stream is None and self.stream not in self.captured:
            self.stream = min(self.captured)
        self.others = streams - {self.stream}

    @property
    def is_captured(self) -> bool:
        return bool(self.captured) or (self.device != HOST and _native.is_capturing(self.device, self.stream))

    @property
    def waits(self) -> bool:
        """Whether some array could be freed or read with no regard to the call's stream."""
        libraries = {self.library, *(array.library for array in self.arrays)}
        return self.device != HOST and (bool(self.portable) or any(library.unordered for library in libraries))

    @property
    def borrows_scratch(self) -> bool:
        return self.call.borrows_scratch and self.device != HOST and not self.library.unordered

    def refuse_capture(self, reason: str) -> None:
        if self.is_captured:
            raise ValueError(f"warpfold: the stream is being captured, but {reason}")

    def _is_left_out(self, array: Array | None) -> bool:
        """Whether what its library does for this call would miss the graph that the call goes in."""
        return bool(self.captured) and array is not None and array.stream not in self.captured

    def _check_arrays(self) -> None:
        """For what the C library cannot see, since it goes through a copy."""
        targets = [output.target for output in self.outputs if output.target is not None]
        copied = [array for array in self.arrays if array.is_copy] + [each for each in targets if not each.is_packed]
        if any(map(self._is_left_out, copied)):
            self.refuse_capture(
                "an array must be copied on another; make it contiguous, or its stream the captured one"
            )
        if copied and any(shares_memory(*pair) for pair in itertools.combinations(targets, 2)):
            raise ValueError("warpfold: two arrays of out overlap; give each memory of its own")

    def _uploads(self) -> dict[int, Any]:
        copies = {}
        for array in self.portable:
            copies[id(array)] = memory = _native.Memory(self.device, array.owner.nbytes)
            _native.copy(self.device, self.stream, memory.address, array.address, array.owner.nbytes)
        return copies

    def _array_for(self, output: Output) -> tuple[Any, int]:
        """The array that the C library writes, and its address."""
        target = output.target
        if target is None:
            return self.library.empty(output.shape, output.element, self.device) if output.keep else (None, 0)
        if target.is_packed and not target.is_copy:
            return output.out, target.address
        made, address = target.library.empty(output.shape, output.element, self.device)
        if self.call.leaves_gaps:
            target.library.assign(made, output.out)
        return made, address

    def _scratch_for(self, plan: _native.Plan, arguments: Arguments) -> tuple[int, int]:
        """Its address and size; or zeros, for the C library's own."""
        if not self.borrows_scratch or self._is_left_out(self.like):
            return 0, 0
        size = plan.measure(arguments, self.device, self.stream)
        self.scratch, address = self.library.empty((size,), INT8, self.device)
        return address, size

    def launch(self, execute: Execute | None = None) -> list[Any]:
        """Gives each output's array: `out`, or as its library made it."""
        call, device, stream = self.call, self.device, self.stream
        plan = call.plan(self.outputs)
        waits = self.waits
        if waits:
            self.refuse_capture("lists, and arrays other than PyTorch's and CuPy's, need a wait")
        self._check_arrays()

        # A library may fill what it allocates, on its own stream. So all is allocated before ours follows that.
        made = [self._array_for(output) for output in self.outputs]
        places = [(address, math.prod(each.shape)) for each, (_, address) in zip(self.outputs, made, strict=True)]
        moved = {}
        if device != HOST:
            call.load_compilers()
            moved = self._uploads()
        arguments = call.arguments(tuple(places), moved)
        scratch = (0, 0) if execute else self._scratch_for(plan, arguments)
        for other in self.others:
            _native.follow(device, stream, other)
        try:
            for output, (address, count) in zip(self.outputs, places, strict=True):
                if call.leaves_gaps and output.out is None and output.keep:
                    _native.clear(device, stream, address, count * output.element.storage.itemsize)
            if execute:
                execute(self, plan, arguments)
            else:
                plan.run(arguments, device, stream, Settings.threads, bool(call.check), *scratch)
        finally:
            if waits:
                _native.wait(device, stream)
            for other in () if waits else self.others & self.captured if self.captured else self.others:
                _native.follow(device, other, stream)
            for output in self.outputs:  # Ctrl-C may be raised after a scan in place has finished.
                if output.target is not None:
                    output.target.library.written(output.out)

        for output, (array, _) in zip(self.outputs, made, strict=True):
            if output.target is not None and array is not output.out:
                output.target.library.assign(output.out, array)
        return [array if each.out is None else each.out for each, (array, _) in zip(self.outputs, made, strict=True)]

    def finish(self, output: Output, array: Any, *, item_for_item: bool = False) -> Any:
        if output.out is not None:
            return array
        if output.nulls is not None:
            return self.library.with_nulls(array, output.nulls, self.like, item_for_item)
        return self.library.finish(array, self.like, item_for_item)

    def read_integer(self, array: Any) -> int:
        """From an int64 that `launch` gave. It waits."""
        return int(self.read(array, INT64))

    def read(self, array: Any, scalar: Scalar) -> Any:
        """The first number in an array that `launch` gave. It waits."""
        value = np.empty((), scalar.storage)
        address = borrow(array, None if self.device == HOST else self.stream).address
        copy_memory(self.device, self.stream, value.ctypes.data, address, value.nbytes)
        return value[()]

    def plain_result(self) -> Any:
        """Launches a call with one output, and gives it with no labels and no nulls."""
        (made,) = self.launch()
        return self.finish(self.outputs[0], made) if isinstance(made, Buffer) else made


def copy_memory(device: int, stream: int, to: int, source: int, size: int) -> None:
    """Within the host, or between it and `device`. It waits."""
    if device == HOST:
        ctypes.memmove(to, source, size)
    elif size > 0:
        _native.copy(device, stream, to, source, size)


def copy_beside(items: np.ndarray[Any, Any], like: Array | None) -> Any:
    """`items` as an array of the kind of `like`, on its device. For a column they stay as they are."""
    if like is None or isinstance(like.library, NumPy):
        return items
    items = np.ascontiguousarray(items)
    made, address = like.library.empty(items.shape, element_of(items.dtype), like.device)
    copy_memory(like.device, like.stream, address, items.ctypes.data, items.nbytes)
    return like.library.finish(made, like, False)


def integer_from(name: str, node: Node, stream: int | None, waits_to: str, check: bool = True) -> int:
    """What the reducer of that name gives, in int64. On a GPU this waits, and so is refused under capture."""
    run = Execution(Call(Algorithm.REDUCE, [node], [Fold(name)], stream, check=check), [Output(INT64, ())])
    run.refuse_capture(waits_to)
    return run.read_integer(run.launch()[0])
