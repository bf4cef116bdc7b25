"""The layers alone, in a training loop of your own, scored by `evaluate`."""

import torch

import ebrec_pyg as eb
from ebrec_pyg.nn import Adjacency, BundleItemPool, LightGCNConv, bpr_loss

torch.manual_seed(0)
split = eb.random_split(eb.datasets.synthetic(users=400, items=600, bundles=200))
graph = split.train

# The layers also take plain edge_index tensors, but an Adjacency is sorted and normalised only once.
user_item = Adjacency.of(graph, ("user", "interacts", "item"))
bundle_item = Adjacency.of(graph, ("bundle", "contains", "item"))
pairs = graph["user", "interacts", "bundle"].edge_index
sampler = eb.NegativeSampler(pairs, (graph["user"].num_nodes, graph["bundle"].num_nodes))

items = torch.nn.Parameter(0.1 * torch.randn(graph["item"].num_nodes, 32))
bias = torch.nn.Parameter(torch.zeros(graph["bundle"].num_nodes))
conv, pool = LightGCNConv(), BundleItemPool()


def scores(users: torch.Tensor) -> torch.Tensor:
    """Users and bundles are both made of items, so neither needs a table."""
    return conv(items, user_item)[users] @ pool(items, bundle_item).T + bias


optimizer = torch.optim.Adam([items, bias], lr=0.02, weight_decay=1e-4)
for _ in range(60):
    users, bundles = pairs
    predicted = scores(users)
    loss = bpr_loss(predicted.gather(1, bundles.unsqueeze(1)), predicted.gather(1, sampler.sample(users, 4)))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

print("own loop  ", eb.evaluate(scores, split.test, graph=graph))
print("popularity", eb.evaluate(eb.Popularity().fit(graph), split.test))
