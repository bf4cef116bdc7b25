"""Adam, averaged weights and early stopping, for every model."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeAlias

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from ebrec_pyg.errors import DivergenceError
from ebrec_pyg.training.replay import Replay
from ebrec_pyg.training.sampling import Batch

Validator: TypeAlias = Callable[..., dict[str, float]]

CRITERION = "ndcg@20"


class Trainable(torch.nn.Module, ABC):
    """A class declared with `replayable=True` meets `Replay`'s conditions. Its subclasses say so anew."""

    random: torch.Generator
    replayable: ClassVar[bool] = False

    def __init_subclass__(cls, replayable: bool = False) -> None:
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
    epochs: int
    lr: float
    weight_decay: float = 0
    averaging: float = 0
    patience: int | None = None


def train(
    network: Trainable,
    batches: Iterable[Batch],
    schedule: Schedule,
    validate: Validator | None = None,
    progress: str | None = None,
) -> pd.DataFrame:
    """Train, leave the network with its best weights, and return a row for each epoch.

    Args:
        network: Changed in place.
        batches: Iterated once an epoch.
        schedule: With `averaging`, the weights that are validated and kept are an exponential average.
        validate: From the network's outputs to metrics. Without it, the last epoch is the best.
        progress: The label of a progress bar on stderr, if one is wanted.
    """
    replays = network.replayable and network.random.device.type == "cuda"
    optimizer = torch.optim.Adam(
        network.parameters(), schedule.lr, weight_decay=schedule.weight_decay, fused=True, capturable=replays
    )
    average = _Average(network, schedule.averaging)
    run_epoch: Callable[[], Tensor] = partial(_run_epoch, network, batches, optimizer, average)
    if replays:
        run_epoch = Replay(run_epoch, network.random)
    history: list[dict[str, float]] = []
    best_weights = average.weights
    with tqdm(range(1, schedule.epochs + 1), progress, unit="epoch", disable=progress is None) as epochs:
        for epoch in epochs:
            started = time.perf_counter()
            loss = run_epoch().item()
            if not math.isfinite(loss):
                raise _diverged(f"the loss is {loss}", epoch, schedule)
            trained = time.perf_counter()
            row = {"epoch": epoch, "loss": loss, "seconds": trained - started}
            history.append(row)
            if validate is not None or epoch == schedule.epochs:
                with torch.no_grad():
                    outputs = torch.func.functional_call(network, average.weights)
                if not all(part.float().square().sum().isfinite() for part in outputs):
                    raise _diverged("the scores are not finite", epoch, schedule)
            if validate is not None:
                row |= validate(*outputs) | {"valid_seconds": time.perf_counter() - trained}
                if best_epoch(pd.DataFrame(history)) == epoch:
                    best_weights = {name: weight.clone() for name, weight in average.weights.items()}
            epochs.set_postfix(
                {name: row[name] for name in ("loss", CRITERION) if name in row}, refresh=False
            )
            if validate is not None and _epochs_without_gain(history) == schedule.patience:
                break
    network.load_state_dict(best_weights, strict=False)
    return pd.DataFrame(history)


def best_epoch(history: pd.DataFrame) -> int:
    """The last of the best. On small data equal scores are common, and more training is the safer side."""
    return int(history["epoch"][history[CRITERION] == history[CRITERION].max()].iloc[-1])


def _epochs_without_gain(history: list[dict[str, float]]) -> int:
    scores = [row[CRITERION] for row in history]
    return len(scores) - 1 - scores.index(max(scores))


class _Average:
    """An exponential average of the weights over steps. With a decay of 0 it is the weights themselves."""

    def __init__(self, network: Trainable, decay: float) -> None:
        self._live = {name: weight.detach() for name, weight in network.named_parameters()}
        self.weights = {name: weight.clone() for name, weight in self._live.items()} if decay else self._live
        self._decay = decay
        # On the device, so that a replayed epoch counts too.
        self._steps = next(network.parameters()).new_zeros((), dtype=torch.float64)

    def update(self) -> None:
        if self._decay:
            self._steps += 1
            rate = (1 - self._decay) / (1 - self._decay**self._steps)  # The random start gets no share.
            for name, weight in self.weights.items():
                weight.lerp_(self._live[name], rate.to(weight.dtype))


def _run_epoch(
    network: Trainable, batches: Iterable[Batch], optimizer: torch.optim.Optimizer, average: _Average
) -> Tensor:
    network.start_epoch()
    losses = []
    for batch in batches:
        optimizer.zero_grad()
        with torch.enable_grad():
            loss = network.loss(batch)
            loss.backward()
        optimizer.step()
        average.update()
        losses.append(loss.detach())
    return torch.stack(losses).mean()


def _diverged(symptom: str, epoch: int, schedule: Schedule) -> DivergenceError:
    return DivergenceError(
        f"Training diverged in epoch {epoch}: {symptom}. Try a lower lr than {schedule.lr}."
    )
