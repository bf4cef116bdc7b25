"""Options that several commands share, and how their text becomes arguments."""

import os
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
Command = Callable[..., None]


def _assignments(context: click.Context, option: click.Parameter, values: Iterable[str]) -> dict[str, str]:
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"expected {option.metavar}, got {value!r}.")
    return dict(value.rsplit("=", 1) for value in values)


def _columns(context: click.Context, option: click.Parameter, values: Iterable[str]) -> dict[str, Any]:
    """As `columns=` takes them. `user_item:id=item` holds for one table."""
    mapping: dict[str, Any] = {}
    for theirs, ours in _assignments(context, option, values).items():
        table, _, name = theirs.partition(":")
        if name and table in ("user_bundle", "user_item", "bundle_item", "impressions"):
            mapping.setdefault(table, {})[name] = ours
        else:
            mapping[theirs] = ours
    return mapping


def _cutoffs(context: click.Context, option: click.Parameter, values: Iterable[Any]) -> list[int]:
    return [click.IntRange(min=1).convert(k, option, context) for value in values for k in value.split(",")]


seed = click.option("--seed", type=click.IntRange(min=0), default=0, help="Seed of all random choices.")
device = click.option("--device", default="cpu", help="cpu, cuda, cuda:1, ...")
columns = click.option(
    "--column",
    "columns",
    metavar="YOURS=OURS",
    multiple=True,
    callback=_columns,
    help="One of your column names: customer=user, or for one table user_item:id=item. Repeatable.",
)
target = click.option(
    "--target", type=click.Choice(["bundle", "item"]), help="What is ranked. By default bundles, if any."
)
quiet = click.option("--quiet", is_flag=True, help="No progress bar.")
cutoffs = click.option(
    "--k",
    metavar="K[,K...]",
    multiple=True,
    default=["20"],
    callback=_cutoffs,
    help="List lengths. Repeatable.",
)


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


# The options that describe a model. `model_of` builds it.
model = _together(
    click.option(
        "--model",
        "name",
        default="blend",
        help="Such as ebrec, lightgcn or rp3beta. An unknown name lists them all.",
    ),
    click.option("--preset", help="The model's settings for youshu, netease or ifashion."),
    click.option("--epochs", type=int, help="The most epochs; short for --set epochs=N."),
    click.option("--transform", metavar="up|dg|weighted:A,B", help="The graph to build from impressions."),
    target,
    click.option(
        "--set",
        "settings",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_assignments,
        help="A setting of the model, such as dim=128 or patience=none. Repeatable.",
    ),
)

# The filters of every command that ranks. `ranking_filters` turns them into arguments.
_IDS = "An id, or a table with a bundle (or item) column. Repeatable."
filters = _together(
    click.option("--allow", metavar="ID|FILE", multiple=True, help=f"Recommend only these. {_IDS}"),
    click.option("--deny", metavar="ID|FILE", multiple=True, help=f"Never recommend these. {_IDS}"),
    click.option("--include-seen", is_flag=True, help="Keep what a user already has."),
)


def model_of(name: str, preset: str | None, settings: dict[str, str], **shorthands: Any) -> Any:
    from ebrec_pyg.models.settings import from_text

    given = {key: value for key, value in shorthands.items() if value is not None}
    return from_text(name, preset or None, settings, **given)


def ranking_filters(
    target: str, columns: dict[str, str], allow: Iterable[str], deny: Iterable[str], include_seen: bool
) -> dict[str, Any]:
    return {
        "allow": read_ids(allow, target, columns),
        "deny": read_ids(deny, target, columns),
        "exclude_seen": not include_seen,
    }


def read_ids(values: Iterable[str], column: str, columns: dict[str, str]) -> list[str] | None:
    """A value that ends like a table's file name, or is a file's path, is a table; any other is an id.

    No values means no list.
    """
    from ebrec_pyg.data.columns import checked_columns, renames
    from ebrec_pyg.data.tables import SUFFIXES, read_rows

    ids = []
    for value in values:
        # `Path.exists` raises for an id that is too long for a file name.
        is_path = (Path(value).suffix or os.sep in value) and os.path.exists(value)  # noqa: PTH110
        if is_path or value.lower().endswith(SUFFIXES):
            table = checked_columns(read_rows(Path(value), renames(columns)), value, (column,))
            ids += table[column].tolist()
        else:
            ids.append(value)
    return ids if values else None
