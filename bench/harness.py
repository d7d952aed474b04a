"""Times warpfold beside its peers, and reports a case as one line of JSON."""

import json
import statistics
import time
from collections.abc import Callable
from typing import Any


def require(holds: Any, case: str) -> None:
    if not holds:
        raise SystemExit(f"{case}: wrong result")


def report(case: str, ours: float, against: float, device: str) -> None:
    times = {"warpfold_us": round(ours * 1e6, 2), "against_us": round(against * 1e6, 2)}
    print(json.dumps({"case": case, "ratio": round(against / ours, 3), **times, "device": device}), flush=True)


def medians(
    contenders: list[Callable[[], Any]], repeats: int, wait: Callable[[], Any] = lambda: None, rounds: int = 15
) -> list[float]:
    """Seconds a call, over batches in which the contenders take turns."""

    def batch(call: Callable[[], Any]) -> float:
        call()
        wait()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        wait()
        return (time.perf_counter() - start) / repeats

    turns = [[batch(call) for call in contenders] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]
