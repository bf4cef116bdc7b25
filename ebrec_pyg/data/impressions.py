"""From a table of impressions, with a row for each thing or for each list, to what was shown and clicked."""

from typing import TypeAlias

import numpy as np
import pandas as pd
import torch

from ebrec_pyg.data import schema
from ebrec_pyg.data.columns import as_flags, checked_table, factorized, read_clicks, refuse_rows, source
from ebrec_pyg.data.ids import IdMap
from ebrec_pyg.data.lists import Entries, Spelling, read_entries, spelling_of
from ebrec_pyg.data.repeats import last_of_each_pair
from ebrec_pyg.data.schema import EdgeType, Target
from ebrec_pyg.data.times import read_times
from ebrec_pyg.errors import InputError

# For each relation, what to call its table and its checked rows.
Relations: TypeAlias = dict[EdgeType, tuple[str, pd.DataFrame]]

_TABLE = "impressions"


def impression_relations(frame: pd.DataFrame) -> Relations:
    frame = checked_table(frame, _TABLE, ("user",))
    single = [target for target in schema.TARGETS if target in frame]
    targets = single or [target for target in schema.TARGETS if f"{target}s" in frame]
    name = source(frame, _TABLE)
    if len(targets) != 1:
        raise InputError(
            f"{name} needs either an 'item' or a 'bundle' column ('items' or 'bundles' if a row holds a "
            f"list); it has {list(frame.columns)}. Map yours with columns={{'yours': 'item'}}, "
            "or --column yours=item."
        )
    target = targets[0]
    if not single:
        return _from_lists(frame, target)
    shown = checked_table(frame, _TABLE, (target,))
    clicks = shown[read_clicks(shown, _TABLE)] if "clicked" in shown else shown.iloc[:0]
    return relations_of(name, target, shown, clicks)


def relations_of(name: str, target: Target, shown: pd.DataFrame, clicks: pd.DataFrame) -> Relations:
    if shown.empty and clicks.empty:
        raise InputError(f"{name} is empty: all its lists are.")
    rows = {schema.saw(target): shown, schema.interacts(target): clicks}
    return {edge_type: (name, frame) for edge_type, frame in rows.items() if len(frame)}


def events_of(frame: pd.DataFrame, time: np.ndarray | None) -> pd.DataFrame:
    """Who was shown each list, and when."""
    codes, users = factorized(frame, _TABLE, "user")
    events = pd.DataFrame({"user": pd.Categorical.from_codes(codes, np.asarray(users))})
    return events if time is None else events.assign(time=time)


def pairs_of(events: pd.DataFrame, entries: Entries, target: Target) -> pd.DataFrame:
    """A row for each entry, with the user and any time of the event that holds it."""
    users = events["user"].array
    columns = {"user": pd.Categorical.from_codes(users.codes[entries.rows], dtype=users.dtype)}
    columns[target] = entries.ids
    if "time" in events:
        columns["time"] = events["time"].to_numpy()[entries.rows]
    return pd.DataFrame(columns, copy=False)


def outdated(events: pd.DataFrame, clicks: Entries) -> np.ndarray:
    """A mask of the events that have clicks, all of which their user repeated later.

    Only the latest of repeated clicks counts, and the list of a discarded click goes with it.
    """
    stale = np.zeros(len(events), dtype=bool)
    if "time" in events:
        pairs = torch.from_numpy(np.stack([events["user"].array.codes[clicks.rows], clicks.ids.codes]))
        time = torch.from_numpy(events["time"].to_numpy()[clicks.rows])
        latest = last_of_each_pair(pairs, len(clicks.ids.categories), time).numpy()
        stale[clicks.rows] = True
        stale[clicks.rows[latest]] = False
    return stale


def _from_lists(frame: pd.DataFrame, target: Target) -> Relations:
    spelling = spelling_of(frame[f"{target}s"])
    shown = read_entries(frame, _TABLE, f"{target}s", spelling)
    clicks = _clicks(frame, shown, spelling) if "clicked" in frame else shown.only(np.arange(0))
    events = events_of(frame, read_times(frame, _TABLE) if "time" in frame else None)
    shown = shown.only(~outdated(events, clicks)[shown.rows])
    return relations_of(
        source(frame, _TABLE), target, *(pairs_of(events, one, target) for one in (shown, clicks))
    )


def _clicks(frame: pd.DataFrame, shown: Entries, spelling: Spelling) -> Entries:
    """A cell of `clicked` holds the ids that were clicked, or a flag for each thing in the list."""
    own = spelling_of(frame["clicked"])
    cells = read_entries(frame, _TABLE, "clicked", Spelling(spelling.separator or own.separator, own.marks))
    flags = as_flags(pd.Series(cells.ids.categories))
    if flags.notna().all() and np.array_equal(cells.rows, shown.rows):
        return shown.only(cells.where(flags))
    sizes = [np.bincount(one.rows, minlength=len(frame)) for one in (cells, shown)]
    is_odd = (sizes[0] != sizes[1]) | (np.bincount(cells.rows, cells.where(flags.isna()), len(frame)) > 0)
    if (~is_odd & (sizes[1] > 1)).mean() > 0.5:
        refuse_rows(
            frame, _TABLE, is_odd, "needs a flag (0 or 1) for each id, as the other rows have", "clicked"
        )
    codes = IdMap(shown.ids.categories).positions(cells.ids.categories)[cells.ids.codes]

    def keys(rows: np.ndarray, codes: np.ndarray) -> torch.Tensor:
        return schema.pair_keys(torch.from_numpy(np.stack([rows, codes])), len(shown.ids.categories))

    clicked, listed = keys(cells.rows, codes), keys(shown.rows, shown.ids.codes)
    # Both steps hash no more keys than there are clicks.
    found = schema.among(clicked, listed[schema.among(listed, clicked)]).numpy() & (codes >= 0)
    cause = "in clicked is not in the row's list; give the clicked ids, or in every row a flag for each id"
    cells.refuse(frame, _TABLE, ~found, cause)
    return Entries(cells.rows, pd.Categorical.from_codes(codes, dtype=shown.ids.dtype))
