"""Operators, values and arguments that invite a wrong result. Each gives the right one, or is refused."""

import ctypes
import ctypes.util
import math
import operator
import pickle
import platform
from fractions import Fraction

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, fold_rows, noisy, scan_rows
from places import needs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LOOP_STEPS = {
    "squares": lambda t, v: t + v * v,
    "decay": lambda s, v: 0.9 * s + 0.1 * v,
    "digits": lambda t, v: t * 10 + v,
    "count": lambda t, _: t + 1,
    "count_some": lambda t, v: t + (v > 3),
    "sizes": lambda t, v: t + abs(v),
    "positives": lambda t, v: t + v if v > 0 else t,
    "greatest_size": lambda t, v: max(t, abs(v)),
    "middle": lambda a, b: (a + b) / 2,
    "minus": operator.sub,
    "subtract": np.subtract,
    "divide": np.divide,
    "floor_divide": operator.floordiv,
}


@pytest.mark.parametrize("dtype", ["i8", "f4"])
@pytest.mark.parametrize("step", LOOP_STEPS.values(), ids=LOOP_STEPS)
def test_a_loops_step_is_refused(step, dtype):
    x, out = np.arange(1, 9, dtype=dtype), np.full(8, 7.0)
    for call in [
        lambda: wf.reduce(x, step, 0),
        lambda: wf.reduce(x, ("sum", wf.reducers.skip_nan(step))),
        lambda: wf.scan(x, step, out=out),
        lambda: wf.segmented_reduce(x, [0, 8], step, 0),
        lambda: wf.reduce_by_key(x, x, step),
        lambda: wf.reduce_by_index(x, [0] * 8, 1, step, 0),
        lambda: wf.Partial(step).add(x),
        lambda: wf.reduce_into(x, out[:1], step, 8, np.zeros(1, dtype)),
    ]:
        with pytest.raises(TypeError, match=r"not associative.*wf\.transform"):
            call()
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("op", "x", "expected"),
    [
        (lambda a, b: a + b - a * b, [0.5, 0.5, 0.5], 0.875),
        (lambda a, b: a * b / (a + b), [3.0, 3.0, 3.0], 1),
        (lambda a, b: (a + b) / (1 + a * b), [0.5, 0.5, 0], 0.8),
        (lambda a, b: wf.sqrt(a * a + b * b), [1.0, 2.0, 2.0], 3),
        (np.hypot, [1.0, 2.0, 2.0], 3),
        (lambda a, b: a * b % 1_000_003, [1000, 1000, 2], 999_997),
        (lambda a, b: min(a + b, 100), [60, 30, 20], 100),
        (lambda a, b: b if b != -999 else a, [1, 2, -999], 2),
        (lambda a, b: a if abs(a) >= abs(b) else b, [1, -5, 3], -5),
        (lambda a, b: a if b != b else b, [1, 2, np.nan], 2),
        (np.fmax, [1, 2, np.nan], 2),
        (lambda a, b: a == b, [True, False, False], True),
    ],
)
def test_an_operator_that_holds_on_some_operands_is_taken(op, x, expected):
    assert wf.reduce(x, op) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("step", "init"),
    [
        (lambda t, v: t and v > 5, True),
        (lambda t, v: t | (v > 5), False),
        (lambda n, v: n + math.isnan(v), 0),
        (lambda n, v: n + math.ceil(v), 0),
        (lambda t, v: t if math.isnan(v) else t + v, 0.0),
        (lambda t, v: t + v if np.isfinite(v) else t, 0.0),
    ],
)
def test_a_step_that_tests_or_rounds_its_items_is_refused(step, init):
    with pytest.raises(TypeError, match="not associative"):
        wf.reduce([6.5, np.nan, 8], step, init)


def test_an_operator_may_narrow_what_it_does_not_need():
    assert wf.reduce([1.5, 2.5], lambda a, b: int(a) + int(b)) == 3
    assert wf.reduce([2, 0, 3], lambda a, b: (a != 0) | (b != 0))
    assert wf.reduce([1, np.nan, 2], lambda a, b: a if np.isnan(b) else b if np.isnan(a) else a + b) == 3


