"""An operator that pays for PyTorch's dispatcher only where something needs to see it."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._arrays.libraries import library_for

library_for(Tensor)  # It introduces PyTorch to the native module.

_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor, torch.nn.Parameter),
    "int[]": (list,),
    "int": (int,),
    "SymInt": (int,),
    "bool": (bool,),
    "str": (str,),
    "Scalar": (int, float),
    "ScalarType": (torch.dtype,),
}


class Operator:
    """A registered operator, and its two shorter ways.

    Compilers, tracers, modes and tensor subclasses go through the dispatcher. A plain tensor that needs a gradient
    goes through a `torch.autograd.Function`, and any other straight to `forward`. All three run the same functions.
    """

    def __init__(
        self,
        name: str,
        schema: str,
        forward: Callable[..., Tensor],
        fake: Callable[..., Tensor],
        save: Callable[[Any, tuple[Any, ...], Tensor], None] | None = None,
        backward: Callable[[Any, Tensor], Tensor] | None = None,
    ) -> None:
        """`backward` gives the gradient of the first input, which is the only one that has any."""
        self.forward = forward
        self.registered = torch.library.custom_op(
            f"warpfold::{name}", forward, mutates_args=(), schema=f"({schema}) -> Tensor"
        )
        self.registered.register_fake(fake)
        kinds = [parameter.split()[0] for parameter in schema.split(", ")]
        self.is_tensor = [kind.startswith("Tensor") for kind in kinds]
        self.types = [(*_TYPES[kind.rstrip("?")], *[type(None)] * kind.endswith("?")) for kind in kinds]
        self.with_gradient: Callable[..., Tensor] = lambda first, inputs: forward(first.detach(), *inputs[1:])
        if save is None or backward is None:
            return
        self.registered.register_autograd(
            lambda ctx, grad: (backward(ctx, grad), *[None] * (len(kinds) - 1)),
            setup_context=lambda ctx, inputs, output: save(ctx, inputs, output),
        )

        def forward_and_save(ctx: Any, _first: Tensor, inputs: tuple[Any, ...]) -> Tensor:
            output = forward(*inputs)
            save(ctx, inputs, output)
            return output

        methods = {
            "forward": staticmethod(forward_and_save),
            "backward": staticmethod(lambda ctx, grad: (backward(ctx, grad), None)),
        }
        function: Any = type(f"Warpfold_{name}", (torch.autograd.Function,), methods)
        # `Function.apply` only adds what `torch.func` needs, and that goes through the dispatcher.
        self.with_gradient = super(torch.autograd.Function, function).apply  # type: ignore[misc]

    def can_skip_dispatcher(self, inputs: tuple[Any, ...]) -> bool:
        """An argument of any other type than the schema's is left for the dispatcher to convert or refuse."""
        has_types = all(map(operator.contains, self.types, map(type, inputs)))
        return has_types and _native.are_plain_tensors(*itertools.compress(inputs, self.is_tensor))

    def __call__(self, *inputs: Any) -> Tensor:
        """It takes every argument of the schema."""
        made: Tensor
        if torch.compiler.is_compiling() or not self.can_skip_dispatcher(inputs):
            made = self.registered(*inputs)
        elif inputs[0].requires_grad and torch.is_grad_enabled():
            made = self.with_gradient(inputs[0], inputs)
        else:
            made = self.forward(*inputs)
        return made
