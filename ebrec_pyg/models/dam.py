from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.settings import Share
from ebrec_pyg.models.space import Range
from ebrec_pyg.models.three_tables import ThreeTableModel, ThreeTableNetwork
from ebrec_pyg.nn import Adjacency, AttentionPool, bpr_loss, seeded
from ebrec_pyg.nn.dense import rows_at
from ebrec_pyg.training import Batch, SideTask

# Ranking holds a vector for every item and user of a block. This many numbers stay near the cache.
_BLOCK = 2**23


@dataclass(frozen=True, eq=False)
class AttentiveScores:
    users: Tensor
    targets: Tensor
    items: Tensor
    keys: Tensor
    contents: Tensor
    first: Tensor
    first_bias: Tensor
    second: Tensor
    second_bias: Tensor
    head: Tensor

    def __call__(self, users: Tensor) -> Tensor:
        contents, pool, scores = self._contents, self._pool, []
        for block in self.users[users].split(max(1, _BLOCK // (self.items.numel() + self.targets.numel()))):
            bundles = pool.every_bundle(self.items, self.keys, contents, block) + self.targets.unsqueeze(1)
            scores.append(self.hidden(block, bundles) @ self.head)
        return torch.cat(scores, dim=1).T

    @cached_property
    def _contents(self) -> Adjacency:
        return Adjacency.from_pairs(self.contents, (len(self.targets), len(self.items)))

    @cached_property
    def _pool(self) -> AttentionPool:
        return AttentionPool()

    def hidden(self, users: Tensor, others: Tensor, drop: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        """The shared layers on `[users | others]`. The two broadcast, so a user's half is multiplied once."""
        for_users, for_others = self.first.chunk(2, dim=1)
        first = F.linear(others, for_others).add_(F.linear(users, for_users, self.first_bias))
        return drop(F.linear(drop(first.relu_()), self.second, self.second_bias).relu_())


class DAM(ThreeTableModel):
    """DAM (Chen et al. 2019, "Matching User with Item Set"): attention over a bundle's items, and an MLP.

    A bundle's vector depends on who is looking, so ranking costs far more than a dot product does. The
    MLP's two hidden layers are shared with a second task, which ranks items.

    This follows the authors' code, without the ReLU on the scores, which can tie them all at zero. It
    departs in adding the two tasks' losses instead of alternating, and in Xavier initialisation.

    Args:
        item_weight: The weight of the item task.
        dropout: The share of each hidden layer dropped in training.
    """

    item_weight: NonNegativeFloat = 1
    dropout: Share = 0.1
    dim: PositiveInt = 16
    loss: Literal["bpr"] = "bpr"

    steps_per_epoch = 32
    scores = AttentiveScores
    search_space = {
        **ThreeTableModel.search_space,
        "dropout": Range(0.0, 0.5),
        "item_weight": Range(0.1, 3.0, log=True),
    }
    presets = {"youshu": {"batch_size": 512, "epochs": 15}}

    def network(self, job: Job) -> Network:
        return DAMNetwork(self, job)


class DAMNetwork(ThreeTableNetwork):
    def __init__(self, settings: DAM, job: Job) -> None:
        super().__init__(settings, job)
        width = 2 * settings.dim
        self.keys, self.pool = self.table(len(self.items)), AttentionPool()
        self.first, self.second = (seeded.linear(width, width, self.random) for _ in range(2))
        self.head, self.item_head = (seeded.linear(width, 1, self.random, bias=False) for _ in range(2))
        self.item_task = SideTask(self.user_item.pairs, self.user_item.shape, self.random)
        self.contents = self.bundle_item.pairs.int()

    def forward(self) -> tuple[Tensor, ...]:
        layers = self.first.weight, self.first.bias, self.second.weight, self.second.bias, self.head.weight[0]
        return self.users, self.targets, self.items, self.keys, self.contents, *layers

    def loss(self, batch: Batch) -> Tensor:
        bundles = batch.candidates
        queries = rows_at(self.users, batch.pairs[0].repeat_interleave(bundles.size(1)))
        pooled = self.pool(self.items, self.keys, self.bundle_item, queries, bundles.flatten())
        vectors = rows_at(self.targets, bundles) + pooled.unflatten(0, bundles.shape)
        loss = self.task_loss(vectors, self.head, batch)
        if side := self.item_task.draw(batch):
            items = rows_at(self.items, side.candidates)
            loss = loss + self.settings.item_weight * self.task_loss(items, self.item_head, side)
        return loss

    def task_loss(self, candidates: Tensor, head: torch.nn.Linear, batch: Batch) -> Tensor:
        users = rows_at(self.users, batch.pairs[0]).unsqueeze(1)
        scores = head(AttentiveScores(*self()).hidden(users, candidates, self.drop)).squeeze(2)
        return bpr_loss(scores[:, 0], scores[:, 1:])

    def drop(self, x: Tensor) -> Tensor:
        return seeded.dropout(x, self.settings.dropout, self.random)
