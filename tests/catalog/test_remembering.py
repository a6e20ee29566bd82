"""A server's remembered answers equal those worked out afresh, whatever another process has written."""

import random
import threading
from datetime import UTC, datetime
from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from metadata_assets.catalog import remembering
from metadata_assets.catalog.declarations import declare_if_changed
from metadata_assets.catalog.export import export
from metadata_assets.catalog.facts import (
    Aliases,
    Column,
    Dataset,
    Derivation,
    Description,
    Ending,
    Exemptions,
    Link,
    Mention,
    Node,
    Tagging,
)
from metadata_assets.catalog.graph import Graph, take_turn
from metadata_assets.catalog.history import Witness
from metadata_assets.catalog.identity import Identity
from metadata_assets.catalog.questions import ask
from metadata_assets.catalog.refreshes import Refreshes
from metadata_assets.catalog.remembering import RememberingStore
from metadata_assets.catalog.search import search
from metadata_assets.catalog.turns import Turns
from metadata_assets.catalog.witnesses import CATALOG_SETTINGS, PERSON
from metadata_assets.errors import InputError
from metadata_assets.evidence.controls.assessment import assess
from metadata_assets.evidence.observed import observing
from metadata_assets.evidence.period import Period
from metadata_assets.governance.overview import search_notes, spots_of, tag_keys, tags_in, tags_json
from metadata_assets.harvest.looks import note_newest_row
from metadata_assets.store import ledger, schema
from metadata_assets.store.database import Store
from metadata_assets.web.console.diagram import Diagram
from tests.support.events import DB, hour, run, send, table

NAMES, COLUMNS = ["db.s.a", "db.s.b", "db.s.c", "db.s.d", "db.s.e"], ["id", "mail", "email", "sum"]

FROM1 = Node(DB, "db.s.from1")


@pytest.fixture
def server(store):
    opened = RememberingStore(store.home)
    yield opened
    opened.engine.dispose()


def answers(store, workspace=None, as_of=None):
    def asked(name, is_downstream):
        try:
            return ask(graph, name, is_downstream=is_downstream, workspace=workspace).to_json()
        except InputError as error:
            return str(error)

    with store.read() as connection:
        graph = Graph(connection, as_of)
        tags, notes = tags_in(graph, workspace), search_notes(graph, workspace)
        diagram = Diagram(tags)
        return {
            "questions": [
                asked(n, way) for n in ("a", "b.mail", "shop.c", "e.email") for way in (True, False)
            ],
            "export": export(graph, tag_keys(graph, workspace)),
            "tags": [tags_json(tags, spot) for spot in spots_of(graph, graph.tables())],
            "search": [search(graph, words, notes) for words in ("pii", "mail", "shop note")],
            "diagram": diagram.to_json(diagram.start("")),
            "harvested": graph.harvested("shop"),
        }


def change(store, chance, step):
    """One write of any kind. A fifth of them come late."""
    at = step if chance.random() < 0.8 else chance.uniform(0, step)
    name, source = chance.choice(NAMES), chance.choice(NAMES)
    node, other, columns = Node(DB, name), Node(DB, source), chance.sample(COLUMNS, chance.randint(2, 3))
    if chance.random() < 0.55:
        lineage = (
            {c: f"{source}.{chance.choice(COLUMNS)}" for c in columns} if chance.random() < 0.8 else None
        )
        spelled = name.upper() if chance.random() < 0.04 else name
        output = table(spelled, " ".join(columns) * (chance.random() < 0.8), lineage=lineage)
        state = chance.choice(["COMPLETE"] * 4 + ["START", "FAIL"])
        again = [at + 0.3] * (chance.random() < 0.3)
        for when in (at, *again):
            send(
                store,
                run(
                    f"make_{name}_{step % 2}",
                    when,
                    [source],
                    [output],
                    state,
                    run_id=f"{name}{int(when * 3)}",
                ),
            )
        return
    harvested = Dataset(f"shop.{name[-1]}", chance.choice(["table", "view"]), tuple(map(Column, columns)))
    witness, fact = chance.choice(
        [
            ("harvest:shop", harvested),
            ("harvest:shop", Dataset),
            (PERSON, Tagging(((chance.choice([*columns, None]), "PII"),))),
            ("producer:dbt", Tagging(((columns[0], "PII"),))),
            (PERSON, Tagging),
            (PERSON, Description("A note")),
            (PERSON, Exemptions(((columns[0], "PII", ((*other, columns[1]),), "hashed", "ada"),))),
            (PERSON, Derivation(frozenset({Link(other, columns[0], columns[1], "DIRECT", "IDENTITY")}))),
            ("sql:shop", Derivation(frozenset(), ("unreadable",))),
            ("sql:shop", Derivation),
            ("producer:ddl", Ending(str(at), chance.choice([None, other, Node(DB, f"db.s.new{step}")]))),
            ("producer:spark", Aliases((chance.choice([Node("s3://lake", name), other]),))),
            ("producer:spark", Aliases),
        ]
    )
    with store.write() as connection:
        writer = Witness(connection, witness)
        (writer.retract if isinstance(fact, type) else writer.observe)(node, fact, hour(at))


