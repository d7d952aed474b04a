"""Item types: scalars, structs, and tuples of either. The C library sees each as a flat list of scalars."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._native import DefaultFloatMode

if TYPE_CHECKING:
    from .._native import TypeSpec

DType: TypeAlias = "np.dtype[Any]"


@dataclass(frozen=True, eq=False, slots=True)
class Scalar:
    name: str
    code: int  # Its wf_scalar.
    kind: str  # As NumPy's.
    storage: DType  # NumPy itself has no bfloat16.

    def __str__(self) -> str:
        return self.name

    @property
    def dtype(self) -> DType:
        """For bfloat16 this needs ml_dtypes to have been imported, as it has wherever a NumPy array holds one."""
        return np.dtype(self.name) if self is BFLOAT16 else self.storage

    @property
    def computed(self) -> Scalar:
        """Halves compute in float32."""
        return FLOAT32 if self.kind == "f" and self.storage.itemsize == 2 else self

    @property
    def widened(self) -> Scalar:
        """The type of a sum, by NumPy's rules."""
        return INT64 if self.kind in "bi" else UINT64 if self.kind == "u" else self

    @property
    def inexact(self) -> Scalar:
        return self if self.kind in "fc" else FLOAT64

    @property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of an integer or a bool."""
        values = 2 if self is BOOL else 1 << (8 * self.storage.itemsize)
        return (-values // 2, values // 2 - 1) if self.kind == "i" else (0, values - 1)

    @property
    def real(self) -> Scalar:
        return FLOAT32 if self is COMPLEX64 else FLOAT64 if self is COMPLEX128 else self


def _scalar(code: int, name: str) -> Scalar:
    return (
        Scalar(name, code, "f", np.dtype("u2"))
        if name == "bfloat16"
        else Scalar(name, code, np.dtype(name).kind, np.dtype(name))
    )


_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 complex128"
BY_NAME = {name: _scalar(code, name) for code, name in enumerate(_NAMES.split(), start=1)}
BY_CODE = {scalar.code: scalar for scalar in BY_NAME.values()}
BOOL, INT8, INT64, UINT64, BFLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128 = (
    BY_NAME[name]
    for name in ["bool", "int8", "int64", "uint64", "bfloat16", "float32", "float64", "complex64", "complex128"]
)
PYTHON_TYPES: dict[type, Scalar] = {bool: BOOL, int: INT64, float: FLOAT64, complex: COMPLEX128}
MOST_FIELDS = 256


@dataclass(frozen=True, slots=True)
class Record:
    """A structured dtype, in the machine's byte order and with every field aligned."""

    dtype: DType

    def __str__(self) -> str:
        return str(self.dtype)

    @property
    def storage(self) -> DType:
        return self.dtype


Element: TypeAlias = Scalar | Record
Type: TypeAlias = "Scalar | Record | tuple[Type, ...]"


def _unsupported(name: object) -> TypeError:
    name = {"float128": "longdouble", "complex256": "clongdouble"}.get(str(name), name)
    if str(name).startswith(("date", "time", "duration")):
        return TypeError(
            f"warpfold: the dtype {name} is not supported here; dates and durations go straight to a reduction, a scan "
            "or a rolling window, and anywhere else as int64"
        )
    return TypeError(
        f"warpfold: the dtype {name} is not supported; use bool, an integer, float16, bfloat16, float32, float64, "
        "complex64, complex128, or a structured dtype of those"
    )


def scalar_named(name: str) -> Scalar:
    if name not in BY_NAME:
        raise _unsupported(name)
    return BY_NAME[name]


def _fields(dtype: DType, start: int = 0) -> Iterator[tuple[Scalar, int]]:
    """Each scalar in `dtype`, and its offset."""
    if dtype.subdtype is not None:
        base, shape = dtype.subdtype
        for place in range(math.prod(shape)):
            yield from _fields(base, start + place * base.itemsize)
    elif dtype.names is not None and dtype.fields is not None:
        for name in dtype.names:
            yield from _fields(dtype.fields[name][0], start + dtype.fields[name][1])
    else:
        yield scalar_named(dtype.name), start


def _realigned(dtype: DType) -> DType:
    if dtype.subdtype is not None:
        return np.dtype((_realigned(dtype.subdtype[0]), dtype.subdtype[1]))
    if dtype.names is not None:
        return np.dtype([(name, _realigned(dtype[name])) for name in dtype.names], align=True)
    return dtype.newbyteorder("=")


@functools.lru_cache(maxsize=1024)
def element_of(dtype: DType) -> Element:
    """Its `dtype` differs from the given one if the library cannot read that as it is."""
    if dtype.names is None:
        return scalar_named(dtype.name)
    fields = []
    for field in _fields(dtype):
        fields.append(field)
        if len(fields) > MOST_FIELDS:
            raise TypeError(f"warpfold: a structured dtype may hold up to {MOST_FIELDS} numbers")
    if not fields:
        raise _unsupported(dtype)
    aligned = all((offset | dtype.itemsize) % scalar.storage.alignment == 0 for scalar, offset in fields)
    return Record(dtype if aligned and dtype == dtype.newbyteorder("=") else _realigned(dtype))


