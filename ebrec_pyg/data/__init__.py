"""The graph schema, ids, tables and splits."""

from ebrec_pyg.data.by_time import leave_last_out, time_split
from ebrec_pyg.data.folders import has_split, read_all, read_graph, read_held_out, read_split, write_split
from ebrec_pyg.data.frames import from_frames, to_frames
from ebrec_pyg.data.ids import IdMap
from ebrec_pyg.data.logs import read_contentwise, read_kuairand, read_log, read_mind
from ebrec_pyg.data.split import Split, random_split
from ebrec_pyg.data.tables import read_table
from ebrec_pyg.data.writing import write_table

__all__ = [
    "IdMap",
    "Split",
    "from_frames",
    "has_split",
    "leave_last_out",
    "random_split",
    "read_all",
    "read_contentwise",
    "read_graph",
    "read_held_out",
    "read_kuairand",
    "read_log",
    "read_mind",
    "read_split",
    "read_table",
    "time_split",
    "to_frames",
    "write_split",
    "write_table",
]
