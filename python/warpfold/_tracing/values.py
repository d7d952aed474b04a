"""The symbolic numbers that a traced function is called on. They follow NumPy's rules for types."""

from __future__ import annotations

import cmath
import itertools
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .._arrays.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT8,
    INT64,
    PYTHON_TYPES,
    UINT64,
    Scalar,
    as_type,
    is_number,
    promote,
    scalar_named,
)
from .paths import LOOKED_AT, Path, Symbol
from .program import Op
from .structs import Struct

#: Bounds on a weak value: any type that holds all of these numbers also holds the value. None if no bounds are known;
#: empty if any type will do.
Extremes: TypeAlias = "frozenset[Any] | None"
_FLOAT32_RANGE = (2.0**-150, 2.0**128 - 2.0**103)  # These round to zero and to infinity.
_KEEP_EXTREMES: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.NEGATE: operator.neg,
    Op.LESSER: min,
    Op.GREATER: max,
}
_TYPE_OF_KIND: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


def weak_type(operand: Any) -> Scalar | type:
    """The operand's Scalar; or its Python type if it is weak, that is, if it does not widen other operands."""
    if isinstance(operand, Value):
        return operand.weak or operand.scalar
    if isinstance(operand, np.generic) or (isinstance(operand, np.ndarray) and operand.ndim == 0):
        return scalar_named(operand.dtype.name)
    for python_type in PYTHON_TYPES:
        if isinstance(operand, python_type):
            return python_type
    raise TypeError(
        f"a traced number cannot be combined with a {type(operand).__name__}; to read an array, use wf.zip or wf.gather"
    )


def step_for(path: Path, operand: Any, scalar: Scalar) -> int:
    """The step that gives `operand` as a `scalar`."""
    kind = weak_type(operand)
    if scalar.kind not in "cb" and (kind is complex or (isinstance(kind, Scalar) and kind.kind == "c")):
        raise TypeError(f"a complex number does not convert to {scalar}; take its .real or its abs")
    if isinstance(operand, Value):
        if operand.path is not path:
            raise TypeError("it uses a value kept from an earlier call; it must depend only on its arguments")
        return operand.step if operand.scalar is scalar else path.add(Op.CONVERT, scalar, operand.step)
    if scalar.kind == "c":
        parts = (step_for(path, part, scalar.real) for part in (operand.real, operand.imag))
        return path.add(Op.COMPLEX, scalar, *parts)
    if scalar.computed is not scalar:
        return path.add(Op.CONVERT, scalar, step_for(path, operand, FLOAT64))
    return path.add(Op.CONSTANT, scalar, int.from_bytes(np.array(operand, scalar.storage).tobytes(), sys.byteorder))


def path_of(*operands: Any) -> Path:
    return next(each.path for each in operands if isinstance(each, Value))


def is_plain(operand: Any) -> bool:
    """Whether `operand` is, or stands for, a built-in Python number rather than a NumPy one."""
    return operand.plain if isinstance(operand, Value) else not isinstance(operand, np.generic | np.ndarray)


def _extremes(operand: Any) -> Extremes:
    return operand.extremes if isinstance(operand, Value) else frozenset([operand])


def holds(scalar: Scalar, operand: Any) -> bool:
    """Whether `operand`, if it is weak, keeps its value as a `scalar`, up to rounding."""
    kind, extremes = weak_type(operand), _extremes(operand)
    if kind is int and scalar.kind in "iu" and scalar is not INT64:
        least, greatest = scalar.limits
        return extremes is not None and all(least <= each <= greatest for each in extremes)
    if kind in (float, complex) and scalar.real is FLOAT32:
        zero, infinite = _FLOAT32_RANGE
        return extremes is not None and all(
            zero < abs(each) < infinite for each in extremes if each and cmath.isfinite(each)
        )
    return True


