"""matmul has NumPy's shapes and types, and the bits of dot."""

import importlib

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import warpfold as wf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from oracle import assert_same_bits, fold_rows, noisy
from places import Place, needs


def dots(a, b):
    """The oracle, in the type that it computes in."""
    wide = np.promote_types("f4" if a.itemsize == 2 else a.dtype, "f4")
    rows, columns = np.atleast_2d(a).astype(wide), (b[:, None] if b.ndim == 1 else b).astype(wide)
    made = fold_rows(np.moveaxis(rows[..., None] * columns[..., None, :, :], -2, 0), np.add)
    return made.reshape(np.matmul(a.astype(wide), b.astype(wide)).shape)


@settings(max_examples=150)
@given(mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=5), st.booleans())
def test_shapes_are_numpys(place, shapes, is_mixed):
    a, b = noisy(shapes.input_shapes[0], "f8"), noisy(shapes.input_shapes[1], "f4" if is_mixed else "f8", 1)
    assert_same_bits(place.read(wf.matmul(place(a), place(b))), dots(a, b))


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2"])
@pytest.mark.parametrize(
    "sizes", [(1, 4099, 130), (5, 576, 192), (31, 70, 9), (130, 1100, 67), (300, 64, 264), (40, 9000, 2), (3, 70001, 3)]
)
def test_each_result_has_the_bits_of_dot_in_any_layout(place, sizes, dtype):
    rows, depth, columns = sizes
    a, b = noisy((rows, depth), dtype), noisy((depth, columns), dtype, 1)
    expected = dots(a, b)
    for left in (place(a), place(a.T).T, place(a[::-1].repeat(2, 1))[::-1, ::2]):
        for right in (place(b), place(b.T).T):
            assert_same_bits(place.read(wf.matmul(left, right, dtype=expected.dtype)), expected)
    assert_same_bits(place.read(wf.matmul(place(a), place(b))), expected.astype(dtype))
    assert_same_bits(place.read(wf.dot(place(a[-1]), place(b[:, -1]), dtype=expected.dtype)), expected[-1, -1])


def test_no_thread_count_changes_a_bit():
    a, b = noisy((70, 5000)).astype(ml_dtypes.bfloat16), noisy((5000, 90), seed=1).astype(ml_dtypes.bfloat16)
    try:
        for threads in (1, 5, 7):
            wf.set_num_threads(threads)
            assert_same_bits(wf.matmul(a, b), dots(a, b).astype(a.dtype))
    finally:
        wf.set_num_threads(None)


@pytest.mark.parametrize("types", ["i1 i1", "? ?", "i4 f4", "u8 u8", "c8 f4", ">f8 >f8"])
def test_other_types_are_numpys(types):
    a, b = (np.arange(60).reshape(3, 4, 5).astype(each) for each in types.split())
    np.testing.assert_array_equal(wf.matmul(a, b[0].T), a @ b[0].T, strict=True)


def test_no_items_masks_and_out(place):
    assert_same_bits(place.read(wf.matmul(place(np.ones((2, 0))), place(np.ones((0, 3))))), np.zeros((2, 3)))
    assert wf.matmul(place(np.ones((0, 2))), place(np.ones((2, 3)))).shape == (0, 3)
    a, out = place([[1.0, 2.0], [3.0, 4.0]]), place(np.zeros((2, 4)))
    wf.matmul(a, a, out[:, ::2])
    assert place.read(out).tolist() == [[7, 0, 10, 0], [15, 0, 22, 0]]
    assert place.read(wf.matmul(wf.masked(a, a != 2), a)).tolist() == [[1, 2], [15, 22]]


def test_bad_operands_are_refused_by_name():
    square = np.ones((2, 2))
    for operands, reason in [
        ((square, np.ones(3)), "as long as"),
        ((square, 2.0), "needs an axis"),
        ((np.ones((2, 2, 2)), np.ones((3, 2, 2))), "broadcast"),
        ((square, square, square), "overlaps"),
        ((square, square, np.ones(4)), "out has the shape"),
        ((pd.Series([1.0, 2.0]), square), "labels"),
    ]:
        with pytest.raises((TypeError, ValueError), match=reason):
            wf.matmul(*operands)
    with pytest.raises(TypeError, match="only out and dtype"):
        wf.matmul(square, square, axes=[(1, 0)] * 3)


@pytest.mark.parametrize("kind", ["torch", "torch_cuda"])
@pytest.mark.parametrize("shapes", [((2, 3, 4), (4, 5)), ((3, 4), (2, 1, 4, 2)), ((4,), (2, 4, 3)), ((3, 4), (4,))])
def test_the_torch_operator_has_gradients(kind, shapes):
    torch, on, wt = needs("torch"), Place(kind), importlib.import_module("warpfold.torch")
    a, b = (on(noisy(each, "f8", k)).requires_grad_() for k, each in enumerate(shapes))
    assert_same_bits(on.read(wf.matmul(a, b).detach()), dots(*on.read((a.detach(), b.detach()))))
    assert torch.autograd.gradcheck(wt.matmul, (a, b), check_batched_grad=True)
    assert torch.autograd.gradgradcheck(wt.matmul, (a, b))
    assert torch.equal(torch.vmap(wt.matmul, (None, 0))(a, torch.stack([b, b]))[1], wt.matmul(a, b))
    assert torch.equal(torch.compile(wt.matmul, backend="aot_eager", fullgraph=True)(a, b), wt.matmul(a, b))
    with torch.autocast(a.device.type, torch.bfloat16):
        assert wt.matmul(a.float(), b.float()).dtype == torch.bfloat16


@pytest.mark.parametrize("kind", ["torch", "torch_cuda"])
def test_the_torch_operators_gradients_are_products_too(kind):
    torch, on, wt = needs("torch"), Place(kind), importlib.import_module("warpfold.torch")
    x, weight, grad = noisy((3, 50, 70)), noisy((70, 41), seed=1), noisy((3, 50, 41), seed=2)
    leaves = on(x).requires_grad_(), on(weight).requires_grad_()
    found = torch.autograd.grad(wt.matmul(*leaves), leaves, on(grad))
    assert_same_bits(on.read(found), (dots(grad, weight.T), dots(x.reshape(150, 70).T, grad.reshape(150, 41))))
    torch.library.opcheck(torch.ops.warpfold.matmul, (*leaves, None))
