"""The costly half of a contrast against all nodes of a type."""

import torch
from torch import Tensor

from ebrec_pyg.nn.losses import mean_logsumexp, sample_keys

ANCHOR_PAIRS = 1024
"""The most pairs to anchor on. A batch is in random order, so its first rows are a fair sample."""

_SAMPLED_NODES = 2048


def against_all(
    anchors: Tensor, table: Tensor, nodes: Tensor, counts: Tensor, limit: int, generator: torch.Generator
) -> Tensor:
    """`mean_logsumexp` of the distinct `nodes`' anchors, estimated if the table has over `limit` rows."""
    if len(table) <= limit:
        return mean_logsumexp(anchors, table, counts)
    keys, bias = sample_keys(nodes, len(table), _SAMPLED_NODES, generator)
    return mean_logsumexp(anchors, table.index_select(0, keys), counts, bias)
