"""The way from a public function to the native call.

A function here only *prepares* a call: it checks the arguments and gives a `Pending`. The first call of each form is
prepared, bound and stored. Later ones go from their key straight to the C library, with no more Python.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, Protocol, cast

from .. import _native
from .._arrays.libraries import outline_of, stream_handle
from .._arrays.recording import is_compiled, uncompiled
from .binding import bind
from .call import Settings
from .keys import outliner_for, parts_of
from .results import Pending

_native.set_key_rules(outliner_for, parts_of, outline_of, stream_handle)


class Cached(Protocol):
    native: _native.CachedFunction

    def __call__(self, *operands: Any) -> Any: ...


def _afresh(prepare: Callable[..., Any], native: _native.CachedFunction, operands: tuple[Any, ...]) -> Any:
    key, before = native.describe(operands), _native.plans_run()
    pending = prepare(*operands)
    if not isinstance(pending, Pending):
        return pending
    # If preparing ran a plan, it has read some items, and may go another way for others.
    if key and _native.plans_run() == before and (binding := bind(pending, key)):
        native.store(operands, key, binding, binding.for_any_length)
        if (made := native.run(operands, Settings.threads)) is not NotImplemented:
            return made
    return pending.run()


def cached(arrays: str, size: str = "") -> Callable[[Callable[..., Any]], Cached]:
    """Makes a function that prepares a call into one that runs it. If it gives no `Pending`, it gives the result.

    `arrays` names the parameters whose arrays the call reads as it runs, and `size` one that holds a count, which may
    then change as a length does. Those named `out` and `stream` are what their names say. All others are options.
    """
    roles = dict.fromkeys(arrays.split(), "a") | {size: "n", "out": "o", "stream": "s"}

    def decorate(prepare: Callable[..., Any]) -> Cached:
        native = _native.CachedFunction("".join(roles.get(name, "v") for name in inspect.signature(prepare).parameters))
        run = native.run

        def call(*operands: Any) -> Any:
            if is_compiled():
                return uncompiled(call)(*operands)
            made = run(operands, Settings.threads)
            return _afresh(prepare, native, operands) if made is NotImplemented else made

        # PyTorch's compiler keeps its count of attempts with the code.
        call.__code__ = call.__code__.replace(co_name=prepare.__name__)
        vars(call)["native"] = native
        return cast(Cached, call)

    return decorate
