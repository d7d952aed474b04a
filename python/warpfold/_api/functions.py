"""sqrt, exp and log for traced functions. On plain numbers they give the same bits, by running the very same steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core.views import transform
from .._tracing import elementary
from .._tracing.values import Value
from .algorithms import reduce


def _evaluated(step: Callable[[Value], Value], x: Any) -> Any:
    return step(x) if isinstance(x, Value) else reduce(transform(x, step), lambda a, _: a, axis=())


def sqrt(x: Any) -> Any:
    """The square root, correctly rounded."""
    return _evaluated(elementary.sqrt, x)


def exp(x: Any) -> Any:
    """e^x, with the same bits on every back end. In traced code, `math.exp` and `np.exp` mean this."""
    return _evaluated(elementary.exp, x)


def log(x: Any) -> Any:
    """The natural logarithm, with the same bits everywhere. In traced code, `math.log` and `np.log` mean this."""
    return _evaluated(elementary.log, x)
