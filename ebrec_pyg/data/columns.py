"""Find a table's columns under the caller's names, and read the values that are not ids."""

import re
import warnings
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from ebrec_pyg.errors import InputError

Columns: TypeAlias = Mapping[str, str] | Mapping[str, Mapping[str, str]] | None

STANDARD = ("user", "item", "bundle", "time", "clicked")
_FLAGS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True)
_FLAGS |= dict.fromkeys(["0", "0.0", "false", "f", "no", "n"], False)


def folded(name: Any) -> str:
    return str(name).strip().casefold()


def renames(columns: Columns, table: str | None = None) -> dict[str, str]:
    """The caller's names (folded) and the standard names they stand for, in one table."""
    entries: dict[str, Any] = dict(columns or {})
    mapping = {theirs: ours for theirs, ours in entries.items() if not isinstance(ours, Mapping)}
    if table is not None and isinstance(entries.get(table), Mapping):
        return renames(mapping) | renames(entries[table])
    if all(ours in STANDARD for ours in mapping.values()):
        return {folded(theirs): ours for theirs, ours in mapping.items()}
    if all(ours in STANDARD for ours in mapping):
        return {folded(theirs): ours for ours, theirs in mapping.items()}
    raise InputError(f"columns must map your names to {', '.join(STANDARD)}; got {mapping}.")


def standard_names(frame: pd.DataFrame, mapping: dict[str, str]) -> pd.DataFrame:
    """Rename the columns that are mapped, or standard in another letter case. A mapped column wins."""
    mapped = {mapping[folded(name)] for name in frame.columns if folded(name) in mapping}
    displaced = [name for name in frame.columns if folded(name) in mapped - set(mapping)]
    names = {name: name for name in STANDARD} | mapping
    return frame.drop(columns=displaced).rename(columns=lambda name: names.get(folded(name), name))


def checked_table(frame: pd.DataFrame, table: str, id_columns: tuple[str, ...]) -> pd.DataFrame:
    """The frame, with standard column names, once it is known to have rows and no missing id."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{table} must be a pandas DataFrame, got a {type(frame).__name__}.")
    frame = standard_names(frame, {})
    name = source(frame, table)
    for column in STANDARD:
        if list(frame.columns).count(column) > 1:
            raise InputError(f"{name} has more than one {column!r} column.")
    for column in id_columns:
        if column not in frame:
            raise InputError(
                f"{name} has no {column!r} column; it has {list(frame.columns)}. "
                f"Map yours with columns={{'yours': {column!r}}}, or --column yours={column}."
            )
        refuse_rows(
            frame, table, frame[column].isna() | frame[column].isin([""]), f"the {column} id is missing"
        )
    if frame.empty:
        raise InputError(f"{name} is empty: it has no rows.")
    return frame


def source(frame: pd.DataFrame, table: str) -> str:
    """What to call a table in a message: its file, if it came from one."""
    return str(frame.attrs.get("file", table))


def refuse_rows(
    frame: pd.DataFrame, table: str, bad: pd.Series, cause: str, column: str | None = None
) -> None:
    """Raise an error that points to the first bad row, if there is one, and quotes its `column`."""
    rows = np.flatnonzero(bad)
    if len(rows):
        place = f"{'line' if frame.index.name == 'line' else 'row'} {frame.index[rows[0]]}"
        value = f"{column} {str(frame[column].iloc[rows[0]])!r} " if column else ""
        more = f" ({len(rows)} such rows)" if len(rows) > 1 else ""
        raise InputError(f"{source(frame, table)}, {place}: {value}{cause}{more}.")


def read_clicks(frame: pd.DataFrame, table: str) -> np.ndarray:
    flags = frame["clicked"].astype(str).str.strip().str.lower().map(_FLAGS)
    refuse_rows(frame, table, flags.isna(), "is neither true (1) nor false (0)", "clicked")
    return flags.to_numpy(dtype=bool)


def read_times(frame: pd.DataFrame, table: str) -> np.ndarray:
    """Numbers as they are, and dates as seconds since 1970 in UTC. A row with no time counts as earliest."""
    times = frame["time"]
    if not (is_numeric_dtype(times) or is_datetime64_any_dtype(times)):
        text = times.astype("string").replace("", pd.NA)
        try:
            times = text.astype("Float64")
        except ValueError:
            times = _dates(frame, table, text)
    if is_datetime64_any_dtype(times):
        times = (pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return times.astype("Float64").to_numpy(dtype=float, na_value=-np.inf, copy=True)


def _dates(frame: pd.DataFrame, table: str, text: pd.Series) -> pd.Series:
    """Read a whole column in one spelling, so that 01/02 and 13/02 cannot land in different months."""

    def parse(spelling: str) -> pd.Series:
        return pd.to_datetime(text, format=spelling, utc=True, errors="coerce")

    def unread(dates: pd.Series) -> pd.Series:
        return dates.isna() & text.notna()

    iso = parse("ISO8601")
    if not unread(iso).any():
        return iso
    # pandas recognises a 12-hour clock only in the morning.
    samples = (
        text.dropna().drop_duplicates().head(100).str.replace(r"\d+(:[\d:]+ ?)[AP]M", r"01\1AM", regex=True)
    )
    with warnings.catch_warnings(action="ignore"):  # pandas warns when a sample contradicts `dayfirst`.
        spellings = {
            guess_datetime_format(sample, dayfirst=day) for sample in samples for day in (False, True)
        }
    # Nobody writes year, day, month.
    readings = [parse(one) for one in sorted(filter(None, spellings)) if not re.match("%Y.?%d", one)]
    best, *others = sorted([iso, *readings], key=lambda dates: unread(dates).sum())
    advice = "write times as 2024-02-01 13:00:00, or as numbers"
    refuse_rows(frame, table, unread(best), f"is not a date in the column's spelling; {advice}", "time")
    for other in others:
        if not unread(other).any():
            differs = (other != best) & text.notna()
            refuse_rows(frame, table, differs, f"could have the day or the month first; {advice}", "time")
    return best
