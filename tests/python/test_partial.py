"""Any cuts and any merges give the bits of one reduce."""

import copy
import itertools
import operator
import pickle

import numpy as np
import pandas as pd
import pytest
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_bits, fold_rows, mix, noisy, scan_rows
from places import Place

pytestmark = pytest.mark.filterwarnings("ignore:overflow")
CUTS = [0, 0, 1, 6, 64, 1000, 4099, 4099, 8192, 9001]
OPS = [
    *[(name, "f4") for name in ("sum", "argmax", "minmax", "count", "mean", "norm", "logsumexp", "exact_sum")],
    (wf.reducers.skip_nan(("argmin", wf.reducers.var(ddof=1), operator.mul)), "f8"),
    ("sum", "i1"),
    ("sum", "f2"),
    ("prod", "c8"),
    (mix, "u4"),
]


def merged(parts, random):
    """In a random grouping, from either side, and through pickles."""
    parts = list(parts)
    while len(parts) > 1:
        place = random.integers(len(parts) - 1)
        one, other = parts[place : place + 2][:: random.choice([1, -1])]
        parts[place : place + 2] = [one.merge(pickle.loads(pickle.dumps(other)))]
    return parts[0]


@pytest.mark.parametrize(("op", "dtype"), OPS)
def test_shards_from_both_back_ends_give_one_answer(place, op, dtype):
    x = noisy(CUTS[-1], dtype)
    if dtype == "f8":
        x[::7] = np.nan
    pieces = enumerate(itertools.pairwise(CUTS))
    parts = [wf.Partial(op, a).add(x[a:b] if k % 3 == 2 else place(x[a:b])) for k, (a, b) in pieces]
    whole = pickle.loads(pickle.dumps(merged(parts, np.random.default_rng(1))))
    assert (whole.start, whole.end) == (0, len(x))
    assert_same_bits(whole.result(), wf.reduce(x, op))


@settings(max_examples=60)
@given(st.lists(st.integers(0, 700), min_size=1, max_size=8), st.integers(0, 99), st.sampled_from([0, 1, 2]))
def test_any_cuts_of_any_axis_follow_the_oracle(lengths, seed, axis):
    ends = np.cumsum([0, 1, *lengths])
    rows = noisy((ends[-1], 2, 3), "u4", seed)
    x = np.moveaxis(rows, 0, axis)
    parts = [
        wf.Partial(mix, a, axis=axis - 3).add(c) for a, c in zip(ends, np.split(x, ends[1:-1], axis), strict=False)
    ]
    assert_same_bits(merged(parts, np.random.default_rng(seed)).result(), fold_rows(rows, mix))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_sharded_vocabulary(place, axis):
    x = np.moveaxis(noisy((5003, 7)), 0, axis)
    op = ("logsumexp", "argmax")
    left, right = np.split(x, [2001], axis)
    whole = wf.Partial(op, 2001, axis=axis).add(place(right)).merge(wf.Partial(op, axis=axis).add(place(left)))
    assert whole.shape == (7,)
    assert_same_bits(place.read(whole.result()), wf.reduce(x, op, axis=axis))


def test_results_are_of_the_first_chunks_kind(any_place):
    x = noisy(100)
    whole = wf.Partial("sum").add(any_place(x[:37])).add(x[37:])
    assert_same_bits(any_place.read(whole.result(2)), wf.sum(x, initial=2))
    assert_same_bits(whole.result(out=np.zeros((), "f8")), np.float64(wf.sum(x)))


def test_exact_sums_need_no_start(place):
    a, b = noisy(3000, "f8") * 1e200, noisy(3000, "f4")
    total, product = wf.Partial("exact_sum"), wf.Partial("exact_dot")
    for own in np.split(np.random.default_rng(0).permutation(3000), [10, 1700]):
        total = wf.Partial("exact_sum").add(place(a[own])).merge(total)
        product.merge(wf.Partial("exact_dot").add(wf.zip(place(a[own]), place(b[own]))))
    assert_same_bits(place.read((total.result(), product.result())), (wf.sum(a, exact=True), wf.dot(a, b, exact=True)))


