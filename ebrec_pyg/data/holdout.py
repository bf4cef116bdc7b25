"""Hold pairs out of a graph so that nothing of them is left to train on."""

import copy

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.leak import give_aways, item_relations, sources_of
from ebrec_pyg.data.schema import EdgeType, Target


def hold_out(
    graph: HeteroData,
    target: Target,
    pairs: Tensor,
    *,
    until: Tensor | float | None = None,
    dropped: Tensor | None = None,
) -> HeteroData:
    """The graph without these pairs in any relation, or the item rows that give them away.

    Args:
        graph: It is not changed.
        target: What the pairs hold.
        pairs: `[2, n]` user and target positions, in random order.
        until: One moment, or one for each user. Rows of the other timed relations stay only if they are
            earlier. A moment for each user leaves the relations without users alone.
        dropped: A mask of the users who lose all their rows.
    """
    graph = _without(copy.copy(graph), target, pairs, until, dropped)
    if not (relations := item_relations(graph)):
        return graph
    # After the cut, which may already have taken the rows that a bundle's purchase wrote.
    if target == "item":
        return _without(graph, "bundle", sources_of(graph, pairs))
    return _without(graph, "item", torch.cat([give_aways(graph, pairs, one) for one in relations], 1))


def _without(
    graph: HeteroData,
    target: Target,
    pairs: Tensor,
    until: Tensor | float | None = None,
    dropped: Tensor | None = None,
) -> HeteroData:
    """Each relation is copied at most once, since a log can fill most of the memory."""
    count = graph[target].num_nodes
    held = schema.pair_keys(pairs, count)
    for edge_type in graph.edge_types:
        if not schema.has_edges(graph, edge_type):
            continue
        edges, ends = schema.edges(graph, edge_type), edge_type[::2]
        users = edges[ends.index("user")] if "user" in ends else None
        gone = torch.zeros(edges.size(1), dtype=torch.bool)
        if set(ends) == {"user", target}:
            gone |= schema.among(schema.pair_keys(edges if ends[0] == "user" else edges.flip(0), count), held)
        if until is not None and _is_cut(graph, edge_type, target):
            if not isinstance(until, Tensor):
                gone |= schema.times(graph, edge_type) >= until
            elif users is not None:
                gone |= schema.times(graph, edge_type) >= until[users]
        if dropped is not None and users is not None:
            gone |= dropped[users]
        if gone.any():
            graph = schema.keep_edges(graph, edge_type, ~gone)
    return graph


def _is_cut(graph: HeteroData, edge_type: EdgeType, target: Target) -> bool:
    """The interactions that are split lose only their held-out pairs: row order settles their ties."""
    split = (schema.interacts(target), (target, "rev_interacts", "user"))
    return edge_type not in split and schema.has_times(graph, edge_type)
