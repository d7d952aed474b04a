"""Rolling windows, against `reduce` of each window alone; and `ffill`."""

import numpy as np
import pytest
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_bits, fold, mix, noisy
from places import Place, needs
from warpfold.reducers import skip_nan


def bounds(length, window, center):
    ends = np.arange(length) + 1 + ((window - 1) // 2 if center else 0)
    return np.maximum(ends - window, 0), np.minimum(ends, length)


def each_alone(x, window, op, center=False, **options):
    """Of the first axis, as segments that overlap. Other tests pin those to the definition."""
    return wf.segmented_reduce(x, bounds(x.shape[0], window, center), op, **options)


@pytest.mark.parametrize("kind", ["numpy", "cupy"])
@settings(max_examples=60)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=3), st.integers(1, 50), st.booleans(), st.data())
def test_any_line_follows_the_definition(kind, shape, window, center, data):
    place, axis = Place(kind), data.draw(st.integers(-len(shape), len(shape) - 1))
    least, shape = data.draw(st.integers(0, window)), [min(extent, 6) for extent in shape[:-1]] + shape[-1:]
    x, keep = noisy(shape, "u4", window), noisy(shape, "u1", least) > data.draw(st.sampled_from([0, 100]))
    options = {"min_count": least, "center": center, "empty": 7}
    found = place.read(wf.rolling(place(x.T).T, window, mix, axis=axis, where=place(keep), **options))
    for line, flags, results in zip(
        *(np.moveaxis(a, axis, -1).reshape(-1, shape[axis]) for a in (x, keep, found)), strict=True
    ):
        for begin, end, result in zip(*bounds(len(line), window, center), results, strict=True):
            items = [int(item) if flag else None for item, flag in zip(line[begin:end], flags[begin:end], strict=True)]
            assert result == (
                7 if flags[begin:end].sum() < max(least, 1) else fold(items, lambda a, b: mix(a, b) % 2**32)
            )


OF_ONE = (
    "sum prod min max any argmin argmax minmax count mean var std norm logsumexp exact_sum first last skew kurtosis"
)


@pytest.mark.parametrize("op", [*OF_ONE.split(), "dot", "weighted_mean", "covariance", "correlation"])
def test_every_reducer_gives_what_it_gives_for_the_window_alone(place, op):
    for dtype in ["f4"] if place.on_gpu else ["f4", "f8", "f2", "i2"]:
        arrays = [noisy(9001, dtype, seed) for seed in range(1 if op in OF_ONE.split() else 2)]
        x, here = (wf.zip(*each) if len(each) > 1 else each[0] for each in (arrays, list(map(place, arrays))))
        for window, center in [(1, False), (20, False), (333, True), (5000 if op in ("sum", "var") else 64, True)]:
            found = place.read(wf.rolling(here, window, op, min_count=1, center=center))
            assert_same_bits(found, each_alone(x, window, op, center))


@pytest.mark.parametrize("op", ["sum", "max", "mean", "std", "last"])
@pytest.mark.parametrize(("window", "least"), [(5, 5), (20, 12), (700, 1), (3000, 2000)])
def test_too_few_items_that_are_not_nan_give_nan(place, op, window, least):
    x = noisy((7001, 2))
    x[noisy(x.shape, "u1") < 60] = x[300:1100] = np.nan
    expected = each_alone(x, window, skip_nan(op))
    expected[each_alone(x, window, skip_nan("count")) < least] = np.nan
    assert_same_bits(place.read(wf.rolling(place(x), window, skip_nan(op), axis=0, min_count=least)), expected)


@pytest.mark.parametrize(("op", "dtype"), [("sum", "f4"), ("max", "f4"), ("mean", "f8"), ("min", "i1"), ("sum", "i4")])
def test_long_lines_on_any_number_of_threads(place, op, dtype):
    x = noisy(300_007, dtype)
    for threads, window, center, least in [
        (1, 20, False, 20),
        (3, 1000, True, 1),
        (7, 1023, True, 600),
        (2, 33, False, 2),
    ]:
        expected = each_alone(x, window, op, center)
        begins, ends = bounds(len(x), window, center)
        expected[ends - begins < least] = 9
        wf.set_num_threads(threads)
        try:
            found = wf.rolling(place(x), window, op, center=center, min_count=least, empty=9)
        finally:
            wf.set_num_threads(None)
        assert_same_bits(place.read(found), expected)


