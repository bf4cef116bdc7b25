"""The choice of impression graph as part of a search space."""

from collections.abc import Iterable
from typing import Any

from ebrec_pyg.errors import InputError
from ebrec_pyg.models.space import Range, Space
from ebrec_pyg.transforms import WeightedImpressions
from ebrec_pyg.transforms.naming import as_transform

# Each graph as a weighted one. The last is where the weights start.
_WEIGHTS = {"traditional": (0.0, 0.0), "up": (1.0, 1.0), "dg": (1.0, 0.0), "weighted": (0.5, 0.5)}
_GRAPH, _A, _B = "graph", "graph.a", "graph.b"


class Graphs:
    """Some of the graphs, by name. With none, a model keeps its own transform."""

    def __init__(self, names: str | Iterable[str]) -> None:
        self.names = list(dict.fromkeys([names] if isinstance(names, str) else names))
        if not set(self.names) <= set(_WEIGHTS):
            raise InputError(f"The graphs are {', '.join(_WEIGHTS)}; got {self.names}.")

    @property
    def space(self) -> Space:
        weights = {_A: Range(0.0, 1.0), _B: Range(0.0, 1.0)} if "weighted" in self.names else {}
        return {_GRAPH: self.names, **weights} if self.names else {}

    @property
    def landmarks(self) -> list[dict[str, Any]]:
        """Places in the space to try on purpose. Chance would never draw a weight of exactly 0 or 1."""
        places: list[dict[str, Any]] = []
        for name, (a, b) in _WEIGHTS.items():
            if name in self.names and name != "weighted":
                places.append({_GRAPH: name})
            elif "weighted" in self.names:
                places.append({_GRAPH: "weighted", _A: a, _B: b})
        return places or [{}]

    def as_settings(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """With the graph and its weights turned into a model's `transform`."""
        if not self.names:
            return chosen
        name = chosen[_GRAPH]
        transform = WeightedImpressions(chosen[_A], chosen[_B]) if name == "weighted" else as_transform(name)
        return {key: value for key, value in chosen.items() if key not in self.space} | {
            "transform": transform
        }
