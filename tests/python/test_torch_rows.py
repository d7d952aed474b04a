"""warpfold.torch's operators over lines: beside PyTorch's own, under its tools, and bit for bit."""

import functools
import gc
import importlib
import weakref
import zlib
from fractions import Fraction

import model
import numpy as np
import pytest
import rows_model
import warpfold as wf
from oracle import assert_same_bits, noisy
from places import Place, needs

torch = needs("torch")
wt = importlib.import_module("warpfold.torch")
functional = torch.nn.functional
NAMES = ["softmax", "log_softmax", "rms_norm", "layer_norm"]


@pytest.fixture(params=["torch", "torch_cuda"])
def on(request):
    return Place(request.param)


def leaf(on, shape, dtype="f8", seed=0):
    return on(noisy(shape, dtype, seed)).requires_grad_()


def stock(name):
    return getattr(functional if name in (*NAMES, "cross_entropy") else torch, name)


def ours(name):
    return getattr(wt, name)


def recurrence_by_loop(a, b, dim, init, reverse):
    steps, states = list(zip(*(each.unbind(dim) for each in torch.broadcast_tensors(a, b)), strict=True)), []
    for decay, item in steps[:: -1 if reverse else 1]:
        states.append(init := decay * init + item)
    return torch.stack(states[:: -1 if reverse else 1], dim)


def recurrence_of(find):
    return wt.linear_recurrence if find is ours else recurrence_by_loop


def targets(x):
    return torch.arange(len(x), device=x.device) * 3 % x.shape[1]


# Each takes a way to find operators, a matrix, and two vectors as long as its rows.
CALLS = {
    "softmax": lambda find, x, w, b: find("softmax")(x, -1),
    "softmax_down": lambda find, x, w, b: find("softmax")(x, 0),
    "log_softmax": lambda find, x, w, b: find("log_softmax")(x, -1),
    "rms_norm": lambda find, x, w, b: find("rms_norm")(x, w.shape, w, 1e-6),
    "layer_norm": lambda find, x, w, b: find("layer_norm")(x, w.shape, w, b),
    "layer_norm_of_all": lambda find, x, w, b: find("layer_norm")(x, x.shape),
    "cross_entropy": lambda find, x, w, b: find("cross_entropy")(x, targets(x)),
    "smooth_cross_entropy": lambda find, x, w, b: find("cross_entropy")(
        x, targets(x), torch.arange(1, len(w) + 1).to(x), ignore_index=3, label_smoothing=0.25
    ),
    "recurrence": lambda find, x, w, b: recurrence_of(find)(w / 16, x, 0, b, False),
    "reverse_recurrence": lambda find, x, w, b: recurrence_of(find)(x / 16, w, 1, b[0], True),
    "norm": lambda find, x, w, b: find("norm")(x, dim=1),
    "std": lambda find, x, w, b: find("std")(x, 1),
    "var": lambda find, x, w, b: find("var")(x, 0),
    "mean": lambda find, x, w, b: find("mean")(x, 1),
    "logsumexp": lambda find, x, w, b: find("logsumexp")(x, 1),
    "prod": lambda find, x, w, b: find("prod")(x / 64 + 1, 1),
    "dot": lambda find, x, w, b: find("dot")(w, b),
    "cumsum": lambda find, x, w, b: find("cumsum")(x, 1),
    "cumprod": lambda find, x, w, b: find("cumprod")(x / 64 + 1, 1),
    "logcumsumexp": lambda find, x, w, b: find("logcumsumexp")(x, 1),
}


def inputs(on, rows=4, width=5, dtype="f8"):
    return leaf(on, (rows, width), dtype), leaf(on, width, dtype, 1), leaf(on, width, dtype, 2)


def step(function, *leaves):
    """The result, and the gradients that there are."""
    result = function(*leaves)
    grad = torch.from_numpy(noisy(result.shape, "f4", 9)).to(result)
    found = torch.autograd.grad(result, leaves, grad, allow_unused=True)
    return [result.detach(), *(each for each in found if each is not None)]


def with_ours(name):
    return lambda *leaves: CALLS[name](ours, *leaves)


