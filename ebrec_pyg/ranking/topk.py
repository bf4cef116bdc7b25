"""The best columns of each row, with ties in a fixed order."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ebrec_pyg.errors import InputError


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The scores and columns of each row's `k` best float32 scores. Among equals the lower column wins.

    A score of minus infinity rules a column out. Places left over hold minus infinity and column -1.
    """
    count = scores.size(1)
    k = min(k, count)
    # The k best lie in the k stretches with the best maxima, and a maximum costs far less than a selection.
    width = max(1, round((count / k) ** 0.5))
    maxima = F.max_pool1d(scores, width, ceil_mode=True)
    if maxima.amax().isnan():
        raise InputError("The scores hold NaN, so they cannot be ranked.")
    stretches = (
        _order(maxima, torch.arange(maxima.size(1), device=scores.device)).topk(k, sorted=False).indices
    )
    columns = (stretches.unsqueeze(2) * width + torch.arange(width, device=scores.device)).flatten(1)
    candidates = scores.gather(1, columns.clamp(max=count - 1)).masked_fill_(columns >= count, -torch.inf)

    best = _order(candidates, columns).topk(k).indices
    values = candidates.gather(1, best)
    return values, columns.gather(1, best).masked_fill_(values == -torch.inf, -1)


def _order(scores: Tensor, columns: Tensor) -> Tensor:
    """Integers that sort by score and then by lower column. `topk` alone orders equal scores as it likes."""
    bits = (scores + 0.0).view(torch.int32)  # Adding zero turns -0.0 into 0.0.
    bits ^= (bits >> 31).bitwise_and_(0x7FFFFFFF)  # The bits of negative floats count the wrong way.
    return bits.long().bitwise_left_shift_(32).sub_(columns)
