"""The baseline where no checkout is given: the same CrossCBR, on PyG's stock layers."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import LGConv, SimpleConv

import ebrec_pyg as eb
from ebrec_pyg.models.base import Job
from ebrec_pyg.models.crosscbr import CrossCBRNetwork, Relations
from ebrec_pyg.nn import Adjacency


class StockCrossCBR(eb.CrossCBR):
    def network(self, job: Job) -> CrossCBRNetwork:
        return StockNetwork(self, job)


class StockNetwork(CrossCBRNetwork):
    def __init__(self, settings: eb.CrossCBR, job: Job) -> None:
        super().__init__(settings, job)
        self.stock_conv, self.stock_pool = LGConv(), SimpleConv("mean")

    def encode(self, others: Tensor, to_users: Adjacency, from_users: Adjacency) -> tuple[Tensor, Tensor]:
        count = len(self.users)
        offset = torch.tensor([[0], [count]], device=others.device)
        edge_index = torch.cat([(_kept(to_users) + offset).flip(0), _kept(from_users) + offset], dim=1)
        hop = total = torch.cat([self.users, others])
        for _ in range(self.settings.layers):
            hop = self.stock_conv(hop, edge_index)
            total = total + F.normalize(hop)
        return total[:count], total[count:]

    def pool(self, items: Tensor, edges: Relations, hidden: Tensor | None) -> Tensor:
        contents = edges.items_to_bundles
        return self.stock_pool((items, None), _kept(contents).flip(0), size=contents.shape[::-1])


def _kept(edges: Adjacency) -> Tensor:
    return edges.pairs[:, edges.weight != 0]
