"""The torch module inside an embedding model."""

from typing import Any

import torch
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.errors import InputError
from ebrec_pyg.models.job import Job
from ebrec_pyg.nn import bpr_loss, sampled_softmax_loss, softmax_loss
from ebrec_pyg.nn.attention import candidate_dots
from ebrec_pyg.nn.dense import rows_at
from ebrec_pyg.training import Batch, Trainable


class Network(Trainable, replayable=True):
    """A table of users and one of targets, trained by the ranking loss: matrix factorisation.

    A subclass overrides `forward` with its encoder, and `loss` if it has further terms.

    Attributes:
        settings: The model, for its hyper-parameters.
        random: The source of all randomness, on the device.
        interactions: The training pairs, users by targets.
    """

    def __init__(self, settings: Any, job: Job, *, tables: bool = True) -> None:
        super().__init__()
        if (
            torch.get_default_dtype() != torch.float32
        ):  # It is the whole process's, and so not ours to change.
            raise InputError(
                f"Models train in float32, and torch's default dtype is {torch.get_default_dtype()}. "
                "Call torch.set_default_dtype(torch.float32) before fitting."
            )
        self.settings = settings
        self.random = torch.Generator(job.device).manual_seed(job.seed)
        self.interactions = job.relation(schema.interacts(job.target))
        if tables:
            self.users, self.targets = map(self.table, self.interactions.shape)

    def table(self, rows: int, dim: int | None = None) -> torch.nn.Parameter:
        """A new parameter with a row for each node, by default as wide as the model's `dim`."""
        weight = torch.empty(rows, dim or self.settings.dim, device=self.random.device)
        return torch.nn.Parameter(torch.nn.init.xavier_normal_(weight, generator=self.random))

    def forward(self) -> tuple[Tensor, ...]:
        return self.users, self.targets

    def extras(self) -> dict[str, Tensor]:
        """What the fitted model keeps beside the outputs of `forward`."""
        return {}

    def loss(self, batch: Batch) -> Tensor:
        """The loss of one step."""
        users, targets = self()
        return self.ranking_loss(users, targets, batch)

    def ranking_loss(self, users: Tensor, targets: Tensor, batch: Batch) -> Tensor:
        """BPR or the softmax, as the model's `loss` says."""
        if self.settings.loss == "bpr":
            scores = candidate_dots(rows_at(users, batch.pairs[0]), targets, batch.candidates)
            return bpr_loss(scores[:, 0], scores[:, 1:])
        if len(targets) <= self.settings.softmax_limit:
            return softmax_loss(users, targets, batch.pairs)
        return sampled_softmax_loss(users, targets, batch.pairs, generator=self.random)
