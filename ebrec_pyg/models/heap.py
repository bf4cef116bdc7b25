"""Keep the pages of one step's large temporaries for the next step."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_PIECE = 30 * 2**20


@contextmanager
def heap_gap(size: int) -> Iterator[None]:
    """Meanwhile the heap has a free gap of `size` bytes. Only the pages that get used cost memory.

    glibc asks the kernel anew for every block of over 32 MB, unless its heap has a gap that large. On big
    graphs, faulting those pages in takes longer than the arithmetic. No allocator setting is changed, and
    the pages go back to the system at the end.
    """
    if size < _PIECE or platform.libc_ver()[0] != "glibc":
        yield
        return
    lid = _open_gap(size)
    try:
        yield
    finally:
        del lid
        ctypes.CDLL(None).malloc_trim(0)


def _open_gap(size: int) -> np.ndarray | None:
    """The piece above the gap, without which the heap would shrink again."""
    pieces = range(size // _PIECE + 1)
    try:
        # Once glibc has seen blocks of some size freed, it takes smaller ones from its heap.
        primer = [np.empty(_PIECE + 2**20, np.uint8) for _ in pieces]
        del primer
        return max([np.empty(_PIECE, np.uint8) for _ in pieces], key=lambda piece: piece.ctypes.data)
    except MemoryError:  # Under `ulimit -v` unused pages count too. The work itself may still fit.
        return None
