"""How well users and bundles that `fit` never saw are served. A tenth of each is left out."""

import warnings
from typing import Any

import click
import numpy as np
import pandas as pd

import ebrec_pyg as eb

K = 20


@click.command()
@click.argument("data")
@click.option("--model", "name", default="blend")
@click.option("--seeds", default=3)
def main(data: str, name: str, seeds: int) -> None:
    # Items and held-out pairs that went with the missing tenth are expected.
    warnings.simplefilter("ignore", eb.errors.DataWarning)
    split, kind = eb.read_split(eb.datasets.locate(data)), eb.models.model_class(name)
    runs = pd.DataFrame(
        _new_users(kind, split, seed) | _new_bundles(kind, split, seed) for seed in range(seeds)
    )
    click.echo(runs.agg(["mean", "std"]).T.round(4).to_string())


def _new_users(kind: Any, split: eb.Split, seed: int) -> dict[str, float]:
    users = _tenth(split, "user", seed)
    model, histories = _fitted_without(kind, split, "user", users, seed)
    test = split.test[split.test["user"].isin(users)]
    whole = kind().fit(split.train, split.valid, seed=seed, progress=False)
    served = model.recommend_for(**histories, k=K, users=users)
    inside, outside = _ndcg(whole.recommend(users, K), test), _ndcg(served, test)
    return {"NDCG in fit": inside, "NDCG by recommend_for": outside, "share kept": outside / inside}


def _new_bundles(kind: Any, split: eb.Split, seed: int) -> dict[str, float]:
    model, removed = _fitted_without(kind, split, "bundle", _tenth(split, "bundle", seed), seed)
    model, bundles = model.add_bundles(removed["bundle_item"]), removed["bundle_item"]["bundle"].unique()
    test = split.test[
        split.test["bundle"].isin(bundles) & split.test["user"].isin(model.ranker.catalogue.users.ids)
    ]
    recall = eb.evaluate(model, test, K, allow=bundles)[f"recall@{K}"]
    mixed = model.recommend(k=K)
    is_new = mixed["bundle"].isin(bundles)
    return {
        "recall among new bundles": recall,
        "times a random order's": recall / (K / len(bundles)),
        "their recall in mixed lists": eb.evaluate(model, test, K)[f"recall@{K}"],
        "mixed lists that hold one": is_new.groupby(mixed["user"]).any().mean(),
        "their share of places": is_new.mean(),
        "their share of hits": mixed.merge(split.test)["bundle"].isin(bundles).mean(),
    }


def _tenth(split: eb.Split, node_type: str, seed: int) -> np.ndarray:
    ids = eb.IdMap.of(split.train, node_type).ids
    return np.random.default_rng(seed).choice(ids, len(ids) // 10, replace=False)


def _fitted_without(
    kind: Any, split: eb.Split, node_type: str, ids: np.ndarray, seed: int
) -> tuple[Any, Any]:
    """The model, and the rows that it did not get."""
    tables, removed = eb.data.to_frames(split.train) | {"valid": split.valid}, {}
    for name, frame in tables.items():
        if node_type in frame:
            tables[name], removed[name] = (
                frame[~frame[node_type].isin(ids)],
                frame[frame[node_type].isin(ids)],
            )
    valid, _ = tables.pop("valid"), removed.pop("valid")
    return kind().fit(eb.from_frames(**tables), valid, seed=seed, progress=False), removed


def _ndcg(lists: pd.DataFrame, test: pd.DataFrame) -> float:
    discount = 1 / np.log2(np.arange(2, K + 2))
    hits, relevant = lists.merge(test[["user", "bundle"]]), test["user"].value_counts().clip(upper=K)
    ideal = discount.cumsum()[hits["user"].map(relevant) - 1]
    return float((discount[hits["rank"] - 1] / ideal).sum() / len(relevant))


if __name__ == "__main__":
    main()
