"""An operator that pays for PyTorch's dispatcher only where something needs to see it."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import _native
from .._arrays.device_libraries import refuse_tangent
from .._arrays.libraries import library_for
from .._arrays.recording import is_recorded
from .._core.cache import Cached
from .._core.call import Settings

library_for(Tensor)  # It introduces PyTorch to the native module.

_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor, torch.nn.Parameter),
    "int[]": (list,),
    "float[]": (list,),
    "int": (int,),
    "SymInt": (int,),
    "float": (float,),
    "bool": (bool,),
    "str": (str,),
    "Scalar": (int, float),
    "ScalarType": (torch.dtype,),
}


def checked(x: Tensor) -> Tensor:
    """PyTorch would hand an operator a dual tensor without its tangent, and take the result's to be zero."""
    if not torch.compiler.is_compiling():
        refuse_tangent(x)
    return x


def if_bound(function: Cached, operands: tuple[Any, ...]) -> Any:
    """The result, or NotImplemented. The cache serves only plain tensors that need no gradient, and so no operator."""
    return NotImplemented if torch.compiler.is_compiling() else function.native.run(operands, Settings.threads)


def _function(name: str, **methods: Any) -> Any:
    members = {key: staticmethod(each) if callable(each) else each for key, each in methods.items()}
    return type(f"Warpfold_{name}", (torch.autograd.Function,), members)


class Operator:
    """A registered operator, and its other ways.

    Compilers, tracers, modes and tensor subclasses go through the dispatcher. A plain tensor that needs a gradient
    goes through a `torch.autograd.Function`, and any other straight to `forward`. All run the same functions.
    """

    named: ClassVar[dict[str, Operator]] = {}

    def __init__(
        self,
        name: str,
        schema: str,
        forward: Callable[..., Any],
        fake: Callable[..., Any],
        save: Callable[[Any, tuple[Any, ...], Any], None] | None = None,
        backward: Callable[[Any, Any], Any] | None = None,
        *,
        differentiable: int = 1,
        outputs: int = 1,
        broadcasts: bool = True,
    ) -> None:
        """`backward` gives the gradients of the first `differentiable` inputs: a tuple, if there are several.

        If it `broadcasts` its tensors together, then `vmap` makes one call, with `dim` and `over` moved on.
        """
        Operator.named[name] = self
        self.forward, self.differentiable = forward, differentiable
        returned = "Tensor" if outputs == 1 else f"({', '.join(['Tensor'] * outputs)})"
        self.registered = torch.library.custom_op(
            f"warpfold::{name}", forward, mutates_args=(), schema=f"({schema}) -> {returned}"
        )
        self.registered.register_fake(fake)
        kinds, names = zip(*(parameter.partition("=")[0].split() for parameter in schema.split(", ")), strict=True)
        self.is_tensor = [kind.startswith("Tensor") for kind in kinds]
        self.is_dim = [each in ("dim", "over") for each in names]
        self.types = [(*_TYPES[kind.rstrip("?")], *[type(None)] * kind.endswith("?")) for kind in kinds]
        if broadcasts:
            self.registered.register_vmap(self._batched)
        self.with_gradient: Callable[..., Any] = lambda first, inputs: forward(first.detach(), *inputs[1:])
        self.transformable: Callable[..., Any] = self.registered
        if save is None or backward is None:
            return

        def gradients(ctx: Any, grads: Any, inputs: int) -> tuple[Any, ...]:
            made = backward(ctx, grads if outputs > 1 else grads[0])
            return (*(made if differentiable > 1 else [made]), *[None] * (inputs - differentiable))

        self.registered.register_autograd(
            lambda ctx, *grads: gradients(ctx, grads, len(kinds)),
            setup_context=lambda ctx, inputs, output: save(ctx, inputs, output),
        )

        def forward_and_save(ctx: Any, *operands: Any) -> Any:
            output = forward(*operands[-1])
            save(ctx, operands[-1], output)
            return output

        function = _function(
            name,
            forward=forward_and_save,
            backward=lambda ctx, *grads: gradients(ctx, grads, differentiable + 1),
        )
        # `Function.apply` only adds what `torch.func` needs, which has a function of its own.
        self.with_gradient = super(torch.autograd.Function, function).apply  # type: ignore[misc]
        self.transformable = _function(
            name,
            generate_vmap_rule=True,
            forward=lambda *inputs: self.registered(*_unboxed(inputs)),
            setup_context=lambda ctx, inputs, output: save(ctx, _unboxed(inputs), output),
            backward=lambda ctx, *grads: gradients(ctx, grads, len(kinds)),
        ).apply

    def _batched(self, info: Any, in_dims: Sequence[Any], *inputs: Any) -> tuple[Any, int]:
        given = list(zip(inputs, in_dims, self.is_dim, strict=False))
        rank = max(each.ndim - (dim is not None) for each, dim, _ in given if isinstance(each, Tensor))

        def moved(each: Any, dim: int | None, is_dim: bool) -> Any:
            if is_dim:
                return [k + (k >= 0) for k in each] if isinstance(each, Sequence) else each + (each >= 0)
            if not isinstance(each, Tensor) or dim is None:
                return each
            return each.movedim(dim, 0)[(slice(None), *[None] * (rank + 1 - each.ndim))]

        first, *rest = itertools.starmap(moved, given)
        if in_dims[0] is None:
            first = first.expand(info.batch_size, *[1] * (rank - first.ndim), *first.shape)
        return self.registered(first, *rest), 0

    def can_skip_dispatcher(self, inputs: tuple[Any, ...]) -> bool:
        """An argument of any other type than the schema's is left for the dispatcher to convert or refuse."""
        has_types = all(map(operator.contains, self.types, map(type, inputs)))
        return has_types and _native.are_plain_tensors(*itertools.compress(inputs, self.is_tensor))

    def dispatched(self, *inputs: Any) -> Any:
        for each in inputs[: self.differentiable]:
            if isinstance(each, Tensor):
                checked(each)
        if torch.compiler.is_compiling() or not torch._C._are_functorch_transforms_active():
            return self.registered(*inputs)
        is_function = self.transformable is not self.registered
        return self.transformable(*(_Box(each) if is_function and type(each) is list else each for each in inputs))

    def __call__(self, *inputs: Any) -> Any:
        """It takes every argument of the schema."""
        if torch.compiler.is_compiling() or not self.can_skip_dispatcher(inputs):
            return self.dispatched(*inputs)
        leading = inputs[: self.differentiable]
        for each in leading if torch.is_grad_enabled() else ():
            if each is not None and each.requires_grad:
                return self.with_gradient(*leading, inputs)
        return self.forward(*inputs)


