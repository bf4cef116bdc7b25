"""Seeded graphs with planted tastes and long-tailed degrees."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.frames import set_edges
from ebrec_pyg.errors import InputError


class Skew(NamedTuple):
    """The standard deviation of the logarithm of each kind of degree."""

    user: float = 0.6
    item: float = 1.0
    bundle: float = 1.0
    bundle_size: float = 0.5


# The sizes of the real data sets, and the spread of their degrees.
_COUNTS = ("users", "items", "bundles", "user_item", "user_bundle", "bundle_item")
_STAND_INS = {
    "netease": ((18_528, 123_628, 22_864, 1_128_065, 302_276, 1_778_838), Skew(0.6, 1.3, 1.2, 1.0)),
    "ifashion": ((53_897, 42_563, 27_694, 2_290_645, 1_679_708, 106_916), Skew(0.4, 1.5, 1.1, 0.2)),
}


def synthetic(
    users: int = 1000,
    items: int = 2000,
    bundles: int = 500,
    *,
    user_item: int | None = None,
    user_bundle: int | None = None,
    bundle_item: int | None = None,
    tastes: int | None = None,
    noise: float = 0.2,
    skew: Skew | None = None,
    seed: int = 0,
) -> HeteroData:
    """Generate a graph in which every item and bundle has one taste and every user has two.

    Args:
        users, items, bundles: Node counts. Ids are positions.
        user_item, user_bundle, bundle_item: Exact numbers of distinct pairs; by default about 20 and 10
            for each user and 12 for each bundle.
        tastes: By default the square root of the number of bundles. They are in `graph[type].taste`.
        noise: The share of pairs drawn by popularity alone.
        skew: How uneven the degrees are.
        seed: The same seed gives the same graph.
    """
    tastes = round(max(bundles, 1) ** 0.5) if tastes is None else tastes
    if min(users, items, bundles, tastes) < 1 or not 0 <= noise <= 1:
        raise InputError("users, items, bundles and tastes must be at least 1, and noise between 0 and 1.")
    tastes, skew = min(tastes, items, bundles), skew or Skew()
    random, graph = np.random.default_rng(seed), HeteroData()
    for node_type, count, each in (("user", users, 2), ("item", items, 1), ("bundle", bundles, 1)):
        graph[node_type].ids, graph[node_type].num_nodes = np.arange(count), count
        graph[node_type].taste = np.stack([random.permutation(count) % tastes for _ in range(each)], axis=1)
    activity, size = random.lognormal(0, skew.user, users), random.lognormal(0, skew.bundle_size, bundles)
    item_fame, bundle_fame = random.lognormal(0, skew.item, items), random.lognormal(0, skew.bundle, bundles)

    for table, wanted, usual, row_weight, column_weight in (
        ("user_bundle", user_bundle, 10, activity, bundle_fame),
        ("user_item", user_item, 20, activity, item_fame),
        ("bundle_item", bundle_item, 12, size, item_fame),
    ):
        edge_type = schema.PAIR_TABLES[table]
        rows, columns = schema.size(graph, edge_type)
        count = rows * min(usual, max(1, columns // 4)) if wanted is None else wanted
        if not 1 <= count <= rows * columns:
            raise InputError(f"{table} must be between 1 and {rows * columns} pairs; got {count}.")
        row_tastes, column_taste = graph[edge_type[0]].taste, graph[edge_type[2]].taste[:, 0]
        keys = _draw(count, row_weight, row_tastes, column_weight, column_taste, noise, random)
        set_edges(graph, edge_type, torch.from_numpy(np.stack(np.divmod(keys, columns))))
    return graph


def stand_in(name: str, scale: float = 1, seed: int = 0) -> HeteroData:
    """A generated graph with the size and degree skew of `"netease"` or `"ifashion"`, times `scale`.

    It is for timing: accuracy on it says nothing about the real data set.
    """
    if name.lower() not in _STAND_INS:
        raise InputError(f"There is no stand-in for {name!r}; there are {', '.join(_STAND_INS)}.")
    counts, skew = _STAND_INS[name.lower()]
    sizes: dict[str, Any] = {key: round(count * scale) for key, count in zip(_COUNTS, counts, strict=True)}
    return synthetic(**sizes, skew=skew, seed=seed)


def impression_log(
    users: int = 1000,
    items: int = 500,
    *,
    clicks: int = 6,
    skips: int = 20,
    informative: bool = True,
    seed: int = 0,
) -> HeteroData:
    """Generate clicks on items as `synthetic` does, and impressions, at random times from 0 to 1.

    Args:
        users, items: Node counts. Ids are positions.
        clicks: For the average user. Each is also an impression, at the same time.
        skips: About how many more items the average user was shown.
        informative: Whether those follow the user's tastes, or are drawn evenly and say nothing.
        seed: The same seed gives the same graph, and the same clicks for either kind of skips.
    """
    if clicks < 1 or skips < 1 or clicks + skips > items:
        raise InputError(f"clicks and skips must be at least 1, and together at most the {items} items.")
    graph = synthetic(users, items, items, user_item=users * clicks, seed=seed)
    graph, random = graph.edge_type_subgraph([schema.USER_ITEM]), np.random.default_rng([seed, 1])
    taken = schema.edges(graph, schema.USER_ITEM)
    time = torch.from_numpy(random.random(users * (clicks + skips)))
    set_edges(graph, schema.USER_ITEM, taken, time[: users * clicks])

    fame = 1 + np.bincount(taken[1], minlength=items) if informative else np.ones(items)
    tastes, noise = (graph["user"].taste, graph["item"].taste[:, 0]), 0.2 if informative else 1
    keys = _draw(users * skips, np.ones(users), tastes[0], fame, tastes[1], noise, random)
    skipped = torch.from_numpy(np.stack(np.divmod(keys, items)))
    skipped = skipped[:, ~schema.among(torch.from_numpy(keys), schema.pair_keys(taken, items))]
    shown = torch.cat([taken, skipped], dim=1)
    set_edges(graph, schema.saw("item"), shown, time[: shown.size(1)])
    return graph


def _draw(
    count: int,
    row_weight: np.ndarray,
    row_tastes: np.ndarray,
    column_weight: np.ndarray,
    column_taste: np.ndarray,
    noise: float,
    random: np.random.Generator,
) -> np.ndarray:
    """The keys of `count` distinct pairs. Every row gets one before any gets a second."""
    # Columns lie along a line, grouped by taste, each as long as its weight: a draw is a point on it.
    by_taste = np.argsort(column_taste, kind="stable")
    ends = np.cumsum(column_weight[by_taste])
    bounds = np.append(0, np.cumsum(np.bincount(column_taste, column_weight)))

    keys, rows = np.empty(0, dtype=np.int64), random.permutation(len(row_weight))
    while len(keys) < count:
        taste = row_tastes[rows, random.integers(row_tastes.shape[1], size=len(rows))]
        stray = random.random(len(rows)) < noise
        points = random.uniform(
            np.where(stray, 0, bounds[taste]), np.where(stray, ends[-1], bounds[taste + 1])
        )
        columns = by_taste[np.searchsorted(ends, points).clip(max=len(ends) - 1)]
        before, keys = len(keys), pd.unique(np.append(keys, rows * len(ends) + columns))
        if len(keys) - before < len(rows) / 20:
            noise = min(1, noise + 0.1)  # The tastes are nearly used up.
        rows = random.choice(
            len(row_weight), max(count - len(keys), count // 4, 16), p=row_weight / row_weight.sum()
        )
    return keys[:count]
