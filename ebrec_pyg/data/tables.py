"""Read one table. Every reader and command goes through here."""

import zlib
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow

from ebrec_pyg.data.columns import STANDARD, Columns, joined, refuse_rows, renames, standard_names
from ebrec_pyg.data.delimited import read_text
from ebrec_pyg.data.files import PathLike, existing, opened
from ebrec_pyg.data.parquet import read_parquet
from ebrec_pyg.data.schema import NODE_TYPES
from ebrec_pyg.errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", ".parquet")


def read_table(path: PathLike, columns: Columns = None) -> pd.DataFrame:
    """Read a CSV (comma, semicolon, tab or `|`; maybe gzipped) or Parquet file, with ids as text.

    `007`, `1e5` and `NA` are ids; only an empty cell is missing. Blank lines, spaces around cells and a
    title above the header are skipped. A folder of part files is one table. `columns` maps your column
    names, as in `from_frames`.
    """
    return read_rows(Path(path), renames(columns)).reset_index(drop=True)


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
        with opened(path, "rb") as file:
            frame = standard_names(read_text(file, str(path), names), mapping)
    except (pyarrow.ArrowException, zlib.error, OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {str(error).strip()}") from error
    for name, cells in frame.items():
        if name in NODE_TYPES:
            cause = f"the {name} id runs over several lines; check its quotes, or keep such ids in Parquet"
            refuse_rows(frame, str(path), cells.str.contains("\n", regex=False, na=False), cause)
    return frame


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
