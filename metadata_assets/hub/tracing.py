"""Puts a source's lineage into the catalog: what its SQL derives, and what assay.yaml says reads it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from metadata_assets.catalog.declarations import reading
from metadata_assets.catalog.facts import (
    CONSUMER_NAMESPACE,
    NAMED,
    REFERENCE,
    Consumer,
    Dataset,
    Derivation,
    Link,
    Node,
    Spot,
)
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Witness
from metadata_assets.catalog.names import find, find_every, matching_tables
from metadata_assets.catalog.witnesses import SETTINGS_WITNESS, SQL_WITNESS
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.harvest.own_tables import hub_node, published_node
from metadata_assets.harvest.sources import about_source, source_type, table_reader
from metadata_assets.harvest.views import trace_views
from metadata_assets.hub.dbt_sources import DbtSource
from metadata_assets.hub.source_views import mapping_tables, source_views
from metadata_assets.hub.tables import SourceTable
from metadata_assets.store.database import Store


@dataclass(frozen=True)
class Traced:
    derivations: dict[str, Derivation]
    """By label."""
    consumers: int
    warnings: list[str]


def trace_source(workspace: Workspace, store: Store, source: str) -> Traced:
    with store.read() as connection:
        datasets = Graph(connection).harvested(source)
    exposures: dict[Node, Consumer] = {}
    with about_source(workspace, source):
        if source_type(workspace, source) == "dbt":
            facts = DbtSource(workspace, store, source).facts()
            derived = {
                facts.node(unique_id): derivation for unique_id, derivation in facts.derivations().items()
            }
            datasets, exposures = facts.datasets(), facts.consumers()
        else:
            naming = table_reader(workspace, source).naming()
            derived = trace_views(datasets, naming) if naming else {}
    declared, warnings = declare_uses(workspace, store, source, datasets)
    with store.write() as connection:
        now = datetime.now(UTC)
        sql = Witness(connection, SQL_WITNESS.format(source=source))
        sql.restate(Derivation, derived, now)
        sql.restate(Consumer, exposures, now)
    by_label = {datasets[node].label: derivation for node, derivation in derived.items()}
    return Traced(by_label, len(exposures | declared), warnings)


def declare_uses(
    workspace: Workspace, store: Store, source: str, datasets: Mapping[Node, Dataset]
) -> tuple[dict[Node, Consumer], list[str]]:
    """Records what assay.yaml says reads these tables."""
    declared, warnings = declared_consumers(workspace, source, datasets)
    with store.write() as connection:
        now = datetime.now(UTC)
        settings = Witness(connection, SETTINGS_WITNESS.format(source=source))
        settings.restate(Derivation, _mapped_columns(workspace, source, datasets), now)
        settings.restate(Consumer, declared, now)
    return declared, warnings


def declared_consumers(
    workspace: Workspace, source: str, datasets: Mapping[Node, Dataset]
) -> tuple[dict[Node, Consumer], list[str]]:
    """A name that is not there is only a warning: it may be the very column that has just drifted."""
    links: dict[str, set[Link]] = defaultdict(set)
    warnings = []
    consumers = workspace.config.consumers
    for name, consumer in consumers.items():
        for index, reference in enumerate(consumer.reads):
            if reference.partition(".")[0] != source:
                continue
            try:
                meant = [find(datasets, reference)]
            except InputError as error:
                warnings.append(f"{workspace.document.where('consumers', name, 'reads', index)}: {error}")
                meant = find_every(datasets, reference)
            for node, column in meant:
                links[name].add(reading(Spot(node, column)))
    return {
        Node(CONSUMER_NAMESPACE, name): Consumer(c.kind, c.owner, c.description, frozenset(links[name]))
        for name, c in consumers.items()
        if name in links
    }, warnings


def _mapped_columns(
    workspace: Workspace, source: str, datasets: Mapping[Node, Dataset]
) -> dict[Node, Derivation]:
    """An entity's columns are in use from the first harvest on, before dbt has built its views."""
    uses = [
        (hub_node(workspace.home, view.name), view.table, view.mapping.columns_read)
        for view in source_views(workspace)
        if not view.is_replaced
    ] + [
        (
            published_node(workspace.home, "crosswalk", entity),
            SourceTable.parse(listed.table),
            list(listed.columns),
        )
        for entity, _, listed in mapping_tables(workspace)
    ]
    links: dict[Node, set[Link]] = defaultdict(set)
    for reader, table, columns in uses:
        for node in matching_tables(datasets, str(table)) if table.source == source else ():
            links[reader] |= {Link(node, column, None, REFERENCE, NAMED) for column in columns}
    return {reader: Derivation(frozenset(found)) for reader, found in links.items()}
