"""The NumPy-shaped functions beside NumPy. Items are small whole numbers, so that every order gives one sum."""

import warnings

import numpy as np
import pytest
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

REAL = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
TAKE_INITIAL = ["sum", "prod", "min", "max", "nansum", "nanprod", "nanmin", "nanmax"]
STATISTICS = ["mean", "var", "std", "nanmean", "nanvar", "nanstd"]
TAKE_COMPLEX = ["sum", "prod", "any", "all", "nansum", "cumsum", "cumprod", "nancumsum", *STATISTICS]


@st.composite
def inputs(draw, name, dtypes=None):
    dtype = np.dtype(draw(st.sampled_from(dtypes or REAL + ["c8", "c16"] * (name in TAKE_COMPLEX))))
    values = [0, 1] if dtype.kind == "b" else [0, 1, 2] if dtype.kind == "u" else [-1, 0, 1, 2]
    values += [np.nan] * (dtype.kind in "fc") + [1j] * (dtype.kind == "c")
    shape = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3 if "prod" not in name else 2)
    return draw(arrays.arrays(dtype, shape, elements=st.sampled_from([dtype.type(each) for each in values])))


def any_axis(rank):
    return st.none() | st.integers(-rank - 1, rank) if rank else st.none()


def outcome(function, *operands, **options):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return function(*operands, **options)
        except (ValueError, TypeError) as failure:
            return failure


def compare(name, x, place=None, **options):
    expected = outcome(getattr(np, name), x, **options)
    if place is not None and "where" in options:
        options["where"] = place(options["where"])
    found = outcome(getattr(wf, name), x if place is None else place(x), **options)
    if isinstance(expected, Exception):
        assert type(found) is type(expected)
        return
    assert not isinstance(found, Exception), found
    if place is None:
        assert np.isscalar(found) == np.isscalar(expected)
    found = found if place is None else place.read(found)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    slack = 8 * np.finfo(found.dtype).eps if name in STATISTICS else 0
    np.testing.assert_allclose(found, expected, rtol=slack, atol=slack) if slack else np.testing.assert_array_equal(
        found, expected
    )


def draw_options(data, name, x):
    options = {
        "axis": data.draw(any_axis(x.ndim) | arrays.valid_tuple_axes(x.ndim)),
        "keepdims": data.draw(st.booleans()),
    }
    if data.draw(st.booleans()):
        shape = data.draw(st.sampled_from([x.shape, x.shape[1:], tuple(min(side, 1) for side in x.shape)]))
        options["where"] = data.draw(arrays.arrays(bool, shape))
    if name in TAKE_INITIAL and data.draw(st.booleans()):
        options["initial"] = 1
    return options


@pytest.mark.parametrize("name", [*TAKE_INITIAL, *STATISTICS, "any", "all"])
@settings(max_examples=120)
@given(data=st.data())
def test_reductions(name, data):
    x = data.draw(inputs(name))
    options = draw_options(data, name, x)
    if name in ("sum", "prod", "mean") and x.dtype.kind in "biu" and data.draw(st.booleans()):
        options["dtype"] = data.draw(st.sampled_from(["f2", "f4", "c8"] + ["?", "i1", "u2"] * (name != "mean")))
    if name.endswith(("var", "std")):
        options[data.draw(st.sampled_from(["ddof", "correction"]))] = data.draw(st.sampled_from([0, 1, 2, 0.5, 1.5]))
    compare(name, x, **options)


@pytest.mark.parametrize("name", ["sum", "max", "nanmean"])
def test_reductions_in_other_libraries(any_place, name):
    @settings(max_examples=30)
    @given(data=st.data())
    def check(data):
        x = data.draw(inputs(name, ["f4"] if name != "sum" else ["i2"]))
        compare(name, x, any_place, **draw_options(data, name, x))

    check()


@pytest.mark.parametrize("name", ["argmin", "argmax", "nanargmin", "nanargmax"])
@given(data=st.data())
def test_indices(name, data):
    x = data.draw(inputs(name))
    compare(name, x, axis=data.draw(any_axis(x.ndim)), keepdims=data.draw(st.booleans()))


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "nancumsum", "nancumprod"])
@given(data=st.data())
def test_running_results(name, data):
    x = data.draw(inputs(name))
    compare(name, x, axis=data.draw(any_axis(x.ndim)))


@given(data=st.data())
def test_dot_norm_and_logsumexp(data):
    a = data.draw(inputs("sum")).ravel()
    b = np.resize(np.append(data.draw(inputs("sum")), True), a.shape)
    np.testing.assert_array_equal(wf.dot(a, b), outcome(np.dot, a, b), strict=True)
    expected = np.linalg.norm(a)
    np.testing.assert_allclose(wf.norm(a), expected, rtol=4 * np.finfo(expected.dtype).eps, strict=True)
    if a.dtype.kind != "c":
        expected = outcome(np.logaddexp.reduce, a.astype("f8"), initial=-np.inf)
        np.testing.assert_allclose(
            wf.logsumexp(a), expected, rtol=2e-3 if a.dtype == "f2" else 1e-6, atol=1e-3 * (a.dtype == "f2")
        )


def test_dot_is_no_matrix_product():
    x = np.arange(6).reshape(2, 3)
    assert wf.dot(x, [1, 0, 2], axis=1).tolist() == [4, 13]
    with pytest.raises(ValueError, match="no matrix product"):
        wf.dot(x, x)


def test_dtype_converts_the_items_first():
    assert wf.sum([0.5, 0.5], dtype="i4") == 0
    assert wf.sum([2049.0, 2049.0], dtype="f2") == 4096
    assert wf.sum(np.ones((5000, 2), "f2"), 0).tolist() == [5000, 5000]


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: wf.mean([]), "Mean of empty slice"),
        (lambda: wf.var([1], ddof=1), "Degrees of freedom"),
        (lambda: wf.nanmax([np.nan]), "All-NaN"),
    ],
)
def test_warns_as_numpy_does_every_time(call, text):
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match=text) as caught:
            assert np.isnan(call())
        assert caught[0].filename == __file__


def test_a_repeated_call_sees_the_new_array(any_place):
    x = np.arange(12.0).reshape(3, 4)
    for items in (x, x + 1, x.astype("i4"), x.T):
        given = any_place(items)
        for _ in range(3):
            np.testing.assert_array_equal(any_place.read(wf.sum(given, 1)), items.sum(1), strict=True)
            np.testing.assert_array_equal(any_place.read(wf.argmax(given, 0)), items.argmax(0), strict=True)


def test_an_initial_nan_is_skipped_too():
    x = np.array([[1.0, np.nan], [3.0, 2.0]])
    assert wf.nanmax(x, axis=1, initial=np.nan).tolist() == [1.0, 3.0]
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert np.isnan(wf.nanmin(x[:0], initial=np.nan))
