"""Gathered sums beside cuSPARSE, and exact sums of many lines beside plain ones. Prints one JSON object a case."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
import warpfold as wf
from cusparse_peer import products
from harness import chosen, medians, report, report_worst, require

Work = Callable[[], Any]
DEVICE = torch.cuda.get_device_name()
NODES = 2**20


def compare(case: str, ours: Work, *peers: Work) -> None:
    """The fastest peer counts."""
    own, *others = medians([ours, *peers], 5, torch.cuda.synchronize, 5)
    report(case, own, min(others), DEVICE)


def power_law_offsets() -> Any:
    """The lengths are 3 / u for a uniform u, up to 150000."""
    lengths = (3 / torch.rand(NODES, device="cuda", dtype=torch.float64)).clamp(max=150_000).long()
    return torch.cat([lengths.new_zeros(1), lengths.cumsum(0)]).int()


def gathered(case: str, row: tuple[int, ...], is_weighted: bool) -> None:
    """cuSPARSE has no form without weights, so it then gets ones."""
    offsets = power_law_offsets()
    index = torch.randint(NODES, (int(offsets[-1]),), device="cuda", dtype=torch.int32)
    weights = (torch.randn if is_weighted else torch.ones)(len(index), device="cuda")
    table, out = torch.randn(NODES, *row, device="cuda"), torch.empty(NODES, *row, device="cuda")
    column = weights.reshape(-1, *[1] * len(row))

    def ours() -> Any:
        rows = wf.gather(table, index)
        return wf.segmented_reduce(
            wf.transform(wf.zip(rows, column), operator.mul) if is_weighted else rows, offsets, "sum"
        )

    peers = products(offsets, index, weights, table, out)
    for peer in peers:
        peer()
        require(torch.allclose(ours(), out, rtol=1e-3, atol=0.02), case)
    compare(case, ours, *peers)


def exact(row: str, dtype: Any, count: int) -> None:
    """A sample of each result is checked against the CPU's."""
    items = torch.randn(count, device="cuda", dtype=dtype)
    for form, columns, axis in (("rows_of_16", 16, 1), ("rows_of_4096", 4096, 1), ("columns", 4096, 0)):
        if chosen(case := f"{row}.{form}", row):
            x = items.reshape(-1, columns)
            ours = functools.partial(wf.sum, x, axis=axis, exact=True)
            require(ours()[:100].cpu().equal(wf.sum(x.narrow(1 - axis, 0, 100).cpu(), axis=axis, exact=True)), case)
            compare(case, ours, functools.partial(wf.sum, x, axis=axis))
    report_worst(row)


def main() -> None:
    torch.manual_seed(0)
    for width in (16, 64, 256):
        for form in ("plain", "weighted"):
            if chosen(case := f"gathered.rows.{width}.{form}", "gathered.rows"):
                gathered(case, (width,), form == "weighted")
    report_worst("gathered.rows")
    if chosen("gathered.items"):
        gathered("gathered.items", (), True)
    exact("exact.pieces.f32", torch.float32, 2**27)
    exact("exact.pieces.f64", torch.float64, 2**26)


if __name__ == "__main__":
    main()
