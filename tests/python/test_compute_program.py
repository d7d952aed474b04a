"""A program written against cuda.compute. It passes with that library, where it is installed, and with warpfold."""

import numpy as np
import pytest

ITEMS = np.random.default_rng(0).integers(-1000, 1000, 50_001, "i4")


@pytest.fixture(params=["warpfold", "cuda.compute"])
def compute(request, place):
    if request.param != "warpfold" and not place.on_gpu:
        pytest.skip("cuda.compute needs a GPU")
    return pytest.importorskip(request.param)


def test_a_reduction_in_two_phases(compute, place):
    arguments = {"d_in": place(ITEMS), "d_out": place([0], "i4"), "op": compute.OpKind.PLUS, "h_init": np.ones(1, "i4")}
    reducer = compute.make_reduce_into(**arguments)
    size = reducer(temp_storage=None, num_items=len(ITEMS), **arguments)
    reducer(temp_storage=place(np.zeros(size, "u1")), num_items=len(ITEMS), **arguments)
    assert place.read(arguments["d_out"]) == ITEMS.sum() + 1


def test_scans_forwards_and_backwards(compute, place):
    d_in, d_out = place(ITEMS), place(np.zeros_like(ITEMS))
    start = np.array([5], "i4")
    compute.exclusive_scan(d_in=d_in, d_out=d_out, op=compute.OpKind.PLUS, init_value=start, num_items=len(ITEMS))
    np.testing.assert_array_equal(place.read(d_out), 5 + ITEMS.cumsum() - ITEMS)
    backwards = {"d_in": compute.ReverseIterator(d_in), "d_out": compute.ReverseIterator(d_out)}
    compute.inclusive_scan(**backwards, op=compute.OpKind.MAXIMUM, init_value=start, num_items=len(ITEMS))
    np.testing.assert_array_equal(place.read(d_out), np.maximum.accumulate(ITEMS[::-1].clip(5))[::-1])


def test_segments_of_gathered_items(compute, place):
    picks, offsets = np.arange(30_000, dtype="i4") * 7 % len(ITEMS), place([0, 3, 3, 30_000], "i8")
    d_out = place([0, 0, 0], "i4")
    compute.segmented_reduce(
        d_in=compute.PermutationIterator(place(ITEMS), place(picks)),
        d_out=d_out,
        num_segments=3,
        start_offsets_in=offsets[:-1],
        end_offsets_in=offsets[1:],
        op=compute.OpKind.PLUS,
        h_init=np.zeros(1, "i4"),
    )
    assert place.read(d_out).tolist() == [ITEMS[picks[:3]].sum(), 0, ITEMS[picks[3:]].sum()]


def test_transforms(compute, place):
    def doubled(x):
        return 2 * x

    d_out = place(np.zeros_like(ITEMS))
    compute.unary_transform(d_in=compute.CountingIterator(np.int32(3)), d_out=d_out, op=doubled, num_items=len(ITEMS))
    d_in = compute.CacheModifiedInputIterator(place(ITEMS), "stream")
    compute.binary_transform(d_in1=d_in, d_in2=d_out, d_out=d_out, op=compute.OpKind.PLUS, num_items=len(ITEMS))
    np.testing.assert_array_equal(place.read(d_out), ITEMS + 2 * np.arange(3, 3 + len(ITEMS)))


def test_a_zip_of_structs_to_a_transformed_output(compute, place):
    total = compute.gpu_struct({"sum": np.int32, "count": np.int32})

    def add(a, b):
        return total(a.sum + b.sum, a.count + b.count)

    def mean(both: total) -> np.float64:
        return both.sum / both.count

    d_out = place([0], "f8")
    compute.reduce_into(
        d_in=compute.ZipIterator(place(ITEMS), compute.ConstantIterator(np.int32(1))),
        d_out=compute.TransformOutputIterator(d_out, mean),
        num_items=len(ITEMS),
        op=add,
        h_init=total(0, 0),
    )
    assert place.read(d_out) == ITEMS.mean()
