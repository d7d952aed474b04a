"""What one small call from Python costs, beside NumPy, PyTorch and cuda.compute. Prints one JSON object a case."""

import argparse
import importlib
import importlib.metadata
import importlib.util
import operator
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import warpfold as wf
from harness import chosen, may_choose, medians, report, report_worst, require

# PyTorch is imported by the functions that use it, so that the NumPy cases run without it.

Work = Callable[[], Any]
REPEATS, ROUNDS = 100, 9


def near(found: Any, expected: Any) -> bool:
    """For the arrays of any library, on any device."""
    return found.shape == expected.shape and np.allclose(found.tolist(), expected.tolist(), rtol=1e-4, atol=1e-4)


@dataclass
class Device:
    kind: str = "cpu"
    name: str = platform.machine()
    wait: Work = lambda: None

    def time(self, case: str, ours: Work, *peers: Work) -> None:
        """The fastest peer counts."""
        own, *others = medians([ours, *peers], REPEATS, self.wait, ROUNDS)
        report(case, own, min(others), self.name)

    def compare(self, row: str, **forms: tuple[Work, ...]) -> None:
        """Checks and times each form, which is warpfold's call and then its peers', and reports the worst as `row`."""
        for form, (ours, *peers) in forms.items():
            if chosen(case := f"{row}.{form}", row):
                require(all(near(ours(), peer()) for peer in peers), case)
                self.time(case, ours, *peers)
        report_worst(row)


def numpy_forms(host: Device) -> None:
    rng = np.random.default_rng(0)
    x, mask, table = rng.normal(size=1000), rng.random(1000) < 0.5, rng.normal(size=(100, 10))
    host.compare(
        "call.numpy",
        sum=(lambda: wf.sum(x), lambda: np.sum(x)),
        where=(lambda: wf.sum(x, where=mask), lambda: np.sum(x, where=mask)),
        mean=(lambda: wf.mean(table, axis=0), lambda: np.mean(table, axis=0)),
        var=(lambda: wf.var(x), lambda: np.var(x)),
        cumsum=(lambda: wf.cumsum(x), lambda: np.cumsum(x)),
    )


def new_length(host: Device) -> None:
    """A thousand lengths in turn, beside one length a thousand times. All view the same memory."""
    rng = np.random.default_rng(0)
    items = rng.normal(size=1500)
    varied, same = [items[:length] for length in rng.permutation(1000) + 500], [items[:1000] for _ in range(1000)]
    require(all(near(wf.sum(x), np.sum(x)) for x in varied), "call.new_length")
    ours, against = medians([lambda: list(map(wf.sum, varied)), lambda: list(map(wf.sum, same))], 1, rounds=ROUNDS)
    report("call.new_length", ours / len(varied), against / len(same), host.name)


def tensor_forms(device: Device) -> None:
    import torch
    import warpfold.torch as wt

    x = torch.randn(32, 128, device=device.kind)
    mask, zero, out, peer_out = torch.rand_like(x) < 0.5, x.new_zeros(()), x.new_zeros(32), x.new_zeros(32)
    device.compare(
        "call.forms",
        axes=(lambda: wf.sum(x, axis=(0, 1)), lambda: x.sum((0, 1)), lambda: x.sum()),
        out=(lambda: wf.sum(x, axis=1, out=out), lambda: torch.sum(x, 1, out=peer_out)),
        where=(
            lambda: wf.sum(x, axis=1, where=mask),
            lambda: torch.where(mask, x, 0).sum(1),
            lambda: torch.where(mask, x, zero).sum(1),
        ),
        argmax=(lambda: wf.argmax(x, axis=1), lambda: x.argmax(1)),
        cumsum=(lambda: wf.cumsum(x, axis=1), lambda: x.cumsum(1)),
        add=(lambda: wf.reduce(x, operator.add, axis=1), lambda: x.sum(1)),
        torch_sum=(lambda: wt.sum(x, 1), lambda: x.sum(1)),
    )


def pieces(device: Device) -> None:
    import torch

    values, index = torch.randn(4096, device=device.kind), torch.randint(64, (4096,), device=device.kind)
    offsets = torch.searchsorted(index.sort().values, torch.arange(65, device=device.kind))
    device.compare(
        "call.pieces",
        segments=(
            lambda: wf.segmented_reduce(values, offsets, "sum"),
            lambda: torch.segment_reduce(values, "sum", offsets=offsets),
        ),
        by_index=(
            lambda: wf.reduce_by_index(values, index, 64, "sum"),
            lambda: values.new_zeros(64).index_add_(0, index, values),
        ),
    )


