"""Read and write one table file."""

import csv
import gzip
import io
import zlib
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO, TypeAlias

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from pandas.api.types import is_float_dtype, is_list_like

from ebrec_pyg.data.columns import STANDARD, Columns, folded, refuse_rows, renames, standard_names
from ebrec_pyg.data.files import PathLike, atomic
from ebrec_pyg.data.ids import as_ids
from ebrec_pyg.data.schema import NODE_TYPES
from ebrec_pyg.errors import InputError

Frames: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]

SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", ".parquet")
_WRITABLE = (".csv", ".csv.gz", ".parquet")
_HEADER_WITHIN = 50
_BLOCK = 1_000_000
# What a spreadsheet would run as a formula. Quotes already in front count, so that escaping can be undone.
_FORMULA = r"'*[=+\-@\t\r]"


def read_table(path: PathLike, columns: Columns = None) -> pd.DataFrame:
    """Read a CSV (comma, semicolon or tab; UTF-8; maybe gzipped) or Parquet file, with ids as text.

    `007`, `1e5` and `NA` are ids; only an empty cell is missing. Blank lines, spaces around cells and a
    title above the header are skipped. `columns` maps your column names, as in `from_frames`.
    """
    return read_rows(Path(path), renames(columns)).reset_index(drop=True)


def read_rows(path: Path, mapping: dict[str, str], *, in_parts: bool = False) -> pd.DataFrame:
    """As `read_table`, but the frame knows its file and lines, for later messages.

    With `in_parts`, the path may also be a folder of Parquet files that make one table.
    """
    if not (path.is_file() or (in_parts and path.is_dir())):
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    try:
        is_parquet = path.is_dir() or path.suffix.lower() == ".parquet"
        frame = _read_parquet(path, mapping) if is_parquet else _read_text(path, mapping)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' or as Parquet.") from error
    except (pd.errors.ParserError, pyarrow.ArrowException, csv.Error, zlib.error, OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {str(error).strip()}") from error
    frame.attrs["file"] = str(path)
    for column in set(NODE_TYPES).intersection(frame.columns[~frame.columns.duplicated(keep=False)]):
        broken = frame[column].str.contains("\n", regex=False, na=False)
        refuse_rows(frame, path.name, broken, f"the {column} id runs over several lines; check its quotes")
    return frame


def write_table(frames: Frames, path: PathLike, *, escape: bool = True) -> None:
    """Write `.csv`, `.csv.gz` or `.parquet`, whole or not at all. See `write_csv` for the arguments."""
    check_table_name(path)
    with atomic(path) as draft:
        if draft.suffix.lower() == ".parquet":
            blocks = _blocks(frames)
            first = next(blocks)
            with pyarrow.parquet.ParquetWriter(draft, first.schema) as writer:
                for block in chain([first], blocks):
                    writer.write_table(block.cast(first.schema))
        else:
            opener = partial(gzip.open, compresslevel=3) if draft.suffix.lower() == ".gz" else open
            with opener(draft, "wt", encoding="utf-8", newline="") as out:
                write_csv(frames, out, escape=escape)


def write_csv(frames: Frames, out: TextIO, *, escape: bool = True) -> None:
    """Write a frame, or frames with the same columns one after another, holding one at a time.

    With `escape`, text that a spreadsheet would run gets a `'` in front, which `read_table` takes off.
    """
    for number, block in enumerate(_blocks(frames)):
        if number == 0:
            csv.writer(out, lineterminator="\n").writerow(block.column_names)
        texts = {place: cells for place, cells in enumerate(block.columns) if _is_text(cells.type)}
        for place, cells in texts.items() if escape else ():
            block = block.set_column(place, block.column_names[place], _escaped(cells))
        # Arrow quotes all text or none.
        has_marks = any(pc.any(pc.match_substring_regex(one, '[",\r\n]')).as_py() for one in texts.values())
        options = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style="needed" if has_marks else "none"
        )
        pyarrow.csv.write_csv(block, text := io.BytesIO(), options)
        out.write(text.getvalue().decode())


def check_table_name(path: PathLike) -> None:
    if not Path(path).name.lower().endswith(_WRITABLE):
        raise InputError(f"{path} must end in {', '.join(_WRITABLE)}.")
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder.")


def _blocks(frames: Frames) -> Iterator[pyarrow.Table]:
    """The rows in blocks of bounded size, or one empty block. An empty frame may not know its types."""
    frame, is_empty = pd.DataFrame(), True
    for frame in [frames] if isinstance(frames, pd.DataFrame) else frames:
        for start in range(0, len(frame), _BLOCK):
            is_empty = False
            yield _as_arrow(frame.iloc[start : start + _BLOCK])
    if is_empty:
        yield _as_arrow(frame)


