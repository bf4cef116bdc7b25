"""The `ebrec` command. Each subcommand imports the library only when it runs, so `--help` is instant."""

from ebrec_pyg.cli.commands import main

__all__ = ["main"]