def test_a_value_that_has_left_the_window_leaves_no_trace(any_place):
    x = np.array([1e300, 1, 1, 1, np.inf, 2, 2, 2, np.nan, 3, 3, 3])
    found = any_place.read(wf.rolling(any_place(x), 3, "std"))
    assert found[[3, 7, 11]].tolist() == [0, 0, 0]
    assert np.isnan(found[:2]).all()


def test_a_long_window_no_rows_and_all_axes_are_ordinary(place):
    assert np.isnan(place.read(wf.rolling(place([1.0, 2.0]), 10**30, "sum"))).all()
    assert place.read(wf.rolling(place([1.0, 2.0]), 5, "sum", min_count=1, init=0.5)).tolist() == [1.5, 3.5]
    assert place.read(wf.rolling(place(np.ones((0, 3))), 2, "sum", axis=0)).shape == (0, 3)
    assert place.read(wf.rolling(place([[1, 2], [3, 4]]), 2, "sum", axis=None, empty=0)).tolist() == [0, 3, 5, 7]


def test_reducers_in_a_tuple_count_their_own_items():
    total, (value, index), mean = wf.rolling(
        [1.0, np.nan, 5.0, 2.0], 3, ("sum", skip_nan("argmax"), skip_nan("mean")), min_count=2
    )
    assert_same_bits(
        (total, value, mean), (np.full(4, np.nan), np.array([np.nan, np.nan, 5, 5]), np.array([np.nan, np.nan, 3, 3.5]))
    )
    assert index.tolist() == [-1, -1, 2, 1]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: wf.rolling([1.0], 0, "sum"), ValueError, "the window is 0 items long"),
        (lambda: wf.rolling([1.0], 2.5, "sum"), TypeError, "must be an integer"),
        (lambda: wf.rolling([1.0], 2, "sum", min_count=3), ValueError, "min_count is 3"),
        (lambda: wf.rolling([1, 2], 2, "sum"), TypeError, "pass empty="),
        (lambda: wf.rolling(x := np.ones(3), 2, "sum", out=x), ValueError, "overlaps the input"),
        (lambda: wf.rolling([1.0, 2.0], 2, np.subtract), TypeError, "associative"),
    ],
)
def test_is_refused(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_columns_keep_their_kind_labels_and_nulls():
    pandas, pyarrow, polars = map(needs, ["pandas", "pyarrow", "polars"])
    items, sums = [1, None, 3, 4, None, None], [None, None, 4, 7, 7, None]
    series = pandas.Series(items, index=list("fedcba"), name="n", dtype="Int32")
    pandas.testing.assert_series_equal(
        wf.rolling(series, 3, "sum", min_count=2), pandas.Series(sums, series.index, name="n", dtype="Int64")
    )
    assert wf.rolling(pyarrow.chunked_array([items[:3], items[3:]]), 3, "sum", min_count=2).to_pylist() == sums
    assert wf.rolling(polars.Series("n", items), 3, "sum", min_count=2).equals(
        polars.Series("n", sums), check_names=True
    )
    assert wf.rolling(pyarrow.array([1.0, 2.0]), 2, lambda a, b: a + b + a * b).to_pylist() == [None, 5]
    pandas.testing.assert_series_equal(wf.ffill(series[1:]), series[1:].ffill())
    assert wf.ffill(pyarrow.array([None, 1.0, np.nan, None])).to_pylist() == [None, 1, 1, 1]


@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_ffill_takes_the_last_value(place, dtype):
    x = noisy((5000, 3), dtype)
    x[noisy(x.shape, "u1") < 200] = np.nan
    latest = np.maximum.accumulate(np.where(np.isnan(x), 0, np.arange(5000)[:, None]))
    expected = np.take_along_axis(x, latest, 0)
    assert_same_bits(place.read(wf.ffill(place(x), 0)), expected)
    assert_same_bits(place.read(wf.ffill(place(x.T))), expected.T)
