"""Where golden tables come from and go to, as Databricks' external lineage."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from metadata_assets.catalog.facts import Node
from metadata_assets.publish.column_pairs import Pairs, is_all_ours, remapped
from metadata_assets.publish.identifiers import identifier
from metadata_assets.publish.picture import Lineage, Picture, Table
from metadata_assets.publish.refusals import unless_missing
from metadata_assets.publish.target import Item, Json, Memo, Ref

if TYPE_CHECKING:
    from metadata_assets.publish.unity.databricks_api import DatabricksApi

_LONGEST_DESCRIPTION = 5000
_SYSTEMS = {
    "bigquery": "GOOGLE_BIGQUERY",
    "databricks": "DATABRICKS",
    "kafka": "KAFKA",
    "mongodb": "MONGODB",
    "mssql": "MICROSOFT_SQL_SERVER",
    "mysql": "MYSQL",
    "oracle": "ORACLE",
    "postgres": "POSTGRESQL",
    "redshift": "AMAZON_REDSHIFT",
    "snowflake": "SNOWFLAKE",
    "sqlserver": "MICROSOFT_SQL_SERVER",
    "teradata": "TERADATA",
}


def plan_lineage(picture: Picture, golden: Mapping[Node, str], url: str) -> Iterator[Item]:
    edges = _reach(picture, golden, "target", "source") | _reach(picture, golden, "source", "target")
    edges_in_order = [edge for edge in picture.lineage if edge in edges]
    ends: dict[Node, tuple[Json, tuple[Ref, ...]]] = {}
    for node in dict.fromkeys(node for edge in edges_in_order for node in (edge.source, edge.target)):
        if node in golden:
            ends[node] = {"table": {"name": golden[node]}}, (Ref("table", golden[node]),)
        elif node.namespace == f"databricks://{urlsplit(url).netloc}" and node.name.count(".") == 2:
            ends[node] = {"table": {"name": node.name}}, ()
        else:
            yield (item := _external_metadata(picture.table(node)))
            ends[node] = {"external_metadata": {"name": item.ref.key}}, (item.ref,)
    for edge in edges_in_order:
        (source, first), (target, second) = ends[edge.source], ends[edge.target]
        # Between two of its own tables, Databricks takes no lineage but what it has seen.
        if "external_metadata" in source | target:
            names = [named["name"] for end in (source, target) for named in end.values()]
            yield Item(
                Ref("lineage", " → ".join(names)),
                {"source": source, "target": target, "columns": edge.columns},
                first + second,
                f"{picture.table(edge.source).label} → {picture.table(edge.target).label}",
                {"column edge": len(edge.columns)},
            )


def _reach(picture: Picture, starts: Mapping[Node, str], near: str, far: str) -> set[Lineage]:
    leaving = defaultdict(list)
    for edge in picture.lineage:
        leaving[getattr(edge, near)].append(edge)
    found, waiting = set[Lineage](), list(starts)
    while waiting:
        for edge in leaving.pop(waiting.pop(), ()):
            found.add(edge)
            waiting.append(getattr(edge, far))
    return found


def _external_metadata(table: Table) -> Item:
    name = identifier(f"assay_{table.label}", lower=True, distinct_by=json.dumps(table.node))
    body = {
        "name": name,
        "system_type": _SYSTEMS.get(table.platform, "OTHER"),
        "entity_type": table.kind or "table",
        "description": (table.description or "")[:_LONGEST_DESCRIPTION],
        "columns": [column.name for column in table.columns],
    }
    return Item(Ref("external table", name), body, label=table.label, parts={"column": len(table.columns)})


class ExternalLineage:
    def __init__(self, api: "DatabricksApi") -> None:
        self._api = api

    def put_table(self, body: Json, memo: Memo) -> None:
        found = self._api.external_metadata(body["name"]) or {}
        present = found.get("columns", [])
        _, old = memo.share("columns", body["columns"], present)
        wanted = body | {
            "description": memo.text("description", body["description"], found.get("description")),
            "columns": [name for name in dict.fromkeys(body["columns"] + present) if name not in old],
        }
        changed = [field for field, value in wanted.items() if (value or None) != (found.get(field) or None)]
        if changed:
            with memo.claiming():
                memo.remember(made=not found or memo.notes.get("made"))
                self._api.save_external_metadata(wanted, changed if found else ())

    def remove_table(self, body: Json, memo: Memo) -> None:
        # Assay's links are gone by now. Any others would go with it.
        end = {"external_metadata": {"name": body["name"]}}
        if memo.notes.get("made") and not unless_missing(lambda: self._api.links(end)):
            self._api.delete_external_metadata(body["name"])

    def put(self, body: Json, memo: Memo) -> None:
        self._map(body, self._find(body), body["columns"], memo)

    def remove(self, body: Json, memo: Memo) -> None:
        if not (link := unless_missing(lambda: self._find(body))):
            return
        if is_all_ours(_mapped(link), memo):
            self._api.delete_link(_ends(body))
        else:
            self._map(body, link, [], memo)

    def _find(self, body: Json) -> Json | None:
        links = self._api.links(body["target"], ["UPSTREAM"])
        return next((link for link in links if link["source"] == body["source"]), None)

    def _map(self, body: Json, link: Json | None, columns: list[list[str]], memo: Memo) -> None:
        pairs = remapped(columns, _mapped(link or {}), memo)
        if pairs is not None or not link:
            mapping = [{"source": source, "target": target} for source, target in pairs or ()]
            with memo.claiming():
                memo.remember(made=not link or memo.notes.get("made"))
                self._api.save_link(_ends(body) | {"columns": mapping}, is_new=not link)


def _ends(body: Json) -> Json:
    return {end: body[end] for end in ("source", "target")}


def _mapped(link: Json) -> Pairs:
    return [(pair.get("source"), pair.get("target")) for pair in link.get("columns", [])]
