"""Figures of frames that have a row for each model and seed. They never touch pyplot's global state."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ebrec_pyg.data.files import PathLike, atomic
from ebrec_pyg.errors import InputError, need

_ACROSS = 3


def figure_class() -> Any:
    return need("matplotlib.figure", "plots").Figure


def panels(count: int, width: float = 4.2, height: float = 3.4, margin: float = 0, **shared: Any) -> Any:
    """A figure and its `count` axes. `margin` is further width for names or a legend."""
    columns = 2 if count == 4 else min(count, _ACROSS)
    rows = -(-count // columns)
    figure = figure_class()(figsize=(columns * width + margin, rows * height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **shared).flatten()
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
        one.grid(alpha=0.25)
        one.set_axisbelow(True)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def dots(runs: pd.DataFrame, columns: list[str], baseline: str | None = None, by: str = "model") -> Any:
    """A panel for each column and a line for each model: its seeds, their mean, and the baseline's mean."""
    places, names = pd.factorize(runs[by])
    height = 0.9 + 0.3 * len(names)
    figure, axes = panels(len(columns), 3.4, height, margin=_room_for(names), sharey=True)
    for one, column in zip(axes, columns, strict=True):
        means = runs.groupby(by, sort=False)[column].mean()
        one.scatter(runs[column], places, s=22, alpha=0.55, linewidths=0)
        one.scatter(means, np.arange(len(names)), marker="|", s=160, color="black")
        if baseline is not None:
            one.axvline(means[baseline], color="grey", linestyle=":", linewidth=1)
        one.set_xlabel(literal(column.replace("_", " ")))
        one.locator_params(axis="x", nbins=5)
    axes[0].set_yticks(range(len(names)), map(literal, names))
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def lines(runs: pd.DataFrame, x: str, columns: list[str], by: str = "model") -> Any:
    """A panel for each column and a curve for each model: the mean over seeds, and their range."""
    groups = runs.groupby(by, sort=False)
    names = runs[by].unique()
    figure, axes = panels(len(columns), height=max(3.4, 0.24 * len(names)), margin=0.6 + _room_for(names))
    for one, column in zip(axes, columns, strict=True):
        for place, (_, group) in enumerate(groups):
            values = group.groupby(x)[column].agg(["mean", "min", "max", "size"])
            # Once a seed has stopped, the mean of the others would jump.
            values = values[values["size"] == values["size"].max()]
            style = {"linestyle": ("-", "--", ":")[place // 10 % 3], "marker": "." * (len(values) < 25)}
            one.plot(values.index, values["mean"], color=f"C{place}", **style)
            one.fill_between(values.index, values["min"], values["max"], color=f"C{place}", alpha=0.15, lw=0)
        one.set(xlabel=literal(x), ylabel=literal(column))
        one.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(axes[0].lines, map(literal, names), loc="outside right center", frameon=False)
    return figure


def save(figure: Any, path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path} must end in .png, .svg or .pdf.")
    with atomic(path) as draft:
        figure.savefig(draft, dpi=130)


def literal(name: Any) -> str:
    """matplotlib reads what lies between two dollar signs as a formula."""
    return " ".join(str(name).split()).replace("$", r"\$")


def _room_for(names: Any) -> float:
    return 0.085 * max(len(str(name)) for name in names)
