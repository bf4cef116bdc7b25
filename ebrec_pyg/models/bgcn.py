from collections.abc import Iterable
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.settings import Share
from ebrec_pyg.models.space import Range
from ebrec_pyg.models.three_tables import ThreeTableModel, ThreeTableNetwork
from ebrec_pyg.nn import BundleItemPool, LoopedConv, seeded, unit
from ebrec_pyg.training import Batch, HardNegatives


class BGCN(ThreeTableModel):
    """BGCN (Chang et al. 2020, https://arxiv.org/abs/2005.03475): graph convolution at two levels.

    The item level runs on user-item pairs, and a bundle there is the mean of its items. The bundle level
    runs on user-bundle pairs and the overlap of bundles. A second stage trains on hard negatives.

    This follows the authors' code, whose layers widen, rather than the paper's neighbour means. It departs
    in putting L2 on the parameters instead of the batch's final vectors, in seeking hard negatives
    among 512 bundles drawn each epoch, and in running the second stage at a tenth of the learning rate.

    Args:
        layers: Hops at each level.
        dropout: The share of each layer's output dropped in training.
        hard_share: The share of hard negatives in the second stage. 0 leaves that stage out, as does the
            softmax loss, which has no negatives. `epochs` and `patience` hold for each stage.
        hard_top: The share of bundles, by items in common, that counts as hard.
    """

    layers: PositiveInt = 2
    dropout: Share = 0.3
    hard_share: Annotated[float, Field(ge=0, le=1)] = 0.8
    hard_top: Annotated[float, Field(gt=0, le=1)] = 0.3
    lr: PositiveFloat = 3e-2
    prior: NonNegativeFloat = 3
    patience: PositiveInt | None = 5

    steps_per_epoch = 8
    vectors_per_node = 30
    search_space = {
        **ThreeTableModel.search_space,
        "layers": Range(1, 2),
        "dropout": Range(0.0, 0.5),
        "hard_share": [0, 0.2, 0.8],
    }
    presets = {"youshu": {"hard_share": 0.2, "epochs": 14, "patience": 3}}

    def network(self, job: Job) -> Network:
        return BGCNNetwork(self, job)

    def stages(self, network: Any, batches: Iterable[Batch]) -> list[Iterable[Batch]]:
        if not self.hard_share or self.loss != "bpr":
            return [batches]
        tables = network.interactions, network.user_item, network.bundle_item
        return [batches, HardNegatives(batches, *tables, self.hard_share, self.hard_top, network.random)]


class BGCNNetwork(ThreeTableNetwork):
    def __init__(self, settings: BGCN, job: Job) -> None:
        super().__init__(settings, job)
        self.item_level = Level(LoopedConv(self.user_item), settings, self.random)
        self.bundle_level = Level(LoopedConv(self.interactions, self.bundle_item), settings, self.random)
        self.pool = BundleItemPool()

    def forward(self, dropout: float = 0) -> tuple[Tensor, Tensor]:
        item_users, items = self.item_level(self.users, self.items, dropout)
        bundle_users, bundles = self.bundle_level(self.users, self.targets, dropout)
        pooled = unit(torch.cat([self.pool(part, self.bundle_item) for part in items], dim=1))
        return torch.cat([*item_users, *bundle_users], dim=1), torch.cat([pooled, *bundles], dim=1)

    def loss(self, batch: Batch) -> Tensor:
        users, bundles = self(self.settings.dropout)
        return self.ranking_loss(users, bundles, batch)


class Level(torch.nn.Module):
    def __init__(self, conv: LoopedConv, settings: BGCN, random: torch.Generator) -> None:
        super().__init__()
        self.conv, self.random, dim = conv, random, settings.dim
        self.linears: Any = torch.nn.ModuleList(
            seeded.linear(dim * (layer + 1), dim, random) for layer in range(settings.layers)
        )

    def forward(self, users: Tensor, others: Tensor, dropout: float) -> tuple[list[Tensor], list[Tensor]]:
        """For both kinds of node, their own vectors and then each layer's at length 1."""
        hops, outputs = [users, others], ([users], [others])
        for linear in self.linears:
            # The weights commute with the hop. Applied first, they keep the sparse product narrow.
            messages = self.conv(*(F.linear(hop, linear.weight) for hop in hops))
            for side, message in enumerate(messages):
                wider = torch.cat([F.leaky_relu(message + linear.bias), hops[side]], dim=1)
                hops[side] = seeded.dropout(wider, dropout, self.random)
                outputs[side].append(unit(hops[side]))
        return outputs
