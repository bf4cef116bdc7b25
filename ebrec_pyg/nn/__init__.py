"""Message-passing layers and losses, usable in any PyG code."""

from ebrec_pyg.nn.adjacency import Adjacency
from ebrec_pyg.nn.attention import AttentionPool, edge_dots
from ebrec_pyg.nn.conv import LightGCNConv, SparseConv
from ebrec_pyg.nn.dense import unit
from ebrec_pyg.nn.looped import LoopedConv
from ebrec_pyg.nn.losses import bpr_loss, info_nce_loss, mean_logsumexp, sampled_softmax_loss, softmax_loss
from ebrec_pyg.nn.pool import BundleItemPool, BundleUserItemPool
from ebrec_pyg.nn.routing import IntentRouting

__all__ = [
    "Adjacency",
    "AttentionPool",
    "BundleItemPool",
    "BundleUserItemPool",
    "IntentRouting",
    "LightGCNConv",
    "LoopedConv",
    "SparseConv",
    "bpr_loss",
    "edge_dots",
    "info_nce_loss",
    "mean_logsumexp",
    "sampled_softmax_loss",
    "softmax_loss",
    "unit",
]
