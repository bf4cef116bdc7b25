from typing import Annotated, TypeAlias

import torch
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.space import Range
from ebrec_pyg.models.three_tables import ThreeTableModel, ThreeTableNetwork
from ebrec_pyg.nn import Adjacency, BundleItemPool, LightGCNConv, info_nce_loss, unit
from ebrec_pyg.training import Batch

# The contrast is quadratic in its rows. A batch is in random order, so its first rows are a fair sample.
_CONTRAST_PAIRS = 2048
# How many places a window of the noise table can start at.
_NOISE_OFFSETS = 4096

_AUTHORS_TRAINING = {
    "temperature": 0.2,
    "lr": 1e-3,
    "weight_decay": 1e-5,
    "batch_size": 2048,
    "negatives": 1,
    "epochs": 50,
    "averaging": 0,
    "patience": None,
}

_FROM_TEXT = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
Weights: TypeAlias = Annotated[tuple[NonNegativeFloat, ...], _FROM_TEXT]
ForEachTable: TypeAlias = Annotated[tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat], _FROM_TEXT]


class MultiCBR(ThreeTableModel):
    """MultiCBR (Ma et al. 2023, https://arxiv.org/abs/2311.16751): three views, fused before the contrast.

    Each table is a view. Where a table lacks users or bundles, they are the mean of their items. This
    follows the authors' code: one noisy pass is contrasted with itself, which only pushes nodes apart,
    where the paper contrasts two. It departs in reading its noise from a random window of one table.
    The presets `netease` and `ifashion` are the authors' settings, and `youshu` is tuned for this library.

    Args:
        view_weights: For the user-bundle, user-item and bundle-item views, in that order.
        user_bundle_hops, user_item_hops, bundle_item_hops: The weights of a node's own vector and of each
            hop. Their number sets the view's depth.
        noise: For the same three tables, the length of the noise on whatever passes over them.
        contrast_weight: The weight of the contrastive loss.
        temperature: Its temperature.
    """

    view_weights: ForEachTable = (0.35, 0.15, 0.5)
    user_bundle_hops: Weights = Field(default=(0.7, 0.2, 0.1), min_length=1)
    user_item_hops: Weights = Field(default=(0.6, 0.2, 0.2), min_length=1)
    bundle_item_hops: Weights = Field(default=(0.6, 0.1, 0.3), min_length=1)
    noise: ForEachTable = (0.2, 0.1, 0.1)
    contrast_weight: NonNegativeFloat = 0.04
    temperature: PositiveFloat = 0.23
    lr: PositiveFloat = 3e-2
    prior: NonNegativeFloat = 0.35

    vectors_per_node = 20
    search_space = {
        **ThreeTableModel.search_space,
        "view_weights": [(0.35, 0.15, 0.5), (0.5, 0.2, 0.3), (0.1, 0.2, 0.7)],
        "contrast_weight": Range(0.01, 0.3, log=True),
        "temperature": Range(0.1, 0.5),
    }
    presets = {
        "youshu": {"negatives": 16, "averaging": 0.95, "patience": 5},
        "netease": {
            **_AUTHORS_TRAINING,
            "view_weights": (0.5, 0.2, 0.3),
            "user_bundle_hops": (0.35, 0.15, 0.5),
            "user_item_hops": (0.25, 0.65, 0.1),
            "bundle_item_hops": (0.4, 0.4, 0.2),
            "noise": (0, 0, 0.2),
            "contrast_weight": 0.05,
        },
        "ifashion": {
            **_AUTHORS_TRAINING,
            "view_weights": (0.1, 0.2, 0.7),
            "user_bundle_hops": (0.5, 0.5, 0),
            "user_item_hops": (0.3, 0.2, 0.5),
            "bundle_item_hops": (0.5, 0.5, 0),
            "noise": (0.05, 0, 0.15),
            "contrast_weight": 0.1,
        },
    }

    def network(self, job: Job) -> Network:
        return MultiCBRNetwork(self, job)


class MultiCBRNetwork(ThreeTableNetwork):
    def __init__(self, settings: MultiCBR, job: Job) -> None:
        super().__init__(settings, job)
        self.conv, self.pool = LightGCNConv(), BundleItemPool()
        # Drawing new noise for every hop would take longer than the hops do.
        rows = max(map(len, (self.users, self.targets, self.items))) + _NOISE_OFFSETS
        self.directions = unit(torch.rand(rows, settings.dim, generator=self.random, device=job.device))

    def forward(self, noise: ForEachTable = (0, 0, 0)) -> tuple[Tensor, Tensor]:
        settings, (on_taken, on_used, on_contents) = self.settings, noise
        taken = self.encode(self.users, self.targets, self.interactions, settings.user_bundle_hops, on_taken)
        users, items = self.encode(self.users, self.items, self.user_item, settings.user_item_hops, on_used)
        used = users, self.noisy(self.pool(items, self.bundle_item), on_contents)
        bundles, items = self.encode(
            self.targets, self.items, self.bundle_item, settings.bundle_item_hops, on_contents
        )
        contents = self.noisy(self.pool(items, self.user_item), on_used), bundles
        users, bundles = (
            _weighted(views, settings.view_weights) for views in zip(taken, used, contents, strict=True)
        )
        return users, bundles

    def loss(self, batch: Batch) -> Tensor:
        settings = self.settings
        users, bundles = self(settings.noise)
        contrast = sum(
            info_nce_loss(vectors, vectors, settings.temperature, nodes)
            for vectors, nodes in zip((users, bundles), batch.pairs[:, :_CONTRAST_PAIRS], strict=True)
        )
        return self.ranking_loss(users, bundles, batch) + settings.contrast_weight / 2 * contrast

    def encode(
        self, rows: Tensor, columns: Tensor, edges: Adjacency, weights: Weights, noise: float
    ) -> tuple[Tensor, Tensor]:
        """Each node's own vector and every hop's at length 1, weighted."""
        row_sum, column_sum = weights[0] * rows, weights[0] * columns
        for weight in weights[1:]:
            rows, columns = self.conv(columns, edges), self.conv(rows, edges.T)
            rows, columns = self.noisy(rows, noise), self.noisy(columns, noise)
            row_sum, column_sum = unit(rows, row_sum, weight), unit(columns, column_sum, weight)
        return row_sum, column_sum

    def noisy(self, x: Tensor, length: float) -> Tensor:
        """Each row moved by `length`, in a random direction within its own orthant."""
        if not length:
            return x
        start = int(torch.randint(_NOISE_OFFSETS, (), generator=self.random, device=x.device))
        return x.addcmul(x.detach().sign(), self.directions[start : start + len(x)], value=length)


def _weighted(views: tuple[Tensor, ...], weights: Weights) -> Tensor:
    first, second, third = views
    return (weights[0] * first).add(second, alpha=weights[1]).add(third, alpha=weights[2])
