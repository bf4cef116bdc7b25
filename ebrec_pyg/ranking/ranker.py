"""From a scoring function to each user's list, a block of users at a time."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import IdMap, schema
from ebrec_pyg.data.ids import are_text, as_array, few
from ebrec_pyg.errors import DataWarning, InputError
from ebrec_pyg.limits import require
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.nn.dense import block_rows
from ebrec_pyg.nn.modes import usual_modes
from ebrec_pyg.ranking.blocks import Blocks
from ebrec_pyg.ranking.sparse import SparseScores
from ebrec_pyg.ranking.topk import top_k

Scorer: TypeAlias = Callable[[Tensor], Tensor]
Ids: TypeAlias = Iterable[Any] | int
Unknown: TypeAlias = Literal["error", "popular"]

_BYTES_PER_PLACE = 48  # With what the metrics make of it.


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Who and what there is, and who already has what."""

    target: schema.Target
    users: IdMap
    targets: IdMap
    seen: Adjacency

    @classmethod
    def of(cls, graph: HeteroData, target: schema.Target, device: torch.device | str = "cpu") -> "Catalogue":
        seen = Adjacency.of(graph, schema.interacts(target), device)
        return cls(target, IdMap.of(graph, "user"), IdMap.of(graph, target), seen)

    @property
    def device(self) -> torch.device:
        return self.seen.weight.device

    def ruled_out(self, allow: Ids | None, deny: Ids | None) -> Tensor:
        """The positions of the targets that are denied, or missing from an allow list."""
        allowed = np.full(len(self.targets), allow is None)
        for name, ids in (("allow", allow), ("deny", deny)):
            if ids is not None:
                wanted = as_array(ids)
                positions = self.targets.positions(wanted)
                allowed[positions[positions >= 0]] = name == "allow"
                if (positions < 0).any():
                    message = f"{name} names unknown {self.target}s: {few(wanted[positions < 0])}."
                    warnings.warn(message, DataWarning, stacklevel=4)
        return torch.from_numpy(np.flatnonzero(~allowed)).to(self.device)


@dataclass(frozen=True, eq=False)
class Ranker:
    """Ranks a catalogue by `score`, which gives a new `[users, targets]` tensor for user positions.

    Popularity scores the strangers, at position -1, and the users whom the mask `cold` marks.
    """

    catalogue: Catalogue
    score: Scorer
    cold: Tensor | None = None
    popularity: Tensor | None = None
    """By default, that among the catalogue's users."""

    @usual_modes()
    def top(
        self, users: Tensor, k: int, ruled_out: Tensor | None = None, exclude_seen: bool = True
    ) -> tuple[Tensor, Tensor]:
        """As `top_k`, for user positions."""
        count = len(self.catalogue.targets)
        work = f"Ranking {min(k, count):,} {self.catalogue.target}s for each of {len(users):,} users"
        require(_BYTES_PER_PLACE * len(users) * min(k, count), users.device, work, "Lower k.")
        # A shortlist pays where it is a small part of a large table of scores.
        if not isinstance(self.score, SparseScores) or len(users) * count < 2**20 or k > count / 8:
            return self._top_of_all(users, k, ruled_out, exclude_seen)
        values, columns, is_final = self.score.shortlist(users.clamp(min=0), k, ruled_out, exclude_seen)
        rest = ~is_final | (users < 0)
        values[rest], columns[rest] = self._top_of_all(users[rest], k, ruled_out, exclude_seen)
        return values, columns

    def _top_of_all(
        self, users: Tensor, k: int, ruled_out: Tensor | None, exclude_seen: bool
    ) -> tuple[Tensor, Tensor]:
        seen = self.catalogue.seen
        count = seen.shape[1]
        rows = block_rows(count, users.device)
        values = torch.empty(len(users), min(k, count), dtype=torch.float32, device=users.device)
        columns = torch.empty_like(values, dtype=torch.long)
        for start in range(0, len(users), rows):
            block = users[start : start + rows]
            known, strangers = block.clamp(min=0), block < 0
            with torch.no_grad():
                scores = self.score(known).float()
            by_popularity = strangers if self.cold is None else strangers | self.cold[known]
            if by_popularity.any():
                scores[by_popularity] = (
                    seen.column_sum if self.popularity is None else self.popularity
                ).float()
            if exclude_seen:
                row, column = seen.entries_of(known)
                owned = ~strangers[row]
                scores[row[owned], column[owned]] = -torch.inf
            if ruled_out is not None:
                scores.index_fill_(1, ruled_out, -torch.inf)
            values[start : start + rows], columns[start : start + rows] = top_k(scores, k)
        return values, columns

    def lists(
        self,
        users: Ids | None,
        k: int,
        allow: Ids | None,
        deny: Ids | None,
        exclude_seen: bool,
        unknown: Unknown,
    ) -> Blocks:
        """Check the arguments of `Recommender.recommend`. Nothing is ranked until a block is asked for."""
        catalogue, k = self.catalogue, checked_k(k)
        if unknown not in ("error", "popular"):
            raise InputError(f"unknown must be 'error' or 'popular'; got {unknown!r}.")
        ids = catalogue.users.ids if users is None else pd.unique(as_array(users))
        positions = np.arange(len(ids)) if users is None else catalogue.users.positions(ids)
        if (positions >= 0).all():
            ids = catalogue.users.ids[positions]
        elif unknown == "error":
            raise InputError(
                f"Unknown user: {few(ids[positions < 0])}. The model was fitted without them. "
                "recommend_for serves them from their history, and unknown='popular' (--unknown popular) "
                f"gives them the most popular {catalogue.target}s."
            )
        ruled_out = catalogue.ruled_out(allow, deny)
        k = min(k, max(1, len(catalogue.targets) - len(ruled_out)))
        # Types are settled here, so that every block has the same, even an empty one.
        labels, names = pd.Index(ids).infer_objects(), catalogue.targets.ids
        kind = "str" if are_text(names) else names.dtype

        def rank(block: slice) -> pd.DataFrame:
            rows = torch.from_numpy(positions[block]).to(catalogue.device)
            scores, targets = (part.cpu().numpy() for part in self.top(rows, k, ruled_out, exclude_seen))
            row, place = np.nonzero(targets >= 0)
            columns = {
                "user": labels[block][row],
                catalogue.target: pd.Index(names[targets[row, place]], kind),
                "score": scores[row, place],
                "rank": place + 1,
            }
            return pd.DataFrame(columns, copy=False)

        return Blocks(rank, len(ids), k)


def checked_k(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1:
        raise InputError(f"k must be a whole number of at least 1; got {k!r}.")
    return int(k)
