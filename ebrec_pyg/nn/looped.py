"""BGCN's propagation, in which every node also hears itself."""

import torch
from torch import Tensor

from ebrec_pyg.nn.adjacency import Adjacency
from ebrec_pyg.nn.conv import SparseConv


class LoopedConv(SparseConv):
    r"""One symmetric-normalised hop over :math:`\begin{bmatrix} I & M \\ M^\top & C \end{bmatrix}`.

    :math:`C` is the identity, or with `contents` the cosine overlap of bundles. That is applied as two
    sparse products, so the nearly dense bundle-by-bundle matrix never exists.

    Args:
        edges: :math:`M`, with a row for each user and weights of one.
        contents: The items of each of its columns.
    """

    def __init__(self, edges: Adjacency, contents: Adjacency | None = None) -> None:
        super().__init__()
        loops = torch.ones_like(edges.column_sum)
        if contents is not None:
            contents = contents.scaled(contents.row_sum.rsqrt()[contents.pairs[0]])
            loops = (contents @ contents.column_sum.unsqueeze(1)).squeeze(1)
        # Only an empty bundle that nobody took has a degree below one, and it has no entry to scale.
        by_user, by_other = (edges.row_sum + 1).rsqrt(), (edges.column_sum + loops).clamp(min=1).rsqrt()
        users, others = edges.pairs
        self.edges = edges.scaled(by_user[users] * by_other[others])
        self.contents = None if contents is None else contents.scaled(by_other[contents.pairs[0]])
        self.user_loop, self.other_loop = by_user.square().unsqueeze(1), by_other.square().unsqueeze(1)

    def forward(self, users: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """The features of both kinds of node after the hop."""
        to_users = self.weighted_sum(others, self.edges).addcmul(users, self.user_loop)
        to_others = self.weighted_sum(users, self.edges.T)
        if self.contents is None:
            return to_users, to_others.addcmul(others, self.other_loop)
        overlapping = self.weighted_sum(self.weighted_sum(others, self.contents.T), self.contents)
        return to_users, to_others + overlapping
