"""Read a Parquet file, with its ids as text whatever their type."""

from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ebrec_pyg.data.columns import folded
from ebrec_pyg.data.ids import as_ids
from ebrec_pyg.errors import InputError

# They keep an integer column with a gap from turning into floats.
_NULLABLE = {
    pa.from_numpy_dtype(kind.numpy_dtype): kind
    for kind in (
        *(pd.api.types.pandas_dtype(f"{sign}Int{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)),
        pd.BooleanDtype(),
    )
}


def read_parquet(path: Path, id_names: Collection[str]) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path) as file:
        table = file.read()
    # pandas stores an index of evenly spaced ids as a description, and one with no name as a column.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, str):
            table = table.drop_columns(index) if index.startswith("__index_level_") else table
        elif index["name"] and index["name"] not in table.column_names:
            steps = np.arange(index["start"], index["stop"], index["step"])
            table = table.add_column(0, str(index["name"]), pa.array(steps))
    for place, name in enumerate(table.column_names):
        if folded(name) in id_names:
            if pa.types.is_nested(table.column(place).type):
                raise InputError(f"{path} has lists in its {name!r} column, which takes one id in each row.")
            table = table.set_column(place, name, _as_text(table.column(place), f"{path}, column {name!r}"))
    return table.replace_schema_metadata().to_pandas(date_as_object=False, types_mapper=_NULLABLE.get)


def _as_text(cells: pa.ChunkedArray, where: str) -> pa.ChunkedArray:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _as_text(cells.cast(kind.value_type), where)
    if isinstance(kind, pa.BaseExtensionType):
        return _as_text(cells.cast(kind.storage_type), where)
    if pa.types.is_integer(kind) or kind in (pa.string(), pa.large_string(), pa.string_view()):
        return cells.cast(pa.large_string())
    if kind == pa.binary_view():  # Arrow cannot look values up in views.
        cells = cells.cast(pa.large_binary())
    distinct = pc.unique(cells).drop_null()
    if pa.types.is_floating(kind):
        distinct = distinct.filter(pc.invert(pc.is_nan(distinct)))
    values = as_ids(distinct.to_numpy(), where) if pa.types.is_floating(kind) else distinct.to_pylist()
    return pc.take(pa.array(map(_spelled, values), pa.large_string()), pc.index_in(cells, distinct))


def _spelled(value: Any) -> str:
    """As a database prints an id. Each is spelled by itself, so that all tables agree."""
    if isinstance(value, Decimal) and value == int(value):
        return str(int(value))
    if not isinstance(value, bytes):
        return str(value)
    text = value.decode(errors="surrogateescape")
    if text.isprintable():
        return text
    return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
