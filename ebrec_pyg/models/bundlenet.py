from dataclasses import dataclass
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.space import Range
from ebrec_pyg.models.three_tables import ThreeTableModel, ThreeTableNetwork
from ebrec_pyg.nn import Adjacency, SparseConv, bpr_loss, seeded
from ebrec_pyg.nn.dense import rows_at
from ebrec_pyg.training import Batch, SideTask

# Ranking holds a hidden layer for every bundle and user of a block. This many numbers stay in the cache.
_BLOCK = 2**20


@dataclass(frozen=True, eq=False)
class MLPScores:
    """Users and targets after their halves of an MLP's first layer, and its second."""

    users: Tensor
    targets: Tensor
    head: Tensor

    def __call__(self, users: Tensor) -> Tensor:
        blocks = self.users[users].split(max(1, _BLOCK // self.targets.numel()))
        return torch.cat([_scores(block, self.targets, self.head) for block in blocks])


class BundleNet(ThreeTableModel):
    """BundleNet (Deng et al. 2020, https://arxiv.org/abs/2104.05307): an R-GCN over all three tables.

    An MLP scores a pair from both nodes' layers, and a step's own pairs are taken out of the graph. This
    follows the paper, not the released code, which has no item task. It departs in training the item task
    beside the bundle task instead of before it, in leaving out the sigmoid on the scores, and in starting
    the tables from a standard normal.

    Args:
        layers: Hops over the six relations.
        hidden: The width of the MLP's hidden layer.
        item_weight: The weight of the item task.
        batch_size: Since a batch is hidden, it is at most the default share of the pairs.
    """

    layers: PositiveInt = 2
    hidden: PositiveInt = 64
    item_weight: NonNegativeFloat = 1
    dim: PositiveInt = 32
    patience: PositiveInt | None = 15
    loss: Literal["bpr"] = "bpr"

    steps_per_epoch = 8
    scores = MLPScores
    vectors_per_node = 20
    search_space = {
        **ThreeTableModel.search_space,
        "layers": Range(1, 3),
        "item_weight": Range(0.1, 3.0, log=True),
    }
    presets = {"youshu": {"lr": 3e-2, "patience": 6}}

    def hides_batch(self) -> bool:
        return True

    def network(self, job: Job) -> Network:
        return BundleNetNetwork(self, job)


class BundleNetNetwork(ThreeTableNetwork):
    def __init__(self, settings: BundleNet, job: Job) -> None:
        super().__init__(settings, job)
        dim, self.conv = settings.dim, SparseConv()
        # Xavier's tables are so small that the MLPs rest on popularity for hundreds of steps.
        for table in self.parameters():
            torch.nn.init.normal_(table, generator=self.random)
        # A node type hears itself and the two others. One matrix holds the three relations' weights.
        self.linears: Any = torch.nn.ModuleList(
            torch.nn.ModuleList(seeded.linear(3 * dim, dim, self.random) for _ in range(3))
            for _ in range(settings.layers)
        )
        self.bundle_mlp, self.item_mlp = PairMLP(settings, self.random), PairMLP(settings, self.random)
        self.item_task = SideTask(self.user_item.pairs, self.user_item.shape, self.random)

    def forward(self) -> tuple[Tensor, ...]:
        users, bundles, _ = self.encode(self.interactions, self.user_item)
        return self.bundle_mlp(users, bundles)

    def loss(self, batch: Batch) -> Tensor:
        side = self.item_task.draw(batch)
        users, bundles, items = self.encode(
            self.interactions.without(batch.pairs), self.user_item.without(side.pairs if side else None)
        )
        loss = self.bundle_mlp.loss(users, bundles, batch)
        return loss + self.settings.item_weight * self.item_mlp.loss(users, items, side) if side else loss

    def encode(self, user_bundle: Adjacency, user_item: Adjacency) -> list[Tensor]:
        """Users, bundles and items, each as its layers side by side."""
        contents, layers = self.bundle_item, []
        nodes: list[Tensor] = [self.users, self.targets, self.items]
        for linears in self.linears:
            users, bundles, items = nodes
            heard = (
                [users, self.mean(bundles, user_bundle), self.mean(items, user_item)],
                [bundles, self.mean(users, user_bundle.T), self.mean(items, contents)],
                [items, self.mean(users, user_item.T), self.mean(bundles, contents.T)],
            )
            nodes = [
                linear(torch.cat(parts, dim=1)).relu_() for linear, parts in zip(linears, heard, strict=True)
            ]
            layers.append(nodes)
        return [torch.cat(of_type, dim=1) for of_type in zip(*layers, strict=True)]

    def mean(self, x: Tensor, edges: Adjacency) -> Tensor:
        return self.conv(x, edges.row_mean)


class PairMLP(torch.nn.Module):
    """Two layers on `[user | target]`. The first is kept in halves, so that each node passes it once."""

    def __init__(self, settings: BundleNet, random: torch.Generator) -> None:
        super().__init__()
        width = settings.layers * settings.dim
        self.for_users = seeded.linear(width, settings.hidden, random)
        self.for_targets = seeded.linear(width, settings.hidden, random, bias=False)
        self.head = seeded.linear(settings.hidden, 1, random, bias=False)

    def forward(self, users: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.for_users(users), self.for_targets(targets), self.head.weight[0]

    def loss(self, users: Tensor, targets: Tensor, batch: Batch) -> Tensor:
        scores = _scores(*self(rows_at(users, batch.pairs[0]), rows_at(targets, batch.candidates)))
        return bpr_loss(scores[:, 0], scores[:, 1:])


def _scores(users: Tensor, targets: Tensor, head: Tensor) -> Tensor:
    """`[n, m]`, from `[n, hidden]` users and `[m, hidden]` or `[n, m, hidden]` targets."""
    return (users.unsqueeze(1) + targets).relu_() @ head
