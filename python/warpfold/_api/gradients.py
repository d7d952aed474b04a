"""Which calls go through `warpfold.torch`, for a tensor that requires grad or is being recorded. Others refuse it."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from .._arrays.array import Shape
from .._arrays.recording import is_recorded
from .._arrays.types import BOOL, INT64, Scalar, as_type, describe, pack
from .._core.call import Algorithm, Call, Execution, Output, first_array
from .._core.folds import Fold, folds_of, is_fused
from .._core.views import as_indices

#: The folds that have gradients, and what `warpfold.torch` calls them.
NAMES = {
    "sum": "sum",
    "plus": "sum",
    "mean": "mean",
    "var": "var",
    "std": "std",
    "norm": "norm",
    "logsumexp": "logsumexp",
} | {name: f"a{name[:3]}" for name in ("min", "minimum", "max", "maximum")}
SCANS = {"sum": "cumsum", "prod": "cumprod", "logsumexp": "logcumsumexp"}


def is_tensor(x: Any) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].Tensor)


def are_wanted(x: Any) -> bool:
    if not is_tensor(x):
        return False
    return bool(
        (x.requires_grad and sys.modules["torch"].is_grad_enabled()) or (is_recorded() and x.is_floating_point())
    )


def detached_for(op: Any, x: Any) -> Any:
    """Results that are only integers or bools have no gradient to lose. An arg-reducer's value has."""
    return x.detach() if are_wanted(x) and isinstance(op, str) and op in ("count", "any", "all") else x


def operators() -> Any:
    return importlib.import_module("warpfold.torch")


def beside(x: Any, given: Any, absent: int) -> Any:
    """An index or a mask of any kind, as a tensor with `absent` for its nulls. Lists go to the device of `x`."""
    if given is None or is_tensor(given):
        return given
    node = as_indices(given, None)
    if not isinstance(node.item, Scalar) or node.item.kind not in "biu":
        raise TypeError(f"warpfold: an index, offsets or a mask must hold integers, not {describe(node.item)}")
    kind = BOOL if node.item is BOOL else INT64
    call = Call(Algorithm.REDUCE, [node], [Fold("max", kind, empty=pack(absent, kind, "a null"))], axes=())
    made = sys.modules["torch"].from_dlpack(Execution(call, [Output(kind, node.shape)]).launch()[0])
    return made if first_array(node) else made.to(x.device)


def torch_dtype(dtype: Any) -> Any:
    return None if dtype is None else getattr(sys.modules["torch"], str(as_type(dtype)))


def named(name: str, x: Any, axes: Shape | None, keepdims: bool, dtype: Any, where: Any, exact: bool, ddof: int) -> Any:
    """A NumPy-shaped function."""
    dims = list(range(x.ndim) if axes is None else axes)
    return operators().along_axes(
        NAMES[name], x, dims, bool(keepdims), torch_dtype(dtype), beside(x, where, 0), bool(exact), ddof
    )


def scanned(name: str, x: Any, axis: int, dtype: Any, exact: bool, reverse: bool) -> Any:
    if name == "logsumexp":
        return operators().logcumsumexp(x.to(torch_dtype(dtype) or x.dtype), axis, reverse=reverse)
    return getattr(operators(), SCANS[name])(
        x, axis, dtype=torch_dtype(dtype), reverse=reverse, **({"exact": True} if exact else {})
    )


def options(x: Any, op: Any, init: Any, dtype: Any, where: Any, empty: Any, out: Any, stream: Any) -> dict[str, Any]:
    """The arguments for the operator of segments or of groups; none if it has no gradient for this call."""
    if is_fused(op) or any(each is not None for each in (init, out, stream)):
        return {}
    item = as_type(x.dtype)
    (fold,) = folds_of(op, item, None, None if dtype is None else as_type(dtype))
    if fold.name not in NAMES or fold.skip_nan or (dtype is not None and as_type(dtype) != fold.accumulator):
        return {}
    assert isinstance(item, Scalar)
    values = x.to(torch_dtype(str(fold.accumulator or item.computed)))
    if not are_wanted(values):
        return {}
    return {
        "values": values,
        "op": NAMES[fold.name],
        "where": beside(x, where, 0),
        "empty": empty,
        "correction": fold.ddof,
    }


def matmul(a: Any, b: Any, dtype: Any) -> Any:
    torch = sys.modules["torch"]
    result = torch_dtype(dtype) or torch.promote_types(a.dtype, b.dtype)
    return operators().product_of(a.to(result), b.to(result))
