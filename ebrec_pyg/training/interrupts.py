"""Ctrl-C as a request to stop between two steps, where there is something to keep."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a fit early. `model` is fitted all the same, with the best epoch so far."""

    def __init__(self, model: Any) -> None:
        super().__init__(f"{type(model).__name__} is fitted with the best epoch so far.")
        self.model = model


class CtrlC:
    """After `defer`, the first Ctrl-C only sets `pressed`. Any other raises `KeyboardInterrupt` as usual."""

    def __init__(self) -> None:
        self.pressed = self._may_defer = False

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Only within this block does `defer` act, and never against a handler that the host has set."""
        self.pressed = False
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

    def _restore(self) -> None:
        if signal.getsignal(signal.SIGINT) == self._note:
            signal.signal(signal.SIGINT, signal.default_int_handler)
