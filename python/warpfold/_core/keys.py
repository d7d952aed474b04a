"""How each kind of argument goes into the key of a cached call.

The native module knows None, numbers, strings, short tuples and lists, NumPy's arrays and PyTorch's tensors. About any
other object it asks `outliner_for`, then `parts_of`, and last `outline_of`, in case the object offers an array
interface. If none of them knows it, the call is prepared afresh each time, which is always right.
"""

from __future__ import annotations

import builtins
import functools
import math
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays.array import Library, Outline
from .._arrays.libraries import library_for
from .._arrays.types import Record, Scalar
from .._tracing.associativity import Associative
from .._tracing.elementary import STAND_INS
from .._tracing.operators import STANDARD, CudaOperator, OpKind
from .._tracing.paths import NOT_THE_CALLERS
from .._tracing.program import Op
from .._tracing.reads import inputs_of
from .._tracing.structs import Struct, struct_type
from ..reducers import Reducer, SkipNan
from .folds import FUNCTIONS

_PURE_BUILTINS = "abs all any bool divmod enumerate isinstance len list map pow range reversed round sum tuple zip"
#: The functions and types whose results depend on their arguments alone.
_PURE = {id(getattr(builtins, name)) for name in _PURE_BUILTINS.split()} | {
    id(each)
    for module in (math, operator, np)
    for each in vars(module).values()
    if isinstance(each, (np.ufunc, type(np.where)) if module is np else types.BuiltinFunctionType)
}
_BARE_STRUCT = set(vars(struct_type(np.dtype("?,?"))))
_PACKAGE = NOT_THE_CALLERS[0]
_RULES: dict[type, Callable[[Any], tuple[Any, ...] | None]] = {
    Reducer: lambda op: (op.name, op.ddof),
    SkipNan: lambda op: (op.op,),
    Associative: lambda op: (op.function,),
    CudaOperator: lambda op: (op.name, op.source, op.ltoir),
    Record: lambda element: (element.dtype,),
    functools.partial: lambda call: None if vars(call) else (call.func, call.args, call.keywords),
    dict: lambda items: tuple(items.items()) if len(items) <= 32 else None,
    complex: lambda number: (number.real, number.imag),
}


def _is_constant(given: Any) -> bool:
    if any(id(given) in known for known in (_PURE, STAND_INS, STANDARD, FUNCTIONS)):
        return True
    if isinstance(given, type):
        return given in np.sctypeDict.values() and issubclass(given, np.generic)
    is_torch_dtype = type(given).__name__ == "dtype" and type(given).__module__ == "torch"
    return is_torch_dtype or isinstance(given, Op | OpKind | Scalar | Library)


def _parts_of_dtype(dtype: np.dtype[Any]) -> tuple[Any, ...] | bool | None:
    if dtype.hasobject:  # The bytes of such an array are only pointers.
        return None
    if dtype.names is not None or dtype.subdtype is not None:  # A struct's names can be changed in place.
        return (sys.intern(repr(dtype)),)
    # An array that has been unpickled has a dtype object of its own.
    return dtype is np.dtype(dtype.type) or (dtype.type, dtype.str)


def outliner_for(kind: type) -> Callable[[Any], Outline | None] | None:
    """The function that outlines arrays of this type, if its type alone shows an object to be an array."""
    library = library_for(kind)
    return None if library is None or issubclass(kind, np.generic) else library.outline


def parts_of(given: Any) -> list[Any] | tuple[Any, ...] | bool | None:
    """True if `given` never changes; the values that stand for it, beside its type; or None if that is not known.

    The values are a list if the call reads their arrays as it runs, as it does a view's, and else a tuple.
    """
    kind = type(given)
    if kind is types.FunctionType:
        is_the_librarys = given.__closure__ is None and given.__code__.co_filename.startswith(_PACKAGE)
        return True if is_the_librarys else inputs_of(given)
    if rule := _RULES.get(kind):
        return rule(given)
    if hasattr(kind, "_key_parts"):  # Views, and groupings.
        return None if (parts := given._key_parts) is None else list(parts)
    if isinstance(given, np.dtype):
        return _parts_of_dtype(given)
    if isinstance(given, np.generic):
        return given.dtype, given.tobytes()
    if isinstance(given, Struct):
        return kind, tuple(given)
    if isinstance(given, type) and given.__bases__ == (Struct,):
        # Its user may have given it attributes or methods, which can change.
        return (id(given), vars(given)["dtype"]) if vars(given).keys() == _BARE_STRUCT else None
    return _is_constant(given) or None