def type_holding(scalar: Scalar, *operands: Any) -> Scalar:
    """`scalar`, widened if necessary to hold all of `operands`."""
    if all(holds(scalar, each) for each in operands):
        return scalar
    if scalar is UINT64:
        raise TypeError("a uint64 meets a Python integer that may be negative; convert one, with np.int64 or np.uint64")
    return promote(scalar, INT64 if scalar.kind in "iu" else FLOAT64)


def common_type(a: Any, b: Any) -> Scalar:
    """The type in which to combine `a` and `b`.

    NumPy refuses a Python integer that the other operand's type cannot hold. A traced Python integer has no value to
    check yet, so it widens the type instead.
    """
    scalar = promote(weak_type(a), weak_type(b))
    if scalar.kind not in "iu":
        return scalar
    return type_holding(scalar, *(each for each in (a, b) if isinstance(each, Value)))


def apply(op: Op, scalar: Scalar, *operands: Any, gives: Scalar | None = None, kinds: str = "biufc") -> Value:
    """Records `op` on the operands, converted to `scalar`, whose kind must be one of `kinds`."""
    path = path_of(*operands)
    if scalar.kind not in kinds:
        path.refuse(f"{op.name.lower()} is not defined for {scalar}")
    made = Value(
        path, path.add(op, gives or scalar, *[step_for(path, each, scalar) for each in operands]), gives or scalar
    )
    if gives is None and all(isinstance(weak_type(each), type) for each in operands):
        made.weak = next((python_type for python_type, own in PYTHON_TYPES.items() if own is scalar), None)
        known = [each for each in map(_extremes, operands) if each is not None]
        if not all(known):
            made.extremes = frozenset()
        elif op in _KEEP_EXTREMES and len(known) == len(operands) and scalar.kind in "if":
            corners = list(itertools.starmap(_KEEP_EXTREMES[op], itertools.product(*known)))
            made.extremes = frozenset([min(corners), max(corners), min(filter(None, corners), key=abs, default=0)])
    return made


def convert(value: Value, scalar: Scalar) -> Value:
    """Rounds to `scalar`. A half is then widened to float32 for later steps."""
    made = Value(value.path, step_for(value.path, value, scalar), scalar)
    return made if scalar.computed is scalar else convert(made, scalar.computed)


def make_complex(real: Any, imaginary: Any) -> Value:
    whole = promote(common_type(real, imaginary), complex)
    return apply(Op.COMPLEX, whole.real, real, imaginary, gives=whole)


def select(condition: Value, a: Any, b: Any) -> Any:
    """`a if condition else b`, with no branch. Tuples and structs are selected field by field."""
    if isinstance(a, tuple) or isinstance(b, tuple):
        if not (isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b)):
            raise TypeError("two branches give values with different numbers of fields")
        fields = [select(condition, *pair) for pair in zip(a, b, strict=True)]
        struct = next((type(each) for each in (a, b) if isinstance(each, Struct)), None)
        return struct(*fields) if struct else tuple(fields)
    path, scalar = condition.path, common_type(a, b)
    scalar = scalar if path.narrows else type_holding(scalar, a, b)
    first, second = step_for(path, a, scalar), step_for(path, b, scalar)
    step = first if first == second else path.add(Op.SELECT, scalar, step_for(path, condition, BOOL), first, second)
    made = Value(path, step, scalar, plain=is_plain(a) and is_plain(b))
    if len(weak := [kind for kind in (weak_type(a), weak_type(b)) if isinstance(kind, type)]) == 2:
        made.weak = max(weak, key=list(PYTHON_TYPES).index)
        these, those = _extremes(a), _extremes(b)
        made.extremes = None if these is None or those is None else these | those
    return made


def subtract(a: Any, b: Any) -> Value:
    if (scalar := common_type(a, b)).kind == "c":
        return apply(Op.ADD, scalar, a, -(convert(b, scalar) if isinstance(b, Value) else complex(b)))
    return apply(Op.SUBTRACT, scalar, a, b, kinds="iuf")