def wander(store, server, seed, steps):
    chance = random.Random(seed)
    for step in range(1, steps):
        change(store, chance, step)
        if chance.random() < 0.8:
            as_of = hour(chance.uniform(0, step)) if chance.random() < 0.1 else None
            assert answers(server, as_of=as_of) == answers(store, as_of=as_of), f"after step {step}"


def test_remembered_answers_equal_fresh_ones_after_any_changes(store, server):
    wander(store, server, 0, 30)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 7))
def test_they_do_on_many_more_histories(tmp_path, seed):
    wander(Store(tmp_path), RememberingStore(tmp_path), seed, 60)


def queries_of(store, work):
    made = []
    note = lambda *arguments: made.append(arguments[2])  # noqa: E731
    sa.event.listen(store.engine, "before_cursor_execute", note)
    work()
    sa.event.remove(store.engine, "before_cursor_execute", note)
    return made


def copy(number, at=1, columns="id mail"):
    lineage = {column: f"db.s.from{number}.{column}" for column in columns.split()}
    return run(
        f"copy{number}", at, [f"db.s.from{number}"], [table(f"db.s.to{number}", columns, lineage=lineage)]
    )


def impact(store, name):
    with store.read() as connection:
        return [one.label for one in ask(Graph(connection), name, is_downstream=True).reached]


def found(store, words, workspace=None):
    with store.read() as connection:
        graph = Graph(connection)
        return [hit.name for hit in search(graph, words, search_notes(graph, workspace))]


def test_a_question_reads_only_the_tables_that_it_touches(store):
    send(store, *map(copy, range(20)))
    with store.read() as connection:
        ask(whole := Graph(connection), "from1.id", is_downstream=True)
        small = whole.history.rows.bytes_read
        whole.datasets()
        list(whole.edges())
    assert 0 < small * 10 < whole.history.rows.bytes_read
    assert small < 2000


def test_an_event_costs_only_what_it_bears_on(store, server):
    send(store, *map(copy, range(30)))
    first = queries_of(server, lambda: found(server, "mail"))
    send(store, *(copy(number, at=2) for number in range(30)))
    after_repeats = queries_of(server, lambda: found(server, "mail"))
    send(store, copy(3, at=3, columns="id mail phone"))
    after_a_change = queries_of(server, lambda: found(server, "mail"))
    assert len(after_repeats) <= 3 < len(after_a_change) < 15 < 100 < len(first)
    assert found(server, "phone") == ["db.s.from3.phone", "db.s.to3.phone"]


def test_a_run_that_changes_no_fact_still_ends_a_kept_tag(store, server):
    """The rows that held it are replaced only by a run after the source has lost the column."""
    with store.write() as connection:
        Witness(connection, PERSON).observe(Node(DB, "db.s.from1"), Tagging((("mail", "PII"),)), hour(0))
    send(store, copy(1))
    clean = table("db.s.to1", "id mail", lineage={"mail": "db.s.clean.mail"})
    with store.write() as connection:
        Witness(connection, "sql:shop").observe(Node(DB, "db.s.clean"), Mention(), hour(0))
    send(store, run("other", 2, ["db.s.clean"], [clean]), run("copy1", 3, ["db.s.clean"], ["db.s.elsewhere"]))
    assert "db.s.to1.mail" in found(server, "pii")
    send(store, run("other", 4, ["db.s.clean"], [clean]))
    assert found(server, "pii") == found(store, "pii") == ["db.s.from1.mail"]


