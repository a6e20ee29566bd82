"""Random queries, judged by DuckDB. LINEAGE_TEST_SEEDS sets how many."""

import os
import random
import re
from itertools import count

import duckdb
import pytest

from metadata_assets.lineage import trace_sql

TABLES = {"t": ["k", "a", "b", "c"], "u": ["k", "d", "e"], "v": ["k", "f", "g"]}
COLUMNS = [(table, column) for table, columns in TABLES.items() for column in columns]
SEEDS = range(int(os.environ.get("LINEAGE_TEST_SEEDS", "120")))


class Queries:
    """Each method returns SQL, most of them with the names of its columns. Every query is deterministic."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = count()
        self.tables = dict(TABLES)

    def fresh(self, stem):
        return f"{stem}{next(self.numbers)}"

    def chance(self, probability):
        return self.random.random() < probability

    def statement(self):
        ctes = []
        for _ in range(self.random.randrange(3)):
            sql, names = self.query(1)
            name = "v" if self.chance(0.1) and self.tables["v"] is TABLES["v"] else self.fresh("cte")
            listed = ""
            if self.chance(0.2):
                names = [self.fresh("n") for _ in names]
                listed = f"({', '.join(names)})"
            ctes.append(f"{name}{listed} as ({sql})")
            self.tables[name] = names
        sql, _ = self.query(2)
        return f"with {', '.join(ctes)} {sql}" if ctes else sql

    def query(self, depth):
        if not self.chance(0.2):
            return self.select(depth)
        left, names = self.select(depth - 1)
        operator = self.random.choice(["union all", "union", "except", "intersect", "union all by name"])
        if operator.endswith("name"):
            right, others = self.select(depth - 1)
            return f"({left}) {operator} ({right})", list(dict.fromkeys(names + others))
        right, _ = self.select(depth - 1, width=len(names))
        return f"({left}) {operator} ({right})", names

    def source(self, depth):
        alias = self.fresh("s")
        if depth > 0 and self.chance(0.35):
            sql, names = self.query(depth - 1)
            return f"({sql}) {alias}", alias, names
        if self.chance(0.05):
            name, value = self.fresh("n"), self.fresh("n")
            pivoted = (
                f"select p.k, length({name}) {name}, {value} from t unpivot ({value} for {name} in (a, b)) p"
            )
            return f"({pivoted}) {alias}", alias, ["k", name, value]
        table = self.random.choice(list(self.tables))
        return f"{table} {alias}", alias, self.tables[table]

    def from_clause(self, depth):
        """Also the ways to write each column in reach, and each source's columns."""
        sql, alias, names = self.source(depth)
        sources, merged = {alias: names}, []
        if self.chance(0.5):
            right, other, others = self.source(depth)
            kind = self.random.choice(["join", "left join", "right join", "full join"])
            if right.startswith("(") and "k" in names and kind in ("join", "left join"):
                # Such a subquery is lateral in DuckDB: once its own `k` is dropped, it would read the left's.
                kind = "full join"
            sources[other] = others
            if "k" in names and "k" in others and self.chance(0.5):
                sql, merged = f"{sql} {kind} {right} using (k)", ["k"]
            else:
                key, other_key = self.random.choice(names), self.random.choice(others)
                sql += f" {kind} {right} on {alias}.{key} = {other}.{other_key}"
        every = [name for names in sources.values() for name in names]
        reach = [f"{alias}.{name}" for alias, names in sources.items() for name in names]
        return sql, reach + merged + [name for name in every if every.count(name) == 1], sources

    def expression(self, reach, depth=1):
        a, b, c = (self.random.choice(reach) for _ in range(3))
        if depth and self.chance(0.25):
            a = f"({self.expression(reach, 0)})"
        return self.random.choice(
            [
                a,
                f"{a} + {b}",
                f"coalesce({a}, {b})",
                f"case when {a} > 2 then {b} else {c} end",
                f"({{'m': {a}, 'n': {b}}}).m",
                f"list_transform([{a}], lambda x: x + {b})[1]",
                f"cast({a} as bigint)",
            ]
        )

    def subquery(self, reach):
        table, alias = self.random.choice(["t", "u"]), self.fresh("s")
        value, key = (f"{alias}.{self.random.choice(TABLES[table])}" for _ in range(2))
        outer = self.random.choice([name for name in reach if "." in name])
        return f"(select max({value}) from {table} {alias} where {key} = {outer})"

    def select(self, depth, width=None):
        source, reach, sources = self.from_clause(depth)
        pick = self.random.choice
        where = pick(
            ["", "", f" where {self.expression(reach)} > 0", f" where exists {self.subquery(reach)}"]
        )
        if self.chance(0.1):
            where = f" where {pick(reach)} in (select u.{pick(TABLES['u'])} from u)"
        if width is None and self.chance(0.25):
            outputs, names = self.star(sources, reach)
            return f"select {outputs} from {source}{where}", names
        names = [self.fresh("n") for _ in range(width or self.random.randint(1, 3))]
        tail = ""
        if self.chance(0.25):
            key = pick(reach)
            measures = [
                pick(
                    [
                        f"sum({pick(reach)})",
                        "count(*)",
                        f"max({pick(reach)}) filter (where {pick(reach)} > 1)",
                    ]
                )
                for _ in names[1:]
            ]
            values = [key, *measures]
            tail = f" group by {pick([key, '1', 'all', names[0]])}" + pick(
                ["", f" having min({pick(reach)}) < 4"]
            )
        else:
            values = []
            for position in range(len(names)):
                window = f"sum({pick(reach)}) over (partition by {pick(reach)} order by {pick(reach)})"
                plain = self.expression(reach)
                reused = f"{names[position - 1]} + 1" if position and "select" not in values[-1] else plain
                values.append(pick([plain, plain, plain, window, self.subquery(reach), reused]))
            if self.chance(0.1):
                tail = f" qualify rank() over (order by {pick(reach)}) < 5"
        outputs = ", ".join(f"{value} as {name}" for value, name in zip(values, names, strict=True))
        return f"select {pick(['', '', '', 'distinct '])}{outputs} from {source}{where}{tail}", names

    def star(self, sources, reach):
        alias = self.random.choice(list(sources))
        names, star = sources[alias], "*" if len(sources) == 1 else f"{alias}.*"
        name, new = self.random.choice(names), self.fresh("n")
        choices = [
            (star, names),
            (f"{star} replace ({self.expression(reach)} as {name})", names),
            (f"{star}, {self.expression(reach)} as {new}", [*names, new]),
        ]
        if len(names) > 1:
            choices.append((f"{star} exclude ({name})", [other for other in names if other != name]))
        return self.random.choice(choices)


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


