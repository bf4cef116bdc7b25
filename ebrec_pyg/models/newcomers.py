"""From tables about users whom `fit` never saw to the matrices that a scorer reads."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import torch

from ebrec_pyg.data import IdMap, schema
from ebrec_pyg.data.columns import Columns, check_mapping, renames, standard_names
from ebrec_pyg.data.frames import build_graph
from ebrec_pyg.data.ids import are_text, as_array, few
from ebrec_pyg.data.nodes import check_spellings
from ebrec_pyg.errors import DataWarning, InputError
from ebrec_pyg.models.fitted import Fitted, Profiles
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.ranking.ranker import Ids


def read_profiles(
    fitted: Fitted, given: dict[str, pd.DataFrame | None], users: Ids | None, columns: Columns
) -> tuple[IdMap, Profiles]:
    """The users asked for, or else those in the tables, and their rows in each of the model's relations."""
    if users is None and all(frame is None for frame in given.values()):
        raise InputError("Pass the users' history as user_bundle or user_item, or name them in users.")
    tables = {
        name: standard_names(frame, renames(columns, name)) if isinstance(frame, pd.DataFrame) else frame
        for name, frame in given.items()
        if frame is not None and not (isinstance(frame, pd.DataFrame) and frame.empty)
    }
    check_mapping(
        columns, {name: one for name, one in tables.items() if isinstance(one, pd.DataFrame)}, schema.TABLES
    )
    # Some newcomers have only bundles and others only items, so the tables need have no user in common.
    graphs = {name: build_graph({name: _untimed(frame)}) for name, frame in tables.items()}
    found = {name: IdMap.of(graph, "user") for name, graph in graphs.items()}
    for (one, ours), (other, theirs) in combinations(found.items(), 2):
        shared, too = theirs.positions(ours.ids) >= 0, ours.positions(theirs.ids) >= 0
        check_spellings("user", {one: ours.ids[~shared], other: theirs.ids[~too]}, shared.sum())
    ids = _users(list(found.values()), users)

    wanted = [edge_type for edge_type in fitted.relations if edge_type[0] == "user"]
    pairs = {edge_type: np.empty((2, 0), dtype=np.int64) for edge_type in wanted}
    # Clicked impressions count only where there is no table of those.
    for name, graph in reversed(graphs.items()):
        for edge_type in set(graph.edge_types).intersection(wanted):
            rows, nodes = schema.edges(graph, edge_type).numpy()
            positions = _positions(fitted, edge_type[2], IdMap.of(graph, edge_type[2]).ids)
            both = np.stack([ids.positions(found[name].ids)[rows], positions[nodes]])
            pairs[edge_type] = both[:, (both >= 0).all(0)]
    if unread := [name for name, graph in graphs.items() if set(graph.edge_types).isdisjoint(wanted)]:
        reads = " and ".join(f"user_{edge_type[2]}" for edge_type in wanted if edge_type[1] == "interacts")
        cause = f"This model was fitted to read {reads}, and cannot use {' or '.join(unread)}."
        if len(unread) == len(graphs):
            raise InputError(cause)
        warnings.warn(cause, DataWarning, stacklevel=3)
    device = fitted.catalogue.device
    return ids, {
        edge_type: Adjacency.from_pairs(
            torch.from_numpy(both).to(device), (len(ids), len(fitted.ids[edge_type[2]]))
        )
        for edge_type, both in pairs.items()
    }


def _untimed(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop(columns="time") if isinstance(frame, pd.DataFrame) and "time" in frame else frame


def _users(found: list[IdMap], named: Ids | None) -> IdMap:
    """Where the tables spell users as both integers and text, all are text."""
    if named is None:
        kind = str if len({are_text(one.ids) for one in found}) > 1 else object
        return IdMap(dict.fromkeys(user for one in found for user in one.ids.astype(kind).tolist()))
    ids = IdMap(pd.unique(as_array(named)))
    if found and (absent := np.all([one.positions(ids.ids) < 0 for one in found], axis=0)).any():
        message = f"The tables have no row for {few(ids.ids[absent])}, who get the most popular."
        warnings.warn(message, DataWarning, stacklevel=4)
    return ids


def _positions(fitted: Fitted, node_type: str, ids: np.ndarray) -> np.ndarray:
    positions = fitted.ids[node_type].positions(ids)
    if (unknown := positions < 0).any():
        warnings.warn(
            f"The history has {unknown.sum()} of {len(ids)} {node_type}s that the model does not know, "
            f"which are left out: {few(ids[unknown])}.",
            DataWarning,
            stacklevel=4,
        )
    return positions
