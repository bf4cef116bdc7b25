from typing import Literal

import pandas as pd
import torch
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.models.base import Recommender, untrained
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.models.job import Job
from ebrec_pyg.ranking.ranker import Scorer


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

    def scorer(self, fitted: Fitted) -> Scorer:
        contents = fitted.relations[schema.BUNDLE_ITEM]
        used, holders = fitted.relations[schema.USER_ITEM].to_scipy(), contents.T.to_scipy()

        def score(users: Tensor) -> Tensor:
            # Whole counts, divided once, so that equal shares are equal scores.
            shared = torch.from_numpy((used[users.cpu().numpy()] @ holders).toarray())
            return shared.to(users.device) / contents.row_sum.clamp(min=1)

        return score
