"""A repeated call is not prepared again, and gives what it would if it were."""

import concurrent.futures
import functools
import gc
import math
import operator
import pickle
import random
import sys
import types
import weakref

import numpy as np
import pytest
import warpfold as wf
from places import needs
from warpfold import _native
from warpfold._core import cache


@pytest.fixture
def prepared(monkeypatch):
    """Lists the calls that Python has to prepare."""
    calls, afresh = [], cache._afresh
    monkeypatch.setattr(cache, "_afresh", lambda *given: calls.append(None) or afresh(*given))
    return calls


def table(rows, columns, seed=0):
    return np.random.default_rng([rows, columns, seed]).integers(-9, 9, (rows, columns)).astype("f4")


def into(put, shape, call):
    out = put(np.full(shape, 77, "f4"))
    assert call(out) is out
    return out


def by_group(x, count):
    return np.array([x[group::count].sum(0) for group in range(count)])


def compute(x, put):
    out = put(np.zeros(1, "f4"))
    wf.reduce_into(put(x[0]), out, wf.OpKind.PLUS, np.array([3], "f4"), num_items=x.shape[1])
    return out


# Each has a call, and NumPy's answer.
FORMS = {
    "flat": (lambda x, put: wf.sum(put(x)), np.sum),
    "axes": (lambda x, put: wf.max(put(x), axis=(0,), keepdims=True), lambda x: x.max(0, keepdims=True)),
    "strided": (lambda x, put: wf.sum(put(x).T[1:], 1), lambda x: x.T[1:].sum(1)),
    "where": (
        lambda x, put: wf.sum(put(x), 1, where=put(x[:1] > 0), initial=2),
        lambda x: x.sum(1, where=x[:1] > 0) + 2,
    ),
    "out": (lambda x, put: into(put, len(x), lambda out: wf.sum(put(x), 1, out=out)), lambda x: x.sum(1)),
    "argmax": (lambda x, put: wf.argmax(put(x), 1), lambda x: x.argmax(1)),
    "dot": (lambda x, put: wf.dot(put(x), put(x[0]), 1), lambda x: x @ x[0]),
    "cumsum": (lambda x, put: wf.cumsum(put(x)), np.cumsum),
    "scan": (lambda x, put: wf.scan(put(x), operator.add, axis=0), lambda x: x.cumsum(0)),
    "gaps": (
        lambda x, put: wf.scan(put(x), "sum", offsets=put(np.array([1, len(x)]))),
        lambda x: np.vstack([x[:1] * 0, x[1:].cumsum(0)]),
    ),
    "pair": (lambda x, put: wf.reduce(put(x), ("min", "minmax"), axis=1)[1].max, lambda x: x.max(1)),
    "traced": (lambda x, put: wf.reduce(put(x), lambda a, b: a + b + 1), lambda x: x.sum() + x.size - 1),
    "view": (
        lambda x, put: wf.sum(wf.transform(wf.zip(put(x), put(x[0])), lambda a, b: a * b), 0),
        lambda x: (x * x[0]).sum(0),
    ),
    "segments": (
        lambda x, put: wf.segmented_reduce(put(x), put(np.arange(0, len(x), 2)), "sum"),
        lambda x: np.add.reduceat(x, np.arange(0, len(x), 2))[:-1],
    ),
    "index": (
        lambda x, put: wf.reduce_by_index(put(x), put(np.arange(len(x)) % (len(x) // 3)), len(x) // 3, "sum"),
        lambda x: by_group(x, len(x) // 3),
    ),
    "plan": (
        lambda x, put: wf.reduce_by_index(put(x), None, wf.groups(put(np.arange(len(x)) % (len(x) // 3))), "sum"),
        lambda x: by_group(x, len(x) // 3),
    ),
    "compute": (compute, lambda x: x[:1].sum(1) + 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_new_lengths_need_no_preparing(any_place, prepared, form):
    if any_place.name == "jax" and form in ("out", "compute"):
        pytest.skip("JAX's arrays cannot be written")
    call, expected = FORMS[form]
    for number, shape in enumerate([(11, 40), (23, 70), (700, 41), (11, 40)]):
        x = table(*shape, number)
        np.testing.assert_array_equal(any_place.read(call(x, any_place)), expected(x), strict=True)
    assert len(prepared) <= 1


@pytest.mark.parametrize("form", FORMS)
def test_lengths_that_coincide_are_not_confused(form):
    call, expected = FORMS[form]
    shapes = [(rows, columns) for rows in (3, 4, 6, 7, 9) for columns in (2, 3, 4, 6, 9)]
    for shape in random.Random(0).sample(shapes * 2, len(shapes) * 2):
        x = table(*shape)
        np.testing.assert_array_equal(call(x, np.array), expected(x), strict=True)


def test_what_depends_on_lengths_is_bound_to_them(prepared):
    for rows, width in [(5, 3), (6, 4), (5, 3), (6, 4), (5, 4)]:
        x, index = table(rows, width), np.array([rows - 1, 0])
        np.testing.assert_array_equal(wf.sum(wf.gather(x, index), 0), x[index].sum(0))
    assert len(prepared) <= 3
    out, x = np.zeros(1, "f4"), np.arange(9, dtype="f4")
    for count in (9, 4, 5, 4, 9):
        wf.reduce_into(x, out, "sum", num_items=count)
        assert out[0] == x[:count].sum()
    with pytest.raises(ValueError, match="holds 9"):
        wf.reduce_into(x, out, "sum", num_items=10)


def test_a_bound_call_keeps_every_check():
    x, offsets = table(6, 5), np.array([0, 2, 6])
    for _ in range(2):
        wf.sum(x, 1, out=np.zeros(6, "f4"))
        wf.cumsum(x, out=np.zeros(30, "f4"))
        wf.segmented_reduce(x, offsets, "sum")
        wf.var(x, 1, ddof=4)
    with pytest.raises(ValueError, match="overlap"):
        wf.sum(x, 1, out=x.reshape(-1)[:6])
    with pytest.raises(ValueError, match="read-only"):
        wf.sum(x, 1, out=np.frombuffer(bytes(24), "f4"))
    with pytest.raises(ValueError, match="has the shape"):
        wf.cumsum(x, out=np.zeros(31, "f4"))
    with pytest.raises(ValueError, match=r"^warpfold: segmented_reduce: segment 1"):
        wf.segmented_reduce(x, np.array([0, 2, 7]), "sum")
    with pytest.warns(RuntimeWarning, match="Degrees of freedom") as caught:
        wf.var(table(6, 4), 1, ddof=4)
    assert caught[0].filename == __file__

    strided, misaligned = np.zeros(12, "f4")[::2], np.zeros(121, "u1")[1:].view("f4").reshape(6, 5)
    misaligned[...] = x
    np.testing.assert_array_equal(wf.sum(x, 1, out=strided), x.sum(1))
    np.testing.assert_array_equal(wf.sum(misaligned, 1, out=np.zeros(6, "f4")), x.sum(1))


def test_what_preparing_reads_is_read_again():
    x, init = np.arange(4.0), np.array(1.0)
    for value in (1.0, 5.0, -0.0, 0.0):
        init[...] = value
        assert wf.reduce(x, "sum", init) == wf.sum(x, initial=value) == 6 + value
        assert math.copysign(1, wf.sum(np.array([-0.0]), initial=value)) == math.copysign(1, value)
    for index in ([0, 1, 1, 0], [0, 2, 1, 0]):
        assert len(wf.reduce_by_index(x, np.array(index), None, "sum")) == max(index) + 1
    assert wf.nanargmax(x) == wf.nanargmax(x) == 3
    with pytest.raises(ValueError, match="All-NaN"):
        wf.nanargmax(x * np.nan)
    assert [wf.sum(np.array([n, n]), exact=True) for n in (1, 2)] == [2, 4]
    with pytest.raises(OverflowError):
        wf.sum(np.array([2**62, 2**62]), exact=True)
    assert wf.sum(np.ones(127, "?"), dtype="i1", exact=True) == 127
    with pytest.raises(OverflowError):
        wf.sum(np.ones(128, "?"), dtype="i1", exact=True)


SCALE = 1
SETTINGS = types.ModuleType("settings")
HOLDER = types.SimpleNamespace()
TABLE, ARRAY, LIST = {}, np.zeros(2), [0]


def helper(v):
    return v * SCALE


def by_default(v, scale=0):
    return v * scale


def by_import(v):
    import warpfold_test_settings

    return v * warpfold_test_settings.scale


def closing_over(scale):
    return lambda v: v * scale


# Each gives the function once the scale is set, and says whether its trace can be kept.
READERS = {
    "global": (lambda _: helper, True),
    "helper": (lambda _: lambda v: helper(v), True),
    "nested": (lambda _: lambda v: sum([v * SCALE for _ in range(1)]), True),
    "closure": (closing_over, True),
    "default": (lambda _: by_default, True),
    "partial": (lambda scale: functools.partial(by_default, scale=scale), True),
    "module": (lambda _: lambda v: v * SETTINGS.scale, True),
    "dict": (lambda _: lambda v: v * TABLE["scale"], True),
    "array": (lambda _: lambda v: v * ARRAY[1], True),
    "list": (lambda _: lambda v: v * LIST[0], True),
    "object": (lambda _: lambda v: v * HOLDER.scale, False),
    "getattr": (lambda _: lambda v: v * vars(SETTINGS)["scale"], False),
    "passed_module": (lambda _: lambda v: v * (lambda module: module.scale)(SETTINGS), False),
    "import": (lambda _: by_import, False),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_traced_function_sees_what_it_reads_as_it_is_at_the_call(monkeypatch, prepared, reader):
    monkeypatch.setitem(sys.modules, "warpfold_test_settings", SETTINGS)
    make, is_kept = READERS[reader]
    for scale in (2, 3, 3, 2.5, 2):
        globals()["SCALE"] = SETTINGS.scale = HOLDER.scale = TABLE["scale"] = ARRAY[1] = LIST[0] = scale
        by_default.__defaults__ = (scale,)
        assert wf.sum(wf.transform(np.arange(5), make(scale))) == 10 * scale
    assert len(prepared) == (3 if is_kept else 5)


def test_a_function_that_draws_a_number_draws_at_each_call():
    x = np.ones(1)
    assert len({float(wf.sum(wf.transform(x, lambda v: v * random.random()))) for _ in range(4)}) == 4


def test_columns_keep_their_own_names_and_labels(prepared):
    pandas, pyarrow = needs("pandas"), needs("pyarrow")
    for length, name in [(3, "a"), (5, "b")]:
        column = pandas.Series(np.arange(length), index=np.arange(length) * length, name=name)
        pandas.testing.assert_series_equal(wf.cumsum(column), column.cumsum())
        assert wf.max(pyarrow.array(range(length))) == pyarrow.scalar(length - 1)
    assert len(prepared) <= 2
    assert wf.max(pyarrow.array([None, None], "int64")).as_py() is None
    wf.dot(column, column.copy())
    with pytest.raises(ValueError, match="different labels"):
        wf.dot(column, column[::-1])


def test_values_behind_a_function_are_never_taken_for_constants():
    def shifted(v, first):
        return v - first[0]

    for x in (np.array([1.0, 2, 3]), np.array([10.0, 20, 30])):
        assert wf.sum(wf.transform(x, functools.partial(shifted, first=x))) == 3 * x[0]
    objects, pair = np.array([{}]), wf.gpu_struct({"left": "f8", "other": "f8"})
    for objects[0]["scale"] in (1.0, 2.0):
        pair.scale = objects[0]["scale"]
        assert wf.sum(wf.transform(np.ones(4), lambda v: v * objects[0]["scale"])) == 4 * pair.scale
        assert wf.sum(wf.transform(np.ones(4), lambda v: v * pair.scale)) == 4 * pair.scale


def test_each_result_of_structs_has_its_own_names():
    def running():
        return wf.scan(np.ones(2, [("p", "f8"), ("q", "f8")]), lambda a, b: (a[0] + b[0], a[1] + b[1]))

    running().dtype.names = ("x", "y")
    assert running().dtype.names == ("p", "q")


def test_equal_dtypes_and_new_counts_share_a_bound_plan(prepared):
    out, x = np.zeros(1), np.arange(50.0)
    for count in range(3, 9):
        assert wf.prod(pickle.loads(pickle.dumps(x[1:count]))) == math.factorial(count - 1)
        assert len(wf.reduce_by_index(x, x.astype(int) % 2, np.int64(count), "max")) == count
        wf.reduce_into(x, out, "max", num_items=count)
        assert out[0] == count - 1
    assert len(prepared) <= 3
    with pytest.raises(ValueError, match="holds 50"):
        wf.reduce_into(x, out, "max", num_items=51)


def test_a_plans_labels_are_compared_at_each_call():
    xarray = needs("xarray")
    plan = wf.groups(xarray.DataArray([0, 1, 0], dims="time"), 2)
    wf.reduce_by_index(xarray.DataArray([1.0, 2, 3], dims="time"), None, plan, "sum")
    with pytest.raises(ValueError, match="different labels"):
        wf.reduce_by_index(xarray.DataArray([1.0, 2, 3], dims="space"), None, plan, "sum")


def test_a_repeat_warns_of_nans_in_out():
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="All-NaN"):
            wf.nanmax(np.full((2, 3), np.nan), axis=0, out=np.zeros(3))


def test_torch_operators_keep_their_schemas_without_the_dispatcher():
    torch = needs("torch")
    x, index = torch.ones(4), torch.tensor([0, 1, 1, 3])
    assert wf.torch.sum(x, 0) == wf.torch.reduce_by_index(x, index, 4).sum() == 4
    with pytest.raises(RuntimeError, match="groups"):
        wf.torch.reduce_by_index(x, index, None)
    with pytest.raises(RuntimeError, match="keepdim"):
        wf.torch.sum(x, 0, torch.float64)


def test_the_cache_holds_no_array():
    x, mask, out = table(5, 4), np.ones(4, bool), np.zeros(5, "f4")
    wf.reduce(wf.transform(x, abs), ("sum", "max"), axis=1, where=mask, out=(out, out.copy()))
    held = list(map(weakref.ref, (x, mask, out)))
    del x, mask, out
    gc.collect()
    assert [each() for each in held] == [None] * 3


def test_the_cache_is_bounded_and_safe_from_threads():
    ones = np.ones(4096)

    def work(first):
        for number in range(first, first + 700):
            assert wf.sum(ones[: number + 2], initial=number) == 2 * number + 2
            assert wf.sum(ones[: number + 2]) == number + 2

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(0, 2800, 700)))
    assert _native.cached_calls() == 2048


def test_torch_tensors_are_checked_at_each_call():
    torch = needs("torch")
    x = torch.ones(4, 3, dtype=torch.complex64) * 1j
    for _ in range(2):
        assert (wf.sum(x), wf.sum(x.imag)) == (12j, 12)
    assert (wf.sum(x.conj()), wf.sum(x.conj().imag)) == (-12j, -12)
    assert wf.sum(torch.ones(4, 3, requires_grad=True)).requires_grad
    freed = torch.ones(4, 3)
    freed.untyped_storage().resize_(8)
    with pytest.raises(TypeError, match="no storage"):
        wf.sum(freed)
    out = torch.zeros(3)
    for version in (1, 2):
        assert wf.sum(torch.ones(4, 3), 0, out=out)._version == version
