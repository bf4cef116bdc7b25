"""Find the user-item rows that only repeat the contents of a held-out bundle.

Many logs record a bundle's items whenever someone takes the bundle. Left in training, those rows let a
plain lookup name the held-out bundles, and validation would reward the model that does the same.
"""

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data.schema import BUNDLE_ITEM, USER_BUNDLE, USER_ITEM, EdgeType, edges, has_edges, saw

_SAMPLED_USERS = 200
_FEWEST_USERS = 30
# The share of held-out pairs that the lookup may put first before the whole log counts as leaking.
_PLAUSIBLE = 0.25


def item_relations(graph: HeteroData) -> list[EdgeType]:
    """Those that could give a bundle away. A bundle's page logs its items as shown."""
    if not (has_edges(graph, USER_BUNDLE) and has_edges(graph, BUNDLE_ITEM)):
        return []
    return [one for one in (USER_ITEM, saw("item")) if has_edges(graph, one)]


def give_aways(train: HeteroData, held_out: Tensor, relation: EdgeType = USER_ITEM) -> Tensor:
    """The `[2, n]` user-item pairs to hold out along with these user-bundle pairs, given in random order.

    A pair is given away when its user has every item of the bundle. All pairs are when the overlap is too
    good to be taste: over half of a bundle on average, or often more than with any other bundle. Items that
    one of the user's training bundles also holds are explained by that, and stay.
    """
    taken, used, contents = (_frame(train, one) for one in (USER_BUNDLE, relation, BUNDLE_ITEM))
    held = pd.DataFrame(held_out.T.numpy(), columns=["user", "bundle"])
    telling = held.merge(contents).merge(used)
    part = 1 / telling["bundle"].map(contents["bundle"].value_counts())
    if part.sum() <= len(held) / 2 and _lookup_precision(held, taken, used, contents) <= _PLAUSIBLE:
        telling = telling[part.groupby([telling["user"], telling["bundle"]]).transform("sum") > 1 - 1e-9]
    explained = taken[taken["user"].isin(telling["user"])].merge(contents)
    return torch.tensor(_except(telling[["user", "item"]], explained).to_numpy().T)


def sources_of(train: HeteroData, held_out: Tensor) -> Tensor:
    """The reverse: the user-bundle pairs to hold out along with these user-item pairs.

    Where most held-out items lie in one of their user's bundles, taking the bundle is what logged them.
    """
    held = pd.DataFrame(held_out.T.numpy(), columns=["user", "item"])
    telling = (
        _frame(train, USER_BUNDLE)
        .merge(held["user"].drop_duplicates())
        .merge(_frame(train, BUNDLE_ITEM))
        .merge(held)
    )
    if len(telling.drop_duplicates(["user", "item"])) <= len(held) / 2:
        telling = telling.iloc[:0]
    return torch.tensor(telling[["user", "bundle"]].to_numpy().T)


def _lookup_precision(
    held: pd.DataFrame, taken: pd.DataFrame, used: pd.DataFrame, contents: pd.DataFrame
) -> float:
    """How often a held-out bundle overlaps its user's items more than any bundle that they did not take."""
    sample = held.drop_duplicates("user").head(_SAMPLED_USERS)
    overlap = used.merge(sample["user"]).merge(contents).value_counts(["user", "bundle"]).reset_index()
    overlap["cosine"] = overlap["count"] / overlap["bundle"].map(contents["bundle"].value_counts()) ** 0.5
    chosen = pd.concat([taken, held]).merge(sample["user"])
    best_rival = _except(overlap, chosen).groupby("user")["cosine"].max()
    own = sample.merge(overlap)
    return (own["cosine"] > own["user"].map(best_rival).fillna(0)).sum() / max(len(sample), _FEWEST_USERS)


def _frame(graph: HeteroData, edge_type: EdgeType) -> pd.DataFrame:
    return pd.DataFrame(edges(graph, edge_type).T.numpy(), columns=edge_type[::2])


def _except(rows: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """The rows that match none of the others in the columns that they share."""
    joined = rows.merge(others[rows.columns.intersection(others.columns)], how="left", indicator=True)
    return joined.loc[joined["_merge"] == "left_only", rows.columns]
