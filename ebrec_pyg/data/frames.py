"""From tables of raw ids to a graph, and back."""

import warnings
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.columns import (
    Columns,
    check_mapping,
    checked_table,
    factorized,
    renames,
    source,
    standard_names,
)
from ebrec_pyg.data.ids import IdMap, are_text, as_ids, few
from ebrec_pyg.data.impressions import Relations, impression_relations
from ebrec_pyg.data.schema import EdgeType
from ebrec_pyg.data.times import read_times
from ebrec_pyg.errors import DataWarning, InputError


class _Column(NamedTuple):
    """A column of ids: `distinct[codes]`."""

    table: str
    codes: np.ndarray
    distinct: np.ndarray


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


def build_graph(tables: dict[str, pd.DataFrame], held_out: Iterable[pd.DataFrame] = ()) -> HeteroData:
    """The graph of tables with standard column names. The ids in `held_out` become nodes, without edges."""
    if not tables:
        raise InputError(f"No table was given: pass at least one of {', '.join(schema.TABLES)}.")
    return graph_of(_relations(tables), held_out)


def graph_of(relations: Relations, held_out: Iterable[pd.DataFrame] = ()) -> HeteroData:
    """As `build_graph`, for rows that are already checked. It empties `relations`."""
    graph = HeteroData()
    positions = _add_nodes(graph, relations, list(held_out))
    for edge_type in list(relations):
        # Popped, so that the rows of a large log are freed before its edges are sorted.
        time = _times(*relations.pop(edge_type))
        pairs = torch.stack([positions.pop((edge_type, node_type)) for node_type in edge_type[::2]])
        set_edges(graph, edge_type, pairs, time)
    return graph


def set_edges(graph: HeteroData, edge_type: EdgeType, pairs: Tensor, time: Tensor | None = None) -> None:
    """Store each pair once: an interaction at its latest time, anything else at its first."""
    once = schema.once(edge_type, pairs, schema.size(graph, edge_type)[1], time)
    graph[edge_type].edge_index = pairs[:, once].long()
    if time is not None:
        graph[edge_type].time = time[once]


def to_frames(graph: HeteroData) -> dict[str, pd.DataFrame]:
    """The graph's tables in raw ids, under the names that `from_frames` takes."""
    named = [*schema.PAIR_TABLES.items(), *(("impressions", schema.saw(target)) for target in schema.TARGETS)]
    return {
        table: to_frame(graph, edge_type) for table, edge_type in named if schema.has_edges(graph, edge_type)
    }


def to_frame(graph: HeteroData, edge_type: EdgeType) -> pd.DataFrame:
    ends = zip(edge_type[::2], schema.edges(graph, edge_type).numpy(), strict=True)
    frame = pd.DataFrame(
        {node_type: IdMap.of(graph, node_type).ids[positions] for node_type, positions in ends}
    )
    if "time" in graph[edge_type]:
        frame["time"] = pd.Series(graph[edge_type].time.cpu().numpy()).replace(-np.inf, np.nan)
    return frame


def _relations(tables: dict[str, pd.DataFrame]) -> Relations:
    relations = {
        edge_type: (table, checked_table(tables[table], table, edge_type[::2]))
        for table, edge_type in schema.PAIR_TABLES.items()
        if table in tables
    }
    if "impressions" in tables:
        for edge_type, rows in impression_relations(tables["impressions"]).items():
            relations.setdefault(edge_type, rows)
    return relations


def _add_nodes(
    graph: HeteroData, relations: Relations, held_out: list[pd.DataFrame]
) -> dict[tuple[EdgeType, str], Tensor]:
    """Give the graph its ids, and return the positions at each end of each relation."""
    positions = {}
    for node_type in schema.NODE_TYPES:
        columns = {
            edge_type: _factorized(frame, table, node_type)
            for edge_type, (table, frame) in relations.items()
            if node_type in edge_type
        }
        extra = [_factorized(frame, "held-out pairs", node_type) for frame in held_out if node_type in frame]
        if not columns and not extra:
            continue
        _check_ids_meet(node_type, list(columns.values()))
        ids = _union([*columns.values(), *extra])
        graph[node_type].ids, graph[node_type].num_nodes = ids.ids, len(ids)
        for edge_type, column in columns.items():
            places = ids.positions(column.distinct).astype(np.int32)
            positions[edge_type, node_type] = torch.from_numpy(places[column.codes])
    return positions


def _times(table: str, frame: pd.DataFrame) -> Tensor | None:
    return torch.from_numpy(read_times(frame, table)) if "time" in frame else None


def _factorized(frame: pd.DataFrame, table: str, node_type: str) -> _Column:
    name = source(frame, table)
    codes, distinct = factorized(frame, table, node_type)
    return _Column(name, codes.astype(np.int32), as_ids(distinct, f"{name}, column {node_type!r}"))


def _union(columns: list[_Column]) -> IdMap:
    """Sorted, so that the order of rows cannot change a result."""
    parts = [column.distinct for column in columns]
    if len({part.dtype for part in parts}) > 1:
        parts = [part.astype(object) for part in parts]  # NumPy would join int64 and uint64 as floats.
    return IdMap(pd.Index(np.concatenate(parts)).unique().sort_values())


def _check_ids_meet(node_type: str, columns: list[_Column]) -> None:
    """Two tables that spell the same ids differently would silently become two unconnected graphs."""
    for one, other in combinations(columns, 2):
        if one.table == other.table:
            continue
        both = f"{one.table} has {few(one.distinct)}, and {other.table} has {few(other.distinct)}"
        if are_text(one.distinct) != are_text(other.distinct):
            raise InputError(f"The {node_type} ids are integers in one table and text in another: {both}.")
        shared = pd.Index(one.distinct).isin(other.distinct)
        if are_text(one.distinct):
            unmatched = pd.Index(other.distinct).difference(one.distinct, sort=False)
            respelled = one.distinct[~shared][_plain(one.distinct[~shared]).isin(_plain(unmatched))]
            if len(respelled) > shared.sum():
                raise InputError(f"The {node_type} ids are spelled differently in two tables: {both}.")
            if len(respelled):
                message = f"{other.table} seems to spell these {node_type}s of {one.table} differently"
                warnings.warn(
                    f"{message}, so they count as two: {few(respelled)}.", DataWarning, stacklevel=6
                )
        if not shared.any():
            warnings.warn(f"Two tables have no {node_type} in common: {both}.", DataWarning, stacklevel=6)


def _plain(ids: np.ndarray | pd.Index) -> pd.Index:
    """Without what exports add or lose: spaces, letter case, leading zeros and a trailing `.0`."""
    return pd.Index(ids, dtype="string").str.strip().str.lower().str.removesuffix(".0").str.lstrip("0")
