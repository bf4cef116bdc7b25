"""Read a column of times, however it is spelled."""

import re
import warnings
from datetime import date
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from ebrec_pyg.data.columns import refuse_rows
from ebrec_pyg.errors import InputError

Moment: TypeAlias = float | str | date | np.datetime64

_NO_TIME = ["", "NULL", "null", "\\N", "NA", "N/A", "NaT", "NaN", "nan"]
# Spreadsheets' two-digit years, which pandas does not recognise by itself.
_SHORT_YEARS = [
    day + clock
    for day in ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y")
    for clock in ("", " %H:%M", " %H:%M:%S")
]
_ADVICE = (
    "write times as 2024-02-01 13:00:00 or as numbers, "
    "or ignore them with columns={'time': ''} (--column time=)"
)


def read_times(frame: pd.DataFrame, table: str) -> np.ndarray:
    """Numbers as they are, and dates as seconds since 1970 in UTC. A row with no time counts as earliest."""
    times = frame["time"]
    if times.dtype == np.float64:
        return np.fmax(times.to_numpy(), -np.inf)  # One copy, where the nullable types below make several.
    if not (is_numeric_dtype(times) or is_datetime64_any_dtype(times)):
        text = times.astype("string").str.removesuffix(" UTC")
        text = text.mask(text.isin(_NO_TIME))
        try:
            times = text.astype("Float64")
        except ValueError:
            times = _dates(frame, table, text)
    if is_datetime64_any_dtype(times):
        times = (pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return times.astype("Float64").to_numpy(dtype=float, na_value=-np.inf, copy=True)


def read_milliseconds(frame: pd.DataFrame, table: str) -> np.ndarray:
    """Seconds since 1970, from a format that gives every row its milliseconds."""
    times = pd.to_numeric(frame["time"], errors="coerce").astype(float)
    refuse_rows(frame, table, ~np.isfinite(times), "is not a number of milliseconds", "time")
    return times.to_numpy() / 1000


def read_moment(moment: Moment, name: str) -> float:
    """One time, on the scale of `read_times`."""
    try:
        seconds = float(read_times(pd.DataFrame({"time": [moment]}), name)[0])
    except InputError:
        seconds = np.nan
    if not np.isfinite(seconds):
        raise InputError(f"{name} must be a number, or a date such as 2024-02-01 13:00:00; got {moment!r}.")
    return seconds


def _dates(frame: pd.DataFrame, table: str, text: pd.Series) -> pd.Series:
    """Read a whole column in one spelling, so that 01/02 and 13/02 cannot land in different months."""

    def parse(cells: pd.Series, spelling: str) -> pd.Series:
        return pd.to_datetime(cells, format=spelling, utc=True, errors="coerce")

    def unread(dates: pd.Series) -> pd.Series:
        return dates.isna() & text.notna()

    iso = parse(text, "ISO8601")
    if not unread(iso).any():
        return iso
    samples = text.dropna().drop_duplicates().head(100)
    readings = [parse(text, one) for one in _spellings(samples) if parse(samples, one).notna().any()]
    # The column failed as numbers, but they point to the right row where most cells are numbers.
    numbers = pd.to_numeric(text, errors="coerce")
    best, *others = sorted([iso, *readings, numbers], key=lambda dates: unread(dates).sum())
    refuse_rows(frame, table, unread(best), f"is not a date in the column's spelling; {_ADVICE}", "time")
    for other in others:
        if not unread(other).any():
            differs = (other != best) & text.notna()
            refuse_rows(frame, table, differs, f"could have the day or the month first; {_ADVICE}", "time")
    return best


def _spellings(samples: pd.Series) -> list[str]:
    # pandas recognises a 12-hour clock only in the morning.
    samples = samples.str.replace(r"\d+(:[\d:]+ ?)[AP]M", r"01\1AM", regex=True)
    with warnings.catch_warnings(action="ignore"):  # It warns when a sample contradicts `dayfirst`.
        guesses = {guess_datetime_format(sample, dayfirst=day) for sample in samples for day in (False, True)}
    # Nobody writes year, day, month.
    return sorted(guess for guess in guesses if guess and not re.match("%Y.?%d", guess)) + _SHORT_YEARS
