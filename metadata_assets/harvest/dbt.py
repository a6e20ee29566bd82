"""A dbt project as facts: its tables, their column lineage, and its exposures."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from metadata_assets.catalog.derivations import derivations
from metadata_assets.catalog.facts import (
    CONSUMER_NAMESPACE,
    OPAQUE,
    TABLE,
    Column,
    Consumer,
    Dataset,
    Derivation,
    Link,
    Node,
)
from metadata_assets.lineage import Lineage
from metadata_assets.lineage.dbt import DbtNode, DbtProject, trace_project
from metadata_assets.lineage.dbt.project import DbtColumn


def model_label(source: str, unique_id: str) -> str:
    return f"{source}.{unique_id.split('.', 2)[2]}"


def _tags(column: DbtColumn) -> tuple[str, ...]:
    """Many projects say `meta: {pii: true}`. Other flags there are settings, and not tags."""
    flags = [
        key
        for key, value in column.meta.items()
        if value is True and re.search("(?i)pii|pci|restricted", key)
    ]
    return (*column.tags, *flags)


@dataclass
class DbtFacts:
    source: str
    project: DbtProject
    namespace: str
    known: Mapping[str, tuple[Node, Dataset]]
    """By unique id, the tables that a harvest of the warehouse has seen."""
    unbuilt: Mapping[str, Node] = field(default_factory=dict)
    """What the others will be called there."""
    traced: Lineage | None = None
    """The project's lineage, if the caller has it already."""

    def node(self, name: str) -> Node:
        """`name` is a unique id, or a table that a model names outright."""
        if name in self.known:
            return self.known[name][0]
        if name in self.unbuilt:
            return self.unbuilt[name]
        described = self.project.nodes.get(name)
        if described is None or described.materialized == "ephemeral":
            return Node(self.namespace, name)
        parts = (described.database, described.schema, described.identifier)
        return Node(self.namespace, ".".join(filter(None, parts)))

    @cached_property
    def _lineage(self) -> Lineage:
        columns = {name: [c.name for c in dataset.columns] for name, (_, dataset) in self.known.items()}
        return self.traced or trace_project(self.project, known_columns=columns)

    def dataset(self, described: DbtNode) -> Dataset:
        documented = {column.name.casefold(): column for column in described.columns}
        types: dict[str, str | None]
        if described.unique_id in self.known:
            types = {column.name: column.type for column in self.known[described.unique_id][1].columns}
        else:
            traced = self._lineage.tables.get(described.unique_id) or [c.name for c in described.columns]
            types = {name: getattr(documented.get(name.casefold()), "type", None) for name in traced}
        columns = [
            Column(name, kind, None, notes.description or None, _tags(notes))
            if (notes := documented.get(name.casefold()))
            else Column(name, kind)
            for name, kind in types.items()
        ]
        return Dataset(
            label=model_label(self.source, described.unique_id),
            kind=described.materialized or described.resource_type,
            columns=tuple(columns),
            description=described.description or None,
            owner=described.owner,
            tags=tuple(described.tags),
        )

    def datasets(self) -> dict[Node, Dataset]:
        # A model and a source may be one table; the model, which comes last, says more about it.
        ordered = sorted(self.project.nodes.values(), key=lambda node: node.resource_type != "source")
        return {self.node(described.unique_id): self.dataset(described) for described in ordered}

    def derivations(self) -> dict[str, Derivation]:
        made = [name for name, node in self.project.nodes.items() if node.is_built_from_code]
        keeps_rows = ("incremental", "snapshot")
        return {
            name: replace(derivation, appends=self.project.nodes[name].materialized in keeps_rows)
            for name, derivation in derivations(self._lineage, made, self.node).items()
        }

    def consumers(self) -> dict[Node, Consumer]:
        return {
            Node(CONSUMER_NAMESPACE, exposure.label or exposure.name): Consumer(
                exposure.type,
                exposure.owner,
                exposure.description or None,
                frozenset(
                    Link(self.node(name), None, None, TABLE, OPAQUE)
                    for name in exposure.depends_on
                    if name in self.project.nodes
                ),
            )
            for exposure in self.project.exposures
        }
