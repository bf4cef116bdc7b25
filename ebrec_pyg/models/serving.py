"""What a fitted model can do."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
from torch import Tensor
from torch.distributed import ProcessGroup

from ebrec_pyg.data import schema, write_table
from ebrec_pyg.data.columns import Columns
from ebrec_pyg.data.files import PathLike, atomic
from ebrec_pyg.errors import InputError, NotFittedError
from ebrec_pyg.models import answers, storage
from ebrec_pyg.models.additions import with_bundles
from ebrec_pyg.models.fitted import Fitted, without_rows
from ebrec_pyg.models.newcomers import read_profiles
from ebrec_pyg.models.scorers import Compares, Explains, HasVectors, Reason, ServesNewcomers
from ebrec_pyg.models.settings import Settings
from ebrec_pyg.nn.modes import usual_modes
from ebrec_pyg.ranking import Catalogue, Ranker
from ebrec_pyg.ranking.ranker import Ids, Scorer, Unknown, checked_k

_INDUCTIVE = "Blend, PathRanker, InductiveEBRec"


class Serving(Settings):
    """The half of `Recommender` that comes after `fit`. See `scorers` for what turns each call on."""

    _fitted: Fitted | None = None
    _ranker: Ranker | None = None

    @abstractmethod
    def scorer(self, fitted: Fitted) -> Scorer:
        """A function from user positions to a new float32 `[users, targets]` tensor. It is built once."""

    def extend(self, fitted: Fitted) -> dict[str, Tensor]:
        """The tensors for `fitted`, whose ids and relations already hold bundles that its tensors lack."""
        raise NotImplementedError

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
        return self.ranker.lists(users, k, allow, deny, exclude_seen, unknown).whole()

    def recommend_in_blocks(
        self,
        users: Ids | None = None,
        k: int = 10,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool = True,
        unknown: Unknown = "error",
        *,
        group: ProcessGroup | None = None,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `recommend`, a block of users at a time. The arguments are checked at once.

        With a `group`, each of its processes makes this same call and runs the iterator to its end. They
        share the users, and the first of them gets all the frames.
        """
        return self.ranker.lists(users, k, allow, deny, exclude_seen, unknown).frames(group)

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
        ranker = self._ranker_for(user_bundle, user_item, impressions, users, columns)
        return ranker.lists(None, k, allow, deny, exclude_seen, "error").whole()

    def recommend_for_in_blocks(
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
        group: ProcessGroup | None = None,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `recommend_for`, as `recommend_in_blocks` gives them."""
        ranker = self._ranker_for(user_bundle, user_item, impressions, users, columns)
        return ranker.lists(None, k, allow, deny, exclude_seen, "error").frames(group)

    @usual_modes()
    def add_bundles(self, bundle_item: pd.DataFrame, *, columns: Columns = None) -> Self:
        """A model that also recommends these new bundles, from their contents alone. This one is not changed.

        Items that the model never saw may be among them. The older bundles keep their scores.
        """
        if type(self).extend is Serving.extend:
            raise InputError(f"{type(self).__name__} cannot add bundles; {_INDUCTIVE} can.")
        wider = with_bundles(self._state, bundle_item, columns)
        return self.with_settings()._adopt(replace(wider, tensors=self.extend(wider)))

    @usual_modes()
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

    @usual_modes()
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
            raise InputError(
                f"{type(self).__name__} has no vectors here. "
                "They come from an embedding model, such as InductiveEBRec or EBRec."
            )
        kinds = zip(("user", fitted.target), vectors, strict=True)
        return {kind: answers.vectors_frame(kind, fitted.ids[kind], table) for kind, table in kinds}

    def export_vectors(self, folder: PathLike) -> None:
        """Write `vectors` to `user_vectors.parquet` and `bundle_vectors.parquet` (or `item_...`)."""
        with ExitStack() as drafts:  # Neither is replaced until both are written: they only work as a pair.
            for kind, frame in self.vectors().items():
                write_table(frame, drafts.enter_context(atomic(Path(folder, f"{kind}_vectors.parquet"))))

    def save(self, folder: PathLike) -> None:
        """Write the model, whole or not at all. It replaces an earlier model, and nothing else."""
        storage.write(Path(folder), self.describe(), self._state)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each epoch: its loss and seconds, and its validation metrics if there were any."""
        return self._state.history

    @property
    def catalogue(self) -> Catalogue:
        """The ids that the model knows, and who has what. Unlike `ranker`, it builds no scorer."""
        return self._state.catalogue

    @property
    @usual_modes()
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

    @usual_modes()
    def _ranker_for(
        self,
        user_bundle: pd.DataFrame | None,
        user_item: pd.DataFrame | None,
        impressions: pd.DataFrame | None,
        users: Ids | None,
        columns: Columns,
    ) -> Ranker:
        scorer = self._offering(ServesNewcomers, "serve new users", f"{_INDUCTIVE}, P3alpha and RP3beta")
        tables = {"user_bundle": user_bundle, "user_item": user_item, "impressions": impressions}
        ids, profiles = read_profiles(self._state, tables, users, columns)
        known = self.catalogue
        catalogue = replace(known, users=ids, seen=profiles[schema.interacts(known.target)])
        cold = without_rows(profiles.values())
        return Ranker(catalogue, scorer.for_users(profiles), cold, known.seen.column_sum)

    def _offering(self, ability: Any, action: str, able: str) -> Any:
        if not isinstance(self.ranker.score, ability):
            raise InputError(f"{type(self).__name__} cannot {action}; {able} can.")
        return self.ranker.score
