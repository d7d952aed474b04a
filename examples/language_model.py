"""An unmodified language model gives a prompt the same log-probabilities alone, in a batch, and decoded from a cache.

python examples/language_model.py                              # A small Llama, with random weights.
python examples/language_model.py HuggingFaceTB/SmolLM2-135M   # Any causal model of Hugging Face Transformers.
"""

import sys
from typing import Any

import torch
import transformers
import warpfold.torch as wt
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LENGTH = 13


def load(name: str | None) -> Any:
    if name:
        return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    sizes = {"vocab_size": 1001, "hidden_size": 132, "intermediate_size": 301, "num_hidden_layers": 2}
    return transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**sizes, num_attention_heads=6, num_key_value_heads=2)
    )


def in_a_batch(model: Any, prompt: Tensor, rows: int, length: int) -> Tensor:
    """The prompt is the last row, and is padded on the right."""
    tokens = torch.randint(model.config.vocab_size, (rows, length), device=prompt.device)
    is_real = torch.ones_like(tokens)
    tokens[-1, : len(prompt)], is_real[-1, len(prompt) :] = prompt, 0
    return model(tokens, attention_mask=is_real).logits.log_softmax(-1)[-1, : len(prompt)]


def decoded(model: Any, prompt: Tensor) -> Tensor:
    cache = transformers.DynamicCache(config=model.config)
    return torch.cat([model(token.view(1, 1), past_key_values=cache).logits[0].log_softmax(-1) for token in prompt])


def changed_shares(model: Any, prompt: Tensor) -> dict[str, float]:
    """For each way to run the prompt, the share of its log-probabilities that differ from those that it has alone."""
    alone = in_a_batch(model, prompt, 1, len(prompt))
    others = {
        "in a batch": in_a_batch(model, prompt, 7, len(prompt)),
        "padded": in_a_batch(model, prompt, 3, len(prompt) + 54),
        "decoded": decoded(model, prompt),
    }
    return {way: float((each != alone).float().mean()) for way, each in others.items()}


def main() -> None:
    torch.manual_seed(0)
    model = load(sys.argv[1] if len(sys.argv) > 1 else None).to(DEVICE).eval().requires_grad_(False)
    prompt = torch.randint(model.config.vocab_size, (LENGTH,), device=DEVICE)
    stock = changed_shares(model, prompt)
    with wt.fixed_order():
        fixed = changed_shares(model, prompt)
    for way in stock:
        print(f"{DEVICE}, {way}: {stock[way]:.0%} of the log-probabilities change; in fixed_order, {fixed[way]:.0%}")
    if any(fixed.values()):
        raise SystemExit("A log-probability changed in fixed_order.")


if __name__ == "__main__":
    main()
