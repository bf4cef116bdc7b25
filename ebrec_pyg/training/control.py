"""What all the trainings of one fit share."""

from dataclasses import dataclass, field, replace
from typing import Any

from ebrec_pyg.training.checkpoint import Checkpoint
from ebrec_pyg.training.interrupts import CtrlC
from ebrec_pyg.training.team import Team


@dataclass(frozen=True, eq=False)
class Control:
    """By default a process trains alone, writes nothing, and leaves Ctrl-C to Python."""

    team: Team = field(default_factory=Team)
    checkpoint: Checkpoint | None = None
    ctrl_c: CtrlC = field(default_factory=CtrlC)
    name: tuple[Any, ...] = ()
    """JSON data. Trainings of one name differ in their number of epochs at most."""
    is_preliminary: bool = False
    """Whether the training only prepares another, and so leaves nothing that Ctrl-C should keep."""

    def named(self, *more: Any) -> "Control":
        return replace(self, name=(*self.name, *more))

    def should_stop(self) -> bool:
        """Whether any of the team has had a Ctrl-C."""
        return self.team.any(self.ctrl_c.pressed)

    def note_epoch(self) -> None:
        if not self.is_preliminary:
            self.ctrl_c.defer()