def divide(a: Any, b: Any) -> Value:
    scalar = common_type(a, b).inexact
    if scalar.kind != "c":
        return apply(Op.DIVIDE, scalar, a, b)
    path = path_of(a, b)
    x, y = (Value(path, step_for(path, each, scalar), scalar) for each in (a, b))
    # Smith's method, which squares nothing: the divisor's smaller part is taken as a ratio to its larger.
    large, small, p, q = select(
        abs(y.real) >= abs(y.imag), (y.real, y.imag, x.real, x.imag), (y.imag, -y.real, x.imag, -x.real)
    )
    ratio = small / large
    size = large + small * ratio
    by_zero = (x.real / abs(large), x.imag / abs(large))
    return make_complex(*select(large == 0, by_zero, ((p + q * ratio) / size, (q - p * ratio) / size)))


def hypot(a: Value, b: Value) -> Value:
    a, b = abs(a), abs(b)
    large, small = apply(Op.GREATER, a.scalar, a, b), apply(Op.LESSER, a.scalar, a, b)
    ratio = select(large == 0, 0, small / large)
    made: Value = select((a == np.inf) | (b == np.inf), np.inf, large * apply(Op.SQRT, a.scalar, 1 + ratio * ratio))
    return made


def power(base: Any, exponent: Any) -> Value:
    if isinstance(exponent, Value) or not is_number(exponent) or not (exponent == 0.5 or float(exponent).is_integer()):
        path_of(base, exponent).refuse(
            "an exponent must be a constant: a whole number, or 0.5; otherwise write wf.exp(y * wf.log(x))"
        )
    base = convert(base, common_type(base, exponent))
    if exponent == 0.5:
        return apply(Op.SQRT, base.scalar, base, kinds="f")
    if exponent < 0:
        if base.scalar.kind not in "fc":
            base.path.refuse("an integer has no negative powers; convert it to a float first")
        return divide(1, power(base, -exponent))
    result = Value(base.path, step_for(base.path, 1, base.scalar), base.scalar) if exponent == 0 else base
    for bit in bin(int(exponent))[3:]:
        result = result * result * base if bit == "1" else result * result
    return result


def compare(op: Op, a: Any, b: Any) -> Value:
    """As in NumPy, integers compare exactly whatever their types."""
    if promote(weak_type(a), weak_type(b)).kind in "iu":
        a, b = (convert(each, INT64) if isinstance(each, Value) and each.weak is int else each for each in (a, b))
    scalar = common_type(a, b)
    if scalar.kind == "c" and op == Op.IS_EQUAL:
        return compare(op, a.real, b.real) & compare(op, a.imag, b.imag)
    for number in (a, b):
        if (
            type(number) is int
            and scalar.kind in "iu"
            and not np.iinfo(scalar.storage).min <= number <= np.iinfo(scalar.storage).max
        ):
            fixed = np.int64(number) if number < 2**63 else np.uint64(number)
            return compare(op, fixed, b) if number is a else compare(op, a, fixed)
    kinds = "".join(kind.kind for kind in (weak_type(a), weak_type(b)) if isinstance(kind, Scalar))
    if scalar is not FLOAT64 or kinds not in ("iu", "ui"):
        return apply(op, scalar, a, b, gives=BOOL, kinds="biuf")
    path = path_of(a, b)
    signed = Value(path, step_for(path, a if kinds == "iu" else b, INT64), INT64)
    left, right = (convert(signed, UINT64), b) if kinds == "iu" else (a, convert(signed, UINT64))
    made: Value = select(
        signed < 0, np.bool_(kinds == "iu" and op != Op.IS_EQUAL), apply(op, UINT64, left, right, gives=BOOL)
    )
    return made


Binary = Callable[[Any, Any], "Value"]


