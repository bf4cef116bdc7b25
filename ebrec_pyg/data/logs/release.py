"""What the readers of published data sets share: finding the files, and their fixed columns."""

from pathlib import Path

import pandas as pd

from ebrec_pyg.data.columns import checked_table, folded
from ebrec_pyg.data.schema import NODE_TYPES
from ebrec_pyg.data.tables import read_rows
from ebrec_pyg.errors import InputError


def find(folder: Path, pattern: str) -> list[Path]:
    """What matches in the folder, or else one folder down, where unpacking an archive often leaves it."""
    return sorted(folder.glob(pattern)) or sorted(folder.glob(f"[!._]*/{pattern}"))


def read_columns(path: Path, mapping: dict[str, str]) -> pd.DataFrame:
    """Just the mapped columns of a table, all of which it must have."""
    frame = read_rows(path, mapping)
    for theirs, ours in mapping.items():
        if list(map(folded, frame.columns)).count(ours) != 1:
            raise InputError(f"{path} needs one {theirs!r} column; it has {list(frame.columns)}.")
    frame = frame.rename(columns=folded)[list(mapping.values())]
    ids = tuple(name for name in NODE_TYPES if name in frame)
    # These ids are integers, also where pandas has saved them as floats.
    return checked_table(frame, path.name, ids).assign(
        **{one: frame[one].str.removesuffix(".0") for one in ids}
    )
