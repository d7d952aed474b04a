"""The fixed order, as its definition, and data on which any other order gives other bits."""

import numpy as np
import warpfold as wf


def fold(items, op):
    """Of a sequence in which None is absent."""
    if len(items) <= 1:
        return items[0] if len(items) else None
    split = 1 << (len(items) - 1).bit_length() - 1
    left, right = fold(items[:split], op), fold(items[split:], op)
    return right if left is None else left if right is None else op(left, right)


def fold_rows(rows, op):
    """The same down the first axis of an array, for an `op` that takes arrays."""
    while len(rows) > 1:
        even = len(rows) // 2 * 2
        rows = np.concatenate([op(rows[0:even:2], rows[1:even:2]), rows[even:]])
    return rows[0]


def scan_rows(rows, op):
    """`fold_rows` of each prefix: the largest power of two below its length, and then a prefix of the rest."""
    rows = rows.copy()
    places = np.arange(len(rows))
    for level in range((len(rows) - 1).bit_length()):
        right = places[(places >> level) & 1 == 1]
        rows[right] = op(rows[(right >> level << level) - 1], rows[right])
    return rows


@wf.associative
def mix(a, b):
    """On uint32: a hash of the tree's shape, and of its leaves in order."""
    return (a ^ (a >> 15)) * 0x9E3779B1 + b * 0x85EBCA6B + 1


def noisy(shape, dtype="f4", seed=0):
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "c":
        return (noisy(shape, "f8", seed) + 1j * noisy(shape, "f8", seed + 1)).astype(dtype)
    if dtype.kind == "f":
        return np.asarray(random.uniform(-1, 1, shape) * 2.0 ** random.integers(-6, 4, shape)).astype(dtype)
    return random.integers(0, 2 if dtype.kind == "b" else 2**64, shape, "u8").astype(dtype)


def assert_same_bits(found, expected):
    """Any NaN counts as the same NaN."""
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same_bits(*pair)
        return
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if found.dtype.names or found.dtype.kind == "c":
        parts = found.dtype.names or ("real", "imag")
        pick = np.ndarray.__getitem__ if found.dtype.names else getattr
        assert_same_bits(tuple(pick(found, part) for part in parts), tuple(pick(expected, part) for part in parts))
        return
    if found.dtype.name == "bfloat16":  # Some versions of NumPy do not see its NaNs.
        found, expected = found.astype("f4"), expected.astype("f4")
    np.testing.assert_array_equal(found, expected)
    if found.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(found) & (found == 0), np.signbit(expected) & (expected == 0))
