"""Each reducer gives one result in every algorithm and place."""

import math
from fractions import Fraction
from pathlib import Path

import known_values
import model
import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, noisy

CASES = [
    *[
        (name, "f4")
        for name in ["prod", "min", "argmax", "minmax", "count", "mean", "var", "norm", "logsumexp", "exact_sum"]
    ],
    *[("sum", dtype) for dtype in ("?", "i1", "u8", "f2", "c8")],
    ("max", "f8"),
    ("argmin", "i2"),
    ("std", "i4"),
    ("any", "c16"),
    ("all", "u1"),
    ("exact_sum", "i4"),
    ("norm", "c16"),
]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_a_piece_gives_what_it_gives_alone_on_the_cpu(place, name, dtype):
    x = noisy((9000, 3), dtype)
    alone = [wf.reduce(x[a:b, 1], name) for a, b in [(0, 0), (0, 5), (5, 9000), (0, 9000)]]

    def pick(found, key):
        return tuple(part[key] for part in found) if isinstance(found, tuple) else found[key]

    assert_same_bits(place.read(wf.reduce(place(x[:, 1]), name)), alone[3])
    in_segments = place.read(wf.segmented_reduce(place(x), [0, 0, 5, 9000], name, check=False))
    for segment in range(3):
        assert_same_bits(pick(in_segments, (segment, 1)), alone[segment])
    running = place.read(wf.scan(place(x[:, 1]), name))
    assert_same_bits((pick(running, 4), pick(running, -1)), (alone[1], alone[3]))


@pytest.mark.parametrize(("name", "shape"), known_values.CASES)
def test_statistics_have_the_bits_that_cpp_is_held_to(place, name, shape):
    items = [known_values.item(model.FLOAT, shape, i) for i in range(known_values.COUNT)]
    x = place([float(item or 0) for item in items], "f4")
    keep = place([item is not None for item in items]) if shape == "gaps" else None
    others = place([float(known_values.item(model.FLOAT, "near", i)) for i in reversed(range(len(items)))], "f4")
    given = wf.zip(x, x) if name == "dot" else wf.zip(x, others) if name in known_values.OF_PAIRS else x
    found = place.read(wf.scan(given, name.replace("stddev", "std"), where=keep))
    digest = 0
    for bits in np.where(np.isnan(found), 0, found.view("u4")):
        digest = (digest * 1000003 + int(bits)) % 2**64
    known = Path(known_values.__file__).with_name("known_values.inc").read_text()
    assert f'{{"{name}", "{shape}", {digest:#018x},' in known


def test_a_tuple_gives_what_each_gives_alone(place):
    x = noisy((50, 301))
    x[3], x[7, 9] = np.nan, np.nan
    ops = (
        "count",
        wf.reducers.skip_nan(wf.reducers.var(ddof=1)),
        np.nanargmin,
        "minmax",
        wf.associative(lambda a, b: a * 0.5 + b),
    )
    empties = (None, -1, (7, -7), None, None)
    expected = tuple(wf.reduce(x, op, axis=1, empty=empty) for op, empty in zip(ops, empties, strict=True))
    found = wf.reduce(place(x), ops, axis=1, empty=empties)
    assert_same_bits(place.read(found), expected)
    assert (expected[1][3], expected[2].index[3], expected[2].value[3]) == (-1, -7, 7)
    assert expected[1][7] == pytest.approx(np.nanvar(x[7], ddof=1), rel=1e-6)
    assert_same_bits(place.read(found[3].max), x.max(1))


def test_an_exact_sum_rounds_once_straight_to_its_result(place):
    x = place([1, 2**-24, 2**-80])  # By way of a double it would tie, and round down.
    assert place.read(wf.sum(x, exact=True, dtype="f4")) == np.float32(1 + 2**-23)
    assert place.read(wf.sum(x, exact=True, out=place(0, "f4"))) == np.float32(1 + 2**-23)
    assert_same_bits(place.read(wf.sum(place([2048, 1, 2**-20], "f2"), exact=True)), np.float16(2050))
    y = noisy(20_001, "f8") * 2.0 ** np.arange(-100, 100, 0.01).repeat(2)[:20_001].round()
    y[::7] = np.nan
    assert place.read(wf.nansum(place(y), exact=True)) == math.fsum(y[y == y])


@pytest.mark.parametrize(
    ("left", "right"),
    [("f4", "f4"), ("f8", "f4"), ("f8", "i8"), ("u8", "i1"), ("u8", "u8"), ("f2", "u8"), ("i4", "i8")],
)
def test_an_exact_dot_rounds_no_product(place, left, right):
    a, b = noisy(300, left), noisy(300, right, seed=5)
    exact = sum(Fraction(x.item()) * Fraction(y.item()) for x, y in zip(a, b, strict=True))
    assert place.read(wf.dot(place(a), place(b), exact=True, dtype="f8")) == float(exact)


def test_the_reported_faults_of_other_libraries(place):
    def of(result):
        return place.read(result).tolist()

    assert of(wf.sum(place([100] * 3, "i1"))) == 300
    assert of(wf.reduce(place([2**32 + 5, 1]), np.add, np.int32(0))) == 4294967302
    assert of(wf.cumsum(place([True] * 300), dtype="u8"))[-1] == 300
    assert of(wf.min(place([np.inf] * 3, "f4"))) == np.inf
    assert (of(wf.argmin(place([7, 8, np.nan, -3]))), of(wf.nanargmin(place([7, 8, np.nan, -3])))) == (2, 3)
    assert of(wf.argmax(place([4.0, 9, 9, 1, 9]))) == 1
    assert of(wf.segmented_reduce(place([-4, -2, -7]), [0, 2, 2, 3], "argmax").index) == [1, -1, 0]
    assert of(wf.segmented_reduce(place([-4, -2, -7]), [0, 2, 2, 3], max, empty=0)) == [-2, 0, -7]
    assert of(wf.cumsum(place([2048, 1, 1, 0], "f2"))) == [2048, 2048, 2050, 2050]
    assert (of(wf.sum(place(np.arange(8))[::2])), of(wf.sum(place(np.arange(8))[::-3]))) == (12, 12)
    assert (of(wf.mean(place([np.inf, 1]))), of(wf.mean(place([1e308, -1e308])))) == (np.inf, 0)


def test_counts_past_32_bits(place):
    total = wf.reduce(wf.iota(2**31 + 3), ("count", "max"), out=(place(0), place(0)))
    assert place.read(total) == (2**31 + 3, 2**31 + 2)
