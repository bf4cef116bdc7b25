"""The models: one file each, on a shared `fit`, `recommend` and `save`."""

from ebrec_pyg.models.base import Recommender, load
from ebrec_pyg.models.bgcn import BGCN
from ebrec_pyg.models.blend import Blend
from ebrec_pyg.models.bundlenet import BundleNet
from ebrec_pyg.models.crosscbr import CrossCBR
from ebrec_pyg.models.dam import DAM
from ebrec_pyg.models.ebrec import EBRec
from ebrec_pyg.models.embedding import EmbeddingModel
from ebrec_pyg.models.inductive import InductiveEBRec
from ebrec_pyg.models.lightgcl import LightGCL
from ebrec_pyg.models.lightgcn import LightGCN
from ebrec_pyg.models.lookup import OverlapLookup
from ebrec_pyg.models.mfbpr import MFBPR
from ebrec_pyg.models.midgn import MIDGN
from ebrec_pyg.models.multicbr import MultiCBR
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.pathranker import PathRanker
from ebrec_pyg.models.popularity import Popularity
from ebrec_pyg.models.settings import model_class
from ebrec_pyg.models.sgl import SGL
from ebrec_pyg.models.space import Range
from ebrec_pyg.models.ultragcn import UltraGCN
from ebrec_pyg.models.walks import P3alpha, RP3beta

__all__ = [
    "BGCN",
    "DAM",
    "MFBPR",
    "MIDGN",
    "SGL",
    "Blend",
    "BundleNet",
    "CrossCBR",
    "EBRec",
    "EmbeddingModel",
    "InductiveEBRec",
    "LightGCL",
    "LightGCN",
    "MultiCBR",
    "Network",
    "OverlapLookup",
    "P3alpha",
    "PathRanker",
    "Popularity",
    "RP3beta",
    "Range",
    "Recommender",
    "UltraGCN",
    "load",
    "model_class",
]
