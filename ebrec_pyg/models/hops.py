"""Count weighted walks along a chain of relations, for many walkers at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ebrec_pyg.nn import Adjacency, SparseConv
from ebrec_pyg.nn.adjacency import Pattern

# Extending one walk costs as much as a sparse product spends on this many entries of one column.
_WALK_COST = 120
# A product with fewer columns than this is no faster.
_NARROWEST = 16


class Walks(NamedTuple):
    """For each walk so far: whose it is, the node where it stands, and its weight."""

    walker: Tensor
    node: Tensor
    weight: Tensor

    def table(self, nodes: int, walkers: int) -> Tensor:
        """`[nodes, walkers]`: the summed weights."""
        place = torch.add(self.walker.long(), self.node, alpha=walkers)
        return self.weight.new_zeros(nodes * walkers).scatter_add_(0, place, self.weight).view(nodes, walkers)


@dataclass(frozen=True, eq=False)
class Hop:
    """A relation walked one way, with a factor for each node that is left and for each that is reached.

    All hops along a relation share its pattern and that of its transpose.
    """

    relation: Pattern
    forwards: bool
    leaving: Tensor
    reaching: Tensor
    conv: SparseConv

    def extensions(self, walks: Walks) -> int:
        """How many walks `extend` would give."""
        return int(self._degree.index_select(0, walks.node).sum())

    def extend(self, walks: Walks) -> Walks:
        outgoing = self._pattern(self.forwards)
        earlier, entries = outgoing.entries_of(walks.node)
        node = outgoing.column.index_select(0, entries)
        weight = (walks.weight * self.leaving.index_select(0, walks.node)).index_select(0, earlier)
        weight *= self.reaching.index_select(0, node)
        return Walks(walks.walker.index_select(0, earlier), node, weight)

    def carry(self, table: Tensor) -> Tensor:
        """From a row for each node that is left to one for each that is reached."""
        return self.conv(table, self._matrix)

    @cached_property
    def reversed(self) -> "Hop":
        return Hop(self.relation, not self.forwards, self.reaching, self.leaving, self.conv)

    @cached_property
    def _degree(self) -> Tensor:
        return self._pattern(self.forwards).row_start.diff()

    @cached_property
    def _matrix(self) -> Adjacency:
        incoming = self._pattern(not self.forwards)
        weight = self.reaching.index_select(0, incoming.row) * self.leaving.index_select(0, incoming.column)
        return Adjacency(incoming, weight)

    def _pattern(self, forwards: bool) -> Pattern:
        return self.relation if forwards else self.relation.transposed[0]


def follow(walks: Walks, hops: list[Hop], nodes: int, walkers: int) -> Tensor:
    """`[nodes at the end, walkers]`: the weight of all walks that go on from these, which are among `nodes`.

    Walks are extended one by one while they are few, at a cost that does not grow with the graph. Once they
    would cover much of a relation, they are summed into a table, and sparse products carry that.
    """
    ahead = list(hops)
    while ahead and _WALK_COST * ahead[0].extensions(walks) < len(ahead[0].relation.row) * max(
        walkers, _NARROWEST
    ):
        hop = ahead.pop(0)
        walks, nodes = hop.extend(walks), len(hop.reaching)
    table = walks.table(nodes, walkers)
    for hop in ahead:
        table = hop.carry(table)
    return table
