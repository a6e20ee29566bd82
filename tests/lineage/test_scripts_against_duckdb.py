"""DuckDB judges seeded random changes: what they refer to, and what their results depend on."""

import os
import random

import duckdb
import pytest

from metadata_assets.lineage import trace_sql

TABLES = {"t": ["id", "a", "b"], "u": ["uid", "x", "y"], "o": ["k", "m", "n"]}
COLUMNS = [(table, column) for table, columns in TABLES.items() for column in columns]
SEEDS = range(int(os.environ.get("LINEAGE_TEST_SEEDS", "40")))


def random_script(chance):
    def column(*tables):
        table = chance.choice(tables)
        return chance.choice(["", f"{table}."]) + chance.choice(TABLES[table])

    def value(*tables):
        a, b = column(*tables), column(*tables)
        return chance.choice([a, a, f"{a} + {b}", f"case when {a} > 3 then {b} else 0 end", "7"])

    def where(*tables):
        return chance.choice(["", f"where {column(*tables)} > 2"])

    def query(width, names=()):
        tables = chance.choice([("t",), ("t", "u")])
        aliases = [f" as {name}" for name in names] or [""] * width
        source = "t" if len(tables) == 1 else f"t join u on {column('t')} = {column('u')}"
        return (
            f"select {', '.join(value(*tables) + alias for alias in aliases)} from {source} {where(*tables)}"
        )

    first, second = chance.sample(TABLES["o"], 2)
    return chance.choice(
        [
            f"insert into o ({first}, {second}) {query(2)}",
            f"insert into o {query(3)}",
            f"insert into o by name {query(2, [first, second])}",
            f"with c as ({query(2, ['c1', 'c2'])}) insert into o ({first}) select c2 from c where c1 > 1",
            f"update o set {first} = {value('o')}, {second} = {value('o')} {where('o')}",
            f"update o set {first} = {value('o', 't')} from t where t.id = {column('o')}",
            f"update o set {first} = (select max({column('u')}) from u where {column('u')} > {column('o')})",
            f"delete from o using t where {column('t')} = {column('o')} and {column('t')} > 2",
            f"merge into o using t on o.k = t.id when matched and {column('o', 't')} > 4 then delete "
            f"when matched then update set {first} = {value('o', 't')} "
            f"when not matched then insert ({second}) values ({value('t')})",
            f"create temp table w as {query(2, ['c1', 'c2'])}; alter table w rename column c1 to c3; "
            f"alter table w rename to z; insert into o ({first}, {second}) select * from z",
            f"set variable v = (select max({column('u')}) from u {where('u')}); "
            f"update o set {first} = getvariable('v') + {column('o')}",
        ]
    )


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


def run(database, sql, rows, without=None):
    """The sorted values of each column of `o` afterwards, or None if the script does not bind."""
    database.execute("begin")
    try:
        for table, columns in TABLES.items():
            kept = [column for column in columns if (table, column) != without]
            lists = ", ".join(f"unnest({rows[table, column]}) as {column}" for column in kept)
            database.execute(f"create table {table} as select {lists}")
        database.execute(sql)
        after = database.execute("select * from o").fetchall()
        return [sorted(values, key=str) for values in zip(*after, strict=True)] or [[], [], []]
    except duckdb.BinderException:
        return None
    finally:
        database.execute("rollback")


def reached_from(origin, edges):
    """The columns that the origin may alter, through any number of hops."""
    reached = {origin}
    while more := {edge[2:4] for edge in edges if edge[:2] in reached} - reached:
        reached |= more
    return reached


@pytest.mark.parametrize("seed", SEEDS)
def test_references_and_edges_agree_with_duckdb(seed, database):
    chance = random.Random(seed)
    sql = random_script(chance)
    rows = {origin: chance.sample(range(9), 6) for origin in COLUMNS}
    lineage = trace_sql(sql, dialect="duckdb", schema=TABLES)
    needed = {
        reference[:2] for reference in lineage.references if reference.is_positional or not reference.is_star
    }
    before = run(database, sql, rows)

    assert before is not None, sql
    assert lineage.gaps == [], sql
    for origin in COLUMNS:
        assert (run(database, sql, rows, without=origin) is None) == (origin in needed), (sql, origin)
        reached = reached_from(origin, lineage.edges)
        if all(column for _, column in reached):  # What decides the rows may alter any column.
            after = run(database, sql, {**rows, origin: chance.sample(range(12), 6)})
            altered = {
                ("o", name) for name, old, new in zip(TABLES["o"], before, after, strict=True) if old != new
            }
            assert altered <= reached, (sql, origin)
