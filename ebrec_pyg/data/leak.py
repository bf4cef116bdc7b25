"""Find the user-item rows that only repeat the contents of a held-out bundle.

Many logs record a bundle's items whenever someone takes the bundle. Left in training, those rows let a
plain lookup name the held-out bundles, and validation would reward the model that does the same.
"""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data.schema import BUNDLE_ITEM, USER_BUNDLE, USER_ITEM, EdgeType, edges, has_edges, saw, size

_SAMPLED_USERS = 200
_FEWEST_USERS = 30
# The share of held-out pairs that the lookup may put first before the whole log counts as leaking.
_PLAUSIBLE = 0.25
# Items of bundles to look up at a time.
_BLOCK = 2**22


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
    taken, used, contents = (_matrix(train, one) for one in (USER_BUNDLE, relation, BUNDLE_ITEM))
    users, bundles = held = held_out.numpy()
    pair, items = _items_among(held, contents, used)
    sizes = np.diff(contents.indptr).clip(min=1)
    share = np.bincount(pair, minlength=len(users)) / sizes[bundles]
    # The share that each user has of an average bundle.
    chance = (used @ (contents.T @ (1 / sizes)))[users] / len(sizes)
    if not (_exceeds(share, chance, 0.5) or _lookup_succeeds(held, taken, used, contents)):
        pair, items = pair[share[pair] == 1], items[share[pair] == 1]
    telling = _from_pairs(users[pair], items, used.shape)
    own = _rows(taken, np.unique(users[pair]))
    pair, items = _items_among(own, contents, telling)
    return torch.from_numpy(
        np.stack((telling > _from_pairs(own[0, pair], items, used.shape)).nonzero())
    ).long()


def sources_of(train: HeteroData, held_out: Tensor) -> Tensor:
    """The reverse: the user-bundle pairs to hold out along with these user-item pairs.

    Where most held-out items lie in one of their user's bundles, taking the bundle is what logged them.
    """
    taken, contents = _matrix(train, USER_BUNDLE), _matrix(train, BUNDLE_ITEM)
    users, items = held_out.numpy()
    shape = taken.shape[0], contents.shape[1]
    own = _rows(taken, np.unique(users))
    pair, found = _items_among(own, contents, _from_pairs(users, items, shape))
    inside = _has(_from_pairs(own[0, pair], found, shape), users, items)
    chance = np.diff((taken[users[:_SAMPLED_USERS]] @ contents).indptr) / shape[1]
    return torch.from_numpy(own[:, np.unique(pair) if _exceeds(inside, chance, 0.5) else []]).long()


def _exceeds(seen: np.ndarray, chance: np.ndarray, share: float) -> bool:
    """Whether the mean goes over this share of the way from chance to 1. In a small catalogue all overlap."""
    return len(chance) > 0 and bool(seen.mean() - chance.mean() > share * (1 - chance.mean()) + 1e-9)


def _lookup_succeeds(held: np.ndarray, taken: csr_array, used: csr_array, contents: csr_array) -> bool:
    """Whether a held-out bundle often overlaps its user's items more than any that they did not take."""
    users, bundles = held[:, np.sort(np.unique(held[0], return_index=True)[1])[:_SAMPLED_USERS]]
    chosen = (taken + _from_pairs(held[0], held[1], taken.shape))[users]
    overlap = (contents @ used[users].T.astype(float)).T.tocsr()
    overlap.data /= np.diff(contents.indptr)[overlap.indices] ** 0.5
    best_rival = (overlap - overlap.multiply(chosen)).max(axis=1).toarray().ravel()
    wins = _has(overlap, np.arange(len(users)), bundles) > best_rival
    chance = 1 / (1 + taken.shape[1] - np.diff(chosen.indptr))
    return _exceeds(np.pad(wins, (0, max(0, _FEWEST_USERS - len(wins)))), chance, _PLAUSIBLE)


def _items_among(pairs: np.ndarray, contents: csr_array, among: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The items of each pair's bundle that its user has in `among`, and the pair's place for each."""
    order = np.argsort(pairs[0])  # Neighbouring lookups then read the same row.
    ends = np.diff(contents.indptr)[pairs[1, order]].cumsum()
    found = []
    for block in np.split(order, np.flatnonzero(np.diff(ends // _BLOCK)) + 1):
        inside = contents[pairs[1, block]].tocoo()
        has = _has(among, pairs[0, block][inside.row], inside.col)
        found.append(np.stack([block[inside.row[has]], inside.col[has]]))
    pair, items = np.concatenate(found, axis=1)
    return pair, items


def _has(matrix: csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # With no positions, SciPy answers with a sparse array.
    return np.ravel(matrix[rows, columns]) if len(rows) else np.zeros(0, dtype=bool)


def _rows(matrix: csr_array, rows: np.ndarray) -> np.ndarray:
    """The `[2, n]` pairs in these rows."""
    chosen = matrix[rows].tocoo()
    return np.stack([rows[chosen.row], chosen.col])


def _matrix(graph: HeteroData, edge_type: EdgeType) -> csr_array:
    rows, columns = edges(graph, edge_type).int().numpy()
    return _from_pairs(rows, columns, size(graph, edge_type))


def _from_pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=shape)