def _binary(op: Op, kinds: str = "biufc", counts: bool = False) -> Binary:
    """The method for a binary operator. With `counts`, bool operands are treated as integers."""

    def method(a: Any, b: Any) -> Value:
        scalar = common_type(a, b)
        return apply(op, INT8 if counts and scalar is BOOL else scalar, a, b, kinds=kinds)

    return method


def _counted(operand: Any) -> Any:
    """Converts a traced bool to an integer, as Python's arithmetic does."""
    if not isinstance(operand, Value) or operand.scalar is not BOOL:
        return operand
    made = convert(operand, INT64)
    made.weak, made.extremes = operand.weak and int, frozenset([0, 1])
    return made


def as_python_does(method: Callable[..., Value], counts: bool = True) -> Callable[..., Value]:
    """Wraps `method` so that plain operands give a plain result. With `counts`, plain bools become integers."""

    def call(*operands: Any) -> Value:
        if not all(map(is_plain, operands)):
            return method(*operands).made_plain(False)
        return method(*(map(_counted, operands) if counts else operands)).made_plain(True)

    return call


def _both_ways(method: Binary, counts: bool = True) -> tuple[Binary, Binary]:
    method = as_python_does(method, counts)
    return method, lambda a, b: method(b, a)


def _negative(x: Value) -> Value:
    return make_complex(-x.real, -x.imag) if x.scalar.kind == "c" else apply(Op.NEGATE, x.scalar, x, kinds="iuf")


def _absolute(x: Value) -> Value:
    return hypot(x.real, x.imag) if x.scalar.kind == "c" else apply(Op.ABSOLUTE, x.scalar, x)


def _inverted(x: Value) -> Value:
    return apply(Op.NOT, x.scalar, x, kinds="biu")


def _real(x: Value) -> Value:
    return apply(Op.REAL_PART, x.scalar, x, gives=x.scalar.real) if x.scalar.kind == "c" else x


def _imaginary(x: Value) -> Value:
    if x.scalar.kind == "c":
        return apply(Op.IMAGINARY_PART, x.scalar, x, gives=x.scalar.real)
    return Value(x.path, step_for(x.path, 0, x.scalar), x.scalar)


