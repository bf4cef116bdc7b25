"""The processes that train one model together. Each holds all of it, and all take the same steps."""

import zlib
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Team:
    """Every member must make the same calls in the same order. Without a `group`, a process is alone."""

    group: dist.ProcessGroup | None = None
    device: torch.device | str = "cpu"

    @property
    def rank(self) -> int:
        return 0 if self.group is None else self.group.rank()

    @property
    def size(self) -> int:
        return 1 if self.group is None else self.group.size()

    def add_up(self, *tensors: Tensor) -> None:
        """Replace each tensor by its sum over the members."""
        if self.group is not None:
            for work in [dist.all_reduce(tensor, group=self.group, async_op=True) for tensor in tensors]:
                work.wait()

    def any(self, claim: bool) -> bool:
        if self.group is None:
            return claim
        self.add_up(votes := torch.tensor([int(claim)], device=self.device))
        return bool(votes)

    def agrees_on(self, text: str) -> bool:
        checksum = zlib.crc32(text.encode())
        self.add_up(total := torch.tensor([checksum], device=self.device))
        return not self.any(int(total) != self.size * checksum)

    def align(self, generator: torch.Generator) -> None:
        """Give every member's generator the state of the first one's."""
        if self.group is not None:
            state = generator.get_state().to(self.device)
            dist.broadcast(state, dist.get_global_rank(self.group, 0), self.group)
            generator.set_state(state.cpu())
