"""Three-step random walks: from a user's targets, through other users, to new targets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from pydantic import Field, PositiveInt
from scipy import sparse
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.models.base import Recommender, untrained
from ebrec_pyg.models.fitted import Fitted, Profiles
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.scorers import Reason
from ebrec_pyg.models.space import Range
from ebrec_pyg.ranking.sparse import SparseScores, identity, keep_largest, top_products
from ebrec_pyg.transforms import Directions

_BYTES_PER_WEIGHT = 24


class P3alpha(Recommender):
    """P3alpha (Cooper et al. 2014): the chance that a walk leads from one target to another.

    With A the steps from targets to users and B those back, and d and s their sums by target and by user,
    `W[i, j] = sum over u of (A[u, i] / d[i]) ** alpha * (B[u, j] / s[u]) ** alpha`. A user's scores are the
    sum of the rows of W for what they took, on every graph. It runs on the CPU.

    Args:
        alpha: The power of each step's probability.
        neighbors: W keeps this many entries in each row, and then in each column.
        normalize: Between those two cuts, divide each row by its sum.
    """

    alpha: float = Field(default=1, ge=0, le=4)
    neighbors: PositiveInt = 100
    normalize: bool = False

    follows_impressions = True
    search_space = {"neighbors": Range(5, 1000), "alpha": Range(0.0, 2.0), "normalize": [False, True]}

    def penalty(self, popularity: np.ndarray) -> np.ndarray:
        """A factor for each column of W, from d."""
        return np.ones_like(popularity)

    def memory(self, job: Job) -> int:
        seen = job.catalogue.seen
        entries = min(seen.shape[1] * min(self.neighbors, seen.shape[1]), int(seen.row_sum.square().sum()))
        return super().memory(job) + _BYTES_PER_WEIGHT * entries

    def learn(self, job: Job) -> tuple[dict[str, Tensor], pd.DataFrame]:
        to_users, to_targets = Directions.of(self.transformed(job), job.target, job.catalogue.seen)
        out, back = to_users.to_scipy(), to_targets.row_mean.to_scipy()
        popularity = to_users.column_sum.cpu().numpy()
        out.data = (out.data / popularity[out.indices]) ** self.alpha
        back.data = back.data**self.alpha * self.penalty(popularity)[back.indices]
        weights = _best_of_rows(out, back, self.neighbors)
        if self.normalize:
            weights.data = weights.data / np.repeat(weights.sum(axis=1), np.diff(weights.indptr))
        weights = keep_largest(weights.T.tocsr(), self.neighbors).T.tocsr()
        parts = {"weights": weights.data, "columns": weights.indices, "row_start": weights.indptr}
        tensors = {name: torch.from_numpy(array) for name, array in parts.items()}
        return tensors | {"cold": job.catalogue.seen.row_sum == 0}, untrained()

    def scorer(self, fitted: Fitted) -> "Walk":
        parts = tuple(fitted.tensors[name].cpu().numpy() for name in ("weights", "columns", "row_start"))
        count, target = len(fitted.catalogue.targets), fitted.catalogue.target
        weights = sparse.csr_array(parts, shape=(count, count))
        weights.check_format()  # They may come from a file, and the compiled products trust every index.
        return Walk(fitted.catalogue.seen.to_scipy(), weights, target)


class RP3beta(P3alpha):
    """RP3beta (Paudel et al. 2016): `P3alpha` with each column of W divided by `d ** beta`.

    Args:
        beta: How strongly popular targets are held back.
    """

    beta: float = Field(default=0.3, ge=0, le=4)

    # On an even scale a search seldom gets near 0, and then loses to the P3alpha that this model contains.
    search_space = {**P3alpha.search_space, "beta": Range(0.003, 2.0, log=True)}

    def penalty(self, popularity: np.ndarray) -> np.ndarray:
        return np.power(popularity, -self.beta, out=np.zeros_like(popularity), where=popularity > 0)


@dataclass(frozen=True, eq=False)
class Walk(SparseScores):
    target: schema.Target

    def for_users(self, profiles: Profiles) -> "Walk":
        return Walk(profiles[schema.interacts(self.target)].to_scipy(), self.weights, self.target)

    def similarities(self, target: int) -> Tensor:
        return torch.from_numpy(self.weights[[target]].toarray()[0])

    def reasons(self, user: int, target: int) -> list[Reason]:
        own = self.profiles[[user]].indices
        shares = self.weights[own][:, [target]].toarray()[:, 0]
        return [Reason("co-chosen", torch.from_numpy(shares), self.target, torch.from_numpy(own))]


def _best_of_rows(out: sparse.csr_array, back: sparse.csr_array, count: int) -> sparse.csr_array:
    """Each row's `count` largest entries of `out.T @ back`, off the diagonal."""
    size = out.shape[1]
    # One more user for each target, who leads back to it with minus infinity, takes the diagonal out.
    out = sparse.vstack([out, identity(size)], format="csr")
    back = sparse.vstack([back, identity(size) * np.float32(-np.inf)], format="csr")
    # Users with few targets weigh most and go first: fewer of the later entries then displace a kept one.
    order = np.argsort(np.diff(back.indptr), kind="stable")
    return top_products(out[order].T.tocsr(), back[order], count)
