"""What to know about a data set before trusting a score on it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from ebrec_pyg.data import Split, crosscbr_layout, has_split, read_graph, read_split, schema, to_frames
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.data.columns import Columns, renames
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.data.folders import find_table
from ebrec_pyg.data.frames import to_frame
from ebrec_pyg.data.split import choose_pairs
from ebrec_pyg.data.tables import read_rows
from ebrec_pyg.datasets import locate
from ebrec_pyg.errors import InputError
from ebrec_pyg.experiments.leakage import Leak, find_leak, finding


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The facts of a data set. Printing it shows them all.

    Attributes:
        nodes: The numbers of users, items and bundles.
        tables: For each training table its distinct `pairs`, and from a folder its `repeats`.
        degrees: For each end of each table, the pairs that a node has. `none` counts the nodes without any.
        parts: For `valid` and `test`: `pairs`, `repeats`, `users`, the pairs that are also `in_train` or
            `in_valid`, and the `cold_users` and `cold_bundles` (or items) that have no training pair.
        leak: What the user-item table gives away, or `None` where the tables allow no test.
    """

    nodes: pd.Series
    tables: pd.DataFrame
    degrees: pd.DataFrame
    parts: pd.DataFrame
    leak: Leak | None

    @property
    def leaks(self) -> bool:
        return bool(self.leak)

    @property
    def finding(self) -> str:
        """The verdict on the leak, and any overlap between the parts, in words."""
        sentences = [finding(self.leak)]
        if self.parts.empty and self.leak is not None:
            sentences.append("The data is not split, so the test held out a random fifth of its pairs.")
        sentences += [
            f"{row[f'in_{other}']:,} of {row['pairs']:,} {part} pairs are also in {other}."
            for part, row in self.parts.iterrows()
            for other in ("train", "valid")
            if row[f"in_{other}"]
        ]
        return " ".join(sentences)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{count:,} {kind}s" for kind, count in self.nodes.items())
        frames = [one.to_string() for one in (self.tables, self.degrees.round(1), self.parts) if len(one)]
        return "\n\n".join([sizes, *frames, self.finding])


def audit(data: Split | HeteroData | PathLike, columns: Columns = None) -> Audit:
    """Count a data set's nodes, pairs and overlaps, and test whether user-item rows give bundles away.

    Args:
        data: A split, a graph, a folder or the name of a public data set. A graph holds each pair once, so
            only a folder shows the training tables' repeats.
        columns: For a folder, your column names, as in `from_frames`.
    """
    folder = locate(data) if isinstance(data, str | os.PathLike) else None
    if folder is not None:
        data = read_split(folder, columns) if has_split(folder) else read_graph(folder, columns)
    if not isinstance(data, Split | HeteroData):
        raise InputError(f"Expected a Split, a graph or a folder, got a {type(data).__name__}.")
    graph = checked_graph(data.train if isinstance(data, Split) else data)
    frames = to_frames(graph)
    nodes = pd.Series({kind: graph[kind].num_nodes for kind in schema.NODE_TYPES if kind in graph.node_types})
    tables = pd.DataFrame({"pairs": {table: len(frame) for table, frame in frames.items()}})
    if folder is not None and folder.is_dir():
        rows = pd.Series({table: _count_rows(folder, table, columns) for table in frames}, dtype="Int64")
        tables["repeats"] = rows - tables["pairs"]
    if isinstance(data, Split):
        parts, leak = _parts(graph, data), find_leak(graph, data.test if len(data.test) else data.valid)
    else:
        parts, leak = pd.DataFrame(), _leak_of_a_plain_split(graph)
    return Audit(nodes, tables, _degrees(frames, nodes), parts, leak)


def _count_rows(folder: Path, table: str, columns: Columns) -> int | None:
    """`None` for a table that has no file, being the clicks among the impressions."""
    if crosscbr_layout.is_layout(folder):
        path = find_table(folder, "user_bundle_train" if table == "user_bundle" else table)
        return sum(bool(line.strip()) for line in path.read_text("utf-8-sig").splitlines()) if path else None
    path = find_table(folder, table)
    return len(read_rows(path, renames(columns, table))) if path else None


def _degrees(frames: dict[str, pd.DataFrame], nodes: pd.Series) -> pd.DataFrame:
    rows = {}
    for table, frame in frames.items():
        for kind in frame.columns.intersection(nodes.index):
            counts = frame[kind].value_counts().to_numpy()
            degrees = np.pad(counts, (0, nodes[kind] - len(counts)))
            rows[table, f"per {kind}"] = {
                "mean": degrees.mean(),
                "median": np.median(degrees),
                "max": degrees.max(),
                "none": nodes[kind] - len(counts),
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def _parts(graph: HeteroData, split: Split) -> pd.DataFrame:
    target = schema.target_of(split.test)
    ends = ["user", target]
    # As text, because 7 and "7" are one id.
    train, valid, test = (
        frame.reindex(columns=ends).astype(str)
        for frame in (to_frame(graph, schema.interacts(target)), split.valid, split.test)
    )
    rows = {}
    for part, frame in {"valid": valid, "test": test}.items():
        if len(pairs := frame.drop_duplicates()):
            rows[part] = {
                "pairs": len(pairs),
                "repeats": len(frame) - len(pairs),
                "users": pairs["user"].nunique(),
                "in_train": len(pairs.merge(train)),
                "in_valid": len(pairs.merge(valid.drop_duplicates())) if part == "test" else 0,
            } | {f"cold_{end}s": len(pd.Index(pairs[end]).difference(train[end])) for end in ends}
    return pd.DataFrame.from_dict(rows, orient="index")


def _leak_of_a_plain_split(graph: HeteroData) -> Leak | None:
    """The leak of a split that, like the published ones, leaves the user-item table whole."""
    if not schema.has_edges(graph, schema.USER_BUNDLE):
        return None
    held = torch.zeros(graph[schema.USER_BUNDLE].num_edges, dtype=torch.bool)
    held[choose_pairs(graph, "bundle", share=0.2, seed=0)] = True
    train, test = (schema.keep_edges(graph, schema.USER_BUNDLE, part) for part in (~held, held))
    return find_leak(train, to_frame(test, schema.USER_BUNDLE))
