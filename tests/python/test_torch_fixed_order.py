"""fixed_order as a context, and the bits that it gives."""

import importlib
import threading

import numpy as np
import pytest
import warpfold as wf
from oracle import assert_same_bits, fold_rows, noisy
from places import Place, needs

torch = needs("torch")
wt = importlib.import_module("warpfold.torch")
functional = torch.nn.functional


@pytest.fixture(params=["torch", "torch_cuda"])
def on(request):
    return Place(request.param)


def tree(items):
    return fold_rows(np.asarray(items), np.add)


def is_fixed():
    items = noisy(1001)
    return torch.from_numpy(items).sum().item() == tree(items)


def settings():
    backends = torch.backends
    return backends.cuda.flash_sdp_enabled(), backends.mha.get_fastpath_enabled(), torch._C._len_torch_dispatch_stack()


def convolve():
    return functional.conv1d(torch.ones(1, 1, 5), torch.ones(1, 1, 2))


def test_it_nests_and_restores_pytorch_after_an_exception():
    before = settings()
    assert not is_fixed()

    @wt.fixed_order()
    def fail():
        with wt.fixed_order():
            assert is_fixed()
        assert is_fixed()
        raise KeyError

    for _ in range(2):
        with pytest.raises(KeyError):
            fail()
    assert settings() == before
    assert not is_fixed()


def test_a_decorated_generator_is_inside_only_while_it_runs():
    @wt.fixed_order()
    def stream():
        yield is_fixed()
        yield is_fixed()

    async def serve():
        pass

    assert [(inside, is_fixed()) for inside in stream()] == [(True, False)] * 2
    with pytest.raises(TypeError, match="async"):
        wt.fixed_order()(serve)


def test_a_context_that_ends_out_of_turn_leaves_the_other_as_it_was():
    def lenient():
        with wt.fixed_order(strict=False):
            yield

    next(suspended := lenient())
    with wt.fixed_order():
        suspended.close()
        with pytest.raises(wt.UncoveredError):
            convolve()
    assert not is_fixed()


def test_each_thread_has_its_own_context():
    before, found = settings(), []
    entered, left = threading.Event(), threading.Event()

    def other():
        found.append(is_fixed())
        with wt.fixed_order():
            entered.set()
            left.wait()
            found.extend([is_fixed(), torch.backends.mha.get_fastpath_enabled()])

    with wt.fixed_order():
        (thread := threading.Thread(target=other)).start()
        entered.wait()
    left.set()
    thread.join()
    assert found == [False, True, False]
    assert settings() == before


def test_what_is_not_covered_is_refused_by_name_or_listed():
    with wt.fixed_order() as outer:
        with pytest.raises(wt.UncoveredError, match=r"aten\.convolution"):
            convolve()
        with wt.fixed_order(strict=False) as inner:
            assert convolve().tolist() == convolve().tolist() == [[[2.0] * 4]]
        with pytest.raises(wt.UncoveredError):
            convolve()
    assert inner.uncovered == outer.uncovered == ["aten.convolution"]


def test_sparse_products_and_other_libraries_operators_are_refused():
    @torch.library.custom_op("fixed_order_test::total", mutates_args=())
    def total(x: torch.Tensor) -> torch.Tensor:
        return x.sum()

    sparse = torch.eye(3).to_sparse()
    with wt.fixed_order():
        with pytest.raises(wt.UncoveredError, match=r"fixed_order_test\.total"):
            total(torch.ones(3))
        with pytest.raises(wt.UncoveredError, match="layout"):
            sparse @ torch.eye(3)
        with pytest.raises(wt.UncoveredError, match="cond"):
            torch.cond(torch.tensor(True), torch.sum, torch.mean, (torch.ones(3),))
        assert total(torch.ones(3, dtype=torch.int64)) == 3


