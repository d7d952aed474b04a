"""PyTorch's compiler and tracers, which see tensors and operators, but not what a call does through their addresses."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def is_recorded() -> bool:
    """Whether `torch.jit.trace`, `make_fx` or `torch.export` is making a graph of this thread's operators."""
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return sys.modules["torch"].jit.is_tracing() or (proxies is not None and proxies.get_proxy_mode() is not None)


def is_compiled() -> bool:
    """Whether `torch.compile` is reading this code, or would read what it calls."""
    if "torch._dynamo" not in sys.modules:
        return False
    torch = sys.modules["torch"]
    return bool(torch.compiler.is_dynamo_compiling() or torch._C._dynamo.eval_frame.get_eval_frame_callback())


def uncompiled(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """`function`, which breaks the graph and runs as it is."""
    made: Callable[Parameters, Result] = sys.modules["torch"].compiler.disable(function)
    return made


def breaks_graph(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a public function."""

    def guarded(*operands: Any, **options: Any) -> Result:
        return (uncompiled(function) if is_compiled() else function)(*operands, **options)

    # The compiler keeps its count of attempts with the code.
    guarded.__code__ = guarded.__code__.replace(co_name=function.__name__)
    return functools.wraps(function)(guarded)
