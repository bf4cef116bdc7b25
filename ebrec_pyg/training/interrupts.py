"""Ctrl-C as a request to stop between two steps, where there is something to keep."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_NOTICE = b"\nStopping, and keeping the best model so far. Another Ctrl-C gives it up.\n"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a fit early. `model` is fitted all the same, with the best epoch so far."""

    def __init__(self, model: Any) -> None:
        super().__init__(f"{type(model).__name__} is fitted with the best epoch so far.")
        self.model = model


class CtrlC:
    """After `defer`, the first Ctrl-C only sets `pressed`. Any other raises `KeyboardInterrupt` as usual."""

    def __init__(self) -> None:
        self.pressed = self._may_defer = self._announces = False

    @contextmanager
    def watched(self, announce: bool) -> Iterator[None]:
        """Only within this block does `defer` act, and never against a handler that the host has set."""
        self.pressed, self._announces = False, announce
        self._may_defer = threading.current_thread() is threading.main_thread()
        try:
            yield
        finally:
            self._may_defer = False
            self._restore()

    def defer(self) -> None:
        if self._may_defer and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._may_defer = False
            signal.signal(signal.SIGINT, self._note)

    def _note(self, *_: Any) -> None:
        self.pressed = True
        self._restore()
        if self._announces:
            with suppress(OSError):
                os.write(2, _NOTICE)  # The signal may have come in the middle of a write to `sys.stderr`.

    def _restore(self) -> None:
        if signal.getsignal(signal.SIGINT) == self._note:
            signal.signal(signal.SIGINT, signal.default_int_handler)
