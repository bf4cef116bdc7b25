"""Message-passing layers and losses, usable in any PyG code."""

from ebrec_pyg.nn.adjacency import Adjacency
from ebrec_pyg.nn.conv import LightGCNConv, SparseConv
from ebrec_pyg.nn.dense import unit
from ebrec_pyg.nn.losses import bpr_loss, info_nce_loss, mean_logsumexp, sampled_softmax_loss, softmax_loss
from ebrec_pyg.nn.pool import BundleItemPool, BundleUserItemPool

__all__ = [
    "Adjacency",
    "BundleItemPool",
    "BundleUserItemPool",
    "LightGCNConv",
    "SparseConv",
    "bpr_loss",
    "info_nce_loss",
    "mean_logsumexp",
    "sampled_softmax_loss",
    "softmax_loss",
    "unit",
]
