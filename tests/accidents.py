"""Run a call in a real process that is killed at a chosen point, or whose disk fills up."""

import itertools
import multiprocessing
import os
import pickle
import signal
import sys

import pytest

resource = pytest.importorskip("resource")

DONE, REFUSED, KILLED = 0, 28, -signal.SIGKILL
_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")

# Each process is forked from one that has done the imports.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["ebrec_pyg.experiments", "pyarrow.parquet", "scipy.stats", "pytest"])


def start(call, *, folder=None, kill_at=None, room=None):
    """Kill it before its `kill_at`th change within `folder`, or limit its files to `room` bytes."""
    process = _CONTEXT.Process(
        target=_run, args=(pickle.dumps(call), str(folder), kill_at, room), daemon=True
    )
    process.start()
    return process


def outcome(call, **accident):
    process = start(call, **accident)
    process.join(120)
    return process.exitcode


def kills(call, folder, every=1):
    """Yields after a kill at each change to the files in turn. The last run is left to finish."""
    for point in itertools.count(0, every):
        code = outcome(call, folder=folder, kill_at=point)
        if code == DONE:
            assert point > 0
            return
        assert code == KILLED
        yield point


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def _run(pickled, folder, kill_at, room):
    call, changes = pickle.loads(pickled), itertools.count()

    def watch(event, arguments):
        is_change = event in _CHANGES or (event == "open" and arguments[2] & os.O_CREAT)
        if is_change and str(arguments[0]).startswith(folder) and next(changes) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    if room is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    try:
        call()
    except OSError:
        sys.exit(REFUSED)
