"""What the training loop takes: a network and a schedule."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from ebrec_pyg.training.sampling import Batch


class Trainable(torch.nn.Module, ABC):
    """A class declared with `replayable=True` meets `Replay`'s conditions. Its subclasses say so anew."""

    random: torch.Generator
    replayable: ClassVar[bool] = False

    def __init_subclass__(cls, replayable: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.replayable = replayable

    @abstractmethod
    def forward(self) -> tuple[Tensor, ...]:
        """All that scoring needs: usually the vectors of all users and all targets, for dot products."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    def start_epoch(self) -> None:
        """Redraw what stays fixed for an epoch, such as dropped edges."""


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    epochs: int
    lr: float
    weight_decay: float = 0
    averaging: float = 0
    patience: int | None = None
