"""Number the ids of all tables, and notice those that an export has changed."""

import warnings
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data.columns import factorized, refuse_rows, source
from ebrec_pyg.data.ids import IdMap, are_text, as_ids, few
from ebrec_pyg.data.impressions import Relations
from ebrec_pyg.data.schema import NODE_TYPES, EdgeType
from ebrec_pyg.errors import DataWarning, InputError

# How spreadsheets and R write a long number, such as 1.23457E+11.
_ROUNDED = r"\d([.,]\d+)?[Ee]\+\d\d"
# Empty cells, a spreadsheet's errors, and the rule that a database client prints under the header.
_PLACEHOLDERS = r"(?:NULL|\\N|#N/A|#[A-Z/0]+[!?]|-+)"


class _Column(NamedTuple):
    """A column of ids: `distinct[codes]`."""

    table: str
    codes: np.ndarray
    distinct: pd.Index


def add_nodes(
    graph: HeteroData, relations: Relations, listed: list[pd.DataFrame], held_out: list[pd.DataFrame]
) -> dict[tuple[EdgeType, str], Tensor]:
    """Give the graph its ids, and return the positions at each end of each relation.

    The ids in `listed` and `held_out` become nodes too, and the latter must be spelled like the rest.
    """
    positions = {}
    for node_type in NODE_TYPES:
        own = {one: _column(*rows, node_type) for one, rows in relations.items() if node_type in one}
        extra, held = (
            [_column("pairs", frame, node_type) for frame in frames if node_type in frame]
            for frames in (listed, held_out)
        )
        if not (columns := [*own.values(), *extra, *held]):
            continue
        ids, places = _numbered(node_type, columns)
        graph[node_type].ids, graph[node_type].num_nodes = as_ids(ids, node_type), len(ids)
        masks = [np.bincount(one, minlength=len(ids)) > 0 for one in places]
        for (one, has), (other, too) in combinations(zip(own.values(), masks, strict=False), 2):
            if one.table != other.table:
                _check_ids_meet(node_type, ids, {one.table: has, other.table: too})
        known = np.any(masks[: len(own) + len(extra)], axis=0)
        for one, has in zip(held, masks[len(own) + len(extra) :], strict=True):
            unmatched = {one.table: ids[has & ~known], "the training data": ids[known & ~has]}
            check_spellings(node_type, unmatched, (has & known).sum())
        for (edge_type, column), place in zip(own.items(), places, strict=False):
            positions[edge_type, node_type] = torch.from_numpy(place[column.codes])
    return positions


def positions_of(graph: HeteroData, edge_type: EdgeType, frame: pd.DataFrame) -> Tensor:
    """The `[2, rows]` positions of a table whose ids are all in the graph."""
    ends = []
    for end in edge_type[::2]:
        codes, distinct = factorized(frame, "pairs", end)
        ends.append(IdMap.of(graph, end).positions(distinct).astype(np.int32)[codes])
        refuse_rows(frame, "pairs", ends[-1] < 0, "is not among the split's ids", end)
    return torch.from_numpy(np.stack(ends))


def check_spellings(node_type: str, unmatched: dict[str, pd.Index | np.ndarray], shared: int) -> None:
    """Given the ids that only one of two tables has, refuse or warn if they are the same ids, respelled."""
    (one, ids), (other, others) = unmatched.items()
    if not (len(ids) and len(others) and (are_text(ids) or are_text(others))):
        return
    plain, plain_others = _plain(ids), _plain(others)
    respelled = ids[_among(plain, plain_others)]
    if len(respelled) > shared:
        both = f"{one} has {few(respelled)}, and {other} has {few(others[_among(plain_others, plain)])}"
        raise InputError(f"The {node_type} ids are spelled differently in two tables: {both}.")
    if len(respelled):
        message = f"{other} seems to spell these {node_type}s of {one} differently, so they count as two"
        warnings.warn(f"{message}: {few(respelled)}.", DataWarning, stacklevel=7)


