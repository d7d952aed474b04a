"""Which calls on a tensor that requires grad go through `warpfold.torch`. All others refuse it."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from ._arrays import Shape
from ._folds import folds_of, is_fused
from ._libraries import borrow
from ._types import Scalar, as_type

#: The folds that have gradients, and what `warpfold.torch` calls them.
NAMES = {"sum": "sum", "plus": "sum", "mean": "mean", "var": "var", "logsumexp": "logsumexp"} | {
    name: f"a{name[:3]}" for name in ("min", "minimum", "max", "maximum")
}


def is_tensor(x: Any) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].Tensor)


def are_wanted(x: Any) -> bool:
    return is_tensor(x) and x.requires_grad and sys.modules["torch"].is_grad_enabled()


def operators() -> Any:
    return importlib.import_module("warpfold.torch")


def beside(x: Any, given: Any) -> Any:
    """Lists and numbers as tensors on the device of `x`."""
    if given is None or is_tensor(given):
        return given
    return sys.modules["torch"].as_tensor(
        given, device=x.device if isinstance(given, list | tuple | range | int) else None
    )


def torch_dtype(dtype: Any) -> Any:
    return None if dtype is None else getattr(sys.modules["torch"], str(as_type(dtype)))


def named(name: str, x: Any, axes: Shape | None, keepdims: bool, dtype: Any, where: Any, exact: bool, ddof: int) -> Any:
    """A NumPy-shaped function."""
    dims = list(range(x.ndim) if axes is None else axes)
    return operators().along_axes(
        NAMES[name], x, dims, bool(keepdims), torch_dtype(dtype), beside(x, where), bool(exact), ddof
    )


def options(x: Any, op: Any, init: Any, dtype: Any, where: Any, empty: Any, out: Any, stream: Any) -> dict[str, Any]:
    """The arguments for the operator of segments or of groups; none if it has no gradient for this call."""
    if is_fused(op) or any(each is not None for each in (init, out, stream)):
        return {}
    item = borrow(x.detach()).element
    (fold,) = folds_of(op, item, None, None if dtype is None else as_type(dtype))
    if fold.name not in NAMES or fold.skip_nan or (dtype is not None and as_type(dtype) != fold.accumulator):
        return {}
    assert isinstance(item, Scalar)
    values = x.to(torch_dtype(str(fold.accumulator or item.computed)))
    return {
        "values": values,
        "op": NAMES[fold.name],
        "where": beside(x, where),
        "empty": empty,
        "correction": fold.ddof,
    }
