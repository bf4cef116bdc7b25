"""What every model shares: `fit`, `recommend`, `save` and `load`."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd
import torch
from pydantic import field_validator
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema, write_table
from ebrec_pyg.data.columns import Columns
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.errors import InputError, NotFittedError
from ebrec_pyg.models import answers, storage
from ebrec_pyg.models.additions import with_bundles
from ebrec_pyg.models.fitted import Fitted, without_rows
from ebrec_pyg.models.job import Job, usable
from ebrec_pyg.models.newcomers import read_profiles
from ebrec_pyg.models.scorers import Compares, Explains, HasVectors, Reason, ServesNewcomers
from ebrec_pyg.models.settings import Settings, from_description
from ebrec_pyg.ranking import Catalogue, Ranker
from ebrec_pyg.ranking.ranker import Ids, Scorer, Unknown, checked_k
from ebrec_pyg.transforms.impressions import reaches
from ebrec_pyg.transforms.naming import as_transform

_INDUCTIVE = "Blend, PathRanker, InductiveEBRec"
_FOLLOWERS = "P3alpha, RP3beta, LightGCN, CrossCBR and EBRec"


class Recommender(Settings):
    """The base of all models. A subclass declares its settings, and fills in `learn` and `scorer`.

    Args:
        target: What to rank. By default bundles where users took any, else items.
        transform: Applied to the training graph, after any pairs are held out: one of the impression
            transforms, or its name (`"up"`, `"dg"`, `"weighted:0.3,0.1"`), or any other PyG transform.
    """

    target: schema.Target | None = None
    transform: Any = None

    follows_impressions: ClassVar[bool] = False
    """Whether the model's messages follow the directions that an impression transform sets."""

    _fitted: Fitted | None = None
    _ranker: Ranker | None = None

    @field_validator("transform", mode="before")
    @classmethod
    def _not_ignored(cls, transform: Any) -> Any:
        transform = as_transform(transform)
        if transform is not None and not cls.follows_impressions:
            raise ValueError(f"this model would ignore it; {_FOLLOWERS} take a transform")
        return transform

    def relations(self, target: schema.Target) -> list[schema.EdgeType]:
        """The relations that the model cannot do without."""
        return [schema.interacts(target)]

    def kept_relations(self, target: schema.Target) -> list[schema.EdgeType]:
        """The relations that the scorer reads, where the graph has them. They are saved with the model."""
        return [schema.interacts(target)]

    @abstractmethod
    def learn(self, job: Job) -> tuple[dict[str, Tensor], pd.DataFrame]:
        """All the tensors that `scorer` needs, and the training history.

        A tensor named `cold` marks the users whom the model knows nothing of. Popularity serves them.
        """

    @abstractmethod
    def scorer(self, fitted: Fitted) -> Scorer:
        """A function from user positions to a new float32 `[users, targets]` tensor. It is built once."""

    def extend(self, fitted: Fitted) -> dict[str, Tensor]:
        """The tensors for `fitted`, whose ids and relations already hold bundles that its tensors lack."""
        raise NotImplementedError

    def transformed(self, job: Job) -> HeteroData:
        """The job's graph after `transform`."""
        if self.transform is None:
            return job.graph
        graph = job.transformed(self.transform)
        self._refuse_ignored(set(graph.edge_types), job.target)
        return graph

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
        return self.run(Job.of(graph, self.target, valid, seed, device, progress))

    def run(self, job: Job) -> Self:
        """`fit`, on arguments that are already checked. Fits of one job share its sorted relations."""
        self.check(job)
        return self._adopt(self.assemble(job, *self.learn(job)))

    def check(self, job: Job) -> None:
        """Refuse a graph that lacks a table, or whose transform the model would ignore."""
        for table, edge_type in schema.PAIR_TABLES.items():
            if edge_type in self.relations(job.target) and not schema.has_edges(job.graph, edge_type):
                raise InputError(f"{type(self).__name__} needs a {table} table, and the data has none.")
        self._refuse_ignored(set(job.graph.edge_types), job.target)

    def assemble(self, job: Job, tensors: dict[str, Tensor], history: pd.DataFrame) -> Fitted:
        kept = [one for one in self.kept_relations(job.target) if schema.has_edges(job.graph, one)]
        relations = {edge_type: job.relation(edge_type) for edge_type in kept}
        ids = {node_type: job.ids(node_type) for edge_type in kept for node_type in edge_type[::2]}
        return Fitted(job.target, ids, relations, tensors, history, job.seed, storage.versions())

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

    def recommend_for(
        self,
        user_bundle: pd.DataFrame | None = None,
        user_item: pd.DataFrame | None = None,
        k: int = 10,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool = True,
        *,
        impressions: pd.DataFrame | None = None,
        users: Ids | None = None,
        columns: Columns = None,
    ) -> pd.DataFrame:
        """As `recommend`, for users described by these tables alone, with no retraining.

        Args:
            user_bundle, user_item, impressions: The users' histories, as for `from_frames`. What `fit` knew
                of a user with the same id plays no part.
            k, allow, deny, exclude_seen: As in `recommend`.
            users: Whom to serve; by default everyone in the tables. With no history, they get the most
                popular targets.
            columns: Your column names, as in `from_frames`.
        """
        scorer = self._offering(ServesNewcomers, "serve new users", f"{_INDUCTIVE}, P3alpha and RP3beta")
        tables = {"user_bundle": user_bundle, "user_item": user_item, "impressions": impressions}
        ids, profiles = read_profiles(self._state, tables, users, columns)
        target = self._state.target
        catalogue = Catalogue(target, ids, self._state.ids[target], profiles[schema.interacts(target)])
        cold = without_rows(profiles.values())
        ranker = Ranker(catalogue, scorer.for_users(profiles), cold, self.ranker.catalogue.seen.column_sum)
        return ranker.recommend(None, k, allow, deny, exclude_seen, "error")

    def add_bundles(self, bundle_item: pd.DataFrame, *, columns: Columns = None) -> Self:
        """A model that also recommends these new bundles, from their contents alone. This one is not changed.

        Items that the model never saw may be among them. The older bundles keep their scores.
        """
        if type(self).extend is Recommender.extend:
            raise InputError(f"{type(self).__name__} cannot add bundles; {_INDUCTIVE} can.")
        wider = with_bundles(self._state, bundle_item, columns)
        return self.with_settings()._adopt(replace(wider, tensors=self.extend(wider)))

    def explain(self, user: Any, bundle: Any) -> pd.DataFrame:
        """Why a bundle (or item) has its score for a user, as rows whose `contribution` sums to that score.

        A row has a `reason`, and in `via_type` and `via` the user's own item or bundle that carries it.
        """
        fitted, ranker = self._state, self.ranker
        scorer = self._offering(Explains, "explain its scores", f"{_INDUCTIVE} and RP3beta")
        row, column = answers.position(fitted, "user", user), answers.position(fitted, fitted.target, bundle)
        if ranker.cold is not None and ranker.cold[row]:
            reasons = [Reason("popular", fitted.catalogue.seen.column_sum[column, None])]
        else:
            reasons = scorer.reasons(row, column)
        return answers.reasons_frame(fitted, row, column, reasons)

    def similar(
        self, bundle: Any, k: int = 10, allow: Ids | None = None, deny: Ids | None = None
    ) -> pd.DataFrame:
        """The `k` bundles (or items) most like this one: `bundle`, `score`, `rank`."""
        fitted = self._state
        scorer = self._offering(Compares, "find similar targets", f"{_INDUCTIVE} and EBRec")
        target, ruled_out = (
            answers.position(fitted, fitted.target, bundle),
            fitted.catalogue.ruled_out(allow, deny),
        )
        return answers.similar_frame(fitted, target, scorer.similarities(target), checked_k(k), ruled_out)

    def vectors(self) -> dict[str, pd.DataFrame]:
        """Under `"user"` and `"bundle"` (or `"item"`), each id and its `vector`, for a dot-product index."""
        fitted, scorer = self._state, self.ranker.score
        vectors = scorer.vectors() if isinstance(scorer, HasVectors) else None
        if vectors is None:
            raise InputError(f"{type(self).__name__} has no vectors; Blend, InductiveEBRec and EBRec have.")
        kinds = zip(("user", fitted.target), vectors, strict=True)
        return {kind: answers.vectors_frame(kind, fitted.ids[kind], table) for kind, table in kinds}

    def export_vectors(self, folder: PathLike) -> None:
        """Write `vectors` to `user_vectors.parquet` and `bundle_vectors.parquet` (or `item_...`)."""
        for kind, frame in self.vectors().items():
            write_table(frame, Path(folder, f"{kind}_vectors.parquet"))

    def save(self, folder: PathLike) -> None:
        """Write the model, whole or not at all. It replaces an earlier model, and nothing else."""
        storage.write(Path(folder), self.describe(), self._state)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each epoch: its loss and seconds, and its validation metrics if there were any."""
        return self._state.history

    @property
    def ranker(self) -> Ranker:
        if self._ranker is None:
            fitted = self._state
            self._ranker = Ranker(fitted.catalogue, self.scorer(fitted), fitted.tensors.get("cold"))
        return self._ranker

    @property
    def _state(self) -> Fitted:
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted: call fit first.")
        return self._fitted

    def _adopt(self, fitted: Fitted) -> Self:
        self._fitted, self._ranker = fitted, None
        return self

    def _offering(self, ability: Any, action: str, able: str) -> Any:
        if not isinstance(self.ranker.score, ability):
            raise InputError(f"{type(self).__name__} cannot {action}; {able} can.")
        return self.ranker.score

    def _refuse_ignored(self, edge_types: set[schema.EdgeType], target: schema.Target) -> None:
        directed = [one for one in schema.TARGETS if edge_types.intersection(reaches(one))]
        name = type(self).__name__
        if directed and not self.follows_impressions:
            raise InputError(
                f"{name} would ignore this graph's impression transform; {_FOLLOWERS} follow it."
            )
        if directed and not any(schema.interacts(one) in self.relations(target) for one in directed):
            raise InputError(
                f"{name} ranks {target}s here, and would ignore a transform of {directed[0]} impressions. "
                f"Pass target={directed[0]!r}, or use CrossCBR or EBRec, which read both."
            )


def load(folder: PathLike, device: torch.device | str = "cpu") -> Recommender:
    """Read a model that `save` wrote. No code from the folder runs."""
    description, fitted = storage.read(Path(folder), usable(device))
    return from_description(description)._adopt(fitted)


def untrained() -> pd.DataFrame:
    """The history of a model that has no epochs."""
    return pd.DataFrame(columns=["epoch", "loss", "seconds"])
