"""The commands that serve from a saved model."""

import sys
from pathlib import Path
from typing import Any

import click

import ebrec_pyg as eb
from ebrec_pyg.cli import options
from ebrec_pyg.cli.options import PATH


@click.command()
@click.argument("folder", metavar="MODEL", type=PATH)
@click.option(
    "--user", "--users", "users", metavar="ID|FILE", multiple=True, help="By default all. Repeatable."
)
@click.option("--k", type=click.IntRange(min=1), default=10, help="Rows for each user.")
@options.filters
@click.option(
    "--unknown", type=click.Choice(["error", "popular"]), default="error", help="For unknown users."
)
@click.option("--out", type=PATH, help="A .csv, .csv.gz or .parquet file, instead of CSV on stdout.")
@click.option("--no-escape", is_flag=True, help="In CSV, put no ' before ids that start with = + - or @.")
@options.columns
@options.device
def recommend(
    folder: Path,
    users: tuple[str, ...],
    k: int,
    unknown: Any,
    out: Path | None,
    no_escape: bool,
    columns: dict[str, str],
    device: str,
    **filters: Any,
) -> None:
    """Write each user's best bundles: user, bundle, score, rank.

    \b
      ebrec recommend model/ --user ann --user bo --k 5
      ebrec recommend model/ --allow in_stock.csv --out lists.parquet
    """
    if out:
        eb.data.tables.check_table_name(out)
    model = eb.load(folder, device)
    chosen = options.ranking_filters(model.ranker.catalogue.target, columns, **filters)
    lists = model.recommend(options.read_ids(users, "user", columns), k, unknown=unknown, **chosen)
    if out:
        eb.data.write_table(lists, out, escape=not no_escape)
    else:
        eb.data.tables.write_csv(lists, sys.stdout, escape=not no_escape)
