"""What every model shares: `fit`, `recommend`, `save` and `load`."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Self

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.data.split import checked_seed
from ebrec_pyg.errors import InputError, NotFittedError
from ebrec_pyg.models import storage
from ebrec_pyg.models.settings import Settings, from_description
from ebrec_pyg.models.storage import Fitted
from ebrec_pyg.ranking import Catalogue, Ranker
from ebrec_pyg.ranking.ranker import Ids, Unknown


@dataclass(frozen=True, eq=False)
class Job:
    """The arguments of one `fit`, checked."""

    graph: HeteroData
    target: schema.Target
    valid: pd.DataFrame | float
    seed: int
    device: torch.device
    progress: bool


class Recommender(Settings):
    """The base of all models. A subclass declares its settings, and fills in `learn` and `score`.

    Args:
        target: What to rank. By default bundles where users took any, else items.
    """

    target: schema.Target | None = None

    _fitted: Fitted | None = None

    def relations(self, target: schema.Target) -> list[schema.EdgeType]:
        """The relations that the model reads."""
        return [schema.interacts(target)]

    @abstractmethod
    def learn(self, job: Job) -> tuple[dict[str, Tensor], pd.DataFrame]:
        """All the tensors that `score` needs, and the training history.

        A tensor named `cold` marks the users whom the model knows nothing of. Popularity serves them.
        """

    @abstractmethod
    def score(self, tensors: dict[str, Tensor], users: Tensor) -> Tensor:
        """A new float32 `[users, targets]` tensor."""

    def fit(
        self,
        graph: HeteroData,
        valid: pd.DataFrame | float = 0.1,
        *,
        seed: int = 0,
        device: torch.device | str = "cpu",
        progress: bool = True,
    ) -> Self:
        """Train from scratch, and return the model.

        Args:
            graph: The training data. It is not changed.
            valid: The pairs that choose the best epoch. A frame stays outside the graph. A share is held
                out (each user's latest where there are times, never their only pair); the model is then
                trained again on all pairs, for the number of epochs found. 0 trains for all epochs.
            seed: On a CPU, the same seed gives the same model.
            device: Where to train and rank.
            progress: Show a progress bar on stderr.
        """
        if not isinstance(valid, pd.DataFrame) and not (isinstance(valid, Real) and 0 <= float(valid) < 1):
            raise InputError(f"valid must be a frame of pairs, or a share from 0 to below 1; got {valid!r}.")
        graph = schema.checked(graph)
        target = schema.choose_target(graph, self.target)
        for table, edge_type in schema.PAIR_TABLES.items():
            if edge_type in self.relations(target) and not schema.has_edges(graph, edge_type):
                raise InputError(f"{type(self).__name__} needs a {table} table, and the data has none.")
        job = Job(graph, target, valid, checked_seed(seed), _usable(device), progress)
        catalogue = Catalogue.of(graph, target, job.device)
        tensors, history = self.learn(job)
        self._fitted = Fitted(catalogue, tensors, history, job.seed, storage.versions())
        return self

    def recommend(
        self,
        users: Ids | None = None,
        k: int = 10,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool = True,
        unknown: Unknown = "error",
    ) -> pd.DataFrame:
        """At most `k` rows for each user: `user`, `bundle` (or `item`), `score`, and `rank` from 1.

        Args:
            users: Raw ids; by default every user.
            k: The length of each list. Equal scores come in the order of their ids.
            allow: Recommend only these.
            deny: Never recommend these.
            exclude_seen: Leave out what a user already has.
            unknown: For users that `fit` never saw: `"error"`, or `"popular"` to serve the most popular.
        """
        return self.ranker.recommend(users, k, allow, deny, exclude_seen, unknown)

    def save(self, folder: PathLike) -> None:
        """Write the model, whole or not at all. It replaces an earlier model, and nothing else."""
        storage.write(Path(folder), self.describe(), self._state)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each epoch: its loss and seconds, and its validation metrics if there were any."""
        return self._state.history

    @property
    def ranker(self) -> Ranker:
        tensors = self._state.tensors
        return Ranker(self._state.catalogue, partial(self.score, tensors), tensors.get("cold"))

    @property
    def _state(self) -> Fitted:
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted: call fit first.")
        return self._fitted


def load(folder: PathLike, device: torch.device | str = "cpu") -> Recommender:
    """Read a model that `save` wrote. No code from the folder runs."""
    description, fitted = storage.read(Path(folder), _usable(device))
    model = from_description(description)
    model._fitted = fitted
    return model


def _usable(device: torch.device | str) -> torch.device:
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {str(device)!r} cannot be used: {str(error).splitlines()[0]}") from None
