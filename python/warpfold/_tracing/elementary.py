"""Elementary functions for traced code, and the stand-ins that replace those of Python, math and NumPy there."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays.types import BOOL, FLOAT32, FLOAT64, INT64, promote
from .paths import LOOKED_AT
from .program import Op
from .values import (
    Value,
    apply,
    common_type,
    convert,
    hypot,
    is_plain,
    make_complex,
    path_of,
    power,
    select,
    step_for,
    type_holding,
)

_OF_FLOAT32 = frozenset([float(np.finfo("f4").max), float(np.finfo("f4").min)])


def is_traced(*operands: Any) -> bool:
    return any(isinstance(each, Value) for each in operands)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, of numbers, tuples or structs. In traced code it makes no branch."""
    if isinstance(condition, Value):
        return select(condition, if_true, if_false)
    if np.ndim(condition) > 0:
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def as_float(x: Value) -> Value:
    return convert(x, promote(x.scalar, FLOAT32))


def _of_floats(op: Op) -> Callable[[Value], Value]:
    return lambda x: apply(op, as_float(x).scalar, x, kinds="f")


sqrt, exp, log = map(_of_floats, (Op.SQRT, Op.EXP, Op.LOG))


def floor(x: Value) -> Value:
    return x if x.scalar.kind in "biu" else apply(Op.FLOOR, x.scalar, x, kinds="f")


def ceil(x: Value) -> Value:
    return x if x.scalar.kind in "biu" else -floor(-x)


def log1p(x: Value) -> Any:
    """log(1 + x). Scaling by x / ((1 + x) - 1) cancels the rounding error of 1 + x."""
    x = as_float(x)
    whole = 1 + x
    return select((whole == 1) | (x == math.inf), x, log(whole) * (x / (whole - 1)))


def minimum(a: Any, b: Any) -> Value:
    return apply(Op.LESSER, common_type(a, b), a, b, kinds="biuf")


def maximum(a: Any, b: Any) -> Value:
    return apply(Op.GREATER, common_type(a, b), a, b, kinds="biuf")


def _floats(function: Callable[[Value, Value], Any]) -> Callable[[Any, Any], Any]:
    def of_floats(a: Any, b: Any) -> Any:
        path, scalar = path_of(a, b), promote(common_type(a, b), FLOAT32)
        return function(*(Value(path, step_for(path, each, scalar), scalar) for each in (a, b)))

    return of_floats


def _logaddexp(a: Value, b: Value) -> Any:
    return select(a == b, a + math.log(2), maximum(a, b) + log1p(exp(-abs(a - b))))


def _truth(x: Any) -> Any:
    return convert(x, BOOL) if isinstance(x, Value) else bool(x)


def _extreme(of_two: Callable[[Any, Any], Value], builtin: Callable[..., Any]) -> Callable[..., Any]:
    """Python's `min` or `max`, with our rules for NaN and signed zeros."""

    def held(a: Value, b: Any) -> Value:
        """The extreme of two operands, in a type that can hold either."""
        wider = type_holding(common_type(a, b), *(each for each in (a, b) if is_traced(each)))
        return of_two(a if a.path.narrows or wider is common_type(a, b) else convert(a, wider), b)

    def extreme(*operands: Any, **options: Any) -> Any:
        items = tuple(operands[0]) if len(operands) == 1 else operands
        if options or not is_traced(*items):
            return builtin(items, **options)
        found: Value = functools.reduce(held, sorted(items, key=lambda each: not is_traced(each)))
        return found.made_plain(all(map(is_plain, items)))

    return extreme


def _sum(operands: Any, start: Any = None) -> Any:
    """Python's `sum`, in the fixed order, and with integers widened."""
    items = [convert(x, x.scalar.widened).made_plain(x.plain) if isinstance(x, Value) else x for x in operands]
    if not is_traced(*items):
        return sum(items, 0 if start is None else start)
    while len(items) > 1:
        items = [items[k] + items[k + 1] if k + 1 < len(items) else items[k] for k in range(0, len(items), 2)]
    return items[0] if start is None else start + items[0]


Value.numpy_functions = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: power,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: abs,
    np.fabs: lambda x: abs(as_float(x)),
    np.square: lambda x: x * x,
    np.minimum: minimum,
    np.maximum: maximum,
    np.fmin: lambda a, b: where(a != a, b, where(b != b, a, minimum(a, b))),
    np.fmax: lambda a, b: where(a != a, b, where(b != b, a, maximum(a, b))),
    np.clip: lambda x, low, high: minimum(maximum(x, low), high),
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.logical_and: lambda a, b: _truth(a) & _truth(b),
    np.logical_or: lambda a, b: _truth(a) | _truth(b),
    np.logical_xor: lambda a, b: _truth(a) ^ _truth(b),
    np.logical_not: lambda x: ~_truth(x),
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: (abs(x.real) == math.inf) | (abs(x.imag) == math.inf),
    np.isfinite: lambda x: (abs(x.real) < math.inf) & (abs(x.imag) < math.inf),
    np.floor: floor,
    np.ceil: ceil,
    np.sqrt: sqrt,
    np.exp: exp,
    np.log: log,
    np.log1p: log1p,
    np.logaddexp: _floats(_logaddexp),
    np.hypot: _floats(hypot),
    np.conjugate: Value.conjugate,
    np.real: lambda x: x.real,
    np.imag: lambda x: x.imag,
    np.where: where,
}


