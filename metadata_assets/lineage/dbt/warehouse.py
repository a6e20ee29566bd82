"""The project's nodes as the tables that compiled SQL reads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from metadata_assets.lineage.dbt.project import DbtNode, DbtProject
from metadata_assets.lineage.relations import Name, Relation, unknown_table
from metadata_assets.lineage.schema import Table, split_name, table_relation


class Warehouse:
    def __init__(self, project: DbtProject, known_columns: Mapping[str, Sequence[str]]) -> None:
        self._nodes = project.nodes
        self._known_columns = known_columns
        self._relations: dict[str, Relation | None] = {}
        self._paths: dict[str, list[tuple[tuple[str, ...], str]]] = {}
        for node in project.nodes.values():
            if node.materialized == "ephemeral":
                continue
            declared = tuple(
                part.strip('"`[]') for part in (node.database, node.schema, node.identifier) if part
            )
            # dbt-duckdb writes a file's path where an external source's name would go.
            written = node.relation_name or ""
            file = re.search(r"'([^']+)'", written)
            for path in dict.fromkeys([declared, (file[1],) if file else split_name(written) or declared]):
                self._paths.setdefault(path[-1].lower(), []).append((path, node.unique_id))

    def table(self, unique_id: str) -> Table:
        if unique_id not in self._relations:
            self._relations[unique_id] = table_relation(unique_id, self.stored_columns(unique_id))
        return Table(unique_id, self._relations[unique_id])

    def stored_columns(self, unique_id: str) -> dict[str, str]:
        """A complete list or none. YAML often documents only some columns, so only a contract counts."""
        node = self._nodes[unique_id]
        declared = {column.name: column.type or "" for column in node.columns}
        if node.columns and node.columns[0].is_in_catalog:
            return declared
        if known := self._known_columns.get(unique_id):
            return dict.fromkeys(known, "")
        return (
            {name: kind for name, kind in declared.items() if "." not in name}
            if node.contract_enforced
            else {}
        )

    def define(self, unique_id: str, output: Relation) -> None:
        """From here on the model has the columns its SQL gives, which may be newer than the catalog's."""
        types = self.stored_columns(unique_id)
        columns = {c.name.text: types.get(c.name.text) or c.value.declared_type for c in output.columns}
        relation = table_relation(unique_id, columns)
        if relation and output.unknown:
            [run] = unknown_table(unique_id).items
            relation = Relation([run, *relation.items, run], star_tables=[unique_id])
        self._relations[unique_id] = relation

    def candidates(self, parts: Sequence[Name]) -> list[str]:
        matches = []
        for path, unique_id in self._paths.get(parts[-1].text.lower(), ()):
            pairs = list(zip(reversed(parts), reversed(path), strict=False))
            if all(part.text.lower() in (known.lower(), "") for part, known in pairs):
                matches.append((sum(part.text == known for part, known in pairs), unique_id))
        return list(dict.fromkeys(unique_id for _, unique_id in sorted(matches, key=lambda match: -match[0])))


@dataclass
class SeenFrom:
    """The warehouse as one model sees it: of several nodes that share a table, it means its own parent."""

    warehouse: Warehouse
    model: DbtNode

    def find(self, parts: Sequence[Name]) -> Table:
        candidates = self.warehouse.candidates(parts)
        parents = [unique_id for unique_id in candidates if unique_id in self.model.depends_on]
        written = ".".join(part.text for part in parts)
        if parents:
            return self.warehouse.table(parents[0])
        # dbt always qualifies the names it writes, so a bare one is a table outside the project.
        if len(parts) == 1 or not candidates:
            return Table(written)
        if self.model.unique_id in candidates:
            return self.warehouse.table(self.model.unique_id)
        built = [unique_id for unique_id in candidates if not unique_id.startswith("source.")]
        if len(built or candidates) > 1 and len(parts) < 3:
            return Table(written, doubt=f'table "{written}" could be any of {", ".join(candidates)}')
        return self.warehouse.table((built or candidates)[0])
