"""An unmodified graph network from PyTorch Geometric trains to the same weights in every run, at any thread count."""

import hashlib

import torch
import warpfold.torch as wt
from torch import Tensor
from torch_geometric.nn import GraphSAGE

NODES, EDGES, CLASSES, WIDTH = 1501, 20_000, 5, 27
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def communities(device: str) -> list[Tensor]:
    """Features that say little about a node's class, and edges that mostly stay within it."""
    labels = torch.arange(NODES) % CLASSES
    sources = torch.randint(NODES, (EDGES,))
    anywhere = ((NODES - CLASSES) * torch.rand(EDGES) ** 2).long()  # A few nodes have many edges.
    targets = torch.where(torch.rand(EDGES) < 0.8, anywhere - labels[anywhere] + labels[sources], anywhere)
    features = torch.randn(NODES, WIDTH) + 0.7 * torch.eye(CLASSES, WIDTH)[labels]
    return [each.to(device) for each in (features, torch.stack([sources, targets]), labels)]


def train(network: type[torch.nn.Module], device: str, threads: int) -> tuple[str, float]:
    """Gives a digest of the weights after twenty steps, and the accuracy on the training nodes."""
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    features, edges, labels = communities(device)
    model = network(WIDTH, 33, 2, CLASSES, dropout=0.1).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.03)
    for _ in range(20):
        optimizer.zero_grad()
        scores = model(features, edges)
        torch.nn.functional.cross_entropy(scores, labels).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
    digest = hashlib.sha256(b"".join(each.detach().cpu().numpy().tobytes() for each in model.parameters()))
    return digest.hexdigest()[:16], float((scores.argmax(1) == labels).float().mean())


def main() -> None:
    stock = [train(GraphSAGE, DEVICE, threads) for threads in (1, 2, 5)]
    with wt.fixed_order():
        fixed = [train(GraphSAGE, DEVICE, threads) for threads in (1, 2, 5)]
    for name, runs in (("PyTorch", stock), ("fixed_order", fixed)):
        print(f"{DEVICE}, {name}: weights {' '.join(digest for digest, _ in runs)}; accuracy {runs[0][1]:.1%}")
    if len(set(fixed)) != 1 or fixed[0][1] < 0.8:
        raise SystemExit("The runs in fixed_order differ, or learned nothing.")


if __name__ == "__main__":
    main()
