"""Matrix products."""

from __future__ import annotations

from typing import Any

from .._core.cache import cached
from .._core.products import prepare_matmul
from . import gradients


def matmul(
    x1: Any,
    x2: Any,
    /,
    out: Any = None,
    *,
    axes: Any = None,
    axis: Any = None,
    keepdims: bool = False,
    casting: str = "same_kind",
    order: str = "K",
    dtype: Any = None,
    subok: bool = True,
    signature: Any = None,
    stream: Any = None,
) -> Any:
    """NumPy's `matmul`, in which each result has the bits of `dot` of its row and its column, whatever the shapes.

        >>> matmul([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0]).tolist()
        [12.0, 34.0]

    Halves compute in float32 and round once; `dtype="float32"` leaves out that rounding. Two arrays of one float or
    half type have kernels of their own. Other operands go through `dot`, and are many times slower. Of NumPy's
    options only `out` and `dtype` may be changed.
    """
    options = axes, axis, keepdims, casting, subok, signature
    if options != (None, None, False, "same_kind", True, None) or order not in "KC":
        raise TypeError("warpfold: of NumPy's options, matmul takes only out and dtype; for axes, move them to the end")
    return _matmul(x1, x2, dtype, out, stream)


@cached(arrays="a b")
def _matmul(a: Any, b: Any, dtype: Any, out: Any, stream: Any) -> Any:
    are_tensors = gradients.is_tensor(a) and gradients.is_tensor(b)
    if are_tensors and any(map(gradients.are_wanted, (a, b))) and out is None and stream is None:
        return gradients.matmul(a, b, dtype)
    return prepare_matmul(a, b, dtype, out, stream)
