"""A model's lineage as bytes, under a key made of its SQL and the columns of its inputs.

An entry is JSON, so reading one runs nothing. Which tables the SQL names is known only once it is parsed, so
the key covers the declared parents, and the entry lists every table that was read, to be checked again.
"""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from hashlib import sha256
from itertools import repeat
from typing import Any, Protocol

from metadata_assets.lineage.dbt.job import Job, Traced
from metadata_assets.lineage.dbt.warehouse import Shape
from metadata_assets.lineage.results import (
    Edge,
    Gap,
    Lineage,
    OutputColumn,
    Reference,
    TableEdge,
    Unresolved,
    records,
)


class Cache(Protocol):
    """Returns what was put under a key, or nothing. It keeps the entries of different engines apart."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, entry: bytes) -> None: ...


def key_of(job: Job) -> str:
    node = job.node
    shapes = [job.stored, *job.parents, *job.inlined.values()]
    settings = repr(node.config) if node.resource_type == "snapshot" else None
    facts = [job.dialect, settings, list(job.inlined), [shape.digest for shape in shapes]]
    return sha256((json.dumps(facts) + job.sql).encode(errors="surrogatepass")).hexdigest()


def encode(job: Job, traced: Traced) -> bytes:
    lineage, shape = traced
    entry = {
        "read": [[path, found.digest] for path, found in job.found.items()],
        "shape": [shape.columns, shape.has_more_columns],
        "names": lineage.tables[shape.name],
        "columns": _by_field([(column.name, column.hashes, column.counts) for column in lineage.columns], 3),
        "edges": _by_field(lineage.edges, 6, leaving_out=2),
        "references": _by_field(lineage.references, 6, leaving_out=2),
        "sources": [edge.source_table for edge in lineage.table_edges],
        "unresolved": [entry[1:] for entry in lineage.unresolved],
        "gaps": [gap.reason for gap in lineage.gaps],
    }
    return json.dumps(entry, separators=(",", ":"), check_circular=False).encode()


def decode(job: Job, content: bytes) -> Traced | None:
    """None if the entry is malformed, or a table that the SQL reads has changed."""
    try:
        entry = json.loads(content)
        if any(job.find(tuple(path)).digest != digest for path, digest in entry["read"]):
            return None
        columns, has_more_columns = entry["shape"]
        return Traced(_lineage(job, entry), Shape(job.node.unique_id, dict(columns), has_more_columns))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None


def _lineage(job: Job, entry: dict[str, Any]) -> Lineage:
    target = job.node.unique_id
    names, hashes, counts = entry["columns"]
    renders = map(partial, repeat(job.expression), range(len(names)))
    return Lineage(
        tables={target: list(entry["names"])},
        columns=list(map(OutputColumn, repeat(target), names, hashes, counts, renders)),
        edges=records(Edge, _by_record(entry["edges"], target)),
        table_edges=[TableEdge(source, target) for source in entry["sources"]],
        references=records(Reference, _by_record(entry["references"], target)),
        unresolved=[
            Unresolved(target, name, column, tuple(tables), is_dead)
            for name, column, tables, is_dead in entry["unresolved"]
        ],
        gaps=[Gap(target, reason) for reason in entry["gaps"]],
    )


def _by_field(rows: Sequence[Sequence[object]], width: int, leaving_out: int | None = None) -> list[Any]:
    """A list for each field, which reads back several times faster than a list for each record."""
    fields = list(zip(*rows, strict=True)) or [()] * width
    return [values for position, values in enumerate(fields) if position != leaving_out]


def _by_record(fields: list[list[Any]], target: str) -> Iterable[tuple[Any, ...]]:
    tables, columns, first, second, third = fields
    return zip(tables, columns, [target] * len(tables), first, second, third, strict=True)
