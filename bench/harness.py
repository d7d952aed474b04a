"""Times warpfold beside its peers, and reports a case as one line of JSON."""

import json
import os
import re
import statistics
import time
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

_reported: dict[str, tuple[float, float, str]] = {}


def patterns() -> list[str]:
    """The shell-style patterns that choose which cases run."""
    return os.environ.get("WARPFOLD_BENCH_CASES", "*").split()


def chosen(*names: str) -> bool:
    """Whether any of `names` is chosen. A case asks with its own name and those of the rows that summarise it."""
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns())


def may_choose(prefix: str) -> bool:
    """False if no name that starts with `prefix` can be chosen, so that what those cases share need not be set up."""
    literals = (re.split(r"[*?[]", pattern)[0] for pattern in patterns())
    return any(literal.startswith(prefix) or prefix.startswith(literal) for literal in literals)


def require(holds: Any, case: str) -> None:
    if not holds:
        raise SystemExit(f"{case}: wrong result")


def report(case: str, ours: float, against: float, device: str, **notes: Any) -> None:
    _reported[case] = ours, against, device
    times = {"warpfold_us": round(ours * 1e6, 2), "against_us": round(against * 1e6, 2)}
    row = {"case": case, "ratio": round(against / ours, 3), **times, "device": device, **notes}
    print(json.dumps(row), flush=True)


def report_worst(row: str) -> None:
    """If `row` is chosen, repeats under its name the worst of the cases reported as `<row>.<form>`."""
    if chosen(row):
        forms = (times for case, times in _reported.items() if case.startswith(f"{row}."))
        report(row, *min(forms, key=lambda times: times[1] / times[0]))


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
