"""The node and edge types of the graph, and safe access to them."""

import copy
from typing import Literal, TypeAlias

import pandas as pd
import torch
from torch import Tensor
from torch_geometric import EdgeIndex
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


RELATIONS = (*PAIR_TABLES.values(), *map(saw, TARGETS))


def other_than(target: str) -> Target:
    return "item" if target == "bundle" else "bundle"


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
    return _plain(checked_edges(graph[edge_type].get("edge_index"))).cpu().long()


def _plain(pairs: Tensor) -> Tensor:
    """An `EdgeIndex` supports neither NumPy nor arithmetic in place."""
    return pairs.as_tensor() if isinstance(pairs, EdgeIndex) else pairs


def checked_edges(pairs: Tensor) -> Tensor:
    if not isinstance(pairs, Tensor) or pairs.dim() != 2 or len(pairs) != 2 or pairs.is_floating_point():
        found = f"{type(pairs).__name__} of shape {list(getattr(pairs, 'shape', []))}"
        raise InputError(f"Edges must be an integer tensor of shape [2, n]; got a {found}.")
    return pairs


def check_positions(
    pairs: Tensor, counts: tuple[int, int], names: tuple[str, ...] = ("node", "node")
) -> None:
    for positions, count, name in zip(checked_edges(pairs), counts, names, strict=True):
        if len(positions) and (positions.min() < 0 or positions.max() >= count):
            outside = positions[(positions < 0) | (positions >= count)]
            raise InputError(f"An edge has position {int(outside[0])}, out of range for {count} {name}s.")


def times(graph: HeteroData, edge_type: EdgeType) -> Tensor:
    """The time of each edge as float64 on the CPU, and `-inf` where it is unknown."""
    time = graph[edge_type].time
    if not isinstance(time, Tensor) or time.shape != graph[edge_type].edge_index.shape[1:]:
        raise InputError(f"graph[{edge_type}].time must be a tensor with one number for each edge.")
    time = time.cpu().double()
    return time.masked_fill(unknown, -torch.inf) if (unknown := time.isnan()).any() else time


def has_times(graph: HeteroData, edge_type: EdgeType) -> bool:
    """Whether the time of any edge is known."""
    return (
        has_edges(graph, edge_type)
        and "time" in graph[edge_type]
        and bool(times(graph, edge_type).max() > -torch.inf)
    )


def size(graph: HeteroData, edge_type: EdgeType) -> tuple[int, int]:
    return graph[edge_type[0]].num_nodes, graph[edge_type[2]].num_nodes


def pair_keys(pairs: Tensor, num_columns: int) -> Tensor:
    """One integer for each pair, which sorts by row and then by column."""
    rows, columns = _plain(pairs)
    return rows.to(torch.long, copy=True).mul_(num_columns).add_(columns)  # In place, for large logs.


def among(keys: Tensor, others: Tensor) -> Tensor:
    """`torch.isin` by hashing, which is several times faster than its sort."""
    return torch.tensor(pd.Index(keys.numpy()).isin(others.numpy()))


def look_up(sorted_keys: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """A place among the keys for each wanted one, and whether it is really there. On any device."""
    place = torch.searchsorted(sorted_keys, wanted).clamp_(max=len(sorted_keys) - 1)
    return place, sorted_keys[place] == wanted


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
