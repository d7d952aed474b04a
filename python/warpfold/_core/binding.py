"""Turns a prepared call into a bound plan, which the native module can run again on other arrays with the same key.

A key lists the call's arrays, and their extents and strides as *numbers*. Wherever it can, a binding names those by
their places and not by their values, and then it serves any lengths.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._arrays.array import HOST, Array, Library, Shape, packed_strides
from .._arrays.device_libraries import CuPy, Torch
from .._arrays.host_libraries import NUMPY
from .._arrays.types import INT8, Element, Record, leaves
from .call import Algorithm, Output, Window
from .results import Pending
from .views import Node

if TYPE_CHECKING:
    from .. import _native

#: The product of the numbers at some places, plus a constant; or with no places, the constant.
Term = tuple[tuple[int, ...], int]
#: How to make an array: by NumPy, from a dtype; by PyTorch, from an empty tensor of the right type and device;
#: or by a function that gives the array and its address.
Maker = tuple[int, Any]
BY_NUMPY, BY_TORCH, BY_FUNCTION = range(3)
NO_ARRAY = -1


class BoundInput(NamedTuple):
    array: int
    shape: list[Term]
    strides: list[Term]
    offset: int


class BoundOutput(NamedTuple):
    array: int  # If it is the caller's.
    maker: Maker | None  # If it is new.
    shape: list[Term]
    cleared_item_bytes: int  # If it must start as zeros.
    written: Callable[[Any], None] | None


@dataclass(slots=True)
class Binding:
    """What src/python/bound_plan.cpp reads. It holds none of the call's arrays."""

    plan: _native.Plan
    inputs: list[BoundInput]
    outputs: list[BoundOutput]
    axes: tuple[int, ...] | None
    constants: list[int]
    init: bytes | None
    init_array: int
    empties: list[bytes | None]
    groups: Term
    window: Window
    epsilon: float
    # Unless each of these is at most its partner, and `admits` accepts the arrays, Python must prepare the call.
    lessers: list[Term]
    greaters: list[Term]
    admits: Callable[[list[Array | None]], bool] | None
    like: int  # The array whose kind, device and stream the results have.
    checks: bool
    waits: bool
    is_reachable: bool
    returns_out: bool
    scratch: Maker | None
    borrows_only_in_graphs: bool  # There, the library's own would add nodes, which keep kernels from overlapping.
    finish: Callable[[Array | None, list[Any]], Any] | None
    for_any_length: bool


def _finish(
    library: Library | None,
    item_for_item: bool,
    assemble: Callable[[list[Any]], Any] | None,
    like: Array | None,
    made: list[Any],
) -> Any:
    arrays = [library.finish(each, like, item_for_item) for each in made] if library else made
    return assemble(arrays) if assemble else arrays[0]


def _have_same_labels(arrays: list[Array | None]) -> bool:
    """If so they pass every check of labels, however the call pairs their axes."""
    all_labels = [each.labels for each in arrays if each and each.labels]
    if any(len(labels) != 1 for labels in all_labels):
        return False
    (name, index), *rest = (labels[0] for labels in all_labels)
    return all(own == name and (other is index or (index is not None and index.equals(other))) for own, other in rest)


def _new_structs(library: Library, dtype: np.dtype[Any], device: int, shape: Shape) -> tuple[Any, int]:
    """Each result gets a dtype of its own, since a caller may rename its fields in place."""
    return library.empty(shape, Record(copy.deepcopy(dtype)), device)


def _is_broadcast(node: Node) -> bool:
    """Whether it reads its whole array, as NumPy's broadcasting would."""
    array = node.array
    if array is None or node.offset or len(node.shape) < len(array.shape):
        return False
    added = len(node.shape) - len(array.shape)
    own = zip((1,) * added + array.shape, (0,) * added + (array.strides or packed_strides(array.shape)), strict=True)
    seen = zip(node.shape, node.strides or packed_strides(node.shape), strict=True)
    return all(
        given == wanted or (given[0] == 1 and (wanted[0] == 1 or wanted[1] == 0))
        for given, wanted in zip(own, seen, strict=True)
    )


