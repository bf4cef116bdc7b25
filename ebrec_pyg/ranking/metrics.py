"""Each user's metrics at k, from which places of their list were hits."""

import torch
from torch import Tensor


def recall(hits: Tensor, relevant: Tensor, k: int) -> Tensor:
    """`hits` is `[users, places]`, and `relevant` counts each user's held-out pairs."""
    return hits[:, :k].sum(1) / relevant


def ndcg(hits: Tensor, relevant: Tensor, k: int) -> Tensor:
    """The ideal list has `min(k, relevant)` hits at the top."""
    hits, ideal_hits = hits[:, :k], relevant.clamp(max=k)
    places = max(hits.size(1), int(ideal_hits.max()))
    discount = 1 / torch.arange(2, places + 2, dtype=hits.dtype, device=hits.device).log2()
    ideal = discount.cumsum(0)[ideal_hits - 1]
    return (hits @ discount[: hits.size(1)] / ideal).clamp(max=1)  # The two sums can round differently.


METRICS = {"recall": recall, "ndcg": ndcg}
