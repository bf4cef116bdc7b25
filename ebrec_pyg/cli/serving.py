"""The commands that serve from a saved model."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import ebrec_pyg as eb
from ebrec_pyg.cli import arguments, options, processes
from ebrec_pyg.cli.arguments import EXISTING
from ebrec_pyg.cli.group import say
from ebrec_pyg.cli.options import PATH

_k = click.option("--k", type=click.IntRange(min=1), default=10, help="Rows in each list.")


def _table_output(command: Callable[..., None]) -> Callable[..., None]:
    def check(context: click.Context, option: click.Parameter, out: Path | None) -> Path | None:
        if out:
            eb.data.writing.check_table_name(out)
        return out

    where = "A .csv, .csv.gz or .parquet file, instead of CSV on stdout."
    no_escape = "In CSV, put no ' before ids that start with = + - or @."
    command = click.option("--no-escape", is_flag=True, help=no_escape)(command)
    return click.option("--out", type=PATH, callback=check, help=where)(command)


@click.command()
@arguments.model
@click.option(
    "--user",
    "--users",
    "users",
    metavar="ID|FILE",
    multiple=True,
    help="An id, or a table with a user column. Repeatable. By default all users.",
)
@_k
@options.filters
@click.option(
    "--unknown",
    type=click.Choice(["error", "popular"]),
    default="error",
    help="Refuse unknown users, or give them the most popular bundles.",
)
@click.option("--user-bundle", type=EXISTING, help="A table of new users' bundles.")
@click.option("--user-item", type=EXISTING, help="A table of new users' items.")
@click.option("--impressions", type=EXISTING, help="A table of what new users were shown.")
@click.option("--new-bundles", type=EXISTING, help="A bundle_item table of bundles to add for this call.")
@_table_output
@options.columns
@options.device
def recommend(
    folder: Path,
    users: tuple[str, ...],
    k: int,
    unknown: Any,
    new_bundles: Path | None,
    out: Path | None,
    no_escape: bool,
    columns: dict[str, str],
    device: str,
    **rest: Any,
) -> None:
    """Write each user's best bundles: user, bundle, score, rank.

    With --user-bundle, --user-item or --impressions, the users in those tables are served from them alone.
    Lists are written as they are made. Under torchrun, the processes share the users.

    \b
      ebrec recommend model/ --user ann --user bo --k 5
      ebrec recommend model/ --allow in_stock.csv --out lists.parquet
      ebrec recommend model/ --user-item visitors.csv --new-bundles spring.csv
    """
    paths = {name: rest.pop(name) for name in ("user_bundle", "user_item", "impressions")}
    with processes.joined(device) as (group, device):
        model = eb.load(folder, device)
        if new_bundles:
            model = model.add_bundles(_read(new_bundles, "bundle_item", columns))
        histories = {name: _read(path, name, columns) for name, path in paths.items() if path}
        chosen = options.ranking_filters(model.catalogue.target, columns, **rest)
        chosen |= {"k": k, "users": options.read_ids(users, "user", columns), "group": group}
        blocks = (
            model.recommend_for_in_blocks(**histories, **chosen)
            if histories
            else model.recommend_in_blocks(unknown=unknown, **chosen)
        )
        if processes.is_first(group):
            _write(blocks, out, no_escape)
        else:
            next(blocks, None)  # Ranks this process's share, and yields nothing.


@click.command("add-bundles", short_help="Add new bundles to a model, with no retraining.")
@arguments.model
@click.argument("bundle_item", metavar="TABLE", type=EXISTING)
@click.option("--out", type=PATH, required=True, help="The new model's folder. It can be MODEL itself.")
@options.columns
def add_bundles(folder: Path, bundle_item: Path, out: Path, columns: dict[str, str]) -> None:
    """Save a model that also recommends new bundles, from a table of their contents.

    \b
      ebrec add-bundles model/ spring.csv --out model/
    """
    model = eb.load(folder)
    wider = model.add_bundles(_read(bundle_item, "bundle_item", columns))
    wider.save(out)
    added = len(wider.catalogue.targets) - len(model.catalogue.targets)
    say(f"Saved the model with {added:,} more {'bundle' if added == 1 else 'bundles'} to {out}.")


@click.command(short_help="Say why a bundle is recommended to a user.")
@arguments.model
@click.argument("user")
@click.argument("bundle", required=False)
@click.option("--picture", type=PATH, help="Also draw it, as a .png, .svg or .pdf file.")
@_table_output
def explain(
    folder: Path, user: str, bundle: Any, picture: Path | None, out: Path | None, no_escape: bool
) -> None:
    """Write the contributions that sum to a bundle's score for a user; by default, their best bundle's.

    \b
      ebrec explain model/ ann kit-7 --picture why.png
    """
    model = eb.load(folder)
    if bundle is None:
        bundle = model.recommend([user], k=1)[model.catalogue.target]
        if bundle.empty:
            raise eb.InputError(f"{user} already has everything: name the bundle to explain.")
    explanation = model.explain(user, bundle)
    if picture:
        eb.draw_explanation(explanation, picture)
    _write(explanation, out, no_escape)


@click.command()
@arguments.model
@click.argument("bundle")
@_k
@click.option("--allow", metavar="ID|FILE", multiple=True, help="Only these. Repeatable.")
@click.option("--deny", metavar="ID|FILE", multiple=True, help="Never these. Repeatable.")
@_table_output
@options.columns
def similar(
    folder: Path,
    bundle: str,
    k: int,
    out: Path | None,
    no_escape: bool,
    columns: dict[str, str],
    **lists: Any,
) -> None:
    """Write the bundles most like one: bundle, score, rank.

    \b
      ebrec similar model/ kit-7 --k 5
    """
    model = eb.load(folder)
    target = model.catalogue.target
    filters = {name: options.read_ids(ids, target, columns) for name, ids in lists.items()}
    _write(model.similar(bundle, k, **filters), out, no_escape)


@click.command(short_help="Write the vectors of users and bundles.")
@arguments.model
@click.option("--out", type=PATH, required=True, help="A folder for the two Parquet files.")
def export(folder: Path, out: Path) -> None:
    """Write the vectors of users and bundles, with their ids, for a vector index.

    \b
      ebrec export model/ --out vectors/
    """
    eb.load(folder).export_vectors(out)
    say(f"Wrote the vectors to {out}.")


def _read(path: Path, table: str, columns: dict[str, str]) -> Any:
    """With its file and lines, for later messages."""
    return eb.data.tables.read_rows(path, eb.data.columns.renames(columns, table))


def _write(frames: Any, out: Path | None, no_escape: bool) -> None:
    if out:
        eb.data.write_table(frames, out, escape=not no_escape)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected on Windows, it has a code page.
            sys.stdout.reconfigure(encoding="utf-8")
        eb.data.writing.write_csv(frames, sys.stdout, escape=not no_escape)
