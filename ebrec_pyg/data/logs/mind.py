"""MIND (Wu et al. 2020): a row for each list of news shown, with its user's earlier clicks."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals
from torch_geometric.data import HeteroData

from ebrec_pyg.data.columns import checked_table, joined, refuse_rows
from ebrec_pyg.data.delimited import as_utf8, read_cells
from ebrec_pyg.data.files import PathLike, existing
from ebrec_pyg.data.frames import graph_of
from ebrec_pyg.data.impressions import Relations, events_of, outdated, pairs_of, relations_of
from ebrec_pyg.data.lists import Entries, Spelling, read_entries
from ebrec_pyg.data.logs.release import find
from ebrec_pyg.data.times import read_times
from ebrec_pyg.errors import InputError

_NAME = "MIND"
_FILE = "behaviors.tsv"
_COLUMNS = ("impression", "user", "time", "history", "shown")
_TIME = "%m/%d/%Y %I:%M:%S %p"
_ENTRY = r"^(?P<news>\w+)(?:-(?P<label>[01]))?$"


def read_mind(path: PathLike, *more: PathLike) -> HeteroData:
    """Read `behaviors.tsv` from a zip or a folder, or the file itself. Several paths are joined.

    The clicks in a user's history have no times and no lists, and count as earlier than all others.
    Lists without labels, as in the test file, are impressions without clicks.
    """
    return graph_of(_read_relations([existing(one) for one in (path, *more)]))


def recognises(path: Path) -> bool:
    return path.name == _FILE or _is_zip(path) or bool(find(path, _FILE))


def _is_zip(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".zip"


def _read_relations(paths: list[Path]) -> Relations:
    rows = joined({name: frame for path in paths for name, frame in _read_files(path).items()})
    events = events_of(rows, _times(rows))
    history = _history(rows, events)
    shown, clicked = _lists(rows)
    del rows  # The text is as large as everything that is made of it.
    clicks = shown.only(clicked)
    shown = shown.only(~outdated(events, clicks)[shown.rows])
    parts = [pairs_of(events.assign(time=-np.inf), history, "item"), pairs_of(events, clicks, "item")]
    interactions = pd.concat([part.drop(columns="item") for part in parts], ignore_index=True)
    interactions["item"] = union_categoricals([part["item"] for part in parts])
    return relations_of(_NAME, "item", pairs_of(events, shown, "item"), interactions)


def _times(rows: pd.DataFrame) -> np.ndarray:
    codes, distinct = pd.factorize(rows["time"])
    dates = pd.to_datetime(distinct, format=_TIME, errors="coerce")
    refuse_rows(rows, _NAME, dates.isna()[codes], "is not written like 11/9/2019 9:05:58 AM", "time")
    return read_times(pd.DataFrame({"time": dates}), _NAME)[codes]


def _history(rows: pd.DataFrame, events: pd.DataFrame) -> Entries:
    """Each row repeats its user's history, so only the first of the same is read."""
    first = np.flatnonzero(~rows.duplicated(["user", "history"]))
    first = first[events["time"].to_numpy()[first].argsort(kind="stable")]
    distinct = rows[["history"]].iloc[first]
    entries = read_entries(distinct, _NAME, "history", Spelling())
    parts = _parts(entries)
    bad = entries.where(parts["news"].isna() | parts["label"].notna())
    entries.refuse(distinct, _NAME, bad, "in the history is not a news id like N123")
    return Entries(first[entries.rows], entries.renamed(parts["news"]).ids)


def _lists(rows: pd.DataFrame) -> tuple[Entries, np.ndarray]:
    """What was shown, and a mask of what was clicked."""
    entries = read_entries(rows, _NAME, "shown", Spelling())
    filled = np.zeros(len(rows), dtype=bool)
    filled[entries.rows] = True
    refuse_rows(rows, _NAME, ~filled, "the list of news shown is empty")
    parts = _parts(entries)
    bare, files = entries.where(parts["label"].isna()), rows.index.codes[0]
    in_labelled_file = np.isin(files, files[entries.rows[~bare]])[entries.rows]
    bad = entries.where(parts["news"].isna()) | (bare & in_labelled_file)
    entries.refuse(rows, _NAME, bad, "is not a news id with its label, like N123-1 or N123-0")
    return entries.renamed(parts["news"]), entries.where(parts["label"].isin(["1"]))


def _parts(entries: Entries) -> pd.DataFrame:
    """The `news` id and any `label` of each distinct entry."""
    return pd.Series(entries.ids.categories, dtype="string").str.extract(_ENTRY)


def _read_files(path: Path) -> dict[str, pd.DataFrame]:
    try:
        frames = {name: _read_file(file, name) for file, name in _opened(path)}
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read: {str(error).strip()}") from error
    if not frames:
        raise InputError(f"{path} has no {_FILE}, at its top or one folder down.")
    return frames


def _opened(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    if _is_zip(path):
        with zipfile.ZipFile(path) as archive:
            for member in sorted(archive.namelist()):
                if PurePosixPath(member).name == _FILE and len(PurePosixPath(member).parts) <= 2:
                    with archive.open(member) as file:
                        yield file, f"{path}/{member}"
    else:
        for found in [path] if path.is_file() else find(path, _FILE):
            with found.open("rb") as file:
                yield file, str(found)


def _read_file(file: IO[bytes], name: str) -> pd.DataFrame:
    rows = read_cells(as_utf8(file, name), name, "\t", len(_COLUMNS), len(_COLUMNS))
    return checked_table(rows.set_axis(_COLUMNS, axis="columns").fillna(""), name, ("user",))
