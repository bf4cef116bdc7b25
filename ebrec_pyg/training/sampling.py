"""Batches of training pairs, and negatives for them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ebrec_pyg.data.schema import check_positions, pair_keys
from ebrec_pyg.errors import InputError


class NegativeSampler:
    """Draws uniformly from the targets that a user does not have, in one pass with no retries.

    Args:
        pairs: `[2, n]` positions of users and the targets that they have.
        size: The numbers of users and targets.
    """

    def __init__(self, pairs: Tensor, size: tuple[int, int]) -> None:
        check_positions(pairs, size, ("user", "target"))
        num_users, self._num_targets = size
        keys = pair_keys(pairs, self._num_targets).unique()
        users = keys // self._num_targets
        degree = users.bincount(minlength=num_users)
        self._start = degree.cumsum(0) - degree
        self.available = self._num_targets - degree
        # Each positive, keyed by its user and by how many of that user's negatives come before it.
        self._gaps = keys - (torch.arange(len(keys), device=keys.device) - self._start[users])

    def sample(self, users: Tensor, count: int = 1, generator: torch.Generator | None = None) -> Tensor:
        """`[len(users), count]` negatives, with replacement. `available[user]` must not be zero."""
        if len(sated := users[self.available[users] == 0]):
            raise InputError(f"User {int(sated[0])} has every target, so no negative exists.")
        return self.draw(users.long(), count, generator)

    def draw(self, users: Tensor, count: int, generator: torch.Generator | None) -> Tensor:
        """`sample` without its check, for which a GPU would have to be waited for."""
        users = users.unsqueeze(1)
        available = self.available[users]
        nth = torch.randint(2**62, (len(users), count), generator=generator, device=users.device) % available
        positives_before = torch.searchsorted(self._gaps, users * self._num_targets + nth, right=True)
        return nth + positives_before - self._start[users]


class Batch(NamedTuple):
    """One step's pairs, and their negatives."""

    pairs: Tensor
    """`[2, n]`: users and their targets."""
    negatives: Tensor
    """`[n, m]`: targets that the users do not have."""

    @property
    def candidates(self) -> Tensor:
        """`[n, 1 + m]`: each pair's target, and then its negatives."""
        return torch.cat([self.pairs[1].unsqueeze(1), self.negatives], dim=1)


class Batches:
    """Each pass is an epoch: every pair once, in a new order, with new negatives."""

    replayable = True

    def __init__(
        self,
        pairs: Tensor,
        size: tuple[int, int],
        batch_size: int,
        negatives: int,
        generator: torch.Generator,
    ) -> None:
        self._pairs, self._negatives, self._generator = pairs, negatives, generator
        self._sampler = NegativeSampler(pairs, size)
        # A user who has everything prefers nothing to anything else.
        self._entries = self._sampler.available[pairs[0]].nonzero().squeeze(1)
        if not len(self._entries):
            raise InputError("Every user already has everything, so there is no preference to learn.")
        self._steps = -(-len(self._entries) // batch_size)

    def __iter__(self) -> Iterator[Batch]:
        order = torch.randperm(len(self._entries), generator=self._generator, device=self._pairs.device)
        pairs = self._pairs[:, self._entries[order]]
        negatives = self._sampler.draw(pairs[0], self._negatives, self._generator)
        # Equal batches: a last one of a few pairs would take a full step on a noisy gradient.
        return map(Batch, pairs.tensor_split(self._steps, 1), negatives.tensor_split(self._steps))


def is_replayable(batches: Iterable[Batch]) -> bool:
    """Whether they say that they meet `Replay`'s conditions. It would repeat one epoch of any others."""
    return getattr(batches, "replayable", False)


class SideTask:
    """Batches from a second relation, drawn with replacement whenever a step asks for one."""

    def __init__(self, pairs: Tensor, size: tuple[int, int], generator: torch.Generator) -> None:
        self._pairs, self._generator = pairs, generator
        self._sampler = NegativeSampler(pairs, size)
        self._entries = self._sampler.available[pairs[0]].nonzero().squeeze(1)

    def draw(self, like: Batch) -> Batch | None:
        """A batch of the same shape, or None if every user already has everything."""
        if not len(self._entries):
            return None
        count, negatives = like.negatives.shape
        drawn = torch.randint(
            len(self._entries), (count,), generator=self._generator, device=like.pairs.device
        )
        pairs = self._pairs[:, self._entries[drawn]]
        return Batch(pairs, self._sampler.draw(pairs[0], negatives, self._generator))
