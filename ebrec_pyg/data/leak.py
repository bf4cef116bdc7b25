"""Find the user-item rows that only repeat the contents of a held-out bundle.

Many logs record a bundle's items whenever someone takes the bundle. Left in training, those rows let a
plain lookup name the held-out bundles, and validation would reward the model that does the same.
"""

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data.schema import BUNDLE_ITEM, USER_BUNDLE, USER_ITEM, among, edges, pair_keys


def give_aways(train: HeteroData, held_out: Tensor) -> Tensor:
    """The `[2, n]` user-item pairs to hold out along with these user-bundle pairs.

    A pair is given away when its user has every item of the bundle. Where users have most of their
    held-out bundles' items on average, the log is of that kind throughout, and all pairs count.
    Items that one of the user's training bundles also holds are explained by that, and stay.
    """
    num_items = train["item"].num_nodes
    pair, contents = _contents(train, held_out)
    used = among(pair_keys(contents, num_items), pair_keys(edges(train, USER_ITEM), num_items))
    share = pair.bincount(used.double()) / pair.bincount() if len(pair) else torch.zeros(0)
    telling = contents[:, used & ((share == 1) | (share.nanmean() > 0.5))[pair]]

    taken = edges(train, USER_BUNDLE)
    _, explained = _contents(train, taken[:, among(taken[0], telling[0])])
    return telling[:, ~among(pair_keys(telling, num_items), pair_keys(explained, num_items))]


def _contents(graph: HeteroData, user_bundle: Tensor) -> tuple[Tensor, Tensor]:
    """For every item of every pair's bundle: the index of the pair, and the user with the item."""
    taken = pd.DataFrame(user_bundle.T.numpy(), columns=["user", "bundle"]).reset_index()
    held = pd.DataFrame(edges(graph, BUNDLE_ITEM).T.numpy(), columns=["bundle", "item"])
    joined = torch.tensor(taken.merge(held)[["index", "user", "item"]].to_numpy().T)
    return joined[0], joined[1:]
