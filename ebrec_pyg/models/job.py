"""The arguments of one `fit`."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import pandas as pd
import torch
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.data import HeteroData

from ebrec_pyg.data import IdMap, schema
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.data.split import checked_seed, set_aside
from ebrec_pyg.errors import InputError
from ebrec_pyg.models.fitted import without_rows
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.ranking import Catalogue
from ebrec_pyg.training.control import Control


@dataclass(frozen=True, eq=False)
class Job:
    """Checked arguments, and what has been derived from the graph so far.

    After `replace`, relations that are unchanged stay sorted. Their weighted forms are derived afresh, so
    that those of a network go when it does.
    """

    graph: HeteroData
    target: schema.Target
    valid: pd.DataFrame | float
    seed: int
    device: torch.device
    progress: bool
    control: Control = field(default_factory=Control)
    validated: dict[str, dict[str, torch.Tensor]] = field(default_factory=dict, repr=False)
    """Under each model's description, the weights that validation chose. They stand in for a cut refit."""
    _sorted: WeakIdKeyDictionary = field(default_factory=WeakIdKeyDictionary, repr=False)
    _derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls,
        graph: HeteroData,
        target: schema.Target | None,
        valid: pd.DataFrame | float,
        seed: int,
        device: torch.device | str,
        progress: bool,
    ) -> "Job":
        if not isinstance(valid, pd.DataFrame) and not (isinstance(valid, Real) and 0 <= float(valid) < 1):
            raise InputError(f"valid must be a frame of pairs, or a share from 0 to below 1; got {valid!r}.")
        graph = checked_graph(graph)
        if target is None and isinstance(valid, pd.DataFrame) and schema.target_of(valid) == "item":
            target = "item"
        return cls(
            graph, schema.choose_target(graph, target), valid, checked_seed(seed), usable(device), progress
        )

    @property
    def catalogue(self) -> Catalogue:
        seen = self.relation(schema.interacts(self.target))
        return Catalogue(self.target, self.ids("user"), self.ids(self.target), seen)

    def set_aside(self) -> tuple["Job", pd.DataFrame | None]:
        """The job to validate with, which is this one unless pairs leave the graph, and those pairs."""
        if isinstance(self.valid, pd.DataFrame):
            return self, self.valid
        graph, valid = set_aside(self.graph, self.target, self.valid, self.seed)
        return self if valid is None else replace(self, graph=graph), valid

    def ids(self, node_type: str) -> IdMap:
        return self._once(node_type, lambda: IdMap.of(self.graph, node_type))

    def relation(self, edge_type: schema.EdgeType) -> Adjacency:
        return self._once(edge_type, lambda: self._from_sorted(edge_type))

    def transformed(self, transform: Callable[[HeteroData], HeteroData]) -> HeteroData:
        """The graph after a transform. Only the latest is kept, since a search can try very many."""
        if self._derived.get("transform") != transform:
            self._derived.update(transformed=transform(copy.copy(self.graph)), transform=transform)
        return self._derived["transformed"]

    def without_rows(self, edge_types: Iterable[schema.EdgeType]) -> torch.Tensor:
        """A mask of the users who are in none of these relations."""
        present = [one for one in edge_types if one[0] == "user" and schema.has_edges(self.graph, one)]
        return without_rows(map(self.relation, present))

    def _from_sorted(self, edge_type: schema.EdgeType) -> Adjacency:
        if not schema.has_edges(self.graph, edge_type):
            return Adjacency.of(self.graph, edge_type, self.device)
        forms = self._sorted.setdefault(self.graph[edge_type].edge_index, {})
        form = schema.size(self.graph, edge_type), self.device
        if form not in forms:
            forms[form] = Adjacency.of(self.graph, edge_type, self.device)
        return copy.copy(forms[form])

    def _once(self, key: Any, derive: Callable[[], Any]) -> Any:
        if key not in self._derived:
            self._derived[key] = derive()
        return self._derived[key]


def usable(device: torch.device | str) -> torch.device:
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {str(device)!r} cannot be used: {str(error).splitlines()[0]}") from None
