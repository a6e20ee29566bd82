"""Records messages and judges their drift. One that fails is set aside, and never costs its neighbours."""

import secrets
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import sqlalchemy as sa

from metadata_assets.catalog.history import Recorder
from metadata_assets.catalog.redeclaring import Declaration
from metadata_assets.config.workspace import Workspace
from metadata_assets.drift.events import DriftWatch
from metadata_assets.harvest.debezium.recording import record_message
from metadata_assets.harvest.openlineage.events import Event
from metadata_assets.harvest.openlineage.expiry import expire_events
from metadata_assets.harvest.openlineage.runs import record_events
from metadata_assets.ingest.messages import Change, Message, Protocol, Rejection, understand
from metadata_assets.ingest.rejections import keep
from metadata_assets.ingest.splitting import Piece
from metadata_assets.store.database import Store
from metadata_assets.store.files import replacing

# Other writers wait for a transaction, so a long file is written in several.
_MESSAGES_PER_TRANSACTION = 250


class Outcome(NamedTuple):
    status: Literal["accepted", "duplicates", "rejected"]
    place: str
    reason: str | None = None
    kept_id: str | None = None


def counts(outcomes: Iterable[Outcome]) -> dict[str, int]:
    found = Counter[str](outcome.status for outcome in outcomes)
    return {status: found[status] for status in ("accepted", "duplicates", "rejected")}


def is_outage(error: Exception) -> bool:
    """Whether the store is at fault. PostgreSQL's class 54 is a value that exceeds a limit."""
    return isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError) and not str(
        getattr(error.orig, "pgcode", "")
    ).startswith("54")


class Intake:
    """For many threads. Those that come while one is writing share the next commit."""

    def __init__(
        self,
        store: Store,
        workspace: Callable[[], Workspace | None],
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._store, self._workspace, self._clock = store, workspace, clock
        self._key = _receipt_key(store)
        self._turn = threading.Lock()
        self._declared: Declaration | None = None
        self._waiting: list[tuple[Sequence[Message], Future[list[Outcome]]]] = []

    def understand(self, piece: Piece, place: str, protocol: Protocol | None = None) -> Message:
        return understand(piece, place, self._key, protocol)

    def record(self, messages: Sequence[Message]) -> list[Outcome]:
        """Durable when it returns. Drift follows arrival, so they go in by their times."""
        order = sorted(range(len(messages)), key=lambda index: messages[index].order)
        outcomes: dict[int, Outcome] = {}
        for start in range(0, len(order), _MESSAGES_PER_TRANSACTION):
            part = order[start : start + _MESSAGES_PER_TRANSACTION]
            outcomes.update(zip(part, self._commit([messages[index] for index in part]), strict=True))
        return [outcomes[index] for index in range(len(messages))]

    def expire(self) -> int:
        return expire_events(self._store, self._workspace(), self._clock())

    def _commit(self, messages: Sequence[Message]) -> list[Outcome]:
        own: Future[list[Outcome]] = Future()
        self._waiting.append((messages, own))
        with self._turn:
            if not own.done():
                group = [self._waiting.pop(0) for _ in range(len(self._waiting))]
                try:
                    outcomes = iter(self._write([message for part, _ in group for message in part]))
                except Exception as error:
                    for _, future in group:
                        future.set_exception(error)
                else:
                    for part, future in group:
                        future.set_result([next(outcomes) for _ in part])
        return own.result()

    def _write(self, messages: Sequence[Message]) -> list[Outcome]:
        workspace = self._workspace()
        try:
            with self._store.write() as connection:
                outcomes, declared = self._record(connection, workspace, messages)
        except Exception as error:
            if is_outage(error):
                raise
            with self._store.write() as connection:
                return self._record_apart(connection, workspace, messages)
        self._declared = declared
        return outcomes

    def _record_apart(
        self, connection: sa.Connection, workspace: Workspace | None, messages: Sequence[Message]
    ) -> list[Outcome]:
        """Under a savepoint. What fails is halved, until the message at fault stands alone."""
        try:
            with connection.begin_nested():
                return self._record(connection, workspace, messages)[0]
        except Exception as error:
            if is_outage(error) or (len(messages) == 1 and isinstance(messages[0].meaning, Rejection)):
                raise
            half = len(messages) // 2
            parts = [messages[:half], messages[half:]] if half else [[messages[0].failed(error)]]
        return [outcome for part in parts for outcome in self._record_apart(connection, workspace, part)]

    def _record(
        self, connection: sa.Connection, workspace: Workspace | None, messages: Sequence[Message]
    ) -> tuple[list[Outcome], Declaration | None]:
        recorder, outcomes = Recorder(connection), []
        watch = DriftWatch(recorder, workspace, self._declared)
        sent = [message.meaning for message in messages if isinstance(message.meaning, Event)]
        events = record_events(recorder, sent, self._clock())
        with recorder.batch():
            for place, _, _, meaning in messages:
                if isinstance(meaning, Rejection):
                    kept_id = keep(connection, meaning, place, self._clock())
                    outcomes.append(Outcome("rejected", place, meaning.reason, kept_id))
                    continue
                is_new = record_message(recorder, *meaning) if isinstance(meaning, Change) else next(events)
                watch.judge(self._clock())
                outcomes.append(Outcome("accepted" if is_new else "duplicates", place))
        return outcomes, watch.declared


def _receipt_key(store: Store) -> bytes:
    """It lies outside the store, so that a dump is no help in guessing a row from its hash."""
    path = store.home / "receipts.key"
    with store.lock("receipts"):
        if not path.exists():
            with replacing(path) as scratch:
                scratch.touch(0o600)
                scratch.write_bytes(secrets.token_bytes(32))
    return path.read_bytes()
