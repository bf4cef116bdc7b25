"""Scores that are a product of two sparse matrices, and so mostly zero."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ebrec_pyg.ranking.topk import sort_order

# The product sets aside k places for each row, filled or not, and counts them in 32 bits.
_PLACES_AT_ONCE = 2**23
_SPARE_PLACES = 3
_RIVALS, _PAIRS_AT_ONCE = 256, 2**12


def top_products(left: sparse.csr_array, right: sparse.csr_array, k: int) -> sparse.csr_array:
    """The `k` largest positive entries in each row of `left @ right`. A large product never exists whole."""
    from similaripy import dot_product

    k = min(k, right.shape[1])
    rows = max(1, _PLACES_AT_ONCE // k)
    if left.shape[0] > rows:
        blocks = (left[start : start + rows] for start in range(0, left.shape[0], rows))
        return sparse.vstack([top_products(block, right, k) for block in blocks], format="csr")
    if np.diff(right.indptr)[left.indices].sum() <= k * left.shape[0]:
        # The whole product fits in those places, and selecting from it is faster than keeping heaps.
        return keep_largest(left @ right, k)
    threads = torch.get_num_threads()
    return dot_product(
        left, right, k=k, verbose=False, format_output="csr", num_threads=threads, block_size=None
    )


def keep_largest(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    """Drop all but the `k` largest positive entries of each row, in place."""
    values, is_long = np.fmax(matrix.data, 0, out=matrix.data), np.diff(matrix.indptr) > k
    for start, end in zip(
        matrix.indptr[:-1][is_long].tolist(), matrix.indptr[1:][is_long].tolist(), strict=True
    ):
        row = values[start:end]
        row[row.argpartition(-k)[:-k]] = 0
    matrix.eliminate_zeros()
    return matrix


def as_rows(matrix: sparse.csr_array, width: int) -> tuple[Tensor, Tensor]:
    """The values and columns of each row's at most `width` entries. Places left over hold zeros."""
    filled = np.arange(width) < np.diff(matrix.indptr)[:, None]
    values, columns = np.zeros(filled.shape, np.float32), np.zeros(filled.shape, np.int64)
    values[filled], columns[filled] = matrix.data, matrix.indices
    return torch.from_numpy(values), torch.from_numpy(columns)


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
        values, columns = as_rows(top_products(self.profiles[users.cpu().numpy()], weights, width), width)
        order = sort_order(values, columns).argsort(dim=1, descending=True)
        values, columns = values.gather(1, order).to(users.device), columns.gather(1, order).to(users.device)
        return values[:, :k], columns[:, :k], values[:, k - 1] > values[:, -1]

    def out_of_reach(self, users: np.ndarray, targets: np.ndarray, k: int) -> np.ndarray:
        """For each pair, whether `k` targets that the user lacks are sure to rank above it.

        Scoring a few likely rivals settles that for most pairs, at a fraction of the cost of their lists.
        """
        rivals = np.argsort(-(self.profiles.sum(axis=0) @ self.weights))[:_RIVALS]
        to_rivals = self._without_seen[:, rivals].toarray()
        ahead = np.empty(len(users), dtype=np.int64)
        for start in range(0, len(users), _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            profiles = self.profiles[users[block]]
            scores, sizes = self._pair_scores(profiles, targets[block]), np.diff(profiles.indptr)
            # The margin covers sums that round differently. A zero comes after every lower column.
            better = np.count_nonzero(profiles @ to_rivals > 1.001 * scores[:, None], axis=1)
            ahead[block] = np.where((scores == 0) & (sizes > 0), targets[block] - sizes, better)
        return ahead >= k

    def _pair_scores(self, profiles: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
        """Each profile's score for its own target."""
        steps = profiles.tocoo()
        shares = steps.data * _entries(self.weights, steps.col, targets[steps.row])
        return np.bincount(steps.row, shares, len(targets)).astype(np.float32)

    @cached_property
    def _without_seen(self) -> sparse.csr_array:
        """What a user has then scores minus infinity, at no cost: a filter would double the time."""
        return self.weights - identity(self.weights.shape[0]) * np.float32(np.inf)


def _entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`matrix[rows, columns]` by bisection. SciPy's own indexing reads each row from end to end."""
    if not matrix.nnz:
        return np.zeros(len(rows))
    matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
    place, end = matrix.indptr[rows].astype(np.int64), matrix.indptr[rows + 1]
    for power in reversed(range(int(np.diff(matrix.indptr).max()).bit_length())):
        further = place + 2**power
        place = np.where(
            (further < end) & (matrix.indices.take(further, mode="clip") <= columns), further, place
        )
    found = (place < end) & (matrix.indices.take(place, mode="clip") == columns)
    return matrix.data.take(place, mode="clip") * found
