"""The way from a public function to the native call.

A function here only *prepares* a call: it checks the arguments and gives a `Pending`. The first call of each form is
prepared, bound and stored. Later ones go from their key straight to the C library, with no more Python.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from .. import _native
from .._arrays.libraries import outline_of, stream_handle
from .._arrays.recording import is_compiled, uncompiled
from .binding import bind
from .call import Settings
from .keys import parts_of
from .results import Pending

_native.set_key_rules(parts_of, outline_of, stream_handle)


class Cached:
    """Runs the calls that `prepare` describes. If that gives anything but a `Pending`, it is the result.

    `arrays` names the parameters whose arrays the call reads as it runs, and `size` one that holds a count, which may
    then change as a length does. Those named `out` and `stream` are what their names say. All others are options.
    """

    def __init__(self, prepare: Callable[..., Any], arrays: str, size: str = "") -> None:
        roles = dict.fromkeys(arrays.split(), "a") | {size: "n", "out": "o", "stream": "s"}
        self.prepare = prepare
        self.native = _native.CachedFunction(
            "".join(roles.get(name, "v") for name in inspect.signature(prepare).parameters)
        )

    def __call__(self, *operands: Any) -> Any:
        if is_compiled():
            return uncompiled(Cached.__call__)(self, *operands)
        made = self.native.run(operands, Settings.threads)
        return self._afresh(operands) if made is NotImplemented else made

    def _afresh(self, operands: tuple[Any, ...]) -> Any:
        key, before = self.native.describe(operands), _native.plans_run()
        pending = self.prepare(*operands)
        if not isinstance(pending, Pending):
            return pending
        # If preparing ran a plan, it has read some items, and may go another way for others.
        if key and _native.plans_run() == before and (binding := bind(pending, key)):
            self.native.store(operands, key, binding, binding.for_any_length)
            if (made := self.native.run(operands, Settings.threads)) is not NotImplemented:
                return made
        return pending.run()


def cached(arrays: str, size: str = "") -> Callable[[Callable[..., Any]], Cached]:
    return lambda prepare: Cached(prepare, arrays, size)
