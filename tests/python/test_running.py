"""Reverse scans, running extremes and linear recurrences."""

import itertools
from fractions import Fraction

import model
import numpy as np
import pytest
import rows_model
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_bits, fold, mix, noisy
from places import Place, needs


@pytest.mark.parametrize("kind", ["numpy", "cupy"])
@settings(max_examples=40)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=2), st.booleans(), st.data())
def test_a_reverse_scan_follows_the_definition(kind, shape, exclusive, data):
    place, axis = Place(kind), data.draw(st.integers(0, len(shape) - 1))
    x, keep = noisy(shape, "u4", shape[0]), noisy(shape, "u1") > data.draw(st.sampled_from([0, 100]))
    found = place.read(wf.scan(place(x), mix, 7, axis=axis, where=place(keep), exclusive=exclusive, reverse=True))
    lines = (np.moveaxis(each, axis, -1).reshape(-1, shape[axis]) for each in (x, keep, found))
    for line, flags, results in zip(*lines, strict=True):
        for first, result in enumerate(results, exclusive):
            items = [int(item) if flags[k] and k >= first else None for k, item in enumerate(line)]
            total = fold(items, lambda a, b: mix(a, b) % 2**32)
            assert result == (7 if total is None else mix(total, 7) % 2**32)


@pytest.mark.parametrize("op", ["sum", "prod", "max", "argmin", "mean", "var", "logsumexp", "exact_sum"])
def test_a_reverse_result_is_reduce_without_the_items_before_it(place, op):
    x = noisy(70_001) / 4000 + 1 if op == "prod" else noisy(70_001)
    found = place.read(wf.scan(place(x), op, reverse=True))
    for first in (0, 1, 4095, 33_333, 70_000):
        own = tuple(each[first] for each in found) if isinstance(found, tuple) else found[first]
        assert_same_bits(own, wf.reduce(x, op, where=np.arange(len(x)) >= first))


def test_zeros_at_the_end_change_no_reverse_sum(place):
    x = noisy((3, 1001))
    padded = np.pad(x, [(0, 0), (0, 4000)])
    expected = wf.cumsum(x, 1, reverse=True)
    assert_same_bits(place.read(wf.cumsum(place(padded), 1, reverse=True))[:, :1001], expected)
    assert_same_bits(place.read(wf.cumsum(place(padded.T), 0, reverse=True))[:1001], expected.T)
    offsets = place([0, 1001, 2002, 3003])
    assert_same_bits(place.read(wf.scan(place(x.ravel()), "sum", offsets=offsets, reverse=True)), expected.ravel())
    assert_same_bits(wf.cumsum(needs("dask.array").from_array(x, 300), 1, reverse=True).compute(), expected)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"), [(wf.cummax, np.maximum), (wf.cummin, np.minimum), (wf.logcumsumexp, np.logaddexp)]
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_running_functions_agree_with_numpy(place, ours, theirs, reverse):
    x, way = noisy((50, 3), "f8"), slice(None, None, -1 if reverse else 1)
    x[20, 0], x[:2, 1] = np.nan, -np.inf
    found = place.read(ours(place(x), 0, reverse=reverse))
    np.testing.assert_allclose(found, theirs.accumulate(x[way])[way], rtol=1e-14 * (ours is wf.logcumsumexp))


def loop(a, b, init=0.0, reverse=False):
    """Down the first axis, in double."""
    way = slice(None, None, -1 if reverse else 1)
    steps = zip(*(each[way].astype("f8") for each in np.broadcast_arrays(a, b)), strict=True)
    return np.array(list(itertools.accumulate(steps, lambda h, step: step[0] * h + step[1], initial=init))[1:])[way]


@pytest.mark.parametrize("reverse", [False, True])
class TestRecurrence:
    @pytest.mark.parametrize("dtype", ["f4", "f8"])
    def test_the_bits_are_the_model_s(self, place, reverse, dtype):
        a, b = noisy(150, dtype) / 8 + 0.5, noisy(150, dtype, 1)
        lines = ([Fraction(float(item)) for item in each] for each in (a, b))
        expected = rows_model.linear_recurrence(model.FLOAT if dtype == "f4" else model.DOUBLE, *lines, reverse)
        assert_same_bits(
            place.read(wf.linear_recurrence(place(a), place(b), reverse=reverse)), np.array(expected, dtype)
        )

    def test_a_line_has_the_same_bits_however_it_lies(self, place, reverse):
        for length in (3, 1024, 4099, 100_003):
            a, b = noisy((length, 5)) / 16 + 0.5, noisy((length, 5), "f4", 1)
            alone = wf.linear_recurrence(a[:, 2].copy(), b[:, 2].copy(), reverse=reverse)
            down = wf.linear_recurrence(place(a), place(b), 0, reverse=reverse)
            along = wf.linear_recurrence(place(a.T), place(b.T), reverse=reverse)
            offsets = place(np.arange(6) * length)
            cut = wf.linear_recurrence(place(a.T.ravel()), place(b.T.ravel()), offsets=offsets, reverse=reverse)
            for found in (place.read(down).T, place.read(along), place.read(cut).reshape(5, -1)):
                assert_same_bits(found[2], alone)

    def test_inits_and_broadcasts_agree_with_a_loop(self, place, reverse):
        a, b, init = noisy(4, "f8") / 8, noisy((30, 4), "f8", 1), noisy(4, "f8", 2)
        for decay, start in [(a, init), (0.9, init), (a, 2.0)]:
            given = [each if isinstance(each, float) else place(each) for each in (decay, b, start)]
            found = wf.linear_recurrence(*given[:2], 0, init=given[2], reverse=reverse)
            np.testing.assert_allclose(place.read(found), loop(decay, b, start, reverse), rtol=1e-12)
        offsets, inits = [0, 9, 9, 30], noisy((3, 4), "f8", 3)
        found = wf.linear_recurrence(place(a), place(b), init=place(inits), offsets=place(offsets), reverse=reverse)
        expected = [loop(a, b[:9], inits[0], reverse), loop(a, b[9:], inits[2], reverse)]
        np.testing.assert_allclose(place.read(found), np.concatenate(expected), rtol=1e-12)

    def test_zeros_act_as_in_a_loop_though_a_product_has_overflowed(self, place, reverse):
        way = slice(None, None, -1 if reverse else 1)
        a, b = np.full((2, 300), 1e30, "f4"), np.zeros((2, 300), "f4")
        b[0, -1] = 5  # The state is zero all the way.
        a[1, 0], a[1, 1], a[1, 2], b[1, 0], b[1, -1] = 1, 1, 0, 3, 5  # A zero `a` forgets it.
        found = wf.linear_recurrence(place(a[:, way]), place(b[:, way]), reverse=reverse)
        np.testing.assert_array_equal(place.read(found)[:, way], loop(a.T, b.T).T)

    def test_nan_spreads(self, place, reverse):
        found = place.read(wf.linear_recurrence(place([1, np.nan, 0]), place([0.0, 0, 0]), reverse=reverse))
        assert np.isnan(found).tolist() == [reverse, True, not reverse]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: wf.linear_recurrence(x, x[:, :3]), ValueError, "shape"),
        (lambda x: wf.linear_recurrence(x, x, init=x), ValueError, "the init"),
        (lambda x: wf.linear_recurrence(x * 1j, x), TypeError, "real numbers"),
        (lambda x: wf.linear_recurrence(0.5, 2.0), ValueError, "needs an array"),
    ],
)
def test_bad_input_is_refused_by_name(place, call, error, words):
    with pytest.raises(error, match=words):
        call(place(noisy((2, 4))))
