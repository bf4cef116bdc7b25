"""Time every step that a user takes, in Python and on the command line, with its peak memory.

Each step has a process of its own. Nothing here imports torch, so that the peaks are the steps' alone.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks.process import run_python

NOTE = """
Python's times leave out imports, and reading what an earlier step wrote. A command's time is its whole
process. A peak is the whole process's. A request is the median, with the 95th percentile in brackets."""


@click.command()
@click.argument("data")
@click.option("--scale", default=1.0, help="Times the size of a stand-in.")
@click.option("--format", "suffix", type=click.Choice(["parquet", "csv"]), default="parquet")
@click.option("--model", default="blend")
@click.option("--epochs", type=int)
@click.option("--valid", type=float, help="Hold this share out inside fit, which then trains twice.")
@click.option("--device", default="cpu")
@click.option("--users", type=click.IntRange(1), help="Evaluate and recommend for a sample, not for all.")
@click.option("--requests", type=click.IntRange(1), default=200, help="Of each kind, for one user each.")
@click.option("--command-line/--no-command-line", default=True, help="Time the commands too.")
def main(command_line: bool, **options: Any) -> None:
    """DATA is a folder, a data set's name, netease-stand-in or ifashion-stand-in. It is split anew."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def in_python(step: str) -> tuple[dict[str, Any], float]:
            run = run_python(
                "-m", "benchmarks.python_steps", step, json.dumps(options | {"folder": temporary})
            )
            return json.loads((folder / "result.json").read_text()), run.megabytes

        about, _ = in_python("prepare")
        click.echo(f"{options['model']} on {options['device']}: {about['sizes']}, in {options['suffix']}.\n")
        heads = ["step", "Python", "peak, MB"]
        heads += ["on the GPU, MB"] * options["device"].startswith("cuda")
        heads += ["command", "peak, MB"] * command_line
        _row(heads)
        _row(["---"] * len(heads))
        for step, (label, command) in _steps(folder, about["user"], about["histories"], **options).items():
            result, megabytes = in_python(step)
            cells = [label, *([result["time"], f"{megabytes:,.0f}"] if result else ["not offered"])]
            cells += [f"{result['gpu']:,.0f}"] if "gpu" in result else []
            if command_line and command and result:
                run = run_python("-m", "ebrec_pyg", *command)
                cells += [f"{run.seconds:.1f} s", f"{run.megabytes:,.0f}"]
            _row(cells + [""] * (len(heads) - len(cells)))
    click.echo(NOTE)


def _steps(folder: Path, user: str, histories: list[str], **options: Any) -> dict[str, tuple[str, list[Any]]]:
    """For each method of `python_steps.Steps`, its label and the command that does the same, if any."""

    def given(*names: str) -> list[str]:
        return [f"--{name}={options[name]}" for name in names if options[name] is not None]

    model, device = folder / "model", given("device")
    split = [
        "split",
        folder / "tables",
        "--by=random",
        "--format",
        options["suffix"],
        "--out",
        folder / "split 2",
    ]
    fit = ["fit", folder / "split", *given("model", "epochs", "valid"), *device, "--quiet", "--out", model]
    recommend = ["recommend", model, *device]
    newcomer = [f"--{name.replace('_', '-')}={folder / 'one' / name}.parquet" for name in histories]
    whom = f"a sample of {options['users']:,} users" if options["users"] else "all users"
    sample = ["--user", folder / "users.parquet"] if options["users"] else []
    return {
        "read": ("read", []),
        "split": ("split", split),
        "fit": ("fit", fit),
        "save": ("save", []),
        "load": ("load", []),
        "first_request": ("the first request after loading", []),
        "evaluate": (f"evaluate, {whom}", ["evaluate", model, folder / "test.parquet", *device]),
        "recommend_all": (f"recommend, {whom}", [*recommend, *sample, "--out", folder / "lists.parquet"]),
        "recommend_one": ("recommend, one user", [*recommend, "--user", user]),
        "recommend_for": ("recommend_for, one user", [*recommend, *newcomer]),
        "explain": ("explain", ["explain", model, "--", user]),
    }


def _row(cells: list[str]) -> None:
    click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
