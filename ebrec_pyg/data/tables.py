"""Read and write one table. Every reader and command goes through here."""

import csv
import gzip
import io
import warnings
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, TextIO, TypeAlias, cast
from urllib.parse import unquote

import pandas as pd
import pyarrow
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from pandas.api.types import infer_dtype, is_list_like

from ebrec_pyg.data.columns import STANDARD, Columns, joined, refuse_rows, renames, standard_names
from ebrec_pyg.data.delimited import FORMULA, read_text
from ebrec_pyg.data.files import PathLike, atomic, existing
from ebrec_pyg.data.parquet import read_parquet
from ebrec_pyg.data.schema import NODE_TYPES
from ebrec_pyg.errors import DataWarning, InputError

Frames: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]

SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", ".parquet")
_WRITABLE = (".csv", ".csv.gz", ".parquet")
_BLOCK = 1_000_000
_NOT_UTF8 = "is not UTF-8 text: save the file as 'CSV UTF-8' or as Parquet"


def read_table(path: PathLike, columns: Columns = None) -> pd.DataFrame:
    """Read a CSV (comma, semicolon, tab or `|`; maybe gzipped) or Parquet file, with ids as text.

    `007`, `1e5` and `NA` are ids; only an empty cell is missing. Blank lines, spaces around cells and a
    title above the header are skipped. A folder of part files is one table. `columns` maps your column
    names, as in `from_frames`.
    """
    frame = read_rows(Path(path), renames(columns)).reset_index(drop=True)
    for name, cells in frame.items():
        if infer_dtype(cells) == "string" and _has(cells, "\ufffd").any():
            warnings.warn(f"{path}: some of column {name!r} {_NOT_UTF8}.", DataWarning, stacklevel=2)
    return frame


def read_rows(path: Path, mapping: dict[str, str]) -> pd.DataFrame:
    """As `read_table`, but the frame knows its file and lines, for later messages."""
    frame = _read_parts(path, mapping) if existing(path).is_dir() else _read_file(path, mapping)
    frame.attrs["file"] = str(path)
    return frame


def _read_file(path: Path, mapping: dict[str, str]) -> pd.DataFrame:
    names = {name: name for name in STANDARD} | mapping
    try:
        if path.suffix.lower() == ".parquet":
            id_names = {theirs for theirs, ours in names.items() if ours in NODE_TYPES}
            return standard_names(read_parquet(path, id_names), mapping)
        with _opened(path, "rb") as file:
            frame = standard_names(read_text(file, str(path), names), mapping)
    except (pyarrow.ArrowException, zlib.error, OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {str(error).strip()}") from error
    for name, cells in frame.items():
        if name in STANDARD:
            refuse_rows(frame, str(path), _has(cells, "\ufffd"), f"the {name} {_NOT_UTF8}")
        if name in NODE_TYPES:
            cause = f"the {name} id runs over several lines; check its quotes"
            refuse_rows(frame, str(path), _has(cells, "\n"), cause)
    return frame


def _opened(path: Path, mode: str) -> IO[bytes]:
    is_packed = path.suffix.lower() == ".gz"
    return cast(IO[bytes], gzip.open(path, mode, compresslevel=3) if is_packed else path.open(mode))


def _has(cells: pd.Series, text: str) -> pd.Series:
    return cells.str.contains(text, regex=False, na=False)


def _read_parts(folder: Path, mapping: dict[str, str]) -> pd.DataFrame:
    """As Spark, Dask and BigQuery write a table. A folder named `column=value` holds the rows with that."""
    if (folder / "_delta_log").exists():
        raise InputError(f"{folder} is a Delta table, whose files also hold deleted rows. Export it first.")
    frames = {}
    for path in sorted(folder.rglob("*")):
        steps = path.relative_to(folder).parts
        if path.is_file() and path.stat().st_size and not any(step[0] in "._" for step in steps):
            keys = [unquote(step).split("=", 1) for step in steps[:-1] if "=" in step]
            values = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in keys}
            frame = _read_file(path, mapping)
            frames[str(path)] = frame.assign(**standard_names(pd.DataFrame(values, frame.index), mapping))
    if not frames:
        raise InputError(f"{folder} is a folder with no table file in it.")
    (first, one), *others = frames.items()
    for name, other in others:
        if set(one) != set(other):
            raise InputError(f"{folder} is not one table: {first} has {list(one)}, and {name} {list(other)}.")
    return joined(frames)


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
            with io.TextIOWrapper(_opened(draft, "wb"), encoding="utf-8", newline="") as out:
                write_csv(frames, out, escape=escape)


def write_csv(frames: Frames, out: TextIO, *, escape: bool = True) -> None:
    """Write a frame, or frames with the same columns one after another, holding one at a time.

    With `escape`, text that a spreadsheet would run gets a `'` in front, which `read_table` takes off.
    """
    for number, block in enumerate(_blocks(frames)):
        if any(map(pyarrow.types.is_nested, block.schema.types)):
            raise InputError("A CSV file cannot hold a column of lists: write Parquet.")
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
    is_formula = pc.match_substring_regex(cells, f"^{FORMULA}")
    if not pc.any(is_formula).as_py():
        return cells
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, r"^-\d+$"))
    return pc.if_else(is_formula, pc.replace_substring_regex(cells, "^(.)", r"'\1"), cells)