class StandIn:
    """Equals `original` and has its attributes, but a call goes to `call`."""

    def __init__(self, original: Any, call: Callable[..., Any]) -> None:
        self._original, self._call = original, call

    def __call__(self, *operands: Any, **options: Any) -> Any:
        return self._call(*operands, **options)

    def __eq__(self, other: object) -> bool:
        return bool(other == self._original)

    def __hash__(self) -> int:
        return hash(self._original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self._original)

    def __repr__(self) -> str:
        return repr(self._original)


class Conversion(StandIn):
    """Stands in for a number type, such as `float` or `np.int32`, whose own constructor needs a real value."""

    def __init__(self, original: Any) -> None:
        super().__init__(original, self._convert)
        self.dtype = np.dtype(original)

    def _convert(self, *operands: Any) -> Any:
        if not is_traced(*operands):
            return self._original(*operands)
        value = make_complex(*operands) if len(operands) == 2 else operands[0]
        made = value.astype(self.dtype).made_plain(self._original in (int, float, complex))
        if self._original in (float, complex):  # An int of unknown size must not be narrowed to fit another operand.
            made.weak = self._original
            made.extremes = _OF_FLOAT32 if promote(value.scalar.real, FLOAT32) is FLOAT32 else None
        return made


def _in_double(function: Callable[..., Value], grows: bool = False) -> Callable[..., Value]:
    """Wraps `function` to compute in double, as `math` does.

    Float32 operands stay in float32, unless `grows` says that the result can need more. The result does not widen a
    float32 that the operands would not have widened.
    """

    def call(*operands: Any) -> Value:
        path, traced = path_of(*operands), [each for each in operands if isinstance(each, Value)]
        are_single = {each.scalar for each in traced if not each.weak} == {FLOAT32}
        if path.narrows or (are_single and not grows):
            return function(*operands).made_plain(True)
        made = function(*(Value(path, step_for(path, each, FLOAT64), FLOAT64) for each in operands)).made_plain(True)
        made.weak = float if all(promote(each.weak or each.scalar, FLOAT32) is FLOAT32 for each in traced) else None
        return made

    return call


def _looks(*operands: Any) -> Any:
    path_of(*operands).refuse(LOOKED_AT)


def _shown(operand: Any) -> Any:
    if isinstance(operand, tuple):
        return tuple(map(_shown, operand))
    return f"<traced {operand.scalar}>" if isinstance(operand, Value) else operand


def of_pandas(function: Any) -> StandIn | None:
    """A stand-in for pandas' `isna` or `notna`, whose compiled code would never find a symbol missing."""
    if function.__name__ not in _PANDAS_TESTS or not (function.__module__ or "").startswith("pandas"):
        return None
    return StandIn(function, _if_traced(function, _PANDAS_TESTS[function.__name__]))


def _if_traced(original: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands, **options: (traced if is_traced(*operands) else original)(*operands, **options)


def _plainly(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    return lambda x: function(x).made_plain(True)


_IF_TRACED: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): _in_double(getattr(np, name)) for name in ["sqrt", "log1p", "fabs", "hypot"]},
    math.exp: _in_double(exp, grows=True),
    **{getattr(math, name): _plainly(getattr(np, name)) for name in ["isnan", "isinf", "isfinite"]},
    math.log: _in_double(lambda x, base=None: log(x) if base is None else np.log(x) / np.log(base)),
    math.pow: lambda x, y: (
        _in_double(lambda base: power(as_float(base), y), grows=True)(x) if is_traced(x) else power(x, y)
    ),
    math.floor: _plainly(lambda x: convert(floor(x), INT64)),
    math.ceil: _plainly(lambda x: convert(ceil(x), INT64)),
    type: _looks,
    id: _looks,
}

_CALLS: dict[Any, Callable[..., Any]] = {
    min: _extreme(minimum, min),
    max: _extreme(maximum, max),
    sum: _sum,
    print: lambda *operands, **options: print(*map(_shown, operands), **options),
    **{original: _if_traced(original, traced) for original, traced in _IF_TRACED.items()},
}

#: Traced forms of pandas' tests. They are keyed by name, since pandas is never imported here.
_PANDAS_TESTS = {"isna": lambda x: x != x, "notna": lambda x: x == x}

# Keyed by identity, since not everything that a function refers to is hashable.
STAND_INS: dict[int, Any] = {
    **{id(original): StandIn(original, call) for original, call in _CALLS.items()},
    **{
        id(each): Conversion(each)
        for each in (int, float, complex, *(np.dtype(code).type for code in "?bhilqBHILQefdFD"))
    },
}