class _Box:
    """Hides a list from `torch.func`, which would expect a gradient for each of its numbers."""

    def __init__(self, items: list[Any]) -> None:
        self.items = items


def _unboxed(inputs: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(each.items if isinstance(each, _Box) else each for each in inputs)


def spread_dims(shape: Sequence[int], rank: int) -> list[int]:
    """Those along which a tensor of `shape` is repeated, if it is broadcast to that rank."""
    return [axis for axis, extent in enumerate((1,) * (rank - len(shape)) + tuple(shape)) if extent == 1]


def summed_to(grad: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """The gradient of what was broadcast from `shape`."""
    if grad.shape == tuple(shape):
        return grad.to(dtype or grad.dtype)
    wide = None if dtype in (None, grad.dtype) else torch.promote_types(dtype, grad.dtype)
    made: Tensor = Operator.named["sum"](grad, spread_dims(shape, grad.ndim), True, wide, None, False, 0).view(shape)
    return made if wide is None else made.to(dtype)


class _Broadcast(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, *shape: int) -> Tensor:
        return x.expand(shape)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.shape = inputs[0].shape

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return summed_to(grad, ctx.shape), *[None] * grad.ndim


def broadcast(x: Tensor, shape: Sequence[int]) -> Tensor:
    """As `expand`, but its gradient is summed in the fixed order."""
    is_watched = torch.compiler.is_compiling() or is_recorded() or torch._C._are_functorch_transforms_active()
    made: Tensor = (
        _Broadcast.apply(x, *shape) if is_watched or (x.requires_grad and torch.is_grad_enabled()) else x.expand(shape)
    )
    return made
