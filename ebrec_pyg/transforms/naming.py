"""Transforms as short names and as JSON data, for the command line and for saved models."""

from typing import Any

from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform, Compose

from ebrec_pyg.errors import InputError
from ebrec_pyg.transforms.impressions import DirectedImpressions, UserProfileImpressions, WeightedImpressions

_KINDS: dict[str, Any] = {
    "up": UserProfileImpressions,
    "dg": DirectedImpressions,
    "weighted": WeightedImpressions,
}


def describe_transform(transform: Any) -> Any:
    """JSON data that `as_transform` turns back. Of other people's transforms, only the name is kept."""
    if type(transform) is Compose:
        return [describe_transform(part) for part in transform.transforms]
    for name, kind in _KINDS.items():
        if type(transform) is kind:
            return {"name": name, **transform.arguments()}
    return None if transform is None else {"unsaved": repr(transform)}


def as_transform(value: Any) -> Any:
    """From a transform, a list of them, a description, or `traditional`, `up`, `dg` or `weighted:A,B`."""
    if value is None or value == "traditional":
        return None
    if isinstance(value, list | tuple):
        return Compose([transform for part in value if (transform := as_transform(part))])
    if callable(value) and not isinstance(value, type):
        return value
    try:
        if isinstance(value, str):
            name, _, weights = value.lower().partition(":")
            if not weights:
                return _KINDS[name]()
            a, b = map(float, weights.split(","))
            return _KINDS[name](a, b)
        arguments = dict(value)
        if "unsaved" in arguments:
            return _Unsaved(arguments["unsaved"])
        return _KINDS[arguments.pop("name")](**arguments)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        raise InputError(
            "expected a transform such as DirectedImpressions(), or traditional, up, dg or weighted:A,B"
        ) from None


class _Unsaved(BaseTransform):
    """Stands in a loaded model for code that was not saved, so that a new fit cannot go without it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def forward(self, data: HeteroData) -> HeteroData:
        raise InputError(
            f"The transform {self.name} is code, and was not saved with the model. "
            "To fit again, pass it to with_settings(transform=...)."
        )

    def __repr__(self) -> str:
        return self.name
