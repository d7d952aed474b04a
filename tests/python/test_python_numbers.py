"""A traced function gives what it gives on numbers, by Python's rules where they are Python's; or it is refused."""

import contextlib
import math
import numbers
import types

import numpy as np
import pytest
import warpfold as wf
from places import needs


def mapped(place, x, function):
    return place.read(wf.reduce(wf.transform(place(x), function), lambda a, _: a, axis=()))


@pytest.mark.parametrize(
    ("dtype", "function"),
    [
        ("f4", lambda v: (float(v) > 1) + (float(v) > 2)),
        ("f4", lambda v: (int(v) > 1) + (int(v) ** 2 > 2) - (float(v) ** 2 == 9)),
        ("f4", lambda v: (v > 1) + (v > 2)),
        ("f4", lambda v: (float(v) > 1) + (v > 2)),
        ("f4", lambda v: -(float(v) != 3) + ((float(v) > 1) & (float(v) < 9)) + True),
        ("f4", lambda v: math.isfinite(v) + (math.sqrt(v) > 1) + (math.floor(v) > 0)),
        ("f4", lambda v: (max(float(v), 1) > 2) + (sum([float(v), 1.0]) > 2) + (abs(complex(v).real) > 2)),
        ("f4", lambda v: np.add(float(v) > 1, float(v) > 2)),
        ("f4", lambda v: wf.where(v > 1, True, False) + wf.where(v > 2, True, False)),
        ("f4", lambda v: v if v < 50 else 1e300),
        ("f4", lambda v: v if v < 50 else (1e-300 if v < 150 else 2.0)),
        ("f4", lambda v: v if v < 50 else math.exp(v)),
        ("f4", lambda v: max(math.exp(v), v)),
        ("f4", lambda v: np.exp(float(v)) * v),
        ("u1", lambda v: np.where(v > 0, 2, 1) * v),
        ("i2", math.exp),
        ("f4", math.exp),
        ("u1", lambda v: math.pow(v, 30) + math.hypot(v, 1e200) * math.log(v, 10) / 1e150),
        ("u1", lambda v: v if v > 150 else (1000 if v > 50 else -1)),
        ("u1", lambda v: v if v > 150 else -1),
        ("i1", lambda v: wf.where(v > 50, wf.where(v > 99, 100, 1) * 100, v)),
        ("u1", lambda v: isinstance(int(v), int) + isinstance(v, numbers.Integral) + (v.__class__ == np.uint8)),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_pythons_numbers_follow_pythons_rules(place, dtype, function):
    x = np.array([3, 100, 200 if dtype == "u1" else 60], dtype)
    np.testing.assert_allclose(mapped(place, x, function), [float(function(each)) for each in x], rtol=1e-14)


def test_what_fits_widens_nothing():
    for dtype, function in [
        ("u1", lambda v: v if v > 150 else (255 if v > 50 else 0)),
        ("u1", lambda v: v + wf.where(v > 1, 2, 3) * 2),
        ("f4", lambda v: v if v > 0 else (0.1 if v > -1 else math.inf)),
        ("f4", lambda v: v if v > 0 else float(v) * 0.01),
        ("f4", lambda v: v * math.exp(v)),
        ("f4", np.exp),
        ("f4", lambda v: math.sqrt(v) + math.log(v)),
    ]:
        assert wf.max(wf.transform(np.ones(2, dtype), function)).dtype == dtype
    assert wf.reduce(np.ones(2, "f4"), lambda a, b: math.sqrt(a * a + b * b)).dtype == "f4"
    for module in (math, np):
        assert wf.reduce(np.ones(2, "f4"), lambda a, b, m=module: m.log(m.exp(a) + m.exp(b)), 0.0).dtype == "f4"


def test_an_operators_constant_widens_its_accumulator():
    assert wf.reduce(np.array([1, 0], "u1"), wf.associative(lambda a, b: 1000 if a > b else -1)) == 1000


def test_pandas_finds_a_traced_nan():
    pandas = needs("pandas")
    counts = wf.transform([1, np.nan, 3], lambda v: 10 if pandas.isna(v) else int(pandas.notnull(v)))
    assert wf.sum(counts) == 12


def rounded(v):
    try:
        return round(v)
    except Exception:
        return -1


def logarithm(v):
    try:
        return math.log(v)
    except ValueError:
        return 0.0


def inverse(v):
    with contextlib.suppress(ZeroDivisionError):
        return 1 / float(v)
    return 0.0


def quotient(v):
    try:
        return divmod(v, 2)[0]
    except:  # noqa: E722
        return -1


def doubled_if_integer(v):
    return v * 2 if v > 0 and type(v) == np.int64 else v  # noqa: E721


HELD = types.SimpleNamespace(
    rounded=rounded, doubled=doubled_if_integer, is_true=lambda v: (v > 0) is True, table={1: 5}
)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (rounded, "no value yet"),
        (logarithm, "catches exceptions"),
        (inverse, "catches exceptions"),
        (quotient, "catches exceptions"),
        (lambda v: quotient(v) + 1, "catches exceptions"),
        (lambda v: HELD.rounded(v), "no value yet"),
        (lambda v: len(str(v)), "no text"),
        (lambda v: len(f"{v:.1f}"), "no text"),
        (lambda v: len(repr((v, 1))), "no text"),
        (lambda v: HELD.table.get(v, 0), "hash"),
        (lambda v: math.isnan(v) is True, "`is`"),
        (lambda v: HELD.is_true(v), "`is`"),
        (doubled_if_integer, "isinstance"),
        (lambda v: HELD.doubled(v), "isinstance"),
        (lambda v: id(v) % 7, "no value yet"),
        (lambda v: v.item() if hasattr(v, "item") else 0, "has no item"),
        (lambda v: np.uint64(v) if v > 0 else -1, "uint64"),
    ],
)
def test_what_would_be_misread_is_refused(function, reason):
    with pytest.raises(wf.TraceError, match=reason):
        wf.sum(wf.transform([1, -2], function))


def setting(name):
    try:
        return HELD.table[name]
    except KeyError:
        return 2


def test_code_that_meets_no_symbol_is_free(capsys):
    def scaled(v):
        print(v, type(1) == int)  # noqa: E721, UP003
        return v * setting("scale")

    assert wf.sum(wf.transform([1, 2], scaled)) == 6
    assert capsys.readouterr().out == "<traced int64> True\n"


def test_a_limit_is_found_before_the_work_doubles():
    view, traces = np.ones(3), []

    def add(a, b):
        traces.append(1)
        return a + b

    for _ in range(40):
        view = wf.transform(wf.zip(view, view), add)
    with pytest.raises((TypeError, ValueError), match=r"up to \d+|more than \d+"):
        wf.sum(view)
    assert len(traces) < 1000
