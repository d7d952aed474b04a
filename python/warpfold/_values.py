"""The symbolic numbers that a traced function is called on. They follow NumPy's rules for types."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ._program import Graph, Op
from ._structs import Struct
from ._types import BOOL, FLOAT64, INT8, INT64, PYTHON_TYPES, UINT64, Scalar, as_type, is_number, promote, scalar_named

MOST_BRANCHES = 64


class Path(Graph):
    """A graph, and the way that the current run of the function takes at each branch."""

    def __init__(self) -> None:
        super().__init__()
        self.choices: list[bool] = []  # Where they run out, the answer is True.
        self.taken: dict[int, bool] = {}  # By condition, in the order met.
        self.refusal: TypeError | None = None

    def refuse(self, reason: str) -> NoReturn:
        """It is kept, since the function may catch it."""
        self.refusal = TypeError(reason)
        raise self.refusal

    def choose(self, condition: int) -> bool:
        op, _, inner, _, _ = self.steps[condition]
        if op == Op.NOT:
            return not self.choose(inner)
        if condition not in self.taken:
            depth = len(self.taken)
            if depth == MOST_BRANCHES:
                raise TypeError(
                    f"it branches over {MOST_BRANCHES} times in a row; a loop's length cannot depend on the data"
                )
            self.taken[condition] = self.choices[depth] if depth < len(self.choices) else True
        return self.taken[condition]


def weak_type(operand: Any) -> Scalar | type:
    """A scalar, or for a number that does not widen others its Python type."""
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


def common_type(a: Any, b: Any) -> Scalar:
    return promote(weak_type(a), weak_type(b))


def apply(op: Op, scalar: Scalar, *operands: Any, gives: Scalar | None = None, kinds: str = "biufc") -> Value:
    """`op` of the operands as `scalar`s, which must be of one of these `kinds`."""
    if scalar.kind not in kinds:
        raise TypeError(f"{op.name.lower()} is not defined for {scalar}")
    path = path_of(*operands)
    made = Value(
        path, path.add(op, gives or scalar, *[step_for(path, each, scalar) for each in operands]), gives or scalar
    )
    if gives is None and all(isinstance(weak_type(each), type) for each in operands):
        made.weak = next((python_type for python_type, own in PYTHON_TYPES.items() if own is scalar), None)
    return made


def convert(value: Value, scalar: Scalar) -> Value:
    """Rounds to `scalar`. A half then goes on as a float32."""
    made = Value(value.path, step_for(value.path, value, scalar), scalar)
    return made if scalar.computed is scalar else convert(made, scalar.computed)


def make_complex(real: Any, imaginary: Any) -> Value:
    whole = promote(common_type(real, imaginary), complex)
    return apply(Op.COMPLEX, whole.real, real, imaginary, gives=whole)


def select(condition: Value, a: Any, b: Any) -> Any:
    """Also of two tuples or structs, field by field."""
    if isinstance(a, tuple) or isinstance(b, tuple):
        if not (isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b)):
            raise TypeError("two branches give values with different numbers of fields")
        fields = [select(condition, *pair) for pair in zip(a, b, strict=True)]
        struct = next((type(each) for each in (a, b) if isinstance(each, Struct)), None)
        return struct(*fields) if struct else tuple(fields)
    path, scalar = condition.path, common_type(a, b)
    first, second = step_for(path, a, scalar), step_for(path, b, scalar)
    step = first if first == second else path.add(Op.SELECT, scalar, step_for(path, condition, BOOL), first, second)
    weak = [kind for kind in (weak_type(a), weak_type(b)) if isinstance(kind, type)]
    return Value(path, step, scalar, max(weak, key=list(PYTHON_TYPES).index) if len(weak) == 2 else None)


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
    if not isinstance(base, Value) or not is_number(exponent) or not (exponent == 0.5 or float(exponent).is_integer()):
        raise TypeError("an exponent must be a constant: a whole number, or 0.5; otherwise write wf.exp(y * wf.log(x))")
    base = convert(base, common_type(base, exponent))
    if exponent == 0.5:
        return apply(Op.SQRT, base.scalar, base, kinds="f")
    if exponent < 0:
        if base.scalar.kind not in "fc":
            raise TypeError("an integer has no negative powers; convert it to a float first")
        return divide(1, power(base, -exponent))
    result = Value(base.path, step_for(base.path, 1, base.scalar), base.scalar) if exponent == 0 else base
    for bit in bin(int(exponent))[3:]:
        result = result * result * base if bit == "1" else result * result
    return result


def compare(op: Op, a: Any, b: Any) -> Value:
    """As in NumPy, integers compare exactly whatever their types."""
    if common_type(a, b).kind in "iu":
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
    """With `counts`, bools are numbers."""

    def method(a: Any, b: Any) -> Value:
        scalar = common_type(a, b)
        return apply(op, INT8 if counts and scalar is BOOL else scalar, a, b, kinds=kinds)

    return method


def _both_ways(method: Binary) -> tuple[Binary, Binary]:
    return method, lambda a, b: method(b, a)


class Value:
    __slots__ = ("path", "scalar", "step", "weak")
    __hash__ = None  # type: ignore[assignment]
    numpy_functions: dict[Any, Callable[..., Any]]

    def __init__(self, path: Path, step: int, scalar: Scalar, weak: type | None = None) -> None:
        self.path, self.step, self.scalar, self.weak = path, step, scalar, weak

    __add__, __radd__ = _both_ways(_binary(Op.ADD))
    __sub__, __rsub__ = _both_ways(subtract)
    __mul__, __rmul__ = _both_ways(_binary(Op.MULTIPLY))
    __truediv__, __rtruediv__ = _both_ways(divide)
    __floordiv__, __rfloordiv__ = _both_ways(_binary(Op.FLOOR_DIVIDE, "iuf", counts=True))
    __mod__, __rmod__ = _both_ways(_binary(Op.REMAINDER, "iuf", counts=True))
    __pow__, __rpow__ = _both_ways(power)
    __and__, __rand__ = _both_ways(_binary(Op.AND, "biu"))
    __or__, __ror__ = _both_ways(_binary(Op.OR, "biu"))
    __xor__, __rxor__ = _both_ways(_binary(Op.XOR, "biu"))
    __lshift__, __rlshift__ = _both_ways(_binary(Op.SHIFT_LEFT, "iu", counts=True))
    __rshift__, __rrshift__ = _both_ways(_binary(Op.SHIFT_RIGHT, "iu", counts=True))
    __lt__, __gt__ = _both_ways(lambda a, b: compare(Op.IS_LESS, a, b))
    __le__, __ge__ = _both_ways(lambda a, b: compare(Op.IS_AT_MOST, a, b))

    def __eq__(self, other: object) -> Value:  # type: ignore[override]
        return compare(Op.IS_EQUAL, self, other)

    def __ne__(self, other: object) -> Value:  # type: ignore[override]
        return ~compare(Op.IS_EQUAL, self, other)

    def __pos__(self) -> Value:
        return self

    def __neg__(self) -> Value:
        return (
            make_complex(-self.real, -self.imag)
            if self.scalar.kind == "c"
            else apply(Op.NEGATE, self.scalar, self, kinds="iuf")
        )

    def __abs__(self) -> Value:
        return hypot(self.real, self.imag) if self.scalar.kind == "c" else apply(Op.ABSOLUTE, self.scalar, self)

    def __invert__(self) -> Value:
        return apply(Op.NOT, self.scalar, self, kinds="biu")

    def __bool__(self) -> bool:
        return self.path.choose(step_for(self.path, self, BOOL))

    def _has_no_value(self, *_: object) -> NoReturn:
        self.path.refuse(
            "a traced number has no value yet, so cannot be an index, a count or an argument of compiled code"
        )

    __index__ = __int__ = __float__ = __complex__ = __array__ = _has_no_value

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.scalar.storage

    @property
    def real(self) -> Value:
        return apply(Op.REAL_PART, self.scalar, self, gives=self.scalar.real) if self.scalar.kind == "c" else self

    @property
    def imag(self) -> Value:
        if self.scalar.kind == "c":
            return apply(Op.IMAGINARY_PART, self.scalar, self, gives=self.scalar.real)
        return Value(self.path, step_for(self.path, 0, self.scalar), self.scalar)

    def conjugate(self) -> Value:
        return make_complex(self.real, -self.imag) if self.scalar.kind == "c" else self

    conj = conjugate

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
        # Otherwise a NumPy scalar on the left would hand the operation straight back.
        traced = (
            Value(self.path, step_for(self.path, each, kind.computed), kind.computed)
            if isinstance(each, np.generic | np.ndarray) and isinstance(kind := weak_type(each), Scalar)
            else each
            for each in operands
        )
        return self.numpy_functions[function](*(operands if function is np.power else traced), **options)
