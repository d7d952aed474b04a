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


def by_count(r, left, right):
    """The state with more items, the other, and the other's share."""
    larger, other = sorted([left, right], key=lambda s: -s[0])
    return larger, other, r(r(other[0]) / r(larger[0] + other[0]))


def moved(r, mean, other, share):
    """The gap between two halved means, and the mean of both."""
    gap = r(r(other[0] - mean[0]) + r(other[1] - mean[1]))
    step = r(gap * share + mean[1])
    high = r(mean[0] + step)
    return gap, (high, r(step - r(high - mean[0])))


def var(r):
    def combine(left, right):
        (n, mean, squares), (m, other, more), share = by_count(r, left, right)
        gap, mean = moved(r, mean, other, share)
        return n + m, mean, r(r(gap * r(4 * share * r(n))) * gap + r(squares + more))

    return (lambda x: (1, (r(x / 2), 0), Fraction(0)), combine, lambda s: r(DOUBLE(s[2] / s[0])))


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


def weighted_mean(r):
    """This and the next two take pairs."""
    return lambda p: (r(p[0] * p[1]), p[1]), lambda a, b: (r(a[0] + b[0]), r(a[1] + b[1])), lambda s: r(s[0] / s[1])


def pair_sums(r):
    """Of the products, and of each input's squares."""

    def combine(left, right):
        (n, x, y, sums), (m, other_x, other_y, more), share = by_count(r, left, right)
        (x_gap, x), (y_gap, y), weight = moved(r, x, other_x, share), moved(r, y, other_y, share), r(4 * share * r(n))
        factors = [sorted(pair, key=abs) for pair in ((x_gap, y_gap), (x_gap, x_gap), (y_gap, y_gap))]
        return n + m, x, y, [r(r(p * weight) * q + r(a + b)) for (p, q), a, b in zip(factors, sums, more, strict=True)]

    return lambda p: (1, (r(p[0] / 2), 0), (r(p[1] / 2), 0), [Fraction(0)] * 3), combine


def covariance(r):
    return *pair_sums(r), lambda s: r(DOUBLE(s[3][0] / (s[0] - 1))) if s[0] > 1 else None


def correlation(r):
    def finish(state):
        products, x_squares, y_squares = state[3]
        if x_squares == 0 or y_squares == 0:
            return None
        size = DOUBLE.sqrt(min(DOUBLE(DOUBLE(products / x_squares) * DOUBLE(products / y_squares)), Fraction(1)))
        return r(-size if products < 0 else size)

    return *pair_sums(DOUBLE), finish


def central_sums():
    """Of the second, third and fourth powers, in double."""
    r = DOUBLE

    def about(state, lead):
        n, _, (second, third, fourth) = state
        reach = r(n * lead)
        return (
            r(reach * lead + second),
            r(r(reach * lead + r(3 * second)) * lead + third),
            r(r(r(reach * lead + r(6 * second)) * lead + 4 * third) * lead + fourth),
        )

    def combine(left, right):
        larger, other, share = by_count(r, left, right)
        gap, mean = moved(r, larger[1], other[1], share)
        sums = zip(about(larger, r(gap * -2 * share)), about(other, r(gap * 2 * r(1 - share))), strict=True)
        return larger[0] + other[0], mean, [r(a + b) for a, b in sums]

    return lambda x: (1, (r(x / 2), 0), [Fraction(0)] * 3), combine


def skew(r):
    def finish(state):
        n, _, (second, third, _) = state
        return r(DOUBLE(DOUBLE(third / second) / DOUBLE.sqrt(DOUBLE(second / n)))) if second else None

    return *central_sums(), finish


def kurtosis(r):
    def finish(state):
        n, _, (second, _, fourth) = state
        return r(DOUBLE(DOUBLE(DOUBLE(fourth / second) / DOUBLE(second / n)) - 3)) if second else None

    return *central_sums(), finish


def scan(reducer, items):
    """The result for each prefix, with None for NaN. An item may be None, for absent, but not the first."""
    lift, combine, finish = reducer

    @cache
    def fold(first, count):
        if count == 1:
            return None if items[first] is None else lift(items[first])
        split = 1 << ((count - 1).bit_length() - 1)
        left, right = fold(first, split), fold(first + split, count - split)
        return right if left is None else left if right is None else combine(left, right)

    return [finish(fold(0, count + 1)) for count in range(len(items))]