def test_changed_settings_and_a_changed_glossary_count_at_once(folder):
    store, server = folder.store, RememberingStore(folder.store.home)
    send(store, copy(1))
    glossary = "terms: {Contact: {definition: x, tags: [PII], columns: [from1.%s]}}"
    for settings, column, tagged, readers in [
        ("{}", "mail", ["db.s.from1.mail", "db.s.to1.mail"], []),
        ("consumers: {Report: {reads: [to1.id]}}", "id", ["db.s.from1.id", "db.s.to1.id"], ["Report"]),
        ("governance: {tags: {PII: {flows: false}}}", "id", ["db.s.from1.id"], []),
    ]:
        (folder.path / "assay.yaml").write_text(settings)
        (folder.path / "glossary.yaml").write_text(glossary % column)
        workspace = folder.workspace
        declare_if_changed(server, workspace)
        assert found(server, "pii", workspace) == tagged
        assert impact(server, "to1.id") == readers


def test_each_transaction_sees_its_own_moment(store, server):
    send(store, copy(1))
    assert len(found(server, "mail")) == 2
    with server.read() as early:
        early.execute(sa.select(schema.nodes)).all()
        send(store, copy(2))
        assert len(found(server, "mail")) == 4
        assert len(Graph(early).tables()) == 2
    with server.read() as outer:
        graph = Graph(outer)
        send(store, copy(3))
        assert len(found(server, "mail")) == 6
        assert len(graph.tables()) == 4
    assert len(found(server, "mail")) == 6


def test_a_transaction_that_takes_its_turn_first_shares_the_memory(store, server):
    send(store, copy(1))
    with server.read() as connection:
        kept = Graph(connection).history
    with server.read() as connection:
        take_turn(connection)
        assert connection.scalar(sa.text("select count(*) from assay_runs")) == 1
        send(store, copy(2))
        other = threading.Thread(target=server.keep_up)
        other.start()
        other.join(30)
        assert Graph(connection).history is kept


def test_a_long_question_does_not_hold_up_the_next(store, server, monkeypatch):
    monkeypatch.setattr(remembering, "_LONG_TURN", 0.01)
    send(store, copy(1))
    reached = []
    with server.read() as connection:
        Graph(connection)
        other = threading.Thread(target=lambda: reached.extend(impact(server, "from1.id")))
        other.start()
        other.join(10)
        assert reached == ["db.s.to1"]


@pytest.mark.parametrize("is_present", [True, False])
def test_questions_are_answered_while_the_controls_read_the_ledger(store, server, monkeypatch, is_present):
    send(store, copy(1))
    answers, read_rows = [], ledger.rows

    def ask_meanwhile(connection):
        reached = []
        other = threading.Thread(target=lambda: reached.extend(impact(server, "from1.id")))
        other.start()
        other.join(10)
        answers.append(list(reached))
        return read_rows(connection)

    monkeypatch.setattr(ledger, "rows", ask_meanwhile)
    with observing(server, None, Period.recent(datetime.now(UTC)), is_present=is_present) as observed:
        assess(observed)
    assert answers == [["db.s.to1"]]


def test_turns_come_in_the_order_of_asking():
    turns, served, threads = Turns(), [], []

    def take(number, waiting):
        with turns.taken(lambda: waiting.set() or number == 3) as has_turn:
            served.append(number if has_turn else None)

    with turns.taken(lambda: False):
        for number in range(8):
            threads.append(threading.Thread(target=take, args=(number, waiting := threading.Event())))
            threads[-1].start()
            assert waiting.wait(30)
        threads[3].join(30)
    take(8, threading.Event())
    assert served == [None, 0, 1, 2, 4, 5, 6, 7, 8]


def test_a_new_reader_of_a_table_costs_no_look_at_its_other_readers(store, server):
    def reader(number):
        return run(
            f"job{number}", 1, [FROM1.name], [table(f"out{number}", "id", lineage={"id": "db.s.from1.id"})]
        )

    with store.write() as connection:
        Witness(connection, "harvest:shop").observe(
            FROM1, Dataset("shop.from1", "table", (Column("id"),)), hour(0)
        )
    for number in range(5):
        send(store, reader(number))
        assert len(impact(server, "from1.id")) == number + 1
    with server.read() as connection:
        rows = Graph(connection).history.rows
        assert [row.aspect for row in rows.kept(rows.id_of(FROM1))] == ["dataset"]
        assert len(rows.mentions(FROM1)) == 5


