"""The formulas of docs/statistics.md in exact fractions, for finite items. It shares no code with the library."""

import math
import struct
from fractions import Fraction
from functools import cache

TWO = Fraction(2)
LOG_TWO = Fraction("0.69314718055994530941723212145817656807550013436025525412")


class Format:
    """Rounds to one float type. Values stay fractions."""

    def __init__(self, code, precision, least_exponent):
        self.code, self.precision, self.least_exponent = code, precision, least_exponent

    def pick(self, if_float, if_double):
        return if_float if self.code == "f" else if_double

    def __call__(self, x):
        x = Fraction(x)
        unit = TWO ** max(exponent_of(x) + 1 - self.precision, self.least_exponent) if x else 1
        return round(x / unit) * Fraction(unit)

    def sqrt(self, x):
        scale = 2**1200
        root = math.isqrt(int(x * scale**2))
        return self(Fraction(2 * root + (root**2 != x * scale**2), 2 * scale))

    def bits(self, x):
        return int.from_bytes(struct.pack("<" + self.code, x), "little")


FLOAT, DOUBLE = Format("f", 24, -149), Format("d", 53, -1074)


def exponent_of(x):
    guess = abs(x.numerator).bit_length() - x.denominator.bit_length()
    return guess if abs(x) >= TWO**guess else guess - 1


def horner(r, coefficients, x):
    total = Fraction(0)
    for coefficient in reversed(coefficients):
        total = r(total * x + r(coefficient))
    return total


def exponential(r, x):
    k = round(x * r(1 / LOG_TWO))
    rest = r(r(x - k * r(LOG_TWO)) - k * r(LOG_TWO - r(LOG_TWO)))
    return r(horner(r, [Fraction(1, math.factorial(j)) for j in range(r.pick(8, 14))], rest) * TWO**k)


def exp(r, x):
    return Fraction(0) if x < r.pick(-87, -708) else exponential(r, x)


def log_of_parts(r, k, excess):
    s = r(excess / r(2 + excess))
    z = r(s * s)
    series = horner(r, [Fraction(1, 2 * j + 3) for j in range(r.pick(4, 10))], z)
    return r(k * r(LOG_TWO) + r(r(2 * s * z) * series + 2 * s))


def logarithm(r, x):
    k = exponent_of(x / Fraction(181, 256))
    return log_of_parts(r, k, x / TWO**k - 1)


def log1p(r, x):
    return logarithm(r, r(1 + x)) if r(1 + x) >= Fraction(181, 128) else log_of_parts(r, 0, x)


def mean(r):
    return (lambda x: (x, 1), lambda a, b: (r(a[0] + b[0]), a[1] + b[1]), lambda s: r(DOUBLE(s[0] / s[1])))


def var(r):
    def combine(left, right):
        (n, high, low, squares), (m, other_high, other_low, more) = sorted([left, right], key=lambda s: -s[0])
        share = r(r(m) / r(n + m))
        gap = r(r(other_high - high) + r(other_low - low))
        step = r(gap * share + low)
        moved = r(high + step)
        weight = r(4 * share * r(n))
        return n + m, moved, r(step - r(moved - high)), r(r(gap * weight) * gap + r(squares + more))

    return (lambda x: (1, r(x / 2), 0, Fraction(0)), combine, lambda s: r(DOUBLE(s[3] / s[0])))


def stddev(r):
    lift, combine, finish = var(r)
    return lift, combine, lambda s: r.sqrt(finish(s))


def norm(r):
    scale, limit = TWO ** r.pick(88, 960), TWO ** r.pick(32, 480)

    def lift(x):
        if abs(x) > limit:
            return 0, 0, r((x / scale) ** 2)
        return (r((x * scale) ** 2), 0, 0) if abs(x) < limit / scale else (0, r(x**2), 0)

    def finish(state):
        small, plain, large = state
        if large:
            return r(r.sqrt(r(r(plain / scale) / scale + large)) * scale)
        return r.sqrt(r(r(small / scale) / scale + plain)) if plain else r(r.sqrt(small) / scale)

    return lift, lambda a, b: tuple(r(x + y) for x, y in zip(a, b, strict=True)), finish


def dot(r):
    """Of the items with themselves."""
    return lambda x: r(x * x), lambda a, b: r(a + b), lambda s: s


def logsumexp(r):
    def combine(left, right):
        (top, rest), (other, more) = sorted([left, right], key=lambda s: -s[0])
        ratio = exp(r, r(other - top))
        return top, r(rest + r(ratio * more + ratio))

    return lambda x: (x, 0), combine, lambda s: r(s[0] + log1p(r, s[1]))


def scan(reducer, items):
    """The result for each prefix, in the fixed order. An item may be None, for absent, but not the first."""
    lift, combine, finish = reducer

    @cache
    def fold(first, count):
        if count == 1:
            return None if items[first] is None else lift(items[first])
        split = 1 << ((count - 1).bit_length() - 1)
        left, right = fold(first, split), fold(first + split, count - split)
        return right if left is None else left if right is None else combine(left, right)

    return [finish(fold(0, count + 1)) for count in range(len(items))]
