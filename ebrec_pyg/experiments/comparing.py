"""Fit several models with several seeds on one split, and score them alike."""

import sys
import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from numbers import Integral
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import HeteroData

from ebrec_pyg.data import Split, leave_last_out, random_split, schema
from ebrec_pyg.data.by_time import is_log
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.data.ids import as_array
from ebrec_pyg.data.split import checked_seed
from ebrec_pyg.errors import DataWarning, InputError
from ebrec_pyg.experiments import contenders
from ebrec_pyg.experiments.auditing import audit
from ebrec_pyg.experiments.comparison import Comparison
from ebrec_pyg.experiments.fingerprint import fingerprint
from ebrec_pyg.experiments.foreign import Foreign, accepted
from ebrec_pyg.experiments.identity import key_of, plain
from ebrec_pyg.experiments.runs import Run, Store
from ebrec_pyg.experiments.tuning import tune
from ebrec_pyg.models import Popularity, Recommender, storage
from ebrec_pyg.ranking import HeldOut, evaluate
from ebrec_pyg.ranking.evaluation import means
from ebrec_pyg.ranking.ranker import checked_k
from ebrec_pyg.training.loop import CRITERION


def compare(
    models: Any,
    data: Split | HeteroData,
    *,
    seeds: int | Iterable[int] = 3,
    k: int | Iterable[int] = 20,
    metrics: str | Iterable[str] = ("recall", "ndcg"),
    baseline: str | None = None,
    trials: int = 0,
    runs: PathLike | None = None,
    resume: bool = False,
    keep_models: bool = False,
    device: torch.device | str = "cpu",
    progress: bool = True,
) -> Comparison:
    """Fit each model once for each seed, score it on the test part, and test it against a baseline.

    `Popularity` is always among the rows, and `OverlapLookup` wherever the tables allow it.

    Args:
        models: A list, or a mapping from row names. Each is a model, a class, a name such as `"ebrec"` or
            `"crosscbr:youshu:epochs=50"`, or any object with `fit(graph)` and `recommend(users, k)`.
            Copies are fitted.
        data: A split, or a graph to split once with `random_split`, or a timed log with `leave_last_out`.
        seeds: How many, counting from 0, or a list of them.
        k: One list length, or several.
        metrics: As in `evaluate`. Coverage and gini have no value for a user, and so no test.
        baseline: The name of the row that the others are tested against. By default `Popularity`.
        trials: First tune each model that has a search space, on the validation part, with this budget.
        runs: A folder that keeps each run as it finishes.
        resume: Reuse those of its runs that have the same data, settings, seed and versions.
        keep_models: Also save each fitted `Recommender` there. `eb.load` reads a run's `folder`.
        device: Where to train and rank.
        progress: Name each run on stderr, and show its progress bar.
    """
    split, seeds = _split_of(data), _seeds_of(seeds)
    cutoffs = sorted({checked_k(one) for one in as_array(k)})
    if not isinstance(trials, Integral) or trials < 0:
        raise InputError(f"trials must be a whole number of at least 0; got {trials!r}.")
    if runs is None and (resume or keep_models):
        raise InputError("resume and keep_models need runs=, the folder that keeps the runs.")
    if trials and split.valid.empty:
        raise InputError("Tuning needs a validation part, and the split has none.")
    target = schema.target_of(split.test)
    named = contenders.line_up(models, schema.checked(split.train), target)
    baseline = contenders.find_baseline(baseline, named)

    # A model that costs nothing meets every fault of the split first, and warns of it once.
    probe = Popularity(target=target).fit(split.train, device=device)
    test = HeldOut(split.test, probe.ranker.catalogue, "The test part")
    test.refuse_training_pairs()
    names = list(dict.fromkeys(as_array(metrics)))
    columns = list(evaluate(probe, split.test, cutoffs, metrics=names))
    facts = audit(split)
    if facts.leaks:
        warnings.warn(facts.finding, DataWarning, stacklevel=2)

    conditions = {
        "data": fingerprint(split.train, split.valid, split.test),
        "device": str(device),
        "versions": storage.versions() | {name: version(name) for name in ("numpy", "pandas", "scipy")},
    }
    store = None if runs is None else Store(runs, resume)
    bench = _Bench(split, cutoffs, names, conditions, store, keep_models, progress)
    rows, per_user, histories, settings = [], {}, {}, {}
    for name, given in named.items():
        model, budget = bench.tuned(name, given, int(trials), seeds[0])
        settings[name] = plain(model) | {"trials": budget}
        notes = [f"tuned in {budget} trials" if budget else "not tuned"] if trials else []
        if not accepted(model, {"seed": 0}):
            notes.append("takes no seed")
        for seed in seeds:
            run, source = bench.run(name, model, seed)
            training = "; ".join([contenders.origin(model), *contenders.recipe(model, run.history), *notes])
            rows.append(
                {"model": name, "seed": seed, **run.facts["measured"], **source, "training": training}
            )
            per_user[name, seed], histories[name, seed] = (
                run.per_user.reindex(range(len(test.users))).set_axis(test.users),
                run.history,
            )
    return Comparison(
        runs=pd.DataFrame(rows),
        per_user=pd.concat(per_user, names=["model", "seed"]).sort_index(),
        histories=histories,
        metrics=columns,
        baseline=baseline,
        audit=facts,
        record=conditions | {"seeds": seeds, "k": cutoffs, "models": settings},
    )


@dataclass
class _Bench:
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
        return run or self._fit(key, model, seed), {
            "resumed": resumed,
            "folder": self.store and str(self.store.path(key)),
        }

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
        measured = means(values) | {"fit_seconds": seconds, "epoch": contenders.kept_epoch(fitted.history)}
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


def _split_of(data: Split | HeteroData) -> Split:
    if not isinstance(data, Split | HeteroData):
        raise InputError(
            f"Expected a Split or a graph, got a {type(data).__name__}. "
            "The models come first; read_split and read_graph read a folder."
        )
    split = data if isinstance(data, Split) else (leave_last_out if is_log(data) else random_split)(data)
    if split.test.empty:
        raise InputError("The split has no test part to compare the models on.")
    return split


def _seeds_of(seeds: int | Iterable[int]) -> list[int]:
    listed = range(int(seeds)) if isinstance(seeds, Integral) else as_array(seeds)
    checked = [checked_seed(seed) for seed in listed]
    if not checked or len(set(checked)) < len(checked):
        raise InputError(f"seeds must be a count of at least 1, or a list of distinct seeds; got {seeds!r}.")
    return checked
