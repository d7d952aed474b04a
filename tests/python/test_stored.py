"""What a release stored opens in every later one. The samples are never written again."""

import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, fold

SAMPLES = Path(__file__).parents[1] / "partial/version_1"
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
    "traced": (PAIRS, lambda f, g: (f.a + g.a, f.b * 0.5 + g.b), None),
}


def chunk(name, key):
    items = CASES[name][0][..., key]
    return wf.zip(items, items) if name == "dots" else items


@pytest.mark.parametrize("name", CASES)
def test_version_1_opens_and_is_still_written(name):
    items, op, axis = CASES[name]
    stored = (SAMPLES / f"{name}.bin").read_bytes()
    loaded = wf.Partial.from_bytes(stored, op, items=items.dtype if items.dtype.names else None)
    unpickled = pickle.loads((SAMPLES / f"{name}.pickle").read_bytes())
    for partial in (loaded, unpickled):
        assert_same_bits(
            partial.add(chunk(name, slice(777, None))).result(), wf.reduce(chunk(name, slice(None)), op, axis=axis)
        )
    assert wf.Partial(op, axis=axis).add(chunk(name, slice(777))).to_bytes() == stored


def test_the_bytes_are_as_documented():
    signature = b"float32:plus<float32>"
    records = b"".join(
        struct.pack("<If", 1, fold(list(SERIES[a:b]), np.add))
        for a, b in [(0, 512), (512, 768), (768, 776), (776, 777)]
    )
    size = 48 + len(signature) + len(records) + 4
    body = struct.pack("<8sIBbHQqqII", b"warpfold", 1, 0, -1, 0, size, 0, 777, 2, len(signature)) + signature + records
    assert (SAMPLES / "sum.bin").read_bytes() == body + struct.pack("<I", zlib.crc32(body))
