"""Blend beside its parts and Popularity, in test NDCG@20, on given folders and on generated shapes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import pandas as pd

import ebrec_pyg as eb
from ebrec_pyg.datasets import synthetic

# For each shape, the generator's arguments and the number of seeds. Small data needs many.
SHAPES = {
    "36 pairs": ({"users": 12, "items": 20, "bundles": 40, "user_bundle": 36}, 40),
    "300 pairs": ({"users": 60, "items": 150, "bundles": 80, "user_bundle": 300}, 20),
    "pure noise": ({"users": 400, "items": 600, "bundles": 300, "noise": 1}, 3),
    "few bundles": ({"users": 3000, "items": 300, "bundles": 60, "user_bundle": 9000}, 3),
    "few users": ({"users": 50, "items": 3000, "bundles": 2000, "user_bundle": 4000}, 3),
    "the demo's": ({}, 3),
}


@click.command()
@click.argument("folders", nargs=-1, type=Path)
def main(folders: tuple[Path, ...]) -> None:
    """FOLDERS hold splits or logs. Without any, the generated shapes are run."""
    cases: dict[str, tuple[Callable[[int], eb.Split], int]] = {
        folder.name: (partial(_read, folder), 1) for folder in folders
    } or {name: (partial(_generate, arguments), seeds) for name, (arguments, seeds) in SHAPES.items()}
    for name, (make, seeds) in cases.items():
        runs = pd.DataFrame(_scores(make(seed), seed) for seed in range(seeds))
        click.echo(f"{name}: " + ", ".join(f"{model} {score:.4f}" for model, score in runs.mean().items()))


def _read(folder: Path, seed: int) -> eb.Split:
    return eb.read_split(folder) if eb.data.has_split(folder) else eb.leave_last_out(eb.read_graph(folder))


def _generate(arguments: dict[str, int], seed: int) -> eb.Split:
    return eb.random_split(synthetic(**arguments, seed=seed), seed=seed)


def _scores(split: eb.Split, seed: int) -> dict[str, float]:
    job = eb.models.job.Job.of(split.train, None, split.valid, seed, "cpu", False)
    models = [eb.Blend(), eb.PathRanker(), *eb.Blend().parts_for(job).values(), eb.Popularity()]
    return {type(model).__name__: eb.evaluate(model.run(job), split.test)["ndcg@20"] for model in models}


if __name__ == "__main__":
    main()
