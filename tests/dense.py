"""The papers' formulas on dense matrices: the independent side of the numerical tests."""

import torch
import torch.nn.functional as F
from torch_geometric.data import HeteroData


def matrix(graph, edge_type):
    dense = torch.zeros(graph[edge_type[0]].num_nodes, graph[edge_type[2]].num_nodes)
    dense[tuple(graph[edge_type].edge_index)] = 1
    return dense


def sym(dense):
    degrees = dense.sum(1, keepdim=True) * dense.sum(0, keepdim=True)
    return dense / torch.where(degrees > 0, degrees, 1).sqrt()


def row_mean(dense):
    degrees = dense.sum(1, keepdim=True)
    return dense / torch.where(degrees > 0, degrees, 1)


def nce(anchors, others, temperature):
    logits = F.normalize(anchors) @ F.normalize(others).T / temperature
    return F.cross_entropy(logits, torch.arange(len(anchors)))


def assert_same_values_and_gradients(actual, expected, inputs, **tolerance):
    torch.testing.assert_close(actual, expected, **tolerance)
    upstream = torch.randn(expected.shape, dtype=expected.dtype, generator=torch.Generator().manual_seed(0))
    gradients = [
        torch.autograd.grad(result, inputs, upstream, retain_graph=True) for result in (actual, expected)
    ]
    torch.testing.assert_close(*gradients, **tolerance)


def graph_of(clicks, shown, target="item"):
    """A graph from the 0/1 matrices R and M."""
    graph = HeteroData()
    graph["user"].num_nodes, graph[target].num_nodes = torch.as_tensor(clicks).shape
    graph["user", "interacts", target].edge_index = torch.as_tensor(clicks).nonzero().T
    graph["user", "saw", target].edge_index = torch.as_tensor(shown).nonzero().T
    return graph


def mixed(clicks, shown, a, b):
    """The impressions paper's A and B."""
    return a * shown + (1 - a) * clicks, b * shown + (1 - b) * clicks
