"""Tune, fit and score one model of a comparison, unless that has been done before."""

import sys
import time
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ebrec_pyg.data import Split, schema
from ebrec_pyg.experiments import recipes
from ebrec_pyg.experiments.foreign import Foreign
from ebrec_pyg.experiments.identity import key_of, plain
from ebrec_pyg.experiments.runs import Run, Store
from ebrec_pyg.experiments.tuning import tune
from ebrec_pyg.models import Recommender
from ebrec_pyg.ranking import HeldOut
from ebrec_pyg.ranking.evaluation import means
from ebrec_pyg.training.loop import CRITERION


@dataclass
class Bench:
    """What all the runs of a comparison share. It does no piece of work twice."""

    split: Split
    cutoffs: list[int]
    metrics: list[str]
    conditions: dict[str, Any]
    store: Store | None
    keep_models: bool
    progress: bool
    _fresh: dict[str, Run] = field(default_factory=dict)

    def tuned(self, name: str, model: Any, trials: int, seed: int) -> tuple[Any, int]:
        """The model with the best settings, and the trials that went into them."""
        if not (trials and isinstance(model, Recommender) and model.search_space):
            return model, 0
        # `tune` leaves alone the settings that a model was given, even at their defaults.
        space = repr(model.search_space), sorted(model.model_fields_set)
        key = key_of(model, space, trials, seed, self.conditions)
        if (run := self._find(key)) is None:
            self._say(f"{name}: tuning")
            study = self.store.path(f"{key}.json") if self.store else None
            found = tune(model, self.split, trials=trials, refit=False, study=study, **self._options(seed))
            described = found.model.describe()["settings"]
            facts = {"settings": {setting: described[setting] for setting in found.settings}}
            run = self._keep(key, Run(facts, pd.DataFrame(), pd.DataFrame()))
        chosen = run.facts["settings"]
        return model.with_settings(**chosen), trials if chosen else 0

    def run(self, name: str, model: Any, seed: int) -> tuple[Run, dict[str, Any]]:
        """The run, and where it came from."""
        key = key_of(model, seed, self.cutoffs, self.metrics, self.conditions, self.keep_models)
        run = self._find(key)
        resumed = run is not None and key not in self._fresh
        self._say(f"{name}, seed {seed}{': already done' if run else ''}")
        source = {"resumed": resumed, "folder": self.store and str(self.store.path(key))}
        return run or self._fit(key, model, seed), source

    def _fit(self, key: str, model: Any, seed: int) -> Run:
        split, is_ours = self.split, isinstance(model, Recommender)
        longest = max(*self.cutoffs, 20)
        fitted: Any = (
            model.with_settings() if is_ours else Foreign(model, schema.target_of(split.test), longest)
        )
        valid = {"valid": split.valid} if len(split.valid) else {}
        started = time.perf_counter()
        fitted.fit(split.train, **valid, **self._options(seed))
        seconds = time.perf_counter() - started
        ranker = fitted.ranker
        values = HeldOut(split.test, ranker.catalogue).metrics(ranker, self.cutoffs, self.metrics)
        per_user = pd.DataFrame({name: one for name, one in values.items() if one.ndim})
        if valid:
            on_valid = HeldOut(split.valid, ranker.catalogue, "valid").metrics(ranker, [20], "ndcg")
            values[f"valid_{CRITERION}"] = on_valid[CRITERION]
        measured = means(values) | {"fit_seconds": seconds, "epoch": recipes.kept_epoch(fitted.history)}
        facts = plain(model) | {"seed": seed, **self.conditions, "measured": measured}
        run = Run(facts, per_user, fitted.history)
        return self._keep(key, run, fitted if is_ours and self.keep_models else None)

    def _find(self, key: str) -> Run | None:
        return self._fresh.get(key) or (self.store.read(key) if self.store else None)

    def _keep(self, key: str, run: Run, model: Recommender | None = None) -> Run:
        if self.store:
            self.store.write(key, run, model)
        self._fresh[key] = run
        return run

    def _options(self, seed: int) -> dict[str, Any]:
        return {"seed": seed, "device": self.conditions["device"], "progress": self.progress}

    def _say(self, message: str) -> None:
        if self.progress:
            print(message, file=sys.stderr)