def traced_function(device: Device) -> None:
    import torch

    x = torch.rand(32, 128, device=device.kind) / 128  # Larger items would make every result 1.

    def ours() -> Any:
        return wf.reduce(x, lambda a, b: a + b - a * b, axis=1)

    require(near(ours(), 1 - (1 - x.cpu().double()).prod(1)), "call.lambda")
    device.time("call.lambda", ours, lambda: x.sum(1))


def backward(device: Device) -> None:
    import torch
    import warpfold.torch as wt

    x, upstream = torch.randn(32, 128, device=device.kind, requires_grad=True), torch.randn(32, device=device.kind)

    def step(sum_along: Callable[[Any, int], Any]) -> tuple[Any, Any]:
        x.grad = None
        totals = sum_along(x, 1)
        totals.backward(upstream)
        return totals, x.grad

    require(all(map(near, step(wt.sum), step(torch.sum))), "call.backward")
    device.time("call.backward", lambda: step(wt.sum), lambda: step(torch.sum))


def cuda_compute() -> Any:
    """The module of cuda-cccl 1.2.1, or None. Its arguments differ between versions."""
    try:
        return importlib.import_module("cuda.compute") if importlib.metadata.version("cuda-cccl") == "1.2.1" else None
    except ImportError:
        return None


def compute(device: Device) -> None:
    """Both libraries get the same code, with the output and the scratch prepared."""
    if device.kind == "cuda" and not importlib.util.find_spec("cupy"):
        print("Left out: call.compute, which needs CuPy.", file=sys.stderr)
        return
    arrays = importlib.import_module("cupy" if device.kind == "cuda" else "numpy")
    items = np.random.default_rng(0).random(1000, "f4")

    def checked_call(library: Any) -> Work:
        x, out, plus, init = arrays.asarray(items), arrays.zeros(1, "f4"), library.OpKind.PLUS, np.zeros(1, "f4")
        run = library.make_reduce_into(d_in=x, d_out=out, op=plus, h_init=init)
        size = run(temp_storage=None, d_in=x, d_out=out, num_items=1000, op=plus, h_init=init)
        scratch = arrays.empty(size, "u1")

        def call() -> None:
            run(temp_storage=scratch, d_in=x, d_out=out, num_items=1000, op=plus, h_init=init)

        call()
        require(near(out, items.sum(keepdims=True)), "call.compute")
        return call

    if device.kind == "cuda" and (peer := cuda_compute()):
        device.time("call.compute", checked_call(wf), checked_call(peer))
    else:
        (ours,) = medians([checked_call(wf)], REPEATS, device.wait, ROUNDS)
        report("call.compute", ours, 16.5e-6, device.name, peer="not run; a fixed figure for cuda-cccl 1.2.1")


def longest_first_call(kind: str, share: int, shares: int) -> tuple[float, str]:
    """The seconds that it took and what it was, among one process's share of the everyday calls."""
    import everyday_calls

    device, times = tensor_device(kind), []
    for call in sorted(everyday_calls.draw(kind), key=lambda call: (call.op, call.dtype))[share::shares]:
        x = call.tensor(kind)
        device.wait()
        start = time.perf_counter()
        found = call.ours(x)
        device.wait()
        times.append((time.perf_counter() - start, str(call)))
        require(call.is_right(x, found), f"call.first, {call}")
    return max(times)


def first_calls(device: Device) -> None:
    """New processes share the calls and one empty cache. They are few enough for each to have a core to itself."""
    shares = max(1, len(os.sched_getaffinity(0)) * 3 // 8)
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(shares, max_tasks_per_child=1) as pool:
        os.environ["WARPFOLD_CACHE_DIR"] = cache  # For the processes, which start with the first share.
        started = [pool.submit(longest_first_call, device.kind, share, shares) for share in range(shares)]
        seconds, call = max(each.result() for each in started)
    report("call.first", seconds, 2, device.name, longest=call)


def tensor_device(kind: str) -> Device:
    import torch

    torch.manual_seed(0)
    return Device(kind, torch.cuda.get_device_name(), torch.cuda.synchronize) if kind == "cuda" else Device()


def has_gpu() -> bool:
    return bool(importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.is_available())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], help="for tensors; by default cuda, if there is a GPU")
    options = parser.parse_args()
    numpy_forms(Device())
    if chosen("call.new_length"):
        new_length(Device())

    rows = {
        "call.forms": tensor_forms,
        "call.pieces": pieces,
        "call.lambda": traced_function,
        "call.backward": backward,
        "call.compute": compute,
        "call.first": first_calls,  # Last, since it changes the cache's folder.
    }
    wanted = [run for row, run in rows.items() if chosen(row) or (run in (tensor_forms, pieces) and may_choose(row))]
    if wanted and not (options.device or has_gpu()):
        print("Left out: the calls on tensors, which need a GPU and PyTorch.", file=sys.stderr)
        return
    for run in wanted:
        run(tensor_device(options.device or "cuda"))


if __name__ == "__main__":
    main()
