"""A lock that threads get in the order in which they asked. Python's own may pass one over for minutes."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LOOK_SECONDS = 0.5


class Turns:
    def __init__(self) -> None:
        self._moved = threading.Condition()
        self._line: deque[int] = deque()
        """The thread whose turn it is comes first."""
        self._began = 0.0

    @property
    def seconds(self) -> float:
        """How long the present turn has lasted."""
        return time.monotonic() - self._began

    @contextmanager
    def taken(self, gives_up: Callable[[], bool]) -> Iterator[bool]:
        """False if it left the line. A thread may take its own turn again."""
        own = threading.get_ident()
        with self._moved:
            is_inner = bool(self._line) and self._line[0] == own
        if is_inner:
            yield True
        elif self._wait(own, gives_up):
            try:
                yield True
            finally:
                self._leave(own)
        else:
            yield False

    def _wait(self, own: int, gives_up: Callable[[], bool]) -> bool:
        with self._moved:
            if not self._line:
                self._began = time.monotonic()
            self._line.append(own)
            try:
                while self._line[0] != own and not gives_up():
                    self._moved.wait(_LOOK_SECONDS)
            except BaseException:
                self._leave(own)
                raise
            if self._line[0] != own:
                self._leave(own)
                return False
            return True

    def _leave(self, own: int) -> None:
        with self._moved:
            if self._line[0] == own:
                self._began = time.monotonic()
            self._line.remove(own)
            self._moved.notify_all()
