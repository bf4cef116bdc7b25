"""What a model's scorer can offer beyond scores. Each method that it has turns on a call of the model."""

from typing import NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from ebrec_pyg.models.fitted import Profiles
from ebrec_pyg.ranking.ranker import Scorer


class Reason(NamedTuple):
    """A named part of one score: a single value, or a value for each of the user's own nodes."""

    name: str
    values: Tensor
    node_type: str | None = None
    nodes: Tensor | None = None


@runtime_checkable
class ServesNewcomers(Protocol):
    def for_users(self, profiles: Profiles) -> Scorer:
        """A scorer whose user positions are the rows of these profiles."""


@runtime_checkable
class Explains(Protocol):
    def reasons(self, user: int, target: int) -> list[Reason]:
        """Parts that sum to this pair's score."""


@runtime_checkable
class Compares(Protocol):
    def similarities(self, target: int) -> Tensor:
        """How like this target each one is."""


@runtime_checkable
class HasVectors(Protocol):
    def vectors(self) -> tuple[Tensor, Tensor] | None:
        """Of all users and all targets."""
