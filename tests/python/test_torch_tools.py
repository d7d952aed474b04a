"""PyTorch's tracers, compiler, wrappers, checkpoints and autocast: the right value under each, or a refusal."""

import importlib

import pytest
import warpfold as wf
from places import Place, needs

torch = needs("torch")
wt = importlib.import_module("warpfold.torch")
make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
checkpoint = importlib.import_module("torch.utils.checkpoint").checkpoint
TwoTensor = importlib.import_module("torch.testing._internal.two_tensor").TwoTensor

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
TRACERS = {
    "make_fx": lambda function, x: make_fx(function)(x),
    "pre_dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
    "jit": lambda function, x: torch.jit.trace(function, x, check_trace=False),
}


@pytest.fixture(params=["torch", "torch_cuda"])
def on(request):
    return Place(request.param)


@pytest.mark.parametrize("tracer", TRACERS.values(), ids=TRACERS)
@pytest.mark.parametrize("name", ["sum", "mean", "max", "cumsum"])
def test_a_tracer_records_the_operator(on, tracer, name):
    def function(x):
        return getattr(wf, name)(x) + 0

    x, y = on([1.0, 2, 3]), on([5.0, 7, 9])
    expected = function(y), function(y)  # The second call takes the shortcut.
    assert torch.equal(tracer(function, x)(y), expected[1])


@pytest.mark.parametrize("tracer", TRACERS.values(), ids=TRACERS)
@pytest.mark.parametrize(
    "call",
    [
        wf.prod,
        wf.argmax,
        lambda x: wf.reduce(x, "prod"),
        lambda x: wf.sum([x[0].cpu()]),
        lambda x: wf.Partial("sum").add(x).result(),
    ],
)
def test_a_call_with_no_operator_is_refused_by_a_tracer(on, tracer, call):
    x = on([1.0, 2, 3])
    call(x), call(x)
    with pytest.raises(TypeError, match="recording a graph"):
        tracer(lambda x: call(x) + 0, x)


@pytest.mark.parametrize(
    "call",
    [
        wf.sum,
        wf.norm,
        wf.argmax,
        wf.cumprod,
        wf.nanmax,
        wf.exp,
        lambda x: wf.dot(x, x),
        lambda x: wf.sum(wf.transform(x, lambda v: v * v)),
        lambda x: wf.reduce(x, lambda a, b: a + b + 1),
        lambda x: wf.reduce_by_index(x, (x > 4).long(), 2, "sum"),
        lambda x: wf.Partial("sum").add(x).result(),
    ],
)
def test_compiled_code_may_make_any_call(on, call):
    def function(x):
        return call(x * 2) + 1

    torch.compiler.reset()
    compiled = torch.compile(function, backend="aot_eager")
    for x in (on([1.0] * 11, "f4"), on(range(11), "f4"), on(range(13), "f4")):
        assert torch.equal(compiled(x), function(x))


def test_a_tensor_with_no_storage_is_refused(on):
    x = on([[1.0, 2], [3, 4]])
    wf.sum(x[1]), wf.sum(x[1])
    owner = x.clone()
    freed = owner[1]
    owner.untyped_storage().resize_(0)
    for bad in (freed, TwoTensor(x, x)[1]):
        for call in (wf.sum, wf.cumsum, lambda bad: wf.cumsum(x[0], out=bad), lambda bad: wf.dot(x[0], bad)):
            with pytest.raises(TypeError, match="no storage"):
                call(bad)
    with pytest.raises(TypeError, match="no storage"):
        torch.func.vmap(wf.prod)(x)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["sum", "mean", "var", "amax", "amin", "logsumexp", "cumsum"])
def test_autocast_gives_the_type_that_pytorch_does(on, name, dtype):
    x = on([1.0] * 100_000).to(dtype).requires_grad_()
    with torch.autocast(x.device.type, dtype):
        found, expected = getattr(wt, name)(x, 0), getattr(torch, name)(x, 0)
        assert torch.compile(getattr(wt, name), backend="aot_eager", fullgraph=True)(x, 0).dtype == expected.dtype
    torch.testing.assert_close(found, getattr(torch, name)(x.float(), 0).to(expected.dtype))
    assert torch.autograd.grad(found, x, torch.ones_like(found))[0].dtype == dtype


def test_var_reads_its_arguments_as_pytorch_does(on):
    m = on([[1.0, 2, 3, 4], [0, 0, 1, 9]])
    for arguments, options in [((False,), {}), ((True,), {}), ((1, False, True), {}), ((1,), {"unbiased": False})]:
        torch.testing.assert_close(wt.var(m, *arguments, **options), torch.var(m, *arguments, **options))
    for call in (lambda: wt.var(m, 1, False), lambda: wt.sum(m, True), lambda: wt.cumsum(m, True)):
        with pytest.raises(TypeError, match="by keyword"):
            call()


def in_each_way(x, op):
    offsets, index = torch.tensor([0, len(x)], device=x.device), torch.zeros(len(x), dtype=torch.int64, device=x.device)
    return getattr(wt, op)(x), wt.segmented_reduce(x, offsets, op)[0], wt.reduce_by_index(x, index, 1, op)[0]


@pytest.mark.parametrize(
    ("op", "items", "expected"),
    [
        ("logsumexp", [1e9, 1e9], [0.5, 0.5]),
        ("logsumexp", [-3e38] * 4, [0.25] * 4),
        ("logsumexp", [1e5, 1e5, -torch.inf], [0.5, 0.5, 0]),
        ("var", [2.0**30, 2.0**30 + 128], [-128, 128]),
    ],
)
def test_a_gradient_does_not_suffer_from_a_rounded_total(on, op, items, expected):
    x = on(items, "f4").requires_grad_()
    for result in in_each_way(x, op):
        assert torch.autograd.grad(result, x)[0].tolist() == pytest.approx(expected, rel=1e-6)


def test_log_softmax_of_a_masked_row_is_uniform(on):
    row = on([torch.finfo(torch.float32).min] * 4, "f4")
    assert wt.log_softmax(row, 0).exp().tolist() == pytest.approx([0.25] * 4)


@pytest.mark.parametrize("op", ["sum", "mean", "var", "amax", "logsumexp"])
def test_a_checkpoint_gives_the_same_gradient(on, op):
    def function(x):
        return sum(in_each_way(wt.gather(wt.cumsum(x, 0), on([2, 0, 1])), op))

    x = on([1.0, 2, 4]).requires_grad_()
    (expected,) = torch.autograd.grad(function(x), x)
    assert torch.equal(torch.autograd.grad(checkpoint(function, x, use_reentrant=False), x)[0], expected)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_plan_must_be_of_the_index_beside_it(on, is_compiled):
    x, plan = on([1.0, 2, 4]).requires_grad_(), wt.groups(on([0, 1, 0]), 2)
    call = torch.compile(wt.reduce_by_index, backend="aot_eager", fullgraph=True) if is_compiled else wt.reduce_by_index
    assert call(x, on([0, 1, 0]), plan).tolist() == [5, 2]
    for function in (call, wf.reduce_by_index):
        with pytest.raises(ValueError, match="another index"):
            function(x, on([0, 1, 1]), plan, "sum")
