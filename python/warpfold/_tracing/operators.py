"""The known operators, and how to tell that a traced function is one of them."""

from __future__ import annotations

import enum
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays.types import BOOL, Scalar
from .program import UNUSED, Op, Program


class OpKind(enum.Enum):
    """The known operators. Those that can fold have the values of wf_fold_kind. The rest serve only in transforms."""

    PLUS = 1
    MULTIPLIES = enum.auto()
    MINIMUM = enum.auto()
    MAXIMUM = enum.auto()
    BIT_AND = enum.auto()
    BIT_OR = enum.auto()
    BIT_XOR = enum.auto()
    LOGICAL_AND = enum.auto()
    LOGICAL_OR = enum.auto()

    MINUS = 101
    DIVIDES = enum.auto()
    MODULUS = enum.auto()
    EQUAL_TO = enum.auto()
    NOT_EQUAL_TO = enum.auto()
    GREATER = enum.auto()
    LESS = enum.auto()
    GREATER_EQUAL = enum.auto()
    LESS_EQUAL = enum.auto()
    LOGICAL_NOT = enum.auto()
    BIT_NOT = enum.auto()
    IDENTITY = enum.auto()
    NEGATE = enum.auto()


def _divides(a: Any, b: Any) -> Any:
    """As in C++, where a quotient of integers is rounded towards zero."""
    if (a + b).scalar.kind in "fc":
        return a / b
    quotient = a // b
    return quotient + ((quotient < 0) & (quotient * b != a))


_OF_ONE: dict[OpKind, Callable[..., Any]] = {
    OpKind.LOGICAL_NOT: np.logical_not,
    OpKind.BIT_NOT: operator.invert,
    OpKind.IDENTITY: lambda x: x,
    OpKind.NEGATE: operator.neg,
}
_OF_TWO: dict[OpKind, Callable[..., Any]] = {
    OpKind.MINUS: operator.sub,
    OpKind.DIVIDES: _divides,
    OpKind.MODULUS: lambda a, b: (a - _divides(a, b) * b) | 0,  # Floats have no `|`, and so are refused.
    OpKind.EQUAL_TO: operator.eq,
    OpKind.NOT_EQUAL_TO: operator.ne,
    OpKind.GREATER: operator.gt,
    OpKind.LESS: operator.lt,
    OpKind.GREATER_EQUAL: operator.ge,
    OpKind.LESS_EQUAL: operator.le,
}


def function_for(op: Any, operands: int) -> Any:
    """A function that can be traced, for `op` in a transform."""
    if not isinstance(op, OpKind):
        return op
    if (op in _OF_ONE) != (operands == 1):
        raise TypeError(f"warpfold: {op.name} takes {'one operand' if op in _OF_ONE else 'two operands'}")
    return _OF_ONE.get(op) or _OF_TWO.get(op) or _FOLDING[op][0]


@dataclass(frozen=True)
class CudaOperator:
    """An operator for the GPU alone, given as code that defines the function `name`.

    `source` is C++, with `T name(T a, T b)` or `void name(const T* a, const T* b, T* out)`. `ltoir` defines
    `extern "C" void name(const void* a, const void* b, void* out)`. T is the accumulator: `dtype=`, or the items' type.
    """

    name: str
    source: str | None = None
    ltoir: bytes | None = None

    def __post_init__(self) -> None:
        if (self.source is None) == (self.ltoir is None):
            raise TypeError("warpfold: give a CudaOperator either its source or its ltoir")
        if "\0" in self.name + (self.source or ""):
            raise ValueError("warpfold: an operator's name and source cannot hold a NUL character")


_FOLDING: dict[OpKind, tuple[Callable[..., Any], ...]] = {
    OpKind.PLUS: (operator.add, np.add),
    OpKind.MULTIPLIES: (operator.mul,),
    OpKind.MINIMUM: (min, np.minimum),
    OpKind.MAXIMUM: (max, np.maximum),
    OpKind.BIT_AND: (operator.and_, np.bitwise_and),
    OpKind.BIT_OR: (operator.or_, np.bitwise_or),
    OpKind.BIT_XOR: (operator.xor, np.bitwise_xor),
    OpKind.LOGICAL_AND: (np.logical_and,),
    OpKind.LOGICAL_OR: (np.logical_or,),
}
# Keyed by identity, since not every callable can be hashed.
STANDARD: dict[int, OpKind] = {id(function): kind for kind, functions in _FOLDING.items() for function in functions}

# Each of these commutes bit for bit, so the order of its operands does not matter.
_ONE_STEP: dict[int, OpKind] = {
    Op.ADD: OpKind.PLUS,
    Op.MULTIPLY: OpKind.MULTIPLIES,
    Op.LESSER: OpKind.MINIMUM,
    Op.GREATER: OpKind.MAXIMUM,
    Op.AND: OpKind.BIT_AND,
    Op.OR: OpKind.BIT_OR,
    Op.XOR: OpKind.BIT_XOR,
}
_BY_ORDER: dict[int, Callable[..., Any]] = {
    Op.SELECT: lambda first, a, b: a if first else b,
    Op.LESSER: min,
    Op.GREATER: max,
    Op.IS_LESS: operator.lt,
    Op.IS_AT_MOST: operator.le,
    Op.IS_EQUAL: operator.eq,
}
_OF_BOOLS: dict[int, Callable[..., Any]] = {
    Op.AND: min,
    Op.MULTIPLY: min,
    Op.OR: max,
    Op.ADD: max,
    Op.XOR: operator.ne,
    Op.NOT: operator.not_,
}


def _table(program: Program) -> tuple[int, ...] | None:
    """The program's results for (0, 0), (0, 1), (1, 0) and (1, 1).

    None if a result could depend on more than how the two operands compare.
    """
    results = []
    for operands in itertools.product((0, 1), repeat=2):
        values: list[int] = []
        for op, code, *steps in program.steps:
            if op == Op.ARGUMENT:
                values.append(operands[steps[0]])
            elif op == Op.CONSTANT and code == BOOL.code:
                values.append(program.constants[steps[0]])
            elif function := _BY_ORDER.get(op) or (code == BOOL.code and _OF_BOOLS.get(op)):
                values.append(int(function(*(values[k] for k in steps if k >= 0))))
            else:
                return None
        results.append(values[program.results[0]])
    return tuple(results)


def recognised(program: Program, accumulator: Scalar) -> OpKind | None:
    """The known operator that gives the same bits as `program` for all operands, or None.

    A comparison of floats never matches: `a if a < b else b` differs from `minimum` for NaN and for signed zeros.
    """
    *arguments, (op, _, *operands) = program.steps
    if [step[0] for step in arguments] == [Op.ARGUMENT] * 2 and set(operands) == {0, 1, UNUSED} and op in _ONE_STEP:
        return _ONE_STEP[op]
    if accumulator.kind not in "biu":
        return None
    table = _table(program)
    if table == (0, 0, 0, 1):
        return OpKind.LOGICAL_AND if accumulator is BOOL else OpKind.MINIMUM
    if table == (0, 1, 1, 1):
        return OpKind.LOGICAL_OR if accumulator is BOOL else OpKind.MAXIMUM
    return OpKind.BIT_XOR if table == (0, 1, 1, 0) and accumulator is BOOL else None
