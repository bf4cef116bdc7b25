"""Top-k lists in bounded memory, and their metrics."""

from ebrec_pyg.ranking.evaluation import HeldOut, evaluate
from ebrec_pyg.ranking.ranker import Catalogue, Ranker
from ebrec_pyg.ranking.topk import top_k

__all__ = ["Catalogue", "HeldOut", "Ranker", "evaluate", "top_k"]
