"""What the studies share: the command line, the models, and one folder of runs."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import ebrec_pyg as eb
from ebrec_pyg.data.files import atomic, is_vacant
from ebrec_pyg.experiments import Comparison, plots, report
from ebrec_pyg.experiments.runs import Store, is_store

# Every run is scored at every length, so that any study can reuse it.
CUTOFFS = [5, *range(10, 101, 10)]
METRICS = ["recall@20", "ndcg@20", "recall@40", "ndcg@40"]
VALID = "valid_ndcg@20"
BASELINES = [
    "MFBPR",
    "LightGCN",
    "SGL",
    "LightGCL",
    "DAM",
    "BundleNet",
    "BGCN",
    "MIDGN",
    "CrossCBR",
    "MultiCBR",
]


class Lab:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, folder = options, eb.datasets.locate(options.data)
        self.split = (
            eb.read_split(folder) if eb.data.has_split(folder) else eb.random_split(eb.read_graph(folder))
        )
        # Earlier runs are refused here unless asked for. From then on, each study reuses the others'.
        Store(options.out / report.RUNS, options.resume)

    @property
    def is_youshu(self) -> bool:
        """Whether this is the split that the published figures come from."""
        return (self.split.train["user"].num_nodes, len(self.split.test)) == (8039, 9746)

    def model(self, name: str, preset: bool = True) -> Any:
        kind = eb.models.model_class(name)
        wanted = self.options.preset.lower()
        return self.capped(kind.preset(wanted) if preset and wanted in kind.presets else kind())

    def capped(self, model: Any) -> Any:
        if self.options.epochs is None or not hasattr(model, "epochs"):
            return model
        generator = {"generator": self.capped(model.generator)} if hasattr(model, "generator") else {}
        return model.with_settings(epochs=min(model.epochs, self.options.epochs), **generator)

    @property
    def ebrec(self) -> Any:
        """The model that the ablations start from."""
        return self.model("EBRec", preset=self.options.authors)

    @property
    def rivals(self) -> dict[str, Any]:
        """The paper's closest pair, as their authors train them, and EBRec as this library does."""
        published = {name: self.model(name) for name in ("CrossCBR", "EBRec")}
        return published | {"EBRec, our defaults": self.model("EBRec", preset=False)}

    @property
    def everyone(self) -> dict[str, Any]:
        return {name: self.model(name) for name in self.options.baselines} | self.rivals

    def compare(self, models: dict[str, Any], baseline: str) -> Comparison:
        result = eb.compare(
            models,
            self.split,
            seeds=self.options.seeds,
            k=CUTOFFS,
            baseline=baseline,
            runs=self.options.out / report.RUNS,
            resume=True,
            keep_models=True,
            device=self.options.device,
            progress=not self.options.quiet,
        )
        return replace(result, metrics=METRICS)

    def write(
        self, study: str, title: str, table: pd.DataFrame, figure: Any, note: str, result: Any = None
    ) -> None:
        """`<study>.md`, `.csv` and `.png`, and the comparison behind them in a folder of that name."""
        stem = self.options.out / study
        eb.data.write_table(table, stem.with_suffix(".csv"))
        plots.save(figure, stem.with_suffix(".png"))
        shown = table.map(lambda cell: f"{cell:.4f}" if isinstance(cell, float) else cell, na_action="ignore")
        blocks = [f"# {title}", note, report.markdown_table(shown), f"![{title}]({study}.png)"]
        if result is not None:
            result.write(stem)
            blocks.append(f"[Settings, seeds, versions and the audit's finding]({study}/report.md)")
        with atomic(stem.with_suffix(".md")) as draft:
            draft.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
        print(stem.with_suffix(".md"))

    def write_scores(
        self,
        study: str,
        title: str,
        result: Comparison,
        plotted: dict[str, Any],
        published: dict[str, tuple[float, ...]] | None = None,
        figure: Any = None,
    ) -> None:
        """Our figures, and on Youshu the published ones beside them."""
        table, note = report.cells(result.table, METRICS, result.baseline), report.legend(result.table)
        figure = figure or plots.dots(only(result.runs, plotted), METRICS, result.baseline)
        if VALID in result.table:
            table.insert(1, VALID, result.table[VALID].to_numpy())
            note += f" Choose between settings by {VALID}; the other scores are from the test part."
        if published and self.is_youshu:
            theirs = pd.DataFrame.from_dict(published, orient="index", columns=METRICS)
            for metric, axes in zip(METRICS, figure.axes, strict=True):
                values = theirs[metric].reindex(result.table.index).to_numpy()
                table.insert(table.columns.get_loc(metric) + 1, f"{metric}, published", values)
                marks = axes.scatter(
                    values, range(len(values)), marker="D", facecolors="none", edgecolors="C1"
                )
            figure.legend([marks], ["published"], loc="outside lower right", frameon=False)
            note += " The published figures are those of Du et al. 2023, and were not measured here."
        self.write(study, title, table, figure, note, result)


def only(frame: pd.DataFrame, models: dict[str, Any]) -> pd.DataFrame:
    """Without the untrained references, whose low scores would flatten a plot."""
    return frame[frame["model"].isin(list(models))]


def main(*studies: Callable[[Lab], None], description: str | None = None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", help="a folder, or the name of a public data set")
    parser.add_argument("out", type=Path, help="the folder for tables, plots and runs")
    parser.add_argument("--seeds", type=int, default=3, help="how many (default: 3)")
    parser.add_argument("--resume", action="store_true", help="reuse the finished runs in the folder")
    parser.add_argument("--preset", default="youshu", help="for the models that have it (default: youshu)")
    parser.add_argument("--authors", action="store_true", help="ablate EBRec's preset, not its defaults")
    parser.add_argument("--baselines", nargs="*", default=BASELINES, help="of the main table (default: all)")
    parser.add_argument("--epochs", type=int, help="at most this many, for a trial run")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--quiet", action="store_true", help="no progress")
    options = parser.parse_args()
    try:
        if not (is_vacant(options.out) or is_store(options.out / report.RUNS)):
            raise eb.InputError(f"{options.out} is neither empty nor the folder of earlier studies.")
        plots.figure_class()
        lab = Lab(options)
        for study in studies:
            study(lab)
    except eb.EbrecError as error:
        parser.exit(1, f"Error: {error}\n")
