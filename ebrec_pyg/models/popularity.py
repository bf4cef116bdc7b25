from dataclasses import dataclass

import pandas as pd
from torch import Tensor

from ebrec_pyg.models.base import Recommender, untrained
from ebrec_pyg.models.fitted import Fitted, Profiles
from ebrec_pyg.models.job import Job


class Popularity(Recommender):
    """Scores each target by its number of users: the floor that every other model has to clear."""

    def learn(self, job: Job) -> tuple[dict[str, Tensor], pd.DataFrame]:
        return {"popularity": job.catalogue.seen.column_sum.float()}, untrained()

    def scorer(self, fitted: Fitted) -> "SameForAll":
        return SameForAll(fitted.tensors["popularity"])


@dataclass(frozen=True, eq=False)
class SameForAll:
    scores: Tensor

    def __call__(self, users: Tensor) -> Tensor:
        return self.scores.unsqueeze(1).repeat(1, len(users)).T  # By column, which ranks faster.

    def for_users(self, profiles: Profiles) -> "SameForAll":
        return self
