"""Dask itself, on loopback."""

import os
import signal

import pytest
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_bits, mix, noisy

dask, da, distributed = map(pytest.importorskip, ("dask", "dask.array", "distributed"))


@settings(max_examples=120)
@given(st.data())
def test_dask_gives_one_answer_for_any_chunks(data):
    sizes = st.lists(st.integers(0, 9), min_size=1, max_size=4).map(tuple)
    chunks = tuple(data.draw(st.lists(sizes, max_size=3)))
    axes = st.lists(st.sampled_from(range(len(chunks))), unique=True).map(tuple) if chunks else st.none()
    axis = data.draw(st.none() | axes)
    op, dtype, init = data.draw(
        st.sampled_from([(mix, "u4", 1), ("exact_sum", "f4", None), (("argmax", "mean"), "f4", None)])
    )
    x = noisy(tuple(map(sum, chunks)), dtype)
    lazy = wf.dask.reduce(
        da.from_array(x, chunks), op, axis, init=init, split_every=data.draw(st.sampled_from([2, None]))
    )
    assert_same_bits(lazy.compute(scheduler="sync"), wf.reduce(x, op, init, axis=axis))


def test_dask_is_lazy_and_takes_zips_masks_and_unknown_sizes():
    x = noisy((300, 40))
    chunked = da.from_array(x, (70, 15))
    failing = wf.dask.reduce(chunked.map_blocks(lambda _: 1 / 0, meta=x), "sum", axis=-1)
    assert (failing.shape, failing.dtype, failing.chunks[0][0]) == ((300,), x.dtype, 70)
    assert_same_bits(wf.dask.reduce((chunked, chunked.rechunk(33)), "dot").compute(), wf.reduce(wf.zip(x, x), "dot"))
    assert_same_bits(wf.dask.reduce(da.ma.masked_less(chunked, 0), "mean", 0).compute(), wf.mean(x, 0, where=x >= 0))
    picked = chunked[chunked > 0]
    assert_same_bits(wf.dask.reduce(picked, "exact_sum").compute(), wf.sum(x[x > 0], exact=True))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        wf.dask.reduce(picked, "sum")
    with pytest.raises(TypeError, match="takes Dask arrays"):
        wf.dask.reduce(x, "sum")
    one, other = (wf.dask.reduce(chunked, wf.associative(lambda a, b, k=k: a * k + b)) for k in (0.5, 0.25))
    assert len(set(dask.compute(one, other))) == 2


def test_a_killed_worker_does_not_change_the_answer(tmp_path):
    def kill_once(block, block_id=None):
        if block_id == (11, 1) and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    x = noisy((2000, 30))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, local_directory=tmp_path) as cluster, distributed.Client(cluster):
        chunked = da.from_array(x, (101, 17)).map_blocks(kill_once, meta=x)
        found = dask.compute(wf.dask.reduce(chunked, "sum"), wf.dask.reduce(chunked, ("var", "argmin"), axis=0))
    assert (tmp_path / "killed").exists()
    assert_same_bits(found, (wf.sum(x), wf.reduce(x, ("var", "argmin"), axis=0)))
