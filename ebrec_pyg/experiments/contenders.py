"""The models of a comparison: from what the caller gave to named models that suit the data."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.errors import InputError
from ebrec_pyg.models import Popularity, Recommender
from ebrec_pyg.models.lookup import OverlapLookup
from ebrec_pyg.models.settings import from_text


def line_up(models: Any, graph: HeteroData, target: schema.Target) -> dict[str, Any]:
    """The models by name, then the untrained references. Every one is known to suit the data."""
    if isinstance(models, str) or hasattr(models, "fit") or not isinstance(models, Iterable):
        models = [models]
    entries = models.items() if isinstance(models, Mapping) else [(None, one) for one in models]
    if not entries:
        raise InputError("There is no model to compare.")
    named: dict[str, Any] = {}
    for label, entry in entries:
        model = _aimed(_model_of(entry), graph, target)
        changes = "".join(entry.partition(":")[1:]) if isinstance(entry, str) else ""
        named[_vacant(type(model).__name__ + changes if label is None else str(label), named)] = model
    for kind in (Popularity, OverlapLookup):
        if kind not in map(type, named.values()):
            with contextlib.suppress(InputError):  # The tables allow no lookup.
                named[_vacant(kind.__name__, named)] = _aimed(kind(), graph, target)
    return named


def _from_name(name: str) -> Recommender:
    """A model from `NAME[:PRESET][:SETTING=VALUE]...`, such as `crosscbr:youshu:epochs=50`."""
    kind, *parts = (part.strip() for part in re.split(r":(?![\d.]+,)", name))  # weighted:A,B stays whole.
    presets = [part for part in parts if "=" not in part]
    if len(presets) > 1:
        raise InputError(f"{name!r} names two presets. Write NAME[:PRESET][:SETTING=VALUE]...")
    settings = dict(part.split("=", 1) for part in parts if "=" in part)
    return from_text(kind, presets[0] if presets else None, settings)


def find_baseline(baseline: str | None, models: dict[str, Any]) -> str:
    if baseline is None:
        return next(name for name, model in models.items() if type(model) is Popularity)
    matches = [name for name in models if name.lower() == str(baseline).lower()]
    if not matches:
        raise InputError(f"The baseline {baseline!r} is none of the models: {', '.join(models)}.")
    return baseline if baseline in matches else matches[0]


def _model_of(entry: Any) -> Any:
    if isinstance(entry, str):
        return _from_name(entry)
    if not all(callable(getattr(entry, method, None)) for method in ("fit", "recommend")):
        raise InputError(f"Expected a model's name, or an object with fit and recommend; got {entry!r}.")
    return entry() if isinstance(entry, type) else entry


def _aimed(model: Any, graph: HeteroData, target: schema.Target) -> Any:
    """A model that cannot run is refused now, and not after the others have trained for hours."""
    if not isinstance(model, Recommender):
        return model
    name = type(model).__name__
    if model.target not in (None, target):
        raise InputError(f"{name} ranks {model.target}s, and the held-out pairs are {target}s.")
    if table := model.missing_table(graph, target):
        raise InputError(f"{name} cannot be compared on this data, which has no {table} table.")
    return (
        model if schema.choose_target(graph, model.target) == target else model.with_settings(target=target)
    )


def _vacant(name: str, taken: Mapping[str, Any]) -> str:
    return next(one for one in [name, *(f"{name} {n + 2}" for n in range(len(taken)))] if one not in taken)
