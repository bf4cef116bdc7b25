"""Choose a model's settings, and its impression graph, on validation pairs."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm import trange

from ebrec_pyg.data import Split
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.data.fingerprint import fingerprint
from ebrec_pyg.errors import DivergenceError, InputError
from ebrec_pyg.experiments.graphs import Graphs
from ebrec_pyg.experiments.search import Search, Trial, extremes
from ebrec_pyg.models import EmbeddingModel, Recommender, storage
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.space import Space
from ebrec_pyg.nn.modes import usual_modes
from ebrec_pyg.ranking import HeldOut
from ebrec_pyg.training.loop import CRITERION

_ROUND = 20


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
    """A row for each trial: its settings, NDCG@20 (missing if training diverged) and seconds."""


@usual_modes()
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
    for name, count, least in (("trials", trials, 1), ("random_trials", random_trials, 0)):
        if not isinstance(count, Integral) or count < least:
            raise InputError(f"{name} must be a whole number of at least {least}; got {count!r}.")
    if not len(split.valid):
        raise InputError("Tuning needs a validation part, and the split has none.")
    job = Job.of(split.train, model.target, split.valid, seed, device, progress=False)
    variants = Graphs(graphs)
    searched = _own_space(model) | dict(space or {})
    _refuse_mistakes(model, searched, variants, job)
    data = study and fingerprint(split.train, split.valid)
    identity = {"model": model.describe(), "data": data, "versions": storage.versions()}
    file = Path(study) if study else None
    search = Search({**searched, **variants.space}, int(random_trials), job.seed, file, identity)
    tuner = _Tuner(model, job, variants, search)
    winner = tuner.run(trials if searched or variants.names else 1, progress)

    best = search.best()
    if best.score is None:
        raise DivergenceError("Training diverged in every trial. Search lower learning rates.")
    settings = tuner.settings(best.point)
    winner = winner or model.with_settings(**settings).run(job)
    if refit:
        whole = Job.of(split.train_valid, job.target, 0.1, seed, device, progress=False)
        if isinstance(winner, EmbeddingModel):
            settings |= winner.found(winner.history)
            winner = winner.with_settings(**settings).run_as(whole, winner.history)
        else:
            winner = winner.run(whole)  # A model with a use for validation pairs holds out its own.
    return Tuning(winner, settings, best.score, tuner.table())


class _Tuner:
    """Runs the trials. They share one job, and one lookup of the validation pairs."""

    def __init__(self, model: Recommender, job: Job, graphs: Graphs, search: Search) -> None:
        self._model, self._job, self._graphs, self._search = model, job, graphs, search
        self._held_out = HeldOut.checked(job.valid, job.catalogue, "split.valid")

    def run(self, total: int, progress: bool) -> Recommender | None:
        """Add trials up to this total. Gives the best trial's model, if it is one of those added."""
        search, winner = self._search, None
        done = len(search.trials)
        for _ in (bar := trange(done, total, initial=done, total=total, desc="Tuning", disable=not progress)):
            candidate, trial = self._try(search.propose(self._planned()))
            search.record(trial)
            if trial is search.best():
                winner = candidate
                bar.set_postfix({CRITERION: trial.score}, refresh=False)
        return winner

    def settings(self, point: dict[str, Any]) -> dict[str, Any]:
        return self._graphs.as_settings(self._search.settings(point))

    def table(self) -> pd.DataFrame:
        rows = [
            self.settings(trial.point) | {CRITERION: trial.score, "seconds": trial.seconds}
            for trial in self._search.trials
        ]
        return pd.DataFrame(rows).rename_axis("trial")

    def _planned(self) -> dict[str, Any]:
        """A round opens with every graph at the best settings so far, or at first the model's own.

        Left alone, the sampler stays with whichever graph happened to meet good settings first.
        """
        search, landmarks = self._search, self._graphs.landmarks
        rounds, place = divmod(len(search.trials), _ROUND)
        settings = dict(self._model)
        if rounds:
            settings = search.settings(search.best(rounds * _ROUND).point)
            landmarks = [one for one in landmarks if settings | one != settings]
        return settings | landmarks[place] if place < len(landmarks) else {}

    def _try(self, point: dict[str, Any]) -> tuple[Recommender, Trial]:
        started, score = time.perf_counter(), None
        model = self._model.with_settings(**self.settings(point))
        with contextlib.suppress(DivergenceError):
            score = self._held_out.mean_ndcg(model.run(self._job).ranker, 20)
        return model, Trial(point=point, score=score, seconds=time.perf_counter() - started)


def _own_space(model: Recommender) -> dict[str, Any]:
    return {name: one for name, one in model.search_space.items() if name not in model.model_fields_set}


def _refuse_mistakes(model: Recommender, space: Space, graphs: Graphs, job: Job) -> None:
    """A mistake should show before the first fit, not after the fortieth."""
    for name, values in space.items():
        for value in extremes(name, values):
            model.with_settings(**{name: value})
    if graphs.names and (model.transform is not None or "transform" in space):
        raise InputError("graphs would replace the model's transform. Give one or the other.")
    if name := next((name for name in graphs.names if name != "traditional"), ""):
        model.with_settings(transform=name).transformed(job)
