"""warpfold.torch: its operators are well formed, and their gradients right and in the fixed order."""

import importlib
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, noisy
from places import Place, needs

torch = needs("torch")
wt = importlib.import_module("warpfold.torch")
OPS = ["sum", "mean", "var", "std", "amax", "amin", "logsumexp"]


@pytest.fixture(params=["torch", "torch_cuda"])
def on(request):
    return Place(request.param)


def leaf(on, shape, dtype="f8", seed=0):
    return on(noisy(shape, dtype, seed)).requires_grad_()


def check_gradients(function, *inputs):
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize("op", OPS)
def test_over_axes(on, op):
    x, ours = leaf(on, (3, 4, 2)), getattr(wt, op)
    for dim, keepdim in [((0, 1, 2), False), (1, True), ((-1, 0), False)]:
        torch.testing.assert_close(ours(x, dim, keepdim=keepdim), getattr(torch, op)(x, dim, keepdim=keepdim))
        check_gradients(lambda x, dim=dim, keepdim=keepdim: ours(x.transpose(0, 1), dim, keepdim=keepdim), x)
    torch.library.opcheck(getattr(torch.ops.warpfold, op), (x, [0, 2], True))
    torch.library.opcheck(getattr(torch.ops.warpfold, op), (on(noisy((5, 3), "u1")).T, [1]))
    if not op.startswith("a"):
        keep = on([[True], [False], [True], [True]])
        check_gradients(lambda x: ours(x, 1, where=keep), x)
        spoiled = x.detach().masked_fill(~keep, torch.nan).requires_grad_()
        assert torch.equal(*(torch.autograd.grad(ours(each, 1, where=keep).sum(), each)[0] for each in (x, spoiled)))


@pytest.mark.parametrize("op", OPS)
def test_over_segments_and_groups(on, op):
    x, offsets, index = leaf(on, (9, 2)), on([1, 4, 4, 8], "i4"), on([2, 0, -1, 2, 0, 2, 0, 0, -5])
    plan, keep = wt.groups(index, 3), on(np.arange(18).reshape(9, 2) != 6)
    torch.testing.assert_close(wt.segmented_reduce(x, offsets, op)[2], getattr(torch, op)(x[4:8], 0))
    torch.testing.assert_close(wt.reduce_by_index(x, index, 3, op)[0], getattr(torch, op)(x[index == 0], 0))
    check_gradients(lambda x: wt.segmented_reduce(x, offsets, op, empty=0), x)
    check_gradients(lambda x: wt.reduce_by_index(x, index, 3, op, empty=0, where=keep), x)
    check_gradients(lambda x: wt.reduce_by_index(x[:, 1], None, plan, op, empty=0), x)
    torch.library.opcheck(torch.ops.warpfold.segmented_reduce, (x, offsets, op, None, 0.0))
    torch.library.opcheck(torch.ops.warpfold.reduce_by_index, (x, index, 3, None, None, op, keep, 0.0))


def test_cumsum_gather_and_broadcast(on):
    x, index = leaf(on, (4, 3)), on([[3, 0, -1], [3, 3, 1]])
    torch.testing.assert_close(wt.cumsum(x, -1), x.cumsum(-1))
    assert torch.equal(wt.gather(x, index), x[index] * (index >= 0)[..., None])
    plan = wf.groups(index.ravel(), 4)
    for function in [
        lambda x: wt.cumsum(x, 0),
        lambda x: wt.gather(x, index),
        lambda x: wt.gather(x.T, index[0, 1:]),
        lambda x: wt.gather(x, plan),
        lambda x: wt.broadcast_to(x[:, None], (2, 4, 5, 3)),
    ]:
        check_gradients(function, x)
    torch.library.opcheck(torch.ops.warpfold.cumsum, (x.T, 1))
    torch.library.opcheck(torch.ops.warpfold.gather, (x.T, on([2, 0, -1, 2])))
    torch.library.opcheck(torch.ops.warpfold.gather, (x, on([2, -1])))
    torch.library.opcheck(torch.ops.warpfold.groups, (index.ravel(), 4))


