"""Arrays as users hold them, and lazy views of them."""

import array
import multiprocessing
import signal
import threading
import time

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, noisy
from places import needs


def test_results_are_the_kind_that_went_in(any_place):
    x = any_place([[1, 2], [3, 4]], "i4")
    assert_same_bits(any_place.read(wf.sum(x)), np.int64(10))
    assert any_place.read(wf.cumsum(x, 1)).tolist() == [[1, 3], [3, 7]]
    assert_same_bits(any_place.read(wf.reduce(x, "argmax")), (np.int32(4), np.int64(3)))
    keys, sums = any_place.read(wf.reduce_by_key(any_place([5, 5], "i4"), x, "sum"))
    assert (keys.tolist(), sums.tolist()) == ([5], [[4, 6]])
    assert any_place.read(wf.segmented_reduce(x, [0, 0, 2], "sum")).tolist() == [[0, 0], [4, 6]]
    assert any_place.read(wf.sum(any_place(np.zeros((3, 0), "i4")), 0)).shape == (0,)


def untidy(x):
    yield x.astype(x.dtype.newbyteorder())
    yield np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1)
    packed = np.zeros(len(x), [("tag", "u1"), ("value", x.dtype)])
    packed["value"] = x
    yield packed["value"]
    yield np.repeat(x, 3)[::-3][::-1]
    yield np.broadcast_to(x, (2, len(x)))[1]


@pytest.mark.parametrize("dtype", ["f8", "i2", "c8"])
def test_untidy_numpy_arrays_give_the_same_bits(dtype):
    x = noisy(5001, dtype)
    for given in untidy(x):
        assert_same_bits(wf.sum(given), wf.sum(x))
        assert_same_bits(wf.cumsum(given), wf.cumsum(x))


@pytest.mark.parametrize("dtype", ["i1", "f4", "c16"])
def test_slices_and_transposes_give_the_bits_of_their_copies(dtype):
    x = noisy(2 * 333 * 517, dtype).reshape(2, 333, 517)
    for given in (x[0].T, x[1, ::-1, ::-2].T, x.T, x.transpose(0, 2, 1), x[:, 1:, :300], x[:, ::2, 400:100:-3]):
        copy = np.ascontiguousarray(given)
        assert_same_bits(wf.cumsum(given), wf.cumsum(copy))
        assert_same_bits(wf.sum(given, (-2, -1)), wf.sum(copy, (-2, -1)))
        assert_same_bits(wf.cumsum(given, 1), wf.cumsum(copy, 1))


def test_packed_and_byte_swapped_structs():
    items = np.array([(1, 0.5), (2, 0.25)], [("tag", "u1"), ("value", ">f8")])
    assert wf.reduce(items, lambda a, b: (a.tag + b.tag, a.value + b.value)).tolist() == (3, 0.75)


def test_lists_and_other_sequences():
    assert wf.sum([[1, 2], [3, 4]], 0).tolist() == [4, 6]
    assert (wf.sum(range(5)), wf.sum(3), wf.sum(array.array("f", [1, 2])), wf.sum([])) == (10, 3, 3, 0)


def test_numpys_masked_items_are_absent():
    x = np.ma.array([[1, 100], [3, 5]], mask=[[False, True], [False, False]])
    assert (wf.sum(x.data), wf.sum(x), wf.max(x), wf.mean(x, 1).tolist()) == (109, 9, 5, [1, 4])


def test_out_may_be_strided_or_untidy(any_place):
    if any_place.name == "jax":
        with pytest.raises(ValueError, match="read-only"):
            wf.sum(any_place([1.0]), out=any_place(0.0))
        return
    whole = any_place(np.full((3, 2), -1, "f4"))
    out = whole[:, 1]
    assert wf.sum(any_place([[1, 2], [3, 4], [5, 6]], "i4"), 1, out=out) is out
    assert any_place.read(whole).tolist() == [[-1, 3], [-1, 7], [-1, 11]]
    wf.scan(any_place([1, 2, 3], "i4"), "sum", offsets=[1, 3], out=out)
    assert any_place.read(out).tolist() == [3, 2, 5]
    assert wf.cumsum([1, 2], out=np.zeros(2, ">i4")).tolist() == [1, 3]


def test_pandas_nulls_are_absent_and_nan_is_nan():
    pandas = needs("pandas")
    needs("pyarrow")
    for dtype in ("Int64", "int64[pyarrow]"):
        series = pandas.Series([2**62 + 1, None, 2], list("abc"), dtype, name="n")
        assert (wf.sum(series), wf.reduce(series, "count"), wf.argmin(series)) == (2**62 + 3, 2, 2)
        running = wf.cumsum(series)
        assert (running.name, running.to_dict()) == ("n", {"a": 2**62 + 1, "b": None, "c": 2**62 + 3})
        assert wf.min(series[1:2]) is pandas.NA
    assert np.isnan(wf.sum(pandas.Series([1.0, np.nan])))
    with pytest.raises(TypeError, match="several columns"):
        wf.sum(pandas.DataFrame({"a": [1]}))
    with pytest.raises(TypeError, match="not supported"):
        wf.sum(pandas.Series([1, 2], dtype="category"))


