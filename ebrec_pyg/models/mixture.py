"""A weighted sum of features, whose weights shift with how much is known of the user and the target."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.models.fitted import Profiles
from ebrec_pyg.models.scorers import Reason, ServesNewcomers
from ebrec_pyg.models.traits import Traits
from ebrec_pyg.nn import Adjacency

USER_GATES, TARGET_GATES = 3, 2


@dataclass(frozen=True, eq=False)
class Mixture:
    """The score is the sum over features of `feature * (weights[name] @ gates)`.

    The gates are 1, the logs of the user's numbers of targets and of other nodes, the log of the target's
    popularity, and whether nobody took it.

    Attributes:
        signals: Features of a user and a target, as scorers.
        traits: Features of a target alone.
        weights: For each feature, one for each gate.
        newcomer_weights: The same, for users of whom some signals know nothing.
        at_once: How many users the signals are asked for at a time.
        embedding: The scorer whose vectors stand for the mixture.
    """

    target: schema.Target
    profiles: Profiles
    signals: dict[str, Any]
    traits: Traits
    weights: dict[str, Tensor]
    newcomer_weights: dict[str, Tensor]
    at_once: int
    embedding: Any = None

    @property
    def device(self) -> torch.device:
        return self.traits.usual_fame.device

    def __call__(self, users: Tensor) -> Tensor:
        blocks = [
            self.combined(block, (signal(block) for signal in self.signals.values())).T
            for block in users.split(self.at_once)
        ]
        return (blocks[0] if len(blocks) == 1 else torch.cat(blocks, dim=1)).T

    def combined(self, users: Tensor, features: Iterable[Tensor]) -> Tensor:
        """The users' scores, from each signal's feature in turn. All are laid out by column."""
        gates = self.user_gates(users)
        by_trait = self._trait_weights[:, :USER_GATES] @ gates.T
        scores = (self.traits.table.T @ by_trait).add_(self._gated_traits)
        for name, feature in zip(self.signals, features, strict=True):
            by_user, by_target = self.weights[name].split([USER_GATES, TARGET_GATES])
            scores.addcmul_(feature.T, gates @ by_user)
            scores.addcmul_(feature.T, (by_target @ self.traits.gates).unsqueeze(1))
        return scores.T

    def user_gates(self, users: Tensor) -> Tensor:
        took = self.profiles[schema.interacts(self.target)]
        used = self.profiles.get(schema.interacts(schema.other_than(self.target)))
        # Shifted so that a usual user is near 0, where the prior weights hold.
        targets = took.row_sum[users].log1p() - 2
        others = torch.zeros_like(targets) if used is None else used.row_sum[users].log1p() / 2 - 1
        return torch.stack([torch.ones_like(targets), targets, others], dim=1)

    def for_users(self, profiles: Profiles) -> "Mixture":
        signals = {
            name: signal.for_users(profiles)
            for name, signal in self.signals.items()
            if isinstance(signal, ServesNewcomers)
        }
        return replace(self, profiles=profiles, signals=signals, weights=self.newcomer_weights)

    def reasons(self, user: int, target: int) -> list[Reason]:
        users = torch.tensor([user], device=self.device)
        gates = torch.cat([self.user_gates(users)[0], self.traits.gates[:, target]])
        parts = {name: [Reason("", trait[target, None])] for name, trait in self.traits.named.items()}
        parts |= {name: signal.reasons(user, target) for name, signal in self.signals.items()}
        return [
            reason._replace(name=name, values=reason.values * (weights @ gates))
            for name, weights in self.weights.items()
            for reason in parts[name]
        ]

    def vectors(self) -> tuple[Tensor, Tensor] | None:
        return None if self.embedding is None else self.embedding.vectors()

    def similarities(self, target: int) -> Tensor:
        """By the embedding, or else by the paths of a user who took this target alone."""
        if self.embedding is not None and (cosines := self.embedding.similarities(target)).any():
            return cosines
        only = torch.tensor([[0], [target]], device=self.device)
        profiles = {
            edge_type: Adjacency.from_pairs(
                only[:, : int(edge_type == schema.interacts(self.target))], (1, relation.shape[1])
            )
            for edge_type, relation in self.profiles.items()
        }
        return torch.cat([signal(only[0]) for signal in self.for_users(profiles).signals.values()]).sum(0)

    @cached_property
    def _trait_weights(self) -> Tensor:
        return torch.stack([self.weights[name] for name in self.traits.named])

    @cached_property
    def _gated_traits(self) -> Tensor:
        """`[targets, 1]`: all that the traits add through the targets' gates."""
        by_gate = self._trait_weights[:, USER_GATES:].T @ self.traits.table
        return (by_gate * self.traits.gates).sum(0).unsqueeze(1)