def test_backward_passes_follow_the_fixed_order(on):
    grad, index = noisy((5000, 3)), np.arange(5000) ** 2 % 7
    for function, expected in [
        (
            lambda: wt.gather(x := leaf(on, (7, 3), "f4"), on(index)).backward(on(grad)) or x.grad,
            wf.reduce_by_index(grad, index, 7, "sum"),
        ),
        (lambda: wt.broadcast_to(x := leaf(on, 3, "f4"), grad.shape).backward(on(grad)) or x.grad, wf.sum(grad, 0)),
        (
            lambda: wt.cumsum(x := leaf(on, grad.shape, "f4"), 0).backward(on(grad)) or x.grad,
            wf.cumsum(grad, 0, reverse=True),
        ),
    ]:
        assert_same_bits(on.read(function()), expected)


def test_ties_send_the_gradient_to_the_lowest_index(on):
    x = on([4, 9, 9, 1, 9], "f4").requires_grad_()
    for result, expected in [
        (wt.amax(x), [0, 1, 0, 0, 0]),
        (wt.amin(-x), [0, -1, 0, 0, 0]),
        (wt.segmented_reduce(x, on([0, 2, 5]), "amax"), [0, 1, 1, 0, 0]),
        (wt.reduce_by_index(x, on([0, -1, 0, 1, 0]), 3, "max", empty=0), [0, 0, 1, 1, 0]),
    ]:
        assert torch.autograd.grad(result.sum(), x)[0].tolist() == expected


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_plain_functions_keep_a_gradient_or_say_so(on, dtype):
    importlib.import_module("ml_dtypes")
    x = on(noisy((6, 50))).to(dtype).requires_grad_()
    for function in [
        wf.sum,
        lambda x: wf.sum(x, 1, dtype="f8", keepdims=True, exact=True),
        lambda x: wf.var(x, (0,), where=x.detach() > -1),
        lambda x: wf.max(x, -1),
        wf.cumsum,
        wf.norm,
        lambda x: wf.cumprod(x, 0, reverse=True),
        lambda x: wf.reduce_by_index(x, [0] * 6, 1, "std"),
        lambda x: wf.segmented_reduce(x, [0, 2, 6], "var"),
        lambda x: wf.reduce_by_index(x, [1, 0, 1, 1, 0, 1], None, np.add),
    ]:
        found, expected = function(x), function(x.detach())
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert torch.equal(found, expected)
        assert torch.autograd.grad(found.sum(), x)[0].any()
    assert wf.argmax(x) == x.argmax()
    for function in [
        wf.prod,
        wf.nansum,
        lambda x: wf.sum(x, initial=1),
        lambda x: wf.sum(wf.transform(x, abs)),
        lambda x: wf.reduce_by_index(x, [0] * 6, 1, "prod"),
        lambda x: wf.segmented_reduce(x, ([0], [1]), "sum"),
        wf.Partial("sum").add,
    ]:
        with pytest.raises(TypeError, match="this call has no gradient"):
            function(x)


def test_a_tangent_is_refused(on):
    x, forward = on([1.0, 2.0]), torch.autograd.forward_ad
    for call in (wf.sum, wt.sum, lambda x: wt.cumsum(x, 0), lambda x: wt.gather(x, on(1))):
        for _ in range(3):  # Repeated calls take a shorter way.
            call(x)
        with forward.dual_level(), pytest.raises(TypeError, match="tangent"):
            call(forward.make_dual(x, x))


def test_nulls_mean_the_same_with_a_gradient():
    x, index = leaf(Place("torch"), 4), np.ma.array([0, 1, 1, 2], mask=[0, 1, 0, 0])[::-1]
    for call in (lambda x: wf.reduce_by_index(x, index, 3, "sum"), lambda x: wf.sum(x, where=index >= 0)):
        assert torch.equal(call(x), call(x.detach()))


def test_gradients_of_halves_and_of_unused_groups(on):
    x = on([100, 100, 100, -np.inf], "f4").bfloat16().requires_grad_()
    (found,) = torch.autograd.grad(wt.reduce_by_index(x, on([0, 0, 0, 1]), 2, "logsumexp")[0], x)
    assert torch.equal(found, x.new_tensor([1, 1, 1, 0]) / 3)
    x = on([1, 2, 4], "f4").requires_grad_()
    assert torch.autograd.grad(wt.reduce_by_index(x, on([1, 0, 1]), 2, "var")[1], x)[0].tolist() == [-3, 0, 3]
    assert wt.reduce_by_index(on([1]), on([0]), 2, "amax", empty=2**60 + 1).tolist() == [1, 2**60 + 1]


