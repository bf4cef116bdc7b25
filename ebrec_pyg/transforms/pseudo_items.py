"""EBRec's enhancement of the user-item graph."""

import copy
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from ebrec_pyg.data import IdMap, schema
from ebrec_pyg.errors import InputError

# Each validation ranks every item for every held-out user. This many pairs tell when to stop.
_VALIDATION_PAIRS = 2000


class ItemRanker(Protocol):
    """What a generator must offer. Every model of this library that can rank items does."""

    def fit(self, graph: HeteroData, *, valid: float, seed: int, device: Any, progress: bool) -> Any: ...

    def recommend(self, users: Any, k: int) -> pd.DataFrame: ...


class PseudoItems(BaseTransform):
    """Add each user's `k` best predicted items as `("user", "may_like", "item")` edges.

    A copy of the generator is fitted on the user-item table alone, and stopped on a held-out part of it.
    Items that a user already has are never predicted, and the interactions stay as they are.

    Args:
        generator: Any model that ranks items.
        k: Pseudo items for each user.
        users: Positions of the users to predict for; by default all. Users with no item get none.
        seed, device, progress: Passed to the generator's `fit`.
    """

    def __init__(
        self,
        generator: ItemRanker,
        k: int = 30,
        *,
        users: torch.Tensor | None = None,
        seed: int = 0,
        device: torch.device | str = "cpu",
        progress: bool = False,
    ) -> None:
        if k < 1:
            raise InputError(f"k must be at least 1; got {k}.")
        self.generator, self.k, self.users = generator, k, users
        self.seed, self.device, self.progress = seed, device, progress

    def forward(self, data: HeteroData) -> HeteroData:
        schema.choose_target(data, "item")
        used = schema.edges(data, schema.USER_ITEM)
        items_only = data.edge_type_subgraph([schema.USER_ITEM])
        generator = copy.deepcopy(self.generator)
        valid = min(0.1, _VALIDATION_PAIRS / used.size(1))
        generator.fit(items_only, valid=valid, seed=self.seed, device=self.device, progress=self.progress)

        users, items = IdMap.of(data, "user"), IdMap.of(data, "item")
        active = used[0].unique()
        if self.users is not None:
            active = active[schema.among(active, self.users)]
        best = generator.recommend(users.ids[active.numpy()], k=self.k)
        pairs = np.stack([users.positions(best["user"]), items.positions(best["item"])])
        data[schema.PSEUDO_ITEM].edge_index = torch.from_numpy(pairs).to(
            data[schema.USER_ITEM].edge_index.device
        )
        data.transformed = True
        return data

    def __repr__(self) -> str:
        return f"{type(self).__name__}({type(self.generator).__name__}, k={self.k})"
