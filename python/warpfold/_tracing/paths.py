"""One call of a traced function: the branches that it takes, and the checks on code that cannot be traced."""

from __future__ import annotations

import dis
import functools
import itertools
import pathlib
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import NoReturn

import numpy as np

from .._arrays.types import Scalar
from .program import UNUSED, Graph, Op

MOST_BRANCHES = 64
NOT_THE_CALLERS = (f"{pathlib.Path(__file__).parents[1]}/", f"{pathlib.Path(np.__file__).parent}/")
LOOKED_AT = "a traced number has no value yet, so it has no text, hash or type of its own; test it with isinstance"


class Symbol:
    """Stands for a number that is not known yet."""

    __slots__ = ()


def _pairs(code: CodeType) -> Iterator[tuple[dis.Instruction, dis.Instruction, int]]:
    """Each instruction and the next, with the line of the second."""
    line = code.co_firstlineno
    for first, second in itertools.pairwise(dis.get_instructions(code)):
        line = (second.positions and second.positions.lineno) or line
        yield first, second, line


@functools.lru_cache(maxsize=1024)
def identity_test_in(code: CodeType, has_stand_ins: bool) -> str | None:
    """The reason to refuse `code`, if it has an `is` test that a symbol or a stand-in would answer wrongly."""
    for first, second, line in _pairs(code):
        if second.opname == "IS_OP" and (first.argval is not None if first.opname == "LOAD_CONST" else has_stand_ins):
            return f"{code.co_name} uses `is` on line {line}, which works only with None; write =="
    return None


@functools.lru_cache(maxsize=1024)
def _handler_in(code: CodeType) -> str | None:
    for first, second, line in _pairs(code):
        is_bare = (first.opname, second.opname) == ("PUSH_EXC_INFO", "POP_TOP")
        suppresses = second.opcode in dis.hasname and second.argval == "suppress"
        if is_bare or suppresses or second.opname in ("CHECK_EXC_MATCH", "CHECK_EG_MATCH"):
            return (
                f"{code.co_name} catches exceptions on line {line}, but a traced number does not raise as a real one "
                "does; test for the case with `if`"
            )
    return None


@functools.lru_cache(maxsize=1024)
def _locals_looked_at(code: CodeType) -> tuple[str, ...]:
    """The variables that `code` passes to `type` or `id`. A symbol cannot intercept those calls."""
    return tuple(
        second.argval
        for first, second, _ in _pairs(code)
        if first.opname == "LOAD_GLOBAL" and first.argval in ("type", "id") and isinstance(second.argval, str)
    )


class Path(Graph):
    """A graph, and the choice that the current call of the function makes at each branch."""

    def __init__(self, narrows: bool) -> None:
        super().__init__()
        self.narrows = narrows  # Whether a Python float becomes a float32 even if that may not hold it.
        self.choices: list[bool] = []  # The answers to give at successive branches; True once they run out.
        self.taken: dict[int, bool] = {}  # The answer given for each condition, in the order met.
        self.refusal: TypeError | None = None
        self.tracer: FrameType | None = None  # The frame that called the function, while it runs.

    def refuse(self, reason: str) -> NoReturn:
        """Raises a TypeError, and records it in case the traced function catches it."""
        self.refusal = self.refusal or TypeError(reason)
        raise self.refusal

    def check_code(self, code: CodeType) -> None:
        """Refuses `code`, which handles symbols, if it catches exceptions or misuses `is`."""
        if reason := _handler_in(code) or identity_test_in(code, False):
            self.refuse(reason)

    def check_callers(self) -> None:
        """Checks the user's functions on the call stack.

        A function that is reached through an object or a table cannot be found until it uses a symbol.
        """
        frame: FrameType | None = sys._getframe(1)
        while self.tracer and frame and frame is not self.tracer:
            if not frame.f_code.co_filename.startswith(NOT_THE_CALLERS):
                self.check_code(frame.f_code)
                if any(isinstance(frame.f_locals.get(name), Symbol) for name in _locals_looked_at(frame.f_code)):
                    self.refuse(LOOKED_AT)
            frame = frame.f_back

    def add(self, op: Op, scalar: Scalar, a: int = UNUSED, b: int = UNUSED, c: int = UNUSED) -> int:
        if op > Op.CONVERT:
            self.check_callers()
        return super().add(op, scalar, a, b, c)

    def choose(self, condition: int) -> bool:
        self.check_callers()
        op, _, inner, _, _ = self.steps[condition]
        if op == Op.NOT:
            return not self.choose(inner)
        if condition not in self.taken:
            depth = len(self.taken)
            if depth == MOST_BRANCHES:
                self.refuse(
                    f"it branches over {MOST_BRANCHES} times in a row; a loop's length cannot depend on the data"
                )
            self.taken[condition] = self.choices[depth] if depth < len(self.choices) else True
        return self.taken[condition]
