"""Code written for cuda.compute, with its import line changed."""

import numpy as np
import pytest
import warpfold as compute
from warpfold import (
    ConstantIterator,
    CountingIterator,
    OpKind,
    PermutationIterator,
    TransformIterator,
    ZipIterator,
    gpu_struct,
)


def test_its_keywords_and_both_orders_of_arguments(place):
    d_in, d_out, h_init = place([3, 4, 5, 100], "i4"), place([0, 7], "f4"), np.array([1], "i4")
    compute.reduce_into(
        d_in=d_in, d_out=d_out, num_items=3, op=OpKind.PLUS, h_init=h_init, determinism=compute.Determinism.RUN_TO_RUN
    )
    assert place.read(d_out).tolist() == [13, 7]
    compute.reduce_into(d_in, d_out, OpKind.PLUS, 2, h_init)
    assert place.read(d_out).tolist() == [8, 7]
    compute.reduce_into(d_in, d_out, lambda a, b: a + b, np.int32(0))
    assert place.read(d_out).tolist() == [112, 7]


def test_a_reusable_reducer_in_one_phase_or_two(place):
    d_in, d_out = place([3, 4, 5], "i4"), place([0], "i4")
    arguments = {"d_in": d_in, "d_out": d_out, "op": OpKind.PLUS, "h_init": np.zeros(1, "i4")}
    reducer = compute.make_reduce_into(**arguments)
    size = reducer(temp_storage=None, num_items=3, **arguments)
    assert place.read(d_out) == 0
    reducer(temp_storage=place(np.zeros(size, "u1")), num_items=3, **arguments)
    assert place.read(d_out) == 12
    reducer(place([1, 1], "i4"), h_init=place([5], "i4"))
    assert place.read(d_out) == 7
    with pytest.raises(TypeError, match="not for items of float64"):
        compute.make_reduce_into(place([1.0]), d_out, OpKind.BIT_OR)


def test_iterators(place):
    def total(d_in, num_items):
        d_out = place([0], "f8")
        compute.reduce_into(d_in, d_out, OpKind.PLUS, 0, num_items=num_items)
        return place.read(d_out).item()

    def half(x) -> np.int8:
        return x / 2

    assert total(CountingIterator(np.int32(10)) + 1, 3) == 36
    assert total(ConstantIterator(np.float32(1.5)), 4) == 6
    assert total(TransformIterator(CountingIterator(np.int64(0)), half), 4) == 2
    assert total(PermutationIterator(place([10, 20, 30]), place([2, 2, 0, 1], "i4")), 3) == 70
    assert total(PermutationIterator(CountingIterator(np.int64(100)), place([5, 7])), None) == 212
    assert (
        total(
            TransformIterator(
                ZipIterator(place([[1, 2], [3, 4]]).T, CountingIterator(np.int8(0))), lambda p: p[0] * p[1]
            ),
            3,
        )
        == 7
    )
    with pytest.raises(ValueError, match="has no end"):
        total(CountingIterator(0), None)
    with pytest.raises(ValueError, match="holds 2"):
        total(place([1, 2]), 3)


@gpu_struct
class Pixel:
    r: np.int32
    g: np.int32
    b: np.uint8


def test_structs_as_items_inits_and_results(place):
    pixels = np.array([(1, 5, 2), (7, 9, 3), (4, 8, 1)], Pixel.dtype)
    d_out = place(np.zeros(1, Pixel.dtype))
    compute.reduce_into(place(pixels), d_out, lambda x, y: x if x.g > y.g else y, Pixel(0, 0, 0))
    assert place.read(d_out).tolist() == [(7, 9, 3)]

    span = gpu_struct({"low": np.float32, "high": {"value": np.float32, "index": np.int64}})
    d_out = place(np.zeros(1, span.dtype))
    spans = TransformIterator(ZipIterator(place([3, 9, 1], "f4"), CountingIterator(0)), lambda p: span(p[0], p))
    start = span(low=np.inf, high={"value": -np.inf, "index": -1})
    compute.reduce_into(
        spans, d_out, lambda a, b: span(min(a.low, b.low), a.high if a.high.value >= b.high.value else b.high), start
    )
    assert place.read(d_out).tolist() == [(1, (9, 1))]


def test_a_zip_as_the_output(place):
    low, count = place([0], "f4"), place([0], "i4")
    items = ZipIterator(place([3, 1, 2], "f4"), ConstantIterator(np.int32(1)))
    compute.reduce_into(items, ZipIterator(low, count), lambda a, b: (min(a[0], b[0]), a[1] + b[1]))
    assert place.read((low, count)) == (1, 3)
