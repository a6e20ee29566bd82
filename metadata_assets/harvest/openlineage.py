"""OpenLineage run events, read into the graph. Each job is the witness of what its runs report."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from metadata_assets.catalog.facts import (
    OPAQUE,
    REFERENCE,
    TABLE,
    TRACED,
    Column,
    Dataset,
    Derivation,
    Link,
    Node,
)
from metadata_assets.catalog.history import Witness
from metadata_assets.store.hashing import canonical_json, hash_text
from metadata_assets.store.schema import events, runs

# Our own facet, for what the standard ones cannot say: a label, columns merely referred to, and gaps.
ASSAY_FACET = "assay_dataset"
_FINISHED = ("COMPLETE", "ABORT", "FAIL")


def job_witness(namespace: str, name: str) -> str:
    return f"job:{namespace}:{name}"


def ingest_event(connection: sa.Connection, event: Mapping[str, Any], received_at: datetime) -> bool:
    """False when the same event is already there."""
    body = canonical_json(event)
    event_hash = hash_text(body)
    if connection.scalar(sa.select(events.c.hash).filter_by(hash=event_hash)):
        return False
    connection.execute(events.insert().values(hash=event_hash, received_at=received_at, body=body))

    at, job, state = datetime.fromisoformat(event["eventTime"]), event["job"], event.get("eventType", "OTHER")
    _advance_run(connection, event["run"]["runId"], job, state, at)
    if state == "COMPLETE":
        witness = Witness(connection, job_witness(job["namespace"], job["name"]))
        inputs = [_node(dataset) for dataset in event.get("inputs", ())]
        for output in event.get("outputs", ()):
            facets = output.get("facets", {})
            witness.observe(_node(output), _derivation(inputs, facets), at)
            if "schema" in facets:
                witness.observe(_node(output), _dataset(output["name"], facets), at)
    return True


def _advance_run(
    connection: sa.Connection, run_id: str, job: Mapping[str, str], state: str, at: datetime
) -> None:
    known = connection.execute(sa.select(runs).filter_by(id=run_id)).first()
    values = {"job_namespace": job["namespace"], "job_name": job["name"], "state": state, "event_time": at}
    if known is None:
        connection.execute(runs.insert().values(id=run_id, **values))
    elif (state in _FINISHED, at, state) > (known.state in _FINISHED, known.event_time, known.state):
        connection.execute(runs.update().filter_by(id=run_id).values(values))


def _node(dataset: Mapping[str, Any]) -> Node:
    return Node(dataset["namespace"], dataset["name"])


def _dataset(name: str, facets: Mapping[str, Any]) -> Dataset:
    own = facets.get(ASSAY_FACET, {})
    columns = [
        Column(f["name"], f.get("type"), None, f.get("description")) for f in facets["schema"]["fields"]
    ]
    return Dataset(
        label=own.get("label", name),
        kind=own.get("kind", "table"),
        columns=tuple(columns),
        description=facets.get("documentation", {}).get("description"),
        owner=next((owner["name"] for owner in facets.get("ownership", {}).get("owners", ())), None),
    )


def _derivation(inputs: list[Node], facets: Mapping[str, Any]) -> Derivation:
    own = facets.get(ASSAY_FACET, {})
    gaps = own.get("gaps", [] if "columnLineage" in facets else ["The job reported no column lineage."])
    links = {Link(node, None, None, TABLE, OPAQUE if gaps else TRACED) for node in inputs}
    lineage = facets.get("columnLineage", {})
    for column, field in lineage.get("fields", {}).items():
        links.update(_links(field["inputFields"], column))
    links.update(_links(lineage.get("dataset", ()), None))
    links.update(
        Link(_node(use), use["field"], None, REFERENCE, use["how"]) for use in own.get("references", ())
    )
    return Derivation(frozenset(links), tuple(gaps))


def _links(input_fields: list[Mapping[str, Any]], target_column: str | None) -> Iterator[Link]:
    for source in input_fields:
        for how in source.get("transformations") or [{"type": "DIRECT"}]:
            subtype = how.get("subtype", "TRANSFORMATION")
            yield Link(_node(source), source["field"], target_column, how["type"], subtype)
