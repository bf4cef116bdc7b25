"""What the defaults that keep an epoch linear cost in test NDCG@20, against training without them."""

from statistics import mean

import click

import ebrec_pyg as eb
from benchmarks.prepare import split_of

_EXACT = {"softmax_limit": 2**31}
_SMALL = {"batch_size": 2048}
# Many small steps can want a lower rate, and a longer average. Validation chooses.
_SMALL_STEPS = [_SMALL | {"slower": slower, "averaging": 0.98} for slower in (1, 4)]
ALTERNATIVES = {
    "LightGCN": {"steps of 2,048 pairs": _SMALL_STEPS},
    "CrossCBR": {"steps of 2,048 pairs": _SMALL_STEPS},
    "EBRec": {"steps of 2,048 pairs": _SMALL_STEPS, "the exact softmax": [_EXACT]},
    "InductiveEBRec": {"steps of 2,048 pairs": _SMALL_STEPS, "the exact softmax": [_EXACT]},
}


@click.command()
@click.argument("data")
@click.argument("models", nargs=-1)
@click.option("--seeds", type=click.IntRange(min=1), default=3)
@click.option("--device", default="cpu")
def main(data: str, models: tuple[str, ...], seeds: int, device: str) -> None:
    """DATA is a split folder, or a data set's name."""
    split = split_of(data)

    def fitted(name: str, seed: int, slower: float = 1, **settings: float) -> eb.models.Recommender:
        model = eb.models.model_class(name)(**settings)
        model = model.with_settings(lr=model.lr / slower)
        return model.fit(split.train, split.valid, seed=seed, device=device, progress=False)

    def score(name: str, choices: list[dict[str, float]]) -> float:
        tried = [(fitted(name, 0, **choice), choice) for choice in choices]
        first, choice = max(tried, key=lambda run: run[0].history["ndcg@20"].max())
        runs = [first, *(fitted(name, seed, **choice) for seed in range(1, seeds))]
        return mean(eb.evaluate(run, split.test)["ndcg@20"] for run in runs)

    click.echo(f"| model | defaults | with | NDCG@20 | the defaults' difference |\n{'| --- ' * 5}|")
    for name in models or ALTERNATIVES:
        default = score(name, [{}])
        for label, choices in ALTERNATIVES[name].items():
            other = score(name, choices)
            click.echo(f"| `{name}` | {default:.4f} | {label} | {other:.4f} | {default / other - 1:+.1%} |")


if __name__ == "__main__":
    main()
