"""Every algorithm follows the fixed order, for known and for traced operators."""

import itertools
import operator

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, fold, fold_rows, mix, noisy, scan_rows

SIZES = [1, 2, 3, 7, 127, 129, 511, 513, 4095, 4096, 4097, 12_345, 300_001]
OPERATORS = pytest.mark.parametrize(("op", "dtype"), [(operator.add, "f4"), (mix, "u4")], ids=["plus", "traced"])
pytestmark = pytest.mark.filterwarnings("ignore:overflow")


@pytest.fixture(autouse=True)
def three_threads():
    wf.set_num_threads(3)
    yield
    wf.set_num_threads(None)


def offsets_for(count, seed=0):
    """Empty, short and long segments, and one that is most of the input."""
    lengths = np.random.default_rng(seed).choice([0, 0, 1, 2, 3, 5, 17, 100, 129, 700, 5000], 300)
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return np.append(starts[starts < count // 3], count)


@pytest.mark.parametrize(
    ("count", "single", "double"),
    [
        (15, 0x3F39B1F9, 0x3FE7363F06D927C1),
        (1000, 0x3F315159, 0x3FE62A2AF1BD3624),
        (1_000_003, 0x3F317221, 0x3FE62E440B697668),
    ],
)
def test_sums_have_the_published_bits(any_place, count, single, double):
    for dtype, bits in (("f4", single), ("f8", double)):
        x = np.where(np.arange(count) % 2, -1, 1).astype(dtype) / np.arange(1, count + 1, dtype=dtype)
        assert any_place.read(wf.sum(any_place(x))).view(f"u{x.itemsize}") == bits


@OPERATORS
def test_reduce(place, op, dtype):
    for count in SIZES:
        x = noisy(count, dtype)
        assert_same_bits(place.read(wf.reduce(place(x), op)), fold_rows(x, op))
        assert_same_bits(place.read(wf.reduce(place(x), op, 3)), op(x.dtype.type(3), fold_rows(x, op)))


@OPERATORS
@pytest.mark.parametrize("exclusive", [False, True])
def test_scan(place, op, dtype, exclusive):
    for count in SIZES:
        x = noisy(count, dtype)
        expected = op(x.dtype.type(3), scan_rows(x, op))
        if exclusive:
            expected = np.append(x.dtype.type(3), expected[:-1])
        given = place(x)
        assert wf.scan(given, op, 3, exclusive=exclusive, out=given) is given
        assert_same_bits(place.read(given), expected)


def layouts(x):
    yield x
    yield x.T
    yield x[::-1, ..., ::2]


@OPERATORS
@pytest.mark.parametrize("shape", [(37, 5, 70), (3, 9000, 2), (700, 1, 1100)])
def test_axes_of_any_layout(place, op, dtype, shape):
    whole = noisy(shape, dtype)
    for x, given in zip(layouts(whole), layouts(place(whole)), strict=True):
        for axes in itertools.chain.from_iterable(itertools.combinations(range(3), k) for k in range(4)):
            rows = np.moveaxis(x, axes, range(len(axes)))
            expected = fold_rows(rows.reshape(-1, *rows.shape[len(axes) :]), op)
            assert_same_bits(place.read(wf.reduce(given, op, axis=axes[::-1])), expected)


@OPERATORS
@pytest.mark.parametrize("shape", [(37, 5, 70), (3, 9000, 2), (9000, 1, 40)])
def test_scans_along_each_axis(place, op, dtype, shape):
    whole = noisy(shape, dtype)
    for x, given in zip(layouts(whole), layouts(place(whole)), strict=True):
        assert_same_bits(place.read(wf.scan(given, op)), scan_rows(x.ravel(), op))
        for axis in range(3):
            expected = np.moveaxis(scan_rows(np.moveaxis(x, axis, 0), op), 0, axis)
            assert_same_bits(place.read(wf.scan(given, op, axis=axis)), expected)


@OPERATORS
@pytest.mark.parametrize("row", [(), (3,), (2, 20)])
def test_segments(place, op, dtype, row):
    x = noisy((70_000, *row), dtype)
    offsets = offsets_for(len(x))
    parts = [x[begin:end] for begin, end in itertools.pairwise(offsets)]
    nothing = np.full(row, 9, dtype)
    expected = np.array([fold_rows(part, op) if len(part) else nothing for part in parts])
    assert_same_bits(place.read(wf.segmented_reduce(place(x), place(offsets, "i4"), op, empty=9)), expected)

    shifted = [np.concatenate([[nothing], scan_rows(part, op)[:-1]]) for part in parts if len(part)]
    found = wf.scan(place(x), op, exclusive=True, offsets=place(offsets), empty=9)
    assert_same_bits(place.read(found), np.concatenate(shifted))


def test_segments_with_their_own_begins_and_ends(place):
    x = noisy(9000)
    begins, ends = [5000, 0, 7, 7], [9000, 8000, 7, 10]
    expected = np.array(
        [fold_rows(x[a:b], np.add) if b > a else np.float32(0) for a, b in zip(begins, ends, strict=True)]
    )
    assert_same_bits(place.read(wf.segmented_reduce(place(x), (place(begins), place(ends, "u2")), "sum")), expected)


def test_places_in_no_segment_are_zero(place):
    np.full(6, 7), place([7] * 6)  # Memory that a result may be given next.
    assert place.read(wf.scan(place([1] * 6), "sum", offsets=[1, 3, 4])).tolist() == [0, 1, 2, 1, 0, 0]


@OPERATORS
@pytest.mark.parametrize("row", [(), (17,)])
def test_keys(place, op, dtype, row):
    x = noisy((70_000, *row), dtype)
    offsets = np.unique(offsets_for(len(x)))
    firsts = (np.arange(len(offsets) - 1) % 3).astype("i2")
    expected = np.array([fold_rows(x[begin:end], op) for begin, end in itertools.pairwise(offsets)])
    assert_same_bits(
        place.read(wf.reduce_by_key(place(np.repeat(firsts, np.diff(offsets))), place(x), op)), (firsts, expected)
    )


@OPERATORS
@pytest.mark.parametrize("share", [0, 0.02, 0.7])
def test_absent_items_keep_their_places(place, op, dtype, share):
    x = noisy((4500, 33), dtype)
    keep = np.random.default_rng(1).random(x.shape) < share

    def expected(items, flags):
        total = fold([item if flag else None for item, flag in zip(items, flags, strict=True)], op)
        return x.dtype.type(9) if total is None else total

    given, flags = place(x), place(keep)
    assert_same_bits(place.read(wf.reduce(given, op, where=flags, empty=9)), expected(x.ravel(), keep.ravel()))
    for axis in (0, 1):
        found = place.read(wf.reduce(given, op, axis=axis, where=flags, empty=9))
        assert_same_bits(
            found[:30], np.array([expected(x.take(k, 1 - axis), keep.take(k, 1 - axis)) for k in range(30)])
        )
        found = place.read(wf.scan(given, op, axis=axis, where=flags, empty=9)).take(5, 1 - axis)
        line, kept = x.take(5, 1 - axis), keep.take(5, 1 - axis)
        ends = [end for end in (1, 2, 3, 18, 33, 4097, 4500) if end <= len(line)]
        assert_same_bits(found[np.subtract(ends, 1)], np.array([expected(line[:end], kept[:end]) for end in ends]))
    found = place.read(wf.scan(given, op, where=flags, empty=9))
    assert_same_bits(found[[70, 9000]], np.array([expected(x.ravel()[:end], keep.ravel()[:end]) for end in (71, 9001)]))


def test_no_result_depends_on_the_number_of_threads():
    x = noisy(1_000_003)
    ops = ("sum", "var", "logsumexp", "argmax", wf.associative(lambda a, b: a * 0.5 + b))
    results = []
    for threads in (1, 2, 5):
        wf.set_num_threads(threads)
        results.append((wf.reduce(x, ops), wf.scan(x, ops)))
    assert_same_bits(results[1], results[0])
    assert_same_bits(results[2], results[0])


def test_rows_change_with_neither_batch_nor_padding(place):
    row = np.zeros(65_536, "f4")
    row[:4] = 2**24, 1, 1, -(2**24)
    for batch in (1, 8):
        assert place.read(wf.sum(place(np.tile(row, (batch, 1))), 1)).tolist() == [1] * batch
    assert place.read(wf.sum(place(row), exact=True)) == 2
    assert_same_bits(place.read(wf.sum(place([-0.0, 1]), where=place([True, False]))), np.float64(-0.0))
