"""Reducers as objects. Those with no options may also be given by name, as in `wf.reduce(x, "mean")`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ._core.kinds import Trait, has

__all__ = [
    "Reducer",
    "SkipNan",
    "all",
    "any",
    "argmax",
    "argmin",
    "correlation",
    "count",
    "covariance",
    "dot",
    "exact_dot",
    "exact_sum",
    "first",
    "kurtosis",
    "last",
    "linear_recurrence",
    "logsumexp",
    "max",
    "mean",
    "min",
    "minmax",
    "norm",
    "prod",
    "reverse_linear_recurrence",
    "skew",
    "skip_nan",
    "std",
    "sum",
    "var",
    "weighted_mean",
]


@dataclass(frozen=True)
class Reducer:
    """Calling one gives it options: `var(ddof=1)`."""

    name: str
    ddof: int = 0

    def __call__(self, ddof: float | None = None) -> Reducer:
        if ddof is None:
            return self
        if ddof != 0 and not has(self.name, Trait.TAKES_DDOF):
            raise TypeError(f"warpfold: {self.name} takes no ddof")
        if ddof != int(ddof) or abs(ddof) >= 2**62:
            raise ValueError(f"warpfold: ddof is {ddof}, but must be a whole number below 2^62")
        return Reducer(self.name, int(ddof))


@dataclass(frozen=True)
class SkipNan:
    op: Any


def skip_nan(op: Any) -> SkipNan:
    """`op`, of any kind, with NaN items absent. So is a complex number or a zip's item with a NaN in it."""
    return SkipNan(op)


sum = Reducer("sum")
prod = Reducer("prod")
min = Reducer("min")
max = Reducer("max")
any = Reducer("any")
all = Reducer("all")
argmin = Reducer("argmin")
argmax = Reducer("argmax")
minmax = Reducer("minmax")
count = Reducer("count")
mean = Reducer("mean")
var = Reducer("var")
std = Reducer("std")
norm = Reducer("norm")
logsumexp = Reducer("logsumexp")
dot = Reducer("dot")
exact_sum = Reducer("exact_sum")
exact_dot = Reducer("exact_dot")
first = Reducer("first")
last = Reducer("last")
weighted_mean = Reducer("weighted_mean")
covariance = Reducer("covariance", ddof=1)
correlation = Reducer("correlation")
skew = Reducer("skew")
kurtosis = Reducer("kurtosis")
linear_recurrence = Reducer("linear_recurrence")
reverse_linear_recurrence = Reducer("reverse_linear_recurrence")
