"""`reduce_then_transform`, softmax and the norms: against the model in fractions, and however the lines lie."""

from fractions import Fraction

import ml_dtypes
import model
import numpy as np
import pytest
import rows_model
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_bits, fold_rows, mix, noisy
from places import Place, needs

NAMES = ["softmax", "log_softmax", "rms_norm", "layer_norm"]
SOFTMAXES = NAMES[:2]
inf, nan = np.inf, np.nan


def exact(items):
    return [Fraction(float(each)) for each in items]


def run(name, x, weight=None, bias=None, **options):
    parts = {"rms_norm": {"weight": weight}, "layer_norm": {"weight": weight, "bias": bias}}.get(name, {})
    return getattr(wf, name)(x, **parts, **options)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", NAMES)
def test_the_bits_are_the_model_s(place, name, dtype):
    r = model.FLOAT if dtype == "f4" else model.DOUBLE
    for width in (1, 5, 37, 256):
        x, weight, bias = noisy((2, width), dtype) + 3, noisy(width, dtype, 1), noisy(width, dtype, 2)
        rest = {"rms_norm": (exact(weight), 1e-6), "layer_norm": (exact(weight), exact(bias), 1e-5)}.get(name, ())
        expected = np.array([getattr(rows_model, name)(r, exact(line), *rest) for line in x], dtype)
        assert_same_bits(place.read(run(name, place(x), place(weight), place(bias))) + 0, expected)


@pytest.mark.parametrize("name", NAMES)
def test_a_line_has_the_same_bits_on_every_route(place, name):
    """In lanes, a warp, a block, a cluster, and in pieces; alone, in a batch, unaligned, and down a column."""
    for width in (7, 96, 1000, 5003, 40_000, 300_001):
        x, weight, bias = noisy((3, width + 1)), noisy(width, "f4", 1), noisy(width, "f4", 2)
        alone = run(name, x[1, 1:].copy(), weight, bias)
        for lines in (place(x[:, 1:]), place(x)[:, 1:], place(x[:, 1:].T).T):
            assert_same_bits(place.read(run(name, lines, place(weight), place(bias)))[1], alone)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", NAMES)
def test_halves_compute_in_float32_and_round_once(name, half):
    x, weight, bias = (noisy(shape, "f4", seed).astype(half) for seed, shape in enumerate([(5, 1031), 1031, 1031]))
    wide = run(name, *(each.astype("f4") for each in (x, weight, bias)))
    assert_same_bits(run(name, x, weight, bias), wide.astype(half))
    assert_same_bits(run(name, x, weight.astype("f4"), bias.astype("f4")), wide.astype(half))


@pytest.mark.parametrize("name", SOFTMAXES)
def test_padding_at_the_end_changes_nothing(place, name):
    x, lengths = noisy((4, 3000)), np.array([[1], [700], [2049], [3000]])
    keep = np.arange(3000) < lengths
    masked = place.read(run(name, place(np.where(keep, x, nan)), where=place(keep)))
    assert_same_bits(place.read(run(name, place(np.where(keep, x, -inf)))), masked)
    for line, found, (length,) in zip(x, masked, lengths, strict=True):
        assert_same_bits(found[:length], run(name, line[:length]))
    assert np.all(masked[~keep] == (0 if name == "softmax" else -inf))


@pytest.mark.parametrize("name", SOFTMAXES)
def test_any_axis_and_segments(place, name):
    x = noisy((300, 5, 33))
    for axis in (0, 1):
        expected = np.moveaxis(run(name, np.moveaxis(x, axis, -1).copy()), -1, axis)
        assert_same_bits(place.read(run(name, place(x), axis=axis)), expected)
    assert_same_bits(place.read(run(name, place(x), axis=None)), run(name, x.ravel()).reshape(x.shape))
    offsets = np.array([0, 1, 1, 40, 297, 300])
    for items in (x[:, 0, 0], x[:, 0]):
        expected = np.concatenate([run(name, each, axis=0) for each in np.split(items, offsets[1:-1])])
        assert_same_bits(place.read(run(name, place(items), offsets=place(offsets))), expected)


def test_lines_at_the_edges(place):
    big = np.finfo("f4").max
    x = place([[2, 2], [-inf, -inf], [nan, 1], [inf, 1], [big, -big], [-inf, 5], [big, big]], "f4")
    halves, none = [0.5, 0.5], [nan, nan]
    np.testing.assert_array_equal(place.read(wf.softmax(x)), [halves, none, none, none, [1, 0], [0, 1], halves])
    np.testing.assert_array_equal(place.read(wf.log_softmax(x))[1:6], [none, none, none, [0, -inf], [-inf, 0]])
    np.testing.assert_array_equal(place.read(wf.layer_norm(x)), [[0, 0], none, none, none, [0, 0], none, [0, 0]])
    np.testing.assert_array_equal(place.read(wf.rms_norm(x))[2:5], [none, [nan, 0], [0, 0]])
    for width in (1, 3, 1000):
        assert not place.read(wf.layer_norm(place(np.full((2, width), 0.1, "f4")))).any()
    for name in NAMES:
        for shape in ((0, 4), (4, 0)):
            assert place.read(run(name, place(np.zeros(shape, "f4")))).shape == shape
    assert not place.read(wf.softmax(x, where=place([False, False]))).any()


