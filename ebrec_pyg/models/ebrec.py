from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.repeats import last_of_each_pair
from ebrec_pyg.models.base import Recommender
from ebrec_pyg.models.crosscbr import CrossCBR, CrossCBRNetwork, Relations, authors_training
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.lightgcl import LightGCL
from ebrec_pyg.models.mfbpr import MFBPR
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.settings import Share, as_model
from ebrec_pyg.models.space import Range
from ebrec_pyg.nn import Adjacency, BundleUserItemPool
from ebrec_pyg.transforms import PseudoItems


def _published(
    dropout: Any, weight_decay: float, contrast: Any, divisor: int = 1, **rest: Any
) -> dict[str, Any]:
    usual = {"batch_size": 4096, "pseudo_items": 30, "generator": LightGCL(epochs=20, patience=3)}
    paths = {"item_path_weight": 1 / divisor, "user_path_weight": 1 / divisor}
    return authors_training(dropout, weight_decay, contrast) | usual | paths | rest


class EBRec(CrossCBR):
    """EBRec (Du et al. 2023): CrossCBR with a second path from items to bundles.

    Beside the items that it contains (B-I), a bundle is built from the items of the users who took it
    (B-U-I), and those users' items are topped up with pseudo items that a collaborative filter predicts.
    The formulas are those of the authors' code. The presets train as they do; the defaults train with a
    softmax, hidden batches and averaged weights, which ranks better in a fraction of the epochs.

    Args:
        item_path_weight: The weight of the B-I path. The authors weigh both paths alike.
        user_path_weight: The weight of the B-U-I path. 0 is the paper's EBRec-E.
        pseudo_items: Predicted items for each user. 0 is the paper's EBRec-C, unless the graph already
            has them from `PseudoItems`.
        contrast_weight: 0 is the paper's EBRec-CL.
        generator: The model, or the name of one, that predicts pseudo items. A copy of it is fitted.
    """

    item_path_weight: NonNegativeFloat = 1.5
    user_path_weight: NonNegativeFloat = 0.5
    pseudo_items: NonNegativeInt = 10
    generator: Recommender | str = Field(default_factory=lambda: MFBPR(epochs=20, patience=3))

    loss: Literal["bpr", "softmax"] = "softmax"
    hide_batch: bool = True
    prior: NonNegativeFloat = 10
    patience: PositiveInt | None = 5
    contrast_weight: NonNegativeFloat = 0.1
    user_item_dropout: Share = 0.4

    steps_per_epoch = 8
    search_space = {
        **CrossCBR.search_space,
        "item_path_weight": Range(0.5, 2.0),
        "user_path_weight": Range(0.0, 1.5),
        "pseudo_items": [0, 10, 30],
    }
    presets = {
        "youshu": _published((0.6, 0.4, 0.1), 1e-4, (0.03, 0.24)),
        "netease": _published((0.2, 0.5, 0.1), 4e-5, (0.11, 0.22), negatives=10, divisor=2),
        "ifashion": _published((0.6, 0.05, 0.05), 3e-5, (0.23, 0.08), lr=1e-4, pseudo_items=10),
    }

    @field_validator("generator", mode="before")
    @classmethod
    def _ranks_items(cls, generator: Any) -> Any:
        generator = as_model(generator)
        if not isinstance(generator, Recommender) or generator.target == "bundle":
            raise ValueError("a generator must rank items")
        return generator

    def prepare(self, job: Job) -> HeteroData:
        if not (self.user_path_weight and self.pseudo_items):
            return job.graph
        takers = schema.edges(job.graph, schema.USER_BUNDLE)[0]  # No other user lies on the B-U-I path.

        def fit(generator: Any, graph: HeteroData, valid: Any) -> Any:
            return generator.fit_for(job, graph, valid)

        generator = as_model(self.generator)
        return PseudoItems(generator, self.pseudo_items, users=takers, seed=job.seed, fit=fit)(job.graph)

    def network(self, job: Job) -> Network:
        return EBRecNetwork(self, job)


class EBRecNetwork(CrossCBRNetwork, replayable=True):
    def __init__(self, settings: EBRec, job: Job) -> None:
        super().__init__(settings, job)
        known = [one for one in (schema.USER_ITEM, schema.PSEUDO_ITEM) if one in job.graph.edge_types]
        pairs = torch.cat([schema.edges(job.graph, one) for one in known], dim=1)
        pairs = pairs[:, last_of_each_pair(pairs, len(self.items))].to(job.device)
        on_path = self.interactions.row_sum[pairs[0]] > 0
        self.enhanced = Adjacency.from_pairs(pairs[:, on_path], (len(self.users), len(self.items)))
        self.user_pool = BundleUserItemPool()

    def pool(self, items: Tensor, edges: Relations, hidden: Tensor | None) -> Tensor:
        bundles = self.settings.item_path_weight * super().pool(items, edges, hidden)
        if not self.settings.user_path_weight:
            return bundles
        through_users = self.user_pool(items, self.enhanced, self.interactions.without(hidden))
        return bundles.add(through_users, alpha=self.settings.user_path_weight)
