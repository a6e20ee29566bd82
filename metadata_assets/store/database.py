"""Opens the store: SQLite in the home folder, or PostgreSQL when ASSAY_DATABASE_URL is set."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from metadata_assets import __version__
from metadata_assets.errors import InputError
from metadata_assets.store.delta_paths import require_plain_path
from metadata_assets.store.fence import confirm_locks
from metadata_assets.store.locks import Lock
from metadata_assets.store.migrations import VERSION_TABLE
from metadata_assets.store.pairing import is_paired, pair
from metadata_assets.store.postgres import postgres_engine
from metadata_assets.store.refusal import WriteRefusedError
from metadata_assets.store.urls import parse_url, without_secrets

REVISION = "0018"
REVISIONS = tuple(f"{number:04}" for number in range(1, int(REVISION) + 1))
SQLITE_FILE = "store.sqlite"
# The folder in which a restore works. For as long as it is there, the home is not whole.
RESTORING = "restoring"
_SQLITE_CURE = "Check the free space and your rights there. If the file is damaged, restore a backup."
_POSTGRES_CURE = "Check the URL, and that the server is up and lets this user create tables."
_WRITER_LOCK = int.from_bytes(b"assay")
# A stricter default would take its snapshot before the wait, and miss the last writer's work.
_TAKE_TURN = f"set transaction isolation level read committed; select pg_advisory_xact_lock({_WRITER_LOCK})"
_REVISION_FOUND = f"select version_num from {VERSION_TABLE}"
# These need no database. A migration also takes the writers' turn, which holds between machines.
_FILE_LOCKS = ("migration", "services")
SOURCE_LOCK, ENTITY_LOCK = "source-", "entity-"
"""How the names of those locks begin."""


def database_url() -> sa.URL | None:
    if not (text := os.environ.get("ASSAY_DATABASE_URL")):
        return None
    url = parse_url(text, "ASSAY_DATABASE_URL")
    if url.get_backend_name() != "postgresql":
        raise InputError("ASSAY_DATABASE_URL must start with postgresql://. Unset it to use SQLite.")
    # Dagster's storage works with this driver only.
    return url.set(drivername="postgresql+psycopg2")


class Store:
    """Connections, locks and the home folder. Opening it brings the schema up to date."""

    _is_migrated = False

    def __init__(self, home: Path) -> None:
        prepare_home(home)
        self.home, self.engine = home, _engine(home, database_url())
        with self.lock("migration"), self.explaining("the store cannot be opened"):
            require_no_restore(home)
            has_home = self.has_home()
            self.migrate()
            self._is_migrated = True
            if not has_home:
                with self.write() as connection:
                    if not is_paired(connection, home):
                        pair(connection, home)

    @classmethod
    def as_found(cls, home: Path, url: sa.URL | None) -> Self:
        """Makes no folder and migrates nothing. Connecting does create a SQLite file that is missing."""
        store = cls.__new__(cls)
        store.home, store.engine = home, _engine(home, url)
        return store

    @property
    def is_sqlite(self) -> bool:
        return self.engine.dialect.name == "sqlite"

    @property
    def place(self) -> str:
        """Its name in a message."""
        return str(self.home / SQLITE_FILE) if self.is_sqlite else "ASSAY_DATABASE_URL"

    @contextmanager
    def explaining(self, failure: str, cure: str = "") -> Iterator[None]:
        """Turns the database's error into one for the user, without a password or the values of a row."""
        try:
            yield
        except WriteRefusedError:
            raise
        except sa.exc.DBAPIError as error:
            reason = without_secrets(str(error.orig).partition("\nDETAIL:")[0], self.engine.url)
            cure = cure or (_SQLITE_CURE if self.is_sqlite else _POSTGRES_CURE)
            reason = reason.partition(" LINE ")[0].rstrip(".")
            raise InputError(f"{self.place}: {failure}: {reason}. {cure}") from None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A view of one moment, which waits for no writer."""
        with self.engine.connect() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction. Writers take turns, which keeps the ledger one chain."""
        with self.engine.begin() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(_TAKE_TURN)
            if self._is_migrated:
                self.require_known_revision(connection)
            yield connection
            confirm_locks()

    def lock(self, name: str) -> Lock:
        """A lock between processes, and with PostgreSQL between machines."""
        is_local = self.is_sqlite or name in _FILE_LOCKS
        return Lock(self.home / "locks" / f"{name}.lock", None if is_local else self.engine)

    def source_lock(self, source: str) -> Lock:
        """Held while it is read, and while its copies are written."""
        return self.lock(f"{SOURCE_LOCK}{source}")

    def entity_lock(self, entity: str) -> Lock:
        """Held while its records, ids or published tables are written."""
        return self.lock(f"{ENTITY_LOCK}{entity}")

    def require_known_revision(self, connection: sa.Connection) -> None:
        """Another process may have migrated the store since this one opened it."""
        for (revision,) in connection.exec_driver_sql(_REVISION_FOUND).all():
            if revision not in REVISIONS:
                raise WriteRefusedError(
                    f"{self.place}: a newer release of Assay has migrated this store to revision {revision}, "
                    f"so this process, of Assay {__version__}, writes no more. Upgrade it and start it again."
                )

    def revision(self, connection: sa.Connection) -> str | None:
        """`None` for a store without tables. One that this release does not know is refused."""
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        found = list(connection.scalars(sa.text(_REVISION_FOUND)))
        if unknown := [revision for revision in found if revision not in REVISIONS]:
            raise InputError(
                f"{self.place}: a newer release of Assay wrote this store. Its revision is {unknown[0]}, and "
                f"Assay {__version__} reads up to {REVISION}. Upgrade Assay. The store was not changed."
            )
        return max(found, default=None)

    def found_revision(self) -> str | None:
        """Also `None` where there is no SQLite file, and it makes none."""
        if self.is_sqlite and not os.path.exists(self.home / SQLITE_FILE):  # noqa: PTH110
            return None
        with self.explaining("the store cannot be opened"), self.read() as connection:
            return self.revision(connection)

    def has_home(self) -> bool:
        """False for a store in PostgreSQL that no home has opened yet. That of another home is refused."""
        if self.is_sqlite:
            return True
        with self.explaining("the store cannot be opened"), self.read() as connection:
            return is_paired(connection, self.home)

    def migrate(self, revision: str = REVISION) -> None:
        found = self.found_revision()
        if self.is_sqlite:
            # The mode is kept in the file, so it is set only once the file is known to be ours to change.
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if found != revision:
            with self.write() as connection:
                self.revision(connection)  # A newer release may have had its turn first.
                upgrade(connection, revision)