def test_layer_norm_is_accurate_far_from_zero(place):
    x = noisy((4, 4099)) + np.float32(1e6)
    apart = x - x.mean(-1, "f8", keepdims=True)
    expected = apart / np.sqrt((apart**2).mean(-1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(place.read(wf.layer_norm(place(x))), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_input_as_users_hold_it(name):
    x, weight = noisy((40, 130)), noisy(130, "f4", 1)
    expected = run(name, x, weight, weight)
    assert_same_bits(run(name, x.astype(">f4"), weight.astype(">f4"), weight), expected)
    assert_same_bits(run(name, x[::-1, ::-1].copy()[::-1, ::-1], weight, weight), expected)
    assert_same_bits(run(name, needs("dask.array").from_array(x, (7, 50)), weight, weight).compute(), expected)
    assert_same_bits(run(name, [[1, 2, 4]]), run(name, np.array([[1.0, 2, 4]])))
    out = x.copy()
    assert run(name, out, weight, weight, out=out) is out
    assert_same_bits(out, expected)
    with pytest.raises(ValueError, match="the output overlaps the input"):
        run(name, x[:-1], weight, weight, out=x[1:])


def test_nulls_stay_null():
    pa, x = needs("pyarrow"), np.ma.array([1.0, 9.0, 2.0], mask=[False, True, False])
    first, last = wf.softmax([1.0, 2.0])
    assert wf.softmax(x).tolist() == [first, None, last]
    assert wf.softmax(pa.chunked_array([[1.0], [None, 2.0]])).to_pylist() == [first, None, last]


@pytest.mark.parametrize("kind", ["numpy", "cupy"])
@settings(max_examples=40)
@given(st.lists(st.integers(1, 70), min_size=1, max_size=3), st.data())
def test_any_fold_and_function_follow_the_definition(kind, shape, data):
    place, axis = Place(kind), data.draw(st.integers(-len(shape), len(shape) - 1))
    x = noisy(shape, "u4", shape[0])
    totals = np.expand_dims(fold_rows(np.moveaxis(x, axis, 0), mix), axis)
    found = wf.reduce_then_transform(place(x), mix, lambda item, total: item ^ total, axis=axis)
    assert_same_bits(place.read(found), x ^ totals)


def test_totals_are_those_of_reduce(place):
    x, keep = noisy((9, 777)), noisy((9, 777), "?")
    mean, spread = (wf.reduce(x, op, axis=1, where=keep)[:, None] for op in ("mean", "std"))
    found = wf.reduce_then_transform(place(x), ("mean", "std"), lambda v, t: (v - t[0]) / t[1], where=place(keep))
    assert_same_bits(place.read(found), np.where(keep, (x - mean) / spread, 0))
    offsets = np.array([2, 2, 5, 8])
    found = wf.reduce_then_transform(place(x), "max", lambda v, top: (v == top, top), offsets=place(offsets))
    tops = np.zeros_like(x)
    tops[2:5], tops[5:8] = x[2:5].max(0), x[5:8].max(0)
    assert_same_bits(place.read(found), (x == tops, tops))


def test_a_function_sees_its_closure_as_it_is_at_the_call(place):
    x, factor = place([1.0, 3.0]), 1

    def share(item, total):
        return item * factor / total

    assert place.read(wf.reduce_then_transform(x, "sum", share)).tolist() == [0.25, 0.75]
    factor = 100
    assert place.read(wf.reduce_then_transform(x, "sum", share)).tolist() == [25, 75]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: wf.rms_norm(x, weight=x[0, :3]), ValueError, r"weight has the shape \(3,\), but must have \(4,\)"),
        (lambda x: wf.layer_norm(x, bias=x), ValueError, "bias has the shape"),
        (lambda x: wf.layer_norm(x, eps=-1), ValueError, "eps"),
        (lambda x: wf.softmax(x, 2), (ValueError, IndexError), "axis"),
        (lambda x: wf.softmax(x, dtype="i4"), TypeError, "name a float type"),
        (lambda x: wf.softmax(x * 1j), TypeError, "real numbers"),
        (lambda x: wf.softmax(x, 1, offsets=[0, 2]), ValueError, "offsets cut the first axis"),
        (lambda x: wf.softmax(x, offsets=[0, 3]), ValueError, "segment 0 runs from 0 to 3"),
        (lambda x: wf.reduce_then_transform(x, "sum", "max"), TypeError, "pass a function"),
    ],
)
def test_bad_input_is_refused_by_name(place, call, error, words):
    with pytest.raises(error, match=words):
        call(place(noisy((2, 4))))
