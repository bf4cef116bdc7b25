"""Score a model, or any scoring function, on held-out pairs."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.data.columns import checked_pairs, checked_table
from ebrec_pyg.data.ids import as_array, few
from ebrec_pyg.errors import DataWarning, InputError
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.ranking.metrics import METRICS, Lists, ndcg
from ebrec_pyg.ranking.ranker import Catalogue, Ids, Ranker, Scorer, checked_k
from ebrec_pyg.ranking.sparse import SparseScores


class HasRanker(Protocol):
    @property
    def ranker(self) -> Ranker: ...


def evaluate(
    model: HasRanker | Scorer,
    held_out: pd.DataFrame,
    k: int | Iterable[int] = 20,
    *,
    metrics: str | Iterable[str] = tuple(METRICS),
    graph: HeteroData | None = None,
    allow: Ids | None = None,
    deny: Ids | None = None,
    exclude_seen: bool = True,
    per_user: bool = False,
) -> Any:
    """Metrics at each k, from one ranking of all targets, as `{"recall@20": ..., "ndcg@20": ..., ...}`.

    The mean is over the users who have a held-out pair. A pair that the model cannot recommend, because
    it never saw the user or the target or was trained on the pair, is a miss, and a warning counts those.

    Args:
        model: A fitted model, or a function from user positions to `[users, targets]` scores.
        held_out: Pairs of raw ids, in the columns `user` and `bundle` (or `item`).
        k: One list length, or several.
        metrics: Any of recall, ndcg, precision, coverage, gini and novelty; by default all.
        graph: For a function, the training graph: it gives the ids and the pairs to mask.
        allow, deny, exclude_seen: As in `recommend`.
        per_user: Return a frame with a row for each user instead of the means, without coverage and gini.
    """
    cutoffs = [checked_k(one) for one in as_array(k)]
    if not cutoffs:
        raise InputError("k is empty: give at least one list length.")
    if graph is not None and hasattr(model, "ranker"):
        raise InputError("graph= is for scoring functions: a model masks the pairs that it was fitted on.")
    ranker = model.ranker if hasattr(model, "ranker") else _ranker_of(model, graph, held_out)
    pairs = HeldOut(held_out, ranker.catalogue)
    pairs.warn_of_misses(exclude_seen)
    values = pairs.metrics(ranker, cutoffs, metrics, ranker.catalogue.ruled_out(allow, deny), exclude_seen)
    if per_user:
        return pd.DataFrame({name: one for name, one in values.items() if one.ndim}, index=pairs.users)
    return means(values)


def means(values: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: float(one.mean()) for name, one in values.items()}


class HeldOut:
    """Distinct held-out pairs, looked up once so that they can be scored many times."""

    def __init__(self, frame: pd.DataFrame, catalogue: Catalogue, name: str = "The held-out table") -> None:
        target, device = catalogue.target, catalogue.device
        frame = checked_pairs(frame, name, target)
        (row, ids), (column, target_ids) = pd.factorize(frame["user"], sort=True), pd.factorize(frame[target])
        self.users = ids.rename("user")
        self._users = torch.from_numpy(catalogue.users.positions(ids)).to(device)
        distinct = torch.from_numpy(row * len(target_ids) + column).to(device).unique()
        owner = distinct // len(target_ids)
        targets = torch.from_numpy(catalogue.targets.positions(target_ids)).to(device)
        pairs = torch.stack([self._users[owner], targets[distinct % len(target_ids)]])
        known = (pairs >= 0).all(0)
        if not known.any():
            raise InputError(
                f"{name} has no pair whose user and {target} the model knows. Its users are "
                f"{few(as_array(ids))} and its {target}s {few(as_array(frame[target]))}; "
                f"the model's are {few(catalogue.users.ids)} and {few(catalogue.targets.ids)}."
            )
        self._keys = schema.pair_keys(pairs[:, known], len(catalogue.targets)).sort().values
        self._is_trained = schema.look_up(catalogue.seen.pattern.keys, self._keys)[1]
        self._trained, self._unknown = int(self._is_trained.sum()), len(distinct) - len(self._keys)
        self._name, self._target, self._total = name, target, len(distinct)
        self._shape, self._relevant = catalogue.seen.shape, owner.bincount()

    @classmethod
    def checked(cls, frame: pd.DataFrame, catalogue: Catalogue, name: str = "valid") -> "HeldOut":
        """Validation pairs, after the checks that every use of them needs."""
        held_out = cls(frame, catalogue, name)
        held_out.refuse_training_pairs()
        held_out.warn_of_misses()
        return held_out

    def of_at_most(self, users: int) -> "HeldOut":
        """The pairs of a fixed random sample of the users."""
        kept = np.sort(np.random.default_rng(0).permutation(len(self.users))[:users])
        fewer = copy.copy(self)
        fewer.users, fewer._users, fewer._relevant = self.users[kept], self._users[kept], self._relevant[kept]
        return fewer

    def new_pairs(self) -> Adjacency:
        """Those that a model could recommend, users by targets."""
        keys, count = self._keys[~self._is_trained], self._shape[1]
        return Adjacency.from_pairs(torch.stack([keys // count, keys % count]), self._shape)

    def refuse_training_pairs(self) -> None:
        """A few can be repeat purchases. Most of them can only be the wrong table."""
        if self._trained > self._total / 2:
            raise InputError(
                f"{self._name} is not held out: {self._trained} of its {self._total} pairs "
                "are training pairs. Split the data first, and fit on the training part."
            )

    def warn_of_misses(self, exclude_seen: bool = True) -> None:
        effect = "count as misses" if exclude_seen else "inflate the result"
        causes = {
            f"have a user or {self._target} that the model never saw, and count as misses": self._unknown,
            f"are training pairs, and {effect}": self._trained,
        }
        for cause, count in causes.items():
            if count:
                warnings.warn(
                    f"{self._name}: {count} of {self._total} pairs {cause}.", DataWarning, stacklevel=3
                )

    def metrics(
        self,
        ranker: Ranker,
        cutoffs: Sequence[int],
        names: str | Iterable[str],
        ruled_out: Tensor | None = None,
        exclude_seen: bool = True,
    ) -> dict[str, np.ndarray]:
        """For each metric and k, a value for each of `users`, or one for all lists."""
        names = [names] if isinstance(names, str) else list(names)
        if not names or not set(names) <= set(METRICS):
            raise InputError(f"The metrics are {', '.join(METRICS)}; got {names}.")
        _, columns = ranker.top(self._users, max(cutoffs), ruled_out, exclude_seen)
        lists = self._lists(ranker, columns)
        return {f"{name}@{k}": METRICS[name](lists, k).cpu().numpy() for k in cutoffs for name in names}

    def mean_ndcg(self, ranker: Ranker, k: int) -> float:
        """The value that `metrics` gives, without ranking for users who are sure to have no hit."""
        ranked: Tensor | slice = slice(None)
        # With many pairs each, few users would be spared.
        if isinstance(ranker.score, SparseScores) and len(self._keys) <= 2 * len(self._users):
            users, targets = np.divmod(self._keys.cpu().numpy(), len(ranker.catalogue.targets))
            hopeful = torch.from_numpy(users[~ranker.score.out_of_reach(users, targets, k)])
            if not len(hopeful):
                return 0.0
            ranked = schema.among(self._users.cpu(), hopeful).to(self._users.device)
        lists = self._lists(ranker, ranker.top(self._users[ranked], k)[1], ranked)
        return float(ndcg(lists, k).sum()) / len(self._users)

    def _lists(self, ranker: Ranker, columns: Tensor, ranked: Tensor | slice = slice(None)) -> Lists:
        # A stranger's keys are negative, so they never hit.
        keys = self._users[ranked].unsqueeze(1) * len(ranker.catalogue.targets) + columns
        hits = (schema.look_up(self._keys, keys)[1] & (columns >= 0)).double()
        return Lists(columns, hits, self._relevant[ranked], ranker.catalogue.seen.column_sum)


def _ranker_of(function: Any, graph: HeteroData | None, held_out: pd.DataFrame) -> Ranker:
    if not callable(function):
        raise InputError(f"Expected a fitted model or a scoring function, got a {type(function).__name__}.")
    if graph is None:
        raise InputError(
            "A scoring function needs graph=, the training graph, for its ids and pairs to mask."
        )
    graph = checked_graph(graph)
    target = schema.choose_target(graph, schema.target_of(checked_table(held_out, "The held-out table", ())))
    catalogue = Catalogue.of(graph, target, graph[schema.interacts(target)].edge_index.device)

    def score(users: Tensor) -> Tensor:
        # A copy, since masking writes to it.
        scores = torch.as_tensor(function(users)).to(users.device, torch.float32, copy=True)
        expected = (len(users), len(catalogue.targets))
        if scores.shape != expected:
            raise InputError(f"The scoring function must return shape {expected}; got {tuple(scores.shape)}.")
        return scores.contiguous()

    return Ranker(catalogue, score)
