"""The node and edge types of the graph, and safe access to them."""

import copy
from typing import Literal, TypeAlias

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.errors import InputError

EdgeType: TypeAlias = tuple[str, str, str]
Target: TypeAlias = Literal["bundle", "item"]

NODE_TYPES = ("user", "item", "bundle")
TARGETS: tuple[Target, ...] = ("bundle", "item")

USER_BUNDLE: EdgeType = ("user", "interacts", "bundle")
USER_ITEM: EdgeType = ("user", "interacts", "item")
BUNDLE_ITEM: EdgeType = ("bundle", "contains", "item")
PSEUDO_ITEM: EdgeType = ("user", "may_like", "item")

PAIR_TABLES = {"user_bundle": USER_BUNDLE, "user_item": USER_ITEM, "bundle_item": BUNDLE_ITEM}
TABLES = (*PAIR_TABLES, "impressions")


def interacts(target: str) -> EdgeType:
    return ("user", "interacts", target)


def saw(target: str) -> EdgeType:
    return ("user", "saw", target)


def has_edges(graph: HeteroData, edge_type: EdgeType) -> bool:
    # Indexing a missing edge type would create it.
    return (
        edge_type in graph.edge_types
        and "edge_index" in graph[edge_type]
        and edges(graph, edge_type).numel() > 0
    )


def edges(graph: HeteroData, edge_type: EdgeType) -> Tensor:
    """The `[2, pairs]` positions of a relation, on the CPU."""
    if edge_type not in graph.edge_types:
        raise InputError(f"The graph has no {edge_type} edges.")
    return checked_edges(graph[edge_type].get("edge_index")).cpu().long()


def checked_edges(pairs: Tensor) -> Tensor:
    if not isinstance(pairs, Tensor) or pairs.dim() != 2 or len(pairs) != 2 or pairs.is_floating_point():
        found = f"{type(pairs).__name__} of shape {list(getattr(pairs, 'shape', []))}"
        raise InputError(f"Edges must be an integer tensor of shape [2, n]; got a {found}.")
    return pairs


def check_positions(
    pairs: Tensor, counts: tuple[int, int], names: tuple[str, ...] = ("node", "node")
) -> None:
    for positions, count, name in zip(checked_edges(pairs), counts, names, strict=True):
        outside = positions[(positions < 0) | (positions >= count)]
        if len(outside):
            raise InputError(f"An edge has position {int(outside[0])}, out of range for {count} {name}s.")


def size(graph: HeteroData, edge_type: EdgeType) -> tuple[int, int]:
    return graph[edge_type[0]].num_nodes, graph[edge_type[2]].num_nodes


def pair_keys(pairs: Tensor, num_columns: int) -> Tensor:
    """One integer for each pair, which sorts by row and then by column."""
    return pairs[0].long() * num_columns + pairs[1]


def among(keys: Tensor, others: Tensor) -> Tensor:
    """`torch.isin` by hashing, which is several times faster than its sort."""
    return torch.tensor(pd.Index(keys.numpy()).isin(others.numpy()))


def choose_target(graph: HeteroData, target: Target | None = None) -> Target:
    """What is ranked: `target` if given, else bundles where users took any, else items."""
    for candidate in [target] if target else TARGETS:
        if has_edges(graph, interacts(candidate)):
            return candidate
    wanted = f"user_{target}" if target else "user_bundle or user_item"
    raise InputError(f"The graph has no {wanted} table, so there is nothing to learn from.")


def target_of(pairs: pd.DataFrame) -> Target:
    """What a frame of held-out pairs holds."""
    return "item" if "item" in pairs and "bundle" not in pairs else "bundle"


def keep_edges(graph: HeteroData, edge_type: EdgeType, keep: Tensor) -> HeteroData:
    """A shallow copy of the graph with only the chosen edges of one relation, and their attributes."""
    kept = copy.copy(graph)
    store = graph[edge_type]
    for name in store.edge_attrs():
        if isinstance(value := store[name], Tensor):
            kept[edge_type][name] = value[:, keep] if name == "edge_index" else value[keep]
    return kept


def last_of_each_pair(pairs: Tensor, num_columns: int, time: Tensor | None = None) -> Tensor:
    """Indices that keep each pair once: in order of time, the latest; without times, sorted by pair."""
    order = torch.arange(pairs.size(1)) if time is None else time.cpu().argsort(stable=True)
    keys, by_key = pair_keys(pairs, num_columns)[order].sort(stable=True)
    last = by_key[torch.diff(keys, append=keys.new_tensor([-1])) != 0]
    return last if time is None else order[last.sort().values]


def checked(graph: HeteroData) -> HeteroData:
    """A shallow copy with each pair once, after the checks that a graph built by hand could fail."""
    if not isinstance(graph, HeteroData):
        raise InputError(
            f"Expected a HeteroData graph, got a {type(graph).__name__}. "
            "Build one with from_frames or read_graph, or pass split.train."
        )
    graph = copy.copy(graph)
    for edge_type in PAIR_TABLES.values():
        if has_edges(graph, edge_type):
            pairs = edges(graph, edge_type)
            for node_type in edge_type[::2]:
                if node_type not in graph.node_types or graph[node_type].num_nodes is None:
                    raise InputError(f"Set graph[{node_type!r}].num_nodes: it cannot be told from the edges.")
            check_positions(pairs, size(graph, edge_type), edge_type[::2])
            once = last_of_each_pair(pairs, size(graph, edge_type)[1], graph[edge_type].get("time"))
            graph = keep_edges(graph, edge_type, once)
    return graph
