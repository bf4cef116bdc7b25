"""Paths that commands read. A mistyped one is refused here, seconds before torch has been imported."""

from collections.abc import Callable
from pathlib import Path

import click

from ebrec_pyg.cli.options import Command

EXISTING = click.Path(exists=True, path_type=Path)

model = click.argument("folder", metavar="MODEL", type=EXISTING)


def data(name: str) -> Callable[[Command], Command]:
    """A path, or a plain word, which may name a public data set."""

    def check(context: click.Context, argument: click.Parameter, value: str) -> str:
        if not value.isalpha():
            EXISTING.convert(value, argument, context)
        return value

    return click.argument(name, callback=check)
