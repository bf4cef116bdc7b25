from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from ebrec_pyg.models.job import Job
from ebrec_pyg.models.lightgcn import LightGCN, LightGCNNetwork
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.settings import Share
from ebrec_pyg.models.space import Range
from ebrec_pyg.nn import unit
from ebrec_pyg.nn.contrast import ANCHOR_PAIRS, against_all
from ebrec_pyg.training import Batch
from ebrec_pyg.transforms import Directions


class SGL(LightGCN):
    """SGL (Wu et al. 2021, https://arxiv.org/abs/2010.10783): LightGCN, with two thinned graphs contrasted.

    This is the authors' default variant, which drops edges. It departs in dropping each edge on its own
    chance instead of an exact number, in anchoring on at most 1,024 pairs a step, in sampling the nodes
    where there are more than `softmax_limit`, and in putting L2 on the whole tables.

    Args:
        edge_dropout: The share of pairs missing from each view, drawn each epoch.
        contrast_weight: The weight of the contrastive loss.
        temperature: Its temperature.
    """

    edge_dropout: Share = 0.1
    contrast_weight: NonNegativeFloat = 0.02
    temperature: PositiveFloat = 0.2

    follows_impressions = False
    vectors_per_node = 20
    search_space = {
        **LightGCN.search_space,
        "edge_dropout": Range(0.05, 0.5),
        "contrast_weight": Range(3e-3, 0.5, log=True),
        "temperature": Range(0.1, 1.0, log=True),
    }
    presets = {"youshu": {"patience": 5}}

    def network(self, job: Job) -> Network:
        return SGLNetwork(self, job)


class SGLNetwork(LightGCNNetwork):
    def start_epoch(self) -> None:
        self.views = [self.interactions.dropout(self.settings.edge_dropout, self.random) for _ in range(2)]

    def loss(self, batch: Batch) -> Tensor:
        first, second = (self(Directions(view, view)) for view in self.views)
        contrast = sum(map(self.contrast, first, second, batch.pairs[:, :ANCHOR_PAIRS]))
        return super().loss(batch) + self.settings.contrast_weight * contrast

    def contrast(self, first: Tensor, second: Tensor, nodes: Tensor) -> Tensor:
        """The cross-entropy of finding each node's first view among all nodes' second, by cosine."""
        settings, (distinct, counts) = self.settings, nodes.unique(return_counts=True)
        anchors, table = unit(first.index_select(0, distinct)) / settings.temperature, unit(second)
        matching = ((anchors * table.index_select(0, distinct)).sum(1) * counts).sum() / len(nodes)
        return against_all(anchors, table, distinct, counts, settings.softmax_limit, self.random) - matching
