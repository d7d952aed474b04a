"""Plain functions: what is recognised, what they compute, and what is refused."""

import functools
import math
import operator
import types
from fractions import Fraction

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, fold, noisy
from test_reducers import model

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def lesser(a, b):
    if b >= a:
        return a
    return b


@pytest.mark.parametrize(
    ("op", "dtype", "expected"),
    [
        (operator.add, "f4", "plus"),
        (np.add, "i4", "plus"),
        (wf.OpKind.PLUS, "c8", "plus"),
        (min, "f4", "minimum"),
        (sum, "i1", "sum"),
        (np.mean, "f4", "mean"),
        (lambda a, b: b + a, "f4", "plus"),
        (lambda a, b: b + a, "f2", "plus"),
        (lambda a, b: b * a, "c16", "multiplies"),
        (lambda a, b: max(b, a), "f8", "maximum"),
        (lambda a, b: np.minimum(a, b), "f8", "minimum"),
        (lambda a, b: a ^ b, "u1", "bit_xor"),
        (lambda a, b: a if a < b else b, "i4", "minimum"),
        (lambda a, b: wf.where(a <= b, b, a), "u8", "maximum"),
        (lesser, "i8", "minimum"),
        (lambda a, b: a and b, "?", "logical_and"),
        (lambda a, b: a != b, "?", "bit_xor"),
        # These differ for NaN and signed zeros, or elsewhere.
        (lambda a, b: a if a < b else b, "f4", "custom"),
        (lambda a, b: a + b + 0, "f4", "custom"),
        (lambda a, b: a + a, "i4", "custom"),
        (lambda a, b: a and b, "i4", "custom"),
        (lambda a, b: a if abs(a) < abs(b) else b, "i4", "custom"),
        (lambda a, b: a if a - b < 0 else b, "i4", "custom"),
        (lambda a, b: a if a != b else b, "i4", "custom"),
        (lambda a, b: (a + b, a)[1], "i4", "custom"),
    ],
)
def test_an_operator_is_recognised_only_if_no_result_changes(op, dtype, expected):
    assert wf.explain(np.zeros(3, dtype), op).operator == expected


def test_a_comparison_of_floats_keeps_its_own_meaning(place):
    x = place([np.nan, 1, 0.0, -0.0])
    assert_same_bits(place.read(wf.reduce(x, lambda a, b: a if a < b else b)), np.float64(-0.0))
    assert np.isnan(place.read(wf.reduce(x, lambda a, b: min(b, a))))


@pytest.mark.parametrize(
    ("dtype", "op", "init", "expected"),
    [
        ("i1", operator.add, None, "i1"),
        ("i1", "sum", 0, "i8"),
        ("i4", operator.add, 0.5, "f8"),
        ("f4", operator.add, 0.5, "f4"),
        ("f4", lambda a, b: a * 2 + b, np.float64(0), "f8"),
        ("f2", lambda a, b: a * 2 + b, None, "f4"),
        ("i2", lambda a, b: a / b, None, "f8"),
        ("i2", lambda a, b: a if a > b else b, 0, "i2"),
        ("f4", lambda a, b: a, 0, "f4"),
        ("u1", np.logical_or, None, "?"),
    ],
)
def test_the_accumulator_follows_numpys_rules(dtype, op, init, expected):
    assert wf.explain(np.zeros(3, dtype), op, init).accumulator == expected


