"""The steps that a traced function compiles to: a wf_function, and the constants that it is called with."""

from __future__ import annotations

import enum
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays.types import BOOL, BY_CODE, Scalar

if TYPE_CHECKING:
    from .._native import FunctionSpec, Step


class Op(enum.IntEnum):
    """Mirrors wf_opcode."""

    ARGUMENT = 0
    CONSTANT = enum.auto()
    CONVERT = enum.auto()
    SELECT = enum.auto()
    ADD = enum.auto()
    SUBTRACT = enum.auto()
    MULTIPLY = enum.auto()
    DIVIDE = enum.auto()
    FLOOR_DIVIDE = enum.auto()
    REMAINDER = enum.auto()
    LESSER = enum.auto()
    GREATER = enum.auto()
    NEGATE = enum.auto()
    ABSOLUTE = enum.auto()
    FLOOR = enum.auto()
    SQRT = enum.auto()
    EXP = enum.auto()
    LOG = enum.auto()
    IS_LESS = enum.auto()
    IS_AT_MOST = enum.auto()
    IS_EQUAL = enum.auto()
    AND = enum.auto()
    OR = enum.auto()
    XOR = enum.auto()
    NOT = enum.auto()
    SHIFT_LEFT = enum.auto()
    SHIFT_RIGHT = enum.auto()
    REAL_PART = enum.auto()
    IMAGINARY_PART = enum.auto()
    COMPLEX = enum.auto()


UNUSED = -1  # An operand that a step does not have.
MOST_STEPS = 4096
#: The position of a field, and that of the bool that says whether it came from a NaN, or None if it cannot have.
Flagged = tuple[int, int | None]


@dataclass(frozen=True, slots=True)
class Program:
    steps: tuple[Step, ...]
    results: tuple[int, ...]
    constants: tuple[int, ...]  # The bit pattern of each constant.

    def spec(self, constants: list[int]) -> FunctionSpec:
        """The program as the native module takes it. Appends its constants to `constants`, the call's list."""
        first = len(constants)
        constants += self.constants
        if first == 0:
            return self.steps, self.results
        moved = ((op, code, a + first if op == Op.CONSTANT else a, b, c) for op, code, a, b, c in self.steps)
        return tuple(moved), self.results

    def constant(self, number: int, code: int) -> Any:
        return np.array([self.constants[number]], "u8").view(BY_CODE[code].storage)[0]

    def flagging_nans(self, inputs: Sequence[Flagged]) -> tuple[Program, list[Flagged]]:
        """This program with extra bool results, which flag results that came from converting a NaN to an integer."""
        graph = Graph()
        values: list[int] = []
        flags: list[int | None] = []

        def any_of(*given: int | None) -> int | None:
            known = [each for each in given if each is not None]
            return functools.reduce(functools.partial(graph.add, Op.OR, BOOL), known) if known else None

        for op, code, *operands in self.steps:
            scalar, first = BY_CODE[code], operands[0]
            if op == Op.ARGUMENT:
                place, flag = inputs[first]
                values.append(graph.add(Op.ARGUMENT, scalar, place))
                flags.append(None if flag is None else graph.add(Op.ARGUMENT, BOOL, flag))
                continue
            used = [] if op == Op.CONSTANT else [k for k in operands if k != UNUSED]
            values.append(graph.add(Op(op), scalar, *([values[k] for k in used] or [self.constants[first]])))
            own = [flags[k] for k in used]
            if op == Op.SELECT and any_of(*own[1:]) is not None:  # Only the selected operand counts.
                ways = (graph.add(Op.CONSTANT, BOOL, 0) if each is None else each for each in own[1:])
                own[1:] = [graph.add(Op.SELECT, BOOL, values[first], *ways)]
            if op == Op.CONVERT and scalar.kind in "iu" and BY_CODE[self.steps[first][1]].kind == "f":
                number = graph.add(Op.CONVERT, BY_CODE[self.steps[first][1]].computed, values[first])
                own.append(graph.add(Op.NOT, BOOL, graph.add(Op.IS_EQUAL, BOOL, number, number)))
            flags.append(any_of(*own))

        results = [values[k] for k in self.results]
        fields: list[Flagged] = []
        for place, flag in enumerate(flags[k] for k in self.results):
            fields.append((place, None if flag is None else len(results)))
            results += [] if flag is None else [flag]
        return graph.program(results), fields

    def __str__(self) -> str:
        lines = []
        for number, (op, code, *operands) in enumerate(self.steps):
            if op == Op.CONSTANT:
                value = str(self.constant(operands[0], code))
            elif op == Op.ARGUMENT:
                value = f"field {operands[0]}"
            else:
                value = f"{Op(op).name.lower()}({', '.join(f'v{k}' for k in operands if k != UNUSED)})"
            lines.append(f"v{number}: {BY_CODE[code]} = {value}")
        return "\n".join([*lines, "return " + ", ".join(f"v{k}" for k in self.results)])


class Graph:
    """The steps recorded so far. The same step always has the same number, on every path through a function."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.numbers: dict[Step, int] = {}

    def add(self, op: Op, scalar: Scalar, a: int = UNUSED, b: int = UNUSED, c: int = UNUSED) -> int:
        """The number of this step, which is recorded if it is new. For a constant, `a` is its bit pattern."""
        step = (int(op), scalar.code, a, b, c)
        number = self.numbers.setdefault(step, len(self.steps))
        if number == len(self.steps):
            if number == MOST_STEPS:
                raise TypeError(f"it takes more than {MOST_STEPS} steps")
            self.steps.append(step)
        return number

    def program(self, results: Sequence[int]) -> Program:
        """A program of only the steps that `results` need."""
        needed = set(results)
        for number in range(len(self.steps) - 1, -1, -1):
            if number in needed and self.steps[number][0] > Op.CONSTANT:
                needed.update(self.steps[number][2:])
        needed.discard(UNUSED)
        places = {number: place for place, number in enumerate(sorted(needed))} | {UNUSED: UNUSED}
        steps: list[Step] = []
        constants: list[int] = []
        for number in sorted(needed):
            op, code, a, b, c = self.steps[number]
            if op == Op.CONSTANT:
                constants.append(a)
            first = len(constants) - 1 if op == Op.CONSTANT else a if op == Op.ARGUMENT else places[a]
            steps.append((op, code, first, places[b], places[c]))
        return Program(tuple(steps), tuple(places[number] for number in results), tuple(constants))
