"""Bad input raises a clear exception, writes nothing, and leaves the library usable."""

import numpy as np
import pytest
import warpfold as wf


def first(a, _):
    return a


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (
            lambda p, x, out: wf.segmented_reduce(x, p([0, 3, 2]), "sum", out=out),
            ValueError,
            "segment 1 runs from 3 to 2",
        ),
        (lambda p, x, out: wf.segmented_reduce(x, p([0, 1, 5]), "sum", out=out), ValueError, "end <= 4"),
        (lambda p, x, out: wf.scan(x[:2], "sum", offsets=p([-1, 2]), out=out), ValueError, "runs from -1"),
        (lambda p, x, out: wf.segmented_reduce(x, p([0.0, 1, 2]), "sum", out=out), TypeError, "must hold integers"),
        (lambda p, x, out: wf.segmented_reduce(x, [], "sum"), ValueError, "there are no offsets"),
        (lambda p, x, out: wf.segmented_reduce(x, p([[0, 1, 2]]), "sum", out=out), ValueError, "must have one axis"),
        (lambda p, x, out: wf.segmented_reduce(x, [0, 1, 2], first, out=out), TypeError, "give an init, or an empty"),
        (lambda p, x, out: wf.cumsum(wf.gather(x, p([0, 4])), out=out), ValueError, "index 4 at position 1"),
        (lambda p, x, out: wf.sum(wf.gather(x.reshape(2, 2), p([-1])), 0, out=out), ValueError, "index -1"),
        (lambda p, x, out: wf.reduce_by_key(p([1, 2]), x, "sum"), ValueError, "holds 2 items and another 4"),
        (lambda p, x, out: wf.sum(x, out=out), ValueError, r"out has the shape \(2,\)"),
        (lambda p, x, out: wf.cumsum(p([1j, 2]), out=out), TypeError, "would lose part"),
        (lambda p, x, out: wf.cumsum(out[::-1], out=out), ValueError, "overlaps"),
        (lambda p, x, out: wf.sum(x, out=[0]), TypeError, "must be an array"),
        (lambda p, x, out: wf.nanargmax(p([[1, 2], [np.nan] * 2]), 1, out=out), ValueError, "All-NaN"),
        (lambda p, x, out: wf.reduce(x[:0], first), ValueError, "no item is present"),
        (lambda p, x, out: wf.sum(x, where=p([True] * 3)), ValueError, "does not broadcast"),
        (lambda p, x, out: wf.sum(x, where=x), TypeError, "mask must hold bools"),
        (lambda p, x, out: wf.reduce(x, "median"), ValueError, "no reducer called 'median'"),
        (lambda p, x, out: wf.reduce(x, "mean", 1), TypeError, "takes no init"),
        (lambda p, x, out: wf.reduce(x, 3), TypeError, "op is 3"),
        (lambda p, x, out: wf.reduce(x, np.add, "zero"), TypeError, "not supported"),
        (lambda p, x, out: wf.reduce(x, first, (0, 0)), TypeError, "wf.transform"),
        (lambda p, x, out: wf.reduce(p([1], "i1"), wf.OpKind.PLUS, 300), OverflowError, "300"),
        (lambda p, x, out: wf.max(p([1j])), TypeError, "not for items of complex128"),
        (lambda p, x, out: wf.sum(wf.zip(x, x)), TypeError, "takes numbers"),
        (lambda p, x, out: wf.sum(x, stream="fast"), TypeError, "the stream is"),
    ],
)
def test_is_refused(place, call, error, text):
    x, out = place([1.0, 2, 3, 4]), place([7.0, 8.0])
    with pytest.raises(error, match=text):
        call(place, x, out)
    assert place.read(out).tolist() == [7, 8]
    assert place.read(wf.sum(x)) == 10


@pytest.mark.parametrize(
    "x", [["a"], [None], [2**70], np.zeros(2, "g"), np.zeros(2, [("a", "M8[s]")]), np.zeros(2, [("a", "O")]), {1, 2}]
)
def test_an_unsupported_dtype_is_named(x):
    with pytest.raises(TypeError, match=r"dtype \w+.* is not supported|a set is not an array"):
        wf.sum(x)


def test_out_must_be_writable():
    out = np.zeros(2)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        wf.cumsum([1.0, 2.0], out=out)
    with pytest.raises(ValueError, match="repeats its items"):
        wf.cumsum([1.0, 2.0], out=np.lib.stride_tricks.as_strided(np.zeros(2), (2,), (0,)))


def test_the_host_takes_no_stream_and_no_gpu_code():
    with pytest.raises(ValueError, match="on the host"):
        wf.sum(np.ones(2), stream=1)
    with pytest.raises(ValueError, match="only for the GPU"):
        wf.reduce(np.ones(2), wf.CudaOperator("f", source="double f(double a, double) { return a; }"))
    with pytest.raises(ValueError, match="1 or more"):
        wf.set_num_threads(0)


def test_limits_are_named():
    with pytest.raises(TypeError, match="up to 256 numbers"):
        wf.reduce(np.zeros(1, [("many", "u1", 10**6)]), first)
    with pytest.raises(ValueError, match="limit is 8"):
        wf.sum(np.zeros((3,) * 10)[(slice(2),) * 10])
    with pytest.raises(ValueError, match="the limit is 32"):
        wf.sum(np.zeros((1,) * 33))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wf.dot([1, 2, 3], [2]), r"dot of the shapes \(3,\) and \(1,\)"),
        (lambda: wf.sum(x for x in [1]), "a generator is not an array"),
        (lambda: wf.reduce(wf.zip([1], [2]), lambda p, q: p + q), "one by one"),
    ],
)
def test_a_slip_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
