"""Finds all that a function can read beside its arguments, so that it is traced again only if some of that changes."""

from __future__ import annotations

import dis
import functools
import types
from collections.abc import Iterator
from typing import Any

from .structs import annotation_of, struct_parameters

#: Whether it is a variable of the closure, or else a global; its name; and the attributes that are then taken of it.
Read = tuple[bool, str, tuple[str, ...]]

# With these a function can reach values in ways that its code does not spell out.
_OPAQUE = ("IMPORT_NAME", "LOAD_NAME", "LOAD_BUILD_CLASS", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_UNSET = object()  # No key can hold it, so such a function is traced at each call.


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _nested(each)


@functools.lru_cache(maxsize=1024)
def _reads_in(code: types.CodeType) -> tuple[Read, ...] | None:
    reads: list[Read] = []
    continues = False
    for step in (step for each in _nested(code) for step in dis.get_instructions(each)):
        if step.opname in _OPAQUE or (step.opname in _ATTRIBUTES and step.argval.startswith("__")):
            return None
        is_free = step.opname == "LOAD_DEREF" and step.argval in code.co_freevars
        if is_free or step.opname == "LOAD_GLOBAL":
            reads.append((is_free, step.argval, ()))
            continues = True
        elif continues := continues and step.opname in _ATTRIBUTES:
            is_free, name, attributes = reads[-1]
            reads[-1] = is_free, name, (*attributes, step.argval)
    return tuple(dict.fromkeys(reads))


def _value_of(function: Any, is_free: bool, name: str, attributes: tuple[str, ...]) -> Any:
    """Of a module only the attribute that is named counts. Anything else counts whole."""
    if is_free:
        value = function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
    elif (value := function.__globals__.get(name, _UNSET)) is _UNSET:
        value = function.__builtins__.get(name, _UNSET)
    for attribute in attributes:
        if type(value) is not types.ModuleType:
            break
        value = getattr(value, attribute, _UNSET)
    return value


def inputs_of(function: types.FunctionType) -> tuple[Any, ...] | None:
    """All that decides what `function` computes, as it now stands; or None if that cannot be known."""
    code = function.__code__
    reads = _reads_in(code)
    if reads is None or function.__dict__:
        return None
    values = tuple([_value_of(function, *read) for read in reads]) if reads else ()
    declared = (annotation_of(function, "return"), struct_parameters(function)) if function.__annotations__ else None
    return code, function.__defaults__, function.__kwdefaults__, declared, values