def fill(database, table, columns, changed=None):
    def cell(row, column):
        return random.Random(f"{table}{row}{column}{column == changed}").choice(
            ["0", "1", "2", "3", "4", "null"]
        )

    rows = ", ".join(f"({', '.join(f'{cell(row, column)}::int' for column in columns)})" for row in range(8))
    database.execute(f"create or replace table {table} as from (values {rows}) x({', '.join(columns)})")


def binds(database, sql):
    try:
        database.sql(sql)
    except duckdb.BinderException:
        return False
    return True


@pytest.fixture
def sql(database, seed):
    for table, columns in TABLES.items():
        fill(database, table, columns)
    return Queries(seed).statement()


@pytest.mark.parametrize("seed", SEEDS)
def test_dropping_a_column_breaks_the_query_exactly_when_it_is_referred_to(database, sql):
    lineage = trace_sql(sql, dialect="duckdb", schema=TABLES)
    assert lineage.gaps == [], sql
    assert lineage.tables["result"] == database.sql(sql).columns, sql
    references = {(r.source_table, r.source_column): r for r in lineage.references if not r.is_dead}

    for table, column in COLUMNS:
        rest = [other for other in TABLES[table] if other != column]
        fill(database, table, rest)
        is_broken = not binds(database, sql)
        fill(database, table, TABLES[table])

        reference = references.get((table, column))
        if reference is None or not reference.is_positional:
            assert is_broken == bool(reference and not reference.is_star), (sql, table, column)
        without_column = trace_sql(sql, dialect="duckdb", schema={**TABLES, table: rest})
        # DuckDB alone ignores the surplus names of a CTE's column list.
        gaps = [gap for gap in without_column.gaps if is_broken or "column list" not in gap.reason]
        assert is_broken == bool(gaps), (sql, table, column)


@pytest.mark.parametrize("seed", SEEDS)
def test_changing_a_column_alters_only_the_outputs_that_depend_on_it(database, sql):
    lineage = trace_sql(sql, dialect="duckdb", schema=TABLES)
    before = database.sql(sql).fetchall()

    for table, column in COLUMNS:
        reached = {
            e.target_column for e in lineage.edges if (e.source_table, e.source_column) == (table, column)
        }
        if None in reached:
            continue
        fill(database, table, TABLES[table], changed=column)
        after = database.sql(sql).fetchall()
        fill(database, table, TABLES[table])

        others = [at for at, name in enumerate(lineage.tables["result"]) if name not in reached]
        old, new = (sorted(repr([row[at] for at in others]) for row in rows) for rows in (before, after))
        if not reached:
            assert old == new, (sql, table, column)
        elif "except" not in sql and "intersect" not in sql:
            # Under DISTINCT, an output that changes also changes how often the others repeat.
            assert set(old) == set(new) or not others, (sql, table, column)


@pytest.mark.parametrize("seed", SEEDS)
def test_without_a_schema_no_edge_is_invented_and_none_is_silently_lost(seed):
    sql = Queries(seed).statement()
    known, blind = (trace_sql(sql, dialect="duckdb", schema=schema) for schema in (TABLES, None))

    if blind.gaps:
        assert {edge[:4] for edge in blind.edges if edge.target_column} <= {
            edge[:4] for edge in known.edges
        }, sql
    elif re.search("distinct|union|except|intersect", sql):
        # These compare whole rows, and unknown columns that nothing else uses are passed over.
        lost = set(known.edges) - set(blind.edges)
        assert not any(edge.target_column for edge in lost), sql
        assert set(blind.edges) <= set(known.edges), sql
    else:
        assert set(blind.edges) == set(known.edges), sql
