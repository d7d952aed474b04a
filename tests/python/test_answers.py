"""The table of answers, which no release may change. tests/answers/answers_test.cpp has the same inputs."""

import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import warpfold as wf
from places import Place

TABLE = Path(__file__).parents[1] / "answers/table.txt"
# The table has C++'s results for these, which saturate.
TOO_LARGE = [
    [op, name]
    for op, bits in [("exact_sum", 64), ("exact_dot", 32), ("exact_dot", 64)]
    for name in (f"int{bits}", f"uint{bits}")
]
ROWS = [line.split() for line in TABLE.read_text().splitlines() if not line.startswith("#")]
ROWS = [row for row in ROWS if row[:2] not in TOO_LARGE]
STARRED = [row for row in ROWS if row[-1] == "*"]
COUNT, GROUPS = 60_000, 40
OF_PAIRS = (
    "dot",
    "exact_dot",
    "weighted_mean",
    "covariance",
    "correlation",
    "linear_recurrence",
    "reverse_linear_recurrence",
)


def words(first):
    x = np.arange(first, first + COUNT, dtype="u8")
    for _ in range(3):
        x = ((x ^ (x >> 29)) + 1) * np.uint64(0xD1342543DE82EF95)
    return x ^ (x >> 32)


def items(name, first, near_one):
    dtype, x = np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name), words(first)
    if dtype.kind == "b":
        return x % 16 == 0
    if dtype.kind in "iu":
        return (x | near_one).astype(dtype)

    def reals(x):
        return np.ldexp(x.view("i8").astype("f8"), (x % 8).astype("i4") - (74 if near_one else 66))

    values = reals(x) + near_one + (1j * reals(words(first + COUNT)) if dtype.kind == "c" else 0)
    return (values.astype("f4") if dtype.itemsize == 2 else values).astype(dtype)


def digest(results):
    """Of each field in turn, widened to 64 bits. All NaNs count as one."""
    fields = [np.asarray(each) for each in (results if isinstance(results, tuple) else [results])]
    fields = [np.where(each == each, each, np.nan) if each.dtype.kind == "f" else each for each in fields]
    wide = {"f": "f8", "c": "c16"}
    return f"{zlib.crc32(b''.join(each.astype(wide.get(each.dtype.kind, 'i8')).tobytes() for each in fields)):08x}"


def answers(op, name, place):
    def put(values):  # PyTorch takes no bfloat16 from NumPy, so that goes by its bits.
        return (
            place(values.view("i2")).view(place.module.bfloat16)
            if name == "bfloat16" and place.on_gpu
            else place(values)
        )

    def given(*shape):
        arrays = [put(items(name, k * 2 * COUNT, op == "prod").reshape(shape)) for k in range(1 + (op in OF_PAIRS))]
        return wf.zip(*arrays) if op in OF_PAIRS else arrays[0]

    x, table = given(COUNT), given(-1, 3)
    offsets = np.unique([0, *(3**k >> k for k in range(27)), COUNT])
    keys = place(np.searchsorted(offsets, np.arange(COUNT), "right"))
    index = place((words(4 * COUNT) % (GROUPS + 1)).astype("i4") - 1)
    found = [
        wf.reduce(x, op),
        wf.segmented_reduce(x, place(offsets), op),
        wf.reduce(table, op, axis=0),
        wf.reduce_by_index(x, index, GROUPS, op),
        wf.scan(x, op),
        wf.scan(x, op, offsets=place(offsets)),
        wf.scan(table, op, axis=0),
        wf.reduce_by_key(keys, x, op)[1],
    ]
    *hashes, by_key = (digest(place.read(each)) for each in found)
    assert by_key == hashes[1]
    return hashes


@pytest.mark.parametrize(("threads", "rows"), [(1, ROWS), (3, STARRED), (8, STARRED)], ids=["1", "3", "8"])
def test_the_cpu_gives_the_answers(threads, rows):
    wf.set_num_threads(threads)
    try:
        assert [row[:9] for row in rows] == [[op, name, *answers(op, name, Place("numpy"))] for op, name, *_ in rows]
    finally:
        wf.set_num_threads(None)


@pytest.mark.parametrize("row", STARRED, ids=lambda row: "-".join(row[:2]))
def test_the_gpu_gives_the_starred_answers(row):
    assert answers(*row[:2], Place("torch_cuda")) == row[2:9]


@pytest.mark.parametrize(("op", "name"), TOO_LARGE)
def test_a_total_that_saturates_in_the_table_is_refused(place, op, name):
    with pytest.raises(OverflowError, match=r"does not fit u?int64"):
        answers(op, name, place)
