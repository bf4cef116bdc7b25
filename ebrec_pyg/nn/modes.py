"""Keep the caller's torch modes out of the library's arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def usual_modes() -> Iterator[None]:
    """No autocast and no inference mode, in this thread alone. It also serves as a decorator."""
    with (
        torch.inference_mode(False),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield
