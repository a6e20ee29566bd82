import random

import sqlalchemy as sa

from metadata_assets.catalog.facts import Ending, Node
from metadata_assets.catalog.graph import Graph
from metadata_assets.catalog.history import Recorder, Witness
from metadata_assets.catalog.refreshes import CHANGED_ROWS, COLUMN, FILE_TIME, FIRST_LOOK, Refreshes
from metadata_assets.store.reliability_schema import looks
from tests.support.events import DB, hour, run, send, table


def test_leaving_out_old_looks_changes_no_answer_about_the_time_since(store):
    chance, tables, rows = random.Random(0), [Node(DB, f"t{number}") for number in range(40)], []
    with store.write() as connection:
        for node in tables:
            later = chance.choice([[CHANGED_ROWS], [FILE_TIME], [COLUMN, CHANGED_ROWS]])
            for index, seen in enumerate(sorted(chance.sample(range(100), chance.randrange(8)))):
                basis = chance.choice(later) if index else FIRST_LOOK
                # A file's time or a column may go back.
                refreshed = seen - chance.randrange(40) * (basis in (FILE_TIME, COLUMN))
                times = {
                    "first_seen_at": hour(seen),
                    "last_seen_at": hour(seen),
                    "refreshed_at": hour(refreshed),
                }
                rows.append(times | {"node_id": Recorder(connection).node_id(node), "basis": basis})
        connection.execute(looks.insert().values(fingerprint=""), rows)

    def answers(known, node):
        lasts = [known.last(node, hour(at)) for at in (50, 70, 100)]
        return lasts, known.of(node, hour(100), since=hour(50)), known.first_look(node)

    with store.read() as connection:
        whole, recent = Refreshes(Graph(connection)), Refreshes(Graph(connection), hour(50))
        recent.expect(tables)
        found = [answers(recent, node) for node in tables]
        assert found == [answers(whole, node) for node in tables]
    assert len({str(each) for each in found}) > 30


def test_the_runs_of_many_tables_are_read_together_and_follow_a_rename(store):
    tables = [Node(DB, f"t{number}") for number in range(12)]
    for number, node in enumerate(tables):
        send(store, *(run(node.name, number + at, ["a"], [table(node.name, "id")]) for at in (1, 20)))
    send(store, run("earlier", 0.5, ["a"], [table("old", "id")]))
    with store.write() as connection:
        Witness(connection, "producer:ddl").observe(Node(DB, "old"), Ending("", tables[0]), hour(0.7))
    with store.read() as connection:
        refreshes, queries = Refreshes(Graph(connection)), []
        refreshes.expect(tables)
        sa.event.listen(connection, "before_cursor_execute", lambda *_: queries.append(1))
        found = [[refresh.at for refresh in refreshes.of(node, hour(99))] for node in tables]
    assert found[0] == [hour(20), hour(1), hour(0.5)]
    assert found[1:] == [[hour(number + 20), hour(number + 1)] for number in range(1, 12)]
    assert len(queries) <= 2
