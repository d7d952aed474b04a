"""NumPy's and SciPy's arguments, in their order and by their names, beside those libraries themselves."""

import inspect
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.special
import warpfold as wf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from places import needs

TWINS = {
    name: getattr(np, name)
    for name in wf.__all__
    if hasattr(np, name) and name not in ("dot", "exp", "log", "sqrt", "where")
} | {"norm": np.linalg.norm, "logsumexp": scipy.special.logsumexp}
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((5, 70))
Z = X + 1j * RANDOM.standard_normal(X.shape)


@pytest.mark.parametrize("name", TWINS)
def test_parameters_are_the_twins(name):
    def positional(parameters):
        return [each.name for each in parameters.values() if each.kind != each.KEYWORD_ONLY]

    ours, theirs = (inspect.signature(each).parameters for each in (getattr(wf, name), TWINS[name]))
    assert positional(ours) == positional(theirs)
    assert set(theirs) <= set(ours)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("sum", (1, "f4", None, True, 5, X > 0)),
        ("nanprod", (0, "f4", None, False, 2)),
        ("max", (1, None, True, 1, X < 2)),
        ("argmin", (0, None)),
        ("all", (0, None, True)),
        ("mean", (1, "f4", None, True)),
        ("nanstd", (1, "f4", None, 1, True)),
        ("cumsum", (1, "f4", None)),
        ("norm", (2, 1, True)),
        ("norm", ("fro",)),
        ("logsumexp", (1, abs(X), True)),
    ],
)
def test_positional_arguments_mean_the_same(name, arguments):
    expected = TWINS[name](X, *arguments)
    np.testing.assert_allclose(getattr(wf, name)(X, *arguments), expected, rtol=1e-5, atol=1e-5, strict=True)


def test_a_positional_out_is_filled():
    out = np.zeros(5)
    assert wf.var(X, 1, None, out, 0.5) is out
    np.testing.assert_allclose(out, X.var(1, ddof=0.5))
    assert wf.min(X, 1, out) is out
    np.testing.assert_array_equal(out, X.min(1))


CALLS = {
    "fraction": lambda f, put: f.std(put(X), 1, ddof=1.5),
    "complex": lambda f, put: f.var(put(Z.astype("c8")), 0, correction=1),
    "complex NaN": lambda f, put: f.nanstd(put(np.where(X > 1, complex(1, np.nan), Z)), 1, keepdims=True),
    "mean": lambda f, put: f.var(put(X), 1, mean=put(X[:, :1]), ddof=1),
    "complex mean": lambda f, put: f.std(put(Z), mean=1j),
    "masked": lambda f, put: f.var(put(Z), (0, 1), where=put(X > 0), ddof=0.25),
}


@pytest.mark.parametrize("case", CALLS)
def test_spreads_have_one_answer_everywhere(any_place, case):
    made = CALLS[case](wf, np.asarray)
    np.testing.assert_allclose(made, CALLS[case](np, np.asarray), rtol=8 * np.finfo(made.dtype).eps, strict=True)
    np.testing.assert_array_equal(any_place.read(CALLS[case](wf, any_place)), made, strict=True)


@pytest.mark.parametrize("case", CALLS)
def test_spreads_of_dask_arrays_stay_lazy(case):
    lazy = CALLS[case](wf, lambda items: needs("dask.array").from_array(items, (2, 13)))
    np.testing.assert_array_equal(lazy.compute(), CALLS[case](wf, np.asarray), strict=True)


ODD = st.sampled_from([0.0, 1.0, -1.0, 2.0, -40.0, 30.0, -np.inf, np.nan])


@given(data=st.data(), return_sign=st.booleans(), keepdims=st.booleans(), dtype=st.sampled_from(["f4", "f8"]))
def test_weighted_logsumexp_is_scipys(data, return_sign, keepdims, dtype):
    a = data.draw(arrays.arrays(dtype, arrays.array_shapes(max_side=4), elements=ODD))
    weights = st.sampled_from([0, 1, 3, -2, 0.5])
    b = data.draw(st.none() | weights | arrays.arrays(dtype, a.shape[-1:], elements=weights))
    arguments = (a, data.draw(st.none() | st.integers(-a.ndim, a.ndim - 1)), b, keepdims, return_sign)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        # SciPy too ignores a NaN that has no weight, but only where its result is finite.
        expected = scipy.special.logsumexp(a if b is None else np.where(b == 0, -np.inf, a), *arguments[1:])
    slack = 8 * np.finfo(dtype).eps
    np.testing.assert_allclose(wf.logsumexp(*arguments), expected, rtol=slack, atol=slack, strict=True)


def test_weighted_logsumexp_has_one_answer_everywhere(any_place):
    made = wf.logsumexp(X, 1, Z.imag, return_sign=True)
    np.testing.assert_array_equal(any_place.read(wf.logsumexp(any_place(X), 1, any_place(Z.imag), False, True)), made)
    np.testing.assert_array_equal(wf.logsumexp(needs("dask.array").from_array(X, 9), 1, Z.imag, return_sign=True), made)


def test_weighted_terms_neither_overflow_nor_vanish():
    assert wf.logsumexp([800.0, 800.0, 9000.0], b=[3, -2, 0]) == 800
    assert wf.logsumexp([0.0, -50.0], b=[1, 2]) == pytest.approx(2 * np.exp(-50), rel=1e-14, abs=0)


def test_a_given_mean_of_any_kind():
    large = 1_700_000_000_000_000_000 + np.array([0, 10, 20])
    assert wf.var(large, mean=large[1]) == np.var(large, mean=large[1])
    assert wf.var([0.0, 2.0], mean=1j) == 3
    column = pa.array([1.0, 3.0])
    assert wf.var(column, mean=wf.mean(column)).as_py() == 1


def test_nulls_are_absent():
    column = pd.Series([1.0, None, 4.0, 2.0], [9, 8, 7, 6], dtype="Float64")
    present = column.dropna().to_numpy(float)
    assert wf.var(column, ddof=0.5) == pytest.approx(present.var(ddof=0.5))
    assert wf.var(column, mean=wf.mean(column, keepdims=True)) == pytest.approx(present.var())
    assert wf.logsumexp(column, b=column) == pytest.approx(scipy.special.logsumexp(present, b=present))
    nothing = pa.array([None, None], pa.float64())
    assert not wf.std(nothing, ddof=0.5).is_valid
    assert not wf.logsumexp(nothing, b=2).is_valid


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: wf.var(X, ddof=1, correction=1), "both ddof and correction"),
        (lambda: wf.var(X, ddof=None), "must be a number"),
        (lambda: wf.var(X, ddof=np.nan), "must be finite"),
        (lambda: wf.var(Z, dtype="f8"), "dtype=float64 does not serve"),
        (lambda: wf.var(X[0], mean=X), "does not broadcast"),
        (lambda: wf.norm(X, 1), "no ord=1"),
        (lambda: wf.norm(X, 2), "no ord=2 over 2 axes"),
        (lambda: wf.logsumexp(X, b=1j), "real numbers"),
        (lambda: wf.sum(np.array([1, None])), "object is not supported"),
        (lambda: wf.max(["a"]), "str.* is not supported"),
        (lambda: wf.sum(X.astype(np.longdouble)), "longdouble is not supported"),
    ],
)
def test_the_rest_is_refused_by_name(call, text):
    with pytest.raises((TypeError, ValueError), match=text):
        call()
