"""The entries of a dense product that a sparse pattern picks out."""

import warnings

import torch
import torch.nn.functional as F
from torch import Tensor


def sampled_product(row_start: Tensor, column: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` at each entry of a CSR pattern, with no gradient and no vector for each entry."""
    dtype = left.dtype
    left, right = (
        x.detach().contiguous().to(torch.promote_types(dtype, torch.float32)) for x in (left, right)
    )
    # Repeated pairs can outnumber the matrix's entries, which torch refuses. Unused columns make room.
    if len(column) > len(left) * len(right):
        right = F.pad(right, (0, 0, 0, len(column)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse ")  # Torch announces that CSR tensors are in beta.
        zeros = torch.sparse_csr_tensor(
            row_start, column, left.new_zeros(len(column)), (len(left), len(right)), check_invariants=False
        )
        return torch.sparse.sampled_addmm(zeros, left, right.T).values().to(dtype)
