"""The folder layout of CrossCBR's data sets: a size file, and files of positions with no header."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.columns import refuse_rows
from ebrec_pyg.data.frames import set_edges
from ebrec_pyg.errors import InputError

_PART_NAMES = {"train": ("train",), "valid": ("tune", "valid"), "test": ("test",)}


def is_layout(folder: Path) -> bool:
    return any(name.endswith("data_size.txt") or name == "user_bundle_train.txt" for name in _files(folder))


def read_train(folder: Path) -> HeteroData:
    sizes, graph = _read_sizes(folder), HeteroData()
    for node_type, count in sizes.items():
        graph[node_type].ids, graph[node_type].num_nodes = np.arange(count), count
    if find_part(folder, "train") is None:
        raise InputError(f"{folder} has no user_bundle_train.txt.")
    files = _files(folder)
    for table, edge_type in schema.PAIR_TABLES.items():
        path = find_part(folder, "train") if table == "user_bundle" else files.get(f"{table}.txt")
        if path is not None:
            pairs = _read_pairs(path, {node_type: sizes[node_type] for node_type in edge_type[::2]})
            set_edges(graph, edge_type, torch.tensor(pairs.to_numpy().T))
    return graph


def find_part(folder: Path, part: str) -> Path | None:
    files = _files(folder)
    return next(filter(None, (files.get(f"user_bundle_{name}.txt") for name in _PART_NAMES[part])), None)


def read_part(path: Path) -> pd.DataFrame:
    sizes = _read_sizes(path.parent)
    return _read_pairs(path, {"user": sizes["user"], "bundle": sizes["bundle"]})


def _files(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.iterdir() if not path.name.startswith(".")}


def _read_sizes(folder: Path) -> dict[str, int]:
    paths = [path for name, path in _files(folder).items() if name.endswith("data_size.txt")]
    found = {tuple(path.read_text(encoding="utf-8-sig", errors="replace").split()[:3]) for path in paths}
    if len(found) != 1:
        raise InputError(f"{folder} needs one <Name>_data_size.txt, and has {len(paths)}.")
    sizes = found.pop()
    if len(sizes) < 3 or not all(size.isdecimal() for size in sizes):
        raise InputError(f"{paths[0]} must hold three numbers: users, bundles and items.")
    if max(map(int, sizes)) >= 2**31:
        raise InputError(f"{paths[0]} must count fewer than 2^31 users, bundles and items; it has {sizes}.")
    return dict(zip(("user", "bundle", "item"), map(int, sizes), strict=True))


def _read_pairs(path: Path, sizes: dict[str, int]) -> pd.DataFrame:
    try:
        # A third column catches longer rows, whose first cell pandas would take for an index.
        names = [*sizes, "extra"]
        rows = pd.read_csv(path, sep=r"\s+", names=names, skip_blank_lines=False, low_memory=False)
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {str(error).strip()}") from error
    rows = rows.set_axis(pd.RangeIndex(1, len(rows) + 1, name="line")).dropna(how="all")
    if rows.empty:
        raise InputError(f"{path} is empty.")
    refuse_rows(rows, str(path), rows.pop("extra").notna(), "expected two positions, and found more")
    for column, count in sizes.items():
        refuse_rows(rows, str(path), rows[column].isna(), f"the {column} is missing")
        positions = pd.to_numeric(rows[column], errors="coerce")
        refuse_rows(rows, str(path), positions % 1 != 0, "is not a position", column)
        outside = ~positions.between(0, count - 1)
        refuse_rows(
            rows, str(path), outside, f"is out of range: the size file gives {count} {column}s", column
        )
        rows[column] = positions.astype(np.int64)
    return rows
