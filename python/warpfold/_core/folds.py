"""From a call's `op`, `init`, `dtype` and `empty` to what the C library folds with."""

from __future__ import annotations

import builtins
import ctypes
import enum
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import reducers
from .._arrays.array import HOST, Array
from .._arrays.libraries import borrow
from .._arrays.types import (
    BFLOAT16,
    BOOL,
    INT64,
    Record,
    Scalar,
    Type,
    computed,
    describe,
    element_of,
    flattened,
    is_number,
    layout,
    leaves,
    nested,
    pack,
    promote,
    spec_of,
)
from .._tracing.associativity import Associative, check_associative
from .._tracing.operators import STANDARD, CudaOperator, OpKind, recognised
from .._tracing.program import Program
from .._tracing.structs import Struct
from .._tracing.trace import Trace, settled
from .._tracing.values import weak_type
from ..reducers import Reducer, SkipNan
from .kinds import KINDS, Trait, has

if TYPE_CHECKING:
    from .._native import FoldSpec

_REDUCERS = " ".join(name for name in KINDS if name != "custom" and name.upper() not in OpKind.__members__)
#: The functions that stand for reducers.
FUNCTIONS: dict[int, Any] = {id(builtins.sum): Reducer("sum"), id(np.multiply): Reducer("prod")}
#: The C library has these two for numbers only.
_ENDS = {"first": lambda left, _: left, "last": lambda _, right: right}


class Reading(enum.Enum):
    """How an `op` is taken."""

    CHECKED = enum.auto()  # A function must be associative.
    TRUSTED = enum.auto()
    # As what wrote version 1 partials took it: ufuncs do not widen, and `math` computes float32 numbers in float32.
    VERSION_1 = enum.auto()


class Indexed(NamedTuple):
    """The result of "argmin" and "argmax"."""

    value: Any
    index: Any


class Extremes(NamedTuple):
    """The result of "minmax"."""

    min: Any
    max: Any


@dataclass(slots=True)
class Fold:
    name: str
    accumulator: Type | None = None  # None leaves it to the C library.
    skip_nan: bool = False
    ddof: int = 0
    program: Program | None = None
    code: CudaOperator | None = None
    init: bytes | Array | None = None
    empty: bytes | None = None  # The result for no items, if one was given.
    result: Type = INT64  # As the caller gets it.
    gives_null: bool = False  # Where no item is present.
    finds_overflow: bool = False

    @property
    def is_exact(self) -> bool:
        return has(self.name, Trait.IS_EXACT)

    def allow_nulls(self, source: Array | None) -> None:
        """For an input that can hold nulls, as `source` can; once the init and the empty result are set."""
        if source is None or self.init is not None or self.empty is not None:
            return
        self.gives_null = not has(self.name, Trait.IS_TOTAL) or (source.library.sums_to_null and self.name != "count")
        if self.name == "custom" and self.accumulator is not None:
            self.empty = bytes(layout(self.accumulator).itemsize)

    def allow_missing(self, source: Array | None) -> None:
        """Makes the result for too few items null if `source` can hold that, and else NaN; once `result` is set."""
        self.gives_null, fields = source is not None, leaves(self.result)
        values: list[float] = [0 if self.gives_null else math.nan] * len(fields)
        if has(self.name, Trait.FINDS_INDEX):
            values[-1], fields = -1, fields[:-1]
        if not self.gives_null and any(each.kind in "biu" for each in fields):
            raise TypeError(
                f"warpfold: a window may hold too few items, and a result of {describe(self.result)} cannot be NaN; "
                "pass empty= for those, or a lower min_count="
            )
        self.empty = pack(values, self.result, "NaN")

    @property
    def lacks_empty(self) -> bool:
        """Whether its result for no items would be an integer like any other."""
        is_unset = self.empty is None and not self.gives_null
        return self.name in _ENDS and is_unset and leaves(self.result)[0].kind in "biu"

    @property
    def takes_nans_as_nulls(self) -> bool:
        return self.skip_nan and not has(self.name, Trait.IS_TOTAL)

    def spec(self, constants: list[int]) -> FoldSpec:
        code = self.code
        return (
            KINDS[self.name].code,
            0 if self.accumulator is None else spec_of(self.accumulator),
            self.init is not None,
            isinstance(self.init, Array),
            self.empty is not None,
            self.skip_nan,
            self.finds_overflow,
            self.ddof,
            self.program.spec(constants) if self.program else None,
            code.name.encode() if code else None,
            code.source.encode() if code and code.source is not None else None,
            bytes(code.ltoir) if code and code.ltoir is not None else None,
        )


