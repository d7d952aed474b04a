"""The arithmetic of every first derivative, and of the loss. docs/gradients.md gives these formulas, whose bits never
change. Each step is rounded, and none is fused. `g` is the gradient of the result.
"""

from __future__ import annotations

import math
from typing import Any

from ._evaluate import formula


def _only(row: Any, keep: Any, value: Any) -> Any:
    return value if keep is None else row.where(keep, value, 0)


def _times(value: Any, factor: Any) -> Any:
    return value if factor is None else value * factor


def _or_one(row: Any, value: Any) -> Any:
    """A divisor, for a quotient that is not used where that is 0."""
    return row.where(value == 0, 1, value)


@formula()
def itself(row: Any, g: Any) -> Any:
    return g


@formula()
def product(row: Any, g: Any, x: Any) -> Any:
    return g * x.conj()


@formula()
def share(row: Any, g: Any, count: Any, *, less: float) -> Any:
    """A piece with too few items for a result still has a finite gradient."""
    return g / row.where(count > less, row.real(count - int(less)), 1)


@formula()
def distance(row: Any, x: Any, centre: Any, keep: Any) -> Any:
    return _only(row, keep, x - centre)


@formula()
def scaled_distance(row: Any, x: Any, centre: Any, factor: Any, keep: Any, *, times: float) -> Any:
    return _only(row, keep, times * factor * (x - centre))


@formula()
def over_deviation(row: Any, each: Any, variance: Any, count: Any, *, less: float) -> Any:
    """`variance` divides by the whole count."""
    items = row.real(count)
    squared = variance * items / row.where(count > less, items - less, 1)
    return row.where(
        squared > 0, each / row.sqrt(row.where(squared > 0, squared, 1)), row.where(squared == 0, 0, squared)
    )


@formula()
def direction(row: Any, x: Any, norm: Any, g: Any, keep: Any) -> Any:
    return _only(row, keep, row.where(norm == 0, 0, _only(row, keep, x) / _or_one(row, norm) * g))


@formula()
def relative_weight(row: Any, x: Any, total: Any, keep: Any) -> Any:
    """e^(x - total), which is 0 where both are -inf."""
    return _only(row, keep, row.exp(_only(row, keep, x - row.where(total == -math.inf, 0, total))))


@formula()
def over_whole(row: Any, g: Any, whole: Any) -> Any:
    return g / row.where(whole > 0, whole, 1)


@formula()
def softmax(row: Any, y: Any, g: Any, keep: Any) -> Any:
    g = _only(row, keep, g)
    return _only(row, keep, y * (g - row.sum(g * y)))


@formula()
def log_softmax(row: Any, y: Any, g: Any, keep: Any) -> Any:
    g = _only(row, keep, g)
    return _only(row, keep, g - row.exp(y) * row.sum(g))


# In the norms, neighbouring sums that do not depend on each other take one pass.


@formula(kept=1)
def rms_norm(row: Any, x: Any, g: Any, weight: Any, *, eps: float) -> Any:
    g = _times(g, weight)
    squares, along = row.sum(x * x) / row.length, row.sum(g * x) / row.length
    scale = 1 / row.sqrt(squares + eps)
    row.keep(scale)
    return (g - x * (along * scale * scale)) * scale


@formula()
def rms_norm_weight(row: Any, x: Any, g: Any, scale: Any) -> Any:
    return g * (x * scale)


def variance_of(row: Any, squares: Any, drift: Any) -> Any:
    """From the mean square and the mean of the distances from a rounded centre."""
    variance = squares - drift * drift
    return row.where(squares == math.inf, squares, row.where(variance < 0, 0, variance))


@formula(kept=3)
def layer_norm(row: Any, x: Any, g: Any, weight: Any, *, eps: float) -> Any:
    g = _times(g, weight)
    centre, level = row.sum(x * (1 / row.length)), row.sum(g) / row.length
    apart, g = x - centre, g - level
    drift, squares, along = (row.sum(each) / row.length for each in (apart, apart * apart, g * apart))
    scale = 1 / row.sqrt(variance_of(row, squares, drift) + eps)
    row.keep(centre, drift, scale)
    return (g - (apart - drift) * (along * scale * scale)) * scale


@formula()
def layer_norm_weight(row: Any, x: Any, g: Any, centre: Any, drift: Any, scale: Any) -> Any:
    return g * (((x - centre) - drift) * scale)


# Cross entropy. `own` is the weight of the target's class, and a `target` that is ignored is -1.


@formula(results=0, kept=2)
def softmax_totals(row: Any, x: Any) -> None:
    most = row.max(x)
    row.keep(most, row.sum(row.exp(x - most)))


@formula(results=0, kept=1)
def surprises(row: Any, x: Any, most: Any, total: Any, weight: Any) -> None:
    """The weighted sum of -log(softmax) over all classes."""
    row.keep(row.sum(_times(row.log(total) - (x - most), weight)))


@formula()
def loss(
    row: Any,
    picked: Any,
    most: Any,
    total: Any,
    target: Any,
    own: Any,
    smooth: Any,
    *,
    smoothing: float,
    classes: float,
) -> Any:
    made = _times(row.log(total) - (picked - most), own)
    if smooth is not None:
        made = (1 - smoothing) * made + smoothing / classes * smooth
    return row.where(target == -1, 0, row.where(target < 0, math.nan, made))


@formula()
def target_weight(row: Any, target: Any, own: Any, _like: Any) -> Any:
    """The last only gives the type."""
    return row.real(target >= 0) if own is None else row.where(target >= 0, own, 0)


@formula()
def quotient(row: Any, a: Any, b: Any) -> Any:
    return a / b


@formula(results=3)
def loss_factors(
    row: Any, g: Any, divisor: Any, total: Any, own: Any, weights: Any, *, smoothing: float, classes: float
) -> Any:
    """Of each class's exponential, of the target alone, and of each class's weight. `weights` is the sum of those."""
    g = g / divisor
    at_target, at_each = _times(g * (1 - smoothing), own), g * (smoothing / classes)
    return (at_target + at_each * (classes if weights is None else weights)) / total, at_target, at_each


@formula(takes_index=True)
def cross_entropy(
    row: Any, x: Any, most: Any, target: Any, of_exp: Any, at_target: Any, at_each: Any, weight: Any
) -> Any:
    made, target = row.exp(x - most) * of_exp, row.narrow(target)
    made = made if at_each is None else made - _times(at_each, weight)
    made = row.where(row.narrow(row.index) == target, made - at_target, made)
    return row.where(target < 0, row.where(target == -1, 0, math.nan), made)
