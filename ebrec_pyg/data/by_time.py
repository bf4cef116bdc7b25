"""Splits that hold out the latest interactions, and cut everything else where those begin."""

import warnings

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.data.holdout import hold_out
from ebrec_pyg.data.schema import Target
from ebrec_pyg.data.split import Split, first_moments, frame_of, refuse_transformed
from ebrec_pyg.data.times import Moment, read_moment
from ebrec_pyg.errors import DataWarning, InputError

# One interaction each for training, validation and test.
_FEWEST = 3


def leave_last_out(graph: HeteroData, *, target: Target | None = None, drop_short: bool = False) -> Split:
    """Hold out each user's last interaction for test, and the one before it for validation.

    A user's rows in the other tables that have times end just before their validation pair in `train`,
    and just before their test pair in `train_valid`. Of interactions with equal times, the later row is
    the later one.

    Args:
        graph: All the data. The interactions need times.
        target: Whose pairs to split; by default bundles where the graph has them, else items.
        drop_short: Users with fewer than 3 interactions lose all their rows, as in the impressions paper.
            By default they stay wholly in training.
    """
    graph, target = _checked(graph, target)
    users = schema.edges(graph, schema.interacts(target))[0]
    short = torch.bincount(users, minlength=graph["user"].num_nodes) < _FEWEST
    if short.all():
        raise InputError(
            f"No user has {_FEWEST} different {target}s, one each for training, validation and test, "
            "so nothing can be held out. Try time_split."
        )
    # The interactions of a checked graph are in order of time.
    later = torch.tensor(pd.Series(users.numpy()).groupby(users.numpy()).cumcount(ascending=False).to_numpy())
    valid, test = ((later == count) & ~short[users] for count in (1, 0))
    del later
    moments = first_moments(graph, target, valid), first_moments(graph, target, test)
    return _split(graph, target, valid, test, moments, short if drop_short else None)


def time_split(
    graph: HeteroData,
    valid_from: Moment | None = None,
    test_from: Moment | None = None,
    *,
    target: Target | None = None,
) -> Split:
    """Split at two moments. Every table that has times ends just before the first in `train`, and just
    before the second in `train_valid`.

    Args:
        graph: All the data. The interactions need times.
        valid_from: Where validation starts: a number on the scale of the graph's times, or a date or
            timestamp (UTC unless it has a zone). By default a tenth of the timed pairs before `test_from`.
        test_from: Where the test starts. By default it gets the last tenth of the timed pairs.
        target: Whose pairs to split; by default bundles where the graph has them, else items.
    """
    graph, target = _checked(graph, target)
    time = schema.times(graph, schema.interacts(target))
    known = time[time > -torch.inf].numpy()

    def tenth_before(end: float) -> float:
        return float(known[max(0, int(known.searchsorted(end)) - max(1, round(len(known) / 10)))])

    second = tenth_before(np.inf) if test_from is None else read_moment(test_from, "test_from")
    first = tenth_before(second) if valid_from is None else read_moment(valid_from, "valid_from")
    valid, test = (time >= first) & (time < second), time >= second
    for part, chosen, where in (
        ("test", test, f"at or after test_from, {second:.15g}"),
        ("training", time < first, f"before valid_from, {first:.15g}"),
        ("validation", valid, f"at or after valid_from, {first:.15g}, and before test_from, {second:.15g}"),
    ):
        if not chosen.any():
            raise InputError(
                f"The {part} part would be empty: no interaction lies {where}. Their times run from "
                f"{known[0]:.15g} to {known[-1]:.15g}, and a date counts as seconds since 1970."
            )
    return _split(graph, target, valid, test, (first, second), None)


def is_log(graph: HeteroData, target: Target | None = None) -> bool:
    """Whether impressions and interactions have times. A random split would train on later impressions."""
    timed = [schema.has_times(graph, schema.saw(one)) for one in schema.TARGETS]
    return any(timed) and schema.has_times(graph, schema.interacts(schema.choose_target(graph, target)))


def _checked(graph: HeteroData, target: Target | None) -> tuple[HeteroData, Target]:
    graph = checked_graph(graph)
    refuse_transformed(graph)
    target = schema.choose_target(graph, target)
    if not schema.has_times(graph, schema.interacts(target)):
        raise InputError(
            f"No user_{target} interaction has a time, so none is the latest. Give the table a time column, "
            "or use random_split. In a log without labels, such as MIND's test file, no click has a time."
        )
    for shown in map(schema.saw, schema.TARGETS):
        if schema.has_edges(graph, shown) and not schema.has_times(graph, shown):
            warnings.warn(
                "The impressions have no times, so they cannot be cut: all but the held-out pairs stay in "
                "training, even those shown later.",
                DataWarning,
                stacklevel=3,
            )
    _refuse_mixed_units(graph)
    return graph, target


def _refuse_mixed_units(graph: HeteroData) -> None:
    """Milliseconds beside seconds would cut all of a table, or none of it."""
    latest = {
        one: float(schema.times(graph, one).max()) for one in graph.edge_types if schema.has_times(graph, one)
    }
    early, late = min(latest, key=latest.__getitem__), max(latest, key=latest.__getitem__)
    if latest[late] > max(1e8, 100 * latest[early]):
        raise InputError(
            f"The times are not in one unit: those of {' '.join(early)} end at {latest[early]:.0f}, "
            f"and those of {' '.join(late)} at {latest[late]:.0f}. Dates count as seconds since 1970."
        )


def _split(
    graph: HeteroData,
    target: Target,
    valid: Tensor,
    test: Tensor,
    moments: tuple[Tensor | float, Tensor | float],
    dropped: Tensor | None,
) -> Split:
    def without(chosen: Tensor, until: Tensor | float) -> HeteroData:
        # The search for give-aways samples the first pairs, which must not be the earliest ones.
        shuffled = torch.from_numpy(np.random.default_rng(0).permutation(np.flatnonzero(chosen.numpy())))
        pairs = schema.edges(graph, schema.interacts(target))[:, shuffled]
        return hold_out(graph, target, pairs, until=until, dropped=dropped)

    return Split(
        train=without(valid | test, moments[0]),
        valid=frame_of(graph, target, valid),
        test=frame_of(graph, target, test),
        train_valid=without(test, moments[1]),
    )
