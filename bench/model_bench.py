"""Matrix products, and whole models in `fixed_order`, beside their peers. Prints one JSON object a case."""

import argparse
import contextlib
import copy
import functools
import importlib
import itertools
import os
from collections.abc import Callable
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy reads this when it is loaded.

import numpy as np
import warpfold as wf
from harness import chosen, medians, report, report_worst, require

SMOL_LM = {
    "vocab_size": 49_152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "tie_word_embeddings": True,
}


def on_the_cpu(case: str, rows: int, size: int, is_transposed: bool) -> None:
    a, b = (np.random.default_rng(k).standard_normal((each, size), "f4") for k, each in enumerate((rows, size)))
    b = b.T if is_transposed else b
    wf.set_num_threads(1)
    require(np.array_equal(wf.matmul(a, b)[-1], wf.dot(a[-1], b.T, axis=1)), case)
    own, peer = medians([lambda: wf.matmul(a, b), lambda: a @ b], 1, rounds=9)
    report(case, own, peer, "CPU, 1 thread")


class Gpu:
    def __init__(self) -> None:
        self.torch, self.wt = importlib.import_module("torch"), importlib.import_module("warpfold.torch")

    def beside(self, case: str, ours: Callable[[], Any], against: Callable[[], Any], repeats: int) -> None:
        own, peer = medians([ours, against], repeats, self.torch.cuda.synchronize, rounds=3)
        report(case, own, peer, self.torch.cuda.get_device_name())

    def product(self, case: str, sizes: tuple[int, int, int], dtype: str, is_transposed: bool = False) -> None:
        """A thin product takes turns among three right matrices, so that none stays in the cache."""
        torch, (rows, depth, columns) = self.torch, sizes
        normal = functools.partial(torch.randn, dtype=getattr(torch, dtype), device="cuda")
        a = normal(rows, depth)
        rights = [normal(columns, depth).T if is_transposed else normal(depth, columns) for _ in range(3)]
        require(
            torch.equal(wf.matmul(a, rights[0])[-1].cpu(), wf.dot(a[-1].cpu(), rights[0].T.cpu(), 1, dtype=a.dtype)),
            case,
        )
        turns = itertools.cycle(rights)
        self.beside(case, lambda: wf.matmul(a, next(turns)), lambda: a @ next(turns), 3 if rows > 100 else 60)

    def products(self) -> None:
        if chosen("matmul.large"):
            self.product("matmul.large", (4096, 4096, 4096), "float32")
        if chosen("matmul.thin"):
            for rows, (way, is_transposed) in itertools.product((1, 4), {"plain": False, "linear": True}.items()):
                self.product(f"matmul.thin.{rows}.{way}", (rows, 4096, 14_336), "bfloat16", is_transposed)
            report_worst("matmul.thin")
        if chosen("matmul.others"):
            for dtype in ("bfloat16", "float64"):
                self.product(f"matmul.others.{dtype}", (4096, 4096, 4096), dtype, True)
            self.product("matmul.others.odd", (2047, 2049, 2051), "float32")
            self.product("matmul.others.deep", (128, 170_000, 128), "float32")
            self.product("matmul.others.16_rows", (16, 4096, 14_336), "bfloat16", True)

    def training(
        self, case: str, model: Any, loss_of: Callable[[Any], Any], peer: Callable[[], Any], repeats: int
    ) -> None:
        """`peer` gives the context of PyTorch's side."""
        torch = self.torch

        def stepper(context: Callable[[], Any]) -> Callable[[], Any]:
            own = copy.deepcopy(model).cuda()
            optimizer = torch.optim.AdamW(own.parameters())

            def step() -> Any:
                with context():
                    optimizer.zero_grad()
                    (loss := loss_of(own)).backward()
                    norm = torch.nn.utils.clip_grad_norm_(own.parameters(), 1.0)
                    optimizer.step()
                return torch.stack([loss.detach(), norm])

            return step

        ours, theirs = stepper(self.wt.fixed_order), stepper(peer)
        require(torch.allclose(ours(), theirs(), rtol=0.02), case)
        self.beside(case, ours, theirs, repeats)

    def graph(self) -> None:
        torch, nodes, edges = self.torch, 170_000, 2_300_000
        features, labels = torch.randn(nodes, 128, device="cuda"), torch.randint(40, (nodes,), device="cuda")
        links = (nodes * torch.rand(2, edges, device="cuda") ** 2).long().clamp(max=nodes - 1)

        @contextlib.contextmanager
        def deterministic() -> Any:
            torch.use_deterministic_algorithms(True)
            yield
            torch.use_deterministic_algorithms(False)

        def loss_of(model: Any) -> Any:
            return torch.nn.functional.cross_entropy(model(features, links), labels)

        model = importlib.import_module("torch_geometric.nn").GraphSAGE(128, 128, 3, 40)
        self.training("model.graph", model, loss_of, deterministic, 5)
        if chosen("model.others"):
            self.training("model.others.graph", model, loss_of, contextlib.nullcontext, 5)

    def language(self) -> None:
        torch, transformers = self.torch, importlib.import_module("transformers")
        with torch.device("cuda"):
            model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMOL_LM))
            tokens = torch.randint(49_152, (8, 512))
        self.training("model.language", model, lambda own: own(tokens, labels=tokens).loss, contextlib.nullcontext, 2)
        if not chosen("model.others"):
            return

        def in_halves(own: Any) -> Any:
            with torch.autocast("cuda", torch.bfloat16):
                return own(tokens, labels=tokens).loss

        self.training("model.others.autocast", model, in_halves, contextlib.nullcontext, 1)
        model = model.eval().bfloat16()

        def decode() -> Any:
            return model.generate(tokens[:1, :32], min_new_tokens=8, max_new_tokens=8, do_sample=False, pad_token_id=0)

        self.beside("model.others.decode", self.wt.fixed_order()(decode), decode, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="run the cases for the GPU too")
    if parser.parse_args().gpu:
        (gpu := Gpu()).products()
        if chosen("model.graph"):
            gpu.graph()
        if chosen("model.language"):
            gpu.language()
    if chosen("matmul.cpu"):
        on_the_cpu("matmul.cpu", 1024, 1024, False)
    if chosen("matmul.others"):
        on_the_cpu("matmul.others.cpu_thin", 1, 4096, True)


if __name__ == "__main__":
    main()
