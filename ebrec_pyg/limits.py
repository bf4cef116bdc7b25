"""Refuse work that cannot fit in memory, before the system ends the process without a word."""

from pathlib import Path

import psutil
import torch

from ebrec_pyg.errors import InputError

# A container's limit, under either version of Linux's control groups.
_LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
# Less than this is not worth a look at the system, which would slow a single request down.
_SMALL = 2**26


def require(needed: int, device: torch.device, work: str, advice: str) -> None:
    """Raise if `work` needs more bytes than the device has room for."""
    if needed > _SMALL and needed > (left := room(device)):
        sizes = f"{needed / 1e9:,.1f} GB, and the {device} device has {left / 1e9:,.1f} GB left"
        raise InputError(f"{work} needs about {sizes}. {advice}")


def room(device: torch.device) -> int:
    """The device's memory, less what this process holds. Other processes come and go, so they don't count."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory - torch.cuda.memory_allocated(device)
    limits = [file.read_text().strip() for file in _LIMIT_FILES if file.exists()]
    total = min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit != "max")])
    return total - psutil.Process().memory_info().rss
