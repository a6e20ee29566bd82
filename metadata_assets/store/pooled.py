"""The store for a process that opens thousands of short transactions."""

import fcntl
import os
import weakref
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from metadata_assets.store.database import Store

# Each is opened only when needed. With fewer than there are senders, every other request would log in.
_CONNECTIONS_KEPT = 12


class PooledStore(Store):
    """Keeps its connections. A new one costs a login on PostgreSQL, and a checkpoint on SQLite."""

    def __init__(self, home: Path, *, cache_megabytes: int = 2) -> None:
        """The cache is SQLite's, for each connection."""
        super().__init__(home)
        # Any number of servers share this lock. It tells a restore that the store is in use.
        descriptor = os.open(home / "locks" / "serving.lock", os.O_RDONLY | os.O_CREAT, 0o666)
        weakref.finalize(self, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        unpooled = self.engine

        def connect() -> Any:
            connection = unpooled.raw_connection()
            if self.is_sqlite:
                connection.cursor().execute(f"PRAGMA cache_size=-{cache_megabytes * 1000}")
            connection.detach()
            return connection.dbapi_connection

        self.engine = sa.create_engine(
            unpooled.url,
            creator=connect,
            pool_pre_ping=not self.is_sqlite,
            pool_size=_CONNECTIONS_KEPT,
            max_overflow=-1,
            # The one that was last used has the pages and the catalog in its cache.
            pool_use_lifo=True,
        )