def test_operators_of_several_fields_are_told_from_steps():
    def moments(a, b):
        n, apart = a[0] + b[0], b[1] - a[1]
        return n, a[1] + apart * b[0] / n, a[2] + b[2] + apart * apart * a[0] * b[0] / n

    x = np.array([1.0, 2, 6])
    assert wf.reduce(wf.zip(np.ones(3), x, np.zeros(3)), moments) == pytest.approx((3, 3, 14))
    restarts = wf.scan(wf.zip([1, 0, 1], x), lambda a, b: (a[0] | b[0], b[1] if b[0] else a[1] + b[1]))
    assert restarts[1].tolist() == [1, 3, 6]
    with pytest.raises(TypeError, match="not associative"):
        wf.reduce(wf.zip(x, x), lambda t, v: (t[0] + 1, t[1] + v[1]))


@wf.associative
def halving(a, b):
    return a / 2 + b


def test_associative_skips_the_check_and_nothing_else():
    x = noisy(100)
    assert_same_bits(wf.reduce(x, pickle.loads(pickle.dumps(halving))), fold_rows(x, halving))
    assert wf.explain(x, wf.associative(lambda a, b: a + b)).operator == "plus"
    plain, trusted = (wf.Partial(op).add(x).to_bytes() for op in (np.hypot, wf.associative(np.hypot)))
    assert plain == trusted


@pytest.mark.parametrize("ufunc", [np.add, np.multiply])
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", "f4"])
def test_a_ufunc_widens_as_its_reduce_does(place, ufunc, dtype):
    x = np.array([100, 100, 100], dtype)
    assert_same_bits(place.read(wf.reduce(place(x), ufunc)), ufunc.reduce(x))
    assert_same_bits(place.read(wf.scan(place(x), ufunc)), ufunc.accumulate(x))
    assert_same_bits(place.read(wf.Partial(ufunc).add(place(x)).result()), ufunc.reduce(x))


@pytest.mark.parametrize("op", ["prod", np.multiply])
def test_a_product_of_finite_items_is_never_nan(place, op):
    assert place.read(wf.reduce(place(np.arange(56), "f4"), op)) == 0
    assert place.read(wf.scan(place([0, 1, 1e20, 1e20], "f4"), op)).tolist() == [0] * 4
    for dtype, large in [("f4", 1e30), ("f8", 1e300)]:
        x = np.array([1 / large, 1 / large, large, large], dtype)
        rows = place(np.stack([x, x], 1))
        for found in [
            wf.reduce(place(x), op),
            wf.reduce(rows, op, axis=0),
            wf.segmented_reduce(rows, [0, 4], op),
            wf.reduce_by_index(place(x), [0] * 4, 1, op),
            wf.reduce_by_key(place([1] * 4), place(x), op)[1],
            wf.Partial(op).add(place(x[:2])).merge(wf.Partial(op, 2).add(x[2:])).result(),
            wf.nanprod(place([*x, np.nan], dtype)),
        ]:
            np.testing.assert_allclose(place.read(found), 1, rtol=1e-6)
    assert np.isnan(place.read(wf.reduce(place(np.arange(56), "f4"), operator.mul)))


def test_a_product_in_range_has_the_bits_of_the_plain_operator(place):
    x = 1 + noisy(70_001) / 64
    assert_same_bits(place.read(wf.prod(place(x))), fold_rows(x, np.multiply))
    assert_same_bits(place.read(wf.cumprod(place(x))), scan_rows(x, np.multiply))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_running_products_have_no_limit_on_the_exponent(place, dtype):
    """They go far past both ends of the range, through the subnormals, and come back."""
    count, most = 70_001, np.finfo(dtype).maxexp
    near_one, keep = 1 + noisy(count, dtype) / 64, noisy(count, "u1") > 9
    totals = (3 * most * np.sin(np.arange(count) / 23)).astype(int)
    x = np.ldexp(near_one, np.diff(totals, prepend=0))
    expected = np.ldexp(scan_rows(near_one, np.multiply), totals)
    assert_same_bits(place.read(wf.cumprod(place(x))), expected)
    assert_same_bits(place.read(wf.scan(place(x), "prod", exclusive=True))[1:], expected[:-1])
    assert_same_bits(place.read(wf.Partial("prod").add(x[:777]).scan(place(x[777:]))), expected[777:])
    with_init = np.ldexp(scan_rows(near_one, np.multiply) * x.dtype.type(3), totals)
    assert_same_bits(place.read(wf.scan(place(x), "prod", 3)), with_init)
    for length in (7, 100, 5000):
        rows = place.read(wf.cumprod(place(np.stack([x[:length]] * 3)), 1))
        assert_same_bits(rows, np.stack([expected[:length]] * 3))
    assert_same_bits(place.read(wf.scan(place(x), "prod", where=place(keep))), wf.cumprod(np.where(keep, x, 1)))
    x[[100, 200]] = np.inf, 0
    found = place.read(wf.cumprod(place(x)))
    assert (np.isinf(found[100:200]).all(), np.isnan(found[200:]).all()) == (True, True)


