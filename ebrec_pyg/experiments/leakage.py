"""Measure how much of the held-out bundles the user-item table gives away."""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from ebrec_pyg.data import IdMap, schema
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.data.leak import give_aways, item_relations
from ebrec_pyg.models import Popularity
from ebrec_pyg.models.lookup import OverlapLookup
from ebrec_pyg.ranking import HeldOut, Ranker

# Some people do have every item of a small bundle, by taste alone.
_TOLERATED = 0.05


@dataclass(frozen=True)
class Leak:
    """What the user-item table tells of the held-out bundles. It is true if that is too much.

    Attributes:
        given_away: The share of held-out pairs with user-item rows that `random_split` would have removed.
        overlap: The mean share of a held-out bundle's items that its user has.
        lookup, popularity: The Recall@20 of `OverlapLookup` and of `Popularity`.
        table: What was tested: the users' items, or their impressions of items if those tell more.
    """

    given_away: float
    overlap: float
    lookup: float
    popularity: float
    table: str = "user-item"

    def __bool__(self) -> bool:
        return self.given_away > _TOLERATED

    def __str__(self) -> str:
        evidence = (
            f"the {self.table} table gives away {self.given_away:.1%} of the held-out pairs. Users have "
            f"{self.overlap:.1%} of their held-out bundles' items, and a lookup of those items scores "
            f"Recall@20 {self.lookup:.3f} (popularity {self.popularity:.3f})."
        )
        if not self:
            return f"No leak found: {evidence}"
        remedy = "`ebrec split` and random_split hold those rows out along with their bundles."
        return f"Leak: {evidence} Scores on such a split reward that lookup. {remedy}"


def find_leak(train: HeteroData, held_out: pd.DataFrame) -> Leak | None:
    """`None` without bundles' contents, users' items, or a held-out bundle that the graph knows."""
    train = checked_graph(train)
    if "bundle" not in held_out or not (relations := item_relations(train)):
        return None
    leaks = [leak for one in relations if (leak := _leak_through(one, train, held_out)) is not None]
    return max(leaks, key=lambda leak: leak.given_away, default=None)


def _leak_through(relation: schema.EdgeType, train: HeteroData, held_out: pd.DataFrame) -> Leak | None:
    if relation != schema.USER_ITEM:
        train = copy.copy(train)
        del train[schema.USER_ITEM]
        train[schema.USER_ITEM].edge_index = schema.edges(train, relation)
    ends = {end: IdMap.of(train, end).positions(held_out[end]) for end in ("user", "bundle")}
    held = pd.DataFrame(ends).query("user >= 0 and bundle >= 0").drop_duplicates()
    if held.empty:
        return None
    # `give_aways` samples the first rows. Sorted beforehand, so that their order cannot matter.
    held = held.sort_values(["user", "bundle"]).sample(frac=1, random_state=0)
    telling, used, contents = (
        pd.DataFrame(pairs.T.numpy(), columns=[owner, "item"])
        for owner, pairs in (
            ("user", give_aways(train, torch.from_numpy(np.array(held.T)))),
            ("user", schema.edges(train, schema.USER_ITEM)),
            ("bundle", schema.edges(train, schema.BUNDLE_ITEM)),
        )
    )
    wanted = held.merge(contents)
    shares = 1 / wanted.merge(used)["bundle"].map(contents["bundle"].value_counts())
    given_away = wanted.merge(telling).drop_duplicates(["user", "bundle"])
    lookup, popularity = (
        _recall(model.fit(train).ranker, held_out) for model in (OverlapLookup(), Popularity())
    )
    table = "user-item" if relation == schema.USER_ITEM else "impressions"
    return Leak(len(given_away) / len(held), float(shares.sum()) / len(held), lookup, popularity, table)


def _recall(ranker: Ranker, held_out: pd.DataFrame) -> float:
    """As `evaluate` gives it, without the warnings: the audit counts those pairs itself."""
    return float(HeldOut(held_out, ranker.catalogue).metrics(ranker, [20], "recall")["recall@20"].mean())


def finding(leak: Leak | None) -> str:
    untested = "No leak test: it needs held-out bundles and the user_item and bundle_item tables."
    return untested if leak is None else str(leak)
