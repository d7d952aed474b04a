"""Calls a plain function on symbolic values, once for each way through its branches, and joins what they return."""

from __future__ import annotations

import builtins
import contextlib
import functools
import itertools
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._arrays.types import (
    PYTHON_TYPES,
    Record,
    Scalar,
    Type,
    as_type,
    describe,
    element_of,
    flattened,
    leaves,
    nested,
    promote,
)
from .._native import DefaultFloatMode
from .elementary import STAND_INS, StandIn, of_pandas
from .paths import NOT_THE_CALLERS, Path, identity_test_in
from .program import Op, Program
from .structs import Struct, annotation_of, built
from .values import Value, convert, select, step_for, type_holding, weak_type

MOST_PATHS = 256


class TraceError(TypeError):
    """A function cannot be traced. The message names the line."""

    __module__ = "warpfold"


class _Through:
    """Wraps a module, or a method's `self`, so that reading an attribute gives the attribute's stand-in."""

    def __init__(self, inner: Any) -> None:
        object.__setattr__(self, "inner", inner)

    def __getattribute__(self, name: str) -> Any:
        return _stand_in(getattr(object.__getattribute__(self, "inner"), name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(object.__getattribute__(self, "inner"), name, value)

    def __call__(self, *operands: Any, **options: Any) -> Any:
        return self.__getattribute__("__call__")(*operands, **options)

    def __getitem__(self, key: Any) -> Any:
        return self.__getattribute__("__getitem__")(key)

    def __eq__(self, other: object) -> bool:
        return bool(other == object.__getattribute__(self, "inner"))

    def __hash__(self) -> int:
        return hash(object.__getattribute__(self, "inner"))


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> tuple[str, ...]:
    if reason := identity_test_in(code, has_stand_ins=True):
        raise TypeError(reason)
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return tuple(itertools.chain(code.co_names, *map(_names_in, inner)))


def _rebound(function: types.FunctionType) -> types.FunctionType:
    """A copy of `function` that sees stand-ins for what it refers to. The caller's namespaces are never changed."""
    names = {"__builtins__": builtins, "__name__": function.__globals__.get("__name__")}
    for name in _names_in(function.__code__):
        for scope in (vars(builtins), function.__globals__):
            if name in scope:
                names[name] = _stand_in(scope[name])
    cells = []
    for cell in function.__closure__ or ():
        cells.append(types.CellType())
        with contextlib.suppress(ValueError):  # The cell has no value yet.
            cells[-1].cell_contents = _stand_in(cell.cell_contents)
    defaults = tuple(map(_stand_in, function.__defaults__ or ()))
    copy = types.FunctionType(function.__code__, names, function.__name__, defaults, tuple(cells))
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _numbers_in(operand: Any) -> list[Any]:
    return [each for part in operand for each in _numbers_in(part)] if isinstance(operand, tuple) else [operand]


def _call_rebound(function: types.FunctionType, /, *operands: Any, **options: Any) -> Any:
    result = _rebound(function)(*operands, **options)
    if traced := [each for each in _numbers_in((*operands, *options.values())) if isinstance(each, Value)]:
        # Checked even if the function recorded no step, since an exception handler may be the reason.
        traced[0].path.check_code(function.__code__)
    return result


def _stand_in(thing: Any) -> Any:
    if id(thing) in STAND_INS:
        return STAND_INS[id(thing)]
    if isinstance(thing, types.FunctionType) and not thing.__code__.co_filename.startswith(NOT_THE_CALLERS):
        return of_pandas(thing) or StandIn(thing, functools.partial(_call_rebound, thing))
    if isinstance(thing, types.MethodType) and (function := _stand_in(thing.__func__)) is not thing.__func__:
        return StandIn(thing, functools.partial(function, _Through(thing.__self__)))
    if isinstance(thing, functools.partial):
        return StandIn(thing, functools.partial(_stand_in(thing.func), *thing.args, **thing.keywords))
    return _Through(thing) if isinstance(thing, types.ModuleType) else thing


def _as_tuples(result: Any) -> Any:
    if isinstance(result, np.void):
        return built(result.dtype, iter(flattened(result)))
    if isinstance(result, tuple | list) and not isinstance(result, Struct) and result:
        return tuple(map(_as_tuples, result))
    if result is None or (isinstance(result, tuple | list) and not result):
        raise TypeError(f"it returns {result}, and must return a number, a tuple or a struct on every path")
    return result


def _explore(path: Path, call: Callable[[], Any]) -> Any:
    runs = 0

    def from_choices(choices: list[bool]) -> Any:
        nonlocal runs
        runs += 1
        if runs > MOST_PATHS:
            raise TypeError(
                f"it has more than {MOST_PATHS} ways through its branches; wf.where chooses without a branch"
            )
        path.choices, path.taken = choices, {}
        path.tracer = sys._getframe()
        try:
            result = call()
        finally:
            path.tracer = None
        if path.refusal:
            raise path.refusal
        result = _as_tuples(result)
        met = list(path.taken)
        for depth in range(len(met) - 1, len(choices) - 1, -1):
            otherwise = from_choices([*choices, *[True] * (depth - len(choices)), False])
            result = select(Value(path, met[depth], PYTHON_TYPES[bool]), result, otherwise)
        return result

    return from_choices([])


def _refusal(function: Any, failure: Exception) -> TraceError:
    frames = [
        frame for frame in traceback.extract_tb(failure.__traceback__) if not frame.filename.startswith(NOT_THE_CALLERS)
    ]
    if frames:
        place = f" at {frames[-1].filename}, line {frames[-1].lineno}" + (
            f" ({frames[-1].line})" if frames[-1].line else ""
        )
    elif code := getattr(function, "__code__", None):
        place = f" at {code.co_filename}, line {code.co_firstlineno}"
    else:
        place = ""
    reason = str(failure) if isinstance(failure, TypeError) else f"one way through it raises {failure!r}"
    return TraceError(
        f"warpfold: cannot trace {getattr(function, '__name__', function)}{place}: {reason}. What works: arithmetic, "
        "comparisons, branches, abs, min, max, wf.where, wf.sqrt, wf.exp, wf.log, tuples and structs"
    )


def _type_of(result: Any) -> Any:
    """The `Type` of `result`. A number that does not widen others has one of Python's own types."""
    if isinstance(result, Struct):
        return element_of(type(result).dtype)
    return tuple(map(_type_of, result)) if isinstance(result, tuple) else weak_type(result)


def _declared_type(function: Any) -> Type | None:
    """The type in a return annotation such as `-> np.float32`, or None."""
    declared = annotation_of(function, "return")
    is_ours = isinstance(declared, type) and (issubclass(declared, Struct) or declared in np.sctypeDict.values())
    return as_type(declared) if is_ours else None


def settled(given: Any) -> Type:
    """`given`, with each of Python's number types replaced by NumPy's default for it."""
    made: Type = nested(given, lambda each: PYTHON_TYPES[each] if isinstance(each, type) else each)
    return made


class Trace:
    """The result of tracing `function` on arguments of the given types, which may include Python's number types.

    For `narrows`, see `Path.narrows`. `given` makes what the function gets from the arguments.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        narrows: bool = False,
        given: Callable[..., Sequence[Any]] | None = None,
    ) -> None:
        self._function = function
        self._path = path = Path(narrows)
        self._fields = 0
        values = [nested(each, self._argument) for each in arguments]
        values = list(given(*values)) if given else values
        call = type(function).__call__
        stand_in = _stand_in(types.MethodType(call, function) if isinstance(call, types.FunctionType) else function)
        with self._explained():
            self._result = _explore(path, lambda: stand_in(*values))
            self._declared = _declared_type(function)
            self.type: Any = self._declared or _type_of(self._result)

    def _argument(self, element: Any) -> Any:
        if isinstance(element, Record):
            return built(element.dtype, map(self._argument, leaves(element)))
        scalar: Scalar = PYTHON_TYPES[element] if isinstance(element, type) else element
        value = convert(Value(self._path, self._path.add(Op.ARGUMENT, scalar, self._fields), scalar), scalar.computed)
        if isinstance(element, type):  # An init, which is checked when it is packed.
            value.weak, value.extremes, value.plain = element, frozenset(), True
        self._fields += 1
        return value

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with DefaultFloatMode():  # The function may compute constants.
                yield
        except Exception as failure:
            raise _refusal(self._function, failure) from failure

    def type_holding(self, item: Type) -> Type:
        """The result's type, in which each number that has only a Python type is widened to hold a field of `item`.

        A number that comes from the init alone is one example.
        """
        numbers, own = flattened(self._result), leaves(item)
        if self._declared or len(flattened(self.type)) != len(own) or len(numbers) != len(own):
            return settled(self.type)
        pairs = zip(numbers, own, strict=True)

        def holding(found: Any) -> Any:
            number, scalar = next(pairs)
            if not isinstance(found, type):
                return found
            return type_holding(promote(found, scalar), *([number] if found is int else []))

        with self._explained():
            return settled(nested(self.type, holding))

    def check_keeps_kinds(self, result: Record) -> None:
        with self._explained():
            for number, scalar in zip(flattened(self._result), leaves(result), strict=False):
                if scalar.kind in "biu" and promote(weak_type(number), bool).kind in "fc":
                    raise TypeError(f"it gives a float for a field of {scalar}; widen the field, or convert with int()")

    def program_of(self, values: Sequence[Value]) -> Program:
        """The steps that compute some values that the function met on its way."""
        return self._path.program([each.step for each in values])

    def program(self, result: Type) -> Program:
        """The steps that compute the function's result, as the type `result`."""
        numbers, scalars = flattened(self._result), leaves(result)
        with self._explained():
            if len(numbers) != len(scalars):
                raise TypeError(f"it returns {len(numbers)} numbers, but must return a value of {describe(result)}")
            return self._path.program([step_for(self._path, *pair) for pair in zip(numbers, scalars, strict=True)])
