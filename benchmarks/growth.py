"""How an epoch's time and memory grow with the data, with default settings."""

import json
from statistics import median
from tempfile import TemporaryDirectory

import click

from benchmarks.process import run_python

MODELS = ("LightGCN", "CrossCBR", "EBRec", "InductiveEBRec")


@click.command()
@click.argument("models", nargs=-1)
@click.option("--data", default="netease-stand-in", help="Or ifashion-stand-in.")
@click.option("--scale", default=10.0, help="Times the size of the stand-in.")
@click.option("--epochs", type=click.IntRange(min=2), default=4, help="The first one is not counted.")
@click.option("--device", default="cpu")
def main(models: tuple[str, ...], data: str, scale: float, epochs: int, device: str) -> None:
    """Each of MODELS runs in its own process, at both sizes."""
    with TemporaryDirectory() as small, TemporaryDirectory() as large:
        for folder, size in ((small, 1), (large, scale)):
            run_python("-m", "benchmarks.prepare", data, folder, "--scale", size)
        click.echo(f"| model | epoch, s | at {scale:g}x | ratio | peak MB | at {scale:g}x |")
        click.echo("| --- " * 6 + "|")
        for model in models or MODELS:
            job = {"model": model, "settings": {"epochs": epochs}, "device": device, "validate": False}
            runs = [
                run_python("-m", "benchmarks.epochs", json.dumps(job | {"data": folder}))
                for folder in (small, large)
            ]
            before, after = (median(run.printed["epochs"][1:]) for run in runs)
            peaks = " | ".join(f"{run.megabytes:,.0f}" for run in runs)
            click.echo(f"| `{model}` | {before:.3g} | {after:.3g} | {after / before:.1f} | {peaks} |")


if __name__ == "__main__":
    main()
