"""Choose a model's settings, and its impression graph, on validation pairs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm import tqdm

from ebrec_pyg.data import Split
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.errors import DivergenceError, InputError
from ebrec_pyg.experiments.fingerprint import fingerprint
from ebrec_pyg.experiments.search import Search, Trial
from ebrec_pyg.models import Recommender, storage
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.space import Range, Space
from ebrec_pyg.ranking import HeldOut
from ebrec_pyg.training.loop import CRITERION, best_epoch
from ebrec_pyg.transforms import WeightedImpressions
from ebrec_pyg.transforms.naming import as_transform

GRAPHS = ("traditional", "up", "dg", "weighted")


@dataclass(frozen=True, eq=False)
class Tuning:
    """The outcome of a search."""

    model: Recommender
    """The winner, fitted."""
    settings: dict[str, Any]
    """What the search chose."""
    score: float
    """The winner's validation NDCG@20, before any refit. As the best of many, it is optimistic."""
    trials: pd.DataFrame


def tune(
    model: Recommender,
    split: Split,
    *,
    trials: int = 50,
    random_trials: int = 16,
    space: Space | None = None,
    graphs: str | Sequence[str] = (),
    refit: bool = True,
    study: PathLike | None = None,
    seed: int = 0,
    device: torch.device | str = "cpu",
    progress: bool = True,
) -> Tuning:
    """Search for the settings with the best NDCG@20 on `split.valid`. The test part is never read.

    Args:
        model: Its `search_space` is searched, except for the settings that it was given. It is not changed.
        split: The data.
        trials: Fits in all. The first has the model's own settings.
        random_trials: How many of them come before the Bayesian ones.
        space: A `Range` or a list of choices for further settings, or in place of the model's own.
        graphs: Search among these too: `"traditional"`, `"up"`, `"dg"`, and `"weighted"` with its weights.
        refit: Fit the winner on `split.train_valid`. The published bundle protocol needs `False`.
        study: A JSON file that keeps the trials. The same call resumes from it, and can add trials.
        seed, device, progress: As in `fit`.
    """
    if not isinstance(model, Recommender) or not isinstance(split, Split):
        raise InputError("tune takes a model and a Split, as in tune(RP3beta(), random_split(graph)).")
    if trials < 1 or random_trials < 0:
        raise InputError(
            f"trials must be at least 1 and random_trials at least 0; got {trials}, {random_trials}."
        )
    job = Job.of(split.train, model.target, split.valid, seed, device, progress=False)
    held_out = HeldOut(split.valid, job.catalogue, "split.valid")
    held_out.refuse_training_pairs()
    held_out.warn_of_misses()
    graphs = [graphs] if isinstance(graphs, str) else list(graphs)
    searched = _space(model, space or {}, graphs)
    data = study and fingerprint(split.train, split.valid)
    identity = {"model": model.describe(), "data": data, "versions": storage.versions()}
    search = Search(searched, random_trials, job.seed, Path(study) if study else None, identity)
    starts = [dict(model) | graph for graph in _starting_graphs(graphs)]

    winner, total = None, trials if searched else 1
    with tqdm(
        desc="Tuning", total=total, initial=len(search.trials), unit="trial", disable=not progress
    ) as bar:
        for number in range(len(search.trials), total):
            point = search.propose(starts[number] if number < len(starts) else {})
            candidate, trial = _try(
                model.with_settings(**_changes(search.settings(point))), job, held_out, point
            )
            search.record(trial)
            if trial is _best(search.trials):
                winner = candidate
                bar.set_postfix({CRITERION: trial.score}, refresh=False)
            bar.update()

    best = _best(search.trials)
    if best.score is None:
        raise DivergenceError("Training diverged in every trial. Search lower learning rates.")
    settings = _changes(search.settings(best.point))
    if refit:
        settings |= {"epochs": best.epochs} if best.epochs else {}
        winner = model.with_settings(**settings).fit(
            split.train_valid, 0, seed=seed, device=device, progress=False
        )
    rows = [
        _changes(search.settings(trial.point)) | {CRITERION: trial.score, "seconds": trial.seconds}
        for trial in search.trials
    ]
    winner = winner or model.with_settings(**settings).run(job)
    return Tuning(winner, settings, best.score, pd.DataFrame(rows).rename_axis("trial"))


def _try(model: Recommender, job: Job, held_out: HeldOut, point: dict[str, Any]) -> tuple[Recommender, Trial]:
    started = time.perf_counter()
    try:
        history = model.run(job).history
    except DivergenceError:
        return model, Trial(point=point, score=None, seconds=time.perf_counter() - started)
    score = held_out.metrics(model.ranker, [20], "ndcg")[CRITERION].mean()
    epochs = best_epoch(history) if CRITERION in history else None
    return model, Trial(point=point, score=score, epochs=epochs, seconds=time.perf_counter() - started)


def _best(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: -1 if trial.score is None else trial.score)


def _space(model: Recommender, given: Space, graphs: list[str]) -> Space:
    space = {
        name: values for name, values in model.search_space.items() if name not in model.model_fields_set
    }
    space |= given
    for name, values in space.items():
        # A mistake should show before the first fit, not after the fortieth.
        for value in (
            (values.low, values.high)
            if isinstance(values, Range)
            else values
            if isinstance(values, list)
            else ()
        ):
            model.with_settings(**{name: value})
    if not set(graphs) <= set(GRAPHS):
        raise InputError(f"The graphs are {', '.join(GRAPHS)}; got {graphs}.")
    for graph in graphs:
        model.with_settings(transform=graph)
    weights = {"a": Range(0.0, 1.0), "b": Range(0.0, 1.0)} if "weighted" in graphs else {}
    return {**space, **({"graph": graphs} if graphs else {}), **{f"graph_{k}": v for k, v in weights.items()}}


def _starting_graphs(graphs: list[str]) -> list[dict[str, Any]]:
    """Each graph gets a trial with the model's own settings. The weighted one starts from the other three."""
    starts: list[dict[str, Any]] = [{"graph": graph} for graph in graphs if graph != "weighted"]
    if "weighted" in graphs:
        corners = {"traditional": (0.0, 0.0), "up": (1.0, 1.0), "dg": (1.0, 0.0), "weighted": (0.5, 0.5)}
        starts += [
            {"graph": "weighted", "graph_a": a, "graph_b": b}
            for graph, (a, b) in corners.items()
            if {"graph": graph} not in starts
        ]
    return starts or [{}]


def _changes(settings: dict[str, Any]) -> dict[str, Any]:
    """With the graph and its weights as a transform."""
    if "graph" not in settings:
        return settings
    graph, a, b = settings["graph"], settings.get("graph_a", 0), settings.get("graph_b", 0)
    transform = WeightedImpressions(a, b) if graph == "weighted" else as_transform(graph)
    return {name: one for name, one in settings.items() if not name.startswith("graph")} | {
        "transform": transform
    }