def _as_arrow(frame: pd.DataFrame) -> pyarrow.Table:
    # Python objects, such as integers beyond 64 bits or among text, fit only in a column of text.
    as_text = {
        name: "string"
        for name, cells in frame.items()
        if isinstance(cells.dtype, pd.CategoricalDtype)
        or (cells.dtype == object and not any(map(is_list_like, cells.dropna().head(1))))
    }
    table = pyarrow.Table.from_pandas(frame.astype(as_text), preserve_index=False, nthreads=1)
    return table.replace_schema_metadata()


def _is_text(kind: pyarrow.DataType) -> bool:
    return pyarrow.types.is_string(kind) or pyarrow.types.is_large_string(kind)


def _escaped(cells: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    is_formula = pc.match_substring_regex(cells, f"^{_FORMULA}")
    if not pc.any(is_formula).as_py():
        return cells
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, r"^-\d+$"))
    return pc.if_else(is_formula, pc.replace_substring_regex(cells, "^(.)", r"'\1"), cells)


def _cleaned(cells: pd.Series) -> pd.Series:
    text = cells.str.strip()
    escaped = text.str.match(f"'{_FORMULA}", na=False)
    return (text.mask(escaped, text.str[1:]) if escaped.any() else text).mask(text == "")


def _read_parquet(path: Path, mapping: dict[str, str]) -> pd.DataFrame:
    # Nullable types keep an integer column with a gap from turning into floats.
    frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    frame = standard_names(frame.reset_index(drop=not any(frame.index.names)), mapping)
    for place, name in enumerate(frame.columns):
        if name in NODE_TYPES:
            cells = frame.iloc[:, place].dropna()
            if len(cells) and isinstance(cells.iloc[0], np.ndarray):
                raise InputError(f"{path} has lists in its {name!r} column, which takes one id in each row.")
            if is_float_dtype(cells):
                cells = pd.Series(as_ids(cells, f"{path}, column {name!r}"), index=cells.index)
            frame.isetitem(place, cells.astype(str).reindex(frame.index))
    return frame


def _open_text(path: Path) -> TextIO:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig")


def _read_text(path: Path, mapping: dict[str, str]) -> pd.DataFrame:
    with _open_text(path) as file:
        top = list(islice(file, _HEADER_WITHIN))
    if not "".join(top).strip():
        raise InputError(f"{path} is empty.")
    above, delimiter = _find_header(top, {*STANDARD, *mapping})
    # The header is read as a row: else pandas takes the first column of longer rows for an index.
    rows = pd.read_csv(
        path,
        sep=delimiter,
        skiprows=above,
        header=None,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    rows.index = pd.RangeIndex(above + 1, above + 1 + len(rows), name="line")
    rows = rows.apply(_cleaned)
    has_gap = (rows.iloc[:, -1].isna() & rows.notna().any(axis="columns")).any()
    has_break = any(cells.str.contains("\n", regex=False, na=False).any() for _, cells in rows.items())
    if has_break or (has_gap and not _is_rectangular(path, above, delimiter)):
        rows.index = pd.Index(_checked_lines(path, above, delimiter), name="line")
    header = rows.iloc[0].dropna()
    is_header = (rows[header.index] == header).all(axis="columns")  # Joined exports repeat it.
    body = rows[~is_header].dropna(how="all").set_axis(rows.iloc[0].fillna("").tolist(), axis="columns")
    return standard_names(body, mapping)


def _is_rectangular(path: Path, above: int, delimiter: str) -> bool:
    """Whether every row has the header's number of cells. It spares a sound file `_checked_lines`."""
    try:
        pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(skip_rows=above, autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(include_columns=["f0"], column_types={"f0": "binary"}),
        )
    except pyarrow.ArrowInvalid:
        return False
    return True


def _checked_lines(path: Path, above: int, delimiter: str) -> list[int]:
    """The line on which each row starts. pandas pads short rows and lets a stray quote swallow whole ones."""
    starts, needed = [above + 1], None
    with _open_text(path) as file:
        reader = csv.reader(
            islice(file, above, None), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            for row in reader:
                filled = max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)
                needed = needed or filled
                if filled and len(row) < needed:
                    raise csv.Error(f"{len(row)} cells where the header has {needed}")
                starts.append(above + reader.line_num + 1)
        except csv.Error as error:
            raise InputError(
                f"{path}, line {starts[-1]}: check the row's cells and quotes: {error}."
            ) from None
    return starts[:-1]


def _find_header(lines: list[str], known: Collection[str]) -> tuple[int, str]:
    """The lines above the header, and its delimiter: where known names are, else the first row of cells."""

    def likeness(candidate: tuple[int, str]) -> tuple[int, int, int, int]:
        number, delimiter = candidate
        row = next(csv.reader([lines[number]], delimiter=delimiter, skipinitialspace=True))
        cells = [folded(cell) for cell in row if cell.strip()]
        names = len(set(cells).intersection(known))
        return (names if names > 1 or names == len(cells) else 0), min(len(cells), 2), -number, len(cells)

    return max(((number, delimiter) for number in range(len(lines)) for delimiter in ",;\t"), key=likeness)
