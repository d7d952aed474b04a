"""Code written for cuda.compute, with its import line changed."""

import numpy as np
import pytest
import warpfold as compute
from warpfold import (
    CacheModifiedInputIterator,
    ConstantIterator,
    CountingIterator,
    DiscardIterator,
    OpKind,
    PermutationIterator,
    ReverseIterator,
    TransformIterator,
    TransformOutputIterator,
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


def run(algorithm, **arguments):
    """Through the two phases of its `make_` twin, which has none for a transform."""
    fixed = {name: value for name, value in arguments.items() if not name.startswith("num_")}
    made = getattr(compute, f"make_{algorithm}")(**fixed)
    if "transform" not in algorithm:
        assert made(temp_storage=None, **arguments) > 0
        arguments["temp_storage"] = object()
    made(**arguments)


@pytest.mark.parametrize("count", [0, 1, 700, 1000])
def test_scans_have_the_bits_of_cumsum_and_leave_the_rest(place, count):
    x = np.random.default_rng(0).standard_normal(1000, "f4")
    for _ in range(2):
        d_out = place(np.full(1000, 7), "f4")
        run("inclusive_scan", d_in=place(x), d_out=d_out, op=OpKind.PLUS, num_items=count)
        np.testing.assert_array_equal(place.read(d_out), [*compute.cumsum(x[:count]), *[7] * (1000 - count)])
    d_in = place(np.ones(1000, "i4"))
    run("exclusive_scan", d_in=d_in, d_out=d_in, op=lambda a, b: a + b, init_value=place([5], "i4"), num_items=count)
    assert place.read(d_in).tolist() == [*range(5, 5 + count), *[1] * (1000 - count)]


def test_a_scan_from_the_end(place):
    d_in, d_out = place([1, 2, 3, 4]), place([0, 0, 0, 0, 0])
    compute.inclusive_scan(d_in=ReverseIterator(d_in), d_out=ReverseIterator(d_out) + 1, op=OpKind.PLUS, num_items=3)
    assert place.read(d_out).tolist() == [0, 9, 7, 4, 0]
    compute.inclusive_scan(d_in=ReverseIterator(d_in), d_out=d_in, op=OpKind.PLUS, num_items=4)
    assert place.read(d_in).tolist() == [4, 7, 9, 10]


def test_segments_by_keywords(place):
    offsets, d_out = place([0, 2, 2, 5]), place([-1] * 4, "i4")
    arguments = {"d_out": d_out, "op": OpKind.PLUS, "h_init": np.ones(1, "i4"), "num_segments": 3}
    run("segmented_reduce", d_in=place(range(6)), start_offsets_in=offsets, end_offsets_in=offsets[1:], **arguments)
    assert place.read(d_out).tolist() == [2, 1, 10, -1]
    rows = TransformIterator(CountingIterator(np.int32(0)), lambda row: row * 4)
    compute.segmented_reduce(
        d_in=CountingIterator(0), start_offsets_in=rows, end_offsets_in=rows + 1, max_segment_size=4, **arguments
    )
    assert place.read(d_out).tolist() == [7, 23, 39, -1]


def test_transforms_also_in_place(place):
    x, y = place([1, -2, 3], "i4"), place([0, 0, 9], "f4")
    run("unary_transform", d_in=CacheModifiedInputIterator(x, "stream"), d_out=y, op=lambda v: v / 2, num_items=2)
    assert place.read(y).tolist() == [0.5, -1, 9]
    for expected in ([1.5, -3, 12], [2.5, -5, 15]):
        run("binary_transform", d_in1=x, d_in2=y, d_out=y, op=OpKind.PLUS, num_items=3)
        assert place.read(y).tolist() == expected
    run("unary_transform", d_in=ReverseIterator(CountingIterator(1)), d_out=x, op=OpKind.NEGATE, num_items=3)
    assert place.read(x).tolist() == [-1, 0, 1]


def test_views_of_the_input_can_be_the_output(place):
    x = place([1, 2, 3, 4])
    compute.unary_transform(d_in=x[:3], d_out=x[1:], op=OpKind.NEGATE, num_items=3)
    assert place.read(x).tolist() == [1, -1, -2, -3]


def test_a_refused_part_of_a_zip_leaves_the_others():
    def unknown(x: np.int64):
        return str(x)

    kept, pairs = np.zeros(2), ZipIterator([1, 2], [3, 4])
    for bad in (TransformOutputIterator(np.zeros(1), abs, "i8"), TransformOutputIterator(np.zeros(2), unknown)):
        with pytest.raises((TypeError, ValueError), match=r"holds 1|cannot trace"):
            compute.unary_transform(d_in=pairs, d_out=ZipIterator(kept, bad), op=OpKind.IDENTITY, num_items=2)
        assert not kept.any()


def test_annotations_may_be_text():
    def mean(total: "Total") -> "np.int32":
        return total.sum / total.count

    assert compute.sum(TransformIterator(ZipIterator([3.0, 5.0], [2, 2]), mean)) == 3


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (OpKind.MINUS, [5, -9, 0, 1]),
        (OpKind.DIVIDES, [3, -3, 1, 0]),
        (OpKind.MODULUS, [1, -1, 0, -1]),
        (OpKind.LESS_EQUAL, [0, 1, 1, 0]),
        (OpKind.MAXIMUM, [7, 2, 3, -1]),
        (OpKind.LOGICAL_AND, [1, 1, 1, 1]),
    ],
)
def test_known_operators_compute_as_in_cpp(kind, expected):
    d_out = np.zeros(4, "i4")
    compute.binary_transform(d_in1=[7, -7, 3, -1], d_in2=[2, 2, 3, -2], d_out=d_out, op=kind, num_items=4)
    assert d_out.tolist() == expected


