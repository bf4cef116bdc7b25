"""Score a network's outputs after each epoch."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from torch import Tensor

from ebrec_pyg.models.job import Job
from ebrec_pyg.ranking import HeldOut, Ranker
from ebrec_pyg.ranking.evaluation import means
from ebrec_pyg.training.loop import Validator
from ebrec_pyg.training.team import Team

# Ranking all targets for all users is quadratic in the data. This many users tell which epoch is best.
_VALIDATION_USERS = 20_000


def validator(job: Job, valid: pd.DataFrame, scores: Any) -> Validator:
    """`scores` makes a scorer of the outputs."""
    catalogue, team = job.catalogue, job.control.team
    held_out = HeldOut.checked(valid, catalogue).of_at_most(_VALIDATION_USERS)

    def validate(*outputs: Tensor) -> dict[str, float]:
        ranker = _TeamRanker(catalogue, scores(*outputs), team=team)
        return means(held_out.metrics(ranker, [20], ["recall", "ndcg"]))

    return validate


@dataclass(frozen=True, eq=False)
class _TeamRanker(Ranker):
    """Each member ranks for some of the users, and all of them get every list."""

    team: Team = field(default_factory=Team)

    def top(self, users: Tensor, *arguments: Any, **options: Any) -> tuple[Tensor, Tensor]:
        own = slice(self.team.rank, None, self.team.size)
        parts = super().top(users[own].contiguous(), *arguments, **options)
        values, columns = (part.new_zeros(len(users), part.size(1)) for part in parts)
        values[own], columns[own] = parts
        self.team.add_up(values, columns)
        return values, columns
