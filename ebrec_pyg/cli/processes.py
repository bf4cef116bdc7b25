"""Join the other processes that torchrun has started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

_SHARED = ("fit", "recommend")


def is_launched() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def refuse_copies(command: str | None) -> None:
    if is_launched() and os.environ.get("WORLD_SIZE") != "1" and command not in _SHARED:
        raise click.UsageError(f"Under torchrun, only {' and '.join(_SHARED)} share their work.")


@contextmanager
def joined(device: str) -> Iterator[tuple[Any, str]]:
    """The process group, which is `None` outside torchrun, and this process's own device."""
    if not is_launched():
        yield None, device
        return
    import torch
    import torch.distributed as dist

    from ebrec_pyg.models.job import usable

    own = usable(f"cuda:{os.environ['LOCAL_RANK']}" if device == "cuda" else device)
    if own.type == "cuda":
        torch.cuda.set_device(own)
    dist.init_process_group("nccl" if own.type == "cuda" else "gloo")
    yield dist.group.WORLD, str(own)
    # torchrun kills all when one ends with an error status, so none ends before the first has written.
    dist.barrier()
    dist.destroy_process_group()


def is_first(group: Any) -> bool:
    return group is None or group.rank() == 0
