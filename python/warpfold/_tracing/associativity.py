"""Tests a traced function on sample operands, to refuse one that is a loop's step and not an associative operator."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from .._arrays.types import BY_CODE, Scalar
from .program import UNUSED, Op, Program

Column: TypeAlias = "np.ndarray[Any, Any]"
TRIALS = 256  # For each family of operands.


class Associative:
    """What `associative` gives."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function

    def __call__(self, left: Any, right: Any) -> Any:
        return self.function(left, right)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickles by name if it was used as a decorator, since it has then taken its function's name."""
        name = getattr(self, "__qualname__", "")
        is_named = getattr(sys.modules.get(self.__module__), name, None) is self
        return name if is_named else (Associative, (self.function,))


def associative(function: Callable[..., Any]) -> Any:
    """Marks `function` as an operator that skips the associativity test, for one that is associative only on your data.

    Items are still joined in the fixed tree. This may be used as a decorator.
    """
    if not callable(function):
        raise TypeError(f"warpfold: associative takes a function of two values, not {function!r}")
    return function if isinstance(function, Associative) else Associative(function)


_STEPS: dict[int, Callable[..., Any]] = {
    Op.SELECT: np.where,
    Op.ADD: np.add,
    Op.SUBTRACT: np.subtract,
    Op.MULTIPLY: np.multiply,
    Op.DIVIDE: np.divide,
    Op.FLOOR_DIVIDE: np.floor_divide,
    Op.REMAINDER: np.remainder,
    Op.LESSER: np.minimum,
    Op.GREATER: np.maximum,
    Op.NEGATE: np.negative,
    Op.ABSOLUTE: np.absolute,
    Op.FLOOR: np.floor,
    Op.SQRT: np.sqrt,
    Op.EXP: np.exp,
    Op.LOG: np.log,
    Op.IS_LESS: np.less,
    Op.IS_AT_MOST: np.less_equal,
    Op.IS_EQUAL: np.equal,
    Op.AND: np.bitwise_and,
    Op.OR: np.bitwise_or,
    Op.XOR: np.bitwise_xor,
    Op.NOT: np.invert,
    Op.SHIFT_LEFT: np.left_shift,
    Op.SHIFT_RIGHT: np.right_shift,
    Op.REAL_PART: np.real,
    Op.IMAGINARY_PART: np.imag,
    Op.COMPLEX: lambda real, imaginary: real + 1j * imaginary,
}


def _held_as(scalar: Scalar) -> Any:
    """The dtype in which a scalar is tested. Floats use double, so that rounding hides as little as it can."""
    return {"f": np.float64, "c": np.complex128}.get(scalar.kind, scalar.storage)


def _converted(values: Column, scalar: Scalar) -> Column:
    return (np.nan_to_num(values) if scalar.kind in "iu" else values).astype(_held_as(scalar))


def _joined(program: Program, left: list[Column], right: list[Column]) -> list[Column]:
    fields = left + right
    values: list[Column] = []
    for op, code, *operands in program.steps:
        if op == Op.ARGUMENT:
            value = fields[operands[0]]
        elif op == Op.CONSTANT:
            value = np.broadcast_to(program.constant(operands[0], code), fields[0].shape)
        elif op == Op.CONVERT:
            value = values[operands[0]]
        else:
            value = _STEPS[op](*(values[k] for k in operands if k != UNUSED))
        values.append(_converted(value, BY_CODE[code]))
    return [values[k] for k in program.results]


def _words(field: int) -> Column:
    """Bits that look random and never change: a row for each of three operands."""
    words = np.arange(3 * TRIALS, dtype="u8").reshape(3, TRIALS) + np.uint64(field << 32)
    for _ in range(3):
        words = ((words ^ (words >> 29)) + 1) * np.uint64(0xD1342543DE82EF95)
    return words ^ (words >> 32)


def _families(program: Program, scalars: list[Scalar]) -> Iterator[list[Column]]:
    """Yields several families of operands.

    An operator need be associative only where it makes sense, such as on positive numbers, or beside a flag.
    """
    constants = [program.constant(step[2], step[1]) for step in program.steps if step[0] == Op.CONSTANT]
    known = np.array([1, 2, 3, *(each for each in constants if np.isfinite(each))], "f8")
    draws: list[Callable[[Column, Scalar], Column]] = [
        lambda words, _: words % 9 + 1,
        lambda words, scalar: words % 3 + 1 if scalar.kind in "iu" else (words % 999 + 1) / 1000,
        lambda words, _: (words % 1801) / 100 - 9,
        lambda words, scalar: words % (128 if scalar.storage.itemsize == 1 else 1000),
        lambda words, scalar: words if scalar.kind in "iu" else (words % 20001) - 1e4,
        lambda words, _: known[words % len(known)] + (words >> 32) % 5 // 2 * ((words >> 40) % 2 * 2.0 - 1),
    ]

    def drawn(draw: Callable[[Column, Scalar], Column], field: int, scalar: Scalar) -> Column:
        words = _words(field)
        values = words % 2 if scalar.kind == "b" else draw(words, scalar)
        if scalar.kind == "c":
            values = values + 1j * draw(words >> 8, scalar)
        if scalar.kind == "u" and values.dtype.kind == "f":
            values = abs(values)
        return values.astype(_held_as(scalar))

    for draw in draws:
        yield [drawn(draw, field, scalar) for field, scalar in enumerate(scalars)]
    if len(scalars) > 1:  # A state of several fields may be valid only if they are equal, or if one is 0 or 1.
        yield [drawn(draws[0], 0, scalar) for scalar in scalars]
        for flag in range(min(len(scalars), 8)):
            yield [
                drawn((lambda words, _: words % 2) if k == flag else draws[0], k, each)
                for k, each in enumerate(scalars)
            ]


