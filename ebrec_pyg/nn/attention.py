"""Edge weights that are learned from the vectors at an edge's two ends."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch_geometric.utils import softmax

from ebrec_pyg.nn.adjacency import Adjacency, Pattern
from ebrec_pyg.nn.conv import SparseConv
from ebrec_pyg.nn.dense import rows_at
from ebrec_pyg.nn.kernels import sampled_product

# Within this bound, exponentials neither overflow nor vanish in float32.
_LOGIT_LIMIT = 30


def edge_dots(edges: Adjacency, rows: Tensor, columns: Tensor) -> Tensor:
    """For each entry, in the order of `edges.pairs`, its row's vector times its column's."""
    return _EdgeDots.apply(rows, columns, edges.pattern)


def candidate_dots(queries: Tensor, table: Tensor, candidates: Tensor) -> Tensor:
    """`[n, m]`: each of `n` queries times its own `m` rows of the table."""
    if not table.is_cpu:  # There, sorting the pattern for the backward pass takes more launches than this.
        return (rows_at(table, candidates) * queries.unsqueeze(1)).sum(2)
    owner = torch.arange(candidates.numel(), device=candidates.device) // candidates.size(1)
    pattern = Pattern(owner, candidates.flatten(), (len(queries), len(table)))
    return _EdgeDots.apply(queries, table, pattern).view(candidates.shape)


class AttentionPool(SparseConv):
    r"""A bundle is the mean of its items, weighted by how well their keys match a query.

    .. math:: x'_{q,b} = \sum_{i \in b} \operatorname{softmax}_{i \in b}(q^\top k_i) \, x_i

    Logits are clamped to 30 either way. An empty bundle gets zeros.
    """

    def forward(  # type: ignore[override]
        self, x: Tensor, keys: Tensor, bundle_item: Adjacency, queries: Tensor, bundles: Tensor
    ) -> Tensor:
        """`[n, dim]`, for `n` queries and the position of one bundle for each."""
        owner, items = bundle_item.entries_of(bundles)
        edges = Adjacency(Pattern(owner, items, (len(bundles), len(x))), x.new_ones(len(items)))
        logits = edge_dots(edges, queries, keys).clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT)
        return self.weighted_sum(x, edges.scaled(softmax(logits, owner, num_nodes=len(bundles))))

    def every_bundle(self, x: Tensor, keys: Tensor, bundle_item: Adjacency, queries: Tensor) -> Tensor:
        """`[bundles, queries, dim]`. An item's logit is the same in every bundle, so it is taken once."""
        weight = (keys @ queries.T).clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT).exp()
        sums = self.weighted_sum((weight.unsqueeze(2) * x.unsqueeze(1)).flatten(1), bundle_item)
        totals = self.weighted_sum(weight, bundle_item).clamp(min=torch.finfo(x.dtype).tiny)
        return sums.view(*totals.shape, -1) / totals.unsqueeze(2)


class _EdgeDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, columns: Tensor, pattern: Pattern) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(rows, columns)
        return sampled_product(pattern.row_start, pattern.column, rows, columns)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        (rows, columns), edges = ctx.saved_tensors, Adjacency(ctx.pattern, grad.contiguous())
        return edges @ columns, edges.T @ rows, None
