"""A generated estate: at scale 1, 340 sources, 2,800 tables and 70,000 columns.

Sources are SQLite files of three tables each, and are harvested. Jobs report three layers above them in
OpenLineage events: staging, core and marts. People have described and tagged the sources, consumers read
the marts, and a few jobs have lost a column or failed. `HUB_COLUMN` reaches every derived column, and
`TOTAL_COLUMN` comes from nearly every table.

    python benchmarks/estate.py FOLDER [--scale 10]

Set ASSAY_DATABASE_URL to an empty database for PostgreSQL. The same scale always gives the same tables.
"""

import argparse
import json
import random
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import sqlalchemy as sa
import yaml

from metadata_assets.catalog.declarations import declare_if_changed
from metadata_assets.catalog.facts import Dataset, Description, Tagging
from metadata_assets.catalog.history import Witness
from metadata_assets.catalog.refreshes import CHANGED_ROWS
from metadata_assets.catalog.witnesses import HARVEST_WITNESS, PERSON
from metadata_assets.config.workspace import Workspace
from metadata_assets.harvest.sources import table_reader
from metadata_assets.ingest.intake import Intake, counts
from metadata_assets.ingest.splitting import split_bytes
from metadata_assets.reliability.watch import catch_up
from metadata_assets.store.pooled import PooledStore
from metadata_assets.store.reliability_schema import looks
from metadata_assets.store.schema import harvests, nodes, runs

SOURCES, CORE_TABLES, MARTS, CONSUMERS, COLUMNS = 340, 510, 250, 200, 25
WAREHOUSE = "postgres://warehouse.invalid:5432"
HUB_COLUMN = "billing_0.tenants.is_visible"
TOTAL_COLUMN = "dw.marts.row_counts.total"
DOMAINS = ["billing", "crm", "hr", "ledger", "claims", "risk", "shop", "support", "fleet", "treasury"]
THINGS = [
    *("customer", "order", "invoice", "payment", "account", "contract", "product", "shipment", "employee"),
    *("vendor", "ticket", "policy", "claim", "branch", "campaign", "asset", "loan", "refund", "session"),
    *("quote", "budget", "license", "meter", "route", "parcel", "voucher", "project", "device", "trade"),
]
TRAITS = [
    *("id", "name", "code", "status", "amount", "currency", "country", "region", "email", "phone", "type"),
    *("created_at", "updated_at", "closed_at", "quantity", "price", "tax", "discount", "score", "channel"),
    *("segment", "balance", "limit", "rate", "priority", "reason", "category", "language", "weight", "rank"),
]
TAGS = {"email": "PII", "phone": "PII", "balance": "Restricted-Financial"}


@dataclass
class Table:
    name: str
    """Within its source, or in the warehouse."""
    owner: str
    columns: list[str]
    source: str | None = None
    inputs: dict[str, list[tuple["Table", str, str, str]]] = field(default_factory=dict, repr=False)
    """For each column: table, column, type and subtype."""

    @property
    def label(self):
        return f"{self.source}.{self.name}" if self.source else self.name


