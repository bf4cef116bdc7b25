"""The walks from a user's own rows to the targets, each of which gives one feature."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.data.schema import BUNDLE_ITEM, EdgeType
from ebrec_pyg.models.fitted import Fitted, Profiles
from ebrec_pyg.models.scorers import Reason
from ebrec_pyg.nn import Adjacency, SparseConv


class Hop(NamedTuple):
    """A step along a relation to one of its ends, divided by powers of the degrees left and reached."""

    relation: EdgeType
    to: str
    leaving: float
    reaching: float


class Path(NamedTuple):
    start: EdgeType
    hops: tuple[Hop, ...]
    prior: float
    """Its weight where there are no validation pairs to tell."""


def paths_to(target: str) -> dict[str, Path]:
    other = schema.other_than(target)
    took, used = schema.interacts(target), schema.interacts(other)
    saw, saw_other = schema.saw(target), schema.saw(other)
    their_choices = Hop(took, target, 0.5, 0.2)
    across = Hop(BUNDLE_ITEM, target, 0.5, 0.5)
    has_mine, like_mine = (
        ("has your items", "like your bundles")
        if target == "bundle"
        else ("in your bundles", "bundled with yours")
    )
    return {
        "co-chosen": Path(took, (Hop(took, "user", 0.5, 0), their_choices), 0.6),
        "like-minded": Path(used, (Hop(used, "user", 0.5, 0.5), their_choices), 0.3),
        has_mine: Path(used, (across,), 0.3),
        like_mine: Path(took, (Hop(BUNDLE_ITEM, other, 0.5, 0), across), 0.5),
        "chosen by users shown yours": Path(took, (Hop(saw, "user", 0.5, 0), their_choices), 0),
        "shown with yours": Path(took, (Hop(saw, "user", 0.5, 0), Hop(saw, target, 0.5, 0.2)), 0),
        "chosen by users shown the same": Path(saw, (Hop(saw, "user", 0.5, 0), their_choices), 0),
        "shown to you": Path(saw, (), 0),
        f"linked to {other}s you saw": Path(saw_other, (across,), 0),
        f"chosen by users shown the same {other}s": Path(
            saw_other, (Hop(saw_other, "user", 0.5, 0.5), their_choices), 0
        ),
    }


def path_signals(fitted: Fitted) -> dict[str, "PathSignal"]:
    """Every path whose relations the model has."""

    @cache
    def matrix(hop: Hop) -> Adjacency:
        relation = fitted.relations[hop.relation]
        rows, columns = relation.row_sum, fitted.column_sum(hop.relation)
        forwards = hop.to == hop.relation[2]
        by_row, by_column = (hop.leaving, hop.reaching) if forwards else (hop.reaching, hop.leaving)
        scaled = relation.rescaled(rows.clamp(min=1) ** -by_row, columns.clamp(min=1) ** -by_column)
        return scaled if forwards else scaled.T

    conv = SparseConv()
    return {
        name: PathSignal(fitted, fitted.relations, path, [matrix(hop) for hop in path.hops], conv)
        for name, path in paths_to(fitted.target).items()
        if {path.start, *(hop.relation for hop in path.hops)} <= set(fitted.relations)
    }


@dataclass(frozen=True, eq=False)
class PathSignal:
    """`log(1 + walks / their mean)`, over the fitted targets that the user does not have."""

    fitted: Fitted
    profiles: Profiles
    path: Path
    hops: list[Adjacency]
    """Each with a row for every node that it leaves."""
    conv: SparseConv

    def __call__(self, users: Tensor) -> Tensor:
        walks, count = self._walks(users), self.fitted.count(self.fitted.target)
        if not self.hops:
            return walks.T
        # Walks through the user themself end at their own targets. A newcomer has none of those.
        column, own = self.profiles[schema.interacts(self.fitted.target)].entries_of(users)
        own_walks = walks[own, column]
        walks[own, column] = 0
        mean = walks[:count].sum(0) / count
        if self._borrows:
            walks = self.fitted.borrowed(walks)
        walks[own, column] = own_walks
        walks[:count] *= torch.where(mean > 0, 1 / mean, 0)
        # Where walks reach added bundles alone, each counts as if it were the one fitted bundle reached.
        walks[count:] = torch.where(mean > 0, walks[count:] / mean, count * (walks[count:] > 0))
        return walks.log1p_().T

    @property
    def _borrows(self) -> bool:
        """No walk reaches an added bundle through users, so it takes those that reach its kin."""
        return bool(self.hops) and self.path.hops[-1].relation != BUNDLE_ITEM

    def _walks(self, users: Tensor) -> Tensor:
        """`[targets, users]`. A profile is short, so the first hop reads only the rows that it names."""
        profile = self.profiles[self.path.start]
        column, nodes = profile.entries_of(users)
        weight, reached = profile.weight.new_ones(len(nodes)), profile.shape[1]
        if self.hops:
            source, entries = self.hops[0].pattern.entries_of(nodes)
            column, nodes = column[source], self.hops[0].pattern.column[entries]
            weight, reached = self.hops[0].weight[entries], self.hops[0].shape[1]
        walks = weight.new_zeros(reached * len(users)).index_add_(
            0, nodes.long() * len(users) + column, weight
        )
        walks = walks.view(reached, len(users))
        for hop in self.hops[1:]:
            walks = self.conv(walks, hop.T)
        return walks

    def for_users(self, profiles: Profiles) -> "PathSignal":
        return replace(self, profiles=profiles)

    def reasons(self, user: int, target: int) -> list[Reason]:
        """The feature, shared among the user's nodes by the walks that start from each."""
        users = torch.tensor([user], device=self.profiles[self.path.start].weight.device)
        feature = self(users)[0]
        back = torch.zeros_like(feature).unsqueeze(1)
        back[target] = 1
        count = self.fitted.count(self.fitted.target)
        if self._borrows and target >= count:
            back[:count] = self.fitted.kinship.T @ back[count:]
            back[self.profiles[schema.interacts(self.fitted.target)].entries_of(users)[1]] = 0
        for hop in reversed(self.hops):
            back = self.conv(back, hop)
        _, own = self.profiles[self.path.start].entries_of(users)
        walks = back[own, 0]
        return [Reason("", feature[target] * walks / walks.sum().clamp(min=1e-30), self.path.start[2], own)]
