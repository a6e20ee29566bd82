"""What the server does beside answering: it keeps the logbook, signs the ledger, clears uploads, notifies."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import sqlalchemy as sa

from metadata_assets.access.logbook import Logbook
from metadata_assets.catalog.remembering import RememberingStore
from metadata_assets.evidence.notary import try_to_sign
from metadata_assets.harvest.openlineage.expiry import expire_events
from metadata_assets.notify.duty import Duty
from metadata_assets.store import ledger
from metadata_assets.store.database import Store
from metadata_assets.web.console.scratch import clear_old
from metadata_assets.web.settings import LiveSettings

_LOGBOOK_SECONDS, _SIGNING_SECONDS, _CLEARING_SECONDS = 1, 60, 600
_KEEPING_UP_SECONDS = 2
# Faster than events can come, and brief enough that a server with a backlog still stops in time.
_EXPIRING_SECONDS, _EXPIRED_AT_ONCE = 30, 20_000
_NOTIFYING_SECONDS = 10


@contextmanager
def upkeep(store: Store, settings: LiveSettings, logbook: Logbook) -> Iterator[None]:
    signed = _ledger_length(store)

    def sign() -> None:
        nonlocal signed
        if (length := _ledger_length(store)) > signed:
            if warning := try_to_sign(store, datetime.now(UTC)):
                logging.getLogger(__name__).warning(warning)
            signed = length

    def write_logbook() -> None:
        logbook.flush(settings(), datetime.now(UTC))

    def keep_up() -> None:
        if isinstance(store, RememberingStore):
            store.keep_up()

    def expire() -> None:
        expire_events(store, settings(), datetime.now(UTC), most=_EXPIRED_AT_ONCE)

    with (
        _every(_EXPIRING_SECONDS, expire, also_at_the_end=False),
        _every(_KEEPING_UP_SECONDS, keep_up),
        _every(_SIGNING_SECONDS, sign),
        _every(_LOGBOOK_SECONDS, write_logbook),
        _every(_CLEARING_SECONDS, lambda: clear_old(store)),
    ):
        yield


@contextmanager
def notifying(store: Store, settings: LiveSettings, console: str) -> Iterator[None]:
    """`console` is where links lead if `server.url` is not set."""
    duty = Duty(store, console, is_alone="ASSAY_DAGSTER_URL" not in os.environ)

    def notify() -> None:
        duty.make_round(settings())

    with _every(_NOTIFYING_SECONDS, notify, also_at_the_end=False):
        yield


@contextmanager
def _every(seconds: float, work: Callable[[], None], *, also_at_the_end: bool = True) -> Iterator[None]:
    """In a thread of its own."""
    stop = threading.Event()

    def repeat() -> None:
        is_last = False
        while not is_last:
            if (is_last := stop.wait(seconds)) and not also_at_the_end:
                return
            try:
                work()
            except sa.exc.DBAPIError:
                logging.getLogger(__name__).warning("The store failed. Upkeep will be tried again.")
            except Exception:  # Were the thread to end, the silence would look like good news.
                logging.getLogger(__name__).exception(
                    "Upkeep (%s) failed, and will be tried again.", work.__name__
                )

    thread = threading.Thread(target=repeat, name=work.__name__, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _ledger_length(store: Store) -> int:
    with store.read() as connection:
        return ledger.length(connection)
