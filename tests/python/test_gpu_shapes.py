"""Random calls give the CPU's bits on the GPU, whichever kernel their shape leads to."""

import functools
import math

import numpy as np
import pytest
import warpfold as wf
from places import needs

EXACT_SUM = functools.partial(wf.sum, exact=True)
REDUCTIONS = [wf.sum, wf.mean, wf.var, wf.norm, wf.max, wf.argmax, wf.logsumexp, wf.nanvar, wf.nanmean, EXACT_SUM]
TYPES = ["float32", "bfloat16", "float64", "float16", "int8"]


@pytest.fixture
def torch():
    return needs("torch", gpu=True)


def assert_same_bits(torch, on_gpu, on_cpu, what):
    both = [torch.nan_to_num(result.cpu(), 7.0).reshape(-1).view(torch.uint8) for result in (on_gpu, on_cpu)]
    assert torch.equal(*both), what


def tables(torch, random, dtype, count, nans=False):
    """The same random items on the GPU and on the CPU: packed, cut from a larger array, or with the axes reordered."""
    for _ in range(count):
        shares = random.dirichlet([0.8] * random.integers(2, 4))
        shape = [max(1, round(2**bits)) for bits in shares * random.uniform(6, 23)]
        if random.random() < 0.5:
            shape[-1] += -shape[-1] % 8
        items = torch.from_numpy(random.standard_normal(math.prod(shape), "f4") * 30).reshape(shape)
        if nans:
            items[items > 30] = math.nan
        items = items.to(getattr(torch, dtype))
        first = int(random.random() < 0.3 and shape[-1] > 1)
        order = random.permutation(len(shape)).tolist() if random.random() < 0.3 else list(range(len(shape)))
        yield [held[..., first:].permute(order) for held in (items.cuda(), items)]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("function", REDUCTIONS)
def test_torch_reductions_along_any_axes(torch, function, dtype):
    random = np.random.default_rng([REDUCTIONS.index(function), TYPES.index(dtype)])
    for on_gpu, on_cpu in tables(torch, random, dtype, 12, function in (wf.nanvar, wf.nanmean)):
        for axis in [*range(on_cpu.ndim), None if function is wf.argmax or on_cpu.ndim == 2 else (0, 2)]:
            what = on_cpu.shape, on_cpu.stride(), axis
            assert_same_bits(torch, function(on_gpu, axis=axis), function(on_cpu, axis=axis), what)


@pytest.mark.parametrize("dtype", TYPES)
def test_torch_scans_along_any_axis(torch, dtype):
    for on_gpu, on_cpu in tables(torch, np.random.default_rng(TYPES.index(dtype)), dtype, 25):
        for axis in range(on_cpu.ndim):
            what = on_cpu.shape, on_cpu.stride(), axis
            assert_same_bits(torch, wf.cumsum(on_gpu, axis), wf.cumsum(on_cpu, axis), what)


@pytest.mark.parametrize("dtype", TYPES[:4])
@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "exact_sum"])
@pytest.mark.parametrize("weighted", [False, True])
def test_torch_gathered_rows_in_segments(torch, dtype, reducer, weighted):
    random = np.random.default_rng(1)
    offsets = np.append(0, np.minimum(3 / random.random(5000), 20_000).astype("i8").cumsum())
    index = random.integers(0, 900, offsets[-1])
    weights = random.standard_normal((offsets[-1], 1))
    for features, first in [(1, 0), (16, 0), (18, 0), (33, 0), (64, 0), (64, 1)]:
        table = random.standard_normal((900, features + first))

        def summed(device, table=table, first=first):
            def floats(items):
                return torch.from_numpy(items).to(getattr(torch, dtype)).to(device)

            rows = wf.gather(floats(table)[:, first:], torch.from_numpy(index).to(device))
            items = wf.transform(wf.zip(rows, floats(weights)), lambda x, w: x * w) if weighted else rows
            return wf.segmented_reduce(items, torch.from_numpy(offsets).to(device), reducer)

        assert_same_bits(torch, summed("cuda"), summed("cpu"), (features, first))


def test_torch_sums_by_an_index_of_many_tiles(torch):
    random = np.random.default_rng(2)
    items = torch.from_numpy(random.standard_normal(2**24 + 12_345, "f4"))
    index = torch.from_numpy(random.integers(0, 70_000, len(items), "i4"))
    on_gpu = wf.reduce_by_index(items.cuda(), index.cuda(), 70_000, "sum")
    assert_same_bits(torch, on_gpu, wf.reduce_by_index(items, index, 70_000, "sum"), "groups")
