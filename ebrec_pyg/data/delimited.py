"""Take a delimited text file apart into cells, with the line of each row."""

import codecs
import csv
import io
import re
from collections.abc import Collection
from itertools import islice
from statistics import multimode
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ebrec_pyg.data.columns import folded, refuse_rows
from ebrec_pyg.errors import InputError

# What a spreadsheet would run as a formula. Quotes already in front count, so that escaping can be undone.
FORMULA = r"'*[=+\-@\t\r]"
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_CHUNK = 2**24


def read_text(file: IO[bytes], name: str, known: Collection[str]) -> pd.DataFrame:
    """The rows below the header, which is where the `known` column names are."""
    data = as_utf8(file, name)
    top = _top(data, 0)
    above, delimiter = _find_header(top, known)
    header = _cells(top[above:], delimiter)
    rows = read_cells(data, name, delimiter, _filled(header), len(header), above)
    header = rows.iloc[0].fillna("").tolist()
    is_header = np.ones(len(rows), dtype=bool)  # Joined exports repeat it.
    for place, cell in enumerate(header):
        is_header &= not cell or (rows[place] == cell).to_numpy()
    rows = rows[~is_header] if is_header[1:].any() else rows.iloc[1:]
    used = [place for place, cell in enumerate(header) if cell or rows[place].notna().any()]
    return rows[used].set_axis([header[place] for place in used], axis="columns")


def as_utf8(file: IO[bytes], name: str) -> bytes:
    """With `\\n` after each line, and without the byte-order marks that joined exports repeat."""
    data = file.read().replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\n"
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: not UTF-8 text. "
            "Save the file as 'CSV UTF-8', or as Parquet ending in .parquet."
        ) from None
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    if data.isspace():
        raise InputError(f"{name} is empty.")
    return data


def read_cells(
    data: bytes, name: str, delimiter: str, needed: int, width: int, above: int = 0
) -> pd.DataFrame:
    """The rows that are not blank, by line. Each has `needed` cells or more, and none past `width`."""
    start = sum(map(len, islice(io.BytesIO(data), above)))
    data, top = _tightened(data, start, delimiter), _top(data, above)
    # Rows may all end in separators. One that alone does may have an unquoted separator in a cell.
    sample = (_cells(top[number:], delimiter) for number in range(len(top)))
    usual = multimode(len(row) for row in sample if _filled(row))
    table = _parsed(data, start, name, delimiter, needed, max(1, width, *usual))
    lines: pd.Index = pd.RangeIndex(above + 1, above + 1 + len(table))
    if b'"' in data and any(pc.any(pc.match_substring(cells, "\n")).as_py() for cells in table.columns):
        _check_quotes(data, start, name, delimiter)
        breaks = sum(pc.count_substring(cells, "\n").to_numpy() for cells in table.columns)
        lines = lines + np.cumsum(breaks) - breaks
    rows = pd.DataFrame({place: _cleaned(cells).to_pandas() for place, cells in enumerate(table.columns)})
    rows.index = lines.rename("line")
    filled = np.flatnonzero(rows.notna().any(axis="columns"))
    if not len(filled):
        raise InputError(f"{name} is empty.")
    is_long = rows.iloc[:, width:].notna().any(axis="columns")
    refuse_rows(rows, name, is_long, f"more cells than the table's {width} columns")
    # A slice copies nothing, and blank lines are mostly at the end.
    return rows.iloc[slice(len(filled)) if filled[-1] < len(filled) else filled, :width]


def _top(data: bytes, above: int) -> list[str]:
    return [line.decode() for line in islice(io.BytesIO(data), above, above + _HEADER_WITHIN)]


def _tightened(data: bytes, start: int, delimiter: str) -> bytes:
    """Without the spaces before quoted cells, as in `a, "b, c"`. Arrow would take those quotes for text."""
    if b' "' not in data or not re.search(rf'[\n{delimiter}] +"'.encode(), data):
        return data
    quoted = rf'(?<![^\n{delimiter}]) *+((?:"[^"]*+")++)'
    return data[:start] + re.sub(quoted.encode(), rb"\1", data[start:])


def _parsed(data: bytes, start: int, name: str, delimiter: str, needed: int, width: int) -> pa.Table:
    """Arrow takes rows of one width. It hands over the others, which may be blank or end early."""
    names = list(map(str, range(width)))
    uneven: dict[int, list[str]] = {}
    faults: list[str] = []

    def note(row: pyarrow.csv.InvalidRow) -> str:
        cells = _cells([row.text], delimiter)
        if _filled(cells) and not needed <= len(cells) <= width:
            line = data.count(b"\n", 0, data.find(f"\n{row.text}\n".encode()) + 1) + 1
            faults.append(f"{name}, line {line}: {len(cells)} cells where the table has {needed} columns.")
            return "error"
        uneven[row.number - 1] = (cells + [""] * width)[:width]
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data)[start:],
            # Only a single thread knows the number of a row.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_CHUNK),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        _check_quotes(data, start, name, delimiter)
        raise InputError(faults[0] if faults else f"{name} cannot be read: {error}") from None
    if not uneven:
        return table
    places = np.array(list(uneven)) - np.arange(len(uneven))
    order = np.insert(np.arange(len(table)), places, len(table) + np.arange(len(uneven)))
    more = pa.table(list(zip(*uneven.values(), strict=True)), schema=table.schema)
    return pa.concat_tables([table, more]).take(order)


def _check_quotes(data: bytes, start: int, name: str, delimiter: str) -> None:
    """Arrow lets a stray quote swallow the rows up to the next one."""
    file, above, line = io.BytesIO(data), data.count(b"\n", 0, start), 0
    file.seek(start)
    text = io.TextIOWrapper(file, "utf-8")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {above + line + 1}: check the row's quotes: {error}.") from None


def _cleaned(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(cells, "'")).as_py():
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1", max_replacements=1)
    is_missing = pc.equal(cells, "")
    return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells


def _cells(lines: list[str], delimiter: str) -> list[str]:
    """The cells of the row that starts on the first line."""
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # A cell above the module's size limit, which only the host may raise.
        return lines[0].split(delimiter)


def _filled(cells: list[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _find_header(lines: list[str], known: Collection[str]) -> tuple[int, str]:
    """The lines above the header, and its delimiter: where known names are, else the first row of cells."""

    def likeness(candidate: tuple[int, str]) -> tuple[int, int, int, int]:
        number, delimiter = candidate
        cells = [folded(cell) for cell in _cells(lines[number:], delimiter) if cell.strip()]
        names = len(set(cells).intersection(known))
        # Pipes below the first line are more often in ids, such as `shirt|red`, than under a title.
        enough = 1 if delimiter == "|" and number else 2
        is_named = names > 1 or names == len(cells)
        # Two names are enough: a row below may hold more, such as `user,clicked,item`.
        return min(names, 2) * is_named, min(len(cells), enough), -number, len(cells)

    return max(((number, one) for number in range(len(lines)) for one in _DELIMITERS), key=likeness)
