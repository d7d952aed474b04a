"""known_values.inc, which every back end must match, is what the model gives. Run this file to print it."""

from fractions import Fraction
from pathlib import Path

import model

COUNT = 600
OF_PAIRS = ("weighted_mean", "covariance", "correlation")
CASES = [
    *[(name, shape) for name in ("mean", "var", "stddev", "dot", "norm", "logsumexp") for shape in ("near", "gaps")],
    ("var", "offset"),
    ("norm", "rising"),
    ("logsumexp", "steep"),
    *[(name, shape) for name in (*OF_PAIRS, "skew", "kurtosis") for shape in ("near", "gaps", "offset")],
]


def item(r, shape, i):
    """As in formulas_test.cpp."""
    word = (i + 1) ** 3 * 0x9E3779B97F4A7C15 % 2**64
    x = r(Fraction(word - 2**63, 2**63))
    if shape == "gaps" and i > 0 and (word >> 40) % 3 == 0:
        return None
    if shape == "rising":
        return r(x * model.TWO ** (r.least_exponent + 4 + i * r.pick(268, 2088) // COUNT))
    if shape == "steep":
        return r(x - r.pick(90, 720) * (COUNT - i) // COUNT) if i else Fraction(0)
    return r(x + 1000) if shape == "offset" else 4 * x


def digest(r, name, shape):
    items = [item(r, shape, i) for i in range(COUNT)]
    if name in OF_PAIRS:
        items = [x and (x, item(r, "near", COUNT - 1 - i)) for i, x in enumerate(items)]
    total = 0
    for result in model.scan(getattr(model, name)(r), items):
        total = (total * 1000003 + (0 if result is None else r.bits(result))) % 2**64
    return total


def table():
    row = '{{"{}", "{}", {:#018x}, {:#018x}}},\n'
    return "".join(row.format(*case, digest(model.FLOAT, *case), digest(model.DOUBLE, *case)) for case in CASES)


def test_the_known_values_are_the_models():
    assert Path(__file__).with_name("known_values.inc").read_text() == table()


if __name__ == "__main__":
    print(table(), end="")
