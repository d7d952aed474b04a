"""Nulls, masks, NaNs and labels: no seed leaks, no mask is dropped, and nothing is paired with the wrong thing."""

import collections
import pickle

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits
from places import needs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NAN = np.nan


class Column:
    """A kind of array that can hold nulls, which are None here."""

    def __init__(self, kind):
        self.kind, self.module = kind, needs(kind if kind in ("pyarrow", "polars") else "pandas")

    def __call__(self, items):
        if self.kind in ("pyarrow", "polars"):
            return (self.module.array if self.kind == "pyarrow" else self.module.Series)(items)
        return self.module.Series(items, dtype=self.kind)

    def read(self, result):
        assert type(result).__module__.startswith(self.module.__name__)
        return (
            needs("pyarrow").chunked_array(result).to_pylist()
            if self.kind == "polars"
            else needs("pyarrow").array(result).to_pylist()
        )

    def is_null(self, result):
        return result.as_py() is None if self.kind == "pyarrow" else result is getattr(self.module, "NA", None)


@pytest.fixture(params=["pyarrow", "polars", "Int64", "int64[pyarrow]"])
def column(request):
    return Column(request.param)


@pytest.mark.parametrize(
    ("op", "first", "of_nulls"),
    [
        ("min", 1, None),
        ("max", 3, None),
        ("mean", 2, None),
        ("var", 1, None),
        (np.bitwise_and, 1, None),
        (lambda _, b: b, 3, None),
        ("count", 2, 0),
        ("sum", 4, 0),
        ("exact_sum", 4, 0),
        ("prod", 3, 1),
        ("any", True, False),
        ("all", True, True),
    ],
)
def test_a_piece_of_nulls_is_null(column, op, first, of_nulls):
    expected, x = [first, of_nulls], column([1, 3, None])
    assert column.read(wf.reduce_by_index(column([1, None, 3]), [0, 1, 0], 2, op)) == expected
    assert column.read(wf.reduce_by_index(x, None, wf.groups([0, 0, 1], 3), op)) == [*expected, of_nulls]
    assert column.read(wf.segmented_reduce(x, [0, 2, 3], op)) == expected
    assert column.read(wf.reduce_by_key([5, 5, 6], x, op)[1]) == expected
    assert (
        column.is_null(wf.reduce(x[2:], op)) == column.is_null(wf.Partial(op).add(x[2:]).result()) == (of_nulls is None)
    )


def test_an_init_or_an_empty_result_fills_a_piece_of_nulls(column):
    x, index = column([1, None, 3]), [0, 1, 0]
    assert column.read(wf.reduce_by_index(x, index, 2, "min", empty=-1)) == [1, -1]
    assert column.read(wf.reduce_by_index(x, index, 2, "min", 2)) == [1, 2]
    assert [column.read(each) for each in wf.reduce_by_index(x, index, 2, "argmax")] == [[3, None], [2, None]]
    assert [column.read(each) for each in wf.reduce_by_index(x, index, 2, ("count", "max"))] == [[2, 0], [3, None]]
    assert column.is_null(wf.min(x[1:2]))
    out = np.full(2, 7)
    with pytest.raises(ValueError, match="null, which out cannot hold"):
        wf.reduce_by_index(x, index, 2, "min", out=out)
    assert out.tolist() == [7, 7]


def test_a_scan_keeps_the_nulls(column):
    x = column([4, None, 3])
    assert column.read(wf.cumsum(x)) == column.read(wf.scan(x, "sum", offsets=[0, 3])) == [4, None, 7]
    assert column.read(wf.scan(column([None, 4, 3]), "min")) == [None, 4, 3]
    assert column.read(wf.Partial("sum").add([1]).scan(x)) == [5, None, 8]
    assert column.read(wf.scan(column([4, None, 3, 1]), "sum", where=[True, True, False, True])) == [4, None, 4, 5]


def test_other_absent_items_give_the_result_so_far():
    x, keep = np.array([4, NAN, 3]), np.array([True, False, True])
    for found in (wf.scan(x, "sum", where=keep), wf.cumsum(wf.masked(x, keep)), wf.nancumsum(x)):
        assert_same_bits(found, np.array([4.0, 4, 7]))


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "mean", "var", "any", "all", "cumsum"])
def test_a_masked_array_follows_numpys_own_rule(name):
    x = np.ma.array([[9, 9], [2, 5]], mask=[[1, 1], [0, 0]])
    assert getattr(wf, name)(x, 1).tolist() == getattr(np.ma, name)(x, 1).tolist()
    assert getattr(wf, name)([x[0], x[1]], 1).tolist() == getattr(np.ma, name)(x, 1).tolist()
    assert name == "cumsum" or getattr(wf, name)(x[0]) is np.ma.masked


def test_a_stored_partial_of_nulls_stays_null():
    partial = wf.Partial("max", axis=0).add(np.ma.array([[1, 2]], mask=[[1, 0]]))
    assert pickle.loads(pickle.dumps(partial)).result().tolist() == [None, 2]
    assert partial.add([[3, 1]]).result().tolist() == [3, 2]


