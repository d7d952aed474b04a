"""fixed_order beside PyTorch, on PyTorch's own samples; and an account of all aten operators."""

import contextlib
import functools
import importlib
import inspect
import itertools
import re
from pathlib import Path

import pytest
from places import Place, needs

torch = needs("torch")
wt = importlib.import_module("warpfold.torch")
mode, rules = (importlib.import_module(f"warpfold.torch._model.{each}") for each in ("mode", "rules"))
pytestmark = pytest.mark.filterwarnings("ignore")
COVERED = {*rules.RULES, *rules.COMPOSED_KERNELS, *rules.DECOMPOSED}
#: Their results are not defined, are sparse, or at these samples are all rounding error.
INCOMPARABLE = re.compile(r"empty|resize|sparse|jiterator|lowrank|as_strided")
RANDOM = re.compile(r"rand|normal|bernoulli|cauchy|exponential|geometric|uniform|multinomial|dropout|rrelu")
#: In halves these round at other steps than PyTorch's, order ties another way, or keep their totals in float32.
OTHER_HALVES = re.compile(r"addbmm|multi_head|sort|topk|quantile|native_layer_norm")
SHARES = 4


@functools.cache
def op_infos():
    """They take seconds to import."""
    needs("expecttest")
    database = importlib.import_module("torch.testing._internal.common_methods_invocations")
    return [each for each in database.op_db if not INCOMPARABLE.search(each.name)]


@pytest.fixture(params=["torch", "torch_cuda"])
def device(request):
    threads = torch.get_num_threads()
    yield "cuda" if Place(request.param).on_gpu else "cpu"
    torch.set_num_threads(threads)


class Names(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.seen.add(op.overloadpacket.__name__.removesuffix("_"))
        return op(*args, **(kwargs or {}))


def tensors_in(tree):
    return [each for each in torch.utils._pytree.tree_leaves(tree) if isinstance(each, torch.Tensor)]


def with_gradients(info, sample):
    torch.manual_seed(0)
    result = info(sample.input, *sample.args, **sample.kwargs)
    outputs = [each for each in tensors_in(sample.output_process_fn_grad(result)) if each.requires_grad]
    inputs = [each for each in tensors_in((sample.input, sample.args, sample.kwargs)) if each.requires_grad]
    grads = [torch.rand(each.shape).to(each) for each in outputs]
    return result, torch.autograd.grad(outputs, inputs, grads, allow_unused=True) if outputs and inputs else ()


def samples_of(info, device, dtype, most, differentiates=False):
    if dtype not in info.supported_dtypes(device):
        return []
    differentiates &= info.supports_autograd and dtype in info.supported_backward_dtypes(device)
    return itertools.islice(info.sample_inputs(device, dtype, requires_grad=differentiates), most)


@contextlib.contextmanager
def noted(failures, info, may_refuse=True):
    try:
        yield
    except wt.UncoveredError as error:
        if error.__cause__ or not may_refuse:  # With a cause, a rule failed.
            failures[info.full_name] = repr(error.__cause__ or error)
    except Exception as error:
        failures[info.full_name] = repr(error)[:300]


@functools.cache
def comparable(device, share):
    """The operators that fixed_order does not refuse, and whether each takes a rule. On a GPU, only those that do."""
    found = []
    for info in op_infos()[share::SHARES]:
        samples = list(samples_of(info, "cpu", torch.float32, 3))
        with Names() as forward, contextlib.suppress(Exception), unfused():
            for sample in samples:
                info(sample.input, *sample.args, **sample.kwargs)
        samples = list(samples_of(info, "cpu", torch.float32, 1, True))
        with wt.fixed_order(strict=False) as context, contextlib.suppress(Exception):
            for sample in samples:
                with_gradients(info, sample)
        has_rule = bool(forward.seen & (COVERED | {"embedding", "gather", "index", "index_select", "take", "unfold"}))
        if all(" " in each for each in context.uncovered) and (has_rule or device == "cpu"):
            found.append((info, has_rule))
    assert sum(has_rule for _, has_rule in found) > 20
    return found


def unfused():
    return torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)