def init_of(init: Any, stream: int | None) -> Any:
    """Numbers, tuples and structs as they are; an array of one item as that item, or on a GPU as an `Array`."""
    if init is None or is_number(init) or isinstance(init, Struct | np.void):
        return init
    if isinstance(init, tuple):
        return tuple(init_of(each, stream) for each in init)
    if hasattr(init, "as_py"):  # An Arrow scalar.
        return init_of(np.array(init.as_py(), init.type.to_pandas_dtype() if init.is_valid else object), stream)
    array = borrow(init, stream)
    if math.prod(array.shape) != 1 or array.mask is not None:
        raise ValueError(f"warpfold: the init must be one value, but has the shape {array.shape} or is null")
    if array.device != HOST:
        return array
    if array.first_bit is not None:
        return np.bool_(np.asarray(init).item())
    size = array.element.storage.itemsize
    value = np.frombuffer(ctypes.string_at(array.address, size), array.element.storage)[0]
    return (np.uint32(value) << np.uint32(16)).view("f4") if array.element is BFLOAT16 else value


def _init_type(init: Any) -> Any:
    if isinstance(init, Array):
        return init.element
    if isinstance(init, Struct | np.void):
        return element_of(type(init).dtype if isinstance(init, Struct) else init.dtype)
    return tuple(map(_init_type, init)) if isinstance(init, tuple) else weak_type(init)


def packed_init(name: str, init: Any, accumulator: Type) -> bytes | Array | None:
    if not isinstance(init, Array):
        truth = bool(init) if has(name, Trait.IS_LOGICAL) and is_number(init) else init
        return None if init is None else pack(truth, accumulator, "the init")
    if init.element != accumulator:
        raise TypeError(
            f"warpfold: an init on the GPU must have the accumulator's type, {describe(accumulator)}, "
            f"not {init.element}"
        )
    return init


def _known_accumulator(name: str, item: Type, init: Any) -> Scalar:
    first = item if init is None else _init_type(init)
    if not isinstance(item, Scalar) or not isinstance(first, Scalar | type):
        raise TypeError(f"warpfold: {name} takes numbers, not tuples or structs; write a function of two of those")
    if has(name, Trait.IS_LOGICAL):
        return BOOL
    return promote(first, item.widened if name in ("sum", "prod") else item)


def _check_holds(accumulator: Type, item: Type) -> None:
    """For an accumulator that was not named, but is an init's or a struct's own type. Items are converted to it."""
    for own, given in zip(leaves(accumulator), leaves(item), strict=False):
        if own is not given and (promote(own, given) is not own or own.computed is not own):
            raise TypeError(
                f"warpfold: the accumulator is {describe(accumulator)}, which would narrow the items' {given} to "
                f"{own}; widen that field, or convert the items with wf.transform or dtype="
            )


def _traced_accumulator(function: Any, item: Type, init: Any, narrows: bool) -> Type:
    """The type of `function(init, item)`. A plain tuple takes the names of a struct that it stands for."""
    first = item if init is None else _init_type(init)
    if len(flattened(nested(first, _scalars_in))) != len(leaves(item)):
        raise TypeError(
            f"warpfold: the init is {describe(settled(first))}, but the items are {describe(item)}. "
            "The operator joins two values of one type, so first make the items that, with wf.transform"
        )
    if isinstance(item, Record) and isinstance(first, tuple):
        first = item
    trace = Trace(function, [first, first if isinstance(first, Record) and isinstance(item, tuple) else item], narrows)
    found = trace.type
    if isinstance(found, tuple):
        found = next((given for given in (first, item) if isinstance(given, Record)), found)
    if isinstance(found, Record):
        _check_holds(found, item)
        trace.check_keeps_kinds(found)
        return found
    if isinstance(found, tuple) and isinstance(item, tuple) and len(flattened(found)) == 2 * len(leaves(item)):
        raise TypeError("warpfold: the operator doubles the fields, as + of two tuples does; add them one by one")
    return computed(trace.type_holding(item))


