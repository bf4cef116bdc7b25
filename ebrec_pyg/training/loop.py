"""Adam, averaged weights and early stopping, for every model."""

import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from ebrec_pyg.errors import DivergenceError, InputError
from ebrec_pyg.training.checkpoint import Checkpoint, Rows
from ebrec_pyg.training.control import Control
from ebrec_pyg.training.replay import Replay, allow_recording
from ebrec_pyg.training.sampling import Batch, is_replayable
from ebrec_pyg.training.state import State
from ebrec_pyg.training.team import Team
from ebrec_pyg.training.trainable import Schedule, Trainable

Validator: TypeAlias = Callable[..., dict[str, float]]

CRITERION = "ndcg@20"
_SHOWN = ("loss", CRITERION)


class _Stopped(Exception):
    """Leaves an epoch unfinished."""


def train(
    network: Trainable,
    batches: Iterable[Batch],
    schedule: Schedule,
    validate: Validator | None = None,
    progress: str | None = None,
    control: Control | None = None,
) -> pd.DataFrame:
    """Train, leave the network with its best weights, and return a row for each epoch.

    Args:
        network: Changed in place. It learns in training mode, and is validated and left in `eval` mode.
        batches: Iterated once an epoch.
        schedule: With `averaging`, the weights that are validated and kept are an exponential average.
        validate: From the network's outputs to metrics. Without it, the last epoch is the best.
        progress: The label of a progress bar on stderr, if one is wanted.
        control: The checkpoint, the other processes and Ctrl-C, after which there may be no row at all.
    """
    control = control or Control()
    network.eval()
    if control.should_stop():
        return _table([])
    replays = _can_replay(network, batches, control.team)
    state = State(network, schedule)
    # A recording must not be broken off, so a replayed training stops only between epochs.
    run_epoch: Callable[[], Tensor] = partial(_run_epoch, state, batches, Control() if replays else control)
    if replays:
        state.optimizer.register_step_pre_hook(allow_recording)
        run_epoch = Replay(run_epoch, network.random)
    checkpoint = control.checkpoint
    file = checkpoint and _resume(state, schedule, checkpoint, control)
    history, is_over = state.history, _is_over(state.history, schedule)
    bar = tqdm(None, progress, schedule.epochs, unit="epoch", initial=len(history), disable=not progress)
    with bar:
        while not is_over:
            try:
                row = _next_row(state, run_epoch, schedule, validate)
            except _Stopped:
                break
            history.append(row)
            if validate is None or best_epoch(_table(history)) == len(history):
                state.keep_as_best()
            control.note_epoch()
            is_over = control.should_stop() or _is_over(history, schedule)
            if checkpoint and file and control.team.rank == 0 and (is_over or checkpoint.is_due()):
                checkpoint.write(file, state.tensors(), history)
            if not control.ctrl_c.pressed:
                bar.set_postfix({name: row[name] for name in _SHOWN if name in row}, refresh=False)
                bar.update()
        # A Ctrl-C also ends whatever stderr is piped to, and a failed write would lose the model.
        bar.disable = bar.disable or control.ctrl_c.pressed
    network.load_state_dict(state.best, strict=False)
    network.eval().zero_grad()
    return _table(history)


def best_epoch(history: pd.DataFrame) -> int:
    """The last of the best. On small data equal scores are common, and more training is the safer side."""
    return int(history["epoch"][history[CRITERION] == history[CRITERION].max()].iloc[-1])


def _can_replay(network: Trainable, batches: Iterable[Batch], team: Team) -> bool:
    is_static = network.replayable and is_replayable(batches)
    return is_static and network.random.device.type == "cuda" and team.group is None


def _is_over(history: Rows, schedule: Schedule) -> bool:
    scores = [row[CRITERION] for row in history if CRITERION in row]
    is_stalled = bool(scores) and len(scores) - 1 - scores.index(max(scores)) == schedule.patience
    return is_stalled or len(history) >= schedule.epochs


def _table(history: Rows) -> pd.DataFrame:
    if not history:
        return pd.DataFrame(columns=["epoch", "loss", "seconds"], dtype=float).astype({"epoch": int})
    return pd.DataFrame(history)


def _resume(state: State, schedule: Schedule, checkpoint: Checkpoint, control: Control) -> Path:
    """Go on from this training's file, if it has one yet, and return its path."""
    file = checkpoint.file_for(control.name)
    if file.exists():
        tensors, history = checkpoint.read(file)
        if not state.fits(tensors):
            raise InputError(
                f"The checkpoint in {checkpoint.folder} has other weights than the network, whose code must "
                "have changed. Give a new folder."
            )
        state.restore(tensors, history)
        control.note_epoch()
    done = len(state.history)
    if not control.team.agrees_on(str(done)):
        raise InputError(f"The processes see different files in {checkpoint.folder}. They must share it.")
    if done > schedule.epochs:
        raise InputError(
            f"The checkpoint in {checkpoint.folder} has trained {done} epochs, and cannot go back to "
            f"{schedule.epochs}. Raise epochs, or give a new folder."
        )
    return file


def _next_row(
    state: State, run_epoch: Callable[[], Tensor], schedule: Schedule, validate: Validator | None
) -> dict[str, float]:
    epoch, started = len(state.history) + 1, time.perf_counter()
    loss = run_epoch().item()
    if not math.isfinite(loss):
        raise _diverged(f"the loss is {loss}", epoch, schedule)
    trained = time.perf_counter()
    row = {"epoch": epoch, "loss": loss, "seconds": trained - started}
    if validate is not None or epoch == schedule.epochs:
        with torch.no_grad():
            outputs = torch.func.functional_call(state.network.eval(), state.average.weights)
        if not all(part.float().square().sum().isfinite() for part in outputs):
            raise _diverged("the scores are not finite", epoch, schedule)
    if validate is not None:
        row |= validate(*outputs) | {"valid_seconds": time.perf_counter() - trained}
    return row


def _run_epoch(state: State, batches: Iterable[Batch], control: Control) -> Tensor:
    state.network.train().start_epoch()
    losses = []
    for batch in batches:
        if control.should_stop():
            raise _Stopped
        state.optimizer.zero_grad()
        losses.append(_differentiate(state.network, batch, control.team))
        state.optimizer.step()
        state.average.update()
    return torch.stack(losses).mean()


def _differentiate(network: Trainable, batch: Batch, team: Team) -> Tensor:
    """The mean of the members' losses. Its gradients are left in the network."""
    with torch.enable_grad():
        loss = network.loss(batch) / team.size
        loss.backward()
    loss = loss.detach()
    if team.group is not None:
        team.add_up(loss, *(weight.grad for weight in network.parameters() if weight.grad is not None))
        team.align(network.random)  # Shares of a batch can take different numbers of draws.
    return loss


def _diverged(symptom: str, epoch: int, schedule: Schedule) -> DivergenceError:
    return DivergenceError(
        f"Training diverged in epoch {epoch}: {symptom}. Try a lower lr than {schedule.lr}."
    )
