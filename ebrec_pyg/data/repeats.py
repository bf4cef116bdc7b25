"""Choose the one row that stands for a repeated pair."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.schema import USER_BUNDLE, USER_ITEM, EdgeType


def once(graph: HeteroData, edge_type: EdgeType, pairs: Tensor, time: Tensor | None) -> Tensor:
    """Indices that keep each pair once: what is ranked at its latest time, anything else at its first.

    Interactions with times come in order of time, and all else sorted by pair.
    """
    num_columns = schema.size(graph, edge_type)[1]
    if edge_type[1] != "interacts":
        return _one_of_each_pair(pairs, num_columns, time, "amin")
    # Beside bundles, items are history. At its latest time, an item that a held-out bundle logged again
    # would be cut from that history, and the gap would name the bundle.
    if time is not None and edge_type == USER_ITEM and schema.has_edges(graph, USER_BUNDLE):
        return _in_order_of_time(pairs, num_columns, time, "amin")
    return last_of_each_pair(pairs, num_columns, time)


def last_of_each_pair(pairs: Tensor, num_columns: int, time: Tensor | None = None) -> Tensor:
    """Indices that keep each pair once: in order of time, the latest; without times, sorted by pair.

    Of two rows with the same time, the later row is the later one.
    """
    if time is None:
        return _one_of_each_pair(pairs, num_columns, None, "amax")
    return _in_order_of_time(pairs, num_columns, time, "amax")


def _in_order_of_time(pairs: Tensor, num_columns: int, time: Tensor, prefer: str) -> Tensor:
    kept = np.sort(_one_of_each_pair(pairs, num_columns, time.cpu(), prefer).numpy())
    return torch.from_numpy(kept[time.cpu().numpy()[kept].argsort(kind="stable")])


def _one_of_each_pair(pairs: Tensor, num_columns: int, time: Tensor | None, prefer: str) -> Tensor:
    """For each distinct pair in sorted order, the last of its rows that have the preferred time."""
    places, count = _places(pairs, num_columns)

    def best(values: Tensor, reduce: str) -> Tensor:
        return values.new_empty(count).scatter_reduce_(0, places, values, reduce, include_self=False)

    beaten = torch.tensor(False) if time is None else time != best(time, prefer)[places]
    return best(torch.arange(len(places)).masked_fill_(beaten, -1), "amax")


def _places(pairs: Tensor, num_columns: int) -> tuple[Tensor, int]:
    """Each row's place among the distinct pairs, and their number: `unique`, in half of its memory."""
    keys = schema.pair_keys(pairs, num_columns).cpu().numpy()
    order = keys.argsort()
    keys.sort()
    is_new = np.ones(len(keys), dtype=bool)
    is_new[1:] = keys[1:] != keys[:-1]
    keys[order] = is_new.cumsum(dtype=np.int32)
    return torch.from_numpy(keys).sub_(1), int(is_new.sum())


def is_stored_once(edge_type: EdgeType, pairs: Tensor, num_columns: int, time: Tensor | None) -> bool:
    """Whether `once` would change nothing, for a fraction of its cost."""
    keys = schema.pair_keys(pairs, num_columns).numpy()
    if edge_type[1] == "interacts" and time is not None:
        if (time[1:] < time[:-1]).any():
            return False
        keys.sort()
    return bool((keys[1:] > keys[:-1]).all())
