"""Hold pairs out of a graph so that nothing of them is left to train on."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.frames import to_frame
from ebrec_pyg.data.leak import give_aways
from ebrec_pyg.data.schema import Target
from ebrec_pyg.errors import InputError


@dataclass(frozen=True, eq=False)
class Split:
    """A graph to train on, frames of held-out pairs in raw ids, and the graph for a refit with `valid`."""

    train: HeteroData
    valid: pd.DataFrame
    test: pd.DataFrame
    train_valid: HeteroData


def random_split(
    graph: HeteroData, valid: float = 0.1, test: float = 0.2, *, seed: int = 0, target: Target | None = None
) -> Split:
    """Hold out random shares of each user's pairs. Every user keeps at least one to train on.

    Args:
        graph: All the data.
        valid: The share of pairs for choosing settings and epochs.
        test: The share of pairs for the final score.
        seed: The same seed gives the same split.
        target: Whose pairs to split; by default bundles where the graph has them, else items.
    """
    if not (valid >= 0 and test >= 0 and 0 < valid + test < 1):
        raise InputError(f"valid and test are shares whose sum lies between 0 and 1; got {valid} and {test}.")
    graph = schema.checked(graph)
    target = schema.choose_target(graph, target)
    edge_type = schema.interacts(target)
    chosen = choose_pairs(graph, target, valid + test, seed)
    parts = (valid > 0) + (test > 0)
    if len(chosen) < parts:
        raise InputError(
            f"Too few pairs to split: users keep one {target} each to train on, which leaves {len(chosen)} "
            f"of {graph[edge_type].num_edges} pairs for {parts} held-out parts."
        )
    tests = int(np.clip(round(len(chosen) * test / (valid + test)), test > 0, len(chosen) - (valid > 0)))
    pairs = schema.edges(graph, edge_type)
    test_frame, valid_frame = (
        to_frame(schema.keep_edges(graph, edge_type, part.sort().values), edge_type)
        for part in (chosen[:tests], chosen[tests:])
    )
    return Split(
        train=hold_out(graph, target, pairs[:, chosen]),
        valid=valid_frame,
        test=test_frame,
        train_valid=hold_out(graph, target, pairs[:, chosen[:tests]]),
    )


def set_aside(
    graph: HeteroData, target: Target, share: float, seed: int
) -> tuple[HeteroData, pd.DataFrame | None]:
    """A graph to train on, and its users' latest pairs to validate on, if any can be spared."""
    if share == 0 or not len(chosen := choose_pairs(graph, target, share, seed, latest=True)):
        return graph, None
    edge_type = schema.interacts(target)
    held = schema.keep_edges(graph, edge_type, chosen)
    return hold_out(graph, target, schema.edges(held, edge_type)), to_frame(held, edge_type)


def choose_pairs(
    graph: HeteroData, target: Target, share: float, seed: int, *, latest: bool = False
) -> Tensor:
    """Indices, shuffled, of about `share` of each user's pairs, and never of all of them.

    With `latest`, they are each user's latest where the pairs have times. Chance decides all else.
    """
    if graph.get("transformed"):
        raise InputError(
            "This graph is already transformed, and its new edges could give held-out pairs away. "
            "Split it first, and pass the validation pairs to fit."
        )
    edge_type, random = schema.interacts(target), np.random.default_rng(checked_seed(seed))
    pairs = schema.edges(graph, edge_type)
    # Shuffled from a sorted start, so that the order of the rows cannot matter.
    order = random.permutation(schema.pair_keys(pairs, graph[target].num_nodes).argsort().numpy())
    if latest and "time" in graph[edge_type]:
        order = order[np.argsort(graph[edge_type].time.cpu().numpy()[order], kind="stable")]
    users = pairs[0].numpy()[order]
    place = pd.Series(users).groupby(users).cumcount().to_numpy()
    # How far along its user's history a pair lies. The jitter gives light users their share as well.
    along = (place + random.random(len(users))) / np.bincount(users)[users]
    spare = np.flatnonzero(place > 0)
    count = min(len(spare), max(2, round(share * len(users))))
    return torch.from_numpy(order[random.permutation(spare[np.argsort(-along[spare])[:count]])])


def checked_seed(seed: int) -> int:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise InputError(f"seed must be a whole number from 0 to 2^63 - 1; got {seed!r}.")
    return int(seed)


def hold_out(graph: HeteroData, target: Target, pairs: Tensor) -> HeteroData:
    """The graph without these `[2, n]` user and target positions, or the item rows that give them away."""
    graph = _without(graph, target, pairs)
    if target == "bundle" and all(schema.has_edges(graph, one) for one in schema.PAIR_TABLES.values()):
        graph = _without(graph, "item", give_aways(graph, pairs))
    return graph


def _without(graph: HeteroData, target: Target, pairs: Tensor) -> HeteroData:
    """Remove pairs from every relation between users and targets, in either direction."""
    count = graph[target].num_nodes
    held = schema.pair_keys(pairs, count)
    for edge_type in graph.edge_types:
        if {edge_type[0], edge_type[2]} == {"user", target} and schema.has_edges(graph, edge_type):
            edges = schema.edges(graph, edge_type)
            keys = schema.pair_keys(edges if edge_type[0] == "user" else edges.flip(0), count)
            graph = schema.keep_edges(graph, edge_type, ~schema.among(keys, held))
    return graph
