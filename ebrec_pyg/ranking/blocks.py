"""A long table of lists, made a block of users at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
import torch.distributed as dist

from ebrec_pyg.limits import require

_MOST_USERS, _MOST_ROWS = 4096, 2**20
_BYTES_PER_ROW = 56  # The blocks, and the table that joins them.
_STEP = 64  # Scoring is fastest on multiples of this many users.


@dataclass(frozen=True, eq=False)
class Blocks:
    """The lists of `users` users, of at most `length` rows each. `rank` gives those of a slice of them."""

    rank: Callable[[slice], pd.DataFrame]
    users: int
    length: int

    def frames(self, group: dist.ProcessGroup | None = None) -> Iterator[pd.DataFrame]:
        """At least one frame. A group's processes take turns at the blocks, and only its first gets them."""
        size = min(_MOST_USERS, max(1, _MOST_ROWS // self.length // _STEP) * _STEP)
        blocks = [slice(start, start + size) for start in range(0, max(self.users, 1), size)]
        return map(self.rank, blocks) if group is None else self._gathered(blocks, group)

    def whole(self) -> pd.DataFrame:
        rows = self.users * self.length
        advice = "Lower k, or take them a block at a time from recommend_in_blocks."
        require(_BYTES_PER_ROW * rows, torch.device("cpu"), f"A table of {rows:,} recommendations", advice)
        first, *rest = self.frames()
        return pd.concat([first, *rest], ignore_index=True) if rest else first

    def _gathered(self, blocks: list[slice], group: dist.ProcessGroup) -> Iterator[pd.DataFrame]:
        for start in range(0, len(blocks), group.size()):
            own = start + group.rank()
            frame = self.rank(blocks[own]) if own < len(blocks) else None
            frames: Any = [None] * group.size() if group.rank() == 0 else None
            dist.gather_object(frame, frames, dist.get_global_rank(group, 0), group)
            yield from (frame for frame in frames or () if frame is not None)
