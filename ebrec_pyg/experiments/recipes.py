"""How a model of a comparison was trained, in words."""

import contextlib
from typing import Any

import pandas as pd

from ebrec_pyg.errors import InputError
from ebrec_pyg.experiments.foreign import accepted
from ebrec_pyg.experiments.identity import key_of
from ebrec_pyg.models import Recommender
from ebrec_pyg.training.loop import CRITERION, best_epoch


def training(model: Any, history: pd.DataFrame, trials: int | None) -> str:
    """How a run came about. `trials` is `None` where the comparison tunes no model."""
    phrases = [_origin(model), *_recipe(model, history)]
    if trials is not None:
        phrases.append(f"tuned in {trials} trials" if trials else "not tuned")
    if not accepted(model, {"seed": 0}):
        phrases.append("takes no seed")
    return "; ".join(phrases)


def _origin(model: Any) -> str:
    """The defaults or the preset that a model is closest to, and what differs."""
    if not isinstance(model, Recommender):
        return "its own fit"
    kind, starts = type(model), {}
    with contextlib.suppress(InputError):  # A setting without a default.
        starts["defaults"] = kind()
    starts |= {f"preset {name}": kind.preset(name) for name in kind.presets}
    settings = model.describe()["settings"]
    theirs = {label: start.describe()["settings"] for label, start in starts.items()} or {"settings": {}}
    differences = {
        label: [
            f"{name}={_brief(value)}" for name, value in settings.items() if _differ(value, start.get(name))
        ]
        for label, start in theirs.items()
    }
    label, changes = min(differences.items(), key=lambda entry: len(entry[1]))
    return f"{label} with {', '.join(changes)}" if changes else label


def _recipe(model: Any, history: pd.DataFrame) -> list[str]:
    """The choices that most often explain a gap between two papers' figures for one model."""
    if history.empty:
        return []
    phrases = [f"{model.loss} loss"] if isinstance(getattr(model, "loss", None), str) else []
    options = {"hide_batch": "batch hidden", "averaging": "averaged weights"}
    phrases += [phrase for setting, phrase in options.items() if getattr(model, setting, False)]
    return [*phrases, "epoch chosen on validation" if CRITERION in history else "all epochs"]


def kept_epoch(history: pd.DataFrame) -> int | None:
    return best_epoch(history) if CRITERION in history else len(history) or None


def _differ(one: Any, other: Any) -> bool:
    """A setting may be an array, whose `!=` gives no single answer."""
    return key_of(one) != key_of(other)


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]"
    return str(value.get("model", value) if isinstance(value, dict) else value)
