"""Test accuracy and fit time as the mean of several seeds, with the epoch chosen on validation pairs."""

import json
import time

import click
import pandas as pd

import ebrec_pyg as eb


@click.command()
@click.argument("data")
@click.argument("models", nargs=-1, required=True)
@click.option("--seeds", default=3)
def main(data: str, models: tuple[str, ...], seeds: int) -> None:
    """MODELS are names, maybe with a preset or settings: ebrec, crosscbr:youshu, 'ebrec:{"dim": 8}'."""
    split = eb.read_split(eb.datasets.locate(data))
    click.echo("| model | validation NDCG@20 | Recall@20 | NDCG@20 | fit, s |\n" + "| --- " * 5 + "|")
    for description in models:
        name, _, detail = description.partition(":")
        kind = eb.models.model_class(name)
        model = kind.preset(detail) if detail.isalpha() else kind(**json.loads(detail or "{}"))
        runs = pd.DataFrame(_run(model, split, seed) for seed in range(seeds))
        spread = runs.std().map(" ± {:.4f}".format) if seeds > 1 else dict.fromkeys(runs, "")
        cells = [f"{runs[metric].mean():.4f}{spread[metric]}" for metric in ("valid", "recall@20", "ndcg@20")]
        click.echo(f"| {description} | {' | '.join(cells)} | {runs['seconds'].mean():.1f} |")


def _run(model: eb.models.Recommender, split: eb.Split, seed: int) -> dict[str, float]:
    started = time.perf_counter()
    model.fit(split.train, split.valid, seed=seed, progress=False)
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "valid": eb.evaluate(model, split.valid)["ndcg@20"]} | eb.evaluate(
        model, split.test
    )


if __name__ == "__main__":
    main()
