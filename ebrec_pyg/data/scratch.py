"""Scratch folders that one writer holds at a time, and that a killed writer cannot leave behind for good."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = ".ebrec-"


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """An empty folder beside `path`, which is removed afterwards. Other writers of `path` wait until then."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The system frees a dead process's locks, so a free one marks what such a process left.
    for lock in list(path.parent.glob(f"{PREFIX}*.lock")):
        with suppress(OSError), _cleared(lock, wait=False):
            pass
    name = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]  # The name itself may be too long.
    with _cleared(path.parent / f"{PREFIX}{name}.lock", wait=True) as scratch:
        scratch.mkdir()
        yield scratch


def names_in(folder: Path) -> set[str]:
    """What a folder holds, apart from scratch. One that does not exist holds nothing."""
    return {one.name for one in folder.glob("*") if not one.name.startswith(PREFIX)}


@contextmanager
def _cleared(lock: Path, wait: bool) -> Iterator[Path]:
    """Hold a lock, and remove its folder before and after."""
    scratch = lock.with_suffix("")
    with FileLock(lock, timeout=-1 if wait else 0):
        try:
            shutil.rmtree(scratch, ignore_errors=True)
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(OSError):  # Windows removes it on release instead.
                lock.unlink()
