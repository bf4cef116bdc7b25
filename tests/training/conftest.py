import signal

import pytest

from ebrec_pyg.training import checkpoint
from ebrec_pyg.training.state import Average


@pytest.fixture
def at_step(monkeypatch):
    """`at_step(n, action)` acts after the nth step from now. Its result says how many have been taken."""
    monkeypatch.setattr(checkpoint, "_WORK_PER_WRITE", 0)
    update = Average.update

    def arrange(wanted=0, action=None):
        taken = []

        def counted(self):
            update(self)
            taken.append(self)
            if len(taken) == wanted:
                action()

        monkeypatch.setattr(Average, "update", counted)
        return taken

    return arrange


@pytest.fixture
def usual_ctrl_c():
    """A shell's background jobs ignore SIGINT, and so would the processes that they start."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
