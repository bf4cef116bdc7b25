"""Scores that are a product of two sparse matrices, and so mostly zero."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ebrec_pyg.ranking.topk import sort_order

# How many scores one call may shortlist, which bounds its memory.
_SHORTLISTED = 2**22
_SPARE_PLACES = 3


def top_products(left: sparse.csr_array, right: sparse.csr_array, k: int) -> sparse.csr_array:
    """The `k` largest positive entries in each row of `left @ right`. The whole product never exists."""
    from similaripy import dot_product

    threads = torch.get_num_threads()
    return dot_product(left, right, k=k, verbose=False, format_output="csr", num_threads=threads)


def identity(size: int) -> sparse.csr_array:
    return sparse.eye_array(size, dtype=np.float32, format="csr")


@dataclass(frozen=True, eq=False)
class SparseScores:
    """The scores `profiles @ weights`, for a square matrix of weights that are not negative. On the CPU."""

    profiles: sparse.csr_array
    weights: sparse.csr_array

    def __call__(self, users: Tensor) -> Tensor:
        scores = (self.profiles[users.cpu().numpy()] @ self.weights).toarray(order="F")
        return torch.from_numpy(scores).to(users.device)

    def shortlist(
        self, users: Tensor, k: int, ruled_out: Tensor | None, exclude_seen: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`top_k` among the positive scores alone, and for which users that is the true list.

        It is not where the list runs on into zeros, or into a tie that the product broke in its own way.
        """
        weights = self._without_seen if exclude_seen else self.weights
        if ruled_out is not None and len(ruled_out):
            allowed = np.ones(weights.shape[1], dtype=np.float32)
            allowed[ruled_out.cpu().numpy()] = 0
            weights = weights @ sparse.diags_array(allowed)
        width = k + _SPARE_PLACES
        values = torch.zeros(len(users), width, dtype=torch.float32)
        columns = torch.zeros(len(users), width, dtype=torch.long)
        rows = max(1, _SHORTLISTED // width)
        for start in range(0, len(users), rows):
            best = top_products(self.profiles[users[start : start + rows].cpu().numpy()], weights, width)
            filled = np.arange(width) < np.diff(best.indptr)[:, None]
            values[start : start + rows].numpy()[filled] = best.data
            columns[start : start + rows].numpy()[filled] = best.indices
        order = sort_order(values, columns).argsort(dim=1, descending=True)
        values, columns = values.gather(1, order).to(users.device), columns.gather(1, order).to(users.device)
        return values[:, :k], columns[:, :k], values[:, k - 1] > values[:, -1]

    @cached_property
    def _without_seen(self) -> sparse.csr_array:
        """What a user has then scores minus infinity, at no cost: a filter would double the time."""
        return self.weights - identity(self.weights.shape[0]) * np.float32(np.inf)
