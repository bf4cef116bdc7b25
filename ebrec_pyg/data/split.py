"""The parts of a split, and the random choice of pairs to hold out."""

import copy
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.data.frames import to_frame
from ebrec_pyg.data.holdout import hold_out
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
    graph = checked_graph(graph)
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
    return Split(
        train=hold_out(graph, target, pairs[:, chosen]),
        valid=frame_of(graph, target, chosen[tests:].sort().values),
        test=frame_of(graph, target, chosen[:tests].sort().values),
        train_valid=hold_out(graph, target, pairs[:, chosen[:tests]]),
    )


def set_aside(
    graph: HeteroData, target: Target, share: float, seed: int
) -> tuple[HeteroData, pd.DataFrame | None]:
    """A graph to train on, and its users' latest pairs to validate on, if any can be spared.

    Where the pairs have times, each user's other timed rows end at their earliest held-out pair.
    """
    if share == 0 or not len(chosen := choose_pairs(graph, target, share, seed, latest=True)):
        return graph, None
    edge_type = schema.interacts(target)
    until = first_moments(graph, target, chosen) if schema.has_times(graph, edge_type) else None
    train = hold_out(
        _usable_times(graph, target, until), target, schema.edges(graph, edge_type)[:, chosen], until=until
    )
    return train, frame_of(graph, target, chosen)


def _usable_times(graph: HeteroData, target: Target, until: Tensor | None) -> HeteroData:
    """Without the times of the users' other table if the cut would take most of it.

    Those are an export's date rather than a history, and validation would find the table worthless.
    """
    other = schema.interacts(schema.other_than(target))
    if until is None or not schema.has_times(graph, other):
        return graph
    if (schema.times(graph, other) >= until[schema.edges(graph, other)[0]]).float().mean() > 0.5:
        graph = copy.copy(graph)
        del graph[other].time
    return graph


def frame_of(graph: HeteroData, target: Target, chosen: Tensor) -> pd.DataFrame:
    """The chosen interactions in raw ids."""
    edge_type = schema.interacts(target)
    return to_frame(schema.keep_edges(graph, edge_type, chosen), edge_type)


def first_moments(graph: HeteroData, target: Target, chosen: Tensor) -> Tensor:
    """For each user, the time of their earliest chosen interaction, or `inf` if they have none."""
    edge_type = schema.interacts(target)
    users, time = schema.edges(graph, edge_type)[0, chosen], schema.times(graph, edge_type)[chosen]
    return time.new_full([graph["user"].num_nodes], torch.inf).scatter_reduce_(0, users, time, "amin")


def refuse_transformed(graph: HeteroData) -> None:
    if graph.get("transformed"):
        raise InputError(
            "This graph is already transformed, and its new edges could give held-out pairs away. "
            "Split it first, and pass the validation pairs to fit."
        )


def choose_pairs(
    graph: HeteroData, target: Target, share: float, seed: int, *, latest: bool = False
) -> Tensor:
    """Indices, shuffled, of about `share` of each user's pairs, and never of all of them.

    With `latest`, they are each user's latest where the pairs have times. Chance decides all else.
    """
    refuse_transformed(graph)
    edge_type, random = schema.interacts(target), np.random.default_rng(checked_seed(seed))
    pairs = schema.edges(graph, edge_type)
    # Shuffled from a sorted start, so that the order of the rows cannot matter.
    order = random.permutation(schema.pair_keys(pairs, graph[target].num_nodes).argsort().numpy())
    if latest and "time" in graph[edge_type]:
        order = order[np.argsort(schema.times(graph, edge_type).numpy()[order], kind="stable")]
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
