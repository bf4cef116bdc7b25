"""Readers for logs of what users were shown, one file for each format."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from torch_geometric.data import HeteroData

from ebrec_pyg.data.columns import Columns
from ebrec_pyg.data.logs import contentwise, kuairand, mind
from ebrec_pyg.data.logs.contentwise import read_contentwise
from ebrec_pyg.data.logs.general import read_log
from ebrec_pyg.data.logs.kuairand import read_kuairand
from ebrec_pyg.data.logs.mind import read_mind
from ebrec_pyg.errors import InputError

__all__ = ["read_contentwise", "read_kuairand", "read_log", "read_mind", "reader_for"]


def reader_for(path: Path, columns: Columns) -> Callable[[Path], HeteroData] | None:
    """The reader that a path's file names call for, if any. A file with `columns` is a general log."""
    if columns and path.is_file() and not mind.recognises(path):
        return partial(read_log, columns=columns)
    for name, recognises, reader in (
        ("MIND", mind.recognises, read_mind),
        ("KuaiRand", kuairand.recognises, read_kuairand),
        ("ContentWise", contentwise.recognises, read_contentwise),
    ):
        if recognises(path):
            if columns:
                raise InputError(
                    f"{path} holds {name}, whose columns are fixed: leave out the column mapping."
                )
            return reader
    return read_log if path.is_file() else None
