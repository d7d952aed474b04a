"""Formulas over whole lines, each of which runs as one call.

A formula is a plain function of a `Row` and of one item from each array, and perhaps of some constants:

    def shares(row, x):
        return x / row.sum(x)
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._arrays.array import Shape
from .._arrays.types import FLOAT32, INT64, Scalar, flattened, promote
from .._tracing import elementary
from .._tracing.program import Op, Program
from .._tracing.trace import Trace
from .._tracing.values import Value
from .call import Algorithm, Call, LineFunctions, Output
from .folds import Fold
from .named import number_type
from .request import reduced_shape
from .results import Pending, Results
from .rows import LineResults
from .views import Kind, Node, node_of, numbers, zipped


@dataclasses.dataclass(frozen=True)
class Formula:
    function: Callable[..., Any]
    results: int = 1  # For each item.
    kept: int = 0  # For each line, through `Row.keep`.
    takes_index: bool = False


class Row:
    """What a formula may call beside arithmetic. All floats are of one type, at least float32."""

    exp, log = staticmethod(elementary.exp), staticmethod(elementary.log)
    sqrt, where = staticmethod(elementary.sqrt), staticmethod(elementary.where)
    index: Any  # The item's place in its line, if the formula `takes_index`.

    def __init__(self, length: Value, fields: int, wide: Scalar) -> None:
        self._wide, self._fields = wide, fields
        self.length = self.real(length)
        self.stages: list[tuple[str, Value]] = []
        self.kept: tuple[Value, ...] = ()

    def real(self, value: Any) -> Any:
        return value.astype(self._wide.real)

    @staticmethod
    def narrow(value: Any) -> Any:
        return value.astype("i4")

    def _total(self, name: str, term: Value) -> Any:
        self.stages.append((name, term))
        return Value(term.path, term.path.add(Op.ARGUMENT, term.scalar, self._fields + len(self.stages)), term.scalar)

    def sum(self, term: Any) -> Any:
        return self._total("sum", term)

    def max(self, term: Any) -> Any:
        """It is for a shift that cancels, and so has no derivative."""
        return self._total("max", term)

    def keep(self, *values: Any) -> None:
        """Makes results of the line. They may depend only on its totals and its length."""
        self.kept = values


def _without_fields(program: Program, fields: int) -> Program:
    steps = [(op, code, a - fields * (op == Op.ARGUMENT), b, c) for op, code, a, b, c in program.steps]
    return dataclasses.replace(program, steps=tuple(steps))


def prepare_formula(
    formula: Formula, arrays: Sequence[Any], constants: Sequence[float], axis: int, over: Shape, result: Scalar
) -> Pending:
    """Gives a list of arrays: the results, as `result` if they are floats, and then those that it keeps.

    The arrays are broadcast together, and the formula gets None for each that is None. If there are axes `over`, the
    one result is summed over those. Every axis that is reduced stays, with an extent of 1.
    """
    parts = [node_of(each, None) for each in arrays if each is not None]
    scalars = [number_type("a formula", part) for part in parts]
    wide = functools.reduce(promote, (each for each in scalars if each.kind in "fc"), FLOAT32)
    node = zipped(*parts)
    shape, axes = node.shape, (axis % len(node.shape),) if node.shape else None
    if formula.takes_index:
        node = zipped(*parts, numbers(0, shape, tuple(int((k,) == axes) for k in range(len(shape)))))
    fields, rows = len(node.parts), []
    are_given = [each is not None for each in arrays]  # A traced function outlives the call, so it must hold no array.

    def traced(items: tuple[Value, ...], length: Value) -> Any:
        rows.append(row := Row(length, fields, wide))
        row.index = items[-1]
        given = (
            each.astype(wide if each.scalar.kind == "c" else wide.real) if each.scalar.kind in "fc" else each
            for each in items
        )
        made = formula.function(row, *(next(given) if each else None for each in are_given), *constants)
        return length if made is None else made

    trace = Trace(traced, [node.item, INT64])
    (row,) = rows
    types = flattened(trace.type) if formula.results else []
    transform = trace.program(trace.type) if types else None
    if over:
        terms = Node(Kind.TRANSFORM, trace.type, shape, (node,), transform)
        call = Call(Algorithm.REDUCE, [terms], [Fold("sum", trace.type, result=result)], None, over)
        return Pending(Results(call, [Output(result, reduced_shape(shape, over, True))]), None, list)

    summary = _without_fields(trace.program_of(row.kept), fields) if row.kept else None
    functions = LineFunctions(transform, tuple(trace.program_of([term]) for _, term in row.stages), summary)
    folds = [Fold(name, term.scalar) for name, term in row.stages]
    call = Call(Algorithm.REDUCE_THEN_TRANSFORM, [node], folds, None, axes, functions=functions)
    outputs = [Output(result if each.kind in "fc" else each, shape) for each in types]
    outputs += [Output(each.scalar, reduced_shape(shape, axes, True)) for each in row.kept]
    return Pending(LineResults(call, outputs), None, list)