def test_a_compiled_function_keeps_the_promise_and_is_compiled_again_afterwards():
    graphs, x = [], torch.from_numpy(noisy(1001))

    def backend(graph, _):
        graphs.append(graph)
        return lambda x: (x.new_zeros(()),)

    earlier, later = (
        torch.compile(lambda x: x.sum(), backend=backend),
        torch.compile(lambda x: x.sum(0), backend=backend),
    )
    assert earlier(x) == 0
    with wt.fixed_order():
        assert earlier(x).item() == later(x).item() == tree(x)
    assert earlier(x) == later(x) == 0
    assert len(graphs) == 2


def test_it_cannot_start_inside_a_compiled_function():
    @torch.compile(backend="eager")
    def total(x):
        with wt.fixed_order():
            return x.sum()

    with pytest.raises(RuntimeError, match="around the compiled call"):
        total(torch.ones(3))
    assert not is_fixed()


def test_sums_and_products_have_the_trees_bits(on):
    a, b, bias = noisy((5, 301)), noisy((301, 7), seed=1), noisy(7, seed=2)
    products = tree(a.T[:, :, None] * b[:, None])
    with wt.fixed_order():
        found = on(a).sum(1), on(a) @ on(b), functional.linear(on(a), on(b.T), on(bias))
        contracted = torch.einsum("ik,kj->ij", on(a), on(b))
    assert_same_bits(on.read((*found, contracted)), (tree(a.T), products, products + bias, products))


