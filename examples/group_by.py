"""Delays by destination in the flights table: five statistics in one pass, which agree with pandas' group-by."""

import sys

import numpy as np
import pandas as pd
import warpfold as wf


def main(path: str) -> None:
    flights = pd.read_csv(path, usecols=["dest", "arr_delay"])
    index, airports = pd.factorize(flights["dest"], sort=True)  # A missing name would be -1, and in no group.

    statistics = wf.reducers.skip_nan(("count", "exact_sum", "mean", wf.reducers.var(ddof=1), "argmax"))
    count, total, mean, variance, worst = wf.reduce_by_index(
        flights["arr_delay"].to_numpy(), index, len(airports), statistics
    )
    ours = pd.DataFrame({"count": count, "sum": total, "mean": mean, "var": variance}, airports.rename("dest"))

    pd.testing.assert_frame_equal(ours, flights.groupby("dest")["arr_delay"].agg(list(ours)), rtol=1e-12)
    np.testing.assert_array_equal(worst.index[count > 0], flights.dropna().groupby("dest")["arr_delay"].idxmax())
    print(ours.assign(worst_row=worst.index).nlargest(5, "count"))
    print(f"All {len(airports)} destinations agree with pandas.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: group_by.py flights.csv")
    main(sys.argv[1])
