"""Read a column of times, however it is spelled."""

import re
import warnings
from datetime import date
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from ebrec_pyg.data.columns import refuse_rows, source
from ebrec_pyg.errors import DataWarning, InputError

Moment: TypeAlias = float | str | date | np.datetime64

_NO_TIME = ["", "NULL", "null", "\\N", "NA", "N/A", "NaT", "NaN", "nan", "0000-00-00", "0000-00-00 00:00:00"]
# The years 2000 to 2050, as a spreadsheet counts days and as Unix counts seconds.
_SERIALS, _SECONDS = (36526, 55153), (946_684_800, 2_556_144_000)
# Spreadsheets' two-digit years, which pandas does not recognise by itself.
_SHORT_YEARS = [
    day + clock
    for day in ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y")
    for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
]
_DAY_FIRST = r"(?<![\d:])(1[3-9]|[23]\d)[-./ ]+\d\d?[-./ ]+\d{4}"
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
        times = _from_text(frame, table)
    if is_datetime64_any_dtype(times):
        times = (
            pd.to_datetime(times, utc=True).dt.tz_localize(None) - np.datetime64(0, "s")
        ).dt.total_seconds()
    return times.astype("Float64").to_numpy(dtype=float, na_value=-np.inf, copy=True)


def read_milliseconds(frame: pd.DataFrame, table: str) -> np.ndarray:
    """Seconds since 1970, from a format that gives every row its milliseconds."""
    _refuse_rounded(frame, table, text := frame["time"].astype("string"))
    times = pd.to_numeric(text, errors="coerce").astype(float)
    refuse_rows(frame, table, ~np.isfinite(times), "is not a number of milliseconds", "time")
    for unit, (first, last) in (("days, as a spreadsheet counts them", _SERIALS), ("seconds", _SECONDS)):
        if times.between(first, last).all():
            raise InputError(f"{source(frame, table)}: the times must be milliseconds, but are {unit}.")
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


def _from_text(frame: pd.DataFrame, table: str) -> pd.Series:
    text = frame["time"].astype("string[pyarrow]").str.removesuffix(" UTC")
    text = text.mask(text.isin(_NO_TIME))
    _refuse_rounded(frame, table, text)
    try:
        numbers = pa.array(_with_decimal_points(frame, table, text)).cast(pa.float64())
    except pa.ArrowInvalid:
        return _dates(frame, table, text)
    times = pd.Series(numbers.to_numpy(zero_copy_only=False))
    if "file" in frame.attrs and times.count() and times.dropna().between(*_SERIALS).all():
        message = (
            f"{source(frame, table)}: the times are taken as numbers, but look like a spreadsheet's day "
            "numbers; if they are, format the column as dates."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    return times


def _with_decimal_points(frame: pd.DataFrame, table: str, text: pd.Series) -> pd.Series:
    if not text.str.contains(",", regex=False).any() or not text.str.fullmatch(r"-?\d+(,\d+)?").all():
        return text.str.strip()
    has_comma = text.str.contains(",", regex=False, na=False)
    if text[has_comma].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
        refuse_rows(frame, table, has_comma, f"could have a decimal or a thousands comma; {_ADVICE}", "time")
    return text.str.replace(",", ".")


def _refuse_rounded(frame: pd.DataFrame, table: str, text: pd.Series) -> None:
    rounded = text.str.fullmatch(r"\d([.,]\d{1,5})?E\+\d\d", na=False)
    refuse_rows(frame, table, rounded, "was rounded by a spreadsheet; export the table again", "time")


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
    guesses = set(filter(None, map(_guess, samples)))
    # Nobody writes year, day, month.
    guesses |= {re.sub("%m(.*)%d", r"%d\1%m", guess) for guess in guesses if not guess.startswith("%Y")}
    return sorted(guesses) + _SHORT_YEARS


def _guess(sample: str) -> str | None:
    # pandas takes a clock in front for a date with the same numbers, and knows 12 hours only in the morning.
    sample = re.sub(r"^\d+:\d+", "00:59", sample)
    sample = re.sub(r"\d+(:[\d:]+ ?)[AP]M", r"01\1AM", sample)
    # It warns when a sample contradicts `dayfirst`.
    return guess_datetime_format(sample, dayfirst=bool(re.search(_DAY_FIRST, sample)))