def test_a_product_of_any_sizes_is_near_the_true_one(place):
    random = np.random.default_rng(0)
    powers = np.sort(random.integers(-140, 127, 300))
    x = np.ldexp(random.uniform(0.7, 1.4, 600), [*powers, *-powers.clip(-126)]).astype("f4")
    exact = np.prod([Fraction(float(each)) for each in x])
    scale = round(np.log2(exact.denominator // exact.numerator + 0.0))
    x = np.concatenate([x, np.full(scale, 2, "f4")])
    assert place.read(wf.prod(place(x))) == pytest.approx(float(exact * 2**scale), rel=1e-4)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it uses x86's code for the mode")
def test_the_rounding_mode_changes_nothing_and_is_given_back():
    c, upward, x = ctypes.CDLL(ctypes.util.find_library("m")), 0x800, noisy(300_000)

    def results():
        third = wf.transform(x, lambda v: v * (1 / len(x[:3])))
        return wf.sum(x, initial=0.1), wf.cumsum(x), wf.var(x), wf.sum(third), wf.Partial("mean").add(x).result()

    expected = results()
    assert c.fesetround(upward) == 0
    try:
        found, mode = results(), c.fegetround()
    finally:
        c.fesetround(0)
    assert mode == upward
    assert_same_bits(found, expected)


def test_torchs_flush_to_zero_changes_nothing():
    torch, x = needs("torch"), np.full(2**22, 1e-19, "f4") * np.linspace(0.5, 1.5, 2**22, dtype="f4")
    expected, tiny = wf.dot(x, x), np.float32(1e-39)
    assert torch.set_flush_denormal(True)
    try:
        found, still_flushes = (
            {wf.dot(x, x).tobytes() for _ in range(20)},
            (tiny * tiny.dtype.type(1)).tobytes() == bytes(4),
        )
    finally:
        torch.set_flush_denormal(False)
    assert (found, still_flushes, wf.dot(x, x)) == ({expected.tobytes()}, True, expected)


@pytest.mark.parametrize("count", [2, 4000, 70_000])
def test_any_byte_but_zero_is_true(place, count):
    raw = np.resize(np.array([2, 1, 255, 128], "u1"), count)
    x = place(raw).view("?")
    found = wf.all(x), wf.argmax(x), wf.argmin(x), wf.sum(x), wf.prod(x), wf.mean(x), wf.sum(x, where=x)
    assert place.read(found) == (True, 0, 0, count, 1, 1, count)
    assert place.read(wf.cumsum(x))[-1] == place.read(wf.sum(wf.transform(x, lambda b: b & True))) == count
    assert place.read(wf.reduce(x, (operator.xor, "min"))) == (False, True)
    assert not place.read(wf.reduce(x, operator.xor))
    assert place.read(wf.reduce_by_key(x, x, "count"))[1].tolist() == [count]
    assert place.read(wf.scan(x, "max")).view("u1").tolist() == [1] * count


def test_an_exact_total_that_does_not_fit_is_refused(place):
    x, out = place([2**62] * 4), place(np.array(7))
    for call in [
        lambda: wf.sum(x, exact=True),
        lambda: wf.sum(x, exact=True, out=out),
        lambda: wf.sum(-x, exact=True),
        lambda: wf.sum(place([100, 100]), exact=True, out=place(0, "i1")),
        lambda: wf.sum(place([100, 100], "i1"), exact=True, dtype="i1"),
        lambda: wf.cumsum(x, exact=True),
        lambda: wf.dot(x, x, exact=True),
        lambda: wf.reduce(x, ("min", "exact_sum")),
        lambda: wf.segmented_reduce(x, [0, 1, 4], "exact_sum"),
        lambda: wf.reduce_by_key(x, x, "exact_sum"),
        lambda: wf.reduce_by_index(x, [0, 1, 1, 1], 2, "exact_sum"),
        lambda: wf.Partial("exact_sum").add(x).result(),
        lambda: wf.Partial("exact_sum").scan(x),
    ]:
        with pytest.raises(OverflowError, match="does not fit"):
            call()
    assert place.read(out) == 7
    for items in ([2**62, 2**62, -1], [-(2**62), -(2**62)], [2**62] * 4 + [-(2**62)] * 3):
        assert place.read(wf.sum(place(items), exact=True)) == sum(items)
    assert place.read(wf.sum(x, exact=True, dtype=float)) == 2.0**64


@pytest.mark.parametrize("name", ["var", "std", "nanvar", "nanstd"])
@pytest.mark.parametrize("ddof", [1, 2, 3])
def test_too_few_items_for_ddof_give_what_numpy_does(place, name, ddof):
    x = np.array([5, np.nan, 7] if "nan" in name else [5.0, 7])
    assert_same_bits(place.read(getattr(wf, name)(place(x), ddof=ddof)), getattr(np, name)(x, ddof=ddof))


SMALL = wf.gpu_struct({"total": "i4"})
LARGE = np.array([(2**40,), (1,)], [("total", "i8")])
INTS, TABLE = np.array([1, 2]), np.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: wf.segmented_reduce(INTS, [0, 0], "max", empty=-0.5), "-0.5"),
        (lambda: wf.segmented_reduce(INTS, [0, 0], "max", empty=np.nan), "nan"),
        (lambda: wf.segmented_reduce(INTS.astype("u1"), [0, 0], "max", empty=np.int64(-1)), "0 to 255"),
        (lambda: wf.segmented_reduce(INTS, [0, 0], "max", empty=np.ma.masked), "masked"),
        (lambda: wf.reduce(INTS, "sum", 0.5, dtype=int), "0.5"),
        (lambda: wf.max(INTS, initial=2.5), "2.5"),
        (lambda: wf.nanmean([1.0, 2.0], dtype=int), "int64"),
        (lambda: wf.nanstd([1.0, 2.0], dtype=int), "int64"),
        (lambda: wf.sum(TABLE, True), "by keyword"),
        (lambda: wf.sum(TABLE, (0, True)), "by keyword"),
        (lambda: wf.cumsum(TABLE, np.True_), "by keyword"),
        (lambda: wf.argmax(TABLE, True), "by keyword"),
        (lambda: wf.reduce(TABLE, "sum", axis=True), "by keyword"),
        (lambda: wf.Partial("sum", axis=False), "by keyword"),
        (lambda: wf.norm(TABLE, 1), "pass an axis as axis="),
        (lambda: wf.reduce(LARGE, lambda a, b: SMALL(a.total + b.total), SMALL(0)), "narrow"),
        (lambda: wf.reduce(LARGE, lambda a, b: (max(a.total, b.total) + 0.0,)), "float for a field of int64"),
    ],
)
def test_an_argument_is_neither_narrowed_nor_misread(call, text):
    wf.sum(TABLE, 1), wf.argmax(TABLE, 1)  # True must not find the plan of 1.
    with pytest.raises((TypeError, ValueError, OverflowError), match=text):
        call()


