"""Nothing is given up for speed: batches, the memory of reports and quick JSON change no result."""

import json
import random
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from metadata_assets.catalog import redeclaring
from metadata_assets.catalog.declarations import _warnings_if_declared, declare
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Recorder
from metadata_assets.drift import events as drift_events
from metadata_assets.harvest.openlineage import observations, sayings
from metadata_assets.harvest.openlineage.events import parse_event
from metadata_assets.harvest.openlineage.runs import record_event
from metadata_assets.ingest.intake import Intake
from metadata_assets.ingest.splitting import split_bytes
from metadata_assets.store import schema
from metadata_assets.store.database import Store
from metadata_assets.store.hashing import canonical_document, canonical_json
from tests.support.debezium import deliver, drift
from tests.support.events import edges, exported, hour, run, table
from tests.support.pipelines import unruly_messages

GRAPH = (schema.nodes, schema.contents, schema.facts, schema.inputs, schema.spellings)


def record(store, messages, size=1000):
    """In the order of their times, `size` to a transaction."""
    intake = Intake(store, lambda: None, lambda: hour(99))
    understood = [intake.understand(piece, "test") for piece in split_bytes(json.dumps(messages).encode())]
    understood.sort(key=lambda message: message.order)
    return [o for n in range(0, len(understood), size) for o in intake.record(understood[n : n + size])]


def knowledge(store):
    return [exported(store, moment) for moment in (None, hour(3), hour(8))]


def findings(store):
    with store.read() as connection:
        return connection.execute(sa.select(schema.findings).order_by(schema.findings.c.id)).all()


def day(at, jobs=1, columns="id:int x:int"):
    return [
        run(f"j{n}", at + step, ["a"], [table(f"b{n}", columns, lineage={"id": "a.id"})], state, f"{n}@{at}")
        for n in range(jobs)
        for step, state in enumerate(("START", "COMPLETE"))
    ]


@pytest.fixture
def other(store, tmp_path, monkeypatch):
    """A second store, on SQLite."""
    monkeypatch.delenv("ASSAY_DATABASE_URL", raising=False)
    return Store(tmp_path.resolve() / "other")


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_a_batch_does_what_its_messages_do_one_by_one(store, other, seed):
    messages = unruly_messages(seed, runs=16)
    # The second half is partly late, so a batch has to reach back into what is stored.
    for half in (messages[::2], messages[1::2]):
        assert record(store, half) == record(other, half, size=1)
    assert knowledge(store) == knowledge(other)
    assert findings(store) == findings(other) != []


@pytest.mark.parametrize("seed", [4, pytest.param(5, marks=pytest.mark.slow)])
def test_any_order_and_any_batching_give_one_catalog(store, other, seed):
    events = [message for message in unruly_messages(seed, runs=14) if "eventTime" in message]
    record(other, events)
    random.Random(seed).shuffle(events)
    for start in range(0, len(events), 7):
        record(store, events[start : start + 7])
    assert knowledge(store) == knowledge(other)


def test_an_unchanged_day_adds_no_graph_rows_and_its_statements_do_not_grow(store):
    def graph_rows():
        with store.read() as connection:
            return [set(connection.execute(sa.select(one))) for one in GRAPH]

    def statements_of(events):
        statements.clear()
        assert {outcome.status for outcome in record(store, events)} == {"accepted"}
        return len(statements)

    record(store, day(0, jobs=20))
    before, statements = graph_rows(), []
    sa.event.listen(store.engine, "before_cursor_execute", lambda *_: statements.append(1))
    assert statements_of(day(24, jobs=2)) == statements_of(day(48, jobs=20))
    assert (graph_rows(), len(exported(store)["runs"])) == (before, 42)


def test_a_report_is_worked_out_once_and_again_only_where_its_facts_are_missing(store, other, monkeypatch):
    said, calls = observations._said, []
    monkeypatch.setattr(observations, "sayings", sayings._Memory())
    monkeypatch.setattr(observations, "_said", lambda *given: calls.append(1) or said(*given))
    record(other, day(0) + day(24))
    record(other, day(48))
    assert len(calls) == 1
    record(store, day(0) + day(24) + day(48))
    assert (len(calls), exported(store)) == (2, exported(other))


def test_the_memory_of_reports_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(observations, "sayings", memory := sayings._Memory())
    monkeypatch.setattr(sayings, "MOST_SAYINGS", 10)
    record(folder.store, day(0, jobs=9))
    assert 0 < sum(map(len, memory._traces.values())) <= 10
    assert len(edges(folder.store)) == 9


def test_what_was_rolled_back_is_stored_when_it_comes_again(store):
    event = day(0)[1]
    with store.write() as connection, connection.begin_nested() as savepoint:
        assert record_event(Recorder(connection), parse_event(event), datetime.now(UTC))
        savepoint.rollback()
    assert (deliver(store, event)["accepted"], len(edges(store))) == (1, 1)


def test_a_repeat_is_a_change_if_another_writer_came_between(store):
    record(store, day(0))
    record(Store(store.home), day(24, columns="id:int x:int y:int"))
    record(store, day(48))
    assert [column["name"] for column in exported(store)["datasets"][1]["columns"]] == ["id", "x"]
    assert ([found.state for found in findings(store)], drift(store)) == (["resolved"], [])


@pytest.mark.parametrize(
    "value",
    [
        *(None, "größe", "\ud800", "\x7f", "".join(map(chr, range(127))), "e-1,", "0.0000", 2**64, -(2**63)),
        *(0.1, -0.0, 1e-4, 1e-5, -1.5e-7, 1e-10, 1e15, 1e16, 1.5e300, float("nan"), float("-inf")),
        json.loads("[" * 300 + "]" * 300),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_the_quick_spelling_of_json_is_the_one_that_hashes_were_made_from(value):
    for document in (value, {"b": [value, None], "a": value, "B": {}}):
        assert canonical_document(document) == canonical_json(document)


@pytest.mark.parametrize("seed", [6, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(7, 12))])
def test_looking_up_only_the_names_that_moved_declares_what_all_would(folder, monkeypatch, seed):
    reads = ("a.x", "b", "c.y", "d.z", "e.X", "hive://lake/c.id", "nowhere")
    consumers = {f"r{n}": {"kind": "report", "reads": [name]} for n, name in enumerate(reads)}
    folder.write("assay.yaml", json.dumps({"consumers": consumers, "datasets": {"e": {"owner": "eve"}}}))
    workspace, whole, checks = folder.workspace, [], []

    def checked(connection, *given):
        declared = redeclaring.redeclare(connection, *given)
        checks.append(_warnings_if_declared(Graph(connection), workspace) is not None)
        return declared

    monkeypatch.setattr(redeclaring, "declare", lambda *given: whole.append(declare(*given)))
    monkeypatch.setattr(drift_events, "redeclare", checked)
    intake = Intake(folder.store, lambda: workspace)
    for piece in split_bytes(json.dumps(unruly_messages(seed)).encode()):
        intake.record([intake.understand(piece, "test")])
    assert (len(whole), set(checks), len(checks) > 3) == (1, {True}, True)