def _looks_for_nans(program: Program) -> bool:
    """Whether the program tests for NaN, as `isnan` and `isfinite` do."""

    def is_infinite(number: int) -> bool:
        op, code, first, _, _ = program.steps[number]
        return op == Op.CONSTANT and program.constant(first, code) == np.inf

    return any(
        (op == Op.IS_EQUAL and a == b) or (op == Op.IS_LESS and is_infinite(b)) for op, _, a, b, _ in program.steps
    )


def _operands(program: Program, scalars: list[Scalar]) -> list[Column]:
    """For each field, an array of values indexed by operand (of three), family and trial."""
    operands = [np.stack(field, axis=1) for field in zip(*_families(program, scalars), strict=True)]
    for field in operands:
        field[0, :, : TRIALS // 8] = 0  # A large total could hide what happens to the items.
        if field.dtype.kind == "f" and _looks_for_nans(program):
            field[1, 0, ::5] = field[2, 0, ::7] = np.nan
    return operands


def _differences(first: list[Column], second: list[Column], operands: list[Column], tolerance: float) -> Column:
    """For each family, the number of trials whose two results differ; or -1 if too few were finite to tell."""
    differs, finite = np.zeros(first[0].shape, bool), np.ones(first[0].shape, bool)
    for a, b, given in zip(first, second, operands, strict=True):
        if a.dtype.kind in "fc":
            finite &= np.isfinite(a) & np.isfinite(b)
            differs |= abs(a - b) > tolerance * np.maximum(abs(a), abs(b)) + 1e-13 * np.fmax.reduce(abs(given))
        else:
            differs |= a != b
    counts: Column = np.where(finite.sum(axis=1) * 2 < TRIALS, -1, (differs & finite).sum(axis=1))
    return counts


@functools.lru_cache(maxsize=1024)
def is_operator(program: Program) -> bool:
    """Whether `program` is associative, up to rounding, on some family of operands, and is a loop's step on none."""
    scalars = [BY_CODE[program.steps[k][1]] for k in program.results]
    is_double = all(BY_CODE[step[1]].kind in "biu" or BY_CODE[step[1]].real.name == "float64" for step in program.steps)
    tolerance = 2.0**-28 if is_double else 2.0**-20  # Narrower constants are rounded.
    with np.errstate(all="ignore"):
        operands = _operands(program, scalars)
        a, b, c = ([field[k] for field in operands] for k in range(3))
        join = functools.partial(_joined, program)
        in_a_loop = join(join(a, b), c)
        regrouped = _differences(in_a_loop, join(a, join(b, c)), operands, tolerance)
        reordered = _differences(in_a_loop, join(join(a, c), b), operands, tolerance)
    # A loop's step, such as `total + abs(item)`, takes its items in any order, but changes some of them on the way in.
    changes_items = (reordered <= 0).all() and (regrouped >= 4).any()
    return bool(((regrouped == 0).any() or (regrouped < 0).all()) and not changes_items)


@functools.lru_cache(maxsize=1024)
def _reads_what_is_lost(on_items: Program, on_totals: Program, items: tuple[Scalar, ...]) -> bool:
    """Whether the function needs something of an item that is lost when the item is converted to the accumulator."""
    totals = [BY_CODE[on_totals.steps[k][1]] for k in on_totals.results]
    with np.errstate(all="ignore"):
        operands = _operands(on_items, list(items))
        left, converted = (
            [_converted(*pair) for pair in zip((each[k] for each in operands), totals, strict=True)] for k in (0, 1)
        )
        wanted = _joined(on_items, left, [each[1] for each in operands])
        return bool((_differences(wanted, _joined(on_totals, left, converted), operands, 2.0**-20)[:3] > 0).any())


def check_associative(function: Any, program: Program, on_items: Program | None, items: tuple[Scalar, ...]) -> None:
    """Raises TypeError unless `function` is associative.

    `on_items` is its program for a total and an item, which is given if the accumulator cannot hold every item.
    """
    if not is_operator(program) or (on_items and _reads_what_is_lost(on_items, program, items)):
        raise TypeError(
            f"warpfold: {getattr(function, '__name__', function)} is not associative. An operator joins two totals, in "
            "a tree, and not a total and the next item as in a loop. Move the work on each item into wf.transform, as "
            "in wf.sum(wf.transform(x, lambda v: v * v)); or if it is associative on your data, wrap it in "
            "wf.associative"
        )