class _Binder:
    def __init__(self, pending: Pending, key: _native.KeyFacts) -> None:
        self.pending, self.execution, self.call = pending, pending.execution, pending.execution.call
        _, self.arrays, self.numbers, self.size_place = key
        self.places = {id(array): number for number, (array, _) in reversed(list(enumerate(self.arrays)))}
        self.terminals = [node for view in self.call.views for node in view.terminals()]
        # Whether an exact total of integers can overflow depends on how many there are.
        counts_items = any(fold.is_exact and leaves(fold.result)[0].kind in "iu" for fold in self.call.folds)
        self.for_any_length = not counts_items and all(
            _is_broadcast(node) or self.is_prefix(node) for node in self.terminals
        )

    def is_prefix(self, node: Node) -> bool:
        """Whether it reads the first items of an array of one axis, as many as the call's size says."""
        if node.array is None or node.offset or self.size_place < 0 or self.call.algorithm != Algorithm.REDUCE:
            return False
        own = node.array.strides or (1,)
        return len(node.array.shape) == 1 and (node.shape, node.strides or (1,)) == (
            (self.numbers[self.size_place],),
            own,
        )

    def can_bind(self) -> bool:
        """Every array of the key must be one that the launch reads or writes, so that Python has looked into none."""
        execution = self.execution
        arrays, targets = execution.arrays, [each.target for each in execution.outputs if each.target]
        return bool(
            execution.is_one_launch
            and arrays
            and not execution.portable
            and all(node.size for node in self.terminals)
            and {self.places.get(id(each.source)) for each in arrays} == set(range(len(self.arrays)))
            and not any(each.is_copy for each in arrays)
            and all(each.is_packed and self._is_own_kind(each) for each in targets)
        )

    @staticmethod
    def _is_own_kind(array: Array) -> bool:
        """Whether its address is sure to be that of the caller's object, and not of a copy."""
        return type(array.source) is np.ndarray or isinstance(array.library, Torch | CuPy)

    def place_of(self, array: Array | None) -> int:
        return NO_ARRAY if array is None else self.places[id(array.source)]

    def extent(self, value: int, plus: int = 0) -> Term:
        """Extents that are equal in this call are equal in every call with its key, so any of them serves."""
        if value == 1 or not self.for_any_length:
            return (), value + plus
        if self.size_place >= 0 and value == self.numbers[self.size_place]:
            return (self.size_place,), plus
        starts = ((self.arrays[self.place_of(each)][1], each.shape) for each in self.execution.arrays)
        return (next(start + shape.index(value) for start, shape in starts if value in shape),), plus

    def product(self, extents: list[int], plus: int = 0) -> Term:
        if not self.for_any_length or all(each == 1 for each in extents):
            return (), math.prod(extents) + plus
        return tuple(place for each in extents for place in self.extent(each)[0]), plus

    def input(self, node: Node) -> BoundInput:
        place, array = self.place_of(node.array), node.array
        strides: list[Term] = [((), step) for step in node.strides or packed_strides(node.shape)]
        if self.for_any_length and array is not None:
            first = self.arrays[place][1] + len(array.shape)
            own: list[Term] = [((first + k,) if extent > 1 else (), 0) for k, extent in enumerate(array.shape)]
            strides = [((), 0)] * (len(node.shape) - len(own)) + own
        return BoundInput(place, list(map(self.extent, node.shape)), strides, node.offset)

    def groups(self) -> Term:
        if self.call.algorithm != Algorithm.REDUCE_BY_INDEX:
            return (), 0
        if len(self.call.views) == 3:  # A grouping's offsets.
            return self.extent(self.call.views[2].size, -1)
        return ((self.size_place,), 0) if self.size_place >= 0 else ((), self.call.groups)

    def shape_of(self, output: Output) -> list[Term]:
        """All its extents but the first are the input's own, or 1."""
        call = self.call
        if call.algorithm == Algorithm.SEGMENTED_REDUCE:
            first = self.product(list(call.views[1].shape), 0 if len(call.views) == 3 else -1)
        elif call.algorithm == Algorithm.REDUCE_BY_INDEX:
            first = self.groups()
        elif call.algorithm in (Algorithm.SCAN, Algorithm.ROLLING) and call.axes is None:
            first = self.product(list(call.views[0].shape))
        else:
            return list(map(self.extent, output.shape))
        return [first, *map(self.extent, output.shape[1:])]

    def maker(self, element: Element) -> Maker:
        library = self.execution.library
        if isinstance(element, Record):
            return BY_FUNCTION, functools.partial(
                _new_structs, library, copy.deepcopy(element.dtype), self.execution.device
            )
        if library is NUMPY:
            return BY_NUMPY, element.dtype
        if isinstance(library, Torch):
            return BY_TORCH, library.empty((0,), element, self.execution.device)[0]
        return BY_FUNCTION, functools.partial(library.empty, element=element, device=self.execution.device)

    def output(self, output: Output) -> BoundOutput:
        shape = self.shape_of(output)
        if (target := output.target) is not None:
            written = target.library.written if isinstance(target.library, Torch) else None
            return BoundOutput(self.place_of(target), None, shape, 0, written)
        cleared = output.element.storage.itemsize if self.call.leaves_gaps and output.keep else 0
        return BoundOutput(NO_ARRAY, self.maker(output.element) if output.keep else None, shape, cleared, None)

    def binding(self) -> Binding:
        call, execution, pending = self.call, self.execution, self.pending
        plan, init, library = call.plan(execution.outputs), call.init, execution.library
        if execution.device != HOST:
            call.load_compilers()
        has_structs = any(isinstance(each.element, Record) for each in execution.outputs)
        is_finished = (
            (library is NUMPY and not has_structs) or isinstance(library, Torch | CuPy) or pending.out is not None
        )
        finisher = None if is_finished else library
        reduced = [extent for k, extent in enumerate(call.views[0].shape) if call.axes is None or k in call.axes]
        limits = [
            (self.extent(node.size), self.extent(node.array.shape[0]))
            for node in self.terminals
            if self.for_any_length and node.array and self.is_prefix(node)
        ]
        if pending.too_few_items > 0:
            limits.append((((), pending.too_few_items + 1), self.product(reduced)))
        is_cuda_tensor = isinstance(execution.library, Torch) and execution.device != HOST
        return Binding(
            plan=plan,
            inputs=list(map(self.input, self.terminals)),
            outputs=list(map(self.output, execution.outputs)),
            axes=call.axes,
            constants=call.constants,
            init=None if isinstance(init, Array) else init,
            init_array=self.place_of(init if isinstance(init, Array) else None),
            empties=[fold.empty for fold in call.folds],
            groups=self.groups(),
            window=call.window,
            epsilon=call.epsilon,
            lessers=[lesser for lesser, _ in limits],
            greaters=[greater for _, greater in limits],
            admits=_have_same_labels
            if len({id(each.source) for each in execution.arrays if each.labels}) > 1
            else None,
            like=self.place_of(execution.like),
            checks=bool(call.check),
            waits=execution.waits,
            is_reachable=all(isinstance(each.library, Torch) for each in execution.arrays),
            returns_out=pending.out is not None,
            scratch=self.maker(INT8) if execution.borrows_scratch or is_cuda_tensor else None,
            borrows_only_in_graphs=not execution.borrows_scratch,
            finish=functools.partial(_finish, finisher, call.is_item_for_item, pending.assemble)
            if finisher or pending.assemble
            else None,
            for_any_length=self.for_any_length,
        )


def bind(pending: Pending, key: _native.KeyFacts) -> Binding | None:
    """None if each call like this one needs Python: for a copy, for nulls, or for more than one launch."""
    binder = _Binder(pending, key)
    return binder.binding() if binder.can_bind() else None