def with_stock(name):
    return lambda *leaves: CALLS[name](stock, *leaves)


def assert_equal(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True, check_device=False)


@pytest.mark.parametrize("name", CALLS)
def test_results_and_two_derivatives_are_right(on, name):
    leaves = inputs(on)
    torch.testing.assert_close(step(with_ours(name), *leaves), step(with_stock(name), *leaves))
    assert torch.autograd.gradcheck(with_ours(name), leaves, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(with_ours(name), leaves)


PINNED = {
    "softmax": "13092076",
    "softmax_down": "550e306c",
    "log_softmax": "7d52c0b5",
    "rms_norm": "cbfba80a",
    "layer_norm": "3847f4fc",
    "layer_norm_of_all": "7492b2d2",
    "cross_entropy": "2d594ca2",
    "smooth_cross_entropy": "5cfa10c3",
    "recurrence": "f12e36bb",
    "reverse_recurrence": "04ca9a37",
    "norm": "f1208704",
    "std": "884602ee",
    "var": "39f7c15c",
    "mean": "52fc0926",
    "logsumexp": "53916829",
    "prod": "3c517be6",
    "dot": "5a48d348",
    "cumsum": "649e77bc",
    "cumprod": "7769a4bb",
    "logcumsumexp": "b347531c",
}


@pytest.mark.parametrize("name", CALLS)
def test_results_and_first_derivatives_never_change_a_bit(on, name):
    """The CRC-32 of all of them, in float32 and then in bfloat16."""
    leaves = inputs(on, 37, 1031, "f4")
    halves = [each.detach().bfloat16().requires_grad_() for each in leaves]
    found = [each.float().cpu().numpy() for given in (leaves, halves) for each in step(with_ours(name), *given)]
    assert all(np.isfinite(each).all() for each in found)
    assert f"{zlib.crc32(b''.join(each.tobytes() for each in found)):08x}" == PINNED[name]


@pytest.mark.parametrize("name", [*NAMES, "cross_entropy"])
def test_large_steps_in_halves_have_the_cpu_s_bits_on_cuda(name):
    for shape in [(2048, 1024), (3, 40_000)]:
        here = [each.detach().bfloat16().requires_grad_() for each in inputs(Place("torch_cuda"), *shape, "f4")]
        there = [each.detach().cpu().requires_grad_() for each in here]
        assert_equal(step(with_ours(name), *here), step(with_ours(name), *there))


@pytest.mark.parametrize("name", NAMES)
def test_gradients_are_the_model_s(on, name):
    x, weight, bias = inputs(on, 1, 77, "f4")
    line, grad, weights = (
        [Fraction(float(v)) for v in each.ravel()] for each in (noisy(77), noisy(77, "f4", 9), noisy(77, "f4", 1))
    )
    rest = {"rms_norm": (weights, 1e-6), "layer_norm": (weights, 1e-5)}.get(name, ())
    expected = getattr(rows_model, f"{name}_gradient")(model.FLOAT, line, grad, *rest)
    assert_same_bits(on.read(step(with_ours(name), x, weight, bias)[1][0]), np.array(expected, "f4"))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("name", [*NAMES, "cross_entropy"])
def test_it_is_as_accurate_as_pytorch(on, name, dtype):
    """By the root of the mean square error, against double. Errors of one rounding differ a little by chance."""
    leaves = [each.detach().to(getattr(torch, dtype)).requires_grad_() for each in inputs(on, 256, 3000, "f4")]
    true = step(with_stock(name), *(each.detach().double().requires_grad_() for each in leaves))
    for own, theirs, right in zip(step(with_ours(name), *leaves), step(with_stock(name), *leaves), true, strict=True):
        least = torch.finfo(own.dtype).eps * right.abs().max() * (own.ndim == 0)
        assert (own - right).norm() <= max(1.05 * (theirs - right).norm(), least)


@pytest.mark.parametrize("name", CALLS)
def test_compiled_and_checkpointed_steps_have_the_same_bits(on, name):
    torch.compiler.reset()
    leaves, function = inputs(on, 6, 35, "f4"), with_ours(name)
    expected = step(function, *leaves)
    assert_equal(step(torch.compile(function, fullgraph=True, backend="aot_eager"), *leaves), expected)
    checkpoint = importlib.import_module("torch.utils.checkpoint").checkpoint
    assert_equal(step(lambda *given: checkpoint(function, *given, use_reentrant=False), *leaves), expected)


def layer(x, w, b):
    hidden = wt.linear_recurrence(0.5, wt.layer_norm(x, w.shape, w, b), 0)
    return wt.cross_entropy(wt.rms_norm(wt.softmax(hidden, -1), w.shape, w), targets(x))


def test_inductor_keeps_the_bits(on):
    leaves = inputs(on, 6, 35, "f4")
    assert_equal(step(torch.compile(layer, fullgraph=True), *leaves), step(layer, *leaves))


def test_a_step_replays_in_a_cuda_graph():
    leaves = inputs(Place("torch_cuda"), 64, 3000, "f4")
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.autograd.grad(layer(*leaves), leaves)
    with torch.cuda.graph(graph, stream=side):
        found = torch.autograd.grad(layer(*leaves), leaves)
    leaves[0].detach().normal_()
    graph.replay()
    copies = [each.detach().cpu().requires_grad_() for each in leaves]
    assert_equal(found, torch.autograd.grad(layer(*copies), copies))


@pytest.mark.parametrize("name", CALLS)
def test_vmap_and_per_sample_gradients(on, name):
    (_, w, b), batch, function = inputs(on), on(noisy((4, 3, 5), "f8")), with_ours(name)
    w, b = w.detach(), b.detach()
    found = torch.vmap(function, (1, None, None))(batch, w, b)
    assert_equal(found, torch.stack([function(each, w, b) for each in batch.unbind(1)]))
    gradients = torch.func.grad(lambda *given: wt.sum(function(*given) * 1.5), (0, 1))
    found = torch.vmap(gradients, (1, None, None))(batch, w, b)
    for k, each in enumerate(batch.unbind(1)):
        assert_equal([own[k] for own in found], list(gradients(each, w, b)))


def test_operators_are_well_formed(on):
    (x, w, b), ops = inputs(on), torch.ops.warpfold
    for operator, arguments in [
        (ops.softmax, (x.T, 0)),
        (ops.log_softmax, (x, 1, None, on([True, False, True, True, True]))),
        (ops.rms_norm, (x, w, None, 1e-6, None)),
        (ops.layer_norm, (x, w, b, 1e-5, None)),
        (ops.cross_entropy, (x, targets(x)[:, None], w.detach().abs(), 1, [0, 1], True, -100, 0.1, x.dtype, True)),
        (ops.linear_recurrence, (w, x, b[None], 0, True, x.dtype)),
        (ops.cumprod, (x, 1)),
        (ops.logcumsumexp, (x, 0)),
        (ops.prod, (x, 1, False, None)),
        (ops.dot, (w, b)),
        (ops.norm, (x, [1])),
        (ops.std, (x, [1])),
        (ops._argmax, (x.detach(), [1])),
    ]:
        torch.library.opcheck(operator, arguments)


@pytest.mark.parametrize("name", [each for each in CALLS if "recurrence" not in each])
def test_autocast_gives_pytorch_s_types(on, name):
    leaves = [each.detach().bfloat16() for each in inputs(on)]
    with torch.autocast(leaves[0].device.type, torch.bfloat16):
        assert with_ours(name)(*leaves).dtype == with_stock(name)(*leaves).dtype


@pytest.mark.parametrize(
    "function",
    [
        lambda x, keep: wt.softmax(x, -1, where=keep),
        lambda x, keep: wt.log_softmax(x.masked_fill(~keep, -torch.inf), -1),
        lambda x, keep: wt.cumsum(x, -1),
        lambda x, keep: wt.logcumsumexp(x, -1),
        lambda x, keep: wt.linear_recurrence(x / 16, x, -1),
        lambda x, keep: wt.var(x, -1, keepdim=True, where=keep),
        lambda x, keep: wt.cross_entropy(x.masked_fill(~keep, -torch.inf), targets(x), reduction="none")[:, None],
    ],
)
def test_a_row_and_its_gradient_change_with_neither_batch_nor_padding(on, function):
    def first_row(rows, width):
        x = noisy((rows, width), "f4", width)
        x[0, :333] = noisy(333)
        x = on(x).requires_grad_()
        result = function(x, on(np.arange(width) < 333))[:, :333]
        return result[0].detach(), torch.autograd.grad(result, x, result.detach())[0][0, :333]

    for shape in [(70, 333), (2, 512), (3, 9001)]:
        assert_equal(first_row(*shape), first_row(1, 333))


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("shape", [(7,), (6, 7), (2, 7, 3, 2), (0, 7)])
def test_cross_entropy_takes_pytorch_s_options(on, shape, reduction):
    x, weight = leaf(on, shape), on(noisy(7, "f8") ** 2)
    target = on(noisy(shape[:1] + shape[2:] if len(shape) > 1 else (), "u1") % 7, "i8")
    for options in [
        {},
        {"weight": weight, "ignore_index": 2},
        {"label_smoothing": 0.1},
        {"weight": weight, "label_smoothing": 1.0},
    ]:
        found, expected = (
            step(lambda x, own=own, options=options: own(x, target, reduction=reduction, **options), x)
            for own in (wt.cross_entropy, functional.cross_entropy)
        )
        torch.testing.assert_close(found, expected, equal_nan=True)


def test_cross_entropy_allocates_only_the_gradient():
    x = leaf(Place("torch_cuda"), (512, 50_257), "f2")
    target, before = targets(x), torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    torch.autograd.grad(wt.cross_entropy(x, target, label_smoothing=0.1), x)
    assert torch.cuda.max_memory_allocated() - before < 1.1 * x.nbytes


def test_a_first_call_keeps_no_tensor_alive(on):
    x = leaf(on, (2, 3, 1, 2, 5))  # No other test has this form.
    gc.disable()
    try:
        torch.autograd.grad(wt.softmax(x, 3), x, x.detach())
        watched = weakref.ref(x)
        del x
        assert watched() is None
    finally:
        gc.enable()


def test_a_target_out_of_range_is_refused_or_gives_nan(on):
    x = leaf(on, (3, 4))
    for bad in (4, -1, 2**40):
        with pytest.raises(IndexError, match=f"target {bad} at position 1"):
            wt.cross_entropy(x, on([0, bad, -100]))
        if on.on_gpu:
            losses = wt.cross_entropy(x, on([0, bad, -100]), reduction="none", check=False)
            assert losses.isnan().tolist() == [False, True, False]
    with pytest.raises(ValueError, match="weight has the shape"):
        wt.cross_entropy(x, targets(x), x[:, 0].detach())
    with pytest.raises(ValueError, match="weight has the shape"):
        wt.layer_norm(x, [4], x[:, 0])


def test_zeros_are_no_special_case_for_products(on):
    x = on([[2.0, 0, 3, 4], [0, 5, 0, 1]]).requires_grad_()
    for name in ("prod", "cumprod"):
        assert_equal(*(step(functools.partial(find(name), dim=1), x) for find in (ours, stock)))


def test_a_running_product_s_gradient_does_not_overflow_on_the_way(on):
    x = on([1e-10] * 3 + [1e10] * 4, "f4").requires_grad_()
    (found,) = torch.autograd.grad(wt.cumprod(x, 0)[-1], x)
    assert found.tolist() == pytest.approx([1e20] * 3 + [1] * 4, rel=1e-6)


def test_numpy_shaped_functions_pass_gradients_on(on):
    x, w, b = inputs(on)
    for name, function in [
        ("softmax", lambda x, w, b: wf.softmax(x)),
        ("layer_norm", lambda x, w, b: wf.layer_norm(x, weight=w, bias=b)),
        ("recurrence", lambda x, w, b: wf.linear_recurrence(w / 16, x, 0, init=b)),
        ("logcumsumexp", lambda x, w, b: wf.logcumsumexp(x, 1)),
    ]:
        assert_equal(step(function, x, w, b), step(with_ours(name), x, w, b))
    assert torch.equal(wt.argmax(x, 1), x.argmax(1))
    assert torch.equal(wt.argmin(x), x.argmin())
