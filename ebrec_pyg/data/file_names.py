"""Tell from their names which files of a folder are which tables."""

import re
import warnings
from pathlib import Path

from ebrec_pyg.data import crosscbr_layout, schema
from ebrec_pyg.data.tables import SUFFIXES
from ebrec_pyg.errors import DataWarning, InputError


def find_tables(folder: Path) -> dict[str, Path]:
    return {name: path for name in schema.TABLES if (path := find_table(folder, name))}


def find_table(folder: Path, name: str) -> Path | None:
    names = {name + suffix for suffix in SUFFIXES}
    paths = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(paths) > 1:
        raise InputError(f"{folder} has {' and '.join(path.name for path in paths)}: keep one {name} table.")
    if paths:
        return paths[0]
    # A folder named `test` can be many things, such as a part of MIND.
    folders = (path for path in folder.iterdir() if path.name.lower() == name and path.is_dir())
    return next((path for path in folders if name in schema.PAIR_TABLES or has_parts(path)), None)


def has_parts(folder: Path) -> bool:
    """Whether Spark or Dask wrote a table there."""
    return any(folder.glob("part[-.]*")) or any(folder.glob("*=*/part[-.]*"))


def find_part(folder: Path, part: str) -> Path | None:
    if not folder.is_dir():
        return None
    return (
        crosscbr_layout.find_part(folder, part)
        if crosscbr_layout.is_layout(folder)
        else find_table(folder, part)
    )


def warn_of_unread(folder: Path, found: dict[str, Path]) -> None:
    """Any table may be missing, so nothing else would notice `User-Items.csv` or `user_item.xlsx`."""
    for path in sorted(folder.iterdir()):
        letters = re.sub("[^a-z]", "", path.name.lower())
        for name in set(schema.TABLES).difference(found):
            if name.replace("_", "").removesuffix("s") in letters and not path.name.startswith("."):
                message = f"{path} is not read. If it is the {name} table, save it as {name}.csv or .parquet."
                warnings.warn(message, DataWarning, stacklevel=4)
