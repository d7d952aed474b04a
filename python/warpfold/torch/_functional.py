"""The functions that have the signatures of `torch.nn.functional`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor

from . import _rows
from ._axes import dims_of

_HALVES = (torch.float16, torch.bfloat16)


def autocast_dtype(x: Tensor, on_cpu_too: bool = False) -> torch.dtype | None:
    """For the operators whose twins in PyTorch give float32 under autocast. For most that is only on a GPU."""
    is_cast = (
        x.dtype in _HALVES and (x.is_cuda or on_cpu_too) and torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu")
    )
    return torch.float32 if is_cast else None


def _softmax(
    name: str, x: Tensor, dim: int | None, stacklevel: int, dtype: torch.dtype | None, where: Tensor | None
) -> Tensor:
    if dim is None:
        warnings.warn(f"warpfold: {name} chooses its dimension as PyTorch's does; pass dim", stacklevel=stacklevel)
        dim = 0 if x.ndim in (0, 1, 3) else 1
    if x.ndim == 0:
        return _softmax(name, x.reshape(1), dim, stacklevel, dtype, where).reshape(())
    (along,) = dims_of(x, dim)
    made: Tensor = _rows.SOFTMAXES[name](x, along, dtype or autocast_dtype(x), where)
    return made


def softmax(
    input: Tensor,
    dim: int | None = None,
    _stacklevel: int = 3,
    dtype: torch.dtype | None = None,
    *,
    where: Tensor | None = None,
) -> Tensor:
    """Items give 0 unless `where` is true. Neither they nor -inf at the end of a line change any other result."""
    return _softmax("softmax", input, dim, _stacklevel, dtype, where)


def log_softmax(
    input: Tensor,
    dim: int | None = None,
    _stacklevel: int = 3,
    dtype: torch.dtype | None = None,
    *,
    where: Tensor | None = None,
) -> Tensor:
    """Items give -inf unless `where` is true."""
    return _softmax("log_softmax", input, dim, _stacklevel, dtype, where)


def over_last_axis(
    name: str, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, dtype: torch.dtype | None
) -> Tensor:
    made: Tensor = _rows.NORMS[name](x, weight, bias, float(eps), dtype)
    return made


def _norm(
    name: str,
    x: Tensor,
    shape: Sequence[int] | int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    dtype: torch.dtype | None,
) -> Tensor:
    shape = (shape,) if isinstance(shape, int) else tuple(shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(
            f"warpfold: {name}'s normalized_shape is {shape}, but must end the input's shape, {tuple(x.shape)}"
        )
    for role, given in (("weight", weight), ("bias", bias)):
        if given is not None and given.shape != shape:
            raise ValueError(f"warpfold: {name}'s {role} has the shape {tuple(given.shape)}, but must have {shape}")
    if len(shape) == 1:
        return over_last_axis(name, x, weight, bias, eps, dtype)
    flat = [None if each is None else each.flatten() for each in (weight, bias)]
    return over_last_axis(name, x.flatten(-len(shape)), flat[0], flat[1], eps, dtype).reshape(x.shape)


def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """`eps` is by default that of the type it computes in."""
    if eps is None:
        eps = 2.0**-23 if input.dtype in (*_HALVES, torch.float32) else 2.0**-52
    return _norm("rms_norm", input, normalized_shape, weight, None, eps, None)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    return _norm("layer_norm", input, normalized_shape, weight, bias, eps, autocast_dtype(input))


def _check_loss(x: Tensor, target: Tensor, weight: Tensor | None, reduction: str, smoothing: float) -> None:
    if target.dtype not in (torch.int64, torch.int32, torch.uint8):
        raise TypeError(f"warpfold: cross_entropy takes class indices as its target, not {target.dtype}")
    if not x.is_floating_point():
        raise TypeError(f"warpfold: cross_entropy takes floats as its input, not {x.dtype}")
    wanted = (x.shape[0], *x.shape[2:]) if x.ndim > 1 else ()
    if x.ndim == 0 or not 0 < (classes := x.shape[min(x.ndim - 1, 1)]) < 2**31:
        raise ValueError(
            f"warpfold: cross_entropy needs from 1 to 2^31 classes, but its input has the shape {tuple(x.shape)}"
        )
    if tuple(target.shape) != wanted and not (x.ndim == 1 and tuple(target.shape) == (1,)):
        raise ValueError(
            f"warpfold: cross_entropy's target has the shape {tuple(target.shape)}, but must have {wanted}"
        )
    if weight is not None and tuple(weight.shape) != (classes,):
        raise ValueError(
            f"warpfold: cross_entropy's weight has the shape {tuple(weight.shape)}, but must have {(classes,)}"
        )
    if weight is not None and weight.requires_grad and torch.is_grad_enabled():
        raise TypeError("warpfold: cross_entropy has no gradient for its weight; pass weight.detach()")
    if any(each is not None and each.device != x.device for each in (target, weight)):
        raise ValueError(f"warpfold: cross_entropy's target and weight must lie with its input, on {x.device}")
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"warpfold: the reduction is {reduction!r}, but must be 'none', 'mean' or 'sum'")
    if not 0 <= smoothing <= 1:
        raise ValueError(f"warpfold: label_smoothing is {smoothing}, but must lie between 0 and 1")


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    *,
    check: bool = True,
) -> Tensor:
    """For class indices. It allocates nothing of the input's size but the gradient.

    A target that is out of range raises IndexError. On a GPU that check waits. Without it, as under `check=False` or in
    a CUDA graph, such a target gives a loss of NaN.
    """
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
    _check_loss(input, target, weight, reduction, label_smoothing)
    x = input.unsqueeze(0) if input.ndim == 1 else input
    targets = (target.reshape(1) if input.ndim == 1 else target).long().unsqueeze(1)
    weights = None if weight is None else weight.reshape(-1, *[1] * (x.ndim - 2))
    over = [] if reduction == "none" else list(range(x.ndim))
    dtype = autocast_dtype(x, on_cpu_too=True) or x.dtype
    made: Tensor = _rows.cross_entropy(
        x, targets, weights, 1, over, reduction == "mean", ignore_index, float(label_smoothing), dtype, check
    )[0]
    return made.reshape(target.shape if reduction == "none" and input.ndim > 1 else ())
