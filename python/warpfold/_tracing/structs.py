"""Values of structured dtypes, for inits and for traced functions."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from .._arrays.types import DType, Record, element_of, pack


class Struct(tuple[Any, ...]):
    """A tuple whose fields also have names, which work both as attributes and as keys."""

    __slots__ = ()
    dtype: ClassVar[DType]

    def __new__(cls, *values: Any, **named: Any) -> Struct:
        names = cls.dtype.names or ()
        if len(values) == 1 and isinstance(values[0], Mapping):
            return cls(**values[0])
        if len(values) > len(names) or set(named) != set(names[len(values) :]):
            raise TypeError(f"warpfold: {cls.__name__} takes one value for each of {names}")
        values += tuple(named[name] for name in names[len(values) :])
        return super().__new__(cls, (_as_field(cls.dtype[k], each) for k, each in enumerate(values)))

    def __getattribute__(self, name: str) -> Any:
        # Fields take precedence over tuple's own `count` and `index`.
        return self[name] if name in (type(self).dtype.names or ()) else super().__getattribute__(name)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__((type(self).dtype.names or ()).index(key) if isinstance(key, str) else key)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        own = type(self).dtype
        return np.frombuffer(bytearray(pack(self, Record(own), "the struct")), own).reshape(())


def _as_field(dtype: DType, value: Any) -> Any:
    """A dict or a plain tuple may stand for a struct within a struct."""
    if isinstance(value, Mapping):
        return struct_type(dtype)(value)
    return struct_type(dtype)(*value) if type(value) is tuple and len(value) == len(dtype.names or ()) > 0 else value


def annotation_of(function: Any, name: str) -> Any:
    """Text such as "np.int32", which `from __future__ import annotations` makes, is looked up and never run."""
    given = getattr(function, "__annotations__", {}).get(name)
    if not isinstance(given, str):
        return given
    first, *rest = given.split(".")
    found = getattr(function, "__globals__", {}).get(first)
    return functools.reduce(lambda owner, attribute: getattr(owner, attribute, None), rest, found)


def struct_parameters(function: Any) -> tuple[tuple[int, type[Struct]], ...]:
    """The place and the type of each parameter whose annotation is a struct."""
    if not (isinstance(function, types.FunctionType) and function.__annotations__):
        return ()
    code = function.__code__
    given = enumerate(annotation_of(function, name) for name in code.co_varnames[: code.co_argcount])
    return tuple((place, each) for place, each in given if isinstance(each, type) and issubclass(each, Struct))


@functools.lru_cache(maxsize=1024)
def struct_type(dtype: DType, name: str = "Struct") -> type[Struct]:
    return type(name, (Struct,), {"dtype": dtype, "__slots__": ()})


def built(dtype: DType, numbers: Iterator[Any]) -> Any:
    """Builds a value of `dtype` from the next of `numbers`. An array within the value becomes nested tuples."""
    if dtype.subdtype is not None:
        base, shape = dtype.subdtype
        return tuple(built(np.dtype((base, shape[1:])), numbers) for _ in range(shape[0]))
    if dtype.names is not None:
        return struct_type(dtype)(*[built(dtype[name], numbers) for name in dtype.names])
    return next(numbers)


def gpu_struct(field_dict: Any, name: str = "Struct") -> type[Struct]:
    """Makes a struct type from a class with annotated fields, a dict of names and dtypes, or a structured dtype.

    Use the type's `dtype` for arrays. Its values serve as inits, and as what traced functions take and return.
    """
    if isinstance(field_dict, type):
        name, field_dict = field_dict.__name__, inspect.get_annotations(field_dict, eval_str=True)
    if isinstance(field_dict, Mapping):
        for key in field_dict:
            if not (isinstance(key, str) and key.isidentifier()):
                raise ValueError(f"warpfold: the field name {key!r} is not a valid Python identifier")
        fields = [(key, gpu_struct(each) if isinstance(each, Mapping) else each) for key, each in field_dict.items()]
        field_dict = np.dtype([(key, np.dtype(each)) for key, each in fields], align=True)
    element = element_of(np.dtype(field_dict))
    if not isinstance(element, Record):
        raise TypeError(f"warpfold: gpu_struct needs fields, but got the dtype {element}")
    return struct_type(element.dtype, name)
