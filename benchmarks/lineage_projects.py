"""Writes the dbt artifacts that the lineage benchmark reads.

python benchmarks/lineage_projects.py generated COUNT FOLDER
python benchmarks/lineage_projects.py copies COUNT FOLDER PROJECT
"""

import gzip
import json
import random
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]

SUBJECTS = ("order", "customer", "invoice", "account", "product", "ticket", "payment", "shipment", "visit")
FACTS = ("amount", "status", "code", "name", "score", "date", "count", "region", "channel", "rate", "note")
EXPRESSIONS = (
    "coalesce({a}, {b})",
    "cast({a} as varchar)",
    "nullif(trim({a}), '')",
    "round({a} * {b} / 100, 2)",
    "case when {a} is null then 0 when {a} > 10 then {b} else -1 end",
    "md5(concat({a}, '-', {b}))",
)


class Table(NamedTuple):
    unique_id: str
    relation: str
    columns: list[str]


class Generator:
    """Layers of models in dbt's usual style: staging, then joins, rollups, unions and deduplication."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        self.manifest: Json = {"metadata": _metadata("manifest", 12), "nodes": {}, "sources": {}}
        self.catalog: Json = {"metadata": _metadata("catalog", 1), "nodes": {}, "sources": {}}

    def project(self, models: int) -> tuple[Json, Json]:
        """Five layers of equal size, so `models` is a multiple of 5, and at least 15."""
        layer = [self._staging(self._source(number), number) for number in range(models // 5)]
        for depth in range(1, 5):
            shapes = self.random.choices(
                (self._joined, self._rolled_up, self._united, self._latest), (5, 2, 1, 2), k=len(layer)
            )
            layer = [
                self._model(f"layer{depth}_{number}", *shape(self.random.sample(layer, 3)))
                for number, shape in enumerate(shapes)
            ]
        entries = {**self.manifest["nodes"], **self.manifest["sources"]}
        self.manifest["parent_map"] = {key: entry["depends_on"]["nodes"] for key, entry in entries.items()}
        return self.manifest, self.catalog

    def _source(self, number: int) -> Table:
        names = [f"{subject}_{fact}" for subject in SUBJECTS for fact in FACTS]
        columns = ["id", *self.random.sample(names, self.random.randint(12, 36))]
        return self._add("sources", f"source.shop.raw.table{number}", "raw", columns, {})

    def _staging(self, source: Table, number: int) -> Table:
        outputs = [
            f"{self._expression(source.columns)} as {name}" if self.random.random() < 0.3 else name
            for name in source.columns[1:]
        ]
        sql = (
            f"with source as (select * from {source.relation}),\n"
            f"renamed as (select {_listed(['id', *outputs])} from source where id is not null)\n"
            "select * from renamed"
        )
        return self._model(f"staging_{number}", sql, source.columns, [source])

    def _joined(self, parents: list[Table]) -> tuple[str, list[str], list[Table]]:
        imports = [f"t{at} as (select * from {parent.relation})" for at, parent in enumerate(parents)]
        reach = [f"t{at}.{name}" for at, parent in enumerate(parents) for name in parent.columns[1:]]
        outputs = {"id": "t0.id"}
        for column in self.random.choices(reach, k=self.random.randint(18, 36)):
            name = column.partition(".")[2]
            outputs[name] = f"{self._expression(reach)} as {name}" if self.random.random() < 0.3 else column
        sql = (
            f"with {_listed(imports)},\njoined as (select {_listed(list(outputs.values()))}\n"
            "from t0 left join t1 on t1.id = t0.id inner join t2 on t2.id = t0.id\n"
            f"where {self.random.choice(reach)} is not null)\nselect * from joined"
        )
        return sql, list(outputs), parents

    def _rolled_up(self, parents: list[Table]) -> tuple[str, list[str], list[Table]]:
        first, key, *rest = parents[0].columns
        totals = [f"{self.random.choice(('sum', 'max', 'count'))}({name}) as {name}" for name in rest]
        sql = (
            f"with totals as (select {_listed([first, key, *totals])}\n"
            f"from {parents[0].relation} group by 1, 2 having count(*) > 1)\n"
            f"select * from totals where id in (select id from {parents[1].relation})"
        )
        return sql, parents[0].columns, parents[:2]

    def _united(self, parents: list[Table]) -> tuple[str, list[str], list[Table]]:
        columns = min((parent.columns for parent in parents), key=len)
        branches = [
            f"select {_listed([f'{old} as {new}' for old, new in zip(p.columns, columns, strict=False)])} "
            f"from {p.relation}"
            for p in parents
        ]
        return "\nunion all\n".join(branches), columns, parents

    def _latest(self, parents: list[Table]) -> tuple[str, list[str], list[Table]]:
        columns = parents[0].columns
        sql = (
            f"with ranked as (select *, row_number() over (partition by id order by {columns[1]} desc) as n\n"
            f"from {parents[0].relation})\nselect {_listed(columns)} from ranked where n = 1"
        )
        return sql, columns, parents[:1]

    def _expression(self, columns: list[str]) -> str:
        a, b = self.random.sample(columns, 2)
        return self.random.choice(EXPRESSIONS).format(a=a, b=b)

    def _model(self, name: str, sql: str, columns: list[str], parents: list[Table]) -> Table:
        code = {
            "language": "sql",
            "raw_code": sql,
            "compiled_code": sql,
            "config": {"materialized": "table"},
            "depends_on": {"nodes": [parent.unique_id for parent in parents]},
        }
        return self._add("nodes", f"model.shop.{name}", "marts", columns, code)

    def _add(self, section: str, unique_id: str, schema: str, columns: list[str], code: Json) -> Table:
        kind, *_, name = unique_id.split(".")
        place = {"database": "analytics", "schema": schema, "name": name}
        table = Table(unique_id, ".".join(place.values()), columns)
        self.manifest[section][unique_id] = {
            **place,
            "unique_id": unique_id,
            "resource_type": kind,
            "identifier" if kind == "source" else "alias": name,
            "relation_name": table.relation,
            "path": f"{name}.sql",
            "columns": {},
            "config": {},
            "depends_on": {"nodes": []},
            **code,
        }
        typed = {
            column.upper(): {"name": column.upper(), "type": "TEXT", "index": index, "comment": None}
            for index, column in enumerate(columns, 1)
        }
        self.catalog[section][unique_id] = {"unique_id": unique_id, "metadata": place, "columns": typed}
        return table


def _listed(parts: list[str]) -> str:
    return ",\n    ".join(parts)


def _metadata(kind: str, version: int) -> Json:
    return {
        "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{kind}/v{version}.json",
        "adapter_type": "snowflake",
        "project_name": "shop",
    }


def copies(project: Path, count: int) -> tuple[Json, Json]:
    """The project `count` times over, each copy with its own packages and databases."""
    texts = [gzip.decompress((project / f"{kind}.json.gz").read_bytes()) for kind in ("manifest", "catalog")]
    nodes = json.loads(texts[0])["nodes"].values()
    packages, databases = ("|".join({node[key] for node in nodes}) for key in ("package_name", "database"))
    names = re.compile(
        rf'(?<=\.)({packages})(?=\.)|\b({databases})(?=\\?"?\.)|(?<=": ")({databases})(?=")', re.I
    )
    manifest, catalog = (json.loads(text) for text in texts)
    for document, text in zip((manifest, catalog), texts, strict=True):
        for number in range(2, count + 1):
            copy = json.loads(names.sub(rf"\g<0>_{number}", text.decode()))
            for section in document.keys() & {"nodes", "sources", "parent_map", "child_map"}:
                document[section].update(copy[section])
    return manifest, catalog


def main() -> None:
    kind, count, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    documents = Generator().project(count) if kind == "generated" else copies(Path(sys.argv[4]), count)
    folder.mkdir(parents=True, exist_ok=True)
    for name, document in zip(("manifest", "catalog"), documents, strict=True):
        (folder / f"{name}.json").write_text(json.dumps(document))


if __name__ == "__main__":
    main()
