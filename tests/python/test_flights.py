"""A year of flights, beside pandas, Polars and SciPy. `make test` fetches the table and passes its path."""

import os

import numpy as np
import pytest
import warpfold as wf
from places import needs
from warpfold.reducers import skip_nan, std


@pytest.fixture(scope="module")
def path():
    if "WARPFOLD_TEST_FLIGHTS" not in os.environ and "WARPFOLD_TEST_ALL" not in os.environ:
        pytest.skip("no flights table")
    return os.environ["WARPFOLD_TEST_FLIGHTS"]


def test_pandas_agrees(path):
    pandas = needs("pandas")
    flights = pandas.read_csv(path, parse_dates=["time_hour"])
    delay, when = flights.arr_delay, flights.time_hour.dt.tz_convert("America/New_York")

    def agree(found, expected, tolerance=1e-12):
        pandas.testing.assert_series_equal(found, expected, rtol=tolerance, atol=tolerance)

    for names in (["tailnum"], ["origin", "month", "carrier"]):
        keys = [flights[name] for name in names]
        plan, theirs = wf.group_by(*keys), delay.groupby(keys)
        for name in ("count", "sum", "mean", "min", "first", "last", "std"):
            agree(plan.reduce(delay, skip_nan(std(ddof=1) if name == "std" else name)), getattr(theirs, name)())
        agree(plan.reduce(when, "max"), when.groupby(keys).max())
        agree(plan.scan(delay, skip_nan("sum")).where(delay.notna()), theirs.cumsum())
        agree(plan.scan(delay, skip_nan("last")), theirs.ffill())
        agree(plan.spread(plan.reduce(delay, skip_nan("mean"))), theirs.transform("mean"))
    for name in ("mean", "max", "std"):
        found = wf.rolling(delay, 500, skip_nan(std(ddof=1) if name == "std" else name), min_count=400, center=True)
        agree(found, getattr(delay.rolling(500, 400, center=True), name)(), 1e-9)
    pairs = wf.zip(flights.dep_delay, delay)
    agree(
        wf.rolling(pairs, 1000, skip_nan("correlation"), min_count=100),
        flights.dep_delay.rolling(1000, 100).corr(delay).rename("dep_delay"),
        1e-9,
    )
    agree(wf.ffill(delay), delay.ffill())


def test_polars_agrees(path):
    polars, testing = needs("polars"), needs("polars.testing")
    flights = polars.read_csv(path, null_values="NA", try_parse_dates=True)
    delay, plan = polars.col("arr_delay"), wf.group_by(flights["dest"])
    columns = [
        delay.mean(),
        polars.corr("dep_delay", "arr_delay"),
        polars.col("air_time").skew(),
        polars.col("time_hour").max(),
    ]
    found = [
        plan.keys,
        plan.reduce(flights["arr_delay"], "mean"),
        plan.reduce(wf.zip(flights["dep_delay"], flights["arr_delay"]), "correlation"),
        plan.reduce(flights["air_time"], "skew"),
        plan.reduce(flights["time_hour"], "max"),
    ]
    testing.assert_frame_equal(
        polars.DataFrame(found).fill_nan(None),
        flights.group_by("dest").agg(columns).sort("dest").fill_nan(None),
        rel_tol=1e-9,
    )
    testing.assert_series_equal(
        wf.rolling(flights["arr_delay"], 50, "sum", min_count=45), flights["arr_delay"].rolling_sum(50, min_samples=45)
    )


def test_scipy_and_numpy_agree(path):
    stats = needs("scipy.stats")
    flights = needs("pandas").read_csv(path, usecols=["dep_delay", "arr_delay", "distance"]).dropna()
    x, y, miles = flights.dep_delay, flights.arr_delay, flights.distance
    found = [wf.skew(x), wf.kurtosis(x), wf.correlation(x, y), wf.covariance(x, y), wf.average(y, weights=miles)]
    expected = [
        stats.skew(x),
        stats.kurtosis(x),
        stats.pearsonr(x, y)[0],
        np.cov(x, y)[0, 1],
        np.average(y, weights=miles),
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-12)
    for own, theirs in zip(wf.histogram(y, 97, weights=miles), np.histogram(y, 97, weights=miles), strict=True):
        np.testing.assert_array_equal(own, theirs)
