"""Fit and score an object that has `fit` and `recommend`, but is not a `Recommender`."""

import copy
import inspect
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.columns import checked_table
from ebrec_pyg.data.ids import as_array, few
from ebrec_pyg.errors import InputError
from ebrec_pyg.ranking import Catalogue, Ranker


class Foreign:
    """A copy of the object, with a `ranker`, so that it is masked and scored like any other model."""

    def __init__(self, model: Any, target: schema.Target, k: int) -> None:
        self._model, self._target, self._k = copy.deepcopy(model), target, k
        self.history = pd.DataFrame()

    def fit(self, graph: HeteroData, **options: Any) -> None:
        """The object gets a graph of its own to change, and those of the options that it takes."""
        fitted = self._model.fit(copy.deepcopy(graph), **accepted(self._model, options))
        if hasattr(fitted, "recommend"):
            self._model = fitted
        self.ranker = Ranker(Catalogue.of(graph, self._target), self._score)

    def _score(self, users: Tensor) -> Tensor:
        catalogue = self.ranker.catalogue
        distinct, inverse = users.unique(return_inverse=True)
        # An object that does not leave out what users already have must still fill its lists.
        room = int(catalogue.seen.row_sum[distinct].max())
        lists = self._lists(distinct, min(self._k + room, len(catalogue.targets)))
        return lists[inverse]

    def _lists(self, users: Tensor, k: int) -> Tensor:
        """Scores that fall along each list. What is on no list is ruled out."""
        catalogue, name = self.ranker.catalogue, f"The result of {type(self._model).__name__}.recommend"
        lists = self._model.recommend(catalogue.users.ids[users.numpy()].tolist(), k=k)
        scores = torch.full((len(users), len(catalogue.targets)), -torch.inf, dtype=torch.float32)
        if isinstance(lists, pd.DataFrame) and lists.empty:
            return scores
        lists = checked_table(lists, name, ("user", self._target))
        if order := next((column for column in ("rank", "score") if column in lists), None):
            lists = lists.sort_values(order, ascending=order == "rank", kind="stable")
        lists = lists.drop_duplicates(["user", self._target])
        rows = pd.Index(users.numpy()).get_indexer(catalogue.users.positions(lists["user"]))
        columns = catalogue.targets.positions(lists[self._target])
        if (columns < 0).any():
            unknown = few(as_array(lists[self._target])[columns < 0])
            raise InputError(f"{name} has {self._target}s that are not in the data: {unknown}.")
        places = lists.groupby("user").cumcount().to_numpy(np.float32)
        asked = rows >= 0
        scores[rows[asked], columns[asked]] = torch.from_numpy(-places[asked])
        return scores


def accepted(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(model.fit).parameters
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    return {name: value for name, value in options.items() if takes_all or name in parameters}
