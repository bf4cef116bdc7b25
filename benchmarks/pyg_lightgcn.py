"""An epoch of `LightGCN` beside one of PyG's own `LightGCN` model, with the same settings."""

import time
from statistics import median

import click
import torch
from torch_geometric.nn import LightGCN
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

import ebrec_pyg as eb
from benchmarks.prepare import split_of
from ebrec_pyg.data import schema


@click.command()
@click.argument("data")
@click.option("--layers", default=3)
@click.option("--batch-size", default=2048)
@click.option("--epochs", default=5, help="Figures are medians over these.")
@click.option("--device", default="cpu")
def main(data: str, layers: int, batch_size: int, epochs: int, device: str) -> None:
    """DATA is a split folder, a data set's name, netease-stand-in or ifashion-stand-in."""
    graph = split_of(data).train
    model = eb.LightGCN(layers=layers, batch_size=batch_size, epochs=epochs, negatives=1, averaging=0)
    ours = median(model.fit(graph, valid=0, device=device, progress=False).history["seconds"])
    click.echo(f"| | epoch, s |\n| --- | --- |\n| `eb.LightGCN` | {ours:.3g} |")

    users, bundles = schema.size(graph, schema.USER_BUNDLE)
    pairs = (schema.edges(graph, schema.USER_BUNDLE) + torch.tensor([[0], [users]])).to(device)
    edges = to_undirected(pairs)
    forms = {"edge_index": edges, "a CSR matrix": to_torch_csr_tensor(edges, size=users + bundles)}
    for name, form in forms.items():
        theirs = median(_pyg_epochs(model, form, pairs, users, bundles))
        click.echo(f"| PyG's, on {name} | {theirs:.3g} ({theirs / ours:.1f}x) |")


def _pyg_epochs(
    settings: eb.LightGCN, edges: torch.Tensor, pairs: torch.Tensor, users: int, bundles: int
) -> list[float]:
    network = LightGCN(users + bundles, settings.dim, settings.layers).to(pairs.device)
    optimizer = torch.optim.Adam(network.parameters(), settings.lr)
    seconds = []
    for _ in range(settings.epochs):
        started = time.perf_counter()
        order = torch.randperm(pairs.size(1), device=pairs.device)
        for batch in pairs[:, order].split(settings.batch_size, dim=1):
            negatives = torch.stack([batch[0], torch.randint_like(batch[1], users, users + bundles)])
            scored = torch.cat([batch, negatives], dim=1)
            optimizer.zero_grad()
            loss = network.recommendation_loss(*network(edges, scored).chunk(2), node_id=scored.unique())
            loss.backward()
            optimizer.step()
        loss.item()  # Waits for a GPU.
        seconds.append(time.perf_counter() - started)
    return seconds


if __name__ == "__main__":
    main()
