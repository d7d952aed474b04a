"""The dispatch mode behind `fixed_order`. It sees each aten operator below autograd and autocast, and sends it on."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, Protocol, Self

import torch
from torch import Tensor
from torch._C import DispatchKey
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack

from . import embeddings, products, reductions, rows, scatters, sorts  # noqa: F401
from .pointwise import arange, one_by_one
from .rules import COMPOSED_KERNELS, DECOMPOSED, RULES, NotCovered, Rule, is_inexact, laid_out_as_usual
from .unchanged import FREE_IF, FREE_OF_ORDER, FREE_ON_GPU, ONE_STEP, POINTWISE

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Route = Callable[["Mode", Any, Arguments, Keywords], Any]


class UncoveredError(RuntimeError):
    """An operator depends on order, and `fixed_order` has no rule for it."""

    __module__ = "warpfold.torch"


class Context(Protocol):
    strict: bool
    uncovered: list[str]


class Mode(TorchDispatchMode):
    """A thread has at most one, for all its nested contexts.

    It leaves PyTorch's flags for modes alone. They are shared by all threads, and would send warpfold's own operators
    through the dispatcher.
    """

    supports_higher_order_operators = True

    def __init__(self) -> None:
        self.contexts: list[Context] = []

    @staticmethod
    def current() -> Mode | None:
        return next((each for each in _get_current_dispatch_mode_stack() if isinstance(each, Mode)), None)

    def __enter__(self) -> Self:
        torch._C._push_on_torch_dispatch_stack(self)
        return self

    def __exit__(self, *failure: object) -> None:
        torch._C._pop_torch_dispatch_stack(None)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled while it is active.

    def __torch_dispatch__(self, op: Any, types: Any, args: Arguments = (), kwargs: Keywords | None = None) -> Any:
        # A subclass of Tensor first turns the call into calls on plain ones, which then come here.
        if types and any(map(_dispatches, types)) and not torch._C._len_torch_dispatch_stack():
            return NotImplemented
        return route_of(op)(self, op, args, kwargs or {})


def _dispatches(kind: Any) -> bool:
    return kind.__torch_dispatch__ is not torch._C._disabled_torch_dispatch_impl


def _tensors_in(args: Arguments, kwargs: Keywords) -> Iterator[Tensor]:
    for each in (*args, *kwargs.values()):
        if isinstance(each, Tensor):
            yield each
        elif type(each) in (list, tuple):
            yield from (item for item in each if isinstance(item, Tensor))


def _has_floats(args: Arguments, kwargs: Keywords) -> bool:
    """Those of the meta device have no values."""
    dtype = kwargs.get("dtype")
    converts = dtype is not None and is_inexact(dtype)
    return any((converts or is_inexact(each.dtype)) and not each.is_meta for each in _tensors_in(args, kwargs))


def as_it_is(_mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
    return op(*args, **kwargs)


def refused(mode: Mode, op: Any, args: Arguments, kwargs: Keywords, how: str = "") -> Any:
    if _has_floats(args, kwargs):
        name = str(getattr(op, "overloadpacket", op)) + how
        if mode.contexts[-1].strict:
            raise UncoveredError(
                f"warpfold: {name} may join floats in an order of its own, and fixed_order does not cover it; "
                "fixed_order(strict=False) runs it as usual"
            )
        for context in mode.contexts:
            if name not in context.uncovered:
                context.uncovered.append(name)
    return op(*args, **kwargs)


def _pointwise(_mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
    if isinstance(args[0], Tensor) and args[0].is_cuda:
        return op(*args, **kwargs)
    return one_by_one(op, args, kwargs)


def _one_step(mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
    if isinstance(args[-1], Tensor) and args[-1].is_sparse:  # It may hold several items for one place.
        return refused(mode, op, args, kwargs, " on this layout or device")
    if isinstance(args[0], Tensor) and args[0].is_cuda:
        return op(*args, **kwargs)
    is_plain = all(
        each.dtype in (torch.float32, torch.float64) or not is_inexact(each.dtype)
        if isinstance(each, Tensor)
        else not isinstance(each, complex)
        for each in args
    )
    return op(*args) if is_plain and not kwargs and len(args) <= 2 else one_by_one(op, args, kwargs)


def _by_kernel(key: DispatchKey) -> Route:
    """Runs PyTorch's kernel for `key`, which calls other operators, where the mode sees those."""

    def route(mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        with mode:
            return op._op_dk(key, *args, **kwargs)

    return route


def _is_on_gpu(args: Arguments, kwargs: Keywords) -> bool:
    first = next(_tensors_in(args, kwargs), None)
    return first is None or bool(first.is_cuda)


def _is_dense(args: Arguments, kwargs: Keywords) -> bool:
    return all(
        each.layout is torch.strided and (each.is_cuda or each.is_cpu) and not each.is_nested
        for each in _tensors_in(args, kwargs)
    )


class _Covered:
    """Runs a rule as any form of its operator: plain, in place or with `out=`."""

    def __init__(self, op: Any, rule: Rule) -> None:
        self.rule, arguments = rule, op._schema.arguments
        self.outs = [each.name for each in arguments if each.is_out]
        self.is_in_place = op.overloadpacket.__name__.endswith("_")
        self.takes_dtype = any(each.name == "dtype" and each.kwarg_only for each in arguments)

    def __call__(self, mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        is_empty = isinstance(args[0], Tensor) and args[0].layout is torch.strided and args[0].numel() == 0
        if is_empty or not (_has_floats(args, kwargs) or (self.rule.takes_integers and not args[0].is_meta)):
            return op(*args, **kwargs)
        if not _is_dense(args, kwargs):
            return refused(mode, op, args, kwargs, " on this layout or device")
        options = dict(kwargs)
        outs = [options.pop(name) for name in self.outs] or [args[0]] * self.is_in_place
        if self.outs and self.takes_dtype and options.get("dtype") is None and "norm" not in op.name():
            options["dtype"] = outs[0].dtype
        try:
            made = self._run(mode, args, options)
        except NotCovered:
            return refused(mode, op, args, kwargs, " with these arguments")
        except (UncoveredError, torch.OutOfMemoryError):
            raise
        except (TypeError, ValueError, IndexError, RuntimeError) as failure:
            made = failure
        if isinstance(made, Exception):
            return self._after(made, mode, op, args, kwargs)
        return self._written(made, outs) if outs else made

    def _run(self, mode: Mode, args: Arguments, options: Keywords) -> Any:
        """Autograd has already recorded the call, but its tensors still require grad."""
        had_grad = torch.is_grad_enabled()
        torch._C._set_grad_enabled(False)
        try:
            if not self.rule.is_composed:
                return self.rule.function(*args, **options)
            with mode:
                return self.rule.function(*args, **options)
        finally:
            torch._C._set_grad_enabled(had_grad)

    def _after(self, failure: Exception, mode: Mode, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        """If PyTorch refuses the arguments too, its error is the one that callers expect."""
        spare = {name: kwargs[name].clone() for name in self.outs}
        op(*((args[0].clone(), *args[1:]) if self.is_in_place else args), **kwargs | spare)
        if not isinstance(failure, TypeError | ValueError):
            raise failure
        try:
            return refused(mode, op, args, kwargs, " with these arguments")
        except UncoveredError as error:
            raise error from failure

    def _written(self, made: Any, outs: list[Tensor]) -> Any:
        for out, result in zip(outs, made if len(outs) > 1 else [made], strict=True):
            if not torch.can_cast(result.dtype, out.dtype) or result.device != out.device:
                raise RuntimeError(
                    f"warpfold: a result of {result.dtype} on {result.device} cannot be written to a tensor of "
                    f"{out.dtype} on {out.device}"
                )
            if out.shape != result.shape:
                if self.is_in_place:
                    raise RuntimeError(f"warpfold: a result of the shape {result.shape} does not fit {out.shape}")
                out.resize_(result.shape)
            out.copy_(result)
        return tuple(outs) if len(outs) > 1 else outs[0]


def _unless(is_free: Callable[[Arguments, Keywords], bool], other: Route) -> Route:
    return lambda mode, op, args, kwargs: (as_it_is if is_free(args, kwargs) else other)(mode, op, args, kwargs)


def _kernel_key(op: Any, *keys: DispatchKey) -> DispatchKey | None:
    return next((key for key in keys if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key)), None)


@functools.cache
def route_of(op: Any) -> Route:
    if isinstance(op, torch._ops.HigherOrderOperator):
        return refused
    name = op.overloadpacket.__name__.removesuffix("_")
    route = _route_by_name(op, name)
    return _unless(FREE_IF[name], route) if op.namespace == "aten" and name in FREE_IF else route


def _route_by_name(op: Any, name: str) -> Route:
    if op.namespace in ("warpfold", "prim"):
        return as_it_is
    explicit = _kernel_key(
        op, DispatchKey.CompositeExplicitAutograd, DispatchKey.CompositeExplicitAutogradNonFunctional
    )
    # These reach a mode whole only under `torch.inference_mode`.
    implicit = _kernel_key(op, DispatchKey.CompositeImplicitAutograd)
    if op.namespace != "aten":
        key = explicit if op.namespace == "prims" else implicit
        return refused if key is None else _by_kernel(key)
    if implicit is not None and _kernel_key(op, DispatchKey.CPU, DispatchKey.CUDA) is None:
        return _by_kernel(implicit)

    if name in DECOMPOSED and op in decomposition_table:
        return _Covered(op, Rule(functools.partial(laid_out_as_usual, decomposition_table[op]), True))
    if name in COMPOSED_KERNELS or name.endswith("_window"):
        return refused if explicit is None else _by_kernel(explicit)
    if name in RULES:
        return _Covered(op, RULES[name])
    if name == "arange":
        return lambda _, *call: arange(*call)
    # PyTorch often tags only the plain form of an operator.
    packet = getattr(torch.ops.aten, name, op.overloadpacket)
    tags = {*op.tags, *(tag for each in packet.overloads() for tag in getattr(packet, each).tags)}
    if name in FREE_OF_ORDER or op.is_view or torch.Tag.inplace_view in tags or torch.Tag.view_copy in tags:
        return as_it_is
    if name in ONE_STEP:
        return _one_step
    if name in POINTWISE or torch.Tag.pointwise in tags:
        return _pointwise
    if name in FREE_ON_GPU:
        return _unless(_is_on_gpu, refused)
    if explicit is not None and name.startswith("_foreach_"):
        return _unless(_is_on_gpu, _by_kernel(explicit))
    takes_tensors = any("Tensor" in str(each.type) and not each.is_out for each in op._schema.arguments)
    return refused if takes_tensors else as_it_is
