"""Group-bys and rolling windows, beside pandas on the CPU and a plain copy on the GPU. Prints JSON, a case a line."""

import argparse
import functools
import importlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import warpfold as wf
from harness import chosen, may_choose, medians, report, report_worst, require
from warpfold.reducers import skip_nan, std

WINDOWS = (20, 1000)


def group_by(path: Path) -> None:
    flights = pd.read_csv(path, usecols=["tailnum", "arr_delay"])

    def ours() -> Any:
        return wf.group_by(flights["tailnum"]).reduce(flights["arr_delay"], skip_nan("mean"))

    def theirs() -> Any:
        return flights.groupby("tailnum")["arr_delay"].mean()

    require(ours().equals(theirs()), "table.group_by")  # Delays are whole minutes, so any order is exact.
    own, peer = medians([ours, theirs], 5)
    report("table.group_by", own, peer, "CPU, all threads")


def check_windows(case: str, found: Any, x: Any, window: int, op: Any) -> None:
    """Some results, on NumPy arrays, against `reduce` of their windows alone."""
    ends = np.linspace(window, len(x), 200, dtype="i8")
    expected = wf.segmented_reduce(x, (ends - window, ends), op)
    require(np.array_equal(found[ends - 1], expected, equal_nan=True), case)


def rolling_on_the_cpu() -> None:
    wf.set_num_threads(1)
    x = pd.Series(np.random.default_rng(0).standard_normal(2**22))
    for name, op in (("mean", "mean"), ("std", std(ddof=1)), ("max", "max")):
        for window in WINDOWS:
            case, ours = f"rolling.cpu.{name}.{window}", functools.partial(wf.rolling, x, window, op)
            check_windows(case, ours().to_numpy(), x.to_numpy(), window, op)
            own, peer = medians([ours, getattr(x.rolling(window), name)], 1, rounds=7)
            report(case, own, peer, "CPU, 1 thread")
    report_worst("rolling.cpu")
    wf.set_num_threads(None)


def rolling_on_the_gpu() -> None:
    torch = importlib.import_module("torch")
    device = torch.cuda.get_device_name()
    x = torch.randn(2**27, device="cuda")

    def compare(case: str, items: Any, window: int, op: Any, **options: Any) -> None:
        if not chosen(case, case.rsplit(".", 2)[0]):
            return
        ours = functools.partial(wf.rolling, items, window, op, axis=0, **options)
        line = (slice(-(2**20), None), *[0] * (items.ndim - 1))
        check_windows(case, ours()[line].cpu().numpy(), items[line].cpu().numpy(), window, op)
        copy = functools.partial(torch.empty_like(items).copy_, items)
        own, peer = medians([ours, copy], 5, torch.cuda.synchronize, rounds=5)
        report(case, own, peer, device)

    for window in WINDOWS:
        for op in ("sum", "max"):
            compare(f"rolling.gpu.{op}.{window}", x, window, op)
    report_worst("rolling.gpu")
    for window in WINDOWS:
        compare(f"rolling.others.mean.{window}", x, window, "mean")
        compare(f"rolling.others.doubles.{window}", x[: 2**26].double(), window, "mean")
        compare(f"rolling.others.std.{window}", x, window, "std")
        compare(f"rolling.others.columns.{window}", x.view(-1, 64), window, "sum")
        gaps = x.where(x < 1.28, torch.nan)
        compare(f"rolling.others.skip_nan.{window}", gaps, window, skip_nan("mean"), min_count=2)
    for window in (10_000, 500_000):
        compare(f"rolling.others.sum.{window}", x, window, "sum")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=Path, required=True, help="the flights table")
    parser.add_argument("--gpu", action="store_true", help="run the cases for the GPU too, which need PyTorch")
    options = parser.parse_args()
    if chosen("table.group_by"):
        group_by(options.flights)
    if chosen("rolling.cpu"):
        rolling_on_the_cpu()
    if options.gpu and may_choose("rolling."):
        rolling_on_the_gpu()


if __name__ == "__main__":
    main()
