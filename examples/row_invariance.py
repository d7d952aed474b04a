"""An RMS norm and a log-softmax in which a row's result and gradient do not change with the batch or the padding."""

from collections.abc import Callable

import torch
import warpfold.torch as wt
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LENGTH = 5003


def rms_norm(x: Tensor, real: Tensor) -> Tensor:
    scale = (wt.mean(x * x, -1, keepdim=True, where=real) + 1e-6).sqrt()
    return torch.where(real, x / wt.broadcast_to(scale, x.shape), 0)


def log_softmax(x: Tensor, real: Tensor) -> Tensor:
    # The greatest is taken off first: beside large items, the rounded total would hold none of the rest.
    shifted = x - wt.amax(torch.where(real, x.detach(), -torch.inf), -1, keepdim=True)
    total = wt.logsumexp(shifted, -1, keepdim=True, where=real)
    return torch.where(real, shifted - wt.broadcast_to(total, x.shape), 0)


def in_a_batch(function: Callable[[Tensor, Tensor], Tensor], row: Tensor, rows: int, width: int) -> Tensor:
    """The result and the gradient of `row`, among other rows and before random padding."""
    batch = torch.randn(rows, width, device=DEVICE)
    batch[0, :LENGTH] = row
    result = function(batch.requires_grad_(), torch.arange(width, device=DEVICE) < LENGTH)
    (gradient,) = torch.autograd.grad(result, batch, result.detach())
    return torch.stack([result.detach(), gradient])[:, 0, :LENGTH]


def main() -> None:
    torch.manual_seed(0)
    row = torch.randn(LENGTH, device=DEVICE)
    for function in (rms_norm, log_softmax):
        alone = in_a_batch(function, row, 1, LENGTH)
        for rows, width in [(8, LENGTH), (300, LENGTH), (1, 8192), (64, 40_000)]:
            if not torch.equal(in_a_batch(function, row, rows, width), alone):
                raise SystemExit(f"{function.__name__} changed in a batch of {rows} x {width}.")
        print(f"{DEVICE}: {function.__name__} has the same bits in every batch.")


if __name__ == "__main__":
    main()
