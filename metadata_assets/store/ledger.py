"""The hash chain of decisions. Entries hold ids and hashes, never personal values."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from metadata_assets.store.hashing import canonical_json, hash_text
from metadata_assets.store.schema import ledger

POLICY = "assay"


def append(
    connection: sa.Connection, action: str, details: Mapping[str, object], *, actor: str, at: datetime
) -> None:
    """Call this in the transaction that makes the decision."""
    last = connection.execute(sa.select(ledger).order_by(ledger.c.sequence.desc()).limit(1)).first()
    sequence = last.sequence + 1 if last else 1
    entry = canonical_json(
        {
            "sequence": sequence,
            "previous": last.hash if last else None,
            "at": at.isoformat(),
            "actor": actor,
            "action": action,
            "details": details,
        }
    )
    connection.execute(ledger.insert().values(sequence=sequence, entry=entry, hash=hash_text(entry)))


def entries(connection: sa.Connection) -> list[dict[str, Any]]:
    return [
        json.loads(row.entry) for row in connection.execute(sa.select(ledger).order_by(ledger.c.sequence))
    ]