def as_type(given: Any) -> Type:
    """From what a `dtype=` may be: NumPy's, PyTorch's, a name, a `gpu_struct`, or a tuple of those."""
    if isinstance(given, Scalar | Record):
        return given
    if isinstance(given, tuple):
        return tuple(map(as_type, given))
    if type(given).__module__ == "torch" or (isinstance(given, str) and given == "bfloat16"):
        return scalar_named(str(given).removeprefix("torch."))
    return element_of(np.dtype(given))


def elements(item: Type) -> list[Element]:
    """Those of which a result has an array each."""
    return [each for part in item for each in elements(part)] if isinstance(item, tuple) else [item]


def leaves(item: Type) -> list[Scalar]:
    if isinstance(item, Scalar):
        return [item]
    if isinstance(item, Record):
        return [scalar for scalar, _ in _fields(item.dtype)]
    return [scalar for part in item for scalar in leaves(part)]


def nested(item: Type, make: Callable[[Element], Any]) -> Any:
    """`make` of each element, in `item`'s own tuples."""
    return tuple(nested(part, make) for part in item) if isinstance(item, tuple) else make(item)


def computed(item: Type) -> Type:
    made: Type = nested(item, lambda each: each.computed if isinstance(each, Scalar) else each)
    return made


def describe(item: Type) -> str:
    return f"({', '.join(map(describe, item))})" if isinstance(item, tuple) else str(item)


def layout(item: Type) -> DType:
    """How one value lies in memory: a tuple as the struct of its scalars."""
    if isinstance(item, tuple):
        return np.dtype([(f"f{k}", scalar.storage) for k, scalar in enumerate(leaves(item))], align=True)
    return item.storage


@functools.lru_cache(maxsize=1024)
def spec_of(item: Type) -> TypeSpec:
    if isinstance(item, Scalar):
        return item.code
    offsets = [offset for _, offset in _fields(layout(item))]
    return tuple((scalar.code, at) for scalar, at in zip(leaves(item), offsets, strict=True)), layout(item).itemsize


def flattened(value: Any) -> list[Any]:
    """The numbers in a value: a number, a tuple, a struct or a small array."""
    if isinstance(value, np.void):
        return [each for name in value.dtype.names or () for each in flattened(value[name])]
    if isinstance(value, np.ndarray) and value is not np.ma.masked:
        return [each for part in value.flat for each in flattened(part)]
    return [each for part in value for each in flattened(part)] if isinstance(value, tuple | list) else [value]


def is_number(value: object) -> bool:
    return isinstance(value, int | float | complex) or (isinstance(value, np.generic) and value.dtype.name in BY_NAME)


def _whole(number: Any, scalar: Scalar, role: str) -> int:
    if not isinstance(number, int | np.integer | np.bool_) and not float(number).is_integer():
        raise ValueError(
            f"warpfold: {role} is {number}, which {scalar} cannot hold; give a whole number, or a float type as dtype="
        )
    least, greatest = scalar.limits
    if not least <= int(number) <= greatest:
        raise OverflowError(f"warpfold: {role} is {number}, but {scalar} holds only {least} to {greatest}")
    return int(number)


def whole_number(given: Any, role: str) -> int:
    """For an axis or a count. A bool there was meant for another argument."""
    if isinstance(given, bool | np.bool_) or str(getattr(given, "dtype", "")) == "torch.bool":
        raise TypeError(
            f"warpfold: {role} is {given}, but must be an integer; pass options such as keepdims by keyword"
        )
    if not hasattr(given, "__index__"):
        raise TypeError(f"warpfold: {role} is {given!r}, but must be an integer")
    return operator.index(given)


def pack(value: Any, item: Type, role: str) -> bytes:
    """The bytes of `value` as an `item`. Floats are rounded, but integers and bools must hold the very number."""
    numbers = flattened(value)
    fields = list(_fields(layout(item)))
    if len(numbers) != len(fields) or not all(map(is_number, numbers)):
        raise TypeError(f"warpfold: {role} is {value!r}, but must be a value of {describe(item)}")
    packed = bytearray(layout(item).itemsize)
    for number, scalar, (_, offset) in zip(numbers, leaves(item), fields, strict=True):
        if np.iscomplexobj(number) and scalar.kind != "c":
            raise TypeError(f"warpfold: {role} is {value!r}, which is complex, but must be a value of {describe(item)}")
        with DefaultFloatMode():
            held = _whole(number, scalar, role) if scalar.kind in "biu" else number
            packed[offset : offset + scalar.storage.itemsize] = np.array(held, scalar.dtype).tobytes()
    return bytes(packed)


@functools.cache
def promote(first: Scalar | type, second: Scalar | type) -> Scalar:
    """By NumPy's rules, in which a Python number, given as its type, does not widen. Halves count as float32."""
    operands = (each.computed.storage if isinstance(each, Scalar) else each() for each in (first, second))
    return BY_NAME[np.result_type(*operands).name]
