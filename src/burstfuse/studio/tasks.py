"""What the studio's long computations share."""

import logging
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

from burstfuse.core.errors import BurstError

Value = TypeVar("Value")
# Where each of the long stages begins and ends, as shares of the time that five frames of 12 MP take.
SPANS = {"read": (0.0, 0.1), "align": (0.15, 0.3), "reconstruct": (0.4, 0.85)}


class Dropped(BaseException):
    """Raised from a progress callback to end work that nobody wants any more. Like Ctrl-C, it is no failure."""


class Kept(Generic[Value]):
    """The last value of a computation. Whoever asks for it meanwhile waits, and does not compute it again."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._entry: dict[Hashable, Value] = {}

    def peek(self, key: Hashable) -> Value | None:
        return self._entry.get(key)

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key not in self._entry:
                self._entry = {}  # its memory is free for the next
                self._entry = {key: make()}
            return self._entry[key]


def share_done(stage: str, done: int, total: int) -> float:
    """Of a whole merge; 0 for a stage that is too short to say."""
    start, end = SPANS.get(stage, (0, 0))
    return start + (end - start) * done / max(total, 1)


def explained(error: Exception) -> str:
    """For the page. A bug's traceback goes to the terminal."""
    if isinstance(error, BurstError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Try a crop, less enlargement or fewer frames."
    logging.getLogger(__name__).error("A fault in burstfuse", exc_info=error)
    return f"A fault in burstfuse: {error!r}. The terminal has the details."
