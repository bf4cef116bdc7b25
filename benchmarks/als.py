"""PathRanker beside implicit's ALS: seconds to fit and to rank for all users, and test NDCG@20."""

import time
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import click
import numpy as np
import pandas as pd
import torch
from implicit.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

import ebrec_pyg as eb
from ebrec_pyg.data.schema import USER_BUNDLE

K = 20
GRID = {"factors": (64, 128, 256), "regularization": (30, 100, 300, 1000), "alpha": (3, 10, 30, 100, 300)}
_DIGITS = {"fit": 2, "rank": 2, "ndcg": 4}


class ALS:
    """With implicit's 15 iterations, on as many threads as torch has."""

    def __init__(self, **settings: float) -> None:
        self.settings = settings

    def fit(self, graph: Any, seed: int = 0) -> "ALS":
        self.graph, self.pairs = graph, sparse.csr_matrix(eb.nn.Adjacency.of(graph, USER_BUNDLE).to_scipy())
        self.model = AlternatingLeastSquares(
            **self.settings, use_gpu=False, num_threads=torch.get_num_threads(), random_state=seed
        )
        self.model.fit(self.pairs, show_progress=False)
        return self

    def recommend(self, k: int) -> Any:
        return self.model.recommend(np.arange(self.pairs.shape[0]), self.pairs, N=k)

    def scores(self, users: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self.model.user_factors)[users] @ torch.from_numpy(self.model.item_factors).T


@click.command()
@click.argument("data", default="Youshu")
@click.option("--seeds", default=5)
@click.option(
    "--als", metavar="FACTORS REGULARIZATION ALPHA", type=(int, float, float), help="Skip the search."
)
def main(data: str, seeds: int, als: tuple[int, float, float] | None) -> None:
    """DATA is a split folder or a data set's name. ALS's settings are chosen on its validation part."""
    split = eb.read_split(eb.datasets.locate(data))
    # implicit runs its own threads, and warns that it is far slower where the BLAS has more.
    threadpool_limits(1, "blas")
    grid = [dict(zip(GRID, values, strict=True)) for values in ([als] if als else product(*GRID.values()))]
    settings = max(grid, key=lambda one: _ndcg(ALS(**one).fit(split.train), split.valid))
    fits = {
        "ALS": partial(ALS(**settings).fit, split.train),
        "`PathRanker().fit(train, valid)`": partial(eb.PathRanker().fit, split.train, split.valid),
        "`PathRanker().fit(train)`": partial(eb.PathRanker().fit, split.train),
    }
    runs = pd.DataFrame(
        {"name": name} | _run(fit, seed, split.test) for seed in range(seeds) for name, fit in fits.items()
    )
    table = runs.groupby("name", sort=False).agg({"fit": "median", "rank": "median", "ndcg": "mean"})
    click.echo(f"{torch.get_num_threads()} threads, {seeds} seeds. ALS has {settings}.\n")
    click.echo(f"| | seconds to fit | to rank for all | NDCG@{K} |\n" + "| --- " * 4 + "|")
    for name, row in table.iterrows():
        ratio = row / table.loc["ALS"]
        cells = [f"{row[key]:.{digits}f} ({ratio[key]:.2f})" for key, digits in _DIGITS.items()]
        click.echo(f"| {name} | {' | '.join(cells)} |")
    click.echo("\nIn brackets, as a multiple of ALS's.")


def _run(fit: Callable[..., Any], seed: int, test: pd.DataFrame) -> dict[str, float]:
    started = time.perf_counter()
    model = fit(seed=seed)
    fitted = time.perf_counter()
    model.recommend(k=K)
    return {"fit": fitted - started, "rank": time.perf_counter() - fitted, "ndcg": _ndcg(model, test)}


def _ndcg(model: Any, held_out: pd.DataFrame) -> float:
    if isinstance(model, ALS):
        return eb.evaluate(model.scores, held_out, K, graph=model.graph)[f"ndcg@{K}"]
    return eb.evaluate(model, held_out, K)[f"ndcg@{K}"]


if __name__ == "__main__":
    main()
