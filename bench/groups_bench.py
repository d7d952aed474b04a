"""reduce_by_index on the GPU, beside PyTorch's index_add_. Prints one JSON object a case."""

from collections.abc import Callable
from typing import Any

import torch
import warpfold as wf
from harness import chosen, medians, report, report_worst, require

DEVICE = torch.cuda.get_device_name()


def uniform(count: int, groups: int) -> Any:
    return torch.randint(groups, (count,), device="cuda")


def power_law(count: int, groups: int) -> Any:
    """The k-th commonest group has 1 / k as many items as the first."""
    ranks = (groups ** torch.rand(count, device="cuda", dtype=torch.float64)).long() - 1
    return torch.randperm(groups, device="cuda")[ranks]


def check(case: str, found: Any, values: Any, index: Any, op: str = "sum") -> None:
    """Against segments of the stably sorted items, on the CPU."""
    numbers, order = index.sort(stable=True)
    offsets = torch.searchsorted(numbers, torch.arange(len(found) + 1, device="cuda"))
    require(torch.equal(found.cpu(), wf.segmented_reduce(values[order].cpu(), offsets.cpu(), op)), case)


def compare(case: str, ours: Callable[[], Any], values: Any, index: Any, deterministic: bool) -> None:
    """The peer adds to an output that it is not asked to clear."""
    out = ours()
    check(case, out, values, index)
    (own,) = medians([ours], 10, torch.cuda.synchronize, 7)
    torch.use_deterministic_algorithms(deterministic)
    (peer,) = medians(
        [lambda: out.index_add_(0, index, values)],
        *((1, torch.cuda.synchronize, 3) if deterministic else (10, torch.cuda.synchronize, 7)),
    )
    torch.use_deterministic_algorithms(False)
    report(case, own, peer, DEVICE)


def rows(shape: Callable[[int, int], Any]) -> None:
    planned, cold = f"groups.planned.{shape.__name__}", f"groups.cold.{shape.__name__}"
    if not chosen(planned, cold, "groups.planned", "groups.cold"):
        return
    values, index = torch.randn(2**22, 64, device="cuda"), shape(2**22, 2**18)
    plan = wf.groups(index, 2**18)
    if chosen(planned, "groups.planned"):
        compare(planned, lambda: wf.reduce_by_index(values, None, plan, "sum"), values, index, False)
    if chosen(cold, "groups.cold"):
        compare(cold, lambda: wf.reduce_by_index(values, index, 2**18, "sum", check=False), values, index, True)


def items(groups: int) -> None:
    case = f"groups.few.{groups}"
    if not chosen(case, "groups.few"):
        return
    values, index = torch.randn(2**27, device="cuda"), uniform(2**27, groups)
    compare(case, lambda: wf.reduce_by_index(values, index, groups, "sum", check=False), values, index, True)


def spread(op: str, shape: Callable[[int, int], Any], groups: int) -> None:
    """How even the speed is, beside atomics whose sums change from run to run."""
    case = f"groups.{op}.{shape.__name__}.{groups}"
    if not chosen(case):
        return
    values, index = torch.randn(2**26, device="cuda"), shape(2**26, groups)
    out = wf.reduce_by_index(values, index, groups, op)
    check(case, out, values, index, op)
    peer = (
        (lambda: out.index_add_(0, index, values))
        if op == "sum"
        else lambda: out.scatter_reduce_(0, index, values, "amax")
    )
    ours, theirs = medians(
        [lambda: wf.reduce_by_index(values, index, groups, op, check=False), peer], 2, torch.cuda.synchronize, 3
    )
    report(case, ours, theirs, DEVICE)


def main() -> None:
    torch.manual_seed(0)
    rows(uniform)
    rows(power_law)
    report_worst("groups.planned")
    report_worst("groups.cold")
    items(16)
    items(2**16)
    report_worst("groups.few")
    for op in ("sum", "max"):
        for shape in (uniform, power_law):
            for groups in (2, 2**9, 2**18, 2**26):
                spread(op, shape, groups)


if __name__ == "__main__":
    main()
