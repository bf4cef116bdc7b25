"""The commands that study models and data sets: `compare` and `audit`."""

import re
from pathlib import Path
from typing import Any

import click

import ebrec_pyg as eb
from ebrec_pyg.cli import arguments, options
from ebrec_pyg.cli.group import say
from ebrec_pyg.cli.options import PATH


def _seeds(context: click.Context, option: click.Parameter, text: Any) -> int | list[int]:
    if "," not in text:
        return click.IntRange(min=1).convert(text, option, context)
    return [click.IntRange(min=0).convert(seed, option, context) for seed in text.split(",") if seed]


@click.command(short_help="Compare models over several seeds.")
@arguments.data("data")
@click.option(
    "--model",
    "--models",
    "names",
    metavar="NAME[:PRESET][:SETTING=VALUE]",
    multiple=True,
    default=["ebrec,crosscbr,lightgcn"],
    help="Repeatable, or separated by commas.",
)
@click.option("--seeds", metavar="N|S,S...", default="3", callback=_seeds, help="How many, or which.")
@options.cutoffs
@click.option("--metrics", default="recall,ndcg", help="Also precision, novelty, coverage and gini.")
@click.option("--baseline", default="popularity", help="The model that the others are tested against.")
@click.option("--trials", type=click.IntRange(min=0), default=0, help="Tuning trials for each model.")
@click.option("--out", type=PATH, help="A new or empty folder for the report, CSV files and finished runs.")
@click.option("--resume", is_flag=True, help="Reuse the runs in --out with the same data and settings.")
@click.option("--no-plots", is_flag=True, help="A report without plots, which needs no matplotlib.")
@options.columns
@options.device
@click.option("--quiet", is_flag=True, help="No progress.")
def compare(
    data: str,
    names: tuple[str, ...],
    metrics: str,
    out: Path | None,
    resume: bool,
    no_plots: bool,
    columns: dict[str, str],
    quiet: bool,
    **settings: Any,
) -> None:
    """Compare models over several seeds, beside popularity and a plain lookup.

    DATA is as for `fit`. Tables that are not split yet are split as `ebrec split` does by default.

    \b
      ebrec compare tables/ --models ebrec,lightgcn,mfbpr --out report/
      ebrec compare Youshu --model ebrec --model crosscbr:youshu --baseline crosscbr:youshu --k 20,40
      ebrec compare split/ --model mfbpr:dim=32 --model lightgcn --trials 20 --out report/ --resume
    """
    from ebrec_pyg.experiments import report

    if resume and out is None:
        raise click.UsageError("--resume needs --out, the folder that keeps the runs.")
    if out:
        report.check_destination(out, with_plots=not no_plots)
    folder = eb.datasets.locate(data)
    result = eb.compare(
        # A comma before a digit lies within a setting, as in weighted:0.3,0.1.
        [name for value in names for name in re.split(r",(?![\d.])", value)],
        (eb.read_split if eb.data.has_split(folder) else eb.read_graph)(folder, columns),
        metrics=metrics.split(","),
        runs=out and out / report.RUNS,
        resume=resume,
        progress=not quiet,
        **settings,
    )
    if not result.audit.leaks:  # A leak was a warning before the first fit.
        say(result.audit.finding)
    click.echo(result)
    if out:
        result.write(out, with_plots=not no_plots)
        say(f"Wrote {out / 'report.md'}.")


@click.command(short_help="Show a data set's sizes, overlaps and leaks.")
@arguments.data("data")
@click.option("--strict", is_flag=True, help="End with status 1 if the data leaks.")
@options.columns
def audit(data: str, strict: bool, columns: dict[str, str]) -> None:
    """Show sizes, degrees, repeats, overlap between the parts, cold ids, and any leak.

    DATA is as for `fit`. It leaks if its user-item table gives the held-out bundles away.

    \b
      ebrec audit Youshu
      ebrec audit split/ --strict --column customer=user
    """
    facts = eb.audit(data, columns)
    click.echo(facts)
    if strict and facts.leaks:
        raise SystemExit(1)