def test_arrow_nulls_are_absent():
    pyarrow = needs("pyarrow")
    column = pyarrow.array([9] * 11 + [2**62 + 1, None, 2])[11:]
    assert wf.sum(column) == pyarrow.scalar(2**62 + 3)
    assert wf.cumsum(pyarrow.chunked_array([column[:2], column[2:]])).to_pylist() == [2**62 + 1, None, 2**62 + 3]
    assert wf.sum(pyarrow.array([False] * 9 + [True, None, True, False])[9:]).as_py() == 2
    assert wf.mean(pyarrow.array([1, None, 2], pyarrow.float32())).as_py() == 1.5
    assert wf.sum(pyarrow.array([], pyarrow.int8())).as_py() == 0
    with pytest.raises(TypeError, match="string is not supported"):
        wf.sum(pyarrow.array(["a"]))


def test_bfloat16_computes_in_float32(any_place):
    if any_place.name == "torch":
        x = any_place([1.0078125] * 64).bfloat16()
    else:
        x = any_place([1.0078125] * 64, needs("ml_dtypes").bfloat16)
    running = wf.cumprod(x)
    assert running.dtype == x.dtype
    assert any_place.read(wf.max(running, dtype="f4")) == 1.6484375


def test_a_torch_tensors_lazy_conjugate_and_its_gradient():
    torch = needs("torch")
    for _ in range(3):  # Repeated calls take a shorter way.
        assert wf.sum(torch.tensor([1 + 2j])).item() == 1 + 2j
        assert wf.sum(torch.ones(2)).item() == 2
    assert wf.sum(torch.tensor([1 + 2j]).conj()).item() == 1 - 2j
    assert wf.sum(torch.tensor([1j, 2j]).conj().imag).item() == -3
    with pytest.raises(TypeError, match="requires grad"):
        wf.prod(torch.ones(2, requires_grad=True))
    with pytest.raises(TypeError, match="dense"):
        wf.sum(torch.ones(2).to_sparse())


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_any_dlpack_producer_is_read_where_it_lies(place):
    x = place(np.arange(12.0).reshape(3, 4))
    total = wf.sum(OnlyDLPack(x.T[::-1]), 1)
    assert isinstance(total, wf.Buffer)
    assert place.read(place.module.from_dlpack(total)).tolist() == [21, 18, 15, 12]


def test_a_huge_broadcast_array_is_not_copied():
    x = np.broadcast_to(np.float32(1), (2**40, 4))
    assert wf.reduce(wf.gather(OnlyDLPack(x), [5, 2**39]), "sum", out=np.zeros(())) == 8


def test_views_keep_their_shapes(place):
    x = np.arange(24).reshape(4, 3, 2)
    picks = np.array([[3, 0], [0, 1]], "u1")
    rows = wf.gather(wf.transform(place(x), lambda v: v * v), place(picks))
    assert rows.shape == (2, 2, 3, 2)
    assert_same_bits(place.read(wf.sum(rows, (1, 3))), (x * x)[picks].sum((1, 3)))
    weighted = wf.transform(wf.zip(place(x), place([1.5, 0.5])), operator_of_fields)
    assert_same_bits(place.read(wf.cumsum(weighted, 0)), (x * [1.5, 0.5]).cumsum(0))
    assert place.read(wf.sum(wf.masked(wf.iota(2, 5), place([True, False, True])))) == 6


def operator_of_fields(value, weight):
    return value * weight


def test_offsets_and_keys_may_be_views(place):
    x = place(np.arange(1000))
    assert place.read(wf.segmented_reduce(x, wf.transform(wf.iota(3), lambda k: 10 * k), "sum")).tolist() == [45, 145]
    assert place.read(wf.segmented_reduce(x, x[::2], "sum")).tolist() == list(range(1, 1997, 4))
    (halves, signs), counts = place.read(wf.reduce_by_key(wf.transform(x, lambda k: (k // 500, k < 100)), x, "count"))
    assert (halves.tolist(), signs.tolist(), counts.tolist()) == ([0, 0, 1], [True, False, False], [100, 400, 500])


def test_a_gathered_tables_length_is_no_part_of_the_code(place):
    assert place.read(wf.sum(wf.gather(place([5, 6]), place([0, 1])))) == 11
    compiled = wf._native.cache_counts()
    assert place.read(wf.sum(wf.gather(place([5, 6, 7]), place([0, 1])))) == 11
    assert wf._native.cache_counts() == compiled


@pytest.fixture
def ctrl_c():
    """A shell's background job starts with the signal ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("ctrl_c")
def test_another_thread_runs_meanwhile_and_ctrl_c_stops_the_work():
    def interrupt():
        time.sleep(0.2)
        signal.raise_signal(signal.SIGINT)

    other = threading.Thread(target=interrupt)
    other.start()
    with pytest.raises(KeyboardInterrupt):
        wf.sum(wf.iota(2**50))  # It would take days.
    other.join()
    assert wf.sum(wf.iota(4)) == 6


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_the_same_bits():
    x = noisy(2**20, "f4")
    before = wf.sum(x)  # It starts threads that the child will lack.
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same_bits(pool.apply_async(wf.sum, [x]).get(60), before)


def test_an_arrow_result_can_be_an_init():
    total = wf.sum(needs("pyarrow").array([1, 2]))
    assert wf.sum([4], initial=total) == 7
