"""Read and write a folder of tables, with or without held-out parts."""

import copy
import filecmp
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from ebrec_pyg.data import crosscbr_layout, logs, schema
from ebrec_pyg.data.columns import Columns, check_mapping, checked_pairs, checked_table, renames
from ebrec_pyg.data.file_names import find_part, find_table, find_tables, has_parts, warn_of_unread
from ebrec_pyg.data.files import PathLike, atomic, existing, is_vacant
from ebrec_pyg.data.frames import graph_of, relations_in, set_edges, times_of, to_frames
from ebrec_pyg.data.ids import IdMap, few
from ebrec_pyg.data.impressions import Relations
from ebrec_pyg.data.nodes import positions_of
from ebrec_pyg.data.split import Split
from ebrec_pyg.data.tables import SUFFIXES, read_rows
from ebrec_pyg.data.times import read_times
from ebrec_pyg.data.writing import write_table
from ebrec_pyg.errors import InputError

_PARTS = ("valid", "test")
# Folders inside a written split: the tables for a refit, and every node, since some have no row left.
_TRAIN_VALID, _IDS = "train_valid", "ids"


def read_graph(folder: PathLike, columns: Columns = None) -> HeteroData:
    """Read the files named `user_bundle`, `user_item`, `bundle_item` and `impressions` in a folder.

    From a folder that is already split, this is the training part alone. KuaiRand, MIND and ContentWise
    are known by their file names, and any other single file is read as by `read_log`.
    """
    path = existing(folder)
    has_tables = path.is_dir() and (crosscbr_layout.is_layout(path) or find_tables(path))
    if not has_tables and (reader := logs.reader_for(path, columns)):
        return reader(path)
    if crosscbr_layout.is_layout(path):
        return crosscbr_layout.read_train(path)
    return graph_of(_read_tables(path, columns))


def read_split(folder: PathLike, columns: Columns = None) -> Split:
    """Read a folder in CrossCBR's layout, or training tables beside files named `valid` and `test`."""
    folder = existing(folder)
    found = {part: _read_pairs(path, columns) for part in _PARTS if (path := find_part(folder, part))}
    if not found:
        raise InputError(
            f"{folder} has no valid or test part. Use read_graph and random_split, or `ebrec split`."
        )
    if len({schema.target_of(frame) for frame in found.values()}) > 1:
        raise InputError(f"In {folder}, one of valid and test holds bundles and the other items.")
    nothing = next(iter(found.values())).iloc[:0]
    valid, test = (found.get(part, nothing) for part in _PARTS)
    if crosscbr_layout.is_layout(folder):
        train = crosscbr_layout.read_train(folder)
    else:
        held_out = [frame[["user", schema.target_of(frame)]] for frame in found.values()]
        train = graph_of(_read_tables(folder, columns), _read_ids(folder, columns), held_out)
    if (folder / _TRAIN_VALID).is_dir():
        train_valid = _read_refit(folder, columns, train)
        valid, test = (_as_written(part) for part in (valid, test))
    else:
        train_valid = _with_pairs(train, valid)
    return Split(train, valid.reset_index(drop=True), test.reset_index(drop=True), train_valid)


def read_all(folder: PathLike, columns: Columns = None) -> HeteroData:
    """Every pair in a folder, to be split anew. The parts of CrossCBR's layout are joined."""
    if not has_split(folder):
        return read_graph(folder, columns)
    if not crosscbr_layout.is_layout(Path(folder)):
        raise InputError(
            f"{folder} is already split, and lacks the rows that went with its held-out pairs. "
            "Split the original tables."
        )
    split = read_split(folder)
    return _with_pairs(split.train_valid, split.test)


def read_held_out(path: PathLike, columns: Columns = None) -> pd.DataFrame:
    """Read a table of held-out pairs, or the test part of a folder."""
    path = Path(path)
    if logs.mind.recognises(path) and not has_split(path):
        raise InputError(
            f"{path} is a MIND log, not a table of held-out pairs. Split its clicks with leave_last_out "
            "or time_split. MIND's own test file has no labels, so nothing can be evaluated on it."
        )
    file = find_part(path, "test") if path.is_dir() and not has_parts(path) else path
    if file is None:
        raise InputError(f"{path} has no test part, only tables to train on. Make one with `ebrec split`.")
    return _read_pairs(file, columns)


def has_split(folder: PathLike) -> bool:
    """Whether the folder holds a validation or test part."""
    return any(find_part(existing(folder), part) for part in _PARTS)


