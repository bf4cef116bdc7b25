"""The weights of a few features, by the softmax likelihood of held-out pairs. It is convex."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

_STEPS, _LONGEST_STEP, _CONVERGED = 25, 0.5, 2e-3


class Choices(NamedTuple):
    """Each user's candidates. They are a sample that stands for all that the user could have chosen."""

    features: Tensor
    """`[users, candidates, features]`."""
    offset: Tensor
    """`[users, candidates]`: the log of how many targets each stands for; minus infinity for padding."""
    chosen: Tensor
    """`[users, candidates]`: each user's held-out pairs, which share a weight of 1."""

    def loss(self, weights: Tensor) -> Tensor:
        log_chance = (self.features @ weights + self.offset).log_softmax(1)
        return -(self.chosen * log_chance.masked_fill(self.chosen == 0, 0)).sum()

    def derivatives(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient and the Hessian of the loss."""
        chance = (self.features @ weights + self.offset).softmax(1)
        # Centred first: as a difference of two large sums, float32 would lose the Hessian.
        centred = self.features - chance.unsqueeze(1) @ self.features
        gradient = -self.chosen.flatten() @ centred.flatten(0, 1)
        spread = centred.mul_(chance.sqrt().unsqueeze(2)).flatten(0, 1)
        return gradient, spread.T @ spread


def draw_candidates(
    scores: Tensor, held_out: tuple[Tensor, Tensor], count: int, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Each user's held-out pairs and a sample of their other targets: the likelier, the more often.

    Args:
        scores: `[users, targets]` rough logits, with minus infinity for what cannot be chosen.
        held_out: Rows and columns. Every user has at least one.
        count: Candidates for each user.

    Returns:
        The candidates' columns, and their `offset` and `chosen` as in `Choices`.
    """
    # A user with very many held-out pairs must leave room for other candidates.
    row, column, place = _at_most(count // 2, *held_out, generator)
    # Half of the chance is spread evenly, since the fitted weights may favour quite other targets.
    chance = scores.softmax(1).add_((scores > -torch.inf), alpha=1 / scores.size(1))
    chance[row, column] = 0
    ends = chance.cumsum(1)

    # The chances lie end to end, and the places that are left sample them at even steps from a random start.
    held = torch.zeros_like(ends[:, :1]).index_put_((row,), ends.new_ones(()), accumulate=True)
    step = ends[:, -1:] / (count - held)
    start = torch.rand(held.shape, generator=generator, dtype=scores.dtype, device=scores.device)
    points = (torch.arange(count, device=scores.device) - held + start) * step
    columns = torch.searchsorted(ends, points, right=True).clamp_(max=scores.size(1) - 1)
    drawn = chance.gather(1, columns)
    offset = torch.where(drawn > 0, step / drawn, 0).log()

    chosen = torch.zeros_like(offset)
    columns[row, place], offset[row, place], chosen[row, place] = column, 0, 1
    return columns, offset, chosen / held


def _at_most(count: int, row: Tensor, column: Tensor, generator: torch.Generator) -> tuple[Tensor, ...]:
    """A random few of each row's entries, and their places within the row."""
    shuffled = torch.randperm(len(row), generator=generator, device=row.device)
    row, order = row[shuffled].sort(stable=True)
    place = torch.arange(len(row), device=row.device) - torch.searchsorted(row, row)
    return tuple(torch.stack([row, column[shuffled[order]], place])[:, place < count])


def fit_weights(blocks: Sequence[Choices], prior: Tensor, strength: Tensor, start: Tensor) -> Tensor:
    """Newton's method on the loss of all blocks of users, plus `strength / 2 * (weights - prior) ** 2`."""

    def loss(weights: Tensor) -> Tensor:
        penalty = (strength * (weights - prior).square()).sum() / 2
        return sum((block.loss(weights) for block in blocks), penalty)

    weights, lowest = start, loss(start)
    for _ in range(_STEPS):
        gradients, hessians = zip(*(block.derivatives(weights) for block in blocks), strict=True)
        step = torch.linalg.solve(
            sum(hessians, strength.diag()), sum(gradients, strength * (weights - prior))
        )
        if step.abs().max() < _CONVERGED:
            break
        step *= (_LONGEST_STEP / step.abs().max()).clamp(max=1)
        while not (tried := loss(weights - step)) <= lowest:
            step /= 2
            if not step.abs().max() >= _CONVERGED / 10:
                return weights
        weights, lowest = weights - step, tried
    return weights