def upgrade(connection: sa.Connection, revision: str = REVISION) -> None:
    """Runs the migrations in the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "metadata_assets.store:migrations")
    config.attributes["connection"] = connection
    command.upgrade(config, revision)


def prepare_home(home: Path) -> None:
    require_plain_path(home, "Rename the folder, or set ASSAY_HOME to another.")
    try:
        (home / "locks").mkdir(parents=True, exist_ok=True)
        # The home holds copies of personal data, which must not reach a repository by accident.
        if not (ignore := home / ".gitignore").exists() and len(list(home.iterdir())) == 1:
            ignore.write_text("*\n")
    except OSError as error:
        raise InputError(
            f"{home}: cannot be created: {error.strerror}. Set ASSAY_HOME to a folder you can write."
        ) from None


def require_no_restore(home: Path) -> None:
    if (home / RESTORING).exists():
        raise InputError(f"{home}: a restore into this folder did not finish. Run `assay restore` again.")


def _engine(home: Path, url: sa.URL | None) -> sa.Engine:
    return postgres_engine(url) if url else _sqlite(home / SQLITE_FILE)


def _sqlite(path: Path) -> sa.Engine:
    # The driver begins transactions late and never for DDL, so `read` and `write` begin their own.
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 300, "isolation_level": None},
        poolclass=sa.NullPool,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA foreign_keys=ON")

    return engine
