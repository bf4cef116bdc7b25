"""Fit several models with several seeds on one split, and score them alike."""

import warnings
from collections.abc import Iterable
from importlib.metadata import version
from numbers import Integral
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import HeteroData

from ebrec_pyg.data import Split, leave_last_out, random_split, schema
from ebrec_pyg.data.by_time import is_log
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.data.fingerprint import fingerprint
from ebrec_pyg.data.ids import as_array
from ebrec_pyg.data.split import checked_seed
from ebrec_pyg.errors import DataWarning, InputError
from ebrec_pyg.experiments import contenders, recipes
from ebrec_pyg.experiments.auditing import audit
from ebrec_pyg.experiments.bench import Bench
from ebrec_pyg.experiments.comparison import Comparison
from ebrec_pyg.experiments.identity import plain
from ebrec_pyg.experiments.runs import Store
from ebrec_pyg.models import Popularity, storage
from ebrec_pyg.ranking import HeldOut, evaluate
from ebrec_pyg.ranking.ranker import checked_k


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
    named = contenders.line_up(models, checked_graph(split.train), target)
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
    bench = Bench(split, cutoffs, names, conditions, store, keep_models, progress)
    rows, per_user, histories, settings = [], {}, {}, {}
    for name, given in named.items():
        model, budget = bench.tuned(name, given, int(trials), seeds[0])
        settings[name] = plain(model) | {"trials": budget}
        for seed in seeds:
            run, source = bench.run(name, model, seed)
            training = recipes.training(model, run.history, budget if trials else None)
            rows.append(
                {"model": name, "seed": seed, **run.facts["measured"], **source, "training": training}
            )
            per_user[name, seed] = run.per_user.reindex(range(len(test.users))).set_axis(test.users)
            histories[name, seed] = run.history
    return Comparison(
        runs=pd.DataFrame(rows),
        per_user=pd.concat(per_user, names=["model", "seed"]).sort_index(),
        histories=histories,
        metrics=columns,
        baseline=baseline,
        audit=facts,
        record=conditions | {"seeds": seeds, "k": cutoffs, "models": settings},
    )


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