def edges(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        return np.array(
            [0, -0.0, 1, -1, 2.5, -7, 0.1, 1e10, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal], dtype
        )
    limits = np.iinfo(dtype)
    return np.array(
        [0, 1, 2, 7, limits.bits - 1, limits.bits, limits.max, limits.min, *([-1, -7] if limits.min else [])], dtype
    )


def arithmetic(a, b):
    return (
        a + b,
        a - b,
        a * b,
        a / b,
        a // b,
        a % b,
        -a,
        abs(a),
        a**2,
        a < b,
        a <= b,
        a == b,
        a != b,
        a > 1,
        a >= -1,
        3 * a,
        1 - b,
    )


def bits(a, b):
    return a & b, a | b, a ^ b, ~a, a << b, a >> b, a**3, np.minimum(a, b), np.maximum(a, 3), a < 2**40


def floats(a, b):
    return (
        np.sqrt(a),
        np.floor(a),
        np.ceil(a),
        np.isnan(a),
        np.isinf(a),
        np.isfinite(a),
        np.where(a > b, a, 0.5),
        np.float32(2) * a,
    )


@pytest.mark.parametrize(
    ("function", "left", "right"),
    [
        *[(arithmetic, dtype, dtype) for dtype in ("i1", "u2", "i4", "u8", "i8", "f4", "f8")],
        (arithmetic, "i8", "u8"),
        (arithmetic, "u8", "i1"),
        (arithmetic, "u1", "f4"),
        *[(bits, dtype, dtype) for dtype in ("i1", "u2", "i8", "u4")],
        (floats, "f4", "f4"),
        (floats, "f8", "i4"),
    ],
)
def test_steps_compute_what_numpy_does(place, function, left, right):
    a, b = edges(left)[:, None], edges(right)
    expected = function(*np.broadcast_arrays(a, b))
    found = wf.scan(wf.transform(wf.zip(place(a[..., None]), place(b[:, None])), function), lambda x, _: x, axis=2)
    assert_same_bits(tuple(each[..., 0] for each in place.read(found)), expected)


def test_complex_steps(place):
    a, b = noisy(50, "c16"), noisy(50, "c16", seed=7) * 1e200

    def steps(x, y):
        return x - y, x * y, x / y, abs(y), x.conjugate() * 2j, x.real + y.imag, x == y, -x

    found = place.read(wf.reduce(wf.transform(wf.zip(place(a), place(b)), steps), lambda x, _: x, axis=()))
    for pair in zip(found, steps(a, b), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-15, strict=True)


@pytest.mark.parametrize("rounding", [model.FLOAT, model.DOUBLE], ids=["float", "double"])
def test_exp_and_log_have_the_models_bits(place, rounding):
    dtype, limits = rounding.code, np.finfo(rounding.code)
    x = np.linspace(np.log(limits.smallest_subnormal) - 1, np.log(limits.max) - 0.01, 150).astype(dtype)
    x = np.concatenate([x, noisy(50, dtype)])
    expected = np.array([float(model.exponential(rounding, Fraction(float(each)))) for each in x], dtype)
    assert_same_bits(place.read(wf.exp(place(x))), expected)
    np.testing.assert_array_max_ulp(expected, np.exp(x.astype("g")).astype(dtype), 1)

    y = expected[expected > 0]
    expected = np.array([float(model.logarithm(rounding, Fraction(float(each)))) for each in y], dtype)
    assert_same_bits(place.read(wf.log(place(y))), expected)
    np.testing.assert_array_max_ulp(expected, np.log(y.astype("g")).astype(dtype), 2)

    special = place([0, -0.0, -1, np.inf, -np.inf, np.nan, 1e30], dtype)
    assert_same_bits(place.read(wf.exp(special))[[0, 3, 4, 5, 6]], np.array([1, np.inf, 0, np.nan, np.inf], dtype))
    assert_same_bits(
        place.read(wf.log(special))[:6], np.array([-np.inf, -np.inf, np.nan, np.inf, np.nan, np.nan], dtype)
    )


def clamp(x, low=-1):
    return max(low, min(x, 1))


class Blend:
    weight = 0.25

    def __call__(self, a, b):
        return self.of(a) + b

    def of(self, x):
        return math.sqrt(abs(x)) * self.weight


def branches(a, b):
    if a > 0 and not b > a:
        return a - b
    for _ in range(2):
        b = b * 2 if -1 < b < 1 else clamp(b)
    return sum([a, b, float(a > 1)])


@pytest.mark.parametrize(
    "op", [branches, Blend(), functools.partial(lambda k, a, b: clamp(a) * k + np.float64(b), 0.5)]
)
def test_any_plain_function_gives_what_calling_it_gives(place, op):
    x = noisy(1500, "f8")
    assert_same_bits(place.read(wf.reduce(place(x), wf.associative(op))), fold(x, op))


def test_a_stable_sum_of_logs(place):
    x = noisy(5000) * 100
    assert place.read(wf.reduce(place(x), np.logaddexp)) == pytest.approx(np.logaddexp.reduce(x.astype("f8")), rel=1e-6)


def test_tuples_keep_the_order_of_their_operands(place):
    maps = wf.zip(place([2, 3, 5]), place([1, 4, 6], "i1"))

    def compose(f, g):
        return g[0] * f[0], g[0] * f[1] + g[1]

    assert_same_bits(place.read(wf.reduce(maps, compose)), (np.int64(30), np.int64(41)))
    assert place.read(wf.scan(maps, compose, (1, 0), exclusive=True))[1].tolist() == [0, 1, 7]


def test_structs(place):
    point = np.dtype([("x", "f4"), ("near", "?")], align=True)
    dtype = np.dtype([("count", "i2"), ("at", point), ("box", "f8", (2,))], align=True)
    items = np.zeros(700, dtype)
    items["count"], items["at"]["x"], items["box"] = 1, noisy(700), noisy((700, 2), "f8")

    def merge(a, b):
        at = a.at if a.at.x > b["at"]["x"] else b.at
        return a.count + b.count, (at.x, True), (min(a.box[0], b.box[0]), max(a.box[1], b.box[1]))

    expected = np.array(
        (700, (items["at"]["x"].max(), True), (items["box"][:, 0].min(), items["box"][:, 1].max())), dtype
    )
    assert_same_bits(place.read(wf.reduce(place(items), merge)), expected)
    assert_same_bits(place.read(wf.scan(place(items), merge))[-1], expected)
    keys, counts = place.read(wf.reduce_by_key(place(items[[0, 0, 1]]), place([1, 1, 1]), "sum"))
    assert_same_bits((keys, counts), (items[:2], np.array([2, 1])))


SCALE = 2


def test_a_global_is_read_at_each_call(place, monkeypatch):
    scaled = wf.transform(place([1, 2, 3]), lambda x: SCALE * x)
    assert place.read(wf.sum(scaled)) == 12
    compiled = wf._native.cache_counts()
    monkeypatch.setitem(globals(), "SCALE", 5)
    assert place.read(wf.sum(scaled)) == 30
    assert wf._native.cache_counts() == compiled


def endless(a, b):
    while a > 1:
        a = a / 2
    return a + b


def raises(a, b):
    if a < 0:
        raise ValueError("negative")
    return a + b


def forgets(a, b):
    if a < b:
        return b
    return None


@pytest.mark.parametrize(
    ("op", "reason"),
    [
        (lambda a, b: math.sin(a) + b, r"math\.sin\(a\).*has no value yet"),
        (lambda a, b: np.tanh(a), r"np\.tanh\(a\).*np\.tanh has no form"),
        (lambda a, b: [1, 2][a], r"\[1, 2\]\[a\].*cannot be an index"),
        (lambda a, b: np.arange(3)[a], r"np\.arange"),
        (lambda a, b: a**b, "exponent must be a constant"),
        (lambda a, b: a + "text", "cannot be combined with a str"),
        (lambda a, b: (a, b), "returns 4 numbers|the items are|cannot be combined"),
        (endless, r"while a > 1.*loop's length"),
        (raises, r"raise ValueError.*raises ValueError"),
        (forgets, "returns None"),
        (lambda a, b: sum(1 if a > k else 2 if b > k else 0 for k in range(20)), "wf.where chooses"),
    ],
)
def test_what_cannot_be_traced_is_named_with_its_line(op, reason):
    with pytest.raises(wf.TraceError, match=r"test_tracing\.py, line \d+.*What works: arithmetic") as refusal:
        wf.reduce([1, 2, 3], op)
    refusal.match(reason)


def square(x):
    return x * x


SETTINGS = types.SimpleNamespace(act=square, kind=np.float32, op=max)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * x if SETTINGS.act == square else x,
        lambda x: x * x if SETTINGS.kind == np.float32 and SETTINGS.op in {max, min} else x,
        lambda x: x * x if SETTINGS.act is not None and square.__name__ == "square" else x,
        lambda x: x * x if isinstance(x, float) and isinstance(x, np.floating) and np.isscalar(x) else x,
        lambda x: x if isinstance(x, (int, np.float32)) else x * x,
    ],
)
def test_tests_of_plain_objects_take_the_branch_that_python_takes(function):
    assert wf.sum(wf.transform(np.array([2.0, 3.0]), function)) == 13


