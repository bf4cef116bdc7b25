"""A comparison as text and as Markdown, and the folder that it is written to."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from ebrec_pyg.data.files import PathLike, check_parents, publish
from ebrec_pyg.data.scratch import names_in, scratch_for
from ebrec_pyg.errors import InputError
from ebrec_pyg.experiments import plots
from ebrec_pyg.experiments.runs import is_store

RECORD = "comparison.json"
RUNS = "runs"
UNFINISHED = "UNFINISHED.txt"
_NOTICE = "This report was cut short, and its files may be from different comparisons. Write it again.\n"
_CAPTIONS = {
    "scores.png": "Test scores and fit time: a dot for each seed, and a bar at the mean",
    "training.png": "Training loss and validation recall. Losses of different kinds are not comparable",
}
# What Markdown would read as formatting, a formula or a link. Inside a word, an underscore is neither.
_ACTIVE = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def escaped(value: Any) -> str:
    """As one line that renders as it is spelled."""
    return html.escape(_ACTIVE.sub(r"\\\g<0>", " ".join(str(value).split())), quote=False)


def markdown_table(frame: pd.DataFrame) -> str:
    """The index is left out, and a missing value is an empty cell."""
    rows = [frame.columns, ["---"] * frame.shape[1], *frame.astype(object).fillna("").to_numpy()]
    return "\n".join(f"| {' | '.join(map(escaped, row))} |" for row in rows)


def cells(table: pd.DataFrame, metrics: list[str], baseline: str) -> pd.DataFrame:
    """`Comparison.table` for reading."""
    columns = {
        metric: [_score(*row) for row in table[[metric, f"{metric}_sd", f"{metric}_p"]].to_numpy()]
        for metric in metrics
    }
    names = [f"{name} (baseline)" if name == baseline else name for name in table.index]
    seconds = table["fit_seconds"].map("{:.1f}".format).tolist()
    return pd.DataFrame(
        {"model": names, **columns, "fit (s)": seconds, "training": table["training"].tolist()}
    )


def text(table: pd.DataFrame, metrics: list[str], baseline: str) -> str:
    columns = [[name, *column] for name, column in cells(table, metrics, baseline).items()]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return "\n".join([*lines, "", legend(table)])


def markdown(table: pd.DataFrame, metrics: list[str], record: dict[str, Any], figures: list[str]) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in record["versions"].items())
    conditions = {
        "seeds": ", ".join(map(str, record["seeds"])),
        "data fingerprint": record["data"],
        "device": record["device"],
        "versions": versions,
    }
    settings = [
        (name, model["model"], ", ".join(f"{key}={value}" for key, value in model["settings"].items()))
        for name, model in record["models"].items()
    ]
    blocks = [
        "# Comparison",
        f"> {escaped(record['finding'])}",
        markdown_table(cells(table, metrics, record["baseline"])),
        legend(table),
        *(f"![{_CAPTIONS[name]}]({name})\n\n{_CAPTIONS[name]}." for name in figures),
        "## Conditions",
        "\n".join(f"- {name}: {escaped(value)}" for name, value in conditions.items()),
        markdown_table(pd.DataFrame(settings, columns=["model", "class", "settings"])),
    ]
    return "\n\n".join(blocks) + "\n"


def check_destination(folder: PathLike, with_plots: bool) -> None:
    """Refuse a place where a report would overwrite other files, or plots that cannot be drawn."""
    folder = Path(folder)
    check_parents(folder)
    names = names_in(folder)
    if is_store(folder / RUNS):
        names = {name for name in names - {RUNS} if not name.startswith(".")}
    if folder.is_file() or (names and names.isdisjoint([RECORD, UNFINISHED])):
        raise InputError(f"Not writing to {folder}: it is neither empty nor an earlier comparison.")
    if with_plots:
        plots.figure_class()


@contextmanager
def draft(folder: Path) -> Iterator[Path]:
    """A folder to write into. No file of an earlier report is touched until all the new ones exist.

    Several files cannot be replaced in one step, so a notice lies among them until the last one is.
    """
    with scratch_for(folder / RECORD) as scratch:
        yield scratch
        written = names_in(scratch)
        (scratch / UNFINISHED).write_text(_NOTICE, encoding="utf-8")
        for name in [UNFINISHED, *written]:
            publish(scratch / name, folder / name)
        for name in _CAPTIONS.keys() - written:
            (folder / name).unlink(missing_ok=True)
        (folder / UNFINISHED).unlink()


def _score(mean: float, spread: float, p: float) -> str:
    test = "" if pd.isna(p) else f" (p={p:.2g})"
    return f"{mean:.4f}{'' if pd.isna(spread) else f' ± {spread:.4f}'}{test}"


def legend(table: pd.DataFrame) -> str:
    seeds, resumed = table["seeds"].max(), table["resumed"].sum()
    spread = f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed, so no spread."
    test = "p: paired t-test over users against the baseline, with Holm's correction for each metric."
    reused = f" {resumed} of {table['seeds'].sum()} runs were resumed from disk." if resumed else ""
    return f"{spread} {test}{reused}"
