"""Training in stages, each of which starts a new optimiser from the best weights so far."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from ebrec_pyg.training.control import Control
from ebrec_pyg.training.loop import CRITERION, Validator, best_epoch, train
from ebrec_pyg.training.sampling import Batch
from ebrec_pyg.training.trainable import Schedule, Trainable

# A new Adam first moves every weight by its whole learning rate, which at the full rate wrecks a good model.
_LATER_LR = 0.1


def train_stages(
    network: Trainable,
    stages: Sequence[Iterable[Batch]],
    schedule: Schedule,
    validate: Validator | None = None,
    progress: str | None = None,
    lengths: Sequence[int] | None = None,
    control: Control | None = None,
) -> pd.DataFrame:
    """`train` on each stage's batches in turn. A stage that validates worse is undone.

    Stages after the first run at a tenth of the learning rate. Where there are any, the history counts
    epochs through all of them and has a column `stage`. `lengths` replaces the schedule's epochs, stage
    by stage, and leaves out the stages that it does not reach.
    """
    # A later stage's given length can shrink when `epochs` is raised, and its checkpoint cannot follow.
    control = (control or Control()).named(list(lengths or ())[1:])
    lengths = lengths or [schedule.epochs] * len(stages)
    (batches, epochs), *later = (stage for stage in zip(stages, lengths, strict=False) if stage[1])
    history = train(network, batches, replace(schedule, epochs=epochs), validate, progress, control)
    for stage, (batches, epochs) in enumerate(later, 2):
        before = copy.deepcopy(network.state_dict())
        label = progress and f"{progress}, stage {stage}"
        gentler = replace(schedule, epochs=epochs, lr=_LATER_LR * schedule.lr)
        more = train(network, batches, gentler, validate, label, control.named(stage, len(history)))
        if more.empty:
            break
        if validate is not None and more[CRITERION].max() < history[CRITERION].max():
            network.load_state_dict(before)
        more = more.assign(epoch=more["epoch"] + len(history), stage=stage)
        history = pd.concat([history.assign(stage=history.get("stage", 1)), more], ignore_index=True)
    return history


def best_lengths(history: pd.DataFrame) -> list[int]:
    """For each stage, the epochs that led to the weights that were kept: 0 if it was undone."""
    lengths, best = [], -math.inf
    for _, rows in history.assign(stage=history.get("stage", 1)).groupby("stage"):
        kept = rows[CRITERION].max() >= best
        lengths.append(best_epoch(rows) - int(rows["epoch"].iloc[0]) + 1 if kept else 0)
        best = max(best, rows[CRITERION].max())
    return lengths
