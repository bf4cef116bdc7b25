"""Ranking and contrastive losses. Each is a mean over the batch."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from ebrec_pyg.data.schema import look_up
from ebrec_pyg.nn.dense import block_rows, dot_products, transposed_product, unit


def bpr_loss(positive: Tensor, negative: Tensor) -> Tensor:
    """Bayesian personalised ranking, from `[n]` positive scores and `[n]` or `[n, m]` negative ones."""
    return F.softplus(negative.reshape(len(positive), -1) - positive.reshape(-1, 1)).mean()


def softmax_loss(users: Tensor, targets: Tensor, pairs: Tensor) -> Tensor:
    """The cross-entropy of each pair's target among all targets, with dot products as logits.

    Args:
        users: `[users, dim]`.
        targets: `[targets, dim]`.
        pairs: `[2, n]` positions of a user and a target. A user's normaliser is computed only once.
    """
    distinct, counts = tally(pairs[0], len(users))
    normaliser = mean_logsumexp(users.index_select(0, distinct), targets, counts)
    return normaliser - _mean_score(users, targets, pairs)


def sampled_softmax_loss(
    users: Tensor,
    targets: Tensor,
    pairs: Tensor,
    samples: int = 2048,
    generator: torch.Generator | None = None,
) -> Tensor:
    """`softmax_loss` at a cost that does not grow with the number of targets.

    Each block of `samples` pairs sums over its own targets exactly, and estimates the rest of the
    normaliser from `samples` uniform draws.
    """
    blocks = pairs[:, pairs[0].argsort(stable=True)].split(samples, dim=1)
    rows, counts, columns, biases = [], [], [], []
    for block in blocks:
        distinct, count = tally(block[0], len(users))
        candidates, bias = sample_keys(block[1], len(targets), samples, generator)
        rows.append(distinct)
        counts.append(count)
        columns.append(candidates)
        biases.append(bias)
    parts = zip(_gather(users, rows), _gather(targets, columns), counts, biases, strict=True)
    total = sum(block.size(1) * mean_logsumexp(*part) for block, part in zip(blocks, parts, strict=True))
    return total / pairs.size(1) - _mean_score(users, targets, pairs)


def info_nce_loss(anchors: Tensor, others: Tensor, temperature: float, index: Tensor | None = None) -> Tensor:
    """The cross-entropy of finding each row of `anchors` among the rows of `others`, by cosine.

    With `index`, this is the loss of `anchors[index]` and `others[index]`, repeats included, computed
    over the distinct rows.
    """
    counts = torch.ones(len(anchors), device=anchors.device)
    if index is not None:
        distinct, counts = tally(index, len(anchors))
        anchors, others = anchors.index_select(0, distinct), others.index_select(0, distinct)
    anchors, others, counts = unit(anchors) / temperature, unit(others), counts.to(anchors.dtype)
    matching = ((anchors * others).sum(1) * counts).sum() / counts.sum()
    return mean_logsumexp(anchors, others, counts, counts.log()) - matching


def mean_logsumexp(queries: Tensor, keys: Tensor, counts: Tensor, bias: Tensor | None = None) -> Tensor:
    """The mean over queries, weighted by `counts`, of `logsumexp(query @ keys.T + bias)`.

    The matrix of logits never exists whole. `counts` and `bias` are constants.
    """
    bias = keys.new_zeros(len(keys)) if bias is None else bias.to(keys.dtype)
    # A batch's distinct nodes vary in number. Padding them keeps `dot_products` to a few shapes.
    more_queries, more_keys = -len(queries) % 64, -len(keys) % 128
    return _LogSumExp.apply(
        F.pad(queries, (0, 0, 0, more_queries)),
        F.pad(keys, (0, 0, 0, more_keys)),
        F.pad(counts.to(queries.dtype) / counts.sum(), (0, more_queries)),
        F.pad(bias, (0, more_keys), value=-torch.inf),
    )


def sample_keys(
    own: Tensor, total: int, samples: int, generator: torch.Generator | None
) -> tuple[Tensor, Tensor]:
    """The positions `own` and uniform draws, with the biases that make them stand for all keys."""
    own, counts = tally(own, total)
    drawn = torch.randint(total, (samples,), generator=generator, device=own.device)
    place, is_listed = look_up(own, drawn)
    counts_once = torch.cat([counts > 0, ~(is_listed & (counts[place] > 0))])
    bias = F.pad(torch.zeros(len(own), device=own.device), (0, samples), value=math.log(total / samples))
    return torch.cat([own, drawn]), bias.masked_fill_(~counts_once, -torch.inf)


def tally(positions: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """Positions below `total` in order, and how often each occurs.

    On a CPU they are the distinct ones. A GPU would have to be waited for to tell how many those are, so
    there the length is fixed, and the spare places have a count of 0.
    """
    return positions.unique(return_counts=True) if positions.is_cpu else _padded_tally(positions, total)


def _padded_tally(positions: Tensor, total: int) -> tuple[Tensor, Tensor]:
    ordered = positions.sort().values
    listed = torch.arange(total, device=positions.device) if total <= len(positions) else ordered
    counts = torch.searchsorted(ordered, listed, right=True) - torch.searchsorted(ordered, listed)
    return listed, counts * F.pad(listed[1:] != listed[:-1], (1, 0), value=True)


def _mean_score(users: Tensor, targets: Tensor, pairs: Tensor) -> Tensor:
    return (users.index_select(0, pairs[0]) * targets.index_select(0, pairs[1])).sum() / pairs.size(1)


def _gather(table: Tensor, indices: list[Tensor]) -> tuple[Tensor, ...]:
    """In one lookup, because each lookup's backward pass fills a tensor as large as the table."""
    return table.index_select(0, torch.cat(indices)).split([len(index) for index in indices])


class _LogSumExp(torch.autograd.Function):
    """The result is one number, so its gradients can be taken while each block is still in the cache."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        rows = block_rows(len(keys), keys.device)
        keys_t = keys.T.contiguous()
        total, grad_queries, grad_keys_t = keys.new_zeros(()), [], torch.zeros_like(keys_t)
        for block, share in zip(queries.split(rows), weight.unsqueeze(1).split(rows), strict=True):
            logits = dot_products(block, keys, bias)
            top = logits.amax(1, keepdim=True)
            softmax = torch.softmax(logits, 1, out=logits)
            total += (share * (top - softmax.amax(1, keepdim=True).log())).sum()
            grad_queries.append(dot_products(softmax, keys_t) * share)
            grad_keys_t += transposed_product(block * share, softmax)
        ctx.save_for_backward(torch.cat(grad_queries), grad_keys_t.T.contiguous())
        return total

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        grad_queries, grad_keys = ctx.saved_tensors
        return grad * grad_queries, grad * grad_keys, None, None
