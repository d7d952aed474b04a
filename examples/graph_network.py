"""Trains a small graph network three times, and gets the same weights each time.

Messages go along the edges by `gather`, and meet at the nodes by `reduce_by_index`. With indexing and `index_add_` in
their place, a GPU adds in another order in each run.
"""

import hashlib

import torch
import warpfold.torch as wt
from torch import Tensor

NODES, EDGES, CLASSES, WIDTH = 1500, 30_000, 4, 16
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def communities() -> list[Tensor]:
    """Features that say little about a node's class, and edges that mostly stay within it."""
    labels = torch.arange(NODES) % CLASSES
    sources = torch.randint(NODES, (EDGES,))
    anywhere = (NODES * torch.rand(EDGES) ** 2).long()  # A few nodes have many edges.
    targets = torch.where(torch.rand(EDGES) < 0.8, anywhere - labels[anywhere] + labels[sources], anywhere)
    features = torch.randn(NODES, WIDTH) + 0.7 * torch.eye(CLASSES, WIDTH)[labels]
    return [each.to(DEVICE) for each in (features, labels, sources, targets)]


def train() -> tuple[str, float]:
    torch.manual_seed(0)
    features, labels, sources, targets = communities()
    leaving, arriving = wt.groups(sources, NODES), wt.groups(targets, NODES)  # A fixed graph is sorted once.
    weights = [(torch.randn(2 * WIDTH, width) / 6).to(DEVICE).requires_grad_() for width in (WIDTH, CLASSES)]
    optimizer = torch.optim.Adam(weights, lr=0.03)

    def layer(x: Tensor, weight: Tensor) -> Tensor:
        neighbours = wt.reduce_by_index(wt.gather(x, leaving), None, arriving, "mean", empty=0)
        return torch.cat([x, neighbours], 1) @ weight

    is_label = torch.eye(CLASSES, device=DEVICE)[labels]
    for _ in range(30):
        scores = layer(layer(features, weights[0]).relu(), weights[1])
        optimizer.zero_grad()
        wt.mean(wt.logsumexp(scores, 1) - wt.sum(scores * is_label, 1)).backward()
        optimizer.step()
    digest = hashlib.sha256(b"".join(weight.detach().cpu().numpy().tobytes() for weight in weights))
    return digest.hexdigest()[:16], float(wt.mean(scores.argmax(1) == labels))


def main() -> None:
    runs = [train() for _ in range(3)]
    for digest, accuracy in runs:
        print(f"{DEVICE}: weights {digest}, accuracy {accuracy:.1%} on the training nodes")
    if len(set(runs)) != 1 or runs[0][1] < 0.8:
        raise SystemExit("The runs differ, or learned nothing.")


if __name__ == "__main__":
    main()
