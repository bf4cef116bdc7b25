"""The walks from a user's own rows to the targets, each of which gives one feature."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.data.schema import BUNDLE_ITEM, EdgeType
from ebrec_pyg.models.fitted import Fitted, Profiles
from ebrec_pyg.models.hops import Hop, Walks, follow
from ebrec_pyg.models.scorers import Reason
from ebrec_pyg.nn import SparseConv


class Step(NamedTuple):
    """A hop along a relation to one of its ends, divided by powers of the degrees left and reached."""

    relation: EdgeType
    to: str
    leaving: float
    reaching: float


class Path(NamedTuple):
    start: EdgeType
    steps: tuple[Step, ...]
    prior: float
    """Its weight where there are no validation pairs to tell."""


def paths_to(target: str) -> dict[str, Path]:
    other = schema.other_than(target)
    took, used = schema.interacts(target), schema.interacts(other)
    saw, saw_other = schema.saw(target), schema.saw(other)
    their_choices = Step(took, target, 0.5, 0.2)
    across = Step(BUNDLE_ITEM, target, 0.5, 0.5)
    has_mine, like_mine = (
        ("has your items", "like your bundles")
        if target == "bundle"
        else ("in your bundles", "bundled with yours")
    )
    return {
        "co-chosen": Path(took, (Step(took, "user", 0.5, 0), their_choices), 0.6),
        "like-minded": Path(used, (Step(used, "user", 0.5, 0.5), their_choices), 0.3),
        has_mine: Path(used, (across,), 0.3),
        like_mine: Path(took, (Step(BUNDLE_ITEM, other, 0.5, 0), across), 0.5),
        "chosen by users shown yours": Path(took, (Step(saw, "user", 0.5, 0), their_choices), 0),
        "shown with yours": Path(took, (Step(saw, "user", 0.5, 0), Step(saw, target, 0.5, 0.2)), 0),
        "chosen by users shown the same": Path(saw, (Step(saw, "user", 0.5, 0), their_choices), 0),
        "shown to you": Path(saw, (), 0),
        f"linked to {other}s you saw": Path(saw_other, (across,), 0),
        f"chosen by users shown the same {other}s": Path(
            saw_other, (Step(saw_other, "user", 0.5, 0.5), their_choices), 0
        ),
    }


def path_signals(fitted: Fitted) -> dict[str, "PathSignal"]:
    """Every path whose relations the model has."""

    @cache
    def hop(step: Step) -> Hop:
        relation, forwards = fitted.relations[step.relation], step.to == step.relation[2]
        degrees = relation.row_sum.clamp(min=1), fitted.column_sum(step.relation).clamp(min=1)
        left, reached = degrees if forwards else degrees[::-1]
        return Hop(relation.pattern, forwards, left**-step.leaving, reached**-step.reaching, conv)

    conv = SparseConv()
    return {
        name: PathSignal(fitted, fitted.relations, path, [hop(step) for step in path.steps])
        for name, path in paths_to(fitted.target).items()
        if {path.start, *(step.relation for step in path.steps)} <= set(fitted.relations)
    }


@dataclass(frozen=True, eq=False)
class PathSignal:
    """`log(1 + walks / their mean)`, over the fitted targets that the user does not have."""

    fitted: Fitted
    profiles: Profiles
    path: Path
    hops: list[Hop]

    def __call__(self, users: Tensor) -> Tensor:
        walks, count = self._walks(users), self.fitted.count(self.fitted.target)
        if not self.hops:
            return walks.T
        # Walks through the user themself end at their own targets. A newcomer has none of those.
        column, own = self._taken(users)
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

    def for_users(self, profiles: Profiles) -> "PathSignal":
        return replace(self, profiles=profiles)

    def reasons(self, user: int, target: int) -> list[Reason]:
        """The feature, shared among the user's nodes by the walks that start from each."""
        users = torch.tensor([user], device=self.fitted.catalogue.device)
        feature = self(users)[0]
        ends = torch.zeros_like(feature)
        ends[target] = 1
        count = self.fitted.count(self.fitted.target)
        if self._borrows and target >= count:
            ends[:count] = (self.fitted.kinship.T @ ends[count:, None])[:, 0]
            ends[self._taken(users)[1]] = 0
        nodes = ends.nonzero()[:, 0]
        way_back = [hop.reversed for hop in reversed(self.hops)]
        back = follow(Walks(torch.zeros_like(nodes), nodes, ends[nodes]), way_back, len(ends), 1)
        _, own = self.profiles[self.path.start].entries_of(users)
        walks = back[own, 0]
        return [Reason("", feature[target] * walks / walks.sum().clamp(min=1e-30), self.path.start[2], own)]

    @property
    def _borrows(self) -> bool:
        """No walk reaches an added bundle through users, so it takes those that reach its kin."""
        return bool(self.hops) and self.path.steps[-1].relation != BUNDLE_ITEM

    def _taken(self, users: Tensor) -> tuple[Tensor, Tensor]:
        return self.profiles[schema.interacts(self.fitted.target)].entries_of(users)

    def _walks(self, users: Tensor) -> Tensor:
        """`[targets, users]`."""
        profile = self.profiles[self.path.start]
        walker, node = profile.entries_of(users)
        starts = Walks(walker, node, profile.weight.new_ones(len(node)))
        return follow(starts, self.hops, profile.shape[1], len(users))
