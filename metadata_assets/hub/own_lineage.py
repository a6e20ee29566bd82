"""What the hub says about itself: from domain table to source view, to golden column, to mart."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from metadata_assets.catalog.facts import (
    COUNTED,
    NAMED,
    REFERENCE,
    Column,
    Consumer,
    Dataset,
    Derivation,
    Link,
    Node,
)
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Witness
from metadata_assets.catalog.witnesses import OWN_JOBS, SETTINGS_WITNESS, SQL_WITNESS
from metadata_assets.config.model import HUB, LINK_PREFIX, PUBLISHED_SOURCES, Entity
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.governance.vocabulary import CROSS_DOMAIN_KEY, GOLDEN_RECORD, PII
from metadata_assets.harvest.dbt import DbtFacts
from metadata_assets.harvest.dbt_artifacts import read_artifacts
from metadata_assets.harvest.emitter import Emitter
from metadata_assets.harvest.openlineage.expiry import expire_events
from metadata_assets.harvest.openlineage.observations import job_witness
from metadata_assets.harvest.own_tables import hub_node, published_node
from metadata_assets.hub import warehouse
from metadata_assets.hub.project import HubProject
from metadata_assets.hub.source_views import source_views
from metadata_assets.hub.tracing import declared_consumers
from metadata_assets.mastering.personal import personal_columns
from metadata_assets.mastering.publication import Publication
from metadata_assets.mastering.survivorship import name_fields
from metadata_assets.store import duck
from metadata_assets.store.database import Store

_NOTES = {
    "mdm_id": "A UUID that never changes, and never returns as something else.",
    "display_name": "The name to show.",
    "record_count": "How many source records it stands for.",
    "source_count": "How many sources know it.",
    "source_keys": "Those records, as source:source_id.",
    "confidence": "The score of its most weakly linked record. Empty for a single record.",
    "flags": "Any of SINGLE_SOURCE, EMAIL_SUSPECT and DUPLICATE_SUSPECT.",
    "value_sources": "For each field, the record whose value won, as JSON.",
    "certified_at": "When this row last changed.",
    "certified_by": "Who or what certified it.",
    "source": "Where the record comes from.",
    "source_id": "Its id there.",
}


def published_columns(rows: pl.DataFrame) -> tuple[Column, ...]:
    with duck.connect() as connection:
        types = connection.from_arrow(rows.clear().to_arrow()).types
    return tuple(
        Column(name, str(kind), None, _NOTES.get(name))
        for name, kind in zip(rows.columns, types, strict=True)
    )


def _tagged(columns: tuple[Column, ...], entity: Entity) -> tuple[Column, ...]:
    fields = personal_columns(entity.kind, entity.fields)

    def tags(name: str) -> tuple[str, ...]:
        return (CROSS_DOMAIN_KEY,) if name.endswith("mdm_id") else (PII,) if name in fields else ()

    return tuple(replace(column, tags=(*column.tags, *tags(column.name))) for column in columns)


def publication_facts(
    workspace: Workspace, publication: Publication
) -> dict[Node, tuple[Dataset, Derivation]]:
    name = publication.entity
    entity = workspace.config.entities[name]
    descriptions = {
        "golden": f"One row is one real {entity.kind.replace('_', ' ')}. {entity.description or ''}".strip(),
        "crosswalk": f"One row is a source record, with the mdm_id of its {name}.",
    }
    return {
        published_node(workspace.home, table, name): (
            Dataset(
                f"{table}.{name}",
                "delta",
                _tagged(published_columns(publication.read(table)), entity),
                description=descriptions[table],
                owner=entity.owner,
                tags=(GOLDEN_RECORD,) if table == "golden" else (),
            ),
            Derivation(frozenset(_published_links(workspace, name, table))),
        )
        for table in PUBLISHED_SOURCES
    }


def _published_links(workspace: Workspace, entity: str, table: str) -> Iterator[Link]:
    names = name_fields(workspace.config.entities[entity].fields)
    for view in source_views(workspace):
        if view.entity != entity:
            continue
        node = hub_node(workspace.home, view.name)
        yield from (Link(node, name, None, REFERENCE, NAMED) for name in ("source", *view.mapping.renames))
        for name in view.mapping.links if table == "golden" else ():
            yield Link(node, LINK_PREFIX + name, f"{name}_mdm_id", "DIRECT", "TRANSFORMATION")
        for key in ("source", "source_id") if view.mapping.id else ("source",):
            if table == "crosswalk":
                yield Link(node, key, key, "DIRECT", "IDENTITY")
            else:
                yield Link(node, key, "source_keys", "DIRECT", "AGGREGATION")
                yield Link(node, key, "value_sources", "DIRECT", "AGGREGATION")
                counted = "source_count" if key == "source" else "record_count"
                yield Link(node, key, counted, "DIRECT", "AGGREGATION", COUNTED)
        for field in view.mapping.hub_names.values():
            # Every field has a say in which records belong together.
            yield Link(node, field, "mdm_id", "INDIRECT", "CONDITIONAL")
            if table == "golden":
                yield Link(node, field, field, "DIRECT", "AGGREGATION")
                if field in names:
                    yield Link(node, field, "display_name", "DIRECT", "AGGREGATION")


def report_models(
    workspace: Workspace, store: Store, hub: HubProject, built: Collection[str]
) -> tuple[dict[str, tuple[Dataset, int]], list[str]]:
    """Emits an event for each model just built. Returns each one's facts and row count, and warnings.

    A model that was held back keeps the lineage of its last build.
    """
    project = read_artifacts(hub.folder.target_path)
    relations = {name: (node.schema or "main", node.identifier) for name, node in project.nodes.items()}
    described = warehouse.describe(store, relations.values())
    known = {
        name: (hub_node(workspace.home, table, schema), Dataset("", "", tuple(described[schema, table][0])))
        for name, (schema, table) in relations.items()
        if (schema, table) in described
    }
    # Sources are copies. Lineage starts at what they are copies of.
    with store.read() as connection:
        for name, source in hub.manifest["sources"].items():
            names = (source["source_name"], source["name"])
            if name in known and names[0] in PUBLISHED_SOURCES:
                known[name] = (published_node(workspace.home, *names), known[name][1])
            elif names in hub.tables:
                with suppress(InputError):
                    known[name] = hub.tables[names].find(connection)

    facts = DbtFacts(HUB, project, hub_node(workspace.home, "").namespace, known)
    derivations, emitter = facts.derivations(), Emitter(store)
    own = {
        name: facts.dataset(node) for name, node in project.nodes.items() if node.resource_type != "source"
    }
    entities = {view.name: workspace.config.entities[view.entity] for view in source_views(workspace)}
    for name, dataset in own.items():
        node = project.nodes[name]
        if entity := entities.get(node.name):
            dataset = replace(dataset, columns=_tagged(dataset.columns, entity))
        if name in built or (node.materialized == "ephemeral" and node.compiled_sql):
            with emitter.run(dataset.label) as run:
                run.outputs[facts.node(name)] = (dataset, derivations.get(name, Derivation(frozenset())))
    expire_events(store, workspace, datetime.now(UTC))

    declared, warnings = declared_consumers(
        workspace, HUB, {facts.node(n): d for n, d in own.items() if n in known}
    )
    with store.write() as connection:
        now = datetime.now(UTC)
        Witness(connection, SQL_WITNESS.format(source=HUB)).restate(Consumer, facts.consumers(), now)
        Witness(connection, SETTINGS_WITNESS.format(source=HUB)).restate(Consumer, declared, now)
    _retract_removed(store, [dataset.label for dataset in own.values()], workspace.config.entities)
    is_complete = all(name in known for name in own if project.nodes[name].materialized != "ephemeral")
    reported = {name: (own[name], described[relations[name]][1]) for name in built if name in known}
    return reported, warnings if is_complete else []


def _retract_removed(store: Store, models: Collection[str], entities: Collection[str]) -> None:
    """Closes the facts of models and entities that the hub no longer has."""
    jobs = job_witness(Node(OWN_JOBS, ""))
    wanted = {jobs + name for name in [*models, *(f"golden.{entity}" for entity in entities)]}
    with store.write() as connection:
        for name in Graph(connection).witnesses() - wanted:
            if name.startswith((f"{jobs}golden.", f"{jobs}{HUB}.")):
                Witness(connection, name).retract_all(datetime.now(UTC))
