"""Softmax, the norms, cross entropy and recurrences, beside PyTorch or a plain copy. Prints one JSON object a case."""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import torch
import warpfold as wf
import warpfold.torch as wt
from harness import chosen, medians, report, report_worst, require
from torch import Tensor
from torch.nn import functional

ITEMS = 2**27
TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
OPERATORS = ("softmax", "log_softmax", "rms_norm", "layer_norm")


def on_the_gpu(case: str, ours: Callable[[], Any], against: Callable[[], Any], **notes: Any) -> None:
    own, peer = medians([ours, against], 10, torch.cuda.synchronize, rounds=5)
    report(case, own, peer, torch.cuda.get_device_name(), **notes)


def copy_of(x: Tensor) -> Callable[[], Any]:
    return functools.partial(torch.empty_like(x).copy_, x)


def with_operands(module: Any, name: str, x: Tensor, weight: Tensor, bias: Tensor) -> Callable[[], Any]:
    rest = {"rms_norm": (weight.shape, weight), "layer_norm": (weight.shape, weight, bias)}.get(name, (-1,))
    return functools.partial(getattr(module, name), x, *rest)


def operands(rows: int, width: int, dtype: torch.dtype, device: str = "cuda") -> list[Tensor]:
    return [torch.randn(shape, dtype=dtype, device=device) for shape in ((rows, width), (width,), (width,))]


def forward(case: str, row: str, name: str, dtype: torch.dtype, width: int) -> None:
    if chosen(case, row):
        x, *rest = operands(ITEMS // width, width, dtype)
        ours, theirs = (with_operands(module, name, x, *rest) for module in (wt, functional))
        on_cpu = with_operands(wt, name, *(each.cpu() for each in (x[-3:], *rest)))
        require(torch.equal(ours()[-3:].cpu(), on_cpu()), case)
        on_the_gpu(case, ours, copy_of(x), torch_us=round(medians([theirs], 5, torch.cuda.synchronize, 3)[0] * 1e6, 2))


def replay_of(step: Callable[[], Any]) -> Callable[[], Any]:
    """The same kernels without the host's share, which is most of a short step."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return functools.partial(graph.replay)


def both_ways(case: str, function: Callable[[Any], Tensor], leaves: list[Tensor], grad: Tensor | None) -> None:
    """`function` takes the module whose operators it is to call."""

    def step(module: Any) -> Any:
        return torch.autograd.grad(function(module), leaves, grad)

    for ours, theirs in zip(step(wt), step(functional), strict=True):
        require((ours - theirs).abs().max() <= 0.05 * theirs.abs().max(), case)
    steps = [functools.partial(step, module) for module in (wt, functional)]
    ours, theirs = medians([replay_of(each) for each in steps], 10, torch.cuda.synchronize, rounds=3)
    on_the_gpu(case, *steps, ratio_in_a_graph=round(theirs / ours, 3))


def training() -> None:
    if chosen("rows.norms"):
        leaves = [each.requires_grad_() for each in operands(8192, 4096, torch.bfloat16)]
        for name, count in (("rms_norm", 2), ("layer_norm", 3)):
            function = functools.partial(lambda name, module: with_operands(module, name, *leaves)(), name)
            both_ways(f"rows.norms.{name}", function, leaves[:count], torch.randn_like(leaves[0]))
        report_worst("rows.norms")
    for name in ("softmax", "log_softmax") if chosen("rows.others.backward") else ():
        x = torch.randn(8192, 4096, dtype=torch.bfloat16, device="cuda", requires_grad=True)
        function = functools.partial(lambda name, x, module: getattr(module, name)(x, -1), name, x)
        both_ways(f"rows.others.backward.{name}", function, [x], torch.randn_like(x))
    if chosen("rows.cross_entropy"):
        logits = torch.randn(4096, 128_256, dtype=torch.bfloat16, device="cuda", requires_grad=True)
        target = torch.randint(128_256, (4096,), device="cuda")
        both_ways("rows.cross_entropy", lambda module: module.cross_entropy(logits, target), [logits], None)


def recurrences() -> None:
    """The limit is a copy of as many bytes as the call reads and writes."""
    a, b = torch.rand(2, 8, 4096, 1024, device="cuda")
    copy = copy_of(torch.empty(a.numel() * 3 // 2, device="cuda"))
    for axis in (1, 2):
        for way in ("forward", "reverse"):
            case = f"rows.recurrence.{axis}.{way}"
            ours = functools.partial(wf.linear_recurrence, axis=axis, reverse=way == "reverse")
            require(torch.equal(ours(a, b)[-1:].cpu(), ours(a[-1:].cpu(), b[-1:].cpu())), case)
            on_the_gpu(case, functools.partial(ours, a, b), copy)
    report_worst("rows.recurrence")


def on_the_cpu() -> None:
    torch.set_num_threads(1)
    wf.set_num_threads(1)
    given = operands(4096, 4096, torch.float32, "cpu")
    for name in ("softmax", "layer_norm"):
        ours, theirs = (with_operands(module, name, *given) for module in (wt, functional))
        require(torch.allclose(ours(), theirs(), rtol=1e-4, atol=1e-5), f"rows.cpu.{name}")
        own, peer = medians([ours, theirs], 1, rounds=9)
        report(f"rows.cpu.{name}", own, peer, "CPU, 1 thread")
    report_worst("rows.cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="run the cases for the GPU too")
    if parser.parse_args().gpu:
        for name in OPERATORS:
            for label, dtype in TYPES.items():
                for width in (768, 4096, 5120, 32_000):
                    forward(f"rows.forward.{name}.{label}.{width}", "rows.forward", name, dtype, width)
        report_worst("rows.forward")
        forward("rows.long", "rows.long", "log_softmax", torch.bfloat16, 128_256)
        for width in (128, 50_257, 2**22):
            forward(f"rows.others.softmax.f32.{width}", "rows.others", "softmax", torch.float32, width)
        training()
        if chosen("rows.recurrence"):
            recurrences()
    if chosen("rows.cpu"):
        on_the_cpu()


if __name__ == "__main__":
    main()
