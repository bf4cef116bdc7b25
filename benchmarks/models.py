"""The seconds of an epoch and of an evaluation, and the peak memory, of each model in its own process."""

import json
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click

from benchmarks.process import CHECKOUT, Transcript, run_python

MODELS = (
    *("MFBPR", "LightGCN", "SGL", "LightGCL", "UltraGCN", "DAM"),
    *("BundleNet", "BGCN", "MIDGN", "CrossCBR", "MultiCBR", "EBRec"),
)
# The authors of BGCN and MultiCBR both train on batches like these.
AUTHORS_BATCHES = {"batch_size": 2048, "negatives": 1}


class Costs(NamedTuple):
    epochs: list[float]
    evaluations: list[float]
    megabytes: float


@click.command()
@click.argument("data")
@click.argument("models", nargs=-1)
@click.option("--epochs", type=click.IntRange(min=1), default=3, help="Figures are medians over these.")
@click.option("--bgcn", type=CHECKOUT, help="A checkout of cjx0525/BGCN, to time beside this library's.")
@click.option("--multicbr", type=CHECKOUT, help="The same for HappyPointer/MultiCBR.")
def main(data: str, models: tuple[str, ...], epochs: int, bgcn: Path | None, multicbr: Path | None) -> None:
    """DATA is a split folder, a data set's name, netease-stand-in or ifashion-stand-in.

    MODELS run with their defaults; without any, all do.
    """
    checkouts = {"bgcn": bgcn, "multicbr": multicbr}
    with TemporaryDirectory() as scratch:
        run_python("-m", "benchmarks.prepare", data, scratch, "--preset", "youshu")

        def ours(model: str, **settings: int) -> Costs:
            job = {"data": scratch, "model": model, "settings": settings | {"epochs": epochs}}
            return printed_by(run_python("-m", "benchmarks.epochs", json.dumps(job)))

        def theirs(model: str, checkout: Path) -> Costs:
            if model == "bgcn":
                return printed_by(run_python("-m", "benchmarks.authors_bgcn", checkout, scratch, epochs))
            from benchmarks import authors  # Needs the bench extra.

            result = authors.run(model, checkout, Path(scratch), "youshu", epochs, Path(scratch, model))
            return Costs(result.epochs, result.evaluations, result.megabytes)

        click.echo("| model | epoch, s | evaluation, s | peak MB |\n" + "| --- " * 4 + "|")
        for model in models or MODELS:
            report(model, ours(model))
            if checkout := checkouts.get(model.lower()):
                report(f"{model}, the authors' batches", ours(model, **AUTHORS_BATCHES))
                report(f"{model}, the authors' code", theirs(model.lower(), checkout))


def printed_by(run: Transcript) -> Costs:
    found = run.printed
    return Costs(found["epochs"], found.get("evaluations", []), run.megabytes)


def report(name: str, costs: Costs) -> None:
    seconds = [f"{median(part):.3g}" if part else "" for part in (costs.epochs, costs.evaluations)]
    click.echo(f"| {name} | {' | '.join(seconds)} | {costs.megabytes:.0f} |")


if __name__ == "__main__":
    main()