def stock(call, *operands):
    """None if PyTorch itself fails, as it does for a few samples, and for more once PyTorch Geometric is imported."""
    with contextlib.suppress(IndexError, RuntimeError), unfused():
        return call(*operands)


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex128"])
def test_operators_and_their_gradients_keep_pytorchs_meaning(device, dtype, share):
    if device == "cuda" and dtype == "complex128":
        pytest.skip("its kernels take minutes to compile")
    failures, dtype = {}, getattr(torch, dtype)
    tolerance = {"rtol": 0.05, "atol": 0.25} if dtype.itemsize == 2 else {"rtol": 2e-4, "atol": 2e-4}
    of_name = {"logcumsumexp": {"atol": 0.25 if dtype.itemsize == 2 else 0.01}}  # Its samples reach 10000.
    for info, has_rule in comparable(device, share):
        if dtype.itemsize == 2 and (not has_rule or OTHER_HALVES.search(info.name)):
            continue
        for sample in samples_of(info, device, dtype, 60 if has_rule and device == "cpu" else 6, True):
            if (expected := stock(with_gradients, info, sample)) is None:
                continue
            with noted(failures, info):
                with wt.fixed_order():
                    found = with_gradients(info, sample)
                torch.testing.assert_close(found, expected, equal_nan=True, **tolerance | of_name.get(info.name, {}))
    assert not failures


@pytest.mark.parametrize("share", range(SHARES))
def test_in_place_and_out_forms_give_the_same_bits(share):
    failures = {}
    for info, _ in comparable("cpu", share):
        for sample in samples_of(info, "cpu", torch.float32, 8):
            call = functools.partial(lambda own, form, x, **out: form(x, *own.args, **own.kwargs, **out), sample)
            if RANDOM.search(info.name) or not isinstance(expected := stock(call, info, sample.input), torch.Tensor):
                continue
            with wt.fixed_order(strict=False) as context:
                if (expected := call(info, sample.input)).isnan().any() or context.uncovered:
                    continue
            with noted(failures, info, may_refuse=False), wt.fixed_order():
                if info.supports_out and "out" not in sample.kwargs:
                    out = expected.new_empty(0)
                    call(info, sample.input, out=out)
                    assert torch.equal(out, expected)
                if info.inplace_variant and not sample.broadcasts_input and expected.dtype == sample.input.dtype:
                    assert torch.equal(call(info.inplace_variant, sample.input.clone()), expected)
    assert not failures


@pytest.mark.parametrize("share", range(SHARES))
def test_what_pytorch_refuses_is_refused(share):
    accepted = []
    for info, has_rule in comparable("cpu", share):
        for number, bad in enumerate(info.error_inputs("cpu") if has_rule and info.error_inputs_func else ()):
            sample = bad.sample_input
            with contextlib.suppress(bad.error_type), wt.fixed_order():
                info(sample.input, *sample.args, **sample.kwargs)
                accepted.append((info.name, number, bad.error_regex))
    assert not accepted


@pytest.mark.parametrize("share", range(SHARES))
def test_a_result_is_contiguous_where_pytorchs_is(share):
    def turned(x):
        return x.mT.contiguous().mT if isinstance(x, torch.Tensor) and x.ndim > 1 else x

    strided = set()
    for info, has_rule in comparable("cpu", share):
        for sample in samples_of(info, "cpu", torch.float32, 20 * has_rule):
            call = functools.partial(info, turned(sample.input), *map(turned, sample.args), **sample.kwargs)
            if not (expected := tensors_in(stock(call))):
                continue
            with contextlib.suppress(wt.UncoveredError, IndexError), wt.fixed_order():
                pairs = zip(expected, tensors_in(call()), strict=False)
                strided |= {info.name for own, found in pairs if own.is_contiguous() and not found.is_contiguous()}
    assert not strided


def overloads():
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("aten::"):
            packet, _, overload = name.removeprefix("aten::").partition(".")
            yield packet.removesuffix("_"), getattr(getattr(torch.ops.aten, packet), overload or "default")


