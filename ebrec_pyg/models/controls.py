"""From `fit`'s checkpoint and process group to the `Control` of its trainings."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from torch.distributed import ProcessGroup

from ebrec_pyg.data.columns import standard_names
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.data.fingerprint import fingerprint
from ebrec_pyg.errors import InputError
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.settings import Settings
from ebrec_pyg.training.checkpoint import Checkpoint
from ebrec_pyg.training.control import Control
from ebrec_pyg.training.team import Team


def controlled(job: Job, model: Settings, folder: PathLike | None, group: ProcessGroup | None) -> Job:
    """The job, once the checkpoint and all the processes are known to be about this very fit."""
    if folder is None and group is None:
        return job
    if not (group is None or isinstance(group, ProcessGroup)):
        raise InputError(f"group must be a process group that this process is in; got {group!r}.")
    team, fit = Team(group, job.device), _identity(job, model)
    if not team.agrees_on(json.dumps([fit, getattr(model, "epochs", None), folder is None])):
        raise InputError(
            "The processes were given different data, settings, seeds or checkpoints. Each must make the "
            "same call, on all of the data."
        )
    # Only now, or one process could refuse the folder and leave the others waiting.
    checkpoint = None if folder is None else Checkpoint(Path(folder), fit)
    return replace(job, control=Control(team, checkpoint), progress=job.progress and team.rank == 0)


def without_epochs(model: Settings) -> dict[str, Any]:
    """The class and the settings that decide the course of a training. `epochs` only says where it ends."""
    settings = model.describe()["settings"]
    return {"model": type(model).__name__} | {name: one for name, one in settings.items() if name != "epochs"}


def _identity(job: Job, model: Settings) -> dict[str, Any]:
    valid = job.valid
    return without_epochs(model) | {
        "data": fingerprint(job.graph),
        "valid": fingerprint(standard_names(valid, {}).filter(["user", job.target, "clicked"]))
        if isinstance(valid, pd.DataFrame)
        else float(valid),
        "seed": job.seed,
        "device": job.device.type,  # Each kind has its own random generator.
    }
