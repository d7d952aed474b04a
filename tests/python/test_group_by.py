"""Plans from real keys, and their `reduce`, `scan` and `spread`."""

import datetime
import pickle

import numpy as np
import pytest
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_bits, fold_rows, mix, noisy, scan_rows
from places import Place, needs

NAMES = ["pear", None, "fig", "pear", "apple", "fig"]
DAYS = [name and datetime.datetime(2020, 1, {"apple": 1, "fig": 2, "pear": 3}[name]) for name in NAMES]
FLOATS = [2.5, np.nan, -0.0, 2.5, -np.inf, 0.0]
COLUMNS = {
    "list": lambda: NAMES,
    "objects": lambda: np.array(NAMES, object),
    "strings": lambda: np.array(NAMES, np.dtypes.StringDType(na_object=None)),
    "masked": lambda: np.ma.masked_equal(np.array([name or "" for name in NAMES]), ""),
    "swapped": lambda: np.array(FLOATS, ">f4"),
    "days": lambda: np.array(DAYS, "M8[D]"),
    "large": lambda: np.ma.masked_equal(np.array([2**64 - 1, 7, 2**64 - 2, 2**64 - 1, 2**64 - 3, 2**64 - 2], "u8"), 7),
    "narrow": lambda: np.ma.masked_equal(np.array([127, 7, 126, 127, 125, 126], "i1"), 7),
    "pandas": lambda: needs("pandas").Series(NAMES),
    "pandas_categories": lambda: needs("pandas").Categorical(NAMES, ["apple", "date", "fig", "pear"]),
    "pandas_zone": lambda: needs("pandas").Series(DAYS).dt.tz_localize("Asia/Tokyo"),
    "pandas_floats": lambda: needs("pandas").Series(
        needs("pandas").arrays.ArrowExtensionArray(needs("pyarrow").array(FLOATS))
    ),
    "arrow": lambda: needs("pyarrow").chunked_array([NAMES[:2], NAMES[2:]]),
    "arrow_dictionary": lambda: needs("pyarrow").chunked_array([NAMES[:2], NAMES[2:]]).dictionary_encode(),
    "arrow_floats": lambda: needs("pyarrow").array(FLOATS),
    "arrow_days": lambda: needs("pyarrow").array(DAYS).cast("date32"),
    "polars": lambda: needs("polars").Series("k", NAMES),
    "polars_categories": lambda: needs("polars").Series("k", NAMES, needs("polars").Categorical),
    "polars_enum": lambda: needs("polars").Series(
        "k", ["a", None, "m", "a", "z", "m"], needs("polars").Enum(list("zqma"))
    ),
}


def listed(column):
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


@pytest.mark.parametrize("name", COLUMNS)
def test_keys_are_sorted_and_keep_their_type(name):
    column = COLUMNS[name]()
    plan = pickle.loads(pickle.dumps(wf.group_by(column)))
    assert plan.reduce(2.0 ** np.arange(6), "sum").tolist() == [16, 36, 9]
    assert listed(plan.keys) == [listed(column)[k] for k in (4, 2, 0)]
    if name not in ("list", "swapped"):
        assert getattr(plan.keys, "type", None) == getattr(column, "type", None)
        assert getattr(plan.keys, "dtype", None) == getattr(column, "dtype", None)


@pytest.mark.parametrize("kind", ["numpy", "cupy"])
@settings(max_examples=25)
@given(st.lists(st.integers(1, 30), min_size=1, max_size=3), st.data())
def test_each_method_follows_the_definition_along_any_axis(kind, shape, data):
    place, axis = Place(kind), data.draw(st.integers(-len(shape), len(shape) - 1))
    x = noisy(shape, "u4")
    rows = np.moveaxis(x, axis, 0)
    pairs = data.draw(
        st.lists(st.tuples(st.sampled_from([0.5, -3.0, np.nan]), st.booleans()), min_size=len(rows), max_size=len(rows))
    )
    first, second = map(np.array, zip(*pairs, strict=True))
    plan = wf.group_by(place(first), place(second))
    keys = sorted({pair for pair in pairs if pair[0] == pair[0]})
    assert list(zip(*(each.tolist() for each in plan.keys), strict=True)) == keys

    totals, running, spread = np.zeros((len(keys), *rows.shape[1:]), "u4"), np.full_like(rows, 7), np.full_like(rows, 7)
    for number, key in enumerate(keys):
        own = (first == key[0]) & (second == key[1])
        spread[own] = totals[number] = fold_rows(rows[own], mix)
        running[own] = scan_rows(rows[own], mix)
    results = plan.reduce(place(x), mix, axis)
    found = results, plan.scan(place(x), mix, axis, empty=7), plan.spread(results, axis, empty=7)
    assert_same_bits(place.read(found), tuple(np.moveaxis(each, 0, axis) for each in (totals, running, spread)))


def test_a_plan_from_an_index_has_the_methods_too(any_place):
    place = any_place
    plan, x = wf.groups(place([2, -1, 0, 2, 2]), 4), place([1.0, 9.0, 2.0, 8.0, 4.0])
    assert place.read(plan.reduce(x, "sum")).tolist() == [2, 0, 13, 0]
    assert_same_bits(place.read(plan.spread(plan.reduce(x, "max"))), np.array([8, np.nan, 2, 8, 8]))
    assert_same_bits(place.read(plan.scan(x, "sum", exclusive=True)), np.array([0, np.nan, 0, 1, 9]))
    assert place.read(plan.scan(x, "argmax").index).tolist() == [0, -1, 2, 3, 3]
    with pytest.raises(ValueError, match="pass empty="):
        plan.spread(plan.reduce(x, "count"))