def pointwise_calls(dtype, device):
    """Each element-wise operator, and a function that calls it on some items, with options that are not the default."""
    numbers = {"Scalar": 1.7, "number": 1.7, "Optional[number]": 0.3, "float": 0.3, "int": 0, "bool": False}
    for name, op in overloads():
        arguments = op._schema.arguments
        is_pointwise = torch.Tag.pointwise in op.tags or mode.route_of(op) is mode._pointwise
        if not is_pointwise or op._schema.is_mutable or name in ("addr", "glu", "glu_backward", "equal"):
            continue
        for approximate in ("none", "tanh") if "gelu" in name else ("",):

            def call(items, op=op, arguments=arguments, approximate=approximate):
                given, values = iter(items), {**numbers, "str": approximate}
                operands = {
                    each.name: next(given) if str(each.type) == "Tensor" else values.get(str(each.type))
                    for each in arguments
                }
                by_keyword = {each.name: operands.pop(each.name) for each in arguments if each.kwarg_only}
                return tensors_in(op(*operands.values(), **by_keyword))[0]

            if device == "cuda" and re.match("special|.*gamma|i0|erfinv|sinc", name):  # PyTorch compiles those slowly.
                continue
            try:
                call(torch.rand(4, 3, dtype=dtype, device=device))
            except (RuntimeError, TypeError):
                continue
            yield f"{op} {approximate}", call


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16", "complex64", "complex128"])
def test_an_items_bits_do_not_depend_on_its_position(device, dtype):
    def moved(call):
        torch.set_num_threads(5)
        whole = call(items)
        torch.set_num_threads(1)
        ranges = [(first, first + 7) for first in range(0, 700, 7)] + [(first, first + 1) for first in range(20)]
        parts = [call(items[:, first:end].clone()) for first, end in [(1, 70001), *ranges]]
        expected = torch.cat([whole[first:end] for first, end in [(1, 70001), *ranges]])
        return not torch.allclose(torch.cat(parts), expected, 0, 0, True)

    if device == "cuda" and "complex" in dtype:
        pytest.skip("PyTorch takes minutes to compile these")
    torch.manual_seed(0)
    items = (torch.randn(4, 70001, dtype=getattr(torch, dtype)) * 2).to(device)
    calls = dict(pointwise_calls(items.dtype, device))
    assert len(calls) > (40 if items.is_complex() else 100)
    with wt.fixed_order():
        assert not [name for name, call in calls.items() if moved(call)]
    if dtype == "float32" and device == "cpu" and "AVX" in torch.backends.cpu.get_cpu_capability():
        assert moved(calls["aten.silu.default "])


def test_no_operator_that_reduces_runs_as_it_is():
    """PyTorch tags its reductions, and its decompositions show which other operators add up items."""
    picks = {"all", "amax", "amin", "aminmax", "any", "argmax", "argmin", "count_nonzero", "max", "min"}
    counts = {
        "block_diag",
        "isin",
        "masked_scatter",
        "nonzero_static",
        "split_with_sizes",
    }  # Their decompositions add up only integers.
    joins = re.compile(r"\b(sum|mean|var|var_mean|cumsum|prod|matmul|mm|bmm|vector_norm)\(|accumulate=True")
    reducing, unchanged = set(), set()
    for name, op in overloads():
        decomposition = torch._decomp.decomposition_table.get(op)
        source = inspect.getsource(own) if inspect.isfunction(own := inspect.unwrap(decomposition)) else ""
        if torch.Tag.reduction in op.tags or joins.search(re.sub(r"(math|#.*)\.?prod\(|#.*", "", source)):
            reducing.add(name)
            unchanged |= {name} if mode.route_of(op) in (mode.as_it_is, mode._pointwise) else set()
    assert unchanged <= picks | counts
    assert len(reducing) > 50


def test_each_form_of_an_activation_is_covered():
    x = torch.randn(45)
    with wt.fixed_order():
        for name in ("elu", "celu", "selu", "gelu", "hardsigmoid", "hardswish", "leaky_relu", "mish", "silu"):
            assert torch.equal(getattr(torch.ops.aten, f"{name}_")(x.clone()), getattr(torch.ops.aten, name)(x)), name


def test_the_docs_table_lists_each_covered_operator():
    table = (Path(__file__).parents[2] / "docs/torch.md").read_text().partition("### What is covered")[2]
    listed = {name for row in re.findall(r"^\|.*", table, re.MULTILINE) for name in re.findall(r"`(\w+)`", row)}
    assert listed & {name for name, _ in overloads()} >= {
        name for name in COVERED if not re.search("^_|^cudnn|_backward$", name)
    }
    assert {name for name, _ in overloads()} >= COVERED