class Estate:
    """The plan alone. `build` writes it to a folder and its store."""

    def __init__(self, folder, scale=1.0):
        self.folder, self._random = Path(folder).resolve(), random.Random(0)
        self.sources = [f"{DOMAINS[n % len(DOMAINS)]}_{n}" for n in range(max(2, round(SOURCES * scale)))]
        self.raw = [table for source in self.sources for table in self._source_tables(source)]
        self.hub = self.raw[0]
        self.hub.name, self.hub.columns[-1] = HUB_COLUMN.split(".")[1:]
        self.staging = list(map(self._staged, self.raw))
        self.core = self._layer("core", self.staging, max(3, round(CORE_TABLES * scale)))
        self.marts = self._layer("marts", self.core, max(2, round(MARTS * scale)))
        self.marts[-1] = self._row_counts(self.marts[-1])
        self.derived = [*self.staging, *self.core, *self.marts]
        self.consumers = dict(map(self._consumer, range(max(1, round(CONSUMERS * scale)))))

    def event(self, table, at, state="COMPLETE", run=None):
        """What the job of a derived table sends. `run` names the run; by default its time does."""
        read = {source.label: source for inputs in table.inputs.values() for source, *_ in inputs}
        fields = {
            column: {
                "inputFields": [
                    self._name(source) | {"field": name, "transformations": [{"type": kind, "subtype": how}]}
                    for source, name, kind, how in table.inputs.get(column, ())
                ]
            }
            for column in table.columns
        }
        facets = {
            "schema": {"fields": [{"name": column, "type": "text"} for column in table.columns]},
            "columnLineage": {"fields": fields},
            "ownership": {"owners": [{"name": table.owner}]},
        }
        return {
            "eventType": state,
            "eventTime": at.isoformat(),
            "producer": "https://example.com/estate",
            "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{table.name} {run or at}"))},
            "job": {"namespace": "estate", "name": f"build_{table.name.replace('.', '_')}"},
            "inputs": list(map(self._name, read.values())),
            "outputs": [self._name(table) | {"facets": facets}],
        }

    def day(self, start):
        """An unchanged day: START and COMPLETE of every job, upstream first, within an hour."""
        for number, table in enumerate(self.derived):
            at = start + timedelta(hours=number / len(self.derived))
            yield self.event(table, at, "START", run=at)
            yield self.event(table, at + timedelta(seconds=30), run=at)

    def build(self):
        self._write_files()
        workspace = Workspace.load(self.folder / "assay.yaml", self.folder / ".assay")
        store, now = PooledStore(workspace.home), datetime.now(UTC)
        self._harvest(store, workspace, now - timedelta(days=7))
        _look_daily(store, now)
        _run_daily(store)
        intake = Intake(store, lambda: None)
        _record(intake, self._first_day(now - timedelta(days=2)))
        assert not declare_if_changed(store, workspace)
        _record(intake, self._mishaps(now - timedelta(days=1)))
        catch_up(store, workspace, now)
        store.engine.dispose()

    def _first_day(self, start):
        for number, table in enumerate(self.derived):
            yield self.event(table, start + timedelta(hours=number / len(self.derived)))

    def _mishaps(self, at):
        """One job in a hundred loses its last column, and as many fail."""
        for table in self.staging[5::100] + self.core[5::100]:
            yield self.event(replace(table, columns=table.columns[:-1]), at)
        for table in self.derived[7::100]:
            yield self.event(table, at, "FAIL")

    def _write_files(self):
        (self.folder / "sources").mkdir(parents=True)
        for table in self.raw:
            with closing(sqlite3.connect(self.folder / f"sources/{table.source}.sqlite")) as database:
                columns = ", ".join(f"{column} text" for column in table.columns)
                database.executescript(f"pragma synchronous = off; create table {table.name} ({columns})")
        sources = {
            name: {"path": f"sources/{name}.sqlite", "owner": _team(name), "max_age_hours": 26}
            for name in self.sources
        }
        terms = {
            f"{table.columns[1].replace('_', ' ').capitalize()} in {table.source}": {
                "definition": f"As {table.owner} records it.",
                "columns": [f"{table.label}.{table.columns[1]}"],
            }
            for table in self.raw[::20]
        }
        settings = {"sources": sources, "consumers": self.consumers}
        (self.folder / "assay.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        (self.folder / "glossary.yaml").write_text(yaml.safe_dump({"terms": terms}))

    def _harvest(self, store, workspace, at):
        with store.write() as connection:
            person = Witness(connection, PERSON)
            for source in self.sources:
                found = table_reader(workspace, source).harvest()
                found = {node: replace(table, owner=_team(source)) for node, table in found.items()}
                Witness(connection, HARVEST_WITNESS.format(source=source)).restate(Dataset, found, at)
                connection.execute(harvests.insert().values(source=source, harvested_at=at, fingerprint=""))
                for node, table in found.items():
                    names = [column.name for column in table.columns]
                    texts = tuple((name, f"The {name.replace('_', ' ')} in {source}.") for name in names[::3])
                    person.observe(node, Description(f"As {source} keeps them.", texts), at)
                    if tags := [(name, TAGS[end]) for name in names if (end := name.split("_")[-1]) in TAGS]:
                        person.observe(node, Tagging(tuple(tags)), at)

    def _name(self, table):
        if table.source:
            file = self.folder / f"sources/{table.source}.sqlite"
            return {"namespace": f"sqlite://{file}", "name": f"main.{table.name}"}
        return {"namespace": WAREHOUSE, "name": table.name}

    def _source_tables(self, source):
        for thing in self._random.sample(THINGS, 3):
            about = [thing, *self._random.sample([other for other in THINGS if other != thing], 3)]
            names = [f"{subject}_{trait}" for subject in about for trait in TRAITS]
            yield Table(f"{thing}s", _team(source), [names[0], *self._pick(names[1:], COLUMNS - 1)], source)

    def _staged(self, raw):
        """Each value is shown only if the tenant is visible."""
        gate = (self.hub, self.hub.columns[-1], "INDIRECT", "CONDITIONAL")
        inputs = {column: [(raw, column, "DIRECT", "IDENTITY"), gate] for column in raw.columns}
        return Table(f"dw.staging.{raw.source}_{raw.name}", raw.owner, list(raw.columns), inputs=inputs)

    def _layer(self, schema, below, count):
        """Each table joins a neighbour and two others, of which one is among the popular twentieth."""
        tables = []
        for number in range(count):
            near = below[number * len(below) // count]
            read = [near, self._random.choice(below), self._random.choice(below[::20])]
            offered = {column: table for table in reversed(read) for column in table.columns}
            inputs = {}
            for column in self._pick(list(offered), COLUMNS):
                inputs[column] = [(offered[column], column, "DIRECT", "IDENTITY")]
                if self._random.random() < 0.2:
                    both = ((offered[column], column), (near, self._random.choice(near.columns)))
                    inputs[column] = [(*spot, "DIRECT", "TRANSFORMATION") for spot in both]
            name = f"dw.{schema}.{self._random.choice(THINGS)}_{schema}_{number}"
            tables.append(Table(name, near.owner, list(inputs), inputs=inputs))
        return tables

    def _row_counts(self, mart):
        name, _, total = TOTAL_COLUMN.rpartition(".")
        counted = [(table, table.columns[0], "DIRECT", "AGGREGATION") for table in self.staging + self.core]
        columns = [*mart.columns[:-1], total]
        return replace(mart, name=name, columns=columns, inputs=mart.inputs | {total: counted})

    def _consumer(self, number):
        mart, other = self._random.choice(self.marts), self._random.choice(self.marts)
        kind = ("dashboard", "report", "dashboard", "regulatory_report", "ml_model")[number % 5]
        reads = [f"{mart.name}.{column}" for column in self._pick(mart.columns, 3)]
        about = {"kind": kind, "owner": mart.owner, "reads": reads + [other.name] * (number % 4 == 0)}
        return f"{self._random.choice(THINGS).capitalize()} {kind.replace('_', ' ')} {number}", about

    def _pick(self, names, count):
        return self._random.sample(names, count)


def _record(intake, events):
    while batch := list(islice(events, 250)):
        pieces = split_bytes(json.dumps(batch).encode())
        outcomes = intake.record([intake.understand(piece, "the estate") for piece in pieces])
        assert counts(outcomes)["accepted"] == len(batch), [one.reason for one in outcomes if one.reason]


def _look_daily(store, now):
    """For a week, each source table had new rows every day. One source in thirty stopped two days ago."""
    with store.write() as connection:
        tables = connection.scalars(sa.select(nodes.c.id).order_by(nodes.c.id))
        rows = [
            {"node_id": node_id, "fingerprint": str(day), "basis": CHANGED_ROWS}
            | dict.fromkeys(("first_seen_at", "last_seen_at", "refreshed_at"), now - timedelta(days=day))
            for number, node_id in enumerate(tables)
            for day in range(2 if number // 3 % 30 == 4 else 0, 7)
        ]
        connection.execute(looks.insert(), rows)


def _run_daily(store):
    """Each job also ran on the 29 days before its one day of events. Pages count a month of runs."""
    with store.write() as connection:
        last = connection.execute(sa.select(runs)).all()
        for day in range(1, 30) if last else ():
            earlier = [
                run._asdict()
                | {"id": f"{run.id}-{day}"}
                | {name: getattr(run, name) - timedelta(days=day) for name in ("event_time", "started_at")}
                for run in last
            ]
            connection.execute(runs.insert(), earlier)


def _team(source):
    return f"{source.partition('_')[0]}-team"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    estate = Estate(options.folder, options.scale)
    estate.build()
    tables = [*estate.raw, *estate.derived]
    columns = sum(len(table.columns) for table in tables)
    print(f"{len(estate.sources):,} sources, {len(tables):,} tables, {columns:,} columns in {estate.folder}")
