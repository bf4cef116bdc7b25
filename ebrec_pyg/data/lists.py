"""Read a column whose cells hold lists of ids."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ebrec_pyg.data.columns import refuse_rows, source
from ebrec_pyg.data.ids import as_ids
from ebrec_pyg.errors import InputError

# Rows at a time. Ids take four bytes each once they are encoded, and several times that as text.
_BLOCK = 50_000


class Spelling(NamedTuple):
    """How a list is written as text: what stands between its ids (None for spaces), and around them."""

    separator: str | None = None
    marks: str = ""


class Entries(NamedTuple):
    """The ids in a column's lists, in order, and the position of the row that holds each."""

    rows: np.ndarray
    ids: pd.Categorical

    def only(self, chosen: np.ndarray) -> "Entries":
        return Entries(self.rows[chosen], self.ids[chosen])

    def where(self, marked: np.ndarray | pd.Series) -> np.ndarray:
        """A mask of the entries, from a mask of the distinct ids."""
        return np.asarray(marked, dtype=bool)[self.ids.codes]

    def renamed(self, names: np.ndarray | pd.Series) -> "Entries":
        """With a new name for each distinct id. Those that get the same name become one."""
        codes, distinct = pd.factorize(names)
        return Entries(self.rows, pd.Categorical.from_codes(codes.astype(np.int32)[self.ids.codes], distinct))

    def refuse(self, frame: pd.DataFrame, table: str, bad: np.ndarray, cause: str) -> None:
        """Raise an error that quotes the first bad entry and points to its row, if there is one."""
        if bad.any():
            rows = np.bincount(self.rows[bad], minlength=len(frame))
            refuse_rows(frame, table, rows, f"{str(self.ids[bad.argmax()])!r} {cause}")


def spelling_of(cells: pd.Series) -> Spelling:
    """One spelling for the whole column, so that `a b|c` and `a b` both hold the id `a b`."""
    filled = cells.dropna()
    if filled.empty or not isinstance(filled.iloc[0], str):
        return Spelling()
    separator = next((one for one in "|;," if filled.str.contains(one, regex=False, na=False).any()), None)
    for brackets in ("[]", "{}", "()"):
        if filled[filled != ""].str.startswith(brackets[0], na=False).mean() > 0.5:
            return Spelling(separator, f"{brackets}'\"")
    return Spelling(separator)


def read_entries(frame: pd.DataFrame, table: str, column: str, spelling: Spelling) -> Entries:
    """Cells are lists, lists written as text, single numbers, or empty. Ids from a file are text."""
    where = f"{source(frame, table)}, column {column!r}"
    if spelling.marks:
        bare = ~frame[column].fillna("").str[:1].isin(["", spelling.marks[0]])
        refuse_rows(
            frame, table, bare, "lacks the brackets of the other lists; leave an empty one blank", column
        )
    rows, ids, start = [], [], 0
    try:
        for block in pa.table([pa.array(frame[column], from_pandas=True)], [column]).to_batches(_BLOCK):
            parents, values = _flattened(block[column], spelling)
            rows.append(parents.to_numpy().astype(np.int32) + start)
            ids.append(values.dictionary_encode())
            start += len(block)
        entries = Entries(np.concatenate(rows), pa.chunked_array(ids).to_pandas().array)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"{where}: the cells must be lists of ids, all of one kind: {error}") from error
    missing = entries.ids.isna() | entries.ids.isin([""])
    entries.refuse(frame, table, missing, f"stands for a missing id in {column}")
    is_flags = entries.ids.categories.dtype == bool
    distinct = as_ids(entries.ids.categories.astype(int) if is_flags else entries.ids.categories, where)
    # NumPy and pandas print a long list with a gap.
    shortened = entries.where(pd.Index(distinct).isin(["..."]))
    entries.refuse(frame, table, shortened, f"in {column} shows that the list was saved shortened")
    return entries.renamed(distinct.astype(str).astype(object) if "file" in frame.attrs else distinct)


def _flattened(cells: pa.Array, spelling: Spelling) -> tuple[pa.Array, pa.Array]:
    """The row of each id in a block of cells, and the id."""
    if pa.types.is_nested(cells.type):
        ids = pc.list_flatten(cells)
        return pc.list_parent_indices(cells), ids.cast(pa.string()) if pa.types.is_null(ids.type) else ids
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return pc.indices_nonzero(cells.is_valid()), cells.drop_null()
    text = cells.cast(pa.large_string())
    lists = (
        pc.split_pattern(text, spelling.separator) if spelling.separator else pc.ascii_split_whitespace(text)
    )
    ids = pc.ascii_trim(pc.list_flatten(lists), f" \t\r\n{spelling.marks}")
    filled = pc.not_equal(ids, "")
    return pc.list_parent_indices(lists).filter(filled), ids.filter(filled)
