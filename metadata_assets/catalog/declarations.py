"""Puts into the catalog what assay.yaml says of tables that any producer may have reported.

A name may become known only with a later event, so this is done again whenever the catalog is asked.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime

import sqlalchemy as sa

from metadata_assets.catalog.facts import (
    CONSUMER_NAMESPACE,
    NAMED,
    OPAQUE,
    REFERENCE,
    TABLE,
    Aliases,
    Consumer,
    Description,
    Fact,
    Link,
    Node,
    Ownership,
    Spot,
)
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Recorder, Witness
from metadata_assets.catalog.lookup import Lookup
from metadata_assets.catalog.statements import Statements
from metadata_assets.catalog.witnesses import CATALOG_SETTINGS
from metadata_assets.config.catalog import Alias, DatasetSettings
from metadata_assets.config.model import HUB
from metadata_assets.config.workspace import Workspace
from metadata_assets.errors import InputError
from metadata_assets.store.database import Store

Declared = Iterator[tuple[type[Fact], Mapping[Node, Fact]]]


def declare(connection: sa.Connection, workspace: Workspace) -> list[str]:
    """Returns a warning for each name that the catalog does not know."""
    warnings: list[str] = []
    for kind, facts in _declared(connection, workspace, warnings):
        Witness(connection, CATALOG_SETTINGS).restate(kind, facts, datetime.now(UTC))
    return warnings


def declare_part(
    connection: sa.Connection, workspace: Workspace, consumers: Collection[str], *, with_datasets: bool
) -> bool:
    """Only for these consumers. If an alias has changed, which bears on all, it only returns False."""
    config, witness, now = workspace.config, Witness(connection, CATALOG_SETTINGS), datetime.now(UTC)
    chosen = {name: config.consumers[name] for name in sorted(consumers) if name in config.consumers}
    part = config.model_copy(update={"consumers": chosen} | ({} if with_datasets else {"datasets": {}}))
    for kind, facts in _declared(connection, replace(workspace, config=part), []):
        if kind is Aliases:
            if witness.news(kind, facts, now):
                return False
        elif kind is Consumer:
            news = witness.news(kind, facts, now) if consumers else []
            Recorder(connection).add(seen for seen in news if seen.node.name in consumers)
        elif with_datasets:
            witness.restate(kind, facts, now)
    return True


def declare_if_changed(store: Store, workspace: Workspace) -> list[str]:
    """Waits for other writers only if there is something to write."""
    with store.read() as connection:
        graph = Graph(connection)
        warnings = graph.remembered(
            "declared", None, lambda: _warnings_if_declared(graph, workspace), workspace
        )
    if warnings is not None:
        return [*warnings]
    with store.write() as connection:
        return declare(connection, workspace)


def dataset_settings(graph: Graph, workspace: Workspace | None) -> dict[Node, DatasetSettings]:
    """The entries under `datasets`, each with the table that it names or that this was renamed to."""
    if not workspace or not workspace.config.datasets:
        return {}
    return graph.remembered("settings of tables", None, lambda: _placed(graph, workspace), workspace)


def _placed(graph: Graph, workspace: Workspace) -> dict[Node, DatasetSettings]:
    lookup, found = Lookup(graph), {}
    for name, settings in workspace.config.datasets.items():
        if len(spots := lookup.readings(name)) == 1 and not spots[0].column:
            found[graph.renamed_to(spots[0].node)] = settings
    return found


def _warnings_if_declared(graph: Graph, workspace: Workspace) -> list[str] | None:
    """`None` if there is something to write."""
    warnings: list[str] = []
    declared = _declared(graph.history.connection, workspace, warnings)
    is_done = all(graph.said_by(CATALOG_SETTINGS, kind) == facts for kind, facts in declared)
    return warnings if is_done else None


def _declared(connection: sa.Connection, workspace: Workspace, warnings: list[str]) -> Declared:
    """Aliases come first, and the rest is looked up only once they are recorded."""
    yield Aliases, _aliases(connection, workspace, warnings)
    config = workspace.config
    sources = {*config.sources, HUB}
    reads = [
        (name, index, reference)
        for name, consumer in config.consumers.items()
        for index, reference in enumerate(consumer.reads)
        # What starts with a source's name is looked up in that source, when it is harvested.
        if reference.partition(".")[0] not in sources
    ]
    owners: dict[Node, Fact] = {}
    descriptions: dict[Node, Fact] = {}
    links: dict[str, set[Link]] = defaultdict(set)
    if reads or config.datasets:
        lookup = Lookup(Graph(connection))
        for name, settings in config.datasets.items():
            try:
                node = lookup.table(name)
            except InputError as error:
                warnings.append(f"{workspace.document.where('datasets', name)}: {error}")
                continue
            owners |= {node: Ownership(settings.owner)} if settings.owner else {}
            descriptions |= {node: Description(settings.description)} if settings.description else {}
        for name, index, reference in reads:
            try:
                spots = [lookup.spot(reference)]
            except InputError as error:
                # Rather protect too much than nothing.
                spots = lookup.readings(reference)
                warnings.append(f"{workspace.document.where('consumers', name, 'reads', index)}: {error}")
            links[name].update(map(reading, spots))
    yield Ownership, owners
    yield Description, descriptions
    yield (
        Consumer,
        {
            Node(CONSUMER_NAMESPACE, name): Consumer(c.kind, c.owner, c.description, frozenset(links[name]))
            for name, c in config.consumers.items()
            if links[name]
        },
    )


def reading(spot: Spot) -> Link:
    """A consumer that names a whole table is taken to use every column."""
    return Link(spot.node, spot.column, None, *((REFERENCE, NAMED) if spot.column else (TABLE, OPAQUE)))


def _aliases(connection: sa.Connection, workspace: Workspace, warnings: list[str]) -> dict[Node, Fact]:
    if not workspace.config.aliases:
        return {}
    Graph(connection).history.depend_on_anything()
    graph = Graph(Statements(connection, with_configured_aliases=False))
    lookup = Lookup(graph)

    def target(alias: Alias) -> Node:
        if alias.name:
            return lookup.table(alias.same_as)
        if alias.same_as not in workspace.config.sources:
            return Node(alias.same_as, "")
        if not (namespaces := {node.namespace for node in graph.harvested(alias.same_as)}):
            raise InputError(f"{alias.same_as} has not been harvested yet. Run `assay run`.")
        return Node(min(namespaces), "")

    found: dict[Node, set[Node]] = defaultdict(set)
    for index, alias in enumerate(workspace.config.aliases):
        try:
            found[Node(alias.namespace, alias.name or "")].add(target(alias))
        except InputError as error:
            warnings.append(f"{workspace.document.where('aliases', index, 'same_as')}: {error}")
    return {node: Aliases(tuple(sorted(targets))) for node, targets in found.items() if targets}