@gpu_struct
class Total:
    sum: np.float32
    count: np.int32


def test_output_iterators_nest(place):
    def mean(total: Total) -> np.float32:
        return total.sum / total.count

    def add(a, b):
        return Total(a.sum + b.sum, a.count + b.count)

    d_in = ZipIterator(place([1, 3, 8], "f4"), ConstantIterator(np.int32(1)))
    arguments = {"d_in": d_in, "op": add, "init_value": Total(0, 0), "num_items": 3}
    d_out = place([0, 0, 0], "f4")
    compute.inclusive_scan(d_out=TransformOutputIterator(ReverseIterator(d_out), mean), **arguments)
    assert place.read(d_out).tolist() == [4, 2, 1]
    compute.inclusive_scan(d_out=ReverseIterator(ZipIterator(DiscardIterator(), d_out) + 2), **arguments)
    assert place.read(d_out).tolist() == [3, 2, 1]
    compute.inclusive_scan(d_out=DiscardIterator(), **arguments)
    compute.unary_transform(d_in=d_in, d_out=d_out, op=mean, num_items=3)
    assert place.read(d_out).tolist() == [1, 3, 8]
    compute.reduce_into(d_in, TransformOutputIterator(d_out, mean), add, Total(0, 0), num_items=3)
    assert place.read(d_out).tolist() == [4, 3, 8]


def test_nested_zips_arrive_as_the_inits_struct(place):
    best = gpu_struct({"total": Total, "peak": np.int64})

    def join(a, b):
        total = (a.total.sum + b.total.sum, a.total.count + b.total.count)
        return best(total, a.peak) if a.peak > b.peak else (total, b.peak)

    d_in = ZipIterator(ZipIterator(place([1, 2], "f4"), ConstantIterator(np.int32(1))), place([9, 4]))
    d_out = place(np.zeros(1, best.dtype))
    compute.reduce_into(d_in=d_in, d_out=d_out, op=join, h_init=best((0, 0), 0), num_items=2)
    assert place.read(d_out).tolist() == [((3, 2), 9)]


def test_no_items_and_no_init_leave_the_output():
    d_out = np.array([7])
    compute.reduce_into(d_in=np.arange(3), d_out=d_out, op=OpKind.PLUS, num_items=0)
    assert d_out == 7


class Stream:
    def __init__(self, answer):
        self.__cuda_stream__ = lambda: answer


def scan_into(d_out, op=OpKind.PLUS, **options):
    compute.inclusive_scan(d_in=np.arange(3), d_out=d_out, op=op, num_items=3, **options)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: scan_into(np.zeros(2)), "d_out, which holds 2"),
        (lambda: scan_into(np.zeros((2, 2))), "several axes"),
        (lambda: scan_into(np.zeros(3, Total.dtype)), "but a result is"),
        (lambda: scan_into(CountingIterator(0)), "not written"),
        (lambda: scan_into(PermutationIterator(np.zeros(3), [0, 1, 2])), "not written"),
        (lambda: scan_into(np.zeros(3), OpKind.MINUS), "MINUS is not an associative"),
        (lambda: scan_into(np.zeros(3), stream=Stream(None)), "__cuda_stream__ gave None"),
        (lambda: scan_into(np.zeros(3), stream=Stream((1, 0))), "the version 0"),
        (lambda: compute.sum(DiscardIterator()), "not read"),
        (lambda: TransformOutputIterator(np.zeros(3), lambda x: x), "type annotation"),
        (lambda: CacheModifiedInputIterator(np.zeros(3), "fast"), "modifier is 'fast'"),
        (lambda: gpu_struct({"a b": np.int32}), "not a valid Python identifier"),
    ],
)
def test_bad_arguments_are_refused(call, text):
    with pytest.raises((TypeError, ValueError), match=text):
        call()