def test_masks_nulls_structs_and_inits(place):
    x, keep = noisy(500, "u4"), noisy(500, "?")
    whole = wf.Partial(mix).add(place(x[:99]), where=place(keep[:99])).add(np.ma.array(x[99:], mask=~keep[99:]))
    assert_same_bits(whole.result(7), wf.reduce(x, mix, 7, where=keep))
    nothing = wf.Partial(mix).add(place(x), where=False)
    assert place.read(nothing.result(empty=3)) == 3
    with pytest.raises(ValueError, match="no item is present"):
        nothing.result()
    assert wf.Partial("sum").add(pd.array([2**60 + 1, None], "Int64")).add([1]).result() == 2**60 + 2

    affine = wf.gpu_struct({"a": "u4", "b": "u4"})
    maps = noisy(1000, "u4").view(affine.dtype)
    scale = 3

    @wf.associative
    def then(f, g):
        return affine(f.a * g.a, g.a * f.b + g.b * scale)

    expected = wf.reduce(maps, then, affine(1, 2))
    first = wf.Partial(then).add(place(maps[:77]))
    stored = first.to_bytes()
    assert_same_bits(wf.Partial.from_bytes(stored, then, items=affine).add(maps[77:]).result(affine(1, 2)), expected)
    scale = 4  # It has been traced, and its pickle needs no function.
    assert_same_bits(pickle.loads(pickle.dumps(first)).add(maps[77:]).result(affine(1, 2)), expected)
    with pytest.raises(ValueError, match="must be the same"):
        wf.Partial.from_bytes(stored, then, items=affine)


def test_a_function_may_skip_nans():
    x, op = np.array([1, np.nan, 2]), wf.reducers.skip_nan(wf.associative(lambda a, b: a * 2 + b))
    assert wf.Partial(op).add(x).result(1) == wf.reduce(x, op, 1) == 6


@pytest.mark.parametrize("op", ["sum", "exact_sum", "argmax", ("min", "count")])
def test_a_result_needs_the_first_shard(place, op):
    x = np.arange(1, 9)
    shard = wf.Partial(op, 4).add(place(x[4:]))
    for each in (shard, pickle.loads(pickle.dumps(shard)), wf.Partial.from_bytes(shard.to_bytes(), op)):
        with pytest.raises(ValueError, match=r"from 0 up to 4 are missing.*shard_only"):
            each.result()
    assert_same_bits(place.read(shard.result(shard_only=True)), wf.reduce(x, op, where=x > 4))


@pytest.mark.parametrize("op", ["exact_sum", ("exact_sum", "exact_sum")])
def test_exact_sums_heed_the_starts_they_are_given(op):
    x = noisy(8)
    for first in (wf.Partial(op, 0), wf.Partial(op)):
        first.add(x[:6])
        for start, text in [(4, "overlap"), (7, "gap")]:
            with pytest.raises(ValueError, match=text):
                first.merge(pickle.loads(pickle.dumps(wf.Partial(op, start).add(x[start:]))))
        assert_same_bits(wf.Partial(op, 6).add(x[6:]).merge(first).result(), wf.reduce(x, op))


@pytest.mark.parametrize(
    "op_with",
    [
        lambda k: lambda a, b: b if b != k else a,
        lambda k: lambda a, b: b if b > k else a,
        lambda k: lambda a, b: a if b + 5 == k * 1000 else b,
        lambda k: lambda a, b: max(a, b, k * 10**9),
    ],
)
def test_two_traced_operators_are_told_apart(op_with):
    one = wf.Partial(op_with(-999)).add([1, 2])
    assert wf.Partial.from_bytes(one.to_bytes(), op_with(-999)).result() == 2
    with pytest.raises(ValueError, match="must be the same"):
        wf.Partial.from_bytes(one.to_bytes(), op_with(-9999))
    with pytest.raises(ValueError, match="must be the same"):
        one.merge(wf.Partial(op_with(-9999), 2).add([3]))


def test_a_partial_with_no_chunk():
    assert wf.Partial("sum").result() == 0
    assert_same_bits(wf.Partial("max", dtype="i2").result(), np.int16(-(2**15)))
    fresh = pickle.loads(pickle.dumps(wf.Partial("sum", 2)))
    assert wf.Partial("sum").add([1, 2]).merge(fresh).merge(fresh.add([3])).result() == 6


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_scan_goes_on_where_it_stopped(place, exclusive):
    x = noisy(CUTS[-1], "u4")
    running = wf.Partial(mix)
    found = [running.scan(place(chunk), 9, exclusive=exclusive) for chunk in np.split(x, CUTS[1:-1])]
    expected = mix(np.array([9], "u4"), scan_rows(x, mix))
    assert_same_bits(
        np.concatenate(place.read(tuple(found))), np.r_[np.uint32(9), expected[:-1]] if exclusive else expected
    )
    floats = noisy(5000)
    best = wf.Partial("argmax").add(floats[:1111]).scan(place(floats[1111:]))
    assert_same_bits(place.read(best), tuple(part[1111:] for part in wf.scan(floats, "argmax")))


