"""The two products with a CSR pattern, without gradients."""

import warnings
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor


def sparse_product(row_start: Tensor, column: Tensor, weight: Tensor, x: Tensor) -> Tensor:
    """The sparse matrix times `x`."""
    x, weight = x.detach().contiguous(), weight.detach().to(x.dtype)
    if x.is_cuda:  # cuSPARSE shares a long row among many threads.
        matrix, x = _csr(row_start, column, weight, x)
        return matrix @ x
    # It is a weighted bag of rows, and on a CPU that kernel is 3 to 10 times faster than torch's CSR product.
    return F.embedding_bag(
        column, x, row_start, mode="sum", per_sample_weights=weight, include_last_offset=True
    )


def sampled_product(row_start: Tensor, column: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` at each entry of the pattern, with no vector for each entry."""
    dtype = left.dtype
    left, right = (
        x.detach().contiguous().to(torch.promote_types(dtype, torch.float32)) for x in (left, right)
    )
    zeros, right = _csr(row_start, column, left.new_zeros(len(column)), right)
    return torch.sparse.sampled_addmm(zeros, left, right.T).values().to(dtype)


def _csr(row_start: Tensor, column: Tensor, weight: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    """The matrix, and the table that has a row for each of its columns."""
    rows = len(row_start) - 1
    # Repeated pairs can outnumber the matrix's entries, which torch refuses. Unused columns make room.
    if len(column) > rows * len(table):
        table = F.pad(table, (0, 0, 0, len(column)))
    _spend_announcement()
    matrix = torch.sparse_csr_tensor(row_start, column, weight, (rows, len(table)), check_invariants=False)
    return matrix, table


@cache
def _spend_announcement() -> None:
    """Torch says once that CSR is in beta. Changing the filters at every call would not be thread-safe."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse ")
        torch.sparse_csr_tensor([0, 1], [0], [0.0], (1, 1), check_invariants=False)
