import pandas as pd
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.models.base import Job, Recommender
from ebrec_pyg.nn import Adjacency


class Popularity(Recommender):
    """Scores each target by its number of users: the floor that every other model has to clear."""

    def learn(self, job: Job) -> tuple[dict[str, Tensor], pd.DataFrame]:
        interactions = Adjacency.of(job.graph, schema.interacts(job.target), job.device)
        return {"popularity": interactions.column_sum.float()}, pd.DataFrame(
            columns=["epoch", "loss", "seconds"]
        )

    def score(self, tensors: dict[str, Tensor], users: Tensor) -> Tensor:
        return tensors["popularity"].unsqueeze(1).repeat(1, len(users)).T  # By column, which ranks faster.