@pytest.mark.parametrize(
    ("other", "text"),
    [
        (lambda: wf.Partial("sum", 9).add(np.ones(2, "f4")), "gap"),
        (lambda: wf.Partial("sum", 9), "gap"),
        (lambda: wf.Partial("sum", 7).add(np.ones(2, "f4")), "overlap"),
        (lambda: wf.Partial("sum", 8).add(np.ones(2, "f8")), "float64:plus<float64>"),
        (lambda: wf.Partial("max", 8).add(np.ones(2, "f4")), "maximum"),
        (lambda: wf.Partial("sum", 8, axis=0).add(np.ones((2, 2), "f4")), "along axis 0"),
    ],
)
def test_a_bad_merge_leaves_both_intact(other, text):
    one, other = wf.Partial("sum", 3).add(np.ones(5, "f4")), other()
    before = pickle.dumps((one, other))
    for a, b in ((one, other), (other, one)):
        with pytest.raises(ValueError, match=text):
            a.merge(b)
    assert pickle.dumps((one, other)) == before


def test_other_refusals():
    def capped(most):
        return wf.Partial(lambda a, b: min(a + b, most)).add(np.zeros(0, "i8"))

    ints = wf.Partial("sum", 1).add([1, 2])
    for call, kind, text in [
        (lambda: ints.result(0.5, shard_only=True), TypeError, "widen"),
        (lambda: ints.add([0.5]), ValueError, "float64"),
        (lambda: ints.merge([1]), TypeError, "use add"),
        (lambda: ints.scan([1]), ValueError, "merge them first"),
        (lambda: wf.Partial("mean").add([1]).result(1), TypeError, "no init"),
        (lambda: wf.Partial("sum", -1), ValueError, "start"),
        (lambda: wf.Partial("sum", 2**62).add([1]), ValueError, "2\\^62"),
        (lambda: wf.Partial("sum", axis=(0, 1)), TypeError, "one axis"),
        (lambda: wf.Partial("sum").merge(wf.Partial("sum", 1)), ValueError, "gap"),
        (lambda: wf.Partial("sum").merge(wf.Partial("max")), ValueError, "maximum"),
        (lambda: wf.Partial("sum", 3, axis=0).merge(ints), ValueError, "axis=0"),
        (lambda: wf.Partial("exact_sum", dtype="f4").merge(wf.Partial("exact_sum").add([1.0])), ValueError, "dtype"),
        (lambda: capped(10**12).merge(capped(10**15)), ValueError, "must be the same"),
        (lambda: wf.Partial("sum").to_bytes(), ValueError, "no chunk"),
        (lambda: wf.Partial.from_bytes(ints.to_bytes()[:-1], "sum"), ValueError, "truncated"),
        (lambda: wf.Partial.from_bytes(b"hello, this is text", "sum"), ValueError, "not a stored partial"),
        (lambda: wf.Partial.from_bytes(ints.to_bytes(), "max"), ValueError, "maximum"),
        (lambda: copy.copy(ints).__setstate__({"version": 2}), ValueError, "newer"),
        (lambda: wf.reduce_streamed([1], "sum", chunk_bytes=0), ValueError, "chunk_bytes"),
    ]:
        with pytest.raises(kind, match=text):
            call()
    assert copy.copy(ints).add([4]).result(shard_only=True) == 7
    assert (ints.end, ints.result(shard_only=True)) == (3, 3)


def test_a_memory_mapped_file_streams_through_the_gpu(tmp_path, capsys):
    cupy = Place("cupy")
    x = noisy((3001, 50))
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for view, axis in [(mapped, None), (mapped.T, None), (mapped, 0), (mapped[::-2], 1)]:
        found = wf.reduce_streamed(view, ("sum", "argmin"), axis=axis, where=view > -1, chunk_bytes=50_000)
        assert_same_bits(found, wf.reduce(view, ("sum", "argmin"), axis=axis, where=view > -1))
    assert capsys.readouterr().err == ""
    assert_same_bits(wf.reduce_streamed(mapped, "sum", np.float64(1), progress=True), wf.sum(x, dtype="f8", initial=1))
    assert "100% of 150,050 items" in capsys.readouterr().err

    seen = []

    def stop(done, count):
        seen.append((done, count))
        if len(seen) == 2:
            raise KeyboardInterrupt

    partial = wf.Partial("sum")
    with pytest.raises(KeyboardInterrupt):
        partial.add_streamed(mapped, chunk_bytes=4096, progress=stop)
    assert (seen, partial.end) == ([(1024, x.size), (2048, x.size)], 0)
    with pytest.raises(ValueError, match="needs no streaming"):
        partial.add_streamed(cupy(x))


def test_an_operator_with_only_gpu_code_merges_there():
    cupy = Place("cupy")
    op = wf.CudaOperator("join", "unsigned join(unsigned a, unsigned b) { return a * 31 + b * b; }")
    x = noisy(1000, "u4")
    whole = wf.Partial(op).add(cupy(x[:333])).merge(wf.Partial(op, 333).add(cupy(x[333:])))
    assert cupy.read(whole.result()) == fold_rows(x, lambda a, b: a * 31 + b * b)
