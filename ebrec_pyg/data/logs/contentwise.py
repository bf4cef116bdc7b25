"""ContentWise Impressions (Pérez Maurera et al. 2020): interactions that point to their lists."""

from pathlib import Path

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from ebrec_pyg.data.columns import refuse_rows
from ebrec_pyg.data.files import PathLike, existing
from ebrec_pyg.data.frames import graph_of
from ebrec_pyg.data.impressions import events_of, outdated, pairs_of, relations_of
from ebrec_pyg.data.lists import Entries, read_entries, spelling_of
from ebrec_pyg.data.logs.release import find, read_columns
from ebrec_pyg.data.tables import SUFFIXES
from ebrec_pyg.data.times import read_milliseconds
from ebrec_pyg.errors import InputError

_LINK = "recommendation_id"
_NO_LIST = -1
_INTERACTIONS, _LISTS = "interactions", "impressions-direct-link"
_COLUMNS = {
    # Lists hold series, not the episodes that `item_id` names.
    _INTERACTIONS: {"user_id": "user", "series_id": "item", "utc_ts_milliseconds": "time", _LINK: _LINK},
    _LISTS: {_LINK: _LINK, "recommended_series_list": "items"},
}


def read_contentwise(path: PathLike) -> HeteroData:
    """Read the folder that holds `interactions` and `impressions-direct-link`, as Parquet or CSV.

    Series are the items, and every type of interaction counts. A list takes its user and time from the
    interactions that point to it. Times become seconds since 1970.
    """
    if not recognises(existing(path)):
        raise InputError(f"{path} is not a folder of ContentWise Impressions: it has no {_LISTS} table.")
    folder = find(Path(path), f"{_LISTS}*")[0].parent
    rows, lists = (read_columns(_table(folder, name), columns) for name, columns in _COLUMNS.items())
    events = events_of(rows, read_milliseconds(rows, _INTERACTIONS))
    clicks = Entries(np.arange(len(rows)), pd.Categorical(rows["item"]))
    links = pd.DataFrame({"event": clicks.rows, "list": _linked_lists(rows, lists)})[
        ~outdated(events, clicks)
    ]
    listed = read_entries(lists, _LISTS, "items", spelling_of(lists["items"]))
    series = listed.ids.categories.str.fullmatch(r"\d+")
    listed.refuse(lists, _LISTS, listed.where(~series), "is not a series id")
    seen = links.merge(pd.DataFrame({"list": listed.rows, "item": listed.ids}))
    shown = pairs_of(events, Entries(seen["event"].to_numpy(), seen["item"].array), "item")
    return graph_of(relations_of(str(folder), "item", shown, pairs_of(events, clicks, "item")))


def recognises(path: Path) -> bool:
    return bool(find(path, f"{_LISTS}*"))


def _table(folder: Path, name: str) -> Path:
    for suffix in ("", *SUFFIXES):
        if (folder / f"{name}{suffix}").exists():
            return folder / f"{name}{suffix}"
    raise InputError(f"{folder} has no {name} table, as a folder of Parquet files or as a CSV file.")


def _linked_lists(rows: pd.DataFrame, lists: pd.DataFrame) -> np.ndarray:
    """For each interaction, the position of its list, or -1 if it came from none."""
    wanted, offered = _links(rows), _links(lists)
    refuse_rows(lists, _LISTS, offered.duplicated(), "is given to an earlier list too", _LINK)
    places = np.where(wanted == _NO_LIST, -1, offered.get_indexer(wanted))
    refuse_rows(rows, _INTERACTIONS, (places < 0) & (wanted != _NO_LIST), f"is not in {_LISTS}", _LINK)
    return places


def _links(frame: pd.DataFrame) -> pd.Index:
    numbers = pd.to_numeric(frame[_LINK], errors="coerce").astype(float)
    refuse_rows(frame, _LINK, numbers % 1 != 0, "is not a whole number", _LINK)
    return pd.Index(numbers)