def _column(table: str, frame: pd.DataFrame, node_type: str) -> _Column:
    name = source(frame, table)
    codes, distinct = factorized(frame, table, node_type)
    if not isinstance(distinct.dtype, pd.StringDtype):  # Text stays in Arrow, which is much faster.
        distinct = pd.Index(as_ids(distinct, f"{name}, column {node_type!r}"))
    if "file" in frame.attrs and are_text(distinct):
        _check_export(name, node_type, distinct)
    return _Column(name, codes.astype(np.int32), distinct)


def _check_export(name: str, node_type: str, distinct: pd.Index) -> None:
    """Any text is an id, but some is far more likely the work of a spreadsheet or a database."""
    if len(rounded := distinct[distinct.str.fullmatch(_ROUNDED)]):
        message = f"{name}: an export seems to have rounded the {node_type} ids {few(rounded)}, and may have"
        warnings.warn(f"{message} merged some. If so, export the column as text.", DataWarning, stacklevel=8)
    if len(empty := distinct[distinct.str.fullmatch(_PLACEHOLDERS)]):
        message = f"{name}: {few(empty)} counts as one {node_type}. If it means none, remove those rows."
        warnings.warn(message, DataWarning, stacklevel=8)
    floats = distinct[distinct.str.endswith(".0")]
    if len(floats) > 2 and _among(pa.array(floats.str[:-2]), pa.array(distinct)).sum() > 2:
        message = f"{name} has {node_type}s such as {floats[0]!r} both with and without the '.0'"
        warnings.warn(f"{message}, and they count as two.", DataWarning, stacklevel=8)


def _numbered(node_type: str, columns: list[_Column]) -> tuple[pd.Index, list[np.ndarray]]:
    """All ids, sorted so that the order of rows cannot change a result, and the places of each column's."""
    first, *rest = columns
    for other in rest:
        if are_text(first.distinct) != are_text(other.distinct):
            raise InputError(
                f"The {node_type} ids are integers in one table and text in another: {first.table} has "
                f"{few(first.distinct)}, and {other.table} has {few(other.distinct)}."
            )
    parts = [column.distinct for column in columns]
    if len({part.dtype for part in parts}) > 1:
        parts = [part.astype(object) for part in parts]  # NumPy would join int64 and uint64 as floats.
    places, ids = pd.concat(map(pd.Series, parts), ignore_index=True).factorize(sort=True)
    return ids, np.split(places.astype(np.int32), np.cumsum(list(map(len, parts)))[:-1])


def _check_ids_meet(node_type: str, ids: pd.Index, masks: dict[str, np.ndarray]) -> None:
    """Two tables that spell the same ids differently would silently become two unconnected graphs."""
    (one, has), (other, too) = masks.items()
    check_spellings(node_type, {one: ids[has & ~too], other: ids[too & ~has]}, (has & too).sum())
    if not (has & too).any():
        both = f"{one} has {few(ids[has])}, and {other} has {few(ids[too])}"
        warnings.warn(f"Two tables have no {node_type} in common: {both}.", DataWarning, stacklevel=6)


def _among(ids: pa.Array, others: pa.Array) -> np.ndarray:
    """`isin` of pandas makes a Python object of each id."""
    return pc.is_in(ids, others).to_numpy(zero_copy_only=False)


def _plain(ids: pd.Index | np.ndarray) -> pa.Array:
    """Without what exports change: Unicode form, letter case, spaces, and how a number is written."""
    text = pc.utf8_lower(pc.utf8_normalize(pa.array(pd.Index(ids).astype("string[pyarrow]")), "NFKC"))
    # 1.000 is a thousand, and 1.0 is one.
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(text), r"[., ](\d{3})\b|[.,]0+$", r"\1")
    return pc.ascii_ltrim(text, "'0")  # A spreadsheet keeps the zeros of `'007`.
