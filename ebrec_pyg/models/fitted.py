"""All that `fit` produces, and that a saved model holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import pandas as pd
import torch
from torch import Tensor

from ebrec_pyg.data import IdMap, schema
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.ranking import Catalogue

Profiles: TypeAlias = dict[schema.EdgeType, Adjacency]
"""What some users took, used and saw: for each relation, a matrix with a row for each of them."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """`relations` are those that the model reads when it serves, and `ids` cover their node types."""

    target: schema.Target
    ids: dict[str, IdMap]
    relations: dict[schema.EdgeType, Adjacency]
    tensors: dict[str, Tensor]
    history: pd.DataFrame
    seed: int
    versions: dict[str, str]

    @cached_property
    def catalogue(self) -> Catalogue:
        seen = self.relations[schema.interacts(self.target)]
        return Catalogue(self.target, self.ids["user"], self.ids[self.target], seen)

    def count(self, node_type: str) -> int:
        """How many nodes `fit` saw. Added bundles come after those."""
        return int(self.tensors.get(f"fitted_{node_type}s", len(self.ids[node_type])))

    def column_sum(self, edge_type: schema.EdgeType) -> Tensor:
        """The degrees as fitted. Added bundles leave them, and so the older bundles' scores, alone."""
        relation, count = self.relations[edge_type], self.count(edge_type[0])
        as_fitted = relation if count == relation.shape[0] else relation.scaled(relation.pattern.row < count)
        return as_fitted.column_sum

    def borrowed(self, values: Tensor) -> Tensor:
        """With a row for each target: an added bundle's is the weighted mean of its kin's rows."""
        if "kin" not in self.tensors:
            return values
        own = values[: self.count("bundle")]
        return torch.cat([own, (self.kinship @ own.reshape(len(own), -1)).view(-1, *own.shape[1:])])

    @cached_property
    def kinship(self) -> Adjacency:
        """For each added bundle, the fitted ones with the likest contents. A row sums to 1, or is empty."""
        count = self.count("bundle")
        shape = (len(self.ids["bundle"]) - count, count)
        return Adjacency.from_pairs(self.tensors["kin"], shape, self.tensors["kinship"])


def without_rows(profiles: Iterable[Adjacency]) -> Tensor:
    """A mask of the users who are in none of these relations."""
    return torch.stack([profile.row_sum for profile in profiles]).sum(0) == 0


def nested(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Undoes `nested`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}
