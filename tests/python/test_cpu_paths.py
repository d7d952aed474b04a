"""The CPU's vector leaves, from Python: each layout, chunking and vector width gives the bits of the definition."""

import itertools
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest
import warpfold as wf
from oracle import assert_same_bits, fold_rows, noisy, scan_rows

EXTENTS = [1, 2, 3, 5, 8, 12, 17, 33, 64, 100, 192, 257, 1024, 4099, 40_000]
REDUCERS = ["mean", "prod", "min", "max", "var", "norm", "logsumexp", "nansum", "nanmean", "nanstd", "nanmax"]
TYPES = ["f4", "f4", "f8", "f2", ml_dtypes.bfloat16, "i2"]


def arrays(seed, count):
    """Each with its axes in any order in memory, some with gaps or reversed; and some axes to reduce."""
    random = np.random.default_rng(seed)
    while count:
        shape = random.choice(EXTENTS, random.integers(1, 5))
        if np.prod(shape, dtype=float) > 200_000:
            continue
        count -= 1
        gaps = random.random(len(shape)) < 0.2
        x = (8 * noisy(shape + gaps, "f8", count)).astype(TYPES[count % len(TYPES)])
        x = x[tuple(slice(int(gap), None) for gap in gaps)]
        x = np.flip(x, np.flatnonzero(random.random(x.ndim) < 0.1))
        x = x.transpose(random.permutation(x.ndim)) if random.random() < 0.5 else x
        yield x, tuple(np.flatnonzero(random.random(x.ndim) < 0.6).tolist())


def as_rows(x, axes):
    """A packed table with a column for each result."""
    moved = np.moveaxis(x, axes, range(len(axes)))
    return np.ascontiguousarray(moved).reshape(-1, *moved.shape[len(axes) :])


@pytest.fixture(params=[1, 3])
def threads(request):
    wf.set_num_threads(request.param)
    yield request.param
    wf.set_num_threads(None)


def test_sums_of_any_layout(threads):
    for x, axes in arrays(threads, 300):
        assert_same_bits(wf.sum(x, axes, dtype="f4"), fold_rows(as_rows(x, axes).astype("f4"), np.add))


def test_running_sums_of_any_layout(threads):
    for x, axes in arrays(10 + threads, 150):
        axis = axes[0] if axes else -1
        expected = np.moveaxis(scan_rows(np.moveaxis(x, axis, 0).astype("f4"), np.add), 0, axis)
        assert_same_bits(wf.cumsum(x, axis, dtype="f4"), expected)
        packed = x.astype("f4", order="C")
        assert_same_bits(wf.cumsum(packed, axis, out=packed), expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", REDUCERS)
def test_no_layout_changes_a_result(name, threads):
    for x, axes in arrays([threads, *name.encode()], 50):
        if name.startswith("nan") and x.dtype.kind != "i":
            x[noisy(x.shape) > 0.5] = np.nan
        reduce = getattr(wf, name)
        lines = np.ascontiguousarray(np.moveaxis(as_rows(x, axes), 0, -1))
        assert_same_bits(reduce(x, axis=axes), reduce(lines, axis=-1))


def test_a_running_sum_of_only_absent_items_is_the_empty_sum():
    x = np.full((3, 5000), np.nan, "f4")
    x[0, 4500], x[1, 2] = -0.0, -0.0
    expected = np.where(np.maximum.accumulate(x == 0, axis=1), np.float32(-0.0), np.float32(0))
    assert_same_bits(wf.nancumsum(x, 1), expected)
    assert_same_bits(wf.nancumsum(x[:, :9], 1), expected[:, :9])


@pytest.mark.parametrize("groups", [1, 7, 300, 20_000])
@pytest.mark.parametrize("op", ["sum", "var", ("count", "max", "logsumexp")], ids=str)
def test_an_index_gives_what_its_sorted_plan_does(groups, op, threads):
    random = np.random.default_rng(groups)
    x = noisy(300_000)
    index = random.integers(-1, groups, x.size) >> (3 * random.integers(0, 4, x.size))
    planned = wf.reduce_by_index(x, None, wf.groups(index, groups), op)
    assert_same_bits(wf.reduce_by_index(x, index, groups, op), planned)
    assert_same_bits(wf.reduce_by_index(np.repeat(x, 2)[::2], index.astype("i4"), groups, op), planned)


def test_any_and_all_stop_at_the_item_that_decides(threads):
    """A broadcast array takes no memory, and to read all of this one would take days."""
    x = np.broadcast_to(np.arange(4096.0), (2**36, 4096))
    assert wf.any(x)
    assert not wf.all(x)


def chunked(x, nulls):
    whole = pa.array(x, mask=nulls)
    cuts = [0, 3, 3, 9001, 9002, 50_000, 77_777, len(x)]
    parts = [pa.concat_arrays([whole[:5], whole[begin:end]])[5:] for begin, end in itertools.pairwise(cuts)]
    return whole, pa.chunked_array(parts)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "?"])
@pytest.mark.parametrize("has_nulls", [False, True])
def test_arrow_chunks_are_read_as_one_array(dtype, has_nulls, threads):
    x = noisy(200_000, dtype)
    whole, parts = chunked(x, (noisy(x.size) > 0.5) & (np.arange(x.size) > 20_000) if has_nulls else None)
    index, offsets = np.arange(x.size) % 11, np.array([0, 5, 9002, 150_000])
    for call in (
        wf.sum,
        wf.var,
        wf.argmax,
        wf.cumsum,
        lambda a: wf.mean(a, where=index > 3),
        lambda a: wf.segmented_reduce(a, offsets, "sum"),
        lambda a: wf.reduce_by_index(a, index, 11, "mean"),
        lambda a: wf.Partial("sum", 7).add(a).to_bytes(),
    ):
        assert call(parts) == call(whole)


def test_arrow_chunks_are_not_copied():
    parts = pa.chunked_array([pa.array(noisy(2**20))] * 8)
    before = pa.default_memory_pool().total_bytes_allocated()
    tracemalloc.start()
    wf.sum(parts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + pa.default_memory_pool().total_bytes_allocated() - before < 2**20


@pytest.mark.parametrize("op", ["min", "max", "minmax", "argmax"])
def test_a_stored_extreme_that_is_nan_does_not_depend_on_the_cuts(op):
    x = noisy(200)
    x[5] = np.nan
    assert wf.Partial(op).add(x).to_bytes() == wf.Partial(op).add(x[:3]).add(x[3:9]).add(x[9:]).to_bytes()


@pytest.mark.parametrize("width", [16, 32])
def test_narrower_vectors_give_the_table_of_answers(width):
    script = "import test_answers as t; t.test_the_cpu_gives_the_answers(1, t.STARRED)"
    environment = {**os.environ, "WARPFOLD_VECTOR_BYTES": str(width)}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=Path(__file__).parent, check=True)
