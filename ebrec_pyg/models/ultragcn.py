from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ebrec_pyg.models.embedding import EmbeddingModel
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.space import Range
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.nn.dense import rows_at
from ebrec_pyg.ranking.sparse import as_rows, top_products
from ebrec_pyg.training import Batch

# How many users share a draw. If a whole batch did, each target would be pushed seldom and too hard.
_GROUP = 16


class UltraGCN(EmbeddingModel):
    """UltraGCN (Mao et al. 2021, https://arxiv.org/abs/2110.15114): a loss in place of propagation.

    Pairs are weighted by their degrees, and a user is also drawn to the targets that go with theirs. The
    weights are those of the authors' code, in which a target can be its own neighbour and a negative can
    be one that the user has. It departs in sharing each draw of negatives among 16 users, and
    in Xavier initialisation.

    Args:
        negatives: Targets drawn uniformly for each pair.
        negative_weight: The weight of a pair's mean loss on them.
        plain_weight: Added to every pair's weight by degrees, positive or negative.
        neighbors: For each target, how many of those that go with it count.
        neighbor_weight: The weight of their loss.
    """

    loss: Literal["pointwise"] = "pointwise"  # type: ignore[assignment]
    negatives: PositiveInt = 256
    negative_weight: PositiveFloat = 5
    plain_weight: NonNegativeFloat = 1
    neighbors: PositiveInt = 10
    neighbor_weight: NonNegativeFloat = 1
    prior: NonNegativeFloat = 0.5

    vectors_per_node = 9
    search_space = {
        **EmbeddingModel.search_space,
        "negative_weight": Range(1.0, 100.0, log=True),
        "plain_weight": Range(0.01, 1.0, log=True),
        "neighbor_weight": Range(1e-3, 3.0, log=True),
    }
    presets = {"youshu": {}}

    def network(self, job: Job) -> Network:
        return UltraGCNNetwork(self, job)


class UltraGCNNetwork(Network):
    def __init__(self, settings: UltraGCN, job: Job) -> None:
        super().__init__(settings, job)
        self.by_user, self.by_target = _factors(self.interactions.row_sum, self.interactions.column_sum)
        self.closeness, self.neighbors = closest_targets(self.interactions, settings.neighbors)

    def loss(self, batch: Batch) -> Tensor:
        users, targets = batch.pairs
        negative = self.settings.negative_weight * self.negative_loss(users)
        return (self.positive_loss(users, targets) + negative) / len(users)

    def positive_loss(self, users: Tensor, targets: Tensor) -> Tensor:
        """Summed over the pairs and their targets' neighbours."""
        liked = torch.cat([targets.unsqueeze(1), self.neighbors[targets]], dim=1)
        own = self.weight(users, targets).unsqueeze(1)
        weights = torch.cat([own, self.settings.neighbor_weight * self.closeness[targets]], dim=1)
        return (weights * F.softplus(-self.scores(users.unsqueeze(1), liked).squeeze(1))).sum()

    def negative_loss(self, users: Tensor) -> Tensor:
        """Summed over the users, repeats included."""
        groups, counts = (
            F.pad(column, (0, -len(column) % _GROUP)).view(-1, _GROUP)
            for column in users.unique(return_counts=True)
        )
        shape = len(groups), self.settings.negatives
        drawn = torch.randint(len(self.targets), shape, generator=self.random, device=users.device)
        weights = self.weight(groups.unsqueeze(2), drawn.unsqueeze(1))
        return ((weights * F.softplus(self.scores(groups, drawn))).mean(2) * counts).sum()

    def scores(self, users: Tensor, targets: Tensor) -> Tensor:
        """`[n, u, t]`, from `[n, u]` and `[n, t]` positions."""
        return rows_at(self.users, users) @ rows_at(self.targets, targets).mT

    def weight(self, users: Tensor, targets: Tensor) -> Tensor:
        return self.settings.plain_weight + self.by_user[users] * self.by_target[targets]


def closest_targets(interactions: Adjacency, count: int) -> tuple[Tensor, Tensor]:
    """For each target, the weights and positions of its neighbours. Places left over weigh nothing."""
    degrees = (interactions.T @ interactions.row_sum.unsqueeze(1)).squeeze(1)
    left, right = (
        interactions.scaled(factor[interactions.pairs[1]]) for factor in _factors(degrees, degrees)
    )
    count = min(count, len(degrees))
    weights, positions = as_rows(top_products(left.T.to_scipy(), right.to_scipy(), count), count)
    return weights.to(degrees.device), positions.to(degrees.device)


def _factors(row_degrees: Tensor, column_degrees: Tensor) -> tuple[Tensor, Tensor]:
    """An entry's weight is its row's factor times its column's. A row of degree zero has no entry."""
    return (row_degrees + 1).sqrt() / row_degrees.clamp(min=1), (column_degrees + 1).rsqrt()
