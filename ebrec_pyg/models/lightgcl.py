import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ebrec_pyg.models.embedding import EmbeddingModel
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.lightgcn import LightGCN, LightGCNNetwork, total
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.space import Range
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.nn.contrast import ANCHOR_PAIRS, against_all
from ebrec_pyg.training import Batch


class LightGCL(EmbeddingModel):
    """LightGCL (Cai et al. 2023, https://arxiv.org/abs/2302.08191): LightGCN against a low-rank view.

    This follows the authors' current code, without its optional edge dropout: hops are summed, and the
    contrast uses raw dot products against all nodes. It departs in anchoring on at most 1,024 pairs a
    step, and in sampling the nodes where there are more than `softmax_limit`.

    Args:
        layers: Hops over the interactions.
        rank: The rank of the second view's adjacency.
        contrast_weight: The weight of the contrastive loss.
        temperature: Its temperature.
    """

    layers: PositiveInt = 2
    rank: PositiveInt = 5
    contrast_weight: NonNegativeFloat = 0.02
    temperature: PositiveFloat = 1
    prior: NonNegativeFloat = 3

    vectors_per_node = 16
    search_space = {
        **LightGCN.search_space,
        "contrast_weight": Range(1e-3, 0.3, log=True),
        "temperature": Range(0.2, 3.0, log=True),
    }
    presets = {"youshu": {}}

    def network(self, job: Job) -> Network:
        return LightGCLNetwork(self, job)


class LightGCLNetwork(LightGCNNetwork):
    def __init__(self, settings: LightGCL, job: Job) -> None:
        super().__init__(settings, job)
        self.left, self.right = low_rank(self.interactions.symmetric, settings.rank, self.random)

    def forward(self) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        users, targets = self.hops()
        return total(users), total(targets)

    def loss(self, batch: Batch) -> Tensor:
        user_hops, target_hops = self.hops()
        users, targets = total(user_hops), total(target_hops)
        # The low-rank view reads the main view's previous hop, so its hops add up to a single product.
        smooth_users = self.users + self.left @ (self.right.T @ total(target_hops[:-1]))
        smooth_targets = self.targets + self.right @ (self.left.T @ total(user_hops[:-1]))
        anchor_users, positives = batch.pairs[:, :ANCHOR_PAIRS]
        anchor_targets = torch.cat([positives, batch.negatives[:ANCHOR_PAIRS, :1].flatten()])
        contrast = self.contrast(smooth_users, users, anchor_users)
        contrast = contrast + self.contrast(smooth_targets, targets, anchor_targets)
        return self.ranking_loss(users, targets, batch) + self.settings.contrast_weight * contrast

    def contrast(self, smooth: Tensor, main: Tensor, nodes: Tensor) -> Tensor:
        distinct, counts = nodes.unique(return_counts=True)
        anchors = smooth.index_select(0, distinct) / self.settings.temperature
        matching = (anchors * main.index_select(0, distinct)).sum(1).clamp(-5, 5)
        normaliser = against_all(anchors, main, distinct, counts, self.settings.softmax_limit, self.random)
        return normaliser - (matching * counts).sum() / len(nodes)


def low_rank(matrix: Adjacency, rank: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """Factors with `left @ right.T` close to the matrix, by randomised SVD (Halko et al. 2011).

    `torch.svd_lowrank` does the same, but draws from the caller's global random state.
    """
    right = torch.randn(
        matrix.shape[1], min(rank + 10, *matrix.shape), generator=random, device=random.device
    )
    for _ in range(8):
        basis = torch.linalg.qr(matrix @ right).Q
        right = matrix.T @ basis
    right, strengths, rotation = torch.linalg.svd(right, full_matrices=False)
    return (basis @ rotation.T * strengths)[:, :rank], right[:, :rank]
