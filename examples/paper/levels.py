"""Ranking by the item level alone, by the bundle level alone, and by both (Figure 8)."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import pandas as pd
from lab import METRICS, Lab, main, only

import ebrec_pyg as eb
from ebrec_pyg.experiments import plots
from ebrec_pyg.models.embedding import DotProducts


def by_level(model: Any, split: eb.Split) -> dict[str, dict[str, float]]:
    """A model's vectors are its item level and its bundle level, side by side."""
    both = model.ranker.score
    levels = {"item level": slice(model.dim), "bundle level": slice(model.dim, None), "both": slice(None)}
    scores = {}
    for level, part in levels.items():
        ranker = replace(model.ranker, score=DotProducts(both.users[:, part], both.targets[:, part]))
        scores[level] = eb.evaluate(
            SimpleNamespace(ranker=ranker), split.test, k=[20, 40], metrics=["recall", "ndcg"]
        )
    return scores


def study(lab: Lab) -> None:
    models = {
        "CrossCBR": lab.model("CrossCBR"),
        # CrossCBR again, but trained as the two below are.
        "EBRec-E": lab.ebrec.with_settings(user_path_weight=0),
        "EBRec": lab.ebrec,
        "EBRec-CL": lab.ebrec.with_settings(contrast_weight=0),
    }
    result = lab.compare(models, baseline="CrossCBR")
    runs = pd.DataFrame(
        {"model": run.model, "level": level, **scores}
        for run in only(result.runs, models).itertuples()
        for level, scores in by_level(eb.load(run.folder), lab.split).items()
    )
    groups = runs.groupby(["model", "level"], sort=False)[METRICS]
    table = groups.mean().join(groups.std().add_suffix("_sd")).reset_index()
    table["training"] = table["model"].map(result.table["training"])
    figure = plots.dots(runs.assign(model=runs["model"] + ", " + runs["level"]), METRICS[:2])
    note = "Each model is trained on both levels, and then ranks by the one named. Means over seeds."
    lab.write("levels", "Scoring by each level", table, figure, note, result)


if __name__ == "__main__":
    main(study, description=__doc__)
