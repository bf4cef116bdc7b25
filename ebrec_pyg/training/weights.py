"""The weights of a few features, by the softmax likelihood of held-out pairs. It is convex."""

from typing import NamedTuple

import torch
from torch import Tensor

_STEPS, _LONGEST_STEP, _CONVERGED = 25, 0.5, 2e-3


class Choices(NamedTuple):
    """Each user's candidates. They are a sample that stands for all that the user could have chosen."""

    features: Tensor
    """`[users, candidates, features]`."""
    offset: Tensor
    """`[users, candidates]`: minus the log of the chance of being sampled; minus infinity for padding."""
    chosen: Tensor
    """`[users, candidates]`: each user's held-out pairs, which share a weight of 1."""


def draw_candidates(
    scores: Tensor, held_out: Tensor, count: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Columns and offsets, by priority sampling (Duffield et al. 2007): the likelier, the more often.

    Args:
        scores: `[users, targets]` rough logits, with minus infinity for what cannot be chosen.
        held_out: A mask of the same shape. These go first.
        count: Candidates for each user.
    """
    # Half of the chance is spread evenly, since the fitted weights may favour quite other targets.
    chance = (scores.softmax(1) + 1 / scores.size(1)).masked_fill_(scores == -torch.inf, 0).nan_to_num_()
    luck = torch.rand(chance.shape, generator=generator, device=chance.device).clamp_(min=1e-9)
    priority = torch.nn.functional.pad((chance / luck).masked_fill_(held_out, 1e30), (0, 1))
    best, columns = priority.topk(min(count + 1, priority.size(1)))
    columns = columns[:, :-1].clamp(max=scores.size(1) - 1)
    offset = (best[:, -1:] / chance.gather(1, columns)).clamp(min=1).log()
    return columns, offset.masked_fill(held_out.gather(1, columns), 0).masked_fill(
        best[:, :-1] == 0, -torch.inf
    )


def fit_weights(choices: Choices, prior: Tensor, strength: Tensor | float) -> Tensor:
    """Newton's method on the summed loss plus `strength / 2 * (weights - prior) ** 2`."""
    features, offset, chosen = choices

    def loss(weights: Tensor) -> Tensor:
        log_chance = (features @ weights + offset).log_softmax(1).masked_fill(chosen == 0, 0)
        return (strength * (weights - prior).square()).sum() / 2 - (chosen * log_chance).sum()

    weights, lowest = prior, loss(prior)
    for _ in range(_STEPS):
        chance = (features @ weights + offset).softmax(1)
        # Centred first: as a difference of two large sums, float32 would lose the Hessian.
        centred = features - chance.unsqueeze(1) @ features
        gradient = strength * (weights - prior) - chosen.flatten() @ centred.flatten(0, 1)
        spread = centred.mul_(chance.sqrt().unsqueeze(2)).flatten(0, 1)
        step = torch.linalg.solve(spread.T @ spread + torch.diag(strength * torch.ones_like(prior)), gradient)
        if step.abs().max() < _CONVERGED:
            break
        step *= (_LONGEST_STEP / step.abs().max()).clamp(max=1)
        while not (tried := loss(weights - step)) <= lowest:
            step /= 2
            if not step.abs().max() >= _CONVERGED / 10:
                return weights
        weights, lowest = weights - step, tried
    return weights
