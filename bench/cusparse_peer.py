"""cuSPARSE's products of a CSR matrix, with every descriptor and buffer prepared."""

import ctypes
from collections.abc import Callable
from typing import Any

import torch

_LIBRARY = ctypes.CDLL("libcusparse.so.12")  # PyTorch has loaded it.
_PLAIN, _FLOAT, _INT32, _FROM_ZERO, _ROW_MAJOR = 0, 0, 2, 0, 2
_ALGORITHMS = {"SpMV": (0, 2, 3), "SpMM": (0, 6, 12)}  # The default, and the two for CSR that suit row-major tables.


def _call(name: str, *arguments: Any) -> None:
    addresses = (ctypes.c_void_p(each.data_ptr()) if torch.is_tensor(each) else each for each in arguments)
    if status := getattr(_LIBRARY, f"cusparse{name}")(*addresses):
        raise SystemExit(f"cusparse{name} gave the status {status}")


def _create(name: str, sizes: tuple[int, ...] = (), *rest: Any) -> ctypes.c_void_p:
    made = ctypes.c_void_p()
    _call(f"Create{name}", ctypes.byref(made), *map(ctypes.c_int64, sizes), *rest)
    return made


def _dense(x: Any) -> ctypes.c_void_p:
    if x.ndim == 1:
        return _create("DnVec", x.shape, x, _FLOAT)
    return _create("DnMat", (*x.shape, x.shape[1]), x, _FLOAT, _ROW_MAJOR)


def products(offsets: Any, index: Any, weights: Any, table: Any, out: Any) -> list[Callable[[], None]]:
    """One for each algorithm. The offsets and the index are int32, and the rest float32."""
    name, operations = ("SpMV", [_PLAIN]) if table.ndim == 1 else ("SpMM", [_PLAIN, _PLAIN])
    one, zero = (ctypes.pointer(ctypes.c_float(value)) for value in (1, 0))

    def prepared(algorithm: int) -> Callable[[], None]:
        sizes = len(out), len(table), len(index)
        matrix = _create("Csr", sizes, offsets, index, weights, _INT32, _INT32, _FROM_ZERO, _FLOAT)
        arguments = _create(""), *operations, one, matrix, _dense(table), zero, _dense(out), _FLOAT, algorithm
        size = ctypes.c_size_t()
        _call(f"{name}_bufferSize", *arguments, ctypes.byref(size))
        scratch = table.new_empty(size.value + 1, dtype=torch.uint8)
        return lambda: _call(name, *arguments, scratch)

    return list(map(prepared, _ALGORITHMS[name]))