def test_strings_group_the_arrays_of_any_library(any_place):
    plan, x = wf.group_by(NAMES, any_place([1, 1, 1, 2, 1, 1])), any_place(2.0 ** np.arange(6))
    assert any_place.read(plan.reduce(x, "sum")).tolist() == [16, 36, 1, 8]
    assert plan.keys[0].tolist() == ["apple", "fig", "pear", "pear"]
    plan = wf.group_by(NAMES)
    assert_same_bits(any_place.read(plan.scan(x, "sum")), np.array([1, np.nan, 4, 9, 16, 36]))


def test_torch_gradients_pass_through_a_plan_of_strings():
    x = needs("torch").ones(2, 6, requires_grad=True)
    wf.group_by(NAMES).reduce(x, "mean", 1).sum().backward()
    assert x.grad.tolist() == [[0.5, 0, 0.5, 0.5, 1, 0.5]] * 2


def test_series_come_back_with_their_labels():
    pandas = needs("pandas")
    table = pandas.DataFrame(
        {"a": NAMES, "b": [1, 1, 1, 2, 1, 1], "x": pandas.array([1, 2, None, 8, 16, 32])}, list("uvwxyz")
    )
    for keys in (["a"], ["a", "b"]):
        plan, theirs = wf.group_by(*(table[key] for key in keys)), table.groupby(keys).x
        pandas.testing.assert_series_equal(plan.reduce(table.x, "first"), theirs.first())
        pandas.testing.assert_series_equal(plan.scan(table.x, "sum"), theirs.cumsum())
        pandas.testing.assert_series_equal(plan.spread(plan.reduce(table.x, "max")), theirs.transform("max"))
    with pytest.raises(ValueError, match="different labels"):
        plan.scan(table.x[::-1], "sum")
    with pytest.raises(ValueError, match="different labels"):
        plan.spread(plan.reduce(table.x, "max")[::-1])


def test_polars_and_arrow_come_back_with_nulls():
    plan, items = wf.group_by(NAMES), [1, 2, None, 8, None, 32]
    assert plan.reduce(needs("pyarrow").array(items), "mean").to_pylist() == [None, 32, 4.5]
    found = plan.scan(needs("polars").Series("x", items), "sum")
    assert (found.name, found.to_list()) == ("x", [1, None, None, 9, None, 32])


@pytest.mark.parametrize("keys", [[], [None, None], np.full(2, np.nan)])
def test_no_rows_and_no_keys_are_ordinary(keys):
    plan, x = wf.group_by(keys, keys), np.ones(len(keys))
    assert len(plan.keys[0]) == len(plan.reduce(x, "sum")) == 0
    assert_same_bits((plan.scan(x, "sum"), plan.spread(plan.reduce(x, "mean"))), (x * np.nan, x * np.nan))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: wf.group_by([1, 2], [1]), ValueError, r"lengths \[2, 1\]"),
        (lambda: wf.group_by([1, "a"]), TypeError, "cannot be sorted"),
        (lambda: wf.group_by(needs("pandas").Series([1, "a"])), TypeError, "cannot be sorted"),
        (lambda: wf.group_by(np.ones((2, 2))), ValueError, "one axis"),
        (lambda: wf.group_by("name"), ValueError, "one axis"),
        (lambda: wf.group_by([1, 2]).reduce([1.0], "sum"), ValueError, "2"),
        (lambda: wf.group_by([1, 2]).scan([1.0, 2.0, 3.0], "sum"), ValueError, "has 2 items, but the axis has 3"),
        (lambda: wf.group_by([1, 2]).spread([1.0, 2.0, 3.0]), ValueError, "has 2 groups, but the axis has 3"),
    ],
)
def test_is_refused(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_spread_refuses_results_in_another_order():
    keys = needs("pandas").Series([0, 1, 2, 2, 2, 1])
    for plan in (wf.groups(keys, 3), wf.group_by(keys)):
        assert plan.spread(keys.value_counts().sort_index()).tolist() == [1, 2, 3, 3, 3, 2]
        with pytest.raises(ValueError, match="different labels"):
            plan.spread(keys.value_counts())


def test_an_ordered_dictionary_may_hold_nulls_and_repeats():
    keys = needs("pyarrow").DictionaryArray.from_arrays([0, 1, 2, 3], ["b", None, "b", "a"], ordered=True)
    plan = wf.group_by(keys)
    assert (plan.keys.to_pylist(), plan.reduce([1, 2, 4, 8], "sum").tolist()) == (["b", "a"], [5, 8])


def test_keys_may_be_wide_or_of_another_byte_order():
    pandas, polars = needs("pandas"), needs("polars")
    wide = polars.Series([2**100, 1, 2**100], dtype=polars.Int128)
    for keys in (pandas.Series(np.array([3, 1, 3], ">i4")), wide):
        assert wf.group_by(keys).reduce([1, 2, 4], "sum").tolist() == [2, 5]
    with pytest.raises(TypeError, match="Int128"):
        wf.sum(wide)
