"""A store for a server, whose graphs share what they have worked out.

Each use begins by asking the store for the stamps that are newer than the last it saw. So an answer is right
as soon as any process has committed, and an event costs only the answers that it bears on. Nothing in here
depends on who asks: access is decided for each request.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import sqlalchemy as sa

from metadata_assets.catalog.facts import Node
from metadata_assets.catalog.graph import SHARED_HISTORY
from metadata_assets.catalog.statements import Statements
from metadata_assets.catalog.turns import Turns
from metadata_assets.store.pooled import PooledStore
from metadata_assets.store.schema import nodes, stamps

MOST_BYTES, MOST_SUBJECTS = 400_000_000, 2_000_000
"""Of facts as stored, and of tables times topics. Past either, it starts afresh."""
_LONG_TURN, _LONGEST_WAIT = 30.0, 120.0

_LAST = sa.select(sa.func.max(stamps.c.observed))
_NEWER = (
    sa.select(stamps, nodes.c.namespace, nodes.c.name)
    .join(nodes)
    .where(stamps.c.observed > sa.bindparam("seen"))
)


class RememberingStore(PooledStore):
    """Threads take turns with the one memory. While a turn is very long, one other may read for itself.

    Doing so sooner would only add work for the one interpreter, and a second copy of the graph.
    """

    def __init__(self, home: Path) -> None:
        self._turns, self._spare = Turns(), threading.RLock()
        self._writing: int | None = None
        self._history: Statements | None = None
        self._seen = self._last_change = 0
        super().__init__(home)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with super().read() as connection, ExitStack() as turn:
            info = connection.info
            # Only a connection on which a graph is made takes a turn, and no writer waits for one.
            if self._writing != threading.get_ident():
                info[SHARED_HISTORY] = cache(lambda: turn.enter_context(self._shared(connection)))
                turn.callback(info.pop, SHARED_HISTORY, None)
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with super().write() as connection:
            self._writing = threading.get_ident()
            try:
                yield connection
            finally:
                self._writing = None

    def keep_up(self) -> None:
        """So that the first question after a quiet night does not pay for all of the night's events."""
        with self._turns.taken(gives_up=lambda: True) as is_free:
            if is_free and self._history:
                with super().read() as connection, self._shared(connection):
                    pass

    @contextmanager
    def _shared(self, connection: sa.Connection) -> Iterator[Statements]:
        with self._taking_turn() as has_turn:
            if not has_turn:
                yield Statements(connection)
            elif self._history and self._history.memo.thread:
                yield from self._within_turn(self._history, connection)
            elif history := self._up_to_date(connection):
                history.memo.thread = threading.get_ident()
                try:
                    yield history
                finally:
                    history.memo.thread = None
                    history.end_question()
            else:
                yield Statements(connection)

    @contextmanager
    def _taking_turn(self) -> Iterator[bool]:
        """The one who has it may be waiting for a lock that this thread holds."""
        give_up_at = time.monotonic() + _LONGEST_WAIT
        with ExitStack() as held:

            def gives_up() -> bool:
                if self._turns.seconds > _LONG_TURN and self._spare.acquire(blocking=False):
                    held.callback(self._spare.release)
                    return True
                return time.monotonic() > give_up_at

            yield held.enter_context(self._turns.taken(gives_up))

    def _within_turn(self, history: Statements, connection: sa.Connection) -> Iterator[Statements]:
        """The outer transaction still uses the memory, so this one shares it only with equal facts."""
        newer = connection.execute(_NEWER, {"seen": self._seen}).all()
        last = _last_stamp(connection)
        if last < self._last_change or any(row.changed > self._seen for row in newer):
            yield Statements(connection)
            return
        self._seen = min(self._seen, last)
        outer, history.rows.connection = history.connection, connection
        try:
            yield history
        finally:
            history.rows.connection = outer

    def _up_to_date(self, connection: sa.Connection) -> Statements | None:
        """`None` for a transaction that began before facts which the memory already has."""
        last = _last_stamp(connection)
        history = self._history
        if history and last < self._last_change:
            if not self._has_gone_back():
                return None
            history = None
        # If taking in fails halfway, nothing of it is kept.
        self._history = None
        if history and not _is_full(history):
            history.rows.connection = connection
            newer = connection.execute(_NEWER, {"seen": self._seen}).all() if last > self._seen else []
            changed = {r.node_id: Node(r.namespace, r.name) for r in newer if r.changed > self._seen}
            if history.take_in([row.node_id for row in newer], changed):
                self._last_change = max([self._last_change, *(row.changed for row in newer)])
                self._history = history
        if not self._history:
            self._history, self._last_change = Statements(connection, is_lasting=True), last
        self._seen = last
        return self._history

    def _has_gone_back(self) -> bool:
        """As after a failover to a replica that was behind."""
        with super().read() as connection:
            return _last_stamp(connection) < self._last_change


def _last_stamp(connection: sa.Connection) -> int:
    return int(connection.scalar(_LAST) or 0)


def _is_full(history: Statements) -> bool:
    return (
        history.rows.bytes_read > MOST_BYTES or history.memo.size() + history.identity.size() > MOST_SUBJECTS
    )