@pytest.mark.parametrize(("name", "seed"), [("min", np.inf), ("max", -np.inf)])
def test_a_piece_of_nans_gives_nan(place, name, seed):
    x, op = place([NAN, 3, NAN]), wf.reducers.skip_nan(name)
    assert_same_bits(place.read(wf.reduce_by_index(x, [0, 1, 0], 3, op)), np.array([NAN, 3, seed]))
    assert_same_bits(place.read(wf.segmented_reduce(x, [0, 1, 3, 3], op)), np.array([NAN, 3, seed]))
    assert_same_bits(place.read(wf.scan(x, op)), np.array([NAN, 3, 3]))
    assert_same_bits(place.read(wf.reduce(x[:, None], op, axis=1)), np.array([NAN, 3, NAN]))
    assert np.isnan(place.read(wf.reduce(x[:1], getattr(wf, f"nan{name}"))))
    assert np.isnan(place.read(wf.Partial(op).add(x[:1]).result()))
    assert np.isnan(place.read(wf.reduce(x[:1], wf.reducers.skip_nan("minmax")))).all()
    assert place.read(wf.reduce(x[:1], op, empty=5)) == place.read(wf.reduce(x[:1], op, 5)) == 5


def test_a_dask_array_keeps_its_mask_and_stays_lazy():
    da, read = needs("dask.array"), []

    def noted(block):
        read.append(block.size)
        return block

    x = da.ma.masked_greater(da.from_array(np.array([1, 1e20, 3]), 1), 1e9)
    x = x.map_blocks(noted, meta=x._meta)
    results = (
        wf.mean(x),
        wf.sum(x, exact=True),
        wf.reduce(x, "max"),
        wf.argmin(x),
        wf.dot(x, x),
        wf.cumsum(x),
        wf.min(x[1:2]),
    )
    assert not read
    *numbers, running, nothing = (each.compute(scheduler="sync") for each in results)
    assert (numbers, running.tolist(), np.ma.is_masked(nothing)) == ([2, 4, 3, 0, 10], [1, None, 4], True)
    with pytest.raises(TypeError, match="lazy"):
        wf.segmented_reduce(x, [0, 3], "sum")


def test_nulls_are_absent_beside_a_dask_array(column):
    ones = needs("dask.array").ones(3, chunks=2)
    assert wf.dot(ones, column([1, None, 3])).compute() == 4
    assert wf.sum(ones, where=column([1, None, 0])).compute() == 1


def test_a_list_of_arrays_loses_no_null(column):
    with pytest.raises(TypeError, match="would lose them"):
        wf.sum([column([1, None]), column([2, 3])])
    assert wf.sum([column([1, 4]), column([2, 3])]) == 10
    assert wf.sum(collections.deque([np.ma.array([1, 50], mask=[0, 1])] * 2)) == 2
    with pytest.raises(TypeError, match="lazy"):
        wf.sum([needs("dask.array").ones(3)] * 2)


def test_pandas_arguments_must_have_the_same_labels():
    pandas = needs("pandas")
    a = pandas.Series([0, 1], ["x", "y"])
    b = a[::-1]
    for call in [
        lambda: wf.dot(a, b),
        lambda: wf.sum([a, b], 0),
        lambda: wf.sum(a, where=b > 0),
        lambda: wf.reduce(wf.zip(a, b), "dot"),
        lambda: wf.sum(wf.masked(a, b > 0)),
        lambda: wf.reduce_by_key(b, a, "sum"),
        lambda: wf.reduce_by_index(a, b, 2, "sum"),
        lambda: wf.reduce_by_index(a, None, wf.groups(b, 2), "sum"),
        lambda: wf.Partial("sum").add(a, where=b > 0),
    ]:
        with pytest.raises(ValueError, match="labels"):
            call()
    assert (wf.dot(a, a + 1), wf.dot(a, b.to_numpy())) == (2, 0)
    assert wf.dot(pandas.Series([1, 2]), pandas.Series([1, 2], pandas.Index([0, 1], "Int64"))) == 5


def test_xarray_is_read_as_its_data():
    xarray, _ = needs("xarray"), needs("dask")
    assert wf.sum(xarray.DataArray([1.0, 2.0])) == 3
    table = xarray.DataArray(np.eye(2), dims=("a", "b"))
    assert wf.sum(table, 0).tolist() == [1, 1]
    for each in (table, table.chunk()):
        for call in (lambda x: wf.dot(x, x.T, axis=(0, 1)), lambda x: wf.reduce(x, "sum", where=x.T > 0)):
            with pytest.raises(ValueError, match="labels"):
                call(each)


@pytest.mark.parametrize(
    "bin_of",
    [lambda t: int(t // 10), lambda t: min(np.int32(t / 10), 5), lambda t: wf.where(t > 99, 1, t.astype("u1") // 10)],
)
def test_a_nan_joins_no_group(place, bin_of):
    x = place([5, NAN, 15, NAN])
    index = wf.transform(x, bin_of)
    for groups in (2, None):
        assert place.read(wf.reduce_by_index(x, index, groups, "count")).tolist() == [1, 1]
    assert place.read(wf.groups(index, 2).offsets).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="position 1 is outside"):
        wf.sum(wf.gather(place([100, 1]), index))


@pytest.mark.parametrize("count", [3, 70_000])
def test_a_plans_order_is_a_permutation(place, count):
    index = np.resize([0, 0, -1, 1, -5], count)
    order = place.read(wf.groups(place(index), 2).order)
    assert order.tolist() == np.argsort(np.where(index < 0, 2, index), kind="stable").tolist()


def test_a_plan_must_be_of_the_index_beside_it(any_place):
    x, plan = any_place([1.0, 2, 4]), wf.groups(any_place([0, 1, -1]), 2)
    assert any_place.read(wf.reduce_by_index(x, any_place([0, 1, -2]), plan, "sum")).tolist() == [1, 2]
    for other in ([1, 0, -1], [0, 1, 1], [0, -1, -1], [0, 0, -1]):
        with pytest.raises(ValueError, match="another index"):
            wf.reduce_by_index(x, any_place(other), plan, "sum")
