"""Refuse work that cannot fit in memory, before the system ends the process without a word."""

import re
from pathlib import Path

import psutil
import torch

from ebrec_pyg.errors import InputError

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller: the second version of Linux's control groups names none.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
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
    return min([psutil.virtual_memory().total, *_group_limits()]) - psutil.Process().memory_info().rss


def _group_limits() -> list[int]:
    """Those of a container or a scheduler's job: this process's control group, and each one above it."""
    membership = _MEMBERSHIP.read_text() if _MEMBERSHIP.exists() else ""
    files = [
        _GROUPS / controller / folder / _LIMIT_FILES[controller]
        for controller, group in re.findall(r"^\d+:(memory|):/(.*)$", membership, re.MULTILINE)
        for folder in (Path(group), *Path(group).parents)
    ]
    limits = [file.read_text().strip() for file in files if file.exists()]
    return [int(limit) for limit in limits if limit != "max"]
