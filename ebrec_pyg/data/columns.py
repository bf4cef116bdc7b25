"""Find a table's columns under the caller's names, and check them."""

import re
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_numeric_dtype

from ebrec_pyg.errors import InputError

Columns: TypeAlias = Mapping[str, str] | Mapping[str, Mapping[str, str]] | None

STANDARD = ("user", "item", "bundle", "time", "clicked", "items", "bundles")
_FILE = "joined file"
# With the words of spreadsheets in German, French, Spanish, Italian and Portuguese.
_FLAGS = dict.fromkeys("1 true t yes y wahr vrai verdadero vero verdadeiro".split(), True)  # noqa: SIM905
_FLAGS |= dict.fromkeys("0 false f no n falsch faux falso".split(), False)  # noqa: SIM905


def folded(name: Any) -> str:
    return str(name).strip().casefold()


def renames(columns: Columns, table: str | None = None) -> dict[str, str]:
    """The caller's names (folded) and the standard names they stand for in one table; "" ignores one."""
    try:
        entries: dict[str, Any] = dict(columns or {})
    except (TypeError, ValueError):
        raise InputError(
            f"columns must be a mapping, like {{'customer': 'user'}}; got {columns!r}."
        ) from None
    mapping = {theirs: ours for theirs, ours in entries.items() if not isinstance(ours, Mapping)}
    if table is not None and isinstance(entries.get(table), Mapping):
        return renames(mapping) | renames(entries[table])
    if all(ours in (*STANDARD, "") for ours in mapping.values()):
        return {folded(theirs): ours for theirs, ours in mapping.items()}
    if all(ours in STANDARD for ours in mapping):
        return {folded(theirs): ours for ours, theirs in mapping.items()}
    raise InputError(f"columns must map your names to {', '.join(STANDARD)}; got {mapping}.")


def standard_names(frame: pd.DataFrame, mapping: dict[str, str]) -> pd.DataFrame:
    """Rename the columns that are mapped, or standard in another letter case. A mapped column wins."""
    mapped = {mapping[folded(name)] for name in frame.columns if folded(name) in mapping}
    displaced = [name for name in frame.columns if folded(name) in mapped - set(mapping)]
    names = {name: name for name in STANDARD} | mapping
    frame = frame.drop(columns=displaced) if displaced else frame.copy(deep=False)
    frame.columns = pd.Index([names.get(folded(name), name) for name in frame.columns], dtype=object)
    return frame


def checked_table(frame: pd.DataFrame, table: str, id_columns: tuple[str, ...]) -> pd.DataFrame:
    """The frame, with standard column names, once it is known to have rows and no missing id."""
    frame = checked_columns(frame, table, id_columns)
    if frame.empty:
        raise InputError(f"{source(frame, table)} is empty: it has no rows.")
    return frame


def checked_columns(frame: pd.DataFrame, table: str, id_columns: tuple[str, ...]) -> pd.DataFrame:
    """As `checked_table`, for a table that may have no rows."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{table} must be a pandas DataFrame, got a {type(frame).__name__}.")
    frame = standard_names(frame, {})
    name = source(frame, table)
    for column in STANDARD:
        if list(frame.columns).count(column) > 1:
            raise InputError(f"{name} has more than one {column!r} column.")
    for column in id_columns:
        if column not in frame:
            or_header = " If those are ids, the file needs a header row." if "file" in frame.attrs else ""
            raise InputError(
                f"{name} has no {column!r} column; it has {list(frame.columns)}. "
                f"Map yours with columns={{'yours': {column!r}}}, or --column yours={column}.{or_header}"
            )
        cells = frame[column]
        missing = cells.isna() if is_numeric_dtype(cells) else cells.isna() | _is_blank(cells)
        refuse_rows(frame, table, missing, f"the {column} id is missing")
    return frame


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.eq("") if isinstance(cells.dtype, pd.StringDtype) else cells.isin([""])


def checked_pairs(frame: pd.DataFrame, table: str, target: str) -> pd.DataFrame:
    """Held-out pairs. From a log of impressions, those are the clicked rows."""
    frame = checked_table(frame, table, ("user", target))
    return checked_table(frame[read_clicks(frame, table)], table, ()) if "clicked" in frame else frame


def factorized(frame: pd.DataFrame, table: str, column: str) -> tuple[np.ndarray, pd.Index]:
    """A column of ids as codes, and the distinct ids that they point to."""
    try:
        return pd.factorize(frame[column])
    except TypeError:
        raise InputError(
            f"{source(frame, table)} has lists in its {column!r} column: explode it to a row for each pair."
        ) from None


def check_mapping(columns: Columns, tables: Mapping[str, pd.DataFrame], known: Collection[str]) -> None:
    """A mistyped name would otherwise lose an optional column without a word."""
    for key, value in (columns or {}).items():
        if isinstance(value, Mapping) and key not in known:
            raise InputError(f"columns names the table {key!r}, which is none of {', '.join(known)}.")
    mapped = {ours: theirs for table in tables for theirs, ours in renames(columns, table).items()}
    for ours in ("time", "clicked"):
        if ours in mapped and not any(ours in frame for frame in tables.values()):
            raise InputError(f"columns maps {mapped[ours]!r} to {ours!r}, but no table has that column.")


def source(frame: pd.DataFrame, table: str) -> str:
    """What to call a table in a message: its file, if it came from one."""
    return str(frame.attrs.get("file", table))


def joined(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The rows of several files as one table, in which each row still knows its file and line."""
    return pd.concat(frames, names=[_FILE])


def refuse_rows(
    frame: pd.DataFrame, table: str, bad: pd.Series, cause: str, column: str | None = None
) -> None:
    """Raise an error that points to the first bad row, if there is one, and quotes its `column`."""
    rows = np.flatnonzero(bad)
    if len(rows):
        name, number = source(frame, table), frame.index[rows[0]]
        if frame.index.names[0] == _FILE:
            name, number = number[-2:]
        place = f"{'line' if frame.index.names[-1] == 'line' else 'row'} {number}"
        value = (
            f"{column} {frame[column].iloc[rows[:1]].astype('string').fillna('').item()!r} " if column else ""
        )
        more = f" ({len(rows)} such rows)" if len(rows) > 1 else ""
        raise InputError(f"{name}, {place}: {value}{cause}{more}.")


def read_clicks(frame: pd.DataFrame, table: str) -> np.ndarray:
    if len(frame) and is_list_like(frame["clicked"].iloc[0]):
        raise InputError(f"{source(frame, table)} has lists in 'clicked', but one id in each row.")
    flags = as_flags(frame["clicked"])
    refuse_rows(frame, table, flags.isna(), "is neither true (1) nor false (0)", "clicked")
    return flags.to_numpy(dtype=bool)


def as_flags(cells: pd.Series) -> pd.Series:
    """True, false, or missing where a cell spells neither."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    words = (re.sub(r"[.,]0*$|(?<=^0)e-\d+$", "", str(cell).strip().lower(), count=1) for cell in distinct)
    return pd.Series(pd.array([_FLAGS.get(word) for word in words], dtype="boolean")[codes], cells.index)
