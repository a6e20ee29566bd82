from datetime import UTC, date, datetime
from itertools import permutations

import polars as pl
import sqlalchemy as sa

from metadata_assets.catalog.facts import Column, Dataset, Derivation, Link, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Witness
from metadata_assets.catalog.snapshot import write_snapshot
from metadata_assets.store import schema

ORDERS, REPORT = Node("db", "orders"), Node("db", "report")


def day(number):
    return datetime(2026, 3, number, 12, tzinfo=UTC)


def table(*columns):
    return Dataset("shop.orders", "table", tuple(map(Column, columns)))


def reads(column):
    return Derivation(frozenset({Link(ORDERS, column, "total", "DIRECT", "IDENTITY")}))


def row_counts(connection):
    return {
        t.name: connection.scalar(sa.select(sa.func.count()).select_from(t))
        for t in schema.metadata.sorted_tables
    }


def test_a_repeated_harvest_adds_no_rows(store):
    with store.write() as connection:
        witness = Witness(connection, "harvest:shop")
        witness.restate(Derivation, {REPORT: reads("amount")}, day(1))
        before = row_counts(connection)
        witness.restate(Derivation, {REPORT: reads("amount")}, day(2))
        assert row_counts(connection) == before


def test_events_in_any_order_give_the_same_history(store):
    events = [(table("a"), day(1)), (table("b"), day(3)), (table("a"), day(5)), (table("a"), day(5))]
    with store.write() as connection:
        for number, order in enumerate(permutations(events)):
            for fact, at in order:
                Witness(connection, f"job:{number}").observe(ORDERS, fact, at)
            seen = [Graph(connection, day(n)).said_by(f"job:{number}", Dataset)[ORDERS] for n in (2, 4, 6)]
            assert seen == [table("a"), table("b"), table("a")]


def test_a_witness_retracts_only_its_own_facts_and_history_stays(store):
    with store.write() as connection:
        Witness(connection, "one").restate(Derivation, {REPORT: reads("amount")}, day(1))
        Witness(connection, "two").restate(Derivation, {REPORT: reads("tax")}, day(1))
        Witness(connection, "one").restate(Derivation, {}, day(3))
        assert [edge.link.source_column for edge in Graph(connection).readers(ORDERS)] == ["tax"]
        assert [edge.link.source_column for edge in Graph(connection, day(2)).readers(ORDERS)] == [
            "amount",
            "tax",
        ]


def test_a_past_days_snapshot_shows_that_day(store):
    with store.write() as connection:
        for number, column in ((2, "amt"), (4, "amount")):
            Witness(connection, "w").restate(Dataset, {ORDERS: table(column)}, day(number))
            Witness(connection, "w").restate(Derivation, {REPORT: reads(column)}, day(number))

    def snapshot(number):
        folder = write_snapshot(store, date(2026, 3, number)).folder
        columns, edges = (pl.read_parquet(folder / f"{name}.parquet") for name in ("columns", "edges"))
        return [*columns["column"], *edges["source_column"]]

    assert [snapshot(n) for n in (1, 2, 3, 4)] == [[], ["amt", "amt"], ["amt", "amt"], ["amount", "amount"]]
