"""The formulas of docs/rows.md and docs/gradients.md in exact fractions, for one line of finite items."""

from fractions import Fraction

from model import DOUBLE, exponential, logarithm, scan


def total(r, items):
    if len(items) == 1:
        return items[0]
    split = 1 << (len(items) - 1).bit_length() - 1
    return r(total(r, items[:split]) + total(r, items[split:]))


def mean(r, items):
    return r(DOUBLE(total(r, items) / len(items)))


def shifted(r, line):
    """The items less their maximum, the exponentials of those, and their sum."""
    apart = [r(x - max(line)) for x in line]
    powers = [exponential(r, x) for x in apart]
    return apart, powers, total(r, powers)


def softmax(r, line):
    _, powers, whole = shifted(r, line)
    return [r(each * r(1 / whole)) for each in powers]


def log_softmax(r, line):
    apart, _, whole = shifted(r, line)
    return [r(each - logarithm(r, whole)) for each in apart]


def scale_for(r, variance, eps):
    return r(1 / r.sqrt(r(variance + r(eps))))


def rms_norm(r, line, weight, eps):
    scale = scale_for(r, mean(r, [r(x * x) for x in line]), eps)
    return [r(r(x * scale) * w) for x, w in zip(line, weight, strict=True)]


def centred(r, line, eps):
    centre = total(r, [r(x * r(Fraction(1, len(line)))) for x in line])
    apart = [r(x - centre) for x in line]
    drift = mean(r, apart)
    return apart, drift, scale_for(r, max(r(mean(r, [r(d * d) for d in apart]) - r(drift * drift)), 0), eps)


def layer_norm(r, line, weight, bias, eps):
    apart, drift, scale = centred(r, line, eps)
    return [r(r(r(d - drift) * scale) * w + b) for d, w, b in zip(apart, weight, bias, strict=True)]


def linear_recurrence(r, a, b, reverse):
    def combine(left, right):
        earlier, later = (right, left) if reverse else (left, right)
        return r(earlier[0] * later[0]), r(later[0] * earlier[1] + later[1])

    reducer, steps = (lambda step: step, combine, lambda state: state[1]), list(zip(a, b, strict=True))
    if not reverse:
        return scan(reducer, steps)

    def suffix(first, begin, count):
        if count == 1:
            return steps[begin]
        split = 1 << (count - 1).bit_length() - 1
        right = suffix(first, begin + split, count - split)
        return right if first >= begin + split else combine(suffix(first, begin, split), right)

    return [suffix(first, 0, len(steps))[1] for first in range(len(steps))]


def products(r, left, right):
    return [r(a * b) for a, b in zip(left, right, strict=True)]


def softmax_gradient(r, line, grad):
    y = softmax(r, line)
    whole = total(r, products(r, grad, y))
    return products(r, y, [r(g - whole) for g in grad])


def log_softmax_gradient(r, line, grad):
    whole = total(r, grad)
    return [r(g - r(exponential(r, y) * whole)) for g, y in zip(grad, log_softmax(r, line), strict=True)]


def norm_gradient(r, items, drift, grad, scale):
    slope = r(r(mean(r, products(r, grad, items)) * scale) * scale)
    return [r(r(g - r(r(x - drift) * slope)) * scale) for x, g in zip(items, grad, strict=True)]


def rms_norm_gradient(r, line, grad, weight, eps):
    return norm_gradient(r, line, 0, products(r, grad, weight), scale_for(r, mean(r, products(r, line, line)), eps))


def layer_norm_gradient(r, line, grad, weight, eps):
    (apart, drift, scale), grad = centred(r, line, eps), products(r, grad, weight)
    level = mean(r, grad)
    return norm_gradient(r, apart, drift, [r(g - level) for g in grad], scale)
