"""Which domains a source, a table or a name is in.

Each source is a domain of its own name, and `access.domains` gathers sources and tables into further ones.
What is in none can be decided only by someone who holds them all.
"""

from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase

from metadata_assets.catalog.facts import Dataset, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.lookup import Lookup, full_name
from metadata_assets.catalog.witnesses import is_harvest, source_of
from metadata_assets.config.model import Config
from metadata_assets.errors import InputError
from metadata_assets.store.database import Store


def of_sources(config: Config, sources: Iterable[str], tables: Iterable[str] = ()) -> frozenset[str]:
    """`tables` are further names for the patterns to match."""
    own = frozenset(sources)
    names = [name.casefold() for name in (*own, *tables)]
    return own | {
        domain
        for domain, patterns in config.access.domains.items()
        if any(fnmatchcase(name, pattern.casefold()) for name in names for pattern in patterns)
    }


def of_table(config: Config, graph: Graph, node: Node) -> frozenset[str]:
    """A table that was dropped stays in its domain, since its drift is still to be decided."""
    said = graph.statements(node, Dataset) or graph.ever_said(node, Dataset)
    sources = [source_of(statement.witness) for statement in said if is_harvest(statement.witness)]
    return of_sources(config, sources, (graph.label(node), node.name, full_name(node)))


def of_name(config: Config, store: Store, graph: Graph, name: str) -> frozenset[str]:
    """Of a source, an entity, a table or a column."""
    # Polars comes with these, and most commands never get here.
    from metadata_assets.mastering.entities import certified_entities, saved_records
    from metadata_assets.mastering.queue import domain_of

    if name in config.sources:
        return of_sources(config, [name])
    entity = certified_entities(graph.history.connection).get(name)
    if entity and (records := saved_records(store, name)) is not None:
        origins = records.select(domain_of(entity.plan), "table").unique().collect()
        return of_sources(config, origins["domain"], origins["table"])
    with suppress(InputError):
        if (lookup := Lookup(graph)).knows(name):
            return of_table(config, graph, lookup.spot(name).node)
    return of_sources(config, (), [name])
