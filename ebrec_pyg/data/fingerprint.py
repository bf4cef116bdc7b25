"""Tell whether stored results came from the same data."""

import hashlib

import pandas as pd
from torch_geometric.data import HeteroData

from ebrec_pyg.data.ids import IdMap


def fingerprint(*parts: HeteroData | pd.DataFrame) -> str:
    """A hash of these graphs and frames: their ids, pairs, times and weights."""
    digest = hashlib.sha256()
    for part in parts:
        for name, frame in _frames(part):
            digest.update(f"{name} {list(frame.columns)} {len(frame)}".encode())
            digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return digest.hexdigest()


def _frames(part: HeteroData | pd.DataFrame) -> list[tuple[object, pd.DataFrame]]:
    if isinstance(part, pd.DataFrame):
        return [("pairs", part)]
    ids = [(kind, pd.DataFrame({"id": IdMap.of(part, kind).ids})) for kind in sorted(part.node_types)]
    return ids + [
        ((edge_type, name), pd.DataFrame(part[edge_type][name].cpu().numpy().T))
        for edge_type in sorted(part.edge_types)
        for name in ("edge_index", "time", "edge_weight")
        if name in part[edge_type]
    ]
