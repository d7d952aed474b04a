"""A row's result and gradient do not change with the batch, with padding at its end, or with the device."""

from collections.abc import Callable

import torch
import warpfold.torch as wt
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LENGTH = 5003

#: Each takes a batch, and a mask that is false for its padding.
OPERATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "softmax": lambda x, real: wt.softmax(x, -1, where=real),
    "log_softmax": lambda x, real: wt.log_softmax(x, -1, where=real),
    "rms_norm": lambda x, real: wt.rms_norm(x[:, :LENGTH], [LENGTH]),
    "layer_norm": lambda x, real: wt.layer_norm(x[:, :LENGTH], [LENGTH]),
    "cumsum": lambda x, real: wt.cumsum(x, -1),
    "linear_recurrence": lambda x, real: wt.linear_recurrence(0.9, x, -1),
}


def in_a_batch(name: str, row: Tensor, rows: int, width: int, device: str) -> Tensor:
    """The result and the gradient of `row`, among other rows and before random padding."""
    batch = torch.randn(rows, width, device=device)
    batch[0, :LENGTH] = row
    result = OPERATORS[name](batch.requires_grad_(), torch.arange(width, device=device) < LENGTH)[:, :LENGTH]
    (gradient,) = torch.autograd.grad(result, batch, result.detach())
    return torch.stack([result.detach()[0], gradient[0, :LENGTH]]).cpu()


def main() -> None:
    torch.manual_seed(0)
    row = torch.randn(LENGTH)
    for name in OPERATORS:
        alone = in_a_batch(name, row, 1, LENGTH, "cpu")
        for rows, width in [(8, LENGTH), (300, LENGTH), (1, 8192), (64, 40_000)]:
            if not torch.equal(in_a_batch(name, row, rows, width, DEVICE), alone):
                raise SystemExit(f"{name} changed in a batch of {rows} x {width}.")
        print(f"{DEVICE}: {name} has the same bits in every batch as alone on the CPU.")


if __name__ == "__main__":
    main()
