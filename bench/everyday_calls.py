"""Draws everyday PyTorch calls at random: an operator, a type, a shape, its axes and a layout."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import warpfold as wf

Axes = int | tuple[int, ...]
Form = Callable[[Any, Any], Any]

# warpfold's form, then PyTorch's. The order of this table and of the draws below decides what a seed gives.
OPERATORS: dict[str, tuple[Form, Form]] = {
    "sum": (lambda x, axes: wf.sum(x, axis=axes), lambda x, axes: x.sum(axes)),
    "mean": (lambda x, axes: wf.mean(x, axis=axes, keepdims=True), lambda x, axes: x.mean(axes, keepdim=True)),
    "var": (lambda x, axes: wf.var(x, axis=axes, ddof=1), lambda x, axes: x.var(axes)),
    "max": (lambda x, axes: wf.max(x, axis=axes), lambda x, axes: x.amax(axes)),
    "argmax": (lambda x, axis: wf.argmax(x, axis=axis), lambda x, axis: x.argmax(axis)),
    "norm": (lambda x, axes: wf.norm(x, axis=axes), lambda x, axes: torch.linalg.vector_norm(x, dim=axes)),
    "logsumexp": (lambda x, axes: wf.logsumexp(x, axis=axes), lambda x, axes: x.logsumexp(axes)),
    "nanmean": (lambda x, axes: wf.nanmean(x, axis=axes), lambda x, axes: x.nanmean(axes)),
    "cumsum": (lambda x, axis: wf.cumsum(x, axis=axis), lambda x, axis: x.cumsum(axis)),
}
EXTENTS = (3, 7, 8, 12, 16, 32, 49, 64, 96, 100, 128, 197, 256, 384, 512, 768,
           1000, 1024, 2048, 4096, 5120, 32000, 50257)  # fmt: skip


@dataclass(frozen=True)
class Call:
    op: str
    dtype: str
    shape: tuple[int, ...]
    axes: Axes
    layout: str

    def tensor(self, device: str) -> Any:
        """Random items for this call. For nanmean, a tenth are NaN."""
        shape, options = self.shape, {"dtype": getattr(torch, self.dtype), "device": device}
        if self.layout == "transposed":
            x = torch.randn(*shape[:-2], shape[-1], shape[-2], **options).transpose(-1, -2)
        elif self.layout == "sliced":
            x = torch.randn(*shape[:-1], shape[-1] + 1, **options)[..., 1:]
        else:
            x = torch.randn(shape, **options)
        return x.masked_fill_(torch.rand_like(x) < 0.1, math.nan) if self.op == "nanmean" else x

    def ours(self, x: Any) -> Any:
        return OPERATORS[self.op][0](x, self.axes)

    def peer(self, x: Any) -> Any:
        return OPERATORS[self.op][1](x, self.axes)

    def is_right(self, x: Any, found: Any) -> bool:
        """Whether `found` is near PyTorch's result in float64."""
        expected = self.peer(x.double())
        share = 0.01 if self.dtype == "bfloat16" else 1e-4
        tolerance = share * max(1, expected.nan_to_num().abs().max().item())
        return bool(
            found.shape == expected.shape
            and torch.allclose(found.double(), expected.double(), rtol=0, atol=tolerance, equal_nan=True)
        )


def draw(device: str, seed: int = 1, count: int = 160) -> list[Call]:
    """Sizes are log-uniform, from 2^10 items to 2^27 for "cuda" and to 2^24 for "cpu"."""
    largest, other_dtype = (27, "bfloat16") if device == "cuda" else (24, "float64")
    rng = random.Random(seed)
    calls: list[Call] = []
    while len(calls) < count:
        op = rng.choice(list(OPERATORS))
        rank = rng.choice([1, 2, 2, 2, 3, 3, 4])
        size = 2 ** rng.uniform(10, largest)
        shape = [rng.choice(EXTENTS) for _ in range(rank - 1)]
        if math.prod(shape) * 2 > size:
            continue
        shape.insert(rng.choice([0, 0, rank - 1]), int(size / math.prod(shape)))
        axes: Axes = rng.choice([rank - 1, rng.randrange(rank)])
        if rank > 2 and op not in ("argmax", "cumsum") and rng.random() < 0.4:
            axes = tuple(sorted(rng.sample(range(rank), rank - 1)))
        dtype = rng.choice(["float32", "float32", other_dtype])
        layout = rng.choice(["plain"] * 4 + ["transposed", "sliced"]) if rank > 1 else "plain"
        calls.append(Call(op, dtype, tuple(shape), axes, layout))
    return calls