def test_bad_input(on):
    x, index = leaf(on, (3, 2)), on([0, 3, 1])
    for call, kind, text in [
        (lambda: wt.gather(x, index), ValueError, "index 3 at position 1"),
        (lambda: wt.gather(x, index.float()), TypeError, "integers"),
        (lambda: wt.gather(x, wt.groups(index, 4)), ValueError, "the plan is for 4 groups"),
        (lambda: wt.reduce_by_index(x, index, 3), ValueError, "past the last"),
        (lambda: wt.reduce_by_index(x[:2], None, wt.groups(index, 4)), ValueError, "the plan is for 3 items"),
        (lambda: wt.reduce_by_index(x, index, 4, "prod"), ValueError, "no gradient"),
        (lambda: wt.segmented_reduce(x, index), ValueError, "segment 1"),
        (lambda: wt.reduce_by_index(x, index, 4, empty=x[0, 0]), TypeError, "real number"),
        (lambda: wt.sum(x, 2), IndexError, "2 dimensions"),
    ]:
        with pytest.raises(kind, match=text):
            call()


def model(x, index, plan, offsets):
    messages = wt.gather(x, plan) + wt.gather(x, index)
    pooled = wt.reduce_by_index(messages, None, plan, "mean", empty=0) + wt.reduce_by_index(
        messages, index, len(x), "amax", empty=0
    )
    pooled = pooled - wt.broadcast_to(wt.logsumexp(pooled, 1, True), pooled.shape)
    rest = (
        wt.segmented_reduce(wt.cumsum(pooled, 0), offsets, "var")
        + wt.reduce_by_index(messages, None, wt.groups(index, len(x)))[:2]
    )
    return wt.sum(rest) + wt.mean(x) + wt.var(x) + wt.amax(x) + wt.amin(x)


def model_inputs(on):
    index = on(np.arange(3000) ** 2 % 41)
    return leaf(on, (41, 8), "f4"), index, wf.groups(index, 41), on([0, 9, 41])


def step(function, x, *rest):
    loss = function(x, *rest)
    return loss.detach(), torch.autograd.grad(loss, x)[0]


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_it_compiles_as_one_graph(on, backend):
    inputs = model_inputs(on)
    tolerance = 0 if backend == "aot_eager" else 1e-3  # Inductor fuses the products in PyTorch's own steps.
    compiled = torch.compile(model, fullgraph=True, backend=backend, dynamic=backend == "aot_eager")
    torch.testing.assert_close(step(compiled, *inputs), step(model, *inputs), rtol=tolerance, atol=tolerance)


def test_a_cuda_graph_replays_both_passes():
    inputs = model_inputs(Place("torch_cuda"))
    with torch.cuda.stream(side := torch.cuda.Stream()):
        side.wait_stream(torch.cuda.default_stream())
        step(model, *inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        found = step(model, *inputs)
    inputs[0].detach().mul_(3)
    graph.replay()
    torch.testing.assert_close(found, step(model, *inputs), rtol=0, atol=0)


def test_large_scratch_comes_from_pytorchs_allocator():
    x = Place("torch_cuda")(noisy(2**22))
    index = torch.zeros(len(x), dtype=torch.int32, device="cuda")
    for _ in range(2):  # The second call is bound.
        torch.cuda.reset_peak_memory_stats()
        wt.reduce_by_index(x, index, 1)
        assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() > 8 * len(x)


@pytest.mark.parametrize("name", ["graph_network", "language_model", "row_invariance"])
def test_the_examples_hold(name, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(Path(__file__).parents[2] / f"examples/{name}.py"), run_name="__main__")


def test_the_documented_example(on):
    source = re.search(
        r"## Operators.*?```python\n(.*?)```", (Path(__file__).parents[2] / "docs/torch.md").read_text(), re.DOTALL
    )[1]
    x, sources, targets = leaf(on, (3, 4)), on(np.array([2, 0, 1])), on(np.array([0, 1, 2]))
    exec(source, {"x": x, "sources": sources, "targets": targets, "nodes": 3})
    torch.testing.assert_close(x.grad, x.detach().softmax(-1))
