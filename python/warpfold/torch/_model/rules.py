"""The table of the aten operators that run on warpfold, and what their rules share.

A rule takes the arguments of its operator's plain form, and gives new tensors. The mode makes the in-place and `out=`
forms from it. A rule that raises has met arguments that PyTorch refuses too, and the user gets PyTorch's error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from .._axes import along_axes

DType: TypeAlias = torch.dtype | None
Function = TypeVar("Function", bound=Callable[..., Any])


class Rule(NamedTuple):
    function: Callable[..., Any]
    #: Whether the mode sees the operators that it calls. If not, each must be warpfold's, or free of order.
    is_composed: bool
    takes_integers: bool = False


class NotCovered(Exception):
    """These arguments are valid, but the rule is not for them."""


RULES: dict[str, Rule] = {}

#: PyTorch's own kernels for these only call other operators, and so serve as their rules.
COMPOSED_KERNELS = (
    "_euclidean_dist",
    "_trilinear",
    "_unsafe_masked_index_put_accumulate",
    "binary_cross_entropy_with_logits",
    "dist",
    "linear",
    "log_softmax",
    "logsumexp",
    "soft_margin_loss",
    "soft_margin_loss_backward",
    "softmax",
)

#: PyTorch's decompositions of these serve as their rules.
DECOMPOSED = (
    "_batch_norm_no_update",
    "_batch_norm_with_update",
    "_native_batch_norm_legit",
    "_native_batch_norm_legit_no_training",
    "_weight_norm_interface",
    "batch_norm_backward",
    "cudnn_batch_norm",
    "cudnn_batch_norm_backward",
    "native_batch_norm",
    "native_batch_norm_backward",
    "native_group_norm",
    "native_group_norm_backward",
    "renorm",
    "unfold_backward",
)


def covers(*names: str, composed: bool = False, integers: bool = False) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        RULES.update(dict.fromkeys(names, Rule(function, composed, integers)))
        return function

    return register


def laid_out_as_usual(decomposition: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """A decomposition's result takes on the strides of its input, where PyTorch's kernel knows only three layouts."""
    made = decomposition(*args, **options)
    first, *rest = (made,) if isinstance(made, Tensor) else made
    first = None if first is None else first.contiguous(memory_format=suggest_memory_format(args[0]))
    return first if isinstance(made, Tensor) else (first, *rest)


def require(condition: object) -> None:
    if not condition:
        raise ValueError("warpfold: the arguments do not fit the operator")


def is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reduced(
    op: str, x: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    """With aten's arguments: no dimensions mean all, and the items are first converted to `dtype`."""
    if dtype is not None and not (x.is_floating_point() and dtype == torch.promote_types(x.dtype, torch.float32)):
        x, dtype = x.to(dtype), None
    return along_axes(op, x, None if dim == [] else dim, keepdim, dtype)
