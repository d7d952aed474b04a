"""Dates and durations, against NumPy and their own libraries."""

import datetime

import numpy as np
import pytest
import warpfold as wf
from oracle import noisy
from places import needs
from warpfold.reducers import skip_nan


def same(found, expected):
    assert (np.asarray(found).dtype, np.shape(found)) == (np.asarray(expected).dtype, np.shape(expected))
    np.testing.assert_array_equal(found, expected)


def times(dtype, has_nat=True):
    x = (noisy((6, 7), "i8") >> 20).astype(dtype)
    if has_nat:
        x[1, 2] = x[4, 2] = x[4, 5] = x.dtype.type("NaT")
    return x


@pytest.mark.parametrize("has_nat", [False, True])
@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in ("min", "max", "argmin", "argmax", "nanmin", "nanmax") for dtype in ("M8[s]", ">m8[ns]")]
    + [(name, "m8[ms]") for name in ("sum", "mean", "cumsum", "any")],
)
def test_functions_give_what_numpys_do(name, dtype, axis, has_nat):
    x = times(dtype, has_nat)
    expected = getattr(np, name)(x.astype(x.dtype.newbyteorder("=")), axis)
    same(getattr(wf, name)(x, axis), expected)
    same(getattr(wf, name)(needs("dask.array").from_array(x, 4), axis).compute(), expected)


def test_nat_is_skipped_as_nan_is():
    x = np.array(["NaT", 5, -2, "NaT"], "m8[s]")
    found = [wf.nansum(x), wf.nanmean(x), wf.nanmax(x[:1]), wf.max(x[1:3], initial=x[1] * 2), wf.sum(x, where=x > x[2])]
    same(found, np.array([3, 1, "NaT", 10, 5], "m8[s]"))
    assert (wf.nanargmin(x), wf.reduce(x, skip_nan("count"))) == (2, 2)
    same(wf.ffill(x), x[[0, 1, 2, 2]])
    same(wf.min(x, keepdims=True, out=np.empty(1, "m8[s]")), x[:1])


def test_a_mean_of_dates_does_not_overflow_and_a_sum_is_refused_if_it_would():
    x = np.array(["2200-01-01", "2200-01-03"] * 500, "M8[ns]")
    assert wf.mean(x) == np.datetime64("2200-01-02")
    with pytest.raises(OverflowError):
        wf.sum(x - np.datetime64("1970"))


def test_every_algorithm_takes_them():
    x = np.array(["2020-03", "2020-01", "NaT", "2020-05", "2020-04"], "M8[M]")
    same(wf.scan(x, np.maximum), np.maximum.accumulate(x))
    same(wf.segmented_reduce(x, [0, 2, 2, 5], skip_nan("max")), x[[0, 2, 3]])
    same(wf.reduce_by_index(x, [1, 1, 0, 0, 1], 2, "last"), x[[3, 4]])
    same(wf.rolling(x, 2, "min"), x[[2, 1, 2, 2, 4]])
    same(wf.rolling(x - x[1], 2, skip_nan("sum"), min_count=1), np.array([2, 2, 0, 4, 7], "m8[M]"))
    (least, greatest), (value, index) = wf.reduce(x, skip_nan(("minmax", "argmax")))
    assert (least, greatest, value, index) == (x[1], x[3], x[3], 3)
    keys, firsts = wf.reduce_by_key(x[[0, 0, 2, 2, 1]], x, "first")
    same((keys, firsts), (x[[0, 2, 2, 1]], x[[0, 2, 3, 4]]))
    plan = wf.group_by(["a", "b", "b", None, "a"])
    same(plan.scan(x, skip_nan("max")), x[[0, 1, 1, 2, 4]])
    same(plan.spread(plan.reduce(x, "first")), x[[0, 1, 1, 2, 0]])


def test_pandas_keeps_its_time_zone_and_labels():
    pandas = needs("pandas")
    x = pandas.Series(pandas.to_datetime(["2021-03-14 04:00", None, "2021-03-14 01:00"]), list("cab"), name="t")
    for column in (x.dt.tz_localize("America/New_York"), x - x.min(), x.astype("timestamp[us][pyarrow]")):
        assert wf.nanmax(column) == column.max()
        assert type(wf.nanmax(column)) is type(column.max())
        pandas.testing.assert_series_equal(wf.ffill(column), column.ffill())
        keys = pandas.Series([1, 0, 1], x.index, name="k")
        pandas.testing.assert_series_equal(
            wf.group_by(keys).reduce(column, skip_nan("min")), column.groupby(keys).min()
        )
    assert wf.max(x) is pandas.NaT


