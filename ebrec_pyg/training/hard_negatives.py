"""BGCN's hard negatives: bundles that share many items with the user, or with the bundle that they took."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ebrec_pyg.data.schema import look_up
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.training.sampling import Batch

# Ranking every bundle for every user and bundle is quadratic. Each epoch ranks a new sample of them.
_CANDIDATES = 512
# Each needs a dense column of all items.
_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class HardNegatives:
    """The given batches, with a share of their negatives replaced. A user's own bundle never is one.

    Attributes:
        share: Half of these are close to the user's items, and half to the items of the pair's bundle.
        top: The share of bundles that counts as close, by the number of items in common.
    """

    batches: Iterable[Batch]
    user_bundle: Adjacency
    user_item: Adjacency
    bundle_item: Adjacency
    share: float
    top: float
    generator: torch.Generator

    def __iter__(self) -> Iterator[Batch]:
        users, bundles = self.user_bundle.shape
        closest, taken = self._closest(), self.user_bundle.pattern.keys
        for batch in self.batches:
            user, bundle = batch.pairs.unsqueeze(2)
            shape, device = batch.negatives.shape, user.device
            kind = torch.rand(shape, generator=self.generator, device=device)
            place = torch.randint(closest.size(1), shape, generator=self.generator, device=device)
            hard = closest[torch.where(kind < self.share / 2, user, users + bundle), place]
            _, is_own = look_up(taken, user * bundles + hard)
            yield batch._replace(negatives=torch.where((kind < self.share) & ~is_own, hard, batch.negatives))

    def _closest(self) -> Tensor:
        """A row of bundles for each user, and then for each bundle."""
        bundles, device = self.bundle_item.shape[0], self.generator.device
        candidates = torch.randperm(bundles, generator=self.generator, device=device)[:_CANDIDATES]
        in_common = torch.cat([self._in_common(some) for some in candidates.split(_AT_ONCE)], dim=1)
        return candidates[in_common.topk(max(1, round(self.top * len(candidates))), sorted=False).indices]

    def _in_common(self, bundles: Tensor) -> Tensor:
        """How many items each user, and then each bundle, shares with these bundles."""
        column, item = self.bundle_item.entries_of(bundles)
        contents = self.bundle_item.weight.new_zeros(self.bundle_item.shape[1], len(bundles))
        contents[item, column] = 1
        counts = torch.cat([self.user_item @ contents, self.bundle_item @ contents])
        return counts.clamp_(max=torch.iinfo(torch.int16).max).short()
