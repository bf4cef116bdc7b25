from typing import Any, NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.settings import Share
from ebrec_pyg.models.space import Range
from ebrec_pyg.models.three_tables import ThreeTableModel, ThreeTableNetwork
from ebrec_pyg.nn import Adjacency, BundleItemPool, LightGCNConv, info_nce_loss, unit
from ebrec_pyg.training import Batch
from ebrec_pyg.transforms import Directions

# The contrast is quadratic in its rows. A batch is in random order, so its first rows are a fair sample.
_CONTRAST_PAIRS = 4096


def authors_training(
    dropout: tuple[float, float, float], weight_decay: float, contrast: tuple[float, float], **rest: Any
) -> dict[str, Any]:
    """Settings of the published recipe: BPR for every epoch, with nothing hidden and nothing averaged."""
    recipe = {"loss": "bpr", "hide_batch": False, "averaging": 0, "patience": None, "dim": 64, "layers": 1}
    recipe |= zip(("user_item_dropout", "user_bundle_dropout", "bundle_item_dropout"), dropout, strict=True)
    recipe |= zip(("contrast_weight", "temperature"), contrast, strict=True)
    return recipe | {"lr": 1e-3, "negatives": 1, "epochs": 100, "weight_decay": weight_decay} | rest


class CrossCBR(ThreeTableModel):
    """CrossCBR (Ma et al. 2022, https://arxiv.org/abs/2206.00242): two views, pulled together by contrast.

    The bundle level is LightGCN on user-bundle pairs. The item level is LightGCN on user-item pairs, and
    a bundle there is the mean of its items. A score is the sum of the two levels' dot products.

    Args:
        layers: Hops in each view.
        contrast_weight: The weight of the contrastive loss between the views.
        temperature: Its temperature.
        user_item_dropout, user_bundle_dropout, bundle_item_dropout: Shares of edges dropped each epoch.
        hide_batch: Take a step's own pairs out of the graph, so that the model cannot read its answer.
            A batch is then at most the default share of the pairs.
    """

    layers: PositiveInt = 1
    contrast_weight: NonNegativeFloat = 0.04
    temperature: PositiveFloat = 0.25
    user_item_dropout: Share = 0.2
    user_bundle_dropout: Share = 0.2
    bundle_item_dropout: Share = 0.2
    hide_batch: bool = False
    prior: NonNegativeFloat = 4

    follows_impressions = True
    search_space = {
        "lr": Range(3e-3, 3e-2, log=True),
        "prior": Range(0.5, 50.0, log=True),
        "contrast_weight": Range(0.01, 0.5, log=True),
        "temperature": Range(0.1, 0.5),
        "user_item_dropout": Range(0.0, 0.7),
        "user_bundle_dropout": Range(0.0, 0.7),
        "bundle_item_dropout": Range(0.0, 0.5),
    }
    presets = {
        "youshu": authors_training((0.2, 0.2, 0.2), 1e-4, (0.04, 0.25), batch_size=2048),
        "netease": authors_training((0.1, 0.3, 0.1), 1e-4, (0.1, 0.25), batch_size=2048, epochs=50),
        "ifashion": authors_training((0.2, 0.2, 0.0), 4e-5, (0.25, 0.2), batch_size=2048, epochs=50),
    }

    def hides_batch(self) -> bool:
        return self.hide_batch

    def network(self, job: Job) -> Network:
        return CrossCBRNetwork(self, job)


class Relations(NamedTuple):
    """The edges of one pass. Each direction of a relation has its own dropout, and so its own copy."""

    items_to_users: Adjacency
    users_to_items: Adjacency
    bundles_to_users: Adjacency
    users_to_bundles: Adjacency
    items_to_bundles: Adjacency


class Views(NamedTuple):
    """The nodes of one type at both levels."""

    item_level: Tensor
    bundle_level: Tensor


class CrossCBRNetwork(ThreeTableNetwork, replayable=True):
    def __init__(self, settings: CrossCBR, job: Job) -> None:
        super().__init__(settings, job)
        by_item = Directions.of(job.graph, "item", self.user_item)
        by_bundle = Directions.of(job.graph, "bundle", self.interactions)
        self.conv, self.item_pool = LightGCNConv(), BundleItemPool()
        self.intact = self.dropped = Relations(
            items_to_users=by_item.to_targets,
            users_to_items=by_item.to_users,
            bundles_to_users=by_bundle.to_targets,
            users_to_bundles=by_bundle.to_users,
            items_to_bundles=self.bundle_item,
        )

    def start_epoch(self) -> None:
        settings = self.settings
        shares = (
            2 * [settings.user_item_dropout]
            + 2 * [settings.user_bundle_dropout]
            + [settings.bundle_item_dropout]
        )
        self.dropped = Relations(
            *(edges.dropout(share, self.random) for edges, share in zip(self.intact, shares, strict=True))
        )

    def forward(self) -> tuple[Tensor, Tensor]:
        users, bundles = self.views(self.intact, hidden=None)
        return torch.cat(users, dim=1), torch.cat(bundles, dim=1)

    def loss(self, batch: Batch) -> Tensor:
        settings = self.settings
        users, bundles = self.views(self.dropped, batch.pairs if settings.hide_batch else None)
        loss = self.ranking_loss(torch.cat(users, dim=1), torch.cat(bundles, dim=1), batch)
        if settings.contrast_weight:
            for views, nodes in zip((users, bundles), batch.pairs[:, :_CONTRAST_PAIRS], strict=True):
                loss = loss + settings.contrast_weight / 2 * info_nce_loss(
                    *views, settings.temperature, nodes
                )
        return loss

    def views(self, edges: Relations, hidden: Tensor | None) -> tuple[Views, Views]:
        """Users and bundles at both levels, without the `hidden` user-bundle pairs."""
        item_users, items = self.encode(self.items, edges.items_to_users, edges.users_to_items)
        bundle_users, bundles = self.encode(
            self.targets, edges.bundles_to_users.without(hidden), edges.users_to_bundles.without(hidden)
        )
        return Views(item_users, bundle_users), Views(self.pool(items, edges, hidden), bundles)

    def encode(self, others: Tensor, to_users: Adjacency, from_users: Adjacency) -> tuple[Tensor, Tensor]:
        """Each node's own vector, plus every hop's at length 1. Both matrices have a row for each user."""
        users: Tensor = self.users
        user_hop, other_hop = users, others
        for _ in range(self.settings.layers):
            user_hop, other_hop = self.conv(other_hop, to_users), self.conv(user_hop, from_users.T)
            users, others = unit(user_hop, plus=users), unit(other_hop, plus=others)
        return users, others

    def pool(self, items: Tensor, edges: Relations, hidden: Tensor | None) -> Tensor:
        """The bundles at the item level."""
        return self.item_pool(items, edges.items_to_bundles)
