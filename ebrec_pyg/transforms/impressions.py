"""Impressions change the adjacency, not the model.

A model passes messages from users to targets and back. Both directions follow the interactions, unless one
of these transforms has set the two `reaches` relations (Pérez Maurera, Ferrari Dacrema, Castells and
Cremonesi, "Incorporating Impressions to Graph-Based Recommenders").
"""

from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from ebrec_pyg.data import schema
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.errors import InputError
from ebrec_pyg.nn import Adjacency


def reaches(target: str) -> tuple[schema.EdgeType, schema.EdgeType]:
    """The relations that the transforms set: from targets to users, and from users to targets."""
    return (target, "reaches", "user"), ("user", "reaches", target)


class Directions(NamedTuple):
    """A walk's two steps, each with a row for each user: the paper's A and B.

    A node gathers from the nodes that it reaches, so users aggregate over `to_targets`.
    """

    to_users: Adjacency
    to_targets: Adjacency

    @classmethod
    def of(cls, graph: HeteroData, target: str, interactions: Adjacency) -> "Directions":
        """What a transform has set in the graph, or else the interactions in both directions."""

        def direction(edge_type: schema.EdgeType) -> Adjacency:
            if edge_type not in graph.edge_types:
                return interactions
            pairs, weight = schema.edges(graph, edge_type), graph[edge_type].get("edge_weight")
            pairs = pairs if edge_type[0] == "user" else pairs.flip(0)
            device = interactions.weight.device
            weight = None if weight is None else weight.to(device, torch.float32)
            return Adjacency.from_pairs(pairs.to(device), interactions.shape, weight)

        return cls(*map(direction, reaches(target)))


class WeightedImpressions(BaseTransform):
    """Mix impressions M and interactions R, with a weight for each direction.

    Targets reach users by `a M + (1 - a) R`, and users reach targets by `b M + (1 - b) R`. The result is in
    `edge_index` and `edge_weight` of `(target, "reaches", "user")` and `("user", "reaches", target)`.
    The interactions stay as they are.

    Args:
        a: From 0 to 1, the weight of impressions on the way from targets to users.
        b: The same on the way from users to targets.
        merge: Count every interaction as an impression too. By default M is as logged.
        target: `"item"` or `"bundle"`; by default whichever the graph has impressions of.
    """

    def __init__(
        self, a: float = 0.5, b: float = 0.5, *, merge: bool = False, target: schema.Target | None = None
    ) -> None:
        if not all(isinstance(weight, Real) and 0 <= float(weight) <= 1 for weight in (a, b)):
            raise InputError(f"The weights of impressions lie from 0 to 1; got a={a!r} and b={b!r}.")
        if target not in (None, *schema.TARGETS):
            raise InputError(f"target must be 'item' or 'bundle'; got {target!r}.")
        self.a, self.b, self.merge, self.target = float(a), float(b), bool(merge), target

    def forward(self, data: HeteroData) -> HeteroData:
        data = checked_graph(data)
        wanted = [self.target] if self.target else schema.TARGETS
        targets = [target for target in wanted if schema.has_edges(data, schema.saw(target))]
        if not targets:
            raise InputError(
                f"{type(self).__name__} needs impressions of {self.target or 'items or bundle'}s, and the "
                "graph has none. Pass an impressions table, or leave the transform out."
            )
        for target in targets:
            device = data[schema.saw(target)].edge_index.device
            pairs, shown, taken = self._union(data, target)
            for edge_type, share in zip(reaches(target), (self.a, self.b), strict=True):
                weight = share * shown + (1 - share) * taken
                kept = pairs[:, weight > 0].to(device)
                data[edge_type].edge_index = kept if edge_type[0] == "user" else kept.flip(0)
                data[edge_type].edge_weight = weight[weight > 0].to(device)
        data.transformed = True
        return data

    def _union(self, data: HeteroData, target: str) -> tuple[Tensor, Tensor, Tensor]:
        """Every pair that was shown or taken, with its entries in M and in R."""
        shown = schema.edges(data, schema.saw(target))
        has_clicks = schema.has_edges(data, schema.interacts(target))
        taken = schema.edges(data, schema.interacts(target)) if has_clicks else shown[:, :0]
        count = data[target].num_nodes
        keys, place = schema.pair_keys(torch.cat([shown, taken], dim=1), count).unique(return_inverse=True)
        in_shown = torch.zeros(len(keys)).index_fill_(0, place if self.merge else place[: shown.size(1)], 1)
        in_taken = torch.zeros(len(keys)).index_fill_(0, place[shown.size(1) :], 1)
        return torch.stack([keys // count, keys % count]), in_shown, in_taken

    def arguments(self) -> dict[str, Any]:
        """What the constructor needs to make this transform again."""
        weights = {"a": self.a, "b": self.b} if type(self) is WeightedImpressions else {}
        return weights | {name: value for name in ("merge", "target") if (value := getattr(self, name))}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments().items())
        return f"{type(self).__name__}({arguments})"


class UserProfileImpressions(WeightedImpressions):
    """The UP graph: both directions follow the impressions. See `WeightedImpressions` for the options."""

    def __init__(self, *, merge: bool = False, target: schema.Target | None = None) -> None:
        super().__init__(1, 1, merge=merge, target=target)


class DirectedImpressions(WeightedImpressions):
    """The DG graph: targets reach the users who were shown them, and users the targets that they took."""

    def __init__(self, *, merge: bool = False, target: schema.Target | None = None) -> None:
        super().__init__(1, 0, merge=merge, target=target)
