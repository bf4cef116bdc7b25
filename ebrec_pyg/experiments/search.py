"""Propose settings with Optuna, and remember how they did."""

import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState
from pydantic import BaseModel, ValidationError

from ebrec_pyg.data.files import atomic
from ebrec_pyg.errors import InputError
from ebrec_pyg.models.space import Range, Space


class Trial(BaseModel):
    point: dict[str, int | float | None]
    """For each setting, its place in a list of choices, or its value in a range or `None` for automatic."""
    score: float | None
    """`None` if training diverged."""
    seconds: float


class _Record(BaseModel):
    search: dict[str, Any]
    trials: list[Trial]


class Search:
    """Each proposal depends only on the seed and the earlier trials, so a resumed search is the same search.

    Args:
        space: What to search.
        random_trials: How many trials come before the Bayesian ones.
        seed: Of the proposals.
        file: Where the trials are kept, and resumed from.
        identity: All else that the scores depend on, as JSON data.
    """

    def __init__(
        self, space: Space, random_trials: int, seed: int, file: Path | None, identity: dict[str, Any]
    ) -> None:
        self._space, self._random_trials, self._seed, self._file = space, random_trials, seed, file
        self._distributions = {name: _distribution(values) for name, values in space.items()}
        described = {name: repr(values) for name, values in space.items()}
        identity = identity | {"space": described, "random_trials": random_trials, "seed": seed}
        self._identity = json.loads(json.dumps(identity))
        self._study = _quiet_study()
        self.trials: list[Trial] = []
        for trial in self._read(file) if file and file.exists() else []:
            self._add(trial)

    def best(self, among: int | None = None) -> Trial:
        """Of all trials, or of the first `among`. The earliest wins a tie."""
        return max(self.trials[:among], key=lambda trial: -1 if trial.score is None else trial.score)

    def propose(self, fixed: dict[str, Any]) -> dict[str, Any]:
        """The next point. It takes the `fixed` settings wherever the space holds them."""
        seed = int(np.random.default_rng([self._seed, len(self.trials)]).integers(2**32))
        sampler = optuna.samplers.TPESampler(n_startup_trials=self._random_trials, seed=seed)
        self._study.sampler = sampler
        trial = self._study.ask(self._distributions)
        self._study.tell(trial, state=TrialState.FAIL)  # `record` adds it again, as it does on resuming.
        return trial.params | dict(self._places(fixed))

    def settings(self, point: dict[str, Any]) -> dict[str, Any]:
        return {
            name: point[name] if isinstance(values, Range) else values[point[name]]
            for name, values in self._space.items()
        }

    def record(self, trial: Trial) -> None:
        self._add(trial)
        if self._file:
            with atomic(self._file) as draft:
                record = _Record(search=self._identity, trials=self.trials)
                draft.write_text(record.model_dump_json(indent=1), encoding="utf-8")

    def _places(self, settings: dict[str, Any]) -> Iterable[tuple[str, Any]]:
        for name, value in settings.items():
            values = self._space.get(name, ())
            if isinstance(values, Range):
                if value is None or values.low <= value <= values.high:
                    yield name, value
            elif value in values:
                yield name, values.index(value)

    def _add(self, trial: Trial) -> None:
        self.trials.append(trial)
        params = {name: value for name, value in trial.point.items() if value is not None}
        ranges = {name: self._distributions[name] for name in params}
        self._study.add_trial(
            optuna.create_trial(params=params, distributions=ranges, value=trial.score or 0)
        )

    def _read(self, file: Path) -> list[Trial]:
        try:
            record = _Record.model_validate_json(file.read_bytes())
        except ValidationError:
            raise InputError(f"{file} is not the record of a search. Choose another file.") from None
        if changed := [name for name, value in self._identity.items() if record.search.get(name) != value]:
            raise InputError(
                f"{file} holds a search with other {', '.join(changed)}. Delete it, or choose another file."
            )
        return record.trials


def extremes(name: str, values: Any) -> Sequence[Any]:
    """The values that a model must accept for the whole space to be valid."""
    if isinstance(values, Range):
        return values.low, values.high
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise InputError(f"The space of {name} must be a Range or a list of choices; got {values!r}.")
    return values


def _distribution(values: Range | Sequence[Any]) -> BaseDistribution:
    if isinstance(values, Range):
        if isinstance(values.low, int) and isinstance(values.high, int):
            return IntDistribution(values.low, values.high, log=values.log)
        return FloatDistribution(values.low, values.high, log=values.log)
    return CategoricalDistribution(range(len(values)))


def _quiet_study() -> optuna.Study:
    """Optuna announces each new study. Its own getter would turn an inherited level into a fixed one."""
    logger = logging.getLogger("optuna")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        return optuna.create_study(direction="maximize")
    finally:
        logger.setLevel(level)
