"""The statistics of pairs and of shape, `first` and `last`, `average`, `bincount` and `histogram`."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_bits, fold_rows, noisy
from places import Place, needs


def exactly(x, y):
    """From exact fractions, with a few roundings to double at the end."""
    a, b = ([Fraction(float(item)) for item in items] for items in (x, y))
    n, weighted = len(a), sum(p * abs(q) for p, q in zip(a, b, strict=True)) / sum(map(abs, b))
    mean_a, mean_b = sum(a) / n, sum(b) / n
    a, b = [p - mean_a for p in a], [q - mean_b for q in b]
    products, (second, third, fourth) = (
        sum(p * q for p, q in zip(a, b, strict=True)),
        (sum(p**k for p in a) for k in (2, 3, 4)),
    )
    return {
        "covariance": float(products / (n - 1)),
        "correlation": math.copysign(math.sqrt(products**2 / second / sum(q * q for q in b)), products),
        "skew": math.copysign(math.sqrt(n * third**2 / second**3), third),
        "kurtosis": float(n * fourth / second**2 - 3),
        "average": float(weighted),
    }


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f8", 1), ("f4", 2.0**40), ("f4", 2.0**-40)])
def test_they_are_accurate_when_the_mean_is_a_million_times_the_spread(place, dtype, scale):
    random = np.random.default_rng(1)
    x = random.exponential(size=3001)
    x, y = (((each + 1e6) * scale).astype(dtype) for each in (x, x + random.normal(size=3001)))
    a, b = place(x), place(y)
    found = [
        wf.covariance(a, b),
        wf.correlation(a, b),
        wf.skew(a),
        wf.kurtosis(a),
        wf.average(a, weights=place(y / scale)),
    ]
    for result, (name, expected) in zip(map(place.read, found), exactly(x, y).items(), strict=True):
        assert result.dtype == dtype
        assert abs(float(result) - expected) <= 8 * np.finfo(dtype).eps * abs(expected), name


@pytest.mark.parametrize("kind", ["numpy", "cupy"])
@settings(max_examples=40)
@given(st.integers(2, 300), st.floats(-1e6, 1e6), st.floats(-1e3, 1e3).filter(lambda slope: abs(slope) > 1e-3))
def test_a_correlation_stays_in_range_and_is_symmetric(kind, length, offset, slope):
    place, x = Place(kind), noisy((50, length), "f8", length)
    a, b = place(x), place(x * slope + offset)
    found = place.read(wf.correlation(a, b, 1))
    assert (abs(found) <= 1).all()
    assert np.allclose(found, np.sign(slope), atol=1e-3)
    assert (place.read(wf.correlation(a, a, 1)) == 1).all()
    assert_same_bits(place.read(wf.covariance(a, b, 1)), place.read(wf.covariance(b, a, 1)))
    assert_same_bits(place.read(wf.covariance(a, a, 1)), wf.var(x, 1, ddof=1))


def test_what_has_no_value_is_nan():
    for x in ([], [2.0], [2.0, 2.0, 2.0], [1.0, np.inf, 3.0], [1e200, -1e200, 0], [1e-200, 0, 0]):
        assert np.isnan([wf.skew(x), wf.kurtosis(x), wf.correlation(x, x)]).all()
    assert np.isnan(wf.covariance([1.0, np.inf], [1.0, 2.0]))
    with pytest.raises(ValueError, match=r"one shape, but got \(2, 1\) and \(2,\)"):
        wf.covariance([[1.0], [2.0]], [1.0, 2.0])


@pytest.mark.parametrize("op", ["first", "last", "weighted_mean", "covariance", "correlation", "skew", "kurtosis"])
def test_chunks_give_the_same_bits(place, op):
    x, y = noisy(5003), noisy(5003, "f8", 1)

    def part(begin, end, put=place):
        return (
            put(x[begin:end])
            if op in ("first", "last", "skew", "kurtosis")
            else wf.zip(put(x[begin:end]), put(y[begin:end]))
        )

    right = pickle.loads(pickle.dumps(wf.Partial(op, 777).add(part(777, None))))
    whole = wf.Partial.from_bytes(wf.Partial(op).add(part(0, 777)).merge(right).to_bytes(), op)
    assert_same_bits(whole.result(), wf.reduce(part(0, None, np.asarray), op))


def test_dask_arrays_stay_lazy():
    da, x, y = needs("dask.array"), noisy((70, 90)), noisy((70, 90), seed=1)
    a, b = da.from_array(x, (33, 25)), da.from_array(y, (20, 90))
    assert_same_bits(wf.correlation(a, b, 1).compute(), wf.correlation(x, y, 1))
    assert_same_bits(wf.kurtosis(a).compute(), wf.kurtosis(x))
    assert_same_bits(wf.average(a, 0, y[:, 0]).compute(), wf.average(x, 0, y[:, 0]))
    assert_same_bits(wf.reduce(a, "last", axis=0).compute(), x[-1])


def test_an_integer_has_no_first_item_of_none(place):
    x, offsets = place([4, 5, 6]), place([0, 2, 2, 3])
    assert place.read(wf.segmented_reduce(x, place([0, 2, 3]), "last")).tolist() == [5, 6]
    assert place.read(wf.segmented_reduce(x, offsets, "first", empty=-1)).tolist() == [4, -1, 6]
    with pytest.raises(ValueError, match="pass empty="):
        wf.segmented_reduce(x, offsets, "first")
    assert place.read(wf.reduce(wf.zip(x, x), "last")) == (6, 6)


@pytest.mark.parametrize(
    ("axis", "shape"), [(None, (3, 4, 5)), (1, (4,)), ((2, 0), (5, 3)), (-1, (3, 4, 5)), (0, None)]
)
@pytest.mark.parametrize(("dtype", "of_weights"), [("f4", "f4"), ("i2", "f4"), ("f4", "i8")])
def test_average_is_numpys(place, axis, shape, dtype, of_weights):
    x, weights = noisy((3, 4, 5), dtype), shape and (abs(noisy(shape)) * 9 + 1).astype(of_weights)
    found = place.read(wf.average(place(x), axis, shape and place(weights), True, keepdims=True))
    for own, expected in zip(found, np.average(x, axis, weights, True, keepdims=True), strict=True):
        assert (own.dtype, own.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(own, expected, rtol=1e-4)


def test_average_refuses_bad_weights(place):
    with pytest.raises(ZeroDivisionError):
        wf.average(place([[1.0, 2.0], [3.0, 4.0]]), 1, place([[1.0, 1.0], [1.0, -1.0]]))
    with pytest.raises(TypeError, match=r"weights have the shape \(2,\)"):
        wf.average(place([[1.0, 2.0], [3.0, 4.0]]), weights=place([1.0, 2.0]))


def test_bincount_adds_in_the_fixed_order(any_place):
    x, weights = noisy(5000, "u1") % 7 * 2, noisy(5000)
    assert_same_bits(any_place.read(wf.bincount(any_place(x), minlength=20)), np.bincount(x, minlength=20))
    expected = [fold_rows(weights[x == k].astype("f8"), np.add) if k % 2 == 0 else 0 for k in range(13)]
    assert_same_bits(any_place.read(wf.bincount(any_place(x), any_place(weights))), np.array(expected))
    assert wf.bincount([]).shape == (0,)


@pytest.mark.parametrize("kind", ["numpy", "cupy"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@settings(max_examples=40)
@given(st.integers(1, 300), st.floats(-100, 100), st.floats(1, 1000), st.sampled_from(["number", "range", "edges"]))
def test_items_on_and_beside_edges_fall_as_numpys(kind, dtype, count, low, width, form):
    place, edges = Place(kind), np.histogram_bin_edges(np.empty(0, dtype), count, (low, low + width))
    x = np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)]).astype(dtype).reshape(3, -1)
    bins = {"number": (count,), "range": (count, (low, low + width)), "edges": (np.sort(x[0, ::3].tolist() * 2),)}[form]
    assert_same_bits(place.read(wf.histogram(place(x), *bins)), np.histogram(x, *bins))


def test_histogram_takes_weights_density_and_rules(any_place):
    x, weights = noisy(3000, "f8"), noisy(3000, "f8", 1)
    x[::50] = np.nan
    counts, edges = any_place.read(wf.histogram(any_place(x), 7, (-2, 2), weights=any_place(weights)))
    expected = [fold_rows(weights[np.digitize(x, edges) == k + 1], np.add) for k in range(7)]
    assert_same_bits(counts, np.array(expected))
    found = any_place.read(wf.histogram(any_place(x), [-1, 0, 0.5, 3], density=True))
    np.testing.assert_allclose(found[0], np.histogram(x, [-1, 0, 0.5, 3], density=True)[0], rtol=1e-15)
    assert_same_bits(wf.histogram(weights, "fd"), np.histogram(weights, "fd"))
    assert_same_bits(wf.histogram([]), np.histogram([]))


def test_nulls_are_not_counted():
    column = needs("pyarrow").array([3, None, 0, 3])
    assert_same_bits(wf.bincount(column), np.array([1, 0, 0, 2]))
    for bins in (3, [0, 1, 3], "sturges"):
        assert_same_bits(wf.histogram(column, bins), np.histogram([3, 0, 3], bins))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: wf.bincount([1, -1]), ValueError, "no negative items"),
        (lambda: wf.bincount([1.5]), TypeError, "takes integers"),
        (lambda: wf.bincount([[1]]), ValueError, "one axis"),
        (lambda: wf.bincount([2**45]), ValueError, "too many"),
        (lambda: wf.bincount([1, 2], [1.0]), ValueError, "weights have the shape"),
        (lambda: wf.histogram([1.0], 10**13), ValueError, "too many"),
        (lambda: wf.histogram([1.0, np.nan]), ValueError, "not finite"),
        (lambda: wf.histogram([1.0], [2, 1]), ValueError, "increase monotonically"),
        (lambda: wf.histogram([1.0, 2.0], weights=[1.0]), ValueError, "weights have the shape"),
    ],
)
def test_is_refused(call, error, text):
    with pytest.raises(error, match=text):
        call()