def _one_fold(op: Any, item: Type, init: Any, dtype: Type | None, reading: Reading) -> Fold:
    is_trusted = reading != Reading.CHECKED or isinstance(op, Associative)
    op = op.function if isinstance(op, Associative) else op
    if reading == Reading.VERSION_1:
        op = OpKind.MULTIPLIES if op is np.multiply else op
    elif op is np.add and isinstance(item, Scalar):  # As its own `reduce` does.
        item = item.widened
    op = STANDARD.get(id(op)) or FUNCTIONS.get(id(op), op)
    if isinstance(op, str):  # One that takes options has its own defaults.
        op = getattr(reducers, op) if has(op, Trait.TAKES_DDOF) else Reducer(op)
    if isinstance(op, Reducer) and op.name in _ENDS and not isinstance(item, Scalar):
        op = _ENDS[op.name]
    if isinstance(op, Reducer) and (op.name not in KINDS or op.name == "custom"):
        raise ValueError(f"warpfold: there is no reducer called {op.name!r}; there are: {_REDUCERS}")
    if isinstance(op, OpKind) and op.name.lower() not in KINDS:
        raise TypeError(f"warpfold: {op.name} is not an associative operator of two values, so it cannot fold")
    if isinstance(op, SkipNan):
        fold = _one_fold(op.op, item, init, dtype, reading)
        fold.skip_nan = True
        return fold

    accumulator = None if dtype is None else computed(dtype)
    if isinstance(op, Reducer) and not has(op.name, Trait.TAKES_INIT):
        if init is not None:
            raise TypeError(f"warpfold: {op.name} takes no init; for the result of no items, pass empty=")
        return Fold(op.name, dtype if has(op.name, Trait.IS_EXACT) else accumulator, ddof=op.ddof)
    if isinstance(op, Reducer | OpKind):
        name = op.name.lower()
        fold = Fold(name, accumulator or _known_accumulator(name, item, init))
    elif isinstance(op, CudaOperator):
        is_typed = init is not None and not isinstance(_init_type(init), type | tuple)
        fold = Fold("custom", accumulator or computed(_init_type(init) if is_typed else item), code=op)
        if accumulator is None and is_typed:
            _check_holds(computed(_init_type(init)), item)
    elif callable(op):
        narrows = reading == Reading.VERSION_1
        accumulator = accumulator or _traced_accumulator(op, item, init, narrows)
        program = Trace(op, [accumulator, accumulator], narrows).program(accumulator)
        kind = (
            recognised(program, accumulator) if isinstance(accumulator, Scalar) and isinstance(item, Scalar) else None
        )
        pairs = zip(leaves(accumulator), leaves(item), strict=False)
        loses = dtype is None and any(promote(own, given).kind != own.kind for own, given in pairs)
        if not is_trusted and (loses or not kind):
            on_items = Trace(op, [accumulator, item]).program(accumulator) if loses else None
            check_associative(op, program, on_items, tuple(leaves(item)))
        fold = Fold(kind.name.lower(), accumulator) if kind else Fold("custom", accumulator, program=program)
    else:
        raise TypeError(
            f"warpfold: op is {op!r}; pass a reducer or its name, an OpKind, a function, or a tuple of those"
        )
    assert fold.accumulator is not None
    fold.init = packed_init(fold.name, init, fold.accumulator)
    return fold


@dataclass(frozen=True)
class Settled:
    """An `op` whose folds are chosen for good: its functions are traced, and its accumulators fixed."""

    folds: tuple[Fold, ...]  # With no init.
    fused: bool
    converts_init: bool  # As where dtype= names the accumulator.

    def with_init(self, init: Any) -> list[Fold]:
        first = self.folds[0]
        if init is None:
            return [replace(fold) for fold in self.folds]
        if self.fused or first.accumulator is None or not has(first.name, Trait.TAKES_INIT):
            raise TypeError(f"warpfold: {'a tuple of reducers' if self.fused else first.name} takes no init")
        pairs = zip(flattened(nested(_init_type(init), _scalars_in)), leaves(first.accumulator), strict=False)
        if not (self.converts_init or has(first.name, Trait.IS_LOGICAL)) and any(
            promote(given, own) is not own.computed for given, own in pairs
        ):
            raise TypeError(
                f"warpfold: the init would widen the accumulator, {describe(first.accumulator)}, in which the items "
                "are already folded; give the partial a dtype="
            )
        return [replace(first, init=packed_init(first.name, init, first.accumulator))]


def settle(op: Any, item: Type, init: Any, dtype: Type | None, reading: Reading) -> Settled:
    folds = tuple(replace(fold, init=None) for fold in folds_of(op, item, init, dtype, reading))
    return Settled(folds, is_fused(op), dtype is not None or init is not None)


def _scalars_in(element: Any) -> Any:
    return leaves(element) if isinstance(element, Record) else element


def is_fused(op: Any) -> bool:
    if isinstance(op, Settled):
        return op.fused
    return isinstance(op, tuple) or (isinstance(op, SkipNan) and is_fused(op.op))


def parts_of(op: Any) -> list[Any]:
    return [SkipNan(each) for each in parts_of(op.op)] if isinstance(op, SkipNan) else list(op)


def folds_of(op: Any, item: Type, init: Any, dtype: Type | None, reading: Reading = Reading.CHECKED) -> list[Fold]:
    if isinstance(op, Settled):
        return op.with_init(init)
    if not is_fused(op):
        return [_one_fold(op, item, init, dtype, reading)]
    parts = parts_of(op)
    if not parts or any(map(is_fused, parts)) or init is not None:
        raise TypeError("warpfold: a tuple of reducers must be flat and not empty, and takes no init")
    return [_one_fold(each, item, None, dtype, reading) for each in parts]


def result_type(fold: Fold, scalars: list[Scalar | None]) -> Type:
    """Takes its own from `scalars`, the types of a plan's default outputs."""
    if fold.name == "custom" and fold.accumulator is not None:
        scalars.pop(0)
        return fold.accumulator
    fields = [scalars.pop(0) for _ in range(KINDS[fold.name].result_fields)]
    numbers = tuple(each for each in fields if each is not None)
    return numbers if len(numbers) > 1 else numbers[0]


def named_result(name: str, result: Any) -> Any:
    if KINDS[name].result_fields == 1:
        return result
    return Indexed(*result) if has(name, Trait.FINDS_INDEX) else Extremes(*result)
