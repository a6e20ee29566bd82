"""What every writer of nodes, observations, facts and looks owes to readers, in the same transaction.

Spellings let a question find a table without reading the others. Stamps tell a server which of its answers
to drop. Writers take turns, so stamps rise in the order of commits.
"""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from metadata_assets.store.batches import Insert, Lookup
from metadata_assets.store.endings import stored_ending
from metadata_assets.store.schema import spellings, stamps

_NEXT = sa.select(sa.func.coalesce(sa.func.max(stamps.alias().c.observed), 0) + 1).scalar_subquery()
_OBSERVED = stamps.update().where(stamps.c.node_id.in_(sa.bindparam("ids", expanding=True)))
_OBSERVED = _OBSERVED.values(observed=_NEXT)
_CHANGED = _OBSERVED.values(changed=_NEXT)
_keys: list[sa.BindParameter[Any]] = [sa.bindparam(column.name) for column in spellings.c]
_SPELLED = Lookup(
    sa.select(spellings.c.node_id).where(*(spellings.c[key.key] == key for key in _keys)), *_keys
)
_NEW_SPELLINGS, _FIRST_STAMPS = Insert(spellings), Insert(stamps)
_NEXT_NUMBER = sa.select(_NEXT)
# Under both databases' limits on parameters.
_IDS_AT_ONCE = 10_000


def index_nodes(connection: sa.Connection, new: Collection[tuple[int, str]]) -> None:
    """Each id with its name."""
    number = connection.scalar(_NEXT_NUMBER)
    _NEW_SPELLINGS(connection, [_spelling(*node) for node in new])
    _FIRST_STAMPS(connection, [(node_id, number, number) for node_id, _ in new])


def index_labels(connection: sa.Connection, labels: Collection[tuple[int, str]]) -> None:
    rows = [_spelling(*label) for label in labels]
    new = [row for row, found in zip(rows, _SPELLED(connection, rows), strict=True) if not found]
    _NEW_SPELLINGS(connection, new)
    stamp(connection, changed={node_id for _, node_id, _ in new})


def stamp(
    connection: sa.Connection, *, observed: Collection[int] = (), changed: Collection[int] = ()
) -> None:
    """For the nodes whose observations or looks have changed, and those that gained or lost an interval."""
    for update, ids in ((_OBSERVED, list({*observed} - {*changed})), (_CHANGED, list(changed))):
        for start in range(0, len(ids), _IDS_AT_ONCE):
            connection.execute(update, {"ids": ids[start : start + _IDS_AT_ONCE]})


def _spelling(node_id: int, text: str) -> tuple[str, int, str]:
    return stored_ending(text), node_id, text
