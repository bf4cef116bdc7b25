"""Search spaces as plain data, so that a model can declare one without knowing who searches it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ebrec_pyg.errors import InputError


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`: whole ones if both ends are, and spread by ratio with `log`."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not self.low <= self.high or (self.log and self.low <= 0):
            raise InputError(f"{self} needs low <= high, and low > 0 on a log scale.")


Space: TypeAlias = Mapping[str, Range | Sequence[Any]]
"""For each setting, a `Range` or a list of choices."""
