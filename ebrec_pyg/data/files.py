"""Paths, and writing that never leaves half a result."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from ebrec_pyg.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

# A killed process leaves its scratch folder behind. Readers skip it, and it blocks no later writer.
_DRAFT = ".ebrec-"


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A scratch path with the same name, on the same file system, which is removed afterwards."""
    check_parents(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_DRAFT, dir=path.parent) as scratch:
        yield Path(scratch, path.name)


def publish(draft: Path, path: Path) -> None:
    """Move a finished file or folder into place in one step, once its bytes are on disk."""
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb+") as written:
            os.fsync(written.fileno())
    if draft.is_dir() and path.is_dir():
        for stale in path.glob(f"{_DRAFT}*"):
            stale.rename(path.parent / stale.name)
        path.rmdir()  # Only an empty folder gives way.
    elif path.is_file():
        shutil.copymode(path, draft)
    draft.replace(path)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Write a file or a folder at the path given to the block; it appears at `path` if the block succeeds."""
    path = Path(path).resolve()
    with draft_of(path) as draft:
        yield draft
        publish(draft, path)


def check_parents(path: Path) -> None:
    if blocker := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"Cannot write {path}: {blocker} is a file.")


def existing(path: PathLike) -> Path:
    if not Path(path).exists():
        raise InputError(f"{path} does not exist.")
    return Path(path)


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (
        folder.is_dir() and all(one.name.startswith(_DRAFT) for one in folder.iterdir())
    )
