"""`fixed_order`, which makes PyTorch's own operators follow the fixed order."""

from __future__ import annotations

import contextlib
import inspect
import threading
from collections.abc import Iterator
from typing import Self, cast

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._contextlib import context_decorator

from ..._arrays.recording import is_compiled
from .mode import Mode, UncoveredError
from .rules import Function

__all__ = ["UncoveredError", "fixed_order"]


@contextlib.contextmanager
def _unfused() -> Iterator[None]:
    """Attention and compiled functions run as separate operators, which the mode can see."""
    has_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH), torch.compiler.set_stance("force_eager"):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(has_fast_path)


class _Settings:
    """PyTorch has one set of these for all threads. So the first context changes them, and the last restores them."""

    lock, users, changes = threading.Lock(), 0, contextlib.ExitStack()

    @classmethod
    def acquire(cls) -> None:
        with cls.lock:
            if cls.users == 0:
                cls.changes.enter_context(_unfused())
            cls.users += 1

    @classmethod
    def release(cls) -> None:
        with cls.lock:
            cls.users -= 1
            if cls.users == 0:
                cls.changes.close()


class fixed_order:
    """Inside, every PyTorch operator that joins floats runs on warpfold. docs/torch.md is the manual.

        with fixed_order():  # Or as a decorator, with its brackets.
            model(batch).loss.backward()

    It acts on this thread, and on the backward passes that this thread starts. An operator that depends on order and is
    not covered raises `UncoveredError`. With `strict=False` it runs as usual, and `uncovered` lists it.
    """

    def __init__(self, *, strict: bool = True) -> None:
        self.strict = strict
        self.uncovered: list[str] = []

    def __call__(self, function: Function) -> Function:
        """A generator is inside only while it runs."""
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                "warpfold: other tasks run while an async function waits; use fixed_order between its awaits"
            )
        return cast(Function, context_decorator(lambda: self, function))

    def __enter__(self) -> Self:
        if is_compiled():
            raise RuntimeError(
                "warpfold: fixed_order cannot start inside torch.compile; put it around the compiled call"
            )
        _Settings.acquire()
        if (mode := Mode.current()) is None:
            mode = Mode().__enter__()
        mode.contexts.append(self)
        return self

    def __exit__(self, *failure: object) -> None:
        mode = Mode.current()
        assert mode is not None
        del mode.contexts[-1 - mode.contexts[::-1].index(self)]  # A generator may end out of turn.
        if not mode.contexts:
            mode.__exit__()
        _Settings.release()
