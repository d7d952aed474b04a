"""Everyday calls on the CPU, beside PyTorch, NumPy and bottleneck. Prints one JSON object a case."""

import functools
import json
import math
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import bottleneck
import everyday_calls
import numpy as np
import torch
import warpfold as wf
from harness import chosen, medians, report, report_worst, require

Work = Callable[[], Any]
ONE_THREAD = "CPU, 1 thread"
SEEDS = (1, 2, 3)


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    wf.set_num_threads(count)


def seconds(work: Work) -> float:
    """The median of five batches of about 4 ms. One side runs all of its batches before the other starts, since
    threads that spin after a call would take cores from the other side."""
    work()
    start = time.perf_counter()
    work()
    repeats = min(200, math.ceil(0.004 / (time.perf_counter() - start)))
    return medians([work], repeats, rounds=5)[0]


def sweep(threads: int, rows: dict[str, Callable[[list[float]], float]]) -> None:
    """Each row summarises the ratios of one seed's calls. The worst seed counts. Each operator also gets a line."""
    if not chosen(*rows):
        return
    use_threads(threads)
    found: dict[str, list[float]] = {row: [] for row in rows}
    by_operator: dict[str, list[float]] = {name: [] for name in everyday_calls.OPERATORS}
    for seed in SEEDS:
        ratios = []
        for call in everyday_calls.draw("cpu", seed):
            x = call.tensor("cpu")
            require(call.is_right(x, call.ours(x)), f"everyday.cpu, {call}")
            ratios.append(seconds(functools.partial(call.peer, x)) / seconds(functools.partial(call.ours, x)))
            by_operator[call.op].append(ratios[-1])
        for row, summary in rows.items():
            found[row].append(round(summary(ratios), 3))
    device = ONE_THREAD if threads == 1 else f"CPU, {threads} threads"
    for row, ratios in found.items():
        print(json.dumps({"case": row, "ratio": min(ratios), "seeds": ratios, "device": device}))
    for name, ratios in by_operator.items():
        facts = {"calls": len(ratios), "slower": sum(ratio < 0.95 for ratio in ratios), "worst": round(min(ratios), 3)}
        mean = round(statistics.geometric_mean(ratios), 3)
        print(json.dumps({"case": f"{next(iter(rows))}.{name}", "ratio": mean, **facts, "device": device}))


def compare(row: str, form: str, is_right: Callable[[Any], Any], ours: Work, *peers: Work) -> None:
    """The fastest peer counts."""
    require(is_right(ours()), f"{row}.{form}")
    own, *others = medians([ours, *peers], 1, rounds=5)
    report(f"{row}.{form}", own, min(others), ONE_THREAD)


def near(expected: Any) -> Callable[[Any], Any]:
    return lambda found: np.allclose(found, expected, rtol=1e-4, atol=1e-4 * np.abs(expected).max())


def nans(random: np.random.Generator) -> None:
    x = random.standard_normal((8192, 4096), "f4") + 1
    x[random.random(x.shape) < 0.1] = np.nan
    for name in ("nanmean", "nanstd", "nanmax"):
        for form, axis in (("flat", None), ("columns", 0)):
            works = [functools.partial(getattr(library, name), x, axis=axis) for library in (wf, np, bottleneck)]
            compare("cpu.nan", f"{name}.{form}", near(getattr(np, name)(x.astype("f8"), axis=axis)), *works)


def halves(random: np.random.Generator) -> None:
    for name in ("float16", "bfloat16"):
        x = torch.from_numpy(random.standard_normal(2**25, "f4")).to(getattr(torch, name))
        is_right = wf.sum(x.float()).to(x.dtype).equal
        compare("cpu.halves", name, is_right, functools.partial(wf.sum, x), x.sum)


def transposed(random: np.random.Generator) -> None:
    """flat_cpu.cpp has the same from C++, and run.py reports the worse of the two."""
    x = random.standard_normal((8192, 4096), "f4")
    compare("cpu.transposed", "python", wf.sum(x.T.copy()).__eq__, lambda: wf.sum(x.T), lambda: wf.sum(x))


def groups(random: np.random.Generator) -> None:
    for dtype in ("float32", "float64"):
        x = random.standard_normal(2**23).astype(dtype)
        for count in (10, 10**4, 10**6):
            index = random.integers(count, size=x.size)
            peer = functools.partial(np.bincount, index, x, count)
            ours = functools.partial(wf.reduce_by_index, x, index, count, "sum")
            compare("cpu.groups", f"{dtype}.{count}", near(peer()), ours, peer)


def main() -> None:
    use_threads(1)
    for row, cases in (("cpu.nan", nans), ("cpu.halves", halves), ("cpu.groups", groups)):
        if chosen(row):
            cases(np.random.default_rng(0))
            report_worst(row)
    if chosen("cpu.transposed"):
        transposed(np.random.default_rng(0))
    tenth = {"everyday.cpu.tenth": lambda ratios: sorted(ratios)[len(ratios) // 10]}
    sweep(1, {"everyday.cpu.mean": statistics.geometric_mean, **tenth})
    sweep(len(os.sched_getaffinity(0)), {"everyday.cpu.threads": statistics.geometric_mean})


if __name__ == "__main__":
    main()