@pytest.mark.parametrize("count", [3, 5000])
def test_scatters_and_the_gradients_of_indexing_have_the_trees_bits(on, count):
    rows, index = noisy((400, 6)), np.random.default_rng(0).integers(0, 3, 400) * (count // 3)
    expected = np.zeros((count, 6), "f4")
    for each in set(index):
        expected[each] = tree(rows[index == each])
    rows, index, table = on(rows), on(index), on(np.zeros((count, 6), "f4")).requires_grad_()
    wide = index[:, None].expand(400, 6)
    with wt.fixed_order():
        found = [
            table.index_add(0, index, rows),
            table.scatter_add(0, wide, rows),
            table.T.scatter_add(1, wide.T.contiguous(), rows.T).T,
            table.index_put((index - count,), rows, accumulate=True),
        ]
        for picked in (table[index], table.gather(0, wide), functional.embedding(index, table)):
            found += torch.autograd.grad(picked, table, rows)
    for each in found:
        assert_same_bits(on.read(each.detach()), expected)


def test_a_broadcasts_gradient_has_the_trees_bits(on):
    grad, bias = noisy((3001, 5)), on(np.zeros(5, "f4")).requires_grad_()
    with wt.fixed_order():
        (on(grad) + bias).backward(on(grad))
    assert_same_bits(on.read(bias.grad), tree(grad))


@pytest.mark.parametrize("bad", [3, -1])
def test_an_index_out_of_range_is_refused_and_changes_nothing(bad):
    table = torch.zeros(3)
    with wt.fixed_order(), pytest.raises((IndexError, RuntimeError), match=r"out of (range|bounds)"):
        table.index_add_(0, torch.tensor([0, bad]), torch.ones(2))
    assert not table.any()


def test_ties_go_to_the_lowest_index(on):
    with wt.fixed_order():
        for items in (on(np.ones(40)), on(np.ones((3, 300), "i8"))):
            assert (items.topk(3).indices == on(np.arange(3))).all()
            assert (items.argsort(descending=True)[..., :3] == on(np.arange(3))).all()


def test_a_range_does_not_change_with_its_length():
    with wt.fixed_order():
        assert torch.equal(torch.arange(0, 1, 0.1), torch.arange(0, 5, 0.1)[:10])
        assert torch.equal(torch.arange(70001, dtype=torch.bfloat16), torch.arange(70001).bfloat16())


def test_an_integer_exponent_keeps_its_range():
    with wt.fixed_order():
        assert torch.ldexp(torch.tensor([2.0**-100]), torch.tensor([150])) == 2.0**50


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_recurrent_layers_work_unfused(on, name):
    x = on(noisy((5, 3, 7)))
    layer = getattr(torch.nn, name)(7, 9).to(x)

    def step():
        return (result := layer(x)[0]), *torch.autograd.grad(result.square().sum(), list(layer.parameters()))

    with torch.backends.mkldnn.flags(enabled=False), torch.backends.cudnn.flags(enabled=False):
        stock = step()
        with wt.fixed_order():
            torch.testing.assert_close(step(), stock, rtol=1e-4, atol=1e-5)
            assert torch.equal(layer(x[:, 1:2])[0], layer(x)[0][:, 1:2])


def test_warpfolds_own_calls_work_inside(on):
    items = noisy((3, 501))
    x = on(items).requires_grad_()
    with wt.fixed_order():
        assert_same_bits(on.read(wf.sum(x.detach(), axis=1)), tree(items.T))
        wt.sum(wt.softmax(x, 1) * x).backward()
    (outside,) = torch.autograd.grad(wt.sum(wt.softmax(x, 1) * x), x)
    assert torch.equal(x.grad, outside)


def test_the_gradients_of_a_fused_rms_norm(on):
    """PyTorch itself calls it only on a GPU."""
    x, weight, grad = (on(noisy(shape, "f8", k)) for k, shape in enumerate([(4, 3, 5), (3, 5), (4, 3, 5)]))
    scale = x.square().mean((1, 2), keepdim=True).add(0.1).rsqrt()
    with wt.fixed_order():
        found = torch.ops.aten._fused_rms_norm_backward(grad, x, [3, 5], scale, weight, [True, True])
    _, expected = torch.autograd.functional.vjp(lambda x, w: functional.rms_norm(x, [3, 5], w, 0.1), (x, weight), grad)
    torch.testing.assert_close(found, expected)


def test_transforms_and_second_derivatives_work(on):
    layers = torch.nn.Linear(5, 9), torch.nn.LayerNorm(9), torch.nn.GELU(), torch.nn.RMSNorm(9), torch.nn.LogSoftmax(-1)
    x = on(noisy((4, 5), "f8"))
    model = torch.nn.Sequential(*layers).to(x)

    def loss(row):
        return model(row).square().sum()

    def derivatives():
        return (
            torch.vmap(torch.func.grad(loss))(x),
            torch.autograd.functional.hessian(loss, x[0]),
            torch.func.jacfwd(loss)(x),
        )

    stock = derivatives()
    with wt.fixed_order():
        torch.testing.assert_close(derivatives(), stock)


def test_pytorchs_own_transformer_is_batch_invariant(on):
    x = on(noisy((6, 11, 22)))
    layer = torch.nn.TransformerEncoderLayer(22, 2, 37, activation="gelu", batch_first=True).to(x).eval()
    with torch.no_grad():
        stock = layer(x)
        with wt.fixed_order():
            together, alone = layer(x), layer(x[4:5])
    assert torch.equal(together[4:5], alone)
    torch.testing.assert_close(together, stock, rtol=0, atol=1e-3)  # PyTorch's fused GELU is the approximate one.


def test_a_training_step_replays_as_a_cuda_graph():
    on = Place("torch_cuda")
    layers = torch.nn.Embedding(500, 40), torch.nn.LayerNorm(40), torch.nn.Linear(40, 500)
    model, tokens = torch.nn.Sequential(*layers).cuda(), on(np.arange(3000) % 77)

    def step():
        loss = functional.cross_entropy(model(tokens), tokens)
        return loss.detach(), *torch.autograd.grad(loss, list(model.parameters()))

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with wt.fixed_order(), torch.cuda.stream(stream):
        step()
        with torch.cuda.graph(graph, stream=stream):
            replayed = step()
        tokens.mul_(3)
        eager = step()
    torch.cuda.synchronize()
    graph.replay()
    torch.testing.assert_close(replayed, eager, rtol=0, atol=0)
