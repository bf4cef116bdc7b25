"""The result of `compare`."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ebrec_pyg.data import write_table
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.experiments import plots, report, significance
from ebrec_pyg.experiments.auditing import Audit


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Every run of a comparison, and their summary in `table`.

    Attributes:
        runs: A row for each model and seed: test metrics, validation NDCG@20, `fit_seconds`, the `epoch`
            that was kept, whether it was `resumed`, its `folder`, and its `training` in words.
        per_user: The test metrics, indexed by model, seed and user.
        histories: For each model and seed, a row for each epoch.
        metrics: The metrics that `table` and the report show.
        baseline: The model that the others are tested against.
        audit: The facts of the split.
        record: The settings, seeds, versions, device and the data's fingerprint, as JSON data.
    """

    runs: pd.DataFrame
    per_user: pd.DataFrame
    histories: dict[tuple[str, int], pd.DataFrame]
    metrics: list[str]
    baseline: str
    audit: Audit
    record: dict[str, Any]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each model: each metric's mean, its `_sd` over seeds, and its `_p` against the baseline.

        The p-value is that of a paired t-test over users, on each user's mean over the seeds, with Holm's
        correction for the number of models.
        """
        runs = self.runs.groupby("model", sort=False)
        users = self.per_user.groupby(["user", "model"], sort=False).mean()
        columns: dict[str, Any] = {}
        for metric in self.metrics:
            p = significance.against(users[metric].unstack(), self.baseline) if metric in users else math.nan
            columns |= {metric: runs[metric].mean(), f"{metric}_sd": runs[metric].std(), f"{metric}_p": p}
        columns |= runs[self.runs.filter(regex="^(valid_|fit_seconds)").columns].mean().items()
        columns |= {"seeds": runs.size(), "resumed": runs["resumed"].sum()}
        return pd.DataFrame(columns | {"training": runs["training"].first()}, index=runs.size().index)

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each model, seed and epoch."""
        trained = {run: frame for run, frame in self.histories.items() if len(frame)}
        return pd.concat(trained, names=["model", "seed"]).reset_index([0, 1]) if trained else pd.DataFrame()

    def write(self, folder: PathLike, *, with_plots: bool = True) -> None:
        """Write `report.md` with its plots, `results.csv`, `runs.csv` and `comparison.json`.

        They replace those of an earlier comparison, and nothing else.
        """
        report.check_destination(folder, with_plots)
        figures = self._figures() if with_plots else {}
        record = self.record | {"baseline": self.baseline, "finding": self.audit.finding}
        with report.draft(Path(folder)) as draft:
            (draft / report.RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
            write_table(self.table.reset_index(), draft / "results.csv")
            write_table(self.runs, draft / "runs.csv")
            for name, figure in figures.items():
                plots.save(figure, draft / name)
            text = report.markdown(self.table, self.metrics, record, list(figures))
            (draft / "report.md").write_text(text, encoding="utf-8")

    def _figures(self) -> dict[str, Any]:
        figures = {"scores.png": plots.dots(self.runs, [*self.metrics, "fit_seconds"], self.baseline)}
        if curves := [name for name in ("loss", "recall@20") if name in self.history]:
            labels = {"loss": "training loss", "recall@20": "validation recall@20"}
            history = self.history.rename(columns=labels)
            figures["training.png"] = plots.lines(history, "epoch", [labels[name] for name in curves])
        return figures

    def __repr__(self) -> str:
        return report.text(self.table, self.metrics, self.baseline)
