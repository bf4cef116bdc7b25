"""Write one table, from a frame or from a stream of them."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO, TypeAlias

import pandas as pd
import pyarrow
import pyarrow.parquet
from pandas.api.types import infer_dtype, is_numeric_dtype

from ebrec_pyg.data.delimited import FORMULA
from ebrec_pyg.data.files import PathLike, atomic, opened
from ebrec_pyg.errors import InputError

Frames: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]

_WRITABLE = (".csv", ".csv.gz", ".parquet")
# Parquet holds Python's integers, which may pass 64 bits or stand among text, only as text.
# A column with no value yet may get text in a later frame.
_AS_TEXT = ("integer", "mixed-integer", "empty")


def write_table(frames: Frames, path: PathLike, *, escape: bool = True) -> None:
    """Write `.csv`, `.csv.gz` or `.parquet`, whole or not at all. See `write_csv` for the arguments."""
    check_table_name(path)
    with atomic(path) as draft:
        if draft.suffix.lower() == ".parquet":
            _write_parquet(frames, draft)
        else:
            with io.TextIOWrapper(opened(draft, "wb"), encoding="utf-8", newline="") as out:
                write_csv(frames, out, escape=escape)


def write_csv(frames: Frames, out: TextIO, *, escape: bool = True) -> None:
    """Write a frame, or frames with the same columns one after another, holding one at a time.

    With `escape`, text that a spreadsheet would run gets a `'` in front, which `read_table` takes off.
    """
    for number, frame in enumerate(_with_rows(frames)):
        cells = frame.apply(_escaped) if escape else frame
        cells.to_csv(out, header=number == 0, index=False, lineterminator="\n")


def check_table_name(path: PathLike) -> None:
    if not Path(path).name.lower().endswith(_WRITABLE):
        raise InputError(f"{path} must end in one of {', '.join(_WRITABLE)}.")
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder.")


def _write_parquet(frames: Frames, path: Path) -> None:
    tables = map(_as_arrow, _with_rows(frames))
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _with_rows(frames: Frames) -> Iterator[pd.DataFrame]:
    """The frames that have rows, or else the last one. An empty frame may not know its types."""
    frame, is_empty = pd.DataFrame(), True
    for frame in [frames] if isinstance(frames, pd.DataFrame) else frames:
        if len(frame):
            is_empty = False
            yield frame
    if is_empty:
        yield frame


def _as_arrow(frame: pd.DataFrame) -> pyarrow.Table:
    as_text = {
        name: "string"
        for name, cells in frame.items()
        if cells.dtype == object and infer_dtype(cells) in _AS_TEXT
    }
    return pyarrow.Table.from_pandas(frame.astype(as_text), preserve_index=False, nthreads=1)


def _escaped(cells: pd.Series) -> pd.Series:
    if is_numeric_dtype(cells):
        return cells
    text = cells.astype("string[pyarrow]")
    is_formula = text.str.match(FORMULA, na=False)
    if not is_formula.any():
        return text
    return text.mask(is_formula & ~text.str.fullmatch(r"-\d+", na=False), "'" + text)
