"""Everyday calls on the GPU, beside PyTorch. Prints one JSON object a case."""

import functools
import json
import math
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import everyday_calls
import torch
from harness import chosen, medians, require

Work = Callable[[], Any]
SEEDS = (1, 2, 3)
CALLS_IN_A_GRAPH = 8


def seconds(*contenders: Work) -> list[float]:
    """From five batches of about 4 ms each."""
    slowest = max(medians(list(contenders), 1, torch.cuda.synchronize, 1))
    return medians(list(contenders), min(200, math.ceil(0.004 / slowest)), torch.cuda.synchronize, 5)


def captured(work: Work) -> Work:
    """Replaying a graph takes the kernels' time, without the host's."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS_IN_A_GRAPH):
            work()
    replay: Work = graph.replay
    return replay


def check(call: everyday_calls.Call) -> None:
    x = call.tensor("cuda")
    require(call.is_right(x, call.ours(x)), f"everyday.gpu, {call}")


def measure(call: everyday_calls.Call) -> dict[str, Any]:
    x = call.tensor("cuda")
    works = functools.partial(call.ours, x), functools.partial(call.peer, x)
    wall, peers_wall = seconds(*works)
    kernel, peers_kernel = seconds(*map(captured, works))
    ratios = {"ratio": round(peers_kernel / kernel, 3), "wall_ratio": round(peers_wall / wall, 3)}
    return {**ratios, "warpfold_us": round(kernel / CALLS_IN_A_GRAPH * 1e6, 2), **vars(call)}


def tenth(ratios: list[float]) -> float:
    return sorted(ratios)[len(ratios) // 10]


SUMMARIES: dict[str, tuple[str, Callable[[list[float]], float]]] = {
    "everyday.gpu.mean": ("ratio", statistics.geometric_mean),
    "everyday.gpu.tenth": ("ratio", tenth),
    "everyday.gpu.worst": ("ratio", min),
    "everyday.gpu.wall": ("wall_ratio", tenth),
}


def main() -> None:
    """Each call gets a line. Each summary is of one seed's calls, and the worst seed counts."""
    if not chosen(*SUMMARIES):
        return
    device, sweeps = torch.cuda.get_device_name(), []
    for seed in SEEDS:
        calls, rows = everyday_calls.draw("cuda", seed), []
        with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:  # The kernels compile side by side.
            list(pool.map(check, calls))
        for number, call in enumerate(calls):
            rows.append({"case": f"everyday.gpu.call.{seed}.{number}", **measure(call), "device": device})
            print(json.dumps(rows[-1]), flush=True)
        sweeps.append(rows)
    for case, (column, summary) in SUMMARIES.items():
        ratios = [round(summary([row[column] for row in rows]), 3) for rows in sweeps]
        print(json.dumps({"case": case, "ratio": min(ratios), "seeds": ratios, "device": device}))


if __name__ == "__main__":
    main()
