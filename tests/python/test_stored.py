"""What a release stored opens in every later one. The samples are never written again."""

import operator
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, fold

SAMPLES = Path(__file__).parents[1] / "partial"
SERIES = np.where(np.arange(1000) % 2, -1, 1).astype("f4") / np.arange(1, 1001, dtype="f4")
PAIRS = SERIES.astype("f8").repeat(2).view([("a", "f8"), ("b", "f8")])
REST = ("prod", "max", "any", "minmax", "count", "mean", "std", "norm", "logsumexp")

# Each holds the first 777 of its items, along the last axis: (items, op, axis).
CASES = {
    "sum": (SERIES, "sum", None),
    "fused": (SERIES, ("argmin", wf.reducers.var(1), "exact_sum"), None),
    "rest": (np.where(SERIES < -0.1, np.nan, SERIES).astype("f8"), wf.reducers.skip_nan(REST), None),
    "rows": (np.outer([1, -3, 5], SERIES * 999).astype("i2"), ("sum", "argmax", "exact_sum"), 1),
    "halves": (SERIES.astype("f2"), "exact_sum", None),
    "dots": (SERIES, ("dot", "exact_dot"), None),
    "traced": (PAIRS, wf.associative(lambda f, g: (f.a + g.a, f.b * 0.5 + g.b)), None),
    "products": (1 + SERIES / 2, ("prod", "max", operator.mul, wf.reducers.skip_nan("prod")), None),
    "ufuncs": (1 + SERIES / 2, (np.add, np.multiply), None),
}
# Version 2 is written only for what version 1 cannot hold.
IN_VERSION_2 = ("rest", "traced", "products", "ufuncs")


def chunk(name, key):
    items = CASES[name][0][..., key]
    return wf.zip(items, items) if name == "dots" else items


@pytest.mark.parametrize(("version", "name"), [*((1, name) for name in CASES), *((2, name) for name in IN_VERSION_2)])
def test_a_sample_opens_and_goes_on(version, name):
    items, op, axis = CASES[name]
    stored, pickled = ((SAMPLES / f"version_{version}/{name}.{kind}").read_bytes() for kind in ("bin", "pickle"))
    assert stored[8] == version
    # Loading never tries a function for associativity.
    loaded = wf.Partial.from_bytes(
        stored, getattr(op, "function", op), items=items.dtype if items.dtype.names else None
    )
    for partial in (loaded, pickle.loads(pickled)):
        again = pickle.loads(pickle.dumps(partial))
        assert_same_bits(again.result(), wf.reduce(chunk(name, slice(777)), op, axis=axis))
        assert_same_bits(
            partial.add(chunk(name, slice(777, None))).result(), wf.reduce(chunk(name, slice(None)), op, axis=axis)
        )


@pytest.mark.parametrize("name", CASES)
def test_the_lowest_version_that_holds_it_is_written(name):
    _, op, axis = CASES[name]
    stored = (SAMPLES / f"version_{2 if name in IN_VERSION_2 else 1}/{name}.bin").read_bytes()
    assert wf.Partial(op, axis=axis).add(chunk(name, slice(777))).to_bytes() == stored


@pytest.mark.parametrize("name", ["sum", "rest", "traced", "products"])
def test_version_1_merges_with_a_new_partial(name):
    items, op, _ = CASES[name]
    old = pickle.loads((SAMPLES / f"version_1/{name}.pickle").read_bytes())
    assert_same_bits(wf.Partial(op, 777).add(items[777:]).merge(old).result(), wf.reduce(items, op))


def test_version_1_keeps_an_accumulator_that_would_now_be_wider():
    stored = (SAMPLES / "version_1/narrow.bin").read_bytes()
    assert_same_bits(wf.Partial.from_bytes(stored, np.add).result(), np.int8(100))


def test_a_stored_exact_sum_keeps_its_start():
    stored = (SAMPLES / "version_2/placed.bin").read_bytes()
    assert wf.Partial("exact_sum", 0).add(SERIES[:777]).to_bytes() == stored
    with pytest.raises(ValueError, match="overlap"):
        wf.Partial.from_bytes(stored, "exact_sum").merge(wf.Partial("exact_sum", 700).add(SERIES[700:]))


def test_the_bytes_are_as_documented():
    signature = b"float32:plus<float32>"
    records = b"".join(
        struct.pack("<If", 1, fold(list(SERIES[a:b]), np.add))
        for a, b in [(0, 512), (512, 768), (768, 776), (776, 777)]
    )
    size = 48 + len(signature) + len(records) + 4
    body = struct.pack("<8sIBbHQqqII", b"warpfold", 1, 0, -1, 0, size, 0, 777, 2, len(signature)) + signature + records
    assert (SAMPLES / "version_1/sum.bin").read_bytes() == body + struct.pack("<I", zlib.crc32(body))
