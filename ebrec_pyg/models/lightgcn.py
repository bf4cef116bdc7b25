from functools import reduce

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ebrec_pyg.models.embedding import EmbeddingModel
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.space import Range
from ebrec_pyg.nn import LightGCNConv
from ebrec_pyg.transforms import Directions


class LightGCN(EmbeddingModel):
    """LightGCN (He et al. 2020, https://arxiv.org/abs/2002.02126): the mean of a node's smoothed vectors.

    It departs from the paper in putting L2 on the whole tables instead of the batch's rows.

    Args:
        layers: Hops over the interactions.
    """

    layers: PositiveInt = 3
    lr: PositiveFloat = 3e-2
    prior: NonNegativeFloat = 0.1

    follows_impressions = True
    search_space = {**EmbeddingModel.search_space, "layers": Range(1, 4)}
    presets = {"youshu": {}}

    def network(self, job: Job) -> Network:
        return LightGCNNetwork(self, job)


class LightGCNNetwork(Network, replayable=True):
    def __init__(self, settings: EmbeddingModel, job: Job) -> None:
        super().__init__(settings, job)
        self.conv = LightGCNConv()
        self.edges = Directions.of(job.graph, job.target, self.interactions)

    def hops(self, edges: Directions | None = None) -> tuple[list[Tensor], list[Tensor]]:
        """The users' and the targets' vectors after 0, 1, ... hops, by default over `self.edges`."""
        edges = edges or self.edges
        users: list[Tensor] = [self.users]
        targets: list[Tensor] = [self.targets]
        for hop in range(self.settings.layers):
            users.append(self.conv(targets[hop], edges.to_targets))
            targets.append(self.conv(users[hop], edges.to_users.T))
        return users, targets

    def forward(self, edges: Directions | None = None) -> tuple[Tensor, Tensor]:
        users, targets = self.hops(edges)
        return total(users).div_(len(users)), total(targets).div_(len(targets))


def total(hops: list[Tensor]) -> Tensor:
    """In place, since a pass that writes a new table costs more than the sum."""
    return reduce(Tensor.add_, hops[2:], hops[0] + hops[1]) if len(hops) > 1 else hops[0]
