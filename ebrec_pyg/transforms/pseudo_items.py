"""EBRec's enhancement of the user-item graph."""

import copy
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from ebrec_pyg.data import IdMap, schema
from ebrec_pyg.data.split import set_aside
from ebrec_pyg.errors import InputError

# Each validation ranks every item for every held-out user. This many pairs tell when to stop.
_VALIDATION_PAIRS = 2000
# Ranking all items for all users is quadratic in the data. Rarely used items are seldom predicted anyway.
_CANDIDATES = 40_000


class ItemRanker(Protocol):
    """What a generator must offer. Every model of this library that can rank items does."""

    def fit(
        self, graph: HeteroData, *, valid: pd.DataFrame | float, seed: int, device: Any, progress: bool
    ) -> Any: ...

    def recommend(self, users: Any, k: int) -> pd.DataFrame: ...


class PseudoItems(BaseTransform):
    """Add each user's `k` best predicted items as `("user", "may_like", "item")` edges.

    A copy of the generator is fitted on the users' items alone (and their impressions of items, if it has a
    transform), and stopped on a held-out part of them.
    Of more than 40,000 items, it sees and predicts only the 40,000 most used.
    Items that a user already has are never predicted, and the interactions stay as they are.

    Args:
        generator: Any model that ranks items.
        k: Pseudo items for each user.
        users: Positions of the users to predict for; by default all. Users with no item get none.
        seed, device, progress: Passed to the generator's `fit`.
        fit: Called instead of that, with the generator's copy, its graph and its `valid`.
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
        fit: Callable[[Any, HeteroData, pd.DataFrame | float], Any] | None = None,
    ) -> None:
        if k < 1:
            raise InputError(f"k must be at least 1; got {k}.")
        self.generator, self.k, self.users = generator, k, users
        self.seed, self.device, self.progress, self.fit = seed, device, progress, fit

    def forward(self, data: HeteroData) -> HeteroData:
        used = schema.edges(data, schema.USER_ITEM)
        active, num_items = used[0].unique(), data["item"].num_nodes
        nothing_is_new = used.size(1) == len(active) * num_items
        if self.users is not None:
            active = active[schema.among(active, torch.as_tensor(self.users).cpu())]
        pairs = used[:, :0] if nothing_is_new else self._predict(data, active)

        pairs = pairs[:, ~schema.among(schema.pair_keys(pairs, num_items), schema.pair_keys(used, num_items))]
        place = pd.Series(pairs[0].numpy()).groupby(pairs[0].numpy()).cumcount()
        best = pairs[:, torch.tensor(place.to_numpy() < self.k)]
        data[schema.PSEUDO_ITEM].edge_index = best.to(data[schema.USER_ITEM].edge_index.device)
        data.transformed = True
        return data

    def _predict(self, data: HeteroData, active: torch.Tensor) -> torch.Tensor:
        """Ranked pairs. The generator does not know the held-out items, so there is room to drop them."""
        items_only = data.edge_type_subgraph([schema.USER_ITEM, schema.saw("item")])
        items_only.transformed = False
        if items_only["item"].num_nodes > _CANDIDATES:
            items_only = _most_used(items_only)
            active = active[schema.among(active, schema.edges(items_only, schema.USER_ITEM)[0])]
        share = min(0.1, _VALIDATION_PAIRS / items_only[schema.USER_ITEM].num_edges)
        train, valid = set_aside(items_only, "item", share, self.seed)
        generator = copy.deepcopy(self.generator)
        (self.fit or self._fit)(generator, train, 0 if valid is None else valid)

        users, items = IdMap.of(data, "user"), IdMap.of(data, "item")
        room = 0 if valid is None else int(valid["user"].value_counts().max())
        lists = generator.recommend(users.ids[active.numpy()], k=self.k + room)
        if "score" in lists:
            lists = lists[lists["score"] != 0]  # What no walk reaches only fills a list, in the order of ids.
        return torch.from_numpy(np.stack([users.positions(lists["user"]), items.positions(lists["item"])]))

    def _fit(self, generator: ItemRanker, graph: HeteroData, valid: pd.DataFrame | float) -> None:
        generator.fit(graph, valid=valid, seed=self.seed, device=self.device, progress=self.progress)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({type(self.generator).__name__}, k={self.k})"


def _most_used(graph: HeteroData) -> HeteroData:
    """The graph with only the candidates for items, under the ids that they had."""
    ids = IdMap.of(graph, "item").ids
    uses = schema.edges(graph, schema.USER_ITEM)[1].bincount(minlength=len(ids))
    kept = uses.argsort(descending=True, stable=True)[:_CANDIDATES].sort().values
    fewer = copy.copy(graph).cpu().subgraph({"item": kept})
    fewer["item"].ids = ids[kept.numpy()]
    return fewer
