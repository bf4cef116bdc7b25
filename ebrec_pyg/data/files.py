"""Paths, and writing that never leaves half a result."""

import gzip
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias, cast

from ebrec_pyg.data.scratch import PREFIX, names_in, scratch_for
from ebrec_pyg.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def opened(path: Path, mode: str) -> IO[bytes]:
    """Through gzip if the name ends in `.gz`."""
    is_packed = path.suffix.lower() == ".gz"
    return cast(IO[bytes], gzip.open(path, mode, compresslevel=3) if is_packed else path.open(mode))


def publish(draft: Path, path: Path) -> None:
    """Move a finished file or folder into place in one step, once its bytes are on disk."""
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb+") as written:
            os.fsync(written.fileno())
    if draft.is_dir() and path.is_dir():
        for stale in path.glob(f"{PREFIX}*"):
            stale.rename(path.parent / stale.name)
        path.rmdir()  # Only an empty folder gives way.
    elif path.is_file():
        shutil.copymode(path, draft)
    draft.replace(path)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Write a file or a folder at the path given to the block; it appears at `path` if the block succeeds."""
    path = Path(path).resolve()
    check_parents(path)
    with scratch_for(path) as scratch:
        yield scratch / path.name
        publish(scratch / path.name, path)


def check_parents(path: Path) -> None:
    if blocker := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"Cannot write {path}: {blocker} is a file.")


def existing(path: PathLike) -> Path:
    if not Path(path).exists():
        raise InputError(f"{path} does not exist.")
    return Path(path)


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not names_in(folder))