class Value(Symbol):
    """A traced number: one step of a path, and its type.

    A weak value does not widen other operands. `weak` is then its Python type, and `extremes` bounds it. A `plain`
    value stands for a built-in Python number, whose bools add up as integers.
    """

    __slots__ = ("extremes", "path", "plain", "scalar", "step", "weak")
    numpy_functions: dict[Any, Callable[..., Any]]

    def __init__(self, path: Path, step: int, scalar: Scalar, plain: bool = False) -> None:
        self.path, self.step, self.scalar, self.plain = path, step, scalar, plain
        self.weak: type | None = None
        self.extremes: Extremes = None

    def made_plain(self, plain: bool) -> Value:
        if plain == self.plain:
            return self
        made = Value(self.path, self.step, self.scalar, plain)
        made.weak, made.extremes = self.weak, self.extremes
        return made

    __add__, __radd__ = _both_ways(_binary(Op.ADD))
    __sub__, __rsub__ = _both_ways(subtract)
    __mul__, __rmul__ = _both_ways(_binary(Op.MULTIPLY))
    __truediv__, __rtruediv__ = _both_ways(divide)
    __floordiv__, __rfloordiv__ = _both_ways(_binary(Op.FLOOR_DIVIDE, "iuf", counts=True))
    __mod__, __rmod__ = _both_ways(_binary(Op.REMAINDER, "iuf", counts=True))
    __pow__, __rpow__ = _both_ways(power)
    __and__, __rand__ = _both_ways(_binary(Op.AND, "biu"), counts=False)
    __or__, __ror__ = _both_ways(_binary(Op.OR, "biu"), counts=False)
    __xor__, __rxor__ = _both_ways(_binary(Op.XOR, "biu"), counts=False)
    __lshift__, __rlshift__ = _both_ways(_binary(Op.SHIFT_LEFT, "iu", counts=True))
    __rshift__, __rrshift__ = _both_ways(_binary(Op.SHIFT_RIGHT, "iu", counts=True))
    __lt__, __gt__ = _both_ways(lambda a, b: compare(Op.IS_LESS, a, b), counts=False)
    __le__, __ge__ = _both_ways(lambda a, b: compare(Op.IS_AT_MOST, a, b), counts=False)
    __eq__: Binary = as_python_does(lambda a, b: compare(Op.IS_EQUAL, a, b), counts=False)  # type: ignore[assignment]
    __ne__: Binary = as_python_does(lambda a, b: _inverted(a == b), counts=False)  # type: ignore[assignment]
    __pos__ = as_python_does(lambda x: x)
    __neg__ = as_python_does(_negative)
    __abs__ = as_python_does(_absolute)
    __invert__ = as_python_does(_inverted)
    conjugate = conj = as_python_does(lambda x: make_complex(x.real, -x.imag) if x.scalar.kind == "c" else x)
    real: Any = property(as_python_does(_real))
    imag: Any = property(as_python_does(_imaginary))

    def __bool__(self) -> bool:
        return self.path.choose(step_for(self.path, self, BOOL))

    def _has_no_value(self, *_: object) -> NoReturn:
        self.path.refuse(
            "a traced number has no value yet, so cannot be an index, a count or an argument of compiled code"
        )

    __index__ = __int__ = __float__ = __complex__ = __array__ = __round__ = __trunc__ = _has_no_value

    def _is_looked_at(self, *_: object) -> NoReturn:
        self.path.refuse(LOOKED_AT)

    __repr__ = __str__ = __format__ = __hash__ = __dir__ = __sizeof__ = __reduce_ex__ = _is_looked_at

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance` see the type of the number that this value stands for."""
        return _TYPE_OF_KIND[self.scalar.kind] if self.plain else self.dtype.type

    def __getattr__(self, name: str) -> Any:
        """Refuses attributes that a real number has, so that `hasattr` does not wrongly answer False."""
        if not name.startswith("_") and hasattr(self.__class__, name):
            self.path.refuse(f"a traced number has no {name}")
        raise AttributeError(f"a number has no attribute {name!r}")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.scalar.storage

    def astype(self, dtype: Any) -> Value:
        scalar = as_type(dtype)
        if not isinstance(scalar, Scalar):
            raise TypeError("a number converts only to a number")
        return convert(self, scalar)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            self.path.refuse(f"np.{ufunc.__name__} can only be called, with no keywords")
        return self.__array_function__(ufunc, (), operands, {})

    def __array_function__(self, function: Any, types: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if function not in self.numpy_functions:
            self.path.refuse(f"np.{function.__name__} has no form that gives the same bits on every back end")
        if function is np.power:  # Its exponent stays a constant.
            return power(self._for_numpy(operands[0]), operands[1])
        result = self.numpy_functions[function](*map(self._for_numpy, operands), **options)
        if not isinstance(result, Value):
            return result
        made = Value(self.path, result.step, result.scalar)
        # NumPy's own result would widen other operands. Ours stays weak if it is a float that stays in range, or comes
        # from an init.
        if result.extremes == frozenset() or (result.scalar.kind in "fc" and function is not np.exp):
            made.weak, made.extremes = result.weak, result.extremes
        elif result.weak is int:
            made.weak = int
        return made

    def _for_numpy(self, operand: Any) -> Any:
        """Makes a NumPy scalar a Value: on the left of an operator, it would hand the operation back to NumPy."""
        if isinstance(operand, Value):
            return operand.made_plain(False)
        if isinstance(operand, np.generic | np.ndarray) and isinstance(kind := weak_type(operand), Scalar):
            return Value(self.path, step_for(self.path, operand, kind.computed), kind.computed)
        return operand
