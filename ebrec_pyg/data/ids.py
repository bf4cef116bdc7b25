"""Raw ids, and the positions that stand for them in tensors."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.errors import InputError

_FLOATS = ("floating", "mixed-integer-float")


class IdMap:
    """The ids of one node type, all integers or all text. `ids[position]` is a node's raw id."""

    def __init__(self, ids: Iterable[Any]) -> None:
        self.ids = as_ids(ids, "ids")
        self._index = pd.Index(self.ids, dtype=self.ids.dtype)
        if not self._index.is_unique:
            raise InputError(
                f"Ids must be distinct, but these repeat: {few(self.ids[self._index.duplicated()])}."
            )

    @classmethod
    def of(cls, graph: HeteroData, node_type: str) -> "IdMap":
        """The ids in a graph. One built by hand has its positions for ids."""
        if node_type not in graph.node_types:
            raise InputError(f"The graph has no {node_type} nodes.")
        store = graph[node_type]
        ids = cls(store.get("ids", np.arange(store.num_nodes)))
        if len(ids) != store.num_nodes:
            raise InputError(f"graph[{node_type!r}] has {len(ids)} ids for {store.num_nodes} nodes.")
        return ids

    def __len__(self) -> int:
        return len(self.ids)

    def positions(self, ids: Iterable[Any]) -> np.ndarray:
        """The position of each id, or -1 where it is unknown.

        `7` and `"7"` find each other, because files and command lines spell every id as text.
        """
        wanted = as_array(ids)
        if infer_dtype(wanted, skipna=False) in _FLOATS:
            wanted = as_ids(wanted, "ids")
        if wanted.dtype == self.ids.dtype == np.int64:
            return self._index.get_indexer(wanted)
        return self._spellings.get_indexer(_spelled(wanted))

    @cached_property
    def _spellings(self) -> pd.Index:
        spellings = self._index if are_text(self.ids) else _spelled(self.ids)
        spellings.get_indexer(spellings[:1])  # Builds the hash table before other threads can see it.
        return spellings


def as_array(values: Any) -> np.ndarray:
    """Any collection of ids, or a single id, as an array. No id changes its type on the way."""
    if isinstance(values, pd.DataFrame):
        raise InputError("Expected ids, got a DataFrame: pass one of its columns.")
    if isinstance(values, Tensor):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    if isinstance(values, np.ndarray | pd.Series | pd.Index):
        return np.asarray(values)
    return np.fromiter(values, dtype=object)


def as_ids(values: Iterable[Any], where: str) -> np.ndarray:
    """Check that values are all integers or all text. Whole floats are integers that pandas widened."""
    array = as_array(values)
    kind = infer_dtype(array, skipna=False)
    if kind in ("string", "empty"):
        return array.astype(object)
    if kind == "integer":
        return array.astype(np.int64) if array.dtype.kind == "i" else _integers(array)
    if kind in _FLOATS:
        # Above 2^53 a float no longer tells neighbouring integers apart, so the id may already be lost.
        floats = array if array.dtype.kind == "f" else array.astype(float)
        inexact = (floats != np.floor(floats)) | (np.abs(floats) >= 2.0 ** (np.finfo(floats.dtype).nmant + 1))
        if inexact.any():
            raise InputError(
                f"{where}: {few(floats[inexact])} cannot be ids. Use integers or text, not floats."
            )
        return floats.astype(np.int64)
    types = " and ".join(sorted({type(value).__name__ for value in array}))
    raise InputError(
        f"{where}: ids must be all integers or all text, not {types}. Convert them with astype(str)."
    )


def are_text(ids: np.ndarray | pd.Index) -> bool:
    return len(ids) > 0 and isinstance(ids[0], str)


def few(ids: np.ndarray | pd.Index) -> str:
    """The first few ids, for a message."""
    distinct = pd.Index(pd.unique(ids)).infer_objects().tolist()
    shown = ", ".join(map(repr, distinct[:3]))
    return f"{shown} and {len(distinct) - 3} more" if len(distinct) > 3 else shown


def _integers(array: np.ndarray) -> np.ndarray:
    """In the first of int64, uint64 and Python's own integers that holds them all."""
    return pd.Index([int(value) for value in array]).to_numpy(copy=True)


def _spelled(ids: np.ndarray) -> pd.Index:
    is_text = infer_dtype(ids, skipna=False) == "string"
    return pd.Index(ids if is_text else [str(value) for value in ids.tolist()], dtype=object)
