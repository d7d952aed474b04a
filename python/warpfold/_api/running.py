"""Running extremes, running sums of exponentials, and linear recurrences."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.libraries import stream_handle
from .._arrays.types import is_number, whole_number
from .._core import views
from .._core.cache import cached
from .._core.recurrence import prepare_recurrence
from .._core.request import axes_of, segments_of
from .._tracing.elementary import where as choose
from . import gradients
from .groups import reduce_by_index
from .passes import shape_of
from .reductions import accumulation


def cummax(
    a: Any, axis: int | None = None, *, reverse: bool = False, where: Any = None, out: Any = None, stream: Any = None
) -> Any:
    """The running maximum, as `cumsum` gives the sum. A NaN spreads. For its indices too, scan with "argmax"."""
    return accumulation("max", a, axis, None, None, where, out, stream, False, False, reverse)


def cummin(
    a: Any, axis: int | None = None, *, reverse: bool = False, where: Any = None, out: Any = None, stream: Any = None
) -> Any:
    """As `cummax`, for the minimum."""
    return accumulation("min", a, axis, None, None, where, out, stream, False, False, reverse)


def logcumsumexp(
    a: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """As `cumsum`, for `logsumexp`."""
    return accumulation("logsumexp", a, axis, dtype, None, where, out, stream, False, False, reverse)


def linear_recurrence(
    a: Any,
    b: Any,
    axis: int = -1,
    *,
    init: Any = None,
    reverse: bool = False,
    offsets: Any = None,
    out: Any = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """Every h of `h[i] = a[i] * h[i - 1] + b[i]` along `axis`, or with `reverse` of `h[i] = a[i] * h[i + 1] + b[i]`.

        >>> linear_recurrence(0.5, [4.0, 4.0, 4.0]).tolist()
        [4.0, 6.0, 7.0]

    `a` and `b` are broadcast together. `init` is the state before the first step: 0 by default, a number, or an array
    with one for each line. With `offsets` it starts afresh in each segment of the first axis, and an array `init` has a
    row for each segment. A step with a null in it is skipped.
    """
    return _linear_recurrence(a, b, axis, init, bool(reverse), offsets, out, stream, check)


def _at_starts(init: Any, offsets: Any, shape: tuple[int, ...], reverse: bool, stream: Any) -> Any:
    """Rows that are zero, but for each segment's init at its first step."""
    lists, count = segments_of(offsets, handle := stream_handle(stream))
    begins, ends = lists if len(lists) == 2 else (lists[0].flat_part(first, count) for first in (0, 1))

    def start(begin: Any, end: Any) -> Any:
        return choose((begin < end) & (end <= shape[0]), end.astype("i8") - 1 if reverse else begin.astype("i8"), -1)

    places = views.mapped(views.zipped(begins, ends), start)
    own = views.mapped(views.numbers(0, ()), lambda _: init) if is_number(init) else views.node_of(init, handle)
    wanted = (count, *(shape[1:] if own.shape else (1,) * len(shape[1:])))
    rows = own.broadcast_to(wanted, "the init")
    if rows.has_mask:
        raise TypeError("warpfold: the init of linear_recurrence must be real, and hold no nulls")
    made = reduce_by_index(
        views.View(lambda _: rows), views.View(lambda _: places), shape[0], "sum", stream=stream, check=False
    )
    return made.to_numpy() if hasattr(made, "to_numpy") else made


@cached(arrays="a b init offsets")
def _linear_recurrence(
    a: Any, b: Any, axis: int, init: Any, reverse: bool, offsets: Any, out: Any, stream: Any, check: bool
) -> Any:
    axis = whole_number(axis, "the axis")
    if any(map(gradients.are_wanted, (a, b, init))) and all(each is None for each in (offsets, out, stream)):
        return gradients.operators().linear_recurrence(a, b, axis, init, reverse)
    if init is not None:
        shape = np.broadcast_shapes(shape_of(a), shape_of(b))
        if offsets is not None:
            init = _at_starts(init, offsets, shape, reverse, stream)
        elif shape and not is_number(init):
            (axis,) = axes_of(axis, len(shape)) or ()
            lines = views.node_of(init, stream_handle(stream)).broadcast_to(
                shape[:axis] + shape[axis + 1 :], "the init"
            )
            spread = lines.relaid(shape, lambda old: (*old[:axis], 0, *old[axis:]))
            init = views.View(lambda _: spread)
    return prepare_recurrence(a, b, axis, init, reverse, offsets, None, out, stream, check)
