from typing import Self

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.space import Range
from ebrec_pyg.models.three_tables import ThreeTableModel, ThreeTableNetwork
from ebrec_pyg.nn import IntentRouting, LoopedConv
from ebrec_pyg.training import Batch


class MIDGN(ThreeTableModel):
    """MIDGN (Zhao et al. 2022, https://arxiv.org/abs/2202.11425): users and bundles split into intents.

    Routing over user-item pairs and over bundles' contents gives each node a vector for each intent. One
    hop over user-bundle pairs and the overlap of bundles gives it a second, from the other view.

    The routing and that hop are those of the authors' code. What their code leaves out follows the paper:
    the items are trained, both graphs have every intent, and the views are contrasted intent by intent.
    It departs in adding the contrast to the loss instead of alternating, and in putting L2 on the tables.

    Args:
        intents: The chunks that `dim` is cut into. Items are one chunk wide.
        layers: Hops of routing.
        iterations: Rounds of routing in each hop.
        contrast_weight: The weight of the contrastive loss.
    """

    intents: PositiveInt = 4
    layers: PositiveInt = 2
    iterations: PositiveInt = 2
    contrast_weight: NonNegativeFloat = 0.01
    lr: PositiveFloat = 3e-2
    patience: PositiveInt | None = 5

    steps_per_epoch = 8
    vectors_per_node = 16
    search_space = {
        **ThreeTableModel.search_space,
        "layers": Range(1, 4),
        "contrast_weight": Range(1e-3, 1.0, log=True),
    }
    presets = {"youshu": {"patience": 3}}

    @model_validator(mode="after")
    def _chunks_are_equal(self) -> Self:
        if self.dim % self.intents:
            raise ValueError(f"dim={self.dim} must be a multiple of intents={self.intents}")
        return self

    def network(self, job: Job) -> Network:
        return MIDGNNetwork(self, job)


class MIDGNNetwork(ThreeTableNetwork):
    def __init__(self, settings: MIDGN, job: Job) -> None:
        super().__init__(settings, job, settings.dim // settings.intents)
        self.routing = IntentRouting(settings.layers, settings.iterations)
        self.cross = LoopedConv(self.interactions, self.bundle_item)

    def forward(self) -> tuple[Tensor, Tensor]:
        users = self.routing(self.users, self.items, self.user_item)
        bundles = self.routing(self.targets, self.items, self.bundle_item)
        crossed_users, crossed_bundles = self.cross(users, bundles)
        return torch.cat([users, crossed_users], dim=1), torch.cat([bundles, crossed_bundles], dim=1)

    def loss(self, batch: Batch) -> Tensor:
        users, bundles = self()
        contrast = self.contrast(users, batch.pairs[0]) + self.contrast(bundles, batch.pairs[1])
        return self.ranking_loss(users, bundles, batch) + self.settings.contrast_weight / 2 * contrast

    def contrast(self, vectors: Tensor, nodes: Tensor) -> Tensor:
        """The cross-entropy of finding each of a node's intents among its own in the other view."""
        routed, crossed = (
            vectors.index_select(0, nodes).view(len(nodes), 2, self.settings.intents, -1).unbind(1)
        )
        return -(routed @ crossed.mT).log_softmax(2).diagonal(dim1=1, dim2=2).mean()