def test_a_server_sees_each_new_look_at_a_table(store, server):
    def last(since):
        with server.read() as connection:
            return Refreshes(Graph(connection), hour(since)).last(FROM1, hour(since)).at

    send(store, copy(1))
    for at in (2, 4, 6, 8):
        with store.write() as connection:
            note_newest_row(connection, FROM1, hour(at), hour(at))
        assert last(9) == hour(at)
    assert not any("first_seen_at" in query for query in queries_of(server, lambda: last(10)))
    assert last(5) == hour(4)


def test_memory_is_given_up_at_its_bound(store, server, monkeypatch):
    def history():
        with server.read() as connection:
            return Graph(connection).history

    send(store, copy(1))
    kept = history()
    assert impact(server, "from1.id") == ["db.s.to1"]
    assert history() is kept
    monkeypatch.setattr(remembering, "MOST_BYTES", 100)
    assert history() is not kept


SPELLINGS = [
    *[(DB, name) for name in ("db.s.t", "DB.S.T", '"db"."s"."t"', "db.s.u", "db.x.t")],
    *[("jdbc:postgresql://db/db", name) for name in ("s.t", "[s].[u]")],
    *[("s3://lake", name) for name in ("t", "/t/", "s3://lake/t", "t/part/..", "/", "s3://lake/", "u")],
    *[("s3a://lake/t", name) for name in ("/", ".")],
    *[(place, "main.t") for place in ("duckdb:///data/x.db", "duckdb://x.db", "duckdb:///old/x.db")],
    *[("kafka://broker", name) for name in ("db.s.t", "DB.S.T")],
]


@pytest.mark.parametrize("seed", range(4))
def test_names_are_joined_one_by_one_as_they_would_be_all_at_once(tmp_path, seed):
    store, server, chance = Store(tmp_path), RememberingStore(tmp_path), random.Random(seed)
    every, now = [Node(*name) for name in SPELLINGS], datetime.now(UTC)
    described, harvested, symlinks, configured = [], [], [], []
    for node in chance.sample(every, 14):
        with store.write() as connection:
            is_harvested, other = chance.random() < 0.4, chance.choice(every)
            fact = Dataset(node.name, "table", ()) if is_harvested else Mention()
            Witness(connection, "harvest:shop").observe(node, fact, now)
            described.append(node)
            harvested += [node] * is_harvested
            if chance.random() < 0.25:
                witness, pairs = chance.choice([("producer:x", symlinks), (CATALOG_SETTINGS, configured)])
                Witness(connection, witness).observe(node, Aliases((other,)), now)
                pairs.append((node, other))
            if len(described) == 10 and seed % 2:
                configured.append((Node("kafka://broker", ""), Node(DB, "")))
                Witness(connection, CATALOG_SETTINGS).observe(
                    configured[-1][0], Aliases((Node(DB, ""),)), now
                )
        whole = Identity(
            described,
            described=described,
            written=harvested,
            harvests={"shop": harvested},
            symlinks=symlinks,
            configured=configured,
        )
        for opened in (store, server):
            with opened.read() as connection:
                lazy = Graph(connection).identity
                assert [(lazy.members(n), lazy.aliases(n)) for n in every] == [
                    (whole.members(n), whole.aliases(n)) for n in every
                ]


def test_an_older_store_gets_the_index_that_writers_would_have_made(store):
    def indexed():
        with store.read() as connection:
            stamped = connection.scalars(sa.select(schema.stamps.c.node_id)).all()
            return sorted(connection.execute(sa.select(schema.spellings))), sorted(stamped)

    send(store, copy(1))
    with store.write() as connection:
        Witness(connection, "harvest:shop").observe(
            Node(DB, "db.s.x"), Dataset("shop.Y", "table", ()), hour(0)
        )
    written = indexed()
    with store.write() as connection:
        for name in (
            "table assay_spellings",
            "table assay_stamps",
            "index assay_facts_start",
            "index assay_runs_time",
        ):
            connection.exec_driver_sql(f"drop {name}")
        with Operations.context(MigrationContext.configure(connection)):
            import_module("metadata_assets.store.migrations.versions.0016_reading").upgrade()
    assert indexed() == written
    assert impact(store, "SHOP.y") == []
