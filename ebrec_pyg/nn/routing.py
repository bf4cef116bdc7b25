"""MIDGN's graph disentangling."""

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from ebrec_pyg.nn.adjacency import Adjacency
from ebrec_pyg.nn.attention import edge_dots
from ebrec_pyg.nn.conv import SparseConv
from ebrec_pyg.nn.dense import unit


class IntentRouting(SparseConv):
    r"""Shares each edge between heads (users or bundles) and items out among several intents.

    An edge has a logit for each intent :math:`k`, and :math:`W_k` holds their softmax, normalised
    symmetrically. A layer repeats these steps from its own input, and passes on the last result:

    .. math::
        h'_k = h_k + W_k x_k \qquad x'_k = x_k + W_k^\top h_k \qquad
        S_k(c, i) \mathrel{+}= \operatorname{unit}(h'_{kc})^\top \tanh \operatorname{unit}(x_{ki})

    Args:
        layers: Hops. The logits carry over from one to the next.
        iterations: Rounds of routing in each.
    """

    def __init__(self, layers: int, iterations: int) -> None:
        super().__init__()
        self.layers, self.iterations = layers, iterations

    def forward(self, heads: Tensor, items: Tensor, edges: Adjacency) -> Tensor:  # type: ignore[override]
        """From `[heads, intents * width]` and `[items, width]` to the heads' mean over the layers."""
        hop = [chunk.contiguous() for chunk in heads.split(items.size(1), dim=1)]
        item_hop, total = [items] * len(hop), heads
        logits, pairs = edges.weight.new_zeros(len(hop), len(edges.weight)), edges.pairs
        for layer in range(1, self.layers + 1):
            keys = [unit(x).tanh() for x in item_hop]
            for iteration in range(1, self.iterations + 1):
                graphs = [edges.scaled(weight) for weight in _normalised(logits.softmax(0), pairs)]
                routed = [h + self.weighted_sum(x, w) for h, x, w in zip(hop, item_hop, graphs, strict=True)]
                if (layer, iteration) != (self.layers, self.iterations):
                    fits = [edge_dots(edges, unit(h), key) for h, key in zip(routed, keys, strict=True)]
                    logits = logits + torch.stack(fits)
            if layer < self.layers:
                item_hop = [
                    x + self.weighted_sum(h, w.T) for h, x, w in zip(hop, item_hop, graphs, strict=True)
                ]
            hop, total = routed, total + torch.cat(routed, dim=1)
        return total / (self.layers + 1)


def _normalised(shares: Tensor, pairs: Tensor) -> Tensor:
    """`[intents, edges]` weights, each over the roots of its two ends' degrees within its intent."""
    # A node with no edge is never looked up. The floor only keeps its gradient finite.
    by_head, by_item = (
        scatter(shares, ends, dim=1).clamp(min=1e-12).rsqrt().index_select(1, ends) for ends in pairs
    )
    return shares * by_head * by_item
