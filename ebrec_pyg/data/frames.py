"""From tables of raw ids to a graph, and back."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.columns import Columns, check_mapping, checked_table, renames, standard_names
from ebrec_pyg.data.ids import IdMap
from ebrec_pyg.data.impressions import Relations, impression_relations
from ebrec_pyg.data.nodes import add_nodes
from ebrec_pyg.data.repeats import once
from ebrec_pyg.data.schema import EdgeType
from ebrec_pyg.data.times import read_times
from ebrec_pyg.errors import InputError


def from_frames(
    user_bundle: pd.DataFrame | None = None,
    user_item: pd.DataFrame | None = None,
    bundle_item: pd.DataFrame | None = None,
    impressions: pd.DataFrame | None = None,
    *,
    columns: Columns = None,
) -> HeteroData:
    """Build the graph from any of the four tables. Every row is a positive, and a repeated pair counts once.

    Args:
        user_bundle: Who took which bundle: `user`, `bundle` and optionally `time`.
        user_item: Who used which item: `user`, `item` and optionally `time`.
        bundle_item: What each bundle holds: `bundle`, `item` and optionally `time`.
        impressions: What each user was shown: `user`, `item` or `bundle`, and optionally `clicked` and
            `time`; or a row for each list, as `read_log` describes. Its clicks are the interactions
            where no table of those is given.
        columns: Your column names, as `{"customer": "user"}` for all tables or
            `{"user_item": {"listener": "user"}}` table by table.
    """
    given = zip(schema.TABLES, (user_bundle, user_item, bundle_item, impressions), strict=True)
    tables = {
        name: standard_names(frame, renames(columns, name)) if isinstance(frame, pd.DataFrame) else frame
        for name, frame in given
        if frame is not None
    }
    check_mapping(columns, tables, schema.TABLES)
    return build_graph(tables)


def build_graph(tables: dict[str, pd.DataFrame]) -> HeteroData:
    """The graph of tables with standard column names."""
    if not tables:
        raise InputError(f"No table was given: pass at least one of {', '.join(schema.TABLES)}.")
    return graph_of(relations_in(tables))


def graph_of(
    relations: Relations, listed: Iterable[pd.DataFrame] = (), held_out: Iterable[pd.DataFrame] = ()
) -> HeteroData:
    """The graph of rows that are already checked. It empties `relations`. See `add_nodes` for the rest."""
    graph = HeteroData()
    positions = add_nodes(graph, relations, list(listed), list(held_out))
    # Bundles first: whether users took any decides the time of a repeated item.
    for edge_type in sorted(relations, key=lambda one: one != schema.USER_BUNDLE):
        # Popped, so that the rows of a large log are freed before its edges are sorted.
        time = times_of(*relations.pop(edge_type))
        pairs = torch.stack([positions.pop((edge_type, node_type)) for node_type in edge_type[::2]])
        set_edges(graph, edge_type, pairs, time)
    return graph


def set_edges(graph: HeteroData, edge_type: EdgeType, pairs: Tensor, time: Tensor | None = None) -> None:
    """Store each pair once. `repeats.once` says at which of its times."""
    pa.default_memory_pool().release_unused()  # The text of the rows, which Arrow would keep for reuse.
    kept = once(graph, edge_type, pairs, time)
    graph[edge_type].edge_index = pairs[:, kept].long()
    if time is not None:
        graph[edge_type].time = time[kept]


def to_frames(graph: HeteroData) -> dict[str, pd.DataFrame]:
    """The graph's tables in raw ids, under the names that `from_frames` takes."""
    named = [*schema.PAIR_TABLES.items(), *(("impressions", schema.saw(target)) for target in schema.TARGETS)]
    return {
        table: to_frame(graph, edge_type) for table, edge_type in named if schema.has_edges(graph, edge_type)
    }


def to_frame(graph: HeteroData, edge_type: EdgeType) -> pd.DataFrame:
    ends = zip(edge_type[::2], schema.edges(graph, edge_type).numpy(), strict=True)
    frame = pd.DataFrame(
        {node_type: pd.Index(IdMap.of(graph, node_type).ids).take(positions) for node_type, positions in ends}
    )
    if "time" in graph[edge_type]:
        frame["time"] = pd.Series(graph[edge_type].time.cpu().numpy()).replace(-np.inf, np.nan)
    return frame


def relations_in(tables: dict[str, pd.DataFrame]) -> Relations:
    relations = {
        edge_type: (table, checked_table(tables[table], table, edge_type[::2]))
        for table, edge_type in schema.PAIR_TABLES.items()
        if table in tables
    }
    if "impressions" in tables:
        for edge_type, rows in impression_relations(tables["impressions"]).items():
            relations.setdefault(edge_type, rows)
    return relations


def times_of(table: str, frame: pd.DataFrame) -> Tensor | None:
    return torch.from_numpy(read_times(frame, table)) if "time" in frame else None
