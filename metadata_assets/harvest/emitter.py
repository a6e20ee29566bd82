"""Reports Assay's own work as OpenLineage events, so that the hub appears in its own graph."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

import attr
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import (
    DatasetFacet,
    column_lineage_dataset,
    documentation_dataset,
    ownership_dataset,
    schema_dataset,
    tags_dataset,
)
from openlineage.client.serde import Serde
from openlineage.client.transport import Transport
from openlineage.client.uuid import generate_new_uuid

from metadata_assets import __version__
from metadata_assets.catalog.facts import REFERENCE, TABLE, Dataset, Derivation, Node
from metadata_assets.catalog.history import Recorder
from metadata_assets.catalog.moves import record_moves
from metadata_assets.catalog.witnesses import OWN_JOBS
from metadata_assets.harvest.openlineage.events import ASSAY_FACET, parse_event
from metadata_assets.harvest.openlineage.observations import job_witness
from metadata_assets.harvest.openlineage.runs import record_event
from metadata_assets.store.database import Store

PRODUCER = f"urn:assay:{__version__}"
_log = logging.getLogger(__name__)


@attr.define
class _AssayFacet(DatasetFacet):
    label: str
    kind: str
    references: list[dict[str, str | None]]
    gaps: list[str]
    masking: dict[str, str]
    appends: bool


class _StoreTransport(Transport):
    kind = "assay"

    def __init__(self, store: Store) -> None:
        self._store = store

    def emit(self, event: object) -> None:
        with self._store.write() as connection:
            record_event(Recorder(connection), parse_event(Serde.to_dict(event)), datetime.now(UTC))


@dataclass
class JobRun:
    outputs: dict[Node, tuple[Dataset, Derivation]] = field(default_factory=dict)


class Emitter:
    def __init__(self, store: Store) -> None:
        # The catalog takes events straight from the transport: OPENLINEAGE_DISABLED, or a filter meant
        # for another backend, must not leave the drift checks blind.
        self._store, self._catalog = store, _StoreTransport(store)
        is_forwarded = any(
            name in ("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG") or name.startswith("OPENLINEAGE__TRANSPORT")
            for name in os.environ
        )
        self._elsewhere = OpenLineageClient() if is_forwarded else None

    @contextmanager
    def run(self, job: str) -> Iterator[JobRun]:
        """Emits START, then COMPLETE with the outputs that the block added, or FAIL."""
        run, report = Run(str(generate_new_uuid())), JobRun()
        self._emit(RunState.START, run, job, report)
        try:
            yield report
        except BaseException:
            self._emit(RunState.FAIL, run, job, JobRun())
            raise
        self._emit(RunState.COMPLETE, run, job, report)
        if written := {node: dataset for node, (dataset, _) in report.outputs.items()}:
            with self._store.write() as connection:
                record_moves(connection, job_witness(Node(OWN_JOBS, job)), written, datetime.now(UTC))

    def report_end(self, job: str, *, has_failed: bool) -> None:
        """Of a run that is over, and whose lineage is known in another way."""
        state = RunState.FAIL if has_failed else RunState.COMPLETE
        self._emit(state, Run(str(generate_new_uuid())), job, JobRun())

    def _emit(self, state: RunState, run: Run, job: str, report: JobRun) -> None:
        inputs = {link.source for _, derivation in report.outputs.values() for link in derivation.links}
        event = RunEvent(
            eventType=state,
            eventTime=datetime.now(UTC).isoformat(),
            producer=PRODUCER,
            run=run,
            job=Job(OWN_JOBS, job),
            inputs=[InputDataset(*node) for node in sorted(inputs)],
            outputs=[
                OutputDataset(*node, facets=dataset_facets(*facts)) for node, facts in report.outputs.items()
            ],
        )
        self._catalog.emit(event)
        if self._elsewhere:
            try:
                self._elsewhere.emit(event)
            except Exception as error:  # Any transport may be configured, and none may stop the hub.
                _log.warning("OpenLineage events are not being forwarded: %s", type(error).__name__)
                self._elsewhere = None


def dataset_facets(dataset: Dataset, derivation: Derivation) -> dict[str, DatasetFacet]:
    inputs = defaultdict(list)
    references = []
    expressions = dict(derivation.expressions)
    for link in sorted(derivation.links, key=repr):
        if link.type == REFERENCE:
            references.append({**link.source._asdict(), "field": link.source_column, "how": link.subtype})
        elif link.type != TABLE and link.source_column:
            expression = expressions.get(link.target_column or "")
            how = [
                column_lineage_dataset.Transformation(link.type, link.subtype, expression, bool(link.masking))
            ]
            source = column_lineage_dataset.InputField(*link.source, link.source_column, how)
            inputs[link.target_column].append(source)
    fields = [schema_dataset.SchemaDatasetFacetFields(c.name, c.type, c.description) for c in dataset.columns]
    facets: dict[str, DatasetFacet] = {
        "schema": schema_dataset.SchemaDatasetFacet(fields, producer=PRODUCER),
        "columnLineage": column_lineage_dataset.ColumnLineageDatasetFacet(
            {name: column_lineage_dataset.Fields(sources) for name, sources in inputs.items() if name},
            inputs[None],
            producer=PRODUCER,
        ),
        ASSAY_FACET: _AssayFacet(
            dataset.label,
            dataset.kind,
            references,
            [*derivation.gaps],
            {
                link.target_column: link.masking
                for link in derivation.links
                if link.masking and link.target_column
            },
            derivation.appends,
            producer=PRODUCER,
        ),
    }
    tagged = [(None, dataset.tags), *((column.name, column.tags) for column in dataset.columns)]
    tags = [
        tags_dataset.TagsDatasetFacetFields(tag, "true", field=name) for name, own in tagged for tag in own
    ]
    facets["tags"] = tags_dataset.TagsDatasetFacet(tags, producer=PRODUCER)
    if dataset.description:
        facets["documentation"] = documentation_dataset.DocumentationDatasetFacet(
            dataset.description, producer=PRODUCER
        )
    if dataset.owner:
        owners = [ownership_dataset.Owner(dataset.owner)]
        facets["ownership"] = ownership_dataset.OwnershipDatasetFacet(owners, producer=PRODUCER)
    return facets
