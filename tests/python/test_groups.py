"""reduce_by_index gives what each group gives alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same_bits, fold_rows, mix, noisy
from places import Place, needs

pytestmark = pytest.mark.filterwarnings("ignore:overflow")


def some_index(count, groups, seed=0):
    """Uniform or skewed, with some negative."""
    u = np.random.default_rng(seed).random(count)
    return (
        ((groups + 1) * u ** (1 + seed % 2 * 5)).astype("i8") % (groups + 1)
        - (np.arange(count) % 9 == 0) * 3
        - 1
        + (u < 0.5)
    )


@settings(max_examples=40)
@given(
    st.sampled_from([0, 1, 50, 4097, 30_000]),
    st.sampled_from([1, 2, 16, 600, 300_000]),
    st.sampled_from([(), (1,), (3,), (5, 9)]),
    st.integers(0, 99),
)
def test_any_groups_follow_the_oracle(place, count, groups, row, seed):
    groups = min(groups, 600) if row else groups
    x, index = noisy((count, *row), "u4", seed), np.minimum(some_index(count, groups, seed), groups - 1)
    expected = np.full((groups, *row), 14, "u4")
    for group, positions in pd.Series(index).groupby(index).indices.items():
        if group >= 0:
            expected[group] = fold_rows(x[positions], mix)
    plan = wf.groups(place(index), groups)
    assert_same_bits(place.read(wf.reduce_by_index(place(x), place(index), groups, mix, empty=14)), expected)
    assert_same_bits(place.read(wf.reduce_by_index(place(x), None, plan, mix, empty=14)), expected)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *[(name, "f4") for name in ("sum", "min", "count", "var", "logsumexp", "exact_sum", "minmax")],
        *[(name, "i1") for name in ("sum", "max", "prod", "all", np.bitwise_xor)],
        ("sum", "f2"),
        ("max", "f8"),
        ("min", "u8"),
        ("mean", "c8"),
        (wf.reducers.skip_nan("max"), "f4"),
    ],
)
def test_each_reducer_gives_what_a_segment_gives(place, op, dtype):
    x = noisy(50_000, dtype)
    if dtype == "f4":
        x[::4001] = np.nan
    for groups in (5, 3000):
        index = np.minimum(some_index(len(x), groups, 1), groups - 2).astype("i4")
        order = np.argsort(index, kind="stable")
        expected = wf.segmented_reduce(x[order], np.searchsorted(index[order], np.arange(groups + 1)), op)
        assert_same_bits(place.read(wf.reduce_by_index(place(x), place(index), groups, op)), expected)


@pytest.mark.parametrize("features", [1, 3, 40])
def test_arg_reducers_give_the_first_position_in_the_input(place, features):
    x, keep = noisy((9000, features), "u1") % 50, noisy((9000, features), "?")
    index = some_index(9000, 30, 1) % 31 - 1
    members = (index == np.arange(31)[:, None])[:, :, None] & keep
    expected = np.where(members.any(1), np.where(members, x.astype("i2"), -1).argmax(1), 77)
    for groups in (31, wf.groups(place(index), 31)):
        _, best = wf.reduce_by_index(
            place(x), place(index), groups, ("count", "argmax"), where=place(keep), empty=(None, (0, 77))
        )
        assert_same_bits(place.read(best.index), expected)


def test_a_plan_is_a_stable_sort(any_place):
    index = any_place([2, 0, -1, 2, 0], "i2")
    plan = wf.groups(index)
    assert plan.count == 3
    assert any_place.read(wf.reduce_by_index(any_place([1, 2, 3, 4, 5], "f4"), index, plan, "sum", 10)).tolist() == [
        17,
        10,
        15,
    ]
    if any_place.name != "jax":
        plan = pickle.loads(pickle.dumps(plan))
        assert [each.tolist() for each in any_place.read((plan.order, plan.offsets))] == [[1, 4, 0, 3, 2], [0, 2, 2, 4]]


def test_nulls_strides_and_views():
    values, index = pd.Series([1, None, 4, 8], dtype="Int64"), pd.array([1, 1, None, 0], "Int8")
    assert wf.reduce_by_index(values, index, None, "sum").tolist() == [8, 1]
    x = noisy((4, 100)).T[::-1]
    found = wf.reduce_by_index(x, wf.transform(wf.iota(100), lambda i: i % 2), 2, "sum")
    assert_same_bits(found, np.stack([wf.sum(x[k::2], 0) for k in (0, 1)]))
    assert wf.reduce_by_index([], [], None, "sum").shape == (0,)


def test_bad_input_writes_nothing(place):
    x, index, out = place([1, 2, 4], "f4"), place([0, 2, 1]), place([9, 9], "f4")
    for arguments, kind, text in [
        ((x, index, 2, "sum"), ValueError, "index 2 at position 1 is past the last of the 2 groups"),
        ((x[:2], index, 2, "sum"), ValueError, "the index holds 3 items"),
        ((x, None, wf.groups(index[::2], 2), "sum"), ValueError, "the plan is for 2 items"),
        ((x[:2], index, wf.groups(index[::2], 2), "sum"), ValueError, "the plan is for 2 items"),
        ((x, place([0, 2**63, 1], "u8"), 2, "sum"), ValueError, "index 9223372036854775808 at position 1"),
        ((x, x, 2, "sum"), TypeError, "must hold integers"),
        ((x, index[:, None], 2, "sum"), ValueError, "one axis"),
        ((x, index, -2, "sum"), ValueError, "number of groups"),
        ((x, index, 2, lambda a, b: a + b + 1), TypeError, "no result"),
    ]:
        with pytest.raises(kind, match=text):
            wf.reduce_by_index(*arguments, out=out)
    with pytest.raises(ValueError, match="past the last"):
        wf.groups(index, 2)
    assert place.read(out).tolist() == [9, 9]


def test_on_the_gpu_a_bad_index_is_absent_and_a_graph_needs_the_count():
    place, torch = Place("torch_cuda"), needs("torch", gpu=True)
    x, index = place([1, 2, 4], "f4"), place([0, 2**40, 1])
    assert wf.reduce_by_index(x, index, 2, "sum", check=False).tolist() == [1, 4]
    spoiled = wf.Groups(place([0, -(2**40), 2**31]), place([0, 1, 3]))
    assert wf.reduce_by_index(x, None, spoiled, "sum").tolist()[0] == 1
    with pytest.raises(ValueError, match="the host and GPU 0"):
        wf.reduce_by_index(x, None, wf.groups([0, 0, 1]), "sum")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = wf.reduce_by_index(x, index, 2, "sum")
        with pytest.raises(ValueError, match=r"captured.*depends on the data"):
            wf.reduce_by_index(x, index, None, "sum")
    index[1] = 1
    graph.replay()
    assert found.tolist() == [1, 6]


@pytest.mark.parametrize("count", [0, 1, 33, 4096, 4097])
def test_a_sort_of_one_tile_or_two(place, count):
    rng = np.random.default_rng(count)
    values = rng.normal(size=count).astype("f4")
    for groups in (0, 1, 2, 63, 64, 511, 512, 513, 70_000):
        index = rng.integers(-1, groups, count)
        keys = np.where(index < 0, groups, index)
        order = np.argsort(keys, kind="stable")
        offsets = np.searchsorted(keys[order], np.arange(groups + 1))
        plan = wf.groups(place(index), groups)
        np.testing.assert_array_equal(place.read(plan.order), order)
        np.testing.assert_array_equal(place.read(plan.offsets), offsets)
        sums = wf.reduce_by_index(place(values), place(index), groups, "sum")
        assert_same_bits(place.read(sums), wf.segmented_reduce(values[order], offsets, "sum"))
