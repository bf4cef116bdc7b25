"""Metrics at k: some have a value for each user, and some describe all the lists together."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Lists(NamedTuple):
    columns: Tensor
    """`[users, places]`: the ranked targets, with -1 where none was left."""
    hits: Tensor
    """`[users, places]`: 1 where that target is held out for the user."""
    relevant: Tensor
    """`[users]`: how many pairs are held out."""
    popularity: Tensor
    """`[targets]`: training interactions."""


def recall(lists: Lists, k: int) -> Tensor:
    return lists.hits[:, :k].sum(1) / lists.relevant


def precision(lists: Lists, k: int) -> Tensor:
    return lists.hits[:, :k].sum(1) / k


def ndcg(lists: Lists, k: int) -> Tensor:
    """The ideal list has `min(k, relevant)` hits at the top."""
    hits, ideal_hits = lists.hits[:, :k], lists.relevant.clamp(max=k)
    places = max(hits.size(1), int(ideal_hits.max()))
    discount = 1 / torch.arange(2, places + 2, dtype=hits.dtype, device=hits.device).log2()
    ideal = discount.cumsum(0)[ideal_hits - 1]
    return (hits @ discount[: hits.size(1)] / ideal).clamp(max=1)  # The two sums can round differently.


def novelty(lists: Lists, k: int) -> Tensor:
    """The surprise of the list's targets in bits, divided by k. One that nobody took adds nothing."""
    popularity = lists.popularity.double()
    bits = torch.where(popularity > 0, -(popularity / popularity.sum()).log2(), 0)
    return torch.cat([bits, bits.new_zeros(1)])[lists.columns[:, :k]].sum(1) / k  # Column -1 finds the zero.


def coverage(lists: Lists, k: int) -> Tensor:
    """The share of the catalogue that is in any list."""
    return (_appearances(lists, k) > 0).double().mean()


def gini(lists: Lists, k: int) -> Tensor:
    """Gini diversity: 1 when every target is in equally many lists, and near 0 when a few fill them all."""
    counts = _appearances(lists, k).sort().values.double()
    weight = torch.arange(len(counts), 0, -1, device=counts.device)
    return 2 * (weight * counts).sum() / ((len(counts) + 1) * counts.sum().clamp(min=1))


def _appearances(lists: Lists, k: int) -> Tensor:
    return (lists.columns[:, :k] + 1).flatten().bincount(minlength=len(lists.popularity) + 1)[1:]


METRICS: dict[str, Callable[[Lists, int], Tensor]] = {
    metric.__name__: metric for metric in (recall, ndcg, precision, coverage, gini, novelty)
}
