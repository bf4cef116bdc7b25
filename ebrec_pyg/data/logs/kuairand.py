"""KuaiRand (Gao et al. 2022): a row for each video shown."""

from pathlib import Path

from torch_geometric.data import HeteroData

from ebrec_pyg.data.columns import joined
from ebrec_pyg.data.files import PathLike, existing
from ebrec_pyg.data.frames import build_graph
from ebrec_pyg.data.logs.release import find, read_columns
from ebrec_pyg.data.tables import SUFFIXES
from ebrec_pyg.data.times import read_milliseconds
from ebrec_pyg.errors import InputError

_COLUMNS = {"user_id": "user", "video_id": "item", "time_ms": "time", "is_click": "clicked"}


def read_kuairand(path: PathLike) -> HeteroData:
    """Read one log file, or join the `log_standard_*` files of a folder. Times become seconds since 1970."""
    path = existing(path)
    files = [path] if path.is_file() else _standard_logs(path)
    if not files:
        raise InputError(f"{path} holds no KuaiRand log: their names are like log_standard_*.csv.")
    frames = {str(file): read_columns(file, _COLUMNS) for file in files}
    rows = joined({name: frame.assign(time=read_milliseconds(frame, name)) for name, frame in frames.items()})
    return build_graph({"impressions": rows})


def recognises(path: Path) -> bool:
    if path.is_file():
        return path.name.startswith(("log_standard_", "log_random_"))
    return bool(_standard_logs(path))


def _standard_logs(folder: Path) -> list[Path]:
    return [path for path in find(folder, "log_standard_*") if path.name.lower().endswith(SUFFIXES)]
