"""The best columns of each row, with ties in a fixed order."""

import torch
from torch import Tensor

from ebrec_pyg.errors import InputError

_STRETCH = 6


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The scores and columns of each row's `k` best float32 scores. Among equals the lower column wins.

    A score of minus infinity rules a column out. Places left over hold minus infinity and column -1.
    It is fastest on scores that are laid out by column, as `score_block` gives them.
    """
    columns = _best_columns(scores, min(k, scores.size(1)), in_order=True)
    values = scores.gather(1, columns)
    return values, columns.masked_fill_(values == -torch.inf, -1)


def _best_columns(scores: Tensor, k: int, in_order: bool) -> Tensor:
    """The k best lie in the k stretches with the best maxima, which cost far less than a selection."""
    rows, count = scores.shape
    whole = count - count % _STRETCH if count > 2 * k * _STRETCH else 0
    columns = torch.arange(whole, count, device=scores.device).expand(rows, -1)
    if whole:
        maxima = scores.T[:whole].unflatten(0, (-1, _STRETCH)).amax(1).T
        stretches = _best_columns(maxima, k, in_order=False)
        within = stretches.unsqueeze(2) * _STRETCH + torch.arange(_STRETCH, device=scores.device)
        columns = torch.cat([within.flatten(1), columns], dim=1)
    candidates = scores.gather(1, columns)
    if candidates.amax().isnan():
        raise InputError("The scores hold NaN, so they cannot be ranked.")
    return columns.gather(1, sort_order(candidates, columns).topk(k, sorted=in_order).indices)


def sort_order(scores: Tensor, columns: Tensor) -> Tensor:
    """Integers that sort by score and then by lower column. `topk` alone orders equal scores as it likes."""
    bits = (scores + 0.0).view(torch.int32)  # Adding zero turns -0.0 into 0.0.
    bits ^= (bits >> 31).bitwise_and_(0x7FFFFFFF)  # The bits of negative floats count the wrong way.
    return bits.long().bitwise_left_shift_(32).sub_(columns)
