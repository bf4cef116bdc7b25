"""One fit of one model, and the folder that keeps finished ones."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ebrec_pyg.data.files import PathLike, atomic, check_parents
from ebrec_pyg.data.scratch import names_in
from ebrec_pyg.errors import InputError
from ebrec_pyg.models import Recommender

_MARK = "ebrec-runs.txt"
_FRAMES = ("per_user", "history")


@dataclass(frozen=True, eq=False)
class Run:
    """`facts` is JSON data. `per_user` has a row for each tested user, in the order of their ids."""

    facts: dict[str, Any]
    per_user: pd.DataFrame
    history: pd.DataFrame


class Store:
    """Each result lies under a key made of all that it depends on, and appears whole or not at all."""

    def __init__(self, folder: PathLike, resume: bool) -> None:
        self._folder = folder = Path(folder)
        check_parents(folder)
        if not folder.is_file() and not names_in(folder):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _MARK).write_text("Finished runs of ebrec_pyg's compare, kept for resuming.\n")
        elif not is_store(folder):
            raise InputError(f"{folder} already exists, and is not a folder of runs.")
        elif not resume and names_in(folder) != {_MARK}:
            raise InputError(
                f"{folder} holds earlier runs. Pass resume=True (--resume) to reuse those with the same "
                "data, settings, seed and versions, or choose another folder."
            )

    def path(self, key: str) -> Path:
        return self._folder / key

    def read(self, key: str) -> Run | None:
        folder = self.path(key)
        if not folder.exists():
            return None
        try:
            frames = (pd.read_parquet(folder / f"{name}.parquet") for name in _FRAMES)
            return Run(json.loads((folder / "run.json").read_bytes()), *frames)
        except (OSError, ValueError) as error:
            raise InputError(f"The run in {folder} is damaged; delete it to fit it again: {error}") from None

    def write(self, key: str, run: Run, model: Recommender | None = None) -> None:
        with atomic(self.path(key)) as draft:
            draft.mkdir()
            if model is not None:
                model.save(draft)
            (draft / "run.json").write_text(json.dumps(run.facts, indent=2) + "\n", encoding="utf-8")
            for name in _FRAMES:
                getattr(run, name).to_parquet(draft / f"{name}.parquet", index=False)


def is_store(folder: Path) -> bool:
    return (folder / _MARK).is_file()
