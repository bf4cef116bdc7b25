"""The `ebrec` group. Results go to stdout, and everything else to stderr."""

import warnings
from typing import Any

import click

import ebrec_pyg as eb
from ebrec_pyg.cli import processes
from ebrec_pyg.errors import EbrecError

INTERRUPTED = 130  # The status that shells give a command that Ctrl-C ended.


def say(message: str) -> None:
    click.echo(message, err=True)


class _Commands(click.Group):
    """Prints the user's errors and warnings as plain lines."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                return super().invoke(ctx)
        except KeyboardInterrupt:
            say("Interrupted.")
            raise SystemExit(INTERRUPTED) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader, such as `head`, has had enough.
        except (EbrecError, OSError, MemoryError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(eb.__version__)
def main() -> None:
    """Recommend bundles (playlists, outfits, kits) from tables of who took what.

    \b
      ebrec demo
      ebrec split tables/ --out split/
      ebrec fit split/ --out model/
      ebrec evaluate model/ split/
      ebrec recommend model/ --k 10
    """
    processes.refuse_copies(click.get_current_context().invoked_subcommand)