def test_arrow_and_polars_keep_their_types_and_nulls():
    pyarrow, polars = needs("pyarrow"), needs("polars")
    for kind in (
        pyarrow.timestamp("ms", "Europe/Oslo"),
        pyarrow.date32(),
        pyarrow.duration("us"),
        pyarrow.time64("ns"),
    ):
        x = pyarrow.chunked_array([[5000, None], [9000, 2000]], kind)
        assert wf.max(x) == x[2]
        assert wf.max(x[1:2]) == pyarrow.scalar(None, kind)
        assert wf.scan(x, "max") == pyarrow.array([5000, None, 9000, 9000], kind)
        series = polars.Series("t", x)
        assert wf.min(series) == series.min()
        assert wf.ffill(series).equals(series.forward_fill(), check_names=True, check_dtypes=True)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: wf.sum(x), TypeError, r"sum is not for datetime64\[D\]"),
        (lambda x: wf.var(x - x), TypeError, "var is not for timedelta64"),
        (lambda x: wf.max(x[:0]), ValueError, "of no items"),
        (lambda x: wf.max(x, initial=datetime.datetime(2020, 1, 1, 12)), ValueError, "cannot hold"),
        (lambda x: wf.max(x, initial=np.timedelta64(3, "D")), ValueError, "cannot hold"),
        (lambda x: wf.Partial("max").add(x), TypeError, "as int64"),
    ],
)
def test_is_refused(call, error, text):
    with pytest.raises(error, match=text):
        call(np.array(["2020-01-01"], "M8[D]"))


def test_an_init_does_not_stand_in_for_a_missing_result():
    x, second = np.array([1, 2, 3], "m8[s]"), np.timedelta64(1, "s")
    plan = wf.group_by(["a", None, "a"])
    same(plan.scan(x, "sum"), np.array([1, "NaT", 4], "m8[s]"))
    same(plan.scan(x[None], "sum", 1, init=5 * second), np.array([[6, "NaT", 9]], "m8[s]"))
    same(plan.scan(x, "min", init=0 * second), np.array([0, "NaT", 0], "m8[s]"))
    same(wf.rolling(x, 2, "max", init=0 * second), np.array(["NaT", 2, 3], "m8[s]"))


def test_fmax_skips_nat():
    x = np.array(["NaT", "2020", "NaT", "2019"], "M8[D]")
    same(wf.scan(x, np.fmax), np.fmax.accumulate(x))
    same(wf.reduce(x, np.fmin), np.fmin.reduce(x))


def test_a_histogram_takes_edges_of_their_kind():
    x = times("M8[s]", has_nat=False)
    edges = np.sort(x[0]).astype("M8[D]")
    same(wf.histogram(x, edges)[0], np.histogram(x, edges)[0])


def test_nothing_wraps_around():
    with pytest.raises(ValueError, match="cannot hold"):
        wf.min(np.array(["2020"], "M8[ns]"), initial=np.datetime64("9999-12-31"))
    half = np.array([2**62], "m8[ns]")
    for call in (lambda: wf.sum(-half.repeat(2)), lambda: wf.sum(half, initial=half[0])):
        with pytest.raises(OverflowError, match="longer unit"):
            call()


def test_a_time_with_no_zone_is_refused_beside_ones_that_have_one():
    pandas = needs("pandas")
    x = pandas.Series(pandas.to_datetime(["2020-01-01"])).dt.tz_localize("Asia/Tokyo")
    assert wf.max(x, initial=pandas.Timestamp("2021", tz="UTC")) == pandas.Timestamp("2021", tz="UTC")
    with pytest.raises(ValueError, match="time zone"):
        wf.max(x, initial=pandas.Timestamp("2021"))


def test_a_mean_of_date64_is_a_whole_day():
    pyarrow = needs("pyarrow")
    x = pyarrow.array([datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)], pyarrow.date64())
    assert wf.mean(x).value == x[0].value