def test_identity_is_refused():
    with pytest.raises(wf.TraceError, match=r"`is` on line \d+.*write =="):
        wf.sum(wf.transform([2.0], lambda x: x * x if SETTINGS.act is square else x))


@pytest.mark.parametrize("sine", [math.sin, np.sin])
def test_a_refusal_cannot_be_swallowed(sine):
    def careful(x):
        try:
            return sine(x)
        except Exception:
            return 0.0

    with pytest.raises(wf.TraceError, match="return sine"):
        wf.sum(wf.transform([2.0], careful))


@pytest.mark.parametrize(
    "function",
    [
        lambda v, k: int(v) > k,
        lambda v, k: min(int(v), k),
        lambda v, k: k == int(k) + 256,
        lambda v, k: (300 if v else 0) > k,
        lambda v, k: v * 1j - k,
        lambda v, k: v * 1j - np.uint8(1) - (k > 0),
    ],
)
def test_a_narrow_operand_wraps_nothing_else(place, function):
    v, k = np.array([300.0]), np.array([100], "u1")
    assert place.read(wf.sum(wf.transform(wf.zip(place(v), place(k)), function))) == function(v[0], k[0])


def test_complex_division_at_the_ends_of_the_range():
    x = np.array([1 + 2j, 1e308 + 1e307j, 1 - 1j, 3 + 1j, 2j])
    y = np.array([complex(np.inf, 1), 1e308 + 1e307j, 0, complex(1, -np.inf), 1e-300 + 3e-300j])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(wf.sum(wf.transform(wf.zip(x, y), lambda a, b: a / b), axis=()), x / y, rtol=1e-15)
