"""Divide a batch's ranking loss among the processes of a team."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor

from ebrec_pyg.models.network import Network
from ebrec_pyg.training import Batch
from ebrec_pyg.training.team import Team


@contextmanager
def divided_loss(network: Network, team: Team) -> Iterator[None]:
    """Meanwhile `ranking_loss` takes only this member's rows, weighted so that the team's mean is the whole.

    The rest of the network's loss still gets the whole batch, and so hides and contrasts all of it.
    """
    whole = network.ranking_loss

    def share(users: Tensor, targets: Tensor, batch: Batch) -> Tensor:
        # By user, since a softmax is normalised once for each.
        is_own = batch.pairs[0] % team.size == team.rank
        weight = team.size * is_own.float().mean()
        is_own[0] |= ~is_own.any()  # With no row, there would be no gradients to add up.
        return weight * whole(users, targets, Batch(batch.pairs[:, is_own], batch.negatives[is_own]))

    if team.group is not None:
        vars(network)["ranking_loss"] = share
    try:
        yield
    finally:
        vars(network).pop("ranking_loss", None)
