"""An exposure log in one table file."""

from pathlib import Path

from torch_geometric.data import HeteroData

from ebrec_pyg.data.columns import Columns, check_mapping, checked_table, renames
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.data.frames import graph_of
from ebrec_pyg.data.impressions import Relations, impression_relations
from ebrec_pyg.data.schema import TABLES
from ebrec_pyg.data.tables import read_rows
from ebrec_pyg.errors import InputError


def read_log(path: PathLike, columns: Columns = None) -> HeteroData:
    """Read a log of what users were shown and what they clicked, from a CSV or Parquet file.

    It has `user`, optionally `time`, and one of two shapes:

    - a row for each thing shown: `item` or `bundle`, and `clicked` as true or false;
    - a row for each list: `items` or `bundles`, and `clicked` with the clicked ids or a flag for each id.

    Args:
        path: The file.
        columns: Your column names, as `{"visitor": "user", "slate": "items"}`.
    """
    return graph_of(_read_relations(Path(path), columns))


def _read_relations(path: Path, columns: Columns) -> Relations:
    """A function of its own, so that the file's text is freed before the graph is built."""
    frame = read_rows(path, renames(columns, "impressions"))
    check_mapping(columns, {"impressions": frame}, TABLES)
    if "clicked" not in checked_table(frame, "impressions", ("user",)):
        raise InputError(
            f"{path} has no 'clicked' column; it has {list(frame.columns)}. Map yours with "
            "columns={'yours': 'clicked'}, or --column yours=clicked. If every row is an interaction, "
            "put the file in a folder as user_bundle or user_item, and read the folder."
        )
    return impression_relations(frame)
