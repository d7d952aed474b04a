"""Runs on each rank, from test_mpi.py. Where there is a GPU, the even ranks use it."""

import numpy as np
import pytest
import warpfold as wf
from mpi4py import MPI
from oracle import assert_same_bits, mix, noisy
from places import Place
from warpfold import _native

comm = MPI.COMM_WORLD
place = Place("cupy" if _native.device_count() and comm.rank % 2 == 0 else "numpy")
COUNT = 20_011
first, last = [*[0, 777, 777, 16_384, 16_390][: comm.size], COUNT][comm.rank : comm.rank + 2]
is_last = comm.rank == comm.size - 1
floats, words = noisy(COUNT), noisy(COUNT, "u4")
own = place(floats[first:last])

for x, op, init in [
    (floats, "sum", np.float64(1)),
    (floats, ("argmax", "var", "first", "last", "skew"), None),
    (words, mix, 5),
]:
    shard, expected = place(x[first:last]), wf.reduce(x, op, init)
    for start in (None, first, comm.exscan(last - first), first if comm.rank % 2 else None):
        assert_same_bits(place.read(wf.mpi.allreduce(comm, shard, op, init, start=start)), expected)
    at_root = wf.mpi.reduce(comm, shard, op, init, root=comm.size - 1)
    assert_same_bits(place.read(at_root), expected) if is_last else np.testing.assert_equal(at_root, None)
for x, op, init, exclusive in [(floats, "sum", None, False), (floats, "exact_sum", None, True), (words, mix, 5, True)]:
    found = wf.mpi.scan(comm, place(x[first:last]), op, init, exclusive=exclusive)
    assert_same_bits(place.read(found), wf.scan(x, op, init, exclusive=exclusive)[first:last])

of_pairs = ("weighted_mean", "covariance", "correlation")
found = wf.mpi.allreduce(comm, wf.zip(own, place(words[first:last])), of_pairs)
assert_same_bits(place.read(found), wf.reduce(wf.zip(floats, words), of_pairs))

table, out = noisy((3, COUNT)), place(np.zeros(3, "f4"))
wf.mpi.allreduce_into(comm, place(table[:, first:last]), out, "logsumexp", axis=1)
assert_same_bits(place.read(out), wf.logsumexp(table, axis=1))
dealt = wf.Partial("exact_sum").add(floats[comm.rank :: comm.size])
assert_same_bits(wf.mpi.allmerge(comm, dealt).result(), wf.sum(floats, exact=True))
only_one = wf.Partial("sum").add(floats) if is_last else wf.Partial("sum")
assert_same_bits(wf.mpi.allmerge(comm, only_one).result(), wf.sum(floats))

for call, kind in [
    (lambda: wf.mpi.allreduce(comm, "text" if is_last else own, "sum"), TypeError),
    (lambda: wf.mpi.allreduce(comm, own, "sum", out=np.zeros(2 if is_last else ())), ValueError),
    (lambda: wf.mpi.reduce(comm, own, "sum", root=-1 if is_last else 0), ValueError),
    (lambda: wf.mpi.allmerge(comm, None if is_last else dealt), TypeError),
    (lambda: wf.mpi.allreduce(comm, own, "sum", **({"misspelt": 1} if is_last else {})), TypeError),
    (lambda: wf.mpi.scan(comm, own, "nothing" if is_last else "sum"), ValueError),
]:
    with pytest.raises(kind if is_last else wf.mpi.RankError):
        call()
for call in (wf.mpi.allreduce, wf.mpi.scan):
    with pytest.raises((ValueError, wf.mpi.RankError), match=r"gap|must start at 0"):
        call(comm, own, "sum", start=first + is_last)
if comm.size > 1:
    for call in [
        lambda: wf.mpi.allreduce(comm, own, "max" if is_last else "sum"),
        lambda: wf.mpi.allreduce(comm, own, "sum", 100 if comm.rank == 0 else None),
        lambda: wf.mpi.allreduce(comm, own, "sum", comm.rank, start=first),
        lambda: wf.mpi.allreduce(comm, own, "max", empty=comm.rank),
        lambda: wf.mpi.reduce(comm, own, "sum", root=comm.rank),
        lambda: wf.mpi.scan(comm, own, "sum", comm.rank),
        lambda: wf.mpi.scan(comm, own, "sum", exclusive=is_last),
    ]:
        with pytest.raises(ValueError, match="must be the same"):
            call()
    with pytest.raises(ValueError, match="overlap"):
        wf.mpi.allreduce(comm, floats[:6], "exact_sum", start=4 * comm.rank)
with pytest.raises(OverflowError):
    wf.mpi.reduce(comm, np.full(2, 2**62), "exact_sum")
nulls = np.ma.array([[1, 2]], mask=[[1, 0]]) if is_last else np.zeros((0, 2), "i8")
assert wf.mpi.allreduce(comm, nulls, "min", axis=0).tolist() == [None, 2]

assert_same_bits(place.read(wf.mpi.allreduce(comm, own, "sum")), wf.sum(floats))
print("passed", flush=True)