def write_split(split: Split, folder: PathLike, suffix: str = ".csv") -> None:
    """Write a split to a new or empty folder, as `read_split` reads it."""
    if not is_vacant(Path(folder)):
        raise InputError(f"{folder} already exists and is not an empty folder.")
    node_types = set(schema.NODE_TYPES).intersection(split.train.node_types)
    ids = {name: pd.DataFrame({name: IdMap.of(split.train, name).ids}) for name in node_types}
    for name, frame in ids.items() if suffix != ".parquet" else ():
        if len(lost := frame[name][frame[name].astype(str).str.contains(r"^\s|\s$|[\r\n]")]):
            raise InputError(
                f"A CSV file would change the {name} ids {few(lost)}: write Parquet (--format parquet)."
            )
    with atomic(folder) as draft:
        _write_tables(to_frames(split.train) | {"valid": split.valid, "test": split.test}, draft, suffix)
        _write_tables(to_frames(split.train_valid), draft / _TRAIN_VALID, suffix)
        _write_tables(ids, draft / _IDS, suffix)


def _write_tables(tables: dict[str, pd.DataFrame], folder: Path, suffix: str) -> None:
    for name, frame in tables.items():
        if len(frame):
            write_table(frame, folder / f"{name}{suffix}")


def _as_written(pairs: pd.DataFrame) -> pd.DataFrame:
    """With numbers for times again, which a CSV file gives as text."""
    if "time" not in pairs:
        return pairs
    return pairs.assign(time=read_times(pairs, "pairs")).replace({"time": {-np.inf: np.nan}})


def _read_ids(folder: Path, columns: Columns) -> list[pd.DataFrame]:
    """The tables of a written split that name the nodes with no row left in `train`."""
    if (folder / _IDS).is_dir():
        paths = {name: path for name in schema.NODE_TYPES if (path := find_table(folder / _IDS, name))}
        return [checked_table(read_rows(path, {}), name, (name,)) for name, path in paths.items()]
    refit = _read_tables(folder / _TRAIN_VALID, columns) if (folder / _TRAIN_VALID).is_dir() else {}
    return [rows[list(edge_type[::2])] for edge_type, (_, rows) in refit.items()]


def _read_refit(folder: Path, columns: Columns, train: HeteroData) -> HeteroData:
    """It has the nodes of `train`, and shares the relations whose files are the same."""
    graph, paths = copy.copy(train), find_tables(folder / _TRAIN_VALID)
    kept = set()
    for name, edge_type in schema.PAIR_TABLES.items():
        if (
            name in paths
            and (path := find_table(folder, name))
            and filecmp.cmp(paths[name], path, shallow=False)
        ):
            kept.add(edge_type)
            del paths[name]
    relations = relations_in({name: read_rows(path, renames(columns, name)) for name, path in paths.items()})
    for edge_type in set(graph.edge_types).difference(kept, relations):
        del graph[edge_type]
    for edge_type in [one for one in relations if one not in kept]:
        graph[edge_type].pop("time", None)
        pairs = positions_of(graph, edge_type, relations[edge_type][1])
        set_edges(graph, edge_type, pairs, times_of(*relations.pop(edge_type)))
    return graph


def _with_pairs(graph: HeteroData, frame: pd.DataFrame) -> HeteroData:
    """A shallow copy of a split's graph with one of its held-out parts among the interactions."""
    graph = copy.copy(graph)
    edge_type = schema.interacts(schema.choose_target(graph, schema.target_of(frame)))
    pairs = positions_of(graph, edge_type, frame)
    time = graph[edge_type].get("time")
    if time is not None:
        # With no times of their own, held-out pairs come after the training pairs.
        later = (
            torch.from_numpy(read_times(frame, "pairs")) if "time" in frame else time.max().expand(len(frame))
        )
        time = torch.cat([time, later])
    set_edges(graph, edge_type, torch.cat([schema.edges(graph, edge_type), pairs], dim=1), time)
    return graph


def _read_tables(folder: Path, columns: Columns) -> Relations:
    paths = find_tables(folder)
    if not paths:
        raise InputError(
            f"{folder} holds no table. Name the files {', '.join(schema.TABLES)}, "
            f"ending in {', '.join(SUFFIXES)}. Nor does it hold the files of KuaiRand, MIND or ContentWise."
        )
    warn_of_unread(folder, paths)
    tables = {name: read_rows(path, renames(columns, name)) for name, path in paths.items()}
    check_mapping(columns, tables, schema.TABLES)
    return relations_in(tables)


def _read_pairs(path: Path, columns: Columns) -> pd.DataFrame:
    if path.suffix == ".txt" and path.is_file() and crosscbr_layout.is_layout(path.parent):
        return crosscbr_layout.read_part(path)
    frame = read_rows(path, renames(columns, "user_item") | renames(columns, "user_bundle"))
    return checked_pairs(frame, path.name, schema.target_of(frame))