def test_outputs_that_overlap_are_refused(place):
    x, memory = place(noisy((3, 4))), place(np.full(8, 7, "f4"))
    for out in [(memory[:4], memory[:4]), (memory[::2], memory[::2]), (memory[::2], memory[:4])]:
        with pytest.raises(ValueError, match="overlap"):
            wf.reduce(x, ("min", "max"), axis=0, out=out)
    assert (place.read(memory) == 7).all()
    wf.reduce(x, ("min", "max"), axis=0, out=(memory[::2], memory[1::2]))
    assert_same_bits(place.read(memory), np.stack([place.read(x).min(0), place.read(x).max(0)], 1).ravel())


def test_segments_of_a_scan_must_not_overlap(place):
    x, out = place([1, 2, 3, 4]), place([7] * 4)
    with pytest.raises(ValueError, match="overlap"):
        wf.scan(x, "sum", offsets=(place([1, 0]), place([4, 2])), out=out)
    assert place.read(out).tolist() == [7] * 4
    assert place.read(wf.scan(x, "sum", offsets=(place([2, 1, 0]), place([4, 1, 2])))).tolist() == [1, 3, 3, 7]


class Producer:
    def __init__(self, array, how):
        self.array, self.how = array, how

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return (
            self.array.copy().__dlpack__(**options)
            if self.how == "silent"
            else self.array.__dlpack__(copy=self.how, **options)
        )


def test_an_out_that_gives_a_copy_is_refused():
    out = np.zeros(2, "i8")
    for how in (True, "silent"):
        with pytest.raises(ValueError, match="gives a copy"):
            wf.cumsum(INTS, out=Producer(out, how))
    wf.cumsum(Producer(INTS, True), out=Producer(out, False))
    assert out.tolist() == [1, 3]
