from dataclasses import dataclass
from typing import Literal

import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.models.base import Recommender, untrained
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.models.job import Job


class OverlapLookup(Recommender):
    """Scores a bundle by the share of its items that the user has, with no training.

    Where it rivals the trained models, the user-item table may give the held-out bundles away.
    """

    target: Literal["bundle"] = "bundle"

    def relations(self, target: schema.Target) -> list[schema.EdgeType]:
        return list(schema.PAIR_TABLES.values())

    def kept_relations(self, target: schema.Target) -> list[schema.EdgeType]:
        return self.relations(target)

    def learn(self, job: Job) -> tuple[dict[str, Tensor], pd.DataFrame]:
        return {"cold": job.relation(schema.USER_ITEM).row_sum == 0}, untrained()

    def scorer(self, fitted: Fitted) -> "Shares":
        used, contents = fitted.relations[schema.USER_ITEM], fitted.relations[schema.BUNDLE_ITEM]
        return Shares(used.to_scipy(), contents.T.to_scipy(), contents.row_sum.clamp(min=1))


@dataclass(frozen=True, eq=False)
class Shares:
    used: sparse.csr_array
    holders: sparse.csr_array
    sizes: Tensor

    def __call__(self, users: Tensor) -> Tensor:
        # Whole counts, divided once, so that equal shares are equal scores.
        shared = torch.from_numpy((self.used[users.cpu().numpy()] @ self.holders).toarray())
        return shared.to(users.device) / self.sizes
