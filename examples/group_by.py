"""Which airlines ran late out of New York in 2013, and when? Every figure is checked against pandas."""

import sys

import pandas as pd
import warpfold as wf
from warpfold.reducers import skip_nan, std


def agree(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    pd.testing.assert_series_equal(ours, theirs, check_names=False, rtol=1e-9)
    return ours


def main(path: str) -> None:
    flights = pd.read_csv(path, parse_dates=["time_hour"]).sort_values("time_hour", kind="stable")
    delay, hour = flights.arr_delay, flights.time_hour.dt.tz_convert("America/New_York")

    # A cancelled flight has NaN as its delay. The first three statistics take one pass.
    airlines, theirs = wf.group_by(flights.carrier), flights.assign(hour=hour).groupby("carrier")
    count, mean, spread = airlines.reduce(delay, skip_nan(("count", "mean", std(ddof=1))))
    carried_over = airlines.reduce(wf.zip(flights.dep_delay, delay), skip_nan("correlation"))
    summary = {
        "flights": agree(count, theirs.arr_delay.count()),
        "mean delay": agree(mean, theirs.arr_delay.mean()),
        "spread": agree(spread, theirs.arr_delay.std()),
        "with departure": agree(carried_over, theirs.apply(lambda own: own.dep_delay.corr(own.arr_delay))),
        "latest flight": agree(airlines.reduce(hour, "max"), theirs.hour.max()),
    }
    print(pd.DataFrame(summary).nlargest(5, "mean delay").to_string(float_format="%.2f"))

    # Each flight beside the usual delay on its route.
    routes = wf.group_by(flights.origin, flights.dest)
    usual = routes.spread(routes.reduce(delay, skip_nan("mean")))
    excess = delay - agree(usual, flights.groupby(["origin", "dest"]).arr_delay.transform("mean"))
    worst = flights.iloc[wf.nanargmax(excess)]
    print(f"\n{worst.carrier} {worst.flight} to {worst.dest} was {wf.nanmax(excess):.0f} minutes later than its route.")

    recent = agree(wf.rolling(delay, 5000, skip_nan("mean"), min_count=2500), delay.rolling(5000, 2500).mean())
    peak = wf.nanargmax(recent)
    day, minutes = hour.iloc[peak], recent.iloc[peak]
    print(f"The worst 5000 flights in a row ended on {day:%d %B}, {minutes:.0f} minutes late on average.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: group_by.py flights.csv")
    main(sys.argv[1])
