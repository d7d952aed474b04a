"""The Python package beside NumPy, PyTorch and the C++ template. Prints one JSON object a case."""

import argparse
import ctypes
import importlib
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import warpfold as wf
from harness import chosen, medians, report, require

FIRST_CALL = """
import time, torch
x = torch.ones(1000, device="cuda")
x[0].item()
start = time.perf_counter()
import warpfold as wf
imported = time.perf_counter()
assert wf.sum(x).item() == 1000
print(imported - start, time.perf_counter() - imported)
"""


def probabilistic_or(a: Any, b: Any) -> Any:
    return (a + b) - (a * b)


def in_the_fixed_order(items: Any, op: Callable[[Any, Any], Any]) -> Any:
    """Of a power of two of items."""
    while len(items) > 1:
        items = op(items[0::2], items[1::2])
    return items[0]


def on_the_cpu() -> None:
    device = f"{platform.machine()}, 2 threads"
    wf.set_num_threads(2)
    x = np.random.default_rng(0).random(2**27, "f4")
    if chosen("python.cpu"):
        require(wf.sum(x) == in_the_fixed_order(x, np.add), "python.cpu")
        ours, numpy = medians([lambda: wf.sum(x), x.sum], 2)
        report("python.cpu", ours, numpy, device)

    if chosen("python.cpu_lambda"):
        y = x[: 2**24] * np.float32(2**-24)
        require(wf.reduce(y, probabilistic_or) == in_the_fixed_order(y, probabilistic_or), "python.cpu_lambda")
        ours, numpy = medians([lambda: wf.reduce(y, probabilistic_or), y.sum], 4)
        report("python.cpu_lambda", ours, numpy, device)


def first_calls(device: str) -> None:
    def seconds(cache: str) -> list[float]:
        environment = {**os.environ, "WARPFOLD_CACHE_DIR": cache}
        return list(map(float, subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=environment).split()))

    cold, warm = [], []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            cold.append(sum(seconds(cache)))
            warm.append(seconds(cache)[1])
    if chosen("python.first_call"):
        report("python.first_call", statistics.median(cold), 2, device)
    if chosen("python.cached_call"):
        report("python.cached_call", statistics.median(warm), 0.05, device)


def on_the_gpu(peer: Path) -> None:
    torch = importlib.import_module("torch")
    device = torch.cuda.get_device_name()
    if chosen("python.call"):
        small = torch.rand(1024, device="cuda")
        small[1000:] = 0
        x = small[:1000]
        require(wf.sum(x) == in_the_fixed_order(small, torch.add), "python.call")
        ours, theirs = medians([lambda: wf.sum(x), x.sum], 1000, torch.cuda.synchronize)
        report("python.call", ours, theirs, device)

    if chosen("python.lambda"):
        y, out = torch.rand(2**28, device="cuda") * 2**-28, torch.empty((), device="cuda")
        template = ctypes.CDLL(str(peer.resolve())).reduce_with_template
        template.argtypes = ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p
        template(y.data_ptr(), len(y), out.data_ptr())
        require(wf.reduce(y, probabilistic_or) == out == in_the_fixed_order(y, probabilistic_or), "python.lambda")
        contenders = [lambda: wf.reduce(y, probabilistic_or), lambda: template(y.data_ptr(), len(y), out.data_ptr())]
        ours, theirs = medians(contenders, 100, torch.cuda.synchronize)
        report("python.lambda", ours, theirs, device)
    if chosen("python.first_call", "python.cached_call"):
        first_calls(device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="libtemplate_peer.so; with it, the cases for the GPU run too")
    options = parser.parse_args()
    if chosen("python.cpu", "python.cpu_lambda"):
        on_the_cpu()
    if options.peer and chosen("python.call", "python.lambda", "python.first_call", "python.cached_call"):
        on_the_gpu(options.peer)


if __name__ == "__main__":
    main()
